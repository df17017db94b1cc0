//! Counts distinct values: exactly where that is cheap, and otherwise by HyperLogLog.

use xxhash_rust::xxh3::xxh3_64;

use crate::kernel::{self, mask};

/// 4,096 registers give a standard error of 1.6%.
const INDEX_BITS: u32 = 12;
const REGISTERS: usize = 1 << INDEX_BITS;

/// The widest span counted in a bitmap: 1 MiB, which stays in cache.
const BITMAP_SPAN: u64 = 1 << 23;

/// The hash is fixed because the estimate is stored and steers the choice of encoding.
pub struct Sketch([u8; REGISTERS]);

impl Sketch {
    pub fn new() -> Self {
        Self([0; REGISTERS])
    }

    #[inline(always)]
    pub fn add(&mut self, value: &[u8]) {
        self.add_hash(xxh3_64(value));
    }

    #[inline(always)]
    pub fn add_hash(&mut self, hash: u64) {
        let register = &mut self.0[(hash >> (64 - INDEX_BITS)) as usize];
        *register = (*register).max((hash | 1 << (64 - INDEX_BITS)).trailing_zeros() as u8 + 1);
    }

    pub fn estimate(&self) -> usize {
        let registers = REGISTERS as f64;
        let harmonic: f64 = self.0.iter().map(|&rank| 1.0 / (1u64 << rank) as f64).sum();
        let raw = 0.7213 / (1.0 + 1.079 / registers) * registers * registers / harmonic;
        let empty = self.0.iter().filter(|&&rank| rank == 0).count();
        let few = raw <= 2.5 * registers && empty > 0;
        (if few { registers * (registers / empty as f64).ln() } else { raw }).round() as usize
    }
}

pub fn count_ints(values: &[i64]) -> usize {
    if values.is_sorted() {
        return values.len() - values.windows(2).filter(|pair| pair[0] == pair[1]).count();
    }
    let (min, max) = kernel::bounds(values);
    let span = max.abs_diff(min);
    if span < 2 * values.len() as u64 {
        // Plain stores, unlike setting bits, do not wait for each other when values repeat.
        let mut seen = vec![false; span as usize + 1];
        values.iter().for_each(|value| seen[value.abs_diff(min) as usize] = true);
        seen.iter().filter(|&&seen| seen).count()
    } else if span < BITMAP_SPAN.min(256 * values.len() as u64) {
        let mut seen = vec![0u64; span as usize / 64 + 1];
        for offset in values.iter().map(|value| value.abs_diff(min) as usize) {
            seen[offset / 64] |= 1 << (offset % 64);
        }
        mask::count(&seen)
    } else {
        let mut sketch = Sketch::new();
        values.iter().for_each(|value| sketch.add(&value.to_le_bytes()));
        sketch.estimate().clamp(2, values.len())
    }
}
