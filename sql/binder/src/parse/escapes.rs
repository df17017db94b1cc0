//! The escapes of `E'…'` strings, and of `U&` strings and names.

use fulmar_types::{Error, Result, SqlState, check_text};

/// `text` is what stands between the quotes, so its own quotes are still doubled or escaped.
pub(super) fn with_backslashes(text: &str) -> Result<String> {
    let (mut rest, mut decoded) = (text.as_bytes(), Decoded::default());
    while let [first, tail @ ..] = rest {
        let (length, digits) = match rest {
            [b'\\', b'u', ..] => (6, 4),
            [b'\\', b'U', ..] => (10, 8),
            _ => (0, 0),
        };
        if digits > 0 {
            let (point, found) = number(&rest[2..], 16, digits);
            if found < digits {
                return Err(Error::new(SqlState::InvalidEscapeSequence, "invalid Unicode escape")
                    .hint("Unicode escapes must be \\uXXXX or \\UXXXXXXXX."));
            }
            decoded.push_code_point(point)?;
            rest = &rest[length..];
            continue;
        }
        let (byte, length) = match (first, tail) {
            (b'\\', [b'x', digit, ..]) if digit.is_ascii_hexdigit() => {
                let (byte, digits) = number(&tail[1..], 16, 2);
                (byte as u8, 2 + digits)
            }
            (b'\\', [b'0'..=b'7', ..]) => {
                let (byte, digits) = number(tail, 8, 3);
                (byte as u8, 1 + digits)
            }
            (b'\\', [letter, ..]) => {
                (b"btnvfr".iter().zip(8..).find(|(of, _)| *of == letter).map_or(*letter, |f| f.1), 2)
            }
            (b'\'', [b'\'', ..]) => (b'\'', 2),
            _ => (*first, 1),
        };
        decoded.push(byte)?;
        rest = &rest[length..];
    }
    decoded.finish()
}

/// `escape` is ASCII.
pub(super) fn with_unicode(text: &str, escape: char) -> Result<String> {
    let (mut rest, escape, mut decoded) = (text.as_bytes(), escape as u8, Decoded::default());
    while let [first, tail @ ..] = rest {
        if *first != escape || tail.first() == Some(&escape) {
            decoded.push(*first)?;
            rest = &tail[usize::from(*first == escape)..];
            continue;
        }
        let (tail, digits) = tail.strip_prefix(b"+").map_or((tail, 4), |tail| (tail, 6));
        let (point, found) = number(tail, 16, digits);
        if found < digits {
            return Err(invalid("escape").hint("Unicode escapes must be \\XXXX or \\+XXXXXX."));
        }
        decoded.push_code_point(point)?;
        rest = &tail[digits..];
    }
    decoded.finish()
}

/// The value and the count of the leading digits, of which it reads at most `limit`.
fn number(text: &[u8], radix: u32, limit: usize) -> (u32, usize) {
    let digits = text.iter().take(limit).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1))
}

fn invalid(what: &str) -> Error {
    Error::new(SqlState::SyntaxError, format!("invalid Unicode {what}"))
}

#[derive(Default)]
struct Decoded {
    bytes: Vec<u8>,
    /// The first half of a UTF-16 pair, which the second must follow at once.
    high_surrogate: Option<u32>,
}

impl Decoded {
    fn check_paired(&self) -> Result<()> {
        if self.high_surrogate.is_some() { Err(invalid("surrogate pair")) } else { Ok(()) }
    }

    fn push(&mut self, byte: u8) -> Result<()> {
        self.bytes.push(byte);
        self.check_paired()
    }

    fn push_code_point(&mut self, point: u32) -> Result<()> {
        let point = match (self.high_surrogate.take(), point) {
            (None, 0xd800..0xdc00) => {
                self.high_surrogate = Some(point);
                return Ok(());
            }
            (Some(high), 0xdc00..0xe000) => 0x10000 + ((high & 0x3ff) << 10 | (point & 0x3ff)),
            (Some(_), _) | (None, 0xdc00..0xe000) => return Err(invalid("surrogate pair")),
            (None, _) => point,
        };
        let character = char::from_u32(point).filter(|_| point != 0).ok_or_else(|| invalid("escape value"))?;
        self.bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        Ok(())
    }

    fn finish(self) -> Result<String> {
        self.check_paired()?;
        check_text(&self.bytes).map(String::from)
    }
}
