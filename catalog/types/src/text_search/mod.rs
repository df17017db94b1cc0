//! `tsvector` and `tsquery`, and the `simple` configuration that makes them from text.
//!
//! | module | job |
//! | --- | --- |
//! | `words` | cuts text into PostgreSQL's tokens |
//! | `vector`, `query` | the two types, with their stored, text and binary forms |
//! | `syntax` | the quoting that the two text forms share |
//! | `query_parser` | queries from operators, and from what people type into a search box |
//! | `matching` | whether and where a query matches |

mod matching;
mod query;
mod query_parser;
mod syntax;
mod vector;
mod words;

pub use matching::{Hits, Occurrences};
pub use query::{Operator, Query, QueryRef, Shape, Term};
pub use vector::{Entry, Position, TsVector};
pub use words::{Token, TokenKind, lexemes, tokens};

use crate::{Error, Result, SqlState};

/// Its oid.
pub const SIMPLE_CONFIGURATION: u32 = 3748;
pub const MAX_POSITION: u16 = 16_383;
pub const MAX_LEXEME_BYTES: usize = 2046;
/// The first byte of both stored forms.
const VERSION: u8 = 1;

/// Reads a stored or binary form.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    /// Passes the version, and the `header` bytes after it that serve only to sort.
    fn stored(bytes: &'a [u8], name: &str, header: usize) -> Result<Self> {
        match bytes {
            [VERSION, rest @ ..] if rest.len() >= header => Ok(Self(&rest[header..])),
            [version @ 2..=0xff, ..] => Err(Error::unsupported(format!("stored {name} of version {version}"))),
            _ => Err(damaged(name)),
        }
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn word(&mut self) -> Option<u16> {
        self.take().map(u16::from_be_bytes)
    }

    /// Ended by a zero.
    fn lexeme(&mut self) -> Option<&'a str> {
        let bytes = self.0.split_off(..memchr::memchr(0, self.0)?)?;
        self.byte()?;
        str::from_utf8(bytes).ok().filter(|lexeme| (1..=MAX_LEXEME_BYTES).contains(&lexeme.len()))
    }
}

fn damaged(name: &str) -> Error {
    Error::new(SqlState::DataCorrupted, format!("invalid stored {name} value"))
}

fn bad_binary(name: &str) -> Error {
    Error::new(SqlState::InvalidBinaryRepresentation, format!("invalid external \"{name}\" value"))
}

fn too_large(message: String) -> Error {
    Error::new(SqlState::ProgramLimitExceeded, message)
}
