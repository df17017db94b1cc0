//! The operators and functions of `time with time zone`.

use fulmar_types::datetime::{
    MICROS_PER_SECOND, TimeTz, check_timestamp, date_is_finite, date_to_timestamp, split_timestamp,
};
use fulmar_types::{Interval, Result, Value};

use super::operators::{turn_clock, zone_argument};
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "current_time() -> timetz", c, || {
        let now = c.context.transaction_time;
        TimeTz::new(split_timestamp(c.zone().to_local(now)?).1, c.zone().offset_at(now))?.pack()
    })
    .stable();
    scalar!(r, "+ timestamptz(date, timetz) -> timestamptz", |date: i32, time: i64| on_date(date, time));
    scalar!(r, "+(timetz, date) -> timestamptz", |time: i64, date: i32| on_date(date, time));
    scalar!(r, "+(timetz, interval) -> timetz", |time: i64, by: Interval| turn(time, by, 1));
    scalar!(r, "+(interval, timetz) -> timetz", |by: Interval, time: i64| turn(time, by, 1));
    scalar!(r, "-(timetz, interval) -> timetz", |time: i64, by: Interval| turn(time, by, -1));
    scalar!(r, "timezone(T, timetz) -> timetz for T in text interval", c, |_zone: &Value, time: i64| {
        TimeTz::unpack(time).at_offset(zone_argument(c)?.offset_at(c.context.transaction_time))?.pack()
    })
    .stable();
    scalar!(r, "timezone(timetz) -> timetz", c, |time: i64| {
        TimeTz::unpack(time).at_offset(c.zone().offset_at(c.context.transaction_time))?.pack()
    })
    .stable();
}

fn on_date(date: i32, time: i64) -> Result<Value> {
    let (start, TimeTz { micros, offset }) = (date_to_timestamp(date)?, TimeTz::unpack(time));
    let utc = || check_timestamp(start + micros - i64::from(offset) * MICROS_PER_SECOND);
    Ok(Value::Timestamp(if date_is_finite(date) { utc()? } else { start }))
}

pub(super) fn turn(time: i64, by: Interval, sign: i64) -> Result<i64> {
    let TimeTz { micros, offset } = TimeTz::unpack(time);
    Ok(TimeTz { micros: turn_clock(micros, by, sign)?, offset }.pack())
}
