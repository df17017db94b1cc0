//! What old versions need.
//!
//! A table's *trail* undoes its deletes, flushes and merges. It cannot undo a TRUNCATE, DROP or ALTER, so each of
//! those ends an *era*: the table's state is set aside, trail and all, for the versions before. A named snapshot is
//! an era of one version for each table, which keeps that version alone and none of those after it.

mod expire;
mod past;
mod times;
mod trail;

use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

pub use self::past::{AsOf, Past, version_expired};
use self::times::Times;
pub(crate) use self::trail::Trail;
use crate::table_state::rows_in;
use crate::{Catalog, DataFile, Fresh, LeaseId, Refusal, SnapshotChange, TableId, TableState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EraId(pub u64);

/// A table from the oldest version of `state` up to, and not including, `until`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Era {
    pub state: Arc<TableState>,
    pub until: u64,
    /// The snapshot that keeps it, if it does not expire.
    pub snapshot: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub name: String,
    pub version: u64,
    /// When it was created.
    pub time: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub times: Times,
    eras: OrdMap<EraId, Era>,
    next_era: u64,
    snapshots: OrdMap<String, Snapshot>,
}

impl History {
    fn add(&mut self, era: Era) {
        self.eras.insert(EraId(self.next_era), era);
        self.next_era += 1;
    }
}

impl Catalog {
    /// Oldest first.
    pub fn eras(&self) -> impl DoubleEndedIterator<Item = (EraId, &Era)> {
        self.history.eras.iter().map(|(id, era)| (*id, era))
    }

    pub fn snapshot(&self, name: &str) -> Option<&Snapshot> {
        self.history.snapshots.get(name)
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.history.snapshots.values()
    }

    /// The versions that some table's history reaches back to, oldest first, each with the time of its commit.
    pub fn versions(&self) -> impl Iterator<Item = (u64, i64)> {
        self.history.times.iter()
    }

    /// When the version after this one was committed, as far as [`Self::versions`] reaches back.
    pub fn superseded_at(&self, version: u64) -> Option<i64> {
        self.history.times.first_after(version)
    }

    /// The last version that changed a definition.
    pub fn defined_at(&self) -> u64 {
        self.defined_at
    }

    /// Whether every later commit will have a later time, whatever its proposer's clock says.
    pub fn is_settled(&self, time: i64) -> bool {
        self.history.times.is_settled(time)
    }

    /// Sets the table's state aside, unless the commit that is about to take the next version already has.
    pub(crate) fn end_era(&mut self, table: TableId) {
        let until = self.version + 1;
        let Some(state) = self.tables.get_mut(&table).filter(|state| state.trail.since < until) else { return };
        if !state.table.history.is_zero() {
            self.history.add(Era { state: state.clone(), until, snapshot: None });
        }
        Arc::make_mut(state).trail = Trail::starting_at(until);
    }

    pub(crate) fn change_snapshot(&mut self, change: &SnapshotChange, time: i64) -> Result<(), Refusal> {
        // A plan may have been bound to the definitions that the name stood for.
        self.schema_epoch += 1;
        let (history, version) = (&mut self.history, self.version);
        match change {
            SnapshotChange::Create(name) => {
                let snapshot = Snapshot { name: name.clone(), version, time };
                if history.snapshots.insert(name.clone(), snapshot).is_some() {
                    return Err(Refusal::SnapshotExists(name.clone()));
                }
                for state in self.tables.values() {
                    let state = Arc::new(TableState { trail: Trail::starting_at(version), ..TableState::clone(state) });
                    history.add(Era { state, until: version + 1, snapshot: Some(name.as_str().into()) });
                }
            }
            SnapshotChange::Drop(name) => {
                history.snapshots.remove(name).ok_or_else(|| Refusal::SnapshotGone(name.clone()))?;
                let others = history.eras.iter().filter(|(_, era)| era.snapshot.as_deref() != Some(name));
                history.eras = others.map(|(id, era)| (*id, era.clone())).collect();
            }
        }
        Ok(())
    }

    pub(crate) fn archive(&mut self, worker: LeaseId, era: EraId, files: &[Arc<DataFile>]) -> Result<(), Refusal> {
        self.check_worker(self.history.eras.get(&era).ok_or(Refusal::Superseded)?.state.table.id, worker)?;
        let era = self.history.eras.get_mut(&era).filter(|era| !era.state.fresh.is_empty());
        let era = era.ok_or(Refusal::Superseded)?;
        if rows_in(files) != era.state.fresh.len() as u64 {
            return Err(Refusal::Miscounted);
        }
        let state = Arc::make_mut(&mut era.state);
        state.fresh = Fresh::default();
        state.trail.record_archive(era.until, files);
        self.files_epoch += 1;
        Ok(())
    }
}
