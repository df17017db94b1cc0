//! Checks UTF-8, and converts LATIN1 to it and from it.

use fulmar_types::{Error, Result, SqlState};

use super::options::Encoding;

/// The longest start of `bytes` that is text: UTF-8 with no zero byte.
pub(super) fn valid_prefix(bytes: &[u8]) -> &str {
    let bytes = &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())];
    simdutf8::basic::from_utf8(bytes).unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
}

/// The error for `rest`, which starts where the text stopped being valid.
pub(super) fn invalid_sequence(rest: &[u8], encoding: Encoding) -> Error {
    let announced = match rest.first().map(|first| first.leading_ones()) {
        Some(ones @ 2..=4) => ones as usize,
        _ => 1,
    };
    let name = match encoding {
        Encoding::Utf8 => "UTF8",
        Encoding::Latin1 => "LATIN1",
    };
    let shown = hex(&rest[..announced.min(rest.len())]);
    Error::new(SqlState::CharacterNotInRepertoire, format!("invalid byte sequence for encoding \"{name}\": {shown}"))
}

pub(super) fn extend_from_latin1(out: &mut Vec<u8>, latin1: &[u8]) {
    if latin1.is_ascii() {
        return out.extend_from_slice(latin1);
    }
    for byte in latin1 {
        out.extend_from_slice(char::from(*byte).encode_utf8(&mut [0; 2]).as_bytes());
    }
}

/// Converts what `out` holds from `start` on.
pub(super) fn narrow_to_latin1(out: &mut Vec<u8>, start: usize) -> Result<()> {
    if out[start..].is_ascii() {
        return Ok(());
    }
    let utf8 = out.split_off(start);
    for character in String::from_utf8_lossy(&utf8).chars() {
        out.push(u8::try_from(character).map_err(|_| untranslatable(character))?);
    }
    Ok(())
}

fn untranslatable(character: char) -> Error {
    let shown = hex(character.encode_utf8(&mut [0; 4]).as_bytes());
    Error::new(
        SqlState::UntranslatableCharacter,
        format!("character with byte sequence {shown} in encoding \"UTF8\" has no equivalent in encoding \"LATIN1\""),
    )
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(" ")
}
