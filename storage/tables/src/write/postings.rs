//! Inverts a file's indexed columns: for the file, and for the catalog where a column has few values.

use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take;
use fulmar_artus::{Header, Postings};
use fulmar_state::{Column, FileIndex, Table, Tablet, ValueTablets};
use fulmar_types::{Result, Type, key, value_at};

use super::order::Order;

/// The catalog lists a file's values if they are no more than this, and their keys no longer in all.
const MAX_LISTED_VALUES: usize = 256;
const MAX_LISTED_BYTES: usize = 4096;

/// `columns` are in the order of the file.
pub(super) fn invert_indexed(table: &Table, columns: &[ArrayRef]) -> Result<Vec<Postings>> {
    table.indexed_positions().into_iter().map(|at| invert(&table.columns[at], &columns[at])).collect()
}

pub(crate) fn invert(column: &Column, values: &ArrayRef) -> Result<Postings> {
    crate::Priority::give_way();
    // A bare `bpchar` sorts without its padding, which a test does see.
    let ty = if column.ty == Type::Char(None) { Type::Text } else { column.ty };
    let keys = key::encode_rows(&[(values, ty)]);
    let rows = Order::of(&keys).into_rows().unwrap_or_else(|| (0..keys.len() as u32).collect());
    let key_at = |place: u32| keys.row(rows[place as usize] as usize);
    let count = rows.len() as u32;
    let mut starts: Vec<_> = (0..count).filter(|&place| place == 0 || key_at(place - 1) != key_at(place)).collect();
    let values = take(values, &UInt32Array::from_iter_values(starts.iter().map(|&at| rows[at as usize])), None)?;
    starts.push(count);
    Ok(Postings { column: column.id, ty, values, rows, starts })
}

/// For the catalog, once they are written.
pub(super) fn describe(indexes: &[Postings], header: &Header, tablets: &[Tablet]) -> Vec<FileIndex> {
    let describe = |postings: &Postings| FileIndex {
        column: postings.column,
        bytes: header.inverted_index(postings.column).map_or(0, |entry| entry.piece.bytes() as u64),
        tablets: is_listed(postings).then(|| Arc::new(value_tablets(postings, tablets))),
    };
    indexes.iter().map(describe).collect()
}

fn is_listed(postings: &Postings) -> bool {
    let bytes = || key::encode_rows(&[(&postings.values, postings.ty)]).iter().map(<[u8]>::len).sum::<usize>();
    postings.values.len() <= MAX_LISTED_VALUES && bytes() <= MAX_LISTED_BYTES
}

pub(crate) fn value_tablets(postings: &Postings, tablets: &[Tablet]) -> ValueTablets {
    ValueTablets::new(postings.groups().enumerate().map(|(place, mut rows)| {
        let holders = std::iter::from_fn(|| {
            let first = *rows.first()?;
            let holder = tablets.partition_point(|tablet| tablet.rows.end <= first);
            let end = tablets.get(holder)?.rows.end;
            rows = &rows[rows.partition_point(|&row| row < end)..];
            Some(holder as u32)
        });
        (value_at(&postings.values, postings.ty, place), holders.collect())
    }))
}
