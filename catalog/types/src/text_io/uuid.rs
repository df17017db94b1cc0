//! UUIDs as text.

use uuid::Uuid;

use super::invalid_syntax;
use crate::{Result, Type};

/// Takes 32 hex digits, perhaps in braces, with a hyphen allowed after any group of four. The `uuid` crate allows
/// hyphens only in their usual places.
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
    out.extend_from_slice(Uuid::from_bytes(*bytes).hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes());
}
