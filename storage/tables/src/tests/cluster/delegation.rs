//! Loads, flushes, merges and verification on data servers.

use std::collections::BTreeSet;

use fulmar_raft::simulate_seed;
use fulmar_state::{DEFAULT_SET, Duty, INGEST_SET};
use fulmar_types::SqlState;
use tokio::time::timeout;

use super::*;
use crate::WorkDone;
use crate::tests::upkeep::{add, counters, merged, numbers, state_of};
use crate::tests::*;

const SECOND: Duration = Duration::from_secs(1);
const NO_DATA: Roles = Roles { data: false, ..Roles::ALL };

/// One root without the data role, whose upkeep is done by hand, and a data server in each of `sets`.
async fn start(sets: &[&str]) -> (Cluster, Database) {
    start_with(&[NO_DATA], sets).await
}

async fn start_with(roles: &[Roles], sets: &[&str]) -> (Cluster, Database) {
    let options = Options { background: false, merge_files: 32, merge_threads: 1, ..cluster_options() };
    let mut cluster = Cluster::with_roles(roles, options).await;
    for set in sets {
        let server = cluster.add_server(set);
        cluster.restart_server(server).await;
    }
    sleep(SECOND).await;
    let root = cluster.database(0);
    (cluster, root)
}

fn work_of(database: &Database) -> WorkDone {
    database.depot().figures().work
}

/// Each chunk then spans all the keys, so that the files overlap.
fn scattered(count: i64) -> impl Iterator<Item = i64> {
    (0..count).map(move |place| place * 37 % count)
}

fn file_numbers(database: &Database, table: &Table) -> BTreeSet<u64> {
    state_of(database, table).files.iter().map(|file| file.id.number).collect()
}

async fn assert_tidy(cluster: &Cluster, root: &Database) {
    root.collect().await.unwrap();
    let named: BTreeSet<_> = root.view().catalog().named_files().map(|file| file.id.to_string()).collect();
    assert_eq!(cluster.bucket.files().await, named);
    assert_eq!(cluster.bucket.requests().rewritten_by_another, 0);
    assert!((0..cluster.servers.len()).all(|server| cluster.work_of(server).jobs == 0));
}

#[test]
fn the_ingest_set_shares_all_the_work_and_files_are_numbered_without_gaps() {
    simulate_seed(1, async {
        let (cluster, root) = start(&[DEFAULT_SET, INGEST_SET, INGEST_SET]).await;
        let table = create_keyed(&root).await;
        insert(&root, &table, scattered(1024)).await.unwrap();
        assert_eq!(file_numbers(&root, &table), (1..=8).collect());
        let mut transaction = root.begin();
        delete_where(&mut transaction, &table, |row| row[ID] < Value::Int(24)).await;
        transaction.commit().await.unwrap();
        root.vacuum(&[table.id]).await.unwrap();

        let numbers = file_numbers(&root, &table);
        assert_eq!(numbers, (9..9 + numbers.len() as u64).collect());
        assert_eq!(all(&root.view(), &table).await, rows(24..1024));
        sleep(SECOND).await;
        let [queries, one, other] = [0, 1, 2].map(|server| cluster.work_of(server));
        assert_eq!([work_of(&root), queries], [WorkDone::default(); 2]);
        assert_eq!((one.rows_encoded + other.rows_encoded, one.rows_merged + other.rows_merged), (1024, 1000));
        for work in [one, other] {
            assert!(work.rows_encoded >= 256 && work.rows_merged >= 400 && work.bytes_verified > 0, "{work:?}");
        }
        assert_tidy(&cluster, &root).await;
    });
}

#[test]
fn work_goes_to_the_tables_set_when_no_ingest_server_is_up_and_stays_when_none_is() {
    simulate_seed(2, async {
        let (mut cluster, root) = start(&[DEFAULT_SET, "hot", INGEST_SET]).await;
        let parameters = vec![("servers".into(), "hot".into())];
        let table = create(&root, TableDefinition { parameters, ..definition("t", &[], &[], &[]) }).await;
        insert(&root, &table, 0..100).await.unwrap();
        assert_eq!(cluster.work_of(2).rows_encoded, 100);
        cluster.kill_server(2);
        // The last chunk is too small to send.
        insert(&root, &table, 100..233).await.unwrap();
        assert_eq!((cluster.work_of(1).rows_encoded, work_of(&root).rows_encoded), (128, 5));
        cluster.kill_server(1);
        insert(&root, &table, 233..333).await.unwrap();
        assert_eq!((cluster.work_of(0), work_of(&root).rows_encoded), (WorkDone::default(), 105));
        assert_eq!(all(&root.view(), &table).await, rows(0..333));
    });
}

#[test]
fn roots_that_are_data_servers_do_their_own_work_until_one_is_set_apart() {
    simulate_seed(3, async {
        let (cluster, root) = start_with(&[Roles::ALL; 3], &[]).await;
        let table = create_keyed(&root).await;
        insert(&root, &table, 0..1024).await.unwrap();
        assert_eq!(work_of(&root).rows_encoded, 1024);

        let worker = |root: &Database| root.node().catalog().worker(Duty::Table(table.id)).unwrap().1;
        let mut others = (1..3).map(|machine| cluster.database(machine));
        let apart = others.find(|other| other.node().id() != worker(&root)).unwrap();
        root.node().move_to_set(apart.node().id(), INGEST_SET).await.unwrap();
        assert_eq!(worker(&root), apart.node().id());
        insert(&root, &table, 1024..2048).await.unwrap();
        assert_eq!([&root, &apart].map(|node| work_of(node).rows_encoded), [1024; 2]);
    });
}

#[test]
fn errors_are_those_of_a_root_that_does_the_work_itself() {
    let errors = |sets: &'static [&str]| {
        simulate_seed(4, async move {
            let (cluster, root) = start(sets).await;
            let (keyed, mut errors) = (create_keyed(&root).await, Vec::new());
            // Within a chunk, and between two.
            for (place, id) in [(200, 150), (200, 3)] {
                let ids = (0..256).rev().map(|other| if other == 255 - place { 255 - id } else { other });
                errors.push(insert(&root, &keyed, ids).await.unwrap_err());
            }
            // Only the merge of the copy's files brings the two rows together.
            let plain = create(&root, definition("plain", &[], &[], &[])).await;
            insert(&root, &plain, scattered(255).chain([0])).await.unwrap();
            let mut new = Table { keys: vec![UniqueKey::unique("plain_key", vec![ID])], ..(*plain).clone() };
            new.settle();
            errors.push(root.begin().rewrite_table(new, None, &Style::default()).await.unwrap_err());
            assert_eq!(work_of(&root) == WorkDone::default(), !sets.is_empty());
            sleep(SECOND).await;
            assert_tidy(&cluster, &root).await;
            errors
        })
    };
    let there = errors(&[INGEST_SET]);
    assert_eq!(there, errors(&[]));
    assert!(there.iter().all(|error| error.state() == SqlState::UniqueViolation));
    assert!(there[..2].iter().all(|error| error.fields().context.as_deref() == Some("row 200")), "{there:?}");
}

#[test]
fn a_serving_aggregate_table_is_written_elsewhere_and_pinned_before_its_commit() {
    simulate_seed(5, async {
        let (cluster, root) = start_with(&[Roles::ALL], &[INGEST_SET]).await;
        let parameters = vec![("serving".into(), "true".into())];
        let table = create(&root, TableDefinition { parameters, ..counters(60 * SECOND) }).await;
        // The sums are too large for their column until the last facts take them back.
        let (most, keys) = (i64::from(i32::MAX), || 0..30);
        let mut transaction = root.begin();
        write(&mut transaction, &table, &numbers(keys().chain(keys()).map(|key| [key, 0, most]))).await.unwrap();
        assert!(root.caches()[0].pinned_bytes > 0);
        transaction.commit().await.unwrap();
        for keys in [0..15, 15..30] {
            add(&root, &table, numbers(keys.map(|key| [key, 0, -most]))).await;
        }
        root.vacuum(&[table.id]).await.unwrap();
        assert_eq!(merged(&root.view(), &table).await, numbers(keys().map(|key| [key, 0, most])));
        let work = cluster.work_of(0);
        assert_eq!((work.rows_encoded, work.rows_merged, work_of(&root)), (90, 60, WorkDone::default()));
        assert_eq!(state_of(&root, &table).files.len(), 1);
    });
}

#[test]
fn a_server_may_die_or_stall_at_any_step() {
    simulate_seed(6, async {
        let (mut cluster, root) = start(&[INGEST_SET, DEFAULT_SET]).await;
        let work = async |root: &Database, name: String| {
            let table = create(root, definition(&name, &[ID], &[], &[])).await;
            insert(root, &table, scattered(256)).await.unwrap();
            root.vacuum(&[table.id]).await.unwrap();
            assert_eq!(all(&root.view(), &table).await, rows(0..256));
        };
        let began = Instant::now();
        work(&root, "unharmed".into()).await;
        let (steps, length) = (36, began.elapsed());

        let (address, network) = (cluster.servers[0].address.clone(), cluster.network.clone());
        for step in 0..steps {
            let harm = async {
                sleep(length * step / steps).await;
                if step % 3 == 0 {
                    cluster.kill_server(0);
                    return cluster.restart_server(0).await;
                }
                network.pause(&address);
                sleep(if step % 3 == 1 { 2 * SECOND } else { 6 * SECOND }).await;
                network.resume(&address);
            };
            tokio::join!(work(&root, format!("t{step}")), harm);
            sleep(if step % 3 == 0 { 6 * SECOND } else { 3 * SECOND }).await;
        }
        let spare = cluster.work_of(1);
        assert!(spare.rows_encoded > 0 && spare.rows_merged > 0 && spare.bytes_verified > 0, "{spare:?}");
        assert_eq!(work_of(&root), WorkDone::default());
        sleep(3 * cluster.options.lease_timeout).await;
        assert_tidy(&cluster, &root).await;
    });
}

#[test]
fn work_stops_and_leaves_no_file_when_its_asker_gives_up_or_dies() {
    simulate_seed(7, async {
        let (mut cluster, root) = start(&[INGEST_SET]).await;
        let table = create_keyed(&root).await;
        for millis in (2..40).step_by(3) {
            timeout(Duration::from_millis(millis), insert(&root, &table, 0..2000)).await.unwrap_err();
            sleep(SECOND).await;
            assert_eq!((cluster.work_of(0).jobs, cluster.bucket.requests().under_way), (0, 0));
            assert_tidy(&cluster, &root).await;
        }

        insert(&root, &table, scattered(2048)).await.unwrap();
        let loaded = cluster.bucket.files().await;
        let has_written = async {
            while cluster.bucket.files().await == loaded {
                sleep(Duration::from_millis(1)).await;
            }
        };
        let mut vacuum = Box::pin(root.vacuum(std::slice::from_ref(&table.id)));
        tokio::select! {
            _ = &mut vacuum => panic!("the merge wrote nothing"),
            () = has_written => {}
        }
        cluster.kill(0);
        assert_eq!(cluster.work_of(0).jobs, 1);
        sleep(6 * SECOND).await;
        assert_eq!((cluster.work_of(0).jobs, cluster.work_of(0).rows_merged), (0, 0));
        assert_eq!(cluster.bucket.files().await, loaded);
    });
}

#[test]
fn a_server_that_has_lost_the_store_is_passed_over() {
    simulate_seed(8, async {
        let (cluster, root) = start(&[INGEST_SET, DEFAULT_SET]).await;
        let table = create_keyed(&root).await;
        cluster.servers[0].store.kill();
        insert(&root, &table, 0..100).await.unwrap();
        assert_eq!([0, 1].map(|server| cluster.work_of(server).rows_encoded), [0, 100]);
        assert_eq!(file_numbers(&root, &table), [2].into());
    });
}
