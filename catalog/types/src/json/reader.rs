//! JSON text as a stream of events.
//!
//! Not `serde_json`: numbers keep their digits, `json` keeps lone surrogates and each part's own text, and errors say
//! what PostgreSQL's do.

use std::borrow::Cow;
use std::collections::HashSet;

use smallvec::SmallVec;

use super::{MAX_DEPTH, too_deep};
use crate::{Error, Result, SqlState};

/// Strings and keys are as written, without their quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(&'a str),
    Key(&'a str),
    Array,
    Object,
    End,
}

#[derive(Clone, Copy)]
enum Lexeme<'a> {
    Scalar(Event<'a>),
    Mark(u8),
    EndOfText,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expect {
    Value,
    FirstChild,
    Separator,
    Colon,
}

pub(super) struct Reader<'a> {
    text: &'a str,
    /// The bounds of the last lexeme.
    pub start: usize,
    pub end: usize,
    /// The brackets that will close the open containers.
    closers: SmallVec<[u8; 32]>,
    expect: Expect,
}

#[cold]
fn invalid(detail: impl Into<String>) -> Error {
    Error::new(SqlState::InvalidTextRepresentation, "invalid input syntax for type json").detail(detail)
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, start: 0, end: 0, closers: SmallVec::new(), expect: Expect::Value }
    }

    pub fn depth(&self) -> usize {
        self.closers.len()
    }

    pub fn next(&mut self) -> Result<Option<Event<'a>>> {
        let mut lexeme = self.lex()?;
        let closer = self.closers.last().copied();
        let in_object = closer == Some(b'}');
        match (self.expect, lexeme) {
            (Expect::FirstChild | Expect::Separator, Lexeme::Mark(mark)) if Some(mark) == closer => {
                self.closers.pop();
                self.expect = Expect::Separator;
                return Ok(Some(Event::End));
            }
            (Expect::Separator, Lexeme::EndOfText) if closer.is_none() => return Ok(None),
            (Expect::Separator, Lexeme::Mark(b',')) if closer.is_some() => lexeme = self.lex()?,
            (Expect::Separator, _) => {
                return Err(self.expected(match closer {
                    None => "end of input",
                    Some(b'}') => "\",\" or \"}\"",
                    Some(_) => "\",\" or \"]\"",
                }));
            }
            (Expect::Colon, Lexeme::Mark(b':')) => lexeme = self.lex()?,
            (Expect::Colon, _) => return Err(self.expected("\":\"")),
            (Expect::Value | Expect::FirstChild, _) => {}
        }
        if in_object && self.expect != Expect::Colon {
            let Lexeme::Scalar(Event::String(key)) = lexeme else {
                return Err(self.expected(if self.expect == Expect::Separator { "string" } else { "string or \"}\"" }));
            };
            self.expect = Expect::Colon;
            return Ok(Some(Event::Key(key)));
        }
        let (closer, event) = match lexeme {
            Lexeme::Scalar(event) => {
                self.expect = Expect::Separator;
                return Ok(Some(event));
            }
            Lexeme::Mark(b'[') => (b']', Event::Array),
            Lexeme::Mark(b'{') => (b'}', Event::Object),
            _ => return Err(self.expected("JSON value")),
        };
        if self.closers.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        self.closers.push(closer);
        self.expect = Expect::FirstChild;
        Ok(Some(event))
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.end).copied()
    }

    /// Gives how many bytes it passed.
    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let count = self.text.as_bytes()[self.end..].iter().take_while(|&&byte| wanted(byte)).count();
        self.end += count;
        count
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| any_of.contains(&byte));
        self.end += usize::from(found);
        found
    }

    fn lex(&mut self) -> Result<Lexeme<'a>> {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.start = self.end;
        Ok(Lexeme::Scalar(match self.peek() {
            None => return Ok(Lexeme::EndOfText),
            Some(mark @ (b'{' | b'}' | b'[' | b']' | b',' | b':')) => {
                self.end += 1;
                return Ok(Lexeme::Mark(mark));
            }
            Some(b'"') => self.string()?,
            Some(b'-' | b'0'..=b'9') => self.number()?,
            Some(_) => {
                if self.skip(is_word_byte) == 0 {
                    self.end += 1;
                }
                match &self.text[self.start..self.end] {
                    "null" => Event::Null,
                    "true" => Event::Bool(true),
                    "false" => Event::Bool(false),
                    _ => return Err(self.bad_token()),
                }
            }
        }))
    }

    fn number(&mut self) -> Result<Event<'a>> {
        let digits = |reader: &mut Self| reader.skip(|byte| byte.is_ascii_digit()) > 0;
        self.eat(b"-");
        let mut is_valid = self.eat(b"0") || digits(self);
        if self.eat(b".") {
            is_valid &= digits(self);
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            is_valid &= digits(self);
        }
        if self.skip(is_word_byte) > 0 || !is_valid {
            return Err(self.bad_token());
        }
        Ok(Event::Number(&self.text[self.start..self.end]))
    }

    fn string(&mut self) -> Result<Event<'a>> {
        self.end += 1;
        loop {
            self.skip(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
            if self.eat(b"\"") {
                return Ok(Event::String(&self.text[self.start + 1..self.end - 1]));
            }
            let is_escape = self.eat(b"\\");
            let Some(next) = self.text[self.end..].chars().next() else { return Err(self.bad_token()) };
            if !is_escape {
                return Err(self.error(format!("Character with value 0x{:02x} must be escaped.", u32::from(next))));
            }
            self.end += next.len_utf8();
            match next {
                '"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' => {}
                'u' if (0..4).all(|_| self.eat(b"0123456789abcdefABCDEF")) => {}
                'u' if self.peek().is_none() => return Err(self.bad_token()),
                'u' => return Err(self.error("\"\\u\" must be followed by four hexadecimal digits.".into())),
                _ => return Err(self.error(format!("Escape sequence \"\\{next}\" is invalid."))),
            }
        }
    }

    #[cold]
    fn bad_token(&self) -> Error {
        self.error(format!("Token \"{}\" is invalid.", &self.text[self.start..self.end]))
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        self.error(match &self.text[self.start..self.end] {
            "" => "The input string ended unexpectedly.".into(),
            found => format!("Expected {what}, but found \"{found}\"."),
        })
    }

    /// With the end of the line so far as context.
    #[cold]
    fn error(&self, detail: String) -> Error {
        const SHOWN_BYTES: usize = 49;
        let (read, rest) = self.text.split_at(self.end);
        let line = read.rsplit('\n').next().unwrap_or(read);
        let cut = line.ceil_char_boundary(line.len().saturating_sub(SHOWN_BYTES));
        let (before, shown) = if cut <= 3 { ("", line) } else { ("...", &line[cut..]) };
        let after = if rest.is_empty() || rest.starts_with(['\n', '\r']) { "" } else { "..." };
        let number = read.matches('\n').count() + 1;
        invalid(detail).context(format!("JSON data, line {number}: {before}{shown}{after}"))
    }
}

/// The text that the inside of a string stands for, once a reader has accepted it.
pub(super) fn unescape(escaped: &str) -> Result<Cow<'_, str>> {
    if memchr::memchr(b'\\', escaped.as_bytes()).is_none() {
        return Ok(escaped.into());
    }
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
    let lone_surrogate = || invalid("Unicode low surrogate must follow a high surrogate.");
    let (mut text, mut rest) = (String::with_capacity(escaped.len()), escaped);
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let (character, length) = match unit(escape) {
            Some(0) => {
                return Err(Error::new(SqlState::UntranslatableCharacter, "unsupported Unicode escape sequence")
                    .detail("\\u0000 cannot be converted to text."));
            }
            Some(first) => {
                let second = escape[5..].strip_prefix('\\').and_then(unit);
                let decoded = char::decode_utf16([first].into_iter().chain(second)).next().and_then(Result::ok);
                let character = decoded.ok_or_else(lone_surrogate)?;
                (character, 6 * character.len_utf16() - 1)
            }
            None => match escape.chars().next().unwrap_or('\\') {
                'b' => ('\x08', 1),
                'f' => ('\x0c', 1),
                'n' => ('\n', 1),
                'r' => ('\r', 1),
                't' => ('\t', 1),
                other => (other, other.len_utf8()),
            },
        };
        text.push(character);
        rest = escape.get(length..).unwrap_or_default();
    }
    Ok((text + rest).into())
}

/// The input function of `json`.
pub fn check_json(text: &str) -> Result<()> {
    let mut reader = Reader::new(text);
    while reader.next()?.is_some() {}
    Ok(())
}

/// Whether no object in `text` has a key twice.
pub fn has_unique_keys(text: &str) -> Result<bool> {
    let (mut reader, mut open) = (Reader::new(text), Vec::new());
    let mut is_unique = true;
    while let Some(event) = reader.next()? {
        match (event, open.last_mut()) {
            (Event::Array | Event::Object, _) => open.push(HashSet::new()),
            (Event::End, _) => drop(open.pop()),
            (Event::Key(key), Some(keys)) => is_unique &= keys.insert(unescape(key)?),
            _ => {}
        }
    }
    Ok(is_unique)
}
