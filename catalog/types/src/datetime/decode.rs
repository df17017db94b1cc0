//! Works out what each field of a date or time means.
//!
//! PostgreSQL has no grammar for these. It reads left to right, guessing each field's role from its shape, from the
//! roles already taken and from `DateStyle`, and refuses a role taken twice. This follows the same rules.

use super::abbreviations;
use super::calendar::*;
use super::fields::{self, Decoded, Fault, Field, Keyword, Kind, leading_number, require};
use super::zone;
use crate::{DateOrder, Style, TimeZone};

const MAX_BYTES: usize = 153;

type Roles = u16;
const YEAR: Roles = 1;
const MONTH: Roles = 1 << 1;
const DAY: Roles = 1 << 2;
const DATE: Roles = YEAR | MONTH | DAY;
const TIME: Roles = 1 << 3;
const ZONE: Roles = 1 << 4;
const DAYLIGHT: Roles = 1 << 5;
const HALF_DAY: Roles = 1 << 6;
const ERA: Roles = 1 << 7;
const WEEKDAY: Roles = 1 << 8;
const SPECIAL: Roles = 1 << 9;

pub(super) enum Moment {
    /// `epoch` or an infinity, as a timestamp.
    Special(i64),
    /// A date that may be out of range, a time of day, and seconds east of Greenwich if the text names a zone.
    Local { days: i64, micros: i64, offset: Option<i32> },
}

enum Zone<'a> {
    Offset(i32),
    Abbreviation(&'a str),
    Named(TimeZone),
}

struct Decoder<'a> {
    style: &'a Style,
    time_only: bool,
    taken: Roles,
    /// A word that says how to read the next field.
    prefix: Option<Keyword>,
    year: i32,
    month: u32,
    day: u32,
    year_is_short: bool,
    month_is_named: bool,
    before_christ: bool,
    day_of_year: Option<u32>,
    /// A date that was given whole, by a word or a Julian day.
    days: Option<i64>,
    hour: i64,
    /// Beyond the hour.
    micros: i64,
    half_day: Option<i64>,
    zone: Option<Zone<'a>>,
    special: Option<i64>,
}

pub(super) fn decode(text: &str, time_only: bool, style: &Style) -> Decoded<Moment> {
    let text = text.to_ascii_lowercase();
    let fields = fields::split(&text, MAX_BYTES)?;
    let mut decoder = Decoder {
        style,
        time_only,
        taken: 0,
        prefix: None,
        year: 0,
        month: 0,
        day: 0,
        year_is_short: false,
        month_is_named: false,
        before_christ: false,
        day_of_year: None,
        days: None,
        hour: 0,
        micros: 0,
        half_day: None,
        zone: None,
        special: None,
    };
    // In a time, only the first field may be a date, and only where a clock or a zone's name shows that it is one.
    let leading_date = match &fields[..] {
        [_, .., last] if last.kind == Kind::Compound => true,
        [first, second, ..] => first.kind == Kind::Compound && second.kind == Kind::Clock,
        _ => false,
    };
    for (index, field) in fields.iter().enumerate() {
        let may_be_date = !time_only || (index == 0 && leading_date);
        match field.kind {
            Kind::Number => decoder.number(field.text, may_be_date)?,
            Kind::Compound => decoder.compound(field.text, may_be_date)?,
            Kind::Clock => decoder.clock(field.text)?,
            Kind::Signed => decoder.set_zone(Zone::Offset(fields::offset(field.is_negative(), field.text)?))?,
            Kind::Word => decoder.word(field)?,
        }
    }
    decoder.finish()
}

impl<'a> Decoder<'a> {
    fn take(&mut self, roles: Roles) -> Decoded<()> {
        require(self.taken & roles == 0, Fault::Syntax)?;
        self.taken |= roles;
        Ok(())
    }

    fn has(&self, roles: Roles) -> bool {
        self.taken & roles == roles
    }

    fn set_zone(&mut self, zone: Zone<'a>) -> Decoded<()> {
        self.zone = Some(zone);
        self.take(ZONE)
    }

    fn set_days(&mut self, days: i32) -> Decoded<()> {
        self.days = Some(days.into());
        self.take(DATE)
    }

    fn set_time(&mut self, micros: i64) -> Decoded<()> {
        (self.hour, self.micros) = (micros / MICROS_PER_HOUR, micros % MICROS_PER_HOUR);
        self.take(TIME)
    }

    fn fits_in_a_day(&self) -> bool {
        self.hour <= 24 && self.hour * MICROS_PER_HOUR + self.micros <= MICROS_PER_DAY
    }

    fn clock(&mut self, text: &str) -> Decoded<()> {
        require(matches!(self.prefix.take(), None | Some(Keyword::TimeFollows)), Fault::Syntax)?;
        (self.hour, self.micros) = fields::clock(text)?;
        require(self.fits_in_a_day(), Fault::Overflow)?;
        self.take(TIME)
    }

    fn compound(&mut self, text: &'a str, may_be_date: bool) -> Decoded<()> {
        if self.prefix.is_none() && may_be_date && !self.has(MONTH | DAY) {
            return self.date(text);
        }
        if self.prefix.is_none() && !text.starts_with(|c: char| c.is_ascii_digit()) {
            let zone = TimeZone::from_name_or_rule(text).ok_or_else(|| Fault::Other(zone::unknown(text)))?;
            return self.set_zone(Zone::Named(zone));
        }
        // A Julian day or a time without colons, run together with an offset west of Greenwich.
        let (number, offset) = text.split_once('-').ok_or(Fault::Syntax)?;
        self.set_zone(Zone::Offset(fields::offset(true, offset)?))?;
        if self.prefix.is_some() { self.number(number, false) } else { self.packed(number, false) }
    }

    /// A whole date in one field. A month's name is placed first, since it settles the numbers around it.
    fn date(&mut self, text: &str) -> Decoded<()> {
        let runs = text.as_bytes().chunk_by(|a, b| {
            a.is_ascii_digit() == b.is_ascii_digit() && a.is_ascii_alphabetic() == b.is_ascii_alphabetic()
        });
        let runs = runs.filter_map(|run| str::from_utf8(run).ok());
        let mut month_is_named = false;
        for word in runs.clone().filter(|run| run.starts_with(char::is_alphabetic)) {
            let Some(Keyword::Month(month)) = Keyword::of(word) else { return Err(Fault::Syntax) };
            (self.month, month_is_named) = (month, true);
            self.take(MONTH)?;
        }
        for digits in runs.filter(|run| run.starts_with(char::is_numeric)) {
            self.date_part(digits, month_is_named)?;
        }
        let ends_twice = text.bytes().rev().take_while(u8::is_ascii_punctuation).count() > 1;
        require(self.taken & !ZONE == DATE && !ends_twice, Fault::Syntax)
    }

    fn number(&mut self, text: &str, may_be_date: bool) -> Decoded<()> {
        let point = text.find('.');
        match self.prefix.take() {
            Some(Keyword::JulianFollows) => {
                let (day, rest) = leading_number::<i32>(text)?;
                self.set_days(day - JULIAN_DAY_OF_EPOCH)?;
                if rest.is_empty() {
                    Ok(())
                } else {
                    self.set_time((fields::fraction(rest)? * MICROS_PER_DAY as f64) as i64)
                }
            }
            Some(Keyword::TimeFollows) => self.packed(text, false),
            Some(_) => Err(Fault::Syntax),
            None if point.is_some() && may_be_date && self.taken & DATE == 0 => self.date(text),
            None if self.time_only => self.packed(text, false),
            None if point > Some(2) => self.packed(text, false),
            None if text.len() >= 6 && (self.taken & DATE == 0 || !self.has(TIME)) => {
                self.packed(text, !self.has(DATE))
            }
            None => self.date_part(text, self.month_is_named),
        }
    }

    /// Digits with no separators: `yyyymmdd` or `yymmdd` if `may_be_date`, and otherwise `hhmm` or `hhmmss[.f]`.
    fn packed(&mut self, text: &str, may_be_date: bool) -> Decoded<()> {
        let (digits, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
        require(digits.bytes().all(|byte| byte.is_ascii_digit()), Fault::Syntax)?;
        let pair = |at: usize| digits.get(at..at + 2).and_then(|pair| pair.parse::<u32>().ok()).unwrap_or(0);
        if may_be_date && fraction.is_empty() && digits.len() >= 6 {
            let year_digits = digits.len() - 4;
            self.year = leading_number(&digits[..year_digits])?.0;
            (self.month, self.day, self.year_is_short) = (pair(year_digits), pair(year_digits + 2), year_digits == 2);
            return self.take(DATE);
        }
        require(matches!(digits.len(), 4 | 6), Fault::Syntax)?;
        require(!self.time_only || (pair(2) < 60 && pair(4) <= 60), Fault::Overflow)?;
        self.hour = pair(0).into();
        self.micros = i64::from(pair(2) * 60 + pair(4)) * MICROS_PER_SECOND + fields::fraction_micros(fraction)?;
        self.take(TIME)
    }

    /// One number of a date, whose role follows from those before it.
    fn date_part(&mut self, text: &str, month_is_named: bool) -> Decoded<()> {
        let (value, rest) = leading_number::<i32>(text)?;
        require(rest.len() < text.len(), Fault::Syntax)?;
        if !rest.is_empty() {
            self.micros = self.micros / MICROS_PER_SECOND * MICROS_PER_SECOND + fields::fraction_micros(rest)?;
        }
        let is_long = text.len() >= 3;
        let year_first = is_long || self.style.date_order == DateOrder::Ymd;
        let role = match (self.has(YEAR), self.has(MONTH), self.has(DAY)) {
            (true, false, false) if text.len() == 3 && (1..=366).contains(&value) => {
                (self.day_of_year, self.month, self.day) = (Some(value as u32), 1, 1);
                return self.take(MONTH | DAY);
            }
            // A short number taken for the year turns out to have been the day.
            (true, true, false) if month_is_named && is_long && self.year_is_short => {
                (self.day, self.year, self.year_is_short) = (self.year as u32, value, false);
                return self.take(DAY);
            }
            (false, false, false) if year_first => YEAR,
            (false, false, false) if self.style.date_order == DateOrder::Dmy => DAY,
            (false, true, false) if month_is_named && year_first => YEAR,
            (_, false, false) | (false, false, true) => MONTH,
            (_, true, false) => DAY,
            (false, true, true) => YEAR,
            (true, true, true) => return self.packed(text, false),
            (true, false, true) => return Err(Fault::Syntax),
        };
        match role {
            YEAR => (self.year, self.year_is_short) = (value, !is_long),
            MONTH => self.month = value as u32,
            _ => self.day = value as u32,
        }
        self.take(role)
    }

    fn word(&mut self, field: &Field<'a>) -> Decoded<()> {
        let (word, style) = (field.text, self.style);
        let keyword = Keyword::of(word);
        require(field.sign.is_none() || keyword == Some(Keyword::Infinity), Fault::Syntax)?;
        let Some(keyword) = keyword else {
            let named = abbreviations::meaning(word).is_none().then(|| TimeZone::from_name_or_rule(word)).flatten();
            return self.set_zone(named.map_or(Zone::Abbreviation(word), Zone::Named));
        };
        let local_now = || style.zone.to_local(style.now).map(split_timestamp).map_err(Fault::Other);
        match keyword {
            Keyword::Noise => Ok(()),
            Keyword::HalfDay(start) => {
                self.half_day = Some(start);
                self.take(HALF_DAY)
            }
            Keyword::Era { before_christ } => {
                self.before_christ = before_christ;
                self.take(ERA)
            }
            Keyword::Daylight => self.take(DAYLIGHT),
            Keyword::JulianFollows | Keyword::TimeFollows | Keyword::Unit => {
                let lacks_date = keyword == Keyword::TimeFollows && !self.time_only && !self.has(DATE);
                require(self.prefix.replace(keyword).is_none() && !lacks_date, Fault::Syntax)
            }
            Keyword::Midnight => {
                self.set_time(0)?;
                self.set_zone(Zone::Offset(0))
            }
            Keyword::Now => {
                let (today, time) = local_now()?;
                self.set_days(today)?;
                self.set_time(time)?;
                self.set_zone(Zone::Offset(style.zone.offset_at(style.now)))
            }
            _ if self.time_only => Err(Fault::Syntax),
            Keyword::Day(distance) => self.set_days(local_now()?.0 + distance),
            Keyword::Weekday => self.take(WEEKDAY),
            Keyword::Epoch | Keyword::Infinity => {
                let infinity = if field.is_negative() { i64::MIN } else { i64::MAX };
                self.special = Some(if keyword == Keyword::Epoch { UNIX_EPOCH_MICROS } else { infinity });
                self.take(SPECIAL | DATE | TIME | ZONE)
            }
            Keyword::Month(month) => {
                // A number taken for the month turns out to have been the day.
                let was_day =
                    self.has(MONTH) && !self.month_is_named && !self.has(DAY) && (1..=31).contains(&self.month);
                if was_day {
                    self.day = self.month;
                }
                (self.month, self.month_is_named) = (month, true);
                self.take(if was_day { DAY } else { MONTH })
            }
        }
    }

    /// Checks the parts of the date that were given, and returns it if they all were.
    fn checked_date(&self) -> Decoded<Option<i64>> {
        if self.days.is_some() {
            return Ok(self.days);
        }
        let year = match self.year {
            year @ 1.. if self.before_christ => 1 - year,
            year if self.year_is_short && !self.before_christ => year + if year < 70 { 2000 } else { 1900 },
            year => require(year > 0 || !self.has(YEAR), Fault::Overflow).map(|()| year)?,
        };
        require(!self.has(MONTH) || (1..=12).contains(&self.month), Fault::MonthOrDay)?;
        require(!self.has(DAY) || (1..=31).contains(&self.day), Fault::MonthOrDay)?;
        require(!self.has(DATE) || self.day <= days_in_month(year, self.month), Fault::Overflow)?;
        Ok(self.has(DATE).then(|| days_from_civil(year, self.month, self.day_of_year.unwrap_or(self.day))))
    }

    fn finish(mut self) -> Decoded<Moment> {
        require(self.prefix.is_none(), Fault::Syntax)?;
        if let Some(timestamp) = self.special {
            return Ok(Moment::Special(timestamp));
        }
        // A misspelt month passes for a zone until here, and is what put the numbers out of place.
        let has_strange_word =
            matches!(self.zone, Some(Zone::Abbreviation(word)) if abbreviations::meaning(word).is_none());
        let days = self.checked_date().map_err(|fault| if has_strange_word { Fault::Syntax } else { fault })?;
        if let Some(start) = self.half_day {
            require(self.hour <= 12, Fault::Overflow)?;
            self.hour = start + self.hour % 12;
        }
        require(!self.time_only || self.fits_in_a_day(), Fault::Overflow)?;
        require(if self.time_only { self.has(TIME) } else { days.is_some() }, Fault::Syntax)?;

        let micros = self.hour * MICROS_PER_HOUR + self.micros;
        let local = days.map_or(self.style.now, |days| days.saturating_mul(MICROS_PER_DAY).saturating_add(micros));
        let daylight = self.has(DAYLIGHT);
        let offset = match self.zone {
            None | Some(Zone::Named(_)) if daylight => return Err(Fault::Syntax),
            None => None,
            Some(Zone::Offset(offset)) => Some(offset),
            Some(Zone::Named(zone)) => {
                require(days.is_some() || zone.fixed_offset().is_some(), Fault::Syntax)?;
                Some(zone.offset_of_local(local))
            }
            // The session's own zone has the first say.
            Some(Zone::Abbreviation(word)) => {
                let usual = || TimeZone::from_abbreviation(word).map(|zone| zone.offset_of_local(local));
                Some(self.style.zone.own_abbreviation(word, local).or_else(usual).ok_or(Fault::Syntax)?)
            }
        };
        let offset = offset.map(|offset| offset + if daylight { 3600 } else { 0 });
        let today = || self.style.zone.to_local(self.style.now).map_or(0, |now| split_timestamp(now).0.into());
        Ok(Moment::Local { days: days.unwrap_or_else(today), micros, offset })
    }
}
