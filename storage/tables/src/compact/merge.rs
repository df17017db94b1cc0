//! Merges sorted runs of files into one, holding a file and a batch of each at a time.
//!
//! Rows are not compared one by one. Each round takes from every run the rows up to the least of their batches' last
//! keys. No later row sorts before those, so a file can be cut after any round, and sorting it finishes the merge.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use fulmar_artus::{BLOCK_ROWS, Column};
use fulmar_raft::blocking;
use fulmar_state::{RowIds, Table};
use fulmar_types::{Result, key};

use super::policy::Runs;
use crate::database::Shared;
use crate::files::{Hidden, StoredFile};
use crate::write::{FileSink, Origin, partition_end, placement_keys};

/// What one run decodes at a time, unless that is less than a row.
const BATCH_BYTES: u64 = 1 << 20;
const MAX_BATCH_ROWS: usize = 8 * BLOCK_ROWS;

/// None if it stopped early because it was no longer wanted.
pub(super) async fn merge(
    shared: &Arc<Shared>,
    runs: Runs,
    is_wanted: &(dyn Fn() -> bool + Sync),
) -> Result<Option<Vec<StoredFile>>> {
    let Some(table) = runs.iter().flatten().next().map(|file| file.open.table.clone()) else { return Ok(None) };
    // A round may overfill the file that it ends, by at most a half.
    let batch_rows = (shared.options.file_rows / 2 / runs.len()).clamp(1, MAX_BATCH_ROWS);
    let mut sink = FileSink::new(shared, &table, Origin::Rewrite);
    let mut cursors: Vec<_> = runs.into_iter().map(|run| Cursor { files: run.into_iter(), input: None }).collect();
    while is_wanted() {
        for cursor in &mut cursors {
            cursor.open_next_if_needed(&table).await?;
        }
        cursors.retain(|cursor| cursor.input.is_some());
        if cursors.is_empty() {
            return sink.finish().await.map(Some);
        }
        let table = table.clone();
        let work = blocking(move || {
            round(&table, &mut cursors, batch_rows, &mut sink)?;
            Ok((cursors, sink))
        });
        (cursors, sink) = work.await?;
        sink.cut_if_full().await?;
    }
    Ok(None)
}

fn round(table: &Table, cursors: &mut [Cursor], batch_rows: usize, sink: &mut FileSink) -> Result<()> {
    let mut batches = Vec::new();
    for input in cursors.iter_mut().filter_map(|cursor| cursor.input.as_mut()) {
        batches.push(input.batch(table, batch_rows)?);
    }
    let bound = batches.iter().map(|batch| batch.key(batch.rows - 1)).min().unwrap_or_default().to_vec();
    for batch in batches {
        let end = partition_end(batch.taken..batch.rows, |row| *batch.key(row) <= *bound);
        let rows = end - batch.taken;
        if rows > 0 {
            sink.push(batch.columns.iter().map(|array| array.slice(batch.taken, rows)).collect(), rows);
        }
        batch.taken = end;
    }
    Ok(())
}

/// A place in a run.
struct Cursor {
    files: std::vec::IntoIter<StoredFile>,
    input: Option<Input>,
}

/// A place in a file.
struct Input {
    file: StoredFile,
    columns: Vec<Column>,
    decoded_rows: usize,
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    /// The table's, then row ids and versions.
    columns: Vec<ArrayRef>,
    keys: Option<key::Rows>,
    rows: usize,
    taken: usize,
}

impl Cursor {
    async fn open_next_if_needed(&mut self, table: &Table) -> Result<()> {
        self.input.take_if(|input| input.decoded_rows == input.file.meta.rows as usize && input.batch.is_used_up());
        if self.input.is_none()
            && let Some(file) = self.files.next()
        {
            let mut positions: Vec<_> = (0..table.columns.len()).collect();
            if file.meta.row_ids == RowIds::Stored {
                positions.extend([Hidden::RowId, Hidden::Version].map(|hidden| hidden.position(table)));
            }
            let columns = file.open.read_columns(&positions).await?;
            self.input = Some(Input { file, columns, decoded_rows: 0, batch: Batch::default() });
        }
        Ok(())
    }
}

impl Input {
    /// A batch with rows left to take.
    fn batch(&mut self, table: &Table, most_rows: usize) -> Result<&mut Batch> {
        if self.batch.is_used_up() {
            let meta = &self.file.meta;
            let fitting = (BATCH_BYTES * u64::from(meta.rows) / meta.decoded_bytes.max(1)) as usize;
            let start = self.decoded_rows;
            let rows = fitting.clamp(1, most_rows).min(meta.rows as usize - start);
            let mut columns: Vec<_> =
                self.columns.iter().map(|column| column.read(start..start + rows, None)).collect();
            if let RowIds::From(base) = meta.row_ids {
                let first = (base + start as u64) as i64;
                columns.push(Arc::new(Int64Array::from_iter_values(first..first + rows as i64)));
                columns.push(Arc::new(Int64Array::from_value(*meta.versions.start() as i64, rows)));
            }
            self.decoded_rows += rows;
            self.batch = Batch { keys: placement_keys(table, &columns)?, columns, rows, taken: 0 };
        }
        Ok(&mut self.batch)
    }
}

impl Batch {
    fn is_used_up(&self) -> bool {
        self.taken == self.rows
    }

    fn key(&self, row: usize) -> &[u8] {
        self.keys.as_ref().map_or(&[], |keys| keys.row(row))
    }
}
