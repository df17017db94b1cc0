//! Writes batches in COPY's formats, a record at a time, because clients expect one record in each message.

use arrow_array::RecordBatch;
use fulmar_types::{ColumnWriter, Error, Result, SqlState, Style};

use super::binary::{NULL_LENGTH, SIGNATURE, TRAILER};
use super::options::{CopyColumn, CopyFormat, CopyOptions, Header, selected};

/// Writes one `COPY TO`.
pub struct CopyWriter {
    columns: Vec<CopyColumn>,
    force_quote: Vec<bool>,
    /// By byte, whether a field that holds it needs an escape, or in CSV quotes.
    special: [bool; 256],
    options: CopyOptions,
    style: Style,
}

/// Writes the rows of one batch.
pub struct RowWriter<'a> {
    writer: &'a CopyWriter,
    columns: Vec<ColumnWriter>,
    scratch: Vec<u8>,
}

impl CopyWriter {
    pub fn new(columns: Vec<CopyColumn>, options: CopyOptions, style: Style) -> Result<Self> {
        if i16::try_from(columns.len()).is_err() {
            return Err(Error::new(SqlState::TooManyColumns, "too many columns for COPY"));
        }
        let force_quote = selected("FORCE_QUOTE", options.force_quote.as_ref(), &columns)?;
        let special = std::array::from_fn(|byte| {
            let byte = byte as u8;
            byte == options.delimiter
                || match options.format {
                    CopyFormat::Csv => [options.quote, b'\n', b'\r'].contains(&byte),
                    _ => escape_letter(byte).is_some(),
                }
        });
        Ok(Self { columns, force_quote, special, options, style })
    }

    /// Writes what comes before the first row, which may be nothing.
    pub fn header(&self, out: &mut Vec<u8>) -> Result<()> {
        if self.options.format == CopyFormat::Binary {
            out.extend_from_slice(SIGNATURE);
            // No flags and no extension.
            out.extend_from_slice(&[0; 8]);
        }
        if self.options.header == Header::Absent {
            return Ok(());
        }
        let line = out.len();
        for (index, column) in self.columns.iter().enumerate() {
            if index > 0 {
                out.push(self.options.delimiter);
            }
            let start = out.len();
            out.extend_from_slice(column.name.as_bytes());
            self.protect(out, start, false, &mut Vec::new());
        }
        self.end_line(out, line)
    }

    /// `batch` holds a canonical array for each column.
    pub fn rows<'a>(&'a self, batch: &RecordBatch) -> RowWriter<'a> {
        let arrays = batch.columns().iter().zip(&self.columns);
        let columns = arrays.map(|(array, column)| ColumnWriter::new(array, column.ty)).collect();
        RowWriter { writer: self, columns, scratch: Vec::new() }
    }

    /// Writes what comes after the last row, which may be nothing.
    pub fn trailer(&self, out: &mut Vec<u8>) {
        if self.options.format == CopyFormat::Binary {
            out.extend_from_slice(&TRAILER);
        }
    }

    /// Escapes or quotes the field that `out` holds from `start` on, if it would otherwise be misread.
    #[inline]
    fn protect(&self, out: &mut Vec<u8>, start: usize, force_quote: bool, scratch: &mut Vec<u8>) {
        let field = &out[start..];
        let csv = self.options.format == CopyFormat::Csv;
        // Older servers and clients take a line of `\.` for the end of the data, even in CSV.
        let ambiguous = || field == self.options.null.as_bytes() || (self.columns.len() == 1 && field == b"\\.");
        if !(force_quote || field.iter().any(|byte| self.special[usize::from(*byte)]) || (csv && ambiguous())) {
            return;
        }
        scratch.clear();
        scratch.extend(out.drain(start..));
        let CopyOptions { quote, escape, .. } = self.options;
        if csv {
            out.push(quote);
            for &byte in scratch.iter() {
                if byte == quote || byte == escape {
                    out.push(escape);
                }
                out.push(byte);
            }
            out.push(quote);
        } else {
            for &byte in scratch.iter() {
                if self.special[usize::from(byte)] {
                    out.push(b'\\');
                }
                out.push(escape_letter(byte).unwrap_or(byte));
            }
        }
    }

    fn end_line(&self, out: &mut Vec<u8>, start: usize) -> Result<()> {
        out.push(b'\n');
        self.options.encoding.encode(out, start)
    }
}

impl RowWriter<'_> {
    /// Appends one record.
    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        let writer = self.writer;
        if writer.options.format == CopyFormat::Binary {
            self.write_binary(row, out);
            return Ok(());
        }
        let line = out.len();
        for (index, column) in self.columns.iter().enumerate() {
            if index > 0 {
                out.push(writer.options.delimiter);
            }
            if column.is_null(row) {
                out.extend_from_slice(writer.options.null.as_bytes());
            } else {
                let start = out.len();
                column.write_text(row, &writer.style, out);
                writer.protect(out, start, writer.force_quote[index], &mut self.scratch);
            }
        }
        writer.end_line(out, line)
    }

    fn write_binary(&self, row: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.columns.len() as i16).to_be_bytes());
        for column in &self.columns {
            out.extend_from_slice(&NULL_LENGTH.to_be_bytes());
            if !column.is_null(row) {
                let start = out.len();
                column.write_binary(row, &self.writer.style, out);
                let length = (out.len() - start) as i32;
                out[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
    }
}

/// What stands for `byte` after a backslash in the text format.
fn escape_letter(byte: u8) -> Option<u8> {
    Some(match byte {
        0x08 => b'b',
        0x0c => b'f',
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        0x0b => b'v',
        b'\\' => b'\\',
        _ => return None,
    })
}
