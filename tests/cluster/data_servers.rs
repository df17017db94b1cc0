//! Nodes whose only role is `data`: joining, being up and down, sets and seats.

use std::fs;
use std::process::Command;

use futures::{StreamExt, stream};
use tokio_postgres::{AsyncMessage, Client, NoTls};

use super::{ALL_ROLES, Cluster, eventually, first_value};
use crate::answer::{ask, rows};

/// Waits until these are the data servers that are up, each as `id set seat`.
async fn until_up(client: &Client, expected: &str) {
    let up = "SELECT coalesce(string_agg(concat_ws(' ', node_id, server_set, seat), ', ' ORDER BY node_id), '') \
              FROM fulmar.nodes WHERE roles = 'data' AND alive";
    eventually(expected, async || first_value(client, up).await.filter(|up| up == expected)).await;
}

fn offline(cluster: &Cluster, node: usize, arguments: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    let output = command.env_clear().args(arguments).arg("--data").arg(cluster.data(node)).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn a_data_server_has_no_log_and_nobody_waits_for_it() {
    let mut cluster = Cluster::with_roles(&["root,meta", "data"]);
    let client = cluster.connect(0).await;
    let nodes = "SELECT node_id, roles, alive, is_voter, lag_entries, server_set, seat FROM fulmar.nodes";
    let expected = ["1 | root,meta | t | t | 0 | NULL | NULL", "2 | data | t | f | NULL | default | 0"];
    assert_eq!(rows(&client, nodes).await, expected);
    assert!(!cluster.data(1).join("log").exists());
    assert_eq!(["/healthz", "/readyz"].map(|route| cluster.server(1).http_status(route)), [200, 200]);
    let url = format!("postgresql://postgres@{}", cluster.server(1).address);
    let refusal = tokio_postgres::connect(&url, NoTls).await.err().unwrap();
    let refusal = refusal.as_db_error().unwrap();
    assert!(refusal.code().code() == "57P03" && refusal.hint().unwrap().contains("Connect to a root"));

    cluster.pause(1);
    until_up(&client, "").await;
    let files = || fs::read_dir(cluster.store()).unwrap().count();
    let before = files();
    client.batch_execute("CREATE TABLE t WITH (history = '0') AS SELECT generate_series(1, 9) n").await.unwrap();
    client.batch_execute("VACUUM t").await.unwrap();
    assert!(files() > before);
    client.batch_execute("DROP TABLE t").await.unwrap();
    client.batch_execute("VACUUM").await.unwrap();
    eventually("the files to go", async || (files() == before).then_some(())).await;
    cluster.resume(1);
    until_up(&client, "2 default 0").await;

    // With no wait for its silence.
    cluster.stop(1).await;
    assert_eq!(first_value(&client, "SELECT alive FROM fulmar.nodes WHERE node_id = 2").await.unwrap(), "f");
    let (is_sound, said) = offline(&cluster, 1, &["check"]);
    assert!(is_sound && said.contains("belongs to data server 2"), "{said}");
    let (salvaged, said) = offline(&cluster, 1, &["salvage", "--others-are-gone"]);
    assert!(!salvaged && said.contains("has no log"), "{said}");

    cluster.restart(1);
    client.batch_execute("DROP NODE 2").await.unwrap();
    let mut dropped = cluster.take(1);
    assert_eq!(dropped.exit_status().await.code(), Some(1));
    dropped.wait_for("removed").unwrap();
    let refusal = cluster.launch(1, &mut cluster.command(1)).unwrap_err();
    assert!(refusal.contains("removed"), "{refusal}");
}

#[tokio::test]
async fn a_data_server_follows_the_lead_and_restarts_without_the_node_that_it_joined() {
    let mut cluster = Cluster::with_roles(&["root,meta", "root,meta", "root,meta", "data"]);
    let client = cluster.connect(1).await;
    cluster.stop(0).await;
    cluster.restart(3);
    until_up(&client, "4 default 0").await;

    // A data server can be the member that another joins through.
    let node = cluster.plan("data");
    cluster.launch(node, cluster.command(node).env("FULMAR_JOIN", cluster.address(3))).unwrap();
    until_up(&client, "4 default 0, 5 default 1").await;
}

#[tokio::test]
async fn a_folder_keeps_to_its_side_of_the_log() {
    let (mut cluster, other) = (Cluster::with_roles(&[ALL_ROLES, "root", "data"]), Cluster::start(1));
    let client = cluster.connect(0).await;
    for (node, roles, reason) in [(1, "data", "follows the log"), (2, "root,data", "has no log")] {
        let alter = format!("ALTER NODE {} SET (roles = '{roles}')", node + 1);
        let error = client.batch_execute(&alter).await.unwrap_err();
        let error = error.as_db_error().unwrap();
        assert!(error.message().contains(reason) && error.hint().unwrap().contains("empty data folder"), "{error}");
        let refusal = cluster.launch(node, cluster.command(node).env("FULMAR_ROLES", roles)).unwrap_err();
        assert!(refusal.contains("only role is data") && refusal.contains("DROP NODE"), "{refusal}");
    }
    let refusal = cluster.launch(2, cluster.command(2).env("FULMAR_STORE", other.store())).unwrap_err();
    assert!(refusal.contains("the store belongs to cluster"), "{refusal}");

    let identity = cluster.data(2).join("member/identity");
    let mut bytes = fs::read(&identity).unwrap();
    bytes[20] ^= 1;
    fs::write(&identity, bytes).unwrap();
    let (is_sound, said) = offline(&cluster, 2, &["check"]);
    assert!(!is_sound && said.contains("member/identity\" is damaged"), "{said}");
}

#[tokio::test]
async fn servers_have_seats_in_sets_which_tables_name() {
    let mut cluster = Cluster::with_roles(&["root,meta", "data", "data"]);
    let hot = cluster.add_with("data", &[("FULMAR_SERVER_SET", "hot")]);
    let client = cluster.connect(0).await;
    until_up(&client, "2 default 0, 3 default 1, 4 hot 0").await;
    client.batch_execute("ALTER NODE 2 SET (server_set = 'hot')").await.unwrap();
    client.batch_execute("ALTER NODE 4 SET (server_set = 'default')").await.unwrap();
    // The same flags do not undo that, and other flags do.
    cluster.restart(hot);
    until_up(&client, "2 hot 1, 3 default 1, 4 default 0").await;
    cluster.launch(hot, cluster.command(hot).args(["--server-set", "ingest"])).unwrap();
    until_up(&client, "2 hot 1, 3 default 1, 4 ingest 0").await;

    for (sql, state) in
        [("ALTER NODE 1 SET (server_set = 'hot')", "55000"), ("CREATE TABLE t (n int) WITH (servers = 'a b')", "22023")]
    {
        assert_eq!(ask(&client, sql, None).await.lines, [format!("error {state}")], "{sql}");
    }

    let url = format!("postgresql://postgres@{}", cluster.server(0).address);
    let (client, mut connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
    let script = "CREATE TABLE a (n int) WITH (servers = hot); CREATE TABLE b (n int) WITH (servers = 'w'); \
                  CREATE TABLE c WITH (servers = 'x') AS SELECT 1; ALTER TABLE a SET (servers = 'y'); \
                  ALTER TABLE a ADD m int; ALTER TABLE b RESET (servers)";
    let run = async move {
        client.batch_execute(script).await.unwrap();
        rows(&client, "SELECT reloptions::text FROM pg_class WHERE relname IN ('a', 'b') ORDER BY relname").await
    };
    let notices =
        stream::poll_fn(|context| connection.poll_message(context)).filter_map(async |message| match message {
            Ok(AsyncMessage::Notice(notice)) => Some(format!("{}: {}", notice.severity(), notice.message())),
            _ => None,
        });
    let (options, notices) = tokio::join!(run, notices.collect::<Vec<_>>());
    assert_eq!(options, ["{servers=y}", "NULL"]);
    assert_eq!(notices, ["w", "x", "y"].map(|set| format!("WARNING: no data server is in the set \"{set}\"")));
}
