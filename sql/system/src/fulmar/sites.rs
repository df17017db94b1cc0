//! The sites, and what they compare their contents by.

use fulmar_types::Interval;

use crate::Source;

rows!(sites, Live, |Source { live, .. }| for site in &live.sites => {
    site = site.name.to_string(),
    state = site.state,
    is_local = site.is_local,
    in_touch = site.in_touch,
    version = site.version,
    lag_versions = site.lag_versions,
    lag_time = site.lag_micros.map(|micros| Interval { micros, ..Interval::default() }),
    lag_bytes = site.lag_bytes,
    lost_from = site.lost_from,
});

// Its rows are supplied as those of a live table are, but they are of the statement's version.
rows!(checksums, Data, |Source { live, catalog, .. }| for sum in &live.checksums => {
    table_oid = sum.table.as_ref().map(|table| table.id),
    database_name = sum.table.as_ref().and_then(|table| Some(&catalog.database(catalog.schema(table.schema)?.database)?.name)),
    schema_name = sum.table.as_ref().and_then(|table| catalog.schema_name(table.schema)),
    table_name = sum.table.as_ref().map(|table| &table.name),
    definition = sum.definition.map(|hash| format!("{hash:032x}")),
    rows = sum.rows.map(|(rows, _)| rows),
    checksum = sum.rows.map(|(_, hash)| format!("{hash:032x}")),
    fault = sum.fault.as_ref(),
});
