//! Arrays that Arrow's own kernels can group, join and sort on.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::encode_rows;
use crate::column::views::Views;
use crate::value::normal_float;
use crate::{Result, Type, canonical};

/// The type of [`comparable`]'s result, or `None` if that is just the canonical array.
pub fn comparable_type(ty: Type) -> Option<DataType> {
    match ty {
        Type::Float4 | Type::Float8 => Some(ty.arrow()),
        Type::Numeric(_) if ty.fixed_decimal().is_some() => None,
        Type::Numeric(_) | Type::Interval(_) | Type::Char(None) => Some(DataType::BinaryView),
        _ => ty.is_nested().then_some(DataType::BinaryView),
    }
}

/// An array with the same nulls whose plain equality, hash and order are SQL's for `array`, which may be loose.
pub fn comparable(array: &ArrayRef, ty: Type) -> Result<ArrayRef> {
    const NAN: f32 = f32::from_bits(0x7fc0 << 16);
    Ok(match comparable_type(ty) {
        None => canonical(array, ty)?,
        Some(DataType::Float32) => {
            let normal = |value: f32| if value.is_nan() { NAN } else { value + 0.0 };
            Arc::new(canonical(array, ty)?.as_primitive::<Float32Type>().unary::<_, Float32Type>(normal))
        }
        Some(DataType::Float64) => {
            Arc::new(canonical(array, ty)?.as_primitive::<Float64Type>().unary::<_, Float64Type>(normal_float))
        }
        Some(_) => {
            let mut views = Views::with_capacity(array.len());
            encode_rows(&[(array, ty)]).iter().try_for_each(|key| views.push(key))?;
            Arc::new(views.finish(array.logical_nulls()))
        }
    })
}
