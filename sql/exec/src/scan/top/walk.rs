//! Reads a tablet in the order of a top-k, from either end, and stops at the first row that cannot win.

use std::ops::{self, Range};
use std::sync::Arc;

use fulmar_artus::{BLOCK_ROWS, Column};
use fulmar_tables::TabletScan;
use fulmar_types::{Result, Test, Type, Value};

use super::{Bound, KeySource};
use crate::run::TopCounters;
use crate::scan::MORSEL_ROWS;

/// How the first keys of a top-k follow a table's sort order.
pub struct SortedPrefix {
    /// The first columns of the sort order, to which the scan's tests leave one value each.
    fixed: Vec<(usize, Value)>,
    /// Whether each key varies. Those that do are the next columns of the sort order, all in one direction.
    varies: Vec<bool>,
}

pub struct Walk {
    /// Those not yet read.
    rows: Range<usize>,
    is_backward: bool,
    /// Of the next morsel. It doubles, in case few rows pass the filters.
    stride: usize,
    /// The keys by which the rows are in order.
    keys: Vec<Arc<Column>>,
}

impl SortedPrefix {
    pub fn of(KeySource { scan, keys, .. }: &KeySource<'_>) -> Option<Self> {
        let only_value = |test: &Test| match test {
            Test::IsNull => Some(Value::Null),
            Test::Range(ops::Bound::Included(low), ops::Bound::Included(high)) if low == high => Some(low.clone()),
            Test::In(values) if values.len() == 1 => values.first().cloned(),
            _ => None,
        };
        let fixed = scan.table.sort_by.iter().map_while(|&position| {
            // A search of a bare `bpchar` ignores padding, which its tests do not.
            let searchable = scan.table.type_at(position) != Type::Char(None);
            let mut tests = scan.tests.iter().filter(|(at, _)| *at == position && searchable);
            Some((position, tests.find_map(|(_, test)| only_value(test))?))
        });
        let fixed: Vec<_> = fixed.collect();
        let (mut rest, mut direction) = (scan.table.sort_by[fixed.len()..].iter(), None);
        let varies = keys.iter().map_while(|key| {
            if fixed.iter().any(|(position, _)| *position == key.position) {
                return Some(false);
            }
            let follows = rest.next() == Some(&key.position);
            (follows && *direction.get_or_insert(key.descending) == key.descending).then_some(true)
        });
        let varies: Vec<_> = varies.collect();
        varies.contains(&true).then_some(Self { fixed, varies })
    }

    pub(super) fn first_varying(&self) -> usize {
        self.varies.iter().take_while(|varies| !**varies).count()
    }

    /// How many keys the tablet is in the order of. Its nulls are last, where a key may not want them.
    pub(super) fn keys_in_order(&self, bound: &Bound, tablet: &TabletScan) -> Option<usize> {
        let in_order = bound.keys.iter().zip(&self.varies).take_while(|(key, varies)| {
            let has_no_nulls = || tablet.zone(key.position).is_some_and(|zone| zone.nulls == 0);
            !**varies || key.nulls_first == key.descending || has_no_nulls()
        });
        Some(in_order.count()).filter(|&count| count > self.first_varying())
    }
}

impl Walk {
    /// None if the tablet is not in a useful order.
    pub async fn start(bound: &Bound, tablet: &TabletScan) -> Result<Option<Self>> {
        let Some(sorted) = &bound.sorted else { return Ok(None) };
        let Some(count) = sorted.keys_in_order(bound, tablet) else { return Ok(None) };
        let (mut rows, mut keys) = (tablet.rows(), Vec::new());
        for (position, value) in &sorted.fixed {
            rows = tablet.column(*position).await?.equal_range(rows, value);
        }
        for key in &bound.keys[..count] {
            keys.push(tablet.column(key.position).await?);
        }
        Ok(Some(Self { rows, is_backward: bound.keys[sorted.first_varying()].descending, stride: BLOCK_ROWS, keys }))
    }

    /// Rows from the start of a block. Any that lack the fixed values are left to the scan's tests.
    pub fn next(&mut self, bound: &Bound, counters: &TopCounters) -> Option<Range<usize>> {
        let best = if self.is_backward { self.rows.clone().next_back() } else { self.rows.clone().next() }?;
        if !bound.admits(self.keys.iter().map(|column| column.get(best))) {
            counters.rows_unread.add(std::mem::take(&mut self.rows).len());
            return None;
        }
        let block_of = |row: usize| row / BLOCK_ROWS * BLOCK_ROWS;
        let (Range { start, end }, stride) = (self.rows.clone(), self.stride);
        self.stride = MORSEL_ROWS.min(2 * stride);
        Some(if self.is_backward {
            self.rows.end = (block_of(best) + BLOCK_ROWS).saturating_sub(stride).max(start);
            block_of(self.rows.end)..end
        } else {
            self.rows.start = end.min(block_of(best) + stride);
            block_of(best)..self.rows.start
        })
    }
}
