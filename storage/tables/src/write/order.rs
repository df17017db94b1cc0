//! Where rows go in a file: by partition, and within one by `sort_by`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array};
use fulmar_state::{PartitionBy, Table, TimeUnit, bucket_of};
use fulmar_types::datetime::{MICROS_PER_DAY, MICROS_PER_HOUR, civil_from_days};
use fulmar_types::{Error, Result, Type, key};

use crate::batch::typed;

const MAX_RUNS: usize = 64;

/// The value of each term of `partition_by`, for each row.
pub(super) fn partition_terms(table: &Table, columns: &[ArrayRef]) -> Result<Vec<(ArrayRef, Type)>> {
    let term_of = |term: &PartitionBy| {
        let (array, ty) = (&columns[term.column()], table.columns[term.column()].ty);
        let numbers: Int64Array = match (*term, ty) {
            (PartitionBy::Column(_), _) => return Ok((array.clone(), ty)),
            (PartitionBy::Bucket(buckets, _), _) => {
                let keys = key::encode_rows(&[(array, ty)]);
                Int64Array::from_iter_values((0..keys.len()).map(|row| bucket_of(keys.row(row), buckets).into()))
            }
            (PartitionBy::Time(unit, _), Type::Date) => {
                array.as_primitive::<Int32Type>().unary(|days| period(unit, days, 0))
            }
            (PartitionBy::Time(unit, _), Type::Timestamp(_) | Type::Timestamptz(_)) => {
                array.as_primitive::<Int64Type>().unary(|micros| {
                    let hour = micros.rem_euclid(MICROS_PER_DAY) / MICROS_PER_HOUR;
                    period(unit, micros.div_euclid(MICROS_PER_DAY) as i32, hour)
                })
            }
            (PartitionBy::Time(..), _) => return Err(Error::unsupported(format!("a time partition of type {ty}"))),
        };
        Ok((Arc::new(numbers) as ArrayRef, Type::Int8))
    };
    table.partition_by.iter().map(term_of).collect()
}

/// A number that grows from each hour, day, month or year to the next.
fn period(unit: TimeUnit, days: i32, hour: i64) -> i64 {
    match unit {
        TimeUnit::Hour => i64::from(days) * 24 + hour,
        TimeUnit::Day => days.into(),
        TimeUnit::Month | TimeUnit::Year => {
            let (year, month, _) = civil_from_days(days);
            i64::from(year) * 12 + if unit == TimeUnit::Month { month.into() } else { 0 }
        }
    }
}

/// Each row's partition followed by its sort key; none if the table has neither.
pub(crate) fn placement_keys(table: &Table, columns: &[ArrayRef]) -> Result<Option<key::Rows>> {
    Ok(keys_after(&partition_terms(table, columns)?, typed(table, columns, &table.sort_by)))
}

pub(super) fn keys_after(terms: &[(ArrayRef, Type)], rest: Vec<(&ArrayRef, Type)>) -> Option<key::Rows> {
    let all: Vec<_> = terms.iter().map(|(array, ty)| (array, *ty)).chain(rest).collect();
    (!all.is_empty()).then(|| key::encode_rows(&all))
}

/// The rows in a stable order of their keys.
pub(crate) struct Order(Option<Vec<u32>>);

impl Order {
    pub const UNCHANGED: Self = Self(None);

    pub fn of(keys: &key::Rows) -> Self {
        let rows = keys.len();
        if (1..rows).all(|row| keys.row(row - 1) <= keys.row(row)) {
            return Self::UNCHANGED;
        }
        // Sixteen bytes from where the keys begin to differ settle most comparisons without a visit to the key.
        let first = keys.row(0);
        let common = (1..rows).fold(first.len(), |common, row| {
            first[..common].iter().zip(keys.row(row)).take_while(|(a, b)| a == b).count()
        });
        let mut exact = true;
        let mut abbreviate = |row: usize| {
            let (rest, mut start) = (&keys.row(row)[common..], [0; 16]);
            let length = rest.len().min(start.len());
            start[..length].copy_from_slice(&rest[..length]);
            exact &= length == rest.len();
            let start = u128::from_be_bytes(start);
            (((start >> 64) as u64, start as u64), row as u32)
        };
        let mut entries: Vec<_> = (0..rows).map(&mut abbreviate).collect();
        // A merge's rows come as a few sorted runs, which the stable sort only interleaves.
        let is_few_runs = entries.windows(2).filter(|pair| pair[0] > pair[1]).nth(MAX_RUNS).is_none();
        if is_few_runs {
            entries.sort()
        } else {
            entries.sort_unstable()
        }
        if !exact {
            for tied in entries.chunk_by_mut(|a, b| a.0 == b.0) {
                tied.sort_by(|a, b| keys.row(a.1 as usize).cmp(keys.row(b.1 as usize)));
            }
        }
        Self(Some(entries.iter().map(|&(_, row)| row).collect()))
    }

    /// The row that comes at `place`.
    pub fn row(&self, place: usize) -> usize {
        self.0.as_ref().map_or(place, |rows| rows[place] as usize)
    }

    /// None if the rows are in order already.
    pub fn into_rows(self) -> Option<Vec<u32>> {
        self.0
    }
}
