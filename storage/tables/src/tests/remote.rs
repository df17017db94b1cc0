//! A database on an object store: what cold reads cost, and moving to one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::{Disk, Fault, SimulatedDisk, SystemClock, simulate_seed};
use fulmar_state::Table;
use fulmar_types::{Result, SqlState, Value};
use object_store::memory::InMemory;
use object_store::throttle::{ThrottleConfig, ThrottledStore};
use tokio::time::{Instant, sleep};

use super::cluster::bucket::{Bucket, Trouble};
use super::{ALL, AMOUNT, ID, UNBOUNDED, all, create, create_keyed, definition, insert, rows, seek, small_options};
use crate::check::check_on;
use crate::files::move_store_on;
use crate::{Database, MoveReport, Options, Prefetch, SeekKey, StoreLocation, TabletScan};

const FOLDER: &str = "/data";
const ROUND_TRIP: Duration = Duration::from_millis(20);
const FILES: i64 = 70;
const FILE_ROWS: i64 = 30;

async fn open(disk: &SimulatedDisk, store: &StoreLocation) -> Result<Database> {
    let options =
        Options { store: store.clone(), cache_disk_bytes: 0, background: false, max_deltas: 1000, ..small_options() };
    Database::open_on(Path::new(FOLDER), Arc::new(disk.clone()), Arc::new(SystemClock), options).await
}

pub(super) fn on(bucket: &Bucket) -> StoreLocation {
    StoreLocation::objects(Arc::new(bucket.client()), "s3://bucket")
}

fn slow_store() -> StoreLocation {
    let config = ThrottleConfig { wait_get_per_call: ROUND_TRIP, ..ThrottleConfig::default() };
    StoreLocation::objects(Arc::new(ThrottledStore::new(InMemory::new(), config)), "s3://slow")
}

/// A table of [`FILES`] files, of which nothing is cached.
async fn cold(store: &StoreLocation) -> (Database, Vec<TabletScan>) {
    let database = open(&SimulatedDisk::default(), store).await.unwrap();
    let table = create(&database, definition("t", &[], &[], &[])).await;
    for file in 0..FILES {
        insert(&database, &table, file * FILE_ROWS..(file + 1) * FILE_ROWS).await.unwrap();
    }
    let tablets = database.view().scan(table.id, &[]).unwrap().tablets;
    assert_eq!(tablets.len() as i64, FILES);
    (database, tablets)
}

async fn read(prefetch: &Prefetch, tablets: &[TabletScan]) -> Result<Vec<Vec<Value>>> {
    let mut rows = Vec::new();
    for tablet in tablets {
        let (tablet, mut columns) = (prefetch.take(tablet, &ALL).await?, Vec::new());
        for position in ALL {
            columns.push(tablet.column(position).await?);
        }
        rows.extend(tablet.rows().map(|row| columns.iter().map(|column| column.get(row)).collect()));
    }
    Ok(rows)
}

#[test]
fn a_cold_scan_waits_for_a_few_round_trips() {
    simulate_seed(1, async {
        let (_database, tablets) = cold(&slow_store()).await;
        let start = Instant::now();
        assert_eq!(read(&Prefetch::over(&tablets).unwrap(), &tablets).await.unwrap(), rows(0..FILES * FILE_ROWS));
        assert!(start.elapsed() <= 9 * ROUND_TRIP, "{:?}", start.elapsed());
    });
}

#[test]
fn a_cold_file_costs_two_requests_and_a_warm_one_none() {
    simulate_seed(1, async {
        let bucket = Bucket::new(1);
        let (_database, tablets) = cold(&on(&bucket)).await;
        for expected in [2 * FILES as u64, 0] {
            let sent = bucket.requests().sent;
            let [one, other] = [(); 2].map(|()| Prefetch::over(&tablets).unwrap());
            futures::try_join!(read(&one, &tablets), read(&other, &tablets)).unwrap();
            assert_eq!(bucket.requests().sent - sent, expected);
        }
    });
}

#[test]
fn prefetch_keeps_to_its_budget_and_stops_with_its_reader() {
    simulate_seed(1, async {
        let (_database, tablets) = cold(&slow_store()).await;
        let loaded = || tablets.iter().filter(|tablet| tablet.file.open.is_cached(AMOUNT)).count();
        let bytes = tablets[1].file.open.stored_bytes(&ALL).await.unwrap() as u32;

        let narrow = Prefetch::within(3 * bytes, &tablets).unwrap();
        read(&narrow, &tablets[..1]).await.unwrap();
        sleep(100 * ROUND_TRIP).await;
        assert!((3..=5).contains(&loaded()), "{}", loaded());

        let none = Prefetch::within(1, &tablets[..50]).unwrap();
        assert_eq!(read(&none, &tablets[..50]).await.unwrap(), rows(0..50 * FILE_ROWS));

        let abandoned = Prefetch::over(&tablets[49..]).unwrap();
        read(&abandoned, &tablets[49..50]).await.unwrap();
        sleep(ROUND_TRIP / 2).await;
        drop(abandoned);
        sleep(100 * ROUND_TRIP).await;
        assert_eq!(loaded(), 50);
    });
}

#[test]
fn a_failed_prefetch_fails_its_reader_once() {
    simulate_seed(1, async {
        let bucket = Bucket::new(1);
        let (_database, tablets) = cold(&on(&bucket)).await;
        bucket.set_trouble(Trouble::STOPPED);
        let error = read(&Prefetch::over(&tablets).unwrap(), &tablets).await.unwrap_err();
        assert_eq!(error.state(), SqlState::IoError);
        bucket.set_trouble(Trouble::default());
        assert_eq!(read(&Prefetch::over(&tablets).unwrap(), &tablets).await.unwrap(), rows(0..FILES * FILE_ROWS));
    });
}

#[test]
fn a_folder_is_not_prefetched() {
    simulate_seed(1, async {
        let (_database, tablets) = cold(&StoreLocation::Default).await;
        assert!(Prefetch::over(&tablets).is_none());
    });
}

#[test]
fn a_cold_lookup_opens_overlapping_files_together() {
    simulate_seed(1, async {
        let database = open(&SimulatedDisk::default(), &slow_store()).await.unwrap();
        let table = create(&database, definition("t", &[], &[ID], &[])).await;
        for _ in 0..10 {
            insert(&database, &table, 0..FILE_ROWS).await.unwrap();
        }
        let (start, key) = (Instant::now(), SeekKey::Sorted { prefix: &[Value::Int(7)], range: UNBOUNDED });
        assert_eq!(seek(&database.view(), table.id, key).await, rows([7; 10]));
        assert!(start.elapsed() < 3 * ROUND_TRIP, "{:?}", start.elapsed());
    });
}

/// A stopped server with two files in its default store.
async fn stopped() -> (SimulatedDisk, Arc<Table>) {
    let disk = SimulatedDisk::default();
    let database = open(&disk, &StoreLocation::Default).await.unwrap();
    let table = create_keyed(&database).await;
    for file in 0..2 {
        insert(&database, &table, file * FILE_ROWS..(file + 1) * FILE_ROWS).await.unwrap();
    }
    database.shutdown().await.unwrap();
    (disk.after_kill(), table)
}

async fn relocate(disk: &SimulatedDisk, from: &StoreLocation, to: &StoreLocation) -> Result<MoveReport> {
    move_store_on(Path::new(FOLDER), Arc::new(disk.clone()), from, to).await
}

/// On a copy of the disk.
async fn serves(disk: &SimulatedDisk, store: &StoreLocation, table: &Table) -> Result<()> {
    let database = open(&disk.after_kill(), store).await?;
    assert_eq!(all(&database.view(), table).await, rows(0..2 * FILE_ROWS));
    database.shutdown().await
}

#[test]
fn a_store_moves_to_a_bucket_and_back() {
    simulate_seed(1, async {
        let ((disk, table), bucket) = (stopped().await, Bucket::new(1));
        let (local, remote) = (StoreLocation::Default, on(&bucket));
        let report = relocate(&disk, &local, &remote).await.unwrap();
        assert_eq!((report.files, report.copied), (2, 2));
        assert_eq!(relocate(&disk, &local, &remote).await.unwrap().copied, 0);
        serves(&disk, &remote, &table).await.unwrap();
        let check = |store| check_on(Path::new(FOLDER), Arc::new(disk.clone()), store);
        let checked = check(&remote).await.unwrap();
        assert_eq!((checked.files, checked.faults.len()), (2, 0));
        for error in [serves(&disk, &local, &table).await.unwrap_err(), check(&local).await.unwrap_err()] {
            assert!(error.message().contains("has been moved to \"s3://bucket\""), "{error}");
        }

        assert_eq!(relocate(&disk, &remote, &local).await.unwrap().copied, 0);
        serves(&disk, &local, &table).await.unwrap();
        assert!(serves(&disk, &remote, &table).await.is_err());
    });
}

#[test]
fn a_finished_move_that_is_run_again_copies_what_the_new_store_lacks() {
    simulate_seed(1, async {
        let ((disk, table), bucket) = (stopped().await, Bucket::new(1));
        let (local, remote) = (StoreLocation::Default, on(&bucket));
        relocate(&disk, &local, &remote).await.unwrap();
        let store = |location| crate::files::Store::open(Arc::new(disk.clone()), Path::new(FOLDER), location, 0);
        let file = store(&remote).list().await.unwrap().pop_first().unwrap();
        store(&remote).delete(file).await.unwrap();
        assert_eq!(relocate(&disk, &local, &remote).await.unwrap().copied, 1);
        serves(&disk, &remote, &table).await.unwrap();
        for location in [&local, &remote] {
            store(location).delete(file).await.unwrap();
        }
        assert!(relocate(&disk, &local, &remote).await.unwrap_err().message().contains("in neither store"));
    });
}

#[test]
fn a_move_that_loses_power_anywhere_is_finished_by_the_next() {
    simulate_seed(1, async {
        let (original, table) = stopped().await;
        let (from, to) = (StoreLocation::Default, StoreLocation::Folder("/other/store".into()));
        for changes in 0.. {
            let disk = original.after_kill();
            disk.fail_after(changes, Fault::Halt);
            let is_done = relocate(&disk, &from, &to).await.is_ok();
            for disk in [disk.after_power_loss(changes), disk.after_kill()] {
                let in_use = [serves(&disk, &from, &table).await.is_ok(), serves(&disk, &to, &table).await.is_ok()];
                assert!(in_use != [true, true] && (!is_done || in_use[1]), "after {changes} changes: {in_use:?}");
                relocate(&disk, &from, &to).await.unwrap();
                serves(&disk.after_power_loss(changes), &to, &table).await.unwrap();
            }
            if is_done {
                assert!(changes > 10);
                break;
            }
        }
    });
}

#[test]
fn a_move_is_refused_by_name_and_leaves_the_old_store_in_use() {
    simulate_seed(1, async {
        let ((disk, table), local) = (stopped().await, StoreLocation::Default);
        let (taken, empty) = (on(&Bucket::new(1)), on(&Bucket::new(2)));
        open(&SimulatedDisk::default(), &taken).await.unwrap().shutdown().await.unwrap();
        for (from, to, says) in [
            (&local, &taken, "belongs to cluster"),
            (&local, &StoreLocation::Folder("/data/files".into()), "is in use by this cluster"),
            (&empty, &local, "is not the store of cluster"),
        ] {
            let error = relocate(&disk, from, to).await.unwrap_err();
            assert!(error.message().contains(says), "{error}");
        }
        let running = open(&disk, &local).await.unwrap();
        assert_eq!(relocate(&disk, &local, &empty).await.unwrap_err().state(), SqlState::ObjectInUse);
        let path = running.shared.files.store.path(running.view().catalog().named_files().next().unwrap().id);
        running.shutdown().await.unwrap();

        let damaged = disk.after_kill();
        damaged.open(&path).unwrap().write_at(40, b"rot").unwrap();
        let error = relocate(&damaged, &local, &empty).await.unwrap_err();
        assert!(error.message().contains(&format!("{}\" is damaged", path.display())), "{error}");
        assert!(serves(&disk, &empty, &table).await.unwrap_err().message().contains("is incomplete"));
        serves(&disk, &local, &table).await.unwrap();
    });
}
