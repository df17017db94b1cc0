//! Hot loops: free functions over slices, with the instruction set picked at run time.
//!
//! Packed values lie end to end, least significant bit first. One value is then one load and a shift, and eight are
//! one byte shuffle, whatever the width: no code is generated for each width, and a short block needs no filler.

#[cfg(target_arch = "x86_64")]
mod avx2;
pub mod mask;
mod portable;
#[cfg(test)]
mod tests;

use std::mem::MaybeUninit;

pub use fulmar_types::bounds;
pub use portable::{pack, unpack_one};

use crate::BLOCK_ROWS;

/// Asks for the cache lines of `bytes`, and does not wait for them.
#[inline]
pub fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for byte in bytes.iter().step_by(64).chain(bytes.last()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it changes nothing that a program can see.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(byte).cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = bytes;
}

/// Values that [`Lane::spread`] may read beyond the last run.
pub const SPREAD_SLACK: usize = 8;

/// Room for a block of values, on the stack and not zeroed.
pub fn scratch<T>() -> [MaybeUninit<T>; BLOCK_ROWS + SPREAD_SLACK] {
    [const { MaybeUninit::uninit() }; _]
}

/// The width that holds offsets up to `span`. Widths of 58 to 63 bits could straddle nine bytes, so they become 64.
pub fn width_of(span: u64) -> u8 {
    match u64::BITS - span.leading_zeros() {
        bits @ ..=57 => bits as u8,
        _ => 64,
    }
}

pub fn is_width(width: u8) -> bool {
    width <= 57 || width == 64
}

/// How packed offsets become values: `base + step * offset`, wrapping.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub base: i64,
    pub step: u64,
    pub width: u8,
}

impl Frame {
    #[inline(always)]
    pub fn value(self, offset: u64) -> i64 {
        self.base.wrapping_add(offset.wrapping_mul(self.step) as i64)
    }
}

macro_rules! dispatch {
    ($fast:ident | $portable:ident ($($argument:expr),*)) => {{
        #[cfg(target_arch = "x86_64")]
        if avx2::is_available() {
            // SAFETY: the processor has the features that the kernel enables.
            return unsafe { avx2::$fast($($argument),*) };
        }
        portable::$portable($($argument),*)
    }};
}

/// An integer type that values are decoded into. A narrow lane gets the low bits of each value.
///
/// Every method with an `out` initialises all of it, and those with a `mask` OR into it a bit for each value.
pub trait Lane: Copy + Default + Into<i64> {
    fn truncate(value: i64) -> Self;

    /// Unpacks the first `out.len()` values. `packed` must run on for `PADDING` bytes after them.
    fn unpack(packed: &[u8], frame: Frame, out: &mut [MaybeUninit<Self>]);

    /// Repeats `values`, moving on to the next at each row whose bit in `starts` is set.
    fn spread(starts: &[u64], values: &[Self], out: &mut [MaybeUninit<Self>]);

    /// Marks the values that are at most `span` above `low`, in the lane's own wrapping arithmetic.
    fn between(values: &[Self], low: i64, span: u64, mask: &mut [u64]);
}

impl Lane for i32 {
    #[inline(always)]
    fn truncate(value: i64) -> Self {
        value as i32
    }

    fn unpack(packed: &[u8], frame: Frame, out: &mut [MaybeUninit<Self>]) {
        dispatch!(unpack32 | unpack(packed, frame, out))
    }

    fn spread(starts: &[u64], values: &[Self], out: &mut [MaybeUninit<Self>]) {
        dispatch!(spread32 | spread(starts, values, out))
    }

    fn between(values: &[Self], low: i64, span: u64, mask: &mut [u64]) {
        dispatch!(between32 | between32(values, low as i32, span as u32, mask))
    }
}

impl Lane for i64 {
    #[inline(always)]
    fn truncate(value: i64) -> Self {
        value
    }

    fn unpack(packed: &[u8], frame: Frame, out: &mut [MaybeUninit<Self>]) {
        dispatch!(unpack64 | unpack(packed, frame, out))
    }

    fn spread(starts: &[u64], values: &[Self], out: &mut [MaybeUninit<Self>]) {
        dispatch!(spread64 | spread(starts, values, out))
    }

    fn between(values: &[Self], low: i64, span: u64, mask: &mut [u64]) {
        dispatch!(between64 | between64(values, low, span, mask))
    }
}

/// Marks those of at most a block of values whose bit, counted from `min`, is set in `bitmap`, which has fewer
/// than 2^31 bits. `min` and the last set bit's value must both be `i32`s.
pub fn probe(values: &[i32], min: i32, bitmap: &[u64], mask: &mut [u64]) {
    dispatch!(probe | probe(values, min, bitmap, mask))
}

/// Turns a bit for each run into a bit for each row. Bit 0 of `starts` must be set.
pub fn spread_mask(starts: &[u64], runs: &[u64], out: &mut [u64]) {
    dispatch!(spread_mask | spread_mask(starts, runs, out))
}

/// Fills `out` from an iterator of the same length.
#[inline(always)]
pub fn fill<T>(out: &mut [MaybeUninit<T>], values: impl Iterator<Item = T>) -> &mut [T] {
    let mut written = 0;
    for (slot, value) in out.iter_mut().zip(values) {
        slot.write(value);
        written += 1;
    }
    assert_eq!(written, out.len());
    // SAFETY: the assertion shows that every slot was written.
    unsafe { out.assume_init_mut() }
}

/// Replaces each value with the wrapping sum of those up to it.
#[inline]
pub fn running_sum<L: Lane>(values: &mut [L]) {
    let mut sum = 0i64;
    for value in values {
        sum = sum.wrapping_add((*value).into());
        *value = L::truncate(sum);
    }
}
