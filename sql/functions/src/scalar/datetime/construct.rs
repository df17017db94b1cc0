//! Makes dates and times: from the clock, from their fields, and from Unix time.

use std::time::SystemTime;

use fulmar_types::datetime::{
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, UNIX_EPOCH_MICROS, check_date,
    check_timestamp, days_from_civil, days_in_month, from_system_time, make_timestamp, split_timestamp,
};
use fulmar_types::{Error, Interval, Result, Type, Value};

use super::operators::zone_named;
use crate::errors::field_overflow;
use crate::registry::Registry;
use crate::scalar::Call;

pub(super) fn declare(r: &mut Registry) {
    let now = "now current_timestamp transaction_timestamp() -> timestamptz";
    r.add(now, |c| Ok(Value::Timestamp(c.context.transaction_time))).stable().total();
    r.add("statement_timestamp() -> timestamptz", |c| Ok(Value::Timestamp(c.context.statement_time))).stable().total();
    r.add("clock_timestamp() -> timestamptz", |_| Ok(Value::Timestamp(from_system_time(SystemTime::now()))))
        .volatile()
        .total();
    r.add("localtimestamp() -> timestamp", |c| local_now(c).map(Value::Timestamp)).stable();
    r.add("current_date() -> date", |c| Ok(Value::Date(split_timestamp(local_now(c)?).0))).stable();
    r.add("localtime() -> time", |c| Ok(Value::Time(split_timestamp(local_now(c)?).1))).stable();

    scalar!(r, "make_date(year int4, month int4, day int4) -> date", |year: i64, month: i64, day: i64| {
        date(year, month, day).map(Value::Date)
    });
    scalar!(r, "make_time(hour int4, min int4, sec float8) -> time", |hour: i64, minute: i64, second: f64| {
        time(hour, minute, second).map(Value::Time)
    });
    let local = "make_timestamp(year int4, month int4, mday int4, hour int4, min int4, sec float8) -> timestamp";
    scalar!(r, local, |year: i64, month: i64, day: i64, hour: i64, minute: i64, second: f64| {
        make_timestamp(date(year, month, day)?.into(), time(hour, minute, second)?).map(Value::Timestamp)
    });
    let zoned = "make_timestamptz(year int4, month int4, mday int4, hour int4, min int4, sec float8) -> timestamptz; \
        make_timestamptz(year int4, month int4, mday int4, hour int4, min int4, sec float8, timezone text) \
        -> timestamptz";
    scalar!(r, zoned, c, |year: i64, month: i64, day: i64, hour: i64, minute: i64, second: f64, zone: Option<&str>| {
        let local = make_timestamp(date(year, month, day)?.into(), time(hour, minute, second)?)?;
        let zone = match zone.map(|zone| (zone, zone.strip_prefix('+'), zone.strip_prefix('-'))) {
            None => c.zone().clone(),
            // Here a bare offset counts east of Greenwich, unlike in a zone's name.
            Some((_, Some(east), _)) => zone_named(&format!("-{east}"))?,
            Some((_, _, Some(west))) => zone_named(&format!("+{west}"))?,
            Some((name, ..)) => zone_named(name)?,
        };
        zone.to_utc(local).map(Value::Timestamp)
    })
    .stable();
    let interval = "make_interval(years int4 = 0, months int4 = 0, weeks int4 = 0, days int4 = 0, hours int4 = 0, \
        mins int4 = 0, secs float8 = 0) -> interval";
    scalar!(r, interval, |years: i64, months: i64, weeks: i64, days: i64, hours: i64, minutes: i64, seconds: f64| {
        let seconds = to_micros(seconds).ok_or_else(|| Error::out_of_range(Type::Interval(None)))?;
        let micros = i128::from(hours * 60 + minutes) * i128::from(MICROS_PER_MINUTE) + i128::from(seconds);
        Interval::from_wide((years * 12 + months).into(), (weeks * 7 + days).into(), micros)
    });
    scalar!(r, "to_timestamp(float8) -> timestamptz", |seconds: f64| from_unix(seconds).map(Value::Timestamp));
}

fn local_now(call: &Call<'_>) -> Result<i64> {
    call.zone().to_local(call.context.transaction_time)
}

fn to_micros(seconds: f64) -> Option<i64> {
    let micros = (seconds * MICROS_PER_SECOND as f64).round_ties_even();
    (micros.abs() < i64::MAX as f64).then_some(micros as i64)
}

/// A negative year is BC.
fn date(year: i64, month: i64, day: i64) -> Result<i32> {
    let fields = || format!("{year}-{month:02}-{day:02}");
    let astronomical = (year + i64::from(year < 0)) as i32;
    if year == 0 || !(1..=12).contains(&month) || !(1..=days_in_month(astronomical, month as u32).into()).contains(&day)
    {
        return Err(field_overflow(format!("date field value out of range: {}", fields())));
    }
    check_date(days_from_civil(astronomical, month as u32, day as u32))
        .map_err(|_| field_overflow(format!("date out of range: {}", fields())))
}

fn time(hour: i64, minute: i64, second: f64) -> Result<i64> {
    to_micros(second)
        .filter(|micros| {
            (0..=24).contains(&hour) && (0..60).contains(&minute) && (0..=MICROS_PER_MINUTE).contains(micros)
        })
        .map(|micros| hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + micros)
        .filter(|micros| *micros <= MICROS_PER_DAY)
        .ok_or_else(|| field_overflow(format!("time field value out of range: {hour}:{minute:02}:{second:02}")))
}

fn from_unix(seconds: f64) -> Result<i64> {
    match seconds {
        f64::INFINITY => Ok(i64::MAX),
        f64::NEG_INFINITY => Ok(i64::MIN),
        _ if seconds.is_nan() => Err(field_overflow("timestamp cannot be NaN")),
        _ => to_micros(seconds + (UNIX_EPOCH_MICROS / MICROS_PER_SECOND) as f64)
            .and_then(|micros| check_timestamp(micros).ok())
            .ok_or_else(|| field_overflow(format!("timestamp out of range: \"{seconds:e}\""))),
    }
}
