//! Keeps the facts that one version sees apart from later ones.
//!
//! A merged row stands for several facts under one id. Whoever picks facts by id, as a DELETE on an aggregate table or
//! a rewrite does, needs every row to hold only facts that it saw or only facts that it did not. Apply refuses a DELETE or
//! merge that would break this, and a rewrite starts again, so a barrier is for progress and safety does not rest on it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use fulmar_state::{Table, TableId, TableState};

use super::announce::Announcement;
use super::ledger::Ledger;
use crate::View;
use crate::database::Shared;

/// How often a root that is behind its table's worker tries for a barrier at the latest version.
const MAX_ATTEMPTS: usize = 3;

/// While it is held, no flush or merge of its table combines rows of its version or an earlier one with later rows.
/// That is certain only while the table's worker stays the same and in reach.
pub(crate) struct Barrier {
    /// This node may be the worker, or become it.
    _hold: Hold,
    announcement: Option<Announcement>,
}

impl Barrier {
    /// None if a flush or merge has combined facts of `version` or before with later ones, or is doing so.
    pub async fn at(shared: &Shared, table: &Table, version: u64) -> Option<Self> {
        let barrier = Self::new(shared, table, Hold::at(shared, table.id, version)?);
        barrier.stands(shared).await.then_some(barrier)
    }

    /// A view of the latest version with a barrier at it.
    pub async fn at_latest(shared: &Shared, table: &Table, latest: impl Fn() -> View) -> (View, Self) {
        let mut attempts = 1;
        loop {
            let (view, hold) = Hold::at_latest(shared, table.id, &latest);
            let barrier = Self::new(shared, table, hold);
            if barrier.stands(shared).await || attempts == MAX_ATTEMPTS {
                return (view, barrier);
            }
            attempts += 1;
        }
    }

    /// Whether one of the table's files has combined facts of `version` or before with later ones.
    pub fn is_crossed(state: &TableState, version: u64) -> bool {
        state.table.is_aggregate() && state.files.straddles(version)
    }

    fn new(shared: &Shared, table: &Table, hold: Hold) -> Self {
        let concerns_others = table.is_aggregate() && shared.node.has_peering();
        Self { announcement: concerns_others.then(|| Announcement::new(shared, table.id, hold.version)), _hold: hold }
    }

    async fn stands(&self, shared: &Shared) -> bool {
        match &self.announcement {
            Some(announcement) => announcement.stands(shared).await,
            None => true,
        }
    }
}

/// A barrier in one node's ledger.
pub(super) struct Hold {
    ledger: Arc<Ledger>,
    version: u64,
}

impl Hold {
    pub fn at(shared: &Shared, table: TableId, version: u64) -> Option<Self> {
        let ledger = shared.upkeep.ledger(table);
        let barriers = &mut ledger.plans.lock().barriers;
        // The ledger does not know what other workers have combined.
        let is_crossed = shared.node.has_peering()
            && shared.node.catalog().state(table).is_some_and(|state| Barrier::is_crossed(state, version));
        (barriers.can_stand_at(version) && !is_crossed).then(|| Self::raise(&ledger, barriers, version))
    }

    fn at_latest(shared: &Shared, table: TableId, latest: impl Fn() -> View) -> (View, Self) {
        let ledger = shared.upkeep.ledger(table);
        let barriers = &mut ledger.plans.lock().barriers;
        let view = latest();
        let hold = Self::raise(&ledger, barriers, view.catalog().version());
        (view, hold)
    }

    /// `barriers` is the ledger's own, locked.
    fn raise(ledger: &Arc<Ledger>, barriers: &mut Barriers, version: u64) -> Self {
        *barriers.held.entry(version).or_default() += 1;
        Self { ledger: ledger.clone(), version }
    }
}

impl Drop for Hold {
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
