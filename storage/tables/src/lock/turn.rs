//! Keeps a statement's place while it starts again.
//!
//! An UPDATE gives a row a new id, so whoever waited for the old id must read again to learn the new one. Meanwhile a
//! newcomer could take it, time after time. So the statement keeps its ticket, and later tickets wait for the ids that
//! may be its row's until it has ended.

use std::ops::Range;

use fulmar_state::TableId;
use serde::{Deserialize, Serialize};

use super::holdings::Owner;
use super::request::Request;

/// After this many restarts that its place could not prevent, a statement claims every row written since the first.
const MISSES_TO_CLAIM_NEW_ROWS: u32 = 2;
/// After this many it claims the whole table, so a long UPDATE among short ones ends.
const MISSES_TO_CLAIM_ALL_ROWS: u32 = 4;

/// What became of the rows that a commit deleted from one table.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Replacement {
    /// It deleted one row and added this one.
    Row(u64),
    /// Whatever replaced them has one of these ids.
    Among(Range<u64>),
}

pub(super) struct Turn {
    pub owner: Owner,
    pub ticket: u64,
    table: TableId,
    rows: Range<u64>,
    /// No row that was written since the first restart has a lower id.
    first_new_row: u64,
    misses: u32,
}

impl Turn {
    pub fn new(owner: Owner, ticket: u64, table: TableId, rows: Range<u64>) -> Self {
        Self { owner, ticket, table, first_new_row: rows.start, rows, misses: 0 }
    }

    /// The statement starts again, and looks for its rows among these.
    pub fn renew(&mut self, table: TableId, rows: Range<u64>, is_miss: bool) {
        if table != self.table {
            (self.table, self.first_new_row) = (table, rows.start);
        }
        self.misses += u32::from(is_miss);
        self.rows = match self.misses {
            MISSES_TO_CLAIM_ALL_ROWS.. => 0..u64::MAX,
            MISSES_TO_CLAIM_NEW_ROWS.. => self.first_new_row.min(rows.start)..u64::MAX,
            _ => rows,
        };
    }

    pub fn covers(&self, request: &Request) -> bool {
        request.rows_of(self.table).is_some_and(|rows| rows.any_in(self.rows.clone()))
    }

    /// Otherwise it lapses while its owner waits, which may be long, and the owner's request keeps its place.
    pub fn lasts_through_waits(&self) -> bool {
        self.misses >= MISSES_TO_CLAIM_ALL_ROWS
    }
}
