//! Unicode's normal forms and escapes, and conversions to and from other encodings.

use fulmar_types::{Error, Result, SqlState, check_text};
use unicode_normalization::UnicodeNormalization;

use crate::errors::{check_length, invalid_parameter};
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "normalize(text, text = 'NFC') -> text", |text: &str, form: &str| {
        check_length(normalized(text, form)?.map(char::len_utf8).sum())?;
        normalized(text, form)?.collect::<String>()
    });
    scalar!(r, "is_normalized(text, text = 'NFC') -> bool", |text: &str, form: &str| {
        normalized(text, form)?.eq(text.chars())
    });
    scalar!(r, "unistr(text) -> text", |text: &str| unescape(text));

    scalar!(r, "convert_to(text, name) -> bytea", |text: &str, to: &str| Encoding::named(to)?.encode(text));
    scalar!(r, "convert_from(bytea, name) -> text", |bytes: &[u8], from: &str| Encoding::named(from)?.decode(bytes));
    scalar!(r, "convert(bytea, name, name) -> bytea", |bytes: &[u8], from: &str, to: &str| {
        Encoding::named(to)?.encode(&Encoding::named(from)?.decode(bytes)?)
    });
    scalar!(r, "length(bytea, name) -> int4", |bytes: &[u8], encoding: &str| {
        Encoding::named(encoding)?.decode(bytes)?.chars().count()
    });
}

fn normalized<'a>(text: &'a str, form: &str) -> Result<Box<dyn Iterator<Item = char> + 'a>> {
    Ok(match form.to_ascii_uppercase().as_str() {
        "NFC" => Box::new(text.nfc()),
        "NFD" => Box::new(text.nfd()),
        "NFKC" => Box::new(text.nfkc()),
        "NFKD" => Box::new(text.nfkd()),
        _ => return Err(invalid_parameter(format!("invalid normalization form: {form}"))),
    })
}

/// Reads `\XXXX`, `\+XXXXXX`, `\uXXXX`, `\UXXXXXXXX` and `\\`.
fn unescape(mut text: &str) -> Result<String> {
    let mut units = Vec::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (start, digits) = match escape.bytes().next() {
            Some(b'\\') => {
                units.push(b'\\'.into());
                text = &escape[1..];
                continue;
            }
            Some(b'+') => (1, 6),
            Some(b'u') => (1, 4),
            Some(b'U') => (1, 8),
            _ => (0, 4),
        };
        let hex = escape.get(start..start + digits).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let code = hex.and_then(|hex| u32::from_str_radix(hex, 16).ok());
        match code.ok_or_else(|| Error::new(SqlState::SyntaxError, "invalid Unicode escape"))? {
            code @ 1..=0xffff => units.push(code as u16),
            code => match char::from_u32(code).filter(|_| code > 0) {
                Some(character) => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
                None => return Err(invalid_parameter(format!("invalid Unicode code point: {code:04X}"))),
            },
        }
        text = &escape[start + digits..];
    }
    let escaped = String::from_utf16(&units);
    Ok(escaped.map_err(|_| Error::new(SqlState::SyntaxError, "invalid Unicode surrogate pair"))? + text)
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Latin1,
}

impl Encoding {
    fn named(name: &str) -> Result<Self> {
        const OTHERS: [&str; 10] = ["latin", "iso8859", "win", "euc", "koi8", "sjis", "shiftjis", "big5", "gb", "uhc"];
        let plain: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        match plain.to_ascii_lowercase().as_str() {
            // SQL_ASCII stands for no conversion.
            "utf8" | "unicode" | "sqlascii" => Ok(Self::Utf8),
            "latin1" | "iso88591" => Ok(Self::Latin1),
            other if OTHERS.iter().any(|family| other.starts_with(family)) => {
                Err(Error::unsupported(format!("encoding \"{name}\"")))
            }
            _ => Err(invalid_parameter(format!("invalid encoding name \"{name}\""))),
        }
    }

    fn encode(self, text: &str) -> Result<Vec<u8>> {
        let narrow = |character: char| {
            let message = || format!("character \"{character}\" has no equivalent in encoding \"LATIN1\"");
            u8::try_from(character).map_err(|_| Error::new(SqlState::UntranslatableCharacter, message()))
        };
        match self {
            Self::Utf8 => Ok(text.into()),
            Self::Latin1 => text.chars().map(narrow).collect(),
        }
    }

    fn decode(self, bytes: &[u8]) -> Result<String> {
        match self {
            Self::Utf8 => check_text(bytes).map(String::from),
            Self::Latin1 => {
                check_length(2 * bytes.len())?;
                let text: String = bytes.iter().copied().map(char::from).collect();
                check_text(text.as_bytes())?;
                Ok(text)
            }
        }
    }
}
