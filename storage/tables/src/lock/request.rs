//! What can be locked, in which modes, which modes conflict, and how a request ends.

use std::time::Duration;

use fulmar_state::{RowSet, TableId, TableLock};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::queue::Answer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowLock {
    Share,
    Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Wait {
    Wait,
    NoWait,
}

/// A mode's own bit, and the bits of the modes that keep it waiting.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Mode {
    pub(super) bit: u8,
    waits_for: u8,
}

impl Mode {
    /// Of anything but a table or rows.
    pub const ALONE: Self = Self { bit: 1, waits_for: 1 };
    /// [`RowLock::Update`] of rows that the holder has deleted.
    pub const DELETE: Self = Self { bit: 0b100, waits_for: 0b111 };
    /// Holds nothing: waits to learn whether the rows' deleter commits, and so whether their keys are free.
    pub const OUTCOME: Self = Self { bit: 0, waits_for: Self::DELETE.bit };

    /// For a mode of a table.
    pub(super) fn shuts_out_writers(self) -> bool {
        Self::from(TableLock::RowExclusive).waits_for(self.bit)
    }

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Object {
    Table(TableId),
    Key(TableId, u64),
    Batch(u64),
    /// The right to [shut](super::gate::KeyGate::shut) every node's gate.
    KeyGate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Target {
    Object(Object),
    /// Committed rows, which are granted all at once.
    Rows(TableId, RowSet),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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

    /// If it is for a whole table.
    pub(super) fn table(&self) -> Option<TableId> {
        match self.target {
            Target::Object(Object::Table(table)) => Some(table),
            _ => None,
        }
    }

    pub(super) fn rows_of(&self, wanted: TableId) -> Option<&RowSet> {
        match &self.target {
            Target::Rows(table, rows) if *table == wanted => Some(rows),
            _ => None,
        }
    }
}

/// How a request waits.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Patience {
    pub wait: Wait,
    pub timeout: Option<Duration>,
    /// Whether the statement runs again if its rows change, and so keeps its place.
    pub restarts: bool,
}

impl Patience {
    pub(super) fn may_wait(self) -> bool {
        self.wait == Wait::Wait && self.timeout != Some(Duration::ZERO)
    }

    /// Waits for a queued request's answer, or says why there is none.
    pub(super) async fn bound<T>(self, answer: oneshot::Receiver<T>) -> Result<T, Verdict> {
        let answer = match self.timeout {
            Some(timeout) => Box::pin(tokio::time::timeout(timeout, answer)).await.map_err(|_| Verdict::Busy)?,
            None => answer.await,
        };
        answer.map_err(|_| Verdict::Lost)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Verdict {
    Answered(Answer),
    /// It may not wait, or no longer.
    Busy,
    /// With the number of transactions in the cycle.
    Deadlock(usize),
    /// The transaction's locks are no longer kept where it asked.
    Lost,
}

/// How far a list of requests has got.
pub(super) struct Attempt {
    /// The place of the request that the rest is about. Those before it are granted.
    pub at: usize,
    pub verdict: Verdict,
    pub waited: bool,
    pub closed_at: u64,
}
