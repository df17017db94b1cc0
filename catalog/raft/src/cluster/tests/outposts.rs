use fulmar_state::{old_copy, removed};

use super::*;
use crate::{Outpost, Service};

impl Cluster {
    async fn boot_outpost(&self, index: usize) -> Result<Outpost> {
        let Machine { tuning, disk, .. } = &self.machines[index];
        let outpost = Outpost::open(Path::new("/member"), Arc::new(disk.clone()), *tuning, self.setup(index)).await?;
        outpost.report().await.map(|()| outpost)
    }

    async fn add_outpost(&mut self) -> Outpost {
        let index = self.add("data");
        self.boot_outpost(index).await.unwrap()
    }
}

#[test]
fn heartbeats_write_nothing_and_find_each_new_leader_in_time() {
    simulate_seed(1, async {
        let mut cluster = Cluster::start(1, &[ALL; 3]).await;
        let mut outposts = Vec::new();
        for _ in 0..20 {
            outposts.push(cluster.add_outpost().await);
        }
        let position = cluster.node(0).position();
        sleep(Duration::from_secs(10)).await;
        assert_eq!(cluster.node(0).position(), position);

        cluster.isolate(0);
        let (nodes, alive) = ([cluster.node(1), cluster.node(2)], TUNING.timing.alive());
        for _ in 0..200 {
            sleep(Duration::from_millis(50)).await;
            let silence = |outpost: &Outpost| nodes.iter().find_map(|node| node.silence(outpost.id()));
            assert!(outposts.iter().filter_map(silence).all(|silence| silence < alive));
        }
        assert!(nodes.iter().any(|node| node.is_leader()) && outposts.iter().all(Outpost::can_serve));

        cluster.isolate(3);
        until("it is missed", || nodes.iter().any(|node| node.silence(outposts[0].id()) > Some(alive))).await;
        until("it knows", || !outposts[0].can_serve()).await;
    });
}

#[test]
fn its_lease_comes_back_and_ends_with_its_run() {
    simulate_seed(2, async {
        let mut cluster = Cluster::start(2, &[ALL]).await;
        let (outpost, leader) = (cluster.add_outpost().await, cluster.node(0));
        let id = outpost.id();
        let lease = || leader.catalog().lease_of(id).map(|(lease, _)| lease);
        let first = lease().unwrap();
        leader.propose(Entry::SetOnDuty { lease: first, on_duty: false }).await.unwrap();
        until("it is back on duty", || leader.catalog().is_up(id)).await;
        assert_eq!(lease(), Some(first));
        leader.propose(Entry::EndLease(first)).await.unwrap();
        until("it has another", || lease() > Some(first)).await;
        assert_eq!(leader.catalog().worker(fulmar_state::Duty::Housekeeping), None);

        // A copy of its folder starts elsewhere.
        let (copy, second) = (cluster.add("data"), lease());
        cluster.machines[copy].disk = cluster.machines[1].disk.after_kill();
        let successor = cluster.boot_outpost(copy).await.unwrap();
        assert!(successor.id() == id && lease() > second);
        assert_eq!(outpost.stopped().await, old_copy(id));
        successor.withdraw().await;
        sleep(Duration::from_secs(1)).await;
        assert_eq!(lease(), None);
    });
}

#[test]
fn it_is_replaced_removed_and_refused_as_others_are() {
    simulate_seed(3, async {
        let mut cluster = Cluster::start(3, &["root,meta"]).await;
        let (lost, dropped) = (cluster.add_outpost().await, cluster.add_outpost().await);
        let (leader, old) = (cluster.node(0), lost.id());
        drop(lost);
        cluster.machines[1].disk = SimulatedDisk::default();
        let new = cluster.boot_outpost(1).await.unwrap();
        let catalog = leader.catalog();
        assert!(catalog.cluster().has_removed(old) && catalog.lease_of(old).is_none());
        assert_eq!(catalog.cluster().member(new.id()).unwrap().seat, 0);

        leader.remove(dropped.id()).await.unwrap();
        assert_eq!(leader.catalog().leases().count(), 1);
        assert_eq!(dropped.stopped().await, removed());

        let later = cluster.add("data");
        cluster.machines[later].tuning.levels = (2, 3);
        assert_eq!(cluster.boot_outpost(later).await.err().unwrap().state(), SqlState::FeatureNotSupported);

        // The ids that they took do not keep replicas' ordinals apart.
        let root = cluster.add("root");
        cluster.boot(root).await.unwrap();
        assert_eq!(leader.catalog().cluster().member(NodeId(5)).unwrap().ordinal, 1);
    });
}

#[test]
fn it_is_not_up_while_the_leader_cannot_call_it() {
    simulate_seed(5, async {
        let mut cluster = Cluster::start(5, &[ALL]).await;
        let index = cluster.add("data");
        let mut setup = cluster.setup(index);
        setup.peering.as_mut().unwrap().advertise = "nowhere".into();
        let outpost = Outpost::open(Path::new("/member"), Arc::new(SimulatedDisk::default()), TUNING, setup).await;
        let outpost = outpost.unwrap();
        assert!(tokio::time::timeout(Duration::from_secs(10), outpost.report()).await.is_err());
        assert!(!cluster.node(0).catalog().is_up(outpost.id()));
    });
}

#[test]
fn any_two_members_can_ask_each_other() {
    simulate_seed(4, async {
        let mut cluster = Cluster::start(4, &[ALL, "root"]).await;
        let outposts = [cluster.add_outpost().await, cluster.add_outpost().await];
        cluster.node(1).catch_up(STRICT).await.unwrap();
        let all = [
            cluster.node(0).messenger(),
            cluster.node(1).messenger(),
            outposts[0].messenger(),
            outposts[1].messenger(),
        ];
        for node in &all {
            let id = node.id();
            node.answer(Service::Ids, move |from, (): ()| async move { Ok((from, id)) });
        }
        for from in &all {
            for to in &all {
                let answer = from.ask::<_, (NodeId, NodeId)>(to.id(), Service::Ids, &()).await;
                assert_eq!(answer, Ok((from.id(), to.id())));
            }
            let unknown = from.ask::<_, ()>(NodeId(9), Service::Ids, &()).await;
            assert_eq!(unknown.unwrap_err().state(), SqlState::ConnectionFailure);
        }
    });
}
