//! Tests on strings that run on their offsets and codes.
//!
//! A comparison holds one symbol at a time against the constant and stops at the first that differs, which is mostly
//! the first. Unlike encoding the constant, that also gives the order, and assumes nothing of how symbols were chosen.

use std::cmp::Ordering;
use std::ops::{Bound, Range};
use std::sync::OnceLock;

use fulmar_types::{Clue, TextTest};

use super::codec::Decoder;
use super::fsst12::{CODE_BITS, CODES, SYMBOL_BYTES, leading};
use super::{Needle, Scratch, Strings};
use crate::kernel::mask::{self, BlockMask};
use crate::layout::PADDING;
use crate::{BLOCK_ROWS, kernel};

/// For one sequence of strings.
#[derive(Debug)]
pub struct StringMatcher(Kind);

#[derive(Debug)]
enum Kind {
    /// `passes` is the answer for empty strings, and the others get the opposite.
    Empty {
        passes: bool,
    },
    /// Likewise for the keys.
    Among {
        keys: Keys,
        passes: bool,
    },
    Between(Bound<Key>, Bound<Key>),
    Prefix(Keys, Clue, TextTest),
    Substring(Box<Needle>, Clue, TextTest),
    Decoded(TextTest),
}

impl StringMatcher {
    /// Matches the values if `passes`, and otherwise all others.
    pub fn among(mut values: Vec<&[u8]>, passes: bool) -> Self {
        values.sort_unstable();
        Self(match values[..] {
            [[]] => Kind::Empty { passes },
            _ => Kind::Among { keys: Keys::new(&values, false), passes },
        })
    }

    pub fn between(low: Bound<&[u8]>, high: Bound<&[u8]>) -> Self {
        match (low, high) {
            (Bound::Included(low), Bound::Included(high)) if low == high => Self::among(vec![low], true),
            (Bound::Excluded([]), Bound::Unbounded) => Self(Kind::Empty { passes: false }),
            _ => Self(Kind::Between(low.map(Key::new), high.map(Key::new))),
        }
    }

    pub fn text(test: &TextTest) -> Self {
        Self(match test.clue.clone().filter(|clue| !clue.literal.is_empty()) {
            None => Kind::Decoded(test.clone()),
            Some(clue) if clue.is_prefix => Kind::Prefix(Keys::new(&[&clue.literal], true), clue, test.clone()),
            Some(clue) => {
                let needle = Box::new(Needle::new(&clue.literal));
                let if_present = clue.if_present.filter(|_| needle.is_whole());
                Kind::Substring(needle, Clue { if_present, ..clue }, test.clone())
            }
        })
    }
}

/// A constant, with room for a wide load at its end.
#[derive(Debug)]
struct Key(Vec<u8>);

/// Ascending constants that a string must equal, or one that it must start with.
#[derive(Debug)]
struct Keys {
    keys: Vec<Key>,
    is_prefix: bool,
    /// Whether a string that has this first code may match. Most rows need no other test, and this one has no branch.
    openers: OnceLock<Box<[bool; CODES]>>,
}

impl Keys {
    fn new(values: &[&[u8]], is_prefix: bool) -> Self {
        Self { keys: values.iter().copied().map(Key::new).collect(), is_prefix, openers: OnceLock::new() }
    }

    fn openers(&self, decoder: &Decoder) -> &[bool; CODES] {
        self.openers.get_or_init(|| {
            let symbols = if decoder.is_plain() { (0..256).map(|byte| (byte, 1)).collect() } else { decoder.symbols() };
            let mut openers = Box::new([false; CODES]);
            for (opens, (word, length)) in openers.iter_mut().zip(symbols) {
                // An escape has no bytes, so it may open any key.
                let symbol = &word.to_le_bytes()[..length];
                let next = self.keys.get(self.keys.partition_point(|key| key.bytes() < symbol));
                *opens = next.is_some_and(|key| key.bytes().starts_with(symbol))
                    || (self.is_prefix && symbol.starts_with(self.keys[0].bytes()));
            }
            openers
        })
    }
}

/// Of a string to a key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    Less,
    Equal,
    /// It starts with the key.
    Longer,
    Greater,
}

impl Relation {
    fn order(self) -> Ordering {
        match self {
            Self::Less => Ordering::Less,
            Self::Equal => Ordering::Equal,
            Self::Longer | Self::Greater => Ordering::Greater,
        }
    }
}

#[inline(always)]
fn wide_at(bytes: &[u8], at: usize) -> u128 {
    u128::from_le_bytes(bytes[at..at + 16].try_into().expect("sixteen bytes"))
}

impl Key {
    fn new(bytes: &[u8]) -> Self {
        Self([bytes, &[0; PADDING]].concat())
    }

    fn bytes(&self) -> &[u8] {
        &self.0[..self.0.len() - PADDING]
    }

    /// Takes a string as words, each with how many of its bytes count.
    #[inline(always)]
    fn relate(&self, symbols: impl Iterator<Item = (u128, usize)>) -> Relation {
        let (end, mut at) = (self.bytes().len(), 0);
        for (word, length) in symbols {
            let wanted = wide_at(&self.0, at);
            let differing = (word ^ wanted) & leading(length.min(end - at));
            if differing != 0 {
                let shift = differing.trailing_zeros() / 8 * 8;
                return if ((word >> shift) as u8) < (wanted >> shift) as u8 {
                    Relation::Less
                } else {
                    Relation::Greater
                };
            }
            at += length;
            if at > end {
                return Relation::Longer;
            }
        }
        if at == end { Relation::Equal } else { Relation::Less }
    }
}

impl Strings {
    /// Clears the bits of those rows of one block that do not match. Bit 0 is the first of `rows`.
    pub fn keep_matching(
        &self,
        matcher: &StringMatcher,
        rows: Range<usize>,
        keep: &mut BlockMask,
        scratch: &mut Scratch,
    ) {
        let mut present = *keep;
        let (clue, test) = match &matcher.0 {
            Kind::Empty { passes } => return self.keep_empty(*passes, rows, keep),
            Kind::Among { keys, passes: true } => return self.keep_keys(keys, rows, keep),
            Kind::Among { keys, passes: false } => {
                self.keep_keys(keys, rows, &mut present);
                return keep.iter_mut().zip(present).for_each(|(keep, present)| *keep &= !present);
            }
            Kind::Between(low, high) => {
                return self.retain(rows, keep, |codes| {
                    let is_within = |bound: &Bound<Key>, inward: Ordering| match bound {
                        Bound::Included(key) => self.relate(codes.clone(), key).order() != inward.reverse(),
                        Bound::Excluded(key) => self.relate(codes.clone(), key).order() == inward,
                        Bound::Unbounded => true,
                    };
                    is_within(low, Ordering::Greater) && is_within(high, Ordering::Less)
                });
            }
            Kind::Decoded(test) => return self.filter(&*test.matches, rows, keep, scratch),
            Kind::Prefix(keys, clue, test) => {
                self.keep_keys(keys, rows.clone(), &mut present);
                (clue, test)
            }
            Kind::Substring(needle, clue, test) => {
                self.keep_holding(needle, rows.clone(), &mut present);
                (clue, test)
            }
        };
        let mut passing = present;
        match clue.if_present {
            Some(true) => {}
            Some(false) => passing = BlockMask::default(),
            None => self.filter(&*test.matches, rows, &mut passing, scratch),
        }
        for ((keep, present), passing) in keep.iter_mut().zip(present).zip(passing) {
            *keep = passing | if clue.if_absent { *keep & !present } else { 0 };
        }
    }

    #[inline(always)]
    fn relate(&self, codes: Range<usize>, key: &Key) -> Relation {
        let data = &self.data[..];
        match &self.decoder {
            Decoder::Plain => {
                let end = codes.end;
                key.relate(codes.step_by(SYMBOL_BYTES).map(|at| (wide_at(data, at), SYMBOL_BYTES.min(end - at))))
            }
            Decoder::Fsst(symbols) => key.relate(symbols.spell(&data[codes])),
            Decoder::Fsst12(symbols) => key.relate(symbols.spell(data, codes)),
        }
    }

    /// Clears the bit of each row whose codes fail.
    #[inline(always)]
    pub(super) fn retain(
        &self,
        rows: Range<usize>,
        keep: &mut BlockMask,
        mut passes: impl FnMut(Range<usize>) -> bool,
    ) {
        if self.is_sparse(mask::count(keep), rows.len()) {
            return mask::retain(keep, |place| passes(self.codes_of(rows.start + place)));
        }
        let mut room = kernel::scratch::<i32>();
        let offsets = self.offsets.decode(rows.start..rows.end + 1, &mut room);
        mask::retain(keep, |place| passes(offsets[place] as usize..offsets[place + 1] as usize));
    }

    fn keep_keys(&self, keys: &Keys, rows: Range<usize>, keep: &mut BlockMask) {
        let matches = |codes: Range<usize>| match &keys.keys[..] {
            [key] if keys.is_prefix => matches!(self.relate(codes, key), Relation::Equal | Relation::Longer),
            keys => keys.binary_search_by(|key| self.relate(codes.clone(), key).order().reverse()).is_ok(),
        };
        if mask::count(keep) * 8 < BLOCK_ROWS {
            return self.retain(rows, keep, matches);
        }
        let (mut room, mut open) = (kernel::scratch::<i32>(), BlockMask::default());
        let offsets = &*self.offsets.decode(rows.start..rows.end + 1, &mut room);
        let (starts, openers, data) = (&offsets[..rows.len()], keys.openers(&self.decoder), &self.data[..]);
        if let Decoder::Fsst12(_) = self.decoder {
            let first = |start: i32| kernel::unpack_one(data, CODE_BITS, start as usize) as usize;
            mask::mark(starts, &mut open, |start| openers[first(start) % CODES]);
        } else {
            mask::mark(starts, &mut open, |start| openers[usize::from(data[start as usize])]);
        }
        // An empty string has no first code.
        let has_empty = keys.keys.first().is_some_and(|key| key.bytes().is_empty());
        let empty = if has_empty { empty_between(offsets) } else { BlockMask::default() };
        keep.iter_mut().zip(open).zip(empty).for_each(|((keep, open), empty)| *keep &= open | empty);
        mask::retain(keep, |place| matches(offsets[place] as usize..offsets[place + 1] as usize));
    }

    fn keep_empty(&self, passes: bool, rows: Range<usize>, keep: &mut BlockMask) {
        if self.is_sparse(mask::count(keep), rows.len()) {
            return self.retain(rows, keep, |codes| codes.is_empty() == passes);
        }
        let empty = empty_between(self.offsets.decode(rows.start..rows.end + 1, &mut kernel::scratch()));
        keep.iter_mut().zip(empty).for_each(|(keep, empty)| *keep &= if passes { empty } else { !empty });
    }

    fn keep_holding(&self, needle: &Needle, rows: Range<usize>, keep: &mut BlockMask) {
        // Starting a search costs about as much as passing over two short strings.
        if mask::count(keep) * 3 < rows.len() {
            return self.retain(rows, keep, |codes| needle.find(&self.decoder, &self.data, codes).is_some());
        }
        let (mut room, mut found) = (kernel::scratch::<i32>(), BlockMask::default());
        let offsets = self.offsets.decode(rows.start..rows.end + 1, &mut room);
        needle.find_all(&self.decoder, &self.data, offsets, |place| found[place / 64] |= 1 << (place % 64));
        keep.iter_mut().zip(found).for_each(|(keep, found)| *keep &= found);
    }
}

/// A bit for each empty string of one block.
fn empty_between(offsets: &[i32]) -> BlockMask {
    let (mut room, mut empty) = (kernel::scratch(), BlockMask::default());
    let lengths = offsets[1..].iter().zip(offsets).map(|(end, start)| end - start);
    kernel::Lane::between(kernel::fill(&mut room[..offsets.len() - 1], lengths), 0, 0, &mut empty);
    empty
}
