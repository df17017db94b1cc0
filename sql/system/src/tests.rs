use std::collections::HashSet;

use fulmar_state::{Column, Commit, Entry, TableDefinition, TableId, UniqueKey, Write};
use fulmar_types::{Style, Type, Value, to_text, value_at};

use super::*;

/// The named columns of each row, joined by spaces.
fn shown(catalog: &Catalog, name: &str, columns: &str) -> Vec<String> {
    let (schema, name) = name.split_once('.').unwrap();
    let system = SystemTable::named(schema, name).unwrap();
    let cell = |batch: &RecordBatch, row, column| {
        let position = system.table.position(column).unwrap();
        let ty = system.table.columns[position].ty;
        to_text(&value_at(batch.column(position), ty, row), ty, &Style::default())
    };
    let line = |batch, row| columns.split(' ').map(|column| cell(batch, row, column)).collect::<Vec<_>>().join(" ");
    let batches = system.rows(catalog, &Live::default()).unwrap();
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| line(batch, row))).collect()
}

/// With the table `t`, and one commit of one row for each of `keys`.
fn catalog_with(keys: std::ops::Range<i64>) -> Catalog {
    let mut catalog = Catalog::new();
    let definition = TableDefinition {
        name: "t".into(),
        columns: vec![Column::new("k", Type::Int8), Column::new("v", Type::Varchar(Some(5)))],
        keys: vec![UniqueKey::primary("t_pkey", vec![0])],
        parameters: vec![("history".into(), "15 min".into())],
        ..Default::default()
    };
    let schema = catalog.schema_named(&definition.schema).unwrap().id;
    let table = Arc::new(Table::new(TableId(catalog.next_oid()), schema, definition));
    let mut create = Commit::default();
    create.definitions.created.push(table.clone());
    catalog.apply(&Entry::Commit(create));
    for key in keys {
        let rows = vec![[Value::Int(key), Value::Null].into()];
        let write = Write { rows, checked_at: catalog.version(), ..Write::to(&table) };
        catalog.apply(&Entry::Commit(Commit { time: key, writes: vec![write], ..Default::default() }));
    }
    catalog
}

#[test]
fn each_table_has_its_own_oid_and_gives_its_declared_types() {
    let (catalog, mut oids) = (catalog_with(0..2), HashSet::new());
    for system in TABLES.iter() {
        assert!(oids.insert(system.table.id) && system.table.id.0 < Catalog::new().next_oid(), "{system:?}");
        for batch in system.rows(&catalog, &Live::default()).unwrap() {
            let declared = system.table.columns.iter().map(|column| column.ty.arrow());
            assert!(declared.eq(batch.columns().iter().map(|array| array.data_type().clone())), "{system:?}");
        }
    }
}

#[test]
fn tables_describe_the_catalog_and_themselves() {
    let catalog = catalog_with(0..3);
    let classes = shown(&catalog, "pg_catalog.pg_class", "oid relname relnamespace relnatts reltuples reloptions");
    assert!(classes.contains(&"16384 t 2200 2 3 {\"history=15 min\"}".into()), "{classes:?}");
    assert!(classes.contains(&"2615 pg_namespace 11 3 -1 ".into()), "{classes:?}");
    let columns = shown(&catalog, "pg_catalog.pg_attribute", "attrelid attnum attname atttypid atttypmod attnotnull");
    assert_eq!(columns[columns.len() - 2..], ["16384 1 k 20 -1 t", "16384 2 v 1043 9 f"]);
    assert_eq!(shown(&catalog, "fulmar.deltas", "table_name kind first_version last_version rows"), ["t fresh 2 4 3"]);
    assert_eq!(shown(&catalog, "fulmar.tables", "kind sort_by history changed_version"), ["keyed k 00:15:00 4"]);
}

#[test]
fn long_tables_come_in_several_batches() {
    let catalog = catalog_with(0..9000);
    assert_eq!(SystemTable::named(FULMAR, "versions").unwrap().rows(&catalog, &Live::default()).unwrap().len(), 2);
    assert!(shown(&catalog, "fulmar.versions", "version").into_iter().eq((1..=9001).map(|n| n.to_string())));
}
