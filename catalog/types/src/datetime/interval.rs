//! Intervals: months, days and microseconds, kept apart because their lengths vary.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use arrow_buffer::IntervalMonthDayNano;
use serde::{Deserialize, Serialize};

use super::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{Error, Result, Type};

/// Wherever a month must be turned into days.
pub(super) const DAYS_PER_MONTH: i32 = 30;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// `Eq`, `Ord` and `Hash` take a month as 30 days and a day as 24 hours.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

fn out_of_range() -> Error {
    Error::out_of_range(Type::Interval(None))
}

// These can fail, so they are not the operator traits.
#[expect(clippy::should_implement_trait)]
impl Interval {
    pub const ZERO: Self = Self::new(0, 0, 0);
    pub const INFINITY: Self = Self::new(i32::MAX, i32::MAX, i64::MAX);
    pub const NEG_INFINITY: Self = Self::new(i32::MIN, i32::MIN, i64::MIN);

    pub const fn new(months: i32, days: i32, micros: i64) -> Self {
        Self { months, days, micros }
    }

    /// Refuses fields that do not fit, or that would spell an infinity.
    pub fn from_wide(months: i128, days: i128, micros: i128) -> Result<Self> {
        let narrow = || Some(Self::new(months.try_into().ok()?, days.try_into().ok()?, micros.try_into().ok()?));
        narrow().filter(|interval| interval.is_finite()).ok_or_else(out_of_range)
    }

    fn wide(self) -> (i128, i128, i128) {
        (self.months.into(), self.days.into(), self.micros.into())
    }

    pub fn is_finite(self) -> bool {
        !matches!(
            (self.months, self.days, self.micros),
            (i32::MAX, i32::MAX, i64::MAX) | (i32::MIN, i32::MIN, i64::MIN)
        )
    }

    /// The length in microseconds by which intervals compare.
    #[inline]
    pub fn span(self) -> i128 {
        let days = i64::from(self.months) * i64::from(DAYS_PER_MONTH) + i64::from(self.days);
        i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(self.micros)
    }

    pub fn neg(self) -> Result<Self> {
        Self::ZERO.sub(self)
    }

    pub fn add(self, other: Self) -> Result<Self> {
        self.add_times(other, 1)
    }

    pub fn sub(self, other: Self) -> Result<Self> {
        self.add_times(other, -1)
    }

    fn add_times(self, other: Self, sign: i128) -> Result<Self> {
        if other.is_finite() && self.is_finite() {
            let ((months, days, micros), more) = (self.wide(), other.wide());
            return Self::from_wide(months + sign * more.0, days + sign * more.1, micros + sign * more.2);
        }
        let direction = |interval: Self| if interval.is_finite() { 0 } else { interval.span().signum() };
        Self::infinity_towards((direction(self) + sign * direction(other)) as f64)
    }

    fn infinity_towards(direction: f64) -> Result<Self> {
        match direction.partial_cmp(&0.0) {
            Some(Ordering::Less) => Ok(Self::NEG_INFINITY),
            Some(Ordering::Greater) => Ok(Self::INFINITY),
            _ => Err(out_of_range()),
        }
    }

    pub fn mul(self, factor: f64) -> Result<Self> {
        if self.is_finite() && factor.is_finite() {
            self.scale(|field| field * factor)
        } else {
            Self::infinity_towards(self.span().signum() as f64 * factor)
        }
    }

    pub fn div(self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 {
            Err(Error::division_by_zero())
        } else if self.is_finite() {
            self.scale(|field| field / divisor)
        } else {
            Self::infinity_towards(self.span().signum() as f64 / divisor)
        }
    }

    /// Fractions of a month become days and fractions of a day become time, but nothing is carried upwards.
    fn scale(self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        let six_places = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let month_days = six_places(months.fract() * f64::from(DAYS_PER_MONTH));
        let seconds = six_places((days.fract() + month_days - month_days.trunc()) * SECONDS_PER_DAY);
        let spilled_days = (seconds / SECONDS_PER_DAY).trunc();
        let seconds = seconds - spilled_days * SECONDS_PER_DAY;
        let micros = (scale(self.micros as f64) + seconds * MICROS_PER_SECOND as f64).round_ties_even();
        if !micros.is_finite() {
            return Err(out_of_range());
        }
        Self::from_wide(months as i128, (days.trunc() + spilled_days + month_days.trunc()) as i128, micros as i128)
    }

    /// Makes a day of every 24 hours.
    pub fn justify_hours(self) -> Result<Self> {
        let (months, days, micros) = self.wide();
        let (days, micros) = carry(days, micros, MICROS_PER_DAY);
        if self.is_finite() { Self::from_wide(months, days, micros) } else { Ok(self) }
    }

    /// Makes a month of every 30 days.
    pub fn justify_days(self) -> Result<Self> {
        let (months, days, micros) = self.wide();
        let (months, days) = carry(months, days, DAYS_PER_MONTH.into());
        if self.is_finite() { Self::from_wide(months, days, micros) } else { Ok(self) }
    }

    /// Does both, and gives all three fields one sign.
    pub fn justify(self) -> Result<Self> {
        let (days, micros) = carry(0, self.span(), MICROS_PER_DAY);
        let (months, days) = carry(0, days, DAYS_PER_MONTH.into());
        if self.is_finite() { Self::from_wide(months, days, micros) } else { Ok(self) }
    }
}

/// The same total as whole units and a remainder, with one sign.
fn carry(units: i128, parts: i128, parts_per_unit: i64) -> (i128, i128) {
    let total = units * i128::from(parts_per_unit) + parts;
    (total / i128::from(parts_per_unit), total % i128::from(parts_per_unit))
}

impl Ord for Interval {
    fn cmp(&self, other: &Self) -> Ordering {
        self.span().cmp(&other.span())
    }
}

impl PartialOrd for Interval {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Interval {
    fn eq(&self, other: &Self) -> bool {
        self.span() == other.span()
    }
}

impl Eq for Interval {}

impl Hash for Interval {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.span().hash(state);
    }
}

/// Our arrays keep microseconds in Arrow's field for nanoseconds.
impl From<IntervalMonthDayNano> for Interval {
    #[inline]
    fn from(element: IntervalMonthDayNano) -> Self {
        Self::new(element.months, element.days, element.nanoseconds)
    }
}

impl From<Interval> for IntervalMonthDayNano {
    #[inline]
    fn from(interval: Interval) -> Self {
        Self::new(interval.months, interval.days, interval.micros)
    }
}
