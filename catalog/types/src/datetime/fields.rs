//! Cuts the text of a date, time or interval into fields, and reads the pieces that they share.

use smallvec::SmallVec;

use super::calendar::*;
use crate::text_io::is_space;
use crate::{Error, SqlState, Type};

const MAX_FIELDS: usize = 25;

/// Why text is not a date, time or interval.
#[derive(Debug)]
pub(super) enum Fault {
    Syntax,
    Overflow,
    /// A month above 12 or a day above 31, which suggests that they are swapped.
    MonthOrDay,
    Offset,
    Other(Error),
}

pub(super) type Decoded<T> = Result<T, Fault>;

impl Fault {
    pub fn into_error(self, ty: Type, text: &str) -> Error {
        let name = if matches!(ty, Type::Timestamptz(_)) { "timestamp with time zone" } else { ty.name() };
        let error = |state, message: &str| Error::new(state, format!("{message}: \"{text}\""));
        match self {
            Self::Syntax => error(SqlState::InvalidDatetimeFormat, &format!("invalid input syntax for type {name}")),
            Self::Overflow if ty.is_interval() => {
                error(SqlState::IntervalFieldOverflow, "interval field value out of range")
            }
            Self::Overflow => error(SqlState::DatetimeFieldOverflow, "date/time field value out of range"),
            Self::MonthOrDay => {
                Self::Overflow.into_error(ty, text).hint("Perhaps you need a different \"DateStyle\" setting.")
            }
            Self::Offset => error(SqlState::InvalidTimeZoneDisplacementValue, "time zone displacement out of range"),
            Self::Other(error) => error,
        }
    }
}

pub(super) fn require(condition: bool, fault: Fault) -> Decoded<()> {
    if condition { Ok(()) } else { Err(fault) }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Kind {
    /// Digits with at most one point.
    Number,
    /// Parts with punctuation between them: a date, or the name of a zone.
    Compound,
    /// Digits with colons.
    Clock,
    /// A sign and digits: a zone's offset, or part of an interval.
    Signed,
    /// Letters, perhaps after a sign.
    Word,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Field<'a> {
    pub kind: Kind,
    /// `+` or `-`, which `text` does not include.
    pub sign: Option<u8>,
    pub text: &'a str,
}

impl Field<'_> {
    pub fn is_negative(&self) -> bool {
        self.sign == Some(b'-')
    }
}

/// `text` is in lower case. Like PostgreSQL, this refuses fields that together are longer than `max_bytes`.
pub(super) fn split(text: &str, max_bytes: usize) -> Decoded<SmallVec<[Field<'_>; 8]>> {
    let bytes = text.as_bytes();
    let byte = |at: usize| bytes.get(at).copied().unwrap_or(0);
    let skip =
        |from: usize, test: &dyn Fn(u8) -> bool| from + bytes[from..].iter().take_while(|&&byte| test(byte)).count();
    let digits_and = |from, more: &[u8]| skip(from, &|byte| byte.is_ascii_digit() || more.contains(&byte));
    let alphanumerics_and =
        |from, more: &[u8]| skip(from, &|byte| byte.is_ascii_alphanumeric() || more.contains(&byte));
    let letters = |from| skip(from, &|byte| byte.is_ascii_alphabetic());

    let (mut fields, mut start, mut used) = (SmallVec::new(), 0, 0);
    while start < bytes.len() {
        let sign = Some(byte(start)).filter(|first| b"+-".contains(first));
        if sign.is_some() {
            start = skip(start + 1, &is_space);
        }
        let (kind, end) = match (sign, byte(start)) {
            (Some(_), b'0'..=b'9') => (Kind::Signed, digits_and(start, b":.-")),
            (Some(_), b'a'..=b'z') => (Kind::Word, letters(start)),
            (None, b'0'..=b'9') => {
                let end = digits_and(start, b"");
                match byte(end) {
                    b':' => (Kind::Clock, digits_and(end, b":.")),
                    mark @ (b'-' | b'/' | b'.') if byte(end + 1).is_ascii_digit() => match digits_and(end + 1, b"") {
                        end if byte(end) == mark => (Kind::Compound, digits_and(end, &[mark])),
                        end => (if mark == b'.' { Kind::Number } else { Kind::Compound }, end),
                    },
                    mark @ (b'-' | b'/' | b'.') => (Kind::Compound, alphanumerics_and(end, &[mark])),
                    _ => (Kind::Number, end),
                }
            }
            (None, b'.') => (Kind::Number, digits_and(start + 1, b"")),
            (None, b'a'..=b'z') => {
                let end = letters(start);
                let continues = match byte(end) {
                    b'-' | b'/' | b'.' => true,
                    b'+' | b'0'..=b'9' => Keyword::of(&text[start..end]).is_none(),
                    _ => false,
                };
                if continues { (Kind::Compound, alphanumerics_and(end, b"+-/_.:")) } else { (Kind::Word, end) }
            }
            (None, other) if is_space(other) || other.is_ascii_punctuation() => {
                start += 1;
                continue;
            }
            _ => return Err(Fault::Syntax),
        };
        used += usize::from(sign.is_some()) + end - start + 1;
        require(fields.len() < MAX_FIELDS && used <= max_bytes, Fault::Syntax)?;
        fields.push(Field { kind, sign, text: &text[start..end] });
        start = end;
    }
    Ok(fields)
}

/// The words of a date or time, other than zones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keyword {
    Month(u32),
    Weekday,
    /// AM or PM, as the hour at which that half of the day starts.
    HalfDay(i64),
    Era {
        before_christ: bool,
    },
    Now,
    /// Days from today.
    Day(i32),
    Midnight,
    Epoch,
    Infinity,
    Daylight,
    JulianFollows,
    TimeFollows,
    /// The name of a unit, which only an interval may have.
    Unit,
    Noise,
}

impl Keyword {
    pub fn of(word: &str) -> Option<Self> {
        let spells = |name: &&str| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(word);
        Some(match word {
            "t" => Self::TimeFollows,
            "j" | "jd" | "julian" => Self::JulianFollows,
            "am" => Self::HalfDay(0),
            "pm" => Self::HalfDay(12),
            "ad" | "bc" => Self::Era { before_christ: word == "bc" },
            "now" => Self::Now,
            "yesterday" => Self::Day(-1),
            "today" => Self::Day(0),
            "tomorrow" => Self::Day(1),
            "allballs" => Self::Midnight,
            "epoch" => Self::Epoch,
            "infinity" => Self::Infinity,
            "dst" => Self::Daylight,
            "at" | "on" => Self::Noise,
            "y" | "m" | "d" | "h" | "mm" | "s" | "dow" | "doy" | "isodow" | "isoyear" => Self::Unit,
            "sept" => Self::Month(9),
            "tues" | "weds" | "thur" | "thurs" => Self::Weekday,
            _ if DAY_NAMES.iter().any(spells) => Self::Weekday,
            _ => Self::Month(MONTH_NAMES.iter().position(spells)? as u32 + 1),
        })
    }
}

/// The number that `text` starts with, or zero if it has none, and the rest.
pub(super) fn leading_number<T: TryFrom<u64>>(text: &str) -> Decoded<(T, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let number = if digits.is_empty() { Some(0) } else { digits.parse().ok() };
    Ok((number.and_then(|number: u64| number.try_into().ok()).ok_or(Fault::Overflow)?, rest))
}

/// Reads a point and any digits. Empty text is zero.
pub(super) fn fraction(text: &str) -> Decoded<f64> {
    match text {
        "" | "." => Ok(0.0),
        _ if text.starts_with('.') => text.parse().map_err(|_| Fault::Syntax),
        _ => Err(Fault::Syntax),
    }
}

pub(super) fn fraction_micros(text: &str) -> Decoded<i64> {
    Ok((fraction(text)? * MICROS_PER_SECOND as f64).round_ties_even() as i64)
}

/// Reads `h:m`, `h:m:s[.f]` or `m:s.f` as hours, and microseconds beyond them.
pub(super) fn clock(text: &str) -> Decoded<(i64, i64)> {
    let (first, rest) = leading_number::<i64>(text)?;
    let (second, rest) = leading_number::<i32>(rest.strip_prefix(':').ok_or(Fault::Syntax)?)?;
    let (hours, minutes, seconds, rest) = match rest.strip_prefix(':') {
        Some(rest) => {
            let (third, rest) = leading_number::<i32>(rest)?;
            (first, second.into(), third, rest)
        }
        None if rest.is_empty() => (first, second.into(), 0, rest),
        None => (0, first, second, rest),
    };
    let micros = fraction_micros(rest)?;
    require(minutes < 60 && seconds <= 60, Fault::Overflow)?;
    Ok((hours, minutes * MICROS_PER_MINUTE + i64::from(seconds) * MICROS_PER_SECOND + micros))
}

/// Reads `h`, `hmm` or `h:m[:s]` as seconds east of Greenwich.
pub(super) fn offset(negative: bool, text: &str) -> Decoded<i32> {
    let number = |text| leading_number::<i32>(text).map_err(|_| Fault::Offset);
    let (mut hours, mut rest) = number(text)?;
    let (mut minutes, mut seconds) = (0, 0);
    if rest.is_empty() && text.len() > 2 {
        (hours, minutes) = (hours / 100, hours % 100);
    }
    for part in [&mut minutes, &mut seconds] {
        if let Some(more) = rest.strip_prefix(':') {
            (*part, rest) = number(more)?;
        }
    }
    require(hours <= 15 && minutes < 60 && seconds < 60, Fault::Offset)?;
    require(rest.is_empty(), Fault::Syntax)?;
    Ok((hours * 3600 + minutes * 60 + seconds) * if negative { -1 } else { 1 })
}
