//! Bitmasks with a bit for each row, and the cutting of row ranges into blocks.

use std::ops::Range;

use crate::BLOCK_ROWS;

pub const BLOCK_WORDS: usize = BLOCK_ROWS / 64;

/// A bit for each row of one block.
pub type BlockMask = [u64; BLOCK_WORDS];

/// Cuts `rows` at the multiples of `size`.
#[inline]
pub fn cut(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = rows.start;
    std::iter::from_fn(move || {
        let piece = start..rows.end.min((start / size + 1) * size);
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}

/// Cuts ascending positions, counted from `origin`, into those of each block.
pub fn cut_selection(origin: usize, mut selection: &[u32]) -> impl Iterator<Item = &[u32]> {
    std::iter::from_fn(move || {
        let end = ((origin + *selection.first()? as usize) / BLOCK_ROWS + 1) * BLOCK_ROWS - origin;
        let count = selection[..selection.len().min(BLOCK_ROWS)].partition_point(|&at| (at as usize) < end);
        selection.split_off(..count.max(1))
    })
}

#[inline(always)]
pub fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// The 64 bits from `bit` on, of the words that `word` gives.
#[inline(always)]
pub fn window(word: impl Fn(usize) -> u64, bit: usize) -> u64 {
    match bit % 64 {
        0 => word(bit / 64),
        shift => word(bit / 64) >> shift | word(bit / 64 + 1) << (64 - shift),
    }
}

/// The places of the set bits, from the lowest.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}

#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
pub fn count(mask: &[u64]) -> usize {
    let mut count = 0;
    for word in mask {
        count += word.count_ones() as usize;
    }
    count
}

/// Sets the bit of each value that passes.
#[inline(always)]
pub fn mark<T: Copy>(values: &[T], mask: &mut [u64], passes: impl Fn(T) -> bool) {
    for (values, word) in values.chunks(64).zip(mask) {
        *word |= values.iter().enumerate().fold(0, |word, (place, &value)| word | u64::from(passes(value)) << place);
    }
}

/// Clears each set bit whose position fails.
#[inline(always)]
pub fn retain(mask: &mut [u64], mut passes: impl FnMut(usize) -> bool) {
    for (index, word) in mask.iter_mut().enumerate() {
        *word = ones(*word).fold(0, |kept, place| kept | u64::from(passes(index * 64 + place)) << place);
    }
}

/// Copies `length` bits of `source`, from `from` on, to the start of a mask.
#[inline]
pub fn extract(source: &[u64], from: usize, length: usize) -> BlockMask {
    if length == BLOCK_ROWS && from.is_multiple_of(64) {
        return std::array::from_fn(|index| source[from / 64 + index]);
    }
    let word = |index| source.get(index).copied().unwrap_or(0);
    std::array::from_fn(|index| window(word, from + index * 64) & low_bits(length.saturating_sub(index * 64)))
}

/// The inverse of [`extract`] for a mask that has only lost bits since.
#[inline]
pub fn restore(target: &mut [u64], from: usize, length: usize, mask: &BlockMask) {
    if length == BLOCK_ROWS && from.is_multiple_of(64) {
        return target[from / 64..][..BLOCK_WORDS].copy_from_slice(mask);
    }
    for (index, &word) in mask.iter().enumerate().take(length.div_ceil(64)) {
        let lost = u128::from(!word & low_bits(length - index * 64)) << (from % 64);
        target[from / 64 + index] &= !(lost as u64);
        if lost >> 64 != 0 {
            target[from / 64 + index + 1] &= !((lost >> 64) as u64);
        }
    }
}
