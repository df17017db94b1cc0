//! The keys of one side of a join, as a filter for the scan of the other side.

use std::fmt;

use serde::{Deserialize, Serialize};

/// With one probe, this passes about one stranger in sixteen.
const HASHED_BITS_PER_KEY: u64 = 16;
/// A bitmap that is wider than these allow takes longer to clear than its few keys take to join.
const SMALL_SPAN: u64 = 1 << 21;
const EXACT_BITS_PER_KEY: u64 = 2048;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// Up to this many keys are also kept as they are, for an index to search.
const FEW_KEYS: usize = 256;

/// A set of integers: exact where they lie close together, and otherwise with false positives.
///
/// Both forms find a key's bit as `(key - min) * multiplier >> shift`, so a probe has no branch.
#[derive(Serialize, Deserialize)]
pub struct IntSet {
    min: i64,
    max: i64,
    multiplier: u64,
    shift: u32,
    words: Box<[u64]>,
    few_keys: Option<Box<[i64]>>,
}

impl IntSet {
    /// The widest span of keys that gets a bit for each: 16 MiB.
    pub const EXACT_SPAN: u64 = 1 << 27;

    pub fn new(keys: &[i64]) -> Self {
        let (min, max) = bounds(keys);
        let span = if keys.is_empty() { 0 } else { max.abs_diff(min) };
        let (bits, multiplier, shift) =
            if span < Self::EXACT_SPAN.min(SMALL_SPAN + EXACT_BITS_PER_KEY * keys.len() as u64) {
                (span + 1, 1, 0)
            } else {
                let bits =
                    (keys.len() as u64 * HASHED_BITS_PER_KEY).next_power_of_two().clamp(1 << 15, Self::EXACT_SPAN * 8);
                (bits, GOLDEN_RATIO, u64::BITS - bits.ilog2())
            };
        let few_keys = (keys.len() <= FEW_KEYS).then(|| keys.into());
        let mut set = Self { min, max, multiplier, shift, few_keys, words: vec![0; bits.div_ceil(64) as usize].into() };
        for &key in keys {
            let bit = set.bit_of(key);
            set.words[(bit / 64) as usize] |= 1 << (bit % 64);
        }
        set
    }

    /// The least key. In an empty set it is greater than `max`.
    pub fn min(&self) -> i64 {
        self.min
    }

    pub fn max(&self) -> i64 {
        self.max
    }

    /// In any order, and perhaps repeated. None if they are many.
    pub fn few_keys(&self) -> Option<&[i64]> {
        self.few_keys.as_deref()
    }

    /// Whether there are no false positives.
    pub fn is_exact(&self) -> bool {
        self.multiplier == 1
    }

    /// The bitmap of an exact set, in which bit `i` stands for the key `min + i`.
    pub fn exact_words(&self) -> Option<&[u64]> {
        self.is_exact().then_some(&self.words)
    }

    #[inline]
    pub fn contains(&self, key: i64) -> bool {
        let bit = self.bit_of(key);
        let word = self.words[((bit / 64) as usize).min(self.words.len() - 1)];
        (key >= self.min) & (key <= self.max) & (word >> (bit % 64) & 1 == 1)
    }

    /// False only if no key lies in `low..=high`.
    pub fn overlaps(&self, low: i64, high: i64) -> bool {
        /// Beyond this many words a search costs more than it is likely to save.
        const SEARCH_WORDS: usize = 256;
        let (low, high) = (low.max(self.min), high.min(self.max));
        if low > high {
            return false;
        }
        if !self.is_exact() {
            return low < high || self.contains(low);
        }
        let (first, last) = (self.bit_of(low), self.bit_of(high));
        let words = &self.words[(first / 64) as usize..=(last / 64) as usize];
        let (head, tail) = (u64::MAX << (first % 64), u64::MAX >> (63 - last % 64));
        match words {
            [only] => only & head & tail != 0,
            [start, middle @ .., end] if middle.len() <= SEARCH_WORDS => {
                start & head != 0 || end & tail != 0 || middle.iter().any(|&word| word != 0)
            }
            _ => true,
        }
    }

    #[inline]
    fn bit_of(&self, key: i64) -> u64 {
        (key.wrapping_sub(self.min) as u64).wrapping_mul(self.multiplier) >> self.shift
    }
}

impl fmt::Debug for IntSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "IntSet({}..={})", self.min, self.max)
    }
}

/// The least and the greatest. With no values, the first is above the second.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn bounds(values: &[i64]) -> (i64, i64) {
    // A plain loop: a closure would get this function's features, and so not be inlined into `fold`.
    let (mut min, mut max) = (i64::MAX, i64::MIN);
    for &value in values {
        (min, max) = (min.min(value), max.max(value));
    }
    (min, max)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn close_keys_are_exact() {
        let mut rng = StdRng::seed_from_u64(7);
        for count in [0, 1, 5, 200] {
            let keys: Vec<i64> = (0..count).map(|_| rng.random_range(-400..400)).collect();
            let set = IntSet::new(&keys);
            for low in (-500..500).chain([i64::MIN, i64::MAX]) {
                let high = low.saturating_add(rng.random_range(0..200));
                assert_eq!(set.contains(low), keys.contains(&low));
                assert_eq!(set.overlaps(low, high), keys.iter().any(|key| (low..=high).contains(key)));
            }
        }
    }

    #[test]
    fn a_few_keys_get_no_wide_bitmap() {
        let set = IntSet::new(&[600, 131_000_000]);
        assert!(set.words.len() <= 512 && set.contains(600) && set.contains(131_000_000));
    }

    #[test]
    fn far_keys_pass_few_strangers() {
        let mut rng = StdRng::seed_from_u64(8);
        let keys: Vec<i64> = (0..5000).map(|_| rng.random()).chain([i64::MIN, i64::MAX]).collect();
        let set = IntSet::new(&keys);
        assert!(!set.is_exact() && keys.iter().all(|&key| set.contains(key) && set.overlaps(key, key)));
        assert!((0..5000).filter(|_| set.contains(rng.random())).count() < 400);
    }
}
