//! Finds where the records of the text and CSV formats end.
//!
//! The first line settles the line ending, and any other ending is then an error, not data. As in PostgreSQL 18,
//! `\.` ends the data in the text format alone.

use super::bad_format;
use super::marks::Marks;
use super::options::{CopyFormat, CopyOptions};
use super::split::{Pending, Stop};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Lf,
    Cr,
    CrLf,
}

pub(super) struct LineFramer {
    csv: bool,
    /// Both are a backslash in the text format.
    quote: u8,
    escape: u8,
    ending: Option<Ending>,
    quoted: bool,
    /// How much of the unfinished record has been read.
    scanned: usize,
}

impl LineFramer {
    pub fn new(options: &CopyOptions) -> Self {
        let csv = options.format == CopyFormat::Csv;
        let (quote, escape) = if csv { (options.quote, options.escape) } else { (b'\\', b'\\') };
        Self { csv, quote, escape, ending: None, quoted: false, scanned: 0 }
    }

    /// Ends every record that `pending` holds whole. With `last`, no more input will come.
    pub fn advance(&mut self, pending: &mut Pending, last: bool) -> Result<(), Stop> {
        let bytes = std::mem::take(&mut pending.bytes);
        let scanned = self.scan(&bytes, pending, last);
        pending.bytes = bytes;
        self.scanned = scanned? - pending.start;
        let end = pending.bytes.len();
        if last && pending.start < end {
            pending.end_record(end, end);
        }
        Ok(())
    }

    /// Gives the position to resume from: the end, or a byte whose meaning depends on input yet to come.
    fn scan(&mut self, bytes: &[u8], pending: &mut Pending, last: bool) -> Result<usize, Stop> {
        let unread = pending.start + self.scanned..bytes.len();
        let mut marks = Marks::new(bytes, unread, [b'\n', b'\r', self.quote, self.escape]);
        while let Some(at) = marks.next() {
            let (byte, after) = (bytes[at], &bytes[at + 1..]);
            // The longest look ahead is for `\.` and a line ending of two bytes.
            if after.len() < 3 && byte != b'\n' && !last {
                return Ok(at);
            }
            if byte == b'\n' || byte == b'\r' {
                if self.quoted {
                    pending.line += u64::from((byte == b'\n') == (self.ending == Some(Ending::Lf)));
                } else {
                    let next = at + self.end_line(byte, after)?;
                    pending.end_record(at, next);
                    marks.skip_to(next);
                }
            } else if !self.csv {
                if let [b'.', after @ ..] = after {
                    return Err(self.end_marker(at == pending.start, after));
                }
                marks.skip_to(at + 2);
            } else if byte == self.quote {
                self.quoted = !self.quoted;
            } else if self.quoted && after.first().is_some_and(|next| [self.quote, self.escape].contains(next)) {
                marks.skip_to(at + 2);
            }
        }
        Ok(bytes.len())
    }

    /// The length of the line ending that starts with `byte`.
    #[inline]
    fn end_line(&mut self, byte: u8, after: &[u8]) -> Result<usize, Stop> {
        let found = match (byte, after) {
            (b'\n', _) => Ending::Lf,
            (_, [b'\n', ..]) if self.ending != Some(Ending::Cr) => Ending::CrLf,
            _ => Ending::Cr,
        };
        if *self.ending.get_or_insert(found) != found {
            return Err(self.stray(byte));
        }
        Ok(if found == Ending::CrLf { 2 } else { 1 })
    }

    #[cold]
    fn stray(&self, byte: u8) -> Stop {
        let (name, escaped) = if byte == b'\n' { ("newline", "\"\\n\"") } else { ("carriage return", "\"\\r\"") };
        let (kind, remedy) = if self.csv { ("unquoted", "quoted CSV field") } else { ("literal", escaped) };
        let error = bad_format(format!("{kind} {name} found in data"));
        Stop::BadLine(error.hint(format!("Use {remedy} to represent {name}.")))
    }

    /// Judges a `\.` by whether it starts its line and by what comes `after` it.
    #[cold]
    fn end_marker(&self, starts_line: bool, after: &[u8]) -> Stop {
        let problem = match (self.ending, after) {
            (Some(Ending::CrLf), [b'\n', ..] | [b'\r', b'\r', ..])
            | (Some(Ending::Lf), [b'\r', ..])
            | (Some(Ending::Cr), [b'\n', ..]) => "does not match previous newline style",
            (Some(Ending::CrLf), [b'\r', b'\n', ..]) | (None | Some(Ending::Lf | Ending::Cr), [b'\r' | b'\n', ..])
                if starts_line =>
            {
                return Stop::End;
            }
            _ => "is not alone on its line",
        };
        Stop::BadLine(bad_format(format!("end-of-copy marker {problem}")))
    }
}
