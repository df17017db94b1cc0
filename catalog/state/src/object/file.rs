//! What the catalog knows of an Artus file: enough to prune, seek and plan merges without reading it.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use bytes::Bytes;
use fulmar_types::{Objective, Zone};
use serde::{Deserialize, Serialize};

use crate::FileIndex;

/// The right to add files. Once a lease has ended, a file of it that the catalog does not name never will be named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LeaseId(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub lease: LeaseId,
    pub number: u64,
}

/// As in the file's name.
impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:06}-{:08}", self.lease.0, self.number)
    }
}

/// The least and the greatest of some encoded keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeySpan {
    pub first: Bytes,
    pub last: Bytes,
}

impl KeySpan {
    pub fn contains(&self, key: &[u8]) -> bool {
        *self.first <= *key && *key <= *self.last
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

/// Where a file's rows get their ids and versions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RowIds {
    /// A bulk file: its rows count up from this id, which apply assigns, and share one version.
    From(u64),
    /// A flushed or merged file, which stores each row's id and version.
    Stored,
}

/// The files that one entry added to a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Delta {
    /// That of its first file.
    pub id: FileId,
    pub kind: DeltaKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DeltaKind {
    /// The rows of one commit.
    #[default]
    Singleton,
    /// Those of several.
    Cumulative,
    /// A merge that reaches back to the table's oldest rows.
    Base,
}

/// Rows in order of partition and then of `sort_by`. A file is added and replaced whole.
///
/// Each unique key, and an aggregate table's key, occurs at most once in it. An archive has neither order nor keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataFile {
    pub id: FileId,
    pub bytes: u64,
    pub rows: u32,
    /// The size of the rows as Arrow arrays.
    pub decoded_bytes: u64,
    /// Its table's, when it was written.
    pub objective: Objective,
    pub row_ids: RowIds,
    /// Every row's id is in here. So may be those of other files' rows, if the ids are stored.
    pub id_span: Range<u64>,
    /// The versions that wrote the rows. For merged facts, apply makes it those of all the inputs.
    pub versions: RangeInclusive<u64>,
    /// The first version that reads this file, and not what it replaced. Set by apply, as is `delta`.
    pub since: u64,
    pub delta: Delta,
    /// Whether a measure is stored in another type than its column's.
    pub partial: bool,
    /// One for each of the table's keys; none if nulls exempt every row from it.
    pub keys: Vec<Option<KeySpan>>,
    /// One for each column.
    pub zones: Vec<Zone>,
    /// Those of its inverted indexes that the table still declares.
    pub indexes: Vec<FileIndex>,
    /// One for each partition, in order. Never empty.
    pub tablets: Vec<Tablet>,
}

/// The rows of one partition within a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tablet {
    pub rows: Range<u32>,
    /// The key encoding of the partition's terms.
    pub partition: Bytes,
    /// The value of each `bucket` term.
    pub buckets: Vec<u32>,
    pub sort_keys: KeySpan,
    /// By column position, where the tablet shares its file: zones tighter than the file's.
    pub zones: Vec<(usize, Zone)>,
}

impl Tablet {
    #[inline]
    pub fn row_range(&self) -> Range<usize> {
        self.rows.start as usize..self.rows.end as usize
    }
}
