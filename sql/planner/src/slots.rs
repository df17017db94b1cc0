//! Hands out the ids that rewriting needs.

use std::collections::BTreeSet;

use fulmar_functions::Slot;

pub type SlotSet = BTreeSet<Slot>;

/// The slots of one statement, with their names for EXPLAIN.
#[derive(Clone, Debug)]
pub struct Slots {
    names: Vec<String>,
}

impl Slots {
    pub(crate) fn new(names: Vec<String>) -> Self {
        Self { names }
    }

    pub fn fresh(&mut self, name: &str) -> Slot {
        self.names.push(name.to_owned());
        Slot(self.names.len() as u32 - 1)
    }

    /// A new slot with the name of `slot`.
    pub(crate) fn copy(&mut self, slot: Slot) -> Slot {
        let name = self.names.get(slot.0 as usize).cloned().unwrap_or_default();
        self.fresh(&name)
    }

    /// An id for a shared subplan. They count down, as the binder's count up.
    pub(crate) fn fresh_cte(&mut self) -> u32 {
        u32::MAX - self.fresh("shared").0
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }
}
