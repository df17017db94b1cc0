//! Statements that write or lock rows, as queries that run one after another.
//!
//! Every query of a statement reads the same version, so none sees what an earlier one wrote. Rows pass forward only
//! through a stage's `output`, a table that exists for this statement alone and that later queries scan.

use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Table, TableId};

use crate::Query;

#[derive(Clone, Debug)]
pub struct Staged {
    pub stages: Vec<Stage>,
    /// The rows for the client. It runs last.
    pub result: Option<Query>,
    /// Whether the last write is the statement itself, and not a query of its WITH clause.
    pub is_write: bool,
    /// Parameters that follow the client's. Each is a column of a stage's output, which may have one row at most.
    pub scalars: Vec<(TableId, usize)>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub query: Query,
    pub action: Action,
    /// The first columns of the query, or for a write those in [`Write::returned`].
    pub output: Option<Arc<Table>>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// A query of WITH that several others read.
    Keep,
    /// After the columns of `output` the query yields a row id for each lock.
    Lock(Vec<Lock>),
    Write(Box<Write>),
}

#[derive(Clone, Debug)]
pub struct Lock {
    pub table: Arc<Table>,
    pub strength: Strength,
    pub if_locked: IfLocked,
    /// For SKIP LOCKED in a query that also reads the table elsewhere, where no row may be hidden: the ids to skip.
    pub skipped: Option<Arc<Table>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Share,
    Update,
}

/// Of two clauses for one table, the greater holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IfLocked {
    Wait,
    Skip,
    Fail,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub table: Arc<Table>,
    pub change: Change,
    pub rules: RowRules,
    /// The columns of each written row that RETURNING reads.
    pub returned: Vec<usize>,
}

/// What a write does with each row of its query. That row starts with the columns named here, where a *new row* is
/// every column of the table, in order and of exactly its type. Any others are for RETURNING.
#[derive(Clone, Debug)]
pub enum Change {
    /// A new row. A plain `VALUES` list is a bare `Plan::Values`, unless it leaves out very many values.
    Insert,
    /// A new row. The written row has after it the row that it replaced, or nulls.
    Upsert(Box<OnConflict>),
    /// A new row, and the id of the row that it replaces.
    Update,
    /// A row id.
    Delete,
    /// The key of an aggregate table, in the order of `sort_by`.
    DeleteKeys,
    /// A new row, the id of a row to remove or else null, and whether to store the new row.
    Merge,
}

#[derive(Clone, Debug)]
pub struct OnConflict {
    /// Indexes of the table's keys.
    pub arbiters: Vec<usize>,
    /// Absent for DO NOTHING.
    pub update: Option<ConflictUpdate>,
}

#[derive(Clone, Debug)]
pub struct ConflictUpdate {
    /// Has for each conflict the existing row, the proposed row and an int8 that tells the conflict from others.
    pub conflicts: Arc<Table>,
    /// Scans `conflicts`, and yields a new row and that int8 for each conflict that WHERE lets through.
    pub query: Query,
}

/// What holds for every row that a table stores. In these expressions a slot is a column's position.
#[derive(Clone, Debug, Default)]
pub struct RowRules {
    pub generated: Vec<(usize, Expr)>,
    /// In the order of their names, in which PostgreSQL tries them.
    pub checks: Vec<(String, Expr)>,
}

impl Staged {
    /// The write whose count of rows the statement reports.
    pub fn own_write(&self) -> Option<&Write> {
        self.stages.iter().rev().find_map(Stage::write).filter(|_| self.is_write)
    }

    /// The stages' queries, and then the result.
    pub fn query(&self, index: usize) -> Option<&Query> {
        match self.stages.get(index) {
            Some(stage) => Some(&stage.query),
            None => self.result.as_ref().filter(|_| index == self.stages.len()),
        }
    }
}

impl Stage {
    pub fn write(&self) -> Option<&Write> {
        if let Action::Write(write) = &self.action { Some(write) } else { None }
    }
}

impl Change {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Insert | Self::Upsert(_) => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete | Self::DeleteKeys => "DELETE",
            Self::Merge => "MERGE",
        }
    }

    pub fn conflict_update(&self) -> Option<&ConflictUpdate> {
        if let Self::Upsert(on_conflict) = self { on_conflict.update.as_ref() } else { None }
    }
}

impl Strength {
    pub fn clause(self) -> &'static str {
        match self {
            Self::Share => "FOR SHARE",
            Self::Update => "FOR UPDATE",
        }
    }
}
