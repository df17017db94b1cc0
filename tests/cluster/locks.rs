//! Locks and keys between the clients of different roots.

use futures::future::join_all;

use super::Cluster;
use crate::answer::{query, rows};
use crate::server::copy_in;

fn code_of<T>(result: Result<T, tokio_postgres::Error>) -> Option<String> {
    result.err().map(|error| error.code().expect("the server answers").code().to_owned())
}

#[tokio::test]
async fn writers_on_three_roots_wait_for_each_other_and_outlive_the_leader() {
    let mut cluster = Cluster::start(3);
    let clients = join_all((0..3).map(|node| cluster.connect(node))).await;
    let schema = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)";
    clients[1].batch_execute(schema).await.unwrap();

    // A loaded machine may change the leader at any time, and a client then runs its transaction again.
    let writes = [
        "UPDATE t SET n = n + 1 WHERE id = 1",
        "INSERT INTO t VALUES (2, 1), (4, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + 1",
    ];
    join_all(clients.iter().map(async |client| {
        for write in writes.repeat(7) {
            while let Some(code) = code_of(client.batch_execute(write).await) {
                assert_eq!(code, "40001", "{write}");
            }
        }
    }))
    .await;
    assert_eq!(rows(&clients[2], "SELECT n FROM t ORDER BY id").await, ["21", "21", "0", "21"]);

    let loads = clients.iter().zip(1..).map(|(client, node)| {
        let keys = (node * 100_000..node * 100_000 + 10_000).chain([5]);
        copy_in(client, "COPY t (id) FROM STDIN", keys.map(|key| format!("{key}\n")).collect::<String>())
    });
    let mut outcomes: Vec<_> = join_all(loads).await.into_iter().map(code_of).collect();
    outcomes.sort();
    assert_eq!(outcomes, [None, Some("23505".into()), Some("23505".into())]);

    let leader = cluster.leader().await;
    let (promised, plain) = (&clients[(leader + 1) % 3], &clients[(leader + 2) % 3]);
    promised.batch_execute("BEGIN; SELECT FROM t WHERE id = 1 FOR UPDATE").await.unwrap();
    assert_eq!(code_of(query(plain, "SELECT FROM t WHERE id = 1 FOR SHARE NOWAIT").await).unwrap(), "55P03");
    assert_eq!(rows(plain, "SELECT id FROM t WHERE id < 3 ORDER BY id FOR UPDATE SKIP LOCKED").await, ["2"]);
    plain.batch_execute("BEGIN; UPDATE t SET n = 7 WHERE id = 3").await.unwrap();
    cluster.kill(leader);
    cluster.leader().await;
    plain.batch_execute("COMMIT").await.unwrap();
    assert_eq!(code_of(promised.batch_execute("COMMIT").await).unwrap(), "40001");
    assert_eq!(rows(promised, "SELECT n FROM t WHERE id = 3").await, ["7"]);
}
