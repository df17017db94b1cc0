//! `fulmar.nodes`, and the statements that change the cluster.

use tokio_postgres::{Client, NoTls};

use super::{ALL_ROLES, Cluster, eventually};
use crate::answer::{ask, rows};
use crate::server::Server;

async fn refusal(client: &Client, sql: &str) -> String {
    let answer = ask(client, sql, None).await.lines.remove(0);
    client.batch_execute("ROLLBACK").await.unwrap();
    answer
}

#[tokio::test]
async fn a_single_server_is_a_cluster_of_one() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    let nodes = "SELECT node_id, address, roles, is_leader, alive, is_voter, is_local FROM fulmar.nodes";
    assert_eq!(rows(&client, nodes).await, ["1 | NULL | root,meta,data | t | t | t | t"]);
    let cluster = "SELECT node_id, leader_id, has_majority, feature_level, version FROM fulmar.cluster";
    assert_eq!(rows(&client, cluster).await, ["1 | 1 | t | 1 | 0"]);

    for (sql, state) in [
        ("DROP NODE 1", "55000"),
        ("DROP NODE 2", "42704"),
        ("ALTER NODE 'nowhere:1' SET (roles = 'root')", "42704"),
        ("ALTER NODE 1 SET (roles = 'root')", "55000"),
        ("ALTER NODE 1 SET (roles = 'meta,data')", "55000"),
        ("ALTER CLUSTER SET (feature_level = 0)", "55000"),
        ("ALTER CLUSTER SET (feature_level = 1000)", "55000"),
        ("BEGIN; ALTER CLUSTER SET (leader = 1)", "25001"),
        ("SELECT 1; DROP NODE IF EXISTS 2", "25001"),
        ("DELETE FROM fulmar.nodes", "42501"),
    ] {
        assert_eq!(refusal(&client, sql).await, format!("error {state}"), "{sql}");
    }
    for sql in ["DROP NODE IF EXISTS 2", "ALTER CLUSTER SET (leader = 1)", "ALTER CLUSTER SET (feature_level = 1)"] {
        client.batch_execute(sql).await.unwrap();
    }
    client.batch_execute("SET default_transaction_read_only = on").await.unwrap();
    assert_eq!(refusal(&client, "ALTER CLUSTER SET (leader = 1)").await, "error 25006");
}

#[tokio::test]
async fn any_root_changes_roles_and_the_leader() {
    let mut cluster = Cluster::with_roles(&[ALL_ROLES, "meta", "root"]);
    let connect_to_second = async |cluster: &Cluster| {
        let url = format!("postgresql://postgres@{}/postgres", cluster.server(1).address);
        tokio_postgres::connect(&url, NoTls).await.map(drop)
    };
    let error = connect_to_second(&cluster).await.unwrap_err();
    let error = error.as_db_error().unwrap();
    assert_eq!((error.code().code(), error.message()), ("57P03", "node 2 takes no clients without the root role"));

    let client = cluster.connect(2).await;
    let nodes = "SELECT node_id, roles, is_leader, is_voter, is_local FROM fulmar.nodes";
    assert_eq!(refusal(&client, "ALTER CLUSTER SET (leader = 3)").await, "error 55000");
    client.batch_execute(&format!("ALTER NODE '{}' SET (roles = 'root,meta')", cluster.address(2))).await.unwrap();
    client.batch_execute("ALTER NODE 2 SET (roles = 'root,meta')").await.unwrap();
    client.batch_execute(&format!("ALTER CLUSTER SET (leader = '{}')", cluster.address(2))).await.unwrap();
    let expected = ["1 | root,meta,data | f | t | f", "2 | root,meta | f | t | f", "3 | root,meta | t | t | t"];
    assert_eq!(rows(&client, nodes).await, expected);
    eventually("the new root", async || connect_to_second(&cluster).await.ok()).await;

    cluster.kill(0);
    let dead = "SELECT node_id FROM fulmar.nodes WHERE NOT alive";
    eventually("its silence", async || (rows(&client, dead).await == ["1"]).then_some(())).await;
    client.batch_execute("DROP NODE 1").await.unwrap();
    assert_eq!(rows(&client, "SELECT node_id FROM fulmar.nodes").await, ["2", "3"]);
}
