//! Slots for the many small parts of one piece, which exist only while they are filled or in use.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::memory::{Slot, reserve_numbers};

/// More than a piece has blocks or pages.
const MAX_PARTS: usize = 1 << 24;

/// What a part costs beside its own bytes: its slot, and its entries here and in the policy.
pub(crate) const PART_OVERHEAD_BYTES: usize = 320;

pub(crate) struct Shelf<T> {
    /// A part's next slot has the number of its last, so the policy can tell that it has come back.
    first_number: u64,
    slots: RwLock<HashMap<usize, Arc<Slot<T>>>>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { first_number: reserve_numbers(MAX_PARTS), slots: RwLock::default() }
    }
}

impl<T> Shelf<T> {
    pub fn slot(&self, part: usize) -> Arc<Slot<T>> {
        if let Some(slot) = self.slots.read().get(&part) {
            return slot.clone();
        }
        let mut slots = self.slots.write();
        slots.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.is_loaded());
        slots.entry(part).or_insert_with(|| Slot::numbered(self.first_number + part as u64)).clone()
    }
}
