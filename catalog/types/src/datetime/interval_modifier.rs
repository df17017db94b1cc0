//! The fields and precision of a type such as `interval day to second(3)`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Interval;
use super::calendar::MICROS_PER_SECOND;
use crate::{Error, Result, Type};

// The bits of PostgreSQL's `typmod`.
const MONTH: u16 = 1 << 1;
const YEAR: u16 = 1 << 2;
const DAY: u16 = 1 << 3;
const HOUR: u16 = 1 << 10;
const MINUTE: u16 = 1 << 11;
const SECOND: u16 = 1 << 12;
const ALL_FIELDS: u16 = 0x7fff;
const ALL_DIGITS: u16 = 0xffff;

const RANGES: [(&str, u16); 13] = [
    ("year", YEAR),
    ("month", MONTH),
    ("day", DAY),
    ("hour", HOUR),
    ("minute", MINUTE),
    ("second", SECOND),
    ("year to month", YEAR | MONTH),
    ("day to hour", DAY | HOUR),
    ("day to minute", DAY | HOUR | MINUTE),
    ("day to second", DAY | HOUR | MINUTE | SECOND),
    ("hour to minute", HOUR | MINUTE),
    ("hour to second", HOUR | MINUTE | SECOND),
    ("minute to second", MINUTE | SECOND),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct IntervalModifier {
    fields: u16,
    digits: u16,
}

impl IntervalModifier {
    /// `fields` is as SQL spells them, in lower case. `None` if they are no range.
    pub fn new(fields: Option<&str>, digits: Option<u8>) -> Option<Self> {
        let fields = match fields {
            Some(fields) => RANGES.iter().find(|(name, _)| *name == fields)?.1,
            None => ALL_FIELDS,
        };
        Some(Self { fields, digits: digits.map_or(ALL_DIGITS, u16::from) })
    }

    pub(crate) const fn typmod(self) -> i32 {
        (self.fields as i32) << 16 | self.digits as i32
    }

    pub(crate) const fn from_typmod(typmod: i32) -> Option<Self> {
        if typmod == i32::MAX { None } else { Some(Self { fields: (typmod >> 16) as u16, digits: typmod as u16 }) }
    }

    /// As SQL spells them, in lower case.
    pub fn fields(self) -> Option<&'static str> {
        RANGES.iter().find(|(_, fields)| *fields == self.fields).map(|(name, _)| *name)
    }

    /// Drops what is finer than the last field, and rounds the seconds.
    pub(crate) fn fit(self, interval: Interval) -> Result<Interval> {
        let Interval { months, days, micros } = interval;
        let cut = |seconds: i64| Interval::new(months, days, micros - micros % (seconds * MICROS_PER_SECOND));
        Ok(match self.fields {
            _ if !interval.is_finite() => interval,
            fields if fields & SECOND != 0 => {
                let unit = 10i64.pow(6u32.saturating_sub(self.digits.into()));
                let nudged = micros.checked_add(micros.signum() * (unit / 2));
                let nudged = nudged.ok_or_else(|| Error::out_of_range(Type::Interval(None)))?;
                Interval::new(months, days, nudged - nudged % unit)
            }
            fields if fields & MINUTE != 0 => cut(60),
            fields if fields & HOUR != 0 => cut(3600),
            DAY => Interval::new(months, days, 0),
            YEAR => Interval::new(months - months % 12, 0, 0),
            _ => Interval::new(months, 0, 0),
        })
    }
}

/// What follows the word `interval`.
impl fmt::Display for IntervalModifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fields().map_or(Ok(()), |fields| write!(f, " {fields}"))?;
        if self.digits == ALL_DIGITS { Ok(()) } else { write!(f, "({})", self.digits) }
    }
}
