//! Kernels for comparisons.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryViewType, ByteViewType, StringViewType};
use arrow_array::{Array, BooleanArray, GenericByteViewArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer};
use arrow_schema::DataType;
use fulmar_types::{CompareOp, Type, Value};

use super::decimal::{self, Pair};
use super::lanes::{Lanes, Native, test_both, test_each};
use super::{Datum, Kernel, any_null, filled};

/// A view holds a string of up to this many bytes itself, padded with zeros.
pub(super) const INLINE_BYTES: usize = 12;

pub(super) fn kernel(op: CompareOp, ty: Type) -> Kernel {
    Box::new(move |args, _| Some(Arc::new(BooleanArray::new(compare(op, ty, &args[0], &args[1])?, any_null(args)))))
}

pub(super) fn same_kernel(ty: Type) -> Kernel {
    Box::new(move |args, _| {
        let equal = compare(CompareOp::Eq, ty, &args[0], &args[1])?;
        let (left, right) = (args[0].validity(equal.len()), args[1].validity(equal.len()));
        Some(Arc::new(BooleanArray::new(&(&equal & &(&left & &right)) | &!&(&left | &right), None)))
    })
}

/// The comparison in each row, nulls aside.
pub(super) fn compare(op: CompareOp, ty: Type, left: &Datum, right: &Datum) -> Option<BooleanBuffer> {
    // Every order here is total, so equality and less-than give all six operators.
    let less = !matches!(op, CompareOp::Eq | CompareOp::NotEq);
    let (left, right) = if matches!(op, CompareOp::Gt | CompareOp::LtEq) { (right, left) } else { (left, right) };
    let bits = match (ty, ty.arrow()) {
        (Type::Numeric(_), _) => match decimal::aligned(left, right)? {
            Pair::Narrow(left, right) => ordered(less, &left, &right),
            Pair::Wide(left, right) => ordered(less, &left, &right),
        },
        _ if ty.is_nested() => None,
        (_, DataType::Int16) => ordered(less, &i16::lanes(left)?, &i16::lanes(right)?),
        (_, DataType::Int32) => ordered(less, &i32::lanes(left)?, &i32::lanes(right)?),
        (_, DataType::Int64) => ordered(less, &i64::lanes(left)?, &i64::lanes(right)?),
        (_, DataType::Float32) => floats(less, &f32::lanes(left)?.map(f64::from), &f32::lanes(right)?.map(f64::from)),
        (_, DataType::Float64) => floats(less, &f64::lanes(left)?, &f64::lanes(right)?),
        (_, DataType::Utf8View) => bytes::<StringViewType>(less, left, right),
        (_, DataType::BinaryView) => bytes::<BinaryViewType>(less, left, right),
        (_, DataType::Boolean) => booleans(less, left, right),
        _ => None,
    }?;
    Some(if matches!(op, CompareOp::NotEq | CompareOp::LtEq | CompareOp::GtEq) { !&bits } else { bits })
}

fn ordered<T: ArrowNativeType>(less: bool, left: &Lanes<T>, right: &Lanes<T>) -> Option<BooleanBuffer> {
    if less { test_both(left, right, |a, b| a < b) } else { test_both(left, right, |a, b| a == b) }
}

/// NaN equals itself and follows every number.
fn floats(less: bool, left: &Lanes<f64>, right: &Lanes<f64>) -> Option<BooleanBuffer> {
    if less {
        test_both(left, right, |a, b| (a < b) | (!a.is_nan() & b.is_nan()))
    } else {
        test_both(left, right, |a, b| (a == b) | (a.is_nan() & b.is_nan()))
    }
}

fn booleans(less: bool, left: &Datum, right: &Datum) -> Option<BooleanBuffer> {
    let rows = left.as_array().or(right.as_array())?.len();
    let bits = |datum: &Datum| match datum {
        Datum::Scalar(value) => filled(*value == Value::Bool(true), rows),
        Datum::Array(array) => array.as_boolean().values().clone(),
    };
    Some(if less { &!&bits(left) & &bits(right) } else { !&(&bits(left) ^ &bits(right)) })
}

pub(super) fn bytes_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Text(text) => Some(text.as_bytes()),
        Value::Bytes(bytes) => Some(bytes),
        Value::Uuid(bytes) => Some(bytes),
        _ => None,
    }
}

fn bytes<T: ByteViewType>(less: bool, left: &Datum, right: &Datum) -> Option<BooleanBuffer> {
    fn at<T: ByteViewType>(array: &GenericByteViewArray<T>, row: usize) -> &[u8] {
        array.value(row).as_ref()
    }
    match (left, right) {
        (Datum::Array(left), Datum::Array(right)) => {
            let (left, right) = (left.as_byte_view_opt::<T>()?, right.as_byte_view_opt::<T>()?);
            Some(BooleanBuffer::collect_bool(left.len(), |row| {
                if less { at(left, row) < at(right, row) } else { at(left, row) == at(right, row) }
            }))
        }
        (Datum::Array(array), Datum::Scalar(value)) | (Datum::Scalar(value), Datum::Array(array)) => {
            let (array, constant) = (array.as_byte_view_opt::<T>()?, bytes_of(value)?);
            Some(match left {
                _ if !less => equals(array, constant),
                Datum::Array(_) => BooleanBuffer::collect_bool(array.len(), |row| at(array, row) < constant),
                Datum::Scalar(_) => BooleanBuffer::collect_bool(array.len(), |row| constant < at(array, row)),
            })
        }
        (Datum::Scalar(_), Datum::Scalar(_)) => None,
    }
}

/// A view begins with the length and the first bytes, which settle most rows without a look at the data.
fn equals<T: ByteViewType>(array: &GenericByteViewArray<T>, constant: &[u8]) -> BooleanBuffer {
    let inline = constant.len().min(INLINE_BYTES);
    let mut wanted = [0; 16];
    wanted[..4].copy_from_slice(&(constant.len() as u32).to_le_bytes());
    wanted[4..4 + inline].copy_from_slice(&constant[..inline]);
    let wanted = u128::from_le_bytes(wanted);
    if constant.len() <= INLINE_BYTES {
        return test_each(array.views(), |view| view == wanted);
    }
    BooleanBuffer::collect_bool(array.len(), |row| {
        array.views()[row] as u64 == wanted as u64 && AsRef::<[u8]>::as_ref(array.value(row)) == constant
    })
}
