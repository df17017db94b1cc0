//! Decodes a client's messages in place.
//!
//! pgwire's decoders copy each field, and replace invalid UTF-8 where we must refuse it: an INSERT would store other
//! text than it was sent. So after start-up, messages are read here.

use fulmar_types::{Error, Result, SqlState, check_text};

/// A statement's syntax tree is many times the size of its text.
const MAX_SQL_BYTES: usize = 64 << 20;
const MAX_DATA_BYTES: usize = 256 << 20;
const MAX_CONTROL_BYTES: usize = 10_000;

pub mod tag {
    pub const BIND: u8 = b'B';
    pub const CLOSE: u8 = b'C';
    pub const COPY_DATA: u8 = b'd';
    pub const COPY_DONE: u8 = b'c';
    pub const COPY_FAIL: u8 = b'f';
    pub const DESCRIBE: u8 = b'D';
    pub const EXECUTE: u8 = b'E';
    pub const FLUSH: u8 = b'H';
    pub const FUNCTION_CALL: u8 = b'F';
    pub const PARSE: u8 = b'P';
    pub const QUERY: u8 = b'Q';
    pub const SYNC: u8 = b'S';
    pub const TERMINATE: u8 = b'X';
}

pub fn violation(message: impl Into<String>) -> Error {
    Error::new(SqlState::ProtocolViolation, message.into())
}

/// The length of the body that follows a header. After an error the stream has no known boundaries.
pub fn body_length(header: [u8; 5]) -> Result<usize> {
    let [kind, length @ ..] = header;
    let limit = match kind {
        tag::QUERY | tag::PARSE => MAX_SQL_BYTES,
        tag::BIND | tag::COPY_DATA | tag::FUNCTION_CALL => MAX_DATA_BYTES,
        tag::CLOSE | tag::COPY_DONE | tag::COPY_FAIL | tag::DESCRIBE | tag::EXECUTE => MAX_CONTROL_BYTES,
        tag::FLUSH | tag::SYNC | tag::TERMINATE => MAX_CONTROL_BYTES,
        _ => return Err(violation(format!("invalid frontend message type {kind}"))),
    };
    match (u32::from_be_bytes(length) as usize).checked_sub(4) {
        Some(length) if length <= limit => Ok(length),
        _ => Err(violation("invalid message length").detail(format!("This message may hold up to {limit} bytes."))),
    }
}

/// The unread part of a message's body.
#[derive(Clone)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| violation("insufficient data left in message"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N)?);
        Ok(array)
    }

    /// A count, and then that many items of `N` bytes.
    fn list<const N: usize>(&mut self) -> Result<&'a [[u8; N]]> {
        let count = u16::from_be_bytes(self.array()?);
        Ok(self.bytes(usize::from(count) * N)?.as_chunks().0)
    }

    fn string(&mut self) -> Result<&'a str> {
        // The name of the unnamed portal, three times a query.
        if let [0, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok("");
        }
        let end = memchr::memchr(0, self.0).ok_or_else(|| violation("invalid string in message"))?;
        let bytes = &self.bytes(end + 1)?[..end];
        check_text(bytes)
    }

    /// A parameter's bytes, or `None` for null.
    fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match i32::from_be_bytes(self.array()?) {
            -1 => Ok(None),
            length => self.bytes(length as u32 as usize).map(Some),
        }
    }

    fn end<T>(self, message: T) -> Result<T> {
        if self.0.is_empty() { Ok(message) } else { Err(violation("invalid message format")) }
    }

    /// The body of Query or CopyFail.
    pub fn text(mut self) -> Result<&'a str> {
        let text = self.string()?;
        self.end(text)
    }

    pub fn parse(mut self) -> Result<Parse<'a>> {
        let (name, sql) = (self.string()?, self.string()?);
        let type_oids = self.list()?.iter().copied().map(u32::from_be_bytes).collect();
        self.end(Parse { name, sql, type_oids })
    }

    pub fn bind(mut self) -> Result<Bind<'a>> {
        let (portal, statement) = (self.string()?, self.string()?);
        let parameter_formats = self.list()?;
        let parameter_count = usize::from(u16::from_be_bytes(self.array()?));
        let parameters = self.clone();
        for _ in 0..parameter_count {
            self.value()?;
        }
        let result_formats = self.list()?;
        self.end(Bind { portal, statement, parameter_formats, parameter_count, parameters, result_formats })
    }

    /// The body of Describe or Close, which `message` names.
    pub fn target(mut self, message: &str) -> Result<Target<'a>> {
        let target = match (self.array()?, self.string()?) {
            ([b'S'], name) => Target::Statement(name),
            ([b'P'], name) => Target::Portal(name),
            ([kind], _) => return Err(violation(format!("invalid {message} message subtype {kind}"))),
        };
        self.end(target)
    }

    pub fn execute(mut self) -> Result<Execute<'a>> {
        let portal = self.string()?;
        let limit = usize::try_from(i32::from_be_bytes(self.array()?)).ok().filter(|&rows| rows > 0);
        self.end(Execute { portal, max_rows: limit.unwrap_or(usize::MAX) })
    }
}

pub struct Parse<'a> {
    pub name: &'a str,
    pub sql: &'a str,
    pub type_oids: Vec<u32>,
}

pub struct Bind<'a> {
    pub portal: &'a str,
    pub statement: &'a str,
    pub parameter_formats: &'a [[u8; 2]],
    pub parameter_count: usize,
    parameters: Fields<'a>,
    pub result_formats: &'a [[u8; 2]],
}

impl<'a> Bind<'a> {
    pub fn next_parameter(&mut self) -> Result<Option<&'a [u8]>> {
        self.parameters.value()
    }
}

pub enum Target<'a> {
    Statement(&'a str),
    Portal(&'a str),
}

pub struct Execute<'a> {
    pub portal: &'a str,
    pub max_rows: usize,
}
