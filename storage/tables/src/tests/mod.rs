//! Tests through the public interface, with sizes small enough that a few hundred rows take every path.

mod aggregate;
mod blocks;
mod cache;
pub(crate) mod cluster;
mod files;
mod forest;
mod keys;
mod locks;
mod model;
mod portions;
mod reads;
mod remote;
mod rewrite;
mod savepoints;
mod serving;
pub(crate) mod simulation;
mod transactions;
mod upkeep;

use std::ops::{Bound, ControlFlow};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatch;
use fulmar_state::{Column, PartitionBy, RowSet, Table, TableDefinition, TableId, UniqueKey};
use fulmar_types::{Result, Style, Test, Type, Value, array_of, value_at};
use tempfile::TempDir;

use crate::{Database, Hit, Options, Seek, SeekKey, Transaction, View};

type Rows = Vec<Vec<Value>>;

const ID: usize = 0;
const GROUP: usize = 1;
const TIME: usize = 2;
const AMOUNT: usize = 3;
const ALL: [usize; 4] = [ID, GROUP, TIME, AMOUNT];
const UNBOUNDED: (Bound<&Value>, Bound<&Value>) = (Bound::Unbounded, Bound::Unbounded);

fn small_options() -> Options {
    Options {
        inline_rows: 20,
        flush_rows: 40,
        flush_age: Duration::from_secs(3600),
        file_rows: 128,
        merge_files: 3,
        merge_threads: 3,
        idle_after: Duration::from_secs(3600),
        sieve_keys: 100,
        tick: Duration::from_millis(5),
        ..Options::default()
    }
}

async fn open() -> (TempDir, Database) {
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), small_options()).await.unwrap();
    (dir, database)
}

/// It keeps no history, so a file that is replaced goes at once.
fn definition(name: &str, key: &[usize], sort_by: &[usize], partition_by: &[PartitionBy]) -> TableDefinition {
    let columns = [("id", Type::Int8), ("grp", Type::Text), ("ts", Type::Timestamp(None)), ("amount", Type::Int4)];
    TableDefinition {
        name: name.into(),
        columns: columns.map(|(name, ty)| Column::new(name, ty)).into(),
        keys: Vec::from_iter((!key.is_empty()).then(|| UniqueKey::primary(format!("{name}_pkey"), key.into()))),
        sort_by: sort_by.into(),
        partition_by: partition_by.into(),
        history: Duration::ZERO,
        ..TableDefinition::default()
    }
}

async fn create(database: &Database, definition: TableDefinition) -> Arc<Table> {
    let mut transaction = database.begin();
    let table = transaction.create_table(definition).unwrap();
    transaction.commit().await.unwrap();
    table
}

async fn create_keyed(database: &Database) -> Arc<Table> {
    create(database, definition("t", &[ID], &[], &[])).await
}

fn row(id: i64) -> Vec<Value> {
    let amount = if id % 7 == 0 { Value::Null } else { Value::Int(id % 11) };
    let group = Value::Text(format!("a group with a long name, {}", id % 5));
    vec![Value::Int(id), group, Value::Timestamp((id % 13 - 6) * 20_000_000_000), amount]
}

fn rows(ids: impl IntoIterator<Item = i64>) -> Rows {
    ids.into_iter().map(row).collect()
}

fn sorted(mut rows: Rows) -> Rows {
    rows.sort();
    rows
}

fn batch(table: &Table, rows: &[Vec<Value>]) -> RecordBatch {
    let array = |position: usize| array_of(table.columns[position].ty, rows.iter().map(|row| &row[position])).unwrap();
    let columns = table.columns.iter().enumerate().map(|(position, column)| (&column.name, array(position)));
    RecordBatch::try_from_iter(columns).unwrap()
}

async fn write(transaction: &mut Transaction, table: &Table, rows: &Rows) -> Result<u64> {
    let mut writer = transaction.writer(table.id, &Style::default())?;
    writer.locate_duplicates(|row, error| error.context(format!("row {row}")));
    for rows in rows.chunks(100) {
        match rows {
            [row] => writer.write_row(row.clone()).await?,
            _ => writer.write(batch(table, rows)).await?,
        }
    }
    writer.finish(transaction).await
}

async fn insert(database: &Database, table: &Table, ids: impl IntoIterator<Item = i64>) -> Result<()> {
    let mut transaction = database.begin();
    write(&mut transaction, table, &rows(ids)).await?;
    transaction.commit().await.map(drop)
}

/// The rows that pass the tests, in the order of the scan.
async fn scan(view: &View, table: &Table, tests: &[(usize, Test)]) -> Result<Rows> {
    let mut rows = scan_with_ids(view, table, tests).await?;
    rows.iter_mut().for_each(|row| row.truncate(table.columns.len()));
    Ok(rows)
}

/// The same, each followed by its id.
async fn scan_with_ids(view: &View, table: &Table, tests: &[(usize, Test)]) -> Result<Rows> {
    let (parts, positions) = (view.scan(table.id, tests)?, 0..=table.row_id_position());
    let mut rows = Rows::new();
    for tablet in &parts.tablets {
        let mut columns = Vec::new();
        for position in positions.clone() {
            columns.push(tablet.column(position).await?);
        }
        let dead = tablet.dead_positions().await?;
        let live = tablet.rows().filter(|&row| !dead.as_ref().is_some_and(|dead| dead.contains(row)));
        rows.extend(live.map(|row| columns.iter().map(|column| column.get(row)).collect()));
    }
    for batch in &parts.fresh {
        let row = |row| positions.clone().map(|at| value_at(batch.column(at), table.type_at(at), row)).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows.retain(|row| tests.iter().all(|(position, test)| test.matches(&row[*position])));
    Ok(rows)
}

async fn all(view: &View, table: &Table) -> Rows {
    sorted(scan(view, table, &[]).await.unwrap())
}

/// The ids of the rows that `is_chosen` picks.
async fn ids_where(view: &View, table: &Table, is_chosen: impl Fn(&[Value]) -> bool) -> RowSet {
    let rows = scan_with_ids(view, table, &[]).await.unwrap().into_iter().filter(|row| is_chosen(row));
    rows.map(|row| row[table.row_id_position()].physical_int().unwrap() as u64).collect()
}

async fn delete_where(transaction: &mut Transaction, table: &Table, is_chosen: impl Fn(&[Value]) -> bool) {
    let ids = ids_where(&transaction.view(), table, is_chosen).await;
    transaction.delete_rows(table, ids).await.unwrap();
}

async fn seek(view: &View, table: TableId, key: SeekKey<'_>) -> Rows {
    let mut found = Rows::new();
    let mut visit = |hit: Hit<'_>| {
        match hit {
            Hit::Fresh(row) => found.push(row.values.to_vec()),
            Hit::Stored { columns, rows } => found.extend(rows.map(|row| columns.iter().map(|c| c.get(row)).collect())),
        }
        Ok(ControlFlow::Continue(()))
    };
    let width = view.catalog().table(table).map_or(ALL.len(), |table| table.columns.len());
    view.seek(&Seek { table, key, tests: &[], columns: &Vec::from_iter(0..width) }, &mut visit).await.unwrap();
    sorted(found)
}

fn files_on_disk(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = dir.join("files").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "artus"));
    paths.sort();
    paths
}

/// Waits for background work.
async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..4000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("it never came true that {what}");
}
