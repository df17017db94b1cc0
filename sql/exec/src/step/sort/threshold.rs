//! The row that others must beat to be among the first of a top-k.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type};
use arrow_array::{Array, ArrayRef, Scalar};
use arrow_buffer::BooleanBuffer;
use arrow_ord::cmp;
use arrow_schema::DataType;
use fulmar_types::{Result, Type, Value, array_of, key, value_at};
use parking_lot::Mutex;

use super::SortColumn;
use super::order::keys_of;
use crate::chunk::Chunk;

/// Giving so few rows a key costs less than comparing another column of all.
const FEW_ROWS: usize = 64;

pub struct Threshold {
    /// How many rows are wanted: at least one.
    pub rows: usize,
    bar: Mutex<Option<Arc<Bar>>>,
}

/// Some partition holds enough rows that are no worse than this one.
pub struct Bar {
    key: Vec<u8>,
    /// One for each sort key, as are the arrays.
    pub values: Vec<Value>,
    comparable: Vec<ArrayRef>,
}

impl Threshold {
    pub fn new(rows: usize) -> Self {
        Self { rows, bar: Mutex::default() }
    }

    /// It only ever gets harder to beat.
    pub fn bar(&self) -> Option<Arc<Bar>> {
        self.bar.lock().clone()
    }

    /// `row` is the last of enough rows, as a sorter holds it.
    pub(super) fn offer(&self, row: &Chunk, keys: &[SortColumn]) -> Result<()> {
        let values = keys.iter().map(|key| value_at(&row.columns[key.position], key.ty, 0)).collect();
        let comparable = keys.iter().map(|key| key::comparable(&row.columns[key.position], key.ty));
        let offered =
            Bar { key: keys_of(row).value(0).to_vec(), values, comparable: comparable.collect::<Result<_>>()? };
        let mut bar = self.bar.lock();
        if bar.as_ref().is_none_or(|bar| offered.key < bar.key) {
            *bar = Some(Arc::new(offered));
        }
        Ok(())
    }
}

impl Bar {
    /// All the rows that beat it, and perhaps a few more.
    pub(super) fn reached_by(&self, chunk: &Chunk, keys: &[SortColumn]) -> Result<BooleanBuffer> {
        let (mut ahead, mut tied) = (BooleanBuffer::new_unset(chunk.rows), BooleanBuffer::new_set(chunk.rows));
        for (at, key) in keys.iter().enumerate() {
            let (column, is_last) = (&chunk.columns[key.position], at + 1 == keys.len());
            let (column, bar) = match decimal_like(column, &self.values[at]) {
                Some(bar) => (column.clone(), bar),
                None => (key::comparable(column, key.ty)?, self.comparable[at].clone()),
            };
            tied = &tied & &precede(&column, &bar, key, !is_last)?;
            if is_last || tied.count_set_bits() <= FEW_ROWS {
                break;
            }
            let before = &tied & &precede(&column, &bar, key, false)?;
            (ahead, tied) = (&ahead | &before, &tied ^ &before);
            if tied.count_set_bits() <= FEW_ROWS {
                break;
            }
        }
        Ok(&ahead | &tied)
    }
}

/// Which rows of `column` sort before the one row of `bar`.
fn precede(column: &ArrayRef, bar: &ArrayRef, key: &SortColumn, or_equal: bool) -> Result<BooleanBuffer> {
    let (values, nulls_do) = if bar.is_null(0) {
        let all = if key.nulls_first { BooleanBuffer::new_unset } else { BooleanBuffer::new_set };
        (all(column.len()), or_equal)
    } else {
        let compare = match (key.descending, or_equal) {
            (false, false) => cmp::lt,
            (false, true) => cmp::lt_eq,
            (true, false) => cmp::gt,
            (true, true) => cmp::gt_eq,
        };
        (compare(column, &Scalar::new(bar.clone()))?.into_parts().0, key.nulls_first)
    };
    Ok(match column.nulls() {
        None => values,
        Some(present) if nulls_do => &values | &!present.inner(),
        Some(present) => &values & present.inner(),
    })
}

/// `value` in the form of a column of decimals, if it has one. A bare numeric would need a key for each row otherwise.
fn decimal_like(column: &ArrayRef, value: &Value) -> Option<ArrayRef> {
    let exactly = |precision, scale: i8| {
        let ty = Type::Numeric(Some((precision, scale.into())));
        array_of(ty, [value]).ok().filter(|array| value_at(array, ty, 0) == *value)
    };
    Some(match column.data_type().clone() {
        ty @ DataType::Decimal64(_, scale) => {
            Arc::new(exactly(18, scale)?.as_primitive_opt::<Decimal64Type>()?.clone().with_data_type(ty))
        }
        ty @ DataType::Decimal128(_, scale) => {
            Arc::new(exactly(38, scale)?.as_primitive_opt::<Decimal128Type>()?.clone().with_data_type(ty))
        }
        _ => return None,
    })
}
