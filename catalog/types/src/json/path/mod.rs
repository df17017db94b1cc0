//! The SQL/JSON path language: its syntax tree, parser and printer. A `jsonpath` value is its canonical text.

mod lexer;
mod parser;
mod print;

use crate::{CompareOp, Error, Jsonb, Result, SqlState};

/// Of the protocol's binary form, which is this byte and then the text.
const WIRE_VERSION: u8 = 1;

#[derive(Debug)]
pub struct Path {
    pub strict: bool,
    pub body: Term,
}

/// Yields a sequence of items.
#[derive(Debug)]
pub enum Term {
    Root,
    Current,
    Last,
    Variable(String),
    Literal(Jsonb),
    Chain(Box<Term>, Vec<Step>),
    Sign { negate: bool, operand: Box<Term> },
    Arithmetic(char, Box<Term>, Box<Term>),
    Predicate(Box<Predicate>),
}

/// Is true, false or unknown.
#[derive(Debug)]
pub enum Predicate {
    And(Box<Predicate>, Box<Predicate>),
    Or(Box<Predicate>, Box<Predicate>),
    Not(Box<Predicate>),
    IsUnknown(Box<Predicate>),
    Exists(Term),
    Compare(CompareOp, Term, Term),
    StartsWith(Term, Term),
    /// The flags are some of `ismxq`, in that order.
    LikeRegex {
        text: Term,
        pattern: String,
        flags: String,
    },
}

#[derive(Debug)]
pub enum Step {
    Key(String),
    AnyKey,
    AnyElement,
    /// Each is one index, or the first and last of a range.
    Subscripts(Vec<(Term, Option<Term>)>),
    /// `.**`, between two levels. `u32::MAX` is `last`.
    Descendants(u32, u32),
    Filter(Predicate),
    Method(Method, Vec<i64>),
    /// With its template, if it has one.
    Datetime(Option<String>),
}

macro_rules! methods {
    ($($method:ident = $name:literal / $arguments:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method {
            $($method,)*
        }

        impl Method {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$method => $name,)*
                }
            }

            /// With the most arguments that it takes.
            fn named(name: &str) -> Option<(Self, usize)> {
                match name {
                    $($name => Some((Self::$method, $arguments)),)*
                    _ => None,
                }
            }
        }
    };
}

methods! {
    Type = "type" / 0,
    Size = "size" / 0,
    Abs = "abs" / 0,
    Floor = "floor" / 0,
    Ceiling = "ceiling" / 0,
    Double = "double" / 0,
    KeyValue = "keyvalue" / 0,
    Bigint = "bigint" / 0,
    Integer = "integer" / 0,
    Number = "number" / 0,
    Decimal = "decimal" / 2,
    Boolean = "boolean" / 0,
    String = "string" / 0,
    Date = "date" / 0,
    Time = "time" / 1,
    TimeTz = "time_tz" / 1,
    Timestamp = "timestamp" / 1,
    TimestampTz = "timestamp_tz" / 1,
}

/// The input function of `jsonpath`.
pub fn canonical(text: &str) -> Result<String> {
    Ok(text.parse::<Path>()?.to_string())
}

pub fn write_wire(text: &str, out: &mut Vec<u8>) {
    out.push(WIRE_VERSION);
    out.extend_from_slice(text.as_bytes());
}

pub fn from_wire(bytes: &[u8]) -> Result<String> {
    match bytes {
        [WIRE_VERSION, text @ ..] => canonical(crate::check_text(text)?),
        _ => Err(Error::new(SqlState::InvalidBinaryRepresentation, "unsupported jsonpath version number")),
    }
}
