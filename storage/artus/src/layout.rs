//! The bytes of a piece: little-endian numbers and byte strings, written in order and read back with every length
//! checked.

use bytes::Bytes;
use fulmar_types::{Error, Result, SqlState};

/// Zeros that end a column's piece, so that a wide load at the last byte of any part stays inside it.
pub const PADDING: usize = 16;

pub fn damaged(reason: &str) -> Error {
    Error::new(SqlState::DataCorrupted, format!("invalid Artus data: {reason}"))
}

pub fn ensure(holds: bool, reason: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(reason)) }
}

/// Appends a count, which the limits on rows and bytes keep within 32 bits.
pub fn put_count(out: &mut Vec<u8>, count: usize) {
    out.extend(u32::try_from(count).expect("counts are bounded by the writer").to_le_bytes());
}

pub struct Reader {
    /// Includes the padding.
    bytes: Bytes,
    at: usize,
}

impl Reader {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, at: 0 }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    pub fn take(&mut self, length: usize) -> Result<&[u8]> {
        ensure(length.saturating_add(PADDING) <= self.bytes.len() - self.at, "a part runs past the end of its piece")?;
        self.at += length;
        Ok(&self.bytes[self.at - length..self.at])
    }

    /// Takes `length` bytes without copying. The result runs on for [`PADDING`] more, of any value.
    pub fn share(&mut self, length: usize) -> Result<Bytes> {
        self.take(length)?;
        Ok(self.bytes.slice(self.at - length..self.at + PADDING))
    }

    /// Copies what is left, so that what shares it does not keep the earlier bytes in memory.
    pub fn detach(&mut self) {
        *self = Self::new(Bytes::copy_from_slice(&self.bytes[self.at..]));
    }

    /// All that it keeps in memory.
    pub fn held_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn count(&mut self) -> Result<usize> {
        Ok(bytemuck::pod_read_unaligned::<u32>(self.take(4)?) as usize)
    }

    pub fn int(&mut self) -> Result<i64> {
        Ok(word_at(self.take(8)?, 0) as i64)
    }

    pub fn finish(self) -> Result<()> {
        ensure(self.bytes[self.at..] == [0; PADDING], "a piece does not end where it should")
    }
}

/// The eight bytes at `at`.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"))
}
