//! A measure's two forms in files and arrays: its declared type, or encoded [`Partial`]s.
//!
//! The partial type's Arrow type is never that of the declared type or of a narrower one, so an array says which it is.

use std::sync::Arc;

use arrow_array::builder::{BinaryViewBuilder, StringViewBuilder};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use arrow_select::concat::concat;
use fulmar_state::{Column, DataFile, Measure, widen};
use fulmar_types::{Error, Result, SqlState, Type, Value, Zone, value_at};

use super::partial::Partial;

/// Bytes, or a character for each byte where the column's own values are bytes or may be widened to those of a numeric.
fn partial_type(column: &Column) -> Type {
    let is_number = column.ty.is_integer() || matches!(column.ty, Type::Numeric(_));
    let may_widen = is_number && column.measure == Some(Measure::Sum);
    if may_widen || column.ty.arrow() == DataType::BinaryView { Type::Text } else { Type::Bytea }
}

pub(crate) fn is_partial(column: &Column, array: &dyn Array) -> bool {
    column.measure.is_some() && *array.data_type() == partial_type(column).arrow()
}

/// The type that a file is to give `array`.
pub(crate) fn stored_type(column: &Column, array: &dyn Array) -> Type {
    if is_partial(column, array) { partial_type(column) } else { column.ty }
}

/// The catalog's zone for a partial column, whose own bounds are those of the encoding.
pub(crate) fn partial_zone(stored: &Zone) -> Zone {
    Zone { min: Value::Null, max: Value::Null, ..stored.clone() }
}

/// False only if the file holds the column in its declared type.
pub(super) fn may_be_partial(file: &DataFile, position: usize) -> bool {
    file.partial && file.zones.get(position).is_some_and(|zone| zone.min.is_null())
}

/// A cell of a partial column.
pub(super) fn decode(column: &Column, stored: Value) -> Result<Partial> {
    let bytes = match stored {
        Value::Bytes(bytes) => bytes,
        Value::Text(text) => text.chars().map(|byte| byte as u8).collect(),
        _ => return Ok(Partial::default()),
    };
    match postcard::from_bytes(&bytes) {
        Ok(Partial::Value(value)) => Ok(Partial::Value(widen(&value, column.ty))),
        Ok(cell) => Ok(cell),
        Err(_) => {
            let message = format!("a stored measure in column \"{}\" is malformed", column.name);
            Err(Error::new(SqlState::DataCorrupted, message))
        }
    }
}

/// The cell in `row` of a measure's array of either form.
#[inline]
pub(super) fn cell_at(column: &Column, array: &dyn Array, row: usize) -> Result<Partial> {
    if is_partial(column, array) {
        decode(column, value_at(array, partial_type(column), row))
    } else {
        Ok(Partial::Value(value_at(array, column.ty, row)))
    }
}

pub(super) fn encode(column: &Column, cells: impl Iterator<Item = Partial>) -> Result<ArrayRef> {
    let (mut binary, mut text) = (BinaryViewBuilder::new(), StringViewBuilder::new());
    let is_text = partial_type(column) == Type::Text;
    let mut bytes = Vec::new();
    for cell in cells {
        bytes.clear();
        bytes = postcard::to_extend(&cell, bytes).map_err(Error::internal)?;
        let present = (!cell.is_null()).then_some(&bytes);
        if is_text {
            text.append_option(present.map(|bytes| bytes.iter().copied().map(char::from).collect::<String>()));
        } else {
            binary.append_option(present);
        }
    }
    Ok(if is_text { Arc::new(text.finish()) } else { Arc::new(binary.finish()) })
}

/// One array from at least one piece, which is partial if any piece is. `column` is None for a hidden column.
pub(super) fn join(column: Option<&Column>, mut pieces: Vec<ArrayRef>) -> Result<ArrayRef> {
    if let Some(column) = column.filter(|column| pieces.iter().any(|piece| is_partial(column, piece))) {
        for piece in pieces.iter_mut().filter(|piece| !is_partial(column, piece.as_ref())) {
            *piece = encode(column, (0..piece.len()).map(|row| Partial::Value(value_at(piece, column.ty, row))))?;
        }
    }
    Ok(concat(&pieces.iter().map(Arc::as_ref).collect::<Vec<_>>())?)
}
