//! Writes the values of an array in their wire forms, with the array's type looked up once.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Float64Type, Int32Type, Int64Type, UInt32Type};
use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::reader::int_value;
use crate::text_io::{float, integer, write_string};
use crate::{Numeric, Style, Type, Value, value_at, write_binary, write_text};

/// Takes a canonical or a loose array. Ask `is_null` before writing a row.
pub struct ColumnWriter {
    ty: Type,
    values: Values,
    nulls: Option<NullBuffer>,
}

enum Values {
    Int32(ScalarBuffer<i32>),
    Int64(ScalarBuffer<i64>),
    Float64(ScalarBuffer<f64>),
    Decimal64(ScalarBuffer<i64>, u16),
    Strings(StringViewArray),
    Dictionary(ScalarBuffer<u32>, StringViewArray),
    Other(ArrayRef),
}

impl ColumnWriter {
    pub fn new(array: &ArrayRef, ty: Type) -> Self {
        let values = match *array.data_type() {
            // Its binary form is more than its text.
            _ if ty == Type::JsonPath => Values::Other(array.clone()),
            DataType::Int32 => Values::Int32(array.as_primitive::<Int32Type>().values().clone()),
            DataType::Int64 => Values::Int64(array.as_primitive::<Int64Type>().values().clone()),
            DataType::Float64 => Values::Float64(array.as_primitive::<Float64Type>().values().clone()),
            DataType::Decimal64(_, scale) => {
                Values::Decimal64(array.as_primitive::<Decimal64Type>().values().clone(), scale as u16)
            }
            DataType::Utf8View => Values::Strings(array.as_string_view().clone()),
            DataType::Dictionary(..) => {
                let dictionary = array.as_dictionary::<UInt32Type>();
                Values::Dictionary(dictionary.keys().values().clone(), dictionary.values().as_string_view().clone())
            }
            _ => Values::Other(array.clone()),
        };
        Self { ty, values, nulls: array.logical_nulls() }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline]
    pub fn write_text(&self, row: usize, style: &Style, out: &mut Vec<u8>) {
        let ty = self.ty;
        match &self.values {
            Values::Int32(values) if ty == Type::Int4 => integer::write(values[row].into(), out),
            Values::Int64(values) if ty == Type::Int8 => integer::write(values[row], out),
            Values::Int32(values) => write_text(&int_value(values[row].into(), ty), ty, style, out),
            Values::Int64(values) => write_text(&int_value(values[row], ty), ty, style, out),
            Values::Float64(values) => float::write(values[row], ty, style.extra_float_digits, out),
            Values::Decimal64(values, scale) => Numeric::from_decimal64(values[row], *scale).write_text(out),
            Values::Strings(values) => write_string(values.value(row), ty, out),
            Values::Dictionary(keys, values) => write_string(values.value(keys[row] as usize), ty, out),
            Values::Other(array) => write_text(&value_at(array, ty, row), ty, style, out),
        }
    }

    #[inline]
    pub fn write_binary(&self, row: usize, style: &Style, out: &mut Vec<u8>) {
        let ty = self.ty;
        match &self.values {
            Values::Int32(values) => write_binary(&int_value(values[row].into(), ty), ty, style, out),
            Values::Int64(values) => write_binary(&int_value(values[row], ty), ty, style, out),
            Values::Float64(values) => write_binary(&Value::Float(values[row]), ty, style, out),
            Values::Decimal64(values, scale) => Numeric::from_decimal64(values[row], *scale).write_wire(out),
            Values::Strings(values) => write_string(values.value(row), ty, out),
            Values::Dictionary(keys, values) => write_string(values.value(keys[row] as usize), ty, out),
            Values::Other(array) => write_binary(&value_at(array, ty, row), ty, style, out),
        }
    }
}
