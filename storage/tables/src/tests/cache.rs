//! The cache between tables and an object store.

use futures::TryStreamExt;
use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};

use super::*;
use crate::StoreLocation;

fn options_on(store: &Arc<InMemory>) -> Options {
    let store = StoreLocation::objects(store.clone(), "memory://bucket");
    Options { store, cache_disk_bytes: 64 << 20, background: false, ..small_options() }
}

/// Flips the last bit of every file's first column, or flips it back.
async fn flip_first_columns(store: &InMemory) {
    let objects: Vec<_> = store.list(None).try_collect().await.unwrap();
    for path in objects.iter().map(|object| &object.location).filter(|path| path.extension() == Some("artus")) {
        let mut bytes = store.get(path).await.unwrap().bytes().await.unwrap().to_vec();
        let end = fulmar_artus::Header::parse(&bytes).unwrap().columns[0].piece.range().end;
        bytes[end as usize - 1] ^= 1;
        store.put(path, bytes.into()).await.unwrap();
    }
}

async fn filled(dir: &Path, options: Options) -> Arc<Table> {
    let database = Database::open_with(dir, options).await.unwrap();
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..500).await.unwrap();
    database.shutdown().await.unwrap();
    table
}

#[tokio::test]
async fn what_was_written_or_read_is_served_from_disk_after_a_restart() {
    for cache_disk_bytes in [64 << 20, 0] {
        let (dir, store) = (tempfile::tempdir().unwrap(), Arc::new(InMemory::new()));
        let table = filled(dir.path(), Options { cache_disk_bytes, ..options_on(&store) }).await;
        let mut misses = Vec::new();
        for _ in 0..2 {
            let database = Database::open_with(dir.path(), options_on(&store)).await.unwrap();
            assert_eq!(all(&database.view(), &table).await, rows(0..500));
            misses.push(database.caches()[1].misses);
            database.shutdown().await.unwrap();
            // From here on, a read of the store would fail.
            flip_first_columns(&store).await;
        }
        // Four files, each with a header and four columns.
        assert_eq!(misses, [if cache_disk_bytes == 0 { 20 } else { 0 }, 0]);
    }
}

#[tokio::test]
async fn damage_in_the_store_is_not_kept_past_its_repair() {
    let (dir, store) = (tempfile::tempdir().unwrap(), Arc::new(InMemory::new()));
    let table = filled(dir.path(), Options { cache_disk_bytes: 0, ..options_on(&store) }).await;
    for expected in [Err(fulmar_types::SqlState::DataCorrupted), Ok(500)] {
        flip_first_columns(&store).await;
        let database = Database::open_with(dir.path(), options_on(&store)).await.unwrap();
        let scanned = scan(&database.view(), &table, &[]).await;
        assert_eq!(scanned.map(|rows| rows.len()).map_err(|error| error.state()), expected);
        database.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn a_scan_of_many_tablets_a_file_leaves_the_hot_table_in_memory() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { cache_bytes: 60_000, file_rows: 4096, ..options_on(&Arc::default()) };
    let options = Options { store: StoreLocation::Default, ..options };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    let hot = create_keyed(&database).await;
    let large = create(&database, definition("large", &[], &[ID], &[PartitionBy::Column(GROUP)])).await;
    insert(&database, &hot, 0..200).await.unwrap();
    insert(&database, &large, 0..4096 * 24).await.unwrap();
    for table in [&hot, &hot, &large] {
        all(&database.view(), table).await;
    }
    let [before] = &database.caches()[..] else { panic!("the default store has no disk tier") };
    assert!(before.missed_bytes > 3 * before.capacity_bytes, "{before:?}");
    assert_eq!(all(&database.view(), &hot).await, rows(0..200));
    assert_eq!(database.caches()[0].misses, before.misses);
}
