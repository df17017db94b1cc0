//! The threshold of a top-k's first key as tests on the encodings.

use std::ops::Range;
use std::sync::Arc;

use fulmar_artus::{Column, Filter};
use fulmar_tables::TabletScan;
use fulmar_types::{CompareOp, Test};

use super::Bound;
use crate::scan::reader::count;
use crate::step::sort::Bar;

pub struct TopFilter {
    column: Arc<Column>,
    /// A row must pass one of them.
    prepared: Option<(Arc<Bar>, Vec<Filter>)>,
}

impl TopFilter {
    pub fn new(column: Arc<Column>) -> Self {
        Self { column, prepared: None }
    }

    /// Says how many bits it has cleared.
    pub fn apply(&mut self, bound: &Bound, rows: Range<usize>, keep: &mut [u64]) -> usize {
        let Some(bar) = bound.threshold.bar() else { return 0 };
        self.prepared.take_if(|(prepared_for, _)| !Arc::ptr_eq(prepared_for, &bar));
        let (_, filters) = self.prepared.get_or_insert_with(|| {
            let filters = alternatives(bound, &bar).map(|test| self.column.prepare(&test)).collect();
            (bar, filters)
        });
        let candidates = keep.to_vec();
        keep.fill(0);
        for filter in filters {
            let mut passed = candidates.clone();
            self.column.filter(filter, rows.clone(), &mut passed);
            keep.iter_mut().zip(passed).for_each(|(keep, passed)| *keep |= passed);
        }
        count(&candidates) - count(keep)
    }
}

pub fn may_match(bound: &Bound, tablet: &TabletScan) -> bool {
    let position = bound.keys[0].position;
    bound.threshold.bar().is_none_or(|bar| alternatives(bound, &bar).any(|test| tablet.may_match(position, &test)))
}

/// Each row that beats `bar` passes one of these.
fn alternatives(bound: &Bound, bar: &Bar) -> impl Iterator<Item = Test> + use<> {
    let (key, value, ties_pass) = (bound.keys[0], &bar.values[0], bound.key_count > 1);
    let (values, nulls_pass) = if value.is_null() {
        ((!key.nulls_first).then_some(Test::NotNull), ties_pass)
    } else {
        let op = if ties_pass { CompareOp::LtEq } else { CompareOp::Lt };
        (Some(Test::compare(if key.descending { op.flip() } else { op }, value.clone())), key.nulls_first)
    };
    values.into_iter().chain(nulls_pass.then_some(Test::IsNull))
}
