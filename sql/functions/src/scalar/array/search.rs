//! Functions that look for elements in an array.

use std::borrow::Cow;

use fulmar_types::{Array, Error, Result, SqlState, Type, Value};
use hashbrown::HashSet;

use super::{sized, subscript_error};
use crate::errors::check_length;
use crate::registry::Registry;

/// Up to this many comparisons for each element cost less than hashing.
const SHORT_ARRAY: usize = 8;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "@> arraycontains(anyarray, anyarray) -> bool", |whole: &Array, part: &Array| contains(whole, part))
        .total()
        .compares();
    scalar!(r, "<@ arraycontained(anyarray, anyarray) -> bool", |part: &Array, whole: &Array| contains(whole, part))
        .total()
        .compares();
    scalar!(r, "&& arrayoverlap(anyarray, anyarray) -> bool", |left: &Array, right: &Array| {
        memberships(left, right).any(|found| found)
    })
    .total()
    .compares();

    let position = "array_position(anycompatiblearray, anycompatible) -> int4; \
        array_position(anycompatiblearray, anycompatible, int4) -> int4";
    scalar!(r, position, c, |array: Option<&Array>, sought: &Value, start: Option<i64>| {
        let Some(array) = array else { return Ok(Value::Null) };
        let mut positions = positions(array, sought)?;
        if c.args.len() > 2 && start.is_none() && !array.values.is_empty() {
            return Err(Error::new(SqlState::NullValueNotAllowed, "initial position must not be null"));
        }
        positions.find(|position| Some(*position) >= start)
    })
    .lax()
    .compares();
    scalar!(
        r,
        "array_positions(anycompatiblearray, anycompatible) -> int4[]",
        |array: Option<&Array>, sought: &Value| {
            let Some(array) = array else { return Ok(Value::Null) };
            Value::array(Type::Int4, positions(array, sought)?.map(Value::Int))
        }
    )
    .lax()
    .compares();

    let remove = "array_remove(anycompatiblearray, anycompatible) -> anycompatiblearray";
    scalar!(r, remove, c, |array: Option<&Array>, unwanted: &Value| {
        let Some(array) = array else { return Ok(Value::Null) };
        let lower = lower_bound(array, "removing elements from")?;
        let kept = array.values.iter().filter(|value| !same(value, unwanted, array.element));
        Array::counting_from(lower, c.element(), kept.cloned().collect())
    })
    .lax()
    .compares();
    let replace = "array_replace(anycompatiblearray, anycompatible, anycompatible) -> anycompatiblearray";
    scalar!(r, replace, c, |array: Option<&Array>, old: &Value, new: &Value| {
        let Some(array) = array else { return Ok(Value::Null) };
        let values = array.values.iter().map(|value| if same(value, old, array.element) { new } else { value });
        check_length(values.clone().map(Value::heap_size).sum())?;
        sized(Array { element: c.element(), dims: array.dims.clone(), values: values.cloned().collect() })
    })
    .lax()
    .compares();

    scalar!(r, "width_bucket(anycompatible, anycompatiblearray) -> int4", |value: &Value, thresholds: &Array| {
        if thresholds.dims.len() > 1 {
            return Err(subscript_error("thresholds must be one-dimensional array"));
        } else if thresholds.values.iter().any(Value::is_null) {
            return Err(Error::new(SqlState::NullValueNotAllowed, "thresholds array must not contain NULLs"));
        }
        thresholds.values.partition_point(|threshold| threshold <= value)
    })
    .compares();
}

/// What stands for an element in a test of equality, which ignores the padding of a `char`.
fn unpadded(value: &Value, element: Type) -> Cow<'_, Value> {
    match (value, element) {
        (Value::Text(text), Type::Char(_)) => Cow::Owned(Value::Text(text.trim_end_matches(' ').into())),
        _ => Cow::Borrowed(value),
    }
}

/// Here a null equals a null.
fn same(left: &Value, right: &Value, element: Type) -> bool {
    unpadded(left, element) == unpadded(right, element)
}

/// Whether each element of `sought` is in `array`. A null is in none.
fn memberships<'a>(array: &'a Array, sought: &'a Array) -> impl Iterator<Item = bool> {
    let members = || array.values.iter().map(|value| unpadded(value, array.element));
    let set: Option<HashSet<_>> =
        (array.values.len().min(sought.values.len()) > SHORT_ARRAY).then(|| members().collect());
    sought.values.iter().map(move |value| {
        let value = unpadded(value, array.element);
        !value.is_null()
            && set.as_ref().map_or_else(|| members().any(|member| member == value), |set| set.contains(&value))
    })
}

fn contains(whole: &Array, part: &Array) -> bool {
    memberships(whole, part).all(|found| found)
}

/// Of an array that must not have several dimensions, since we are `doing` something to it.
fn lower_bound(array: &Array, doing: &str) -> Result<i32> {
    match array.dims[..] {
        [] => Ok(1),
        [only] => Ok(only.lower),
        _ => {
            Err(Error::new(SqlState::FeatureNotSupported, format!("{doing} multidimensional arrays is not supported")))
        }
    }
}

fn positions<'a>(array: &'a Array, sought: &'a Value) -> Result<impl Iterator<Item = i64>> {
    let numbered = (i64::from(lower_bound(array, "searching for elements in")?)..).zip(&array.values);
    Ok(numbered.filter(|(_, value)| same(value, sought, array.element)).map(|(position, _)| position))
}
