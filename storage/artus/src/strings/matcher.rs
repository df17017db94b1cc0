//! Tests on strings that run on their offsets and codes.
//!
//! A comparison holds one symbol at a time against the constant and stops at the first that differs, which is mostly
//! the first. Unlike encoding the constant, that also gives the order, and assumes nothing of how symbols were chosen.

use std::cmp::Ordering;
use std::ops::{Bound, Range};

use fulmar_types::{Clue, TextTest};

use super::codec::Decoder;
use super::fsst12::{SYMBOL_BYTES, leading};
use super::{Needle, Scratch, Strings};
use crate::kernel;
use crate::kernel::mask::{self, BlockMask};
use crate::layout::PADDING;

/// For one sequence of strings.
#[derive(Debug)]
pub struct StringMatcher(Kind);

#[derive(Debug)]
enum Kind {
    /// `passes` is the answer for empty strings, and the others get the opposite.
    Empty {
        passes: bool,
    },
    /// Likewise for the keys, which ascend.
    Among {
        keys: Vec<Key>,
        passes: bool,
    },
    Between(Bound<Key>, Bound<Key>),
    Prefix(Key, Clue, TextTest),
    Substring(Box<Needle>, Clue, TextTest),
    Decoded(TextTest),
}

impl StringMatcher {
    /// Matches the values if `passes`, and otherwise all others.
    pub fn among(mut values: Vec<&[u8]>, passes: bool) -> Self {
        values.sort_unstable();
        Self(match values[..] {
            [[]] => Kind::Empty { passes },
            _ => Kind::Among { keys: values.into_iter().map(Key::new).collect(), passes },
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
            Some(clue) if clue.is_prefix => Kind::Prefix(Key::new(&clue.literal), clue, test.clone()),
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

    /// Takes a string as words, each with how many of its bytes count.
    #[inline(always)]
    fn relate(&self, symbols: impl Iterator<Item = (u128, usize)>) -> Relation {
        let (end, mut at) = (self.0.len() - PADDING, 0);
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
            Kind::Among { keys, passes } => {
                return self.retain(rows, keep, |codes| {
                    let is_among = match &keys[..] {
                        [key] => self.relate(codes, key) == Relation::Equal,
                        _ => keys.binary_search_by(|key| self.relate(codes.clone(), key).order().reverse()).is_ok(),
                    };
                    is_among == *passes
                });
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
            Kind::Prefix(key, clue, test) => {
                let starts = |codes| matches!(self.relate(codes, key), Relation::Equal | Relation::Longer);
                self.retain(rows.clone(), &mut present, starts);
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

    fn keep_empty(&self, passes: bool, rows: Range<usize>, keep: &mut BlockMask) {
        if self.is_sparse(mask::count(keep), rows.len()) {
            return self.retain(rows, keep, |codes| codes.is_empty() == passes);
        }
        let (mut room, mut lengths) = (kernel::scratch::<i32>(), kernel::scratch());
        let offsets = self.offsets.decode(rows.start..rows.end + 1, &mut room);
        let differences = offsets[1..].iter().zip(&*offsets).map(|(end, start)| end - start);
        let mut empty = BlockMask::default();
        kernel::Lane::between(kernel::fill(&mut lengths[..rows.len()], differences), 0, 0, &mut empty);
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
