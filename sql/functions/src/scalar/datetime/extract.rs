//! `extract`, which gives a numeric, and `date_part`, which gives the same as a float.

use fulmar_types::datetime::{
    MICROS_PER_DAY, MICROS_PER_SECOND, TimeTz, UNIX_EPOCH_DAYS, UNIX_EPOCH_MICROS, date_is_finite, date_to_timestamp,
    split_timestamp, timestamp_is_finite,
};
use fulmar_types::{Interval, Numeric, Result, TimeZone, Type, Value};

use super::Field;
use crate::registry::Registry;
use crate::scalar::Call;
use crate::vector::datetime as kernels;

const SECONDS_PER_DAY: i64 = 86_400;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "extract(text, T) -> numeric for T in date time timestamp interval", c, |name: &str| extract(name, c))
        .kernel(kernels::extract);
    scalar!(r, "extract(text, timetz) -> numeric", c, |name: &str| extract(name, c));
    scalar!(r, "date_part(text, timetz) -> float8", c, |name: &str| date_part(name, c));
    scalar!(r, "extract(text, timestamptz) -> numeric", c, |name: &str| extract(name, c))
        .stable()
        .kernel(kernels::extract);
    scalar!(r, "date_part(text, T) -> float8 for T in time timestamp interval", c, |name: &str| date_part(name, c))
        .kernel(kernels::date_part);
    scalar!(r, "date_part(text, timestamptz) -> float8", c, |name: &str| date_part(name, c))
        .stable()
        .kernel(kernels::date_part);
    scalar!(r, "date_part(text, date) -> float8", c, |name: &str, days: i32| {
        let args = [Value::Null, Value::Timestamp(date_to_timestamp(days)?)];
        date_part(name, &Call { args: &args, types: &[Type::Text, Type::Timestamp(None)], ..*c })
    });
}

fn date_part(name: &str, call: &Call<'_>) -> Result<Option<f64>> {
    Ok(extract(name, call)?.map(|number| number.to_f64()))
}

fn extract(name: &str, call: &Call<'_>) -> Result<Option<Numeric>> {
    let (value, ty) = (&call.args[1], call.types[1]);
    let field = Field::parse(name, Field::Epoch, ty)?;
    let zone = matches!(ty, Type::Timestamptz(_)).then(|| call.zone());
    // An infinity has the same fields as any other value of its type, so a finite one finds the error.
    let (finite, number) = match *value {
        Value::Date(days) => (date_is_finite(days), of_date(field, days)),
        Value::Time(micros) if field == Field::Epoch => (true, Some(Numeric::from_fixed(micros.into(), 6))),
        Value::Time(micros) => (true, of_time(field, micros)),
        Value::Timestamp(micros) if timestamp_is_finite(micros) => (true, of_timestamp(field, micros, zone)?),
        Value::Timestamp(_) => (false, of_timestamp(field, 0, Some(&TimeZone::UTC))?),
        Value::Int(packed) => (true, of_time_tz(field, TimeTz::unpack(packed))),
        Value::Interval(interval) => (interval.is_finite(), of_interval(field, interval)),
        _ => (true, None),
    };
    let number = number.ok_or_else(|| Field::unsupported(name, ty))?;
    if finite {
        return Ok(Some(number));
    }
    let grows = match field {
        Field::Hour | Field::Day => ty.is_interval(),
        _ => (Field::Year..=Field::Millennium).contains(&field) || field >= Field::IsoYear,
    };
    let negative = match value {
        Value::Interval(interval) => interval.months < 0,
        _ => value.physical_int() < Some(0),
    };
    Ok(grows.then_some(if negative { Numeric::NEG_INFINITY } else { Numeric::INFINITY }))
}

fn of_date(field: Field, days: i32) -> Option<Numeric> {
    match field {
        Field::Epoch => Some((i64::from(days) - i64::from(UNIX_EPOCH_DAYS)) * SECONDS_PER_DAY),
        Field::Julian => Some(Field::julian_day(days)),
        _ => field.of_date(days),
    }
    .map(Numeric::from)
}

fn of_time(field: Field, micros: i64) -> Option<Numeric> {
    field.of_time(micros).map(|(mantissa, scale)| Numeric::from_fixed(mantissa.into(), scale))
}

fn of_time_tz(field: Field, time: TimeTz) -> Option<Numeric> {
    match field {
        Field::Epoch => Some(Numeric::from_fixed(time.utc_micros().into(), 6)),
        _ => of_time(field, time.micros).or_else(|| of_offset(field, time.offset.into())),
    }
}

fn of_offset(field: Field, seconds: i64) -> Option<Numeric> {
    match field {
        Field::Zone => Some(seconds.into()),
        Field::ZoneHour => Some((seconds / 3600).into()),
        Field::ZoneMinute => Some((seconds / 60 % 60).into()),
        _ => None,
    }
}

fn of_timestamp(field: Field, micros: i64, zone: Option<&TimeZone>) -> Result<Option<Numeric>> {
    let offset = zone.map(|zone| i64::from(zone.offset_at(micros)));
    let (days, time) = split_timestamp(micros + offset.unwrap_or(0) * MICROS_PER_SECOND);
    Ok(match field {
        Field::Epoch => Some(Numeric::from_fixed(i128::from(micros) - i128::from(UNIX_EPOCH_MICROS), 6)),
        Field::Julian => Some(Numeric::from(time).div(&MICROS_PER_DAY.into())?.add(&Field::julian_day(days).into())?),
        _ => of_time(field, time).or_else(|| of_date(field, days)).or_else(|| of_offset(field, offset?)),
    })
}

fn of_interval(field: Field, interval: Interval) -> Option<Numeric> {
    let (years, months) = (interval.months / 12, interval.months % 12);
    Some(match field {
        Field::Day => interval.days.into(),
        Field::Week => (interval.days / 7).into(),
        Field::Month => months.into(),
        Field::Quarter => (months / 3 + if interval.months < 0 { -1 } else { 1 }).into(),
        Field::Year => years.into(),
        Field::Decade => (years / 10).into(),
        Field::Century => (years / 100).into(),
        Field::Millennium => (years / 1000).into(),
        Field::Epoch => {
            // A year is 365.25 days and a month 30.
            let quarter_days = 1461 * i128::from(years) + 120 * i128::from(months) + 4 * i128::from(interval.days);
            Numeric::from_fixed(quarter_days * i128::from(MICROS_PER_DAY / 4) + i128::from(interval.micros), 6)
        }
        _ => return of_time(field, interval.micros),
    })
}
