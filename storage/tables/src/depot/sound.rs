//! Checks what readers take for granted of a catalog, in a portion that came from another node.

use std::sync::Arc;

use fulmar_state::{DataFile, PartitionBy, RowIds, RowSet, Table, Tablet};
use fulmar_types::{Error, Result, SqlState, Zone};

use super::Portion;

/// No file is larger, so sums of sizes cannot overflow.
const MAX_FILE_BYTES: u64 = 1 << 40;

impl Portion {
    pub(super) fn check(&self) -> Result<()> {
        if self.buckets.as_ref().is_some_and(|buckets| buckets.place >= bucket_terms(&self.table)) {
            return Err(malformed(&self.table, "it is limited to the buckets of a term that it lacks"));
        }
        check_described(&self.table, &self.files, &self.dead)
    }
}

pub(crate) fn check_described<'a>(
    table: &Table,
    files: impl IntoIterator<Item = &'a Arc<DataFile>>,
    dead: &[RowSet],
) -> Result<()> {
    let ordered = table.sort_by.iter().chain(table.keys.iter().flat_map(|key| &key.columns)).copied();
    if !ordered.chain(table.partition_by.iter().map(|term| term.column())).all(|at| at < table.columns.len()) {
        return Err(malformed(table, "its definition names a column that it lacks"));
    }
    if !dead.iter().all(RowSet::is_sound) {
        return Err(malformed(table, "its set of deleted rows is miscounted"));
    }
    let terms = bucket_terms(table);
    match files.into_iter().find(|file| !is_sound(table, terms, file)) {
        Some(file) => Err(malformed(table, &format!("the description of file {} does not fit it", file.id))),
        None => Ok(()),
    }
}

fn bucket_terms(table: &Table) -> usize {
    table.partition_by.iter().filter(|term| matches!(term, PartitionBy::Bucket(..))).count()
}

fn is_sound(table: &Table, bucket_terms: usize, file: &DataFile) -> bool {
    let (rows, width, ids) = (u64::from(file.rows), table.columns.len(), &file.id_span);
    let fits = |zone: &Zone| zone.rows <= rows && zone.nulls <= zone.rows && zone.distinct <= u32::MAX.into();
    let is_within = |tablet: &Tablet| {
        tablet.rows.start < tablet.rows.end
            && tablet.rows.end <= file.rows
            && tablet.buckets.len() == bucket_terms
            && tablet.zones.iter().all(|(position, zone)| *position < width && fits(zone))
    };
    let is_numbered = match file.row_ids {
        RowIds::From(first) => *ids == (first..first.saturating_add(rows)),
        RowIds::Stored => ids.start <= ids.end,
    };
    is_numbered
        && i64::try_from(ids.end).is_ok()
        && file.bytes <= MAX_FILE_BYTES
        && file.zones.len() == width
        && file.zones.iter().all(fits)
        && !file.tablets.is_empty()
        && file.tablets.iter().all(is_within)
        && file.tablets.windows(2).all(|pair| pair[0].rows.end <= pair[1].rows.start)
}

pub(super) fn malformed(table: &Table, reason: &str) -> Error {
    Error::new(SqlState::ProtocolViolation, format!("could not read a portion of table \"{}\": {reason}", table.name))
}
