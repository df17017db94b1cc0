//! Cuts text into the tokens of PostgreSQL's default parser.
//!
//! At each place the longer readings are tried first: a host before a file name, and that before a word. A reading that
//! fails may have looked far ahead, so such looks share a budget that keeps the whole linear in the text.

use std::borrow::Cow;

use unicode_normalization::char::is_combining_mark;

use super::MAX_LEXEME_BYTES;

/// Numbered as `ts_token_type` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TokenKind {
    AsciiWord = 1,
    Word,
    NumWord,
    Email,
    Url,
    Host,
    Scientific,
    Version,
    NumPart,
    Part,
    AsciiPart,
    Blank,
    Tag,
    Protocol,
    NumHyphenated,
    AsciiHyphenated,
    Hyphenated,
    UrlPath,
    File,
    Float,
    Int,
    Unsigned,
    Entity,
}

use TokenKind as K;

impl TokenKind {
    /// Whether the `simple` configuration makes a lexeme of it.
    pub fn is_indexed(self) -> bool {
        !matches!(self, K::Blank | K::Tag | K::Protocol | K::Entity)
    }

    /// Whether its parts follow as tokens of their own.
    pub fn is_compound(self) -> bool {
        matches!(self, K::Url | K::NumHyphenated | K::AsciiHyphenated | K::Hyphenated)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
}

impl<'a> Token<'a> {
    pub fn lexeme(self) -> Option<Cow<'a, str>> {
        if !self.kind.is_indexed() || self.text.len() > MAX_LEXEME_BYTES {
            None
        } else if self.text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
            Some(self.text.into())
        } else {
            let lower: String = self.text.chars().map(|c| c.to_lowercase().next().unwrap_or(c)).collect();
            (lower.len() <= MAX_LEXEME_BYTES).then_some(lower.into())
        }
    }
}

pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    Tokens { text, at: 0, mode: Mode::Plain, in_script: false, budget: 4096 + 32 * text.len() }
}

/// What the `simple` configuration makes of `text`, one for each position.
pub fn lexemes(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    tokens(text).filter_map(Token::lexeme)
}

#[derive(Clone, Copy)]
enum Mode {
    Plain,
    /// After a hyphenated word, whose parts come next.
    Parts,
    /// After a URL, whose host and path end here.
    Host(usize, usize),
    Path(usize),
}

struct Tokens<'a> {
    text: &'a str,
    at: usize,
    mode: Mode,
    /// Inside `<script>` and `<style>`, all but tags is blank.
    in_script: bool,
    /// Bytes that failed readings may still look at.
    budget: usize,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let start = self.at;
        let first = self.text[start..].chars().next()?;
        let (kind, end) = match std::mem::replace(&mut self.mode, Mode::Plain) {
            Mode::Host(end, path_end) => {
                self.mode = Mode::Path(path_end);
                (K::Host, end)
            }
            Mode::Path(end) => (K::UrlPath, end),
            Mode::Parts if let Some(part) = self.part(start) => {
                self.mode = Mode::Parts;
                part
            }
            Mode::Parts | Mode::Plain => {
                self.token(start, first).unwrap_or_else(|| self.blank(start + first.len_utf8()))
            }
        };
        if !kind.is_compound() {
            self.at = end;
        }
        Some(Token { kind, text: &self.text[start..end] })
    }
}

type Reading = Option<(TokenKind, usize)>;

fn is_letter(c: char) -> bool {
    c.is_alphabetic() || (!c.is_ascii() && c.is_numeric() && !matches!(c, '²' | '³' | '¹' | '¼'..='¾'))
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl Tokens<'_> {
    /// Zero past the end.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn run(&self, start: usize, wanted: impl Fn(u8) -> bool) -> usize {
        start + self.text.as_bytes()[start..].iter().take_while(|&&byte| wanted(byte)).count()
    }

    fn run_of_chars(&self, start: usize, wanted: impl Fn(char) -> bool) -> usize {
        self.text.len() - self.text[start..].trim_start_matches(wanted).len()
    }

    /// The end of the digits after `at`, if there are any.
    fn digits_after(&self, at: usize) -> Option<usize> {
        self.byte(at + 1).is_ascii_digit().then(|| self.run(at + 1, |byte| byte.is_ascii_digit()))
    }

    fn spend(&mut self, bytes: usize) {
        self.budget = self.budget.saturating_sub(bytes);
    }

    fn blank(&self, from: usize) -> (TokenKind, usize) {
        let starts_token = |c: char| matches!(c, '-' | '+' | '&' | '/' | '0'..='9') || is_letter(c);
        (K::Blank, self.run_of_chars(from, |c| c != '<' && (self.in_script || !starts_token(c))))
    }

    fn token(&mut self, start: usize, first: char) -> Reading {
        match first {
            '<' => self.tag(start).map(|end| (K::Tag, end)),
            _ if self.in_script => None,
            '-' | '+' => self.number(self.digits_after(start)?, true),
            '&' => self.entity(start + 1).map(|end| (K::Entity, end)),
            '~' | '/' | '.' => self.file(start, true),
            '0'..='9' => {
                let end = self.run(start, |byte| byte.is_ascii_digit());
                let scientific = self.exponent(end).map(|end| (K::Scientific, end));
                scientific.or_else(|| self.address(start)).or_else(|| match self.word(start) {
                    (K::Unsigned, _) if self.byte(end) == b'/' => self.file(end, false).or(Some((K::Unsigned, end))),
                    (K::Unsigned, _) => self.number(end, false),
                    word => self.after_word(word),
                })
            }
            _ if is_letter(first) => self.address(start).or_else(|| self.after_word(self.word(start))),
            _ => None,
        }
    }

    /// A run of letters and digits.
    fn word(&self, start: usize) -> (TokenKind, usize) {
        let end =
            self.run_of_chars(start, |c| c.is_ascii_digit() || is_letter(c) || (!c.is_ascii() && is_combining_mark(c)));
        let word = &self.text[start..end];
        let kind = match word.bytes().filter(u8::is_ascii_digit).count() {
            digits if digits == word.len() => K::Unsigned,
            0 if word.is_ascii() => K::AsciiWord,
            0 => K::Word,
            _ => K::NumWord,
        };
        (kind, end)
    }

    fn after_word(&mut self, (kind, end): (TokenKind, usize)) -> Reading {
        let longer = match (self.byte(end), kind) {
            (b'-', _) => self.hyphenated(kind, end),
            (b'.' | b'/', K::AsciiWord | K::NumWord) => self.file(end, false),
            (b'@', K::NumWord) => self.email(end),
            (b':', K::AsciiWord) if self.text[end..].starts_with("://") => Some((K::Protocol, end + 3)),
            _ => None,
        };
        longer.or(Some((kind, end)))
    }

    fn hyphenated(&mut self, mut widest: TokenKind, first_end: usize) -> Reading {
        let mut end = first_end;
        while self.byte(end) == b'-'
            && let (kind @ (K::AsciiWord | K::Word | K::NumWord), next) = self.word(end + 1)
        {
            (widest, end) = (widest.max(kind), next);
        }
        if end == first_end {
            return None;
        }
        self.mode = Mode::Parts;
        Some(match widest {
            K::AsciiWord => (K::AsciiHyphenated, end),
            K::Word => (K::Hyphenated, end),
            _ => (K::NumHyphenated, end),
        })
    }

    fn part(&self, start: usize) -> Reading {
        match self.word(start) {
            (K::AsciiWord, end) => Some((K::AsciiPart, end)),
            (K::Word, end) => Some((K::Part, end)),
            (K::NumWord, end) => Some((K::NumPart, end)),
            _ => (self.byte(start) == b'-' && self.word(start + 1).1 > start + 1).then_some((K::Blank, start + 1)),
        }
    }

    /// What follows the whole part of a number, which ends at `end`.
    fn number(&self, end: usize, is_signed: bool) -> Reading {
        let fraction = |end: usize| self.digits_after(end).filter(|_| self.byte(end) == b'.');
        let (kind, end) = match std::iter::successors(fraction(end), |&end| fraction(end)).enumerate().last() {
            None => (if is_signed { K::Int } else { K::Unsigned }, end),
            Some((0, end)) => (K::Float, end),
            Some(_) if is_signed => return Some((K::Blank, self.at + 1)),
            Some((_, end)) => return Some((K::Version, end)),
        };
        Some(self.exponent(end).map_or((kind, end), |end| (K::Scientific, end)))
    }

    fn exponent(&self, at: usize) -> Option<usize> {
        let is_signed = matches!(self.byte(at + 1), b'+' | b'-');
        matches!(self.byte(at), b'e' | b'E').then(|| self.digits_after(at + usize::from(is_signed)))?
    }

    /// Follows labels joined by `.`, `-` and `_`. Gives the end of the longest host, with its port, and of the labels.
    fn labels(&mut self, start: usize) -> (Option<usize>, usize) {
        let (mut host, mut label) = (None, start);
        while self.budget > 0 {
            let end = self.run(label, |byte| byte.is_ascii_alphanumeric());
            let is_domain = label > start && self.byte(label - 1) == b'.' && end >= label + 2;
            if is_domain && self.run(label, |byte| byte.is_ascii_alphabetic()) == end {
                host = Some(self.digits_after(end).filter(|_| self.byte(end) == b':').unwrap_or(end));
            }
            if end == label
                || !matches!(self.byte(end), b'.' | b'-' | b'_')
                || !self.byte(end + 1).is_ascii_alphanumeric()
            {
                self.spend(end - start);
                return (host, end);
            }
            label = end + 1;
        }
        (None, start)
    }

    /// A host, URL or e-mail address.
    fn address(&mut self, start: usize) -> Reading {
        let (host, end) = self.labels(start);
        if let Some(email) = self.email(end) {
            return Some(email);
        }
        let host = host?;
        let is_url_byte = |byte: u8| byte.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&byte);
        if self.byte(host) != b'/' || !is_url_byte(self.byte(host + 1)) {
            return Some((K::Host, host));
        }
        let end = self.run(host, is_url_byte);
        self.mode = Mode::Host(host, end);
        Some((K::Url, end))
    }

    fn email(&mut self, at: usize) -> Reading {
        if self.byte(at) != b'@' {
            return None;
        }
        let (host, end) = self.labels(at + 1);
        let starts_another = self.byte(end) == b'@' && self.labels(end + 1).0.is_some();
        host.filter(|_| !starts_another).map(|end| (K::Email, end))
    }

    /// The longest path that goes on from the `/`, `.` or `~` at `start`. A name comes before that, unless `is_first`.
    fn file(&mut self, start: usize, is_first: bool) -> Reading {
        let (mut at, mut end) = (start, None);
        let mut follows_name = !is_first;
        if self.budget == 0 {
            return None;
        }
        loop {
            let (mark, next) = (self.byte(at), self.byte(at + 1));
            if is_name_byte(next) && (mark != b'.' || at > start || follows_name) {
                at = self.run(at + 1, |byte| is_name_byte(byte) || byte == b'-');
                (end, follows_name) = (Some(at), true);
                if matches!(self.byte(at), b'.' | b'/') {
                    continue;
                }
                break;
            }
            match (mark, next) {
                (b'.', _) if follows_name => break,
                (b'/', b'.' | b'~') | (b'.' | b'~', b'/') => at += 1,
                (b'.', b'.') if matches!(self.byte(at + 2), 0 | b'/' | b' ' | b'\t'..=b'\r') => {
                    at += 2;
                    end = Some(at);
                    if self.byte(at) != b'/' {
                        break;
                    }
                }
                _ => break,
            }
            follows_name = false;
        }
        self.spend(at - start);
        end.map(|end| (K::File, end))
    }

    fn xml_name(&self, start: usize) -> Option<usize> {
        let first = self.byte(start);
        (first.is_ascii_alphabetic() || first == b':' || first == b'_')
            .then(|| self.run_of_chars(start, |c| c.is_alphanumeric() || matches!(c, ':' | '_' | '.' | '-')))
    }

    fn entity(&self, start: usize) -> Option<usize> {
        let end = match (self.byte(start), self.byte(start + 1)) {
            (b'#', b'x' | b'X') => {
                Some(self.run(start + 2, |byte| byte.is_ascii_hexdigit())).filter(|&end| end > start + 2)
            }
            (b'#', _) => self.digits_after(start),
            _ => self.xml_name(start),
        };
        end.filter(|&end| self.byte(end) == b';').map(|end| end + 1)
    }

    fn tag(&mut self, start: usize) -> Option<usize> {
        let rest = self.text.as_bytes().get(start + 1..).filter(|_| self.budget > 0)?;
        let mut at = match rest {
            [b'!', b'-', b'-', comment @ ..] => {
                let length = memchr::memmem::find(comment, b"-->");
                self.spend(length.unwrap_or(comment.len()));
                return length.map(|length| start + 4 + length + 3);
            }
            [b'!', b'd' | b'D', ..] | [b'?', b'x', ..] => start + 3,
            _ => {
                let is_closing = matches!(rest, [b'/', b'a'..=b'z' | b'A'..=b'Z', ..]);
                let name = start + 1 + usize::from(is_closing);
                let end = self.xml_name(name)?;
                match self.byte(end) {
                    b'/' => return (self.byte(end + 1) == b'>').then_some(end + 2),
                    b'>' | b' ' | b'\t'..=b'\r' => {}
                    _ => return None,
                }
                if ["script", "style"].iter().any(|hidden| self.text[name..end].eq_ignore_ascii_case(hidden)) {
                    self.in_script = !is_closing;
                }
                end
            }
        };
        let mut quote = None;
        loop {
            match (self.byte(at), quote) {
                (0, _) => break,
                (b'\\', Some(_)) => at += 1,
                (byte, Some(open)) => quote = quote.filter(|_| byte != open),
                (b'>', None) => return Some(at + 1),
                (byte @ (b'\'' | b'"'), None) => quote = Some(byte),
                (byte, None) if is_name_byte(byte) || b"=-#/:.&?%~ \t\n\x0b\x0c\r".contains(&byte) => {}
                _ => break,
            }
            at += 1;
        }
        self.spend(at - start);
        None
    }
}
