//! Keys, OIDs and times when several roots commit.

use std::sync::atomic::AtomicBool;

use fulmar_raft::simulate_seed;
use fulmar_state::AsOf;
use fulmar_types::SqlState;
use futures::future::join_all;

use super::*;
use crate::tests::locks::state_of;
use crate::tests::{all, create_keyed, definition, insert, rows, write};

async fn catch_up(cluster: &Cluster) {
    for (_, database) in cluster.running() {
        database.catch_up(Duration::ZERO).await.unwrap();
    }
}

#[test]
fn of_three_roots_that_load_one_key_exactly_one_wins() {
    simulate_seed(1, async {
        let cluster = Cluster::start(3, cluster_options()).await;
        let table = create_keyed(&cluster.database(0)).await;
        catch_up(&cluster).await;
        let mut loads = Vec::new();
        for root in 0..3 {
            let (mut load, first) = (cluster.database(root).begin(), 1000 * (root as i64 + 1));
            write(&mut load, &table, &rows((first..first + 99).chain([7]))).await.unwrap();
            loads.push(load.commit());
        }
        let mut outcomes: Vec<_> = join_all(loads).await.into_iter().map(state_of).collect();
        outcomes.sort_by_key(Option::is_some);
        assert_eq!(outcomes, [None, Some(SqlState::UniqueViolation), Some(SqlState::UniqueViolation)]);
        catch_up(&cluster).await;
        assert_eq!(all(&cluster.database(1).view(), &table).await.len(), 100);
    });
}

/// The leader's clients always have a key within the load's span on its way, so every check comes too late.
#[test]
fn a_load_commits_while_other_roots_keep_inserting_among_its_keys() {
    simulate_seed(2, async {
        let cluster = Cluster::start(3, Options { flush_rows: 100_000, ..cluster_options() }).await;
        let table = create_keyed(&cluster.database(0)).await;
        catch_up(&cluster).await;
        let (next, has_loaded) = (AtomicI64::new(1), AtomicBool::new(false));
        let inserters = join_all([0, 0, 0, 0, 0, 0, 2, 2].map(async |root| {
            while !has_loaded.load(Relaxed) {
                let id = next.fetch_add(2, Relaxed);
                assert!(id < 2000, "the load starves");
                sleep(Duration::from_micros(salt() % 1000)).await;
                insert(&cluster.database(root), &table, [id]).await.unwrap();
            }
        }));
        let load = async {
            insert(&cluster.database(1), &table, (0..100).map(|id| id * 1000)).await.unwrap();
            has_loaded.store(true, Relaxed);
        };
        futures::join!(inserters, load);
        catch_up(&cluster).await;
        assert_eq!(all(&cluster.database(1).view(), &table).await.len() as i64, 100 + next.load(Relaxed) / 2);
    });
}

#[test]
fn a_root_that_dies_while_it_holds_keyed_commits_back_holds_them_no_longer() {
    simulate_seed(3, async {
        let mut cluster = Cluster::start(3, cluster_options()).await;
        let (leader, doomed) = (cluster.database(0), cluster.database(1));
        let table = create_keyed(&leader).await;
        let _shut = doomed.shared.locks.key_gate.shut(doomed.node()).await.unwrap();
        let mut inserting = std::pin::pin!(insert(&leader, &table, [1]));
        assert!(tokio::time::timeout(Duration::from_secs(10), &mut inserting).await.is_err());
        cluster.kill(1);
        tokio::time::timeout(Duration::from_secs(2), inserting).await.unwrap().unwrap();
    });
}

#[test]
fn no_two_roots_give_one_oid_even_if_one_began_alone() {
    simulate_seed(4, async {
        let mut cluster = Cluster::start(1, cluster_options()).await;
        let mut early = cluster.database(0).begin();
        let mut oids = vec![early.create_table(definition("early", &[], &[], &[])).unwrap().id];
        let second = cluster.add(Roles::ALL);
        cluster.restart(second).await;
        for root in [1, 0].repeat(10) {
            let transaction = cluster.database(root).begin();
            transaction.reserve_oids().await.unwrap();
            oids.extend((0..2000).map(|_| transaction.new_oid().unwrap()));
        }
        early.commit().await.unwrap();
        oids.sort();
        assert!(oids.is_sorted_by(|one, next| one < next));
    });
}

#[test]
fn a_time_names_one_version_though_the_next_writer_is_an_hour_behind() {
    simulate_seed(5, async {
        let cluster = Cluster::start(3, cluster_options()).await;
        cluster.machines[2].clock.set_offset(-3_600_000_000);
        let (reader, writer) = (cluster.database(1), cluster.database(2));
        let table = create_keyed(&cluster.database(0)).await;
        sleep(Duration::from_secs(1)).await;
        let time = reader.now();
        let version_then = async || {
            reader.settled_until(time).await.unwrap();
            reader.view().catalog().resolve_version(&AsOf::Time(time)).unwrap()
        };
        let version = version_then().await;
        insert(&writer, &table, [1]).await.unwrap();
        catch_up(&cluster).await;
        let position = reader.node().position();
        assert_eq!((version_then().await, reader.view().catalog().version()), (version, version + 1));
        assert_eq!(reader.node().position(), position);
    });
}
