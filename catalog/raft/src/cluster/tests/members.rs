use super::*;

#[test]
fn roles_decide_who_votes_and_can_change_at_run_time() {
    simulate_seed(1, async {
        let mut cluster = Cluster::start(1, &["meta", "root", "meta,data", "root,data"]).await;
        assert_eq!(cluster.voters(1).await, [1, 3]);
        let root = cluster.node(1);
        root.set_roles(NodeId(2), "root,meta".parse().unwrap()).await.unwrap();
        // The leader gives up its own vote.
        root.set_roles(NodeId(1), "root".parse().unwrap()).await.unwrap();
        assert_eq!(cluster.voters(1).await, [2, 3]);
        assert_eq!(commit(&cluster.node(0)).await.unwrap(), 2);

        // The same flags do not undo that, and other flags do.
        cluster.kill(0);
        cluster.boot(0).await.unwrap();
        assert_eq!(cluster.voters(0).await, [2, 3]);
        cluster.kill(0);
        cluster.machines[0].roles = ALL;
        cluster.boot(0).await.unwrap();
        assert_eq!(cluster.voters(0).await, [1, 2, 3]);
        assert!(root.make_leader(NodeId(4)).await.unwrap_err().to_string().contains("it does not vote"));
    });
}

#[test]
fn a_removed_node_learns_of_it_and_the_last_one_is_a_single_server_again() {
    simulate_seed(2, async {
        let mut cluster = Cluster::start(2, &[ALL; 3]).await;
        cluster.node(0).remove(NodeId(1)).await.unwrap();
        assert_eq!(cluster.node(0).stopped().await, fulmar_state::removed());
        cluster.kill(0);
        assert_eq!(cluster.boot(0).await.unwrap_err(), fulmar_state::removed());

        let alone = |cluster: &Cluster| {
            let setup = Setup { store_owner: cluster.id, ..Setup::default() };
            Node::open_in(Path::new("/log"), Arc::new(cluster.machines[1].disk.after_kill()), TUNING, setup)
        };
        assert!(alone(&cluster).await.err().unwrap().to_string().contains("belongs to a cluster of several"));
        let survivor = cluster.node(1);
        survivor.remove(NodeId(3)).await.unwrap();
        assert!(survivor.is_alone());
        assert!(survivor.remove(NodeId(2)).await.unwrap_err().to_string().contains("at least one node with the meta"));
        assert_eq!(commit(&alone(&cluster).await.unwrap()).await.unwrap(), 2);
    });
}

#[test]
fn a_removal_that_would_lose_the_majority_is_refused() {
    simulate_seed(3, async {
        let mut cluster = Cluster::start(3, &[ALL; 3]).await;
        cluster.kill(2);
        sleep(Duration::from_secs(3)).await;
        let error = cluster.node(0).remove(NodeId(2)).await.unwrap_err();
        assert!(error.to_string().contains("2 metadata servers with only 1 up"), "{error}");
        cluster.node(1).remove(NodeId(3)).await.unwrap();
        assert_eq!(cluster.voters(0).await, [1, 2]);
    });
}

#[test]
fn an_empty_folder_replaces_the_node_at_its_address_and_a_node_may_move() {
    simulate_seed(4, async {
        let mut cluster = Cluster::start(4, &[ALL; 3]).await;
        assert_eq!(commit(&cluster.node(0)).await.unwrap(), 2);
        for index in 1..3 {
            cluster.node(index).snapshot().await.unwrap();
        }
        cluster.kill(0);
        cluster.machines[0].disk = SimulatedDisk::default();
        cluster.boot(0).await.unwrap();
        let new = cluster.node(0);
        assert_eq!((new.id(), new.catalog().version()), (NodeId(4), 2));
        until("the old one is forgotten", || new.catalog().cluster().has_removed(NodeId(1))).await;
        assert_eq!(cluster.voters(0).await, [2, 3, 4]);

        cluster.kill(2);
        cluster.machines[2].address = "elsewhere".into();
        cluster.boot(2).await.unwrap();
        cluster.kill(1);
        assert_eq!(commit(&cluster.node(2)).await.unwrap(), 3);

        // Even when there is no majority without it, and it is behind.
        cluster.node(0).make_leader(NodeId(4)).await.unwrap();
        cluster.kill(2);
        commit(&cluster.node(0)).await.unwrap_err();
        cluster.machines[2].address = "further".into();
        tokio::time::timeout(Duration::from_secs(30), cluster.boot(2)).await.unwrap().unwrap();
        assert!(commit(&cluster.node(2)).await.is_ok());
    });
}

#[test]
fn strangers_and_old_copies_are_refused_by_name() {
    simulate_seed(5, async {
        let mut cluster = Cluster::start(5, &[ALL; 3]).await;
        let (own, stranger) = (cluster.id.replace(ClusterId(7)), cluster.add("root"));
        assert!(cluster.boot(stranger).await.unwrap_err().to_string().contains("belongs to another cluster"));
        cluster.kill(2);
        assert!(cluster.boot(2).await.unwrap_err().to_string().contains("store belongs to cluster 0000000000000007"));
        cluster.id = own;

        let copy = cluster.machines[2].disk.after_kill();
        cluster.boot(2).await.unwrap();
        commit(&cluster.node(2)).await.unwrap();
        cluster.kill(2);
        cluster.machines[2].disk = copy;
        assert!(cluster.boot(2).await.unwrap_err().to_string().contains("node 3 is an old copy"));
        assert_eq!(commit(&cluster.node(1)).await.unwrap(), 3);
    });
}

#[test]
fn a_later_release_is_rolled_in_node_by_node() {
    simulate_seed(6, async {
        let mut cluster = Cluster::start(6, &[ALL; 3]).await;
        let too_new = cluster.add("root");
        cluster.machines[too_new].tuning.levels = (2, 3);
        let error = cluster.boot(too_new).await.unwrap_err();
        assert!(error.to_string().contains("incompatible with a cluster at feature level 1"), "{error}");
        for index in 0..3 {
            let error = cluster.node(0).set_feature_level(2).await.unwrap_err();
            assert!(error.to_string().contains(&format!("node {} does not support", index + 1)), "{error}");
            cluster.node(index).shutdown().await.unwrap();
            cluster.kill(index);
            cluster.machines[index].tuning.levels = (1, 2);
            cluster.boot(index).await.unwrap();
            assert_eq!(commit(&cluster.node(index)).await.unwrap(), 2 + index as u64);
        }
        cluster.node(0).set_feature_level(2).await.unwrap();
        assert!(cluster.node(0).set_feature_level(1).await.unwrap_err().to_string().contains("cannot be lowered"));
        cluster.boot(too_new).await.unwrap();

        cluster.kill(1);
        cluster.machines[1].tuning.levels = (1, 1);
        let error = cluster.boot(1).await.unwrap_err();
        assert!(error.to_string().contains("incompatible with a cluster at feature level 2"), "{error}");
    });
}

#[test]
fn all_nodes_restart_in_any_order() {
    simulate_seed(7, async {
        let mut cluster = Cluster::start(7, &[ALL, ALL, ALL, "root"]).await;
        assert_eq!(commit(&cluster.node(3)).await.unwrap(), 2);
        (0..4).for_each(|index| cluster.kill(index));
        let mut starting = Vec::new();
        for index in [3, 2, 1] {
            starting.push(tokio::spawn(cluster.opening(index)));
            sleep(Duration::from_secs(7)).await;
        }
        let nodes = futures::future::join_all(starting).await;
        assert!(nodes.into_iter().all(|node| node.unwrap().unwrap().catalog().version() == 2));
    });
}

#[test]
fn a_node_whose_disk_fails_while_it_joins_stops_with_that_error() {
    for changes in 0..14 {
        simulate_seed(changes, async {
            let mut cluster = Cluster::start(changes, &[ALL]).await;
            let new = cluster.add("root");
            cluster.machines[new].disk.fail_after(changes * 2, crate::Fault::Halt);
            let started = tokio::time::timeout(Duration::from_secs(20), cluster.boot(new)).await;
            let started = started.unwrap_or_else(|_| panic!("it waits for ever after {changes} changes"));
            assert!(started.is_ok() || started.is_err_and(|error| error.state() == SqlState::IoError));
        });
    }
}
