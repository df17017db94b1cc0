//! The text form of every type, as PostgreSQL reads and writes it.

pub(crate) mod bytea;
pub(crate) mod catalog;
pub(crate) mod float;
pub(crate) mod integer;
mod nested;
#[cfg(test)]
mod tests;
pub(crate) mod uuid;

pub use catalog::is_reg_number;
pub(crate) use integer::{split_radix, split_sign, take_digits};

use crate::datetime::{TimeTz, format, interval_format, interval_parse, parse};
use crate::{ByteaOutput, Error, Result, SqlState, Style, Type, Value, apply_modifier, json, packed, sketch};

/// Reads `text` as a value of `ty`, and fits it to the type's modifier as an assignment does.
pub fn parse_text(text: &str, ty: Type, style: &Style) -> Result<Value> {
    let value = match ty {
        Type::Bool => Value::Bool(parse_bool(text).ok_or_else(|| invalid_syntax(ty, text))?),
        Type::Int2 | Type::Int4 | Type::Int8 => Value::Int(integer::parse(text, ty)?),
        Type::Float4 | Type::Float8 => Value::Float(float::parse(text, ty)?),
        Type::Numeric(_) => Value::Numeric(text.parse()?),
        Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name | Type::Unknown => {
            Value::Text(refuse_nul(text)?.into())
        }
        Type::Bytea => Value::Bytes(bytea::parse(text)?),
        Type::Date => Value::Date(parse::date(text, style)?),
        Type::Time(_) => Value::Time(parse::time(text, style)?),
        Type::Timestamp(_) | Type::Timestamptz(_) => Value::Timestamp(parse::timestamp(text, ty, style)?),
        Type::TimeTz(_) => Value::Int(parse::time_tz(text, style)?.pack()),
        Type::Interval(modifier) => Value::Interval(interval_parse::parse(text, modifier, style.interval_style)?),
        Type::Uuid => Value::Uuid(uuid::parse(text)?),
        Type::Hll | Type::DdSketch => {
            let bytes = text.strip_prefix("\\x").and_then(|digits| hex::decode(digits).ok());
            let bytes = bytes.ok_or_else(|| invalid_syntax(ty, text))?;
            sketch::check(&bytes, ty, SqlState::InvalidTextRepresentation)?;
            Value::Bytes(bytes)
        }
        Type::Oid => Value::Int(catalog::parse_oid(text)?),
        Type::Reg(kind) => Value::Int(catalog::parse_reg(text, kind, style)?),
        Type::Enum(oid) => Value::Int(catalog::parse_enum(text, oid, style)?),
        Type::Xid | Type::Xid8 | Type::Cid => Value::Int(catalog::parse_counter(text, ty)?),
        Type::Tid => Value::Int(catalog::parse_tid(text)?),
        Type::PgLsn => Value::Int(catalog::parse_lsn(text)?),
        Type::AclItem => Value::Text(catalog::check_acl_item(refuse_nul(text)?)?.into()),
        Type::Void => Value::Text(String::new()),
        Type::InternalChar => Value::Int(catalog::parse_internal_char(refuse_nul(text)?).into()),
        Type::Array(element) => nested::parse_array(text, element.ty(), style)?.into(),
        Type::Int2Vector => nested::parse_vector(text, Type::Int2, style)?,
        Type::OidVector => nested::parse_vector(text, Type::Oid, style)?,
        Type::Json => json::check_json(text).map(|()| Value::Text(text.into()))?,
        Type::Jsonb => Value::Jsonb(text.parse()?),
        Type::JsonPath => Value::Text(json::path::canonical(refuse_nul(text)?)?),
        Type::Inet | Type::Cidr | Type::TsVector | Type::TsQuery => {
            Value::Bytes(packed::parse_text(refuse_nul(text)?, ty)?)
        }
        Type::Record | Type::PgNodeTree | Type::Pseudo(_) => return Err(no_input(ty)),
    };
    apply_modifier(value, ty, false)
}

/// Appends the text form of `value`, or nothing for a null.
pub fn write_text(value: &Value, ty: Type, style: &Style, out: &mut Vec<u8>) {
    match value {
        Value::Null => {}
        Value::Bool(value) => out.push(if *value { b't' } else { b'f' }),
        Value::Int(n) => match ty {
            Type::Reg(kind) => catalog::write_reg(*n, kind, style, out),
            Type::Enum(oid) => catalog::write_enum(*n, oid, style, out),
            Type::TimeTz(_) => format::time_tz(TimeTz::unpack(*n), out),
            Type::Tid => out.extend_from_slice(format!("({},{})", n >> 16, *n as u16).as_bytes()),
            Type::PgLsn => out.extend_from_slice(format!("{:X}/{:X}", n >> 32, *n as u32).as_bytes()),
            Type::InternalChar => catalog::write_internal_char(*n as u8, out),
            _ => integer::write(*n, out),
        },
        Value::Float(value) => float::write(*value, ty, style.extra_float_digits, out),
        Value::Numeric(number) => number.write_text(out),
        Value::Text(text) => write_string(text, ty, out),
        Value::Bytes(bytes) => match ty {
            Type::Hll | Type::DdSketch => bytea::write(bytes, ByteaOutput::Hex, out),
            Type::Inet | Type::Cidr | Type::TsVector | Type::TsQuery => packed::write_text(bytes, ty, out),
            _ => bytea::write(bytes, style.bytea_output, out),
        },
        Value::Date(days) => format::date(*days, style, out),
        Value::Time(micros) => format::time(*micros, out),
        Value::Timestamp(micros) => format::timestamp(*micros, ty, style, out),
        Value::Interval(interval) => interval_format::write(*interval, style.interval_style, out),
        Value::Uuid(bytes) => uuid::write(bytes, out),
        Value::Jsonb(json) => json.write_text(out),
        Value::Array(array) => nested::write_array(array, ty, style, out),
        Value::Record(record) => nested::write_record(record, style, out),
    }
}

/// As [`write_text`], into a new string.
pub fn to_text(value: &Value, ty: Type, style: &Style) -> String {
    let mut text = Vec::new();
    write_text(value, ty, style, &mut text);
    String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Appends a string, padded if its type is `char(n)`.
#[inline]
pub(crate) fn write_string(text: &str, ty: Type, out: &mut Vec<u8>) {
    out.extend_from_slice(text.as_bytes());
    if let Type::Char(Some(length)) = ty {
        out.resize(out.len() + (length as usize).saturating_sub(text.chars().count()), b' ');
    }
}

/// Takes any unambiguous prefix of `true`, `false`, `yes`, `no`, `on` and `off` in any case, and `1` and `0`.
pub fn parse_bool(text: &str) -> Option<bool> {
    let text = trim_space(text).as_bytes();
    let (word, value): (&[u8], bool) = match text {
        [b't' | b'T', ..] => (b"true", true),
        [b'f' | b'F', ..] => (b"false", false),
        [b'y' | b'Y', ..] => (b"yes", true),
        [b'n' | b'N', ..] => (b"no", false),
        [b'o' | b'O', b'n' | b'N'] => (b"on", true),
        [b'o' | b'O', _, ..] => (b"off", false),
        [b'1'] => (b"1", true),
        [b'0'] => (b"0", false),
        _ => return None,
    };
    word.get(..text.len())?.eq_ignore_ascii_case(text).then_some(value)
}

/// Checks that bytes from outside are UTF-8 with no NUL, as all text must be.
#[inline]
pub fn check_text(bytes: &[u8]) -> Result<&str> {
    match simdutf8::compat::from_utf8(bytes) {
        Ok(text) => refuse_nul(text),
        Err(error) => {
            Err(invalid_encoding(&bytes[memchr::memchr(0, bytes).unwrap_or(usize::MAX).min(error.valid_up_to())..]))
        }
    }
}

#[inline]
pub(crate) fn refuse_nul(text: &str) -> Result<&str> {
    let bytes = text.as_bytes();
    // For a short field the call to a vectorised search costs more than the search.
    let has_nul = if bytes.len() < 16 { bytes.contains(&0) } else { memchr::memchr(0, bytes).is_some() };
    if has_nul { Err(invalid_encoding(&[0])) } else { Ok(text) }
}

/// Shows as many bytes as the first one promises.
#[cold]
fn invalid_encoding(rest: &[u8]) -> Error {
    let length = rest.first().map(|first| first.leading_ones()).filter(|ones| (2..=4).contains(ones)).unwrap_or(1);
    let shown: String = rest.iter().take(length as usize).map(|byte| format!(" {byte:#04x}")).collect();
    Error::new(SqlState::CharacterNotInRepertoire, format!("invalid byte sequence for encoding \"UTF8\":{shown}"))
}

#[cold]
pub(crate) fn invalid_syntax(ty: Type, text: &str) -> Error {
    Error::new(SqlState::InvalidTextRepresentation, format!("invalid input syntax for type {ty}: \"{text}\""))
}

#[cold]
pub(crate) fn no_input(ty: Type) -> Error {
    Error::unsupported(format!("input of a value of type {ty}"))
}

/// C's `isspace`, which unlike Rust's includes the vertical tab.
#[inline]
pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

pub(crate) fn trim_space(text: &str) -> &str {
    text.trim_matches(|c| u8::try_from(c).is_ok_and(is_space))
}
