//! `date_trunc` and `date_bin`.

use fulmar_types::datetime::{MICROS_PER_SECOND, check_timestamp, timestamp_is_finite};
use fulmar_types::{Error, Interval, Result, SqlState, TimeZone, Type, Value};

use super::Field;
use crate::errors::field_overflow;
use crate::registry::Registry;
use crate::vector::datetime as kernels;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "date_trunc(text, timestamp) -> timestamp", c, |unit: &str, at: i64| {
        truncate(unit, at, c.types[1], &TimeZone::UTC)
    })
    .kernel(kernels::truncate);
    scalar!(r, "date_trunc(text, timestamptz) -> timestamptz", c, |unit: &str, at: i64| {
        truncate(unit, at, c.types[1], c.zone())
    })
    .stable()
    .kernel(kernels::truncate);
    scalar!(r, "date_trunc(text, timestamptz, text) -> timestamptz", c, |unit: &str, at: i64, zone: &str| {
        truncate(unit, at, c.types[1], &super::operators::zone_named(zone)?)
    });
    scalar!(r, "date_trunc(text, interval) -> interval", |unit: &str, span: Interval| truncate_interval(unit, span));
    scalar!(
        r,
        "date_bin(interval, T, T) -> T for T in timestamp timestamptz",
        |stride: Interval, at: i64, origin: i64| {
            if !timestamp_is_finite(at) {
                return Ok(Value::Timestamp(at));
            }
            if !timestamp_is_finite(origin) {
                return Err(field_overflow("origin out of range"));
            }
            let start =
                bin(bin_stride(stride)?, at, origin).ok_or_else(|| Error::out_of_range(Type::Interval(None)))?;
            check_timestamp(start).map(Value::Timestamp)
        }
    )
    .kernel(kernels::bin);
}

fn truncate(unit: &str, at: i64, ty: Type, zone: &TimeZone) -> Result<Value> {
    let field = Field::parse(unit, Field::ZoneMinute, ty)?;
    let cut = |local| field.truncate(local).ok_or_else(|| Field::unsupported(unit, ty));
    if !timestamp_is_finite(at) {
        return cut(0).map(|_| Value::Timestamp(at));
    }
    let offset = i64::from(zone.offset_at(at)) * MICROS_PER_SECOND;
    let local = cut(at + offset)?;
    // Within a day the offset stays, so that each of two repeated hours keeps its own start.
    let offset = if field < Field::Day { offset } else { i64::from(zone.offset_of_local(local)) * MICROS_PER_SECOND };
    check_timestamp(local - offset).map(Value::Timestamp)
}

fn truncate_interval(unit: &str, span: Interval) -> Result<Interval> {
    let field = Field::parse(unit, Field::ZoneMinute, Type::Interval(None))?;
    let months = |unit: i32| Interval::new(span.months - span.months % unit, 0, 0);
    let cut = match (field, field.micros()) {
        (Field::Day, _) => Interval { micros: 0, ..span },
        (_, Some(unit)) => Interval { micros: span.micros - span.micros % unit, ..span },
        (Field::Month, _) => months(1),
        (Field::Quarter, _) => months(3),
        (Field::Year, _) => months(12),
        (Field::Decade, _) => months(120),
        (Field::Century, _) => months(1200),
        (Field::Millennium, _) => months(12_000),
        _ => return Err(Field::unsupported(unit, Type::Interval(None))),
    };
    Ok(if span.is_finite() { cut } else { span })
}

/// A stride's length in microseconds.
pub(crate) fn bin_stride(stride: Interval) -> Result<i64> {
    if !stride.is_finite() {
        return Err(field_overflow("timestamps cannot be binned into infinite intervals"));
    }
    if stride.months != 0 {
        let message = "timestamps cannot be binned into intervals containing months or years";
        return Err(Error::new(SqlState::FeatureNotSupported, message));
    }
    match i64::try_from(stride.span()).map_err(|_| Error::out_of_range(Type::Interval(None)))? {
        ..=0 => Err(field_overflow("stride must be greater than zero")),
        micros => Ok(micros),
    }
}

#[inline]
pub(crate) fn bin(stride: i64, at: i64, origin: i64) -> Option<i64> {
    at.checked_sub(at.checked_sub(origin)?.rem_euclid(stride))
}
