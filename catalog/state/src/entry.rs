//! What the log holds, and what applying it answers.
//!
//! The log stores variants by position: add new ones last.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{DataFile, FileId, LeaseId, Row, Table, TableId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Commit(Commit),
    /// Replaces a table's oldest fresh rows, from the id `first_row` on, by files that hold the same rows.
    Flush {
        table: TableId,
        first_row: u64,
        files: Vec<Arc<DataFile>>,
    },
    /// Replaces files by others that hold the same rows.
    Merge {
        table: TableId,
        replaced: Vec<FileId>,
        files: Vec<Arc<DataFile>>,
    },
    BeginLease,
    EndLease(LeaseId),
}

impl Entry {
    /// Whether it brings new tables or rows, as opposed to removing or rearranging them.
    pub fn adds_data(&self) -> bool {
        let Self::Commit(commit) = self else { return false };
        !commit.created.is_empty()
            || commit.writes.iter().any(|write| !write.rows.is_empty() || !write.files.is_empty())
    }
}

/// A transaction's net effect, applied in the order of these fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Commit {
    pub dropped: Vec<TableId>,
    pub created: Vec<Arc<Table>>,
    /// At most one for each table.
    pub writes: Vec<Write>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    pub table: TableId,
    /// The [`Table::epoch`] that the rows were shaped for.
    pub epoch: u64,
    /// Whether to remove every earlier row first.
    pub truncate: bool,
    /// The writer has checked that no row of this version or an earlier one has any of these rows' keys.
    pub checked_at: u64,
    pub files: Vec<Arc<DataFile>>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// The catalog's version with the entry applied.
    Applied(u64),
    Lease(LeaseId),
    /// Nothing changed, on any replica.
    Refused(Refusal),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    /// This new table's name or id is in use.
    TableExists(TableId),
    /// The table, or the schema of a new table, was dropped.
    TableGone(TableId),
    /// The rows do not fit the table's present definition.
    TableChanged(TableId),
    /// A row newer than `checked_at` may have one of the keys. Check them again and retry.
    KeysUnchecked(TableId),
    LeaseEnded(LeaseId),
    /// What a flush or merge would replace is no longer there.
    Superseded,
}
