//! One row for each delta, and one for a table's fresh rows.

use std::collections::BTreeMap;

use fulmar_state::{DataFile, DeltaKind, FileId, Table, TableState};

use super::readable_states;
use crate::{Names, Source};

struct Summary {
    /// None for fresh rows.
    id: Option<FileId>,
    kind: &'static str,
    first_version: u64,
    last_version: u64,
    files: u64,
    rows: u64,
    bytes: u64,
}

impl Summary {
    fn of_file(file: &DataFile) -> Self {
        let kind = match file.delta.kind {
            DeltaKind::Singleton => "singleton",
            DeltaKind::Cumulative => "cumulative",
            DeltaKind::Base => "base",
        };
        let (first_version, last_version) = file.versions.clone().into_inner();
        let (id, rows) = (Some(file.delta.id), file.rows.into());
        Self { id, kind, first_version, last_version, files: 1, rows, bytes: file.bytes }
    }

    fn of_fresh_rows(state: &TableState) -> Option<Self> {
        let (rows, bytes) = (state.fresh.rows(), state.fresh.bytes() as u64);
        let (first_version, last_version) = (rows.front()?.version, rows.back()?.version);
        Some(Self { id: None, kind: "fresh", first_version, last_version, files: 0, rows: rows.len() as u64, bytes })
    }

    fn add(&mut self, other: &Self) {
        self.first_version = self.first_version.min(other.first_version);
        self.last_version = self.last_version.max(other.last_version);
        self.files += other.files;
        self.rows += other.rows;
        self.bytes += other.bytes;
    }
}

fn summaries(names: Names<'_>) -> impl Iterator<Item = (&Table, Summary)> {
    readable_states(names).flat_map(|state| {
        let mut by_id = BTreeMap::<_, Summary>::new();
        for file in state.files.iter().map(|file| Summary::of_file(file)) {
            by_id.entry(file.id).and_modify(|delta| delta.add(&file)).or_insert(file);
        }
        by_id.into_values().chain(Summary::of_fresh_rows(state)).map(|delta| (&*state.table, delta))
    })
}

rows!(deltas, Data, |Source { names, .. }| for (table, delta) in summaries(names) => {
    table_oid = table.id,
    schema_name = names.schema_name(table.schema),
    table_name = &table.name,
    delta = delta.id.map(|id| id.to_string()),
    kind = delta.kind,
    first_version = delta.first_version,
    last_version = delta.last_version,
    files = delta.files,
    rows = delta.rows,
    bytes = delta.bytes,
});
