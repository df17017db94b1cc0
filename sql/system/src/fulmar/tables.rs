//! One row for each table.

use std::collections::{BTreeMap, BTreeSet};

use fulmar_state::{FileId, PartitionBy, Table, TableId, TableState, TimeUnit};
use fulmar_types::{Interval, quote_identifier};

use super::readable_states;
use crate::{Names, Source};

/// What is kept of a table for its old versions and for snapshots.
struct Kept {
    oldest_version: u64,
    file_bytes: BTreeMap<FileId, u64>,
}

fn with_history(names: Names<'_>) -> impl Iterator<Item = (&TableState, Kept)> {
    let mut eras = BTreeMap::<TableId, Vec<_>>::new();
    for (_, era) in names.catalog.eras() {
        eras.entry(era.state.table.id).or_default().push(era);
    }
    readable_states(names).map(move |state| {
        let mut kept = Kept { oldest_version: state.oldest_version(), file_bytes: BTreeMap::new() };
        kept.file_bytes.extend(state.named_files().map(|file| (file.id, file.bytes)));
        for era in eras.get(&state.table.id).into_iter().flatten().rev() {
            kept.file_bytes.extend(era.state.named_files().map(|file| (file.id, file.bytes)));
            if era.snapshot.is_none() && era.until == kept.oldest_version {
                kept.oldest_version = era.state.oldest_version();
            }
        }
        for file in state.files.iter() {
            kept.file_bytes.remove(&file.id);
        }
        (state, kept)
    })
}

fn kind(table: &Table) -> &'static str {
    match table.keys.is_empty() {
        _ if table.is_aggregate() => "aggregate",
        true => "plain",
        false => "keyed",
    }
}

fn column(table: &Table, position: usize) -> String {
    quote_identifier(&table.columns[position].name)
}

/// As `partition_by` spells it.
pub(super) fn term(table: &Table, term: PartitionBy) -> String {
    let column = column(table, term.column());
    match term {
        PartitionBy::Column(_) => column,
        PartitionBy::Time(TimeUnit::Hour, _) => format!("hour({column})"),
        PartitionBy::Time(TimeUnit::Day, _) => format!("day({column})"),
        PartitionBy::Time(TimeUnit::Month, _) => format!("month({column})"),
        PartitionBy::Time(TimeUnit::Year, _) => format!("year({column})"),
        PartitionBy::Bucket(buckets, _) => format!("bucket({buckets}, {column})"),
    }
}

/// Null if there are no items.
pub(super) fn list(items: impl Iterator<Item = String>) -> Option<String> {
    items.reduce(|list, item| list + ", " + &item)
}

fn history(table: &Table) -> Interval {
    const DAY_SECONDS: u64 = 86_400;
    let days = (table.history.as_secs() / DAY_SECONDS).min(i32::MAX as u64);
    Interval::new(0, days as i32, (table.history.as_micros() % (u128::from(DAY_SECONDS) * 1_000_000)) as i64)
}

rows!(tables, Data, |Source { names, live, .. }| for (state @ TableState { table, .. }, kept) in
    with_history(names) => {
    table_oid = table.id,
    schema_name = names.schema_name(table.schema),
    table_name = &table.name,
    kind = kind(table),
    sort_by = list(table.sort_by.iter().map(|&position| column(table, position))),
    partition_by = list(table.partition_by.iter().map(|&each| term(table, each))),
    history = history(table),
    stored_rows = state.stored_rows(),
    dead_rows = state.dead.len(),
    fresh_rows = state.fresh.len(),
    deltas = state.files.iter().map(|file| file.delta.id).collect::<BTreeSet<_>>().len(),
    files = state.files.len(),
    file_bytes = state.file_bytes(),
    fresh_bytes = state.fresh.bytes(),
    history_bytes = kept.file_bytes.values().sum::<u64>(),
    created_version = state.created_at,
    changed_version = state.changed_at,
    oldest_version = kept.oldest_version,
    pinned_files = live.pinned.get(&table.id).map_or(0, |pinned| pinned.files),
    pinned_bytes = live.pinned.get(&table.id).map_or(0, |pinned| pinned.bytes),
});
