//! Dates, times and timestamps as text, in each `DateStyle`.

use super::TimeTz;
use super::calendar::*;
use crate::text_io::integer;
use crate::{DateFormat, DateOrder, Style, Type};

#[inline]
fn two_digits(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

/// Writes at least two digits.
#[inline]
pub(super) fn write_padded(value: u64, out: &mut Vec<u8>) {
    if value < 100 { out.extend_from_slice(&two_digits(value as u32)) } else { integer::write(value as i64, out) }
}

#[inline]
fn write_year(year: i32, out: &mut Vec<u8>) {
    let year = if year > 0 { year } else { 1 - year } as u32;
    write_padded((year / 100).into(), out);
    out.extend_from_slice(&two_digits(year % 100));
}

/// Writes a point and up to six digits, unless `micros` is zero.
#[inline]
pub(super) fn write_fraction(micros: u32, out: &mut Vec<u8>) {
    if micros > 0 {
        let pairs = [micros / 10_000, micros / 100 % 100, micros % 100].map(two_digits);
        let digits = pairs.as_flattened();
        out.push(b'.');
        out.extend_from_slice(&digits[..digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)]);
    }
}

/// Writes `:mm:ss` and any fraction, for the part of `micros` that is less than an hour.
#[inline]
pub(super) fn write_minutes_on(micros: u64, out: &mut Vec<u8>) {
    let (_, minute, second, micro) = split_time((micros % MICROS_PER_HOUR as u64) as i64);
    let ([m, n], [s, t]) = (two_digits(minute), two_digits(second));
    out.extend_from_slice(&[b':', m, n, b':', s, t]);
    write_fraction(micro, out);
}

/// Writes `+hh`, with minutes and seconds only where they are needed.
pub(super) fn write_offset(seconds_east: i32, out: &mut Vec<u8>) {
    let seconds = seconds_east.unsigned_abs();
    out.push(if seconds_east < 0 { b'-' } else { b'+' });
    write_padded((seconds / 3600).into(), out);
    for unit in [3600, 60] {
        if !seconds.is_multiple_of(unit) {
            out.push(b':');
            out.extend_from_slice(&two_digits(seconds % unit * 60 / unit));
        }
    }
}

fn write_infinity(negative: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if negative { b"-infinity" } else { b"infinity" });
}

fn write_era(year: i32, out: &mut Vec<u8>) {
    if year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

#[inline]
fn write_numeric_date((year, month, day): (i32, u32, u32), style: &Style, out: &mut Vec<u8>) {
    let (month, day) = (two_digits(month), two_digits(day));
    let separator = match style.date_format {
        DateFormat::Iso => {
            write_year(year, out);
            return out.extend_from_slice(&[b'-', month[0], month[1], b'-', day[0], day[1]]);
        }
        DateFormat::Sql => b'/',
        DateFormat::Postgres => b'-',
        DateFormat::German => b'.',
    };
    let day_first = style.date_order == DateOrder::Dmy || style.date_format == DateFormat::German;
    let (first, second) = if day_first { (day, month) } else { (month, day) };
    out.extend_from_slice(&[first[0], first[1], separator, second[0], second[1], separator]);
    write_year(year, out);
}

pub(crate) fn date(days: i32, style: &Style, out: &mut Vec<u8>) {
    if !date_is_finite(days) {
        return write_infinity(days < 0, out);
    }
    let civil = civil_from_days(days);
    write_numeric_date(civil, style, out);
    write_era(civil.0, out);
}

pub(crate) fn time(micros: i64, out: &mut Vec<u8>) {
    write_padded(micros.unsigned_abs() / MICROS_PER_HOUR as u64, out);
    write_minutes_on(micros.unsigned_abs(), out);
}

pub(crate) fn time_tz(value: TimeTz, out: &mut Vec<u8>) {
    time(value.micros, out);
    write_offset(value.offset, out);
}

pub(crate) fn timestamp(micros: i64, ty: Type, style: &Style, out: &mut Vec<u8>) {
    if !timestamp_is_finite(micros) {
        return write_infinity(micros < 0, out);
    }
    let offset = matches!(ty, Type::Timestamptz(_)).then(|| style.zone.offset_at(micros));
    let (days, time_of_day) =
        split_timestamp(micros.saturating_add(i64::from(offset.unwrap_or(0)) * MICROS_PER_SECOND));
    let civil @ (year, month, day) = civil_from_days(days);
    if style.date_format == DateFormat::Postgres {
        let (weekday, month) = (&DAY_NAMES[day_of_week(days) as usize][..3], &MONTH_NAMES[month as usize - 1][..3]);
        let date = match style.date_order {
            DateOrder::Dmy => format!("{weekday} {day:02} {month} "),
            _ => format!("{weekday} {month} {day:02} "),
        };
        out.extend_from_slice(date.as_bytes());
        time(time_of_day, out);
        out.push(b' ');
        write_year(year, out);
    } else {
        write_numeric_date(civil, style, out);
        out.push(b' ');
        time(time_of_day, out);
    }
    match offset {
        Some(offset) if style.date_format == DateFormat::Iso => write_offset(offset, out),
        Some(_) => {
            out.push(b' ');
            out.extend_from_slice(style.zone.abbreviation_at(micros).as_bytes());
        }
        None => {}
    }
    write_era(year, out);
}
