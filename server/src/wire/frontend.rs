//! Checks a client's messages, and has pgwire decode them.
//!
//! pgwire's decoders are lenient where that would store other data than was sent: they mend invalid UTF-8, and take a
//! string with no end for an empty one. Those are refused first.

use bytes::BytesMut;
use fulmar_types::{Error, Result, SqlState, check_text};
use pgwire::messages::{DecodeContext, Message};

/// A statement's syntax tree is many times the size of its text.
const MAX_SQL_BYTES: usize = 64 << 20;
const MAX_DATA_BYTES: usize = 256 << 20;
const MAX_CONTROL_BYTES: usize = 10_000;

pub mod tag {
    pub use pgwire::messages::copy::{
        MESSAGE_TYPE_BYTE_COPY_DATA as COPY_DATA, MESSAGE_TYPE_BYTE_COPY_DONE as COPY_DONE,
        MESSAGE_TYPE_BYTE_COPY_FAIL as COPY_FAIL,
    };
    pub use pgwire::messages::extendedquery::{
        MESSAGE_TYPE_BYTE_BIND as BIND, MESSAGE_TYPE_BYTE_CLOSE as CLOSE, MESSAGE_TYPE_BYTE_DESCRIBE as DESCRIBE,
        MESSAGE_TYPE_BYTE_EXECUTE as EXECUTE, MESSAGE_TYPE_BYTE_FLUSH as FLUSH, MESSAGE_TYPE_BYTE_PARSE as PARSE,
        MESSAGE_TYPE_BYTE_SYNC as SYNC,
    };
    pub use pgwire::messages::simplequery::MESSAGE_TYPE_BYTE_QUERY as QUERY;
    pub use pgwire::messages::startup::MESSAGE_TYPE_BYTE_PASSWORD_MESSAGE_FAMILY as PASSWORD;
    pub use pgwire::messages::terminate::MESSAGE_TYPE_BYTE_TERMINATE as TERMINATE;

    pub const FUNCTION_CALL: u8 = b'F';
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

pub fn decode<M: Message>(mut body: BytesMut) -> Result<M> {
    match M::message_type() {
        Some(tag::PARSE) => _ = after_string(after_string(&body)?)?,
        Some(tag::DESCRIBE | tag::CLOSE) => _ = after_string(body.get(1..).ok_or_else(cut_short)?)?,
        _ => _ = after_string(&body)?,
    }
    let length = body.len() + 4;
    let message = M::decode_body(&mut body, length, &DecodeContext::default()).map_err(|_| cut_short())?;
    if body.is_empty() { Ok(message) } else { Err(violation("invalid message format")) }
}

pub fn cut_short() -> Error {
    violation("insufficient data left in message")
}

/// The string that `bytes` starts with.
pub fn take_string<'a>(bytes: &mut &'a [u8]) -> Result<&'a str> {
    let end = memchr::memchr(0, bytes).ok_or_else(|| violation("invalid string in message"))?;
    let text = &bytes[..end];
    *bytes = &bytes[end + 1..];
    check_text(text)
}

/// The whole of a Query message.
pub fn only_string(mut body: &[u8]) -> Result<&str> {
    let text = take_string(&mut body)?;
    if body.is_empty() { Ok(text) } else { Err(violation("invalid message format")) }
}

fn after_string(mut bytes: &[u8]) -> Result<&[u8]> {
    take_string(&mut bytes).map(|_| bytes)
}
