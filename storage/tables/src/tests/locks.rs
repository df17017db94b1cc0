//! Transactions that want the same rows, keys, tables and batch ids.

use std::pin::{Pin, pin};

use fulmar_state::BatchId;
use fulmar_types::SqlState;

use super::*;
use crate::{RowLock, TableLock, Wait};

/// Long enough for whatever does not wait for a lock to end, as a rule. If it is not, a test passes that should not.
async fn assert_waits<T>(future: Pin<&mut impl Future<Output = T>>) {
    assert!(tokio::time::timeout(Duration::from_millis(30), future).await.is_err(), "it did not wait");
}

pub(super) fn state_of<T>(result: Result<T>) -> Option<SqlState> {
    result.err().map(|error| error.state())
}

pub(super) fn counter(id: i64, amount: i64) -> Vec<Value> {
    vec![Value::Int(id), Value::Null, Value::Null, Value::Int(amount)]
}

pub(super) async fn create_counters(database: &Database, name: &str, count: i64) -> Arc<Table> {
    let table = create(database, definition(name, &[ID], &[], &[])).await;
    let mut transaction = database.begin();
    write(&mut transaction, &table, &(0..count).map(|id| counter(id, 0)).collect()).await.unwrap();
    transaction.commit().await.unwrap();
    table
}

pub(super) async fn id_of(transaction: &Transaction, table: &Table, id: i64) -> RowSet {
    transaction.view().find(table.id, 0, &[Value::Int(id)]).await.unwrap().map(|(id, _)| id).into_iter().collect()
}

/// One try at an UPDATE, or at an INSERT with ON CONFLICT DO UPDATE.
async fn try_add(transaction: &mut Transaction, table: &Table, id: i64, amount: i64, is_upsert: bool) -> Result<()> {
    transaction.lock_table_for_rows(table, TableLock::RowExclusive, u64::MAX).await?;
    let found = match is_upsert {
        true => transaction.find_for_write(table, 0, &[Value::Int(id)]).await?,
        false => transaction.view().find(table.id, 0, &[Value::Int(id)]).await?,
    };
    let before = found.as_ref().map_or(0, |(_, row)| row[AMOUNT].physical_int().unwrap());
    transaction.delete_rows(table, found.into_iter().map(|(id, _)| id).collect()).await?;
    write(transaction, table, &vec![counter(id, before + amount)]).await.map(drop)
}

/// As a statement runs under READ COMMITTED. Returns how often it started again.
pub(super) async fn add(transaction: &mut Transaction, table: &Table, id: i64, amount: i64, is_upsert: bool) -> usize {
    let (start, mut restarts) = (transaction.savepoint(), 0);
    while let Err(error) = try_add(transaction, table, id, amount, is_upsert).await {
        assert_eq!(error.state(), SqlState::SerializationFailure, "{error}");
        transaction.retry_from(&start);
        restarts += 1;
    }
    transaction.end_statement();
    restarts
}

#[tokio::test]
async fn a_second_inserter_of_a_key_waits_for_the_first() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    for (id, commits) in [(1, true), (2, false)] {
        let mut first = database.begin();
        write(&mut first, &table, &rows([id])).await.unwrap();
        let mut second = pin!(insert(&database, &table, [id + 10, id]));
        assert_waits(second.as_mut()).await;
        if commits {
            first.commit().await.unwrap();
        } else {
            drop(first);
        }
        assert_eq!(state_of(second.await), commits.then_some(SqlState::UniqueViolation));
    }
    assert_eq!(all(&database.view(), &table).await, rows([1, 2, 12]));
}

#[tokio::test]
async fn an_inserter_waits_for_the_deleter_of_its_key_but_not_for_a_locker() {
    let (_dir, database) = open().await;
    let table = create_counters(&database, "t", 3).await;
    for (id, replaces, commits) in [(0, false, true), (1, false, false), (2, true, true)] {
        let mut deleter = database.begin();
        let ids = id_of(&deleter, &table, id).await;
        deleter.lock_rows(&table, &ids, RowLock::Update, Wait::Wait).await.unwrap();
        assert_eq!(state_of(insert(&database, &table, [id]).await), Some(SqlState::UniqueViolation));

        deleter.delete_rows(&table, ids).await.unwrap();
        let mut inserter = pin!(insert(&database, &table, [id]));
        assert_waits(inserter.as_mut()).await;
        if replaces {
            write(&mut deleter, &table, &rows([id])).await.unwrap();
        }
        if commits {
            deleter.commit().await.unwrap();
        } else {
            drop(deleter);
        }
        assert_eq!(state_of(inserter.await), (replaces || !commits).then_some(SqlState::UniqueViolation));
    }
}

#[tokio::test]
async fn finding_a_key_holds_up_others_only_if_it_is_free() {
    let (_dir, database) = open().await;
    let table = create_counters(&database, "t", 1).await;
    let (first, mut second, mut held) = (database.begin(), database.begin(), database.begin());
    second.set_lock_timeout(Some(Duration::ZERO));
    held.hold_snapshot();
    for (id, exists) in [(0, true), (1, false)] {
        let key = [Value::Int(id)];
        assert_eq!(first.find_for_write(&table, 0, &key).await.unwrap().is_some(), exists);
        assert_eq!(
            state_of(second.find_for_write(&table, 0, &key).await),
            (!exists).then_some(SqlState::LockNotAvailable)
        );
    }
    insert(&database, &table, [2]).await.unwrap();
    assert_eq!(state_of(held.find_for_write(&table, 0, &[Value::Int(2)]).await), Some(SqlState::SerializationFailure));
}

#[tokio::test]
async fn a_wait_ends_by_nowait_timeout_deadlock_or_a_change() {
    let (_dir, database) = open().await;
    let table = create_counters(&database, "t", 2).await;
    let (mut first, mut second) = (database.begin(), database.begin());
    second.hold_snapshot();
    let (zero, one) = (id_of(&first, &table, 0).await, id_of(&first, &table, 1).await);
    add(&mut first, &table, 0, 1, false).await;
    second.lock_rows(&table, &one, RowLock::Share, Wait::NoWait).await.unwrap();
    assert_eq!(second.locked_by_others(table.id, RowLock::Share).await.unwrap(), zero);
    assert!(first.locked_by_others(table.id, RowLock::Share).await.unwrap().is_empty());

    let refusal = second.lock_rows(&table, &zero, RowLock::Share, Wait::NoWait).await.unwrap_err();
    assert_eq!(refusal.message(), "could not obtain lock on row in relation \"t\"");
    second.set_lock_timeout(Some(Duration::from_millis(5)));
    let refusal = second.lock_table(&table, TableLock::Share, Wait::Wait).await.unwrap_err();
    assert_eq!(refusal.message(), "canceling statement due to lock timeout");
    second.set_lock_timeout(None);

    let mut waiting = pin!(second.lock_rows(&table, &zero, RowLock::Update, Wait::Wait));
    assert_waits(waiting.as_mut()).await;
    assert_eq!(state_of(first.delete_rows(&table, one).await), Some(SqlState::DeadlockDetected));
    first.commit().await.unwrap();
    assert_eq!(state_of(waiting.await), Some(SqlState::SerializationFailure));
    let again = second.lock_rows(&table, &zero, RowLock::Update, Wait::Wait).await;
    assert_eq!(state_of(again), Some(SqlState::SerializationFailure));
}

#[tokio::test]
async fn a_statement_gives_way_if_only_its_own_locks_make_a_deadlock() {
    let (_dir, database) = open().await;
    let table = create_counters(&database, "t", 2).await;
    for is_one_statement in [false, true] {
        let (first, mut second) = (database.begin(), database.begin());
        let (zero, one) = (id_of(&first, &table, 0).await, id_of(&first, &table, 1).await);
        first.lock_rows(&table, &zero, RowLock::Update, Wait::Wait).await.unwrap();
        second.begin_statement();
        second.delete_rows(&table, one.clone()).await.unwrap();
        if !is_one_statement {
            second.end_statement();
            second.begin_statement();
        }
        let mut winning = Box::pin(first.lock_rows(&table, &one, RowLock::Update, Wait::Wait));
        assert_waits(winning.as_mut()).await;
        let mut closing = pin!(second.delete_rows(&table, zero));
        if is_one_statement {
            assert_waits(closing.as_mut()).await;
            winning.await.unwrap();
            drop(first);
            assert_eq!(state_of(closing.await), Some(SqlState::SerializationFailure));
        } else {
            assert_eq!(state_of(closing.await), Some(SqlState::DeadlockDetected));
            assert_waits(winning.as_mut()).await;
        }
    }
}

#[tokio::test]
async fn a_writer_that_waited_for_ddl_must_read_the_definition_again() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    let (mut definer, writer) = (database.begin(), database.begin());
    definer.lock_table(&table, TableLock::AccessExclusive, Wait::Wait).await.unwrap();
    let altered = definer.alter_table(table.without_column(AMOUNT)).unwrap();
    definer.lock_table(&altered, TableLock::RowExclusive, Wait::NoWait).await.unwrap();
    let mut waiting = pin!(writer.lock_table(&table, TableLock::RowExclusive, Wait::Wait));
    assert_waits(waiting.as_mut()).await;
    let clone = definer.clone();
    definer.commit().await.unwrap();
    assert_eq!(state_of(waiting.await), Some(SqlState::SerializationFailure));
    writer.lock_table(&altered, TableLock::RowExclusive, Wait::NoWait).await.unwrap();
    drop(clone);
}

#[tokio::test]
async fn a_batch_id_is_claimed_once() {
    let (_dir, database) = open().await;
    let batch = |role: &str| BatchId { role: role.into(), id: "b-1".into() };
    let (mut first, mut second, mut third) = (database.begin(), database.begin(), database.begin());
    assert!(first.claim_batch(batch("a")).await.unwrap() && first.claim_batch(batch("a")).await.unwrap());
    assert!(database.begin().claim_batch(batch("b")).await.unwrap());
    {
        let mut waiting = pin!(second.claim_batch(batch("a")));
        assert_waits(waiting.as_mut()).await;
        drop(first);
        assert!(waiting.await.unwrap());
    }
    let mut waiting = pin!(third.claim_batch(batch("a")));
    assert_waits(waiting.as_mut()).await;
    second.commit().await.unwrap();
    assert!(!waiting.await.unwrap());
}

#[tokio::test]
async fn writers_of_a_row_commit_in_the_order_that_they_came() {
    let (_dir, database) = open().await;
    let table = create_counters(&database, "t", 1).await;
    let mut first = database.begin();
    add(&mut first, &table, 0, 1, false).await;
    let writer = async |is_upsert| {
        let mut transaction = database.begin();
        let restarts = add(&mut transaction, &table, 0, 1, is_upsert).await;
        (transaction.commit().await.unwrap().unwrap(), restarts)
    };
    let mut writers = [false, true, false, false, true, true, false].map(|is_upsert| Box::pin(writer(is_upsert)));
    for writer in &mut writers {
        assert_waits(writer.as_mut()).await;
    }
    first.commit().await.unwrap();
    writers.reverse();
    let ended = futures::future::join_all(writers).await;
    assert!(ended.is_sorted_by(|later, earlier| later.0 > earlier.0), "{ended:?}");
    assert!(ended.iter().all(|&(_, restarts)| restarts <= 1), "{ended:?}");
    assert_eq!(all(&database.view(), &table).await, [counter(0, 8)]);
}

/// The shape of pgbench's built-in script, with two accounts to a transaction and a statement over all of them.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn contended_transactions_never_fail_and_lose_no_update() {
    const ROUNDS: i64 = 30;
    let (_dir, database) = open().await;
    let (accounts, branches) = (create_counters(&database, "a", 6).await, create_counters(&database, "b", 1).await);
    let clients = (0..8).map(|client| {
        let (database, accounts, branches) = (database.clone(), accounts.clone(), branches.clone());
        tokio::spawn(async move {
            for round in 0..ROUNDS {
                let mut transaction = database.begin();
                add(&mut transaction, &accounts, (client + round) % 3, 1, false).await;
                add(&mut transaction, &accounts, 3 + client * round % 3, 1, client % 2 == 0).await;
                add(&mut transaction, &branches, 0, 2, client % 3 == 0).await;
                transaction.commit().await.unwrap();
            }
        })
    });
    futures::future::try_join_all(clients.collect::<Vec<_>>()).await.unwrap();
    for table in [accounts, branches] {
        let total =
            all(&database.view(), &table).await.iter().filter_map(|row| row[AMOUNT].physical_int()).sum::<i64>();
        assert_eq!(total, 8 * ROUNDS * 2);
    }
}
