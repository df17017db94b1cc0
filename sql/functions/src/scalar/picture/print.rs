//! `to_char` of a timestamp or an interval.

use fulmar_types::datetime::{
    DAY_NAMES, JULIAN_DAY_OF_EPOCH, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, MONTH_NAMES,
    civil_from_days, day_of_week, day_of_year, iso_week, split_timestamp, timestamp_is_finite,
};
use fulmar_types::{Error, Interval, Result, SqlState, TimeZone};

use super::ordinal_suffix;
use super::token::{Case, Pattern, ROMAN_MONTHS, Token, tokens};
use crate::errors::append;

struct Fields<'a> {
    year: i64,
    month: i64,
    day: i64,
    micros: i64,
    /// `None` for an interval, which has no place in the calendar.
    date: Option<i32>,
    /// A zone, and the instant in it.
    zone: Option<(&'a TimeZone, i64)>,
}

pub(super) fn timestamp(at: i64, zone: Option<&TimeZone>, picture: &str) -> Result<Option<String>> {
    if !timestamp_is_finite(at) {
        return Ok(None);
    }
    let (date, micros) = split_timestamp(zone.map_or(Ok(at), |zone| zone.to_local(at))?);
    let (year, month, day) = civil_from_days(date);
    let (year, month, day, zone) = (year.into(), month.into(), day.into(), zone.map(|zone| (zone, at)));
    Fields { year, month, day, micros, date: Some(date), zone }.print(picture)
}

pub(super) fn interval(span: Interval, picture: &str) -> Result<Option<String>> {
    if !span.is_finite() {
        return Ok(None);
    }
    let (year, month) = (i64::from(span.months / 12), i64::from(span.months % 12));
    Fields { year, month, day: span.days.into(), micros: span.micros, date: None, zone: None }.print(picture)
}

impl Fields<'_> {
    fn print(&self, picture: &str) -> Result<Option<String>> {
        let mut result = String::new();
        for token in tokens(picture) {
            let text = match token {
                Token::Literal(text) => text,
                Token::Pattern(pattern) => self.pattern(pattern)?,
            };
            append(&mut result, &text)?;
        }
        Ok((!picture.is_empty()).then_some(result))
    }

    fn date(&self) -> Result<i32> {
        self.date.ok_or_else(|| {
            Error::new(SqlState::InvalidDatetimeFormat, "invalid format specification for an interval value")
                .hint("Intervals are not tied to specific calendar dates.")
        })
    }

    /// Counts backwards from 1 BC.
    fn era_year(&self, year: i64) -> i64 {
        if year <= 0 && self.date.is_some() { 1 - year } else { year }
    }

    fn offset(&self) -> i32 {
        self.zone.map_or(0, |(zone, at)| zone.offset_at(at))
    }

    fn pattern(&self, pattern: Pattern) -> Result<String> {
        let Some((value, width)) = self.number(pattern.name)? else {
            let (word, width) = self.word(pattern)?;
            let width = if pattern.unpadded { 0 } else { width };
            let word = format!("{word:width$}");
            return Ok(match pattern.case {
                Case::Upper => word.to_ascii_uppercase(),
                Case::Lower => word.to_ascii_lowercase(),
                Case::Capital => word,
            });
        };
        let is_fraction = matches!(pattern.name, "MS" | "US") || pattern.name.starts_with("FF");
        let sign = value < 0 && !is_fraction && !matches!(pattern.name, "DD" | "DDD" | "WW");
        let width = if pattern.unpadded && !is_fraction { 0 } else { width + usize::from(sign) };
        let digits = format!("{value:0width$}");
        let suffix = pattern.ordinal.map(|case| ordinal_suffix(&digits, case == Case::Upper));
        Ok(digits + &suffix.unwrap_or_default())
    }

    /// The value and width of a pattern that is a number.
    fn number(&self, name: &str) -> Result<Option<(i64, usize)>> {
        let (hour, fraction) = (self.micros / MICROS_PER_HOUR, self.micros % MICROS_PER_SECOND);
        let iso_day = || self.date().map(|date| i64::from((day_of_week(date) + 6) % 7 + 1));
        let year_day =
            || self.date.map_or((self.year * 12 + self.month) * 30 + self.day, |date| day_of_year(date).into());
        let last_digits = |year: i64| match name.len() {
            4 => (self.era_year(year), 4),
            width => (self.era_year(year) % 10_i64.pow(width as u32), width),
        };
        Ok(Some(match name {
            "HH24" => (hour, 2),
            "HH" | "HH12" => (if hour % 12 == 0 { 12 } else { hour % 12 }, 2),
            "MI" => (self.micros / MICROS_PER_MINUTE % 60, 2),
            "SS" => (self.micros / MICROS_PER_SECOND % 60, 2),
            "SSSS" | "SSSSS" => (self.micros / MICROS_PER_SECOND, 0),
            "MS" => (fraction / 1000, 3),
            "US" => (fraction, 6),
            "FF1" | "FF2" | "FF3" | "FF4" | "FF5" | "FF6" => {
                let digits = name.as_bytes()[2] - b'0';
                (fraction / 10_i64.pow((6 - digits).into()), digits.into())
            }
            "YYYY" | "YYY" | "YY" | "Y" => last_digits(self.year),
            "IYYY" | "IYY" | "IY" | "I" => last_digits(iso_week(self.date()?).0.into()),
            "CC" if self.date.is_none() => (self.year / 100, 2),
            "CC" => (if self.year > 0 { (self.year + 99) / 100 } else { self.year / 100 - 1 }, 2),
            "Q" if self.month != 0 => ((self.month - 1) / 3 + 1, 0),
            "MM" => (self.month, 2),
            "WW" => ((year_day() - 1) / 7 + 1, 2),
            "IW" => (iso_week(self.date()?).1.into(), 2),
            "W" => ((self.day - 1) / 7 + 1, 0),
            "DDD" => (year_day(), 3),
            "IDDD" => (i64::from(iso_week(self.date()?).1 - 1) * 7 + iso_day()?, 3),
            "DD" => (self.day, 2),
            "D" => ((day_of_week(self.date()?) + 1).into(), 0),
            "ID" => (iso_day()?, 0),
            "J" => (i64::from(self.date()?) + i64::from(JULIAN_DAY_OF_EPOCH), 0),
            _ => return Ok(None),
        }))
    }

    /// The text and width of any other pattern.
    fn word(&self, Pattern { name, unpadded, .. }: Pattern) -> Result<(String, usize)> {
        let dotted = |[first, second]: [char; 2]| {
            (if name.contains('.') { format!("{first}.{second}.") } else { format!("{first}{second}") }, 0)
        };
        let month = (self.month - i64::from(self.month > 0 || self.year > 0)).rem_euclid(12) as usize;
        let (sign, minutes) = (if self.offset() < 0 { '-' } else { '+' }, self.offset().abs() / 60);
        Ok(match name {
            "AM" | "PM" | "A.M." | "P.M." => {
                dotted([if self.micros / MICROS_PER_HOUR % 24 < 12 { 'A' } else { 'P' }, 'M'])
            }
            "Y,YYY" => (format!("{},{:03}", self.era_year(self.year) / 1000, self.era_year(self.year) % 1000), 0),
            "RM" if self.month != 0 || self.year != 0 => (ROMAN_MONTHS[month].to_owned(), 4),
            "FX" | "Q" | "RM" => (String::new(), 0),
            _ => match (name, DAY_NAMES[day_of_week(self.date()?) as usize]) {
                ("MONTH", _) => (MONTH_NAMES[month].to_owned(), 9),
                ("MON", _) => (MONTH_NAMES[month][..3].to_owned(), 0),
                ("DAY", day) => (day.to_owned(), 9),
                ("DY", day) => (day[..3].to_owned(), 0),
                ("TZ", _) => (self.zone.map_or_else(String::new, |(zone, at)| zone.abbreviation_at(at)), 0),
                ("TZH", _) => (format!("{sign}{:02}", minutes / 60), 0),
                ("TZM", _) => (format!("{:02}", minutes % 60), 0),
                ("OF", _) => {
                    let rest = if minutes % 60 == 0 { String::new() } else { format!(":{:02}", minutes % 60) };
                    (format!("{sign}{:0width$}{rest}", minutes / 60, width = if unpadded { 0 } else { 2 }), 0)
                }
                _ => dotted(if self.year > 0 { ['A', 'D'] } else { ['B', 'C'] }),
            },
        })
    }
}
