//! What DDL is found to change.

use std::time::Duration;

use fulmar_state::{Measure, PartitionBy, TimeUnit};
use fulmar_types::Type;

use super::{changes, sqlstate};

#[test]
fn create_table_keeps_all_that_it_is_told() {
    let table = changes(
        "CREATE TABLE IF NOT EXISTS X (a int DEFAULT (1 +  2) NOT NULL, \"B\" character, c timestamp(3) with time zone
           DEFAULT coalesce(/* é */ '2020-01-01 02:00+02', now()), PRIMARY KEY (c, a))
           WITH (sort_by = '\"B\", A', partition_by = 'day(c), bucket(4, a)', history = '1 month 1 second')",
    );
    let table = table.unwrap().created.remove(0);
    let columns = table.columns.iter().map(|column| (column.ty, column.not_null, column.default.is_some()));
    let instant = (Type::Timestamptz(Some(3)), true, true);
    let expected = [(Type::Int4, true, true), (Type::Char(Some(1)), false, false), instant];
    assert_eq!(columns.collect::<Vec<_>>(), expected);
    assert_eq!(table.primary_key().map(|key| (&*key.name, &key.columns[..])), Some(("x_pkey", &[2, 0][..])));
    assert_eq!(table.sort_by, [1, 0]);
    assert_eq!(table.partition_by, [PartitionBy::Time(TimeUnit::Day, 2), PartitionBy::Bucket(4, 0)]);
    assert_eq!(table.history, Duration::from_secs(30 * 86_400 + 1));
}

#[test]
fn an_aggregate_table_is_sorted_by_its_whole_key() {
    let table = changes(
        "CREATE TABLE x (a int, n int, b int, at date, state text)
           WITH (sort_by = 'b', aggregate = 'sum(n), last(state ORDER BY at), max(at)')",
    );
    let table = table.unwrap().created.remove(0);
    let measures: Vec<_> = table.columns.iter().map(|column| column.measure).collect();
    assert_eq!(
        measures,
        [None, Some(Measure::Sum), None, Some(Measure::Max), Some(Measure::Last { order_by: Some(4) })]
    );
    assert_eq!(table.sort_by, [2, 0]);
}

#[test]
fn what_merging_would_break_is_refused() {
    for (columns, parameters, expected) in [
        ("a int CHECK (a > 0), b int GENERATED ALWAYS AS (a + 1) STORED, n int NOT NULL", "'sum(n)'", "00000"),
        ("a int PRIMARY KEY, n int", "'sum(n)'", "0A000"),
        ("a int, n int CHECK (n > a)", "'sum(n)'", "0A000"),
        ("a int, n int GENERATED ALWAYS AS IDENTITY", "'sum(n)'", "0A000"),
        ("a int GENERATED ALWAYS AS (n / 2) STORED, n int", "'sum(n)'", "0A000"),
        ("a int, n int GENERATED ALWAYS AS (a) STORED", "'sum(n)'", "0A000"),
        ("a int, n int", "'sum(n)', sort_by = 'n'", "22023"),
        ("a int, n int", "'sum(n)', partition_by = 'bucket(2, n)'", "22023"),
        ("a int, n int", "'sum(n), max(n)'", "22023"),
        ("a int, n int", "'avg(n)'", "22023"),
        ("a int, n int", "'sum(DISTINCT n)'", "22023"),
        ("a int, n int", "'last(n ORDER BY a DESC)'", "22023"),
        ("a int, n int", "'last(n ORDER BY b)'", "22023"),
        ("a int, n int", "''", "22023"),
        ("a int, n text", "'sum(n)'", "22023"),
        ("a int, n numeric", "'bit_or(n)'", "22023"),
        ("a int, n int", "'sketch_union(n)'", "22023"),
        ("a hll, n int", "'sum(n)'", "22023"),
    ] {
        let sql = format!("CREATE TABLE x ({columns}) WITH (aggregate = {parameters})");
        assert_eq!(sqlstate(&sql), expected, "{sql}");
    }
}

#[test]
fn a_foreign_key_warns_unless_it_is_declared_not_enforced() {
    let declared = |tail| changes(&format!("CREATE TABLE x (a int REFERENCES k {tail})")).unwrap();
    let silent = declared("ON DELETE SET NULL ON UPDATE CASCADE INITIALLY DEFERRED NOT ENFORCED");
    assert!(silent.warnings.is_empty());
    let options = &silent.created[0].foreign_keys[0].options;
    assert_eq!(options, "ON UPDATE CASCADE ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED NOT ENFORCED");
    assert_eq!(declared("").warnings[0].message(), "foreign key constraint \"x_a_fkey\" is not enforced");
}

#[test]
fn dropping_skips_what_is_missing_with_a_notice() {
    let changes = changes("DROP TABLE IF EXISTS t, nope, public.t CASCADE").unwrap();
    assert_eq!(changes.dropped.len(), 1);
    assert_eq!(changes.notices[0].message(), "table \"nope\" does not exist, skipping");
}
