//! Byte strings, their encodings as text, and UUIDs.

use base64::prelude::{BASE64_STANDARD, Engine};
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, check_text, parse_text};
use md5::Md5;
use sha2::{Digest, Sha256};

use super::string::substring_bounds;
use crate::errors::{check_length, invalid_parameter};
use crate::registry::Registry;

const BASE64_LINE_BYTES: usize = 57;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "||(bytea, bytea) -> bytea", |a: &[u8], b: &[u8]| check_length(a.len() + b.len())
        .map(|_| [a, b].concat()));
    scalar!(r, "length octet_length(bytea) -> int4", |bytes: &[u8]| bytes.len()).total();
    scalar!(r, "position(bytea, bytea) -> int4", |bytes: &[u8], sought: &[u8]| {
        memchr::memmem::find(bytes, sought).map_or(0, |at| at + 1)
    })
    .total();
    let substring = "substring substr(bytea, int4) -> bytea; substring substr(bytea, int4, int4) -> bytea";
    scalar!(r, substring, |bytes: &[u8], start: i64, count: Option<i64>| {
        let (skip, take) = substring_bounds(start, count)?;
        bytes.iter().skip(skip).take(take).copied().collect::<Vec<_>>()
    });
    scalar!(r, "get_byte(bytea, int4) -> int4", |bytes: &[u8], index: i64| {
        bytes.get(index as usize).map(|&byte| i64::from(byte)).ok_or_else(|| {
            let message = format!("index {index} out of valid range, 0..{}", bytes.len() as i64 - 1);
            Error::new(SqlState::ArraySubscriptError, message)
        })
    });

    scalar!(r, "md5(text) -> text", |text: &str| hex::encode(Md5::digest(text))).total();
    scalar!(r, "md5(bytea) -> text", |bytes: &[u8]| hex::encode(Md5::digest(bytes))).total();
    scalar!(r, "sha256(bytea) -> bytea", |bytes: &[u8]| Sha256::digest(bytes).to_vec()).total();
    scalar!(r, "encode(bytea, text) -> text", |bytes: &[u8], encoding: &str| encode(bytes, encoding));
    scalar!(r, "decode(text, text) -> bytea", |text: &str, encoding: &str| decode(text, encoding));
    scalar!(r, "convert_to(text, text) -> bytea", |text: &str, encoding: &str| {
        require_utf8(encoding).map(|()| text.as_bytes().to_vec())
    });
    scalar!(r, "convert_from(bytea, text) -> text", |bytes: &[u8], encoding: &str| {
        require_utf8(encoding).and_then(|()| check_text(bytes))
    });

    r.add("gen_random_uuid uuidv4() -> uuid", |_| {
        Ok(Value::Uuid(uuid::Builder::from_random_bytes(rand::random()).into_uuid().into_bytes()))
    })
    .volatile()
    .total();
}

fn require_utf8(encoding: &str) -> Result<()> {
    if ["utf8", "utf-8", "unicode"].iter().any(|name| encoding.eq_ignore_ascii_case(name)) {
        return Ok(());
    }
    Err(Error::unsupported(format!("encoding \"{encoding}\"")))
}

fn unknown_encoding(encoding: &str) -> Error {
    invalid_parameter(format!("unrecognized encoding: \"{encoding}\""))
}

fn encode(bytes: &[u8], encoding: &str) -> Result<String> {
    let mut text = String::new();
    match encoding.to_ascii_lowercase().as_str() {
        "hex" => return check_length(2 * bytes.len()).map(|_| hex::encode(bytes)),
        "base64" => {
            for line in bytes.chunks(BASE64_LINE_BYTES) {
                BASE64_STANDARD.encode_string(line, &mut text);
                text.extend((line.len() == BASE64_LINE_BYTES).then_some('\n'));
                check_length(text.len())?;
            }
        }
        "escape" => {
            for &byte in bytes {
                match byte {
                    b'\\' => text.push_str("\\\\"),
                    0 | 0x80.. => text.push_str(&format!("\\{byte:03o}")),
                    _ => text.push(byte.into()),
                }
                check_length(text.len())?;
            }
        }
        _ => return Err(unknown_encoding(encoding)),
    }
    Ok(text)
}

fn decode(text: &str, encoding: &str) -> Result<Value> {
    match encoding.to_ascii_lowercase().as_str() {
        "hex" => parse_text(&format!("\\x{text}"), Type::Bytea, &Style::default()),
        "escape" if text.starts_with("\\x") => {
            Err(Error::new(SqlState::InvalidTextRepresentation, "invalid input syntax for type bytea"))
        }
        "escape" => parse_text(text, Type::Bytea, &Style::default()),
        "base64" => decode_base64(text).map(Value::Bytes),
        _ => Err(unknown_encoding(encoding)),
    }
}

/// Unlike the `base64` crate, PostgreSQL skips white space and reads on after padding.
fn decode_base64(text: &str) -> Result<Vec<u8>> {
    let (mut bytes, mut bits, mut symbols, mut padding) = (Vec::new(), 0_u32, 0, 0);
    for c in text.chars().filter(|c| !c.is_ascii_whitespace()) {
        let value = match base64::alphabet::STANDARD.as_str().find(c) {
            Some(value) => value as u32,
            None if c == '=' && symbols >= 2 => 0,
            None if c == '=' => return Err(invalid_parameter("unexpected \"=\" while decoding base64 sequence")),
            None => {
                return Err(invalid_parameter(format!("invalid symbol \"{c}\" found while decoding base64 sequence")));
            }
        };
        (bits, symbols, padding) = (bits << 6 | value, symbols + 1, padding + usize::from(c == '='));
        if symbols == 4 {
            bytes.extend(&bits.to_be_bytes()[1..4 - padding]);
            (bits, symbols, padding) = (0, 0, 0);
        }
    }
    if symbols != 0 {
        return Err(invalid_parameter("invalid base64 end sequence")
            .hint("Input data is missing padding, is truncated, or is otherwise corrupted."));
    }
    Ok(bytes)
}
