//! Portions against the views that they were cut from, read by a depot that has no catalog.

use bytes::Bytes;
use fulmar_raft::RealDisk;
use fulmar_state::{Catalog, DataFile, LeaseId, RowIds, bucket_of};
use fulmar_types::{CompareOp, Numeric, SqlState, key};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::aggregate::{self, assert_identical, fact, open_quiet, rows_of, scan_merged, seek_merged};
use super::*;
use crate::files::{Cache, Files, Store};
use crate::{Attached, Depot, Division, Portion, StoreLocation};

fn data_server(database: &Database, dir: &Path, cache_bytes: usize) -> Depot {
    let store = Store::open(Arc::new(RealDisk), dir, &StoreLocation::Default, 0);
    let files = Files::new(store, LeaseId::default(), Cache::new(cache_bytes), &Catalog::default(), &small_options());
    Depot::open(database.node().messenger(), dir, Arc::new(files))
}

/// By way of its bytes, so that it shares nothing with the original.
fn attach(depot: &Depot, portion: &Portion) -> Result<View> {
    let copy = postcard::from_bytes(&postcard::to_stdvec(portion).unwrap()).unwrap();
    depot.attach(depot.empty_view(), portion.table().id, copy)
}

fn whole(division: &Division) -> Portion {
    division.portion(&Vec::from_iter(0..division.files().len()), |_| true)
}

fn everything(view: &View, table: &Table) -> Portion {
    whole(&view.divide(table.id, &[], &Vec::from_iter(0..table.columns.len())).unwrap().unwrap())
}

fn misses(depot: &Depot) -> u64 {
    depot.figures().caches[0].misses
}

fn number(value: &Value) -> i64 {
    value.physical_int().unwrap_or(0)
}

async fn compare(view: &View, table: &Table, depot: &Depot, rng: &mut StdRng) {
    let tests = [
        (ID, Test::compare(CompareOp::Gt, Value::Int(rng.random_range(0..1500)))),
        (AMOUNT, Test::In([9, 2, 5, 3].map(Value::Int).into())),
        (AMOUNT, Test::IsNull),
        (GROUP, Test::compare(CompareOp::Eq, row(rng.random_range(0..5)).swap_remove(GROUP))),
    ];
    let count = rng.random_range(0..3);
    let tests: Vec<_> = tests.sample(rng, count).cloned().collect();
    let columns: Vec<_> = (0..=table.row_id_position()).filter(|&at| at == ID || rng.random_bool(0.6)).collect();
    let select = |rows: Rows| -> Rows {
        sorted(rows.iter().map(|row| columns.iter().map(|&at| row[at].clone()).collect()).collect())
    };
    let (division, parts) =
        (view.divide(table.id, &tests, &columns).unwrap().unwrap(), view.scan(table.id, &tests).unwrap());
    let stored: u64 = (0..division.files().len()).map(|index| division.rows_of(index)).sum();
    assert_eq!(
        (division.pruned(), stored),
        (parts.pruned, parts.tablets.iter().map(|it| it.rows().len() as u64).sum())
    );

    let servers: Vec<i64> = division.files().iter().map(|_| rng.random_range(0..3)).collect();
    let (mut scanned, mut fresh_rows) = (Rows::new(), 0);
    for server in 0..3 {
        let files: Vec<_> = (0..servers.len()).filter(|&index| servers[index] == server).collect();
        let portion = division.portion(&files, |row| number(&row[ID]) % 3 == server);
        let may_hold = |id| portion.files().iter().any(|file| file.id_span.contains(&id));
        assert!(portion.dead.iter().flat_map(RowSet::iter).all(may_hold));
        fresh_rows += portion.fresh.iter().map(|packed| packed.ids.len()).sum::<usize>();
        scanned.extend(scan_with_ids(&attach(depot, &portion).unwrap(), table, &tests).await.unwrap());
    }
    assert_eq!(select(scanned), select(scan_with_ids(view, table, &tests).await.unwrap()));
    assert_eq!(fresh_rows, division.fresh_rows());

    let attached = attach(depot, &everything(view, table)).unwrap();
    if view.state(table.id).unwrap().dead.is_empty() {
        assert_eq!(attached.statistics(table.id).rows, view.statistics(table.id).rows);
    }
    for _ in 0..8 {
        let sought = row(rng.random_range(0..1500));
        let prefix: Vec<_> = table.sort_by.iter().take(1).map(|&at| sought[at].clone()).collect();
        let unique = (!table.keys.is_empty()).then(|| SeekKey::Unique(0, &sought[ID..=ID]));
        let in_order = (!prefix.is_empty()).then(|| SeekKey::Sorted { prefix: &prefix, range: UNBOUNDED });
        for key in unique.into_iter().chain(in_order) {
            let found = seek_merged(&attached, table, key, &ALL).await.unwrap();
            assert_eq!(found, seek_merged(view, table, key, &ALL).await.unwrap());
        }
    }
}

#[tokio::test]
async fn portions_together_answer_as_their_view_does() {
    let by_group_and_bucket = [PartitionBy::Column(GROUP), PartitionBy::Bucket(3, ID)];
    let shapes: [(&[_], &[_], &[_]); 4] =
        [(&[], &[], &[]), (&[ID], &[], &[]), (&[ID], &[TIME], &[]), (&[ID], &[], &by_group_and_bucket)];
    for ((key, sort_by, partition_by), seed) in shapes.into_iter().zip(0..) {
        let ((dir, database), rng) = (open_quiet(128).await, &mut StdRng::seed_from_u64(seed));
        let history = Duration::from_secs(900);
        let table = create(&database, TableDefinition { history, ..definition("t", key, sort_by, partition_by) }).await;
        let (depot, mut next) = (data_server(&database, dir.path(), 64 << 20), 0);
        for step in 0..9 {
            // A load, a few fresh rows, or enough of those to be taken from the shared batches.
            for size in [&[200][..], &[7], &[20; 15]][step % 3] {
                insert(&database, &table, next..next + size).await.unwrap();
                next += size;
            }
            let (mut transaction, divisor) = (database.begin(), rng.random_range(11..40));
            delete_where(&mut transaction, &table, |row| number(&row[ID]) % divisor == 1).await;
            compare(&transaction.view(), &table, &depot, rng).await;
            transaction.commit().await.unwrap();
            if step == 5 {
                database.vacuum(&[table.id]).await.unwrap();
            }
            compare(&database.view(), &table, &depot, rng).await;
        }
        let past = database.view_at(rng.random_range(10..database.view().catalog().version())).await.unwrap();
        compare(&past, &table, &database.depot(), rng).await;
    }
}

#[tokio::test]
async fn a_portion_of_an_aggregate_table_merges_as_the_table_does() {
    let ((dir, database), rng) = (open_quiet(128).await, &mut StdRng::seed_from_u64(0));
    let table = create(&database, aggregate::definition(&[])).await;
    let depot = data_server(&database, dir.path(), 64 << 20);
    for step in 0..9 {
        for &size in [&[150][..], &[7], &[20; 14]][step % 3] {
            let mut transaction = database.begin();
            write(&mut transaction, &table, &(0..size).map(|_| fact(rng, &(0..60))).collect()).await.unwrap();
            transaction.commit().await.unwrap();
        }
        // Of a key and of a sum. The second must not keep any fact from travelling.
        let tests = [0, 3].map(|at| (at, Test::compare(CompareOp::Gt, Value::Int(rng.random_range(0..20)))));
        let others = (4..table.columns.len()).filter(|_| rng.random_bool(0.3));
        let (view, columns) = (database.view(), Vec::from_iter([0, 1, 3].into_iter().chain(others)));
        let attached = attach(&depot, &whole(&view.divide(table.id, &tests, &columns).unwrap().unwrap())).unwrap();
        let prefix = [Value::Int(rng.random_range(20..60))];
        let answers = async |view: &View| {
            let (mut merged, _) = scan_merged(view, &table, &tests, &columns).await;
            merged.retain(|row| tests[0].1.matches(&row[0]) && tests[1].1.matches(&row[2]));
            let facts = view.scan_facts(table.id, &tests[..1], &[0, 3]).unwrap().unwrap();
            let mut facts = sorted(rows_of(&table, &facts, &[0, 3]).await);
            facts.retain(|row| tests[0].1.matches(&row[0]));
            let key = SeekKey::Sorted { prefix: &prefix, range: UNBOUNDED };
            [merged, facts, seek_merged(view, &table, key, &columns).await.unwrap()]
        };
        for (found, wanted) in answers(&attached).await.iter().zip(&answers(&view).await) {
            assert_identical(found, wanted, &format!("step {step}"));
        }
    }
}

#[tokio::test]
async fn rows_that_only_this_node_has_are_not_divided() {
    let (_dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..100).await.unwrap();
    for count in [1, 100] {
        let mut transaction = database.begin();
        write(&mut transaction, &table, &rows(100..100 + count)).await.unwrap();
        assert!(transaction.view().divide(table.id, &[], &ALL).unwrap().is_none());
    }
    let mut transaction = database.begin();
    transaction.truncate(table.id).unwrap();
    let emptied = attach(&database.depot(), &everything(&transaction.view(), &table)).unwrap();
    assert_eq!(all(&emptied, &table).await, Rows::new());

    let plain = Arc::new(Table { keys: Vec::new(), sort_by: Vec::new(), ..Table::clone(&table) });
    let view = database.view().attach(table.id, Attached::rows(plain, vec![batch(&table, &rows(0..3))]));
    assert!(view.divide(table.id, &[], &ALL).unwrap().is_none());
}

#[tokio::test]
async fn other_buckets_are_hidden_from_scans_and_not_from_seeks() {
    let (_dir, database) = open().await;
    let table =
        create(&database, definition("t", &[ID], &[], &[PartitionBy::Column(GROUP), PartitionBy::Bucket(4, ID)])).await;
    insert(&database, &table, 0..300).await.unwrap();
    let (view, bucket) = (database.view(), |id: &Value| {
        let mut encoded = Vec::new();
        key::encode(id, Type::Int8, &mut encoded);
        bucket_of(&encoded, 4)
    });
    let mut portion = everything(&view, &table);
    portion.only_buckets(0, vec![3, 1]);
    let attached = attach(&database.depot(), &portion).unwrap();
    let (shown, hidden): (Rows, Rows) = rows(0..300).into_iter().partition(|row| bucket(&row[ID]) % 2 == 1);
    assert_eq!(all(&attached, &table).await, shown);
    assert_eq!(seek(&attached, table.id, SeekKey::Unique(0, &hidden[0][ID..=ID])).await, hidden[..1]);
}

#[tokio::test]
async fn the_next_request_finds_what_the_last_one_cached() {
    let (dir, database) = open_quiet(128).await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..300).await.unwrap();
    insert(&database, &table, 300..310).await.unwrap();
    database.vacuum(&[table.id]).await.unwrap();
    let mut transaction = database.begin();
    delete_where(&mut transaction, &table, |row| number(&row[ID]) % 50 == 1).await;
    transaction.commit().await.unwrap();

    let missed_by = async |depot: &Depot, view: &View| {
        let (before, table) = (misses(depot), view.catalog().table(table.id).unwrap());
        let found = all(&attach(depot, &everything(view, table)).unwrap(), table).await;
        let missed = misses(depot) - before;
        assert_identical(&found, &all(view, table).await, "the rows");
        missed
    };
    let (depot, view) = (data_server(&database, dir.path(), 64 << 20), database.view());
    assert!(missed_by(&depot, &view).await > 0);
    assert_eq!(missed_by(&depot, &view).await, 0);
    assert_eq!(missed_by(&database.depot(), &view).await, 0, "a full member shares its catalog's files");

    // Two transactions give one column id defaults that are equal and print differently.
    let files = view.state(table.id).unwrap().files.len() as u64;
    for scale in [1, 2] {
        let (mut transaction, mut new) = (database.begin(), Table::clone(&table));
        let missing = Value::Numeric(Numeric::from_fixed(10_i128.pow(scale.into()), scale));
        new.columns.push(Column { id: new.next_column_id, missing, ..Column::new("added", Type::Numeric(None)) });
        new.next_column_id += 1;
        transaction.alter_table(new).unwrap();
        assert_eq!(missed_by(&depot, &transaction.view()).await, files, "only the added column is made");
        assert_eq!(missed_by(&depot, &transaction.view()).await, 0);
    }
    assert_eq!(missed_by(&depot, &view).await, 0);
}

#[tokio::test]
async fn kept_files_are_bounded_and_do_not_outlast_their_table() {
    let (dir, database) = open().await;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..100).await.unwrap();
    let (depot, portion) = (data_server(&database, dir.path(), 8 << 20), everything(&database.view(), &table));
    assert_eq!(all(&attach(&depot, &portion).unwrap(), &table).await, rows(0..100));
    let warm = misses(&depot);
    for number in 1000..3000 {
        let mut other = portion.clone();
        Arc::make_mut(&mut other.files[0]).id.number = number;
        depot.attach(depot.empty_view(), table.id, other).unwrap();
        if number % 100 == 0 {
            all(&attach(&depot, &portion).unwrap(), &table).await;
        }
    }
    assert!(depot.files().kept.count() < 400);
    assert_eq!(misses(&depot), warm, "the file in use stayed");

    all(&attach(&database.depot(), &portion).unwrap(), &table).await;
    let mut transaction = database.begin();
    transaction.truncate(table.id).unwrap();
    transaction.commit().await.unwrap();
    eventually("the file is deleted", || files_on_disk(dir.path()).is_empty()).await;
}

#[tokio::test]
async fn a_malformed_portion_is_refused() {
    let (dir, database) = open_quiet(128).await;
    let table = create(&database, definition("t", &[ID], &[], &[PartitionBy::Bucket(2, ID)])).await;
    insert(&database, &table, 0..100).await.unwrap();
    insert(&database, &table, 100..120).await.unwrap();
    let mut transaction = database.begin();
    delete_where(&mut transaction, &table, |row| number(&row[ID]) % 9 == 1).await;
    let (view, depot) = (transaction.view(), data_server(&database, dir.path(), 64 << 20));
    let sound = everything(&view, &table);
    fn file(portion: &mut Portion) -> &mut DataFile {
        Arc::make_mut(&mut portion.files[0])
    }
    let faults: [fn(&mut Portion); 13] = [
        |it| Arc::make_mut(&mut it.table).sort_by.push(4),
        |it| it.only_buckets(1, vec![0]),
        |it| file(it).tablets[1].rows.end += 1,
        |it| file(it).tablets.clear(),
        |it| file(it).zones.truncate(1),
        |it| file(it).id_span.end += 1,
        |it| file(it).row_ids = RowIds::From(u64::MAX),
        |it| (file(it).rows, file(it).row_ids) = (1000, RowIds::Stored),
        |it| it.fresh[0].ids.reverse(),
        |it| it.fresh[0].columns.truncate(3),
        |it| it.fresh[0].columns.swap(ID, GROUP),
        |it| it.fresh[0].columns[GROUP].as_mut().unwrap().buffers.truncate(1),
        |it| it.fresh[0].columns[AMOUNT].as_mut().unwrap().validity = Some(Bytes::new()),
    ];
    for (index, fault) in faults.into_iter().enumerate() {
        assert_eq!(all(&attach(&depot, &sound).unwrap(), &table).await, all(&view, &table).await);
        let mut portion = sound.clone();
        fault(&mut portion);
        assert_eq!(attach(&depot, &portion).unwrap_err().state(), SqlState::ProtocolViolation, "fault {index}");
    }

    // Whatever else damage does, it does not panic.
    let (bytes, rng) = (postcard::to_stdvec(&sound).unwrap(), &mut StdRng::seed_from_u64(0));
    for _ in 0..1500 {
        let (mut damaged, place) = (bytes.clone(), rng.random_range(0..bytes.len()));
        damaged[place] ^= 1 << rng.random_range(0..8);
        let Ok(portion) = postcard::from_bytes::<Portion>(&damaged) else { continue };
        let table = portion.table().clone();
        let Ok(attached) = depot.attach(depot.empty_view(), table.id, portion) else { continue };
        attached.statistics(table.id);
        scan(&attached, &table, &[]).await.ok();
        seek_merged(&attached, &table, SeekKey::Unique(0, &[Value::Int(5)]), &ALL).await.ok();
    }
}
