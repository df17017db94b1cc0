//! Finds a string column's distinct values, and gives up early where a dictionary would not pay.

use std::hash::BuildHasher;

use arrow_array::{Array, BinaryViewArray};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use super::views::INLINE_BYTES;
use crate::index::Sketch;

/// Past this many entries, a sketch of the whole column decides whether to go on.
const TRIAL_ENTRIES: usize = 2048;
/// A dictionary pays if it has this many rows for each entry.
const ROWS_PER_ENTRY: usize = 4;
/// Or if one byte in this many is in a repeated value, and those come to as much for each row as its code costs,
/// measured before compression. So it does for addresses and titles, of which a few are common and most are rare.
const REPEATED_SHARE: usize = 3;
const CODE_COST_BYTES: usize = 6;
/// Of a long column's distinct values, one in this many is measured.
const SAMPLED: usize = 16;

pub enum Distinct {
    Few {
        /// The first row that holds each value.
        firsts: Vec<usize>,
        /// For each row that is not null, an index into `firsts`.
        codes: Vec<i64>,
    },
    /// About this many.
    Many(usize),
}

pub fn distinct(values: &BinaryViewArray) -> Distinct {
    let most = values.len() / ROWS_PER_ENTRY;
    let state = RandomState::default();
    let views = &values.views()[..];
    let is_inline = |view: u128| view as u32 as usize <= INLINE_BYTES;
    let hash = |view, row| if is_inline(view) { state.hash_one(view) } else { state.hash_one(values.value(row)) };
    let mut table = HashTable::<(u128, u32)>::new();
    let (mut firsts, mut codes) = (Vec::new(), Vec::with_capacity(values.len()));
    for (row, &view) in views.iter().enumerate() {
        if values.is_null(row) {
            codes.push(0);
            continue;
        }
        if let Some(&code) = codes.last().filter(|_| views[row - 1] == view && values.is_valid(row - 1)) {
            codes.push(code);
            continue;
        }
        let hashed = hash(view, row);
        let same = |&(other, code): &(u128, u32)| {
            other == view
                || (!is_inline(view)
                    && other as u64 == view as u64
                    && values.value(firsts[code as usize]) == values.value(row))
        };
        if let Some(&(_, code)) = table.find(hashed, same) {
            codes.push(code.into());
            continue;
        }
        let rehash = |&(view, code): &(u128, u32)| hash(view, firsts[code as usize]);
        if firsts.len() == TRIAL_ENTRIES.min(most) {
            let (estimate, repeats_pay) = survey(values);
            if estimate > most && !repeats_pay {
                return Distinct::Many(estimate);
            }
            table.reserve(estimate, rehash);
        }
        codes.push(firsts.len() as i64);
        table.insert_unique(hashed, (view, firsts.len() as u32), rehash);
        firsts.push(row);
    }
    if firsts.is_empty() { Distinct::Many(0) } else { Distinct::Few { firsts, codes } }
}

/// About how many distinct values there are, and whether enough bytes lie in repeats. Values are sampled by their
/// hash, so that a rare one counts for as much as a common one.
fn survey(values: &BinaryViewArray) -> (usize, bool) {
    let one_in = if values.len() < SAMPLED * TRIAL_ENTRIES { 1 } else { SAMPLED };
    let (mut sketch, mut sample, mut total_bytes) = (Sketch::new(), Vec::new(), 0);
    for value in values.iter().flatten() {
        let hash = xxh3_64(value);
        sketch.add_hash(hash);
        total_bytes += value.len();
        if hash as usize & (one_in - 1) == 0 && !value.is_empty() {
            sample.push((hash, value.len()));
        }
    }
    sample.sort_unstable_by_key(|&(hash, _)| hash);
    sample.dedup();
    let repeated = total_bytes.saturating_sub(one_in * sample.iter().map(|(_, length)| length).sum::<usize>());
    let pays = repeated * REPEATED_SHARE >= total_bytes && repeated >= CODE_COST_BYTES * values.len();
    (sketch.estimate().min(values.len() - values.null_count()), pays)
}

/// The places of the values, in their order. Ties are sorted again by the next seven bytes, so that long common
/// prefixes are read once and not at every comparison.
pub fn sorted(values: &[&[u8]]) -> Vec<usize> {
    const STEP: usize = 7;
    let mut items: Vec<(u64, usize)> = (0..values.len()).map(|place| (0, place)).collect();
    let mut ties = vec![(0..values.len(), 0)];
    while let Some((tied, depth)) = ties.pop() {
        let (mut start, items) = (tied.start, &mut items[tied]);
        if items.len() <= 4 {
            items.sort_unstable_by_key(|&(_, place)| &values[place][depth..]);
            continue;
        }
        for (key, place) in &mut *items {
            // The last byte is the length, or one more than a step for a value that goes on.
            let rest = &values[*place][depth..];
            let mut bytes =
                rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *rest.get(at).unwrap_or(&0)));
            bytes[STEP] = rest.len().min(STEP + 1) as u8;
            *key = u64::from_be_bytes(bytes);
        }
        items.sort_unstable_by_key(|&(key, _)| key);
        for equal in items.chunk_by(|left, right| left.0 == right.0) {
            if equal.len() > 1 && usize::from(equal[0].0 as u8) > STEP {
                ties.push((start..start + equal.len(), depth + STEP));
            }
            start += equal.len();
        }
    }
    items.into_iter().map(|(_, place)| place).collect()
}
