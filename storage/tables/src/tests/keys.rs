//! Tables with several unique keys, nulls in them, and dead rows that once had them.

use super::*;

/// A statement of each size takes another path: rows, one file that is sought key by key, and files that are sifted.
const SIZES: [i64; 3] = [2, 21, 200];

fn keyed(id: i64, amount: Option<i64>) -> Vec<Value> {
    [&row(id)[..AMOUNT], &[amount.map_or(Value::Null, Value::Int)]].concat()
}

/// Rows whose keys are unlike those of any other `round`, and lie among them.
fn filler(round: i64, count: i64) -> Rows {
    (0..count).map(|n| n * 377 % 1000 * 100 + round).map(|id| keyed(id, Some(-id))).collect()
}

async fn create_doubly_keyed(database: &Database, sort_by: &[usize], nulls_distinct: bool) -> Arc<Table> {
    let mut definition = definition("t", &[ID], sort_by, &[]);
    definition.keys.push(UniqueKey { nulls_distinct, ..UniqueKey::unique("t_amount_key", vec![AMOUNT]) });
    create(database, definition).await
}

async fn commit(database: &Database, table: &Table, rows: &[Rows]) -> Result<()> {
    let mut transaction = database.begin();
    write(&mut transaction, table, &rows.concat()).await?;
    transaction.commit().await.map(drop)
}

#[track_caller]
fn assert_repeats<T: std::fmt::Debug>(result: Result<T>, amount: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.message(), "duplicate key value violates unique constraint \"t_amount_key\"");
    assert_eq!(error.fields().detail, Some(format!("Key (amount)=({amount}) already exists.")));
}

#[tokio::test]
async fn a_second_key_is_enforced_whatever_the_sort_order() {
    for sort_by in [&[ID], &[AMOUNT], &[TIME]] {
        let (_dir, database) = open().await;
        let table = create_doubly_keyed(&database, sort_by, true).await;
        commit(&database, &table, &[filler(0, 1000)]).await.unwrap();
        database.vacuum(&[table.id]).await.unwrap();
        commit(&database, &table, &[vec![keyed(99, Some(-99))]]).await.unwrap();
        for size in SIZES {
            // In a file, in a fresh row, and in the same statement.
            for amount in [-500, -99, -1] {
                let result = commit(&database, &table, &[filler(1, size), vec![keyed(98, Some(amount))]]).await;
                assert_repeats(result, &amount.to_string());
            }
        }
        assert_eq!(all(&database.view(), &table).await.len(), 1001);
    }
}

#[tokio::test]
async fn nulls_repeat_a_key_only_if_they_are_not_distinct() {
    for (sort_by, nulls_distinct) in [(ID, true), (AMOUNT, true), (ID, false), (AMOUNT, false)] {
        let (_dir, database) = open().await;
        let table = create_doubly_keyed(&database, &[sort_by], nulls_distinct).await;
        commit(&database, &table, &[filler(0, 300)]).await.unwrap();
        let mut ids = (1..).map(|n| -n);
        let mut nulls = |count| Rows::from_iter(ids.by_ref().take(count).map(|id| keyed(id, None)));
        let mut round = 0;
        for added in [2, 1, 1] {
            for size in SIZES {
                round += 1;
                let result = commit(&database, &table, &[nulls(1), filler(round, size), nulls(added - 1)]).await;
                if nulls_distinct || round == 4 { result.unwrap() } else { assert_repeats(result, "null") }
            }
            database.vacuum(&[table.id]).await.unwrap();
        }
        commit(&database, &table, &[nulls(if nulls_distinct { 150 } else { 0 })]).await.unwrap();
        assert_repeats(commit(&database, &table, &[vec![keyed(99, Some(0))]]).await, "0");
    }
}

#[tokio::test]
async fn a_deleted_row_frees_its_keys() {
    for size in SIZES {
        let (_dir, database) = open().await;
        let table = create_doubly_keyed(&database, &[], true).await;
        commit(&database, &table, &[filler(0, 1000)]).await.unwrap();
        let swapped = |by: usize| {
            let mut rows = filler(0, size);
            let amounts: Vec<_> = rows.iter().map(|row| row[AMOUNT].clone()).collect();
            rows.iter_mut().zip(amounts.iter().cycle().skip(by)).for_each(|(row, amount)| row[AMOUNT] = amount.clone());
            rows
        };
        let ids: Vec<_> = filler(0, size).into_iter().map(|row| row[ID].clone()).collect();
        let mut transaction = database.begin();
        // The committed rows, then the transaction's own, and then those beside the dead.
        for by in 1..4 {
            delete_where(&mut transaction, &table, |row| ids.contains(&row[ID])).await;
            write(&mut transaction, &table, &swapped(by)).await.unwrap();
            assert_repeats(write(&mut transaction, &table, &vec![keyed(99, Some(0))]).await, "0");
            if by == 2 {
                transaction.commit().await.unwrap();
                transaction = database.begin();
            }
        }
        commit(&database, &table, &[filler(1, 30)]).await.unwrap();
        transaction.commit().await.unwrap();
        let expected = [swapped(3), filler(0, 1000).split_off(size as usize), filler(1, 30)].concat();
        assert_eq!(all(&database.view(), &table).await, sorted(expected));
    }
}

#[tokio::test]
async fn a_second_key_is_checked_again_at_commit() {
    for (first_size, second_size) in [(2, 200), (200, 2), (200, 200)] {
        let (_dir, database) = open().await;
        let table = create_doubly_keyed(&database, &[], true).await;
        let mut second = database.begin();
        write(&mut second, &table, &[filler(1, second_size), vec![keyed(98, Some(0))]].concat()).await.unwrap();
        commit(&database, &table, &[filler(0, first_size)]).await.unwrap();
        assert_repeats(second.commit().await, "0");
    }
}

#[tokio::test]
async fn dropping_a_key_leaves_the_others_their_indexes() {
    let (_dir, database) = open().await;
    let table = create_doubly_keyed(&database, &[TIME], true).await;
    commit(&database, &table, &[filler(0, 100)]).await.unwrap();
    let mut transaction = database.begin();
    let table = transaction.alter_table(Table { keys: table.keys[1..].to_vec(), ..Table::clone(&table) }).unwrap();
    transaction.commit().await.unwrap();
    for row in filler(0, 100) {
        assert_eq!(seek(&database.view(), table.id, SeekKey::Unique(0, &row[AMOUNT..])).await, [row]);
    }
    commit(&database, &table, &[vec![keyed(0, Some(1))]]).await.unwrap();
    assert_repeats(commit(&database, &table, &[vec![keyed(1, Some(0))]]).await, "0");
}
