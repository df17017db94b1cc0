//! Nodes that join, leave, fall behind and come back.

use std::fs;

use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, NoTls};

use super::{ALL_ROLES, Cluster, eventually, first_value};
use crate::answer::rows;
use crate::server::Server;

/// Leaves rows both in a file and in the log.
async fn fill(client: &Client) {
    for sql in [
        "CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 100)",
        "VACUUM t",
        "INSERT INTO t VALUES (101)",
    ] {
        client.batch_execute(sql).await.unwrap();
    }
}

/// Inserts the next number through `node`, waiting out an election, and expects all up to it to be there.
async fn append(cluster: &Cluster, node: usize, number: u32) {
    let insert = format!("INSERT INTO t VALUES ({number}) ON CONFLICT DO NOTHING");
    eventually("a write", async || cluster.connect(node).await.batch_execute(&insert).await.ok()).await;
    let totals = rows(&cluster.connect(node).await, "SELECT count(*), sum(n) FROM t").await;
    assert_eq!(totals, [format!("{number} | {}", number * (number + 1) / 2)]);
}

async fn members(cluster: &Cluster, node: usize) -> Vec<String> {
    rows(&cluster.connect(node).await, "SELECT address FROM fulmar.nodes ORDER BY address").await
}

fn addresses<const N: usize>(cluster: &Cluster, nodes: [usize; N]) -> Vec<String> {
    let mut addresses = nodes.map(|node| cluster.address(node));
    addresses.sort();
    addresses.into()
}

#[tokio::test]
async fn a_single_server_grows_into_a_cluster_that_outlives_it() {
    let mut cluster = Cluster::empty();
    let first = cluster.plan(ALL_ROLES);
    let alone = Server::start(&cluster.data(first));
    fill(&alone.connect().await).await;
    alone.stop().await;

    let store = cluster.data(first).join("files");
    cluster.launch(first, cluster.command(first).env_remove("FULMAR_STORE")).unwrap();
    for _ in 0..2 {
        let node = cluster.plan(ALL_ROLES);
        cluster.launch(node, cluster.command(node).env("FULMAR_STORE", &store)).unwrap();
    }
    append(&cluster, 2, 102).await;
    cluster.kill(first);
    append(&cluster, 1, 103).await;
    assert_eq!(members(&cluster, 1).await, addresses(&cluster, [0, 1, 2]));

    let refusal = Server::try_start(&cluster.data(first)).err().expect("a member runs alone");
    assert!(refusal.contains("--cluster-listen"), "{refusal}");
}

#[tokio::test]
async fn a_node_is_promoted_and_another_leaves_for_good() {
    let mut cluster = Cluster::with_roles(&[ALL_ROLES, ALL_ROLES, ALL_ROLES, "root"]);
    let client = cluster.connect(3).await;
    fill(&client).await;
    client.batch_execute(&format!("ALTER NODE '{}' SET (roles = 'root,meta')", cluster.address(3))).await.unwrap();
    client.batch_execute(&format!("DROP NODE '{}'", cluster.address(0))).await.unwrap();

    let mut dropped = cluster.take(0);
    assert_eq!(dropped.exit_status().await.code(), Some(1));
    dropped.wait_for("removed").unwrap();
    let refusal = cluster.launch(0, &mut cluster.command(0)).unwrap_err();
    assert!(refusal.contains("removed"), "{refusal}");

    // Two of three voters are left only if the promotion took effect.
    cluster.kill(1);
    append(&cluster, 3, 102).await;
    assert_eq!(members(&cluster, 2).await, addresses(&cluster, [1, 2, 3]));
}

#[tokio::test]
async fn a_node_that_lost_its_folder_replaces_itself() {
    let mut cluster = Cluster::start(3);
    fill(&cluster.connect(0).await).await;
    cluster.kill(2);
    fs::remove_dir_all(cluster.data(2)).unwrap();
    cluster.restart(2);
    assert_eq!(members(&cluster, 2).await, addresses(&cluster, [0, 1, 2]));
    cluster.kill(0);
    append(&cluster, 2, 102).await;
}

#[tokio::test]
async fn a_node_behind_the_purged_log_gets_a_snapshot() {
    let mut cluster = Cluster::start(3);
    cluster.kill(2);
    fill(&cluster.connect(0).await).await;
    // VACUUM purges the log of the node that runs it, and either may lead.
    for node in [0, 1] {
        cluster.connect(node).await.batch_execute("VACUUM").await.unwrap();
    }
    cluster.restart(2);
    cluster.server(2).wait_for("installing the leader's snapshot").unwrap();
    cluster.kill(0);
    append(&cluster, 2, 102).await;
}

#[tokio::test]
async fn a_node_without_a_majority_is_alive_but_not_ready() {
    let mut cluster = Cluster::start(2);
    fill(&cluster.connect(0).await).await;
    assert_eq!(cluster.server(0).http_status("/readyz"), 200);
    cluster.kill(1);
    eventually("unreadiness", async || (cluster.server(0).http_status("/readyz") == 503).then_some(())).await;
    cluster.kill(0);

    let wait = async || {
        let waiting = Server::spawn(&mut cluster.command(0));
        let output = waiting.wait_for(" refuses SQL").unwrap();
        let address = output.split(" refuses SQL").next().unwrap().rsplit(' ').next().unwrap();
        let refusal = tokio_postgres::connect(&format!("postgresql://postgres@{address}"), NoTls).await.err().unwrap();
        assert_eq!(refusal.code(), Some(&SqlState::CANNOT_CONNECT_NOW));
        assert_eq!(["/healthz", "/readyz"].map(|route| waiting.http_status(route)), [200, 503]);
        waiting
    };
    wait().await.stop().await;

    let waiting = wait().await;
    cluster.restart(1);
    let served = waiting.ready().unwrap();
    eventually("readiness", async || (served.http_status("/readyz") == 200).then_some(())).await;
    assert_eq!(first_value(&served.connect().await, "SELECT count(*) FROM t").await.unwrap(), "101");
}

#[tokio::test]
async fn the_survivor_of_a_lost_majority_is_salvaged_and_grows_again() {
    let mut cluster = Cluster::start(2);
    fill(&cluster.connect(1).await).await;
    let data = cluster.data(1);
    let salvage = |flags: &[&str]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_fulmar"));
        let output = command.args(["salvage", "--data"]).arg(&data).args(flags).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert!(matches!(salvage(&["--others-are-gone"]), (false, said) if said.contains("in use by another server")));
    cluster.kill(0);
    cluster.kill(1);
    assert!(matches!(salvage(&[]), (false, said) if said.contains("pass --others-are-gone")));
    let (succeeded, said) = salvage(&["--others-are-gone"]);
    assert!(succeeded && said.contains("node 2 is now the only node, at version 2; dropped 1 other node"), "{said}");

    cluster.restart(1);
    append(&cluster, 1, 102).await;
    let new = cluster.add(ALL_ROLES);
    append(&cluster, new, 103).await;
    assert_eq!(members(&cluster, new).await, addresses(&cluster, [1, new]));
}
