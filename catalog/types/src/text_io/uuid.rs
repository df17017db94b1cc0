//! UUIDs as text.

use super::bytea::write_hex;
use super::invalid_syntax;
use crate::{Result, Type};

/// Takes 32 hex digits, perhaps in braces, with a hyphen allowed after any group of four.
pub(crate) fn parse(text: &str) -> Result<[u8; 16]> {
    let read = || {
        let mut rest = text.strip_prefix('{').map_or(Some(text), |inner| inner.strip_suffix('}'))?.as_bytes();
        let mut bytes = [0; 16];
        for (index, byte) in bytes.iter_mut().enumerate() {
            if index > 0 && index % 2 == 0 {
                rest = rest.strip_prefix(b"-").unwrap_or(rest);
            }
            let [high, low] = rest.first_chunk()?.map(|digit| char::from(digit).to_digit(16));
            (*byte, rest) = ((high? << 4 | low?) as u8, &rest[2..]);
        }
        rest.is_empty().then_some(bytes)
    };
    read().ok_or_else(|| invalid_syntax(Type::Uuid, text))
}

pub(crate) fn write(bytes: &[u8; 16], out: &mut Vec<u8>) {
    for group in [0..4, 4..6, 6..8, 8..10] {
        write_hex(&bytes[group], out);
        out.push(b'-');
    }
    write_hex(&bytes[10..], out);
}
