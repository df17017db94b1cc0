//! Finds the build side's rows by the word of their key.
//!
//! Rows with equal keys form a chain, whose head is found in an array, through a bitmap or by hashing. All threads
//! insert at once. Nothing is read until they have been joined, so no access needs an ordering.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use foldhash::quality::RandomState;
use fulmar_types::{IntSet, bounds};

/// In place of a row. Rows are stored plus one, so zeroed memory holds this.
pub const NO_ROW: u32 = u32::MAX;

/// An array may have this many entries for each key, and some to spare. So may a bitmap.
const ARRAY_SPREAD: u64 = 3;
const ARRAY_SPARE: u64 = 1 << 14;
const BITMAP_SPREAD: u64 = 256;
const BITMAP_SPARE: u64 = 1 << 17;
/// A hash table is half full, or an eighth if that takes no more slots than this. An empty slot ends a search at once.
const ROOMY_SLOTS: usize = 1 << 15;
/// The slots of this many keys are touched before any is used, so that their cache misses overlap.
const BATCH: usize = 128;

pub struct Index {
    heads: Heads,
    rows: usize,
    /// The row after each in its chain. Made when a key first repeats.
    next: OnceLock<Box<[AtomicU32]>>,
}

enum Heads {
    /// The last head is that of every absent key.
    Dense { places: Places, heads: Box<[AtomicU32]> },
    /// Linear probing. A slot has half of the hash above its row.
    Hashed { hasher: RandomState, slots: Box<[AtomicU64]> },
}

enum Places {
    /// A key's place is its distance from this.
    Offset(i64),
    /// A key's place is the number of lesser keys. `before` has that for the start of each word of the bitmap.
    Rank { set: Arc<IntSet>, before: Box<[u32]> },
}

impl Index {
    pub fn hashed(rows: usize) -> Self {
        Self::new(
            Heads::Hashed {
                hasher: RandomState::default(),
                slots: zeroed((8 * rows).min(ROOMY_SLOTS).max(2 * rows) + 1),
            },
            rows,
        )
    }

    /// None unless the `words` that will be inserted lie close together.
    pub fn dense(words: &[i64], rows: usize) -> Option<Self> {
        let ((min, max), count) = (bounds(words), words.len() as u64);
        let span = if words.is_empty() { 0 } else { max.abs_diff(min).checked_add(1)? };
        if span <= (ARRAY_SPREAD * count + ARRAY_SPARE).min(NO_ROW.into()) {
            return Some(Self::new(
                Heads::Dense { places: Places::Offset(min), heads: zeroed(span as usize + 1) },
                rows,
            ));
        }
        if span > (BITMAP_SPREAD * count + BITMAP_SPARE).min(IntSet::EXACT_SPAN) {
            return None;
        }
        let (set, mut distinct) = (Arc::new(IntSet::new(words)), 0);
        let before = set.exact_words()?.iter().map(|word| {
            distinct += word.count_ones();
            distinct - word.count_ones()
        });
        let before = before.collect();
        Some(Self::new(
            Heads::Dense { places: Places::Rank { set, before }, heads: zeroed(distinct as usize + 1) },
            rows,
        ))
    }

    fn new(heads: Heads, rows: usize) -> Self {
        Self { heads, rows, next: OnceLock::new() }
    }

    pub fn kind(&self) -> &'static str {
        match &self.heads {
            Heads::Dense { places: Places::Offset(_), .. } => "dense array",
            Heads::Dense { places: Places::Rank { .. }, .. } => "dense bitmap",
            Heads::Hashed { .. } => "hashed",
        }
    }

    pub fn word_set(&self) -> Option<&Arc<IntSet>> {
        if let Heads::Dense { places: Places::Rank { set, .. }, .. } = &self.heads { Some(set) } else { None }
    }

    /// Whether no chain has a second row.
    pub fn is_unique(&self) -> bool {
        self.next.get().is_none()
    }

    #[inline]
    pub fn next(&self, row: u32) -> u32 {
        self.next.get().map_or(NO_ROW, |next| next[row as usize].load(Relaxed).wrapping_sub(1))
    }

    /// Puts those of the rows from `first` on that are `wanted` at the front of their chains, the last row first.
    pub fn insert(
        &self,
        first: usize,
        words: &[i64],
        wanted: impl Fn(usize) -> bool,
        equal: impl Fn(usize, usize) -> bool,
    ) {
        let link = |row: usize, displaced: u32| {
            if displaced != 0 {
                self.next.get_or_init(|| zeroed(self.rows))[row].store(displaced, Relaxed);
            }
        };
        let mut found = [0; BATCH];
        for (batch, words) in words.chunks(BATCH).enumerate().rev() {
            let rows =
                (0..words.len()).rev().map(|at| (at, first + batch * BATCH + at)).filter(|&(_, row)| wanted(row));
            match &self.heads {
                Heads::Dense { places, heads } => {
                    places.find(words, heads.len() as u32 - 1, &mut found);
                    let touched = found[..words.len()].iter().map(|&place| heads[place as usize].load(Relaxed));
                    std::hint::black_box(touched.fold(0, u32::wrapping_add));
                    rows.for_each(|(at, row)| link(row, heads[found[at] as usize].swap(row as u32 + 1, Relaxed)));
                }
                Heads::Hashed { hasher, slots } => {
                    let hashes = touch(hasher, slots, words);
                    for (at, row) in rows {
                        let entry = hashes[at] << 32 | (row as u64 + 1);
                        loop {
                            let (slot, seen) = search(slots, hashes[at], |other| equal(row, other));
                            if slot.compare_exchange(seen, entry, Relaxed, Relaxed).is_ok() {
                                break link(row, seen as u32);
                            }
                        }
                    }
                }
            }
        }
    }

    /// The head of each word's chain. `equal` compares the key behind one of `words` with that of a row.
    pub fn find(&self, words: &[i64], equal: impl Fn(usize, usize) -> bool) -> Vec<u32> {
        let mut found = vec![0; words.len()];
        match &self.heads {
            Heads::Dense { places, heads } => {
                places.find(words, heads.len() as u32 - 1, &mut found);
                found.iter_mut().for_each(|place| *place = heads[*place as usize].load(Relaxed).wrapping_sub(1));
            }
            Heads::Hashed { hasher, slots } => {
                for (batch, (words, found)) in words.chunks(BATCH).zip(found.chunks_mut(BATCH)).enumerate() {
                    for (at, (found, &hash)) in found.iter_mut().zip(&touch(hasher, slots, words)).enumerate() {
                        let (_, seen) = search(slots, hash, |row| equal(batch * BATCH + at, row));
                        *found = (seen as u32).wrapping_sub(1);
                    }
                }
            }
        }
        found
    }
}

impl Places {
    fn find(&self, words: &[i64], absent: u32, places: &mut [u32]) {
        match self {
            Self::Offset(min) => offsets(words, *min, absent, places),
            Self::Rank { set, before } => {
                ranks(words, set.min(), set.exact_words().unwrap_or_default(), before, absent, places);
            }
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn offsets(words: &[i64], min: i64, absent: u32, places: &mut [u32]) {
    for (place, word) in places.iter_mut().zip(words) {
        *place = (word.wrapping_sub(min) as u64).min(absent.into()) as u32;
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn ranks(words: &[i64], min: i64, bitmap: &[u64], before: &[u32], absent: u32, places: &mut [u32]) {
    let last = bitmap.len() as u64 - 1;
    for (place, word) in places.iter_mut().zip(words) {
        let offset = word.wrapping_sub(min) as u64;
        let (at, bit) = ((offset / 64).min(last) as usize, 1 << (offset % 64));
        let is_present = (offset / 64 <= last) & (bitmap[at] & bit != 0);
        *place =
            std::hint::select_unpredictable(is_present, before[at] + (bitmap[at] & (bit - 1)).count_ones(), absent);
    }
}

/// Hashes a batch of words, and brings their first slots into the cache.
#[inline]
fn touch(hasher: &RandomState, slots: &[AtomicU64], words: &[i64]) -> [u64; BATCH] {
    let (mut hashes, mut sum) = ([0; BATCH], 0_u64);
    for (hash, word) in hashes.iter_mut().zip(words) {
        *hash = hasher.hash_one(word);
    }
    for &hash in &hashes[..words.len()] {
        sum = sum.wrapping_add(slots[first_slot(slots, hash)].load(Relaxed));
    }
    std::hint::black_box(sum);
    hashes
}

#[inline]
fn first_slot(slots: &[AtomicU64], hash: u64) -> usize {
    ((u128::from(hash) * slots.len() as u128) >> 64) as usize
}

/// The slot of the key, or the empty one that it would take, and what is in it.
#[inline]
fn search(slots: &[AtomicU64], hash: u64, has_key: impl Fn(usize) -> bool) -> (&AtomicU64, u64) {
    let mut at = first_slot(slots, hash);
    loop {
        let seen = slots[at].load(Relaxed);
        if seen == 0 || (seen >> 32) as u32 == hash as u32 && has_key(seen as u32 as usize - 1) {
            return (&slots[at], seen);
        }
        at = if at + 1 == slots.len() { 0 } else { at + 1 };
    }
}

pub fn zeroed<T: Default>(length: usize) -> Box<[T]> {
    std::iter::repeat_with(T::default).take(length).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_kind_finds_exactly_the_rows_that_two_threads_gave_it() {
        let mut kinds = BTreeSet::new();
        for seed in 0..36 {
            let mut random = StdRng::seed_from_u64(seed);
            let (centre, step) = ([0, i64::MIN, i64::MAX][seed as usize % 3], [1, 170, 1 << 40][seed as usize / 3 % 3]);
            let mut key = |spread: i64| centre.saturating_add(random.random_range(-spread..spread) * step);
            let own: Vec<i64> = (0..600).map(|_| key(300)).collect();
            let asked: Vec<i64> = (0..300).map(|_| key(400)).chain([i64::MIN, -1, 0, i64::MAX]).collect();
            let index = Index::dense(&own, own.len()).unwrap_or_else(|| Index::hashed(own.len()));
            let insert =
                |first| index.insert(first, &own[first..first + 300], |row| row % 7 != 0, |a, b| own[a] == own[b]);
            std::thread::scope(|threads| {
                threads.spawn(|| insert(0));
                insert(300);
            });
            for (word, head) in asked.iter().zip(index.find(&asked, |at, row| asked[at] == own[row])) {
                let chain = std::iter::successors(Some(head), |&row| (row != NO_ROW).then(|| index.next(row)));
                let mut found: Vec<_> = chain.filter(|&row| row != NO_ROW).map(|row| row as usize).collect();
                found.sort_unstable();
                assert_eq!(found, (0..600).filter(|&row| row % 7 != 0 && own[row] == *word).collect::<Vec<_>>());
            }
            kinds.insert(index.kind());
        }
        assert_eq!(kinds.len(), 3);
    }
}
