//! Inheritance and PostgreSQL's kind of partitioning, which no table has: `partition_by` makes no child tables.

use std::iter::empty;

system_table!(pg_catalog.pg_inherits, oid = 2611, |_| for (child, parent, number, pending) in
    empty::<(u32, u32, i32, bool)>() => {
    inhrelid: Oid = child,
    inhparent: Oid = parent,
    inhseqno: Int4 = number,
    inhdetachpending: Bool = pending,
});

system_table!(pg_catalog.pg_partitioned_table, oid = 3350, |_| for (table, strategy, width, default) in
    empty::<(u32, char, i16, u32)>() => {
    partrelid: Oid = table,
    partstrat: Char = strategy,
    partnatts: Int2 = width,
    partdefid: Oid = default,
});
