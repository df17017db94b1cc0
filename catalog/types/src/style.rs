//! The session settings that text forms depend on.

use std::fmt::Debug;
use std::sync::Arc;

use crate::{Result, TimeZone};

#[derive(Clone, Debug)]
pub struct Style {
    pub zone: TimeZone,
    pub date_format: DateFormat,
    pub date_order: DateOrder,
    pub interval_style: IntervalStyle,
    pub bytea_output: ByteaOutput,
    /// Above zero, floats print in their shortest exact form.
    pub extra_float_digits: i32,
    /// The instant that `now`, `today` and their like refer to, as a timestamp.
    pub now: i64,
    /// Set only for a statement that may read or print a `regclass`. Without it those are numbers.
    pub relations: Option<Arc<dyn Relations>>,
}

/// The names of the tables, keys and sequences that a statement can see.
pub trait Relations: Debug + Send + Sync {
    /// `name` is spelt as in SQL: perhaps qualified, perhaps quoted.
    fn oid_of(&self, name: &str) -> Result<u32>;

    /// Quoted and qualified where it must be.
    fn name_of(&self, oid: u32) -> Option<String>;
}

impl Default for Style {
    fn default() -> Self {
        Self {
            zone: TimeZone::utc(),
            date_format: DateFormat::default(),
            date_order: DateOrder::default(),
            interval_style: IntervalStyle::default(),
            bytea_output: ByteaOutput::default(),
            extra_float_digits: 1,
            now: 0,
            relations: None,
        }
    }
}

/// The first half of `DateStyle`: how dates print.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DateFormat {
    #[default]
    Iso,
    Sql,
    Postgres,
    German,
}

/// The second half of `DateStyle`: how `01/02/03` is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DateOrder {
    #[default]
    Mdy,
    Dmy,
    Ymd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IntervalStyle {
    #[default]
    Postgres,
    PostgresVerbose,
    SqlStandard,
    Iso8601,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteaOutput {
    #[default]
    Hex,
    Escape,
}
