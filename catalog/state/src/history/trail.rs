//! What it takes to go back from a table's state to the earlier versions of its era.
//!
//! An append leaves nothing here, since rows carry their versions.

use std::sync::Arc;

use imbl::Vector;
use serde::{Deserialize, Serialize};

use crate::{DataFile, Replace, RowSet, TableState};

/// A commit that deletes more rows is cheaper to keep as a set.
const MAX_LISTED_DELETES: u64 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trail {
    /// The oldest version that it leads back to.
    pub since: u64,
    /// Versions with the rows that they deleted, oldest first.
    listed_deletes: Vector<(u64, u64)>,
    bulk_deletes: Vector<(u64, RowSet)>,
    retired: Vector<Arc<Retired>>,
}

/// What the versions before `until` read in place of the output of one flush or merge.
#[derive(Debug, Serialize, Deserialize)]
struct Retired {
    until: u64,
    files: Vec<Arc<DataFile>>,
    /// Rows that were fresh.
    archive: Vec<Arc<DataFile>>,
    /// The dead among all those.
    purged: RowSet,
}

impl Trail {
    pub fn starting_at(since: u64) -> Self {
        Self { since, listed_deletes: Vector::new(), bulk_deletes: Vector::new(), retired: Vector::new() }
    }

    pub fn record_deletes(&mut self, version: u64, rows: &RowSet) {
        if rows.len() > MAX_LISTED_DELETES {
            self.bulk_deletes.push_back((version, rows.clone()));
        } else {
            self.listed_deletes.extend(rows.iter().map(|id| (version, id)));
        }
    }

    /// `oldest` is the version of the first row flushed.
    pub fn record_flush(&mut self, oldest: u64, entry: &Replace) {
        if !self.reads_between(oldest, entry.read_at) {
            return;
        }
        if entry.archive.is_empty() {
            self.forget_before(entry.read_at);
        } else {
            let (archive, purged) = (entry.archive.clone(), entry.purged.clone());
            self.retire(Retired { until: entry.read_at, files: Vec::new(), archive, purged });
        }
    }

    pub fn record_merge(&mut self, mut files: Vec<Arc<DataFile>>, entry: &Replace) {
        files.retain(|file| self.reads_between(file.since, entry.read_at));
        // The purged rows may be in older files too, which earlier merges retired while the rows were live.
        if !files.is_empty() || (!entry.purged.is_empty() && self.since < entry.read_at) {
            self.retire(Retired { until: entry.read_at, files, archive: Vec::new(), purged: entry.purged.clone() });
        }
    }

    pub fn record_archive(&mut self, until: u64, files: &[Arc<DataFile>]) {
        self.retire(Retired { until, files: Vec::new(), archive: files.to_vec(), purged: RowSet::new() });
    }

    /// Whether some version in `from..until` is still read.
    fn reads_between(&self, from: u64, until: u64) -> bool {
        from.max(self.since) < until
    }

    fn retire(&mut self, retired: Retired) {
        self.retired.push_back(Arc::new(retired));
    }

    /// Whether it holds anything that only versions before this one need.
    pub fn reaches_before(&self, version: u64) -> bool {
        self.listed_deletes.front().is_some_and(|(deleted_at, _)| *deleted_at <= version)
            || self.bulk_deletes.front().is_some_and(|(deleted_at, _)| *deleted_at <= version)
            || self.retired.iter().any(|retired| retired.until <= version)
    }

    pub fn forget_before(&mut self, version: u64) {
        self.since = self.since.max(version);
        while self.listed_deletes.front().is_some_and(|(deleted_at, _)| *deleted_at <= version) {
            self.listed_deletes.pop_front();
        }
        while self.bulk_deletes.front().is_some_and(|(deleted_at, _)| *deleted_at <= version) {
            self.bulk_deletes.pop_front();
        }
        self.retired = self.retired.iter().filter(|retired| retired.until > version).cloned().collect();
    }
}

impl TableState {
    /// The inputs of merges, which old versions still read.
    pub fn retired_files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.trail.retired.iter().flat_map(|retired| &retired.files)
    }

    /// The files that hold rows which were fresh at some old version.
    pub fn archives(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.trail.retired.iter().flat_map(|retired| &retired.archive)
    }

    /// This state at a version that its trail leads back to, and the archives that hold fresh rows which it lacks.
    pub(super) fn rewound(&self, version: u64) -> (Self, Vec<Arc<DataFile>>) {
        let trail = &self.trail;
        let retired = || trail.retired.iter().filter(|retired| retired.until > version);
        let archives = retired().flat_map(|retired| &retired.archive);
        let archives = archives.filter(|file| *file.versions.start() <= version).cloned().collect();
        let mut state = Self { trail: Trail::starting_at(version), ..self.clone() };
        if version >= self.changed_at {
            return (state, archives);
        }

        let files = retired().flat_map(|retired| &retired.files).chain(self.files.iter());
        let mut files: Vec<_> = files.filter(|file| file.since <= version).cloned().collect();
        files.sort_by_key(|file| file.id_span.start);
        state.set_files(files);

        retired().for_each(|retired| state.dead.add(&retired.purged));
        let listed = trail.listed_deletes.iter().rev().take_while(|(deleted_at, _)| *deleted_at > version);
        state.dead.remove(&listed.map(|(_, id)| *id).collect());
        let bulk = trail.bulk_deletes.iter().rev().take_while(|(deleted_at, _)| *deleted_at > version);
        bulk.for_each(|(_, rows)| state.dead.remove(rows));

        let fresh = self.fresh.rows().iter().take_while(|row| row.version <= version).cloned();
        state.fresh = crate::Fresh::with_dead(&self.table, fresh, &state.dead);
        state.changed_at = version;
        (state, archives)
    }
}
