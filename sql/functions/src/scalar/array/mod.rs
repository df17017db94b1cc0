//! Functions and operators of arrays.

mod build;
mod search;
mod text;

use fulmar_types::{Array, Dimension, Error, Result, SqlState, Value};

pub(crate) use self::build::stacked;
use crate::errors::check_length;
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "cardinality(anyarray) -> int4", |a: &Array| a.values.len()).total();
    scalar!(r, "array_ndims(anyarray) -> int4", |a: &Array| Some(a.dims.len()).filter(|&count| count > 0)).total();
    scalar!(r, "array_length(anyarray, int4) -> int4", |a: &Array, n: i64| dimension(a, n).map(|dim| dim.length))
        .total();
    scalar!(r, "array_lower(anyarray, int4) -> int4", |a: &Array, n: i64| dimension(a, n)
        .map(|dim| i64::from(dim.lower)))
    .total();
    scalar!(r, "array_upper(anyarray, int4) -> int4", |a: &Array, n: i64| dimension(a, n)
        .map(|dim| i64::from(dim.upper())))
    .total();
    scalar!(r, "array_dims(anyarray) -> text", |a: &Array| {
        let bounds = a.dims.iter().map(|dim| format!("[{}:{}]", dim.lower, dim.upper()));
        Some(bounds.collect::<String>()).filter(|text| !text.is_empty())
    })
    .total();
    build::declare(r);
    search::declare(r);
    text::declare(r);
}

/// `number` counts from 1.
fn dimension(array: &Array, number: i64) -> Option<Dimension> {
    array.dims.get(usize::try_from(number - 1).ok()?).copied()
}

/// Refuses an array that is past a limit, of its shape or of its bytes.
pub(crate) fn sized(array: Array) -> Result<Value> {
    let array = Value::from(Array::shaped(array.element, array.dims, array.values)?);
    check_length(array.heap_size()).map(|_| array)
}

pub(crate) fn subscript_error(message: impl Into<String>) -> Error {
    Error::new(SqlState::ArraySubscriptError, message)
}
