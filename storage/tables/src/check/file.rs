//! Holds one file's rows against its description in the catalog. Each kind of fault is told once, at its first row.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use fulmar_artus::Column;
use fulmar_state::{DataFile, PartitionBy, RowIds, Table, TableState, bucket_of};
use fulmar_types::{Result, key};

use super::{indexes, zones};
use crate::batch::typed;
use crate::files::{Hidden, StoredFile, key_order_position};
use crate::write::placement_keys;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Data,
    /// Rows that were fresh, kept for old versions with neither order nor keys.
    Archive,
}

/// The error is for a file that cannot be read at all.
pub(super) async fn check(file: &StoredFile, state: &TableState, role: Role) -> Result<Vec<String>> {
    let (meta, table) = (&*file.meta, &*state.table);
    file.open.verify().await?;
    let positions: Vec<_> = (0..table.columns.len()).collect();
    let columns = file.open.read_columns(&positions).await?;
    let mut faults = Vec::from_iter(check_ids(file, state).await?);
    if let Some(fault) = check_shape(meta, table, role) {
        faults.push(fault.into());
        return Ok(faults);
    }
    let arrays: Vec<_> = columns.iter().map(whole).collect();
    for (position, (column, array)) in columns.iter().zip(&arrays).enumerate() {
        let name = &table.columns[position].name;
        faults.extend(zones::check(meta, position, column, array).map(|fault| format!("column \"{name}\": {fault}")));
    }
    if role == Role::Data {
        faults.extend(check_order(meta, table, &arrays)?);
        faults.extend(check_buckets(meta, table, &arrays));
        faults.extend(indexes::check(file, &arrays).await?);
        for (number, key) in table.keys.iter().enumerate() {
            let found = check_key(file, number, &arrays).await?;
            faults.extend(found.into_iter().map(|fault| format!("key \"{}\": {fault}", key.name)));
        }
    }
    Ok(faults)
}

pub(super) fn whole(column: &Column) -> ArrayRef {
    column.read(0..column.rows(), None)
}

pub(super) async fn read_hidden(file: &StoredFile, hidden: Hidden) -> Result<ArrayRef> {
    Ok(whole(&file.open.read_column(hidden.position(&file.open.table)).await?))
}

/// What the other checks rely on.
fn check_shape(meta: &DataFile, table: &Table, role: Role) -> Option<&'static str> {
    let follows = |end: u32, rows: &std::ops::Range<u32>| (rows.start == end && !rows.is_empty()).then_some(rows.end);
    if meta.tablets.iter().try_fold(0, |end, tablet| follows(end, &tablet.rows)) != Some(meta.rows) {
        Some("its tablets do not cover its rows")
    } else if meta.zones.len() != table.columns.len() || (role == Role::Data && meta.keys.len() != table.keys.len()) {
        Some("its description does not fit the table")
    } else {
        None
    }
}

async fn check_ids(file: &StoredFile, state: &TableState) -> Result<Option<String>> {
    let meta = &file.meta;
    let is_numbered = file.open.header().await?.row_ids == fulmar_artus::RowIds::Column;
    if is_numbered != (meta.row_ids == RowIds::Stored) {
        return Ok(Some("the catalog is wrong about whether it stores row ids".into()));
    }
    if meta.id_span.end > state.next_row_id() || *meta.versions.end() > state.changed_at {
        return Ok(Some("it has row ids or versions that no commit gave out".into()));
    }
    let (ids, versions) = (read_hidden(file, Hidden::RowId).await?, read_hidden(file, Hidden::Version).await?);
    let (ids, versions) = (ids.as_primitive::<Int64Type>().values(), versions.as_primitive::<Int64Type>().values());
    let is_outside =
        |&row: &usize| !meta.id_span.contains(&(ids[row] as u64)) || !meta.versions.contains(&(versions[row] as u64));
    Ok((0..ids.len()).find(is_outside).map(|row| format!("row {row} has an id or version outside the catalog's span")))
}

fn check_order(meta: &DataFile, table: &Table, arrays: &[ArrayRef]) -> Result<Vec<String>> {
    let keys = placement_keys(table, arrays)?;
    let key_at = |row| keys.as_ref().map_or(&[][..], |keys| keys.row(row));
    let rows = meta.rows as usize;
    let unsorted = (1..rows).find(|&row| key_at(row - 1) > key_at(row));
    let repeated = (1..rows).find(|&row| table.is_aggregate() && key_at(row - 1) == key_at(row));
    let misplaced = meta.tablets.iter().position(|tablet| {
        let sort_key = |row| key_at(row).strip_prefix(&*tablet.partition);
        let rows = tablet.row_range();
        sort_key(rows.start) != Some(&tablet.sort_keys.first) || sort_key(rows.end - 1) != Some(&tablet.sort_keys.last)
    });
    let faults = [
        unsorted.map(|row| format!("row {row} is out of order")),
        repeated.map(|row| format!("row {row} repeats the key of the row before")),
        misplaced.map(|tablet| format!("tablet {tablet} does not have the partition and sort keys in the catalog")),
    ];
    Ok(faults.into_iter().flatten().collect())
}

/// A tablet's rows share their partition, so its first stands for all.
fn check_buckets(meta: &DataFile, table: &Table, arrays: &[ArrayRef]) -> Option<String> {
    let wrong = meta.tablets.iter().position(|tablet| {
        let buckets = table.partition_by.iter().filter_map(|term| {
            let PartitionBy::Bucket(count, position) = *term else { return None };
            let first = arrays[position].slice(tablet.rows.start as usize, 1);
            Some(bucket_of(key::encode_rows(&[(&first, table.columns[position].ty)]).row(0), count))
        });
        !buckets.eq(tablet.buckets.iter().copied())
    });
    wrong.map(|tablet| format!("tablet {tablet} is not in the bucket that the catalog gives it"))
}

/// Dead rows count: a key occurs once in a file, whatever became of it.
async fn check_key(file: &StoredFile, number: usize, arrays: &[ArrayRef]) -> Result<Vec<String>> {
    let (table, rows) = (&*file.open.table, file.meta.rows as usize);
    let key = &table.keys[number];
    let columns = typed(table, arrays, &key.columns);
    let keys = key::encode_rows(&columns);
    let is_held = |&row: &usize| !key.nulls_distinct || columns.iter().all(|(array, _)| array.is_valid(row));
    let mut by_key: Vec<usize> = (0..rows).filter(is_held).collect();
    by_key.sort_by_key(|&row| keys.row(row));

    let repeated = by_key.windows(2).find(|pair| keys.row(pair[0]) == keys.row(pair[1]));
    let span = file.meta.keys[number].as_ref();
    let outside = by_key.iter().find(|&&row| span.is_none_or(|span| !span.contains(keys.row(row))));
    let filter = file.open.load_key_filter(number).await?;
    let filtered = by_key.iter().find(|&&row| !filter.may_contain(keys.row(row)));
    let is_indexed = table.is_sorted_by(number) || {
        let index = whole(&file.open.read_column(key_order_position(table, number)).await?);
        lists_in_order(index.as_primitive::<Int32Type>().values(), &keys)
    };
    let faults = [
        repeated.map(|pair| format!("rows {} and {} have the same key", pair[0], pair[1])),
        outside.map(|row| format!("row {row} is outside the catalog's span")),
        filtered.map(|row| format!("the Bloom filter lacks row {row}")),
        (!is_indexed).then(|| "the index does not list the rows in order".into()),
    ];
    Ok(faults.into_iter().flatten().collect())
}

fn lists_in_order(index: &[i32], keys: &key::Rows) -> bool {
    let mut unlisted = vec![true; keys.len()];
    index.iter().all(|&row| unlisted.get_mut(row as usize).is_some_and(std::mem::take))
        && index.is_sorted_by_key(|&row| keys.row(row as usize))
}
