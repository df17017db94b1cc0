//! Sequences that several roots draw from.

use futures::future::join_all;
use tokio_postgres::Client;

use super::{ALL_ROLES, Cluster, eventually, first_value};
use crate::answer::{ask, rows};
use crate::server::{Server, copy_in};

async fn next(client: &Client, sequence: &str) -> i64 {
    client.query_one("SELECT nextval($1::text::regclass)", &[&sequence]).await.unwrap().get(0)
}

/// Adds 3,020 rows, by every way that a default is evaluated.
async fn fill(client: &Client) {
    for _ in 0..20 {
        client.execute("INSERT INTO t (v) VALUES ($1) RETURNING nextval('t_id_seq')", &[&0]).await.unwrap();
    }
    client.batch_execute("INSERT INTO t (v) SELECT generate_series(1, 2000)").await.unwrap();
    copy_in(client, "COPY t (v) FROM STDIN", "0\n".repeat(1000)).await.unwrap();
}

#[tokio::test]
async fn no_value_is_given_twice_as_a_server_grows_and_loses_its_leader() {
    let mut cluster = Cluster::empty();
    let first = cluster.plan(ALL_ROLES);
    let mut alone = cluster.command(first);
    alone.env_remove("FULMAR_CLUSTER_LISTEN").env_remove("FULMAR_CLUSTER_KEY").env_remove("FULMAR_ROLES");
    let server = Server::launch(&mut alone).unwrap();
    let client = server.connect().await;
    client.batch_execute("CREATE TABLE t (id bigserial, v int)").await.unwrap();
    fill(&client).await;
    drop(server);

    cluster.restart(first);
    fill(&cluster.connect(first).await).await;
    (0..2).for_each(|_| _ = cluster.add(ALL_ROLES));
    let fill_everywhere = async |cluster: &Cluster| {
        join_all(cluster.running().into_iter().map(async |node| fill(&cluster.connect(node).await).await)).await
    };
    fill_everywhere(&cluster).await;
    let leader = cluster.leader().await;
    cluster.kill(leader);
    cluster.leader().await;
    fill_everywhere(&cluster).await;
    cluster.restart(leader);
    fill_everywhere(&cluster).await;

    let client = cluster.connect(leader).await;
    let counts = eventually("a count", async || first_value(&client, "SELECT count(DISTINCT id) FROM t").await).await;
    assert_eq!(counts, (10 * 3020).to_string());
}

#[tokio::test]
async fn setval_and_restarts_hold_on_every_root() {
    let mut cluster = Cluster::with_roles(&[ALL_ROLES, "root"]);
    let (a, b) = (&cluster.connect(0).await, &cluster.connect(1).await);
    a.batch_execute("CREATE SEQUENCE s CACHE 100").await.unwrap();
    assert_eq!([next(a, "s").await, next(b, "s").await, next(a, "s").await], [1, 101, 2]);

    // Each change meets a block that the other root has barely begun.
    for (changer, change, drawer, expected) in [
        (a, "SELECT setval('s', 1000)", b, 1001),
        (a, "BEGIN; SELECT setval('s', 50, false); ROLLBACK", b, 50),
        (a, "ALTER SEQUENCE s RESTART WITH 7", b, 7),
        (a, "BEGIN; ALTER SEQUENCE s RESTART WITH 500; SELECT nextval('s'); ROLLBACK", b, 8),
        (a, "BEGIN; ALTER SEQUENCE s RESTART WITH 500; SELECT nextval('s'); COMMIT", b, 501),
        (b, "ALTER SEQUENCE s INCREMENT 10 MAXVALUE 530", a, 511),
    ] {
        changer.batch_execute(change).await.unwrap();
        assert_eq!(next(drawer, "s").await, expected, "{change}");
    }
    assert_eq!(next(b, "s").await, 521);
    assert_eq!(ask(a, "SELECT nextval('s')", None).await.lines, ["error 2200H"]);
    assert_eq!(rows(a, "SELECT currval('s')").await, ["511"]);

    let create =
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (CACHE 100), v int); INSERT INTO t (v) VALUES (0)";
    let insert = "INSERT INTO t (v) VALUES (0) RETURNING id";
    a.batch_execute(create).await.unwrap();
    assert_eq!(rows(b, insert).await, ["2"]);
    a.batch_execute("TRUNCATE t RESTART IDENTITY").await.unwrap();
    assert_eq!(rows(b, insert).await, ["1"]);
    cluster.stop(1).await;
    assert_eq!(rows(a, insert).await, ["2"], "a clean stop gives its block back");
}
