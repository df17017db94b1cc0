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
        let anchored = rows.start.div_ceil(STRIDE)..rows.end.div_ceil(STRIDE);
        let reached = self.anchors.seek(anchored, bound) * STRIDE;
        let group = rows.start.max(reached.saturating_sub(STRIDE))..rows.end.min(reached);
        if group.is_empty() {
            return rows.start;
        }
        let mut scratch = [MaybeUninit::<i64>::uninit(); STRIDE];
        let values = self.deltas.decode(group.clone(), &mut scratch);
        values[0] = self.get(group.start);
        kernel::running_sum(values);
        group.start + values.partition_point(|&value| value < bound)
    }

    fn describe(&self) -> String {
        format!("delta({})", self.deltas.describe())
    }

    fn heap_bytes(&self) -> usize {
        self.anchors.heap_bytes() + self.deltas.heap_bytes()
    }
}
