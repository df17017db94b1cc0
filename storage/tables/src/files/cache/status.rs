//! What each tier has done since the server started.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use serde::{Deserialize, Serialize};

/// One row of `fulmar.caches`. Counts are of pieces: a header, a column, a key's filter or a part of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CacheStatus {
    pub tier: String,
    pub capacity_bytes: u64,
    pub used_bytes: u64,
    pub hits: u64,
    pub misses: u64,
    /// The size of the pieces that were missed.
    pub missed_bytes: u64,
    /// Pieces in memory, and whole blocks on disk.
    pub evictions: u64,
    /// The part of `used_bytes` that belongs to serving tables.
    pub pinned_bytes: u64,
}

#[derive(Default)]
pub(super) struct Counters {
    pub hits: Striped,
    pub evictions: AtomicU64,
    misses: AtomicU64,
    missed_bytes: AtomicU64,
}

impl Counters {
    pub fn count_miss(&self, bytes: u64) {
        self.misses.fetch_add(1, Relaxed);
        self.missed_bytes.fetch_add(bytes, Relaxed);
    }

    pub fn status(&self, tier: &str, capacity_bytes: u64, used_bytes: u64) -> CacheStatus {
        CacheStatus {
            tier: tier.into(),
            capacity_bytes,
            used_bytes,
            hits: self.hits.0.iter().map(|stripe| stripe.0.load(Relaxed)).sum(),
            misses: self.misses.load(Relaxed),
            missed_bytes: self.missed_bytes.load(Relaxed),
            evictions: self.evictions.load(Relaxed),
            pinned_bytes: 0,
        }
    }
}

const STRIPES: usize = 64;

/// A counter that lookups on different cores can raise without sharing a cache line.
pub(super) struct Striped(Box<[Stripe]>);

#[derive(Default)]
#[repr(align(128))]
struct Stripe(AtomicU64);

impl Striped {
    #[inline]
    pub fn add(&self, count: u64) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static STRIPE: usize = THREADS.fetch_add(1, Relaxed) % STRIPES);
        self.0[STRIPE.with(|stripe| *stripe)].0.fetch_add(count, Relaxed);
    }
}

impl Default for Striped {
    fn default() -> Self {
        Self((0..STRIPES).map(|_| Stripe::default()).collect())
    }
}
