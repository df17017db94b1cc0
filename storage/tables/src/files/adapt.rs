//! Makes the columns that a file does not hold as they are declared. They are encoded like any other, so filters,
//! searches and block zone maps work on them unchanged.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, UInt32Array};
use arrow_select::take::take;
use fulmar_artus::Column;
use fulmar_state::widen;
use fulmar_types::{ColumnBuilder, Result, Type, Value, array_of, value_at};

pub(super) fn repeated(value: &Value, ty: Type, rows: usize) -> Result<Column> {
    // Taken rather than built, so that a long string is held once.
    Column::of(&take(&array_of(ty, [value])?, &UInt32Array::from_value(0, rows), None)?, ty)
}

/// The row ids of a bulk file.
pub(super) fn counted(first: u64, rows: usize) -> Result<Column> {
    Column::of(&consecutive_ids(first, rows), Type::Int8)
}

pub(crate) fn consecutive_ids(first: u64, rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(first as i64..first as i64 + rows as i64))
}

pub(super) fn widened(stored: &Column, ty: Type) -> Result<Column> {
    let narrow = stored.read(0..stored.rows(), None);
    let mut wide = ColumnBuilder::with_capacity(ty, stored.rows());
    for row in 0..stored.rows() {
        wide.push(&widen(&value_at(&narrow, stored.ty(), row), ty))?;
    }
    Column::of(&wide.finish(), ty)
}
