//! Restates the build side's keys as tests for the scans under the probe side.

use std::ops::Bound;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal64Type;
use arrow_array::{Array, ArrayRef};
use fulmar_types::{IntSet, Test, Type, bounds, value_at};

use super::Spec;
use super::keys::without_nulls;
use super::table::Table;
use crate::chunk::widen;
use crate::scan::{FewKeys, JoinFilter};

/// A set of more keys than this repays building it only if it is a bitmap.
const MAX_SCATTERED_KEYS: usize = 1 << 22;
/// Keys that are not integers are listed, if there are no more than this in no more than so many rows.
const MAX_LISTED_KEYS: usize = 256;
const MAX_LISTED_ROWS: usize = 2048;

pub fn set(spec: &Spec, table: &Table, filters: &[Option<Arc<JoinFilter>>]) {
    let column = |position: usize| (table.rows.columns[position].clone(), spec.build.types[position]);
    let few = (table.rows.rows <= MAX_LISTED_ROWS && filters.iter().any(Option::is_some)).then(|| {
        Arc::new(FewKeys {
            columns: spec.build.keys.iter().map(|key| column(key.position)).collect(),
            rows: table.rows.rows,
        })
    });
    for (at, (key, filter)) in spec.build.keys.iter().zip(filters).enumerate() {
        let (Some(filter), (values, ty)) = (filter, column(key.position)) else { continue };
        if key.nulls_equal && values.null_count() > 0 {
            filter.set(None, None);
        } else {
            filter.set(key_test(&values, ty, table.key_set()), few.clone().map(|few| (few, at)));
        }
    }
}

/// One that all the column's values pass. `made` is their set, if there is one already.
pub fn key_test(column: &ArrayRef, ty: Type, made: Option<&Arc<IntSet>>) -> Option<Test> {
    let between = |values: &[i64], (min, max): (i64, i64)| {
        let row_of = |bound| (0..values.len()).find(|&row| values[row] == bound && column.is_valid(row));
        let value = |bound| Some(Bound::Included(value_at(column, ty, row_of(bound)?)));
        Some(Test::Range(value(min)?, value(max)?))
    };
    let Some(values) = widen(column) else {
        return listed(column, ty).or_else(|| {
            let values = column.as_primitive_opt::<Decimal64Type>()?.values();
            between(values, bounds(&without_nulls(values, column.nulls())))
        });
    };
    let set = match made {
        Some(set) => set.clone(),
        None => {
            let keys = without_nulls(&values, column.nulls());
            let (min, max) = bounds(&keys);
            if keys.len() > MAX_SCATTERED_KEYS && max.abs_diff(min) >= IntSet::EXACT_SPAN {
                return between(&values, (min, max));
            }
            Arc::new(IntSet::new(&keys))
        }
    };
    // A range costs nothing in the blocks that lie within it.
    let count = |words: &[u64]| words.iter().map(|word| u64::from(word.count_ones())).sum::<u64>();
    let has_no_gap =
        set.min() <= set.max() && set.exact_words().is_some_and(|words| count(words) > set.max().abs_diff(set.min()));
    if has_no_gap { between(&values, (set.min(), set.max())) } else { Some(Test::Ints(set)) }
}

fn listed(column: &ArrayRef, ty: Type) -> Option<Test> {
    let rows = (column.len() <= MAX_LISTED_ROWS).then_some(0..column.len())?;
    let mut values: Vec<_> = rows.filter(|&row| column.is_valid(row)).map(|row| value_at(column, ty, row)).collect();
    values.sort_unstable();
    values.dedup();
    (1..=MAX_LISTED_KEYS).contains(&values.len()).then_some(Test::In(values))
}
