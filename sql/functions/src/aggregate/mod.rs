//! Aggregates, with PostgreSQL's result types and digits.
//!
//! An [`Accumulator`] folds batches into many groups at once. A [`RowAccumulator`] folds values into one group, for
//! lookups and window frames. Both end in the same arithmetic, so they give the same answer.

mod buffered;
mod count;
mod declare;
mod distinct;
mod exact_sum;
mod extreme;
mod float_sum;
mod log;
mod moments;
mod row;
mod row_wise;
mod selection;
mod sketch_union;
#[cfg(test)]
mod tests;

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use fulmar_types::Result;

pub use declare::{Aggregate, WindowFunction};
pub use row::RowAccumulator;

/// Says which group each row of a batch belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Groups<'a> {
    pub rows: usize,
    /// One for each row, all below `total`. `None` puts every row in group 0.
    pub ids: Option<&'a [u32]>,
    /// How many groups exist so far.
    pub total: usize,
}

/// A batch whose rows come in runs, each of one group.
#[derive(Clone, Copy, Debug)]
pub struct Runs<'a> {
    pub rows: usize,
    /// The first row of each, from 0.
    pub starts: &'a [u32],
    /// The group of each, all below `total`.
    pub ids: &'a [u32],
    pub total: usize,
}

impl Runs<'_> {
    /// Each one's group and rows.
    fn each(self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let ends = self.starts[1..].iter().map(|&start| start as usize).chain([self.rows]);
        self.ids.iter().zip(self.starts).zip(ends).map(|((&id, &start), end)| (id as usize, start as usize..end))
    }

    /// The group of each row.
    pub fn spread(self) -> Vec<u32> {
        // Differences and then their sums, since filling short runs one by one would mispredict at each end.
        let (mut ids, mut last) = (vec![0; self.rows], 0);
        for (&start, &id) in self.starts.iter().zip(self.ids) {
            ids[start as usize] = id.wrapping_sub(std::mem::replace(&mut last, id));
        }
        ids.iter_mut().fold(0_u32, |before, id| {
            *id = id.wrapping_add(before);
            *id
        });
        ids
    }
}

/// The state of one aggregate for many groups. A group that no row reached has the result of an empty input.
pub trait Accumulator: Send + Sync {
    /// `args` may be loose, and are followed by the order keys. Rows that `filter` leaves unset are skipped.
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()>;

    /// As `update` with no filter, a run at a time. It may decline with false, having added nothing.
    fn update_runs(&mut self, _args: &[ArrayRef], _runs: Runs<'_>) -> Result<bool> {
        Ok(false)
    }

    /// The types of the arrays that `take_state` gives. Any of them may hold nulls.
    fn state_types(&self) -> Vec<DataType>;

    /// One row for each of `total` groups, for another accumulator of the same call to merge. Leaves this one empty.
    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>>;

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()>;

    /// The canonical results of `total` groups. Leaves this accumulator empty.
    fn finish(&mut self, total: usize) -> Result<ArrayRef>;

    /// Bytes held, roughly.
    fn size(&self) -> usize;
}
