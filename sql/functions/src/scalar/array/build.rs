//! Functions that make an array out of others, or out of elements.

use fulmar_types::{Array, Dimension, Error, Result, SqlState, Type, Value};
use rand::seq::SliceRandom;

use super::{sized, subscript_error};
use crate::errors::{check_length, invalid_parameter};
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    let append = "|| array_append(anycompatiblearray, anycompatible) -> anycompatiblearray";
    scalar!(r, append, c, |array: Option<&Array>, new: &Value| extended(c.element(), &[], array, &[new])).lax();
    let prepend = "|| array_prepend(anycompatible, anycompatiblearray) -> anycompatiblearray";
    scalar!(r, prepend, c, |new: &Value, array: Option<&Array>| extended(c.element(), &[new], array, &[])).lax();
    let concatenate = "|| array_cat(anycompatiblearray, anycompatiblearray) -> anycompatiblearray";
    scalar!(r, concatenate, c, |left: Option<&Array>, right: Option<&Array>| match (left, right) {
        (Some(left), Some(right)) => concatenated(c.element(), left, right),
        (only, None) | (None, only) => Ok(only.map_or(Value::Null, |only| only.clone().into())),
    })
    .lax();

    let fill = "array_fill(anyelement, int4[]) -> anyarray; array_fill(anyelement, int4[], int4[]) -> anyarray";
    scalar!(r, fill, c, |value: &Value, lengths: Option<&Array>, lowers: Option<&Array>| {
        let Some(lengths) = lengths.filter(|_| c.args.len() == 2 || lowers.is_some()) else {
            return Err(Error::new(SqlState::NullValueNotAllowed, "dimension array or low bound array cannot be null"));
        };
        filled(c.element(), value, lengths, lowers)
    })
    .lax();

    scalar!(r, "trim_array(anyarray, int4) -> anyarray", |array: &Array, count: i64| {
        let mut rows = rows(array);
        let kept = usize::try_from(count).ok().and_then(|count| rows.len().checked_sub(count));
        let message = || format!("number of elements to trim must be between 0 and {}", rows.len());
        let kept = kept.ok_or_else(|| subscript_error(message()))?;
        rows.truncate(kept);
        let mut trimmed = with_rows(array, &rows)?;
        trimmed.dims.iter_mut().for_each(|dim| dim.lower = 1);
        trimmed
    });
    scalar!(r, "array_reverse(anyarray) -> anyarray", |array: &Array| {
        with_rows(array, &rows(array).into_iter().rev().collect::<Vec<_>>())
    });
    let sort = "array_sort(anyarray) -> anyarray; array_sort(array anyarray, descending bool) -> anyarray; \
        array_sort(array anyarray, descending bool, nulls_first bool) -> anyarray";
    scalar!(r, sort, |array: &Array, descending: Option<bool>, nulls_first: Option<bool>| {
        let descending = descending == Some(true);
        sorted(array, descending, nulls_first.unwrap_or(descending))
    })
    .compares();
    scalar!(r, "array_shuffle(anyarray) -> anyarray", |array: &Array| with_rows(array, &shuffled(array))).volatile();
    scalar!(r, "array_sample(anyarray, int4) -> anyarray", |array: &Array, count: i64| {
        let rows = shuffled(array);
        let kept = usize::try_from(count).ok().and_then(|count| rows.get(..count));
        let message = || format!("sample size must be between 0 and {}", rows.len());
        let mut sample = with_rows(array, kept.ok_or_else(|| invalid_parameter(message()))?)?;
        sample.dims.iter_mut().take(1).for_each(|dim| dim.lower = 1);
        sample
    })
    .volatile();
}

/// The lower bound stays, whichever end grows.
fn extended(element: Type, before: &[&Value], array: Option<&Array>, after: &[&Value]) -> Result<Value> {
    let (lower, values) = match array.map(|array| (&array.dims[..], &array.values[..])) {
        None | Some(([], _)) => (1, &[][..]),
        Some(([only], values)) => (only.lower, values),
        Some(_) => return Err(Error::new(SqlState::DataException, "argument must be empty or one-dimensional array")),
    };
    let values = before.iter().copied().chain(values).chain(after.iter().copied());
    sized(Array::counting_from(lower, element, values.cloned().collect()))
}

/// An array with one dimension fewer than the other becomes one more of its rows.
fn concatenated(element: Type, left: &Array, right: &Array) -> Result<Value> {
    let grown = |outer: &[Dimension], rows: usize| {
        let mut dims = outer.to_vec();
        dims[0].length += rows;
        dims
    };
    let dims = match (&left.dims[..], &right.dims[..]) {
        (only, []) | ([], only) => only.to_vec(),
        (outer @ [_, inner @ ..], [more, same @ ..]) if inner == same => grown(outer, more.length),
        (outer @ [_, inner @ ..], row) | (row, outer @ [_, inner @ ..]) if inner == row => grown(outer, 1),
        _ => {
            return Err(subscript_error("cannot concatenate incompatible arrays")
                .detail("Both must have rows of one shape, or one must have the shape of the other's rows."));
        }
    };
    Array::count(&dims)?;
    sized(Array { element, dims, values: [&left.values[..], &right.values].concat() })
}

/// The array whose rows are `arrays`. They must have one shape, unless all are null or empty.
pub(crate) fn stacked(element: Type, arrays: &[Value], mismatch: &str) -> Result<Value> {
    let parts: Vec<(&[Dimension], &[Value])> =
        arrays
            .iter()
            .map(|array| {
                if let Value::Array(array) = array { (&array.dims[..], &array.values[..]) } else { (&[][..], &[][..]) }
            })
            .collect();
    let inner = parts.first().map_or(&[][..], |first| first.0);
    if parts.iter().any(|part| part.0 != inner) {
        return Err(subscript_error(mismatch));
    } else if inner.is_empty() {
        return Ok(Value::array(element, []));
    }
    let dims = [&[Dimension { length: parts.len(), lower: 1 }], inner].concat();
    Array::count(&dims)?;
    check_length(arrays.iter().map(Value::heap_size).sum())?;
    Ok(Array { element, dims, values: parts.iter().flat_map(|part| part.1).cloned().collect() }.into())
}

fn filled(element: Type, value: &Value, lengths: &Array, lowers: Option<&Array>) -> Result<Array> {
    let numbers = |array: &Array| {
        if array.dims.len() > 1 {
            return Err(
                subscript_error("wrong number of array subscripts").detail("Dimension array must be one dimensional.")
            );
        }
        let numbers = array.values.iter().map(Value::physical_int).collect::<Option<Vec<_>>>();
        numbers.ok_or_else(|| Error::new(SqlState::NullValueNotAllowed, "dimension values cannot be null"))
    };
    let lengths = numbers(lengths)?;
    let lowers = lowers.map_or_else(|| Ok(vec![1; lengths.len()]), numbers)?;
    if lowers.len() != lengths.len() {
        return Err(subscript_error("wrong number of array subscripts")
            .detail("Low bound array has different size than dimensions array."));
    }
    // A negative length is past the limit, as in PostgreSQL.
    let dim =
        |(length, lower)| Dimension { length: usize::try_from(length).unwrap_or(usize::MAX), lower: lower as i32 };
    let dims: Vec<_> = lengths.into_iter().zip(lowers).map(dim).collect();
    let count = Array::count(&dims)?;
    check_length(count.saturating_mul(value.heap_size()))?;
    Array::shaped(element, dims, vec![value.clone(); count])
}

/// The items of the first dimension.
fn rows(array: &Array) -> Vec<&[Value]> {
    array.dims.first().map_or_else(Vec::new, |outer| array.values.chunks(array.values.len() / outer.length).collect())
}

fn with_rows(array: &Array, rows: &[&[Value]]) -> Result<Array> {
    let mut dims = array.dims.clone();
    dims.iter_mut().take(1).for_each(|outer| outer.length = rows.len());
    Array::shaped(array.element, dims, rows.concat())
}

fn shuffled(array: &Array) -> Vec<&[Value]> {
    let mut rows = rows(array);
    rows.shuffle(&mut rand::rng());
    rows
}

/// The rows of an array of several dimensions are never null, and compare as arrays do.
fn sorted(array: &Array, descending: bool, nulls_first: bool) -> Result<Array> {
    let mut rows = rows(array);
    let is_null = |row: &[Value]| array.dims.len() == 1 && row[0].is_null();
    rows.sort_by(|a, b| {
        let (nulls_last, ascending) = (is_null(a).cmp(&is_null(b)), a.cmp(b));
        let by_null = if nulls_first { nulls_last.reverse() } else { nulls_last };
        by_null.then(if descending { ascending.reverse() } else { ascending })
    });
    with_rows(array, &rows)
}
