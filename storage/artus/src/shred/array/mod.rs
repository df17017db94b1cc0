//! The children of a column of arrays: their lengths, and all their elements end to end as one column.

mod access;

use std::mem::discriminant;
use std::ops::Range;
use std::sync::Arc;

pub use access::{ArrayAccess, reading};
use arrow_array::builder::{BinaryViewBuilder, Int32Builder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, BinaryViewArray, Int32Array};
use fulmar_types::{Array, ColumnBuilder, Dimension, Error, Result, Type, Value, decode_nested, value_at};

use super::{Child, Children, Encoder};
use crate::kernel::mask;
use crate::layout::ensure;
use crate::{BLOCK_ROWS, ColumnEntry, MAX_ROWS};

/// How many elements each array has, over all its dimensions.
pub const LENGTHS: usize = 0;
/// Where the elements of every [`STRIDE`]th row start.
pub const STARTS: usize = 1;
/// A [`Shape`] for each array that is not the usual: of the column's element type and one dimension that counts from 1.
pub const SHAPES: usize = 2;
pub const ELEMENTS: usize = 3;
pub const NAMES: [&str; 4] = ["lengths", "starts", "shapes", "elements"];

pub const STRIDE: usize = 64;

/// An array's own element type, and its dimensions.
type Shape = (Type, Vec<Dimension>);

/// Whether columns of the type are arrays that can be stored as children. Those of `char` are not: they compare
/// without the padding that they keep.
pub fn can_split(ty: Type) -> bool {
    matches!(ty, Type::Array(element) if !element.ty().is_nested() && !matches!(element.ty(), Type::Char(_)))
}

fn element_type(ty: Type) -> Type {
    ty.element().unwrap_or(ty)
}

/// A stored length or place. What no writer gives counts as none.
pub fn count(stored: i32) -> usize {
    usize::try_from(stored).unwrap_or(0)
}

fn usual_shape(ty: Type, length: usize) -> Shape {
    (element_type(ty), if length == 0 { Vec::new() } else { vec![Dimension { length, lower: 1 }] })
}

/// None if it is malformed.
fn shape_of(stored: Option<&[u8]>, ty: Type, length: usize) -> Option<Shape> {
    let Some(bytes) = stored else { return Some(usual_shape(ty, length)) };
    postcard::from_bytes::<Shape>(bytes).ok().filter(|(_, dims)| Array::count(dims).is_ok_and(|count| count == length))
}

pub(super) fn fits(children: &[Child], parent: &ColumnEntry) -> bool {
    let [lengths, starts, shapes, elements] = children else { return false };
    let (rows, is) = (parent.zone.rows, |child: &Child, ty, rows| (child.ty, child.zone.rows) == (ty, rows));
    can_split(parent.ty)
        && is(lengths, Type::Int4, rows)
        && is(starts, Type::Int4, rows.div_ceil(STRIDE as u64))
        && is(shapes, Type::Bytea, rows)
        && is(elements, element_type(parent.ty).base(), elements.zone.rows.min(MAX_ROWS as u64))
        && (lengths.zone.nulls, starts.zone.nulls) == (parent.zone.nulls, 0)
}

/// False, with nothing added, if there is no element, or more than a column holds, or one that it would change.
pub(super) fn split(arrays: &BinaryViewArray, ty: Type, encoder: &mut Encoder) -> Result<bool> {
    // Without its modifier, so that no element is rounded or cut.
    let stored = element_type(ty).base();
    let (mut lengths, mut starts) = (Int32Builder::new(), Vec::new());
    let (mut shapes, mut elements, mut kind) = (BinaryViewBuilder::new(), ColumnBuilder::new(stored), None);
    for (row, bytes) in arrays.iter().enumerate() {
        if row % STRIDE == 0 {
            starts.push(elements.len() as i32);
        }
        let Some(Value::Array(array)) = bytes.map(|bytes| decode_nested(bytes, ty)).transpose()? else {
            lengths.append_null();
            shapes.append_null();
            continue;
        };
        let mut holds = |value: &Value| {
            (value.is_null() || *kind.get_or_insert(discriminant(value)) == discriminant(value))
                && elements.len() < MAX_ROWS
                && elements.push(value).is_ok()
        };
        if !array.values.iter().all(&mut holds) {
            return Ok(false);
        }
        lengths.append_value(array.values.len() as i32);
        if array.element == element_type(ty) && matches!(array.dims[..], [] | [Dimension { lower: 1, .. }]) {
            shapes.append_null();
        } else {
            shapes.append_value(postcard::to_stdvec(&(array.element, &array.dims)).map_err(Error::internal)?);
        }
    }
    let elements = elements.finish();
    let first = (0..elements.len()).find(|&at| elements.is_valid(at)).map(|at| value_at(&elements, stored, at));
    if first.is_none_or(|first| Some(discriminant(&first)) != kind) {
        return Ok(false);
    }
    encoder.add(Arc::new(lengths.finish()), Type::Int4)?;
    encoder.add(Arc::new(Int32Array::from(starts)), Type::Int4)?;
    encoder.add(Arc::new(shapes.finish()), Type::Bytea)?;
    encoder.add(elements, stored)?;
    Ok(true)
}

/// Whether all four children agree.
pub(super) fn check(children: &Children) -> Result<()> {
    let (mut end, mut agree) = (0, true);
    for block in mask::cut(0..children.at(LENGTHS).rows(), BLOCK_ROWS) {
        let [lengths, shapes] = [LENGTHS, SHAPES].map(|child| children.at(child).read(block.clone(), None));
        for ((row, length), shape) in block.zip(lengths.as_primitive::<Int32Type>()).zip(shapes.as_binary_view()) {
            agree &= row % STRIDE != 0 || children.at(STARTS).get(row / STRIDE) == Value::Int(end);
            let length = length.unwrap_or(0);
            agree &= length >= 0 && (shape.is_none() || shape_of(shape, Type::Unknown, count(length)).is_some());
            end += i64::from(length);
        }
    }
    ensure(agree && end == children.at(ELEMENTS).rows() as i64, "arrays do not match their elements")
}

/// Where each row's elements are. Whatever the children hold, these ascend and lie within the elements.
fn spans(children: &Children, rows: Range<usize>, selection: Option<&[u32]>) -> Vec<Option<Range<usize>>> {
    if rows.is_empty() {
        return Vec::new();
    }
    let (mark, last) = (rows.start / STRIDE, children.at(ELEMENTS).rows());
    let mut end = count(children.at(STARTS).get(mark).physical_int().unwrap_or(0) as i32).min(last);
    let lengths = children.at(LENGTHS).read(mark * STRIDE..rows.end, None);
    let spans = lengths.as_primitive::<Int32Type>().iter().map(|length| {
        let start = end;
        end = last.min(start + count(length?));
        Some(start..end)
    });
    let mut spans: Vec<_> = spans.collect();
    spans.drain(..rows.start % STRIDE);
    match selection {
        Some(chosen) => chosen.iter().map(|&at| spans[at as usize].clone()).collect(),
        None => spans,
    }
}

/// The elements at ascending places.
fn read_elements(children: &Children, places: impl Iterator<Item = usize>) -> ArrayRef {
    let mut places = places.peekable();
    let first = places.peek().copied().unwrap_or(0);
    let chosen: Vec<_> = places.map(|place| (place - first) as u32).collect();
    children.at(ELEMENTS).read(first..chosen.last().map_or(first, |&last| first + last as usize + 1), Some(&chosen))
}

pub(super) fn read(children: &Children, ty: Type, rows: Range<usize>, selection: Option<&[u32]>) -> ArrayRef {
    let spans = spans(children, rows.clone(), selection);
    let elements = read_elements(children, spans.iter().flatten().flat_map(Range::clone));
    let lengths = spans.iter().map(|span| span.as_ref().map(Range::len));
    join(ty, lengths, &children.at(SHAPES).read(rows, selection), &elements)
}

pub(super) fn get(children: &Children, ty: Type, row: usize) -> Value {
    let Some(span) = spans(children, row..row + 1, None).pop().flatten() else { return Value::Null };
    let shape = if let Value::Bytes(bytes) = children.at(SHAPES).get(row) { Some(bytes) } else { None };
    array(ty, shape.as_deref(), span.map(|place| children.at(ELEMENTS).get(place)).collect())
}

/// `elements` are those of just these arrays.
pub fn join(
    ty: Type,
    lengths: impl Iterator<Item = Option<usize>>,
    shapes: &ArrayRef,
    elements: &ArrayRef,
) -> ArrayRef {
    let (mut arrays, mut end) = (ColumnBuilder::with_capacity(ty.base(), shapes.len()), 0);
    let stored = element_type(ty).base();
    for (length, shape) in lengths.zip(shapes.as_binary_view()) {
        let value = length.map_or(Value::Null, |length| {
            end += length;
            array(ty, shape, (end - length..end).map(|place| value_at(elements, stored, place)).collect())
        });
        if arrays.push(&value).is_err() {
            arrays.push_null();
        }
    }
    arrays.finish()
}

fn array(ty: Type, shape: Option<&[u8]>, values: Vec<Value>) -> Value {
    let shape = shape_of(shape, ty, values.len());
    shape.map_or(Value::Null, |(element, dims)| Array { element, dims, values }.into())
}
