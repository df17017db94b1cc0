//! The units that `extract` reads and `date_trunc` cuts to.

use fulmar_types::datetime::{
    JULIAN_DAY_OF_EPOCH, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Unit, civil_from_days,
    day_of_week, day_of_year, days_from_civil, iso_week,
};
use fulmar_types::{Error, Result, SqlState, Type, Value};

use crate::Expr;
use crate::errors::invalid_parameter;

/// Those up to `Millennium` are lengths of time, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Field {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Zone,
    ZoneHour,
    ZoneMinute,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Julian,
    Epoch,
}

impl From<Unit> for Field {
    fn from(unit: Unit) -> Self {
        match unit {
            Unit::Microsecond => Self::Microsecond,
            Unit::Millisecond => Self::Millisecond,
            Unit::Second => Self::Second,
            Unit::Minute => Self::Minute,
            Unit::Hour => Self::Hour,
            Unit::Day => Self::Day,
            Unit::Week => Self::Week,
            Unit::Month => Self::Month,
            Unit::Year => Self::Year,
            Unit::Decade => Self::Decade,
            Unit::Century => Self::Century,
            Unit::Millennium => Self::Millennium,
        }
    }
}

impl Field {
    fn named(name: &str) -> Option<Self> {
        // PostgreSQL looks at the first ten letters only.
        let mut letters = [0; 10];
        letters.iter_mut().zip(name.bytes()).for_each(|(letter, byte)| *letter = byte.to_ascii_lowercase());
        Some(match &letters[..name.len().min(letters.len())] {
            b"quarter" | b"qtr" => Self::Quarter,
            b"timezone" => Self::Zone,
            b"timezone_h" => Self::ZoneHour,
            b"timezone_m" => Self::ZoneMinute,
            b"dow" => Self::DayOfWeek,
            b"isodow" => Self::IsoDayOfWeek,
            b"doy" => Self::DayOfYear,
            b"isoyear" => Self::IsoYear,
            b"julian" | b"j" | b"jd" => Self::Julian,
            b"epoch" => Self::Epoch,
            word => Unit::named(word)?.into(),
        })
    }

    pub fn constant(expr: &Expr) -> Option<Self> {
        if let Value::Text(name) = expr.as_literal()? { Self::named(name) } else { None }
    }

    /// Looks a name up among the fields up to `last`.
    pub(super) fn parse(name: &str, last: Self, ty: Type) -> Result<Self> {
        Self::named(name).filter(|field| *field <= last).ok_or_else(|| {
            invalid_parameter(format!("unit \"{}\" not recognized for type {}", name.to_ascii_lowercase(), ty.base()))
        })
    }

    pub(super) fn unsupported(name: &str, ty: Type) -> Error {
        let message = format!("unit \"{}\" not supported for type {}", name.to_ascii_lowercase(), ty.base());
        Error::new(SqlState::FeatureNotSupported, message)
    }

    /// A field that depends on a finite date alone.
    #[inline(always)]
    pub fn of_date(self, days: i32) -> Option<i64> {
        // There is no year 0.
        let era_year = |year: i32| i64::from(year) - i64::from(year <= 0);
        let (year, month, day) = civil_from_days(days);
        let ordinal = |years: u64| era_year(year).unsigned_abs().div_ceil(years) as i64 * era_year(year).signum();
        Some(match self {
            Self::Day => day.into(),
            Self::Week => iso_week(days).1.into(),
            Self::Month => month.into(),
            Self::Quarter => month.div_ceil(3).into(),
            Self::Year => era_year(year),
            Self::Decade => year.div_euclid(10).into(),
            Self::Century => ordinal(100),
            Self::Millennium => ordinal(1000),
            Self::DayOfWeek => day_of_week(days).into(),
            Self::IsoDayOfWeek => ((day_of_week(days) + 6) % 7 + 1).into(),
            Self::DayOfYear => day_of_year(days).into(),
            Self::IsoYear => era_year(iso_week(days).0),
            _ => return None,
        })
    }

    /// A field of a time of day, or of an interval's time, as a mantissa and a scale.
    #[inline(always)]
    pub fn of_time(self, micros: i64) -> Option<(i64, u16)> {
        Some(match self {
            Self::Microsecond => (micros % MICROS_PER_MINUTE, 0),
            Self::Millisecond => (micros % MICROS_PER_MINUTE, 3),
            Self::Second => (micros % MICROS_PER_MINUTE, 6),
            Self::Minute => (micros / MICROS_PER_MINUTE % 60, 0),
            Self::Hour => (micros / MICROS_PER_HOUR, 0),
            _ => return None,
        })
    }

    pub(super) fn julian_day(days: i32) -> i64 {
        i64::from(days) + i64::from(JULIAN_DAY_OF_EPOCH)
    }

    /// The length of a unit up to a day.
    pub(super) fn micros(self) -> Option<i64> {
        [1, 1000, MICROS_PER_SECOND, MICROS_PER_MINUTE, MICROS_PER_HOUR, MICROS_PER_DAY].get(self as usize).copied()
    }

    /// The start of the unit that holds a finite local timestamp. It may lie before the first timestamp.
    #[inline(always)]
    pub fn truncate(self, local: i64) -> Option<i64> {
        let floor = |unit: i64| local - local.rem_euclid(unit);
        let days = local.div_euclid(MICROS_PER_DAY) as i32;
        let (year, month, _) = civil_from_days(days);
        let first_day = match self {
            Self::Microsecond => return Some(local),
            Self::Millisecond => return Some(floor(1000)),
            Self::Second => return Some(floor(MICROS_PER_SECOND)),
            Self::Minute => return Some(floor(MICROS_PER_MINUTE)),
            Self::Hour => return Some(floor(MICROS_PER_HOUR)),
            Self::Day => days.into(),
            Self::Week => i64::from(days) - i64::from((day_of_week(days) + 6) % 7),
            Self::Month => days_from_civil(year, month, 1),
            Self::Quarter => days_from_civil(year, month - (month - 1) % 3, 1),
            Self::Year => days_from_civil(year, 1, 1),
            Self::Decade => days_from_civil(year - year.rem_euclid(10), 1, 1),
            Self::Century => days_from_civil(year - (year - 1).rem_euclid(100), 1, 1),
            Self::Millennium => days_from_civil(year - (year - 1).rem_euclid(1000), 1, 1),
            _ => return None,
        };
        Some(first_day * MICROS_PER_DAY)
    }
}
