//! Cuts text into tokens, by PostgreSQL's lexical rules.
//!
//! There is no token for white space or comments. Every string of characters is a `SingleQuotedString`, and every
//! operator but `*` is a `CustomBinaryOperator`. Words come as they were written.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Word};

use super::escapes::{with_backslashes, with_unicode};
use super::tokens::near;

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub byte: usize,
    /// Counts characters from 1.
    pub position: usize,
}

pub(super) struct Piece {
    pub token: Token,
    pub start: Place,
    pub end: Place,
}

pub(super) struct Lexer<'a> {
    sql: &'a str,
    place: Place,
    /// Up to this byte stand the signs that were cut off an operator's end, each a token of its own.
    signs_end: usize,
}

fn is_operator(character: char) -> bool {
    "+-*/<>=~!@#%^&|`?".contains(character)
}

fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

fn starts_word(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_' || !character.is_ascii()
}

fn continues_word(character: char) -> bool {
    starts_word(character) || character.is_ascii_digit() || character == '$'
}

/// How many bytes at the start of `text` pass `test`.
fn run(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.find(|character| !test(character)).unwrap_or(text.len())
}

fn word(value: String, quote_style: Option<char>) -> Token {
    Token::Word(Word { value, quote_style, keyword: Keyword::NoKeyword })
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a str) -> Self {
        Self { sql, place: Place { byte: 0, position: 1 }, signs_end: 0 }
    }

    pub fn piece(&mut self) -> Result<Option<Piece>> {
        self.skip_blanks()?;
        let (start, Some(first)) = (self.place, self.rest().chars().next()) else { return Ok(None) };
        let token = self.token(first).map_err(|error| error.at(start.position))?;
        Ok(Some(Piece { token, start, end: self.place }))
    }

    fn rest(&self) -> &'a str {
        &self.sql[self.place.byte..]
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest()[..bytes];
        self.place = Place { byte: self.place.byte + bytes, position: self.place.position + taken.chars().count() };
        taken
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            let rest = self.rest();
            let length = match rest.as_bytes() {
                [b'-', b'-', ..] => run(rest, |character| !matches!(character, '\n' | '\r')),
                [b'/', b'*', ..] => {
                    comment_length(rest).ok_or_else(|| near("unterminated /* comment", rest).at(self.place.position))?
                }
                _ => run(rest, is_space),
            };
            if self.take(length).is_empty() {
                return Ok(());
            }
        }
    }

    fn token(&mut self, first: char) -> Result<Token> {
        let rest = self.rest();
        let (length, token) = match rest.as_bytes() {
            [b'\'', ..] => return self.string(0, false).map(Token::SingleQuotedString),
            [b'e' | b'E', b'\'', ..] => return self.string(1, true).map(Token::SingleQuotedString),
            [b'n' | b'N', b'\'', ..] => return self.string(1, false).map(Token::NationalStringLiteral),
            [b'b' | b'B' | b'x' | b'X', b'\'', ..] => return self.string(1, false).map(Token::HexStringLiteral),
            [b'u' | b'U', b'&', b'\'', ..] => {
                let text = self.string(2, false)?;
                return with_unicode(&text, self.escape_character()?).map(Token::SingleQuotedString);
            }
            [b'u' | b'U', b'&', b'"', ..] => {
                let name = self.quoted_name(2)?;
                return Ok(word(with_unicode(&name, self.escape_character()?)?, Some('"')));
            }
            [b'"', ..] => return Ok(word(self.quoted_name(0)?, Some('"'))),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => return self.number(),
            [b'$', ..] => return self.after_dollar(),
            [b':', b':', ..] => (2, Token::DoubleColon),
            [b':', b'=', ..] => (2, Token::Assignment),
            [b':', ..] => (1, Token::Colon),
            [b'(', ..] => (1, Token::LParen),
            [b')', ..] => (1, Token::RParen),
            [b'[', ..] => (1, Token::LBracket),
            [b']', ..] => (1, Token::RBracket),
            [b',', ..] => (1, Token::Comma),
            [b'.', ..] => (1, Token::Period),
            [b';', ..] => (1, Token::SemiColon),
            _ if starts_word(first) => return Ok(word(self.take(run(rest, continues_word)).into(), None)),
            _ if is_operator(first) => return Ok(self.operator()),
            _ => (first.len_utf8(), Token::Char(first)),
        };
        self.take(length);
        Ok(token)
    }

    /// An operator ends where a comment starts. It ends in a sign only if it has a character that standard SQL's
    /// lack: `a<-1` is `a < -1`.
    fn operator(&mut self) -> Token {
        let (rest, mut length) = (self.rest(), 1);
        if self.place.byte >= self.signs_end {
            let continues =
                |tail: &str| tail.starts_with(is_operator) && !tail.starts_with("--") && !tail.starts_with("/*");
            while continues(&rest[length..]) {
                length += 1;
            }
            if !rest[..length].contains(|character| "~!@#%^&|`?".contains(character)) {
                self.signs_end = self.place.byte + length;
                length = rest[..length].trim_end_matches(['+', '-']).len().max(1);
            }
        }
        match self.take(length) {
            "*" => Token::Mul,
            "=>" => Token::RArrow,
            "!=" => Token::CustomBinaryOperator("<>".into()),
            symbol => Token::CustomBinaryOperator(symbol.into()),
        }
    }

    fn number(&mut self) -> Result<Token> {
        let rest = self.rest();
        let length = number_length(rest.as_bytes());
        if rest[length..].starts_with(starts_word) {
            let junk = &rest[..length + run(&rest[length..], continues_word)];
            return Err(near("trailing junk after numeric literal", junk));
        }
        Ok(Token::Number(self.take(length).into(), false))
    }

    /// A parameter, or a string between two tags.
    fn after_dollar(&mut self) -> Result<Token> {
        let rest = self.rest();
        let digits = run(&rest[1..], |character| character.is_ascii_digit());
        let tag = 1 + run(&rest[1..], |character| character != '$' && continues_word(character));
        if digits > 0 && tag > 1 + digits {
            return Err(near("trailing junk after parameter", &rest[..tag]));
        } else if digits > 0 {
            return Ok(Token::Placeholder(self.take(tag).into()));
        } else if !rest[tag..].starts_with('$') {
            self.take(1);
            return Ok(Token::Char('$'));
        }
        let (tag, body) = rest.split_at(tag + 1);
        let length = body.find(tag).ok_or_else(|| near("unterminated dollar-quoted string", rest))?;
        self.take(length + 2 * tag.len());
        Ok(Token::SingleQuotedString(body[..length].into()))
    }

    /// A string goes on in the next quotes, if a line ends between them.
    fn string(&mut self, prefix: usize, has_escapes: bool) -> Result<String> {
        let (whole, mut text, mut gap) = (self.rest(), String::new(), Some(prefix));
        while let Some(length) = gap {
            self.take(length);
            let inside = self.quoted(b'\'', has_escapes).ok_or_else(|| near("unterminated quoted string", whole))?;
            text.push_str(inside);
            gap = gap_to_continuation(self.rest());
        }
        match () {
            () if has_escapes => with_backslashes(&text),
            () if text.contains('\'') => Ok(text.replace("''", "'")),
            () => Ok(text),
        }
    }

    fn quoted_name(&mut self, prefix: usize) -> Result<String> {
        let whole = self.rest();
        self.take(prefix);
        match self.quoted(b'"', false) {
            None => Err(near("unterminated quoted identifier", whole)),
            Some("") => Err(near("zero-length delimited identifier", "\"\"")),
            Some(name) => Ok(name.replace("\"\"", "\"")),
        }
    }

    /// What stands between the quote that comes next and its partner.
    fn quoted(&mut self, quote: u8, has_escapes: bool) -> Option<&'a str> {
        let (bytes, mut end) = (self.rest().as_bytes(), 1);
        loop {
            end += match *bytes.get(end)? {
                b'\\' if has_escapes => 2,
                byte if byte != quote => 1,
                _ if bytes.get(end + 1) == Some(&quote) => 2,
                _ => return Some(&self.take(end + 1)[1..end]),
            };
        }
    }

    /// The one that `UESCAPE` names, or else the backslash.
    fn escape_character(&mut self) -> Result<char> {
        let before = self.place;
        self.skip_blanks()?;
        if !self.take(run(self.rest(), continues_word)).eq_ignore_ascii_case("uescape") {
            self.place = before;
            return Ok('\\');
        }
        self.skip_blanks()?;
        let position = self.place.position;
        let error = |message| Error::new(SqlState::SyntaxError, message).at(position);
        if !self.rest().starts_with('\'') {
            return Err(error("UESCAPE must be followed by a simple string literal"));
        }
        match self.string(0, false)?.as_bytes() {
            &[only] if !only.is_ascii_hexdigit() && !b"+'\"".contains(&only) && !is_space(only.into()) => {
                Ok(only.into())
            }
            _ => Err(error("invalid Unicode escape character")),
        }
    }
}

/// Comments nest.
fn comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut length) = (1, 2);
    while depth > 0 {
        (depth, length) = match text.as_bytes().get(length..length + 2)? {
            b"/*" => (depth + 1, length + 2),
            b"*/" => (depth - 1, length + 2),
            _ => (depth, length + 1),
        };
    }
    Some(length)
}

fn gap_to_continuation(text: &str) -> Option<usize> {
    let mut rest = text.trim_start_matches(is_space);
    while rest.starts_with("--") {
        rest = rest.trim_start_matches(|character| !matches!(character, '\n' | '\r')).trim_start_matches(is_space);
    }
    let gap = &text[..text.len() - rest.len()];
    (rest.starts_with('\'') && gap.contains(['\n', '\r'])).then_some(gap.len())
}

/// Of the longest number at the start of `text`. An underscore may stand before any digit but a number's first.
fn number_length(text: &[u8]) -> usize {
    let is_digit = |at: usize, radix| text.get(at).is_some_and(|&byte| char::from(byte).is_digit(radix));
    let more_digits = |mut end: usize, radix| loop {
        match () {
            () if is_digit(end, radix) => end += 1,
            () if text.get(end) == Some(&b'_') && is_digit(end + 1, radix) => end += 2,
            () => return end,
        }
    };
    let decimals = |start: usize| if is_digit(start, 10) { more_digits(start, 10) } else { start };
    let radix = match text {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    if radix != 10 {
        return Some(more_digits(2, radix)).filter(|&end| end > 2).unwrap_or(1);
    }
    let mut end = decimals(0);
    if text.get(end) == Some(&b'.') {
        end = decimals(end + 1);
    }
    match text[end..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => decimals(end + 2),
        [b'e' | b'E', b'0'..=b'9', ..] => decimals(end + 1),
        _ => end,
    }
}
