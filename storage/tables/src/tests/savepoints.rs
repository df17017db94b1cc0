//! A transaction's own rows, deletes and definitions, and their undoing.

use std::collections::BTreeMap;

use fulmar_state::Measure;
use fulmar_types::SqlState;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::{RowLock, Wait};

fn id_in(row: &[Value]) -> i64 {
    row[ID].physical_int().unwrap()
}

#[tokio::test]
async fn random_statements_and_rollbacks_match_a_model() {
    for seed in 0..6 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (_dir, database) = open().await;
        let sort_by = [&[][..], &[TIME]][seed as usize % 2];
        let table = create(&database, definition("t", &[ID], sort_by, &[])).await;
        let (mut transaction, mut model, mut savepoints) = (database.begin(), BTreeMap::new(), Vec::new());
        for step in 0..70 {
            let first = rng.random_range(0..200);
            let ids = first..first + [1, 15, 18, 60][rng.random_range(0..4)];
            match rng.random_range(0..14) {
                0..6 => {
                    let with_step = |id| [&row(id)[..AMOUNT], &[Value::Int(step)]].concat();
                    delete_where(&mut transaction, &table, |row| ids.contains(&id_in(row))).await;
                    write(&mut transaction, &table, &ids.clone().rev().map(with_step).collect()).await.unwrap();
                    model.extend(ids.map(|id| (id, with_step(id))));
                }
                6 => {
                    let is_free = ids.clone().all(|id| !model.contains_key(&id));
                    assert_eq!(write(&mut transaction, &table, &rows(ids.clone())).await.is_ok(), is_free);
                    model.extend(ids.filter(|_| is_free).map(|id| (id, row(id))));
                }
                7 | 8 => {
                    delete_where(&mut transaction, &table, |row| ids.contains(&id_in(row))).await;
                    model.retain(|id, _| !ids.contains(id));
                }
                9 | 10 => savepoints.push((transaction.savepoint(), model.clone())),
                11 | 12 if !savepoints.is_empty() => {
                    savepoints.truncate(rng.random_range(1..=savepoints.len()));
                    let (savepoint, then) = savepoints.last().unwrap();
                    transaction.rollback_to(savepoint);
                    model = then.clone();
                }
                _ => {
                    transaction.commit().await.unwrap();
                    (transaction, savepoints) = (database.begin(), Vec::new());
                }
            }
            transaction.end_statement();
            assert_eq!(all(&transaction.view(), &table).await, Rows::from_iter(model.values().cloned()), "seed {seed}");
        }
        transaction.commit().await.unwrap();
        database.vacuum(&[table.id]).await.unwrap();
        assert_eq!(all(&database.view(), &table).await, Rows::from_iter(model.into_values()), "seed {seed}");
    }
}

#[tokio::test]
async fn a_rollback_releases_later_locks_and_a_retry_keeps_them() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..2).await.unwrap();
    let (mut transaction, other) = (database.begin(), database.begin());
    let locked = async || other.locked_by_others(table.id, RowLock::Update).await.unwrap().len();
    delete_where(&mut transaction, &table, |row| id_in(row) == 0).await;
    let savepoint = transaction.savepoint();
    delete_where(&mut transaction, &table, |_| true).await;
    transaction.retry_from(&savepoint);
    assert_eq!((all(&transaction.view(), &table).await, locked().await), (rows([1]), 2));
    transaction.rollback_to(&savepoint);
    assert_eq!(locked().await, 1);

    let mut clone = transaction.clone();
    let ids = ids_where(&clone.view(), &table, |_| true).await;
    clone.lock_rows(&table, &ids, RowLock::Share, Wait::NoWait).await.unwrap();
    write(&mut clone, &table, &rows([5])).await.unwrap();
    drop(clone);
    assert_eq!((all(&transaction.view(), &table).await, locked().await), (rows([1]), 2));
    drop(transaction);
    assert_eq!(locked().await, 0);
}

#[tokio::test]
async fn a_statement_deletes_own_rows_that_its_write_has_moved_into_a_file() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    let mut transaction = database.begin();
    write(&mut transaction, &table, &rows((0..20).rev())).await.unwrap();
    let thirds = ids_where(&transaction.view(), &table, |row| id_in(row) % 3 == 0).await;
    write(&mut transaction, &table, &rows(20..39)).await.unwrap();
    write(&mut transaction, &table, &rows(-9..0)).await.unwrap();
    assert!(transaction.own_write(table.id).unwrap().fresh.is_empty());
    transaction.delete_rows(&table, thirds).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(all(&database.view(), &table).await, rows((-9..39).filter(|id| !(0..20).contains(id) || id % 3 != 0)));
}

#[tokio::test]
async fn updating_the_same_rows_again_and_again_keeps_few_old_versions() {
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), Options { flush_rows: 10_000, ..small_options() }).await.unwrap();
    let table = create_keyed(&database).await;
    let mut transaction = database.begin();
    for count in [10; 100].into_iter().chain([30; 5]) {
        delete_where(&mut transaction, &table, |_| true).await;
        write(&mut transaction, &table, &rows(0..count)).await.unwrap();
        let own = transaction.own_write(table.id).unwrap();
        assert!(own.fresh.len() < 300 && own.layout.files.iter().count() < 2);
    }
    transaction.commit().await.unwrap();
    assert_eq!(database.view().state(table.id).unwrap().stored_rows(), 30);
}

#[tokio::test]
async fn an_alteration_reshapes_own_and_committed_rows_until_it_is_rolled_back() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..30).await.unwrap();
    insert(&database, &table, 30..33).await.unwrap();
    let mut transaction = database.begin();
    write(&mut transaction, &table, &rows(33..70)).await.unwrap();
    write(&mut transaction, &table, &rows(70..73)).await.unwrap();
    delete_where(&mut transaction, &table, |row| id_in(row) % 2 == 1).await;
    let (savepoint, evens) = (transaction.savepoint(), || rows((0..73).step_by(2)));
    let narrow = |rows: Rows| Rows::from_iter(rows.iter().map(|row| [&row[..GROUP], &row[TIME..]].concat()));

    let altered = transaction.alter_table(Table { name: "u".into(), ..table.without_column(GROUP) }).unwrap();
    assert_eq!(all(&transaction.view(), &altered).await, narrow(evens()));
    transaction.rollback_to(&savepoint);
    assert_eq!(all(&transaction.view(), &table).await, evens());

    let altered = transaction.alter_table(table.without_column(GROUP)).unwrap();
    for taken in [2, 32, 40, 72] {
        let error = write(&mut transaction, &altered, &narrow(rows([taken]))).await.unwrap_err();
        assert_eq!(error.state(), SqlState::UniqueViolation);
    }
    write(&mut transaction, &altered, &narrow(rows([1]))).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(all(&database.view(), &altered).await, narrow(sorted([evens(), rows([1])].concat())));
}

async fn create_facts(database: &Database) -> Arc<Table> {
    let measure = |name, measure| Column { measure: Some(measure), ..Column::new(name, Type::Int8) };
    let last = measure("latest", Measure::Last { order_by: None });
    let columns = vec![Column::new("id", Type::Int8), measure("total", Measure::Sum), last];
    create(database, TableDefinition { name: "facts".into(), columns, ..TableDefinition::default() }).await
}

fn fact(id: i64, total: i64, latest: i64) -> Vec<Value> {
    [id, total, latest].map(Value::Int).into()
}

async fn merged(view: &View, table: &Table) -> Rows {
    sorted(view.merged_rows(table.id, &[]).unwrap().collect().await.unwrap())
}

#[tokio::test]
async fn the_last_fact_of_a_transaction_wins_however_each_travels() {
    let (_dir, database) = open().await;
    let table = create_facts(&database).await;
    let (mut written, mut latest) = (0, 0);
    for sizes in [&[1, 200][..], &[200, 1], &[1, 30, 1, 30], &[15, 15, 15, 1]] {
        let mut transaction = database.begin();
        for &size in sizes {
            write(&mut transaction, &table, &(1..=size).map(|n| fact(0, 1, latest - n)).collect()).await.unwrap();
            (written, latest) = (written + size, latest - size);
            assert_eq!(merged(&transaction.view(), &table).await, [fact(0, written, latest)]);
        }
        transaction.commit().await.unwrap();
        assert_eq!(merged(&database.view(), &table).await, [fact(0, written, latest)]);
    }
}

#[tokio::test]
async fn deleting_a_key_spares_the_facts_that_it_did_not_see() {
    let (_dir, database) = open().await;
    let table = create_facts(&database).await;
    let append = async |facts: Rows| {
        let mut transaction = database.begin();
        write(&mut transaction, &table, &facts).await.unwrap();
        transaction.commit().await.unwrap();
    };
    append((0..30).map(|n| fact(n % 2, 1, n)).collect()).await;
    append(vec![fact(0, 100, 100)]).await;
    let mut deleter = database.begin();
    write(&mut deleter, &table, &vec![fact(0, 1000, 1000)]).await.unwrap();
    deleter.delete_keys(&deleter.view(), &table, vec![vec![Value::Int(0)]]).await.unwrap();
    assert_eq!(merged(&deleter.view(), &table).await, [fact(1, 15, 29)]);

    append(vec![fact(0, 7, 7)]).await;
    database.vacuum(&[table.id]).await.unwrap();
    write(&mut deleter, &table, &vec![fact(0, 20, 20)]).await.unwrap();
    deleter.commit().await.unwrap();
    for _ in 0..2 {
        assert_eq!(merged(&database.view(), &table).await, [fact(0, 27, 20), fact(1, 15, 29)]);
        database.vacuum(&[table.id]).await.unwrap();
    }
}
