//! The memory tier: verified, still encoded pieces of files.
//!
//! There is no map to search or lock: each open file has a slot for each of its pieces, and a hit is one lock-free
//! load. foyer's S3-FIFO decides what stays, but hears only of misses. A hit marks its slot, and a marked piece that
//! foyer evicts is put straight back as one in use. A piece enters unmarked, and a scan that comes back to it does
//! not mark it, so one long scan evicts its own pieces and not those in repeated use.

use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

use arc_swap::{ArcSwapOption, Guard};
use foyer::{CacheBuilder, Event, EventListener, S3FifoConfig};
use fulmar_types::Result;
use parking_lot::Mutex;

use super::status::{CacheStatus, Counters};

/// Keyed by [`Ticket::number`].
type Policy = foyer::Cache<u64, Resident>;

pub(super) struct Memory {
    policy: Policy,
    /// What the policy has let go of and [`Self::admit`] has yet to look at.
    leaving: Arc<Leaving>,
    /// Held while a piece is admitted. Counts the tickets given out.
    door: Mutex<u64>,
    pub counters: Counters,
}

/// Where one piece lives while it is cached.
pub(crate) struct Slot<T> {
    value: ArcSwapOption<T>,
    /// Since it was loaded or last spared.
    reused: AtomicBool,
    last_scan: AtomicU64,
    ticket: OnceLock<Ticket>,
    /// Held while loading, so that many readers of a cold piece read it once.
    loading: tokio::sync::Mutex<()>,
}

/// Tells one scan from the next. Its tablets and threads may share a piece, and that is one use of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScanId(NonZeroU64);

/// A slot's name in the policy, which remembers it for a while after an eviction.
struct Ticket {
    number: u64,
    policy: Policy,
}

#[derive(Clone)]
struct Resident {
    slot: Weak<dyn Evictable>,
    bytes: usize,
}

#[derive(Default)]
struct Leaving(Mutex<Vec<(u64, Resident)>>);

trait Evictable: Send + Sync {
    fn take_mark(&self) -> bool;
    fn evict(&self);
}

impl Memory {
    pub fn new(capacity_bytes: usize) -> Self {
        let leaving = Arc::new(Leaving::default());
        // One shard, since a piece may be a large part of the whole.
        let policy = CacheBuilder::new(capacity_bytes)
            .with_shards(1)
            .with_eviction_config(S3FifoConfig::default())
            .with_weighter(|_: &u64, resident: &Resident| resident.bytes)
            .with_event_listener(leaving.clone())
            .build();
        Self { policy, leaving, door: Mutex::new(0), counters: Counters::default() }
    }

    pub async fn get<T: Send + Sync + 'static>(
        &self,
        slot: &Arc<Slot<T>>,
        load: impl Future<Output = Result<(T, usize)>>,
    ) -> Result<Arc<T>> {
        if let Some(value) = &*slot.peek() {
            self.counters.hits.add(1);
            return Ok(value.clone());
        }
        let _loading = slot.loading.lock().await;
        if let Some(value) = slot.value.load_full() {
            return Ok(value);
        }
        let (value, bytes) = load.await?;
        let value = Arc::new(value);
        self.counters.count_miss(bytes as u64);
        if bytes <= self.capacity_bytes() {
            slot.reused.store(false, Relaxed);
            self.admit(slot, value.clone(), bytes);
        }
        Ok(value)
    }

    fn admit<T: Send + Sync + 'static>(&self, slot: &Arc<Slot<T>>, value: Arc<T>, bytes: usize) {
        let mut tickets = self.door.lock();
        let ticket = slot.ticket.get_or_init(|| {
            *tickets += 1;
            Ticket { number: *tickets, policy: self.policy.clone() }
        });
        slot.value.store(Some(value));
        // Readers mark pieces as fast as we pass them, so second chances last for one turn only.
        let mut chances = self.policy.entries();
        self.policy.insert(ticket.number, Resident { slot: Arc::downgrade(slot) as Weak<dyn Evictable>, bytes });
        while let Some((number, resident)) = self.leaving.pop() {
            let Some(slot) = resident.slot.upgrade() else { continue };
            if slot.take_mark() && chances > 0 {
                chances -= 1;
                self.policy.insert(number, resident);
                self.policy.touch(&number);
            } else {
                slot.evict();
                self.counters.evictions.fetch_add(1, Relaxed);
            }
        }
    }

    fn capacity_bytes(&self) -> usize {
        self.policy.capacity()
    }

    pub fn status(&self) -> CacheStatus {
        self.counters.status("memory", self.capacity_bytes() as u64, self.policy.usage() as u64)
    }
}

impl<T> Slot<T> {
    pub fn empty() -> Arc<Self> {
        Arc::new(Self {
            value: ArcSwapOption::empty(),
            reused: AtomicBool::new(false),
            last_scan: AtomicU64::new(0),
            ticket: OnceLock::new(),
            loading: tokio::sync::Mutex::new(()),
        })
    }

    /// The piece, if it is cached. On a hot piece this writes no shared memory.
    #[inline]
    pub fn peek(&self) -> Guard<Option<Arc<T>>> {
        let value = self.value.load();
        if value.is_some() && !self.reused.load(Relaxed) {
            self.reused.store(true, Relaxed);
        }
        value
    }

    /// Notes that a scan is about to use the piece. Gives it, without counting a use, if that scan was the last to.
    pub fn revisit(&self, scan: ScanId) -> Option<Arc<T>> {
        let is_return = self.last_scan.swap(scan.0.get(), Relaxed) == scan.0.get();
        if is_return { self.value.load_full() } else { None }
    }

    /// Does not count as a use.
    pub fn is_loaded(&self) -> bool {
        self.value.load().is_some()
    }
}

impl<T: Send + Sync> Evictable for Slot<T> {
    fn take_mark(&self) -> bool {
        self.reused.swap(false, Relaxed)
    }

    fn evict(&self) {
        self.value.store(None);
    }
}

impl ScanId {
    pub fn next() -> Self {
        static BEGUN: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(BEGUN.fetch_add(1, Relaxed)))
    }
}

/// A closed file's pieces stop counting against the cache at once.
impl Drop for Ticket {
    fn drop(&mut self) {
        self.policy.remove(&self.number);
    }
}

impl Leaving {
    fn pop(&self) -> Option<(u64, Resident)> {
        self.0.lock().pop()
    }
}

impl EventListener for Leaving {
    type Key = u64;
    type Value = Resident;

    fn on_leave(&self, reason: Event, number: &u64, resident: &Resident) {
        if reason == Event::Evict {
            self.0.lock().push((*number, resident.clone()));
        }
    }
}
