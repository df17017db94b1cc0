//! A Bloom filter over a file's keys, so that a lookup reads only the files that may hold its key.
//!
//! All the bits of one key lie in one page, so a page is itself a filter for the keys that fall to it.

use std::ops::Range;

use fulmar_types::{Result, key};

use crate::layout::ensure;
use crate::{PAGE_BYTES, Piece};

/// Passes about 0.8% of absent keys.
const BITS_PER_KEY: usize = 10;
const PROBES: usize = 7;
const MIN_KEYS: usize = 8;
/// Odd, and 2^64 over the golden ratio. Files depend on it.
const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Debug)]
pub struct KeyFilter(Box<[u8]>);

impl KeyFilter {
    pub(crate) fn encode(keys: &key::Rows) -> Vec<u8> {
        // A prefix of the sort key repeats on adjacent rows.
        let fresh = (0..keys.len()).filter(|&row| row == 0 || keys.row(row) != keys.row(row - 1));
        let mut bytes = vec![0; (fresh.clone().count().max(MIN_KEYS) * BITS_PER_KEY).div_ceil(8)];
        for row in fresh {
            bits_of(keys.row(row), bytes.len()).for_each(|bit| bytes[bit / 8] |= 1 << (bit % 8));
        }
        bytes
    }

    /// Verifies and parses the bytes of a filter's piece, or of one of its pages.
    pub fn parse(piece: &Piece, bytes: &[u8]) -> Result<Self> {
        piece.verify(bytes)?;
        ensure(!bytes.is_empty(), "the key filter is empty")?;
        Ok(Self(bytes.into()))
    }

    /// The number of the one page of a filter's piece that knows of this key.
    pub fn page_for(piece: &Piece, key: &[u8]) -> usize {
        page_of(key::hash(key), piece.bytes()).start / PAGE_BYTES
    }

    /// False only if no row has this key: the filter's columns, each through `key::encode`.
    pub fn may_contain(&self, key: &[u8]) -> bool {
        bits_of(key, self.0.len()).all(|bit| self.0[bit / 8] >> (bit % 8) & 1 == 1)
    }

    pub fn memory_bytes(&self) -> usize {
        self.0.len()
    }
}

/// Maps a hash evenly to a number below `count`, by its high bits.
fn scaled(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

/// Picks a byte and not a page, so that a short last page gets as few keys as it has room for.
fn page_of(hash: u64, filter_bytes: usize) -> Range<usize> {
    let start = scaled(hash, filter_bytes) / PAGE_BYTES * PAGE_BYTES;
    start..start + PAGE_BYTES.min(filter_bytes - start)
}

fn bits_of(key: &[u8], filter_bytes: usize) -> impl Iterator<Item = usize> + use<> {
    let mut hash = key::hash(key);
    let page = page_of(hash, filter_bytes);
    (0..PROBES).map(move |_| {
        hash = hash.wrapping_mul(SCRAMBLE);
        8 * page.start + scaled(hash, 8 * page.len())
    })
}
