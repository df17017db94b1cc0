//! Artus, Fulmar's columnar file format: the same bytes on disk, in cache and under the evaluator.
//!
//! A file is a [`Header`] and then pieces that are read independently, each with its own checksum: one for each
//! [`Column`], a [`KeyFilter`] for each key, an [`InvertedIndex`] for each indexed column, and the [`PageSums`] that let
//! parts of those be read. This crate does no I/O, so its errors (XX001 for damage) do not know the file's name; the
//! caller adds it. `docs/artus.md` describes the bytes.
//!
//! | module | job |
//! | --- | --- |
//! | `writer`, `header`, `inspect` | whole files |
//! | `pages` | parts of a piece that are verified on their own, from which an `outline` reads single blocks |
//! | `frames` | the block codec, over a column's piece |
//! | `column` | one column: SQL types over encodings; reads, filters and searches |
//! | `shred` | jsonb and arrays as typed child columns |
//! | `index` | block zone maps, the key Bloom filter, inverted indexes, distinct counts |
//! | `ints`, `strings` | the encodings, and the choice among them |
//! | `kernel` | hot loops, portable and AVX2 |

mod column;
mod frames;
mod header;
mod index;
mod inspect;
mod ints;
mod kernel;
mod layout;
mod pages;
mod shred;
mod strings;
#[cfg(test)]
mod tests;
mod writer;

pub use column::{Column, Filter, Outline, Sought, Summary, zone_of};
pub use header::{
    ColumnEntry, FORMAT_VERSION, Header, IndexEntry, IndexKind, KeyFilterEntry, Piece, ROW_ID_COLUMN, RowIds,
    VERSION_COLUMN,
};
pub use index::{InvertedIndex, KeyFilter, Matches, Postings, Verdict};
pub use inspect::{Report, inspect};
pub use pages::{PAGE_BYTES, PageSums, Pages};
pub use shred::{Access, ArrayAccess, Form, Reading, Step, can_split};
pub use writer::{ColumnData, Contents, KeyData, Written, write};

/// Rows that share a zone map, a frame of reference and a bit width.
pub const BLOCK_ROWS: usize = 1024;

/// The rows of one block of a column that has `rows`.
pub fn block_rows(number: usize, rows: usize) -> std::ops::Range<usize> {
    number * BLOCK_ROWS..rows.min((number + 1) * BLOCK_ROWS)
}

/// The most rows that one file may hold.
pub const MAX_ROWS: usize = 1 << 24;
