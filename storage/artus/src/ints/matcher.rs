//! A test restated on stored integers.

use std::ops::Range;
use std::sync::Arc;

use fulmar_types::IntSet;

use super::Ints;
use crate::Verdict;
use crate::kernel::mask::{self, BlockMask};
use crate::kernel::{self, Lane};

/// Up to this many ranges, a pass for each beats a table.
const FEW_RANGES: usize = 3;
/// The widest span of many ranges that becomes a bitmap.
const TABLE_SPAN: u64 = 1 << 22;

#[derive(Debug)]
pub struct Matcher {
    /// Inclusive, ascending and apart. None for a join's keys.
    ranges: Option<Vec<(i64, i64)>>,
    /// Many ranges again, as a least value and a bit for each from there on.
    table: Option<(i64, Vec<u64>)>,
    /// The join's keys.
    set: Option<Arc<IntSet>>,
    /// Whether the column's values and the matching ones are all `i32`s.
    narrow: bool,
}

fn fits_i32((min, max): (i64, i64)) -> bool {
    i32::try_from(min).is_ok() && i32::try_from(max).is_ok()
}

impl Matcher {
    /// Matches the union of inclusive ranges, in a column whose values lie within `bounds`.
    pub fn of_ranges(ranges: impl IntoIterator<Item = (i64, i64)>, bounds: (i64, i64)) -> Self {
        let clamped = ranges.into_iter().map(|(low, high)| (low.max(bounds.0), high.min(bounds.1)));
        let mut ranges: Vec<_> = clamped.filter(|(low, high)| low <= high).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        let tabled = ranges.len() > FEW_RANGES && ranges[ranges.len() - 1].1.abs_diff(ranges[0].0) < TABLE_SPAN;
        let table = tabled.then(|| {
            let least = ranges[0].0;
            let mut words = vec![0; ranges[ranges.len() - 1].1.abs_diff(least) as usize / 64 + 1];
            for (low, high) in &ranges {
                for bits in mask::cut(low.abs_diff(least) as usize..high.abs_diff(least) as usize + 1, 64) {
                    words[bits.start / 64] |= mask::low_bits(bits.len()) << (bits.start % 64);
                }
            }
            (least, words)
        });
        Self { ranges: Some(ranges), table, set: None, narrow: fits_i32(bounds) }
    }

    pub fn of_set(set: &Arc<IntSet>, bounds: (i64, i64)) -> Self {
        Self {
            ranges: None,
            table: None,
            set: Some(set.clone()),
            narrow: fits_i32(bounds) && fits_i32((set.min(), set.max())),
        }
    }

    /// Matches the codes of the dictionary entries that pass.
    pub fn of_codes(passes: impl ExactSizeIterator<Item = bool>) -> Self {
        let bounds = (0, passes.len() as i64 - 1);
        Self::of_ranges((0..).zip(passes).filter_map(|(code, passes)| passes.then_some((code, code))), bounds)
    }

    pub fn few_ranges(&self) -> Option<&[(i64, i64)]> {
        self.ranges.as_deref().filter(|ranges| ranges.len() <= FEW_RANGES)
    }

    #[inline]
    pub fn contains(&self, value: i64) -> bool {
        match (&self.set, &self.table) {
            (Some(set), _) => set.contains(value),
            (None, Some((least, words))) => {
                let bit = value.wrapping_sub(*least) as u64;
                words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
            }
            (None, None) => self.first_reaching(value).is_some_and(|(low, _)| low <= value),
        }
    }

    /// How many of the values from `min` to `max` match.
    pub fn verdict(&self, min: i64, max: i64) -> Verdict {
        if let Some(set) = &self.set {
            return if set.overlaps(min, max) { Verdict::Some } else { Verdict::None };
        }
        match self.first_reaching(min) {
            Some((low, high)) if low <= min && max <= high => Verdict::All,
            Some((low, _)) if low <= max => Verdict::Some,
            _ => Verdict::None,
        }
    }

    #[inline]
    fn first_reaching(&self, value: i64) -> Option<(i64, i64)> {
        let ranges = self.ranges.as_deref()?;
        ranges.get(ranges.partition_point(|&(_, high)| high < value)).copied()
    }

    /// Decodes at most a block's worth of rows and sets the bits of those that match.
    pub(super) fn mark(&self, ints: &Ints, rows: Range<usize>, mask: &mut BlockMask) {
        let keys = self.set.as_ref().and_then(|set| Some((set.min() as i32, set.exact_words()?)));
        let bitmap = keys.or(self.table.as_ref().map(|(least, words)| (*least as i32, &words[..])));
        match (self.narrow, bitmap) {
            (true, Some((min, words))) => kernel::probe(ints.decode(rows, &mut kernel::scratch()), min, words, mask),
            (true, None) => self.mark_values::<i32>(ints.decode(rows, &mut kernel::scratch()), mask),
            (false, _) => self.mark_values::<i64>(ints.decode(rows, &mut kernel::scratch()), mask),
        }
    }

    fn mark_values<L: Lane>(&self, values: &[L], mask: &mut BlockMask) {
        match (self.few_ranges(), self.set.as_deref()) {
            (Some(ranges), _) => {
                ranges.iter().for_each(|&(low, high)| L::between(values, low, high.abs_diff(low), mask))
            }
            (None, Some(set)) => mask::mark(values, mask, |value| set.contains(value.into())),
            (None, None) => mask::mark(values, mask, |value| self.contains(value.into())),
        }
    }
}
