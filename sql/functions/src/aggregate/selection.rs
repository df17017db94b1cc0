//! The rows of a batch that an aggregate takes, and the per-group vectors that they go into.
//!
//! Nulls and FILTER are dealt with once, by gathering the rows that remain, so that each hot loop has one form.

use std::borrow::Cow;

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use fulmar_types::Result;

use super::Groups;

/// With this many groups or fewer, neighbouring rows often share a group, and each addition would wait for the store
/// of the one before. A batch then goes into [`LANES`] sets of partial results, which its rows take in turn.
pub(super) const FEW_GROUPS: usize = 64;
pub(super) const LANES: usize = 4;
/// With this many or fewer it is quicker still to compare each row's group with them all, a vector at a time.
pub(super) const VECTOR_GROUPS: usize = 4;

pub(super) struct Selection<'a> {
    groups: Groups<'a>,
    /// `None` keeps every row.
    mask: Option<BooleanBuffer>,
    len: usize,
}

impl<'a> Selection<'a> {
    /// The rows that pass `filter` and are not null in `array`.
    pub fn new(groups: Groups<'a>, filter: Option<&BooleanBuffer>, array: Option<&dyn Array>) -> Self {
        let nulls = array.and_then(Array::logical_nulls).filter(|nulls| nulls.null_count() > 0);
        let mask = match (filter, nulls) {
            (Some(filter), Some(nulls)) => Some(filter & nulls.inner()),
            (Some(filter), None) => Some(filter.clone()),
            (None, nulls) => nulls.map(|nulls| nulls.into_inner()),
        };
        let len = mask.as_ref().map_or(groups.rows, BooleanBuffer::count_set_bits);
        Self { groups, mask: mask.filter(|_| len < groups.rows), len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn total(&self) -> usize {
        self.groups.total
    }

    pub fn mask(&self) -> Option<&BooleanBuffer> {
        self.mask.as_ref()
    }

    pub fn gather<'v, T: Copy>(&self, values: &'v [T]) -> Cow<'v, [T]> {
        let Some(mask) = &self.mask else { return values.into() };
        let mut kept = Vec::with_capacity(self.len);
        for (block, mut bits) in values.chunks(64).zip(mask.bit_chunks().iter_padded()) {
            if bits == u64::MAX {
                kept.extend_from_slice(block);
                continue;
            }
            kept.extend((0..bits.count_ones()).map(|_| {
                let value = block[bits.trailing_zeros() as usize];
                bits &= bits - 1;
                value
            }));
        }
        kept.into()
    }

    /// The groups of the selected rows, or `None` if there is but one group.
    pub fn ids(&self) -> Option<Cow<'a, [u32]>> {
        self.groups.ids.filter(|_| self.groups.total > 1).map(|ids| self.gather(ids))
    }

    /// Whether partial results in lanes will repay their setup.
    pub fn suits_lanes(&self) -> bool {
        self.groups.total <= FEW_GROUPS && self.len >= LANES * FEW_GROUPS
    }

    /// Marks the selected rows that `keep` accepts, given the row and its group.
    #[inline]
    pub fn narrow(&self, mut keep: impl FnMut(usize, u32) -> bool) -> BooleanBuffer {
        let Self { groups, mask, .. } = self;
        BooleanBuffer::collect_bool(groups.rows, |row| {
            mask.as_ref().is_none_or(|mask| mask.value(row)) && keep(row, groups.ids.map_or(0, |ids| ids[row]))
        })
    }

    /// Visits each selected row with its group.
    #[inline]
    pub fn try_for_each(&self, mut visit: impl FnMut(usize, usize) -> Result<()>) -> Result<()> {
        let mut set = self.mask.as_ref().map(BooleanBuffer::set_indices);
        for index in 0..self.len {
            let row = set.as_mut().and_then(Iterator::next).unwrap_or(index);
            visit(row, self.groups.ids.map_or(0, |ids| ids[row] as usize))?;
        }
        Ok(())
    }
}

/// Folds `values` into partial results for each lane and group. Every id is below [`FEW_GROUPS`].
#[inline]
pub(super) fn fold_lanes<T: Copy, S: Copy>(
    values: &[T],
    ids: &[u32],
    start: S,
    fold: impl Fn(&mut S, T),
) -> [[S; FEW_GROUPS]; LANES] {
    let mut lanes = [[start; FEW_GROUPS]; LANES];
    let ((values, last_values), (ids, last_ids)) = (values.as_chunks::<LANES>(), ids.as_chunks::<LANES>());
    for (values, ids) in values.iter().zip(ids) {
        for lane in 0..LANES {
            fold(&mut lanes[lane][ids[lane] as usize % FEW_GROUPS], values[lane]);
        }
    }
    for ((lane, value), id) in lanes.iter_mut().zip(last_values).zip(last_ids) {
        fold(&mut lane[*id as usize % FEW_GROUPS], *value);
    }
    lanes
}

/// Makes room for `total` groups, and for group 0 in any case.
pub(super) fn grow<T: Clone>(state: &mut Vec<T>, total: usize, empty: T) {
    if state.len() < total.max(1) {
        state.resize(total.max(1), empty);
    }
}

/// Takes the state of exactly `total` groups.
pub(super) fn take<T: Clone>(state: &mut Vec<T>, total: usize, empty: T) -> Vec<T> {
    state.resize(total, empty);
    std::mem::take(state)
}

pub(super) fn bytes_of<T>(state: &Vec<T>) -> usize {
    state.capacity() * size_of::<T>()
}
