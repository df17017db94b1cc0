//! Byte strings, their digests, and their encodings as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, parse_text};
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::fit;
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
        i64::from(bytes[checked_index(index, bytes.len())?])
    });
    scalar!(r, "set_byte(bytea, int4, int4) -> bytea", |bytes: &[u8], index: i64, byte: i64| {
        let mut changed = bytes.to_vec();
        changed[checked_index(index, bytes.len())?] = byte as u8;
        changed
    });
    scalar!(r, "get_bit(bytea, int8) -> int4", |bytes: &[u8], index: i64| {
        let index = checked_index(index, 8 * bytes.len())?;
        i64::from(bytes[index / 8] >> (index % 8) & 1)
    });
    scalar!(r, "set_bit(bytea, int8, int4) -> bytea", |bytes: &[u8], index: i64, bit: i64| {
        let (index, mut changed) = (checked_index(index, 8 * bytes.len())?, bytes.to_vec());
        if !matches!(bit, 0 | 1) {
            return Err(invalid_parameter("new bit must be 0 or 1"));
        }
        changed[index / 8] = changed[index / 8] & !(1 << (index % 8)) | (bit as u8) << (index % 8);
        changed
    });
    scalar!(r, "bit_length(bytea) -> int4", |bytes: &[u8]| fit(Type::Int4, Some(8 * bytes.len() as i64)));
    scalar!(r, "bit_count(bytea) -> int8", |bytes: &[u8]| {
        bytes.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()
    })
    .total();
    scalar!(r, "reverse(bytea) -> bytea", |bytes: &[u8]| bytes.iter().rev().copied().collect::<Vec<_>>()).total();
    scalar!(r, "btrim(bytea, bytea) -> bytea", |bytes: &[u8], set: &[u8]| trim(bytes, set, (true, true))).total();
    scalar!(r, "ltrim(bytea, bytea) -> bytea", |bytes: &[u8], set: &[u8]| trim(bytes, set, (true, false))).total();
    scalar!(r, "rtrim(bytea, bytea) -> bytea", |bytes: &[u8], set: &[u8]| trim(bytes, set, (false, true))).total();
    let overlay = "overlay(bytea, bytea, int4) -> bytea; overlay(bytea, bytea, int4, int4) -> bytea";
    scalar!(r, overlay, |bytes: &[u8], new: &[u8], start: i64, count: Option<i64>| {
        let (_, kept) = substring_bounds(1, Some(start - 1))?;
        let (end, _) = substring_bounds(fit(Type::Int4, Some(start + count.unwrap_or(new.len() as i64)))?, None)?;
        let parts = [&bytes[..kept.min(bytes.len())], new, &bytes[end.min(bytes.len())..]];
        check_length(parts.iter().map(|part| part.len()).sum()).map(|_| parts.concat())
    });

    scalar!(r, "crc32(bytea) -> int8", |bytes: &[u8]| i64::from(crc32fast::hash(bytes))).total();
    scalar!(r, "crc32c(bytea) -> int8", |bytes: &[u8]| i64::from(crc32c(bytes))).total();
    scalar!(r, "sha224(bytea) -> bytea", |bytes: &[u8]| Sha224::digest(bytes).to_vec()).total();
    scalar!(r, "sha384(bytea) -> bytea", |bytes: &[u8]| Sha384::digest(bytes).to_vec()).total();
    scalar!(r, "sha512(bytea) -> bytea", |bytes: &[u8]| Sha512::digest(bytes).to_vec()).total();
    scalar!(r, "md5(text) -> text", |text: &str| hex::encode(Md5::digest(text))).total();
    scalar!(r, "md5(bytea) -> text", |bytes: &[u8]| hex::encode(Md5::digest(bytes))).total();
    scalar!(r, "sha256(bytea) -> bytea", |bytes: &[u8]| Sha256::digest(bytes).to_vec()).total();
    scalar!(r, "encode(bytea, text) -> text", |bytes: &[u8], encoding: &str| encode(bytes, encoding));
    scalar!(r, "decode(text, text) -> bytea", |text: &str, encoding: &str| decode(text, encoding));
}

fn checked_index(index: i64, length: usize) -> Result<usize> {
    usize::try_from(index).ok().filter(|&index| index < length).ok_or_else(|| {
        let message = format!("index {index} out of valid range, 0..{}", length as i64 - 1);
        Error::new(SqlState::ArraySubscriptError, message)
    })
}

fn trim(bytes: &[u8], set: &[u8], (start, end): (bool, bool)) -> Vec<u8> {
    let mut is_member = [false; 256];
    set.iter().for_each(|&byte| is_member[usize::from(byte)] = true);
    let rest = &bytes[bytes.iter().take_while(|&&byte| start && is_member[usize::from(byte)]).count()..];
    rest[..rest.len() - rest.iter().rev().take_while(|&&byte| end && is_member[usize::from(byte)]).count()].to_vec()
}

/// With Castagnoli's polynomial.
fn crc32c(bytes: &[u8]) -> u32 {
    const POLYNOMIAL: u32 = 0x82f6_3b78;
    let shift = |crc: u32, _| crc >> 1 ^ (POLYNOMIAL * (crc & 1));
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))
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
