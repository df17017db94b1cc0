//! One version of one table: its files, its fresh rows, and which of those rows are deleted.

use std::ops::RangeInclusive;
use std::sync::Arc;

use imbl::Vector;
use serde::{Deserialize, Serialize};

use crate::conflict::Erasures;
use crate::history::Trail;
use crate::ids::Ids;
use crate::{DataFile, FileList, Fresh, FreshRow, RowSet, Table};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredTable", into = "StoredTable")]
pub struct TableState {
    pub table: Arc<Table>,
    /// Oldest first. While this is the same `Arc`, the definition is the same and `fresh` only grows at its end.
    pub files: Arc<FileList>,
    pub fresh: Fresh,
    /// The deleted rows that are still in `files` or `fresh`.
    pub dead: RowSet,
    /// The last version that changed the rows or the definition.
    pub changed_at: u64,
    pub created_at: u64,
    pub(crate) ids: Ids,
    pub(crate) erasures: Erasures,
    pub(crate) trail: Trail,
}

/// A [`TableState`] without what can be derived.
#[derive(Serialize, Deserialize)]
struct StoredTable {
    table: Arc<Table>,
    files: Vec<Arc<DataFile>>,
    fresh: Vector<FreshRow>,
    dead: RowSet,
    changed_at: u64,
    created_at: u64,
    ids: Ids,
    erasures: Erasures,
    trail: Trail,
}

impl From<StoredTable> for TableState {
    fn from(stored: StoredTable) -> Self {
        let StoredTable { table, files, fresh, dead, changed_at, created_at, ids, erasures, trail } = stored;
        let fresh = Fresh::with_dead(&table, fresh, &dead);
        let mut state = Self { fresh, dead, changed_at, ids, erasures, trail, ..Self::empty(table, created_at) };
        state.set_files(files);
        state
    }
}

impl From<TableState> for StoredTable {
    fn from(state: TableState) -> Self {
        let TableState { table, files, fresh, dead, changed_at, created_at, ids, erasures, trail } = state;
        let (files, fresh) = (files.to_vec(), fresh.rows().clone());
        Self { table, files, fresh, dead, changed_at, created_at, ids, erasures, trail }
    }
}

impl TableState {
    pub fn empty(table: Arc<Table>, version: u64) -> Self {
        Self {
            table,
            files: Arc::default(),
            fresh: Fresh::default(),
            dead: RowSet::new(),
            changed_at: version,
            created_at: version,
            ids: Ids::default(),
            erasures: Erasures::default(),
            trail: Trail::starting_at(version),
        }
    }

    /// Ids grow in the order of commits, and every row has one below this.
    pub fn next_row_id(&self) -> u64 {
        self.ids.next
    }

    /// Whether a commit gave out this id and none has deleted it. A fact that was merged into another stays live.
    pub fn is_live(&self, id: u64) -> bool {
        self.ids.is_live(id)
    }

    /// Every id that is not live, whether or not its row is still stored.
    pub fn deleted_ids(&self) -> RowSet {
        self.ids.deleted()
    }

    pub fn live_ids(&self) -> RowSet {
        self.ids.live()
    }

    pub fn are_live(&self, ids: &RowSet) -> bool {
        ids.iter().all(|id| self.is_live(id))
    }

    /// In files and fresh, dead ones and unmerged facts included.
    pub fn stored_rows(&self) -> u64 {
        self.files.totals().rows + self.fresh.len() as u64
    }

    /// Without those kept only for old versions.
    pub fn file_bytes(&self) -> u64 {
        self.files.totals().bytes
    }

    /// No earlier version is read from this state.
    pub fn oldest_version(&self) -> u64 {
        self.trail.since
    }

    /// Its own, and those that it keeps for old versions. A file may come twice.
    pub fn named_files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.files.iter().chain(self.retired_files()).chain(self.archives())
    }

    pub(crate) fn set_files(&mut self, files: Vec<Arc<DataFile>>) {
        self.files = Arc::new(files.into());
    }
}

pub(crate) fn rows_in(files: &[Arc<DataFile>]) -> u64 {
    files.iter().map(|file| u64::from(file.rows)).sum()
}

pub(crate) fn versions_of(files: &[Arc<DataFile>]) -> RangeInclusive<u64> {
    let first = files.iter().map(|file| *file.versions.start()).min().unwrap_or(0);
    first..=files.iter().map(|file| *file.versions.end()).max().unwrap_or(0)
}
