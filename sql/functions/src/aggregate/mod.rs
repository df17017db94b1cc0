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

/// The state of one aggregate for many groups. A group that no row reached has the result of an empty input.
pub trait Accumulator: Send + Sync {
    /// `args` may be loose, and are followed by the order keys. Rows that `filter` leaves unset are skipped.
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()>;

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
