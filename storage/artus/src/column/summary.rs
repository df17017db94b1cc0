//! Counts, sums and bounds of a range of rows, without a `Value` for each.

use std::ops::Range;

use fulmar_types::{Numeric, Value};

use super::int_form::IntForm;
use super::{Column, Data};
use crate::BLOCK_ROWS;
use crate::kernel::{self, mask};

/// Of the rows that are not null. The values are null if there is none.
#[derive(Debug, Default)]
pub struct Summary {
    pub count: usize,
    /// None for dates and times, and for integers whose sum needs more than 64 bits.
    pub sum: Option<Value>,
    pub min: Value,
    pub max: Value,
}

impl Column {
    /// None unless the values are exact and stored as integers.
    pub fn summarize(&self, rows: Range<usize>) -> Option<Summary> {
        self.check_rows(&rows);
        let Data::Ints { ints, form } = &self.data else { return None };
        if matches!(form, IntForm::Float(_)) {
            return None;
        }
        let (mut count, mut sum, mut min, mut max) = (0, 0_i128, i64::MAX, i64::MIN);
        let mut add =
            |int: i64| (count, sum, min, max) = (count + 1, sum + i128::from(int), min.min(int), max.max(int));
        let mut scratch = kernel::scratch::<i64>();
        for block in mask::cut(rows, BLOCK_ROWS) {
            let values = ints.decode(block.clone(), &mut scratch).iter().copied();
            match &self.nulls {
                None => values.for_each(&mut add),
                Some(nulls) => values.zip(block).filter(|&(_, row)| nulls.is_valid(row)).for_each(|(int, _)| add(int)),
            }
        }
        if count == 0 {
            return Some(Summary { sum: Some(Value::Null), ..Summary::default() });
        }
        let (min, max) = (form.value(min), form.value(max));
        let sum = match &max {
            Value::Int(_) => i64::try_from(sum).ok().map(Value::Int),
            Value::Numeric(greatest) if greatest.is_nan() => Some(max.clone()),
            Value::Numeric(greatest) => Some(Value::Numeric(Numeric::from_fixed(sum, greatest.scale()))),
            _ => None,
        };
        Some(Summary { count, sum, min, max })
    }
}
