//! The memory tier: verified, still encoded pieces of files.
//!
//! There is no map to search or lock: each open file has a slot for each of its pieces, and a hit is one lock-free
//! load. foyer's S3-FIFO decides what stays, but hears only of misses. A hit marks its slot, and a marked piece that
//! foyer evicts is put straight back as one in use. A piece enters unmarked, and a scan that comes back to it does
//! not mark it, so one long scan evicts its own pieces and not those in repeated use.
//!
//! A pinned piece is outside the policy, whose capacity shrinks by its size.

use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use arc_swap::{ArcSwapOption, Guard};
use foyer::{CacheBuilder, Event, EventListener, S3FifoConfig};
use fulmar_types::Result;
use parking_lot::Mutex;

use super::status::{CacheStatus, Counters};

/// Pins may take this many quarters of the capacity, so that other tables can still be read at speed.
const PINNED_QUARTERS: usize = 3;

/// Keyed by [`Ticket::number`].
type Policy = foyer::Cache<u64, Resident>;

pub(super) struct Memory {
    policy: Policy,
    /// What the policy has let go of and [`Self::admit`] has yet to look at.
    leaving: Arc<Leaving>,
    /// Held while a piece is admitted, pinned or unpinned.
    door: Mutex<()>,
    pub capacity_bytes: usize,
    pinned_bytes: AtomicUsize,
    pub counters: Counters,
}

/// Where one piece lives while it is cached.
pub(crate) struct Slot<T> {
    value: ArcSwapOption<T>,
    /// Since it was loaded or last spared.
    reused: AtomicBool,
    last_scan: AtomicU64,
    ticket: Ticket,
    /// Held while loading, so that many readers of a cold piece read it once.
    loading: tokio::sync::Mutex<()>,
}

/// Tells one scan from the next. Its tablets and threads may share a piece, and that is one use of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScanId(NonZeroU64);

/// What the cache knows of a slot, whatever it holds.
struct Ticket {
    /// Its name in the policy, which remembers it for a while after an eviction.
    number: u64,
    policy: OnceLock<Policy>,
    /// Of its piece, once that has been loaded.
    bytes: AtomicUsize,
    pins: AtomicUsize,
}

/// A piece with its slot, from which it may have been evicted since.
pub(crate) struct Loaded {
    slot: Arc<dyn Evictable>,
    put_back: Box<dyn FnOnce() + Send>,
}

/// Keeps some pieces in their slots. When the last pin on a piece goes, it is cached like any other.
pub(crate) struct Pin {
    memory: Arc<Memory>,
    slots: Vec<Arc<dyn Evictable>>,
}

#[derive(Clone)]
struct Resident {
    slot: Weak<dyn Evictable>,
    bytes: usize,
}

#[derive(Default)]
struct Leaving(Mutex<Vec<(u64, Resident)>>);

trait Evictable: Send + Sync {
    fn ticket(&self) -> &Ticket;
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
        let (pinned_bytes, counters) = (AtomicUsize::new(0), Counters::default());
        Self { policy, leaving, door: Mutex::new(()), capacity_bytes, pinned_bytes, counters }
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
        let _door = self.door.lock();
        if slot.ticket.pins.load(Relaxed) == 0 {
            slot.ticket.bytes.store(bytes, Relaxed);
            if bytes <= self.unpinned_bytes() {
                slot.reused.store(false, Relaxed);
                slot.value.store(Some(value.clone()));
                self.admit(slot.clone());
            }
        }
        Ok(value)
    }

    /// The caller holds the door, and has filled the slot.
    fn admit(&self, slot: Arc<dyn Evictable>) {
        let (Ticket { number, policy, bytes, .. }, entries) = (slot.ticket(), self.policy.entries());
        policy.get_or_init(|| self.policy.clone());
        self.policy.insert(*number, Resident { slot: Arc::downgrade(&slot), bytes: bytes.load(Relaxed) });
        self.evict_leaving(entries);
    }

    /// Readers mark pieces as fast as we pass them, so second chances last for one turn only.
    fn evict_leaving(&self, mut chances: usize) {
        while let Some((number, resident)) = self.leaving.pop() {
            let Some(slot) = resident.slot.upgrade() else { continue };
            if slot.take_mark() && chances > 0 && resident.bytes <= self.unpinned_bytes() {
                chances -= 1;
                self.policy.insert(number, resident);
                self.policy.touch(&number);
            } else {
                slot.evict();
                self.counters.evictions.fetch_add(1, Relaxed);
            }
        }
    }

    /// Pins all the pieces, or if they do not fit none. Those that are pinned already take no more room.
    pub fn pin(self: &Arc<Self>, pieces: Vec<Loaded>) -> Option<Pin> {
        let _door = self.door.lock();
        let is_new = |piece: &&Loaded| piece.slot.ticket().pins.load(Relaxed) == 0;
        if pieces.iter().filter(is_new).map(Loaded::bytes).sum::<usize>() > self.room_for_pins() {
            return None;
        }
        let (mut slots, mut pinned_bytes) = (Vec::with_capacity(pieces.len()), self.pinned_bytes.load(Relaxed));
        for Loaded { slot, put_back } in pieces {
            let Ticket { number, bytes, pins, .. } = slot.ticket();
            if pins.fetch_add(1, Relaxed) == 0 {
                self.policy.remove(number);
                pinned_bytes += bytes.load(Relaxed);
                put_back();
            }
            slots.push(slot);
        }
        self.set_pinned_bytes(pinned_bytes);
        Some(Pin { memory: self.clone(), slots })
    }

    /// The caller holds the door.
    fn set_pinned_bytes(&self, bytes: usize) {
        if self.pinned_bytes.swap(bytes, Relaxed) != bytes {
            let entries = self.policy.entries();
            if let Err(error) = self.policy.resize(self.unpinned_bytes()) {
                tracing::error!("could not resize the cache: {error}");
            }
            self.evict_leaving(entries);
        }
    }

    pub fn most_pinned_bytes(&self) -> usize {
        self.capacity_bytes / 4 * PINNED_QUARTERS
    }

    pub fn room_for_pins(&self) -> usize {
        self.most_pinned_bytes().saturating_sub(self.pinned_bytes.load(Relaxed))
    }

    /// The capacity that is left to the policy.
    #[inline]
    pub fn unpinned_bytes(&self) -> usize {
        self.capacity_bytes - self.pinned_bytes.load(Relaxed)
    }

    pub fn status(&self) -> CacheStatus {
        let pinned_bytes = self.pinned_bytes.load(Relaxed) as u64;
        let used_bytes = self.policy.usage() as u64 + pinned_bytes;
        CacheStatus { pinned_bytes, ..self.counters.status("memory", self.capacity_bytes as u64, used_bytes) }
    }
}

impl Loaded {
    /// `value` came from [`Memory::get`] of this slot.
    pub fn new<T: Send + Sync + 'static>(slot: &Arc<Slot<T>>, value: Arc<T>) -> Self {
        let home = slot.clone();
        Self { slot: slot.clone(), put_back: Box::new(move || home.value.store(Some(value))) }
    }

    pub fn bytes(&self) -> usize {
        self.slot.ticket().bytes.load(Relaxed)
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let (memory, _door) = (&self.memory, self.memory.door.lock());
        self.slots.retain(|slot| slot.ticket().pins.fetch_sub(1, Relaxed) == 1);
        let freed: usize = self.slots.iter().map(|slot| slot.ticket().bytes.load(Relaxed)).sum();
        memory.set_pinned_bytes(memory.pinned_bytes.load(Relaxed) - freed);
        for slot in self.slots.drain(..) {
            // Its uses until now say nothing of those to come.
            slot.take_mark();
            memory.admit(slot);
        }
    }
}

/// The first of `count` ticket numbers that no other slot has.
pub(super) fn reserve_numbers(count: usize) -> u64 {
    static GIVEN: AtomicU64 = AtomicU64::new(0);
    GIVEN.fetch_add(count as u64, Relaxed)
}

impl<T> Slot<T> {
    pub fn empty() -> Arc<Self> {
        Self::numbered(reserve_numbers(1))
    }

    pub(super) fn numbered(number: u64) -> Arc<Self> {
        Arc::new(Self {
            value: ArcSwapOption::empty(),
            reused: AtomicBool::new(false),
            last_scan: AtomicU64::new(0),
            ticket: Ticket { number, policy: OnceLock::new(), bytes: AtomicUsize::new(0), pins: AtomicUsize::new(0) },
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
    fn ticket(&self) -> &Ticket {
        &self.ticket
    }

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
        if let Some(policy) = self.policy.get() {
            policy.remove(&self.number);
        }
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
