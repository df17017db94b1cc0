//! Walks sorted runs together, holding a file and a batch of each at a time.
//!
//! Rows are not compared one by one. Each round takes from every run the rows up to the least of their batches' last
//! keys. No later row sorts before those, so a file can be cut after any round, and sorting it finishes the merge. A run
//! of an aggregate table has each key once, so all the facts of a key meet in one round.

use std::ops::Range;

use arrow_array::ArrayRef;
use fulmar_state::{RowSet, Table};
use fulmar_types::{Result, key};

use super::Tally;
use super::piece::Slice;
use super::split::KeyRange;
use crate::aggregate::collapse;
use crate::read::{FileRows, RowBatch};
use crate::write::{partition_end, placement_keys};

/// A place in a run.
pub(super) struct Cursor {
    slices: std::vec::IntoIter<Slice>,
    keys: KeyRange,
    file: Option<FileRows>,
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    /// The table's, then row ids and versions.
    columns: Vec<ArrayRef>,
    keys: Option<key::Rows>,
    /// The rows that have yet to be taken.
    left: Range<usize>,
}

/// The next rows of open cursors. Gives none if one of them must first open its next file.
pub(super) fn round(
    table: &Table,
    cursors: &mut [Cursor],
    batch_rows: usize,
    tally: &mut Tally,
) -> Result<Vec<RowBatch>> {
    for cursor in cursors.iter_mut() {
        cursor.fill(table, batch_rows)?;
    }
    if !cursors.iter().all(Cursor::is_open) {
        return Ok(Vec::new());
    }
    let last_keys = cursors.iter().map(|cursor| cursor.batch.key(cursor.batch.left.end - 1));
    let bound = last_keys.min().unwrap_or_default().to_vec();
    let taken: Vec<_> = cursors.iter_mut().filter_map(|cursor| cursor.batch.take_through(&bound)).collect();
    taken.iter().try_for_each(|batch| tally.add(batch))?;
    // Now, and not only as the file is encoded, so that the file is full once its facts are merged.
    if table.is_aggregate() && taken.len() > 1 {
        let (columns, rows) = collapse(table, taken.into_iter().map(|batch| batch.columns))?;
        return Ok(vec![RowBatch { columns, rows }]);
    }
    Ok(taken)
}

impl Cursor {
    pub fn new(run: Vec<Slice>, keys: &KeyRange) -> Self {
        Self { slices: run.into_iter(), keys: keys.clone(), file: None, batch: Batch::default() }
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    pub async fn open_next_if_needed(&mut self, dead: &RowSet) -> Result<()> {
        if self.file.is_none()
            && let Some(Slice { file, rows }) = self.slices.next()
        {
            let positions: Vec<_> = (0..file.open.table.columns.len()).collect();
            self.file = Some(FileRows::open(&file, &positions, rows, [dead, &RowSet::new()]).await?);
        }
        Ok(())
    }

    /// Leaves rows in the batch, or closes the file.
    fn fill(&mut self, table: &Table, batch_rows: usize) -> Result<()> {
        while self.batch.left.is_empty()
            && let Some(file) = &mut self.file
        {
            let Some(RowBatch { columns, rows }) = file.next_batch(batch_rows)? else {
                (self.file, self.batch) = (None, Batch::default());
                break;
            };
            let batch = Batch { keys: placement_keys(table, &columns)?, columns, left: 0..rows };
            let start = partition_end(0..rows, |row| self.keys.starts_after(batch.key(row)));
            let end = partition_end(start..rows, |row| self.keys.ends_after(batch.key(row)));
            self.batch = Batch { left: start..end, ..batch };
        }
        Ok(())
    }
}

impl Batch {
    fn key(&self, row: usize) -> &[u8] {
        self.keys.as_ref().map_or(&[], |keys| keys.row(row))
    }

    fn take_through(&mut self, bound: &[u8]) -> Option<RowBatch> {
        let (start, end) = (self.left.start, partition_end(self.left.clone(), |row| self.key(row) <= bound));
        self.left.start = end;
        let rows = end - start;
        (rows > 0)
            .then(|| RowBatch { columns: self.columns.iter().map(|array| array.slice(start, rows)).collect(), rows })
    }
}
