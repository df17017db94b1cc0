//! Keeps the facts that one version sees apart from later ones.
//!
//! A merged row stands for several facts under one id. Whoever picks facts by id, as a DELETE on an aggregate table or
//! a rewrite does, needs every row to hold only facts that it saw or only facts that it did not. Apply refuses an entry
//! that would break this, so a barrier is for progress, and safety does not rest on it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::ledger::Ledger;

/// While it is held, no flush or merge of its table combines rows of its version or an earlier one with later rows.
pub(crate) struct Barrier {
    ledger: Arc<Ledger>,
    version: u64,
}

impl Barrier {
    /// `barriers` is the ledger's own, locked.
    pub(super) fn raise(ledger: &Arc<Ledger>, barriers: &mut Barriers, version: u64) -> Self {
        *barriers.held.entry(version).or_default() += 1;
        Self { ledger: ledger.clone(), version }
    }
}

impl Drop for Barrier {
    fn drop(&mut self) {
        let held = &mut self.ledger.plans.lock().barriers.held;
        if let Some(holders) = held.remove(&self.version).filter(|&holders| holders > 1) {
            held.insert(self.version, holders - 1);
        }
    }
}

/// One table's barriers, and where none can stand any more.
#[derive(Default)]
pub(super) struct Barriers {
    /// How many hold each version.
    held: BTreeMap<u64, usize>,
    /// Disjoint ranges of versions, last by first, whose facts have been combined or are being.
    combined: BTreeMap<u64, u64>,
}

impl Barriers {
    /// The first barrier at or after `version`. Rows may be combined if it is the same for both.
    pub fn side_of(&self, version: u64) -> u64 {
        self.held.range(version..).next().map_or(u64::MAX, |(&barrier, _)| barrier)
    }

    pub fn any_held(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn can_stand_at(&self, version: u64) -> bool {
        self.combined.range(..=version).next_back().is_none_or(|(_, &last)| last <= version)
    }

    pub fn note_combined(&mut self, versions: RangeInclusive<u64>) {
        let (mut first, mut last) = versions.into_inner();
        while let Some((&start, &end)) = self.combined.range(..=last).next_back().filter(|&(_, &end)| end >= first) {
            self.combined.remove(&start);
            (first, last) = (first.min(start), last.max(end));
        }
        self.combined.insert(first, last);
    }
}
