//! Random transactions, vacuums and restarts, with the background at work, held to a list of rows.
//!
//! `FULMAR_SEED` is added to each seed, to try other histories.

use std::collections::BTreeSet;
use std::ops::RangeBounds;

use fulmar_state::TimeUnit;
use fulmar_types::{CompareOp, Numeric, SqlState};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const STEPS: usize = 16;
const IDS: i64 = 20_000;

#[tokio::test]
async fn plain() {
    run(1, definition("t", &[], &[], &[])).await;
}

#[tokio::test]
async fn sorted_with_nulls_and_repeats() {
    run(2, definition("t", &[], &[AMOUNT, GROUP], &[])).await;
}

#[tokio::test]
async fn keyed() {
    run(3, definition("t", &[ID], &[], &[])).await;
}

#[tokio::test]
async fn keyed_by_two_columns_and_partitioned() {
    run(4, definition("t", &[GROUP, ID], &[], &[PartitionBy::Time(TimeUnit::Day, TIME)])).await;
}

#[tokio::test]
async fn keyed_and_partitioned_by_another_column() {
    run(6, definition("t", &[ID], &[], &[PartitionBy::Column(AMOUNT)])).await;
}

#[tokio::test]
async fn keyed_apart_from_its_order_and_bucketed() {
    run(5, definition("t", &[ID], &[TIME, AMOUNT], &[PartitionBy::Column(GROUP), PartitionBy::Bucket(3, ID)])).await;
}

#[tokio::test]
async fn with_a_second_key_that_has_nulls() {
    let mut definition = definition("t", &[ID], &[], &[]);
    definition.keys.push(UniqueKey::unique("t_second", vec![AMOUNT, ID]));
    run(7, definition).await;
}

async fn run(seed: u64, definition: TableDefinition) {
    let seed = seed + std::env::var("FULMAR_SEED").map_or(0, |offset| offset.parse().unwrap());
    let random = &mut StdRng::seed_from_u64(seed);
    let (dir, mut database) = open().await;
    let table = create(&database, definition).await;
    let mut committed = Rows::new();
    for step in 0..STEPS {
        println!("seed {seed}, step {step}");
        let (old_view, old_rows) = (database.view(), committed.clone());
        match random.random_range(0..10) {
            0 => {
                database.vacuum(&[table.id]).await.unwrap();
                check_vacuumed(&database.view(), &table);
            }
            1 => {
                database.shutdown().await.unwrap();
                // A cache that holds next to nothing must give the same answers.
                let cache_bytes = if random.random() { 8000 } else { 1 << 20 };
                database = Database::open_with(dir.path(), Options { cache_bytes, ..small_options() }).await.unwrap();
                check(&database.view(), &table, &committed, random).await;
                continue;
            }
            _ => transact(&database, &table, &mut committed, random).await,
        }
        check(&database.view(), &table, &committed, random).await;
        if step % 4 == 0 {
            assert_eq!(all(&old_view, &table).await, sorted(old_rows));
        }
    }
    database.vacuum(&[table.id]).await.unwrap();
    check_vacuumed(&database.view(), &table);
    check(&database.view(), &table, &committed, random).await;
    let named = database.view().catalog().state(table.id).unwrap().files.len();
    eventually("only named files are left", || files_on_disk(dir.path()).len() == named).await;
}

async fn transact(database: &Database, table: &Table, committed: &mut Rows, random: &mut StdRng) {
    let mut transaction = database.begin();
    let mut expected = committed.clone();
    for _ in 0..random.random_range(1..5) {
        if expected.len() > 700 || random.random_ratio(1, 40) {
            transaction.truncate(table.id).unwrap();
            expected.clear();
        }
        if random.random() {
            let (every, remainder) = ([2, 9, 150][random.random_range(0..3)], random.random_range(0..2));
            let is_chosen = |row: &[Value]| row[ID].physical_int().is_some_and(|id| id % every == remainder);
            delete_where(&mut transaction, table, is_chosen).await;
            expected.retain(|row| !is_chosen(row));
        }
        let mut taken: BTreeSet<i64> = expected.iter().filter_map(|row| row[ID].physical_int()).collect();
        let count = [1, 3, 19, 19, 30, 270][random.random_range(0..6)];
        let start = random.random_range(0..IDS);
        let mut ids: Vec<i64> = match random.random_ratio(1, 3) {
            true => (start..start + count).collect(),
            false => (0..count).map(|_| random.random_range(0..IDS)).collect(),
        };
        ids.retain(|&id| taken.insert(id));
        let repeats = random.random_ratio(1, 8);
        if repeats {
            ids.push(*taken.iter().nth(random.random_range(0..taken.len())).unwrap());
        }
        let added = rows(ids);
        let written = write(&mut transaction, table, &added).await.map_err(|error| error.state());
        if repeats && !table.keys.is_empty() {
            assert_eq!(written, Err(SqlState::UniqueViolation));
        } else {
            assert_eq!(written, Ok(added.len() as u64));
            expected.extend(added);
        }
    }
    check(&transaction.view(), table, &expected, random).await;
    if random.random_ratio(4, 5) {
        transaction.commit().await.unwrap();
        *committed = expected;
    }
}

async fn check(view: &View, table: &Table, expected: &Rows, random: &mut StdRng) {
    let matching =
        |passes: &dyn Fn(&[Value]) -> bool| sorted(expected.iter().filter(|row| passes(row)).cloned().collect());
    assert_eq!(all(view, table).await, matching(&|_| true));
    assert_eq!(view.statistics(table.id).rows, expected.len() as u64);
    let some_row = |random: &mut StdRng| {
        let present = expected.get(random.random_range(0..=expected.len() * 5 / 4));
        present.cloned().unwrap_or_else(|| row(random.random_range(0..IDS)))
    };

    let position = random.random_range(0..ALL.len());
    let test = match some_row(random).swap_remove(position) {
        Value::Null => Test::IsNull,
        value => Test::compare([CompareOp::Eq, CompareOp::Lt, CompareOp::GtEq][random.random_range(0..3)], value),
    };
    let scanned = scan(view, table, &[(position, test.clone())]).await.unwrap();
    assert_eq!(sorted(scanned), matching(&|row| test.matches(&row[position])), "{test:?} of {position}");

    for _ in 0..4 {
        let (target, other) = (some_row(random), some_row(random));
        let values = |positions: &[usize]| positions.iter().map(|&at| target[at].clone()).collect::<Vec<_>>();
        let agrees = |row: &[Value], at: &[usize]| at.iter().all(|&at| row[at] == target[at]);
        for (key, UniqueKey { columns, .. }) in table.keys.iter().enumerate() {
            let values = values(columns);
            let found = seek(view, table.id, SeekKey::Unique(key, &values)).await;
            assert_eq!(found, matching(&|row| agrees(row, columns) && !values.iter().any(Value::is_null)));
            let with_id = view.find(table.id, key, &values).await.unwrap();
            assert_eq!(Vec::from_iter(with_id.iter().map(|(_, row)| row.to_vec())), found);
            if let Some((id, _)) = with_id {
                assert!(ids_where(view, table, |row| agrees(row, columns)).await.iter().eq([id]));
            }
        }
        if table.sort_by.is_empty() {
            continue;
        }
        let (equal, rest) = table.sort_by.split_at(random.random_range(0..=table.sort_by.len()));
        let bounds = rest.first().map(|&next| (bound(&target[next], random), bound(&other[next], random)));
        let range = bounds.as_ref().map_or(UNBOUNDED, |(low, high)| (low.as_ref(), high.as_ref()));
        let in_range = |row: &[Value]| range == UNBOUNDED || (!row[rest[0]].is_null() && range.contains(&row[rest[0]]));
        let found = seek(view, table.id, SeekKey::Sorted { prefix: &values(equal), range }).await;
        assert_eq!(found, matching(&|row| agrees(row, equal) && in_range(row)), "{target:?} {equal:?} {range:?}");
    }
}

/// Near `value`, and sometimes between two integers.
fn bound(value: &Value, random: &mut StdRng) -> Bound<Value> {
    let value = match *value {
        Value::Null => return Bound::Unbounded,
        Value::Int(n) if random.random() => Value::Numeric(Numeric::from_fixed(i128::from(n) * 10 + 5, 1)),
        _ => value.clone(),
    };
    match random.random_range(0..3) {
        0 => Bound::Unbounded,
        1 => Bound::Included(value),
        _ => Bound::Excluded(value),
    }
}

fn check_vacuumed(view: &View, table: &Table) {
    let state = view.catalog().state(table.id).unwrap();
    assert!(state.fresh.is_empty());
    let tablets = state.files.iter().flat_map(|file| &file.tablets);
    let mut spans: Vec<_> = tablets.map(|t| (&t.partition, &t.sort_keys.first, &t.sort_keys.last)).collect();
    spans.sort();
    assert!(spans.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].2 <= pair[1].1), "tablets overlap");
    let rows: usize = state.files.iter().map(|file| file.rows as usize).sum();
    assert!(state.files.len() <= 1 + 4 * rows / small_options().file_rows);
}
