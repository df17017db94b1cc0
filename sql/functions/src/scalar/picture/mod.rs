//! `to_char`, `to_number`, `to_date` and `to_timestamp`: text that follows a picture such as `YYYY-MM-DD` or `9,999.00`.

mod number;
mod parse;
mod print;
mod roman;
mod to_number;
mod token;

use std::time::SystemTime;

use fulmar_types::datetime::{check_date, from_system_time, make_timestamp};
use fulmar_types::{Interval, Numeric, Type, Value, apply_modifier};

pub(crate) use self::parse::{Extent, read_exactly};
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "to_char(T, text) -> text for T in int4 int8", |n: i64, picture: &str| {
        number::to_char(&n.into(), picture)
    });
    scalar!(r, "to_char(numeric, text) -> text", |n: &Numeric, picture: &str| number::to_char(n, picture));
    scalar!(r, "to_char(float4, text) -> text", |x: f64, picture: &str| number::float_to_char(x, picture, f32::DIGITS));
    scalar!(r, "to_char(float8, text) -> text", |x: f64, picture: &str| number::float_to_char(x, picture, f64::DIGITS));

    scalar!(r, "to_char(timestamp, text) -> text", |at: i64, picture: &str| print::timestamp(at, None, picture));
    scalar!(r, "to_char(timestamptz, text) -> text", c, |at: i64, picture: &str| {
        print::timestamp(at, Some(c.zone()), picture)
    })
    .stable();
    scalar!(r, "to_char(interval, text) -> text", |span: Interval, picture: &str| print::interval(span, picture));

    scalar!(r, "timeofday() -> text", c, || {
        print::timestamp(from_system_time(SystemTime::now()), Some(c.zone()), "Dy Mon DD HH24:MI:SS.US YYYY TZ")
    })
    .volatile();

    scalar!(r, "to_number(text, text) -> numeric", |text: &str, picture: &str| to_number::to_number(text, picture));
    scalar!(r, "to_date(text, text) -> date", |text: &str, picture: &str| {
        check_date(parse::moment(text, picture)?.days).map(Value::Date)
    });
    scalar!(r, "to_timestamp(text, text) -> timestamptz", c, |text: &str, picture: &str| {
        let moment = parse::moment(text, picture)?;
        let at = moment.zone.as_ref().unwrap_or(c.zone()).to_utc(make_timestamp(moment.days, moment.micros)?)?;
        apply_modifier(Value::Timestamp(at), Type::Timestamptz(moment.precision), true)
    })
    .stable();
}

/// Takes a character that is no pattern, or a double-quoted run of them.
fn literal(picture: &mut &str) -> String {
    let mut chars = picture.chars();
    let mut text = String::new();
    match chars.next() {
        Some('"') => {
            while let Some(c) = chars.next().filter(|&c| c != '"') {
                text.push(if c == '\\' { chars.next().unwrap_or(c) } else { c });
            }
        }
        Some('\\') if chars.as_str().starts_with('"') => text.extend(chars.next()),
        other => text.extend(other),
    }
    *picture = chars.as_str();
    text
}

fn ordinal_suffix(digits: &str, upper: bool) -> String {
    let suffix = match digits.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    };
    if upper { suffix.to_ascii_uppercase() } else { suffix.to_owned() }
}
