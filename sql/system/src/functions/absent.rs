//! Questions that tools ask about features that Fulmar lacks. Each has the answer that PostgreSQL gives where the
//! feature is not in use.

use fulmar_functions::{Registry, table};
use fulmar_types::Value;

pub(super) fn declare(r: &mut Registry) {
    let null = "pg_partition_root pg_get_replica_identity_index(regclass) -> regclass; \
        pg_get_partkeydef pg_get_triggerdef pg_get_partition_constraintdef pg_get_statisticsobjdef pg_get_statisticsobjdef_columns(oid) -> text; \
        pg_get_triggerdef(oid, bool) -> text; pg_get_statisticsobjdef_expressions(oid) -> text[]; pg_relation_filepath(regclass) -> text; \
        pg_conversion_is_visible pg_statistics_obj_is_visible(oid) -> bool; \
        pg_stat_get_lastscan pg_stat_get_last_vacuum_time pg_stat_get_last_autovacuum_time \
        pg_stat_get_last_analyze_time pg_stat_get_last_autoanalyze_time(oid) -> timestamptz";
    r.add(null, |_| Ok(Value::Null)).stable().total();
    let no = "pg_relation_is_publishable(regclass) -> bool; row_security_active(oid) -> bool; \
        row_security_active(text) -> bool";
    r.add(no, |_| Ok(Value::Bool(false))).stable().total();
    let uncounted = "pg_stat_get_numscans pg_stat_get_tuples_returned pg_stat_get_tuples_fetched \
        pg_stat_get_tuples_inserted pg_stat_get_tuples_updated pg_stat_get_tuples_deleted \
        pg_stat_get_tuples_hot_updated pg_stat_get_blocks_fetched pg_stat_get_blocks_hit(oid) -> int8";
    r.add(uncounted, |_| Ok(Value::Int(0))).stable().total();
    // The only transaction ids that a table shows are frozen, which makes them as old as can be.
    r.add("age(xid) -> int4", |_| Ok(Value::Int(i32::MAX.into()))).stable().total();
    let no_rows = "pg_partition_ancestors(regclass) -> relid regclass; \
        pg_partition_tree(regclass) -> relid regclass, parentrelid regclass, isleaf bool, level int4";
    table!(r, no_rows, || Ok(None::<Value>)).stable();
}
