//! Finds the few bytes that give a file its structure, 64 bytes at a time.
//!
//! Fields are mostly shorter than a vector, so a search that starts afresh for each spends its time starting. One
//! comparison of a block yields a mask that serves every field in it.

use std::ops::Range;

const BLOCK: usize = 64;

/// The positions in a range at which any of `N` bytes stands, in ascending order.
pub(super) struct Marks<'a, const N: usize> {
    bytes: &'a [u8],
    needles: [u8; N],
    block: usize,
    end: usize,
    mask: u64,
}

impl<'a, const N: usize> Marks<'a, N> {
    /// Bytes after `range` spare its last block a copy, and are never reported.
    #[inline]
    pub fn new(bytes: &'a [u8], range: Range<usize>, needles: [u8; N]) -> Self {
        let mut marks = Self { bytes, needles, block: range.start, end: range.end, mask: 0 };
        if !range.is_empty() {
            marks.load();
        }
        marks
    }

    /// Passes over every mark before `position`.
    #[inline]
    pub fn skip_to(&mut self, position: usize) {
        let offset = position - self.block;
        if offset < BLOCK {
            self.mask &= u64::MAX << offset;
        } else {
            *self = Self::new(self.bytes, position..self.end, self.needles);
        }
    }

    #[inline]
    fn load(&mut self) {
        let rest = &self.bytes[self.block..];
        self.mask = match rest.first_chunk() {
            Some(block) => matches(block, self.needles),
            None => {
                let mut block = [0; BLOCK];
                block[..rest.len()].copy_from_slice(rest);
                matches(&block, self.needles)
            }
        };
        self.mask &= u64::MAX >> BLOCK.saturating_sub(self.end - self.block);
    }
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            if self.block + BLOCK >= self.end {
                return None;
            }
            self.block += BLOCK;
            self.load();
        }
        let position = self.block + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(position)
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn matches<const N: usize>(block: &[u8; BLOCK], needles: [u8; N]) -> u64 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_or_si128};
    use std::arch::x86_64::{_mm_set1_epi8, _mm_setzero_si128};

    let mut mask = 0;
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        // SAFETY: every x86-64 processor has SSE2, and the unaligned load reads exactly the 16 bytes of `lane`.
        let bits = unsafe {
            let lane = _mm_loadu_si128(lane.as_ptr().cast());
            let mut found = _mm_setzero_si128();
            for needle in needles {
                found = _mm_or_si128(found, _mm_cmpeq_epi8(lane, _mm_set1_epi8(needle.cast_signed())));
            }
            _mm_movemask_epi8(found)
        };
        mask |= u64::from(bits as u16) << (16 * index);
    }
    mask
}

#[cfg(not(target_arch = "x86_64"))]
use portable_matches as matches;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline]
fn portable_matches<const N: usize>(block: &[u8; BLOCK], needles: [u8; N]) -> u64 {
    /// Multiplying by it moves the lowest bit of each of eight bytes into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    let found = block.map(|byte| needles.iter().fold(0, |found, needle| found | u8::from(byte == *needle)));
    let words = found.as_chunks::<8>().0.iter().rev();
    words.fold(0, |mask, word| mask << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn finds_what_a_plain_loop_finds() {
        let mut random = StdRng::seed_from_u64(1);
        let needles = [b',', 0, 0xff];
        for _ in 0..500 {
            let length = random.random_range(0..300);
            let bytes: Vec<u8> = (0..length).map(|_| b",\0\xffabcde"[random.random_range(0..8)]).collect();
            let end = random.random_range(0..=length);
            let start = random.random_range(0..=end);
            let resume = random.random_range(start..=end + 1);

            let mut marks = Marks::new(&bytes, start..end, needles);
            marks.skip_to(resume);
            let expected: Vec<usize> = (resume..end).filter(|at| needles.contains(&bytes[*at])).collect();
            assert_eq!(marks.collect::<Vec<_>>(), expected);
            if let Some(block) = bytes.first_chunk() {
                assert_eq!(matches(block, needles), portable_matches(block, needles));
            }
        }
    }
}
