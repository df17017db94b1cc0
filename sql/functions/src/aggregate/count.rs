//! `count`, and the counters that `avg` divides by.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use fulmar_types::Result;
use multiversion::multiversion;

use super::selection::{Selection, VECTOR_GROUPS, bytes_of, fold_lanes, grow, take};
use super::{Accumulator, Groups, Runs};

pub(super) struct Count {
    counts_nulls: bool,
    counts: Vec<i64>,
}

impl Count {
    pub fn new(counts_nulls: bool) -> Self {
        Self { counts_nulls, counts: Vec::new() }
    }
}

impl Accumulator for Count {
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()> {
        grow(&mut self.counts, groups.total, 0);
        let argument = args.first().filter(|_| !self.counts_nulls);
        let selection = Selection::new(groups, filter, argument.map(AsRef::as_ref));
        match selection.ids() {
            None => self.counts[0] += selection.len() as i64,
            Some(ids) if groups.total <= VECTOR_GROUPS => {
                self.counts.iter_mut().zip(0..).for_each(|(count, group)| *count += occurrences(&ids, group));
            }
            Some(ids) if selection.suits_lanes() => {
                for lane in &fold_lanes(&ids, &ids, 0, |count, _| *count += 1) {
                    self.counts.iter_mut().zip(lane).for_each(|(count, partial)| *count += partial);
                }
            }
            Some(ids) => count_each(&mut self.counts, &ids),
        }
        Ok(())
    }

    fn update_runs(&mut self, args: &[ArrayRef], runs: Runs<'_>) -> Result<bool> {
        grow(&mut self.counts, runs.total, 0);
        let nulls = args.first().filter(|_| !self.counts_nulls).and_then(|argument| argument.logical_nulls());
        for (group, rows) in runs.each() {
            let absent = nulls.as_ref().map_or(0, |nulls| nulls.slice(rows.start, rows.len()).null_count());
            self.counts[group] += (rows.len() - absent) as i64;
        }
        Ok(true)
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![DataType::Int64]
    }

    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.finish(total)?])
    }

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()> {
        merge_counts(&mut self.counts, &state[0], groups);
        Ok(())
    }

    fn finish(&mut self, total: usize) -> Result<ArrayRef> {
        Ok(take_counts(&mut self.counts, total))
    }

    fn size(&self) -> usize {
        bytes_of(&self.counts)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn occurrences(ids: &[u32], group: u32) -> i64 {
    let mut count = 0;
    // A counter as narrow as the ids fills a vector with twice as many.
    for block in ids.chunks(u32::MAX as usize) {
        count += i64::from(block.iter().fold(0_u32, |count, id| count + u32::from(*id == group)));
    }
    count
}

pub(super) fn count_each(counts: &mut [i64], ids: &[u32]) {
    for id in ids {
        counts[*id as usize] += 1;
    }
}

pub(super) fn take_counts(counts: &mut Vec<i64>, total: usize) -> ArrayRef {
    Arc::new(Int64Array::from(take(counts, total, 0)))
}

pub(super) fn merge_counts(counts: &mut Vec<i64>, state: &ArrayRef, groups: Groups<'_>) {
    grow(counts, groups.total, 0);
    let partials = state.as_primitive::<Int64Type>().values();
    match groups.ids {
        None => counts[0] += partials.iter().sum::<i64>(),
        Some(ids) => ids.iter().zip(partials).for_each(|(id, partial)| counts[*id as usize] += partial),
    }
}
