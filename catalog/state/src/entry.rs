//! What the log holds, and what applying it answers.
//!
//! The log stores variants by position: add new ones last.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    BatchId, DataFile, EraId, FileId, LeaseId, LockSession, Namespace, Object, Properties, Row, RowSet, Sequence,
    SequenceMark, Table, TableId, Tenure,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Commit(Commit),
    Cluster(crate::ClusterChange),
    Replace(Replace),
    /// Lets go of the versions and batch ids whose time has passed.
    Expire {
        now: i64,
    },
    /// Swaps all the fresh rows of a past era for archive files.
    Archive {
        worker: LeaseId,
        era: EraId,
        files: Vec<Arc<DataFile>>,
    },
    BeginLease(crate::NodeId),
    EndLease(LeaseId),
    SetOnDuty {
        lease: LeaseId,
        on_duty: bool,
    },
    /// Ends every [`Tenure`], so that a leader can begin an empty table of locks.
    BeginLockEpoch,
    EndLockSession {
        epoch: u64,
        session: LockSession,
    },
    /// Takes at most this many OIDs for the proposer to give out.
    ReserveOids(u32),
    /// Makes every later commit's time later than this.
    SettleTime(i64),
    Sequence(crate::SequenceChange),
    /// Gives the first superuser this verifier, unless it has one.
    FirstPassword(crate::Verifier),
}

impl Entry {
    /// Whether a statement that begins after it on any node must see it.
    pub fn changes_answers(&self) -> bool {
        match self {
            Self::Sequence(change) => matches!(change.action, crate::SequenceAction::Set { .. }),
            Self::BeginLease(_) | Self::BeginLockEpoch { .. } | Self::EndLockSession { .. } => true,
            other => matches!(other, Self::Commit(_) | Self::Cluster(_)),
        }
    }

    /// Whether it brings new tables or rows, as opposed to removing or rearranging them.
    pub fn adds_data(&self) -> bool {
        let Self::Commit(commit) = self else { return false };
        !commit.definitions.created.is_empty()
            || commit.writes.iter().any(|write| !write.rows.is_empty() || !write.files.is_empty())
    }
}

/// A transaction's net effect, applied in the order of these fields. It gets a version if it changes an answer, which
/// snapshots, marks and a batch id do not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Commit {
    /// In microseconds from 2000-01-01 UTC, by the proposer's clock.
    pub time: i64,
    pub definitions: Definitions,
    /// At most one for each table.
    pub writes: Vec<Write>,
    pub marks: Vec<SequenceMark>,
    pub batch: Option<BatchId>,
    /// That of its locks, which must not have ended. None on a server without peering.
    pub tenure: Option<Tenure>,
}

/// A transaction's DDL. No relation is in more than one list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Definitions {
    /// Tables and sequences.
    pub dropped: Vec<TableId>,
    pub created: Vec<Arc<Table>>,
    pub altered: Vec<Alteration>,
    /// New or redefined.
    pub sequences: Vec<Arc<Sequence>>,
    pub objects: Vec<ObjectChange>,
    pub properties: Vec<PropertiesChange>,
    /// In order. A new snapshot is of the version that the commit leaves.
    pub snapshots: Vec<SnapshotChange>,
}

impl Definitions {
    pub fn is_empty(&self) -> bool {
        !self.changes_schema() && self.snapshots.is_empty()
    }

    pub fn changes_schema(&self) -> bool {
        self.touched().next().is_some() || !self.properties.is_empty()
    }

    /// The OIDs of all that it creates, changes or drops.
    pub(crate) fn touched(&self) -> impl Iterator<Item = u32> {
        let tables = self.created.iter().chain(self.altered.iter().map(|alteration| &alteration.table));
        let relations = tables.map(|table| table.id).chain(self.sequences.iter().map(|sequence| sequence.id));
        let relations = relations.chain(self.dropped.iter().copied());
        relations.map(|id| id.0).chain(self.objects.iter().map(|change| change.oid))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectChange {
    pub oid: u32,
    /// What the transaction read, which must still be there.
    pub old: Option<Object>,
    pub new: Option<Object>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PropertiesChange {
    pub oid: u32,
    /// As in [`ObjectChange`].
    pub old: Option<Arc<Properties>>,
    pub new: Arc<Properties>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alteration {
    pub table: Arc<Table>,
    /// The epoch of the definition that it replaces.
    pub from_epoch: u64,
    /// Needed if [`Table::needs_rewrite_from`] says so, unless the table is empty or the commit truncates it.
    pub rewritten: Option<Rewritten>,
}

/// All of a table's rows in their new shape, under their old ids.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rewritten {
    pub files: Vec<Arc<DataFile>>,
    /// The table's `changed_at` when the rewrite caught up. It must not have moved.
    pub read_at: u64,
    /// The rows of `files` that are deleted, by earlier commits or by this one.
    pub dead: RowSet,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SnapshotChange {
    Create(String),
    Drop(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    pub table: TableId,
    /// The [`Table::epoch`] that the rows were shaped for.
    pub epoch: u64,
    /// Whether to remove every earlier row first.
    pub truncate: bool,
    /// The writer has checked that no live row of this version, `deletes` aside, has any of the new rows' keys.
    pub checked_at: u64,
    /// Committed rows, which must all be live.
    pub deletes: RowSet,
    /// On an aggregate table, the versions whose facts `deletes` names. No file may mix those with later ones.
    pub erased_at: Vec<u64>,
    /// Numbered in order, and before `rows`.
    pub files: Vec<Arc<DataFile>>,
    /// The rows of `files`, counted through them from 0, that the transaction deleted again.
    pub discarded: RowSet,
    pub rows: Vec<Row>,
}

impl Write {
    /// One that does nothing.
    pub fn to(table: &Table) -> Self {
        Self {
            table: table.id,
            epoch: table.epoch,
            truncate: false,
            checked_at: 0,
            deletes: RowSet::new(),
            erased_at: Vec::new(),
            files: Vec::new(),
            discarded: RowSet::new(),
            rows: Vec::new(),
        }
    }
}

/// A flush or a merge: it swaps some of a table's rows for files that give the same answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replace {
    /// Must have the table's [`Duty`](crate::Duty).
    pub worker: LeaseId,
    pub table: TableId,
    pub epoch: u64,
    /// The table's `changed_at` when the inputs were read. Earlier versions go on reading the inputs.
    pub read_at: u64,
    pub inputs: Inputs,
    pub files: Vec<Arc<DataFile>>,
    /// The rows left out because they were dead at `read_at`.
    pub purged: RowSet,
    /// For a flush: every input row as it was written, with its id and version. These may be `files` themselves.
    /// Without them, the versions that need them can no longer be read.
    pub archive: Vec<Arc<DataFile>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Inputs {
    /// The oldest fresh rows.
    Fresh {
        first_row: u64,
        rows: usize,
    },
    Files(Vec<FileId>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// The catalog's version with the entry applied.
    Applied(u64),
    Lease(LeaseId),
    LockEpoch(u64),
    Oids(Range<u32>),
    /// Nothing changed, on any replica.
    Refused(Refusal),
    Reserved(crate::Reservation),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    NameTaken(Namespace, String),
    /// Another commit has changed or dropped it, or has come to depend on it.
    ObjectChanged(u32),
    TableGone(TableId),
    /// The rows, or the change of definition, do not fit the table as it is now.
    TableChanged(TableId),
    /// A row newer than `checked_at` may have one of the keys. Check them again and retry.
    KeysUnchecked(TableId),
    /// A row to delete is no longer live, or has been merged with facts that the delete did not see.
    RowsChanged(TableId),
    /// The role has committed this batch id before.
    BatchRepeated,
    /// Its locks may have gone to another transaction.
    TenureEnded,
    SnapshotExists(String),
    SnapshotGone(String),
    LeaseEnded(LeaseId),
    /// The table's upkeep is another lease's duty.
    StaleWorker(LeaseId),
    /// What a flush or merge would replace is no longer there, or must no longer be combined.
    Superseded,
    /// A flush or merge would lose or invent rows.
    Miscounted,
    Cluster(fulmar_types::Error),
    SequenceExhausted,
    /// Another site takes the commits now.
    Fenced(crate::Successor),
}
