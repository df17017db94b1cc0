//! A segment's bytes: a header, then one frame for each synced write.
//!
//! A write's sectors may reach the disk in any order, so a frame has one checksum for all its records and counts
//! whole or not at all. Its head has a second checksum, bound to the log and the position: a valid head proves that
//! a write began there, and so that every earlier write had been synced.

use std::path::Path;

use fulmar_types::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::envelope::{self, Magic};
use crate::folder::damaged;
use crate::type_config::LogEntry;

const MAGIC: &Magic = b"FULMRLOG";
const SUFFIX: &str = ".log";
pub const HEADER_BYTES: usize = envelope::OVERHEAD_BYTES + 16;

const FRAME_MARK: [u8; 4] = *b"\xf1FRM";
const HEAD_BYTES: usize = 28;

/// Files store the order of these variants: add new ones at the end.
#[derive(Serialize, Deserialize)]
pub enum Record {
    Entry(LogEntry),
    /// Withdraws the entries with this index and higher.
    Truncate {
        from: u64,
    },
}

pub fn name(number: u64) -> String {
    format!("{number:010}{SUFFIX}")
}

pub fn number(name: &str) -> Option<u64> {
    name.strip_suffix(SUFFIX)?.parse().ok()
}

/// One segment of one log.
#[derive(Clone, Copy)]
pub struct Identity {
    pub salt: u64,
    pub number: u64,
}

impl Identity {
    fn header_body(self) -> [[u8; 8]; 2] {
        [self.salt.to_le_bytes(), self.number.to_le_bytes()]
    }

    pub fn header(self) -> Result<Vec<u8>> {
        envelope::wrap(MAGIC, &self.header_body())
    }

    pub fn check_header(self, file: &[u8], path: &Path) -> Result<()> {
        let header = file.get(..HEADER_BYTES).ok_or_else(|| damaged(path, "it is too short"))?;
        if envelope::unwrap::<[[u8; 8]; 2]>(MAGIC, header, path)? != self.header_body() {
            return Err(damaged(path, "it belongs to another log or another place in it"));
        }
        Ok(())
    }

    fn head(self, offset: u64, body_bytes: u64, body_checksum: u64) -> [u8; HEAD_BYTES] {
        let covered = [self.number, offset, body_bytes, body_checksum].map(u64::to_le_bytes);
        let checksum = xxh3_64_with_seed(covered.as_flattened(), self.salt);
        let mut head = [0; HEAD_BYTES];
        head[..4].copy_from_slice(&FRAME_MARK);
        head[4..].copy_from_slice([body_bytes, body_checksum, checksum].map(u64::to_le_bytes).as_flattened());
        head
    }

    pub fn frame(self, offset: u64, records: &[Record]) -> Result<Vec<u8>> {
        let mut frame = envelope::encode(&records, vec![0; HEAD_BYTES])?;
        let (head, body) = frame.split_at_mut(HEAD_BYTES);
        head.copy_from_slice(&self.head(offset, body.len() as u64, xxh3_64(body)));
        Ok(frame)
    }

    /// The body's length and checksum, if a write began at `offset`.
    fn head_at(self, file: &[u8], offset: usize) -> Option<(u64, u64)> {
        let head: &[u8; HEAD_BYTES] = file.get(offset..)?.first_chunk()?;
        let (fields, _) = head[FRAME_MARK.len()..].as_chunks();
        let (body_bytes, body_checksum) = (u64::from_le_bytes(fields[0]), u64::from_le_bytes(fields[1]));
        (*head == self.head(offset as u64, body_bytes, body_checksum)).then_some((body_bytes, body_checksum))
    }

    /// The body of the intact frame at `offset`, and where the frame ends.
    pub fn frame_at(self, file: &[u8], offset: usize) -> Option<(&[u8], usize)> {
        let (body_bytes, checksum) = self.head_at(file, offset)?;
        let body = file[offset + HEAD_BYTES..].get(..usize::try_from(body_bytes).ok()?)?;
        (xxh3_64(body) == checksum).then_some((body, offset + HEAD_BYTES + body.len()))
    }

    /// Whether any write began after `offset`. It trusts no length, since a length may be what is damaged.
    pub fn has_write_after(self, file: &[u8], offset: usize) -> bool {
        memchr::memmem::find_iter(&file[offset..], &FRAME_MARK)
            .any(|distance| distance > 0 && self.head_at(file, offset + distance).is_some())
    }
}

pub fn records(body: &[u8], offset: usize, path: &Path) -> Result<Vec<Record>> {
    postcard::from_bytes(body).map_err(|cause| damaged(path, format!("the write at byte {offset}: {cause}")))
}
