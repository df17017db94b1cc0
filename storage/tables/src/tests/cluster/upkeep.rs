//! Leases, duties and the deletion of files, across nodes.

use std::collections::BTreeSet;

use fulmar_raft::simulate_seed;
use fulmar_state::{Duty, LeaseId};
use fulmar_types::SqlState;

use super::*;
use crate::tests::upkeep::{add, counters, merged, numbers, state_of};
use crate::tests::*;
use crate::{Chore, TableLock, Wait};

const LEADER: usize = 0;
const ROOT: usize = 1;
const WORKER: usize = 2;
const SECOND: Duration = Duration::from_secs(1);

/// Only [`WORKER`] has the data role.
async fn start(options: Options) -> (Cluster, [Database; 3]) {
    let root = Roles { data: false, ..Roles::ALL };
    let cluster = Cluster::with_roles(&[root, root, Roles::ALL], options).await;
    sleep(SECOND).await;
    let databases = [LEADER, ROOT, WORKER].map(|machine| cluster.database(machine));
    (cluster, databases)
}

fn by_hand() -> Options {
    Options { background: false, ..cluster_options() }
}

fn short_leases() -> Options {
    Options { lease_timeout: 3 * SECOND, ..cluster_options() }
}

fn lease_of(database: &Database) -> LeaseId {
    database.shared.files.lease()
}

async fn current(database: &Database) -> View {
    database.node().catch_up(Duration::ZERO).await.unwrap();
    database.view()
}

async fn named(database: &Database) -> BTreeSet<String> {
    current(database).await.catalog().named_files().map(|file| file.id.to_string()).collect()
}

async fn drop_table(database: &Database, table: &Table) {
    current(database).await;
    let mut transaction = database.begin();
    transaction.drop_table(table.id).unwrap();
    transaction.commit().await.unwrap();
}

/// Both stay in touch with the leader.
fn part_root_from_worker(cluster: &Cluster) {
    let [root, worker] = [ROOT, WORKER].map(|machine| cluster.machines[machine].address.as_str());
    cluster.network.cut(root, worker);
    cluster.network.cut(worker, root);
}

#[test]
fn the_data_node_does_the_upkeep_and_an_idle_cluster_writes_nothing() {
    simulate_seed(1, async {
        let (cluster, [leader, root, worker]) = start(cluster_options()).await;
        let table = create_keyed(&root).await;
        for first in (0..600).step_by(20) {
            insert(&root, &table, first..first + 20).await.unwrap();
        }
        sleep(3 * SECOND).await;
        let state = state_of(&leader, &table);
        assert!(state.fresh.len() < 40 && state.files.iter().all(|file| file.id.lease == lease_of(&worker)));
        assert_eq!(all(&leader.view(), &table).await, rows(0..600));
        assert_eq!(cluster.bucket.files().await, named(&leader).await);

        let before = leader.node().position();
        sleep(cluster.options.lease_timeout + SECOND).await;
        assert_eq!(leader.node().position(), before);
    });
}

#[test]
fn a_silent_worker_loses_its_duty_and_then_its_lease_and_comes_back() {
    simulate_seed(2, async {
        let (cluster, [leader, root, worker]) = start(by_hand()).await;
        let (table, first_lease) = (create_keyed(&worker).await, lease_of(&worker));
        insert(&worker, &table, 0..10).await.unwrap();
        let duty = Duty::Table(table.id);
        let flush = async |database: &Database| database.plan_upkeep(table.id, Chore::Flush).await.unwrap().unwrap();
        current(&root).await;
        assert!(!flush(&root).await.commit().await.unwrap());
        let stale = flush(&worker).await;

        cluster.isolate(&[WORKER]);
        sleep(4 * SECOND).await;
        assert!(leader.shared.has_duty(duty) != root.shared.has_duty(duty));
        assert!(leader.node().catalog().lease(first_lease).is_some());
        cluster.network.heal();
        until("the duty is back", || !leader.shared.has_duty(duty) && !root.shared.has_duty(duty)).await;
        assert_eq!(lease_of(&worker), first_lease);

        cluster.isolate(&[WORKER]);
        until("the lease ends", || leader.node().catalog().lease(first_lease).is_none()).await;
        cluster.network.heal();
        until("it works again", || lease_of(&worker) != first_lease && worker.shared.has_duty(duty)).await;
        assert!(!stale.commit().await.unwrap());
        assert!(flush(&worker).await.commit().await.unwrap());
        assert_eq!(all(&current(&root).await, &table).await, rows(0..10));
    });
}

#[test]
fn no_file_is_deleted_under_a_view_on_another_node() {
    simulate_seed(3, async {
        let (cluster, [leader, root, _]) = start(cluster_options()).await;
        let table = create_keyed(&leader).await;
        insert(&leader, &table, 0..300).await.unwrap();
        let (view, files) = (current(&root).await, cluster.bucket.files().await);
        drop_table(&leader, &table).await;
        sleep(2 * SECOND).await;
        // An absence that is shorter than the lease changes nothing.
        cluster.isolate(&[ROOT]);
        sleep(4 * SECOND).await;
        cluster.network.heal();
        sleep(8 * SECOND).await;
        assert_eq!(cluster.bucket.files().await, files);
        assert_eq!(all(&view, &table).await, rows(0..300));

        drop(view);
        sleep(2 * SECOND).await;
        assert_eq!(cluster.bucket.files().await, BTreeSet::new());
    });
}

#[test]
fn a_reader_that_has_lost_its_lease_is_told_that_its_snapshot_is_too_old() {
    simulate_seed(4, async {
        let (cluster, [leader, root, _]) = start(short_leases()).await;
        let table = create_keyed(&leader).await;
        insert(&leader, &table, 0..300).await.unwrap();
        let view = current(&root).await;
        cluster.isolate(&[ROOT]);
        drop_table(&leader, &table).await;
        sleep(5 * SECOND).await;
        assert_eq!(cluster.bucket.files().await, BTreeSet::new());
        assert_eq!(scan(&view, &table, &[]).await.unwrap_err().state(), SqlState::SnapshotTooOld);
        cluster.network.heal();
        until("it is back", || root.node().can_serve()).await;
        assert_eq!(scan(&view, &table, &[]).await.unwrap_err().state(), SqlState::SnapshotTooOld);
    });
}

#[test]
fn a_dead_nodes_orphans_go_and_another_nodes_uncommitted_files_stay() {
    simulate_seed(5, async {
        let (mut cluster, [leader, root, worker]) = start(short_leases()).await;
        let table = create(&leader, definition("t", &[], &[], &[])).await;
        current(&root).await;
        let (mut doomed, mut slow) = (root.begin(), leader.begin());
        write(&mut slow, &table, &rows(0..200)).await.unwrap();
        let kept = cluster.bucket.files().await;
        write(&mut doomed, &table, &rows(200..400)).await.unwrap();
        cluster.kill(ROOT);
        sleep(5 * SECOND).await;
        assert_eq!(cluster.bucket.files().await, kept);

        // An upload of the dead node that was still on its way.
        let store = &worker.shared.files.store;
        store.put(root.shared.files.new_id(), "late".into()).await.unwrap();
        sleep(9 * SECOND).await;
        assert_eq!(cluster.bucket.files().await, kept);

        cluster.restart(ROOT).await;
        slow.commit().await.unwrap();
        assert_eq!(all(&current(&cluster.database(ROOT)).await, &table).await, rows(0..200));
    });
}

#[test]
fn the_files_of_a_commit_in_doubt_stay_until_its_outcome_is_known() {
    simulate_seed(6, async {
        let options = Options { lease_timeout: 600 * SECOND, ..cluster_options() };
        let (cluster, [leader, root, _]) = start(options).await;
        let table = create(&root, definition("t", &[], &[], &[])).await;
        let mut transaction = root.begin();
        write(&mut transaction, &table, &rows(0..200)).await.unwrap();
        let files = cluster.bucket.files().await;
        let held =
            Arc::downgrade(&transaction.view().parts(table.id).unwrap()[1].unwrap().layout.files.to_vec()[0].open);
        cluster.network.cut(&cluster.machines[LEADER].address, &cluster.machines[ROOT].address);
        assert_eq!(transaction.commit().await.unwrap_err().state(), SqlState::TransactionResolutionUnknown);
        sleep(2 * SECOND).await;
        assert!(held.upgrade().is_some());
        cluster.network.heal();
        until("the doubt ends", || held.upgrade().is_none()).await;
        sleep(SECOND).await;
        assert_eq!(cluster.bucket.files().await, files);
        assert_eq!(all(&current(&leader).await, &table).await, rows(0..200));
        drop_table(&leader, &table).await;
        sleep(2 * SECOND).await;
        assert_eq!(cluster.bucket.files().await, BTreeSet::new());
    });
}

#[test]
fn vacuum_and_back_pressure_reach_the_worker_and_outlast_it() {
    simulate_seed(7, async {
        let (mut cluster, [_, root, worker]) = start(by_hand()).await;
        let table = create_keyed(&root).await;
        let load = async |ids: std::ops::Range<i64>| {
            for first in ids.step_by(20) {
                insert(&root, &table, first..first + 20).await.unwrap();
                assert!(state_of(&root, &table).fresh.len() <= 140);
            }
        };
        load(0..300).await;
        root.vacuum(&[table.id]).await.unwrap();
        let state = state_of(&root, &table);
        assert!(state.fresh.is_empty() && state.files.iter().all(|file| file.id.lease == lease_of(&worker)));

        cluster.kill(WORKER);
        let killed_at = Instant::now();
        load(300..600).await;
        assert!(killed_at.elapsed() < 5 * SECOND, "{:?}", killed_at.elapsed());
        assert_eq!(all(&root.view(), &table).await, rows(0..600));
    });
}

#[test]
fn a_vacuum_that_cannot_reach_the_worker_says_why() {
    simulate_seed(8, async {
        let (cluster, [_, root, _]) = start(short_leases()).await;
        let table = create_keyed(&root).await;
        part_root_from_worker(&cluster);
        let error = root.vacuum(&[table.id]).await.unwrap_err();
        assert_eq!(error.state(), SqlState::ConnectionFailure, "{error}");
        cluster.isolate(&[ROOT]);
        assert_eq!(root.vacuum(&[table.id]).await.unwrap_err().state(), SqlState::CannotConnectNow);
    });
}

#[test]
fn a_barrier_holds_at_the_worker_until_it_is_lowered_or_its_node_dies() {
    simulate_seed(9, async {
        let (mut cluster, [leader, root, _]) = start(by_hand()).await;
        let table = create(&root, counters(Duration::ZERO)).await;
        let files_after_vacuum = async |database: &Database| {
            database.vacuum(&[table.id]).await.unwrap();
            state_of(database, &table).files.len()
        };
        add(&root, &table, numbers([[1, 1, 1], [2, 1, 1]])).await;
        let (mut deleter, old_view) = (root.begin(), root.view());
        deleter.delete_keys(&old_view, &table, numbers([[1, 1]])).await.unwrap();
        sleep(7 * SECOND).await;
        add(&leader, &table, numbers([[1, 1, 100], [2, 1, 100]])).await;
        assert_eq!(files_after_vacuum(&leader).await, 2);
        deleter.commit().await.unwrap();
        assert_eq!(files_after_vacuum(&root).await, 1);
        assert_eq!(merged(&root.view(), &table).await, numbers([[1, 1, 100], [2, 1, 101]]));
        let refusal = root.begin().delete_keys(&old_view, &table, Vec::new()).await.unwrap_err();
        assert_eq!(refusal.state(), SqlState::SerializationFailure);

        let mut doomed = root.begin();
        doomed.delete_keys(&root.view(), &table, Vec::new()).await.unwrap();
        add(&leader, &table, numbers([[1, 1, 1], [2, 1, 1]])).await;
        cluster.kill(ROOT);
        assert_eq!(files_after_vacuum(&leader).await, 2);
        sleep(7 * SECOND).await;
        assert_eq!(files_after_vacuum(&leader).await, 1);
    });
}

#[test]
fn a_rewrite_counts_no_fact_twice_when_the_worker_has_missed_its_barrier() {
    simulate_seed(10, async {
        let (cluster, [leader, root, worker]) = start(by_hand()).await;
        let old = create(&leader, counters(Duration::ZERO)).await;
        add(&leader, &old, numbers([[1, 1, 1]])).await;
        let reader = leader.begin();
        reader.lock_table(&old, TableLock::AccessShare, Wait::Wait).await.unwrap();
        current(&root).await;
        part_root_from_worker(&cluster);

        let rewrite = async {
            let mut new = Table { sort_by: vec![1, 0], ..(*old).clone() };
            new.settle();
            let mut transaction = root.begin();
            transaction.rewrite_table(new, None, &Style::default()).await.unwrap();
            transaction.commit().await.unwrap();
        };
        let meanwhile = async {
            sleep(4 * SECOND).await;
            add(&worker, &old, numbers([[1, 1, 10]])).await;
            worker.vacuum(&[old.id]).await.unwrap();
            assert_eq!(state_of(&worker, &old).stored_rows(), 1);
            drop(reader);
        };
        tokio::join!(rewrite, meanwhile);
        assert_eq!(merged(&root.view(), &state_of(&root, &old).table).await, numbers([[1, 1, 11]]));
    });
}

#[test]
fn a_worker_that_loses_the_store_gives_up_its_duties_until_it_is_back() {
    simulate_seed(11, async {
        let (cluster, [leader, root, worker]) = start(cluster_options()).await;
        let table = create_keyed(&root).await;
        let duty_of = |database: &Database| database.shared.has_duty(Duty::Table(table.id));
        cluster.machines[WORKER].store.kill();
        for first in (0..60).step_by(20) {
            insert(&root, &table, first..first + 20).await.unwrap();
        }
        until("another node has flushed", || !state_of(&leader, &table).files.is_empty()).await;
        assert!(!duty_of(&worker));
        cluster.machines[WORKER].store.revive();
        until("the worker is back", || duty_of(&worker)).await;
        assert_eq!(all(&current(&leader).await, &table).await, rows(0..60));
    });
}

#[test]
fn a_node_that_is_left_running_commits_no_file_to_a_store_that_has_moved() {
    simulate_seed(12, async {
        let (mut cluster, [leader, root, worker]) = start(by_hand()).await;
        let table = create_keyed(&leader).await;
        drop((root, worker));
        cluster.kill(ROOT);
        let (from, to) = (super::super::remote::on(&cluster.bucket), crate::StoreLocation::Folder("/new".into()));
        let disk = std::sync::Arc::new(cluster.machines[ROOT].disk.clone());
        crate::files::move_store_on(std::path::Path::new(FOLDER), disk, &from, &to).await.unwrap();
        let error = insert(&leader, &table, 0..500).await.unwrap_err();
        assert!(error.message().contains("has been moved"), "{error}");
    });
}
