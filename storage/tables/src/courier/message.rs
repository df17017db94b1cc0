//! What a root and a data server say to each other about lookups.
//!
//! A request names a definition by a digest and a file by its id. A server that does not know the pair says so, and is
//! asked again with their descriptions. So neither side has to remember what the other has.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_artus::Summary;
use fulmar_state::{DataFile, FileId, Table, TableId};
use fulmar_types::{Error, Result, SqlState, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// One definition of a table. Its epoch would not do, since transactions that roll back use one for different ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Edition {
    pub table: TableId,
    digest: u64,
}

impl Edition {
    pub fn of(table: &Table) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        hasher.write(&encode(table)?);
        Ok(Self { table: table.id, digest: hasher.finish() })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Described {
    pub edition: Edition,
    pub table: Arc<Table>,
    pub files: Vec<Arc<DataFile>>,
}

/// A call is a list of encoded [`Errand`]s, and one with none is a ping.
#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    /// An encoded [`Answer`] to each.
    pub answers: Vec<Result<Bytes>>,
    /// Whether it took little work and no read, so that its latency tells of the server.
    pub was_light: bool,
}

/// What one statement asks of one server.
#[derive(Serialize, Deserialize)]
pub(super) struct Errand<'a> {
    pub question: Cow<'a, Question>,
    pub probes: Vec<Cow<'a, Probe>>,
    pub described: Option<Described>,
}

/// What a statement's probes have in common.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Question {
    pub edition: Edition,
    /// The size of the table's files that fall to each server.
    pub share_bytes: u64,
    /// The unique key that the probes have values of. Without one they have a prefix of the sort order.
    pub unique: Option<usize>,
    pub range: (Bound<Value>, Bound<Value>),
    /// Of the columns to send, ascending.
    pub positions: Vec<usize>,
    pub extent: Extent,
    /// The positions whose totals are of no use without a sum.
    pub summed: Vec<usize>,
}

/// How many of a tablet's matching rows are wanted, dead ones included.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Extent {
    /// All of them, or none if they are more than this.
    Whole(usize),
    First(usize),
    Last(usize),
}

/// A search of one tablet for one key.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Probe {
    pub key: Vec<Value>,
    pub file: FileId,
    pub tablet: usize,
    /// Whether the tablet stands for all those of its file.
    pub whole_file: bool,
    pub asks_filter: bool,
    /// Whether to send the ids that the file stores.
    pub with_ids: bool,
    pub may_total: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    /// One for each probe.
    Found(Vec<Piece>),
    Lacks(Vec<FileId>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Piece {
    Rows(Excerpt),
    Totals(Vec<Totals>),
}

/// Adjacent rows of a file, dead ones included.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub first_row: usize,
    pub rows: usize,
    /// Whether more rows match, beyond these in the direction that was asked for.
    pub is_cut: bool,
    /// The positions of the measures that are stored as partial values.
    pub partial: Vec<usize>,
    /// Empty if they are not needed.
    pub ids: Vec<u64>,
    /// Row after row.
    pub cells: Vec<Value>,
}

/// Stands for some rows, none of them dead.
#[derive(Serialize, Deserialize)]
pub(super) struct Totals {
    pub rows: usize,
    pub columns: Vec<Total>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Total(#[serde(with = "SummaryForm")] pub Summary);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Summary")]
struct SummaryForm {
    count: usize,
    sum: Option<Value>,
    min: Value,
    max: Value,
}

impl Piece {
    /// Whether it has the shape that was asked for.
    pub fn fits(&self, question: &Question, probe: &Probe) -> bool {
        let width = question.positions.len();
        match self {
            Self::Rows(Excerpt { rows, ids, cells, .. }) => {
                let (Extent::Whole(most) | Extent::First(most) | Extent::Last(most)) = question.extent;
                *rows <= most && cells.len() == rows * width && ids.len() == if probe.with_ids { *rows } else { 0 }
            }
            Self::Totals(all) => probe.may_total && all.iter().all(|totals| totals.columns.len() == width),
        }
    }
}

pub(super) fn encode(message: &impl Serialize) -> Result<Bytes> {
    postcard::to_extend(message, Vec::with_capacity(128)).map(Bytes::from).map_err(Error::internal)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| malformed())
}

pub(super) fn malformed() -> Error {
    Error::new(SqlState::ProtocolViolation, "another node's message about a lookup is malformed")
}
