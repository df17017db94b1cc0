//! Kernels for casts among numbers, and among dates and timestamps.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_buffer::NullBuffer;
use fulmar_types::{Type, canonical};

use super::decimal::{Fixed, Mantissas};
use super::lanes::{Lanes, Native, try_map, widened};
use super::{Datum, Kernel, any_null, datetime};

pub(super) fn kernel(from: Type, to: Type) -> Option<Kernel> {
    let run: fn(&Datum, Type, Option<NullBuffer>) -> Option<ArrayRef> = match (from.base(), to) {
        (Type::Int2 | Type::Int4 | Type::Int8, Type::Numeric(_)) => {
            |input, to, nulls| to_numeric(Fixed::whole(widened(input)?), to, nulls)
        }
        (Type::Int2 | Type::Int4 | Type::Int8, _) if to.is_integer() || to.is_float() => {
            |input, to, nulls| from_integers(&widened(input)?, to, nulls)
        }
        (Type::Bool, Type::Int4) => |input, _, nulls| {
            Some(i32::array(input.as_array()?.as_boolean().values().iter().map(i32::from).collect(), nulls))
        },
        (Type::Float4, Type::Float8) => {
            |input, _, nulls| convert(&f32::lanes(input)?, nulls, |x| (f64::from(x), false))
        }
        (Type::Numeric(_), Type::Numeric(_)) => |input, to, nulls| to_numeric(Fixed::of(input)?, to, nulls),
        (Type::Numeric(_), Type::Float8) => |input, _, nulls| {
            let Fixed { mantissas: Mantissas::Narrow(values), scale } = Fixed::of(input)? else { return None };
            scaled_floats(&values, scale, nulls)
        },
        (Type::Numeric(_), _) if to.is_integer() => {
            |input, to, nulls| from_integers(Fixed::of(input)?.rescale(0)?.mantissas.finite_narrow()?, to, nulls)
        }
        (
            Type::Date | Type::Timestamp(_) | Type::Timestamptz(_),
            Type::Date | Type::Timestamp(None) | Type::Timestamptz(None),
        ) => {
            return Some(Box::new(move |args, context| datetime::cast(&args[0], from, to, context)));
        }
        _ => return None,
    };
    Some(Box::new(move |args, _| run(&args[0], to, any_null(args))))
}

fn convert<T: Native, R: Native>(
    input: &Lanes<T>,
    nulls: Option<NullBuffer>,
    f: impl Fn(T) -> (R, bool) + Copy,
) -> Option<ArrayRef> {
    Some(R::array(try_map(input, nulls.as_ref(), f)?, nulls))
}

fn from_integers(values: &Lanes<i64>, to: Type, nulls: Option<NullBuffer>) -> Option<ArrayRef> {
    match (to, values) {
        (Type::Int2, _) => convert(values, nulls, |n| (n as i16, i64::from(n as i16) != n)),
        (Type::Int4, _) => convert(values, nulls, |n| (n as i32, i64::from(n as i32) != n)),
        (Type::Int8, Lanes::Each(values)) => Some(i64::array(values.clone(), nulls)),
        (Type::Float4, _) => convert(values, nulls, |n| (n as f32, false)),
        (Type::Float8, _) => convert(values, nulls, |n| (n as f64, false)),
        _ => None,
    }
}

fn to_numeric(fixed: Fixed, to: Type, nulls: Option<NullBuffer>) -> Option<ArrayRef> {
    if to == Type::Numeric(None) {
        return fixed.into_array(nulls);
    }
    let (precision, scale) = to.fixed_decimal()?;
    let fixed = fixed.rescale(scale.into())?;
    let Lanes::Each(values) = fixed.mantissas.wide() else { return None };
    let limit = 10_u128.pow(precision.into());
    values.iter().all(|n| n.unsigned_abs() < limit).then(|| canonical(&fixed.into_array(nulls)?, to).ok())?
}

/// One division rounds correctly as long as both of its operands are exact.
pub(super) fn scaled_floats(mantissas: &Lanes<i64>, scale: u32, nulls: Option<NullBuffer>) -> Option<ArrayRef> {
    let divisor = 10_i64.checked_pow(scale)? as f64;
    convert(mantissas, nulls, |n| (n as f64 / divisor, n.unsigned_abs() > 1 << f64::MANTISSA_DIGITS))
}
