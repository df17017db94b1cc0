//! The data folder: flushing, merging, collecting, caching and damage.

use std::fs;

use fulmar_state::TimeUnit;
use fulmar_types::{CompareOp, SqlState};
use futures::FutureExt;

use super::*;
use crate::files::Hidden;

fn state_of(database: &Database, table: &Table) -> fulmar_state::TableState {
    database.view().catalog().state(table.id).unwrap().clone()
}

/// Each stored row's key, id and version.
async fn identities(view: &View, table: &Table) -> Rows {
    let mut found = Rows::new();
    for file in &view.committed(table.id).unwrap().layout.files {
        let keys = file.open.column(ID).await.unwrap();
        for row in 0..keys.rows() {
            let mut identity = vec![keys.get(row)];
            for hidden in [Hidden::RowId, Hidden::Version] {
                identity.push(file.open.column(hidden.position(table)).await.unwrap().get(row));
            }
            found.push(identity);
        }
    }
    sorted(found)
}

#[tokio::test]
async fn rows_keep_their_ids_and_versions_through_flushes_and_merges() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, [51, 11]).await.unwrap();
    insert(&database, &table, (0..30).rev().map(|n| n * 2)).await.unwrap();
    database.vacuum(&[table.id]).await.unwrap();
    assert_eq!(state_of(&database, &table).files.len(), 1);
    let expected = (0..30).map(|n| [n * 2, n + 2, 3]).chain([[51, 0, 2], [11, 1, 2]]);
    let expected = sorted(expected.map(|identity| identity.map(Value::Int).into()).collect());
    assert_eq!(identities(&database.view(), &table).await, expected);
}

#[tokio::test]
async fn a_file_outlives_its_replacement_only_while_a_view_needs_it() {
    let (dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, (0..300).map(|n| n * 7 % 300)).await.unwrap();
    let (view, first_files) = (database.view(), files_on_disk(dir.path()));
    database.vacuum(&[table.id]).await.unwrap();
    assert_eq!(all(&view, &table).await, rows(0..300));
    drop(view);
    eventually("replaced files go", || first_files.iter().all(|path| !path.exists())).await;

    let vacuumed = files_on_disk(dir.path());
    database.vacuum(&[table.id]).await.unwrap();
    let mut abandoned = database.begin();
    write(&mut abandoned, &table, &rows(1000..1300)).await.unwrap();
    assert!(files_on_disk(dir.path()).len() > vacuumed.len());
    drop(abandoned);
    eventually("only the vacuumed files are left", || files_on_disk(dir.path()) == vacuumed).await;
}

#[tokio::test]
async fn vacuum_leaves_an_ordered_load_alone_and_an_unsorted_table_in_order() {
    let (dir, database) = open().await;
    let keyed = create_keyed(&database).await;
    insert(&database, &keyed, 0..400).await.unwrap();
    let loaded = files_on_disk(dir.path());
    database.vacuum(&[keyed.id]).await.unwrap();
    assert_eq!(files_on_disk(dir.path()), loaded);
    assert_eq!(database.caches()[0].used_bytes, 0);

    let plain = create(&database, definition("u", &[], &[], &[])).await;
    for ids in [900..930, 0..25, 500..800, 100..140, 50..52] {
        insert(&database, &plain, ids).await.unwrap();
    }
    let arrived = scan(&database.view(), &plain, &[]).await.unwrap();
    database.vacuum(&[plain.id]).await.unwrap();
    assert_eq!(scan(&database.view(), &plain, &[]).await.unwrap(), arrived);
}

#[tokio::test]
async fn the_background_flushes_by_age_and_keeps_files_few() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { flush_age: Duration::ZERO, file_rows: 1000, ..small_options() };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    let table = create_keyed(&database).await;
    for id in 0..20 {
        insert(&database, &table, [id]).await.unwrap();
        eventually("the row is flushed", || state_of(&database, &table).fresh.is_empty()).await;
    }
    eventually("small files are merged", || files_on_disk(dir.path()).len() < 10).await;
    assert_eq!(all(&database.view(), &table).await, rows(0..20));
}

#[tokio::test]
async fn writers_are_held_back_and_told_when_flushing_fails() {
    let (dir, database) = open().await;
    let table = create_keyed(&database).await;
    fs::remove_dir_all(dir.path().join("files")).unwrap();
    fs::write(dir.path().join("files"), "").unwrap();
    let mut next = 0;
    while insert(&database, &table, next..next + 20).await.is_ok() {
        next += 20;
        assert!(next <= 200, "fresh rows grow without bound");
    }
    assert_eq!(all(&database.view(), &table).await, rows(0..next));
}

#[tokio::test]
async fn partitions_share_a_file_and_are_pruned() {
    let (dir, database) = open().await;
    let partition_by = [PartitionBy::Column(GROUP), PartitionBy::Time(TimeUnit::Year, TIME)];
    let table = create(&database, definition("t", &[], &[TIME], &partition_by)).await;
    insert(&database, &table, 0..120).await.unwrap();
    assert_eq!(files_on_disk(dir.path()).len(), 1);
    let group = (GROUP, Test::compare(CompareOp::Eq, row(1).swap_remove(GROUP)));
    let last_year = (TIME, Test::compare(CompareOp::Lt, Value::Timestamp(0)));
    let parts = database.view().scan(table.id, &[group, last_year]).unwrap();
    assert_eq!((parts.tablets.len(), parts.pruned), (1, 9));
}

#[tokio::test]
async fn statistics_tell_repeated_values_from_new_ones() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..1000).await.unwrap();
    insert(&database, &table, 1000..1010).await.unwrap();
    let zones = database.view().statistics(table.id).columns;
    assert_eq!((&zones[ID].min, &zones[ID].max), (&Value::Int(0), &Value::Int(1009)));
    assert!((950..=1010).contains(&zones[ID].distinct), "{zones:?}");
    assert_eq!((zones[GROUP].distinct, zones[AMOUNT].nulls), (5, 145));
}

#[tokio::test]
async fn the_cache_stays_within_its_size() {
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), Options { cache_bytes: 5000, ..small_options() }).await.unwrap();
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..2000).await.unwrap();
    assert_eq!(all(&database.view(), &table).await, rows(0..2000));
    assert!((1..=5000).contains(&database.caches()[0].used_bytes));
}

#[tokio::test]
async fn a_start_removes_orphans_but_refuses_a_second_server_and_a_lost_log() {
    let (dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..200).await.unwrap();
    let named = files_on_disk(dir.path());
    let mut unfinished = database.begin();
    write(&mut unfinished, &table, &rows(200..400)).await.unwrap();
    let refusal = Database::open(dir.path()).await.err().unwrap();
    assert_eq!(refusal.state(), SqlState::ObjectInUse);
    database.shutdown().await.unwrap();
    fs::write(dir.path().join("files/000001-00000099.artus"), "half").unwrap();
    assert!(unfinished.commit().await.is_err());

    Database::open(dir.path()).await.unwrap().shutdown().await.unwrap();
    assert_eq!(files_on_disk(dir.path()), named);
    fs::remove_dir_all(dir.path().join("log")).unwrap();
    assert_eq!(Database::open(dir.path()).await.err().unwrap().state(), SqlState::ObjectNotInPrerequisiteState);
    // Nor does it help to lose the store's marker as well.
    fs::remove_file(dir.path().join("files/fulmar-store")).unwrap();
    for _ in 0..2 {
        assert_eq!(Database::open(dir.path()).await.err().unwrap().state(), SqlState::DataCorrupted);
    }
    assert_eq!(files_on_disk(dir.path()), named);
}

#[tokio::test]
async fn damage_anywhere_in_a_file_is_named_by_a_scan_and_by_vacuum() {
    for cache_bytes in [0, 1 << 20] {
        let dir = tempfile::tempdir().unwrap();
        let database = Database::open_with(dir.path(), Options { cache_bytes, ..small_options() }).await.unwrap();
        // A flushed file of this table has every kind of piece.
        let table = create(&database, definition("t", &[ID], &[TIME], &[])).await;
        insert(&database, &table, 0..20).await.unwrap();
        database.vacuum(&[table.id]).await.unwrap();
        assert_eq!(all(&database.view(), &table).await, rows(0..20));
        let path = files_on_disk(dir.path()).remove(0);
        let sound = fs::read(&path).unwrap();
        let flipped = |at: usize| [&sound[..at], &[!sound[at]], &sound[at + 1..]].concat();
        for damaged in (0..sound.len()).step_by(5).map(flipped).chain([sound[..sound.len() - 1].to_vec(), Vec::new()]) {
            fs::write(&path, damaged).unwrap();
            let error = match cache_bytes {
                0 => scan(&database.view(), &table, &[]).await.unwrap_err(),
                _ => database.vacuum(&[table.id]).await.unwrap_err(),
            };
            assert_eq!(error.state(), SqlState::DataCorrupted, "{error}");
            assert!(error.message().contains(path.file_name().unwrap().to_str().unwrap()), "{error}");
        }
    }
}

#[tokio::test]
async fn the_background_keeps_overlap_logarithmic_and_rewrites_rows_seldom() {
    const LOADS: i64 = 32;
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), Options { merge_files: 32, ..small_options() }).await.unwrap();
    let table = create_keyed(&database).await;
    let depth = || database.view().committed(table.id).unwrap().layout.key_depth(0);
    for load in 0..LOADS {
        insert(&database, &table, (0..128).map(|n| n * LOADS + load)).await.unwrap();
        eventually("few files overlap", || depth() <= 8).await;
    }
    assert_eq!(all(&database.view(), &table).await, rows(0..128 * LOADS));
    let files_written = database.shared.files.new_id().number as i64;
    assert!(files_written <= 5 * LOADS, "{files_written}");
}

#[tokio::test]
async fn a_commit_that_is_dropped_leaves_no_file_behind() {
    let (dir, database) = open().await;
    let table = create_keyed(&database).await;
    let mut transaction = database.begin();
    write(&mut transaction, &table, &rows(0..200)).await.unwrap();
    assert!(transaction.commit().now_or_never().is_none());
    eventually("the commit is applied", || !state_of(&database, &table).files.is_empty()).await;
    assert_eq!(all(&database.view(), &table).await, rows(0..200));

    let mut transaction = database.begin();
    transaction.drop_table(table.id).unwrap();
    transaction.commit().await.unwrap();
    eventually("its files go", || files_on_disk(dir.path()).is_empty()).await;
}

#[tokio::test]
async fn a_deletion_that_fails_is_tried_again() {
    let (dir, database) = open().await;
    let table = create_keyed(&database).await;
    let mut abandoned = database.begin();
    write(&mut abandoned, &table, &rows(0..100)).await.unwrap();
    let path = files_on_disk(dir.path()).remove(0);
    fs::remove_file(&path).unwrap();
    fs::create_dir(&path).unwrap();
    drop(abandoned);
    assert!(database.shared.collect().await.is_err());
    fs::remove_dir(&path).unwrap();
    fs::write(&path, "").unwrap();
    eventually("the file goes", || !path.exists()).await;
}

#[tokio::test]
async fn files_leave_room_for_the_log() {
    let dir = tempfile::tempdir().unwrap();
    let database =
        Database::open_with(dir.path(), Options { reserved_bytes: u64::MAX, ..small_options() }).await.unwrap();
    let table = create_keyed(&database).await;
    assert_eq!(insert(&database, &table, 0..200).await.unwrap_err().state(), SqlState::DiskFull);
    insert(&database, &table, 0..5).await.unwrap();
}

#[tokio::test]
async fn a_statement_is_bounded_in_the_size_of_its_files_and_the_number_of_its_tablets() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { file_bytes: 2000, statement_tablets: 150, ..small_options() };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    let table = create(&database, definition("t", &[], &[], &[PartitionBy::Column(ID)])).await;
    insert(&database, &table, 0..100).await.unwrap();
    assert!(state_of(&database, &table).files.iter().all(|file| file.decoded_bytes < 2100));
    assert_eq!(insert(&database, &table, 0..200).await.unwrap_err().state(), SqlState::ProgramLimitExceeded);
}
