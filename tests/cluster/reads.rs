//! What a statement sees of commits made on other roots, and what still works without a majority.

use std::time::Duration;

use futures::future::join_all;
use tokio_postgres::Client;

use super::{Cluster, eventually, first_value};
use crate::answer::{ask, rows};
use crate::server::copy_in;

/// The last line of the answer: a row, `ok` and a count, or `error` and a SQLSTATE.
async fn outcome(client: &Client, sql: &str) -> String {
    let data = sql.contains("FROM STDIN").then_some("7\n");
    ask(client, sql, data).await.lines.pop().unwrap()
}

#[tokio::test]
async fn a_root_that_was_paused_answers_with_what_it_missed() {
    let cluster = Cluster::start(3);
    let (leader, follower) = (cluster.connect(cluster.leader().await).await, cluster.follower().await);
    let setup = "CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0); CREATE TABLE old (k int)";
    leader.batch_execute(setup).await.unwrap();
    let cases = [
        ("SELECT v FROM t WHERE k = 1", "1"),
        ("SELECT sum(v) FROM t", "1"),
        ("SELECT fulmar_version()", "2"),
        ("COPY t TO STDOUT", "[1\t1]"),
        ("SELECT * FROM old", "error 42P01"),
        ("SELECT count(*) FROM new", "0"),
        ("SELECT count(*) FROM pg_tables WHERE tablename = 'new'", "1"),
        ("COPY loaded FROM STDIN", "ok 1"),
        ("INSERT INTO loaded SELECT v FROM t WHERE v = 1", "ok 1"),
        ("SELECT v FROM t FOR VERSION AS OF 'kept'", "1"),
        ("SELECT v FROM t FOR VERSION AS OF 2", "1"),
        ("SET fulmar.as_of = 'kept'", "ok 0"),
        ("DROP SNAPSHOT spare", "ok 0"),
        ("BEGIN; LOCK TABLE new; COMMIT", "ok 0"),
        ("BEGIN; SET LOCAL fulmar.batch_id = 'b'; INSERT INTO t VALUES (1, 9); COMMIT", "ok 0"),
    ];
    let clients = join_all(cases.iter().map(|_| cluster.connect(follower))).await;
    // The first five are in the follower's plan cache from here on.
    for (sql, _) in &cases[..5] {
        assert!(!outcome(&clients[0], sql).await.starts_with("error"), "{sql}");
    }
    let prepared = cluster.connect(follower).await;
    let lookup = prepared.prepare("SELECT v FROM t WHERE k = $1").await.unwrap();

    cluster.server(follower).signal("STOP");
    let changes =
        "BEGIN; SET LOCAL fulmar.batch_id = 'b'; UPDATE t SET v = 1; DROP TABLE old; CREATE TABLE new (k int);
                   CREATE TABLE loaded (k int); CREATE SNAPSHOT kept; CREATE SNAPSHOT spare; COMMIT";
    leader.batch_execute(changes).await.unwrap();
    let answers = join_all(clients.iter().zip(cases).map(|(client, (sql, _))| outcome(client, sql)));
    let resume = async {
        // The statements should be waiting in the sockets as it wakes.
        tokio::time::sleep(Duration::from_millis(100)).await;
        cluster.server(follower).signal("CONT");
    };
    let (mut answers, found, ()) = tokio::join!(answers, prepared.query_one(&lookup, &[&1]), resume);
    assert_eq!(found.unwrap().get::<_, i32>(0), 1);
    // The writes among them may have come first.
    answers[2] = answers[2].parse::<u64>().unwrap().min(2).to_string();
    for ((sql, expected), answer) in cases.into_iter().zip(answers) {
        assert_eq!(answer, expected, "{sql}");
    }
}

#[tokio::test]
async fn each_root_sees_what_the_last_has_just_committed() {
    let cluster = Cluster::with_roles(&["root,meta,data", "root,meta", "root"]);
    let clients = join_all((0..3).map(|node| cluster.connect(node))).await;
    clients[0].batch_execute("CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0)").await.unwrap();
    let lookups = join_all(clients.iter().map(|client| client.prepare("SELECT v FROM t WHERE k = $1"))).await;
    for round in 1..=45 {
        let writer = &clients[round as usize % 3];
        assert_eq!(writer.execute("UPDATE t SET v = $1 WHERE k = 1 AND v = $1 - 1", &[&round]).await.unwrap(), 1);
        for (client, lookup) in clients.iter().zip(&lookups) {
            let pipeline = join_all((0..4).map(|_| client.query_one(lookup.as_ref().unwrap(), &[&1]))).await;
            assert!(pipeline.into_iter().all(|row| row.unwrap().get::<_, i32>(0) == round), "round {round}");
        }
    }
    for (round, client) in clients.iter().enumerate() {
        client.batch_execute(&format!("ALTER TABLE t ADD c{round} int DEFAULT {round}")).await.unwrap();
        let next = &clients[(round + 1) % 3];
        assert_eq!(next.prepare("SELECT * FROM t").await.unwrap().columns().len(), 3 + round);
        assert_eq!(
            copy_in(next, &format!("COPY t (k, c{round}) FROM STDIN"), format!("1{round}\t0\n")).await.unwrap(),
            1
        );
    }
}

#[tokio::test]
async fn a_minority_refuses_what_might_be_stale_and_nothing_else() {
    let mut cluster = Cluster::start(3);
    let left = cluster.follower().await;
    let (client, held) = (cluster.connect(left).await, cluster.connect(left).await);
    let setup = "CREATE TABLE t (k int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE SEQUENCE s; SELECT nextval('s')";
    client.batch_execute(setup).await.unwrap();
    held.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT k FROM t WHERE k = 1").await.unwrap();
    let others: Vec<_> = (0..3).filter(|&node| node != left).collect();
    others.iter().for_each(|&node| cluster.kill(node));
    let has_majority = "SELECT has_majority FROM fulmar.cluster";
    eventually("the loss", async || first_value(&client, has_majority).await.filter(|has| has == "f")).await;

    let stale = "SET fulmar.max_staleness = '1h'";
    let snapshot = "SET default_transaction_isolation = 'repeatable read'";
    let (refused, count) = ("error 57P03", "SELECT count(*) FROM t");
    let cases = [
        ("", "SELECT k FROM t WHERE k = 1", refused),
        ("", count, refused),
        ("", "SELECT * FROM made_elsewhere", refused),
        ("", "SELECT fulmar_version()", refused),
        ("", "SELECT count(*) FROM fulmar.tables", refused),
        ("", "INSERT INTO t VALUES (2)", refused),
        ("", "CREATE SNAPSHOT now", refused),
        ("", "SET fulmar.as_of = '1'", refused),
        ("", "DROP NODE 1", refused),
        ("", "SELECT 1 + 1", "2"),
        ("", "SHOW fulmar.max_staleness", "0"),
        ("", "BEGIN; SAVEPOINT a; ROLLBACK", "ok 0"),
        ("", "SELECT count(*) FROM fulmar.nodes", "3"),
        ("SET statement_timeout = 50", count, "error 57014"),
        (snapshot, "SELECT 1", refused),
        (snapshot, "SELECT alive FROM fulmar.nodes WHERE is_local", "t"),
        ("SET fulmar.max_staleness = '1ms'", count, refused),
        (stale, count, "1"),
        (stale, "SELECT k FROM t WHERE k = 1", "1"),
        (stale, "COPY t TO STDOUT", "[1]"),
        (stale, "DELETE FROM t WHERE k = 2", refused),
        (stale, "SELECT k FROM t WHERE k = 2 FOR UPDATE", refused),
        (stale, "SELECT nextval('s')", refused),
        (&format!("{stale}; {snapshot}"), count, refused),
        (&format!("{stale}; {snapshot}; SET default_transaction_read_only = on"), count, "1"),
    ];
    join_all(cases.map(async |(settings, sql, expected)| {
        let client = cluster.connect(left).await;
        client.batch_execute(settings).await.unwrap();
        assert_eq!(outcome(&client, sql).await, expected, "{settings}; {sql}");
    }))
    .await;
    assert_eq!(rows(&held, count).await, ["1"]);
    held.batch_execute("COMMIT").await.unwrap();

    cluster.restart(others[0]);
    assert_eq!(eventually("a majority", async || first_value(&client, count).await).await, "1");
}

#[tokio::test]
async fn a_commit_in_doubt_says_so_and_its_batch_id_settles_it() {
    let mut cluster = Cluster::start(2);
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let client = cluster.connect(leader).await;
    let batch = "BEGIN; SET LOCAL fulmar.batch_id = 'b'; INSERT INTO t VALUES (1)";
    client.batch_execute("CREATE TABLE t (k int)").await.unwrap();
    client.batch_execute(batch).await.unwrap();
    cluster.kill(follower);
    let error = client.batch_execute("COMMIT").await.unwrap_err();
    let error = error.as_db_error().unwrap();
    match error.code().code() {
        "08007" => assert!(error.hint().unwrap().contains("fulmar.batch_id"), "{error:?}"),
        // On a slow machine the leader has missed its majority before the commit comes.
        code => assert_eq!(code, "57P03"),
    }

    cluster.restart(follower);
    let client = cluster.connect(follower).await;
    client.batch_execute(&format!("{batch}; COMMIT")).await.unwrap();
    assert_eq!(rows(&client, "SELECT count(*) FROM t").await, ["1"]);
}
