//! What an entry on disk is filed under.

use std::io::{Read, Write};
use std::ops::Range;

use foyer::Code;
use fulmar_state::{ClusterId, FileId};

/// Some bytes of one file. foyer finds an entry by this key's hash, and then compares the key that is stored with it.
///
/// A cluster never gives two files one id. The file's size and the piece's checksum tell them apart even so, should a
/// data folder's log be put back to an older copy while its cache stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    source: [u64; 5],
    start: u64,
    end: u64,
}

impl Key {
    pub fn new(cluster: ClusterId, file: FileId, file_bytes: u64, range: Range<u64>, checksum: u32) -> Self {
        let source = [cluster.0, file.lease.0, file.number, file_bytes, checksum.into()];
        Self { source, start: range.start, end: range.end }
    }

    pub fn length(self) -> usize {
        (self.end - self.start) as usize
    }

    /// The entries that hold its bytes, each with its place among them. An entry cannot span two of foyer's blocks.
    pub fn chunks(self, chunk_bytes: usize) -> impl Iterator<Item = (Self, Range<usize>)> {
        (0..self.length()).step_by(chunk_bytes).map(move |start| {
            let end = self.length().min(start + chunk_bytes);
            (Self { start: self.start + start as u64, end: self.start + end as u64, ..self }, start..end)
        })
    }
}

impl Code for Key {
    fn encode(&self, writer: &mut impl Write) -> foyer::Result<()> {
        self.source.iter().chain([&self.start, &self.end]).try_for_each(|word| word.encode(writer))
    }

    fn decode(reader: &mut impl Read) -> foyer::Result<Self> {
        let mut source = [0; 5];
        for word in &mut source {
            *word = u64::decode(reader)?;
        }
        Ok(Self { source, start: u64::decode(reader)?, end: u64::decode(reader)? })
    }

    fn estimated_size(&self) -> usize {
        size_of::<Self>()
    }
}
