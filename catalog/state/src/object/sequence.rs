//! Sequences. Values are drawn in memory; the catalog holds a mark that no committed value is past.
//!
//! A server without peers moves the mark with its commits. Roots that share a sequence must move it before they draw,
//! which each does by reserving a block of values.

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
    /// The turn of the last [`SequenceAction::Set`], which voids the blocks reserved before it.
    pub set_turn: u64,
}

impl Sequence {
    pub fn steps(&self) -> Steps {
        Steps { increment: self.increment, min: self.min, max: self.max, cycle: self.cycle }
    }

    /// Whether the two differ in nothing but where they stand.
    pub fn has_definition_of(&self, other: &Self) -> bool {
        let mut moved = self.clone();
        moved.stand_at(other);
        moved == *other
    }

    pub(crate) fn stand_at(&mut self, other: &Self) {
        (self.last, self.called, self.turn, self.set_turn) = (other.last, other.called, other.turn, other.set_turn);
    }
}

/// The part of a definition that decides which value follows which.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cycle: bool,
}

impl Steps {
    /// Never wraps round.
    pub fn after(self, value: i64) -> Option<i64> {
        let next = value.checked_add(self.increment)?;
        (if self.increment > 0 { next <= self.max } else { next >= self.min }).then_some(next)
    }

    /// What a sequence that stands at `last` gives next, if anything.
    pub fn next(self, last: i64, called: bool) -> Option<i64> {
        let first = if self.increment > 0 { self.min } else { self.max };
        if called { self.after(last).or(self.cycle.then_some(first)) } else { Some(last) }
    }
}

/// Moves a sequence outside any transaction.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SequenceChange {
    pub sequence: TableId,
    pub epoch: u64,
    pub action: SequenceAction,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SequenceAction {
    /// Takes the next values, up to this many. The steps are the proposer's, whose transaction may have altered them.
    Reserve {
        steps: Steps,
        values: u32,
    },
    /// Gives back the values after `last`, unless the sequence has moved since the block of this turn was reserved.
    Return {
        turn: u64,
        last: i64,
    },
    Set {
        last: i64,
        called: bool,
    },
}

/// Values that only their proposer may give out: at least one, each a step after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub first: i64,
    pub values: u32,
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
