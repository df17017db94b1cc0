//! The start of a file: what it holds, and where.
//!
//! The prefix (magic, version, length, checksum) keeps its shape in every version, so that a newer file can be told
//! from a damaged one.

use std::ops::Range;

use fulmar_types::{Error, Result, SqlState, Type, Zone};
use serde::{Deserialize, Serialize};

use crate::layout::{damaged, ensure};
use crate::shred::Shreds;
use crate::{MAX_ROWS, PAGE_BYTES};

pub const FORMAT_VERSION: u32 = 3;

/// The hidden `bigint` column of row ids, in a file with [`RowIds::Column`].
pub const ROW_ID_COLUMN: u32 = u32::MAX;
/// The hidden `bigint` column of the version that wrote each row.
pub const VERSION_COLUMN: u32 = u32::MAX - 1;
/// The most keys that one file may index.
pub(crate) const MAX_KEYS: usize = 1 << 16;

/// The id of the hidden `integer` column that lists a file's rows in the order of its `n`th key.
pub(crate) const fn key_order_column(n: usize) -> u32 {
    VERSION_COLUMN - 1 - n as u32
}

const MAGIC: [u8; 4] = *b"ARTS";
const CHECKSUM_AT: usize = 4;
const VERSION_AT: usize = 8;
const LENGTH_AT: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub rows: usize,
    pub row_ids: RowIds,
    /// Ids of the columns that order each tablet's rows: ascending, nulls last.
    pub sort_by: Vec<u32>,
    pub columns: Vec<ColumnEntry>,
    /// One for each key. A key is known by its columns, since its place among its table's keys may change.
    pub key_filters: Vec<KeyFilterEntry>,
    pub indexes: Vec<IndexEntry>,
    /// The last piece: see [`PageSums`](crate::PageSums).
    pub page_sums: Piece,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowIds {
    /// Consecutive, from a base that the catalog assigns when it commits the file.
    Assigned,
    /// Consecutive, from this base.
    Base(u64),
    /// Stored in [`ROW_ID_COLUMN`].
    Column,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnEntry {
    pub id: u32,
    pub ty: Type,
    pub zone: Zone,
    pub piece: Piece,
    /// Set if the piece is made of [`Self::children`].
    pub(crate) shreds: Option<Box<Shreds>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyFilterEntry {
    /// Ids of the columns whose concatenated key encodings the filter holds.
    pub columns: Vec<u32>,
    pub piece: Piece,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexEntry {
    /// By id. It has at most one index of each kind.
    pub column: u32,
    pub kind: IndexKind,
    pub piece: Piece,
}

// Stored by position: add variants at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum IndexKind {
    /// `values` describes the start of the index's piece.
    Inverted { values: ColumnEntry },
}

/// A part of a file that is read and verified on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// Not stored: pieces follow the header without gaps, so no byte escapes a checksum.
    #[serde(skip)]
    offset: u64,
    /// Not stored either: how many page checksums the pieces before it have.
    #[serde(skip)]
    first_sum: u64,
    length: u64,
    checksum: u32,
}

impl Piece {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { offset: 0, first_sum: 0, length: bytes.len() as u64, checksum: crc32fast::hash(bytes) }
    }

    /// Itself, placed `start` bytes into `outer`. Its pages are those of `outer`, so it has none of its own.
    pub(crate) fn within(self, outer: &Self, start: usize) -> Self {
        Self { offset: outer.offset + start as u64, ..self }
    }

    /// Where its bytes are in the file.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.length
    }

    pub fn bytes(&self) -> usize {
        self.length as usize
    }

    /// None if it has no such page, or `sums` are too few.
    pub(crate) fn page(&self, number: usize, sums: &[u32]) -> Option<Self> {
        let start = (number as u64).checked_mul(PAGE_BYTES as u64).filter(|&start| start < self.length)?;
        let checksum =
            if self.sum_count() == 0 { self.checksum } else { *sums.get(self.first_sum as usize + number)? };
        let length = (self.length - start).min(PAGE_BYTES as u64);
        Some(Self { offset: self.offset + start, first_sum: 0, length, checksum })
    }

    /// A piece of one page is under its own checksum.
    fn sum_count(&self) -> u64 {
        if self.bytes() > PAGE_BYTES { self.length.div_ceil(PAGE_BYTES as u64) } else { 0 }
    }

    pub fn checksum(&self) -> u32 {
        self.checksum
    }

    pub fn verify(&self, bytes: &[u8]) -> Result<()> {
        ensure(bytes.len() as u64 == self.length, "a piece is cut short")?;
        ensure(crc32fast::hash(bytes) == self.checksum, "checksum mismatch")
    }
}

impl Header {
    /// Bytes that [`Header::length`] needs.
    pub const PREFIX_BYTES: usize = 16;

    /// The header's length, prefix included, from the start of a file. Only [`Header::parse`] verifies it, so a
    /// caller should read no further than the file's end.
    pub fn length(start: &[u8]) -> Result<usize> {
        ensure(start.len() >= Self::PREFIX_BYTES && start.starts_with(&MAGIC), "it does not start as an Artus file")?;
        Ok(Self::PREFIX_BYTES + word_at(start, LENGTH_AT) as usize)
    }

    /// Verifies and parses the first [`Header::length`] bytes of `start`.
    pub fn parse(start: &[u8]) -> Result<Self> {
        let bytes = start.get(..Self::length(start)?).ok_or_else(|| damaged("the header is cut short"))?;
        ensure(crc32fast::hash(&bytes[VERSION_AT..]) == word_at(bytes, CHECKSUM_AT), "header checksum mismatch")?;
        let version = word_at(bytes, VERSION_AT);
        if version != FORMAT_VERSION {
            let message = format!("Artus format version {version} is not supported");
            return Err(Error::new(SqlState::FeatureNotSupported, message)
                .detail(format!("This build reads version {FORMAT_VERSION}.")));
        }
        let Ok((mut header, [])) = postcard::take_from_bytes::<Self>(&bytes[Self::PREFIX_BYTES..]) else {
            return Err(damaged("the header is malformed"));
        };
        ensure(header.rows <= MAX_ROWS, "too many rows")?;
        ensure(header.key_filters.len() <= MAX_KEYS, "too many keys")?;
        ensure(header.columns.iter().all(|column| column.zone.rows == header.rows as u64), "row counts disagree")?;
        for column in &header.columns {
            column.shreds.as_ref().map_or(Ok(()), |shreds| shreds.check(column))?;
        }
        header.place_pieces(bytes.len())?;
        Ok(header)
    }

    pub fn column(&self, id: u32) -> Option<&ColumnEntry> {
        self.columns.iter().find(|column| column.id == id)
    }

    /// The filter of the key with these column ids.
    pub fn key_filter(&self, columns: &[u32]) -> Option<&KeyFilterEntry> {
        self.key_filters.iter().find(|filter| filter.columns == columns)
    }

    pub fn inverted_index(&self, column: u32) -> Option<&IndexEntry> {
        self.indexes.iter().find(|index| index.column == column && matches!(index.kind, IndexKind::Inverted { .. }))
    }

    /// The column that lists every row, those with nulls too, in the order of the key with these column ids.
    pub fn key_order(&self, columns: &[u32]) -> Option<&ColumnEntry> {
        self.column(key_order_column(self.key_filters.iter().position(|filter| filter.columns == columns)?))
    }

    /// The stored form. Also gives the pieces their places after it.
    pub(crate) fn seal(&mut self) -> Result<Vec<u8>> {
        let body = postcard::to_stdvec(self).map_err(|error| Error::internal(error.to_string()))?;
        let length = u32::try_from(body.len()).map_err(|_| Error::internal("an Artus header is too long"))?;
        let mut bytes = [&MAGIC[..], &[0; 4], &FORMAT_VERSION.to_le_bytes(), &length.to_le_bytes(), &body].concat();
        let checksum = crc32fast::hash(&bytes[VERSION_AT..]);
        bytes[CHECKSUM_AT..VERSION_AT].copy_from_slice(&checksum.to_le_bytes());
        self.place_pieces(bytes.len())?;
        Ok(bytes)
    }

    fn place_pieces(&mut self, header_bytes: usize) -> Result<()> {
        let (mut offset, mut sums) = (header_bytes as u64, 0);
        let columns = self.columns.iter_mut().map(|column| &mut column.piece);
        let filters = self.key_filters.iter_mut().map(|filter| &mut filter.piece);
        let indexes = self.indexes.iter_mut().map(|index| &mut index.piece);
        for piece in columns.chain(filters).chain(indexes).chain([&mut self.page_sums]) {
            (piece.offset, piece.first_sum) = (offset, sums);
            sums += piece.sum_count();
            offset = offset.checked_add(piece.length).ok_or_else(|| damaged("a piece is too long"))?;
        }
        Ok(())
    }
}

fn word_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}
