//! Loads and compaction on data servers that are set apart for them.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use tokio_postgres::Client;

use super::{Cluster, eventually, first_value};
use crate::answer::rows;
use crate::server::copy_in;

const ROOT: usize = 0;
const QUERIES: usize = 1;
const INGEST: usize = 2;
const ROWS: u64 = 20_000;

async fn start() -> (Cluster, Client) {
    let mut cluster = Cluster::with_roles(&["root,meta", "data"]);
    cluster.add_with("data", &[("FULMAR_SERVER_SET", "ingest")]);
    let client = cluster.connect(ROOT).await;
    let create = "CREATE TABLE t (id int PRIMARY KEY, day date, note text) WITH (history = '0')";
    client.batch_execute(create).await.unwrap();
    (cluster, client)
}

/// Out of order, and between those of every other `part`.
fn lines(part: u64) -> Vec<String> {
    let line = |id| format!("{id}\t2025-03-{:02}\ta note that is too long to be inline, {id}\n", 1 + id % 28);
    (0..ROWS).map(|place| line(place * 7919 % ROWS * 100 + part)).collect()
}

async fn load(client: &Client, part: u64) {
    assert_eq!(copy_in(client, "COPY t FROM STDIN", lines(part).concat()).await.unwrap(), ROWS);
}

async fn assert_loaded(client: &Client, parts: u64) {
    let sum: u64 = (0..parts).map(|part| ROWS * part + ROWS * (ROWS - 1) / 2 * 100).sum();
    let totals = "SELECT count(*), sum(id) FROM t WHERE note LIKE '%, ' || id AND day = date '2025-03-01' + id % 28";
    assert_eq!(rows(client, totals).await, [format!("{} | {sum}", parts * ROWS)]);
}

/// A column of the node's row in `fulmar.data_servers`.
async fn figure(client: &Client, node: usize, column: &str) -> Option<u64> {
    let sql = format!("SELECT {column} FROM fulmar.data_servers WHERE node_id = {}", node + 1);
    first_value(client, &sql).await?.parse().ok()
}

async fn assert_no_orphan_and_no_fault(mut cluster: Cluster, client: Client) {
    eventually("the store to hold only the table's files", async || {
        let named: BTreeSet<_> = rows(&client, "SELECT file FROM fulmar.tablets").await.into_iter().collect();
        let names = fs::read_dir(cluster.store()).unwrap().map(|entry| entry.unwrap().file_name().into_string());
        let stored: BTreeSet<_> = names.filter_map(|name| Some(name.ok()?.strip_suffix(".artus")?.into())).collect();
        (stored == named).then_some(())
    })
    .await;
    cluster.stop(ROOT).await;
    let mut check = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    check.env_clear().args(["check", "--data"]).arg(cluster.data(ROOT)).arg("--store").arg(cluster.store());
    let output = check.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn the_ingest_server_does_all_the_heavy_work() {
    let (cluster, client) = start().await;
    load(&client, 0).await;
    load(&client, 1).await;
    client.batch_execute("VACUUM t").await.unwrap();
    assert_eq!(figure(&client, INGEST, "encoded_rows").await, Some(2 * ROWS));
    assert!(figure(&client, INGEST, "merged_rows").await >= Some(2 * ROWS));
    assert!(figure(&client, INGEST, "verified_bytes").await > Some(0));

    // Within the load, and with a row that is there already.
    for (place, id) in [(12_345, 2), (54, 101)] {
        let mut lines = lines(2);
        lines[place] = format!("{id}\t2025-03-01\tagain\n");
        let error = copy_in(&client, "COPY t FROM STDIN", lines.concat()).await.unwrap_err();
        let error = error.as_db_error().unwrap();
        let (detail, line) = (format!("Key (id)=({id}) already exists."), format!("COPY t, line {}", place + 1));
        assert_eq!((error.code().code(), error.detail(), error.where_()), ("23505", Some(&*detail), Some(&*line)));
    }
    let before = figure(&client, INGEST, "encoded_rows").await.unwrap();
    client.batch_execute("CREATE INDEX ON t (day)").await.unwrap();
    assert_eq!(figure(&client, INGEST, "encoded_rows").await, Some(before + 2 * ROWS));

    assert_loaded(&client, 2).await;
    assert_eq!(figure(&client, QUERIES, "encoded_rows + merged_rows + verified_bytes").await, Some(0));
    assert_eq!(figure(&client, INGEST, "scanned_rows").await, Some(0));
    assert_no_orphan_and_no_fault(cluster, client).await;
}

#[tokio::test]
async fn work_moves_from_a_server_that_is_paused_or_killed_in_the_middle_of_it() {
    let (mut cluster, client) = start().await;
    let watcher = cluster.connect(ROOT).await;
    let until_ready = async || {
        let is_ready = async || figure(&watcher, INGEST, "(is_up AND NOT is_avoided AND jobs = 0)::int").await;
        eventually("the server to be ready", async || is_ready().await.filter(|&is_ready| is_ready == 1)).await
    };
    // The work may end before it is seen or before the signal comes, and is then given again.
    let (mut parts, is_busy) = (0, async || while figure(&watcher, INGEST, "jobs").await == Some(0) {});
    while figure(&watcher, QUERIES, "encoded_rows").await == Some(0) {
        until_ready().await;
        let pause = async {
            is_busy().await;
            cluster.pause(INGEST);
            std::future::pending().await
        };
        tokio::select! { () = load(&client, parts) => parts += 1, () = pause => {} }
        cluster.resume(INGEST);
    }
    while figure(&watcher, QUERIES, "merged_rows").await == Some(0) {
        until_ready().await;
        load(&client, parts).await;
        parts += 1;
        let verified = figure(&watcher, INGEST, "verified_bytes").await;
        let kill = async {
            while figure(&watcher, INGEST, "verified_bytes").await == verified {}
            is_busy().await;
            cluster.kill(INGEST);
            std::future::pending().await
        };
        tokio::select! { vacuumed = client.batch_execute("VACUUM t") => vacuumed.unwrap(), () = kill => {} }
        cluster.restart(INGEST);
    }
    assert_loaded(&client, parts).await;
    assert_no_orphan_and_no_fault(cluster, client).await;
}
