//! Makes one chunk into the bytes of a file and its description for the catalog.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, UInt32Array};
use arrow_select::concat::concat;
use arrow_select::take::take;
use bytes::Bytes;
use fulmar_artus::{ColumnData, Contents, Header, KeyData, zone_of};
use fulmar_state::{DataFile, Delta, FileId, KeySpan, PartitionBy, RowIds, Table, Tablet};
use fulmar_types::{Error, Result, Type, Zone, key, value_at};

use super::key_source::exemption;
use super::order::{Order, keys_after, partition_terms};
use super::postings::{describe, invert_indexed};
use super::{Chunk, Form, Repeat};
use crate::aggregate::{collapse, is_partial, partial_zone, stored_type};
use crate::batch::{typed, value_bytes};
use crate::files::Hidden;

pub(crate) struct Encoded {
    pub meta: DataFile,
    pub bytes: Bytes,
    /// The chunk's row at each place of the file. None if they came in order.
    pub order: Option<Vec<u32>>,
}

pub(crate) fn encode(
    table: &Table,
    id: FileId,
    chunk: Chunk,
    form: Form,
    refuse: &dyn Fn(Repeat) -> Error,
) -> Result<Encoded> {
    let (first_row, is_archive) = (chunk.first_row, form == Form::Archive);
    let (mut rows, mut decoded_bytes) = (chunk.rows, chunk.bytes);
    let mut columns;
    if table.is_aggregate() && !is_archive {
        (columns, rows) = collapse(table, chunk.batches.into_iter().map(|(columns, _)| columns))?;
        decoded_bytes = columns.iter().map(|array| value_bytes(array)).sum();
    } else {
        columns = concatenate(chunk)?;
    }
    let on_repeat = |key: usize, row: usize| {
        let values = typed(table, &columns, &table.keys[key].columns).into_iter();
        let values = values.map(|(array, ty)| value_at(array, ty, row)).collect();
        refuse(Repeat { key, values, row: first_row + row as u64 })
    };
    let arrangement =
        if is_archive { Arrangement::none(table, rows) } else { arrange(table, &columns, rows, &on_repeat)? };
    let Arrangement { order, mut tablets, spans, indexes } = arrangement;
    let order = order.into_rows().map(UInt32Array::from);
    if let Some(order) = &order {
        // One at a time, so that the chunk is not in memory twice.
        for column in &mut columns {
            crate::Priority::give_way();
            *column = take(column, order, None)?;
        }
    }
    if tablets.len() > 1 {
        add_zones(table, &columns, &mut tablets)?;
    }

    let postings = if is_archive { Vec::new() } else { invert_indexed(table, &columns)? };
    let has_ids = form != Form::New;
    let declared = || table.columns.iter().zip(&columns);
    let partial: Vec<_> = declared().map(|(column, array)| is_partial(column, array)).collect();
    let mut labels: Vec<_> = declared().map(|(column, array)| (column.id, stored_type(column, array))).collect();
    if has_ids {
        labels.extend([Hidden::RowId, Hidden::Version].map(Hidden::id_and_type));
    }
    let contents = Contents {
        rows,
        columns: labels.into_iter().zip(columns).map(|((id, ty), values)| ColumnData { id, ty, values }).collect(),
        sort_by: if is_archive { Vec::new() } else { column_ids(table, &table.sort_by) },
        keys: indexes,
        indexes: postings,
        row_ids: if has_ids { fulmar_artus::RowIds::Column } else { fulmar_artus::RowIds::Assigned },
        objective: table.objective(),
    };
    let written = fulmar_artus::write(&contents)?;

    // Apply gives a statement's files their row ids and their version.
    let (mut row_ids, mut id_span, mut versions) = (RowIds::From(0), 0..rows as u64, 0..=0);
    if has_ids {
        let (ids, times) = (bounds(&written.header, Hidden::RowId)?, bounds(&written.header, Hidden::Version)?);
        (row_ids, id_span, versions) = (RowIds::Stored, ids.0..ids.1 + 1, times.0..=times.1);
    }
    let zone = |(zone, &is_partial): (&Zone, &bool)| if is_partial { partial_zone(zone) } else { zone.clone() };
    let meta = DataFile {
        id,
        bytes: written.bytes.len() as u64,
        rows: rows as u32,
        decoded_bytes: decoded_bytes as u64,
        objective: table.objective(),
        row_ids,
        id_span,
        versions,
        since: 0,
        delta: Delta::default(),
        partial: partial.contains(&true),
        keys: spans,
        zones: written.zones().zip(&partial).map(zone).collect(),
        indexes: describe(&contents.indexes, &written.header, &tablets),
        tablets,
    };
    Ok(Encoded { meta, bytes: written.bytes, order: order.map(|order| order.into_parts().1.into()) })
}

fn column_ids(table: &Table, positions: &[usize]) -> Vec<u32> {
    positions.iter().map(|&position| table.columns[position].id).collect()
}

/// The least and the greatest value.
fn bounds(header: &Header, hidden: Hidden) -> Result<(u64, u64)> {
    let zone = header.column(hidden.id_and_type().0).map(|column| &column.zone);
    let bounds = zone.and_then(|zone| zone.min.physical_int().zip(zone.max.physical_int()));
    let (first, last) = bounds.ok_or_else(|| Error::internal("rows were rewritten without their ids and versions"))?;
    Ok((first as u64, last as u64))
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
    /// One for each of the table's keys.
    spans: Vec<Option<KeySpan>>,
    /// One for each list of columns that is a key.
    indexes: Vec<KeyData>,
}

impl Arrangement {
    fn none(table: &Table, rows: usize) -> Self {
        let tablets = cut_tablets(table, &[], None, &Order::UNCHANGED, rows);
        Self { order: Order::UNCHANGED, tablets, spans: vec![None; table.keys.len()], indexes: Vec::new() }
    }
}

/// Decides the order of the rows, and checks that they differ in each key. `on_repeat` takes a key and a row.
fn arrange(
    table: &Table,
    columns: &[ArrayRef],
    rows: usize,
    on_repeat: &dyn Fn(usize, usize) -> Error,
) -> Result<Arrangement> {
    let terms = partition_terms(table, columns)?;
    let placement = keys_after(&terms, typed(table, columns, &table.sort_by));
    let order = placement.as_ref().map_or(Order::UNCHANGED, Order::of);
    let tablets = cut_tablets(table, &terms, placement.as_ref(), &order, rows);

    let (mut spans, mut repeats, mut indexes) = (Vec::new(), Vec::new(), Vec::<KeyData>::new());
    for (number, key) in table.keys.iter().enumerate() {
        let values = typed(table, columns, &key.columns);
        let is_exempt = exemption(&values, key.nulls_distinct);
        let mut index = KeyData { columns: column_ids(table, &key.columns), order: None };
        let span = match placement.as_ref().filter(|_| table.is_sorted_by(number) && terms.is_empty()) {
            Some(placement) => span_of_unique(placement, &order, is_exempt),
            None => {
                let encoded = key::encode_rows(&values);
                let by_key = Order::of(&encoded);
                index.order = (!table.is_sorted_by(number)).then(|| places_in_key_order(&order, &by_key, rows));
                span_of_unique(&encoded, &by_key, is_exempt)
            }
        };
        match span {
            Ok(span) => spans.push(span),
            Err(row) => repeats.push((row, number)),
        }
        if indexes.iter().all(|other| other.columns != index.columns) {
            indexes.push(index);
        }
    }
    match repeats.into_iter().min() {
        Some((row, key)) => Err(on_repeat(key, row)),
        None => Ok(Arrangement { order, tablets, spans, indexes }),
    }
}

fn places_in_key_order(in_file: &Order, by_key: &Order, rows: usize) -> ArrayRef {
    let mut places = vec![0; rows];
    (0..rows).for_each(|place| places[in_file.row(place)] = place as i32);
    Arc::new(Int32Array::from_iter_values((0..rows).map(|rank| places[by_key.row(rank)])))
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

/// None if every row is exempt. The error is the first row that repeats an earlier one's key.
fn span_of_unique(
    keys: &key::Rows,
    order: &Order,
    is_exempt: impl Fn(usize) -> bool,
) -> Result<Option<KeySpan>, usize> {
    let key_at = |place| keys.row(order.row(place));
    let repeats = (1..keys.len()).filter(|&place| key_at(place - 1) == key_at(place));
    if let Some(earliest) = repeats.map(|place| order.row(place)).filter(|&row| !is_exempt(row)).min() {
        return Err(earliest);
    }
    let counts = |place: &usize| !is_exempt(order.row(*place));
    let ends = (0..keys.len()).find(counts).zip((0..keys.len()).rfind(counts));
    let bytes_at = |place| Bytes::copy_from_slice(key_at(place));
    Ok(ends.map(|(first, last)| KeySpan { first: bytes_at(first), last: bytes_at(last) }))
}

/// Zones of the columns that tell a file's tablets apart. The file's own zones serve for the rest.
fn add_zones(table: &Table, columns: &[ArrayRef], tablets: &mut [Tablet]) -> Result<()> {
    let partitioned = table.partition_by.iter().map(|term| term.column());
    let keyed = table.keys.iter().flat_map(|key| &key.columns);
    let mut positions: Vec<_> = partitioned.chain(table.sort_by.iter().chain(keyed).copied()).collect();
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
