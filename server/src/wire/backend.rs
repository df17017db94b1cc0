//! Encodes the server's messages into one buffer.
//!
//! pgwire encodes them, except those that make up a result. Its structs own their bytes, so each row and name would be
//! built apart and copied; here they print straight into the buffer.

use bytes::{BufMut, BytesMut};
use fulmar_engine::{Chunk, Field, Format, Formats, Notice, Severity, Tag};
use fulmar_types::{ColumnWriter, Error, Result, SqlState, Style, write_binary, write_text};
use pgwire::messages::Message;
use pgwire::messages::copy::MESSAGE_TYPE_BYTE_COPY_DATA;
use pgwire::messages::data::{MESSAGE_TYPE_BYTE_DATA_ROW, MESSAGE_TYPE_BYTE_ROW_DESCRITION};
use pgwire::messages::response::{ErrorResponse, MESSAGE_TYPE_BYTE_COMMAND_COMPLETE, NoticeResponse};

/// A result is written out whenever this much has gathered.
const SPILL_BYTES: usize = 64 << 10;
/// What PostgreSQL can send, and so what clients expect at most.
const MAX_MESSAGE_BYTES: usize = (1 << 30) - 1;

#[derive(Default)]
pub struct Output {
    bytes: Vec<u8>,
    sent: usize,
    scratch: BytesMut,
}

impl Output {
    pub fn unsent(&self) -> &[u8] {
        &self.bytes[self.sent..]
    }

    pub fn mark_sent(&mut self, count: usize) {
        self.sent += count;
        if self.sent == self.bytes.len() {
            self.sent = 0;
            self.bytes.clear();
            self.bytes.shrink_to(2 * SPILL_BYTES);
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= SPILL_BYTES
    }

    pub fn send(&mut self, message: impl Message) {
        self.scratch.clear();
        match message.encode(&mut self.scratch) {
            Ok(()) => self.bytes.extend_from_slice(&self.scratch),
            Err(error) => tracing::error!("cannot encode a message: {error}"),
        }
        if self.scratch.capacity() > SPILL_BYTES {
            self.scratch = BytesMut::new();
        }
    }

    /// Writes a message whose length is known only afterwards. If that fails, nothing of it stays.
    fn framed(&mut self, kind: u8, body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[kind, 0, 0, 0, 0]);
        let written = body(&mut self.bytes);
        let length = self.bytes.len() - start - 1;
        if written.is_err() || length > MAX_MESSAGE_BYTES {
            self.bytes.truncate(start);
            return written.and(Err(Error::new(SqlState::ProgramLimitExceeded, "row is too large to send")));
        }
        self.bytes[start + 1..start + 5].copy_from_slice(&(length as u32).to_be_bytes());
        Ok(())
    }

    /// Takes back a last message that a panic cut short.
    pub fn drop_unfinished(&mut self) {
        let mut start = 0;
        while let Some([_, length @ ..]) = self.bytes.get(start..).and_then(<[u8]>::first_chunk::<5>) {
            match u32::from_be_bytes(*length) {
                0 => break,
                length => start += 1 + length as usize,
            }
        }
        self.bytes.truncate(start);
    }

    /// For a message that is far below the limit on size.
    fn small(&mut self, kind: u8, body: impl FnOnce(&mut Vec<u8>)) {
        let written = self.framed(kind, |out| {
            body(out);
            Ok(())
        });
        debug_assert!(written.is_ok());
    }

    pub fn command_complete(&mut self, tag: Tag) {
        self.small(MESSAGE_TYPE_BYTE_COMMAND_COMPLETE, |out| {
            out.put_slice(tag.command.as_bytes());
            if let Some(rows) = tag.rows {
                out.put_u8(b' ');
                out.put_slice(itoa::Buffer::new().format(rows).as_bytes());
            }
            out.put_u8(0);
        });
    }

    pub fn row_description(&mut self, fields: &[Field], formats: &Formats) {
        self.small(MESSAGE_TYPE_BYTE_ROW_DESCRITION, |out| {
            out.put_u16(fields.len() as u16);
            for (index, field) in fields.iter().enumerate() {
                let (table, column) = field.origin.unwrap_or_default();
                out.put_slice(field.name.as_bytes());
                out.put_u8(0);
                out.put_u32(table);
                out.put_i16(column);
                out.put_u32(field.type_oid());
                out.put_i16(field.ty.length());
                out.put_i32(field.modifier);
                out.put_i16(formats.of(index) as i16);
            }
        });
    }

    pub fn data_row(&mut self, rows: &RowEncoder<'_>, row: usize) -> Result<()> {
        self.framed(MESSAGE_TYPE_BYTE_DATA_ROW, |out| {
            rows.write(row, out);
            Ok(())
        })
    }

    pub fn copy_data(&mut self, body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.framed(MESSAGE_TYPE_BYTE_COPY_DATA, body)
    }

    pub fn error(&mut self, error: &Error, schema: Option<&str>) {
        self.send(ErrorResponse::new(report("ERROR", error, schema)));
    }

    /// An error after which the server hangs up.
    pub fn fatal(&mut self, error: &Error) {
        self.send(ErrorResponse::new(report("FATAL", error, None)));
    }

    pub fn notice(&mut self, notice: &Notice) {
        let severity = match notice.severity {
            Severity::Notice => "NOTICE",
            Severity::Warning => "WARNING",
        };
        self.send(NoticeResponse::new(report(severity, &notice.report, None)));
    }
}

fn report(severity: &str, error: &Error, schema: Option<&str>) -> Vec<(u8, String)> {
    let error = error.fields();
    let position = error.position.map(|position| position.to_string());
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(error.state.code())),
        (b'M', Some(error.message.as_str())),
        (b'D', error.detail.as_deref()),
        (b'H', error.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'W', error.context.as_deref()),
        (b's', schema),
        (b't', error.table.as_deref()),
        (b'c', error.column.as_deref()),
        (b'n', error.constraint.as_deref()),
        (b'R', error.routine.as_deref()),
    ];
    // A quoted piece of bad input may hold a zero, which would end the field early.
    fields.into_iter().filter_map(|(code, text)| Some((code, text?.replace('\0', "\\x00")))).collect()
}

/// Writes the rows of one chunk as DataRow bodies.
pub struct RowEncoder<'a> {
    chunk: &'a Chunk<'a>,
    /// One for each field if the chunk is a batch.
    columns: Vec<ColumnWriter>,
    fields: &'a [Field],
    formats: &'a Formats,
    style: &'a Style,
}

impl<'a> RowEncoder<'a> {
    pub fn new(chunk: &'a Chunk<'a>, fields: &'a [Field], formats: &'a Formats, style: &'a Style) -> Self {
        let columns = match chunk {
            Chunk::Values { .. } => Vec::new(),
            Chunk::Batch(batch) => {
                batch.columns().iter().zip(fields).map(|(array, field)| ColumnWriter::new(array, field.ty)).collect()
            }
        };
        Self { chunk, columns, fields, formats, style }
    }

    fn write(&self, row: usize, out: &mut Vec<u8>) {
        let width = self.fields.len();
        out.extend_from_slice(&(width as u16).to_be_bytes());
        if let Chunk::Values { cells, .. } = self.chunk {
            for (index, (value, field)) in cells[row * width..].iter().zip(self.fields).enumerate() {
                cell(out, value.is_null(), |out| match self.formats.of(index) {
                    Format::Text => write_text(value, field.ty, self.style, out),
                    Format::Binary => write_binary(value, field.ty, self.style, out),
                });
            }
        } else {
            for (index, column) in self.columns.iter().enumerate() {
                cell(out, column.is_null(row), |out| match self.formats.of(index) {
                    Format::Text => column.write_text(row, self.style, out),
                    Format::Binary => column.write_binary(row, self.style, out),
                });
            }
        }
    }
}

fn cell(out: &mut Vec<u8>, is_null: bool, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&(-1_i32).to_be_bytes());
    if !is_null {
        let start = out.len();
        write(out);
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}
