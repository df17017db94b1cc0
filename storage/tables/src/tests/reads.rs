//! What a view reads: dead rows, altered columns, old versions and attached rows.

use fulmar_state::DEFAULT_HISTORY;
use fulmar_types::{CompareOp, Numeric, SqlState};

use super::*;

fn number(row: &[Value]) -> i64 {
    row[ID].physical_int().unwrap()
}

async fn delete(database: &Database, table: &Table, is_chosen: impl Fn(i64) -> bool) -> u64 {
    let mut transaction = database.begin();
    delete_where(&mut transaction, table, |row| is_chosen(number(row))).await;
    transaction.commit().await.unwrap().unwrap()
}

async fn alter(database: &Database, new: Table) -> Arc<Table> {
    let (id, mut transaction) = (new.id, database.begin());
    transaction.alter_table(new).unwrap();
    transaction.commit().await.unwrap();
    database.view().catalog().table(id).unwrap().clone()
}

/// Nothing is flushed or merged unless the test asks.
async fn open_still() -> (TempDir, Database) {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { background: false, file_rows: 1000, ..small_options() };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    (dir, database)
}

#[tokio::test]
async fn views_of_several_versions_take_turns_with_one_file() {
    let (_dir, database) = open_still().await;
    let table = create_keyed(&database).await;
    // Once merged, these have their ids in no order.
    for remainder in 0..3 {
        insert(&database, &table, (0..200).map(|n| n * 3 + remainder)).await.unwrap();
    }
    database.vacuum(&[table.id]).await.unwrap();
    let mut left: Vec<i64> = (0..600).collect();
    let mut views = vec![(database.view(), left.clone())];
    for gone in [7..8, 300..303, 100..250, 599..600, 0..1] {
        delete(&database, &table, |id| gone.contains(&id)).await;
        left.retain(|id| !gone.contains(id));
        views.push((database.view(), left.clone()));
    }
    for index in [5, 4, 1, 2, 0, 3, 5, 1] {
        let (view, expected) = &views[index];
        assert_eq!(all(view, &table).await, rows(expected.iter().copied()), "view {index}");
        let (low, high) = (Value::Int(0), Value::Int(310));
        let range = (Bound::Included(&low), Bound::Excluded(&high));
        let found = seek(view, table.id, SeekKey::Sorted { prefix: &[], range }).await;
        assert_eq!(found, rows(expected.iter().copied().filter(|&id| id < 310)), "view {index}");
    }
}

#[tokio::test]
async fn a_null_is_a_key_only_where_nulls_are_not_distinct() {
    let (_dir, database) = open_still().await;
    for nulls_distinct in [true, false] {
        let mut definition = definition(&format!("t_{nulls_distinct}"), &[ID], &[], &[]);
        definition
            .keys
            .push(UniqueKey { nulls_distinct, ..UniqueKey::unique(format!("k_{nulls_distinct}"), vec![AMOUNT]) });
        let table = create(&database, definition).await;
        insert(&database, &table, 5..10).await.unwrap();
        for _ in 0..2 {
            let found = seek(&database.view(), table.id, SeekKey::Unique(1, &[Value::Null])).await;
            assert_eq!(found, rows((!nulls_distinct).then_some(7)));
            assert_eq!(seek(&database.view(), table.id, SeekKey::Unique(1, &[Value::Int(8)])).await, rows([8]));
            database.vacuum(&[table.id]).await.unwrap();
        }
    }
}

#[tokio::test]
async fn old_files_serve_added_widened_and_dropped_columns() {
    let (dir, database) = open_still().await;
    let mut definition = definition("t", &[GROUP, ID], &[TIME], &[]);
    definition.keys.push(UniqueKey::unique("t_id", vec![ID]));
    let old = create(&database, definition).await;
    for remainder in 0..2 {
        insert(&database, &old, (0..100).map(|n| n * 2 + remainder)).await.unwrap();
    }
    let (before, files) = (database.view(), files_on_disk(dir.path()));
    assert_eq!(all(&before, &old).await, rows(0..200));

    // The primary key goes with its column, so the other key takes its number.
    let mut new = old.without_column(GROUP);
    new.columns[2].ty = Type::Numeric(None);
    new.columns.push(Column { id: new.next_column_id, missing: Value::Int(42), ..Column::new("added", Type::Int4) });
    new.next_column_id += 1;
    let new = alter(&database, new).await;
    let reshaped = |id: i64| {
        let row = row(id);
        let amount = row[AMOUNT].physical_int().map(|n| Value::Numeric(n.into()));
        vec![row[ID].clone(), row[TIME].clone(), amount.unwrap_or_default(), Value::Int(42)]
    };

    let view = database.view();
    assert_eq!(format!("{:?}", all(&view, &new).await), format!("{:?}", Vec::from_iter((0..200).map(reshaped))));
    assert_eq!(seek(&view, new.id, SeekKey::Unique(0, &[Value::Int(151)])).await, [reshaped(151)]);
    let pruned = |position, op, value| view.scan(new.id, &[(position, Test::compare(op, value))]).unwrap().pruned;
    assert_eq!([42, 43].map(|value| pruned(3, CompareOp::Eq, Value::Int(value))), [0, 2]);
    assert_eq!([95, 105].map(|n| pruned(2, CompareOp::Gt, Value::Numeric(Numeric::from_fixed(n, 1)))), [0, 2]);
    assert_eq!(all(&before, &old).await, rows(0..200));
    assert_eq!(files_on_disk(dir.path()), files);
}

#[tokio::test]
async fn a_default_that_was_rolled_back_is_not_remembered() {
    let (_dir, database) = open_still().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..50).await.unwrap();
    let mut views = Vec::new();
    for default in [1, 2] {
        let mut new = Table { next_column_id: table.next_column_id + 1, ..Table::clone(&table) };
        let added = Column { id: table.next_column_id, missing: Value::Int(default), ..Column::new("n", Type::Int4) };
        new.columns.push(added);
        let mut transaction = database.begin();
        transaction.alter_table(new.clone()).unwrap();
        views.push(transaction.view());
        let found = all(&transaction.view(), &new).await;
        assert!(found.len() == 50 && found.iter().all(|row| row[4] == Value::Int(default)));
    }
}

#[tokio::test]
async fn every_version_reads_the_same_after_upkeep_and_a_restart() {
    let (dir, mut database) = open_still().await;
    let table =
        create(&database, TableDefinition { history: DEFAULT_HISTORY, ..definition("t", &[ID], &[], &[]) }).await;
    let (mut live, mut versions) = (Vec::new(), Vec::new());
    for round in 0..6 {
        let added = round * 100..round * 100 + if round % 3 == 2 { 60 } else { 12 };
        insert(&database, &table, added.clone()).await.unwrap();
        live.extend(added);
        versions.push((database.view().catalog().version(), live.clone()));
        let is_chosen = |id: i64| id % 7 == round;
        live.retain(|&id| !is_chosen(id));
        versions.push((delete(&database, &table, is_chosen).await, live.clone()));
        if round % 2 == 1 {
            database.vacuum(&[table.id]).await.unwrap();
        }
    }
    let mut transaction = database.begin();
    transaction.drop_table(table.id).unwrap();
    transaction.commit().await.unwrap();

    for _ in 0..2 {
        database.shared.collect().await.unwrap();
        for (version, live) in &versions {
            let view = database.view_at(*version).await.unwrap();
            assert_eq!(all(&view, &table).await, rows(live.iter().copied()), "version {version}");
            let attached = database.table_at(table.id, *version).await.unwrap();
            let view = database.view().attach(TableId::FIRST_ATTACHED, attached);
            let found = seek(&view, TableId::FIRST_ATTACHED, SeekKey::Unique(0, &[Value::Int(3)])).await;
            assert_eq!(found, rows(live.contains(&3).then_some(3)), "version {version}");
        }
        database.shutdown().await.unwrap();
        database = Database::open_with(dir.path(), small_options()).await.unwrap();
    }
    let future = database.view_at(u64::MAX).await.unwrap_err();
    assert_eq!(future.state(), SqlState::InvalidParameterValue);
}

#[tokio::test]
async fn an_expired_version_is_refused_and_its_files_go_although_it_was_read() {
    let (dir, database) = open().await;
    let table =
        create(&database, TableDefinition { history: DEFAULT_HISTORY, ..definition("t", &[ID], &[], &[]) }).await;
    let untouched = create(&database, definition("u", &[], &[], &[])).await;
    insert(&database, &table, 0..100).await.unwrap();
    let (version, files) = (database.view().catalog().version(), files_on_disk(dir.path()));
    delete(&database, &table, |id| id >= 10).await;
    database.vacuum(&[table.id]).await.unwrap();
    assert_eq!(all(&database.view_at(version).await.unwrap(), &table).await, rows(0..100));

    alter(&database, Table { history: Duration::ZERO, ..Table::clone(&table) }).await;
    eventually("its files go", || files.iter().all(|path| !path.exists())).await;
    let view = database.view_at(version).await.unwrap();
    assert_eq!(scan(&view, &table, &[]).await.unwrap_err().state(), SqlState::SnapshotTooOld);
    assert_eq!(database.table_at(table.id, version).await.unwrap_err().state(), SqlState::SnapshotTooOld);
    assert_eq!(all(&view, &untouched).await, rows([]));
}

#[tokio::test]
async fn hidden_rows_are_gone_from_that_view_alone() {
    let (_dir, database) = open_still().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..50).await.unwrap();
    insert(&database, &table, 50..60).await.unwrap();
    let mut transaction = database.begin();
    delete_where(&mut transaction, &table, |row| number(row) < 5).await;
    let view = transaction.view();
    let hiding = view.clone().hiding(table.id, ids_where(&view, &table, |row| (40..55).contains(&number(row))).await);
    assert_eq!(all(&hiding, &table).await, rows((5..40).chain(55..60)));
    for id in [45, 52] {
        assert_eq!(seek(&hiding, table.id, SeekKey::Unique(0, &[Value::Int(id)])).await, rows([]));
    }
    assert_eq!(all(&view, &table).await, rows(5..60));
}

#[tokio::test]
async fn attached_batches_read_as_a_table() {
    let (_dir, database) = open_still().await;
    for key in [&[][..], &[ID]] {
        let schema = fulmar_state::DEFAULT_SCHEMA;
        let table = Arc::new(Table::new(TableId::FIRST_ATTACHED, schema, definition("t", key, &[], &[])));
        let batches = [0..3, 3..3, 3..9].map(|ids| batch(&table, &rows(ids)));
        let view = database.view().attach(table.id, crate::Attached::rows(table.clone(), batches.into()));
        assert_eq!(all(&view, &table).await, rows(0..9));
        assert_eq!(view.statistics(table.id).rows, 9);
        if !key.is_empty() {
            assert_eq!(seek(&view, table.id, SeekKey::Unique(0, &[Value::Int(4)])).await, rows([4]));
        }
    }
}
