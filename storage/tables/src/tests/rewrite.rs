//! Rewrites of a table: beside writers, and inside a transaction that has already changed it.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;

use arrow_array::ArrayRef;
use fulmar_state::Measure;
use fulmar_types::{Error, SqlState};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::upkeep::{add, counters, merged, numbers, state_of};
use super::*;
use crate::{TableLock, Transform, Wait};

fn latest(database: &Database, table: &Table) -> Arc<Table> {
    state_of(database, table).table
}

fn changed(table: &Table, change: impl FnOnce(&mut Table)) -> Table {
    let mut new = table.clone();
    change(&mut new);
    new.settle();
    new
}

/// Replaces each value of one column.
fn mapping(old: &Table, position: usize, ty: Type, map: impl Fn(Value) -> Value + Send + Sync + 'static) -> Transform {
    let from = old.type_at(position);
    Arc::new(move |batch| {
        let mut columns: Vec<ArrayRef> = batch.columns().into();
        let values: Vec<_> = (0..batch.num_rows()).map(|row| map(value_at(&columns[position], from, row))).collect();
        columns[position] = array_of(ty, &values)?;
        Ok(columns)
    })
}

fn as_text(value: Value) -> Value {
    value.physical_int().map_or(value, |number| Value::Text(number.to_string()))
}

async fn rewrite(database: &Database, new: Table, transform: Option<Transform>) -> Result<()> {
    let mut transaction = database.begin();
    transaction.rewrite_table(new, transform, &Style::default()).await?;
    transaction.commit().await.map(drop)
}

/// Rewrites the table, and runs `meanwhile` to its end after the first round has begun.
async fn rewrite_around(
    database: &Database,
    new: Table,
    transform: Transform,
    meanwhile: impl Future<Output = ()>,
) -> Result<()> {
    let ((began, has_begun), (go_on, goes_on)) = (tokio::sync::oneshot::channel(), mpsc::channel::<()>());
    let pause = Mutex::new(Some((began, goes_on)));
    let pausing: Transform = Arc::new(move |batch| {
        if let Some((began, goes_on)) = pause.lock().take() {
            began.send(()).unwrap();
            goes_on.recv().unwrap_err();
        }
        transform(batch)
    });
    let interfere = async {
        has_begun.await.unwrap();
        meanwhile.await;
        drop(go_on);
    };
    tokio::join!(rewrite(database, new, Some(pausing)), interfere).0
}

fn unchanged() -> Transform {
    Arc::new(|batch| Ok(batch.columns().into()))
}

/// Begins as a writing statement does.
async fn begin_write(database: &Database, table: &Table) -> (Transaction, Arc<Table>) {
    loop {
        let (transaction, table) = (database.begin(), latest(database, table));
        if transaction.lock_table(&table, TableLock::RowExclusive, Wait::Wait).await.is_ok() {
            return (transaction, table);
        }
    }
}

#[tokio::test]
async fn rows_keep_their_ids_and_old_versions_their_shape() {
    let (_dir, database) = open().await;
    let history = Duration::from_secs(900);
    let old = create(&database, TableDefinition { history, ..definition("t", &[ID], &[], &[]) }).await;
    insert(&database, &old, 0..500).await.unwrap();
    insert(&database, &old, 500..510).await.unwrap();
    let before = database.view();
    let new = changed(&old, |table| {
        (table.sort_by, table.partition_by) = (vec![TIME], vec![PartitionBy::Column(GROUP)]);
        table.columns[AMOUNT].ty = Type::Text;
    });
    rewrite(&database, new, Some(mapping(&old, AMOUNT, Type::Text, as_text))).await.unwrap();

    let mut expected = scan_with_ids(&before, &old, &[]).await.unwrap();
    expected.iter_mut().for_each(|row| row[AMOUNT] = as_text(row[AMOUNT].clone()));
    let found = scan_with_ids(&database.view(), &latest(&database, &old), &[]).await.unwrap();
    assert!(found.is_sorted_by_key(|row| (&row[GROUP], &row[TIME])));
    assert_eq!(sorted(found), sorted(expected));
    assert_eq!(all(&database.view_at(before.catalog().version()).await.unwrap(), &old).await, rows(0..510));
}

#[tokio::test]
async fn a_rewrite_catches_up_with_writes_that_upkeep_has_since_merged_and_purged() {
    let (_dir, database) = open().await;
    let old = create_keyed(&database).await;
    insert(&database, &old, 0..300).await.unwrap();
    let meanwhile = async {
        let mut transaction = begin_write(&database, &old).await.0;
        delete_where(&mut transaction, &old, |row| row[ID] < Value::Int(100)).await;
        write(&mut transaction, &old, &rows((50..60).chain(300..400))).await.unwrap();
        transaction.commit().await.unwrap();
        database.vacuum(&[old.id]).await.unwrap();
        insert(&database, &old, [0]).await.unwrap();
    };
    rewrite_around(&database, changed(&old, |table| table.sort_by = vec![TIME]), unchanged(), meanwhile).await.unwrap();

    let (new, expected) = (latest(&database, &old), rows([0].into_iter().chain(50..60).chain(100..400)));
    assert_eq!(all(&database.view(), &new).await, expected);
    database.vacuum(&[new.id]).await.unwrap();
    let state = state_of(&database, &new);
    assert_eq!((state.stored_rows(), state.dead.len()), (expected.len() as u64, 0));
}

#[tokio::test]
async fn a_new_key_is_checked_among_the_live_rows_old_late_and_own() {
    let (_dir, database) = open().await;
    let old = create(&database, definition("t", &[], &[TIME], &[])).await;
    let keyed = || changed(&old, |table| table.keys = vec![UniqueKey::primary("t_pkey", vec![ID])]);
    let is_duplicate = |error: Error, id: i64| {
        assert_eq!(error.message(), "could not create unique index \"t_pkey\"");
        assert_eq!(error.fields().detail.as_deref(), Some(&*format!("Key (id)=({id}) is duplicated.")));
    };
    let remove = async |id| {
        let mut transaction = begin_write(&database, &old).await.0;
        delete_where(&mut transaction, &old, |row| row[ID] == Value::Int(id)).await;
        transaction.commit().await.unwrap();
    };
    insert(&database, &old, (0..400).chain([7])).await.unwrap();
    is_duplicate(rewrite(&database, keyed(), None).await.unwrap_err(), 7);
    remove(7).await;

    let late = async { insert(&database, &old, [8]).await.unwrap() };
    is_duplicate(rewrite_around(&database, keyed(), unchanged(), late).await.unwrap_err(), 8);
    remove(8).await;

    let mut transaction = database.begin();
    write(&mut transaction, &old, &rows([9])).await.unwrap();
    is_duplicate(transaction.rewrite_table(keyed(), None, &Style::default()).await.unwrap_err(), 9);
    assert!(transaction.view().catalog().table(old.id).unwrap().keys.is_empty());
    drop(transaction);

    let replaced = async {
        remove(9).await;
        insert(&database, &old, [9]).await.unwrap();
    };
    rewrite_around(&database, keyed(), unchanged(), replaced).await.unwrap();
    let new = latest(&database, &old);
    assert_eq!(insert(&database, &new, [9]).await.unwrap_err().state(), SqlState::UniqueViolation);
    assert_eq!(all(&database.view(), &new).await, rows((0..7).chain(9..400)));
}

#[tokio::test]
async fn a_rewrite_that_fails_leaves_nothing() {
    let (dir, database) = open().await;
    let old = create_keyed(&database).await;
    insert(&database, &old, 1..7).await.unwrap();
    insert(&database, &old, (0..300).map(|n| n * 7 + 8).chain([7])).await.unwrap();
    let files = files_on_disk(dir.path());
    let error =
        rewrite(&database, changed(&old, |table| table.columns[AMOUNT].not_null = true), None).await.unwrap_err();
    assert_eq!(error.message(), "column \"amount\" of relation \"t\" contains null values");
    assert_eq!(latest(&database, &old).epoch, old.epoch);
    eventually("its files go", || files_on_disk(dir.path()) == files).await;
}

#[tokio::test]
async fn a_transaction_may_write_alter_and_rewrite_in_any_order() {
    for is_new in [false, true] {
        let (_dir, database) = open().await;
        let mut transaction = database.begin();
        let first = transaction.create_table(definition("t", &[ID], &[], &[])).unwrap();
        write(&mut transaction, &first, &rows(0..200)).await.unwrap();
        if !is_new {
            std::mem::replace(&mut transaction, database.begin()).commit().await.unwrap();
        }
        let now = |transaction: &Transaction| transaction.view().catalog().table(first.id).unwrap().clone();
        let is_gone = |row: &[Value]| row[ID].physical_int().unwrap() % 10 == 0;

        write(&mut transaction, &first, &rows(200..400)).await.unwrap();
        write(&mut transaction, &first, &rows(400..411)).await.unwrap();
        delete_where(&mut transaction, &first, is_gone).await;
        transaction.alter_table(changed(&first, |table| table.columns[AMOUNT].ty = Type::Int8)).unwrap();
        let savepoint = transaction.savepoint();
        let dropped = now(&transaction).without_column(GROUP);
        transaction.rewrite_table(dropped, None, &Style::default()).await.unwrap();
        transaction.rollback_to(&savepoint);
        for (sort_by, id) in [(TIME, 1), (AMOUNT, 2)] {
            let new = changed(&now(&transaction), |table| table.sort_by = vec![sort_by]);
            transaction.rewrite_table(new, None, &Style::default()).await.unwrap();
            let table = now(&transaction);
            delete_where(&mut transaction, &table, |row| [id, 300 + id].map(Value::Int).contains(&row[ID])).await;
            write(&mut transaction, &table, &rows([id * 10])).await.unwrap();
        }

        let expected = rows((3..411).filter(|id| (id % 10 != 0 || *id <= 20) && ![301, 302].contains(id)));
        assert_eq!(all(&transaction.view(), &now(&transaction)).await, expected);
        transaction.commit().await.unwrap();
        let last = latest(&database, &first);
        assert_eq!(all(&database.view(), &last).await, expected);
        database.vacuum(&[last.id]).await.unwrap();
        let state = state_of(&database, &last);
        assert_eq!((state.stored_rows(), state.dead.len()), (expected.len() as u64, 0));
    }
}

#[tokio::test]
async fn dropping_a_key_column_rolls_facts_up_and_keeps_a_sum_that_overflows() {
    let (_dir, database) = open().await;
    let old = create(&database, counters(Duration::ZERO)).await;
    let most = i64::from(i32::MAX);
    add(&database, &old, numbers((0..300).map(|n| [n % 3, n, 1]))).await;
    add(&database, &old, numbers([[9, 0, most], [9, 0, most]])).await;
    database.vacuum(&[old.id]).await.unwrap();
    let mut transaction = database.begin();
    write(&mut transaction, &old, &numbers([[0, 5, 1000]])).await.unwrap();
    transaction.rewrite_table(old.without_column(1), None, &Style::default()).await.unwrap();
    transaction.commit().await.unwrap();

    let new = latest(&database, &old);
    add(&database, &new, numbers([[9, -most]])).await;
    assert_eq!(merged(&database.view(), &new).await, numbers([[0, 1100], [1, 100], [2, 100], [9, most]]));
}

#[tokio::test]
async fn a_delete_during_a_roll_up_removes_only_its_own_key() {
    let (_dir, database) = open().await;
    let old = create(&database, counters(Duration::ZERO)).await;
    add(&database, &old, numbers([[1, 1, 1], [1, 2, 10], [1, 3, 100]])).await;
    let meanwhile = async {
        let mut transaction = begin_write(&database, &old).await.0;
        transaction.delete_keys(&database.view(), &old, numbers([[1, 3]])).await.unwrap();
        transaction.commit().await.unwrap();
    };
    let without_b: Transform = Arc::new(|batch| Ok(vec![batch.column(0).clone(), batch.column(2).clone()]));
    rewrite_around(&database, old.without_column(1), without_b, meanwhile).await.unwrap();
    assert_eq!(merged(&database.view(), &latest(&database, &old)).await, numbers([[1, 11]]));
}

#[tokio::test]
async fn a_measure_is_converted_once_for_each_key() {
    let (_dir, database) = open().await;
    let old = create(&database, counters(Duration::ZERO)).await;
    for _ in 0..2 {
        add(&database, &old, numbers((0..200).map(|key| [key, 0, 1]))).await;
    }
    let square = || mapping(&old, 2, Type::Int4, |sum| Value::Int(sum.physical_int().unwrap().pow(2)));
    let late = add(&database, &old, numbers([[0, 0, 1]]));
    rewrite_around(&database, (*old).clone(), square(), late).await.unwrap();
    let table = latest(&database, &old);
    assert_eq!(merged(&database.view(), &table).await[..2], numbers([[0, 0, 9], [1, 0, 4]]));

    let mut transaction = database.begin();
    write(&mut transaction, &table, &numbers([[0, 0, 1]])).await.unwrap();
    let plain = changed(&table, |table| table.columns[2].measure = None);
    transaction.rewrite_table(plain, Some(square()), &Style::default()).await.unwrap();
    transaction.commit().await.unwrap();
    let table = latest(&database, &old);
    assert_eq!(all(&database.view(), &table).await[..2], numbers([[0, 0, 100], [1, 0, 16]]));

    let by_b = changed(&table.without_column(0), |table| table.columns[1].measure = Some(Measure::Sum));
    rewrite(&database, by_b, None).await.unwrap();
    assert_eq!(merged(&database.view(), &latest(&database, &old)).await, numbers([[0, 100 + 199 * 16]]));
}

/// Adds to keys of its own and now and then deletes one, until told to stop. Returns the sums that it has left.
async fn keep_writing(database: Database, table: Arc<Table>, writer: i64, stop: Arc<AtomicBool>) -> BTreeMap<i64, i64> {
    let (mut random, mut sums) = (StdRng::seed_from_u64(writer as u64), BTreeMap::new());
    while !stop.load(SeqCst) {
        let (mut transaction, table) = begin_write(&database, &table).await;
        let (first, count) = (random.random_range(0..40), if random.random_ratio(1, 8) { 30 } else { 2 });
        let (keys, is_delete) = (first..first + count, random.random_ratio(1, 6));
        let total = |key| sums.get(&key).unwrap_or(&0) + 1;
        if !table.is_aggregate() {
            let range = Value::Int(keys.start)..Value::Int(keys.end);
            delete_where(&mut transaction, &table, |row| row[0] == Value::Int(writer) && range.contains(&row[1])).await;
        } else if is_delete {
            let key = |key| table.sort_by.iter().map(|&position| Value::Int([writer, key][position])).collect();
            if transaction.delete_keys(&transaction.view(), &table, keys.clone().map(key).collect()).await.is_err() {
                continue;
            }
        }
        if !is_delete {
            let rows = keys.clone().map(|key| [writer, key, if table.is_aggregate() { 1 } else { total(key) }]);
            write(&mut transaction, &table, &numbers(rows)).await.unwrap();
        }
        transaction.commit().await.unwrap();
        for key in keys {
            match is_delete {
                true => drop(sums.remove(&key)),
                false => *sums.entry(key).or_default() += 1,
            }
        }
    }
    sums
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn writers_lose_nothing_through_rewrites_and_vacuums() {
    let plain = || {
        let mut definition = counters(Duration::ZERO);
        definition.columns[2].measure = None;
        definition
    };
    let keyed = TableDefinition { keys: vec![UniqueKey::primary("pkey", vec![0, 1])], ..plain() };
    for definition in [plain(), keyed, counters(Duration::ZERO)] {
        let ((_dir, database), stop) = (open().await, Arc::new(AtomicBool::new(false)));
        let table = create(&database, definition).await;
        add(&database, &table, numbers((0..300).map(|key| [-1, key, 1]))).await;
        let writers = [0, 1, 2].map(|n| tokio::spawn(keep_writing(database.clone(), table.clone(), n, stop.clone())));
        for round in 0..3 {
            let version = || database.view().catalog().version();
            let start = version();
            eventually("writers go on", || version() >= start + 10).await;
            let old = latest(&database, &table);
            let new = changed(&old, |table| {
                table.sort_by = vec![round % 2, 1 - round % 2];
                table.partition_by = Vec::from_iter((round % 3 == 1).then_some(PartitionBy::Bucket(3, 1)));
                table.columns[1].ty = [Type::Int8, Type::Int4][round % 2];
            });
            let transform = mapping(&old, 1, new.type_at(1), |value| value);
            let transform = (round % 2 == 1).then_some(transform);
            let tables = [table.id];
            let (rewritten, vacuumed) = tokio::join!(rewrite(&database, new, transform), database.vacuum(&tables));
            rewritten.and(vacuumed).unwrap();
        }
        stop.store(true, SeqCst);

        let mut expected = numbers((0..300).map(|key| [-1, key, 1]));
        for (sums, writer) in writers.into_iter().zip(0..) {
            expected.extend(numbers(sums.await.unwrap().into_iter().map(|(key, sum)| [writer, key, sum])));
        }
        let table = latest(&database, &table);
        let read =
            async |view| if table.is_aggregate() { merged(&view, &table).await } else { all(&view, &table).await };
        assert_eq!(read(database.view()).await, expected);
        database.vacuum(&[table.id]).await.unwrap();
        assert_eq!(read(database.view()).await, expected);
        let state = state_of(&database, &table);
        assert_eq!((state.stored_rows(), state.dead.len()), (expected.len() as u64, 0));
    }
}

#[tokio::test]
async fn own_facts_whose_sum_overflows_come_through_a_rewrite_and_can_be_mended() {
    let (_dir, database) = open().await;
    let table = create(&database, counters(Duration::ZERO)).await;
    let most = i64::from(i32::MAX);
    let mut transaction = database.begin();
    write(&mut transaction, &table, &numbers([[1, 2, most]; 30])).await.unwrap();
    let new = changed(&table, |new| new.sort_by = vec![1, 0]);
    transaction.rewrite_table(new, None, &Style::default()).await.unwrap();
    transaction.commit().await.unwrap();

    let table = latest(&database, &table);
    add(&database, &table, numbers([[1, 2, -most]; 29])).await;
    assert_eq!(merged(&database.view(), &table).await, numbers([[1, 2, most]]));
}
