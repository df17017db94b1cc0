//! Reads single values from an array, canonical or loose.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNanoType,
    UInt32Type,
};
use arrow_array::{Array, BinaryViewArray};
use arrow_schema::DataType;

use crate::{Numeric, Type, Value, decode_nested};

/// The value in `row` of a canonical or loose array of type `ty`.
///
/// # Panics
/// If the array is not one that any type has, or is too short.
pub fn value_at(array: &dyn Array, ty: Type, row: usize) -> Value {
    if array.is_null(row) {
        return Value::Null;
    }
    match *array.data_type() {
        DataType::Null => Value::Null,
        DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
        DataType::Int16 => Value::Int(array.as_primitive::<Int16Type>().value(row).into()),
        DataType::Int32 => int_value(array.as_primitive::<Int32Type>().value(row).into(), ty),
        DataType::Int64 => int_value(array.as_primitive::<Int64Type>().value(row), ty),
        DataType::Float32 => Value::Float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal64(_, scale) => {
            Value::Numeric(Numeric::from_decimal64(array.as_primitive::<Decimal64Type>().value(row), scale as u16))
        }
        DataType::Decimal128(_, scale) => {
            Value::Numeric(Numeric::from_decimal128(array.as_primitive::<Decimal128Type>().value(row), scale as u16))
        }
        DataType::Interval(_) => Value::Interval(array.as_primitive::<IntervalMonthDayNanoType>().value(row).into()),
        DataType::Utf8View => Value::Text(array.as_string_view().value(row).into()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_dictionary::<UInt32Type>();
            value_at(dictionary.values(), ty, dictionary.keys().value(row) as usize)
        }
        _ => match ty {
            Type::Numeric(_) => Value::Numeric(numeric_at(array.as_binary_view(), row)),
            Type::Uuid => Value::Uuid(array.as_binary_view().value(row).try_into().unwrap_or_default()),
            _ if ty.is_nested() => decode_nested(array.as_binary_view().value(row), ty).unwrap_or_default(),
            _ => Value::Bytes(array.as_binary_view().value(row).into()),
        },
    }
}

#[inline]
pub(crate) fn int_value(n: i64, ty: Type) -> Value {
    match ty {
        Type::Date => Value::Date(n as i32),
        Type::Time(_) => Value::Time(n),
        Type::Timestamp(_) | Type::Timestamptz(_) => Value::Timestamp(n),
        _ => Value::Int(n),
    }
}

/// The bytes under a null may be anything, and read as NaN.
#[inline]
pub(crate) fn numeric_at(array: &BinaryViewArray, row: usize) -> Numeric {
    match Numeric::from_inline_view(array.views()[row]) {
        Some((mantissa, scale)) => Numeric::from_fixed(mantissa.into(), scale),
        None => Numeric::from_bytes(array.value(row)).unwrap_or(Numeric::NAN),
    }
}
