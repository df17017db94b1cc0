//! Puts the arms of a CASE or COALESCE together.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use fulmar_types::{Error, Numeric, Result, Type, Value, array_of, canonical};

use super::decimal::{Fixed, Mantissas};
use super::lanes::{Lanes, Native, overwrite};
use super::{Datum, filled};

/// Values, and the rows that take them.
type Arm = (Datum, BooleanBuffer);

/// Every row is in exactly one arm.
pub(super) fn blend(mut arms: Vec<Arm>, ty: Type, rows: usize) -> Result<Datum> {
    if let Some(only) = arms.iter().position(|(_, taken)| taken.count_set_bits() == rows) {
        return Ok(arms.swap_remove(only).0);
    }
    arms.retain(|(datum, taken)| !datum.is_null_scalar() && taken.count_set_bits() > 0);
    if arms.is_empty() {
        return Ok(Datum::Scalar(Value::Null));
    }
    let valid = union(&arms, |datum| datum.validity(rows));
    let nulls = Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0);
    let blended = match (ty, ty.arrow()) {
        (Type::Numeric(_), _) => numerics(&arms, nulls.clone()),
        (_, DataType::Int16) => natives::<i16>(&arms, nulls.clone()),
        (_, DataType::Int32) => natives::<i32>(&arms, nulls.clone()),
        (_, DataType::Int64) => natives::<i64>(&arms, nulls.clone()),
        (_, DataType::Float32) => natives::<f32>(&arms, nulls.clone()),
        (_, DataType::Float64) => natives::<f64>(&arms, nulls.clone()),
        (_, DataType::Boolean) => {
            let truths = union(&arms, |datum| match datum {
                Datum::Scalar(value) => filled(*value == Value::Bool(true), rows),
                Datum::Array(array) => array.as_boolean().values().clone(),
            });
            Some(Arc::new(BooleanArray::new(truths, nulls.clone())) as ArrayRef)
        }
        _ => None,
    };
    blended.map_or_else(|| interleave(&arms, ty, rows), Ok).map(Datum::Array)
}

/// Each arm's bits, in its own rows.
fn union(arms: &[Arm], bits: impl Fn(&Datum) -> BooleanBuffer) -> BooleanBuffer {
    arms.iter().fold(filled(false, arms[0].1.len()), |all, (datum, taken)| &all | &(&bits(datum) & taken))
}

fn merge<T: ArrowNativeType>(arms: &[Arm], lanes: impl Fn(usize) -> Option<Lanes<T>>) -> Option<ScalarBuffer<T>> {
    let mut values = match lanes(0)? {
        Lanes::Same(value) => vec![value; arms[0].1.len()],
        Lanes::Each(values) => values.to_vec(),
    };
    for (arm, (_, taken)) in arms.iter().enumerate().skip(1) {
        overwrite(&mut values, taken, &lanes(arm)?);
    }
    Some(values.into())
}

fn natives<T: Native>(arms: &[Arm], nulls: Option<NullBuffer>) -> Option<ArrayRef> {
    Some(T::array(merge(arms, |arm| T::lanes(&arms[arm].0))?, nulls))
}

fn numerics(arms: &[Arm], nulls: Option<NullBuffer>) -> Option<ArrayRef> {
    let fixed = arms.iter().map(|(datum, _)| Fixed::of(datum)).collect::<Option<Vec<_>>>()?;
    let narrow = |arm: usize| if let Mantissas::Narrow(lanes) = &fixed[arm].mantissas { Some(lanes) } else { None };
    let scale = fixed[0].scale;
    if fixed.iter().all(|arm| arm.scale == scale) {
        let mantissas = match merge(arms, |arm| narrow(arm).cloned()) {
            Some(values) => Mantissas::Narrow(Lanes::Each(values)),
            None => Mantissas::Wide(Lanes::Each(merge(arms, |arm| Some(fixed[arm].mantissas.wide()))?)),
        };
        return Fixed { mantissas, scale }.into_array(nulls);
    }
    // Each value keeps its own scale, which only the byte form can say.
    let views = merge(arms, |arm| {
        let Fixed { mantissas, scale } = &fixed[arm];
        Some(mantissas.finite_narrow()?.map(|mantissa| Numeric::inline_view(mantissa, *scale as u16)))
    })?;
    // SAFETY: every view is from `inline_view`, so it holds its twelve bytes itself and names no buffer.
    Some(Arc::new(unsafe { BinaryViewArray::new_unchecked(views, Vec::new(), nulls) }))
}

fn interleave(arms: &[Arm], ty: Type, rows: usize) -> Result<ArrayRef> {
    let mut sources = Vec::with_capacity(arms.len() + 1);
    let mut picks = vec![(arms.len(), 0); rows];
    for (arm, (datum, taken)) in arms.iter().enumerate() {
        let (source, stride) = match datum {
            Datum::Scalar(value) => (array_of(ty, [value])?, 0),
            Datum::Array(array) => (canonical(array, ty)?, 1),
        };
        sources.push(source);
        taken.set_indices().for_each(|row| picks[row] = (arm, row * stride));
    }
    sources.push(array_of(ty, [&Value::Null])?);
    let sources: Vec<&dyn Array> = sources.iter().map(AsRef::as_ref).collect();
    arrow_select::interleave::interleave(&sources, &picks).map_err(Error::internal)
}
