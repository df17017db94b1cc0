//! Flushes, merges, barriers, back-pressure and the passing of history.

use std::fs;

use fulmar_raft::{ManualClock, RealDisk};
use fulmar_state::{Measure, TableState};
use fulmar_types::SqlState;

use super::*;
use crate::Chore;

const HISTORY: Duration = Duration::from_secs(900);

/// Upkeep happens only when the test asks for it.
async fn open_by_hand() -> (TempDir, Database) {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { background: false, flush_rows: 1000, ..small_options() };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    (dir, database)
}

async fn open_on_clock(options: Options) -> (TempDir, Database, Arc<ManualClock>) {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(ManualClock::default()));
    let database = Database::open_on(dir.path(), Arc::new(RealDisk), clock.clone(), options).await.unwrap();
    (dir, database, clock)
}

pub(super) fn state_of(database: &Database, table: &Table) -> TableState {
    database.view().state(table.id).unwrap().clone()
}

/// The sum of `n` for each `a` and `b`.
pub(super) fn counters(history: Duration) -> TableDefinition {
    let sum = Column { measure: Some(Measure::Sum), ..Column::new("n", Type::Int4) };
    let columns = vec![Column::new("a", Type::Int4), Column::new("b", Type::Int4), sum];
    TableDefinition { name: "counters".into(), columns, history, ..TableDefinition::default() }
}

pub(super) fn numbers<const N: usize>(rows: impl IntoIterator<Item = [i64; N]>) -> Rows {
    rows.into_iter().map(|row| row.map(Value::Int).into()).collect()
}

pub(super) async fn add(database: &Database, table: &Table, rows: Rows) {
    let mut transaction = database.begin();
    write(&mut transaction, table, &rows).await.unwrap();
    transaction.commit().await.unwrap();
}

pub(super) async fn merged(view: &View, table: &Table) -> Rows {
    sorted(view.merged_rows(table.id, &[]).unwrap().collect().await.unwrap())
}

async fn run(database: &Database, table: &Table, chore: Chore) -> bool {
    match database.plan_upkeep(table.id, chore).await.unwrap() {
        Some(planned) => planned.commit().await.unwrap(),
        None => false,
    }
}

async fn delete(database: &Database, table: &Table, is_chosen: impl Fn(i64) -> bool) {
    let mut transaction = database.begin();
    delete_where(&mut transaction, table, |row| is_chosen(row[ID].physical_int().unwrap())).await;
    transaction.commit().await.unwrap();
}

/// Waits for background work, while time passes by `step` at each look.
async fn in_time(clock: &ManualClock, step: Duration, what: &str, holds: impl Fn() -> bool) {
    let passing = || {
        clock.advance(step);
        holds()
    };
    eventually(what, passing).await;
}

fn folder_bytes(folder: &Path) -> u64 {
    folder.read_dir().unwrap().filter_map(|entry| entry.ok()?.metadata().ok()).map(|file| file.len()).sum()
}

#[tokio::test]
async fn a_flush_drops_dead_rows_and_merges_facts_while_old_versions_read_its_archive() {
    let (_dir, database) = open_by_hand().await;
    let keyed = create(&database, TableDefinition { history: HISTORY, ..definition("t", &[ID], &[], &[]) }).await;
    let facts = create(&database, counters(HISTORY)).await;
    insert(&database, &keyed, 0..10).await.unwrap();
    add(&database, &facts, numbers([[1, 1, 5], [2, 1, 7]])).await;
    let before = database.view().catalog().version();
    delete(&database, &keyed, |id| id < 4).await;
    insert(&database, &keyed, [2]).await.unwrap();
    add(&database, &facts, numbers([[1, 1, 10]])).await;

    for (table, stored) in [(&keyed, 7), (&facts, 2)] {
        assert!(run(&database, table, Chore::Flush).await);
        let state = state_of(&database, table);
        assert_eq!((state.fresh.len(), state.stored_rows(), state.dead.len()), (0, stored, 0));
    }
    assert_eq!(all(&database.view(), &keyed).await, rows([2, 4, 5, 6, 7, 8, 9]));
    assert_eq!(merged(&database.view(), &facts).await, numbers([[1, 1, 15], [2, 1, 7]]));
    database.collect().await.unwrap();
    let past = database.view_at(before).await.unwrap();
    assert_eq!(all(&past, &keyed).await, rows(0..10));
    assert_eq!(merged(&past, &facts).await, numbers([[1, 1, 5], [2, 1, 7]]));
}

#[tokio::test]
async fn a_flush_that_changes_no_row_is_its_own_archive() {
    let (dir, database) = open_by_hand().await;
    let table = create(&database, TableDefinition { history: HISTORY, ..definition("t", &[ID], &[], &[]) }).await;
    insert(&database, &table, 5..10).await.unwrap();
    let before = database.view().catalog().version();
    insert(&database, &table, 0..5).await.unwrap();
    assert!(run(&database, &table, Chore::Flush).await);
    assert_eq!(files_on_disk(dir.path()).len(), 1);
    assert_eq!(all(&database.view_at(before).await.unwrap(), &table).await, rows(5..10));
}

#[tokio::test]
async fn dead_rows_are_reclaimed_at_a_quarter_of_a_file_and_all_by_vacuum() {
    let (_dir, database) = open_by_hand().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, (0..384).map(|n| n * 5 % 384)).await.unwrap();
    database.vacuum(&[table.id]).await.unwrap();
    // The ids of each file now span the whole table, so only a count of its own rows tells.
    delete(&database, &table, |id| id % 5 == 0).await;
    assert!(!run(&database, &table, Chore::Reclaim).await);
    delete(&database, &table, |id| id < 40).await;
    assert!(run(&database, &table, Chore::Reclaim).await);
    assert!(!run(&database, &table, Chore::Reclaim).await);
    assert!(!state_of(&database, &table).dead.is_empty());

    database.vacuum(&[table.id]).await.unwrap();
    let (state, live) = (state_of(&database, &table), rows((40..384).filter(|id| id % 5 != 0)));
    assert_eq!((state.dead.len(), state.stored_rows()), (0, live.len() as u64));
    assert_eq!(all(&database.view(), &table).await, live);
    delete(&database, &table, |_| true).await;
    assert!(run(&database, &table, Chore::Reclaim).await);
    assert!(state_of(&database, &table).files.is_empty());
}

#[tokio::test]
async fn a_row_that_is_deleted_during_its_merge_stays_deleted() {
    let (_dir, database) = open_by_hand().await;
    let table = create_keyed(&database).await;
    for odd in 0..2 {
        insert(&database, &table, (0..30).map(|n| n * 2 + odd)).await.unwrap();
    }
    let planned = database.plan_upkeep(table.id, Chore::Tidy).await.unwrap().unwrap();
    assert!(database.plan_upkeep(table.id, Chore::Tidy).await.unwrap().is_none());
    delete(&database, &table, |id| id >= 20).await;
    assert!(planned.commit().await.unwrap());
    assert_eq!(all(&database.view(), &table).await, rows(0..20));
}

#[tokio::test]
async fn a_large_merge_is_split_evenly_and_loses_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { background: false, merge_files: 32, ..small_options() };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    let table = create_keyed(&database).await;
    // Keys that crowd at one end, which an even split of their range would not share out.
    let keys = || (0..1000).map(|n| (n * 7 % 1000_i64).pow(3));
    insert(&database, &table, keys()).await.unwrap();
    assert!(run(&database, &table, Chore::Tidy).await);
    assert_eq!(scan(&database.view(), &table, &[]).await.unwrap(), sorted(rows(keys())));

    // A file is cut once it is full, so only the last of a piece is not.
    let files = state_of(&database, &table).files.to_vec();
    let pieces = files.split_inclusive(|file| file.rows < 128).map(|files| files.iter().map(|file| file.rows).sum());
    let pieces: Vec<u32> = pieces.collect();
    assert!(pieces.len() == 3 && pieces.iter().all(|rows| (290..380).contains(rows)), "{pieces:?}");
}

#[tokio::test]
async fn vacuum_leaves_an_aggregate_table_with_each_key_once() {
    let (_dir, database) = open_by_hand().await;
    let table = create(&database, counters(Duration::ZERO)).await;
    // The second load's first key is the first one's last.
    for keys in [0..128, 127..255] {
        add(&database, &table, numbers(keys.map(|key| [key, 0, 1]))).await;
    }
    database.vacuum(&[table.id]).await.unwrap();
    assert_eq!(state_of(&database, &table).stored_rows(), 255);
    for _ in 0..4 {
        add(&database, &table, numbers((0..400).map(|key| [key * 3 % 400, 0, 10]))).await;
    }
    database.vacuum(&[table.id]).await.unwrap();
    let total = |key| 40 + i64::from(key < 255) + i64::from(key == 127);
    assert_eq!(state_of(&database, &table).stored_rows(), 400);
    assert_eq!(merged(&database.view(), &table).await, numbers((0..400).map(|key| [key, 0, total(key)])));
}

#[tokio::test]
async fn a_barrier_keeps_later_facts_out_of_a_delete() {
    let (_dir, database) = open_by_hand().await;
    let table = create(&database, counters(Duration::ZERO)).await;
    add(&database, &table, numbers([[1, 1, 1], [2, 1, 1]])).await;
    assert!(run(&database, &table, Chore::Flush).await);
    add(&database, &table, numbers([[1, 1, 2], [1, 1, 4]])).await;
    let (mut deleter, old_view) = (database.begin(), database.view());
    deleter.delete_keys(&old_view, &table, numbers([[1, 1]])).await.unwrap();

    add(&database, &table, numbers([[1, 1, 100], [2, 1, 100]])).await;
    database.vacuum(&[table.id]).await.unwrap();
    assert_eq!(state_of(&database, &table).files.len(), 2);
    deleter.commit().await.unwrap();
    assert_eq!(merged(&database.view(), &table).await, numbers([[1, 1, 100], [2, 1, 101]]));

    // Two of the three deleted facts had been merged into the third, and are in no file.
    database.vacuum(&[table.id]).await.unwrap();
    let state = state_of(&database, &table);
    assert_eq!((state.files.len(), state.stored_rows(), state.dead.len()), (1, 2, 0));
    let refusal = database.begin().delete_keys(&old_view, &table, Vec::new()).await.unwrap_err();
    assert_eq!(refusal.state(), SqlState::SerializationFailure);
}

#[tokio::test]
async fn a_flush_does_not_fail_a_snapshots_delete_of_keys_that_nobody_has_written() {
    let (_dir, database) = open_by_hand().await;
    let table = create(&database, counters(Duration::ZERO)).await;
    add(&database, &table, numbers([[1, 1, 1], [1, 1, 2], [2, 1, 4]])).await;
    let mut deleter = database.begin();
    deleter.hold_snapshot();
    add(&database, &table, numbers([[2, 1, 8], [3, 1, 16]])).await;
    assert!(run(&database, &table, Chore::Flush).await);

    let refusal = deleter.delete_keys(&deleter.view(), &table, numbers([[2, 1]])).await.unwrap_err();
    assert_eq!(refusal.state(), SqlState::SerializationFailure);
    deleter.delete_keys(&deleter.view(), &table, numbers([[1, 1], [4, 1]])).await.unwrap();
    assert_eq!(merged(&deleter.view(), &table).await, numbers([[2, 1, 4]]));
    add(&database, &table, numbers([[1, 1, 32]])).await;
    database.vacuum(&[table.id]).await.unwrap();
    deleter.commit().await.unwrap();
    assert_eq!(merged(&database.view(), &table).await, numbers([[1, 1, 32], [2, 1, 12], [3, 1, 16]]));
}

#[tokio::test]
async fn writers_merge_when_deltas_pile_up_and_do_not_fail_if_they_cannot() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { background: false, max_deltas: 10, merge_files: 32, ..small_options() };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    let table = create(&database, definition("t", &[], &[ID], &[])).await;
    let load = |load: i64| insert(&database, &table, (0..128).map(move |n| n * 100 + load));
    for number in 0..30 {
        load(number).await.unwrap();
        assert!(database.view().committed(table.id).unwrap().layout.depth(None) <= 11);
    }
    for _ in 0..100 {
        insert(&database, &table, 0..20).await.unwrap();
        assert!(state_of(&database, &table).fresh.len() <= 140);
    }

    files_on_disk(dir.path()).iter().for_each(|path| fs::write(path, "").unwrap());
    for number in 30..45 {
        load(number).await.unwrap();
        files_on_disk(dir.path()).iter().for_each(|path| fs::write(path, "").unwrap());
    }
    assert!(database.view().committed(table.id).unwrap().layout.depth(None) > 15);
}

#[tokio::test]
async fn an_idle_table_is_tidied_as_far_as_its_writes_have_paid_for() {
    let second = Duration::from_secs(1);
    let options = Options { idle_after: second, flush_age: Duration::MAX, ..small_options() };
    let (_dir, database, clock) = open_on_clock(options).await;
    let table = create(&database, counters(Duration::ZERO)).await;
    for commit in 0..60 {
        add(&database, &table, numbers((0..20).map(|n| [(commit * 20 + n) * 7 % 600, 0, 1]))).await;
    }
    let stored = || state_of(&database, &table);
    in_time(&clock, second, "it is merged", || stored().fresh.is_empty() && stored().stored_rows() == 600).await;

    // What is left of its credit does not cover all of it, and two rows add little.
    tokio::time::sleep(Duration::from_millis(100)).await;
    let tidy: Vec<_> = stored().files.iter().map(|file| file.id).collect();
    add(&database, &table, numbers([[0, 0, 1], [599, 0, 1]])).await;
    in_time(&clock, second, "they are flushed", || stored().fresh.is_empty()).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert!(tidy.iter().all(|&id| stored().files.iter().any(|file| file.id == id)));
}

#[tokio::test]
async fn the_rows_of_a_snapshot_leave_memory_and_outlive_history() {
    let (_dir, database, clock) =
        open_on_clock(Options { flush_age: Duration::from_secs(10), ..small_options() }).await;
    let table = create(&database, TableDefinition { history: HISTORY, ..definition("t", &[ID], &[], &[]) }).await;
    insert(&database, &table, 0..10).await.unwrap();
    delete(&database, &table, |id| id == 3).await;
    let mut transaction = database.begin();
    transaction.create_snapshot("march").unwrap();
    transaction.commit().await.unwrap();
    let version = database.view().catalog().version();
    let mut transaction = database.begin();
    transaction.truncate(table.id).unwrap();
    transaction.commit().await.unwrap();

    let eras = || database.view().catalog().eras().map(|(_, era)| era.state.fresh.len()).collect::<Vec<_>>();
    assert_eq!(eras(), [10, 10]);
    in_time(&clock, Duration::from_secs(60), "only the snapshot is left, in a file", || eras() == [0]).await;
    assert_eq!(all(&database.view_at(version).await.unwrap(), &table).await, rows((0..10).filter(|&id| id != 3)));
}

#[tokio::test]
async fn once_history_has_passed_the_folder_follows_the_data_and_nothing_is_written() {
    let second = Duration::from_secs(1);
    let options = Options { idle_after: second, flush_age: second, ..small_options() };
    let (dir, database, clock) = open_on_clock(options).await;
    let table = create(&database, counters(HISTORY)).await;
    for _ in 0..400 {
        add(&database, &table, numbers((0..5).map(|key| [key, 0, 1]))).await;
    }
    assert!(files_on_disk(dir.path()).len() > 20);
    assert!(database.shared.node.log_size().backlog_bytes > 100_000);

    let is_small = || {
        let log = database.shared.node.log_size();
        files_on_disk(dir.path()).len() == 1
            && database.view().catalog().versions().count() == 1
            && state_of(&database, &table).fresh.is_empty()
            && log.backlog_bytes + log.snapshot_bytes < 40_000
    };
    in_time(&clock, HISTORY / 10, "one file and a short log are left", is_small).await;
    assert_eq!(merged(&database.view(), &table).await, numbers((0..5).map(|key| [key, 0, 400])));

    let idle = async || {
        for _ in 0..30 {
            clock.advance(HISTORY);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let log = database.shared.node.log_size();
        (database.view().shared_catalog(), log.backlog_bytes, folder_bytes(&dir.path().join("log")))
    };
    let (before, after) = (idle().await, idle().await);
    assert!(Arc::ptr_eq(&before.0, &after.0));
    assert_eq!((before.1, before.2), (after.1, after.2));
}
