//! Refuses a commit that another has overtaken. Locks make that rare; this makes it safe.
//!
//! **Keys.** A writer vouches for everything up to `checked_at`. The window of later writes needs no storage of its
//! own: fresh rows have their exact keys and versions, and files have the span of both. A span may overlap where no
//! key does; that costs the writer another check, never a wrong answer.
//!
//! **Rows.** A delete names ids, which outlive flushes and merges, so it only needs them to be live.
//!
//! **Facts.** A delete from an aggregate table names every fact of its keys up to some version. Merged facts take the
//! greatest of their ids, so that stays right unless a merge mixes facts from both sides of that version. Whichever
//! of the two comes second is refused.

use std::ops::RangeInclusive;

use imbl::Vector;
use serde::{Deserialize, Serialize};

use crate::{KeySpan, Refusal, Row, TableState, Write};

/// A merge that this many deletes have overtaken is refused unseen.
const MAX_ERASURES: usize = 4096;

pub(crate) fn check(state: &TableState, write: &Write) -> Result<(), Refusal> {
    if write.truncate {
        return Ok(());
    }
    if !state.are_live(&write.deletes) || write.erased_at.iter().any(|&version| state.files.straddles(version)) {
        return Err(Refusal::RowsChanged(write.table));
    }
    if (0..state.table.keys.len()).any(|key| may_repeat(state, write, key)) {
        return Err(Refusal::KeysUnchecked(write.table));
    }
    Ok(())
}

fn straddles(versions: &RangeInclusive<u64>, version: u64) -> bool {
    (*versions.start()..*versions.end()).contains(&version)
}

fn may_repeat(state: &TableState, write: &Write, key: usize) -> bool {
    let table = &state.table;
    let mut later_spans: Vec<&KeySpan> = Vec::new();
    if state.files.totals().last_version > write.checked_at {
        let later = state.files.written_after(write.checked_at);
        later_spans.extend(later.filter_map(|file| file.keys.get(key)?.as_ref()));
    }
    let own_spans = || write.files.iter().filter_map(|file| file.keys.get(key)?.as_ref());

    let mut bytes = Vec::new();
    let mut key_of = |row: &Row, is_taken: &dyn Fn(&[u8]) -> bool| {
        bytes.clear();
        table.encode_key(key, row, &mut bytes) && is_taken(&bytes)
    };
    let committed = |bytes: &[u8]| {
        state.fresh.get(table, key, bytes).is_some_and(|row| !write.deletes.contains(row.id))
            || later_spans.iter().any(|span| span.contains(bytes))
    };
    if write.rows.iter().any(|row| key_of(row, &committed)) {
        return true;
    }
    let in_own_files = |bytes: &[u8]| own_spans().any(|span| span.contains(bytes));
    !write.files.is_empty()
        && (own_spans().any(|own| later_spans.iter().any(|later| later.overlaps(own)))
            || state.fresh.since(write.checked_at).any(|row| key_of(&row.values, &in_own_files)))
}

/// The latest deletes from an aggregate table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Erasures {
    /// The version that each committed, and the one that it read. Oldest first.
    recent: Vector<(u64, u64)>,
    /// The version of the last one that was forgotten.
    forgotten: u64,
}

impl Erasures {
    pub fn record(&mut self, committed: u64, read: u64) {
        self.recent.push_back((committed, read));
        if self.recent.len() > MAX_ERASURES {
            self.forgotten = self.recent.pop_front().map_or(committed, |(committed, _)| committed);
        }
    }

    /// Whether a merge of the facts of `versions`, as they were at `read_at`, may mix some that have since been
    /// deleted with some that have not.
    pub fn forbid(&self, versions: &RangeInclusive<u64>, read_at: u64) -> bool {
        let mut later = self.recent.iter().rev().take_while(|(committed, _)| *committed > read_at);
        self.forgotten > read_at || later.any(|&(_, read)| straddles(versions, read))
    }
}
