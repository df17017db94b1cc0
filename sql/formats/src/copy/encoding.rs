//! Checks UTF-8, and converts LATIN1 and WIN1252 to it and from it.

use fulmar_types::{Error, Result, SqlState};

use super::options::Encoding;

/// Bytes 0x80 to 0x9f, where WIN1252 differs from LATIN1. Zero marks those that it leaves unassigned.
const WIN1252: [char; 32] = [
    '€', '\0', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\0', 'Ž', '\0', '\0', '‘', '’', '“', '”', '•',
    '–', '—', '˜', '™', 'š', '›', 'œ', '\0', 'ž', 'Ÿ',
];

/// The longest start of `bytes` that is text: UTF-8 with no zero byte.
pub(super) fn valid_prefix(bytes: &[u8]) -> &str {
    let bytes = &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())];
    simdutf8::basic::from_utf8(bytes).unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
}

/// The error for `rest`, which starts where the text stopped being valid.
pub(super) fn invalid_sequence(rest: &[u8], encoding: Encoding) -> Error {
    if let (Encoding::Win1252, [unassigned @ 0x80..=0xff, ..]) = (encoding, rest) {
        return untranslatable(&[*unassigned], encoding, Encoding::Utf8);
    }
    let announced = match rest.first().map(|first| first.leading_ones()) {
        Some(ones @ 2..=4) => ones as usize,
        _ => 1,
    };
    let (name, shown) = (encoding.name(), hex(&rest[..announced.min(rest.len())]));
    Error::new(SqlState::CharacterNotInRepertoire, format!("invalid byte sequence for encoding \"{name}\": {shown}"))
}

impl Encoding {
    fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF8",
            Self::Latin1 => "LATIN1",
            Self::Win1252 => "WIN1252",
        }
    }

    /// For an encoding of one byte a character.
    fn character(self, byte: u8) -> Option<char> {
        match (self, byte) {
            (Self::Win1252, 0x80..0xa0) => Some(WIN1252[usize::from(byte - 0x80)]).filter(|c| *c != '\0'),
            _ => Some(char::from(byte)),
        }
    }

    fn byte(self, character: char) -> Option<u8> {
        u8::try_from(character).into_iter().chain(0x80..0xa0).find(|byte| self.character(*byte) == Some(character))
    }

    /// Appends `bytes` as UTF-8. An unassigned byte is kept, so that the reader finds it and names its line.
    pub(super) fn decode(self, bytes: &[u8], out: &mut Vec<u8>) {
        if self == Self::Utf8 || bytes.is_ascii() {
            return out.extend_from_slice(bytes);
        }
        for &byte in bytes {
            match self.character(byte) {
                Some(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
                None => out.push(byte),
            }
        }
    }

    /// Converts the UTF-8 that `out` holds from `start` on.
    pub(super) fn encode(self, out: &mut Vec<u8>, start: usize) -> Result<()> {
        if self == Self::Utf8 || out[start..].is_ascii() {
            return Ok(());
        }
        let utf8 = out.split_off(start);
        for character in String::from_utf8_lossy(&utf8).chars() {
            let missing = || untranslatable(character.encode_utf8(&mut [0; 4]).as_bytes(), Self::Utf8, self);
            out.push(self.byte(character).ok_or_else(missing)?);
        }
        Ok(())
    }
}

fn untranslatable(bytes: &[u8], from: Encoding, to: Encoding) -> Error {
    let (shown, from, to) = (hex(bytes), from.name(), to.name());
    Error::new(
        SqlState::UntranslatableCharacter,
        format!("character with byte sequence {shown} in encoding \"{from}\" has no equivalent in encoding \"{to}\""),
    )
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(" ")
}
