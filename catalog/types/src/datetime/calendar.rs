//! Conversions between counts of days or microseconds and the fields of the calendar and the clock.

use std::ops::Range;
use std::time::SystemTime;

use crate::{Error, Result, SqlState, Type};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
/// 1970-01-01 as a date.
pub const UNIX_EPOCH_DAYS: i32 = -10_957;
/// 1970-01-01 as a timestamp.
pub const UNIX_EPOCH_MICROS: i64 = UNIX_EPOCH_DAYS as i64 * MICROS_PER_DAY;
/// The Julian day number of 2000-01-01.
pub const JULIAN_DAY_OF_EPOCH: i32 = 2_451_545;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const DAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The calendar repeats every 400 years.
pub(super) const DAYS_PER_ERA: i64 = 146_097;
/// Arithmetic counts years from March, which puts the leap day last. This is 0000-03-01 as a date.
const MARCH_OF_YEAR_ZERO: i64 = -730_425;

const DATES: Range<i64> = -(JULIAN_DAY_OF_EPOCH as i64)..days_from_civil(5_874_898, 1, 1);
const TIMESTAMPS: Range<i64> = DATES.start * MICROS_PER_DAY..days_from_civil(294_277, 1, 1) * MICROS_PER_DAY;

/// The date with these fields, which may be out of range: see [`check_date`]. `month` and `day` count from 1.
#[inline]
pub const fn days_from_civil(year: i32, month: u32, day: u32) -> i64 {
    let (year, month) = if month > 2 { (year as i64, month as i64 - 3) } else { (year as i64 - 1, month as i64 + 9) };
    let leap_days = (year >> 2) - year.div_euclid(100) + year.div_euclid(400);
    MARCH_OF_YEAR_ZERO + year * 365 + leap_days + (153 * month + 2) / 5 + day as i64 - 1
}

/// The year, month and day of a finite date.
#[inline]
pub fn civil_from_days(days: i32) -> (i32, u32, u32) {
    /// Enough to make every date's count positive.
    const ERAS_BEFORE_ZERO: i64 = 15_000;
    // In quarter days, centuries and years have whole lengths.
    let quarters = 4 * (i64::from(days) - MARCH_OF_YEAR_ZERO + ERAS_BEFORE_ZERO * DAYS_PER_ERA) as u64 + 3;
    let (century, quarters) = (quarters / DAYS_PER_ERA as u64, (quarters % DAYS_PER_ERA as u64) as u32 | 3);
    let (year_of_century, day_of_year) = (quarters / 1461, quarters % 1461 / 4);
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * month + 2) / 5 + 1;
    let year = (century as i64 * 100 - ERAS_BEFORE_ZERO * 400) as i32 + year_of_century as i32;
    if month < 10 { (year, month + 3, day) } else { (year + 1, month - 9, day) }
}

#[inline]
pub fn is_leap_year(year: i32) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

#[inline]
pub fn days_in_month(year: i32, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(is_leap_year(year)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// 0 for Sunday.
#[inline]
pub fn day_of_week(days: i32) -> u32 {
    (i64::from(days) + 6).rem_euclid(7) as u32
}

/// 1 for the first of January.
pub fn day_of_year(days: i32) -> u32 {
    (i64::from(days) - days_from_civil(civil_from_days(days).0, 1, 1)) as u32 + 1
}

/// The ISO 8601 year and week: a week runs from Monday and belongs to the year of its Thursday.
pub fn iso_week(days: i32) -> (i32, u32) {
    let thursday = days.saturating_add(3 - ((day_of_week(days) + 6) % 7) as i32);
    (civil_from_days(thursday).0, day_of_year(thursday).div_ceil(7))
}

#[inline]
pub fn date_is_finite(days: i32) -> bool {
    days != i32::MIN && days != i32::MAX
}

#[inline]
pub fn timestamp_is_finite(micros: i64) -> bool {
    micros != i64::MIN && micros != i64::MAX
}

/// Refuses a count of days that is not a finite date.
#[inline]
pub fn check_date(days: i64) -> Result<i32> {
    if DATES.contains(&days) { Ok(days as i32) } else { Err(Error::out_of_range(Type::Date)) }
}

/// Refuses a count of microseconds that is not a finite timestamp.
#[inline]
pub fn check_timestamp(micros: i64) -> Result<i64> {
    if TIMESTAMPS.contains(&micros) { Ok(micros) } else { Err(Error::out_of_range(Type::Timestamp(None))) }
}

/// The date and time of day of a finite timestamp.
#[inline]
pub fn split_timestamp(micros: i64) -> (i32, i64) {
    (micros.div_euclid(MICROS_PER_DAY) as i32, micros.rem_euclid(MICROS_PER_DAY))
}

/// The hour, minute, second and microsecond of a time of day.
#[inline]
pub fn split_time(micros: i64) -> (u32, u32, u32, u32) {
    let seconds = (micros / MICROS_PER_SECOND) as u32;
    (seconds / 3600, seconds / 60 % 60, seconds % 60, (micros % MICROS_PER_SECOND) as u32)
}

/// The timestamp `micros` after the start of a day.
#[inline]
pub fn make_timestamp(days: i64, micros: i64) -> Result<i64> {
    check_timestamp(days.saturating_mul(MICROS_PER_DAY).saturating_add(micros))
}

/// The start of the day. Infinities stay infinite.
#[inline]
pub fn date_to_timestamp(days: i32) -> Result<i64> {
    match days {
        i32::MIN => Ok(i64::MIN),
        i32::MAX => Ok(i64::MAX),
        _ => make_timestamp(days.into(), 0)
            .map_err(|_| Error::new(SqlState::DatetimeFieldOverflow, "date out of range for timestamp")),
    }
}

/// Infinities stay infinite.
#[inline]
pub fn timestamp_to_date(micros: i64) -> i32 {
    match micros {
        i64::MIN => i32::MIN,
        i64::MAX => i32::MAX,
        _ => split_timestamp(micros).0,
    }
}

pub fn from_system_time(time: SystemTime) -> i64 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => UNIX_EPOCH_MICROS + after.as_micros() as i64,
        Err(before) => UNIX_EPOCH_MICROS - before.duration().as_micros() as i64,
    }
}
