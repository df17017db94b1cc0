//! Moves dates and timestamps, and measures between them.

use super::calendar::*;
use crate::{Error, Interval, Result, TimeZone, Type};

/// `date + integer`.
#[inline]
pub fn add_days(date: i32, days: i32) -> Result<i32> {
    if date_is_finite(date) { check_date(i64::from(date) + i64::from(days)) } else { Ok(date) }
}

/// `timestamp + interval`.
#[inline]
pub fn add_interval(timestamp: i64, interval: Interval) -> Result<i64> {
    add_interval_in_zone(timestamp, interval, &TimeZone::UTC)
}

/// `timestamptz + interval`. Months and then days move the zone's calendar; the rest is elapsed time.
pub fn add_interval_in_zone(mut timestamp: i64, interval: Interval, zone: &TimeZone) -> Result<i64> {
    if !interval.is_finite() {
        let opposed = !timestamp_is_finite(timestamp) && timestamp != interval.micros;
        return if opposed { Err(Error::out_of_range(Type::Timestamp(None))) } else { Ok(interval.micros) };
    }
    if !timestamp_is_finite(timestamp) {
        return Ok(timestamp);
    }
    if interval.months != 0 {
        let (days, time) = split_timestamp(zone.to_local(timestamp)?);
        let (year, month, day) = civil_from_days(days);
        let months = i64::from(year) * 12 + i64::from(month) - 1 + i64::from(interval.months);
        let (year, month) = (months.div_euclid(12) as i32, months.rem_euclid(12) as u32 + 1);
        let days = days_from_civil(year, month, day.min(days_in_month(year, month)));
        timestamp = zone.to_utc(make_timestamp(days, time)?)?;
    }
    if interval.days != 0 {
        timestamp = zone.to_utc(make_timestamp(interval.days.into(), zone.to_local(timestamp)?)?)?;
    }
    check_timestamp(timestamp.saturating_add(interval.micros))
}

/// The distance between two timestamps if either is infinite.
fn infinite_distance(end: i64, start: i64) -> Option<Result<Interval>> {
    (!timestamp_is_finite(end) || !timestamp_is_finite(start)).then(|| match end.cmp(&start) {
        std::cmp::Ordering::Less => Ok(Interval::NEG_INFINITY),
        std::cmp::Ordering::Equal => Err(Error::out_of_range(Type::Interval(None))),
        std::cmp::Ordering::Greater => Ok(Interval::INFINITY),
    })
}

/// `end - start`, in days of 24 hours and a time.
pub fn timestamp_difference(end: i64, start: i64) -> Result<Interval> {
    infinite_distance(end, start).unwrap_or_else(|| {
        let micros = end.checked_sub(start).ok_or_else(|| Error::out_of_range(Type::Interval(None)))?;
        Ok(Interval::new(0, (micros / MICROS_PER_DAY) as i32, micros % MICROS_PER_DAY))
    })
}

/// `age(end, start)` for two local timestamps: field by field, borrowing the days of the earlier one's month.
pub fn age(end: i64, start: i64) -> Result<Interval> {
    if let Some(distance) = infinite_distance(end, start) {
        return distance;
    }
    if end < start {
        return age(start, end)?.neg();
    }
    let ((end_date, end_time), (start_date, start_time)) = (split_timestamp(end), split_timestamp(start));
    let ((end_year, end_month, end_day), (year, month, day)) = (civil_from_days(end_date), civil_from_days(start_date));
    let mut days = end_day as i32 - day as i32 - i32::from(end_time < start_time);
    let mut months = (end_year - year) * 12 + end_month as i32 - month as i32;
    if days < 0 {
        (months, days) = (months - 1, days + days_in_month(year, month) as i32);
    }
    Ok(Interval::new(months, days, (end_time - start_time).rem_euclid(MICROS_PER_DAY)))
}
