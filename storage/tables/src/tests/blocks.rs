//! Seeks in a table that is larger than the cache, which read single blocks.

use fulmar_state::Measure;
use fulmar_types::{SqlState, key};
use object_store::memory::InMemory;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::StoreLocation;

const TINY: usize = 100_000;
const LARGE: usize = 1 << 30;
const FILE_ROWS: i64 = 24_000;

fn options(cache_bytes: usize) -> Options {
    Options { cache_bytes, inline_rows: 100, file_rows: FILE_ROWS as usize, background: false, ..Options::default() }
}

fn scattered(n: i64) -> i64 {
    (key::hash(&n.to_le_bytes()) >> 24) as i64
}

/// Every column is too large to be read whole. Groups share a long prefix, so their zone maps tell little.
fn wide_row(n: i64) -> Vec<Value> {
    let group = format!("{} shares this prefix with others, {}", n % 2, scattered(n % 5000));
    let (group, time) = (Value::Text(group), Value::Timestamp(scattered(n / 3)));
    let or_null = |value, every| if n % every == 0 { Value::Null } else { value };
    vec![Value::Int(scattered(n)), or_null(group, 11), or_null(time, 13), or_null(Value::Int(scattered(-n) >> 12), 7)]
}

async fn load(database: &Database, table: &Table, numbers: impl Iterator<Item = i64>) {
    let mut transaction = database.begin();
    let mut writer = transaction.writer(table.id, &Style::default()).unwrap();
    writer.write(batch(table, &numbers.map(wide_row).collect::<Rows>())).await.unwrap();
    writer.finish(&mut transaction).await.unwrap();
    transaction.commit().await.unwrap();
}

/// One file with stored ids and one bulk file that overlap, fresh rows, dead rows, and a widened and an added column.
async fn fill(database: &Database, definition: TableDefinition) -> Arc<Table> {
    let table = create(database, definition).await;
    load(database, &table, 0..FILE_ROWS - 1000).await;
    load(database, &table, FILE_ROWS - 1000..FILE_ROWS).await;
    database.vacuum(&[table.id]).await.unwrap();
    let again = if table.is_aggregate() { FILE_ROWS / 2 } else { 0 };
    load(database, &table, FILE_ROWS - again..2 * FILE_ROWS - again).await;
    load(database, &table, 2 * FILE_ROWS..2 * FILE_ROWS + 50).await;
    let mut transaction = database.begin();
    if !table.is_aggregate() {
        delete_where(&mut transaction, &table, |row| row[ID].physical_int().unwrap() % 5 == 0).await;
    }
    transaction.commit().await.unwrap();

    let mut altered = (*table).clone();
    altered.columns[AMOUNT].ty = Type::Int8;
    let added = Column { id: altered.next_column_id, missing: Value::Int(7), ..Column::new("added", Type::Int4) };
    altered.columns.push(added);
    altered.next_column_id += 1;
    altered.settle();
    let mut transaction = database.begin();
    let table = transaction.alter_table(altered).unwrap();
    transaction.commit().await.unwrap();
    table
}

/// What some seeded seeks find, with the rows' ids, in the order in which they are visited.
async fn answers(database: &Database, table: &Table) -> Vec<Rows> {
    let (view, mut rng, mut answers) = (database.view(), StdRng::seed_from_u64(1), Vec::new());
    let columns = Vec::from_iter(0..=table.row_id_position());
    for round in 0..40 {
        // A tenth of them are absent.
        let row = [wide_row(rng.random_range(0..FILE_ROWS * 22 / 10)), vec![Value::Int(7)]].concat();
        let sort_key: Vec<_> = table.sort_by.iter().map(|&position| row[position].clone()).collect();
        let length = if round == 0 { 0 } else { rng.random_range(0..sort_key.len()) };
        let far = match sort_key[length] {
            Value::Int(low) => Value::Int(low + (1 << rng.random_range(20..38))),
            Value::Timestamp(low) => Value::Timestamp(low + (1 << rng.random_range(20..38))),
            ref other => other.clone(),
        };
        let high = if round % 13 == 0 { Bound::Unbounded } else { Bound::Included(&far) };
        let low = if rng.random() { Bound::Included(&sort_key[length]) } else { Bound::Excluded(&sort_key[length]) };
        let mut keys = vec![
            SeekKey::Sorted { prefix: &sort_key[..=length], range: UNBOUNDED },
            SeekKey::Sorted { prefix: &sort_key[..length], range: (low, high) },
        ];
        keys.extend((!table.keys.is_empty()).then_some(SeekKey::Unique(0, &row[..1])));
        for key in keys {
            let mut found = Rows::new();
            let mut visit = |hit: Hit<'_>| {
                match hit {
                    Hit::Fresh(row) => found.push([&row.values[..], &[Value::Int(row.id as i64)]].concat()),
                    Hit::Stored { columns, rows } => {
                        found.extend(rows.map(|row| columns.iter().map(|column| column.get(row)).collect()));
                    }
                }
                Ok(ControlFlow::Continue(()))
            };
            view.seek(&Seek { table: table.id, key, tests: &[], columns: &columns }, &mut visit).await.unwrap();
            answers.push(found);
        }
    }
    answers
}

async fn assert_answers_alike(definition: TableDefinition, tiny: Options) {
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), Options { cache_bytes: LARGE, ..tiny.clone() }).await.unwrap();
    let table = fill(&database, definition).await;
    let expected = answers(&database, &table).await;
    assert!(expected.iter().filter(|rows| !rows.is_empty()).count() > 30);
    assert!(expected.iter().any(|rows| rows.len() > fulmar_artus::BLOCK_ROWS));
    database.shutdown().await.unwrap();

    let database = Database::open_with(dir.path(), tiny).await.unwrap();
    assert!(database.view().committed(table.id).unwrap().layout.is_sought_by_blocks());
    for (index, (found, expected)) in answers(&database, &table).await.iter().zip(&expected).enumerate() {
        assert!(found == expected, "seek {index} found {} rows, and {} in memory", found.len(), expected.len());
    }
}

#[tokio::test]
async fn a_plain_table_answers_as_it_does_in_memory() {
    assert_answers_alike(definition("t", &[], &[GROUP, TIME], &[]), options(TINY)).await;
}

#[tokio::test]
async fn a_partitioned_table_answers_as_it_does_in_memory() {
    assert_answers_alike(definition("t", &[ID], &[], &[PartitionBy::Bucket(3, ID)]), options(0)).await;
}

#[tokio::test]
async fn a_key_order_in_an_object_store_answers_as_it_does_in_memory() {
    let store = StoreLocation::objects(Arc::new(InMemory::new()), "memory://bucket");
    let options = Options { store, cache_disk_bytes: 64 << 20, ..options(TINY) };
    assert_answers_alike(definition("t", &[ID], &[TIME, AMOUNT], &[]), options).await;
}

#[tokio::test]
async fn an_aggregate_table_answers_as_it_does_in_memory() {
    let mut definition = definition("t", &[], &[TIME], &[]);
    definition.columns[AMOUNT].measure = Some(Measure::Sum);
    assert_answers_alike(definition, options(TINY)).await;
}

/// Two overlapping files, and the database opened anew.
async fn cold(dir: &Path, definition: TableDefinition, options: Options) -> (Database, Arc<Table>) {
    let database = Database::open_with(dir, Options { cache_bytes: LARGE, ..options.clone() }).await.unwrap();
    let table = create(&database, definition).await;
    load(&database, &table, 0..2 * FILE_ROWS).await;
    database.shutdown().await.unwrap();
    (Database::open_with(dir, options).await.unwrap(), table)
}

#[tokio::test]
async fn a_cold_lookup_reads_a_few_pages_and_a_second_reads_none() {
    for is_aggregate in [false, true] {
        let (dir, store) = (tempfile::tempdir().unwrap(), Arc::new(InMemory::new()));
        let options = Options { store: StoreLocation::objects(store, "memory://bucket"), ..options(400_000) };
        let mut definition = definition("t", if is_aggregate { &[] } else { &[ID] }, &[ID], &[]);
        definition.columns[TIME].measure = is_aggregate.then_some(Measure::Max);
        let (database, table) = cold(dir.path(), definition, options.clone()).await;
        database.shutdown().await.unwrap();
        // An empty disk tier counts the bytes that come from the store.
        let options = Options { cache_disk_bytes: 64 << 20, ..options };
        let mut read_bytes = Vec::new();
        for _ in 0..2 {
            let database = Database::open_with(dir.path(), options.clone()).await.unwrap();
            for number in [1, 1, 2] {
                let (before, row) = (database.caches()[1].missed_bytes, wide_row(number));
                let key = SeekKey::Sorted { prefix: &row[..1], range: UNBOUNDED };
                assert_eq!(seek(&database.view(), table.id, key).await, [wide_row(number)]);
                read_bytes.push(database.caches()[1].missed_bytes - before);
            }
            database.shutdown().await.unwrap();
        }
        // The first lookup reads the outlines too, one with a dictionary.
        let [first, 0, next, 0, 0, 0] = read_bytes[..] else { panic!("{read_bytes:?}") };
        assert!(first < 220_000 && (1..60_000).contains(&next), "{read_bytes:?}");
    }
}

#[tokio::test]
async fn pages_are_taken_from_the_whole_pieces_in_the_disk_tier() {
    let (dir, store) = (tempfile::tempdir().unwrap(), Arc::new(InMemory::new()));
    let store = StoreLocation::objects(store, "memory://bucket");
    let options = Options { store, cache_disk_bytes: 64 << 20, ..options(TINY) };
    let (database, table) = cold(dir.path(), definition("t", &[ID], &[], &[]), options).await;
    for row in (0..2 * FILE_ROWS).step_by(4001).map(wide_row) {
        assert_eq!(seek(&database.view(), table.id, SeekKey::Unique(0, &row[..1])).await, [&row[..]]);
    }
    assert_eq!(database.caches()[1].misses, 0);
}

#[tokio::test]
async fn a_flipped_byte_is_named_or_not_read() {
    let dir = tempfile::tempdir().unwrap();
    let (database, table) = cold(dir.path(), definition("t", &[ID], &[], &[]), options(0)).await;
    let (path, row) = (files_on_disk(dir.path()).remove(0), wide_row(1));
    let (sound, mut errors) = (std::fs::read(&path).unwrap(), 0);
    let places: Vec<_> = (0..sound.len()).rev().step_by(fulmar_artus::PAGE_BYTES).collect();
    for &at in &places {
        std::fs::write(&path, [&sound[..at], &[!sound[at]], &sound[at + 1..]].concat()).unwrap();
        match database.view().find(table.id, 0, &row[..1]).await {
            Ok(found) => assert_eq!(found.unwrap().1[..], row),
            Err(error) => {
                assert_eq!(error.state(), SqlState::DataCorrupted, "{error}");
                assert!(error.message().contains(path.file_name().unwrap().to_str().unwrap()), "{error}");
                errors += 1;
            }
        }
    }
    assert!((10..places.len() / 2).contains(&errors), "{errors} of {}", places.len());
}
