//! One row for each partition of each file.

use fulmar_state::{DataFile, NodeId, PartitionBy, Placement, Site, Table, Tablet, TimeUnit};
use fulmar_types::datetime::{MICROS_PER_DAY, MICROS_PER_HOUR, civil_from_days, date_is_finite, timestamp_is_finite};
use fulmar_types::{Style, Type, Value, to_text};

use super::readable_states;
use super::tables::{list, term};
use crate::{Names, Source};

/// Each with its file's first and second server in the site.
fn every_tablet<'a>(
    names: Names<'a>,
    site: &'a Site,
) -> impl Iterator<Item = (&'a Table, &'a DataFile, &'a Tablet, [Option<NodeId>; 2])> {
    let files = readable_states(names).flat_map(move |state| {
        let placement = Placement::of(names.catalog, site, state.table.server_set());
        state.files.iter().map(move |file| (&*state.table, &**file, placement.choices(file.id)))
    });
    files.flat_map(|(table, file, servers)| file.tablets.iter().map(move |tablet| (table, file, tablet, servers)))
}

/// Such as `month(day) = 2025-03, bucket(8, video) = 5`. Keys cannot be decoded, but every row of a tablet has the
/// same terms, so the least value of each column tells them.
fn partition(table: &Table, file: &DataFile, tablet: &Tablet, names: Names<'_>) -> Option<String> {
    let mut buckets = tablet.buckets.iter();
    list(table.partition_by.iter().map(|&each| {
        let position = each.column();
        let own = tablet.zones.iter().find(|(column, _)| *column == position).map(|(_, zone)| zone);
        let least = own.or(file.zones.get(position)).map_or(&Value::Null, |zone| &zone.min);
        let value = match (each, least) {
            (PartitionBy::Bucket(..), _) => buckets.next().map_or_else(String::new, u32::to_string),
            (_, Value::Null) => "NULL".into(),
            (PartitionBy::Time(unit, _), &Value::Date(days)) if date_is_finite(days) => period(unit, days, 0),
            (PartitionBy::Time(unit, _), &Value::Timestamp(micros)) if timestamp_is_finite(micros) => {
                let hour = micros.rem_euclid(MICROS_PER_DAY) / MICROS_PER_HOUR;
                period(unit, micros.div_euclid(MICROS_PER_DAY) as i32, hour)
            }
            (_, &Value::Int(rank)) if let Type::Enum(oid) = table.columns[position].ty => {
                names.catalog.enum_type(oid).and_then(|ty| ty.label(rank)).unwrap_or_default().into()
            }
            _ => to_text(least, table.columns[position].ty, &Style::default()),
        };
        format!("{} = {value}", term(table, each))
    }))
}

fn period(unit: TimeUnit, days: i32, hour: i64) -> String {
    let (year, month, day) = civil_from_days(days);
    match unit {
        TimeUnit::Hour => format!("{year:04}-{month:02}-{day:02} {hour:02}"),
        TimeUnit::Day => format!("{year:04}-{month:02}-{day:02}"),
        TimeUnit::Month => format!("{year:04}-{month:02}"),
        TimeUnit::Year => format!("{year:04}"),
    }
}

rows!(tablets, Data, |Source { names, live, .. }| for (table, file, tablet, servers) in every_tablet(names, &live.own_site) => {
    table_oid = table.id,
    schema_name = names.schema_name(table.schema),
    table_name = &table.name,
    delta = file.delta.id.to_string(),
    file = file.id.to_string(),
    partition = partition(table, file, tablet, names),
    first_row = tablet.rows.start,
    rows = tablet.rows.len(),
    file_bytes = file.bytes,
    first_server = servers[0].map(|id| id.0),
    second_server = servers[1].map(|id| id.0),
});
