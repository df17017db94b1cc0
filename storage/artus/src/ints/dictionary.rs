//! The distinct values in order, and each row's position among them.

use std::mem::MaybeUninit;
use std::ops::Range;

use fulmar_types::{Objective, Result};
use hashbrown::HashMap;

use super::choose::{write, write_packed};
use super::{Encoding, Ints, Matcher};
use crate::kernel::{self, Lane};
use crate::layout::{Reader, ensure, put_count};

#[derive(Debug)]
pub struct Dictionary {
    entries: Vec<i64>,
    codes: Ints,
}

impl Dictionary {
    pub fn write(values: &[i64], objective: Objective, out: &mut Vec<u8>) {
        let mut arrivals = HashMap::<i64, u32, foldhash::fast::RandomState>::default();
        let arrival = |&value: &i64| {
            let next = arrivals.len() as u32;
            i64::from(*arrivals.entry(value).or_insert(next))
        };
        let mut codes: Vec<i64> = values.iter().map(arrival).collect();
        let mut entries: Vec<i64> = arrivals.keys().copied().collect();
        entries.sort_unstable();
        let mut ranks = vec![0; entries.len()];
        for (rank, entry) in entries.iter().enumerate() {
            ranks[arrivals[entry] as usize] = rank as i64;
        }
        codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        put_count(out, entries.len());
        match objective {
            Objective::Size => write(&entries, objective, out),
            Objective::Balanced | Objective::Speed => write_packed(&entries, out),
        }
        write(&codes, objective, out);
    }

    pub fn codes(&self) -> &Ints {
        &self.codes
    }

    pub fn on_codes(&self, matcher: &Matcher) -> Matcher {
        Matcher::of_codes(self.entries.iter().map(|&entry| matcher.contains(entry)))
    }
}

// SAFETY: `decode` fills `out`.
unsafe impl Encoding for Dictionary {
    fn parse(input: &mut Reader, rows: usize, depth: usize) -> Result<Self> {
        let count = input.count()?;
        ensure(count <= rows, "a dictionary is longer than its column")?;
        let entries = Ints::parse_within(input, count, depth)?.read(0..count, None);
        let codes = Ints::parse_within(input, rows, depth)?;
        codes.check_indexes(rows, count)?;
        Ok(Self { entries, codes })
    }

    fn get(&self, row: usize) -> i64 {
        self.entries[self.codes.get(row) as usize]
    }

    fn decode<L: Lane>(&self, rows: Range<usize>, out: &mut [MaybeUninit<L>]) {
        let mut scratch = kernel::scratch::<i32>();
        let (codes, entries) = (self.codes.decode(rows, &mut scratch), &self.entries[..]);
        kernel::fill(out, codes.iter().map(|&code| L::truncate(entries[code as usize])));
    }

    fn get_cost(&self) -> usize {
        self.codes.get_cost()
    }

    fn seek(&self, rows: Range<usize>, bound: i64) -> usize {
        self.codes.seek(rows, self.entries.partition_point(|&entry| entry < bound) as i64)
    }

    fn seek_between(&self, rows: Range<usize>, low: i64, limit: i64) -> Range<usize> {
        let [low, limit] = [low, limit].map(|bound| self.entries.partition_point(|&entry| entry < bound) as i64);
        self.codes.seek_between(rows, low, limit)
    }

    fn prefetch(&self, rows: Range<usize>) {
        self.codes.prefetch(rows);
    }

    fn describe(&self) -> String {
        format!("dictionary({} entries, {})", self.entries.len(), self.codes.describe())
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.entries) + self.codes.heap_bytes()
    }
}
