//! The spellings of settings' values.

use std::fmt::Write;
use std::ops::RangeInclusive;

use fulmar_binder::Isolation;
use fulmar_types::datetime::MICROS_PER_SECOND;
use fulmar_types::{
    DateFormat, DateOrder, Error, Result, SqlState, Style, TimeZone, Type, Value, parse_bool, parse_text,
};

const MAX_NAME_BYTES: usize = 63;
/// Each change is sent to the client, in a message of bounded size.
const MAX_SEARCH_PATH_BYTES: usize = 8192;
const MAX_OFFSET_SECONDS: f64 = 168.0 * 3600.0;

/// Each unit's size in the smallest, which is last and is that of a bare number.
pub type Units = &'static [(&'static str, u64)];
pub const TIME_UNITS: Units = &[("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];
pub const MEMORY_UNITS: Units = &[("TB", 1 << 30), ("GB", 1 << 20), ("MB", 1 << 10), ("kB", 1)];

pub fn invalid(name: &str, text: &str) -> Error {
    Error::new(SqlState::InvalidParameterValue, format!("invalid value for parameter \"{name}\": \"{text}\""))
}

pub fn flag(name: &str, text: &str) -> Result<bool> {
    parse_bool(text).ok_or_else(|| {
        Error::new(SqlState::InvalidParameterValue, format!("parameter \"{name}\" requires a Boolean value"))
    })
}

pub fn flag_name(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}

pub fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

fn within(name: &str, number: f64, unit: &str, range: RangeInclusive<i32>) -> Result<i32> {
    let (number, (min, max)) = (number.round_ties_even(), range.into_inner());
    if number < f64::from(min) || number > f64::from(max) {
        let range = format!("({min}{unit} .. {max}{unit})");
        let message = format!("{number}{unit} is outside the valid range for parameter \"{name}\" {range}");
        return Err(Error::new(SqlState::InvalidParameterValue, message));
    }
    Ok(number as i32)
}

pub fn integer(name: &str, text: &str, range: RangeInclusive<i32>) -> Result<i32> {
    within(name, number(text).ok_or_else(|| invalid(name, text))?, "", range)
}

pub fn quantity(name: &str, text: &str, units: Units, min: i32) -> Result<u64> {
    let digits = text.trim_end_matches(|last: char| last.is_ascii_alphabetic() || last == ' ');
    let amount = number(digits).ok_or_else(|| invalid(name, text))?;
    let names: Vec<_> = units.iter().rev().map(|&(unit, _)| unit).collect();
    let scale = match (text[digits.len()..].trim(), names[0]) {
        ("", _) => 1.0,
        ("us", "ms") => 0.001,
        ("B", "kB") => 1.0 / 1024.0,
        (unit, _) => match units.iter().find(|(known, _)| *known == unit) {
            Some(&(_, size)) => size as f64,
            None => return Err(invalid(name, text).hint(format!("Available units: {}.", names.join(", ")))),
        },
    };
    Ok(within(name, amount * scale, &format!(" {}", names[0]), min..=i32::MAX)? as u64)
}

/// In the largest unit that divides it.
pub fn quantity_name(amount: u64, units: Units) -> String {
    match units.iter().find(|(_, size)| amount > 0 && amount.is_multiple_of(*size)) {
        Some((unit, size)) => format!("{}{unit}", amount / size),
        None => "0".to_owned(),
    }
}

pub fn isolation_name(level: Isolation) -> &'static str {
    match level {
        Isolation::ReadUncommitted => "read uncommitted",
        Isolation::ReadCommitted => "read committed",
        Isolation::RepeatableRead => "repeatable read",
        Isolation::Serializable => "serializable",
    }
}

pub fn isolation(name: &str, text: &str) -> Result<Isolation> {
    use Isolation::{ReadCommitted, ReadUncommitted, RepeatableRead, Serializable};
    let levels = [ReadUncommitted, ReadCommitted, RepeatableRead, Serializable];
    match levels.into_iter().find(|&level| isolation_name(level).eq_ignore_ascii_case(text)) {
        Some(Serializable) => {
            Err(Error::unsupported("serializable isolation").hint("REPEATABLE READ gives a transaction one snapshot."))
        }
        level => level.ok_or_else(|| invalid(name, text)),
    }
}

/// Printable ASCII, so that it is safe in a log.
pub fn application_name(text: &str) -> String {
    let mut name = String::new();
    for byte in text.bytes().take(MAX_NAME_BYTES) {
        match byte {
            b' '..=b'~' => name.push(char::from(byte)),
            _ => drop(write!(name, "\\x{byte:02x}")),
        }
    }
    name
}

/// `SQL_ASCII`, which psql asks for in the C locale, means that nothing is converted.
pub fn encoding(text: &str) -> Option<&'static str> {
    match text.replace(|character: char| !character.is_ascii_alphanumeric(), "").to_ascii_lowercase().as_str() {
        "utf8" | "unicode" => Some("UTF8"),
        "sqlascii" => Some("SQL_ASCII"),
        _ => None,
    }
}

/// Changes the halves of the style that `text` names, and returns both.
pub fn date_style(text: &str, style: &mut Style) -> Option<String> {
    fn choose<T: Copy + PartialEq>(choice: &mut Option<T>, value: T) -> Option<()> {
        (*choice.get_or_insert(value) == value).then_some(())
    }
    let (mut format, mut order) = (None, None);
    for word in text.to_ascii_lowercase().split(',') {
        match word.trim() {
            "iso" => choose(&mut format, DateFormat::Iso),
            "sql" => choose(&mut format, DateFormat::Sql),
            "postgres" => choose(&mut format, DateFormat::Postgres),
            "german" => choose(&mut format, DateFormat::German),
            "ymd" => choose(&mut order, DateOrder::Ymd),
            "dmy" | "euro" | "european" => choose(&mut order, DateOrder::Dmy),
            "mdy" | "us" | "noneuro" | "noneuropean" => choose(&mut order, DateOrder::Mdy),
            _ => None,
        }?;
    }
    let implied = if format == Some(DateFormat::German) { DateOrder::Dmy } else { style.date_order };
    style.date_order = order.unwrap_or(implied);
    style.date_format = format.unwrap_or(style.date_format);
    let format = match style.date_format {
        DateFormat::Iso => "ISO",
        DateFormat::Sql => "SQL",
        DateFormat::Postgres => "Postgres",
        DateFormat::German => "German",
    };
    let order = match style.date_order {
        DateOrder::Mdy => "MDY",
        DateOrder::Dmy => "DMY",
        DateOrder::Ymd => "YMD",
    };
    Some(format!("{format}, {order}"))
}

/// A zone's name, or its offset to the east in hours or as an interval.
pub fn time_zone(text: &str) -> Option<TimeZone> {
    let seconds = if let Some(hours) = number(text) {
        hours * 3600.0
    } else if let Some(quoted) = text.to_ascii_lowercase().strip_prefix("interval") {
        match parse_text(quoted.trim().trim_matches('\''), Type::Interval(None), &Style::default()).ok()? {
            Value::Interval(span) if span.months == 0 && span.days == 0 => (span.micros / MICROS_PER_SECOND) as f64,
            _ => return None,
        }
    } else {
        return TimeZone::named(text);
    };
    (seconds.abs() < MAX_OFFSET_SECONDS).then(|| TimeZone::fixed(seconds as i32))
}

/// The names in a list. Those without quotes are folded to lower case.
pub fn search_path(text: &str) -> Result<Vec<String>> {
    if text.len() > MAX_SEARCH_PATH_BYTES {
        return Err(Error::new(SqlState::ProgramLimitExceeded, "search_path is too long"));
    }
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let name = |item: &str| {
        let mut name = match item.strip_prefix('"') {
            Some(rest) => {
                let quoted = rest.strip_suffix('"').filter(|quoted| !quoted.replace("\"\"", "").contains('"'))?;
                quoted.replace("\"\"", "\"")
            }
            None if item.is_empty() || item.contains(char::is_whitespace) => return None,
            None => item.to_ascii_lowercase(),
        };
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        Some(name)
    };
    let mut is_quoted = false;
    let items = text.split(|character| {
        is_quoted ^= character == '"';
        character == ',' && !is_quoted
    });
    let names: Option<_> = items.map(str::trim).map(name).collect();
    names.ok_or_else(|| invalid("search_path", text).detail("It is not a list of names."))
}

/// Whether it is words with dots between them.
pub fn is_custom_name(name: &str) -> bool {
    let starts_word = |character: char| character.is_ascii_alphabetic() || character == '_' || !character.is_ascii();
    let continues_word = |character: char| starts_word(character) || character.is_ascii_digit() || character == '$';
    name.split('.').all(|word| word.starts_with(starts_word) && word.chars().all(continues_word))
}
