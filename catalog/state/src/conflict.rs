//! Keeps primary keys unique between writers that checked their keys against the same version.
//!
//! A writer vouches for everything up to `checked_at`. The window of later writes needs no storage of its own:
//! fresh rows have their exact keys and versions, and files have the span of both. A span may overlap where no
//! key does; that costs the writer another check, never a wrong answer.

use crate::{Row, TableState, Write};

pub(crate) fn may_repeat_a_key(state: &TableState, write: &Write) -> bool {
    let table = &state.table;
    if table.primary_key.is_none() || write.truncate {
        return false;
    }
    let mut later_spans = Vec::new();
    if state.newest_in_files > write.checked_at {
        let later = state.files.iter().filter(|file| *file.versions.end() > write.checked_at);
        later_spans.extend(later.filter_map(|file| file.keys.as_ref()));
    }
    let own_spans = || write.files.iter().filter_map(|file| file.keys.as_ref());

    let mut key = Vec::new();
    let mut key_of = |row: &Row, is_taken: &dyn Fn(&[u8]) -> bool| {
        key.clear();
        table.encode(table.key_columns(), row, &mut key);
        is_taken(&key)
    };
    let committed = |key: &[u8]| state.fresh.get(table, key).is_some() || later_spans.iter().any(|s| s.contains(key));
    if write.rows.iter().any(|row| key_of(row, &committed)) {
        return true;
    }
    let in_own_files = |key: &[u8]| own_spans().any(|span| span.contains(key));
    !write.files.is_empty()
        && (own_spans().any(|own| later_spans.iter().any(|later| later.overlaps(own)))
            || state.fresh.since(write.checked_at).any(|row| key_of(&row.values, &in_own_files)))
}
