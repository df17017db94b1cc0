//! Transactions on different roots that want the same rows, keys and tables. Machine 0 leads at first.

use std::pin::{Pin, pin};

use fulmar_raft::{Weather, simulate_seed};
use fulmar_state::{BatchId, RowSet, Table};
use fulmar_types::{SqlState, Value};
use futures::future::join_all;
use tokio::time::timeout;

use super::*;
use crate::tests::locks::{add, counter, create_counters, id_of, state_of};
use crate::tests::{AMOUNT, all, insert, rows, write};
use crate::{RowLock, TableLock, Transaction, Wait};

/// Longer than a silent root keeps its locks.
const LONG: Duration = Duration::from_secs(12);

async fn start(counters: i64) -> (Cluster, Arc<Table>) {
    let cluster = Cluster::start(3, cluster_options()).await;
    let table = create_counters(&cluster.database(0), "t", counters).await;
    (cluster, table)
}

async fn current(cluster: &Cluster, machine: usize) -> Database {
    let database = cluster.database(machine);
    while database.catch_up(Duration::ZERO).await.is_err() {}
    database
}

async fn begin(cluster: &Cluster, machine: usize) -> Transaction {
    current(cluster, machine).await.begin()
}

async fn amounts(cluster: &Cluster, machine: usize, table: &Table) -> Vec<i64> {
    let rows = all(&current(cluster, machine).await.view(), table).await;
    rows.iter().map(|row| row[AMOUNT].physical_int().unwrap()).collect()
}

async fn lock(transaction: &Transaction, table: &Table, id: i64, wait: Wait) -> Result<()> {
    transaction.lock_rows(table, &id_of(transaction, table, id).await, RowLock::Update, wait).await
}

async fn assert_waits<T>(future: Pin<&mut impl Future<Output = T>>) {
    assert!(timeout(Duration::from_secs(1), future).await.is_err(), "it did not wait");
}

async fn move_lead(cluster: &Cluster, to: usize) {
    let database = cluster.database(to);
    database.node().make_leader(database.node().id()).await.unwrap();
    sleep(Duration::from_secs(1)).await;
}

#[test]
fn writers_of_a_row_commit_in_the_order_that_they_came_to_any_root() {
    simulate_seed(1, async {
        let (cluster, table) = start(1).await;
        let mut first = begin(&cluster, 1).await;
        add(&mut first, &table, 0, 1, false).await;
        let mut writers =
            [(2, false), (0, true), (1, false), (2, true), (0, false), (1, true)].map(|(root, upserts)| {
                let (cluster, table) = (&cluster, &table);
                Box::pin(async move {
                    let mut transaction = begin(cluster, root).await;
                    let restarts = add(&mut transaction, table, 0, 1, upserts).await;
                    (transaction.commit().await.unwrap().unwrap(), restarts)
                })
            });
        for writer in &mut writers {
            assert_waits(writer.as_mut()).await;
        }
        sleep(LONG).await;
        first.commit().await.unwrap();
        let ended = join_all(writers).await;
        assert!(ended.is_sorted() && ended.iter().all(|&(_, restarts)| restarts <= 1), "{ended:?}");
        assert_eq!(amounts(&cluster, 2, &table).await, [7]);
    });
}

#[test]
fn a_wait_on_a_follower_ends_by_nowait_timeout_cancel_deadlock_or_a_savepoint() {
    simulate_seed(2, async {
        let (cluster, table) = start(3).await;
        let (mut first, mut second) = (begin(&cluster, 1).await, begin(&cluster, 2).await);
        lock(&first, &table, 0, Wait::Wait).await.unwrap();
        let savepoint = first.savepoint();
        lock(&first, &table, 2, Wait::Wait).await.unwrap();
        first.lock_table(&table, TableLock::Share, Wait::Wait).await.unwrap();
        lock(&second, &table, 1, Wait::NoWait).await.unwrap();
        assert_eq!(first.locked_by_others(table.id, RowLock::Share).await.unwrap(), id_of(&first, &table, 1).await);

        let refusal = lock(&second, &table, 0, Wait::NoWait).await.unwrap_err();
        assert_eq!(refusal.message(), "could not obtain lock on row in relation \"t\"");
        // It is shorter than the way to the leader, which does not count.
        second.set_lock_timeout(Some(Duration::from_micros(1)));
        second.lock_table(&table, TableLock::RowShare, Wait::Wait).await.unwrap();
        let refusal = lock(&second, &table, 0, Wait::Wait).await.unwrap_err();
        assert_eq!(refusal.message(), "canceling statement due to lock timeout");
        second.set_lock_timeout(None);
        assert_waits(pin!(second.lock_table(&table, TableLock::Exclusive, Wait::Wait))).await;

        let mut waiting = pin!(lock(&second, &table, 2, Wait::Wait));
        assert_waits(waiting.as_mut()).await;
        assert_eq!(state_of(lock(&first, &table, 1, Wait::Wait).await), Some(SqlState::DeadlockDetected));
        first.rollback_to(&savepoint);
        waiting.await.unwrap();
        assert_eq!(state_of(lock(&second, &table, 0, Wait::NoWait).await), Some(SqlState::LockNotAvailable));

        // Neither the cancelled request nor the lock that was rolled back counts as held.
        let third = begin(&cluster, 0).await;
        third.lock_table(&table, TableLock::RowExclusive, Wait::NoWait).await.unwrap();
        let again = first.lock_table(&table, TableLock::Share, Wait::NoWait).await;
        assert_eq!(state_of(again), Some(SqlState::LockNotAvailable));
    });
}

#[test]
fn whoever_gets_a_lock_sees_what_its_last_holder_committed() {
    simulate_seed(3, async {
        let (cluster, table) = start(1).await;
        let batch = || BatchId { role: "r".into(), id: "b".into() };
        let (mut first, mut second) = (begin(&cluster, 1).await, begin(&cluster, 2).await);
        assert!(first.claim_batch(batch()).await.unwrap());
        write(&mut first, &table, &rows([5])).await.unwrap();
        let (database, read) = (cluster.database(2), second.view().catalog().version());
        let (mut claiming, mut inserting) =
            (Box::pin(second.claim_batch(batch())), pin!(insert(&database, &table, 3..9)));
        assert_waits(claiming.as_mut()).await;
        assert_waits(inserting.as_mut()).await;
        first.commit().await.unwrap();
        assert!(!claiming.await.unwrap());
        assert_eq!(state_of(inserting.await), Some(SqlState::UniqueViolation));

        assert!(!database.begin().lock_table_for_rows(&table, TableLock::RowExclusive, read).await.unwrap());
        let mut closer = begin(&cluster, 1).await;
        closer.lock_table(&table, TableLock::Exclusive, Wait::Wait).await.unwrap();
        write(&mut closer, &table, &rows([6])).await.unwrap();
        let version = closer.commit().await.unwrap().unwrap();
        sleep(Duration::from_secs(1)).await;
        for (read, is_stale) in [(version - 1, true), (version, false)] {
            let transaction = database.begin();
            assert_eq!(transaction.lock_table_for_rows(&table, TableLock::RowExclusive, read).await.unwrap(), is_stale);
        }
    });
}

#[test]
fn the_keys_of_a_statement_take_a_few_messages_however_many_they_are() {
    simulate_seed(4, async {
        let cluster =
            Cluster::start(3, Options { inline_rows: 1000, file_rows: 1000, flush_rows: 10_000, ..cluster_options() })
                .await;
        let table = create_counters(&cluster.database(0), "t", 300).await;
        let (mut transaction, before) = (begin(&cluster, 1).await, cluster.network.traffic().sent);
        write(&mut transaction, &table, &rows(1000..1300)).await.unwrap();
        transaction.prepare_to_find(&table, &[0], &rows(0..600)).await.unwrap();
        for id in 0..600 {
            assert_eq!(transaction.find_for_write(&table, 0, &[Value::Int(id)]).await.unwrap().is_some(), id < 300);
        }
        let sent = cluster.network.traffic().sent - before;
        assert!(sent < 50, "{sent} messages");
        for id in [599, 1299] {
            let mut other = begin(&cluster, 2).await;
            other.set_lock_timeout(Some(Duration::ZERO));
            assert_eq!(state_of(write(&mut other, &table, &rows([id])).await), Some(SqlState::LockNotAvailable));
        }
    });
}

#[test]
fn the_locks_of_a_root_that_dies_or_restarts_go_within_seconds() {
    for restarts in [false, true] {
        simulate_seed(5, async move {
            let (mut cluster, table) = start(1).await;
            let mut holder = begin(&cluster, 1).await;
            add(&mut holder, &table, 0, 100, false).await;
            cluster.kill(1);
            let killed = Instant::now();
            if restarts {
                cluster.restart(1).await;
            }
            let mut next = begin(&cluster, 2).await;
            add(&mut next, &table, 0, 1, false).await;
            assert!(killed.elapsed() < Duration::from_secs(5), "{:?}", killed.elapsed());
            next.commit().await.unwrap();
            assert_eq!(amounts(&cluster, 0, &table).await, [1]);
        });
    }
}

/// Each reads a row FOR UPDATE and writes another row by what it has read, which apply alone would let through.
#[test]
fn a_transaction_that_has_lost_a_promised_lock_cannot_commit() {
    for (root, is_cut_off) in [(0, false), (1, false), (0, true), (1, true)] {
        simulate_seed(6, async move {
            let (cluster, table) = start(3).await;
            let (mut holder, reader) = (begin(&cluster, root).await, begin(&cluster, root).await);
            lock(&holder, &table, 0, Wait::Wait).await.unwrap();
            add(&mut holder, &table, 1, 1, false).await;
            lock(&reader, &table, 2, Wait::Wait).await.unwrap();
            if is_cut_off {
                cluster.isolate(&[root]);
            } else {
                move_lead(&cluster, 2).await;
            }
            let mut other = begin(&cluster, 2).await;
            add(&mut other, &table, 0, 5, false).await;
            other.commit().await.unwrap();
            cluster.network.heal();
            current(&cluster, root).await;
            assert_eq!(state_of(holder.commit().await), Some(SqlState::SerializationFailure));
            assert_eq!(state_of(reader.commit().await), Some(SqlState::SerializationFailure));
            assert_eq!(amounts(&cluster, root, &table).await, [5, 0, 0]);
        });
    }
}

/// Its root learns of nothing in time, so only apply can refuse it.
#[test]
fn a_commit_that_was_under_way_when_its_locks_went_is_refused() {
    simulate_seed(7, async {
        let (cluster, table) = start(2).await;
        let mut holder = begin(&cluster, 1).await;
        lock(&holder, &table, 0, Wait::Wait).await.unwrap();
        add(&mut holder, &table, 1, 1, false).await;
        let leader = cluster.database(0);
        let gate = cluster.database(1);
        let shut = gate.shared.locks.key_gate.shut(gate.node()).await.unwrap();
        let mut committing = pin!(holder.commit());
        assert_waits(committing.as_mut()).await;
        leader.node().propose(fulmar_state::Entry::BeginLockEpoch).await.unwrap();
        drop(shut);
        assert_eq!(state_of(committing.await), Some(SqlState::SerializationFailure));
        assert_eq!(amounts(&cluster, 1, &table).await, [0, 0]);
    });
}

#[test]
fn a_plain_write_outlives_a_leader_but_not_at_the_cost_of_a_later_promise() {
    simulate_seed(8, async {
        let (cluster, table) = start(3).await;
        let mut writers = [begin(&cluster, 0).await, begin(&cluster, 1).await, begin(&cluster, 1).await];
        for (writer, id) in writers.iter_mut().zip(0..) {
            let savepoint = writer.savepoint();
            lock(writer, &table, id, Wait::Wait).await.unwrap();
            writer.rollback_to(&savepoint);
            add(writer, &table, id, 1, id == 1).await;
        }
        let mut upserter = begin(&cluster, 1).await;
        add(&mut upserter, &table, 3, 1, true).await;
        move_lead(&cluster, 2).await;

        let mut later = begin(&cluster, 2).await;
        lock(&later, &table, 2, Wait::NoWait).await.unwrap();
        add(&mut later, &table, 3, 10, true).await;
        let [first, second, third] = writers;
        first.commit().await.unwrap();
        second.commit().await.unwrap();
        let mut overtaken = pin!(third.commit());
        assert_waits(overtaken.as_mut()).await;
        add(&mut later, &table, 2, 10, false).await;
        later.commit().await.unwrap();
        assert_eq!(state_of(overtaken.await), Some(SqlState::SerializationFailure));
        assert_eq!(state_of(upserter.commit().await), Some(SqlState::SerializationFailure));
        assert_eq!(amounts(&cluster, 0, &table).await, [1, 1, 10, 10]);
    });
}

#[test]
fn rows_that_are_locked_after_a_change_of_leader_bring_their_table_lock_with_them() {
    simulate_seed(1, async {
        let (cluster, table) = start(1).await;
        let reader = begin(&cluster, 1).await;
        reader.lock_table_for_rows(&table, TableLock::RowShare, 0).await.unwrap();
        move_lead(&cluster, 2).await;
        let owner = begin(&cluster, 0).await;
        owner.lock_table(&table, TableLock::Exclusive, Wait::Wait).await.unwrap();
        let mut locking = pin!(lock(&reader, &table, 0, Wait::Wait));
        assert_waits(locking.as_mut()).await;
        owner.commit().await.unwrap();
        locking.await.unwrap();
    });
}

#[test]
fn a_wait_in_a_minority_ends_with_an_error() {
    for (waiter, holder) in [(0, 1), (1, 0)] {
        simulate_seed(9, async move {
            let (cluster, table) = start(1).await;
            let (held, transaction) = (begin(&cluster, holder).await, begin(&cluster, waiter).await);
            lock(&held, &table, 0, Wait::Wait).await.unwrap();
            let mut waiting = pin!(lock(&transaction, &table, 0, Wait::Wait));
            assert_waits(waiting.as_mut()).await;
            cluster.isolate(&[waiter]);
            assert_eq!(state_of(timeout(LONG, waiting).await.unwrap()), Some(SqlState::CannotConnectNow));
        });
    }
}

#[test]
fn a_server_that_grows_keeps_its_locks() {
    simulate_seed(10, async {
        let mut cluster = Cluster::start(1, cluster_options()).await;
        let table = create_counters(&cluster.database(0), "t", 1).await;
        let mut holder = begin(&cluster, 0).await;
        lock(&holder, &table, 0, Wait::Wait).await.unwrap();
        let second = cluster.add(Roles::ALL);
        cluster.restart(second).await;
        let newcomer = begin(&cluster, second).await;
        assert_eq!(state_of(lock(&newcomer, &table, 0, Wait::NoWait).await), Some(SqlState::LockNotAvailable));
        write(&mut holder, &table, &vec![counter(1, 1)]).await.unwrap();
        holder.commit().await.unwrap();
    });
}

/// A client locks row 0, which nobody writes, and adds a row that is numbered by how many it then sees. So two that
/// held the lock at once and both committed would leave one number twice.
#[test]
fn a_lock_excludes_through_lost_late_and_repeated_messages_and_changes_of_leader() {
    async fn append(database: &Database, mutex: &Table, log: &Table) -> Result<()> {
        let mut transaction = database.begin();
        transaction.lock_rows(mutex, &RowSet::from_iter([0]), RowLock::Update, Wait::Wait).await?;
        let seen = all(&transaction.view(), log).await.len();
        sleep(Duration::from_millis(salt() % 200)).await;
        write(&mut transaction, log, &rows([seen as i64])).await?;
        transaction.commit().await.map(drop)
    }
    for seed in 0..2 {
        simulate_seed(seed, async {
            let (cluster, mutex) = start(1).await;
            let log = crate::tests::create(&cluster.database(0), crate::tests::definition("log", &[], &[], &[])).await;
            let databases = join_all([0, 1, 2, 0, 1, 2].map(|root| current(&cluster, root))).await;
            let weather = Weather { late_percent: 3, drop_percent: 2, duplicate_percent: 10, ..Weather::default() };
            cluster.network.set_weather(weather);
            let clients = join_all(databases.iter().map(async |database| {
                let mut committed = 0;
                while committed < 6 {
                    committed += usize::from(append(database, &mutex, &log).await.is_ok());
                }
            }));
            let faults = async {
                loop {
                    sleep(Duration::from_secs(3)).await;
                    cluster.isolate(&[salt() as usize % 3]);
                    sleep(Duration::from_millis(salt() % 7000)).await;
                    cluster.network.heal();
                }
            };
            tokio::select! {
                biased;
                ended = timeout(Duration::from_secs(600), clients) => assert!(ended.is_ok(), "the clients are stuck"),
                never = faults => never,
            }
            cluster.network.heal();
            cluster.network.set_weather(Weather::default());
            sleep(LONG).await;
            let logged = all(&current(&cluster, 0).await.view(), &log).await;
            assert!(logged.len() >= 36);
            assert_eq!(logged, rows(0..logged.len() as i64));
            begin(&cluster, 1).await.lock_table(&mutex, TableLock::AccessExclusive, Wait::NoWait).await.unwrap();
            lock(&begin(&cluster, 2).await, &mutex, 0, Wait::NoWait).await.unwrap();
        });
    }
}
