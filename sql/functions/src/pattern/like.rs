//! LIKE, compiled to the runs between its `%`s. Each run takes its leftmost place, so nothing backtracks.

use fulmar_types::{Clue, Error, Result, SqlState};
use memchr::memmem::Finder;

use super::lower;

/// Stands for `_` in a run. No UTF-8 text holds this byte.
const ANY_CHAR: u8 = 0xFF;

pub(crate) struct Like {
    head: Run,
    middle: Vec<(Run, Finder<'static>)>,
    /// `None` if the pattern has no `%`.
    tail: Option<Run>,
    fold_case: bool,
}

struct Run {
    bytes: Vec<u8>,
    /// How many bytes come before the first `_`.
    literal_len: usize,
}

impl Like {
    pub fn new(pattern: &str, fold_case: bool) -> Result<Self> {
        let folded = fold_case.then(|| lower(pattern));
        let mut bytes = folded.as_deref().unwrap_or(pattern).bytes();
        let (mut runs, mut run) = (Vec::new(), Vec::new());
        while let Some(byte) = bytes.next() {
            match byte {
                b'%' => runs.push(Run::new(std::mem::take(&mut run))),
                b'_' => run.push(ANY_CHAR),
                b'\\' => run.push(bytes.next().ok_or_else(|| {
                    Error::new(SqlState::InvalidEscapeSequence, "LIKE pattern must not end with escape character")
                })?),
                _ => run.push(byte),
            }
        }
        let (mut runs, last) = (runs.into_iter(), Run::new(run));
        let Some(head) = runs.next() else {
            return Ok(Self { head: last, middle: Vec::new(), tail: None, fold_case });
        };
        let searchable = |run: Run| {
            let finder = Finder::new(&run.bytes[..run.literal_len]).into_owned();
            (run, finder)
        };
        let middle = runs.filter(|run| !run.bytes.is_empty()).map(searchable).collect();
        Ok(Self { head, middle, tail: Some(last), fold_case })
    }

    /// What every match starts with.
    pub fn prefix(&self) -> Option<String> {
        let literal = &self.head.bytes[..self.head.literal_len];
        (!self.fold_case && !literal.is_empty()).then(|| String::from_utf8_lossy(literal).into_owned())
    }

    /// Its longest literal.
    pub fn clue(&self) -> Option<Clue> {
        let runs = [&self.head].into_iter().chain(self.middle.iter().map(|(run, _)| run)).chain(&self.tail);
        let literals = runs.clone().flat_map(|run| run.bytes.split(|&byte| byte == ANY_CHAR));
        let literal = literals.max_by_key(|literal| literal.len()).filter(|_| !self.fold_case)?;
        let is_prefix = literal == &self.head.bytes[..self.head.literal_len];
        let is_alone = runs.map(|run| run.bytes.len()).sum::<usize>() == literal.len();
        let is_enough = is_alone && self.tail.as_ref().is_some_and(|tail| tail.bytes.is_empty());
        (!literal.is_empty()).then(|| Clue::required(literal, is_prefix, is_enough))
    }

    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        if self.fold_case {
            return self.matches_exactly(lower(&String::from_utf8_lossy(text)).as_bytes());
        }
        self.matches_exactly(text)
    }

    fn matches_exactly(&self, text: &[u8]) -> bool {
        let Some(rest) = self.head.strip_prefix(text) else { return false };
        let Some(tail) = &self.tail else { return rest.is_empty() };
        let Some(rest) = tail.strip_suffix(rest) else { return false };
        self.middle.iter().try_fold(rest, |rest, (run, finder)| run.strip_first(finder, rest)).is_some()
    }
}

fn starts_char(byte: &u8) -> bool {
    byte & 0xC0 != 0x80
}

fn skip_char(text: &[u8]) -> Option<&[u8]> {
    let rest = text.get(1..)?;
    Some(&rest[rest.iter().position(starts_char).unwrap_or(rest.len())..])
}

impl Run {
    fn new(bytes: Vec<u8>) -> Self {
        Self { literal_len: memchr::memchr(ANY_CHAR, &bytes).unwrap_or(bytes.len()), bytes }
    }

    // Runs are short and most differ from the text at once, which a call to `memcmp` would not repay.
    #[inline]
    fn strip_prefix<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.bytes.iter().try_fold(text, |rest, &byte| match rest {
            [first, rest @ ..] if *first == byte => Some(rest),
            _ if byte == ANY_CHAR => skip_char(rest),
            _ => None,
        })
    }

    #[inline]
    fn strip_suffix<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.bytes.iter().try_rfold(text, |rest, &byte| match rest {
            [rest @ .., last] if *last == byte => Some(rest),
            _ if byte == ANY_CHAR => Some(&rest[..rest.iter().rposition(starts_char)?]),
            _ => None,
        })
    }

    /// What follows the run's first occurrence.
    #[inline]
    fn strip_first<'a>(&self, finder: &Finder<'_>, mut text: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            text = &text[finder.find(text)?..];
            if self.literal_len == self.bytes.len() {
                return Some(&text[self.literal_len..]);
            }
            if let Some(rest) = self.strip_prefix(text) {
                return Some(rest);
            }
            text = skip_char(text)?;
        }
    }
}

/// The character of an ESCAPE clause; `None` turns escaping off.
pub(super) fn escape_char(escape: &str) -> Result<Option<char>> {
    let mut chars = escape.chars();
    match (chars.next(), chars.next()) {
        (first, None) => Ok(first),
        _ => Err(Error::new(SqlState::InvalidEscapeSequence, "invalid escape string")
            .hint("Escape string must be empty or one character.")),
    }
}

/// Rewrites a pattern so that its escape character is the backslash.
pub(crate) fn like_escape(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_char(escape)?;
    let mut rewritten = String::with_capacity(pattern.len());
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        if Some(c) == escape {
            rewritten.push('\\');
            rewritten.extend(chars.next());
        } else if c == '\\' {
            rewritten.push_str("\\\\");
        } else {
            rewritten.push(c);
        }
    }
    Ok(rewritten)
}
