//! Floats that began as decimals, stored as their digits (Afroozeh, Kuffó and Boncz, "ALP: Adaptive Lossless
//! floating-Point Compression"). The sequence's values are the floats' keys; those that no digits give back exactly
//! are patched in.

use std::mem::MaybeUninit;
use std::ops::Range;

use alp::{ALPFloat, Exponents};
use fulmar_types::{Objective, Result};
use multiversion::multiversion;

use super::choose::{write, write_packed};
use super::float::{Precision, double_of_key, key_of_double, key_of_single, single_of_key};
use super::{Encoding, Ints};
use crate::kernel::{self, Lane};
use crate::layout::{Reader, damaged, ensure, put_count};

const SAMPLE_VALUES: usize = 256;

#[derive(Debug)]
pub struct Alp {
    scale: Scale,
    digits: Ints,
    patch_rows: Vec<i32>,
    patch_keys: Vec<i64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    precision: Precision,
    exponents: Exponents,
}

impl Scale {
    pub const BYTES: usize = 3;

    pub fn parse(input: &mut Reader) -> Result<Self> {
        let (precision, greatest) = match input.byte()? {
            4 => (Precision::Single, f32::MAX_EXPONENT),
            8 => (Precision::Double, f64::MAX_EXPONENT),
            _ => return Err(damaged("unknown float width")),
        };
        let exponents = Exponents { e: input.byte()?, f: input.byte()? };
        ensure(exponents.e.max(exponents.f) < greatest, "an exponent is out of range")?;
        Ok(Self { precision, exponents })
    }

    #[inline(always)]
    pub fn key(self, digits: i64) -> i64 {
        let (e, f) = (usize::from(self.exponents.e), usize::from(self.exponents.f));
        match self.precision {
            Precision::Single => key_of_single(digits as i32 as f32 * f32::F10[f] * f32::IF10[e]).into(),
            Precision::Double => {
                // AVX2 cannot convert 64-bit integers. This does, below 2^51; what it gets wrong is patched.
                let float = f64::from_bits(f64::SWEET.to_bits().wrapping_add(digits as u64)) - f64::SWEET;
                key_of_double(float * f64::F10[f] * f64::IF10[e])
            }
        }
    }

    fn digits(self, key: i64) -> Option<i64> {
        let digits = match self.precision {
            Precision::Single => alp::encode_single_unchecked(single_of_key(key as i32), self.exponents).into(),
            Precision::Double => alp::encode_single_unchecked(double_of_key(key), self.exponents),
        };
        (digits.unsigned_abs() < 1 << 51 && self.key(digits) == key).then_some(digits)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn keys_of<L: Lane>(scale: Scale, digits: &[i64], out: &mut [MaybeUninit<L>]) {
    assert_eq!(digits.len(), out.len());
    for (slot, &digits) in out.iter_mut().zip(digits) {
        slot.write(L::truncate(scale.key(digits)));
    }
}

/// Floats taken apart.
pub struct Split {
    scale: Scale,
    pub digits: Vec<i64>,
    pub patch_rows: Vec<i64>,
    patch_keys: Vec<i64>,
}

impl Split {
    /// None if a sample shows that most would be patches.
    pub fn new(keys: &[i64], precision: Precision) -> Option<Self> {
        let sample = keys.iter().copied().step_by((keys.len() / SAMPLE_VALUES) | 1);
        let exponents = match precision {
            Precision::Single => {
                alp::find_best_exponents(&sample.clone().map(|key| single_of_key(key as i32)).collect::<Vec<_>>())
            }
            Precision::Double => alp::find_best_exponents(&sample.clone().map(double_of_key).collect::<Vec<_>>()),
        };
        let scale = Scale { precision, exponents };
        let fitting: Vec<i64> = sample.clone().filter_map(|key| scale.digits(key)).collect();
        let mut last = *fitting.first().filter(|_| 2 * fitting.len() > sample.len())?;
        let (mut patch_rows, mut patch_keys) = (Vec::new(), Vec::new());
        let digits = keys.iter().enumerate().map(|(row, &key)| {
            // A patched row repeats a neighbour's digits, so that it widens nothing.
            last = scale.digits(key).unwrap_or_else(|| {
                patch_rows.push(row as i64);
                patch_keys.push(key);
                last
            });
            last
        });
        Some(Self { scale, digits: digits.collect(), patch_rows, patch_keys })
    }

    pub fn write(&self, objective: Objective, out: &mut Vec<u8>) {
        out.extend([self.scale.precision as u8, self.scale.exponents.e, self.scale.exponents.f]);
        write(&self.digits, objective, out);
        put_count(out, self.patch_rows.len());
        write_packed(&self.patch_rows, out);
        write_packed(&self.patch_keys, out);
    }
}

// SAFETY: `keys_of` fills `out`.
unsafe impl Encoding for Alp {
    fn parse(input: &mut Reader, rows: usize, depth: usize) -> Result<Self> {
        let scale = Scale::parse(input)?;
        let digits = Ints::parse_within(input, rows, depth)?;
        let count = input.count()?;
        ensure(count <= rows, "more patches than rows")?;
        let patch_rows: Vec<i32> = Ints::parse_within(input, count, depth)?.read(0..count, None);
        ensure(patch_rows.is_sorted_by(|&a, &b| 0 <= a && a < b), "patches are out of order")?;
        let patch_keys = Ints::parse_within(input, count, depth)?.read(0..count, None);
        Ok(Self { scale, digits, patch_rows, patch_keys })
    }

    fn get(&self, row: usize) -> i64 {
        match self.patch_rows.binary_search(&(row as i32)) {
            Ok(patch) => self.patch_keys[patch],
            Err(_) => self.scale.key(self.digits.get(row)),
        }
    }

    fn decode<L: Lane>(&self, rows: Range<usize>, out: &mut [MaybeUninit<L>]) {
        keys_of(self.scale, self.digits.decode(rows.clone(), &mut kernel::scratch()), out);
        let first = self.patch_rows.partition_point(|&row| row < rows.start as i32);
        let patches = self.patch_rows[first..].iter().zip(&self.patch_keys[first..]);
        for (&row, &key) in patches.take_while(|&(&row, _)| row < rows.end as i32) {
            out[row as usize - rows.start].write(L::truncate(key));
        }
    }

    fn get_cost(&self) -> usize {
        8 + self.digits.get_cost()
    }

    fn prefetch(&self, rows: Range<usize>) {
        self.digits.prefetch(rows);
    }

    fn describe(&self) -> String {
        format!("alp({}, {} patches)", self.digits.describe(), self.patch_rows.len())
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.patch_rows) + size_of_val(&*self.patch_keys) + self.digits.heap_bytes()
    }
}
