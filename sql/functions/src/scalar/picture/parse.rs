//! Reads a date and time by a picture, as leniently as PostgreSQL does.

use fulmar_types::datetime::{
    DAY_NAMES, JULIAN_DAY_OF_EPOCH, MICROS_PER_SECOND, MONTH_NAMES, day_of_week, days_from_civil, days_in_month,
    is_leap_year,
};
use fulmar_types::{Error, Result, SqlState, TimeZone};

use super::token::{Pattern, ROMAN_MONTHS, Token, tokens};
use crate::errors::field_overflow;

pub(crate) struct Moment {
    pub days: i64,
    pub micros: i64,
    pub zone: Option<TimeZone>,
    /// The digits of fraction that `FF1` to `FF6` keep.
    pub precision: Option<u8>,
}

#[derive(Default)]
struct Fields {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    week: Option<i64>,
    weekday: Option<i64>,
    julian: Option<i64>,
    century: Option<i64>,
    week_of_month: Option<i64>,
    /// Whether the year was given by one or two digits, and so may take its century from `CC`.
    year_is_short: bool,
    precision: Option<u8>,
    hour: Option<i64>,
    minute: Option<i64>,
    second: Option<i64>,
    second_of_day: Option<i64>,
    micros: Option<i64>,
    afternoon: Option<i64>,
    before_christ: Option<i64>,
    zone_hours: Option<i64>,
    zone_minutes: Option<i64>,
    west: bool,
    zone: Option<TimeZone>,
    twelve_hour: bool,
    iso: bool,
    gregorian: bool,
}

fn bad_format(message: impl Into<String>) -> Error {
    Error::new(SqlState::InvalidDatetimeFormat, message)
}

fn is_numeric(name: &str) -> bool {
    !matches!(name, "MONTH" | "MON" | "DAY" | "DY" | "RM" | "TZ" | "TZH" | "OF") && !name.starts_with(['A', 'B', 'P'])
}

/// Which halves of a timestamp a picture has.
pub(crate) struct Extent {
    pub has_date: bool,
    pub has_time: bool,
}

pub(super) fn moment(text: &str, picture: &str) -> Result<Moment> {
    read(text, picture, false)
}

/// As the SQL standard has it: the text has all of the picture's separators and fields, and nothing more.
pub(crate) fn read_exactly(text: &str, picture: &str) -> Result<(Moment, Extent)> {
    let is_time = |name: &str| {
        ["HH", "MI", "SS", "MS", "US", "FF", "AM", "PM", "A.M", "P.M"].iter().any(|start| name.starts_with(start))
    };
    let mut extent = Extent { has_date: false, has_time: false };
    for token in tokens(picture) {
        match token {
            Token::Pattern(Pattern { name: "TZ" | "TZH" | "TZM" | "OF" | "FX", .. }) | Token::Literal(_) => {}
            Token::Pattern(Pattern { name, .. }) if is_time(name) => extent.has_time = true,
            Token::Pattern(_) => extent.has_date = true,
        }
    }
    Ok((read(text, picture, true)?, extent))
}

fn read(text: &str, picture: &str, is_standard: bool) -> Result<Moment> {
    let mut reader = Reader { rest: text, fields: Fields::default(), after_minus: false };
    let mut tokens = tokens(picture).peekable();
    let mut is_exact = is_standard;
    while let Some(token) = tokens.next().filter(|_| is_standard || !reader.rest.is_empty()) {
        match token {
            Token::Pattern(Pattern { name: "FX", .. }) => is_exact = true,
            Token::Literal(literal) if is_standard => {
                let unmatched = || bad_format(format!("unmatched format separator \"{literal}\""));
                reader.rest = reader.rest.strip_prefix(&literal).ok_or_else(unmatched)?;
            }
            Token::Literal(literal) if is_exact => literal.chars().for_each(|_| reader.skip('x')),
            Token::Literal(literal) => literal.chars().for_each(|c| reader.skip(c)),
            Token::Pattern(pattern) => {
                // Only a number that runs into another has a fixed width.
                let packed = match tokens.peek() {
                    _ if pattern.unpadded || pattern.ordinal.is_some() => false,
                    Some(Token::Pattern(next)) => is_numeric(next.name),
                    Some(Token::Literal(next)) => next.starts_with(|c: char| c.is_ascii_digit()),
                    None => false,
                };
                if !is_exact || is_numeric(pattern.name) {
                    reader.rest = reader.rest.trim_start();
                }
                reader.pattern(pattern, packed)?;
                if !is_exact {
                    reader.rest = reader.rest.trim_start();
                }
            }
        }
    }
    if is_standard && !reader.rest.trim_start().is_empty() {
        return Err(bad_format("trailing characters remain in input string after datetime format"));
    }
    if reader.fields.iso && reader.fields.gregorian {
        return Err(bad_format("invalid combination of date conventions")
            .hint("Do not mix Gregorian and ISO week date conventions in a formatting template."));
    }
    let out_of_range = || field_overflow(format!("date/time field value out of range: \"{text}\""));
    let Reader { fields, .. } = reader;
    let (days, micros) = fields.days().zip(fields.micros()?).ok_or_else(out_of_range)?;
    let zone = match (fields.zone_hours, fields.zone_minutes) {
        (None, None) => fields.zone,
        (None | Some(0..=15), None | Some(0..=59)) => {
            let minutes = (fields.zone_hours.unwrap_or(0) * 60 + fields.zone_minutes.unwrap_or(0)) as i32;
            Some(TimeZone::fixed(if fields.west { -60 } else { 60 } * minutes))
        }
        _ => {
            let message = format!("time zone displacement out of range: \"{text}\"");
            return Err(Error::new(SqlState::InvalidTimeZoneDisplacementValue, message));
        }
    };
    Ok(Moment { days, micros, zone, precision: fields.precision })
}

struct Reader<'a> {
    rest: &'a str,
    fields: Fields,
    /// Whether the last separator skipped was a minus, which may have been an offset's sign.
    after_minus: bool,
}

impl Reader<'_> {
    /// A separator in the picture matches any separator or none, and anything else matches any one character.
    fn skip(&mut self, literal: char) {
        self.after_minus = self.rest.starts_with('-');
        let matches = |c: char| literal.is_alphanumeric() || !c.is_alphanumeric();
        self.rest = self.rest.strip_prefix(matches).unwrap_or(self.rest);
    }

    /// A number, and how many characters it took.
    fn number(&mut self, name: &str, width: usize, packed: bool) -> Result<(i64, usize)> {
        let sign = usize::from(self.rest.starts_with(['-', '+']));
        let length = sign + self.rest[sign..].bytes().take_while(u8::is_ascii_digit).count();
        if packed && self.rest.len() < width {
            return Err(bad_format(format!("source string too short for \"{name}\" formatting field")));
        }
        if length == sign || (packed && length < width) {
            let found: String = self.rest.chars().take(width).collect();
            return Err(
                bad_format(format!("invalid value \"{found}\" for \"{name}\"")).detail("Value must be an integer.")
            );
        }
        let (digits, rest) = self.rest.split_at(if packed { width } else { length });
        self.rest = rest;
        let too_large = |_| field_overflow(format!("value for \"{name}\" in source string is out of range"));
        Ok((digits.parse::<i32>().map_err(too_large)?.into(), digits.len()))
    }

    /// The position of the longest of `words` that comes next.
    fn word(&mut self, name: &str, words: &[&str]) -> Result<i64> {
        let is_next = |word: &str| self.rest.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        let found = words.iter().zip(0..).filter(|(word, _)| is_next(word)).max_by_key(|(word, _)| word.len());
        let (word, position) = found.ok_or_else(|| {
            let found = self.rest.split_whitespace().next().unwrap_or("");
            bad_format(format!("invalid value \"{found}\" for \"{name}\""))
                .detail("The given value did not match any of the allowed values for this field.")
        })?;
        self.rest = &self.rest[word.len()..];
        Ok(position)
    }

    fn offset_hours(&mut self, name: &str, packed: bool) -> Result<i64> {
        self.fields.west = self.rest.starts_with('-') || (self.after_minus && !self.rest.starts_with('+'));
        self.rest = self.rest.strip_prefix(['-', '+']).unwrap_or(self.rest);
        Ok(self.number(name, 2, packed)?.0)
    }

    fn pattern(&mut self, Pattern { name, ordinal, .. }: Pattern, packed: bool) -> Result<()> {
        type Target = fn(&mut Fields) -> &mut Option<i64>;
        self.fields.iso |= name.starts_with('I');
        self.fields.gregorian |= name.starts_with(['Y', 'W']) || matches!(name, "MM" | "MON" | "MONTH" | "DD" | "DDD");
        self.fields.twelve_hour |= matches!(name, "HH" | "HH12" | "AM" | "PM" | "A.M." | "P.M.");
        let mut number = |width| self.number(name, width, packed).map(|(value, _)| value);
        let (target, value): (Target, i64) = match name {
            "YYYY" | "IYYY" => (|f| &mut f.year, number(4)?),
            "YYY" | "YY" | "Y" | "IYY" | "IY" | "I" => {
                let (year, digits) = self.number(name, name.len(), packed)?;
                self.fields.year_is_short = name.len() <= 2;
                (|f| &mut f.year, if digits < 4 { nearest_to_2020(year) } else { year })
            }
            "MM" => (|f| &mut f.month, number(2)?),
            "DD" => (|f| &mut f.day, number(2)?),
            "DDD" | "IDDD" => (|f| &mut f.day_of_year, number(3)?),
            "WW" | "IW" => (|f| &mut f.week, number(2)?),
            "ID" => (|f| &mut f.weekday, number(1)?),
            "D" => (|f| &mut f.weekday, (number(1)? + 5) % 7 + 1),
            "J" => (|f| &mut f.julian, number(1)?),
            "HH" | "HH12" | "HH24" => (|f| &mut f.hour, number(2)?),
            "MI" => (|f| &mut f.minute, number(2)?),
            "SS" => (|f| &mut f.second, number(2)?),
            "SSSS" | "SSSSS" => (|f| &mut f.second_of_day, number(name.len())?),
            "TZM" => (|f| &mut f.zone_minutes, number(2)?),
            // The quarter is read and then ignored: which of its days would it mean?
            "Q" => return number(1).map(drop),
            "CC" => (|f| &mut f.century, number(2)?),
            "W" => (|f| &mut f.week_of_month, number(1)?),
            "Y,YYY" => {
                let thousands = self.number(name, 1, false)?.0;
                self.skip(',');
                (|f| &mut f.year, thousands * 1000 + self.number(name, 3, true)?.0)
            }
            "MS" | "US" | "FF1" | "FF2" | "FF3" | "FF4" | "FF5" | "FF6" => {
                self.fields.precision = name.strip_prefix("FF").and_then(|digit| digit.parse().ok());
                let width = if name == "MS" { 3 } else { self.fields.precision.map_or(6, usize::from) };
                let (fraction, digits) = self.number(name, width, packed)?;
                (|f| &mut f.micros, fraction * 10_i64.pow(6 - digits.min(if name == "MS" { 3 } else { 6 }) as u32))
            }
            "MONTH" => (|f| &mut f.month, self.word(name, &MONTH_NAMES)? + 1),
            "MON" => (|f| &mut f.month, self.word(name, &MONTH_NAMES.map(|month| &month[..3]))? + 1),
            "RM" => (|f| &mut f.month, self.word(name, &ROMAN_MONTHS)? + 1),
            "DAY" => (|f| &mut f.weekday, (self.word(name, &DAY_NAMES)? + 6) % 7 + 1),
            "DY" => (|f| &mut f.weekday, (self.word(name, &DAY_NAMES.map(|day| &day[..3]))? + 6) % 7 + 1),
            "AM" | "PM" => (|f| &mut f.afternoon, self.word(name, &["AM", "PM"])?),
            "A.M." | "P.M." => (|f| &mut f.afternoon, self.word(name, &["A.M.", "P.M."])?),
            "AD" | "BC" => (|f| &mut f.before_christ, self.word(name, &["AD", "BC"])?),
            "A.D." | "B.C." => (|f| &mut f.before_christ, self.word(name, &["A.D.", "B.C."])?),
            "TZ" if self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                let (word, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_alphabetic).count());
                let zone =
                    TimeZone::lookup(word).map_err(|_| bad_format(format!("invalid value \"{word}\" for \"TZ\"")))?;
                (self.fields.zone, self.rest) = (Some(zone), rest);
                return Ok(());
            }
            "TZH" | "TZ" | "OF" => {
                let hours = self.offset_hours(name, packed)?;
                if let Some(rest) = self.rest.strip_prefix(':').filter(|_| name != "TZH") {
                    self.rest = rest;
                    self.fields.zone_minutes = Some(self.number(name, 2, packed)?.0);
                }
                (|f| &mut f.zone_hours, hours)
            }
            _ => return Err(Error::unsupported(format!("reading the pattern \"{name}\""))),
        };
        if ordinal.is_some() {
            "th".chars().for_each(|letter| self.skip(letter));
        }
        self.after_minus = false;
        match target(&mut self.fields).replace(value) {
            Some(earlier) if earlier != value => {
                Err(bad_format(format!("conflicting values for \"{name}\" field in formatting string")))
            }
            _ => Ok(()),
        }
    }
}

fn nearest_to_2020(year: i64) -> i64 {
    match year {
        ..70 => year + 2000,
        70..100 => year + 1900,
        100..520 => year + 2000,
        _ => year + 1000,
    }
}

impl Fields {
    /// `None` if a field is out of range. A zero month or day counts as left out.
    fn days(&self) -> Option<i64> {
        if let Some(julian) = self.julian {
            return Some(julian - i64::from(JULIAN_DAY_OF_EPOCH));
        }
        let year = match (self.century, self.year) {
            (Some(century), None) => (century - 1) * 100 + 1,
            (Some(century), Some(year)) if self.year_is_short => (century - 1) * 100 + (year + 99) % 100 + 1,
            (_, year) => year.unwrap_or(0),
        };
        let year = year * if self.before_christ == Some(1) { -1 } else { 1 };
        let year = i32::try_from(year + i64::from(year < 0)).ok()?;
        let new_year = days_from_civil(year, 1, 1);
        if self.iso {
            // The fourth of January is always in the first week.
            let first_monday = new_year + 3 - i64::from((day_of_week(i32::try_from(new_year + 3).ok()?) + 6) % 7);
            let by_week = || self.week.map(|week| (week - 1) * 7 + self.weekday.unwrap_or(1));
            return Some(self.day_of_year.or_else(by_week).map_or(new_year, |day| first_monday + day - 1));
        }
        let day_of_year = self.week.map(|week| (week - 1) * 7 + 1).or(self.day_of_year);
        if let Some(day) = day_of_year.filter(|_| self.month.is_none() || self.day.is_none()) {
            return (1..=365 + i64::from(is_leap_year(year))).contains(&day).then_some(new_year + day - 1);
        }
        let given = |field: Option<i64>| u32::try_from(field.unwrap_or(0)).ok().map(|n| n.max(1));
        let (month, day) = (given(self.month)?, given(self.week_of_month.map(|week| (week - 1) * 7 + 1).or(self.day))?);
        (month <= 12 && day <= days_in_month(year, month)).then(|| days_from_civil(year, month, day))
    }

    fn micros(&self) -> Result<Option<i64>> {
        let of_day = self.second_of_day.unwrap_or(0);
        let mut hour = self.hour.unwrap_or(of_day / 3600);
        if self.twelve_hour && (self.hour.is_some() || self.afternoon.is_some()) {
            if !(1..=12).contains(&hour) {
                return Err(bad_format(format!("hour \"{hour}\" is invalid for the 12-hour clock"))
                    .hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.afternoon.unwrap_or(0);
        }
        let (minute, second) = (self.minute.unwrap_or(of_day / 60 % 60), self.second.unwrap_or(of_day % 60));
        let parts = [(hour, 24), (minute, 60), (second, 60), (self.micros.unwrap_or(0), MICROS_PER_SECOND)];
        Ok(parts
            .into_iter()
            .try_fold(0, |total, (part, limit)| (0..limit).contains(&part).then(|| total * limit + part)))
    }
}
