//! Arithmetic on dates, times and intervals, and moving between time zones.

use std::cell::RefCell;

use fulmar_types::datetime::{
    MICROS_PER_DAY, MICROS_PER_SECOND, add_days, add_interval, add_interval_in_zone, age, check_date, check_timestamp,
    date_is_finite, date_to_timestamp, timestamp_difference, timestamp_is_finite, timestamp_to_date,
};
use fulmar_types::{Interval, Result, TimeZone, Type, Value, to_text};

use crate::cast_value;
use crate::errors::{field_overflow, invalid_parameter};
use crate::registry::Registry;
use crate::scalar::{Call, fit};
use crate::vector::datetime as kernels;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "+(date, int4) -> date", |date: i32, n: i64| add_days(date, n as i32).map(Value::Date))
        .kernel(|_| kernels::add_days(1));
    scalar!(r, "+(int4, date) -> date", |n: i64, date: i32| add_days(date, n as i32).map(Value::Date));
    scalar!(r, "-(date, int4) -> date", |date: i32, n: i64| {
        Value::Date(if date_is_finite(date) { check_date(i64::from(date) - n)? } else { date })
    })
    .kernel(|_| kernels::add_days(-1));
    scalar!(r, "-(date, date) -> int4", |end: i32, start: i32| {
        if !date_is_finite(end) || !date_is_finite(start) {
            return Err(field_overflow("cannot subtract infinite dates"));
        }
        fit(Type::Int4, Some(i64::from(end) - i64::from(start)))
    })
    .kernel(kernels::days_between);
    scalar!(r, "+ timestamp(date, time) -> timestamp", |date: i32, time: i64| at_time(date, time));
    scalar!(r, "timestamptz(date, time) -> timestamptz", c, |date: i32, time: i64| {
        cast_value(at_time(date, time)?, Type::Timestamp(None), c.result, true, &c.context.style)
    })
    .stable();
    scalar!(r, "+(time, date) -> timestamp", |time: i64, date: i32| at_time(date, time));

    scalar!(r, "+(T, interval) -> timestamp for T in date timestamp", c, |_at: &Value, by: Interval| shift(c, 0, by))
        .kernel(|args| kernels::shift(1, args));
    scalar!(r, "+(interval, T) -> timestamp for T in date timestamp", c, |by: Interval| shift(c, 1, by));
    scalar!(r, "-(T, interval) -> timestamp for T in date timestamp", c, |_at: &Value, by: Interval| {
        shift(c, 0, by.neg()?)
    })
    .kernel(|args| kernels::shift(-1, args));
    scalar!(r, "+ date_add(timestamptz, interval) -> timestamptz", c, |_at: i64, by: Interval| shift(c, 0, by))
        .stable()
        .kernel(|args| kernels::shift(1, args));
    scalar!(r, "+(interval, timestamptz) -> timestamptz", c, |by: Interval| shift(c, 1, by)).stable();
    scalar!(r, "- date_subtract(timestamptz, interval) -> timestamptz", c, |_at: i64, by: Interval| {
        shift(c, 0, by.neg()?)
    })
    .stable()
    .kernel(|args| kernels::shift(-1, args));
    scalar!(r, "date_add(timestamptz, interval, text) -> timestamptz", |at: i64, by: Interval, zone: &str| {
        add_interval_in_zone(at, by, &zone_named(zone)?).map(Value::Timestamp)
    });
    scalar!(r, "date_subtract(timestamptz, interval, text) -> timestamptz", |at: i64, by: Interval, zone: &str| {
        add_interval_in_zone(at, by.neg()?, &zone_named(zone)?).map(Value::Timestamp)
    });
    scalar!(r, "-(T, T) -> interval for T in timestamp timestamptz", |end: i64, start: i64| {
        timestamp_difference(end, start)
    });

    scalar!(r, "+(time, interval) -> time", |time: i64, by: Interval| turn_clock(time, by, 1).map(Value::Time));
    scalar!(r, "+(interval, time) -> time", |by: Interval, time: i64| turn_clock(time, by, 1).map(Value::Time));
    scalar!(r, "-(time, interval) -> time", |time: i64, by: Interval| turn_clock(time, by, -1).map(Value::Time));
    scalar!(r, "-(time, time) -> interval", |end: i64, start: i64| Interval::new(0, 0, end - start)).total();

    scalar!(r, "+(interval, interval) -> interval", |a: Interval, b: Interval| a.add(b));
    scalar!(r, "-(interval, interval) -> interval", |a: Interval, b: Interval| a.sub(b));
    scalar!(r, "-(interval) -> interval", |span: Interval| span.neg());
    scalar!(r, "*(interval, float8) -> interval", |span: Interval, factor: f64| span.mul(factor));
    scalar!(r, "*(float8, interval) -> interval", |factor: f64, span: Interval| span.mul(factor));
    scalar!(r, "/(interval, float8) -> interval", |span: Interval, divisor: f64| span.div(divisor));
    scalar!(r, "justify_hours(interval) -> interval", |span: Interval| span.justify_hours());
    scalar!(r, "justify_days(interval) -> interval", |span: Interval| span.justify_days());
    scalar!(r, "justify_interval(interval) -> interval", |span: Interval| span.justify());

    scalar!(r, "age(timestamp, timestamp) -> interval", |end: i64, start: i64| age(end, start));
    scalar!(r, "age(timestamptz, timestamptz) -> interval", c, |end: i64, start: i64| {
        age(c.zone().to_local(end)?, c.zone().to_local(start)?)
    })
    .stable();
    scalar!(r, "age(timestamp) -> interval", c, |start: i64| age(midnight(c)?, start)).stable();
    scalar!(r, "age(timestamptz) -> interval", c, |start: i64| age(midnight(c)?, c.zone().to_local(start)?)).stable();

    scalar!(r, "isfinite(date) -> bool", |date: i32| date_is_finite(date)).total();
    scalar!(r, "isfinite(T) -> bool for T in timestamp timestamptz", |at: i64| timestamp_is_finite(at)).total();
    scalar!(r, "isfinite(interval) -> bool", |span: Interval| span.is_finite()).total();
    let periods = "overlaps(T, T, T, T) -> bool; overlaps(T, interval, T, interval) -> bool; \
        overlaps(T, T, T, interval) -> bool; overlaps(T, interval, T, T) -> bool for T in time timestamp timestamptz";
    r.add(periods, overlaps).lax().stable();
    r.add("overlaps(timetz, timetz, timetz, timetz) -> bool", overlaps).lax();

    r.add("timezone(T, timestamptz) -> timestamp for T in text interval", |c| in_zone(c, TimeZone::to_local));
    r.add("timezone(T, timestamp) -> timestamptz for T in text interval", |c| in_zone(c, TimeZone::to_utc));
    scalar!(r, "timezone(timestamptz) -> timestamp", c, |at: i64| c.zone().to_local(at).map(Value::Timestamp)).stable();
    scalar!(r, "timezone(timestamp) -> timestamptz", c, |at: i64| c.zone().to_utc(at).map(Value::Timestamp)).stable();
}

fn at_time(date: i32, time: i64) -> Result<Value> {
    let start = date_to_timestamp(date)?;
    Ok(Value::Timestamp(if date_is_finite(date) { check_timestamp(start + time)? } else { start }))
}

/// Adds an interval to the argument at `position`.
fn shift(call: &Call<'_>, position: usize, by: Interval) -> Result<Value> {
    match (&call.args[position], call.types[position]) {
        (&Value::Date(date), _) => add_interval(date_to_timestamp(date)?, by).map(Value::Timestamp),
        (&Value::Timestamp(at), Type::Timestamptz(_)) => {
            add_interval_in_zone(at, by, call.zone()).map(Value::Timestamp)
        }
        (&Value::Timestamp(at), _) => add_interval(at, by).map(Value::Timestamp),
        (&Value::Time(time), _) => turn_clock(time, by, 1).map(Value::Time),
        (&Value::Int(time), _) => super::time_tz::turn(time, by, 1).map(Value::Int),
        _ => Ok(Value::Null),
    }
}

pub(super) fn turn_clock(time: i64, by: Interval, sign: i64) -> Result<i64> {
    match (by.is_finite(), sign) {
        (true, _) => Ok((time + sign * (by.micros % MICROS_PER_DAY)).rem_euclid(MICROS_PER_DAY)),
        (false, 1) => Err(field_overflow("cannot add infinite interval to time")),
        (false, _) => Err(field_overflow("cannot subtract infinite interval from time")),
    }
}

/// The start of the transaction's day, as a local timestamp.
fn midnight(call: &Call<'_>) -> Result<i64> {
    date_to_timestamp(timestamp_to_date(call.zone().to_local(call.context.transaction_time)?))
}

/// A period includes its start and not its end. One with a null end is known only to have begun.
fn overlaps(call: &Call<'_>) -> Result<Value> {
    let period = |first: usize| -> Result<[Option<i64>; 2]> {
        let other = match call.args[first + 1] {
            Value::Interval(length) => shift(call, first, length)?,
            ref end => end.clone(),
        };
        let mut ends = [call.args[first].clone(), other];
        ends.sort();
        Ok(ends.map(|end| end.physical_int()))
    };
    let mut periods = [period(0)?, period(2)?];
    periods.sort();
    let [[Some(early_start), early_end], [Some(late_start), late_end]] = periods else { return Ok(Value::Null) };
    Ok(match (early_end, late_end) {
        (Some(_), Some(_)) if early_start == late_start => Value::Bool(true),
        (Some(end), _) if early_start < late_start && late_start < end => Value::Bool(true),
        (Some(_), Some(_)) => Value::Bool(false),
        _ => Value::Null,
    })
}

/// Looks a zone up, unless it is the one that this thread looked up last.
pub(crate) fn zone_named(name: &str) -> Result<TimeZone> {
    thread_local! {
        static LAST: RefCell<Option<(String, TimeZone)>> = const { RefCell::new(None) };
    }
    LAST.with_borrow_mut(|last| match last {
        Some((last_name, zone)) if last_name == name => Ok(zone.clone()),
        _ => Ok(last.insert((name.to_owned(), TimeZone::lookup(name)?)).1.clone()),
    })
}

fn in_zone(call: &Call<'_>, convert: fn(&TimeZone, i64) -> Result<i64>) -> Result<Value> {
    let Some(at) = call.args[1].physical_int().filter(|at| timestamp_is_finite(*at)) else {
        return Ok(call.args[1].clone());
    };
    convert(&zone_argument(call)?, at).map(Value::Timestamp)
}

/// The zone that the first argument names, or gives the offset of.
pub(super) fn zone_argument(call: &Call<'_>) -> Result<TimeZone> {
    Ok(match &call.args[0] {
        Value::Text(name) => zone_named(name)?,
        Value::Interval(offset) if offset.months == 0 && offset.days == 0 => {
            TimeZone::fixed(fit(Type::Int4, Some(offset.micros / MICROS_PER_SECOND))? as i32)
        }
        offset => {
            let offset = to_text(offset, Type::Interval(None), &call.context.style);
            return Err(invalid_parameter(format!("interval time zone \"{offset}\" must not include months or days")));
        }
    })
}
