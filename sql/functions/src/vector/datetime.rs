//! Kernels for dates and timestamps. They leave the infinities and the ends of the range to the scalar definitions.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::{NullBuffer, ScalarBuffer};
use fulmar_types::datetime::{MICROS_PER_DAY, MICROS_PER_SECOND, UNIX_EPOCH_MICROS, split_timestamp};
use fulmar_types::{TimeZone, Type, Value};

use super::arithmetic::checked;
use super::decimal::Fixed;
use super::lanes::{Lanes, Native, try_map};
use super::{Datum, Kernel, any_null};
use crate::scalar::datetime::{self, Field};
use crate::{Context, Expr};

/// From about AD 1 to AD 10,000: far enough from the limits for any truncation or change of zone.
const ORDINARY_DAYS: Range<i32> = -730_000..2_900_000;
const ORDINARY: Range<i64> = ORDINARY_DAYS.start as i64 * MICROS_PER_DAY..ORDINARY_DAYS.end as i64 * MICROS_PER_DAY;

/// Maps timestamps, if they are all ordinary.
fn map_ordinary<R: Native>(
    input: &Lanes<i64>,
    nulls: Option<&NullBuffer>,
    f: impl Fn(i64) -> R + Copy,
) -> Option<ScalarBuffer<R>> {
    try_map(input, nulls, move |at| (f(at.clamp(ORDINARY.start, ORDINARY.end)), !ORDINARY.contains(&at)))
}

/// The zone whose calendar a type's values are read in.
fn zone_of(ty: Type, context: &Context) -> TimeZone {
    if matches!(ty, Type::Timestamptz(_)) { context.style.zone.clone() } else { TimeZone::UTC }
}

fn fixed_offset(zone: &TimeZone) -> Option<i64> {
    zone.fixed_offset().map(|seconds| i64::from(seconds) * MICROS_PER_SECOND)
}

/// Dates or timestamps as local timestamps.
fn local(datum: &Datum, ty: Type, context: &Context) -> Option<Lanes<i64>> {
    let (nulls, zone) = (datum.as_array()?.nulls(), zone_of(ty, context));
    let values = match fixed_offset(&zone) {
        _ if ty == Type::Date => try_map(&i32::lanes(datum)?, nulls, |days| {
            (i64::from(days).wrapping_mul(MICROS_PER_DAY), !ORDINARY_DAYS.contains(&days))
        }),
        Some(0) => return i64::lanes(datum),
        Some(offset) => map_ordinary(&i64::lanes(datum)?, nulls, |at| at + offset),
        None => map_ordinary(&i64::lanes(datum)?, nulls, |at| at + i64::from(zone.offset_at(at)) * MICROS_PER_SECOND),
    };
    values.map(Lanes::Each)
}

/// A cast among date, timestamp and timestamptz.
pub(super) fn cast(datum: &Datum, from: Type, to: Type, context: &Context) -> Option<ArrayRef> {
    let (nulls, offset) = (datum.as_array()?.nulls(), fixed_offset(&zone_of(to, context))?);
    let local = local(datum, from, context)?;
    Some(match to {
        Type::Date => i32::array(map_ordinary(&local, nulls, |at| split_timestamp(at).0)?, nulls.cloned()),
        _ => i64::array(map_ordinary(&local, nulls, |at| at - offset)?, nulls.cloned()),
    })
}

/// A field of each value, as mantissas and their scale.
fn fields(field: Field, datum: &Datum, ty: Type, context: &Context) -> Option<(Lanes<i64>, u32)> {
    let nulls = datum.as_array()?.nulls();
    let (values, scale) = match (field, ty) {
        (_, Type::Date) => {
            let (days, _) = (i32::lanes(datum)?, field.of_date(0)?);
            let of = |field: Field, days| (field.of_date(days).unwrap_or(0), !ORDINARY_DAYS.contains(&days));
            // With the field known, the compiler drops the rest of the calendar.
            let values = match field {
                Field::Year => try_map(&days, nulls, |days| of(Field::Year, days)),
                _ => try_map(&days, nulls, |days| of(field, days)),
            };
            (values, 0)
        }
        (_, Type::Time(_) | Type::Interval(_)) => return None,
        (Field::Epoch, _) => (map_ordinary(&i64::lanes(datum)?, nulls, |at| at - UNIX_EPOCH_MICROS), 6),
        _ => match (local(datum, ty, context)?, field.of_time(0)) {
            (local, Some((_, scale))) => {
                (map_ordinary(&local, nulls, |at| field.of_time(split_timestamp(at).1).map_or(0, |(n, _)| n)), scale)
            }
            (local, None) => {
                field.of_date(0)?;
                (map_ordinary(&local, nulls, |at| field.of_date(split_timestamp(at).0).unwrap_or(0)), 0)
            }
        },
    };
    Some((Lanes::Each(values?), scale.into()))
}

pub(crate) fn extract(args: &[Expr]) -> Option<Kernel> {
    let (field, ty) = (Field::constant(&args[0])?, args[1].ty);
    Some(Box::new(move |args, context| {
        let (values, scale) = fields(field, &args[1], ty, context)?;
        Fixed { scale, ..Fixed::whole(values) }.into_array(any_null(args))
    }))
}

pub(crate) fn date_part(args: &[Expr]) -> Option<Kernel> {
    let (field, ty) = (Field::constant(&args[0])?, args[1].ty);
    Some(Box::new(move |args, context| {
        let (values, scale) = fields(field, &args[1], ty, context)?;
        super::cast::scaled_floats(&values, scale, any_null(args))
    }))
}

pub(crate) fn truncate(args: &[Expr]) -> Option<Kernel> {
    let (field, ty) = (Field::constant(&args[0]).filter(|field| field.truncate(0).is_some())?, args[1].ty);
    Some(Box::new(move |args, context| {
        let (offset, nulls) = (fixed_offset(&zone_of(ty, context))?, any_null(args));
        let cut = |at| field.truncate(at + offset).unwrap_or(0) - offset;
        Some(i64::array(map_ordinary(&i64::lanes(&args[1])?, nulls.as_ref(), cut)?, nulls))
    }))
}

pub(crate) fn bin(args: &[Expr]) -> Option<Kernel> {
    let &Value::Interval(stride) = args[0].as_literal()? else { return None };
    let stride = datetime::bin_stride(stride).ok().filter(|stride| *stride <= -ORDINARY.start)?;
    let origin = args[2].as_literal()?.physical_int().filter(|origin| ORDINARY.contains(origin))?;
    Some(Box::new(move |args, _| {
        let (start, nulls) = (|at| datetime::bin(stride, at, origin).unwrap_or(0), any_null(args));
        Some(i64::array(map_ordinary(&i64::lanes(&args[1])?, nulls.as_ref(), start)?, nulls))
    }))
}

/// Adds `sign` times a constant interval that has one length wherever it starts.
pub(crate) fn shift(sign: i64, args: &[Expr]) -> Option<Kernel> {
    const MAX_DAYS: u32 = 100_000;
    let (ty, &Value::Interval(by)) = (args[0].ty, args[1].as_literal()?) else { return None };
    if by.months != 0 || by.days.unsigned_abs().max((by.micros / MICROS_PER_DAY).unsigned_abs() as u32) > MAX_DAYS {
        return None;
    }
    let micros = sign * by.span() as i64;
    Some(Box::new(move |args, context| {
        if by.days != 0 {
            fixed_offset(&zone_of(ty, context))?;
        }
        let start = if ty == Type::Date { local(&args[0], ty, context) } else { i64::lanes(&args[0]) }?;
        let nulls = any_null(args);
        Some(i64::array(map_ordinary(&start, nulls.as_ref(), |at| at + micros)?, nulls))
    }))
}

pub(crate) fn add_days(sign: i32) -> Option<Kernel> {
    Some(Box::new(move |args, _| {
        checked(args, |date: i32, days| {
            let moved = date.wrapping_add(days.wrapping_mul(sign));
            (moved, !ORDINARY_DAYS.contains(&date) | !ORDINARY_DAYS.contains(&moved))
        })
    }))
}

pub(crate) fn days_between(_: &[Expr]) -> Option<Kernel> {
    Some(Box::new(|args, _| {
        checked(args, |end: i32, start| {
            (end.wrapping_sub(start), !ORDINARY_DAYS.contains(&end) | !ORDINARY_DAYS.contains(&start))
        })
    }))
}
