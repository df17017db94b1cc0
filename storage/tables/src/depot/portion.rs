//! Some of a table's rows, in a form that needs no catalog.

use std::fmt;
use std::sync::Arc;

use fulmar_state::{DataFile, RowSet, Table};
use serde::{Deserialize, Serialize};

use super::shipped::Packed;

/// Some of one table's rows at one version. [`Division`](super::Division) makes one, and [`Depot`](super::Depot) reads it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Portion {
    pub(crate) table: Arc<Table>,
    pub(crate) files: Vec<Arc<DataFile>>,
    /// Those that commits have deleted, and those that the transaction has, as far as they may be in `files`.
    pub(crate) dead: [RowSet; 2],
    pub(crate) fresh: Vec<Packed>,
    pub(crate) buckets: Option<Buckets>,
}

/// Some values of one `bucket` term.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Buckets {
    /// Its place in a tablet's `buckets`.
    pub place: usize,
    /// Ascending.
    pub values: Vec<u32>,
}

impl Portion {
    /// The definition that its rows have.
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    pub fn files(&self) -> &[Arc<DataFile>] {
        &self.files
    }

    /// Hides from scans, but not from seeks, the tablets whose `buckets[term]` is none of these. So `term` counts only
    /// the `bucket` terms of `partition_by`. Fresh rows stay as they were chosen.
    pub fn only_buckets(&mut self, term: usize, mut buckets: Vec<u32>) {
        buckets.sort_unstable();
        self.buckets = Some(Buckets { place: term, values: buckets });
    }
}

impl fmt::Debug for Portion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Portion")
            .field("table", &self.table.name)
            .field("files", &self.files.len())
            .finish_non_exhaustive()
    }
}
