use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::join_all;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::Weather;

async fn take_lease(node: &Node) {
    sleep(Duration::from_secs(1)).await;
    read(node).await.unwrap();
    assert!(node.is_current(STRICT));
}

#[test]
fn a_follower_reads_without_the_leader_until_somebody_writes() {
    simulate_seed(1, async {
        let cluster = Cluster::start(1, &[ALL, ALL, ALL, "root"]).await;
        let root = cluster.node(3);
        take_lease(&root).await;
        for _ in 0..300 {
            sleep(Duration::from_millis(10)).await;
            assert!(root.is_current(STRICT), "the lease is renewed in time");
        }
        assert_eq!(commit(&cluster.node(1)).await.unwrap(), 2);
        assert!(!root.is_current(STRICT));
        assert_eq!(read(&root).await.unwrap(), 2);
    });
}

#[test]
fn a_writer_waits_out_a_lease_that_it_cannot_take_back() {
    simulate_seed(2, async {
        let cluster = Cluster::start(2, &[ALL, ALL, ALL, "root"]).await;
        let root = cluster.node(3);
        take_lease(&root).await;
        cluster.isolate(3);
        assert_eq!(commit(&cluster.node(0)).await.unwrap(), 2);
        assert!(!root.is_current(STRICT));
        assert!(root.is_current(Duration::from_secs(3)));
        sleep(Duration::from_secs(3)).await;
        assert!(!root.is_current(Duration::from_secs(3)));
    });
}

#[test]
fn a_restarted_leader_honours_the_leases_of_its_last_run() {
    simulate_seed(3, async {
        let mut cluster = Cluster::start(3, &[ALL, "root"]).await;
        let root = cluster.node(1);
        take_lease(&root).await;
        cluster.isolate(1);
        cluster.kill(0);
        cluster.boot(0).await.unwrap();
        assert_eq!(commit(&cluster.node(0)).await.unwrap(), 2);
        assert!(!root.is_current(STRICT));
    });
}

#[test]
fn readers_that_come_together_share_a_round_trip() {
    simulate_seed(4, async {
        let cluster = Cluster::start(4, &[ALL; 3]).await;
        let (follower, before) = (cluster.node(1), cluster.network.traffic().sent);
        assert!(join_all((0..500).map(|_| read(&follower))).await.into_iter().all(|version| version == Ok(1)));
        assert!(cluster.network.traffic().sent - before < 30);
    });
}

#[test]
fn no_read_is_older_than_what_anyone_has_seen() {
    for seed in 0..2 {
        simulate_seed(seed, async {
            let cluster = Cluster::start(seed, &[ALL, ALL, ALL, "root"]).await;
            let delay = Duration::from_millis(1)..=Duration::from_millis(30);
            cluster.network.set_weather(Weather { delay, drop_percent: 2, duplicate_percent: 5, ..Weather::default() });
            let (seen, reads) = (Arc::new(AtomicU64::new(1)), Arc::new(AtomicU64::new(0)));
            for node in (0..4).map(|index| cluster.node(index)) {
                let (seen, reads) = (Arc::clone(&seen), Arc::clone(&reads));
                tokio::spawn(async move {
                    loop {
                        let before = seen.load(SeqCst);
                        if let Ok(version) = read(&node).await {
                            assert!(version >= before, "seed {seed}: node {} read {version} after {before}", node.id());
                            seen.fetch_max(version, SeqCst);
                            reads.fetch_add(1, SeqCst);
                        }
                        sleep(Duration::from_millis(5)).await;
                    }
                });
            }
            let mut random = SmallRng::seed_from_u64(seed);
            for _ in 0..30 {
                let node = cluster.node(random.random_range(0..4));
                match random.random_range(0..10) {
                    0 => cluster.isolate(random.random_range(0..4)),
                    1 | 2 => cluster.network.heal(),
                    3 | 4 => drop(node.make_leader(NodeId(random.random_range(1..=3))).await),
                    _ => {}
                }
                drop(commit(&node).await.map(|version| seen.fetch_max(version, SeqCst)));
                sleep(Duration::from_millis(random.random_range(0..600))).await;
            }
            assert!(seen.load(SeqCst) > 8 && reads.load(SeqCst) > 1000, "seed {seed}");
        });
    }
}
