//! Every statement that a test binds also has its plan's invariants checked.

mod describe;
mod invariants;
mod limits;
mod plans;
mod statements;
mod syntax;

use std::sync::{Arc, LazyLock};

use fulmar_state::{Catalog, DATABASE_NAME, DEFAULT_SCHEMA, Table, TableId};
use fulmar_types::{Result, Style, Type};

use crate::{Bound, Query, Settings, Statement, bind, parse};

const TABLES: &str = "
    CREATE TABLE t (b bool, h int2, i int4, l int8, r float4, f float8, n numeric(10, 2), s text, v varchar(5),
                    c char(3), d date, ts timestamp, tz timestamptz, iv interval);
    CREATE TABLE u (i int, name text);
    CREATE TABLE k (id int PRIMARY KEY DEFAULT 1 + 1, name varchar(9) DEFAULT 'none')";

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let empty = Catalog::new();
    let schema = empty.schema_named(DEFAULT_SCHEMA).unwrap().id;
    let settings = Settings { style: &Style::default(), database: DATABASE_NAME, parameters: false };
    let tables = parse(TABLES).unwrap().into_iter().zip(empty.next_oid()..).map(|(parsed, oid)| {
        let bound = bind(&parsed, &empty, &[], &settings).unwrap();
        let Statement::CreateTable { definition, .. } = bound.statement else { panic!("{parsed:?}") };
        Arc::new(Table::new(TableId(oid), schema, definition))
    });
    empty.staged(&[], &tables.collect::<Vec<_>>(), 1)
});

fn bind_with(sql: &str, declared: &[Option<Type>]) -> Result<Bound> {
    let settings = Settings { style: &Style::default(), database: DATABASE_NAME, parameters: true };
    let mut bound = bind(parse(sql)?.last().unwrap(), &CATALOG, declared, &settings)?;
    match &mut bound.statement {
        Statement::Query(query) | Statement::CopyTo { source: query, .. } => invariants::check(query),
        Statement::Insert { table, source } => {
            invariants::check(source);
            assert!(source.columns.iter().map(|column| column.ty).eq(table.columns.iter().map(|column| column.ty)));
        }
        Statement::CreateTableAs { source: Some(query), .. } => invariants::check(query),
        _ => {}
    }
    Ok(bound)
}

fn statement(sql: &str) -> Statement {
    bind_with(sql, &[]).unwrap_or_else(|error| panic!("{sql}: {error:?}")).statement
}

fn query(sql: &str) -> Query {
    match statement(sql) {
        Statement::Query(query) | Statement::Insert { source: query, .. } => query,
        other => panic!("{other:?}"),
    }
}

/// `00000` if the statement binds.
fn sqlstate(sql: &str) -> &'static str {
    bind_with(sql, &[]).map_or_else(|error| error.state().code(), |_| "00000")
}
