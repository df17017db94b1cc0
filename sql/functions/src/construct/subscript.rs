//! Reads and replaces the elements and slices of arrays.

use std::ops::RangeInclusive;

use fulmar_types::{Array, Dimension, Error, Jsonb, Result, SqlState, Type, Value};

use super::Construct;
use crate::registry::Registry;
use crate::scalar;
use crate::scalar::array::{sized, subscript_error};
use crate::scalar::{Call, json};

const NAME_BYTES: i64 = 64;

type Bounds = RangeInclusive<i64>;

pub(super) fn declare(r: &mut Registry) {
    r.add("element() -> any", |c| Ok(element(&c.args[0], &c.args[1..]))).total().construct(Construct::Element);
    scalar!(r, "slice() -> any", c, |array: &Array| slice(array, &bounds(&c.args[1..], 2)?))
        .total()
        .construct(Construct::Slice);
    r.add("with_element() -> any", set_element).lax().construct(Construct::SetElement);
    r.add("with_slice() -> any", set_slice).lax().construct(Construct::SetSlice);
    scalar!(r, "with_part() -> any", c, |target: Option<&Jsonb>, new: Option<&Jsonb>| {
        if c.args[2..].iter().any(Value::is_null) {
            return Err(Error::new(SqlState::NullValueNotAllowed, "jsonb subscript in assignment must not be null"));
        }
        json::assign_path(target, &c.args[2..], new)
    })
    .lax()
    .construct(Construct::SetJson);
}

fn element(container: &Value, subscripts: &[Value]) -> Value {
    match (container, subscripts) {
        (Value::Array(array), _) if array.dims.len() == subscripts.len() => {
            let offset = array.dims.iter().zip(subscripts).try_fold(0, |offset, (dim, subscript)| {
                let within = usize::try_from(subscript.physical_int()? - i64::from(dim.lower)).ok()?;
                (within < dim.length).then_some(offset * dim.length + within)
            });
            offset.map_or(Value::Null, |offset| array.values[offset].clone())
        }
        (Value::Text(name), &[Value::Int(index @ 0..NAME_BYTES)]) => {
            Value::Int(name.as_bytes().get(index as usize).map_or(0, |&byte| byte.into()))
        }
        _ => Value::Null,
    }
}

/// From runs of `width` subscripts: single ones, or pairs.
fn bounds(subscripts: &[Value], width: usize) -> Result<Vec<Bounds>> {
    let range = |ends: &[Value]| Some(ends.first()?.physical_int()?..=ends.last()?.physical_int()?);
    subscripts
        .chunks(width)
        .map(range)
        .collect::<Option<_>>()
        .ok_or_else(|| Error::new(SqlState::NullValueNotAllowed, "array subscript in assignment must not be null"))
}

fn extent(dim: &Dimension) -> Bounds {
    dim.lower.into()..=dim.upper().into()
}

/// For bounds that are not empty, and that fit 32 bits.
fn dimension(bounds: &Bounds) -> Dimension {
    Dimension { length: (bounds.end() - bounds.start() + 1) as usize, lower: *bounds.start() as i32 }
}

/// The places in `values` of a block that lies within `dims`, in order.
fn offsets(dims: &[Dimension], block: &[Bounds]) -> Vec<usize> {
    dims.iter().zip(block).fold(vec![0], |outer, (dim, bounds)| {
        let within =
            |base: usize| bounds.clone().map(move |at| base * dim.length + (at - i64::from(dim.lower)) as usize);
        outer.into_iter().flat_map(within).collect()
    })
}

/// A slice is cut to the array's bounds, and counts from 1.
fn slice(array: &Array, wanted: &[Bounds]) -> Array {
    let clip = |(depth, dim)| {
        let (whole, part) = (extent(dim), wanted.get(depth).cloned().unwrap_or(i64::MIN..=i64::MAX));
        *whole.start().max(part.start())..=*whole.end().min(part.end())
    };
    let block: Vec<Bounds> = array.dims.iter().enumerate().map(clip).collect();
    if wanted.len() > block.len() || block.iter().any(Bounds::is_empty) {
        return Array::new(array.element, Vec::new());
    }
    Array {
        element: array.element,
        dims: block.iter().map(|bounds| Dimension { lower: 1, ..dimension(bounds) }).collect(),
        values: offsets(&array.dims, &block).into_iter().map(|offset| array.values[offset].clone()).collect(),
    }
}

/// A null array is assigned to as an empty one.
fn target(array: &Value, element: Type) -> Array {
    if let Value::Array(array) = array { Array::clone(array) } else { Array::new(element, Vec::new()) }
}

fn set_element(call: &Call<'_>) -> Result<Value> {
    let (array, place) = (target(&call.args[0], call.element()), bounds(&call.args[2..], 1)?);
    if !array.dims.is_empty() && array.dims.len() != place.len() {
        return Err(subscript_error("wrong number of array subscripts"));
    }
    overwrite(array, &place, &call.args[1..2])
}

fn set_slice(call: &Call<'_>) -> Result<Value> {
    let (array, mut block) = (target(&call.args[0], call.element()), bounds(&call.args[2..], 2)?);
    let Value::Array(source) = &call.args[1] else { return Ok(array.into()) };
    if array.dims.is_empty() {
        if block.iter().any(|bounds| *bounds.start() == i64::MIN || *bounds.end() == i64::MAX) {
            return Err(subscript_error("array slice subscript must provide both boundaries")
                .detail("An empty array has no bounds of its own to stand in for one."));
        }
    } else if block.len() > array.dims.len() {
        return Err(subscript_error("wrong number of array subscripts"));
    } else {
        block.resize(array.dims.len(), i64::MIN..=i64::MAX);
    }
    for (bounds, dim) in block.iter_mut().zip(&array.dims) {
        let given = |bound: i64, own: i32| if matches!(bound, i64::MIN | i64::MAX) { own.into() } else { bound };
        *bounds = given(*bounds.start(), dim.lower)..=given(*bounds.end(), dim.upper());
    }
    if block.iter().any(Bounds::is_empty) {
        return Err(subscript_error("upper bound cannot be less than lower bound"));
    }
    overwrite(array, &block, &source.values)
}

/// Only an empty array, or one of one dimension, grows to hold the block. Nulls fill any gap.
fn overwrite(mut array: Array, block: &[Bounds], source: &[Value]) -> Result<Value> {
    let holds =
        |(dim, part): (&Dimension, &Bounds)| extent(dim).contains(part.start()) && extent(dim).contains(part.end());
    let grown: Vec<Dimension> = match (&array.dims[..], block) {
        ([], _) => block.iter().map(dimension).collect(),
        ([only], [part]) => {
            vec![dimension(&(*part.start().min(&only.lower.into())..=*part.end().max(&only.upper().into())))]
        }
        (dims, _) if dims.iter().zip(block).all(holds) => dims.to_vec(),
        _ => return Err(subscript_error("array subscript out of range")),
    };
    let count = Array::count(&grown)?;
    let before = array.dims.first().map_or(0, |old| old.lower.abs_diff(grown[0].lower) as usize);
    array.values.splice(..0, std::iter::repeat_n(Value::Null, before));
    array.values.resize(count, Value::Null);
    let places = offsets(&grown, block);
    if source.len() < places.len() {
        return Err(subscript_error("source array too small"));
    }
    places.into_iter().zip(source).for_each(|(place, value)| array.values[place].clone_from(value));
    sized(Array { dims: grown, ..array })
}
