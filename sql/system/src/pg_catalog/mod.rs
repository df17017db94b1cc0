//! PostgreSQL 18's catalogs, with its oids, names and order of columns.

mod attribute;
mod class;
mod namespace;
mod partitioning;

use crate::SystemTable;

pub(crate) const TABLES: &[fn() -> SystemTable] = &[
    attribute::pg_attribute,
    class::pg_class,
    class::pg_tables,
    namespace::pg_namespace,
    partitioning::pg_inherits,
    partitioning::pg_partitioned_table,
];

/// The one role, which owns everything.
const OWNER: u32 = 10;
const OWNER_NAME: &str = "postgres";
