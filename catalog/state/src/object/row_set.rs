//! A set of row ids that is cloned in constant time, and changed by copying at most 8 KB for each 65,536 ids touched.

use std::ops::Range;
use std::sync::Arc;

use imbl::OrdMap;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

const CHUNK_BITS: u32 = 16;
pub(crate) const CHUNK_IDS: u64 = 1 << CHUNK_BITS;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RowSet {
    /// The low bits of the ids, by their high bits. None is empty.
    chunks: OrdMap<u64, Arc<RoaringBitmap>>,
    len: u64,
}

fn split(id: u64) -> (u64, u32) {
    (id >> CHUNK_BITS, (id % CHUNK_IDS) as u32)
}

/// The chunks that `ids` reaches into.
fn chunks_of(ids: &Range<u64>) -> Range<u64> {
    let first = ids.start >> CHUNK_BITS;
    if ids.is_empty() { first..first } else { first..ids.end.div_ceil(CHUNK_IDS) }
}

/// The part of `ids` that lies in a chunk, as low bits.
fn within(ids: &Range<u64>, chunk: u64) -> Range<u32> {
    let low = |id: u64| id.saturating_sub(chunk << CHUNK_BITS).min(CHUNK_IDS) as u32;
    low(ids.start)..low(ids.end)
}

impl RowSet {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn contains(&self, id: u64) -> bool {
        let (chunk, low) = split(id);
        self.len > 0 && self.chunks.get(&chunk).is_some_and(|bits| bits.contains(low))
    }

    /// Whether the id is new.
    pub fn insert(&mut self, id: u64) -> bool {
        let (chunk, low) = split(id);
        let is_new = Arc::make_mut(self.chunks.entry(chunk).or_default()).insert(low);
        self.len += u64::from(is_new);
        is_new
    }

    pub fn insert_range(&mut self, ids: Range<u64>) {
        for chunk in chunks_of(&ids) {
            self.edit(chunk, |bits| _ = bits.insert_range(within(&ids, chunk)));
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (&chunk, added) in &other.chunks {
            self.edit(chunk, |bits| *bits |= &**added);
        }
    }

    pub fn remove(&mut self, other: &Self) {
        for (&chunk, removed) in &other.chunks {
            if self.chunks.contains_key(&chunk) {
                self.edit(chunk, |bits| *bits -= &**removed);
            }
        }
    }

    /// The ids that `other` lacks. Chunks that the two still share cost one comparison each, so this finds what a
    /// set has gained since it was cloned without visiting the rest.
    pub fn difference(&self, other: &Self) -> Self {
        let mut rest = Self::default();
        for (&chunk, bits) in &self.chunks {
            match other.chunks.get(&chunk) {
                Some(others) if Arc::ptr_eq(bits, others) => {}
                Some(others) => rest.edit(chunk, |empty| *empty = &**bits - &**others),
                None => {
                    rest.len += bits.len();
                    rest.chunks.insert(chunk, bits.clone());
                }
            }
        }
        rest
    }

    /// Those of `ids` that are in one of the two sets alone, in no order. It skips shared chunks too.
    pub fn differences<'a>(&'a self, other: &'a Self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        [(self, other), (other, self)].into_iter().flat_map(move |(one, other)| {
            let ids = ids.clone();
            one.chunks.range(chunks_of(&ids)).flat_map(move |(&chunk, bits)| {
                let only = match other.chunks.get(&chunk) {
                    Some(others) if Arc::ptr_eq(bits, others) => RoaringBitmap::new(),
                    Some(others) => &**bits - &**others,
                    None => RoaringBitmap::clone(bits),
                };
                only.into_range(within(&ids, chunk)).map(move |low| chunk << CHUNK_BITS | u64::from(low))
            })
        })
    }

    /// The ids that lie in any of the spans. Chunks that a span covers are shared.
    pub fn within(&self, spans: &[Range<u64>]) -> Self {
        let mut part = Self::default();
        for span in spans {
            for (&chunk, bits) in self.chunks.range(chunks_of(span)) {
                let low = within(span, chunk);
                if bits.range_cardinality(low.clone()) == bits.len() && !part.chunks.contains_key(&chunk) {
                    part.len += bits.len();
                    part.chunks.insert(chunk, bits.clone());
                } else {
                    let mut mask = RoaringBitmap::new();
                    mask.insert_range(low);
                    part.edit(chunk, |kept| *kept |= mask & &**bits);
                }
            }
        }
        part
    }

    /// False only of a set that was read from bytes which no set wrote.
    pub fn is_sound(&self) -> bool {
        self.chunks.values().all(|bits| bits.max().is_some_and(|low| u64::from(low) < CHUNK_IDS))
            && self.chunks.values().map(|bits| bits.len()).sum::<u64>() == self.len
    }

    /// Removes the chunks that are full, of those that `among` reaches into, and gives their numbers.
    pub(crate) fn take_full_chunks(&mut self, among: &Self) -> Vec<u64> {
        let is_full = |chunk: &u64| self.chunks.get(chunk).is_some_and(|bits| bits.len() == CHUNK_IDS);
        let full: Vec<_> = among.chunks.keys().copied().filter(is_full).collect();
        full.iter().for_each(|&chunk| self.edit(chunk, RoaringBitmap::clear));
        full
    }

    fn edit(&mut self, chunk: u64, change: impl FnOnce(&mut RoaringBitmap)) {
        let bits = Arc::make_mut(self.chunks.entry(chunk).or_default());
        self.len -= bits.len();
        change(bits);
        bits.optimize();
        self.len += bits.len();
        if bits.is_empty() {
            self.chunks.remove(&chunk);
        }
    }

    /// In ascending order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.chunks.iter().flat_map(|(&chunk, bits)| bits.iter().map(move |low| chunk << CHUNK_BITS | u64::from(low)))
    }

    /// In ascending order.
    pub fn range(&self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        self.chunks.range(chunks_of(&ids)).flat_map(move |(&chunk, bits)| {
            bits.range(within(&ids, chunk)).map(move |low| chunk << CHUNK_BITS | u64::from(low))
        })
    }

    pub fn any_in(&self, ids: Range<u64>) -> bool {
        self.len > 0 && self.range(ids).next().is_some()
    }

    pub fn count_in(&self, ids: Range<u64>) -> u64 {
        self.chunks.range(chunks_of(&ids)).map(|(&chunk, bits)| bits.range_cardinality(within(&ids, chunk))).sum()
    }

    pub fn intersects(&self, other: &Self) -> bool {
        let (few, many) = if self.chunks.len() <= other.chunks.len() { (self, other) } else { (other, self) };
        few.chunks.iter().any(|(chunk, bits)| many.chunks.get(chunk).is_some_and(|others| !bits.is_disjoint(others)))
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.chunks.iter().all(|(chunk, bits)| {
            other.chunks.get(chunk).is_some_and(|others| Arc::ptr_eq(bits, others) || bits.is_subset(others))
        })
    }
}

impl PartialEq for RowSet {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.is_subset(other)
    }
}

impl Extend<u64> for RowSet {
    /// Looks a chunk up once for each stretch of ids that fall in it.
    fn extend<I: IntoIterator<Item = u64>>(&mut self, ids: I) {
        let mut ids = ids.into_iter().map(split).peekable();
        while let Some(&(chunk, _)) = ids.peek() {
            let bits = Arc::make_mut(self.chunks.entry(chunk).or_default());
            while let Some((_, low)) = ids.next_if(|&(next, _)| next == chunk) {
                self.len += u64::from(bits.insert(low));
            }
        }
    }
}

impl FromIterator<u64> for RowSet {
    fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
        let mut set = Self::default();
        set.extend(ids);
        set
    }
}
