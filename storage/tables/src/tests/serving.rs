//! Lookups in a serving table never miss the cache.

use fulmar_raft::simulate_seed;
use fulmar_state::{Measure, Roles};

use super::cluster::{Cluster, cluster_options, until};
use super::*;
use crate::Chore;

const CACHE_BYTES: usize = 200_000;

fn options() -> Options {
    Options { cache_bytes: CACHE_BYTES, background: false, ..small_options() }
}

fn parameters(is_serving: bool) -> Vec<(String, String)> {
    vec![("serving".into(), is_serving.to_string())]
}

/// Its key is not its sort order, so a lookup needs every kind of piece.
fn served(name: &str) -> TableDefinition {
    TableDefinition { parameters: parameters(true), ..definition(name, &[ID], &[TIME], &[]) }
}

async fn set_serving(database: &Database, table: &Table, is_serving: bool) -> Arc<Table> {
    let mut transaction = database.begin();
    let table = transaction.alter_table(Table { parameters: parameters(is_serving), ..table.clone() }).unwrap();
    transaction.commit().await.unwrap();
    table
}

async fn upkeep(database: &Database, table: &Table, chore: Chore) {
    assert!(database.plan_upkeep(table.id, chore).await.unwrap().unwrap().commit().await.unwrap());
}

/// How often finding each of the first `count` rows, with its id, misses the cache.
async fn misses(database: &Database, table: &Table, count: i64) -> u64 {
    let (before, view) = (database.caches()[0].misses, database.view());
    for id in 0..count {
        assert_eq!(view.find(table.id, 0, &[Value::Int(id)]).await.unwrap().unwrap().1[..], row(id));
    }
    database.caches()[0].misses - before
}

async fn scan_a_large_table(database: &Database, name: &str) {
    let large = create(database, definition(name, &[], &[], &[])).await;
    insert(database, &large, 0..128 * 120).await.unwrap();
    let before = database.caches()[0].evictions;
    // Twice, so that its pieces look as hot as any.
    for _ in 0..2 {
        all(&database.view(), &large).await;
    }
    let cache = &database.caches()[0];
    assert!(cache.evictions > before && cache.used_bytes <= cache.capacity_bytes, "{cache:?}");
}

/// Also that nothing else is.
fn is_all_pinned(database: &Database, table: &Table) -> bool {
    let pinned = database.pinned().get(&table.id).copied().unwrap_or_default();
    pinned.files == database.view().state(table.id).unwrap().files.len() as u64
        && pinned.bytes == database.caches()[0].pinned_bytes
}

#[tokio::test]
async fn nothing_makes_a_lookup_miss() {
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), options()).await.unwrap();
    let table = create(&database, served("t")).await;
    let check = async |database: &Database, count, after: &str| {
        assert_eq!(misses(database, &table, count).await, 0, "after {after}");
        assert!(is_all_pinned(database, &table), "after {after}");
    };
    insert(&database, &table, 0..300).await.unwrap();
    check(&database, 300, "a load").await;
    insert(&database, &table, 300..310).await.unwrap();
    upkeep(&database, &table, Chore::Flush).await;
    check(&database, 310, "a flush").await;
    // An old view keeps its files, and not their pins.
    let old = database.view();
    upkeep(&database, &table, Chore::Tidy).await;
    check(&database, 310, "a merge").await;
    drop(old);
    scan_a_large_table(&database, "large").await;
    check(&database, 310, "a scan").await;

    let mut transaction = database.begin();
    let by_group = Table { sort_by: vec![GROUP], ..(*table).clone() };
    transaction.rewrite_table(by_group, None, &Style::default()).await.unwrap();
    transaction.commit().await.unwrap();
    check(&database, 310, "a rewrite").await;
    database.shutdown().await.unwrap();
    check(&Database::open_with(dir.path(), options()).await.unwrap(), 310, "a restart").await;
}

#[tokio::test]
async fn a_writer_pins_its_files_without_reading_them() {
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), options()).await.unwrap();
    let mut definition = TableDefinition { parameters: parameters(true), ..definition("t", &[], &[], &[]) };
    definition.columns[AMOUNT].measure = Some(Measure::Max);
    let table = create(&database, definition).await;
    insert(&database, &table, 0..100).await.unwrap();
    let mut transaction = database.begin();
    write(&mut transaction, &table, &rows(50..150)).await.unwrap();
    transaction.commit().await.unwrap();
    insert(&database, &table, 150..155).await.unwrap();
    insert(&database, &table, 155..160).await.unwrap();
    let mut planned = Vec::new();
    for chore in [Chore::Tidy, Chore::Flush] {
        planned.extend(database.plan_upkeep(table.id, chore).await.unwrap());
    }
    let mut transaction = database.begin();
    write(&mut transaction, &table, &rows(100..200)).await.unwrap();

    files_on_disk(dir.path()).iter().for_each(|path| std::fs::write(path, "").unwrap());
    transaction.commit().await.unwrap();
    assert_eq!(planned.len(), 2);
    for chore in planned {
        assert!(chore.commit().await.unwrap());
    }
    let key = SeekKey::Sorted { prefix: &[], range: UNBOUNDED };
    assert_eq!(seek(&database.view(), table.id, key).await, rows(0..200));
    assert!(is_all_pinned(&database, &table));
}

#[tokio::test]
async fn pins_follow_the_parameter_and_go_with_their_files() {
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), options()).await.unwrap();
    let pinned_bytes = || database.caches()[0].pinned_bytes;
    let table = create_keyed(&database).await;
    insert(&database, &table, 0..300).await.unwrap();
    let table = set_serving(&database, &table, true).await;
    assert!(pinned_bytes() > 0 && is_all_pinned(&database, &table));
    assert_eq!(misses(&database, &table, 300).await, 0);

    let mut abandoned = database.begin();
    write(&mut abandoned, &table, &rows(300..400)).await.unwrap();
    assert!(!is_all_pinned(&database, &table));
    drop(abandoned);
    assert!(is_all_pinned(&database, &table));

    let _old = database.view();
    let table = set_serving(&database, &table, false).await;
    assert_eq!((pinned_bytes(), misses(&database, &table, 300).await), (0, 0));
    scan_a_large_table(&database, "large").await;
    let table = set_serving(&database, &table, true).await;
    let _old = database.view();
    let mut transaction = database.begin();
    transaction.drop_table(table.id).unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(pinned_bytes(), 0);
}

#[tokio::test]
async fn a_table_that_does_not_fit_is_pinned_in_part() {
    let dir = tempfile::tempdir().unwrap();
    let mut database = Database::open_with(dir.path(), options()).await.unwrap();
    let table = create(&database, served("t")).await;
    insert(&database, &table, 0..128 * 60).await.unwrap();
    for _ in 0..2 {
        assert_eq!(all(&database.view(), &table).await, rows(0..128 * 60));
        let (cache, pinned) = (&database.caches()[0], database.pinned()[&table.id]);
        assert!((CACHE_BYTES / 2..=CACHE_BYTES / 4 * 3).contains(&(pinned.bytes as usize)), "{pinned:?}");
        assert!(pinned.files < 60 && pinned.bytes == cache.pinned_bytes && cache.used_bytes <= cache.capacity_bytes);
        database.shutdown().await.unwrap();
        database = Database::open_with(dir.path(), options()).await.unwrap();
    }
}

#[tokio::test]
async fn a_damaged_file_stops_neither_the_start_nor_the_other_files() {
    let dir = tempfile::tempdir().unwrap();
    let database = Database::open_with(dir.path(), options()).await.unwrap();
    let table = create(&database, served("t")).await;
    insert(&database, &table, 0..300).await.unwrap();
    database.shutdown().await.unwrap();
    let path = files_on_disk(dir.path()).remove(0);
    let sound = std::fs::read(&path).unwrap();
    std::fs::write(&path, vec![0; sound.len()]).unwrap();
    let database = Database::open_with(dir.path(), Options { background: true, ..options() }).await.unwrap();
    assert_eq!(database.pinned()[&table.id].files, 2);
    std::fs::write(&path, sound).unwrap();
    eventually("the repaired file is pinned", || is_all_pinned(&database, &table)).await;
}

#[test]
fn other_roots_have_a_file_before_it_is_named() {
    simulate_seed(1, async {
        let roles = [Roles::ALL, Roles { data: false, ..Roles::ALL }, Roles { root: false, data: false, meta: true }];
        let cluster = Cluster::with_roles(&roles, Options { background: false, ..cluster_options() }).await;
        let [writer, other, voter] = [0, 1, 2].map(|machine| cluster.database(machine));
        // With no data server in the table's set, every root pins it.
        writer.node().move_to_set(writer.node().id(), "other").await.unwrap();
        let table = create(&writer, served("t")).await;
        let mut applied = other.node().changed();
        // Looks as soon as the other root has applied the entry.
        let mut misses_at_switch = async |count| {
            let epoch = other.node().catalog().files_epoch();
            applied.wait_for(|_| other.node().catalog().files_epoch() > epoch).await.map(drop).unwrap();
            let (before, view) = (other.caches()[0].misses, other.view());
            for id in 0..count {
                assert_eq!(seek(&view, table.id, SeekKey::Unique(0, &[Value::Int(id)])).await, [row(id)]);
            }
            let files = &view.committed(table.id).unwrap().layout.files;
            // A bulk file's row ids are made from the base that apply gives it.
            let made = files.iter().filter(|file| file.meta.row_ids != fulmar_state::RowIds::Stored).count();
            (other.caches()[0].misses - before).saturating_sub(made as u64)
        };
        other.catch_up(Duration::ZERO).await.unwrap();
        assert_eq!(tokio::join!(misses_at_switch(300), insert(&writer, &table, 0..300)).0, 0);
        insert(&writer, &table, 300..310).await.unwrap();
        assert_eq!(tokio::join!(misses_at_switch(310), upkeep(&writer, &table, Chore::Flush)).0, 0);
        assert_eq!(tokio::join!(misses_at_switch(310), upkeep(&writer, &table, Chore::Tidy)).0, 0);
        until("the old files are unpinned", || is_all_pinned(&other, &table)).await;

        cluster.isolate(&[1]);
        insert(&writer, &table, 310..500).await.unwrap();
        cluster.network.heal();
        let version = writer.view().catalog().version();
        until("it has caught up", || other.view().catalog().version() == version && is_all_pinned(&other, &table))
            .await;
        assert_eq!((misses(&other, &table, 500).await, voter.caches()[0].pinned_bytes), (0, 0));
    });
}
