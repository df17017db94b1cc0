//! Holds zone maps against the values that they stand for. A zone may be looser than its values, never tighter.

use std::ops::Range;

use arrow_array::ArrayRef;
use fulmar_artus::{BLOCK_ROWS, Column, Verdict};
use fulmar_state::DataFile;
use fulmar_types::{CompareOp, Test, Value, Zone, key, value_at};

/// `values` is all of `column`, which is the table's column at `position`.
pub(super) fn check(
    meta: &DataFile,
    position: usize,
    column: &Column,
    values: &ArrayRef,
) -> impl Iterator<Item = String> + use<> {
    let keys = key::encode_rows(&[(values, column.ty())]);
    let exact = |rows: Range<usize>| {
        let present = || rows.clone().filter(|&row| values.is_valid(row));
        let value = |row: Option<usize>| row.map_or(Value::Null, |row| value_at(values, column.ty(), row));
        Zone {
            min: value(present().min_by_key(|&row| keys.row(row))),
            max: value(present().max_by_key(|&row| keys.row(row))),
            nulls: (rows.len() - present().count()) as u64,
            rows: rows.len() as u64,
            distinct: 0,
        }
    };
    let all = exact(0..values.len());
    let tablet = meta.tablets.iter().position(|tablet| {
        tablet.zones.iter().any(|(of, zone)| *of == position && !covers(zone, &exact(tablet.row_range())))
    });
    let mut blocks = (0..values.len()).step_by(BLOCK_ROWS).map(|start| start..values.len().min(start + BLOCK_ROWS));
    // A block's zone is in the encoding's own terms, so ask it what a scan would.
    let block = blocks.position(|rows| {
        let Zone { min, max, .. } = exact(rows.clone());
        let verdict = |value| column.prepare(&Test::compare(CompareOp::Eq, value)).verdict(rows.clone());
        !min.is_null() && [min, max].into_iter().any(|value| verdict(value) == Verdict::None)
    });
    let faults = [
        (!covers(&meta.zones[position], &all)).then(|| "the catalog's zone map does not cover its values".into()),
        (!covers(column.zone(), &all)).then(|| "the header's zone map does not cover its values".into()),
        tablet.map(|tablet| format!("the zone map of tablet {tablet} does not cover its values")),
        block.map(|block| format!("the zone map of block {block} does not cover its values")),
    ];
    faults.into_iter().flatten()
}

fn covers(zone: &Zone, exact: &Zone) -> bool {
    let is_bounded = (zone.min.is_null() || zone.min <= exact.min) && (zone.max.is_null() || zone.max >= exact.max);
    (zone.rows, zone.nulls) == (exact.rows, exact.nulls) && (exact.nulls == exact.rows || is_bounded)
}
