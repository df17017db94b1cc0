//! Streams a file's live rows, for work that reads them once: merges, rewrites and checks.
//!
//! It holds the file's encoded columns and one decoded batch, and puts nothing in the cache.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, UInt32Array};
use arrow_select::take::take;
use fulmar_artus::{BLOCK_ROWS, Column};
use fulmar_state::{FreshRow, RowIds, RowSet, Table};
use fulmar_types::Result;

use crate::batch::columns_of;
use crate::files::{Hidden, StoredFile, consecutive_ids};

/// What is decoded at a time, unless that is less than a row.
const BATCH_BYTES: u64 = 1 << 20;
const MAX_BATCH_ROWS: usize = 8 * BLOCK_ROWS;

pub(crate) struct FileRows {
    file: StoredFile,
    columns: Vec<Column>,
    numbering: Numbering,
    /// Only the sets that reach into the file.
    dead: Vec<RowSet>,
    left: Range<usize>,
}

enum Numbering {
    From { first_id: u64, version: u64 },
    Stored { ids: Box<Column>, versions: Box<Column> },
}

/// From a file it has at least one row, and the order of the file.
pub(crate) struct RowBatch {
    /// The columns that were asked for, then row ids and versions.
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
}

impl RowBatch {
    /// Every column of rows that are in memory.
    pub fn of_fresh(table: &Table, rows: &[FreshRow]) -> Result<Self> {
        let mut columns = columns_of(table, &rows.iter().map(|row| &row.values).collect::<Vec<_>>())?;
        columns.push(Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.id as i64))));
        columns.push(Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.version as i64))));
        Ok(Self { columns, rows: rows.len() })
    }
}

impl FileRows {
    /// Every column of every row that is in neither set.
    pub async fn all(file: &StoredFile, dead: [&RowSet; 2]) -> Result<Self> {
        let positions: Vec<_> = (0..file.open.table.columns.len()).collect();
        Self::open(file, &positions, 0..file.meta.rows as usize, dead).await
    }

    /// Some columns of those among `rows` that are in neither set. Partial measures come as they are stored.
    pub async fn open(file: &StoredFile, positions: &[usize], rows: Range<usize>, dead: [&RowSet; 2]) -> Result<Self> {
        let (meta, open) = (&file.meta, &file.open);
        let hidden = [Hidden::RowId, Hidden::Version].map(|hidden| hidden.position(&open.table));
        let stored = if meta.row_ids == RowIds::Stored { &hidden[..] } else { &[] };
        let mut columns = open.read_columns(&[positions, stored].concat()).await?;
        let mut stored = columns.split_off(positions.len()).into_iter().map(Box::new);
        let numbering = match (meta.row_ids, stored.next(), stored.next()) {
            (RowIds::From(first_id), ..) => Numbering::From { first_id, version: *meta.versions.start() },
            (RowIds::Stored, Some(ids), Some(versions)) => Numbering::Stored { ids, versions },
            (RowIds::Stored, ..) => return Err(open.damaged("it lacks its row ids or versions")),
        };
        Ok(Self {
            columns,
            numbering,
            dead: dead.into_iter().filter(|ids| ids.any_in(meta.id_span.clone())).cloned().collect(),
            left: rows.start..rows.end.min(meta.rows as usize),
            file: file.clone(),
        })
    }

    /// Whether every row has been read. If not, those that are left may still all be dead.
    pub fn is_finished(&self) -> bool {
        self.left.is_empty()
    }

    /// Decodes up to `most_rows` live rows, so call it off the async threads. None at the end.
    pub fn next_batch(&mut self, most_rows: usize) -> Result<Option<RowBatch>> {
        let meta = &self.file.meta;
        let fitting = (BATCH_BYTES * u64::from(meta.rows) / meta.decoded_bytes.max(1)) as usize;
        let step = fitting.min(most_rows).clamp(1, MAX_BATCH_ROWS);
        while !self.is_finished() {
            let rows = self.left.start..self.left.end.min(self.left.start + step);
            self.left.start = rows.end;
            let mut hidden = self.numbering.read(rows.clone());
            let live = (!self.dead.is_empty()).then(|| self.live_among(&hidden[0]));
            if let Some(live) = &live {
                let live = UInt32Array::from_iter_values(live.iter().copied());
                for array in &mut hidden {
                    *array = take(array, &live, None)?;
                }
            }
            if !hidden[0].is_empty() {
                let columns = self.columns.iter().map(|column| column.read(rows.clone(), live.as_deref()));
                return Ok(Some(RowBatch { rows: hidden[0].len(), columns: columns.chain(hidden).collect() }));
            }
        }
        Ok(None)
    }

    fn live_among(&self, ids: &ArrayRef) -> Vec<u32> {
        let is_live = |id: i64| !self.dead.iter().any(|dead| dead.contains(id as u64));
        let ids = ids.as_primitive::<Int64Type>().values().iter().zip(0..);
        ids.filter(|(id, _)| is_live(**id)).map(|(_, place)| place).collect()
    }
}

impl Numbering {
    fn read(&self, rows: Range<usize>) -> [ArrayRef; 2] {
        match self {
            Self::From { first_id, version } => [
                consecutive_ids(first_id + rows.start as u64, rows.len()),
                Arc::new(Int64Array::from_value(*version as i64, rows.len())),
            ],
            Self::Stored { ids, versions } => [ids.read(rows.clone(), None), versions.read(rows, None)],
        }
    }
}
