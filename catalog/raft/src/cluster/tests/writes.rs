use futures::future::join_all;

use super::*;
use crate::{Fault, Weather};

#[test]
fn commits_apply_once_through_lost_and_repeated_messages_and_a_lost_leader() {
    for seed in 0..2 {
        simulate_seed(seed, async {
            let mut cluster = Cluster::start(seed, &[ALL, ALL, ALL, "root"]).await;
            cluster.network.set_weather(Weather { drop_percent: 5, duplicate_percent: 20, ..Weather::default() });
            let writers: Vec<_> = (1..7).map(|writer| cluster.node(1 + writer % 3)).collect();
            let writers = join_all(writers.into_iter().map(|node| {
                tokio::spawn(async move {
                    let mut versions = Vec::new();
                    for _ in 0..15 {
                        versions.push(commit(&node).await.unwrap());
                    }
                    versions
                })
            }));
            until("some are in", || cluster.node(0).catalog().version() > 20).await;
            cluster.kill(0);
            let mut versions: Vec<u64> = writers.await.into_iter().flat_map(Result::unwrap).collect();
            versions.sort_unstable();
            assert_eq!(versions, (2..92).collect::<Vec<_>>(), "seed {seed}");
            assert_eq!(read(&cluster.node(3)).await.unwrap(), 91);
        });
    }
}

#[test]
fn writes_resume_within_five_seconds_of_losing_the_leader_and_at_once_if_it_stops_cleanly() {
    for seed in 0..6 {
        simulate_seed(seed, async {
            let mut cluster = Cluster::start(seed, &[ALL; 3]).await;
            let is_clean = seed % 2 == 0;
            let began = Instant::now();
            if is_clean {
                cluster.node(0).shutdown().await.unwrap();
            }
            cluster.kill(0);
            assert_eq!(commit(&cluster.node(1)).await.unwrap(), 2);
            let limit = Duration::from_millis(if is_clean { 800 } else { 5000 });
            assert!(began.elapsed() < limit, "seed {seed}: {:?}", began.elapsed());
        });
    }
}

#[test]
fn a_minority_says_whether_the_outcome_is_known_and_a_fence_settles_it() {
    simulate_seed(1, async {
        let cluster = Cluster::start(1, &[ALL; 3]).await;
        let (old, began) = (cluster.node(0), Instant::now());
        cluster.isolate(0);
        assert_eq!(commit(&old).await.unwrap_err().state(), SqlState::TransactionResolutionUnknown);
        assert!(began.elapsed() < Duration::from_secs(8));
        assert!(!old.can_serve());
        let began = Instant::now();
        assert_eq!(commit(&old).await.unwrap_err().state(), SqlState::CannotConnectNow);
        assert_eq!(read(&old).await.unwrap_err().state(), SqlState::CannotConnectNow);
        assert!(began.elapsed() < Duration::from_secs(1));
        assert_eq!(commit(&cluster.node(1)).await.unwrap(), 2);

        cluster.network.heal();
        until("it is back", || old.can_serve()).await;
        old.fence().await.unwrap();
        assert_eq!(read(&old).await.unwrap(), 2);
    });
}

#[test]
fn a_proposer_that_is_sent_a_snapshot_learns_its_outcome_from_it() {
    simulate_seed(2, async {
        let cluster = Cluster::start(2, &[ALL, "root"]).await;
        let (leader, root) = (cluster.node(0), cluster.node(1));
        assert_eq!(read(&root).await.unwrap(), 1);
        sleep(Duration::from_secs(1)).await;
        cluster.network.cut("node-0", "node-1");
        let proposer = Arc::clone(&root);
        let committing = tokio::spawn(async move { commit(&proposer).await });
        until("the leader has it", || leader.catalog().version() == 2).await;
        leader.snapshot().await.unwrap();
        cluster.network.heal();
        assert_eq!(committing.await.unwrap().unwrap(), 2);
        assert!(root.log_size().snapshot_bytes > 0);
        assert_eq!(commit(&root).await.unwrap(), 3);
    });
}

#[test]
fn a_leader_that_is_heard_but_has_no_majority_lets_the_others_elect() {
    simulate_seed(3, async {
        let mut cluster = Cluster::start(3, &[ALL; 5]).await;
        cluster.kill(4);
        for other in ["node-2", "node-3"] {
            cluster.network.cut("node-0", other);
            cluster.network.cut(other, "node-0");
        }
        let node = cluster.node(2);
        until("another leads", || node.leader().is_some_and(|leader| leader.node != NodeId(1))).await;
        assert_eq!(commit(&node).await.unwrap(), 2);
    });
}

#[test]
fn a_leader_whose_disk_fills_under_a_commit_does_not_call_it_refused() {
    simulate_seed(4, async {
        let cluster = Cluster::start(4, &[ALL; 3]).await;
        cluster.machines[0].disk.fail_after(0, Fault::Full);
        assert_eq!(commit(&cluster.node(1)).await.unwrap(), 2);
        assert_eq!(cluster.node(0).stopped().await.state(), SqlState::DiskFull);
    });
}
