//! An owned jsonb value.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::reader::{Event, Reader, unescape};
use super::{Builder, Items, Kind, Layout, Node, Token};
use crate::key::{encode_bytes, encode_numeric};
use crate::{Error, Result, SqlState};

pub(super) const VERSION: u8 = 1;
/// Of the protocol's binary form, which is this byte and then the text.
const WIRE_VERSION: u8 = 1;

/// A version byte and a node. `Eq`, `Ord` and `Hash` are SQL's, so `1.0` equals `1`.
#[derive(Clone)]
pub struct Jsonb(pub(super) Arc<[u8]>);

impl Jsonb {
    /// From the stored form, all of which is checked.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if Self::peek(bytes)?.is_sound() { Ok(Self(bytes.into())) } else { Err(damaged()) }
    }

    /// The root of a stored value, with only its version checked. What is kept of it goes through [`Self::checked`].
    pub fn peek(bytes: &[u8]) -> Result<Node<'_>> {
        match bytes {
            [VERSION, node @ ..] => Ok(Node(node)),
            [version, ..] if *version > VERSION => {
                Err(Error::unsupported(format!("stored jsonb of version {version}")))
            }
            _ => Err(damaged()),
        }
    }

    pub fn checked(node: Node<'_>) -> Result<Self> {
        if node.is_sound() { Ok(node.into()) } else { Err(damaged()) }
    }

    /// The stored form.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn root(&self) -> Node<'_> {
        Node(&self.0[1..])
    }

    /// The one value that `write` gives to a builder.
    pub fn build(write: impl FnOnce(&mut Builder) -> Result<()>) -> Result<Self> {
        let mut builder = Builder::default();
        write(&mut builder)?;
        Ok(builder.finish())
    }

    pub fn write_text(&self, out: &mut Vec<u8>) {
        self.root().write(Layout::Spaced, out);
    }

    pub fn write_wire(&self, out: &mut Vec<u8>) {
        out.push(WIRE_VERSION);
        self.write_text(out);
    }

    pub fn from_wire(bytes: &[u8]) -> Result<Self> {
        match bytes {
            [WIRE_VERSION, text @ ..] => crate::check_text(text)?.parse(),
            [version, ..] => {
                let message = format!("unsupported jsonb version number {version}");
                Err(Error::new(SqlState::InvalidBinaryRepresentation, message))
            }
            [] => Err(Error::new(SqlState::ProtocolViolation, "insufficient data left in message")),
        }
    }

    /// Appends bytes in SQL's order, of which none is a prefix of another value's. The first is below a null's.
    pub fn write_key(&self, out: &mut Vec<u8>) {
        self.root().write_key(out);
    }
}

impl Node<'_> {
    /// PostgreSQL sorts a whole value that is an empty array before all others.
    fn sorts_first(self) -> bool {
        self.as_array().is_some_and(Items::is_empty)
    }

    /// As [`Jsonb::write_key`].
    pub fn write_key(self, out: &mut Vec<u8>) {
        if self.sorts_first() {
            return out.push(0);
        }
        let class = |kind: Kind| kind as u8 + 1;
        for token in self.tokens() {
            match token {
                Token::Null => out.push(class(Kind::Null)),
                Token::String(text) | Token::Key(text) => {
                    out.push(class(Kind::String));
                    encode_bytes(text.as_bytes(), out);
                }
                Token::Number(number) => {
                    out.push(class(Kind::Number));
                    encode_numeric(&number, out);
                }
                Token::Bool(value) => out.extend_from_slice(&[class(Kind::Bool), value.into()]),
                Token::Array(count) | Token::Object(count) => {
                    out.push(class(if matches!(token, Token::Array(_)) { Kind::Array } else { Kind::Object }));
                    out.extend_from_slice(&(count as u32).to_be_bytes());
                }
                Token::End(_) => {}
            }
        }
    }
}

#[cold]
fn damaged() -> Error {
    Error::new(SqlState::DataCorrupted, "invalid stored jsonb value")
}

impl Builder {
    /// Adds the value that JSON `text` spells.
    pub fn parse(&mut self, text: &str) -> Result<()> {
        let mut reader = Reader::new(text);
        while let Some(event) = reader.next()? {
            match event {
                Event::Null => self.null(),
                Event::Bool(value) => self.bool(value),
                Event::Number(digits) => self.number(&digits.parse()?)?,
                Event::String(escaped) => self.string(&unescape(escaped)?)?,
                Event::Key(escaped) => self.key(&unescape(escaped)?),
                Event::Array => self.begin_array()?,
                Event::Object => self.begin_object()?,
                Event::End => self.end()?,
            }
        }
        Ok(())
    }
}

impl FromStr for Jsonb {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::build(|builder| builder.parse(text))
    }
}

impl From<Node<'_>> for Jsonb {
    fn from(node: Node<'_>) -> Self {
        Self([&[VERSION], node.0].concat().into())
    }
}

impl Ord for Jsonb {
    fn cmp(&self, other: &Self) -> Ordering {
        let (left, right) = (self.root(), other.root());
        right.sorts_first().cmp(&left.sorts_first()).then_with(|| left.tokens().cmp(right.tokens()))
    }
}

impl PartialOrd for Jsonb {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Jsonb {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.cmp(other).is_eq()
    }
}

impl Eq for Jsonb {}

impl Hash for Jsonb {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.root().tokens().for_each(|token| token.hash(state));
    }
}

impl fmt::Display for Jsonb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root().to_text(Layout::Spaced))
    }
}

impl fmt::Debug for Jsonb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Jsonb {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Jsonb {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&Vec::<u8>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
