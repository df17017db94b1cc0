//! Binary search in rows that are sorted ascending, nulls last: first the zone map, then one block.

use std::cmp::Ordering;
use std::ops::{Bound, Range};

use fulmar_types::{Type, Value};

use super::filter::{abbreviations_between, codes_between, is_above, is_below};
use super::{Column, Data};
use crate::ints::{Ints, gallop, partition_point};
use crate::kernel;

/// What a search of one sorted column looks for.
#[derive(Clone, Copy, Debug)]
pub enum Sought<'a> {
    /// A null finds the nulls.
    Equal(&'a Value),
    Between(Bound<&'a Value>, Bound<&'a Value>),
}

impl<'a> Sought<'a> {
    /// None if it is the nulls.
    pub(super) fn bounds(self) -> Option<(Bound<&'a Value>, Bound<&'a Value>)> {
        match self {
            Self::Equal(Value::Null) => None,
            Self::Equal(value) => Some((Bound::Included(value), Bound::Included(value))),
            Self::Between(low, high) => Some((low, high)),
        }
    }
}

impl Column {
    pub fn find(&self, rows: Range<usize>, sought: Sought<'_>) -> Range<usize> {
        match sought {
            Sought::Equal(value) => self.equal_range(rows, value),
            Sought::Between(low, high) => self.range(rows, low, high),
        }
    }

    /// Whether a row sorts before those that are sought, among them or after them.
    pub fn locate(&self, row: usize, sought: Sought<'_>) -> Ordering {
        match (sought.bounds(), self.is_null(row)) {
            (None, true) => Ordering::Equal,
            (None, false) => Ordering::Less,
            (Some(_), true) => Ordering::Greater,
            (Some((low, _)), _) if is_below(low, |bound| self.compare(row, bound)) => Ordering::Less,
            (Some((_, high)), _) if is_above(high, |bound| self.compare(row, bound)) => Ordering::Greater,
            _ => Ordering::Equal,
        }
    }

    fn compare(&self, row: usize, bound: &Value) -> Ordering {
        match (self.get(row), bound) {
            (Value::Text(text), Value::Text(bound)) if self.ty == Type::Char(None) => {
                text.trim_end_matches(' ').cmp(bound.trim_end_matches(' '))
            }
            (value, _) => value.cmp(bound),
        }
    }

    /// Those of the sorted `rows` that equal `value`. A null finds the nulls.
    pub fn equal_range(&self, rows: Range<usize>, value: &Value) -> Range<usize> {
        if value.is_null() {
            return self.without_nulls(rows.clone()).end..rows.end;
        }
        self.range(rows, Bound::Included(value), Bound::Included(value))
    }

    /// Those of the sorted `rows` whose values lie between two bounds. Nulls never do.
    pub fn range(&self, rows: Range<usize>, low: Bound<&Value>, high: Bound<&Value>) -> Range<usize> {
        let rows = self.without_nulls(rows);
        let nothing = rows.start..rows.start;
        match &self.data {
            Data::Nulls => nothing,
            Data::Computed(_) => self.range_by_values(rows, low, high),
            _ if self.ty == Type::Char(None) => self.range_by_values(rows, low, high),
            Data::Ints { ints, form } => {
                form.between(low, high, self.zone_map.bounds).map_or(nothing, |range| self.int_range(ints, rows, range))
            }
            Data::Dictionary { codes, entries, form, .. } => match codes_between(*form, entries, low, high) {
                found if found.is_empty() => nothing,
                found => self.int_range(codes, rows, (found.start as i64, found.end as i64 - 1)),
            },
            Data::Strings { strings, form, stem } => {
                let (least, greatest) = abbreviations_between(low, high, stem);
                let rows = self.zone_map.narrow(rows, |block| block.max < least, |block| block.max > greatest);
                let mut buffer = Vec::new();
                let mut order = |row, value: &Value| form.compare_with(strings.get(row, &mut buffer), value);
                let start = partition_point(rows.clone(), |row| is_below(low, |value| order(row, value)));
                start..gallop(start..rows.end, |row| !is_above(high, |value| order(row, value)))
            }
        }
    }

    /// Says that some of a few rows are about to be read, so that their cache misses overlap those of other columns.
    pub fn prefetch(&self, rows: Range<usize>) {
        self.check_rows(&rows);
        if let Some(nulls) = &self.nulls {
            kernel::prefetch(&nulls.validity()[rows.start / 8..rows.end.div_ceil(8)]);
        }
        match &self.data {
            Data::Ints { ints, .. } | Data::Dictionary { codes: ints, .. } => ints.prefetch(rows),
            Data::Strings { strings, .. } => strings.prefetch(rows),
            Data::Nulls | Data::Computed(_) => {}
        }
    }

    fn without_nulls(&self, rows: Range<usize>) -> Range<usize> {
        self.check_rows(&rows);
        if rows.is_empty() || !self.is_null(rows.end - 1) {
            return rows;
        }
        rows.start..partition_point(rows, |row| !self.is_null(row))
    }

    fn int_range(&self, ints: &Ints, rows: Range<usize>, (low, high): (i64, i64)) -> Range<usize> {
        let seek = |rows, bound| {
            ints.seek(self.zone_map.narrow(rows, |block| block.max < bound, |block| block.max >= bound), bound)
        };
        if high >= self.zone_map.bounds.1 {
            return if low <= self.zone_map.bounds.0 { rows } else { seek(rows.clone(), low)..rows.end };
        }
        // A key's rows mostly end in the block where they start.
        let near = self.zone_map.around(rows.clone(), low);
        let found = ints.seek_between(near.clone(), low, high + 1);
        found.start..if found.end < near.end { found.end } else { seek(near.end..rows.end, high + 1) }
    }

    /// Where the zone map is of no use. Bare `bpchar` is stored with its trailing spaces but sorted without them.
    fn range_by_values(&self, rows: Range<usize>, low: Bound<&Value>, high: Bound<&Value>) -> Range<usize> {
        let order = |row, bound: &Value| self.compare(row, bound);
        let start = partition_point(rows.clone(), |row| is_below(low, |value| order(row, value)));
        start..gallop(start..rows.end, |row| !is_above(high, |value| order(row, value)))
    }
}
