//! Makes one chunk into the bytes of a file and its description for the catalog.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, UInt32Array};
use arrow_select::concat::concat;
use arrow_select::take::take;
use bytes::Bytes;
use fulmar_artus::{ColumnData, Contents, zone_of};
use fulmar_state::{DataFile, FileId, KeySpan, PartitionBy, RowIds, Table, Tablet};
use fulmar_types::{Error, Result, Type, key, value_at};

use super::Reporter;
use super::order::{Order, keys_after, partition_terms};
use super::sink::{Chunk, Origin};
use crate::batch::typed;
use crate::files::Hidden;

pub(super) fn encode(table: &Table, id: FileId, chunk: Chunk, origin: &Origin) -> Result<(DataFile, Bytes)> {
    let (first_row, rows, decoded_bytes) = (chunk.first_row, chunk.rows, chunk.bytes as u64);
    let mut columns = concatenate(chunk)?;
    let on_repeat = |row: usize| {
        let key = typed(table, &columns, table.key_columns()).into_iter();
        let key: Vec<_> = key.map(|(array, ty)| value_at(array, ty, row)).collect();
        match origin {
            Origin::Statement(reporter) => reporter.duplicate_key(table, &key, Some(first_row + row as u64)),
            Origin::Rewrite => Error::internal(format!("committed rows of table \"{}\" share a key", table.name)),
        }
    };
    let Arrangement { order, mut tablets, keys, key_order } = arrange(table, &columns, rows, &on_repeat)?;
    let order = order.into_rows();
    if let Origin::Statement(Reporter { arrivals: Some(arrivals), .. }) = origin {
        arrivals.record(id, first_row, order.as_deref())?;
    }
    if let Some(order) = order.map(UInt32Array::from) {
        // One at a time, so that the chunk is not in memory twice.
        for column in &mut columns {
            *column = take(column, &order, None)?;
        }
    }
    if tablets.len() > 1 {
        add_zones(table, &columns, &mut tablets)?;
    }

    let rewrite = matches!(origin, Origin::Rewrite);
    let mut labels: Vec<_> = table.columns.iter().map(|column| (column.id, column.ty)).collect();
    if rewrite {
        labels.extend([Hidden::RowId, Hidden::Version].map(Hidden::id_and_type));
    }
    if let Some(key_order) = key_order {
        labels.push(Hidden::KeyOrder.id_and_type());
        columns.push(key_order);
    }
    let ids = |positions: &[usize]| positions.iter().map(|&position| table.columns[position].id).collect();
    let written = fulmar_artus::write(&Contents {
        rows,
        columns: labels.into_iter().zip(columns).map(|((id, ty), values)| ColumnData { id, ty, values }).collect(),
        sort_by: ids(&table.sort_by),
        filter_key: ids(table.key_columns()),
        row_ids: if rewrite { fulmar_artus::RowIds::Column } else { fulmar_artus::RowIds::Assigned },
    })?;

    // Apply gives a statement's files their row ids and their version.
    let (mut row_ids, mut versions) = (RowIds::From(0), 0..=0);
    if let Some(column) = written.header.column(Hidden::Version.id_and_type().0) {
        let bounds = column.zone.min.physical_int().zip(column.zone.max.physical_int());
        let (first, last) = bounds.ok_or_else(|| Error::internal("rows were rewritten without their versions"))?;
        (row_ids, versions) = (RowIds::Stored, first as u64..=last as u64);
    }
    let zones = written.zones().take(table.columns.len()).cloned().collect();
    let bytes = written.bytes.len() as u64;
    let file = DataFile { id, bytes, rows: rows as u32, decoded_bytes, row_ids, versions, keys, zones, tablets };
    Ok((file, written.bytes))
}

/// Frees each column's pieces as soon as it is whole.
fn concatenate(chunk: Chunk) -> Result<Vec<ArrayRef>> {
    let mut pieces = vec![Vec::new(); chunk.batches.first().map_or(0, |(columns, _)| columns.len())];
    for (columns, _) in chunk.batches {
        pieces.iter_mut().zip(columns).for_each(|(pieces, array)| pieces.push(array));
    }
    pieces.into_iter().map(|pieces| Ok(concat(&pieces.iter().map(Arc::as_ref).collect::<Vec<_>>())?)).collect()
}

struct Arrangement {
    order: Order,
    tablets: Vec<Tablet>,
    keys: Option<KeySpan>,
    key_order: Option<ArrayRef>,
}

/// Decides the order of the rows, and checks that their primary keys differ.
fn arrange(
    table: &Table,
    columns: &[ArrayRef],
    rows: usize,
    on_repeat: &dyn Fn(usize) -> Error,
) -> Result<Arrangement> {
    let terms = partition_terms(table, columns)?;
    let placement = keys_after(&terms, typed(table, columns, &table.sort_by));
    let order = placement.as_ref().map_or(Order::UNCHANGED, Order::of);
    let tablets = cut_tablets(table, &terms, placement.as_ref(), &order, rows);

    let (mut keys, mut key_order) = (None, None);
    if let Some(placement) = placement.filter(|_| table.is_sorted_by_key() && terms.is_empty()) {
        keys = Some(span_of_unique(&placement, &order).map_err(on_repeat)?);
    } else if table.primary_key.is_some() {
        let primary = key::encode_rows(&typed(table, columns, table.key_columns()));
        let by_key = Order::of(&primary);
        keys = Some(span_of_unique(&primary, &by_key).map_err(on_repeat)?);
        if !table.is_sorted_by_key() {
            let mut places = vec![0; rows];
            (0..rows).for_each(|place| places[order.row(place)] = place as i32);
            let places = Int32Array::from_iter_values((0..rows).map(|rank| places[by_key.row(rank)]));
            key_order = Some(Arc::new(places) as ArrayRef);
        }
    }
    Ok(Arrangement { order, tablets, keys, key_order })
}

fn cut_tablets(
    table: &Table,
    terms: &[(ArrayRef, Type)],
    placement: Option<&key::Rows>,
    order: &Order,
    rows: usize,
) -> Vec<Tablet> {
    let key_at = |place| placement.map_or(&[][..], |keys| keys.row(order.row(place)));
    let mut tablets = Vec::new();
    let mut start = 0;
    while start < rows {
        let (mut partition, mut buckets) = (Vec::new(), Vec::new());
        for ((array, ty), term) in terms.iter().zip(&table.partition_by) {
            let value = value_at(array, *ty, order.row(start));
            key::encode(&value, *ty, &mut partition);
            if let (PartitionBy::Bucket(..), Some(bucket)) = (term, value.physical_int()) {
                buckets.push(bucket as u32);
            }
        }
        let end = partition_end(start + 1..rows, |place| key_at(place).starts_with(&partition));
        let sort_key = |place| Bytes::copy_from_slice(&key_at(place)[partition.len()..]);
        let sort_keys = KeySpan { first: sort_key(start), last: sort_key(end - 1) };
        let rows = start as u32..end as u32;
        tablets.push(Tablet { rows, partition: partition.into(), buckets, sort_keys, zones: Vec::new() });
        start = end;
    }
    tablets
}

/// The first place in `places` that is not `inside`, given that those inside come first.
pub(crate) fn partition_end(mut places: Range<usize>, inside: impl Fn(usize) -> bool) -> usize {
    while !places.is_empty() {
        let middle = places.start.midpoint(places.end);
        if inside(middle) { places.start = middle + 1 } else { places.end = middle }
    }
    places.start
}

/// The error is the first row that repeats an earlier one's key.
fn span_of_unique(keys: &key::Rows, order: &Order) -> Result<KeySpan, usize> {
    let key_at = |place| keys.row(order.row(place));
    let repeats = (1..keys.len()).filter(|&place| key_at(place - 1) == key_at(place));
    if let Some(earliest) = repeats.map(|place| order.row(place)).min() {
        return Err(earliest);
    }
    Ok(KeySpan { first: Bytes::copy_from_slice(key_at(0)), last: Bytes::copy_from_slice(key_at(keys.len() - 1)) })
}

/// Zones of the columns that tell a file's tablets apart. The file's own zones serve for the rest.
fn add_zones(table: &Table, columns: &[ArrayRef], tablets: &mut [Tablet]) -> Result<()> {
    let partitioned = table.partition_by.iter().map(|term| term.column());
    let mut positions: Vec<_> = partitioned.chain(table.sort_by.iter().chain(table.key_columns()).copied()).collect();
    positions.sort_unstable();
    positions.dedup();
    for tablet in tablets {
        for &position in &positions {
            let values = columns[position].slice(tablet.rows.start as usize, tablet.rows.len());
            tablet.zones.push((position, zone_of(&values, table.columns[position].ty)?));
        }
    }
    Ok(())
}
