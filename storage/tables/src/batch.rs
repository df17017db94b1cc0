//! Rows to columns and back, and the size of a column.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{Array, ArrayRef, GenericByteViewArray};
use arrow_schema::DataType;
use fulmar_state::{Row, Table};
use fulmar_types::{ColumnBuilder, Result, Type, value_at};

pub(crate) fn columns_of(table: &Table, rows: &[&Row]) -> Result<Vec<ArrayRef>> {
    // Few enough that the rows are still in the cache for their last column.
    const ROWS_AT_ONCE: usize = 64;
    let mut builders: Vec<_> =
        table.columns.iter().map(|column| ColumnBuilder::with_capacity(column.ty, rows.len())).collect();
    for rows in rows.chunks(ROWS_AT_ONCE) {
        for (position, builder) in builders.iter_mut().enumerate() {
            rows.iter().try_for_each(|row| builder.push(&row[position]))?;
        }
    }
    Ok(builders.iter_mut().map(ColumnBuilder::finish).collect())
}

pub(crate) fn row_of(table: &Table, columns: &[ArrayRef], row: usize) -> Row {
    table.columns.iter().zip(columns).map(|(column, array)| value_at(array, column.ty, row)).collect()
}

/// The arrays at `positions` with their types, as key encoding takes them.
pub(crate) fn typed<'a>(table: &Table, columns: &'a [ArrayRef], positions: &[usize]) -> Vec<(&'a ArrayRef, Type)> {
    positions.iter().map(|&position| (&columns[position], table.columns[position].ty)).collect()
}

/// The bytes of a canonical array's own values, whatever else its buffers hold.
pub(crate) fn value_bytes(array: &dyn Array) -> usize {
    match array.data_type() {
        DataType::Utf8View => 16 * array.len() + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => 16 * array.len() + array.as_binary_view().total_buffer_bytes_used(),
        other => array.len() * other.primitive_width().unwrap_or(1),
    }
}

pub(crate) fn bytes_of(columns: &[ArrayRef]) -> usize {
    columns.iter().map(|array| value_bytes(array)).sum()
}

/// The same values, copied if they would keep much larger buffers alive, as those that a filter left do.
pub(crate) fn without_slack(array: ArrayRef) -> ArrayRef {
    fn copied<T: ByteViewType>(views: &GenericByteViewArray<T>) -> Option<ArrayRef> {
        let held: usize = views.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
        (held > 2 * value_bytes(views)).then(|| Arc::new(views.gc()) as ArrayRef)
    }
    match array.data_type() {
        DataType::Utf8View => copied(array.as_string_view()).unwrap_or(array),
        DataType::BinaryView => copied(array.as_binary_view()).unwrap_or(array),
        _ => array,
    }
}
