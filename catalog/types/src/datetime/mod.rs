//! Dates, times and intervals over PostgreSQL's whole range.
//!
//! A date is a count of days and a timestamp a count of microseconds, both from 2000-01-01 in the proleptic Gregorian
//! calendar, with the integer's least and greatest values as the infinities. Years are astronomical: 0 is 1 BC.

mod abbreviations;
mod arithmetic;
mod calendar;
mod decode;
mod fields;
pub(crate) mod format;
mod interval;
pub(crate) mod interval_format;
mod interval_modifier;
pub(crate) mod interval_parse;
pub(crate) mod parse;
#[cfg(test)]
mod tests;
mod time_tz;
mod unit;
mod zone;

pub use arithmetic::{add_days, add_interval, add_interval_in_zone, age, timestamp_difference};
pub use calendar::*;
pub use interval::Interval;
pub use interval_modifier::IntervalModifier;
pub use time_tz::TimeTz;
pub use unit::Unit;
pub use zone::TimeZone;
