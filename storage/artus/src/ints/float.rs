//! Floats as integers that order as SQL orders them, with every bit kept.
//!
//! The usual order of float bits puts negative NaNs first. Subtracting their number wraps them round to the end, after
//! the other NaNs. Values that SQL holds equal (the zeros, the NaNs) get adjacent keys, so a comparison is a range.

const NEGATIVE_NANS_64: i64 = (1 << 52) - 1;
const NEGATIVE_NANS_32: i32 = (1 << 23) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single = 4,
    Double = 8,
}

#[inline(always)]
pub fn key_of_double(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    (bits ^ (bits >> 63 & i64::MAX)).wrapping_sub(NEGATIVE_NANS_64)
}

#[inline(always)]
pub fn double_of_key(key: i64) -> f64 {
    let ordered = key.wrapping_add(NEGATIVE_NANS_64);
    f64::from_bits((ordered ^ (ordered >> 63 & i64::MAX)) as u64)
}

#[inline(always)]
pub fn key_of_single(value: f32) -> i32 {
    let bits = value.to_bits() as i32;
    (bits ^ (bits >> 31 & i32::MAX)).wrapping_sub(NEGATIVE_NANS_32)
}

#[inline(always)]
pub fn single_of_key(key: i32) -> f32 {
    let ordered = key.wrapping_add(NEGATIVE_NANS_32);
    f32::from_bits((ordered ^ (ordered >> 31 & i32::MAX)) as u32)
}
