//! How a lexeme is quoted in the text of a vector or a query.

use std::fmt::{self, Write};

use super::{MAX_LEXEME_BYTES, too_large};
use crate::{Error, Result, SqlState};

pub(super) struct Scanner<'a> {
    pub whole: &'a str,
    pub rest: &'a str,
    type_name: &'static str,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, type_name: &'static str) -> Self {
        Self { whole: text, rest: text, type_name }
    }

    pub fn error(&self, problem: &str) -> Error {
        Error::new(SqlState::SyntaxError, format!("{problem} in {}: \"{}\"", self.type_name, self.whole))
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn take(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let next = self.peek().filter(|&next| wanted(next))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        self.take(|next| next == wanted).is_some()
    }

    /// Says whether anything follows.
    pub fn skip_space(&mut self) -> bool {
        self.rest = self.rest.trim_start_matches(is_space);
        !self.rest.is_empty()
    }

    /// Saturates.
    pub fn number(&mut self) -> Option<u32> {
        let digits = std::iter::from_fn(|| self.take(|c| c.is_ascii_digit())?.to_digit(10));
        digits.reduce(|sum, digit| sum.saturating_mul(10).saturating_add(digit))
    }

    /// From 3 for `A` down to 0 for `D`.
    pub fn weight(&mut self) -> Option<u8> {
        self.take(|c| matches!(c, 'a'..='d' | 'A'..='D')).map(|letter| b'd' - letter.to_ascii_lowercase() as u8)
    }

    /// In quotes, or else up to a space, a colon or one of `stops`.
    pub fn lexeme(&mut self, stops: &str) -> Result<String> {
        let is_quoted = self.eat('\'');
        let mut lexeme = String::new();
        loop {
            let is_part = |c| is_quoted || !(is_space(c) || stops.contains(c) || (c == ':' && !lexeme.is_empty()));
            match self.take(is_part) {
                Some('\\') => lexeme.push(self.take(|_| true).ok_or_else(|| {
                    Error::new(SqlState::SyntaxError, format!("there is no escaped character: \"{}\"", self.whole))
                })?),
                Some('\'') if is_quoted && !self.eat('\'') => break,
                Some(next) => lexeme.push(next),
                None if is_quoted => return Err(self.error("syntax error")),
                None => break,
            }
        }
        if lexeme.is_empty() { Err(self.error("syntax error")) } else { Ok(lexeme) }
    }
}

pub(super) fn is_space(c: char) -> bool {
    u8::try_from(c).is_ok_and(crate::text_io::is_space)
}

pub(super) fn check_length(lexeme: &str) -> Result<()> {
    match lexeme.len() {
        ..=MAX_LEXEME_BYTES => Ok(()),
        length => Err(too_large(format!("word is too long ({length} bytes, max {MAX_LEXEME_BYTES} bytes)"))),
    }
}

pub(super) fn write_quoted(lexeme: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_char('\'')?;
    for c in lexeme.chars() {
        if matches!(c, '\'' | '\\') {
            f.write_char(c)?;
        }
        f.write_char(c)?;
    }
    f.write_char('\'')
}
