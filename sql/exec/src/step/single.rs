//! Enforces that a scalar subquery matches each outer row at most once: rows are numbered before the join,
//! and no number may leave it twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arrow_array::Int64Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fulmar_types::{Error, SqlState};
use parking_lot::Mutex;

use crate::pipeline::Step;

/// Adds a last column of numbers that are distinct across all partitions.
pub fn number_rows() -> Step {
    let next = AtomicI64::new(0);
    super::each(move |mut chunk| {
        let first = next.fetch_add(chunk.rows as i64, Ordering::Relaxed);
        chunk.columns.push(Arc::new(Int64Array::from_iter_values(first..first + chunk.rows as i64)));
        Ok(chunk)
    })
}

pub fn refuse_repeats(position: usize) -> Step {
    let seen = Mutex::new(Vec::<u64>::new());
    super::each(move |chunk| {
        let mut seen = seen.lock();
        for &number in chunk.columns[position].as_primitive::<Int64Type>().values() {
            let (word, bit) = (number as usize / 64, 1 << (number % 64));
            if word >= seen.len() {
                seen.resize(word + 1, 0);
            }
            if seen[word] & bit != 0 {
                let message = "more than one row returned by a subquery used as an expression";
                return Err(Error::new(SqlState::CardinalityViolation, message));
            }
            seen[word] |= bit;
        }
        Ok(chunk)
    })
}
