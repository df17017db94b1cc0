//! The kernels for any processor. They also finish the odd values that a vector loop leaves.

use std::mem::MaybeUninit;

use super::{Frame, Lane, fill, mask};
use crate::layout::word_at;

/// Appends offsets, each of which fits `width` bits, and fills the last byte with zeros.
#[inline]
pub fn pack(offsets: impl ExactSizeIterator<Item = u64>, width: u8, out: &mut Vec<u8>) {
    let (start, length) = (out.len(), (offsets.len() * usize::from(width)).div_ceil(8));
    out.resize(start + length + 8, 0);
    let bytes = &mut out[start..];
    let (mut at, mut pending, mut held) = (0, 0u64, 0u32);
    for offset in offsets {
        pending |= offset << held;
        held += u32::from(width);
        if held >= 64 {
            bytes[at..at + 8].copy_from_slice(&pending.to_le_bytes());
            at += 8;
            held -= 64;
            pending = offset.unbounded_shr(u32::from(width) - held);
        }
    }
    bytes[at..at + 8].copy_from_slice(&pending.to_le_bytes());
    out.truncate(start + length);
}

#[inline(always)]
pub fn unpack_one(packed: &[u8], width: u8, index: usize) -> u64 {
    let bit = index * usize::from(width);
    (word_at(packed, bit / 8) >> (bit % 8)) & mask::low_bits(width.into())
}

pub fn unpack<L: Lane>(packed: &[u8], frame: Frame, out: &mut [MaybeUninit<L>]) {
    for (index, slot) in out.iter_mut().enumerate() {
        slot.write(L::truncate(frame.value(unpack_one(packed, frame.width, index))));
    }
}

pub fn spread<L: Lane>(starts: &[u64], values: &[L], out: &mut [MaybeUninit<L>]) {
    spread_from(0, starts, values, out);
}

/// Spreads into `out[first..]`, where `values[0]` is the value of the row before.
#[inline]
pub fn spread_from<L: Lane>(first: usize, starts: &[u64], values: &[L], out: &mut [MaybeUninit<L>]) {
    let mut run = 0;
    let rows = (first..out.len()).map(|row| {
        run += (starts[row / 64] >> (row % 64) & 1) as usize;
        values[run]
    });
    fill(&mut out[first..], rows);
}

pub fn between32(values: &[i32], low: i32, span: u32, out: &mut [u64]) {
    mask::mark(values, out, |value| value.wrapping_sub(low) as u32 <= span);
}

pub fn between64(values: &[i64], low: i64, span: u64, out: &mut [u64]) {
    mask::mark(values, out, |value| value.wrapping_sub(low) as u64 <= span);
}

pub fn probe(values: &[i32], min: i32, bitmap: &[u64], out: &mut [u64]) {
    mask::mark(values, out, |value| {
        let bit = value.wrapping_sub(min) as u32 as usize;
        bitmap.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    });
}

pub fn spread_mask(starts: &[u64], runs: &[u64], out: &mut [u64]) {
    spread_mask_by(starts, runs, out, |bits, places| {
        mask::ones(places).enumerate().fold(0, |word, (index, place)| word | (bits >> index & 1) << place)
    });
}

/// Marks the runs whose answer differs from the one before, moves those marks to the rows where the runs start, and
/// lets each flip all the rows from there on.
#[inline(always)]
pub fn spread_mask_by(starts: &[u64], runs: &[u64], out: &mut [u64], deposit: impl Fn(u64, u64) -> u64) {
    let (mut run, mut before) = (0, 0u64);
    for (&starts, out) in starts.iter().zip(out) {
        let answers = mask::window(|index| runs.get(index).copied().unwrap_or(0), run);
        let mut word = deposit(answers ^ (answers << 1 | before), starts);
        for shift in [1, 2, 4, 8, 16, 32] {
            word ^= word << shift;
        }
        *out = word ^ before.wrapping_neg();
        before = *out >> 63;
        run += starts.count_ones() as usize;
    }
}
