//! Finds what a chunk's keys repeat without hashing them: runs, and few combinations of codes.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type, UInt32Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use arrow_schema::DataType;
use fulmar_types::bounds;

/// Shorter runs cost more to handle one by one than their rows do.
const MIN_MEAN_RUN: usize = 16;
/// The rows that tell whether the rest are worth a look.
const SAMPLE_ROWS: usize = 256;

/// The values of an integer array as 64 bits, whatever lies under its nulls.
pub fn widen(array: &dyn Array) -> Option<ScalarBuffer<i64>> {
    match array.data_type() {
        DataType::Int64 => Some(array.as_primitive::<Int64Type>().values().clone()),
        DataType::Int32 => Some(array.as_primitive::<Int32Type>().values().iter().map(|&v| i64::from(v)).collect()),
        DataType::Int16 => Some(array.as_primitive::<Int16Type>().values().iter().map(|&v| i64::from(v)).collect()),
        _ => None,
    }
}

/// The first row of each run of equal keys, if they are integers or dictionaries without nulls, and the runs are long.
pub fn run_starts(keys: &[ArrayRef]) -> Option<Vec<u32>> {
    let changes = |rows: usize| {
        let mut each = keys.iter().map(|key| changes_of(key, rows));
        let first = each.next()??;
        let all = each.try_fold(first, |all, own| Some(&all | &own?))?;
        ((all.count_set_bits() + 1) * MIN_MEAN_RUN <= rows).then_some(all)
    };
    let rows = keys.first()?.len();
    changes(rows.min(SAMPLE_ROWS))?;
    Some(std::iter::once(0).chain(changes(rows)?.set_indices_u32().map(|before| before + 1)).collect())
}

/// A bit for each of the first `rows` that differs from the one after it.
fn changes_of(key: &ArrayRef, rows: usize) -> Option<BooleanBuffer> {
    match key.data_type() {
        _ if key.null_count() > 0 || rows == 0 => None,
        DataType::Int16 => Some(differences(&key.as_primitive::<Int16Type>().values()[..rows])),
        DataType::Int32 => Some(differences(&key.as_primitive::<Int32Type>().values()[..rows])),
        DataType::Int64 => Some(differences(&key.as_primitive::<Int64Type>().values()[..rows])),
        _ => Some(differences(&key.as_dictionary_opt::<UInt32Type>()?.keys().values()[..rows])),
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn differences<T: PartialEq>(values: &[T]) -> BooleanBuffer {
    let mut words = Vec::with_capacity(values.len().div_ceil(64));
    for (block, next) in values.chunks(64).zip(values[1..].chunks(64)) {
        let pairs = || block.iter().zip(next).map(|(value, next)| value != next);
        // In long runs most words are zero, and that test vectorises.
        let changes = pairs().fold(false, |any, differs| any | differs);
        words.push(if changes { pairs().rfold(0_u64, |word, differs| word << 1 | u64::from(differs)) } else { 0 });
    }
    BooleanBuffer::new(words.into(), 0, values.len() - 1)
}

/// If each key is a dictionary or a narrow range of integers, packs each row's into one code below the result.
pub fn combine_codes(keys: &[ArrayRef], codes: &mut Vec<u32>) -> Option<usize> {
    let rows = keys.first()?.len();
    let coded = |key: &ArrayRef| key.data_type().is_signed_integer() || key.as_any_dictionary_opt().is_some();
    if !keys.iter().all(coded) {
        return None;
    }
    codes.clear();
    codes.resize(rows, 0);
    let mut combinations = 1_usize;
    for key in keys {
        // One more than the values, for null.
        let mut extend = |values: usize| {
            let stride = combinations;
            combinations = combinations.checked_mul(values.checked_add(1)?).filter(|&all| all <= rows)?;
            Some((stride as u32, values as u32))
        };
        if let Some(dictionary) = key.as_dictionary_opt::<UInt32Type>() {
            let (stride, null) = extend(dictionary.values().len())?;
            add_digit(codes, dictionary.keys().values().iter().copied(), key, stride, null);
        } else {
            let values = widen(key)?;
            let (min, max) = bounds(&values);
            let (stride, null) = extend(usize::try_from(max.abs_diff(min)).ok()?.checked_add(1)?)?;
            add_digit(codes, values.iter().map(|&value| (value - min) as u32), key, stride, null);
        }
    }
    Some(combinations)
}

fn add_digit(codes: &mut [u32], digits: impl Iterator<Item = u32>, key: &ArrayRef, stride: u32, null: u32) {
    let pairs = codes.iter_mut().zip(digits);
    match key.nulls() {
        None => pairs.for_each(|(code, digit)| *code += digit * stride),
        Some(nulls) => {
            pairs.zip(nulls).for_each(|((code, digit), valid)| *code += if valid { digit } else { null } * stride)
        }
    }
}
