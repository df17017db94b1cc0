//! Every statement that a test binds also has its plan's invariants checked.

mod cluster;
mod define;
mod describe;
mod invariants;
mod limits;
mod plain_rows;
mod plans;
mod statements;
mod syntax;
mod template;
mod writes;

use std::ops::RangeFrom;
use std::sync::{Arc, LazyLock};

use fulmar_state::{Catalog, Definitions, OIDS_PER_OBJECT, TableId};
use fulmar_types::{Result, Style, Type};

use crate::{Bound, Changes, Parsed, Query, Settings, Statement, bind, define, parse};

const TABLES: &str = "
    CREATE TABLE t (b bool, h int2, i int4, l int8, r float4, f float8, n numeric(10, 2), s text, v varchar(5),
                    c char(3), d date, ts timestamp, tz timestamptz, iv interval);
    CREATE TABLE u (i int, name text);
    CREATE TABLE k (id int PRIMARY KEY DEFAULT 1 + 1, name varchar(9) DEFAULT 'none')";

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let empty = Catalog::new();
    let mut oids = empty.next_oid()..;
    let tables =
        parse(TABLES).unwrap().into_iter().map(|parsed| define_in(&empty, &parsed, &mut oids).unwrap().created);
    empty.staged(&Definitions { created: tables.flatten().map(Arc::new).collect(), ..Definitions::default() }, 1)
});

fn define_in(catalog: &Catalog, parsed: &Parsed, oids: &mut RangeFrom<u32>) -> Result<Changes> {
    let settings = Settings { style: &Style::default(), viewpoint: &Arc::default(), parameters: false, versions: &[] };
    define(parsed, catalog, &settings, &mut || Ok(TableId(oids.find(|oid| oid % OIDS_PER_OBJECT == 0).unwrap())))
}

fn changes(sql: &str) -> Result<Changes> {
    define_in(&CATALOG, &parse(sql)?[0], &mut (20_000..))
}

fn bind_with(sql: &str, declared: &[Option<Type>]) -> Result<Bound> {
    let settings = Settings { style: &Style::default(), viewpoint: &Arc::default(), parameters: true, versions: &[] };
    let mut bound = bind(parse(sql)?.last().unwrap(), &CATALOG, declared, &settings)?;
    match &mut bound.statement {
        Statement::Query(query) | Statement::CopyTo { source: query, .. } => invariants::check(query),
        Statement::Staged(staged) | Statement::CopyStagedTo { source: staged, .. } => invariants::check_stages(staged),
        Statement::CreateTableAs { source: Some(query), .. } => invariants::check(query),
        Statement::Define { .. } => drop(changes(sql)?),
        _ => {}
    }
    Ok(bound)
}

fn statement(sql: &str) -> Statement {
    bind_with(sql, &[]).unwrap_or_else(|error| panic!("{sql}: {error:?}")).statement
}

fn query(sql: &str) -> Query {
    match statement(sql) {
        Statement::Query(query) => query,
        Statement::Staged(mut staged) => staged.stages.swap_remove(0).query,
        other => panic!("{other:?}"),
    }
}

/// `00000` if the statement binds.
fn sqlstate(sql: &str) -> &'static str {
    bind_with(sql, &[]).map_or_else(|error| error.state().code(), |_| "00000")
}
