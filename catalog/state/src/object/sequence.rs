//! Sequences. Values are drawn in memory; the catalog holds a mark that no committed value is past.

use fulmar_types::Type;
use serde::{Deserialize, Serialize};

use crate::{SchemaId, TableId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sequence {
    /// Sequences share OIDs and names with tables.
    pub id: TableId,
    pub schema: SchemaId,
    pub name: String,
    pub ty: Type,
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cycle: bool,
    pub cache: i64,
    /// The table and column id that it is dropped with.
    pub owner: Option<(TableId, u32)>,
    /// After a restart the next value is this one, or if `called` the one after it.
    pub last: i64,
    pub called: bool,
    /// Counts the changes of definition that void earlier marks.
    pub epoch: u64,
    /// That of the mark that set `last`.
    pub turn: u64,
}

/// Commits reach the log in any order, so a mark takes effect only if its epoch is current and its turn is later.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SequenceMark {
    pub sequence: TableId,
    pub epoch: u64,
    pub turn: u64,
    pub last: i64,
    pub called: bool,
}
