//! An element of each array, its size, or whether it has some constants. Those are sought on the elements' encoding.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, BooleanArray, Int32Array, UInt32Array, new_null_array};
use arrow_buffer::bit_util::{get_bit, set_bit};
use fulmar_types::{ColumnBuilder, Dimension, Test, Type, Value, value_at};

use super::{ELEMENTS, LENGTHS, SHAPES, STARTS, count, element_type, read_elements, shape_of, spans};
use crate::shred::{Children, Computed, Reading};
use crate::{Column, Filter};

/// No constant is null.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ArrayAccess {
    /// By its subscripts.
    Element(Vec<i64>),
    Cardinality,
    /// Of a dimension, counted from 1.
    Length(i64),
    /// As `= ANY`, which is null where only a null element might have been equal.
    Any(Value),
    /// As `&&`.
    Overlaps(Vec<Value>),
    /// As `@>`.
    Contains(Vec<Value>),
}

impl ArrayAccess {
    pub fn ty(&self, parent: Type) -> Type {
        match self {
            Self::Element(_) => element_type(parent),
            Self::Cardinality | Self::Length(_) => Type::Int4,
            Self::Any(_) | Self::Overlaps(_) | Self::Contains(_) => Type::Bool,
        }
    }

    pub(in crate::shred) fn compute(&self, arrays: &ArrayRef, parent: Type) -> ArrayRef {
        let of = |row| {
            let Value::Array(array) = value_at(arrays, parent, row) else { return Value::Null };
            let (dims, has) = (&array.dims, |value: &Value| array.values.contains(value));
            match self {
                Self::Element(subscripts) => {
                    offset(dims, subscripts).map_or(Value::Null, |at| array.values[at].clone())
                }
                Self::Cardinality => Value::Int(array.values.len() as i64),
                Self::Length(number) => length(dims, *number).map_or(Value::Null, |length| Value::Int(length.into())),
                Self::Any(value) if !has(value) && has(&Value::Null) => Value::Null,
                Self::Any(value) => Value::Bool(has(value)),
                Self::Overlaps(values) => Value::Bool(values.iter().any(has)),
                Self::Contains(values) => Value::Bool(values.iter().all(has)),
            }
        };
        collect(self.ty(parent), (0..arrays.len()).map(of))
    }
}

/// Elements fit the type that their column declares.
fn collect(ty: Type, values: impl ExactSizeIterator<Item = Value>) -> ArrayRef {
    let mut builder = ColumnBuilder::with_capacity(ty, values.len());
    for value in values {
        if builder.push(&value).is_err() {
            builder.push_null();
        }
    }
    builder.finish()
}

fn offset(dims: &[Dimension], subscripts: &[i64]) -> Option<usize> {
    let start = (dims.len() == subscripts.len() && !dims.is_empty()).then_some(0)?;
    dims.iter().zip(subscripts).try_fold(start, |offset, (dim, subscript)| {
        let within = usize::try_from(subscript.checked_sub(dim.lower.into())?).ok()?;
        (within < dim.length).then_some(offset * dim.length + within)
    })
}

fn length(dims: &[Dimension], number: i64) -> Option<i32> {
    dims.get(usize::try_from(number.checked_sub(1)?).ok()?).map(|dim| dim.length as i32)
}

/// Asks something of an array's dimensions, with no allocation for the usual ones.
fn with_dims<T>(shape: Option<&[u8]>, length: usize, ask: impl FnOnce(&[Dimension]) -> Option<T>) -> Option<T> {
    match shape {
        None => ask(&[Dimension { length, lower: 1 }][..length.min(1)]),
        Some(_) => ask(&shape_of(shape, Type::Unknown, length)?.1),
    }
}

pub fn reading(access: &ArrayAccess, parent: Type, rows: usize) -> Reading {
    let ty = access.ty(parent);
    let any_of = |values: &[Value]| Test::In(values.to_vec());
    let (tests, minds_nulls) = match access.clone() {
        ArrayAccess::Cardinality => return Reading::direct(LENGTHS),
        ArrayAccess::Length(number) => {
            return Reading::new([LENGTHS, SHAPES], move |children| {
                Computed::part(None, move |rows, chosen| lengths(&children, number, rows, chosen)).into_column(ty, rows)
            });
        }
        ArrayAccess::Element(subscripts) => {
            return Reading::new([LENGTHS, STARTS, SHAPES, ELEMENTS], move |children| {
                let read = move |rows, chosen: Option<&[u32]>| elements(&children, &subscripts, ty, rows, chosen);
                Computed::part(None, read).into_column(ty, rows)
            });
        }
        ArrayAccess::Any(value) => (vec![any_of(&[value])], true),
        ArrayAccess::Overlaps(values) => (vec![any_of(&values)], false),
        ArrayAccess::Contains(values) => (values.chunks(1).map(any_of).collect(), false),
    };
    Reading::new([LENGTHS, STARTS, ELEMENTS], move |children| {
        let elements = children.at(ELEMENTS).clone();
        let filters: Vec<_> = tests.iter().map(|test| elements.prepare(test)).collect();
        let nulls = (minds_nulls && elements.zone().nulls > 0).then(|| elements.prepare(&Test::IsNull));
        let read = move |rows, chosen: Option<&[u32]>| {
            let spans = spans(&children, rows, chosen);
            let found: Vec<_> = filters.iter().map(|filter| find(&elements, filter, &spans)).collect();
            let nulls = nulls.as_ref().map(|filter| find(&elements, filter, &spans));
            let answer = |(row, span): (usize, &Option<_>)| {
                let has_all = span.as_ref().map(|_| found.iter().all(|found| found[row]))?;
                (has_all || nulls.as_ref().is_none_or(|nulls| !nulls[row])).then_some(has_all)
            };
            Arc::new(spans.iter().enumerate().map(answer).collect::<BooleanArray>()) as ArrayRef
        };
        Computed::part(None, read).into_column(ty, rows)
    })
}

fn lengths(children: &Children, number: i64, rows: Range<usize>, selection: Option<&[u32]>) -> ArrayRef {
    let [lengths, shapes] = [LENGTHS, SHAPES].map(|child| children.at(child).read(rows.clone(), selection));
    let arrays = lengths.as_primitive::<Int32Type>().iter().zip(shapes.as_binary_view());
    let of = |(elements, shape): (Option<i32>, _)| with_dims(shape, count(elements?), |dims| length(dims, number));
    Arc::new(arrays.map(of).collect::<Int32Array>())
}

fn elements(children: &Children, subscripts: &[i64], ty: Type, rows: Range<usize>, chosen: Option<&[u32]>) -> ArrayRef {
    let shapes = children.at(SHAPES).read(rows.clone(), chosen);
    let place = |(span, shape): (Option<Range<usize>>, _)| {
        let span = span?;
        Some(span.start + with_dims(shape, span.len(), |dims| offset(dims, subscripts))?)
    };
    let places: Vec<_> = spans(children, rows, chosen).into_iter().zip(shapes.as_binary_view()).map(place).collect();
    let (mut values, stored) = (read_elements(children, places.iter().flatten().copied()), children.at(ELEMENTS).ty());
    if values.is_empty() {
        return new_null_array(&ty.arrow(), places.len());
    }
    if ty.arrow() != stored.arrow() {
        values = collect(ty, (0..values.len()).map(|at| value_at(&values, stored, at)));
    }
    let mut ranks = 0..;
    let ranks: UInt32Array = places.iter().map(|place| place.and_then(|_| ranks.next())).collect();
    arrow_select::take::take(&values, &ranks, None).expect("each rank is that of a value")
}

/// Whether some element of each span passes.
fn find(elements: &Column, filter: &Filter, spans: &[Option<Range<usize>>]) -> Vec<bool> {
    let present = || spans.iter().flatten();
    let all = present().next().map_or(0, |span| span.start)..present().next_back().map_or(0, |span| span.end);
    let mut keep = vec![0_u64; all.len().div_ceil(64)];
    if present().map(Range::len).sum::<usize>() == all.len() {
        keep.fill(u64::MAX);
    } else {
        let bits = bytemuck::cast_slice_mut(&mut keep);
        present().flat_map(Range::clone).for_each(|place| set_bit(bits, place - all.start));
    }
    elements.filter(filter, all.clone(), &mut keep);
    let passed = |place: usize| get_bit(bytemuck::cast_slice(&keep), place - all.start);
    spans.iter().map(|span| span.clone().is_some_and(|mut span| span.any(passed))).collect()
}
