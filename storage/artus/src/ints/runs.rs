//! One value for each run of equal rows, and a bitmap of the rows that start one.
//!
//! A bitmap rather than lengths: with a skip entry for each word, a row finds its run by one population count, and
//! runs of a few rows, as in a foreign key, expand without a branch.

use std::mem::MaybeUninit;
use std::ops::Range;

use bytes::Bytes;
use fulmar_types::Result;

use super::choose::write_packed;
use super::{Encoding, Ints, Matcher, partition_point};
use crate::kernel::mask::{self, BlockMask};
use crate::kernel::{self, Lane, SPREAD_SLACK};
use crate::layout::{Reader, ensure, word_at};

#[derive(Debug)]
pub struct Runs {
    starts: Bytes,
    /// How many runs start before each word of `starts`.
    skips: Vec<u32>,
    values: Ints,
}

impl Runs {
    pub fn write(values: &[i64], out: &mut Vec<u8>) {
        let mut firsts = Vec::new();
        let mut before = !*values.first().unwrap_or(&0);
        for group in values.chunks(64) {
            let mut word = 0;
            for (place, &value) in group.iter().enumerate() {
                word |= u64::from(value != before) << place;
                before = value;
            }
            firsts.extend(mask::ones(word).map(|place| group[place]));
            out.extend(word.to_le_bytes());
        }
        write_packed(&firsts, out);
    }

    #[inline(always)]
    fn word(&self, index: usize) -> u64 {
        word_at(&self.starts, index * 8)
    }

    #[inline]
    fn run_of(&self, row: usize) -> usize {
        self.skips[row / 64] as usize + (self.word(row / 64) << (63 - row % 64)).count_ones() as usize - 1
    }

    fn runs_of(&self, rows: &Range<usize>) -> Range<usize> {
        self.run_of(rows.start)..self.run_of(rows.end - 1) + 1
    }

    /// The first of `rows` that is in this run or a later one.
    fn start_of(&self, run: usize, rows: &Range<usize>) -> usize {
        let words = rows.start / 64..rows.end.div_ceil(64);
        let word = partition_point(words.start + 1..words.end, |word| self.skips[word] as usize <= run) - 1;
        let Some(within) = run.checked_sub(self.skips[word] as usize) else { return rows.start };
        let place = mask::ones(self.word(word)).nth(within);
        place.map_or(rows.end, |place| (word * 64 + place).clamp(rows.start, rows.end))
    }

    /// The starts among rows of one block.
    fn starts_of(&self, rows: &Range<usize>) -> BlockMask {
        let mut starts = BlockMask::default();
        for (word, row) in starts.iter_mut().zip(rows.clone().step_by(64)) {
            *word = mask::window(|index| self.word(index), row) & mask::low_bits(rows.end - row);
        }
        starts
    }
}

// SAFETY: `decode` has a kernel fill `out`.
unsafe impl Encoding for Runs {
    fn parse(input: &mut Reader, rows: usize, depth: usize) -> Result<Self> {
        let words = rows.div_ceil(64);
        let starts = input.share(words * 8)?;
        ensure(rows > 0 && starts[0] & 1 == 1, "the first row starts no run")?;
        let (mut skips, mut runs) = (Vec::with_capacity(words), 0);
        for index in 0..words {
            skips.push(runs);
            runs += (word_at(&starts, index * 8) & mask::low_bits(rows - index * 64)).count_ones();
        }
        Ok(Self { starts, skips, values: Ints::parse_within(input, runs as usize, depth)? })
    }

    fn get(&self, row: usize) -> i64 {
        self.values.get(self.run_of(row))
    }

    fn decode<L: Lane>(&self, rows: Range<usize>, out: &mut [MaybeUninit<L>]) {
        let mut scratch = kernel::scratch();
        let runs = self.values.decode(self.runs_of(&rows), &mut scratch).len();
        let values = &mut scratch[..runs + SPREAD_SLACK];
        values[runs..].fill(MaybeUninit::new(L::default()));
        let mut starts = self.starts_of(&rows);
        starts[0] &= !1;
        // SAFETY: the runs were decoded and the slack filled just above.
        L::spread(&starts, unsafe { values.assume_init_ref() }, out);
    }

    fn get_cost(&self) -> usize {
        8 + self.values.get_cost()
    }

    fn mark(&self, matcher: &Matcher, rows: Range<usize>, mask: &mut BlockMask) -> bool {
        let mut runs = BlockMask::default();
        matcher.mark(&self.values, self.runs_of(&rows), &mut runs);
        let mut starts = self.starts_of(&rows);
        starts[0] |= 1;
        kernel::spread_mask(&starts, &runs, mask);
        true
    }

    fn seek(&self, rows: Range<usize>, bound: i64) -> usize {
        self.start_of(self.values.seek(self.runs_of(&rows), bound), &rows)
    }

    fn seek_between(&self, rows: Range<usize>, low: i64, limit: i64) -> Range<usize> {
        let runs = self.values.seek_between(self.runs_of(&rows), low, limit);
        self.start_of(runs.start, &rows)..self.start_of(runs.end, &rows)
    }

    fn describe(&self) -> String {
        format!("runs({})", self.values.describe())
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.skips) + self.values.heap_bytes()
    }
}
