//! Where the rows of new files come from, which decides how they are stored and what a repeated key means.

use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState, Value};
use serde::{Deserialize, Serialize};

use super::Reporter;
use super::arrivals::Arrivals;
use crate::Options;

#[derive(Clone)]
pub(crate) enum Origin {
    /// New rows, whose keys may repeat.
    Statement(Reporter),
    /// Committed rows. Their ids and versions follow the table's columns.
    Rewrite,
    /// The same for a new definition, whose keys they may repeat.
    Redefinition(Reporter),
    /// Committed rows with their ids and versions, to be stored as they come: unsorted, unmerged and without keys.
    Archive,
}

/// As much of an origin as shows in a file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Form {
    New,
    Committed,
    Archive,
}

/// A row that has an earlier one's `key`-th key.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Repeat {
    pub key: usize,
    pub values: Vec<Value>,
    /// Among all that its sink took.
    pub row: u64,
}

impl Origin {
    pub(super) fn form(&self) -> Form {
        match self {
            Self::Statement(_) => Form::New,
            Self::Rewrite | Self::Redefinition(_) => Form::Committed,
            Self::Archive => Form::Archive,
        }
    }

    pub(super) fn arrivals(&self) -> Option<&Arrivals> {
        if let Self::Statement(reporter) = self { reporter.arrivals.as_deref() } else { None }
    }

    pub(super) fn refuse(&self, table: &Table, Repeat { key, values, row }: Repeat) -> Error {
        match self {
            Self::Statement(reporter) | Self::Redefinition(reporter) if key < table.keys.len() => {
                reporter.duplicate_key(table, key, &values, Some(row))
            }
            _ => Error::internal(format!("committed rows of table \"{}\" share a key", table.name)),
        }
    }

    /// Upkeep has no limit, since it only moves what statements wrote.
    pub fn check_tablets(&self, table: &Table, tablets: usize, options: &Options) -> Result<()> {
        let limit = options.statement_tablets;
        if tablets <= limit || matches!(self, Self::Rewrite | Self::Archive) {
            return Ok(());
        }
        let message = format!("too many partitions in one write to table \"{}\"", table.name);
        Err(Error::new(SqlState::ProgramLimitExceeded, message)
            .detail(format!("The limit is {limit}, and a partition counts once for each file that it is in."))
            .hint("Partition by fewer values, such as bucket(n, column), or write the rows in order of partition."))
    }
}
