//! The framing of the binary format: a header, records of length-prefixed fields, and a trailer.

use fulmar_types::Result;

use super::bad_format;
use super::split::{Pending, Stop};

pub(super) const SIGNATURE: &[u8; 11] = b"PGCOPY\n\xff\r\n\0";
pub(super) const TRAILER: [u8; 2] = (-1_i16).to_be_bytes();
pub(super) const NULL_LENGTH: i32 = -1;

const OIDS_FLAG: i32 = 1 << 16;

/// Reads the pieces of a record, or of the header, in turn.
pub(super) struct Cursor<'a>(pub &'a [u8]);

/// Why a piece could not be read.
pub(super) enum Unreadable {
    Truncated,
    Invalid(String),
}

impl<'a> Cursor<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*taken)
    }

    pub fn field_count(&mut self, expected: usize) -> Result<(), Unreadable> {
        let count = i16::from_be_bytes(self.take().ok_or(Unreadable::Truncated)?);
        if usize::try_from(count) != Ok(expected) {
            return Err(Unreadable::Invalid(format!("row field count is {count}, expected {expected}")));
        }
        Ok(())
    }

    /// `None` is a null.
    #[inline]
    pub fn field(&mut self) -> Result<Option<&'a [u8]>, Unreadable> {
        let length = i32::from_be_bytes(self.take().ok_or(Unreadable::Truncated)?);
        if length == NULL_LENGTH {
            return Ok(None);
        }
        let length = usize::try_from(length).map_err(|_| Unreadable::Invalid("invalid field size".to_owned()))?;
        self.0.split_off(..length).map(Some).ok_or(Unreadable::Truncated)
    }

    fn record(&mut self, columns: usize) -> Result<(), Unreadable> {
        self.field_count(columns)?;
        (0..columns).try_for_each(|_| self.field().map(drop))
    }

    /// On failure, gives the message and whether more input could have helped.
    fn header(&mut self) -> Result<(), (&'static str, bool)> {
        const UNRECOGNIZED: &str = "COPY file signature not recognized";
        if self.take().ok_or((UNRECOGNIZED, true))? != *SIGNATURE {
            return Err((UNRECOGNIZED, false));
        }
        let flags = i32::from_be_bytes(self.take().ok_or(("invalid COPY file header (missing flags)", true))?);
        if flags & OIDS_FLAG != 0 {
            return Err(("invalid COPY file header (WITH OIDS)", false));
        }
        if flags >> 16 != 0 {
            return Err(("unrecognized critical flags in COPY file header", false));
        }
        const NO_LENGTH: &str = "invalid COPY file header (missing length)";
        let extension = i32::from_be_bytes(self.take().ok_or((NO_LENGTH, true))?);
        let extension = usize::try_from(extension).map_err(|_| (NO_LENGTH, false))?;
        self.0.split_off(..extension).map(drop).ok_or(("invalid COPY file header (wrong length)", true))
    }
}

impl From<Unreadable> for fulmar_types::Error {
    fn from(unreadable: Unreadable) -> Self {
        match unreadable {
            Unreadable::Truncated => bad_format("unexpected EOF in COPY data"),
            Unreadable::Invalid(message) => bad_format(message),
        }
    }
}

pub(super) struct BinaryFramer {
    columns: usize,
    seen_header: bool,
}

impl BinaryFramer {
    pub fn new(columns: usize) -> Self {
        Self { columns, seen_header: false }
    }

    /// Ends every record that `pending` holds whole. With `last`, no more input will come.
    pub fn advance(&mut self, pending: &mut Pending, last: bool) -> Result<(), Stop> {
        let end = pending.bytes.len();
        if !self.seen_header {
            let mut cursor = Cursor(&pending.bytes);
            match cursor.header() {
                Ok(()) => pending.start = end - cursor.0.len(),
                Err((_, true)) if !last => return Ok(()),
                Err((message, _)) => return Err(Stop::BadHeader(bad_format(message))),
            }
            self.seen_header = true;
        }
        loop {
            let mut cursor = Cursor(&pending.bytes[pending.start..]);
            match cursor.0.strip_prefix(&TRAILER) {
                Some([]) => return Ok(()),
                Some(_) => return Err(Stop::BadLine(bad_format("received copy data after EOF marker"))),
                None if cursor.0.is_empty() => return Ok(()),
                None => {}
            }
            match cursor.record(self.columns) {
                Ok(()) => {
                    let next = end - cursor.0.len();
                    pending.end_record(next, next);
                }
                Err(Unreadable::Truncated) if !last => return Ok(()),
                Err(_) => {
                    // The parser meets the same fault, and knows its column.
                    pending.end_record(end, end);
                    return Err(Stop::End);
                }
            }
        }
    }
}
