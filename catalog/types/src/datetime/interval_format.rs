//! Intervals as text, in each `IntervalStyle`.

use super::calendar::{MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use super::format::{time, write_fraction, write_minutes_on};
use crate::text_io::integer;
use crate::{Interval, IntervalStyle};

/// Each has the sign of the field that it comes from.
struct Parts {
    years: i64,
    months: i64,
    days: i64,
    hours: i64,
    minutes: i64,
    /// What is left under a minute.
    micros: i64,
}

impl Parts {
    fn of(interval: Interval) -> Self {
        Self {
            years: (interval.months / 12).into(),
            months: (interval.months % 12).into(),
            days: interval.days.into(),
            hours: interval.micros / MICROS_PER_HOUR,
            minutes: interval.micros / MICROS_PER_MINUTE % 60,
            micros: interval.micros % MICROS_PER_MINUTE,
        }
    }
}

pub(crate) fn write(interval: Interval, style: IntervalStyle, out: &mut Vec<u8>) {
    match style {
        _ if !interval.is_finite() => {
            out.extend_from_slice(if interval.micros < 0 { b"-infinity" } else { b"infinity" })
        }
        IntervalStyle::Postgres => write_postgres(interval, out),
        IntervalStyle::PostgresVerbose => write_verbose(Parts::of(interval), out),
        IntervalStyle::SqlStandard => write_sql_standard(interval, out),
        IntervalStyle::Iso8601 => write_iso(Parts::of(interval), out),
    }
}

fn write_count(count: i64, unit: &str, out: &mut Vec<u8>) {
    integer::write(count, out);
    out.push(b' ');
    out.extend_from_slice(unit.as_bytes());
    if count != 1 {
        out.push(b's');
    }
}

fn write_seconds(micros: i64, out: &mut Vec<u8>) {
    if micros < 0 {
        out.push(b'-');
    }
    integer::write(micros.abs() / MICROS_PER_SECOND, out);
    write_fraction((micros.abs() % MICROS_PER_SECOND) as u32, out);
}

/// `-1 years -2 mons +3 days 04:05:06`: a plus sign only follows a negative part.
fn write_postgres(interval: Interval, out: &mut Vec<u8>) {
    let parts = Parts::of(interval);
    let mut previous = 0;
    let mut start_part = |value: i64, out: &mut Vec<u8>| {
        if previous != 0 {
            out.extend_from_slice(if previous < 0 && value > 0 { b" +" } else { b" " });
        }
        previous = value;
    };
    for (count, unit) in [(parts.years, "year"), (parts.months, "mon"), (parts.days, "day")] {
        if count != 0 {
            start_part(count, out);
            write_count(count, unit, out);
        }
    }
    if interval.micros != 0 || (interval.months, interval.days) == (0, 0) {
        start_part(interval.micros, out);
        if interval.micros < 0 {
            out.push(b'-');
        }
        time(interval.micros, out);
    }
}

/// `@ 1 year 2 mons -3 days ago`: the first part is always positive.
fn write_verbose(parts: Parts, out: &mut Vec<u8>) {
    let Parts { years, months, days, hours, minutes, micros } = parts;
    let Some(first) = [years, months, days, hours, minutes, micros].into_iter().find(|&part| part != 0) else {
        return out.extend_from_slice(b"@ 0");
    };
    out.push(b'@');
    for (count, unit) in [(years, "year"), (months, "mon"), (days, "day"), (hours, "hour"), (minutes, "min")] {
        if count != 0 {
            out.push(b' ');
            write_count(count * first.signum(), unit, out);
        }
    }
    if micros != 0 {
        out.push(b' ');
        write_seconds(micros * first.signum(), out);
        out.extend_from_slice(if micros.abs() == MICROS_PER_SECOND { b" sec" } else { b" secs" });
    }
    if first < 0 {
        out.extend_from_slice(b" ago");
    }
}

/// `1-2` or `3 4:05:06` under one sign where the standard can say it, and otherwise all three with a sign each.
fn write_sql_standard(interval: Interval, out: &mut Vec<u8>) {
    let parts = Parts::of(interval);
    let signs = [interval.months.signum(), interval.days.signum(), interval.micros.signum() as i32];
    let write_field = |field: usize, out: &mut Vec<u8>| match field {
        0 => out.extend_from_slice(format!("{}-{}", parts.years.abs(), parts.months.abs()).as_bytes()),
        1 => integer::write(parts.days.abs(), out),
        _ => {
            integer::write(parts.hours.abs(), out);
            write_minutes_on(interval.micros.unsigned_abs(), out);
        }
    };
    let (fields, is_standard) = match signs {
        [0, 0, 0] => return out.push(b'0'),
        [_, 0, 0] => (0..1, true),
        [0, 0, _] => (2..3, true),
        [0, days, time] if days != -time => (1..3, true),
        _ => (0..3, false),
    };
    for field in fields.clone() {
        if field > fields.start {
            out.push(b' ');
        }
        if !is_standard || (field == fields.start && signs[field] < 0) {
            out.push(if signs[field] < 0 { b'-' } else { b'+' });
        }
        write_field(field, out);
    }
}

/// `P1Y2M3DT4H5M6S`.
fn write_iso(parts: Parts, out: &mut Vec<u8>) {
    let write_parts = |parts: &[(i64, u8)], out: &mut Vec<u8>| {
        for &(count, designator) in parts.iter().filter(|part| part.0 != 0) {
            integer::write(count, out);
            out.push(designator);
        }
    };
    let Parts { years, months, days, hours, minutes, micros } = parts;
    if [years, months, days, hours, minutes, micros] == [0; 6] {
        return out.extend_from_slice(b"PT0S");
    }
    out.push(b'P');
    write_parts(&[(years, b'Y'), (months, b'M'), (days, b'D')], out);
    if [hours, minutes, micros] != [0; 3] {
        out.push(b'T');
    }
    write_parts(&[(hours, b'H'), (minutes, b'M')], out);
    if micros != 0 {
        write_seconds(micros, out);
        out.push(b'S');
    }
}
