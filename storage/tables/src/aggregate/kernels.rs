//! Folds of measures that are held as integers. Each may decline, and the general fold then does the work.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_schema::DataType;
use fulmar_state::Measure;

use super::groups::Groups;

/// Calls a function that is generic over the array's integers, or gives None.
macro_rules! on_integers {
    ($array:expr, $function:ident($($argument:expr),*)) => {
        match $array.data_type() {
            DataType::Int16 => $function($array.as_primitive::<Int16Type>(), $($argument),*),
            DataType::Int32 => $function($array.as_primitive::<Int32Type>(), $($argument),*),
            DataType::Int64 => $function($array.as_primitive::<Int64Type>(), $($argument),*),
            DataType::Decimal64(..) => $function($array.as_primitive::<Decimal64Type>(), $($argument),*),
            DataType::Decimal128(..) => $function($array.as_primitive::<Decimal128Type>(), $($argument),*),
            _ => None,
        }
    };
}

/// One value for each group, of the array's own type.
pub(super) fn fold(array: &ArrayRef, measure: Measure, groups: &Groups) -> Option<ArrayRef> {
    on_integers!(array, fold_integers(measure, groups))
}

/// The sum of the values' magnitudes, unscaled. None if they are not integers or that overflows.
pub(super) fn magnitude(array: &ArrayRef) -> Option<i128> {
    fn of<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &PrimitiveArray<T>) -> Option<i128> {
        array.iter().flatten().try_fold(0_i128, |sum, value| sum.checked_add(value.into().checked_abs()?))
    }
    on_integers!(array, of())
}

fn fold_integers<T>(array: &PrimitiveArray<T>, measure: Measure, groups: &Groups) -> Option<ArrayRef>
where
    T: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>>,
{
    match measure {
        Measure::Sum => {
            // A decimal's NaN is the greatest integer, which is beyond every precision.
            let limit = match *array.data_type() {
                DataType::Decimal64(precision, _) | DataType::Decimal128(precision, _) => 10_u128.pow(precision.into()),
                _ => u128::MAX,
            };
            let fitting = move |value: i128| (value.unsigned_abs() < limit).then_some(value);
            reduce(array, groups, |sum, term| fitting(fitting(sum)?.checked_add(fitting(term)?)?))
        }
        Measure::Min => reduce(array, groups, |a, b| Some(a.min(b))),
        Measure::Max => reduce(array, groups, |a, b| Some(a.max(b))),
        Measure::BitOr => reduce(array, groups, |a, b| Some(a | b)),
        Measure::SketchUnion | Measure::Last { .. } => None,
    }
}

#[inline]
fn reduce<T>(array: &PrimitiveArray<T>, groups: &Groups, step: impl Fn(i128, i128) -> Option<i128>) -> Option<ArrayRef>
where
    T: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>>,
{
    let (values, nulls) = (&array.values()[..], array.nulls());
    let mut folded = Vec::with_capacity(groups.len());
    let mut present = Vec::new();
    for group in groups.iter() {
        let rows = group.iter().map(|&row| row as usize).filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row)));
        let mut terms = rows.map(|row| values[row].into());
        let first = terms.next();
        folded.push(T::Native::try_from(terms.try_fold(first.unwrap_or(0), &step)?).ok()?);
        present.extend(nulls.map(|_| first.is_some()));
    }
    let folded = PrimitiveArray::<T>::new(folded.into(), nulls.map(|_| present.into()));
    Some(Arc::new(folded.with_data_type(array.data_type().clone())))
}
