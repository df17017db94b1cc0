//! The hex and escape forms of `bytea`.

use crate::{ByteaOutput, Error, Result, SqlState};

pub(crate) fn parse(text: &str) -> Result<Vec<u8>> {
    match text.strip_prefix("\\x") {
        Some(hex) => parse_hex(hex),
        None => parse_escaped(text.as_bytes()),
    }
}

fn parse_hex(text: &str) -> Result<Vec<u8>> {
    let invalid = |what: String| Error::new(SqlState::InvalidParameterValue, format!("invalid hexadecimal {what}"));
    let nibble = |digit: Option<char>| match digit {
        Some(digit) => digit.to_digit(16).ok_or_else(|| invalid(format!("digit: \"{digit}\""))),
        None => Err(invalid("data: odd number of digits".into())),
    };
    let mut bytes = Vec::with_capacity(text.len() / 2);
    let mut digits = text.chars();
    while let Some(high) = digits.find(|digit| !matches!(digit, ' ' | '\t' | '\n' | '\r')) {
        bytes.push((nibble(Some(high))? << 4 | nibble(digits.next())?) as u8);
    }
    Ok(bytes)
}

fn parse_escaped(mut text: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let byte;
        (byte, text) = match text {
            [] => return Ok(bytes),
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, rest)
            }
            [b'\\', ..] => {
                return Err(Error::new(SqlState::InvalidTextRepresentation, "invalid input syntax for type bytea"));
            }
            [plain, rest @ ..] => (*plain, rest),
        };
        bytes.push(byte);
    }
}

pub(crate) fn write(bytes: &[u8], output: ByteaOutput, out: &mut Vec<u8>) {
    if output == ByteaOutput::Hex {
        out.extend_from_slice(b"\\x");
        let start = out.len();
        out.resize(start + 2 * bytes.len(), 0);
        return hex::encode_to_slice(bytes, &mut out[start..]).expect("there is room for two digits a byte");
    }
    for &byte in bytes {
        match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b' '..=b'~' => out.push(byte),
            _ => out.extend_from_slice(&[b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
        }
    }
}
