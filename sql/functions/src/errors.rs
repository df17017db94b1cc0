//! Errors that many functions share.

use fulmar_types::{Error, Result, SqlState};

/// PostgreSQL's limit on one value.
const MAX_VALUE_BYTES: usize = (1 << 30) - 5;

pub(crate) fn invalid_parameter(message: impl Into<String>) -> Error {
    Error::new(SqlState::InvalidParameterValue, message)
}

pub(crate) fn out_of_range(message: impl Into<String>) -> Error {
    Error::new(SqlState::NumericValueOutOfRange, message)
}

pub(crate) fn field_overflow(message: impl Into<String>) -> Error {
    Error::new(SqlState::DatetimeFieldOverflow, message)
}

/// Refuses a result that is too long, before it is built.
pub(crate) fn check_length(bytes: usize) -> Result<usize> {
    if bytes > MAX_VALUE_BYTES {
        return Err(Error::new(SqlState::ProgramLimitExceeded, "requested length too large"));
    }
    Ok(bytes)
}

/// Appends to a result, unless that makes it too long.
pub(crate) fn append(result: &mut String, more: &str) -> Result<()> {
    check_length(result.len() + more.len())?;
    result.push_str(more);
    Ok(())
}
