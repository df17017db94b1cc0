//! What can be locked, in which modes, and which modes conflict.

use fulmar_state::{RowSet, TableId, TableLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowLock {
    Share,
    Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    Wait,
    NoWait,
}

/// A mode's own bit, and the bits of the modes that keep it waiting.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mode {
    pub(super) bit: u8,
    waits_for: u8,
}

impl Mode {
    /// Of a key or a batch id.
    pub const ALONE: Self = Self { bit: 1, waits_for: 1 };
    /// [`RowLock::Update`] of rows that the holder has deleted.
    pub const DELETE: Self = Self { bit: 0b100, waits_for: 0b111 };
    /// Holds nothing: waits to learn whether the rows' deleter commits, and so whether their keys are free.
    pub const OUTCOME: Self = Self { bit: 0, waits_for: Self::DELETE.bit };

    pub(super) fn waits_for(self, bits: u8) -> bool {
        self.waits_for & bits != 0
    }
}

impl From<RowLock> for Mode {
    fn from(lock: RowLock) -> Self {
        match lock {
            RowLock::Share => Self { bit: 0b001, waits_for: 0b110 },
            RowLock::Update => Self { bit: 0b010, waits_for: 0b111 },
        }
    }
}

impl From<TableLock> for Mode {
    fn from(lock: TableLock) -> Self {
        let waits_for = match lock {
            TableLock::AccessShare => 0b1000_0000,
            TableLock::RowShare => 0b1100_0000,
            TableLock::RowExclusive => 0b1111_0000,
            TableLock::ShareUpdateExclusive => 0b1111_1000,
            TableLock::Share => 0b1110_1100,
            TableLock::ShareRowExclusive => 0b1111_1100,
            TableLock::Exclusive => 0b1111_1110,
            TableLock::AccessExclusive => 0b1111_1111,
        };
        Self { bit: 1 << lock as u8, waits_for }
    }
}

/// Keys and batch ids are locked by their hashes. A collision costs a wait, never a wrong answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    Table(TableId),
    Key(TableId, u64),
    Batch(u64),
}

#[derive(Clone, Debug)]
pub(crate) enum Target {
    Object(Object),
    /// Committed rows, which are granted all at once.
    Rows(TableId, RowSet),
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub target: Target,
    pub mode: Mode,
}

impl Request {
    pub fn object(object: Object, mode: impl Into<Mode>) -> Self {
        Self { target: Target::Object(object), mode: mode.into() }
    }

    /// Whether this would have to wait if `other` were granted.
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        self.mode.waits_for(other.mode.bit)
            && match (&self.target, &other.target) {
                (Target::Object(ours), Target::Object(theirs)) => ours == theirs,
                (Target::Rows(table, ours), Target::Rows(other, theirs)) => table == other && ours.intersects(theirs),
                _ => false,
            }
    }

    pub(super) fn rows_of(&self, wanted: TableId) -> Option<&RowSet> {
        match &self.target {
            Target::Rows(table, rows) if *table == wanted => Some(rows),
            _ => None,
        }
    }
}
