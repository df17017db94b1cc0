//! Constraints, isolation, and transactions that race.

use fulmar_state::{BatchId, DEFAULT_SCHEMA};
use fulmar_types::{Error, SqlState};

use super::*;

#[track_caller]
fn assert_repeats<T: std::fmt::Debug>(result: Result<T>, id: i64) {
    let error: Error = result.unwrap_err();
    assert_eq!(error.state(), SqlState::UniqueViolation);
    assert_eq!(error.message(), "duplicate key value violates unique constraint \"t_pkey\"");
    assert_eq!(error.fields().detail, Some(format!("Key (id)=({id}) already exists.")));
}

fn begin_unguarded(database: &Database) -> Transaction {
    Transaction::unguarded(database.shared.clone())
}

#[tokio::test]
async fn without_locks_the_second_to_change_a_row_or_claim_a_batch_fails() {
    for count in [1, 30] {
        let (_dir, database) = open().await;
        let table = create_keyed(&database).await;
        insert(&database, &table, 0..count).await.unwrap();
        let batch = BatchId { role: "r".into(), id: "b".into() };
        let mut racers = [(); 4].map(|()| begin_unguarded(&database));
        for racer in &mut racers[..2] {
            delete_where(racer, &table, |_| true).await;
            write(racer, &table, &rows(0..count)).await.unwrap();
        }
        for (racer, id) in racers[2..].iter_mut().zip([100, 101]) {
            assert!(racer.claim_batch(batch.clone()).await.unwrap());
            write(racer, &table, &rows([id])).await.unwrap();
        }
        for (racer, loses) in racers.into_iter().zip([false, true, false, true]) {
            let refusal = racer.commit().await.err().map(|error| error.state());
            assert_eq!(refusal, loses.then_some(SqlState::SerializationFailure));
        }
        assert_eq!(all(&database.view(), &table).await, rows((0..count).chain([100])));
    }
}

#[tokio::test]
async fn a_null_key_is_refused_in_postgresqls_words() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    for count in [1, 100] {
        let mut added = rows(1..=count);
        added[count as usize - 1] = vec![Value::Null, Value::Text("é".repeat(40)), Value::Null, Value::Int(3)];
        let error = write(&mut database.begin(), &table, &added).await.unwrap_err();
        assert_eq!(error.state(), SqlState::NotNullViolation);
        assert_eq!(error.message(), "null value in column \"id\" of relation \"t\" violates not-null constraint");
        let detail = format!("Failing row contains (null, {}..., null, 3).", "é".repeat(32));
        assert_eq!(error.fields().detail, Some(detail));
    }
}

#[tokio::test]
async fn a_repeated_key_is_found_wherever_the_first_is() {
    for sort_by in [&[][..], &[TIME]] {
        let (_dir, database) = open().await;
        let table = create(&database, definition("t", &[ID], sort_by, &[])).await;
        let scattered = || (0..1000).map(|n| n * 377 % 1000 * 2);
        assert_repeats(insert(&database, &table, [1, 2, 1]).await, 1);
        assert_repeats(insert(&database, &table, (0..90).chain([5])).await, 5);
        assert_repeats(insert(&database, &table, (0..128).chain(127..300)).await, 127);
        assert_repeats(insert(&database, &table, scattered().chain([754])).await, 754);
        insert(&database, &table, scattered()).await.unwrap();
        database.vacuum(&[table.id]).await.unwrap();
        insert(&database, &table, [501]).await.unwrap();

        // One row, a file that is sought key by key, and files that are sifted; against a file and a fresh row.
        for count in [0, 21, 200] {
            let free = || (0..count).map(|n| n * 4 + 3).chain([1999]);
            assert_repeats(insert(&database, &table, free().chain([500])).await, 500);
            assert_repeats(insert(&database, &table, free().chain([501])).await, 501);
        }
        assert_eq!(all(&database.view(), &table).await.len(), 1001);
    }
}

#[tokio::test]
async fn without_locks_the_second_to_commit_a_key_fails() {
    for (first_count, second_count) in [(2, 2), (2, 200), (200, 2), (200, 200)] {
        for (shared_key, vacuum) in [(false, false), (true, false), (true, true)] {
            let (_dir, database) = open().await;
            let table = create_keyed(&database).await;
            let evens = rows((0..first_count).map(|n| n * 2));
            let odds = rows((0..second_count).map(|n| n * 2 + 1).chain(shared_key.then_some(2)));
            let (mut first, mut second) = (begin_unguarded(&database), begin_unguarded(&database));
            write(&mut first, &table, &evens).await.unwrap();
            write(&mut second, &table, &odds).await.unwrap();
            first.commit().await.unwrap();
            if vacuum {
                database.vacuum(&[table.id]).await.unwrap();
            }
            if shared_key {
                assert_repeats(second.commit().await, 2);
                assert_eq!(all(&database.view(), &table).await, evens);
            } else {
                second.commit().await.unwrap();
                assert_eq!(all(&database.view(), &table).await, sorted([evens, odds].concat()));
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn racing_writers_commit_each_key_once_and_a_load_does_not_starve() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    let racers = (0..4).map(|_| {
        let (database, table) = (database.clone(), table.clone());
        tokio::spawn(async move {
            let mut won = 0;
            for id in 0..150 {
                match insert(&database, &table, [id * 2]).await {
                    Ok(()) => won += 1,
                    lost => assert_repeats(lost, id * 2),
                }
            }
            won
        })
    });
    let racers = futures::future::try_join_all(racers.collect::<Vec<_>>());
    insert(&database, &table, (0..150).map(|id| id * 2 + 1)).await.unwrap();
    assert_eq!(racers.await.unwrap().iter().sum::<i32>(), 150);
    assert_eq!(all(&database.view(), &table).await, rows(0..300));
}

#[tokio::test]
async fn definitions_and_writes_commit_together_or_not_at_all() {
    let (_dir, database) = open().await;
    let (old, other) = (create_keyed(&database).await, create(&database, definition("u", &[], &[], &[])).await);
    insert(&database, &old, 0..5).await.unwrap();
    for commit in [false, true] {
        let before = database.view();
        let mut transaction = database.begin();
        transaction.drop_table(old.id).unwrap();
        let new = transaction.create_table(definition("t", &[ID], &[], &[])).unwrap();
        write(&mut transaction, &new, &rows(0..200)).await.unwrap();
        write(&mut transaction, &other, &rows([1])).await.unwrap();
        assert_eq!(transaction.view().catalog().table_named(DEFAULT_SCHEMA, "t"), Some(&new));
        assert_eq!(all(&transaction.view(), &new).await, rows(0..200));
        if commit {
            assert_eq!(transaction.commit().await.unwrap(), Some(before.catalog().version() + 1));
        }
        let view = database.view();
        let table = view.catalog().table_named(DEFAULT_SCHEMA, "t").unwrap();
        assert_eq!(all(&view, table).await, rows(0..if commit { 200 } else { 5 }));
        assert_eq!(all(&view, &other).await.len(), usize::from(commit));
    }
}

#[tokio::test]
async fn writes_race_with_create_drop_and_truncate() {
    let (_dir, database) = open().await;
    let mut loser = database.begin();
    loser.create_table(definition("t", &[], &[], &[])).unwrap();
    let table = create_keyed(&database).await;
    assert_eq!(loser.commit().await.unwrap_err().state(), SqlState::DuplicateTable);

    let (mut writer, mut truncater) = (database.begin(), database.begin());
    write(&mut writer, &table, &rows([1])).await.unwrap();
    truncater.truncate(table.id).unwrap();
    insert(&database, &table, [2, 3]).await.unwrap();
    write(&mut truncater, &table, &rows([2])).await.unwrap();
    truncater.commit().await.unwrap();
    writer.commit().await.unwrap();
    assert_eq!(all(&database.view(), &table).await, rows([1, 2]));

    let (mut writer, mut dropper) = (database.begin(), database.begin());
    write(&mut writer, &table, &rows(10..300)).await.unwrap();
    dropper.drop_table(table.id).unwrap();
    dropper.commit().await.unwrap();
    assert_eq!(writer.commit().await.unwrap_err().state(), SqlState::UndefinedTable);
}

#[tokio::test]
async fn a_held_snapshot_hides_later_rows_but_not_their_keys() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, [1]).await.unwrap();
    let (mut held, following) = (database.begin(), database.begin());
    held.hold_snapshot();
    insert(&database, &table, [2]).await.unwrap();
    write(&mut held, &table, &rows([3])).await.unwrap();
    assert_eq!(all(&following.view(), &table).await, rows([1, 2]));
    assert_eq!(all(&held.view(), &table).await, rows([1, 3]));
    assert_repeats(write(&mut held, &table, &rows([2])).await, 2);
}

#[tokio::test]
async fn a_repeated_key_names_the_first_row_that_is_refused() {
    for sort_by in [&[][..], &[TIME]] {
        let dir = tempfile::tempdir().unwrap();
        let database =
            Database::open_with(dir.path(), Options { sieve_keys: 10_000, ..small_options() }).await.unwrap();
        let table = create(&database, definition("t", &[ID], sort_by, &[])).await;
        insert(&database, &table, (0..1000).map(|n| n * 2)).await.unwrap();
        insert(&database, &table, [-2]).await.unwrap();
        for count in [5, 25, 100, 400] {
            let free: Vec<i64> = (0..count).map(|n| n * 377 % 1000 * 2 + 1).collect();
            // Two keys in files, a fresh key, and two of the statement's own.
            for taken in [&[900, 100][..], &[-2], &[free[2], free[0]]] {
                let at = free.len() - 2;
                let result = insert(&database, &table, [&free[..at], taken, &free[at..]].concat()).await;
                assert_eq!(result.clone().unwrap_err().fields().context, Some(format!("row {at}")), "{taken:?}");
                assert_repeats(result, taken[0]);
            }
        }
    }
}

#[tokio::test]
async fn a_key_is_found_among_partitions_that_share_its_range() {
    let (_dir, database) = open().await;
    let table = create(&database, definition("t", &[ID], &[], &[PartitionBy::Bucket(50, ID)])).await;
    insert(&database, &table, (0..250).map(|n| n * 2)).await.unwrap();
    assert_eq!(database.view().committed(table.id).unwrap().layout.key_depth(0), 1);
    for id in 0..500 {
        let found = seek(&database.view(), table.id, SeekKey::Unique(0, &[Value::Int(id)])).await;
        assert_eq!(found, rows((id % 2 == 0).then_some(id)));
    }
    assert_repeats(insert(&database, &table, [301, 302]).await, 302);
}

#[tokio::test]
async fn a_range_of_bare_bpchar_ignores_padding_in_fresh_and_stored_rows() {
    let (_dir, database) = open().await;
    let mut definition = definition("t", &[], &[GROUP], &[]);
    definition.columns[GROUP].ty = Type::Char(None);
    let table = create(&database, definition).await;
    let text = |text: &str| Value::Text(text.into());
    let added = ["a", "a  ", "b", "b  ", "c"].map(|name| vec![Value::Int(0), text(name), Value::Null, Value::Null]);
    let mut transaction = database.begin();
    write(&mut transaction, &table, &added.to_vec()).await.unwrap();
    transaction.commit().await.unwrap();

    let (a, b) = (text("a "), text("b "));
    for _ in 0..2 {
        for (range, expected) in [
            ((Bound::Excluded(&a), Bound::Included(&b)), &added[2..4]),
            ((Bound::Included(&a), Bound::Excluded(&b)), &added[..2]),
        ] {
            assert_eq!(seek(&database.view(), table.id, SeekKey::Sorted { prefix: &[], range }).await, expected);
        }
        database.vacuum(&[table.id]).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn loads_race_with_merges_and_cancelled_vacuums() {
    const WRITERS: i64 = 3;
    const LOADS: i64 = 12;
    let (dir, database) = open().await;
    let table = create_keyed(&database).await;
    let ids = |load| (0..[150, 7, 30][load as usize % 3]).map(move |n| n * LOADS + load);
    let writers = (0..WRITERS).map(|_| {
        let (database, table) = (database.clone(), table.clone());
        tokio::spawn(async move {
            let mut won = 0;
            for load in 0..LOADS {
                match insert(&database, &table, ids(load)).await {
                    Ok(()) => won += 1,
                    Err(error) => assert_eq!(error.state(), SqlState::UniqueViolation, "{error}"),
                }
            }
            won
        })
    });
    let writers: Vec<_> = writers.collect();
    let mut patience = (1..40).cycle().map(Duration::from_millis);
    while !writers.iter().all(|writer| writer.is_finished()) {
        if let Ok(vacuumed) = tokio::time::timeout(patience.next().unwrap(), database.vacuum(&[table.id])).await {
            vacuumed.unwrap();
        }
    }
    assert_eq!(futures::future::try_join_all(writers).await.unwrap().iter().sum::<i64>(), LOADS);
    assert_eq!(all(&database.view(), &table).await, sorted(rows((0..LOADS).flat_map(ids))));
    let named = || database.view().catalog().state(table.id).unwrap().files.len();
    eventually("only named files are left", || files_on_disk(dir.path()).len() == named()).await;
}
