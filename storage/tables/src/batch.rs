//! Rows to columns and back, and the size of a column.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{Array, ArrayRef, GenericByteViewArray};
use arrow_schema::DataType;
use fulmar_state::{Row, Table};
use fulmar_types::{Result, Type, array_of, value_at};

pub(crate) fn columns_of(table: &Table, rows: &[&Row]) -> Result<Vec<ArrayRef>> {
    let columns = table.columns.iter().enumerate();
    columns.map(|(position, column)| array_of(column.ty, rows.iter().map(|row| &row[position]))).collect()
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
