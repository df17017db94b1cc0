//! `time with time zone`.

use super::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{Error, Result, SqlState};

const OFFSET_BITS: u32 = 21;

/// A value of the type is [`pack`](Self::pack)ed into one integer, whose order is SQL's: by the time in UTC, and then
/// from east to west.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeTz {
    /// From local midnight.
    pub micros: i64,
    /// Seconds east of Greenwich.
    pub offset: i32,
}

impl TimeTz {
    /// An offset is less than this either way. Only `AT TIME ZONE` gives one of 16 hours or more.
    const OFFSET_LIMIT: i32 = 1 << (OFFSET_BITS - 1);

    /// For an offset that a client sent.
    pub(crate) fn received(micros: i64, offset: i32) -> Result<Self> {
        if offset.unsigned_abs() < 16 * 3600 { Self::new(micros, offset) } else { Err(offset_out_of_range()) }
    }

    pub fn new(micros: i64, offset: i32) -> Result<Self> {
        if offset.unsigned_abs() >= Self::OFFSET_LIMIT as u32 {
            return Err(offset_out_of_range());
        }
        Ok(Self { micros, offset })
    }

    /// The same instant at another offset.
    pub fn at_offset(self, offset: i32) -> Result<Self> {
        Self::new((self.utc_micros() + i64::from(offset) * MICROS_PER_SECOND).rem_euclid(MICROS_PER_DAY), offset)
    }

    /// From midnight in UTC, and so perhaps negative or more than a day.
    pub fn utc_micros(self) -> i64 {
        self.micros - i64::from(self.offset) * MICROS_PER_SECOND
    }

    pub fn pack(self) -> i64 {
        self.utc_micros() << OFFSET_BITS | i64::from(Self::OFFSET_LIMIT - self.offset)
    }

    pub fn unpack(packed: i64) -> Self {
        let offset = Self::OFFSET_LIMIT - (packed & ((1 << OFFSET_BITS) - 1)) as i32;
        Self { micros: (packed >> OFFSET_BITS) + i64::from(offset) * MICROS_PER_SECOND, offset }
    }
}

fn offset_out_of_range() -> Error {
    Error::new(SqlState::InvalidTimeZoneDisplacementValue, "time zone displacement out of range")
}
