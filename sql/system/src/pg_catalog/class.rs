//! Relations: the system tables, and the catalog's tables and sequences. A key is no relation of its own.

use fulmar_state::{Catalog, SchemaId, Table, TableId, TableState};

use super::{OWNER, OWNER_NAME};
use crate::{TABLES, schema_name};

const PAGE_BYTES: u64 = 8192;
/// The access method that PostgreSQL gives every table.
const HEAP: u32 = 2;

pub(super) fn tables(catalog: &Catalog) -> impl Iterator<Item = &Table> {
    TABLES.iter().map(|system| &*system.table).chain(catalog.tables().map(AsRef::as_ref))
}

struct Relation<'a> {
    id: TableId,
    schema: SchemaId,
    name: &'a str,
    /// None for a sequence.
    table: Option<&'a Table>,
    /// None for a system table too.
    state: Option<&'a TableState>,
}

fn relations(catalog: &Catalog) -> impl Iterator<Item = Relation<'_>> {
    let tables = tables(catalog).map(|table| Relation {
        id: table.id,
        schema: table.schema,
        name: &table.name,
        table: Some(table),
        state: catalog.state(table.id),
    });
    let sequences = catalog.sequences().map(|sequence| Relation {
        id: sequence.id,
        schema: sequence.schema,
        name: &sequence.name,
        table: None,
        state: None,
    });
    tables.chain(sequences)
}

fn pages(state: &TableState) -> u64 {
    state.file_bytes().div_ceil(PAGE_BYTES).min(i32::MAX as u64)
}

fn options(table: &Table) -> Option<Vec<String>> {
    let options = table.parameters.iter().map(|(name, value)| format!("{name}={value}"));
    (!table.parameters.is_empty()).then(|| options.collect())
}

system_table!(pg_catalog.pg_class, oid = 1259, |catalog| for Relation { id, schema, name, table, state } in
    relations(catalog) => {
    oid: Oid = id,
    relname: Name = name,
    relnamespace: Oid = schema,
    reltype: Oid = 0,
    reloftype: Oid = 0,
    relowner: Oid = OWNER,
    relam: Oid = table.map_or(0, |_| HEAP),
    relfilenode: Oid = 0,
    reltablespace: Oid = 0,
    relpages: Int4 = state.map_or(0, pages),
    reltuples: Float4 = state.map_or(-1.0, |state| state.stored_rows().saturating_sub(state.dead.len()) as f64),
    relallvisible: Int4 = 0,
    relallfrozen: Int4 = 0,
    reltoastrelid: Oid = 0,
    relhasindex: Bool = table.is_some_and(|table| !table.keys.is_empty()),
    relisshared: Bool = false,
    relpersistence: Char = 'p',
    relkind: Char = table.map_or('S', |_| 'r'),
    relnatts: Int2 = table.map_or(0, |table| (table.next_column_id - 1).min(i16::MAX as u32)),
    relchecks: Int2 = table.map_or(0, |table| table.checks.len().min(i16::MAX as usize)),
    relhasrules: Bool = false,
    relhastriggers: Bool = false,
    relhassubclass: Bool = false,
    relrowsecurity: Bool = false,
    relforcerowsecurity: Bool = false,
    relispopulated: Bool = true,
    relreplident: Char = state.map_or('n', |_| 'd'),
    relispartition: Bool = false,
    relrewrite: Oid = 0,
    reloptions: Texts | Null = table.and_then(options),
});

system_table!(pg_catalog.pg_tables, oid = 12033, |catalog| for table in tables(catalog) => {
    schemaname: Name | Null = schema_name(catalog, table.schema),
    tablename: Name | Null = &table.name,
    tableowner: Name | Null = OWNER_NAME,
    tablespace: Name | Null = None::<&str>,
    hasindexes: Bool | Null = !table.keys.is_empty(),
    hasrules: Bool | Null = false,
    hastriggers: Bool | Null = false,
    rowsecurity: Bool | Null = false,
});
