//! Cuts a COPY stream into chunks of whole records.
//!
//! Where a record ends depends on every byte before it, so this is the one serial stage, and it does nothing else.
//! A fault that it finds travels in the last chunk, behind the good records: the parser then reports whichever
//! error comes first in the file.

use std::ops::Range;

use fulmar_types::{Error, Result, SqlState};

use super::binary::BinaryFramer;
use super::lines::LineFramer;
use super::options::{CopyFormat, CopyOptions, Encoding, Header};

/// A longer record is refused, which bounds the memory that one unmatched quote can take.
pub const MAX_RECORD_BYTES: usize = 128 << 20;

const CHUNK_BYTES: usize = 1 << 20;
const CHUNK_RECORDS: usize = 1 << 16;
/// Input is taken this much at a time, so a chunk overshoots its size by no more, however large a message is.
const STEP_BYTES: usize = 32 << 10;

/// Whole records, ready for [`CopyReader::parse`](crate::CopyReader::parse).
#[derive(Debug)]
pub struct Chunk {
    pub(super) bytes: Vec<u8>,
    pub(super) records: Vec<Record>,
    /// Whether the first record is the header line.
    pub(super) has_header: bool,
    /// What is wrong with the input that follows the records.
    pub(super) fault: Option<Error>,
}

impl Chunk {
    /// The line of each record but the header.
    pub fn lines(&self) -> impl ExactSizeIterator<Item = u64> {
        self.records.iter().skip(usize::from(self.has_header)).map(|record| record.line)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    start: u32,
    end: u32,
    /// Counts from 1. A record with quoted line breaks has the number of its last line.
    pub line: u64,
}

impl Record {
    /// Its place in the chunk, without the line ending.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The input that is not in a chunk yet.
pub(super) struct Pending {
    pub bytes: Vec<u8>,
    pub records: Vec<Record>,
    /// Where the unfinished record starts.
    pub start: usize,
    /// The line being read.
    pub line: u64,
}

impl Pending {
    /// Ends the unfinished record at `end`, and starts another at `next`.
    #[inline]
    pub fn end_record(&mut self, end: usize, next: usize) {
        self.records.push(Record { start: self.start as u32, end: end as u32, line: self.line });
        self.start = next;
        self.line += 1;
    }
}

/// Why a framer wants no more input.
pub(super) enum Stop {
    /// Whatever follows is to be ignored.
    End,
    /// The line being read is at fault.
    BadLine(Error),
    BadHeader(Error),
}

enum Framer {
    Lines(LineFramer),
    Binary(BinaryFramer),
}

/// Takes a COPY's data in pieces of any size.
pub struct Splitter {
    table: String,
    /// Gone once the data has ended.
    framer: Option<Framer>,
    pending: Pending,
    /// Gone once a chunk has taken the header line.
    header: Header,
    encoding: Encoding,
}

impl Splitter {
    pub(super) fn new(table: &str, columns: usize, options: &CopyOptions) -> Self {
        let binary = options.format == CopyFormat::Binary;
        let framer =
            if binary { Framer::Binary(BinaryFramer::new(columns)) } else { Framer::Lines(LineFramer::new(options)) };
        Self {
            table: table.to_owned(),
            framer: Some(framer),
            pending: Pending { bytes: Vec::new(), records: Vec::new(), start: 0, line: 1 },
            header: options.header,
            encoding: if binary { Encoding::Utf8 } else { options.encoding },
        }
    }

    /// Gives the chunks, of about a megabyte each, that `bytes` completes. Fails only for too long a record.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        for step in bytes.chunks(STEP_BYTES) {
            if self.framer.is_none() {
                break;
            }
            self.encoding.decode(step, &mut self.pending.bytes);
            chunks.extend(self.advance(false));
            if self.pending.bytes.len() - self.pending.start > MAX_RECORD_BYTES {
                let message = format!("COPY record is longer than {} MB", MAX_RECORD_BYTES >> 20);
                let error = Error::new(SqlState::ProgramLimitExceeded, message);
                return Err(self.at_line(error.hint("Check the format, and look for a quote that is never closed.")));
            }
        }
        Ok(chunks)
    }

    /// Ends the input, and gives what is left of it.
    pub fn finish(mut self) -> Result<Option<Chunk>> {
        Ok(self.advance(true))
    }

    fn advance(&mut self, last: bool) -> Option<Chunk> {
        let framed = match self.framer.as_mut()? {
            Framer::Lines(framer) => framer.advance(&mut self.pending, last),
            Framer::Binary(framer) => framer.advance(&mut self.pending, last),
        };
        let fault = match framed {
            Ok(()) if !last => {
                let full = self.pending.start >= CHUNK_BYTES || self.pending.records.len() >= CHUNK_RECORDS;
                return full.then(|| self.cut());
            }
            Ok(()) | Err(Stop::End) => None,
            Err(Stop::BadLine(error)) => Some(self.at_line(error)),
            Err(Stop::BadHeader(error)) => Some(error),
        };
        self.framer = None;
        if self.header == Header::Match && self.pending.records.is_empty() && fault.is_none() {
            // A missing header matches no better than an empty one.
            self.pending.end_record(0, 0);
        }
        self.pending.start = 0;
        let bytes = std::mem::take(&mut self.pending.bytes);
        let chunk = Chunk { fault, ..self.chunk(bytes) };
        (chunk.fault.is_some() || !chunk.records.is_empty()).then_some(chunk)
    }

    fn cut(&mut self) -> Chunk {
        let start = std::mem::take(&mut self.pending.start);
        let mut rest = Vec::with_capacity(CHUNK_BYTES + 2 * STEP_BYTES);
        rest.extend_from_slice(&self.pending.bytes[start..]);
        self.pending.bytes.truncate(start);
        let bytes = std::mem::replace(&mut self.pending.bytes, rest);
        self.chunk(bytes)
    }

    fn chunk(&mut self, bytes: Vec<u8>) -> Chunk {
        let records = std::mem::take(&mut self.pending.records);
        let has_header = std::mem::replace(&mut self.header, Header::Absent) != Header::Absent;
        Chunk { bytes, records, has_header, fault: None }
    }

    fn at_line(&self, error: Error) -> Error {
        error.context(format!("COPY {}, line {}", self.table, self.pending.line))
    }
}
