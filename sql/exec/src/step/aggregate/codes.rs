//! Finds what a chunk's keys repeat without hashing them: runs, and few combinations of codes.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type, UInt32Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use fulmar_types::bounds;

use crate::chunk::widen;

/// The rows that tell whether the rest are worth a look.
const SAMPLE_ROWS: usize = 256;

/// The first row of each run of equal keys, if runs have at least `mean_rows` on average. Equal strings in different
/// places may start a run.
pub fn run_starts(keys: &[ArrayRef], mean_rows: usize) -> Option<Vec<u32>> {
    let changes = |rows: usize| {
        let mut each = keys.iter().map(|key| changes_of(key, rows));
        let first = each.next()??;
        let all = each.try_fold(first, |all, own| Some(&all | &own?))?;
        Some((all.count_set_bits() + 1, all)).filter(|(runs, _)| runs * mean_rows <= rows)
    };
    let rows = Some(keys.first()?.len()).filter(|&rows| rows > 0)?;
    changes(rows.min(SAMPLE_ROWS))?;
    let (runs, changes) = changes(rows)?;
    let mut starts = Vec::with_capacity(runs);
    starts.push(0);
    starts.extend(changes.set_indices_u32().map(|before| before + 1));
    Some(starts)
}

/// A bit for each of the first `rows` that differs from the one after it.
fn changes_of(key: &ArrayRef, rows: usize) -> Option<BooleanBuffer> {
    let values = match key.data_type() {
        DataType::Int16 => differences(&key.as_primitive::<Int16Type>().values()[..rows]),
        DataType::Int32 => differences(&key.as_primitive::<Int32Type>().values()[..rows]),
        DataType::Int64 => differences(&key.as_primitive::<Int64Type>().values()[..rows]),
        DataType::Utf8View => differences(&key.as_string_view().views()[..rows]),
        _ => differences(&key.as_dictionary_opt::<UInt32Type>()?.keys().values()[..rows]),
    };
    let Some(present) = key.nulls().map(NullBuffer::inner) else { return Some(values) };
    Some(&values | &(&present.slice(0, rows - 1) ^ &present.slice(1, rows - 1)))
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn differences<T: PartialEq>(values: &[T]) -> BooleanBuffer {
    let mut words = Vec::with_capacity(values.len().div_ceil(64));
    for (block, next) in values.chunks(64).zip(values[1..].chunks(64)) {
        let mut word = 0_u64;
        for (place, (value, next)) in block.iter().zip(next).enumerate() {
            word |= u64::from(value != next) << place;
        }
        words.push(word);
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
