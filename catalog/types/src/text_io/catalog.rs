//! The text forms of the types that PostgreSQL's catalogs are made of.

use super::{integer, invalid_syntax};
use crate::{Error, Result, SqlState, Style, Type};

/// A negative number stands for the one with the same 32 bits.
pub(crate) fn parse_oid(text: &str) -> Result<i64> {
    match integer::parse(text, Type::Int8) {
        Ok(oid) if u32::try_from(oid).is_ok() || i32::try_from(oid).is_ok() => Ok((oid as u32).into()),
        Err(error) if error.state() == SqlState::InvalidTextRepresentation => Err(invalid_syntax(Type::Oid, text)),
        _ => {
            Err(Error::new(SqlState::NumericValueOutOfRange, format!("value \"{text}\" is out of range for type oid")))
        }
    }
}

/// Whether the text of a `regclass` gives the oid itself, and so needs no catalog.
pub fn is_regclass_number(text: &str) -> bool {
    text == "-" || (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(crate) fn parse_regclass(text: &str, style: &Style) -> Result<i64> {
    match (text, &style.relations) {
        ("-", _) => Ok(0),
        _ if is_regclass_number(text) => parse_oid(text),
        (_, Some(relations)) => relations.oid_of(text).map(i64::from),
        (_, None) => Err(Error::unsupported("reading a relation's name as a regclass here")),
    }
}

pub(crate) fn write_regclass(oid: i64, style: &Style, out: &mut Vec<u8>) {
    match style.relations.as_ref().and_then(|relations| relations.name_of(oid as u32)) {
        Some(name) => out.extend_from_slice(name.as_bytes()),
        None if oid == 0 => out.push(b'-'),
        None => integer::write(oid, out),
    }
}

/// A `"char"` is the text's first byte, or the byte that three octal digits after a backslash give.
pub(crate) fn parse_internal_char(text: &str) -> u8 {
    match text.as_bytes() {
        [b'\\', high @ b'0'..=b'7', middle @ b'0'..=b'7', low @ b'0'..=b'7'] => {
            (high & 7) << 6 | (middle & 7) << 3 | low & 7
        }
        bytes => bytes.first().copied().unwrap_or(0),
    }
}

pub(crate) fn write_internal_char(byte: u8, out: &mut Vec<u8>) {
    match byte {
        0 => {}
        1..0x80 => out.push(byte),
        _ => out.extend_from_slice(format!("\\{byte:o}").as_bytes()),
    }
}
