//! One row for each partition of each file.

use fulmar_state::{Catalog, DataFile, PartitionBy, Table, Tablet, TimeUnit};
use fulmar_types::datetime::{MICROS_PER_DAY, MICROS_PER_HOUR, civil_from_days, date_is_finite, timestamp_is_finite};
use fulmar_types::{Style, Value, to_text};

use super::tables::{list, term};
use crate::schema_name;

fn every_tablet(catalog: &Catalog) -> impl Iterator<Item = (&Table, &DataFile, &Tablet)> {
    let files = catalog.states().flat_map(|state| state.files.iter().map(|file| (&*state.table, &**file)));
    files.flat_map(|(table, file)| file.tablets.iter().map(move |tablet| (table, file, tablet)))
}

/// Such as `month(day) = 2025-03, bucket(8, video) = 5`. Keys cannot be decoded, but every row of a tablet has the
/// same terms, so the least value of each column tells them.
fn partition(table: &Table, file: &DataFile, tablet: &Tablet, style: &Style) -> Option<String> {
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
            _ => to_text(least, table.columns[position].ty, style),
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

system_table!(fulmar.tablets, oid = 9103, |catalog| for (table, file, tablet) in every_tablet(catalog) => {
    table_oid: Oid = table.id,
    schema_name: Name = schema_name(catalog, table.schema),
    table_name: Name = &table.name,
    delta: Text = file.delta.id.to_string(),
    file: Text = file.id.to_string(),
    partition: Text | Null = partition(table, file, tablet, &Style::default()),
    first_row: Int8 = tablet.rows.start,
    rows: Int8 = tablet.rows.len(),
    file_bytes: Int8 = file.bytes,
});
