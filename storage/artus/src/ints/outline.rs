//! Every integer encoding without its bulk, which stays in the file's pages until some rows are gathered.
//!
//! Parsing sees too little to vouch for the values, so gathering checks them.

use std::ops::Range;

use super::Scheme;
use super::alp::Scale;
use super::delta::STRIDE;
use super::packed::{Packed, Placed};
use crate::BLOCK_ROWS;
use crate::kernel::{self, Frame, mask};
use crate::layout::{Reader, damaged, ensure, word_at};
use crate::pages::{Cursor, Paged, Pages};

#[derive(Debug)]
pub struct IntsOutline {
    rows: usize,
    shape: Box<Shape>,
}

/// Each `at` is a place in the piece.
#[derive(Debug)]
enum Shape {
    Constant(i64),
    Packed {
        step: u64,
        blocks: Vec<Placed>,
        at: usize,
    },
    Delta {
        anchors: IntsOutline,
        deltas: IntsOutline,
    },
    /// `skips` says how many runs start before each block.
    Runs {
        at: usize,
        skips: Vec<u32>,
        values: IntsOutline,
    },
    Dictionary {
        entries: Vec<i64>,
        codes: IntsOutline,
    },
    Alp {
        scale: Scale,
        digits: IntsOutline,
        patch_rows: Vec<i64>,
        patch_keys: Vec<i64>,
    },
}

impl IntsOutline {
    pub fn parse(input: &mut Cursor<'_>, rows: usize) -> Paged<Self> {
        Self::parse_within(input, rows, 0)
    }

    fn parse_within(input: &mut Cursor<'_>, rows: usize, depth: usize) -> Paged<Self> {
        let inner = |input: &mut Cursor<'_>, rows| Self::parse_within(input, rows, depth + 1);
        let shape = match input.read(1, |input| Scheme::parse(input, depth))? {
            Scheme::Constant => Shape::Constant(input.read(8, Reader::int)?),
            Scheme::Packed => {
                let (step, blocks, length) =
                    input.read(Packed::frame_bytes(rows), |input| Packed::parse_frames(input, rows))?;
                Shape::Packed { step, blocks, at: input.skip(length)? }
            }
            Scheme::Delta => {
                Shape::Delta { anchors: inner(input, rows.div_ceil(STRIDE))?, deltas: inner(input, rows)? }
            }
            Scheme::Runs => {
                let (at, length) = (input.skip(0)?, rows.div_ceil(64) * 8);
                let (skips, runs) = input.read(length, |input| count_runs(input.take(length)?, rows))?;
                Shape::Runs { at, skips, values: inner(input, runs)? }
            }
            Scheme::Dictionary => {
                let count = input.count()?;
                ensure(count <= rows, "a dictionary is longer than its column")?;
                let entries = inner(input, count)?.gather(0..count, input.pages);
                let codes = inner(input, rows)?;
                Shape::Dictionary { entries: entries?, codes }
            }
            Scheme::Alp => {
                let (scale, digits) = (input.read(Scale::BYTES, Scale::parse)?, inner(input, rows)?);
                let count = input.count()?;
                ensure(count <= rows, "more patches than rows")?;
                let patch_rows = inner(input, count)?.gather(0..count, input.pages);
                let patch_keys = inner(input, count)?.gather(0..count, input.pages)?;
                let patch_rows = patch_rows?;
                ensure(patch_rows.is_sorted_by(|a, b| a < b), "patches are out of order")?;
                Shape::Alp { scale, digits, patch_rows, patch_keys }
            }
        };
        Ok(Self { rows, shape: Box::new(shape) })
    }

    /// The values of any rows. It asks at once for all the pages that it knows it needs.
    pub fn gather(&self, rows: Range<usize>, pages: &mut Pages) -> Paged<Vec<i64>> {
        ensure(rows.end <= self.rows, "a sequence is too short")?;
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        match &*self.shape {
            Shape::Constant(value) => Ok(vec![*value; rows.len()]),
            Shape::Packed { step, blocks, at } => gather_packed(*step, blocks, *at, rows, pages),
            Shape::Delta { anchors, deltas } => {
                let first = rows.start / STRIDE;
                let anchors = anchors.gather(first..rows.end.div_ceil(STRIDE), pages);
                let mut values = deltas.gather(first * STRIDE..rows.end, pages)?;
                for (group, anchor) in values.chunks_mut(STRIDE).zip(anchors?) {
                    group[0] = anchor;
                    kernel::running_sum(group);
                }
                Ok(values.split_off(rows.start % STRIDE))
            }
            Shape::Runs { at, skips, values } => {
                let first = rows.start / BLOCK_ROWS * BLOCK_ROWS;
                let starts = pages.get(at + first / 8..at + rows.end.div_ceil(8))?;
                let begun = (0..rows.end - first).scan(skips[first / BLOCK_ROWS] as usize, |begun, place| {
                    *begun += usize::from(starts[place / 8] >> (place % 8) & 1);
                    Some(begun.saturating_sub(1))
                });
                let runs: Vec<usize> = begun.skip(rows.start - first).collect();
                let values = values.gather(runs[0]..runs[runs.len() - 1] + 1, pages)?;
                Ok(runs.iter().map(|run| values[run - runs[0]]).collect())
            }
            Shape::Dictionary { entries, codes } => {
                let codes = codes.gather_indexes(rows, entries.len(), pages)?;
                Ok(codes.map(|code| entries[code]).collect())
            }
            Shape::Alp { scale, digits, patch_rows, patch_keys } => {
                let mut keys = digits.gather(rows.clone(), pages)?;
                keys.iter_mut().for_each(|key| *key = scale.key(*key));
                let place = |row: usize| patch_rows.partition_point(|&patched| patched < row as i64);
                for patch in place(rows.start)..place(rows.end) {
                    keys[patch_rows[patch] as usize - rows.start] = patch_keys[patch];
                }
                Ok(keys)
            }
        }
    }

    /// Values that index something of this length.
    pub fn gather_indexes(
        &self,
        rows: Range<usize>,
        length: usize,
        pages: &mut Pages,
    ) -> Paged<impl Iterator<Item = usize> + use<>> {
        let codes = self.gather(rows, pages)?;
        ensure(codes.iter().all(|code| (0..length as i64).contains(code)), "a code is outside its dictionary")?;
        Ok(codes.into_iter().map(|code| code as usize))
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Shape>()
            + match &*self.shape {
                Shape::Constant(_) => 0,
                Shape::Packed { blocks, .. } => size_of_val(&**blocks),
                Shape::Delta { anchors, deltas } => anchors.heap_bytes() + deltas.heap_bytes(),
                Shape::Runs { skips, values, .. } => size_of_val(&**skips) + values.heap_bytes(),
                Shape::Dictionary { entries, codes } => size_of_val(&**entries) + codes.heap_bytes(),
                Shape::Alp { digits, patch_rows, .. } => 2 * size_of_val(&**patch_rows) + digits.heap_bytes(),
            }
    }
}

/// How many runs start before each block, and in all.
fn count_runs(starts: &[u8], rows: usize) -> fulmar_types::Result<(Vec<u32>, usize)> {
    starts.first().filter(|&first| first & 1 == 1).ok_or_else(|| damaged("the first row starts no run"))?;
    let (mut skips, mut runs) = (Vec::with_capacity(rows.div_ceil(BLOCK_ROWS)), 0);
    for block in mask::cut(0..rows, BLOCK_ROWS) {
        skips.push(runs);
        let words = block.step_by(64).map(|row| word_at(starts, row / 8) & mask::low_bits(rows - row));
        runs += words.map(u64::count_ones).sum::<u32>();
    }
    Ok((skips, runs as usize))
}

fn gather_packed(step: u64, blocks: &[Placed], at: usize, rows: Range<usize>, pages: &mut Pages) -> Paged<Vec<i64>> {
    // Only every eighth value is sure to start a byte.
    let aligned = rows.start / 8 * 8;
    let bit_of = |row: usize| {
        let Placed { start, width, .. } = blocks[row / BLOCK_ROWS];
        8 * start as usize + row % BLOCK_ROWS * usize::from(width)
    };
    let end_bit = bit_of(rows.end - 1) + usize::from(blocks[(rows.end - 1) / BLOCK_ROWS].width);
    let first_byte = bit_of(aligned) / 8;
    let bytes = pages.get(at + first_byte..at + end_bit.div_ceil(8))?;
    let mut values = Vec::with_capacity(rows.end - aligned);
    for block in mask::cut(aligned..rows.end, BLOCK_ROWS) {
        let Placed { base, width, .. } = blocks[block.start / BLOCK_ROWS];
        let (frame, packed) = (Frame { base, step, width }, &bytes[bit_of(block.start) / 8 - first_byte..]);
        values.extend((0..block.len()).map(|place| frame.value(kernel::unpack_one(packed, width, place))));
    }
    Ok(values.split_off(rows.start - aligned))
}
