//! `tsvector`: sorted lexemes, each with its positions.
//!
//! The stored bytes sort as PostgreSQL's values do, which is by their size there first. After the version come that
//! size and the number of entries, in four bytes each. An entry is whether it lacks positions, its lexeme, a zero, and
//! then, with all bits inverted, its number of positions and each position above its weight, in two bytes each.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use smallvec::SmallVec;

use super::syntax::{Scanner, check_length, write_quoted};
use super::{Input, MAX_POSITION, VERSION, bad_binary, damaged, lexemes, too_large};
use crate::{Error, Result};

const MAX_POSITIONS: usize = 256;
const MAX_BYTES: usize = (1 << 20) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// From 1.
    pub at: u16,
    /// From 0 for `D` up to 3 for `A`.
    pub weight: u8,
}

impl Position {
    /// Positions past the last one that can be held become that one.
    pub fn new(at: usize, weight: u8) -> Self {
        Self { at: at.min(MAX_POSITION.into()) as u16, weight }
    }

    pub fn weight_letter(self) -> char {
        (b'D' - self.weight).into()
    }
}

#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub lexeme: Cow<'a, str>,
    pub positions: SmallVec<[Position; 4]>,
}

/// Entries are in the order of their lexemes, and positions ascend, with no repeats in either.
#[derive(Clone, Debug, Default)]
pub struct TsVector<'a>(pub Vec<Entry<'a>>);

impl<'a> TsVector<'a> {
    /// From entries in any order. Of equal positions the heaviest is kept.
    pub fn new(mut entries: Vec<Entry<'a>>) -> Self {
        entries.sort_unstable_by(|left, right| left.lexeme.cmp(&right.lexeme));
        entries.dedup_by(|next, kept| {
            let is_repeat = next.lexeme == kept.lexeme;
            if is_repeat {
                kept.positions.append(&mut next.positions);
            }
            is_repeat
        });
        for Entry { positions, .. } in &mut entries {
            positions.sort_unstable_by_key(|position| (position.at, !position.weight));
            positions.dedup_by_key(|position| position.at);
            positions.truncate(MAX_POSITIONS);
        }
        Self(entries)
    }

    /// `to_tsvector`, of texts that follow each other with a gap of one position.
    pub fn of_texts(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut entries, mut at) = (Vec::new(), 0);
        for text in texts {
            let before = at;
            for lexeme in lexemes(text) {
                at += 1;
                entries.push(Entry { lexeme, positions: [Position::new(at, 0)].into_iter().collect() });
            }
            at += usize::from(at > before);
        }
        let mut vector = Self::new(entries);
        vector.0.iter_mut().for_each(|entry| entry.positions.truncate(MAX_POSITIONS - 1));
        vector
    }

    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        let mut input = Input::stored(bytes, "tsvector", 8)?;
        let mut entries = Vec::new();
        while input.byte().is_some() {
            let unpack = |word: u16| Position { at: !word >> 2, weight: !word as u8 & 3 };
            entries.push(read_entry(&mut input, |count| !count, unpack).ok_or_else(|| damaged("tsvector"))?);
        }
        Ok(Self(entries))
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let size = self.0.iter().fold(0, |size, entry| match entry.positions.len() {
            0 => size + entry.lexeme.len(),
            count => (size + entry.lexeme.len()).next_multiple_of(2) + 2 + 2 * count,
        });
        if size > MAX_BYTES {
            return Err(too_large(format!("string is too long for tsvector ({size} bytes, max {MAX_BYTES} bytes)")));
        }
        let size = size + 4 * self.0.len();
        let mut out = Vec::with_capacity(9 + size);
        out.push(VERSION);
        out.extend([size, self.0.len()].into_iter().flat_map(|count| (count as u32).to_be_bytes()));
        for entry in &self.0 {
            check_length(&entry.lexeme)?;
            out.push(entry.positions.is_empty().into());
            write_entry(entry, |count| !count, |position| !(position.at << 2 | u16::from(position.weight)), &mut out);
        }
        Ok(out)
    }

    pub fn write_wire(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.0.len() as u32).to_be_bytes());
        for entry in &self.0 {
            write_entry(entry, |count| count, |position| u16::from(position.weight) << 14 | position.at, out);
        }
    }

    pub fn from_wire(bytes: &'a [u8]) -> Result<Self> {
        let mut input = Input(bytes);
        let unpack = |word: u16| Position { at: word & MAX_POSITION, weight: (word >> 14) as u8 };
        let count = input.take().map(u32::from_be_bytes);
        let entries =
            count.and_then(|count| (0..count).map(|_| read_entry(&mut input, |count| count, unpack)).collect());
        entries.filter(|_| input.0.is_empty()).map(Self::new).ok_or_else(|| bad_binary("tsvector"))
    }

    /// The entries of one lexeme, or of all that start with it.
    pub fn find(&self, lexeme: &str, is_prefix: bool) -> &[Entry<'a>] {
        let rest = &self.0[self.0.partition_point(|entry| *entry.lexeme < *lexeme)..];
        &rest[..rest
            .partition_point(|entry| if is_prefix { entry.lexeme.starts_with(lexeme) } else { entry.lexeme == lexeme })]
    }
}

fn read_entry<'a>(input: &mut Input<'a>, count: fn(u16) -> u16, unpack: fn(u16) -> Position) -> Option<Entry<'a>> {
    let lexeme = input.lexeme()?.into();
    let positions = (0..count(input.word()?)).map(|_| input.word().map(unpack).filter(|position| position.at > 0));
    Some(Entry { lexeme, positions: positions.collect::<Option<_>>()? })
}

fn write_entry(entry: &Entry<'_>, count: fn(u16) -> u16, pack: fn(Position) -> u16, out: &mut Vec<u8>) {
    out.extend_from_slice(entry.lexeme.as_bytes());
    out.push(0);
    out.extend_from_slice(&count(entry.positions.len() as u16).to_be_bytes());
    out.extend(entry.positions.iter().flat_map(|&position| pack(position).to_be_bytes()));
}

impl FromStr for TsVector<'_> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut scanner, mut entries) = (Scanner::new(text, "tsvector"), Vec::new());
        while scanner.skip_space() {
            let mut entry = Entry { lexeme: scanner.lexeme("")?.into(), positions: SmallVec::new() };
            while scanner.eat(if entry.positions.is_empty() { ':' } else { ',' }) {
                let at = match scanner.number() {
                    None => return Err(scanner.error("syntax error")),
                    Some(0) => return Err(scanner.error("wrong position info")),
                    Some(at) => at as usize,
                };
                let weight = if scanner.eat('*') { 3 } else { scanner.weight().unwrap_or(0) };
                entry.positions.push(Position::new(at, weight));
                if scanner.peek().is_some_and(|next| next != ',' && !next.is_whitespace()) {
                    return Err(scanner.error("syntax error"));
                }
            }
            entries.push(entry);
        }
        Ok(Self::new(entries))
    }
}

impl fmt::Display for TsVector<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, entry) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { " " })?;
            write_quoted(&entry.lexeme, f)?;
            for (index, position) in entry.positions.iter().enumerate() {
                write!(f, "{}{}", if index == 0 { ':' } else { ',' }, position.at)?;
                if position.weight > 0 {
                    write!(f, "{}", position.weight_letter())?;
                }
            }
        }
        Ok(())
    }
}
