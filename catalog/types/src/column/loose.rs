//! Moves between canonical and loose arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type, UInt32Type};
use arrow_array::{Array, ArrayRef, Decimal64Array, Decimal128Array, DictionaryArray, StringViewArray, new_null_array};
use arrow_schema::{DECIMAL64_MAX_PRECISION, DataType};

use super::views::inline_numerics;
use crate::numeric::power_of_ten;
use crate::{ColumnBuilder, Error, Numeric, Result, Type, value_at};

/// The canonical array for a canonical or loose one. A numeric is rounded to, and must fit, a fixed `ty`.
pub fn canonical(array: &ArrayRef, ty: Type) -> Result<ArrayRef> {
    let target = ty.arrow();
    match array.data_type() {
        own if *own == target => Ok(array.clone()),
        DataType::Null => Ok(new_null_array(&target, array.len())),
        DataType::Dictionary(..) if target == DataType::Utf8View => {
            Ok(Arc::new(unpack(array.as_dictionary::<UInt32Type>())))
        }
        DataType::Decimal64(..) | DataType::Decimal128(..) | DataType::BinaryView if matches!(ty, Type::Numeric(_)) => {
            if let Some(converted) = convert_exactly(array, ty) {
                return Ok(converted);
            }
            let mut builder = ColumnBuilder::with_capacity(ty, array.len());
            (0..array.len()).try_for_each(|row| builder.push(&value_at(array, ty, row)))?;
            Ok(builder.finish())
        }
        own => Err(Error::internal(format!("an array of {own} cannot hold type {ty}"))),
    }
}

fn unpack(dictionary: &DictionaryArray<UInt32Type>) -> StringViewArray {
    let values = dictionary.values().as_string_view();
    let entries = &values.views()[..];
    // The key under a null may be anything.
    let views = dictionary.keys().values().iter().map(|&key| entries.get(key as usize).copied().unwrap_or(0)).collect();
    // SAFETY: every view is empty or comes from a valid array of strings over the same buffers.
    unsafe { StringViewArray::new_unchecked(views, values.data_buffers().to_vec(), dictionary.logical_nulls()) }
}

/// Converts a decimal array in bulk, unless a value would need rounding, is NaN or does not fit.
fn convert_exactly(array: &ArrayRef, ty: Type) -> Option<ArrayRef> {
    let nulls = array.nulls().cloned();
    let (narrow, scale) = match *array.data_type() {
        DataType::Decimal64(_, scale) => (array.as_primitive::<Decimal64Type>().values().clone(), scale),
        DataType::Decimal128(_, scale) => {
            let wide = array.as_primitive::<Decimal128Type>().values();
            let fits = wide.iter().fold(true, |fits, &mantissa| fits & (i128::from(mantissa as i64) == mantissa));
            (fits.then(|| wide.iter().map(|&mantissa| mantissa as i64).collect())?, scale)
        }
        _ => return None,
    };
    // The union of the magnitudes' bits is at least the greatest of them, and has the top bits set by a NaN.
    let bound = narrow.iter().fold(0, |bits, mantissa| bits | mantissa.unsigned_abs());
    if bound >= i64::MAX as u64 {
        return None;
    }
    if ty == Type::Numeric(None) {
        return Some(Arc::new(inline_numerics(&narrow, scale as u16, nulls)));
    }
    let (precision, _) = ty.fixed_decimal().filter(|&(_, target)| target as i8 == scale)?;
    if i128::from(bound) >= power_of_ten(precision.into())? {
        return None;
    }
    Some(if precision <= DECIMAL64_MAX_PRECISION {
        Arc::new(Decimal64Array::new(narrow, nulls).with_data_type(ty.arrow()))
    } else {
        let wide = narrow.iter().map(|&mantissa| i128::from(mantissa)).collect();
        Arc::new(Decimal128Array::new(wide, nulls).with_data_type(ty.arrow()))
    })
}

/// A numeric array in byte form as a `Decimal64`, if its values are finite, share one scale and have at most 18 digits.
pub fn fixed_decimals(array: &ArrayRef) -> Option<ArrayRef> {
    const LIMIT: u64 = 10u64.pow(DECIMAL64_MAX_PRECISION as u32);
    let (views, nulls) = (&array.as_binary_view_opt()?.views()[..], array.nulls());
    let first = nulls.map_or(views.first(), |nulls| nulls.valid_indices().next().map(|row| &views[row]));
    let (_, scale) = first.map_or(Some((0, 0)), |&view| Numeric::from_inline_view(view))?;
    if scale > DECIMAL64_MAX_PRECISION.into() {
        return None;
    }
    let header = Numeric::inline_view(0, scale) as u64;
    let mantissa = |view: u128| (view >> 64) as i64;
    let fits = |view: u128| (view as u64 == header) & (mantissa(view).unsigned_abs() < LIMIT);
    let mut misfits = 0;
    let keep_if_fits = |&view: &u128| {
        misfits += usize::from(!fits(view));
        if fits(view) { mantissa(view) } else { 0 }
    };
    let mantissas: Vec<i64> = views.iter().map(keep_if_fits).collect();
    if misfits > 0 && !nulls?.valid_indices().all(|row| fits(views[row])) {
        return None;
    }
    let data_type = DataType::Decimal64(DECIMAL64_MAX_PRECISION, scale as i8);
    Some(Arc::new(Decimal64Array::new(mantissas.into(), nulls.cloned()).with_data_type(data_type)))
}
