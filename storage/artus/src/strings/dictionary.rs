//! Finds a string column's distinct values, and gives up early where a dictionary would not pay.

use std::hash::BuildHasher;

use arrow_array::{Array, BinaryViewArray};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::views::INLINE_BYTES;
use crate::index::Sketch;

/// Past this many entries, a sketch of the whole column decides whether to go on.
const TRIAL_ENTRIES: usize = 2048;
/// A dictionary needs this many rows for each entry.
const ROWS_PER_ENTRY: usize = 4;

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
        if firsts.len() == TRIAL_ENTRIES || firsts.len() == most {
            let estimate = estimate(values);
            if firsts.len() == most || estimate > most {
                return Distinct::Many(estimate);
            }
        }
        codes.push(firsts.len() as i64);
        table.insert_unique(hashed, (view, firsts.len() as u32), |&(view, code)| hash(view, firsts[code as usize]));
        firsts.push(row);
    }
    if firsts.is_empty() { Distinct::Many(0) } else { Distinct::Few { firsts, codes } }
}

fn estimate(values: &BinaryViewArray) -> usize {
    let mut sketch = Sketch::new();
    values.iter().flatten().for_each(|value| sketch.add(value));
    sketch.estimate().min(values.len() - values.null_count())
}
