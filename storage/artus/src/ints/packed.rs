//! Bit-packed offsets from a frame of reference. Each block has its own base and width; the sequence has one step,
//! the common divisor of all offsets, so that whole prices or whole hours cost no more than counts.

use std::mem::MaybeUninit;
use std::ops::Range;

use bytes::Bytes;
use fulmar_types::Result;

use super::{Encoding, Matcher, partition_point};
use crate::BLOCK_ROWS;
use crate::kernel::mask::{self, BlockMask};
use crate::kernel::{self, Frame, Lane};
use crate::layout::{Reader, ensure};

#[derive(Debug)]
pub struct Packed {
    step: u64,
    blocks: Vec<Placed>,
    data: Bytes,
}

#[derive(Debug)]
pub(super) struct Placed {
    pub base: i64,
    pub start: u32,
    pub width: u8,
}

pub struct Block<'a> {
    frame: Frame,
    packed: &'a [u8],
}

impl Block<'_> {
    #[inline(always)]
    pub fn get(&self, place: usize) -> i64 {
        self.frame.value(kernel::unpack_one(self.packed, self.frame.width, place))
    }

    fn unpack<L: Lane>(&self, first: usize, out: &mut [MaybeUninit<L>]) {
        // Only every eighth value is sure to start a byte.
        let aligned = first.next_multiple_of(8);
        let (head, body) = out.split_at_mut(out.len().min(aligned - first));
        kernel::fill(head, (first..).map(|place| L::truncate(self.get(place))));
        if !body.is_empty() {
            L::unpack(&self.packed[aligned / 8 * usize::from(self.frame.width)..], self.frame, body);
        }
    }
}

/// The frames that would hold some values.
pub struct Frames {
    step: Step,
    bounds: Vec<(i64, i64)>,
}

impl Frames {
    pub fn of(values: &[i64]) -> Self {
        let bounds: Vec<_> = values.chunks(BLOCK_ROWS).map(kernel::bounds).collect();
        Self { step: Step::dividing(values), bounds }
    }

    pub fn is_constant(&self) -> bool {
        self.bounds.iter().all(|&(min, max)| min == max && min == self.bounds[0].0)
    }

    pub fn mean_width(&self) -> f64 {
        self.widths().map(f64::from).sum::<f64>() / self.bounds.len().max(1) as f64
    }

    fn widths(&self) -> impl Iterator<Item = u8> {
        self.bounds.iter().map(|&(min, max)| kernel::width_of(self.step.divide(max.abs_diff(min))))
    }
}

/// A divisor, in the form that divides its multiples exactly by a multiplication and a rotation.
#[derive(Clone, Copy)]
struct Step {
    size: u64,
    /// Of the odd part, modulo 2^64.
    inverse: u64,
    twos: u32,
}

impl Step {
    fn new(size: u64) -> Self {
        let twos = size.trailing_zeros();
        let odd = size >> twos;
        // Each round of Newton's method doubles the correct bits, from three.
        let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))));
        Self { size, inverse, twos }
    }

    /// The greatest that divides every difference between values.
    fn dividing(values: &[i64]) -> Self {
        let mut differences = values.iter().map(|value| value.abs_diff(values[0]));
        let mut step = Self::new(differences.find(|&difference| difference != 0).unwrap_or(1));
        while step.size > 1 {
            let greatest_quotient = u64::MAX / step.size;
            let Some(mut rest) = differences.find(|&difference| step.divide(difference) > greatest_quotient) else {
                break;
            };
            let mut divisor = step.size;
            while rest != 0 {
                (divisor, rest) = (rest, divisor % rest);
            }
            step = Self::new(divisor);
        }
        step
    }

    /// For any but a multiple, the result exceeds every true quotient.
    #[inline(always)]
    fn divide(self, multiple: u64) -> u64 {
        multiple.wrapping_mul(self.inverse).rotate_right(self.twos)
    }
}

impl Packed {
    pub fn write(values: &[i64], frames: &Frames, out: &mut Vec<u8>) {
        out.extend(frames.step.size.to_le_bytes());
        for (&(base, _), width) in frames.bounds.iter().zip(frames.widths()) {
            out.extend(base.to_le_bytes());
            out.push(width);
        }
        let step = frames.step;
        for ((block, &(base, _)), width) in values.chunks(BLOCK_ROWS).zip(&frames.bounds).zip(frames.widths()) {
            kernel::pack(block.iter().map(|value| step.divide(value.wrapping_sub(base) as u64)), width, out);
        }
    }

    /// How much [`Self::parse_frames`] takes.
    pub(super) fn frame_bytes(rows: usize) -> usize {
        8 + 9 * rows.div_ceil(BLOCK_ROWS)
    }

    /// The step, the blocks, and the length of the offsets that follow.
    pub(super) fn parse_frames(input: &mut Reader, rows: usize) -> Result<(u64, Vec<Placed>, usize)> {
        let step = input.int()? as u64;
        ensure(step > 0, "a step is zero")?;
        let (mut blocks, mut length) = (Vec::with_capacity(rows.div_ceil(BLOCK_ROWS)), 0);
        for block in mask::cut(0..rows, BLOCK_ROWS) {
            let (base, width) = (input.int()?, input.byte()?);
            ensure(kernel::is_width(width), "a bit width is out of range")?;
            blocks.push(Placed { base, start: length as u32, width });
            length += (block.len() * usize::from(width)).div_ceil(8);
        }
        Ok((step, blocks, length))
    }

    /// The block that holds `row`.
    #[inline(always)]
    pub fn block(&self, row: usize) -> Block<'_> {
        let Placed { base, start, width } = self.blocks[row / BLOCK_ROWS];
        Block { frame: Frame { base, step: self.step, width }, packed: &self.data[start as usize..] }
    }
}

// SAFETY: `Block::unpack` fills its head and has a kernel fill the rest.
unsafe impl Encoding for Packed {
    fn parse(input: &mut Reader, rows: usize, _depth: usize) -> Result<Self> {
        let (step, blocks, length) = Self::parse_frames(input, rows)?;
        Ok(Self { step, blocks, data: input.share(length)? })
    }

    #[inline(always)]
    fn get(&self, row: usize) -> i64 {
        self.block(row).get(row % BLOCK_ROWS)
    }

    fn decode<L: Lane>(&self, rows: Range<usize>, out: &mut [MaybeUninit<L>]) {
        self.block(rows.start).unpack(rows.start % BLOCK_ROWS, out);
    }

    fn get_cost(&self) -> usize {
        8
    }

    /// Compares the offsets themselves, in narrow lanes, with bounds moved into the block's frame.
    fn mark(&self, matcher: &Matcher, rows: Range<usize>, mask: &mut BlockMask) -> bool {
        let Block { frame, packed } = self.block(rows.start);
        let (Some(ranges), ..=32) = (matcher.few_ranges(), frame.width) else { return false };
        let mut scratch = kernel::scratch::<i32>();
        let offsets = &mut scratch[..rows.len()];
        Block { frame: Frame { base: 0, step: 1, ..frame }, packed }.unpack(rows.start % BLOCK_ROWS, offsets);
        // SAFETY: `unpack` initialised them.
        let offsets = unsafe { offsets.assume_init_ref() };
        for &(low, high) in ranges.iter().filter(|&&(_, high)| high >= frame.base) {
            let first = low.max(frame.base).abs_diff(frame.base).div_ceil(frame.step);
            let last = (high.abs_diff(frame.base) / frame.step).min(u32::MAX.into());
            if first <= last {
                i32::between(offsets, first as i64, last - first, mask);
            }
        }
        true
    }

    fn seek(&self, rows: Range<usize>, bound: i64) -> usize {
        if rows.start / BLOCK_ROWS != (rows.end - 1) / BLOCK_ROWS {
            return partition_point(rows, |row| self.get(row) < bound);
        }
        let block = self.block(rows.start);
        partition_point(rows, |row| block.get(row % BLOCK_ROWS) < bound)
    }

    fn prefetch(&self, rows: Range<usize>) {
        let Block { frame, packed } = self.block(rows.start);
        let (first, width) = (rows.start % BLOCK_ROWS, usize::from(frame.width));
        kernel::prefetch(&packed[first * width / 8..packed.len().min((first + rows.len()) * width / 8 + 1)]);
    }

    fn describe(&self) -> String {
        let widths = self.blocks.iter().map(|block| block.width);
        let (least, most) = (widths.clone().min().unwrap_or(0), widths.max().unwrap_or(0));
        let widths = if least == most { least.to_string() } else { format!("{least}-{most}") };
        let step = if self.step == 1 { String::new() } else { format!(" x {}", self.step) };
        format!("packed {widths} bits{step}")
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.blocks)
    }
}
