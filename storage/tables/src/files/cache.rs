//! A bounded cache of the verified, still encoded pieces of files.
//!
//! There is no map to search or lock: each open file has a slot for each of its pieces, and a hit is one lock-free
//! load. Only a miss takes the lock, to evict by CLOCK. A piece enters unmarked, so one long scan evicts its own
//! pieces before those in repeated use.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use arc_swap::{ArcSwapOption, Guard};
use fulmar_types::Result;
use parking_lot::Mutex;

pub(crate) struct Cache {
    capacity_bytes: usize,
    used_bytes: Arc<AtomicUsize>,
    clock: Mutex<VecDeque<Weak<dyn Evictable>>>,
}

/// Where one piece lives while it is cached.
pub(crate) struct Slot<T> {
    value: ArcSwapOption<T>,
    used_lately: AtomicBool,
    charge: Mutex<Option<Charge>>,
    /// Held while loading, so that many readers of a cold piece read it once.
    loading: tokio::sync::Mutex<()>,
}

/// Bytes counted against the cache until this is dropped, with its piece or with its file.
struct Charge {
    bytes: usize,
    used_bytes: Arc<AtomicUsize>,
}

trait Evictable: Send + Sync {
    fn take_mark(&self) -> bool;
    fn evict(&self);
}

impl Cache {
    pub fn new(capacity_bytes: usize) -> Self {
        Self { capacity_bytes, used_bytes: Arc::default(), clock: Mutex::default() }
    }

    /// The slot's piece. `load` gives it, with its size in bytes, if it is not cached.
    pub async fn get<T: Send + Sync + 'static>(
        &self,
        slot: &Arc<Slot<T>>,
        load: impl Future<Output = Result<(T, usize)>>,
    ) -> Result<Arc<T>> {
        if let Some(value) = &*slot.peek() {
            return Ok(value.clone());
        }
        let _loading = slot.loading.lock().await;
        if let Some(value) = slot.value.load_full() {
            return Ok(value);
        }
        let (value, bytes) = load.await?;
        let value = Arc::new(value);
        if bytes <= self.capacity_bytes {
            let mut clock = self.clock.lock();
            self.make_room(&mut clock, bytes);
            self.used_bytes.fetch_add(bytes, Relaxed);
            *slot.charge.lock() = Some(Charge { bytes, used_bytes: self.used_bytes.clone() });
            slot.value.store(Some(value.clone()));
            clock.push_back(Arc::downgrade(slot) as Weak<dyn Evictable>);
        }
        Ok(value)
    }

    fn make_room(&self, clock: &mut VecDeque<Weak<dyn Evictable>>, bytes: usize) {
        // Readers mark pieces as fast as we pass them, so second chances last for one turn only.
        let mut chances = clock.len();
        while self.used_bytes() + bytes > self.capacity_bytes
            && let Some(hand) = clock.pop_front()
        {
            let Some(slot) = hand.upgrade() else { continue };
            if slot.take_mark() && chances > 0 {
                chances -= 1;
                clock.push_back(hand);
            } else {
                slot.evict();
            }
        }
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes.load(Relaxed)
    }

    /// Forgets the slots of files that have been closed.
    pub fn sweep(&self) {
        self.clock.lock().retain(|slot| slot.strong_count() > 0);
    }
}

impl<T> Slot<T> {
    pub fn empty() -> Arc<Self> {
        Arc::new(Self {
            value: ArcSwapOption::empty(),
            used_lately: AtomicBool::new(false),
            charge: Mutex::new(None),
            loading: tokio::sync::Mutex::new(()),
        })
    }

    /// The piece, if it is cached. On a hot piece this writes no shared memory.
    #[inline]
    pub fn peek(&self) -> Guard<Option<Arc<T>>> {
        let value = self.value.load();
        if value.is_some() && !self.used_lately.load(Relaxed) {
            self.used_lately.store(true, Relaxed);
        }
        value
    }
}

impl<T: Send + Sync> Evictable for Slot<T> {
    fn take_mark(&self) -> bool {
        self.used_lately.swap(false, Relaxed)
    }

    fn evict(&self) {
        self.value.store(None);
        self.charge.lock().take();
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used_bytes.fetch_sub(self.bytes, Relaxed);
    }
}
