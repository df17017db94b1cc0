//! Differences between neighbours, with a whole value as a skip entry every 64 rows.

use std::mem::MaybeUninit;
use std::ops::Range;

use fulmar_types::Result;

use super::choose::write_packed;
use super::{Encoding, Ints};
use crate::BLOCK_ROWS;
use crate::kernel::{self, Lane};
use crate::layout::Reader;

pub const STRIDE: usize = 64;

#[derive(Debug)]
pub struct Delta {
    anchors: Ints,
    /// One for each row. That of an anchored row is unused.
    deltas: Ints,
}

impl Delta {
    pub fn deltas(values: &[i64]) -> Vec<i64> {
        let mut deltas = Vec::with_capacity(values.len());
        for group in values.chunks(STRIDE) {
            // The unused delta repeats a neighbour, so that it widens nothing.
            deltas.push(group.get(1).map_or(*deltas.last().unwrap_or(&0), |next| next.wrapping_sub(group[0])));
            deltas.extend(group[1..].iter().zip(group).map(|(value, before)| value.wrapping_sub(*before)));
        }
        deltas
    }

    pub fn write(values: &[i64], out: &mut Vec<u8>) {
        write_packed(&values.iter().step_by(STRIDE).copied().collect::<Vec<_>>(), out);
        write_packed(&Self::deltas(values), out);
    }

    /// Those of sorted `rows` from the last anchor below `bound` up to the next anchor: the first, and their values.
    fn group_before<'a>(
        &self,
        rows: &Range<usize>,
        bound: i64,
        scratch: &'a mut [MaybeUninit<i64>; STRIDE],
    ) -> (usize, &'a [i64]) {
        let reached = self.anchors.seek(rows.start.div_ceil(STRIDE)..rows.end.div_ceil(STRIDE), bound);
        let Some(group) = reached.checked_sub(1).filter(|_| reached * STRIDE > rows.start) else {
            return (rows.start, &[]);
        };
        // From the anchor even if `rows` start later, since their first value needs the differences before it.
        let values = self.deltas.decode(group * STRIDE..rows.end.min(reached * STRIDE), scratch);
        values[0] = self.anchors.get(group);
        kernel::running_sum(values);
        let first = rows.start.max(group * STRIDE);
        (first, &values[first - group * STRIDE..])
    }
}

// SAFETY: `decode` has `Ints::decode` fill `out`.
unsafe impl Encoding for Delta {
    fn parse(input: &mut Reader, rows: usize, depth: usize) -> Result<Self> {
        let anchors = Ints::parse_within(input, rows.div_ceil(STRIDE), depth)?;
        Ok(Self { anchors, deltas: Ints::parse_within(input, rows, depth)? })
    }

    fn get(&self, row: usize) -> i64 {
        let anchor = self.anchors.get(row / STRIDE);
        if row.is_multiple_of(STRIDE) {
            return anchor;
        }
        let mut scratch = [MaybeUninit::<i64>::uninit(); STRIDE];
        let deltas = self.deltas.decode(row / STRIDE * STRIDE..row + 1, &mut scratch);
        deltas[1..].iter().fold(anchor, |sum, &delta| sum.wrapping_add(delta))
    }

    fn decode<L: Lane>(&self, rows: Range<usize>, out: &mut [MaybeUninit<L>]) {
        let values = self.deltas.decode(rows.clone(), out);
        let (head, groups) = values.split_at_mut(rows.len().min(rows.start.next_multiple_of(STRIDE) - rows.start));
        if let Some(first) = head.first_mut() {
            *first = L::truncate(self.get(rows.start));
            kernel::running_sum(head);
        }
        let mut scratch = [MaybeUninit::uninit(); BLOCK_ROWS / STRIDE];
        let anchors = self.anchors.decode(rows.start.div_ceil(STRIDE)..rows.end.div_ceil(STRIDE), &mut scratch);
        for (group, &mut anchor) in groups.chunks_mut(STRIDE).zip(anchors) {
            group[0] = anchor;
            kernel::running_sum(group);
        }
    }

    fn get_cost(&self) -> usize {
        STRIDE
    }

    fn seek(&self, rows: Range<usize>, bound: i64) -> usize {
        let mut scratch = [MaybeUninit::uninit(); STRIDE];
        let (first, values) = self.group_before(&rows, bound, &mut scratch);
        first + values.partition_point(|&value| value < bound)
    }

    fn seek_between(&self, rows: Range<usize>, low: i64, limit: i64) -> Range<usize> {
        let mut scratch = [MaybeUninit::uninit(); STRIDE];
        let (first, values) = self.group_before(&rows, low, &mut scratch);
        let start = first + values.partition_point(|&value| value < low);
        let end = start + values[start - first..].partition_point(|&value| value < limit);
        start..if end < first + values.len() || end == rows.end { end } else { self.seek(end..rows.end, limit) }
    }

    fn prefetch(&self, rows: Range<usize>) {
        self.anchors.prefetch(rows.start / STRIDE..rows.end.div_ceil(STRIDE));
        self.deltas.prefetch(rows.start / STRIDE * STRIDE..rows.end);
    }

    fn describe(&self) -> String {
        format!("delta({})", self.deltas.describe())
    }

    fn heap_bytes(&self) -> usize {
        self.anchors.heap_bytes() + self.deltas.heap_bytes()
    }
}
