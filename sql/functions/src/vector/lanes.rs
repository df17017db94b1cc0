//! The few loops that kernels are made of. Each is compiled twice, for AVX2 and for any processor.
//!
//! They run over nulls too, whose values may be anything, so what they are given must not panic.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use fulmar_types::Value;
use multiversion::multiversion;

use super::Datum;

/// An operand: a constant stays one value, so that it lives in a register.
#[derive(Clone)]
pub(super) enum Lanes<T: ArrowNativeType> {
    Same(T),
    Each(ScalarBuffer<T>),
}

impl<T: ArrowNativeType> Lanes<T> {
    #[inline]
    pub fn get(&self, row: usize) -> T {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values[row],
        }
    }

    pub fn map<R: ArrowNativeType>(&self, f: impl Fn(T) -> R) -> Lanes<R> {
        match self {
            Self::Same(value) => Lanes::Same(f(*value)),
            Self::Each(values) => Lanes::Each(map_each(values, |value, (): &mut ()| f(value)).0),
        }
    }
}

/// What the canonical array of an integer, float, date or time holds.
pub(super) trait Native: ArrowNativeType {
    type Arrow: ArrowPrimitiveType<Native = Self>;

    fn from_value(value: &Value) -> Option<Self>;

    fn lanes(datum: &Datum) -> Option<Lanes<Self>> {
        match datum {
            Datum::Scalar(value) => Self::from_value(value).map(Lanes::Same),
            Datum::Array(array) => Some(Lanes::Each(array.as_primitive_opt::<Self::Arrow>()?.values().clone())),
        }
    }

    fn array(values: ScalarBuffer<Self>, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(PrimitiveArray::<Self::Arrow>::new(values, nulls))
    }
}

macro_rules! native {
    ($($native:ty: $arrow:ty = $from_value:expr;)*) => {$(
        impl Native for $native {
            type Arrow = $arrow;

            fn from_value(value: &Value) -> Option<Self> {
                let convert: fn(&Value) -> Option<Self> = $from_value;
                convert(value)
            }
        }
    )*};
}

native! {
    i16: Int16Type = |value| value.physical_int()?.try_into().ok();
    i32: Int32Type = |value| value.physical_int()?.try_into().ok();
    i64: Int64Type = Value::physical_int;
    f32: Float32Type = |value| f64::from_value(value).map(|wide| wide as f32);
    f64: Float64Type = |value| if let Value::Float(float) = value { Some(*float) } else { None };
}

/// Integers of any width, as 64 bits.
pub(super) fn widened(datum: &Datum) -> Option<Lanes<i64>> {
    i64::lanes(datum)
        .or_else(|| Some(i32::lanes(datum)?.map(i64::from)))
        .or_else(|| Some(i16::lanes(datum)?.map(i64::from)))
}

/// Maps values, while `f` gathers a summary of them such as whether any overflowed.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn map_each<T: Copy, R: ArrowNativeType, S: Default>(
    values: &[T],
    f: impl Fn(T, &mut S) -> R,
) -> (ScalarBuffer<R>, S) {
    let (mut results, mut summary) = (Vec::with_capacity(values.len()), S::default());
    for (result, &value) in results.spare_capacity_mut().iter_mut().zip(values) {
        result.write(f(value, &mut summary));
    }
    // SAFETY: the capacity is at least `values.len()`, so the loop wrote that many elements.
    unsafe { results.set_len(values.len()) };
    (results.into(), summary)
}

#[multiversion(targets("x86_64+avx2"))]
fn map_pairs<T: Copy, R: ArrowNativeType, S: Default>(
    left: &[T],
    right: &[T],
    f: impl Fn(T, T, &mut S) -> R,
) -> (ScalarBuffer<R>, S) {
    let rows = left.len().min(right.len());
    let (mut results, mut summary) = (Vec::with_capacity(rows), S::default());
    for ((result, &a), &b) in results.spare_capacity_mut().iter_mut().zip(left).zip(right) {
        result.write(f(a, b, &mut summary));
    }
    // SAFETY: the capacity and both inputs are at least `rows` long, so the loop wrote that many elements.
    unsafe { results.set_len(rows) };
    (results.into(), summary)
}

/// [`map_each`] over two operands. `None` if neither is an array.
pub(super) fn combine<T: ArrowNativeType, R: ArrowNativeType, S: Default>(
    left: &Lanes<T>,
    right: &Lanes<T>,
    f: impl Fn(T, T, &mut S) -> R + Copy,
) -> Option<(ScalarBuffer<R>, S)> {
    match (left, right) {
        (Lanes::Each(left), Lanes::Each(right)) => Some(map_pairs(left, right, f)),
        (Lanes::Each(left), &Lanes::Same(b)) => Some(map_each(left, move |a, summary| f(a, b, summary))),
        (&Lanes::Same(a), Lanes::Each(right)) => Some(map_each(right, move |b, summary| f(a, b, summary))),
        (Lanes::Same(_), Lanes::Same(_)) => None,
    }
}

/// Maps an array by an `f` that also says whether it failed. `None` if it did so for a row that is not null.
pub(super) fn try_map<T: ArrowNativeType, R: ArrowNativeType>(
    input: &Lanes<T>,
    nulls: Option<&NullBuffer>,
    f: impl Fn(T) -> (R, bool) + Copy,
) -> Option<ScalarBuffer<R>> {
    let Lanes::Each(values) = input else { return None };
    let (results, failures) = map_each(values, move |value, failures: &mut u32| {
        let (result, failed) = f(value);
        *failures |= u32::from(failed);
        result
    });
    (failures == 0 || nulls?.valid_indices().all(|row| !f(values[row]).1)).then_some(results)
}

/// [`try_map`] over two operands.
pub(super) fn try_combine<T: ArrowNativeType, R: ArrowNativeType>(
    left: &Lanes<T>,
    right: &Lanes<T>,
    nulls: Option<&NullBuffer>,
    f: impl Fn(T, T) -> (R, bool) + Copy,
) -> Option<ScalarBuffer<R>> {
    let (results, failures) = combine(left, right, move |a, b, failures: &mut u32| {
        let (result, failed) = f(a, b);
        *failures |= u32::from(failed);
        result
    })?;
    (failures == 0 || nulls?.valid_indices().all(|row| !f(left.get(row), right.get(row)).1)).then_some(results)
}

#[multiversion(targets("x86_64+avx2"))]
pub(super) fn test_each<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let mut words = vec![0; values.len().div_ceil(64)];
    for (word, chunk) in words.iter_mut().zip(values.chunks(64)) {
        let mut bits = 0_u64;
        for (bit, &value) in chunk.iter().enumerate() {
            bits |= u64::from(test(value)) << bit;
        }
        *word = bits.to_le();
    }
    BooleanBuffer::new(Buffer::from_vec::<u64>(words), 0, values.len())
}

#[multiversion(targets("x86_64+avx2"))]
fn test_pairs<T: Copy>(left: &[T], right: &[T], test: impl Fn(T, T) -> bool) -> BooleanBuffer {
    let mut words = vec![0; left.len().div_ceil(64)];
    for ((word, left), right) in words.iter_mut().zip(left.chunks(64)).zip(right.chunks(64)) {
        let mut bits = 0_u64;
        for (bit, (&a, &b)) in left.iter().zip(right).enumerate() {
            bits |= u64::from(test(a, b)) << bit;
        }
        *word = bits.to_le();
    }
    BooleanBuffer::new(Buffer::from_vec::<u64>(words), 0, left.len())
}

/// [`test_each`] over two operands. `None` if neither is an array.
pub(super) fn test_both<T: ArrowNativeType>(
    left: &Lanes<T>,
    right: &Lanes<T>,
    test: impl Fn(T, T) -> bool + Copy,
) -> Option<BooleanBuffer> {
    match (left, right) {
        (Lanes::Each(left), Lanes::Each(right)) => Some(test_pairs(left, right, test)),
        (Lanes::Each(left), &Lanes::Same(b)) => Some(test_each(left, move |a| test(a, b))),
        (&Lanes::Same(a), Lanes::Each(right)) => Some(test_each(right, move |b| test(a, b))),
        (Lanes::Same(_), Lanes::Same(_)) => None,
    }
}

/// Copies `source` over `target` in the rows of `mask`.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn overwrite<T: ArrowNativeType>(target: &mut [T], mask: &BooleanBuffer, source: &Lanes<T>) {
    let words = mask.bit_chunks();
    for (index, (chunk, word)) in target.chunks_mut(64).zip(words.iter_padded()).enumerate() {
        match source {
            _ if word == 0 => {}
            Lanes::Same(value) => {
                for (bit, slot) in chunk.iter_mut().enumerate() {
                    *slot = std::hint::select_unpredictable(word >> bit & 1 == 1, *value, *slot);
                }
            }
            Lanes::Each(values) => {
                for (bit, (slot, value)) in chunk.iter_mut().zip(&values[64 * index..]).enumerate() {
                    *slot = std::hint::select_unpredictable(word >> bit & 1 == 1, *value, *slot);
                }
            }
        }
    }
}
