//! The memory that running queries share.
//!
//! Operators that can spill stop well short of the limit, and each query's take only part of what the others leave. So
//! one large sort leaves room for a second, and no number of them take what the operators that cannot spill need.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion_common::DataFusionError;
use datafusion_execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};

/// A query may hold this much that it cannot spill, whatever the others hold.
const ASSURED_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Memory {
    pub limit_bytes: usize,
    held_bytes: AtomicUsize,
}

/// What one query holds in the operators that can spill, or in those that cannot.
#[derive(Debug)]
struct Account {
    memory: Arc<Memory>,
    can_spill: bool,
    held_bytes: AtomicUsize,
}

impl Memory {
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        Arc::new(Self { limit_bytes, held_bytes: AtomicUsize::new(0) })
    }

    pub fn account(self: &Arc<Self>, can_spill: bool) -> Arc<dyn MemoryPool> {
        Arc::new(Account { memory: self.clone(), can_spill, held_bytes: AtomicUsize::new(0) })
    }
}

impl Account {
    /// The most that it may hold while other accounts hold `others`.
    fn allowance(&self, others: usize) -> usize {
        let limit = self.memory.limit_bytes;
        if self.can_spill {
            (limit - limit / 8).saturating_sub(others) / 4 * 3
        } else {
            limit.saturating_sub(others).max(ASSURED_BYTES.min(limit / 2))
        }
    }
}

impl MemoryPool for Account {
    fn name(&self) -> &str {
        "query memory"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.memory.held_bytes.fetch_add(bytes, Relaxed);
        self.held_bytes.fetch_add(bytes, Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.held_bytes.fetch_sub(bytes, Relaxed);
        self.memory.held_bytes.fetch_sub(bytes, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> datafusion_common::Result<()> {
        let grown = self.memory.held_bytes.fetch_update(Relaxed, Relaxed, |all| {
            let own = self.held_bytes.load(Relaxed);
            (own.saturating_add(bytes) <= self.allowance(all.saturating_sub(own))).then(|| all + bytes)
        });
        grown.map_err(|_| DataFusionError::ResourcesExhausted(reservation.consumer().name().to_owned()))?;
        self.held_bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.memory.held_bytes.load(Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.memory.limit_bytes)
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use datafusion_execution::memory_pool::MemoryConsumer;

    use super::*;

    const MEGABYTE: usize = 1 << 20;

    /// A new query that takes all it can get.
    fn greedy(memory: &Arc<Memory>, can_spill: bool) -> MemoryReservation {
        let reservation = MemoryConsumer::new("test").register(&memory.account(can_spill));
        while reservation.try_grow(MEGABYTE).is_ok() {}
        reservation
    }

    #[test]
    fn queries_that_can_spill_leave_room_for_each_other_and_for_those_that_cannot() {
        let memory = Memory::new(128 * MEGABYTE);
        let spilling: Vec<_> = (0..20).map(|_| greedy(&memory, true)).collect();
        assert_eq!([spilling[0].size(), spilling[1].size()], [84 * MEGABYTE, 21 * MEGABYTE]);
        let window = greedy(&memory, false);
        assert_eq!(window.size(), 17 * MEGABYTE);
        assert_eq!(greedy(&memory, false).size(), ASSURED_BYTES);
        drop((spilling, window));
        assert_eq!(greedy(&memory, false).size(), 128 * MEGABYTE);
    }
}
