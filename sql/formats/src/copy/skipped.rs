//! Counts the rows that `ON_ERROR ignore` leaves out, and words the notices about them.

use std::collections::BTreeMap;

use fulmar_types::{Error, SqlState};

use super::options::{Ignore, Verbosity};

/// Notices wait for the end of the load, so only this many rows get one of their own.
const MAX_NAMED_ROWS: usize = 1000;

#[derive(Default)]
pub(super) struct Skipped {
    count: u64,
    /// By line, since chunks finish in any order.
    named: BTreeMap<u64, String>,
}

impl Skipped {
    /// Fails on the row that passes REJECT_LIMIT.
    pub fn add(&mut self, ignore: Ignore, line: u64, column: &str, value: &str) -> Result<(), Error> {
        self.count += 1;
        if let Some(limit) = ignore.limit.filter(|limit| self.count > *limit) {
            let message = format!("skipped more than REJECT_LIMIT ({limit}) rows due to data type incompatibility");
            return Err(Error::new(SqlState::InvalidTextRepresentation, message));
        }
        if ignore.verbosity == Verbosity::Verbose {
            let place = format!("at line {line} for column \"{column}\": \"{value}\"");
            self.named.insert(line, format!("skipping row due to data type incompatibility {place}"));
            if self.named.len() > MAX_NAMED_ROWS {
                self.named.pop_last();
            }
        }
        Ok(())
    }

    pub fn into_notices(self, ignore: Ignore) -> Vec<Error> {
        if self.count == 0 || ignore.verbosity == Verbosity::Silent {
            return Vec::new();
        }
        let rows = if self.count == 1 { "row was" } else { "rows were" };
        let total = format!("{} {rows} skipped due to data type incompatibility", self.count);
        self.named.into_values().chain([total]).map(|text| Error::new(SqlState::SuccessfulCompletion, text)).collect()
    }
}
