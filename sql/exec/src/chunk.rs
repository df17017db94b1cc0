//! The unit of rows that passes between steps.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type, UInt32Type};
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use arrow_schema::{DataType, SchemaRef};
use arrow_select::concat::concat;
use arrow_select::filter::FilterBuilder;
use arrow_select::take::take;
use fulmar_types::Result;

/// A chunk of a few columns stays in the second-level cache.
pub const CHUNK_ROWS: usize = 8192;

/// What a string takes besides its bytes.
pub const VIEW_BYTES: usize = 16;
/// What an array takes however few its rows are. A recursive query may yield millions of single rows.
pub const ARRAY_BYTES: usize = 256;
/// The most that a step copies of its input at once.
pub const COPIED_BYTES: usize = 8 << 20;

/// Rows between two steps. Unlike a record batch it has no schema, so its arrays may be loose.
#[derive(Clone)]
pub struct Chunk {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
}

impl Chunk {
    /// The rows of chunks whose columns have the same types.
    pub fn concat(chunks: &[Self]) -> Result<Self> {
        let column = |at: usize| concat(&chunks.iter().map(|chunk| &*chunk.columns[at]).collect::<Vec<_>>());
        let columns = (0..chunks.first().map_or(0, |first| first.columns.len())).map(column);
        Ok(Self { columns: columns.collect::<Result<_, _>>()?, rows: chunks.iter().map(|chunk| chunk.rows).sum() })
    }

    pub fn select(&self, positions: &[usize]) -> Self {
        Self { columns: positions.iter().map(|&at| self.columns[at].clone()).collect(), rows: self.rows }
    }

    pub fn filter(self, keep: &BooleanBuffer) -> Result<Self> {
        let rows = keep.count_set_bits();
        if rows == self.rows {
            return Ok(self);
        }
        let predicate = FilterBuilder::new(&BooleanArray::new(keep.clone(), None)).optimize().build();
        let columns = self.columns.iter().map(|column| predicate.filter(column)).collect::<Result<_, _>>()?;
        Ok(Self { columns, rows })
    }

    /// In pieces of at most [`CHUNK_ROWS`].
    pub fn split(self) -> impl Iterator<Item = Self> + Send {
        (0..self.rows).step_by(CHUNK_ROWS).map(move |start| self.slice(start..self.rows.min(start + CHUNK_ROWS)))
    }

    /// In pieces of at most `bytes`, or of one row. Rows may share a long value, which whoever copies them repeats.
    pub fn split_to_fit(self, bytes: usize) -> Vec<Self> {
        if self.rows <= 1 || self.bytes() <= bytes {
            return vec![self];
        }
        let halves = [0..self.rows / 2, self.rows / 2..self.rows];
        halves.into_iter().flat_map(|rows| self.slice(rows).split_to_fit(bytes)).collect()
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let columns = self.columns.iter().map(|column| column.slice(rows.start, rows.len())).collect();
        Self { columns, rows: rows.len() }
    }

    /// Copies each column that holds on to far more memory than its rows use. Whoever keeps a chunk is charged
    /// for the whole of each buffer, so slices of one large array would be charged quadratically.
    pub fn compact(mut self) -> Result<Self> {
        const SLACK_BYTES: usize = 64 << 10;
        for column in &mut self.columns {
            if column.get_buffer_memory_size() > 2 * used_bytes(column) + SLACK_BYTES {
                *column = match column.data_type() {
                    DataType::Utf8View => Arc::new(column.as_string_view().gc()),
                    DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
                    _ => take(column, &UInt32Array::from_iter_values(0..self.rows as u32), None)?,
                };
            }
        }
        Ok(self)
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(used_bytes).sum()
    }

    pub fn into_batch(self, schema: SchemaRef) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        Ok(RecordBatch::try_new_with_options(schema, self.columns, &options)?)
    }
}

/// The values of an integer array as 64 bits, whatever lies under its nulls.
pub fn widen(array: &dyn Array) -> Option<ScalarBuffer<i64>> {
    match array.data_type() {
        DataType::Int64 => Some(array.as_primitive::<Int64Type>().values().clone()),
        DataType::Int32 => Some(array.as_primitive::<Int32Type>().values().iter().map(|&v| i64::from(v)).collect()),
        DataType::Int16 => Some(array.as_primitive::<Int16Type>().values().iter().map(|&v| i64::from(v)).collect()),
        _ => None,
    }
}

/// What the rows of an array take once they are canonical, without the rest of the buffers that it shares.
fn used_bytes(column: &ArrayRef) -> usize {
    match column.data_type() {
        DataType::Utf8View => VIEW_BYTES * column.len() + column.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => VIEW_BYTES * column.len() + column.as_binary_view().total_buffer_bytes_used(),
        DataType::Binary => column.as_binary::<i32>().offsets().lengths().map(|bytes| bytes + size_of::<i32>()).sum(),
        DataType::Dictionary(..) => {
            let coded = column.as_dictionary::<UInt32Type>();
            let views = coded.values().as_string_view_opt().map_or(&[][..], |entries| entries.views());
            let length = |&code: &u32| views.get(code as usize).map_or(0, |&view| view as u32 as usize);
            VIEW_BYTES * column.len() + coded.keys().values().iter().map(length).sum::<usize>()
        }
        other => other.primitive_width().unwrap_or(1) * column.len(),
    }
}

impl From<RecordBatch> for Chunk {
    fn from(batch: RecordBatch) -> Self {
        let (_, columns, rows) = batch.into_parts();
        Self { columns, rows }
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int64Array, StringViewArray};

    use super::*;

    #[test]
    fn rows_that_share_a_long_value_are_split_by_what_a_copy_would_take() {
        let entries = Arc::new(StringViewArray::from_iter_values(["x".repeat(50_000)]));
        let coded = arrow_array::DictionaryArray::new(UInt32Array::from(vec![0; 1000]), entries);
        let pieces = Chunk { columns: vec![Arc::new(coded)], rows: 1000 }.split_to_fit(1 << 20);
        assert_eq!(pieces.iter().map(|piece| piece.rows).sum::<usize>(), 1000);
        assert!(pieces.iter().all(|piece| (10..=20).contains(&piece.rows)));
    }

    #[test]
    fn a_compacted_slice_keeps_its_rows_and_lets_go_of_the_rest() {
        let rows = 100_000;
        let numbers: Int64Array = (0..rows).map(|n| (n % 7 != 0).then_some(n)).collect();
        let words: StringViewArray = numbers.iter().map(|n| n.map(|n| format!("too long to be inline {n}"))).collect();
        let slice = Chunk { columns: vec![Arc::new(numbers), Arc::new(words)], rows: rows as usize }.slice(500..1500);
        let compacted = slice.clone().compact().unwrap();
        assert_eq!(compacted.columns, slice.columns);
        let held: usize = compacted.columns.iter().map(|column| column.get_buffer_memory_size()).sum();
        assert!(held < 2 * slice.bytes(), "{held} bytes are held for {}", slice.bytes());
    }
}
