//! Checks a flush or merge before it is proposed. A mismatch is a bug or a fault of the machine, and the inputs stay.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fulmar_raft::blocking;
use fulmar_state::{RowIds, RowSet, Table};
use fulmar_types::{Error, Result};

use crate::aggregate::Totals;
use crate::files::{Hidden, StoredFile, rows_in};
use crate::read::{FileRows, RowBatch};

/// What went into some files.
pub(in crate::compact) struct Tally {
    table: Arc<Table>,
    rows: u64,
    totals: Totals,
}

impl Tally {
    pub fn new(table: &Arc<Table>) -> Self {
        Self { table: table.clone(), rows: 0, totals: Totals::new(table) }
    }

    pub fn add(&mut self, batch: &RowBatch) -> Result<()> {
        self.rows += batch.rows as u64;
        self.totals.add(&batch.columns)
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// `live_rows` is how many the inputs have, by the catalog. An aggregate table's files are read back.
    pub async fn verify(self, live_rows: u64, files: &[StoredFile]) -> Result<()> {
        let Self { table, rows, totals } = self;
        verify_counts(&table, rows, live_rows, files)?;
        if !table.is_aggregate() {
            return Ok(());
        }
        let mut stored = Totals::new(&table);
        for file in files {
            let mut rows = FileRows::all(file, [&RowSet::new(); 2]).await?;
            let work = blocking(move || {
                while let Some(batch) = rows.next_batch(usize::MAX)? {
                    stored.add(&batch.columns)?;
                }
                Ok(stored)
            });
            stored = work.await?;
        }
        if stored == totals { Ok(()) } else { Err(failed(&table, "changed the totals of its measures")) }
    }
}

pub(super) fn verify_counts(table: &Table, taken: u64, live_rows: u64, files: &[StoredFile]) -> Result<()> {
    let written = rows_in(files) as u64;
    let may_be_fewer = table.is_aggregate() && (1..taken).contains(&written);
    if taken != live_rows || (written != taken && !may_be_fewer) {
        return Err(failed(table, &format!("took {taken} of {live_rows} live rows and wrote {written}")));
    }
    Ok(())
}

fn failed(table: &Table, what: &str) -> Error {
    Error::internal(format!("compaction of table \"{}\" {what}", table.name)).table(&table.name)
}

/// Those of `dead` that the file holds. Reads only its row ids, and caches nothing.
pub(in crate::compact) async fn dead_ids(file: &StoredFile, dead: &RowSet) -> Result<RowSet> {
    let span = file.meta.id_span.clone();
    if file.meta.row_ids != RowIds::Stored || !dead.any_in(span.clone()) {
        return Ok(dead.range(span).collect());
    }
    let (column, dead) = (file.open.read_column(Hidden::RowId.position(&file.open.table)).await?, dead.clone());
    blocking(move || {
        let ids = column.read(0..column.rows(), None);
        let ids = ids.as_primitive::<Int64Type>().values().iter().map(|&id| id as u64);
        let mut found: Vec<_> = ids.filter(|&id| dead.contains(id)).collect();
        found.sort_unstable();
        Ok(found.into_iter().collect())
    })
    .await
}

#[cfg(test)]
mod tests {
    use fulmar_state::{Column, FreshRow, Measure, TableDefinition};
    use fulmar_types::{Type, Value};

    use super::*;
    use crate::Database;
    use crate::write::{FileSink, Origin};

    #[tokio::test]
    async fn files_that_lose_a_row_or_change_a_total_are_refused() {
        let dir = tempfile::tempdir().unwrap();
        let database = Database::open(dir.path()).await.unwrap();
        let fact = |((key, n), id)| FreshRow { id, version: 1, values: [Value::Int(key), Value::Int(n)].into() };
        let facts = |facts: &[(i64, i64)]| facts.iter().copied().zip(0..).map(fact).collect::<Vec<_>>();
        let inputs = [(1, 5), (1, 6), (2, 7)];
        let cases: [(_, _, &[(i64, i64)], _); 5] = [
            (None, 3, &inputs, None),
            (None, 4, &inputs, Some("took 3 of 4 live rows and wrote 3")),
            (None, 3, &inputs[1..], Some("took 3 of 3 live rows and wrote 2")),
            (Some(Measure::Sum), 3, &[(1, 11), (2, 7)], None),
            (Some(Measure::Sum), 3, &[(1, 11), (2, 8)], Some("changed the totals of its measures")),
        ];
        for (measure, live_rows, outputs, complaint) in cases {
            let columns = vec![Column::new("k", Type::Int4), Column { measure, ..Column::new("n", Type::Int8) }];
            let definition = TableDefinition { name: "t".into(), columns, ..TableDefinition::default() };
            let table = database.begin().create_table(definition).unwrap();
            let mut sink = FileSink::new(&database.shared, &table, Origin::Rewrite);
            sink.write_fresh(facts(outputs)).await.unwrap();
            let mut tally = Tally::new(&table);
            tally.add(&RowBatch::of_fresh(&table, &facts(&inputs)).unwrap()).unwrap();
            let error = tally.verify(live_rows, &sink.finish().await.unwrap()).await.err();
            let expected = complaint.map(|complaint| format!("compaction of table \"t\" {complaint}"));
            assert_eq!(error.as_ref().map(Error::message), expected.as_deref());
        }
    }
}
