//! `serving = true`, as `fulmar.tables` and `fulmar.caches` show it.

use tokio_postgres::Client;

use crate::answer::rows;
use crate::server::Server;

const PINNED: &str = "SELECT t.pinned_files = t.files AND t.pinned_bytes = c.pinned_bytes AND c.pinned_bytes > 0
                      FROM fulmar.tables t, fulmar.caches c WHERE table_name = 't' AND tier = 'memory'";
const MISSES: &str = "SELECT misses FROM fulmar.caches WHERE tier = 'memory'";

async fn assert_warm(client: &Client, after: &str) {
    let before = rows(client, MISSES).await;
    for key in [1, 15_000, 30_000] {
        assert_eq!(rows(client, &format!("SELECT name FROM t WHERE id = {key}")).await, [format!("row {key}")]);
    }
    assert_eq!(rows(client, MISSES).await, before, "after {after}");
    assert_eq!(rows(client, PINNED).await, ["t"], "after {after}");
}

#[tokio::test]
async fn a_serving_table_is_in_memory_before_it_is_asked_for() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    let fill = "INSERT INTO t SELECT n, 'row ' || n FROM generate_series(1, 30000) n";
    for step in [
        &format!("CREATE TABLE t (id int PRIMARY KEY, name text) WITH (serving = true); {fill}"),
        "INSERT INTO t VALUES (20000000, 'late'), (0, 'early')",
        "VACUUM t",
        "ALTER TABLE t ADD extra int DEFAULT 7",
    ] {
        client.batch_execute(step).await.unwrap();
        assert_warm(&client, step).await;
    }
    drop(client);
    server.stop().await;

    let server = Server::start(data.path());
    let client = server.connect().await;
    assert_warm(&client, "a restart").await;
    client.batch_execute("ALTER TABLE t RESET (serving)").await.unwrap();
    assert_eq!(rows(&client, "SELECT pinned_bytes FROM fulmar.caches WHERE tier = 'memory'").await, ["0"]);
    client.batch_execute("ALTER TABLE t SET (serving)").await.unwrap();
    assert_warm(&client, "SET").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn scans_keep_off_a_core_only_while_lookups_are_frequent() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    client.batch_execute("CREATE TABLE t (id int PRIMARY KEY) WITH (serving); INSERT INTO t VALUES (1)").await.unwrap();
    // The sets of cores that its threads may run on.
    let confinements = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap();
        let statuses = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("status")).ok());
        let cores = |status: String| status.lines().find(|line| line.starts_with("Cpus_allowed:")).map(str::to_owned);
        statuses.filter_map(cores).collect::<std::collections::HashSet<_>>().len()
    };
    assert_eq!(confinements(), 1);
    let has_a_core_to_spare = std::thread::available_parallelism().unwrap().get() > 1;
    let lookup = client.prepare("SELECT id FROM t WHERE id = 1").await.unwrap();
    let both_ways = async {
        while has_a_core_to_spare && confinements() == 1 {
            futures::future::try_join_all((0..500).map(|_| client.query_one(&lookup, &[]))).await.unwrap();
        }
        while confinements() > 1 {
            assert_eq!(rows(&client, "SELECT sum(id) FROM t").await, ["1"]);
        }
    };
    tokio::time::timeout(crate::server::PATIENCE, both_ways).await.unwrap();
}
