//! Two connections at the same rows: who waits, who runs again and who fails.

use std::pin::pin;
use std::time::Duration;

use tempfile::TempDir;
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::answer::{ask, rows};
use crate::server::Server;

async fn start() -> (Client, Client, Server, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (one, other) = (server.connect().await, server.connect().await);
    run(&one, "CREATE TABLE t (k int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)").await;
    (one, other, server, data)
}

async fn run(client: &Client, sql: &str) {
    client.batch_execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
}

/// The last line of the answer to `sql`, which must not come before `holder` has run `release`.
async fn after_waiting(waiter: &Client, sql: &str, holder: &Client, release: &str) -> String {
    let mut answer = pin!(ask(waiter, sql, None));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut answer).await.is_err(), "{sql} did not wait");
    run(holder, release).await;
    answer.await.lines.pop().unwrap()
}

#[tokio::test]
async fn a_second_writer_waits_and_then_sees_the_first() {
    let (one, other, _server, _data) = start().await;
    for (first, second, end, expected) in [
        ("UPDATE t SET n = 5 WHERE k = 1", "UPDATE t SET n = n + 1 WHERE k = 1 RETURNING n", "COMMIT", "6"),
        ("UPDATE t SET n = 50", "UPDATE t SET n = n + 1 WHERE k = 1 RETURNING n", "ROLLBACK", "7"),
        ("UPDATE t SET n = 9 WHERE k = 2", "DELETE FROM t WHERE n = 0", "COMMIT", "ok 0"),
        (
            "SELECT * FROM t WHERE k = 2 FOR UPDATE",
            "SELECT n FROM t WHERE k = 2 FOR SHARE",
            "DELETE FROM t WHERE k = 1; COMMIT",
            "9",
        ),
        ("INSERT INTO t VALUES (3, 1)", "INSERT INTO t VALUES (3, 2)", "COMMIT", "error 23505"),
        ("INSERT INTO t VALUES (4, 1)", "INSERT INTO t VALUES (4, 2)", "ROLLBACK", "ok 1"),
        ("DELETE FROM t WHERE k = 4", "INSERT INTO t VALUES (4, 3)", "COMMIT", "ok 1"),
        (
            "INSERT INTO t VALUES (5, 1)",
            "INSERT INTO t VALUES (5, 1) ON CONFLICT (k) DO UPDATE SET n = t.n + 1 RETURNING n",
            "COMMIT",
            "2",
        ),
        ("SAVEPOINT s; DELETE FROM t", "UPDATE t SET n = 0 WHERE k = 5", "ROLLBACK TO s", "ok 1"),
        ("LOCK t IN SHARE MODE", "INSERT INTO t VALUES (6, 0)", "COMMIT", "ok 1"),
        ("ALTER TABLE t ADD m int DEFAULT 8", "INSERT INTO t VALUES (7, 0) RETURNING k", "COMMIT", "7"),
        ("INSERT INTO t VALUES (8, 0)", "TRUNCATE t", "COMMIT", "ok 0"),
    ] {
        run(&one, &format!("BEGIN; {first}")).await;
        assert_eq!(after_waiting(&other, second, &one, end).await, expected, "{first}, then {second}");
        run(&one, "ROLLBACK").await;
    }
    assert_eq!(rows(&one, "SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn repeatable_read_keeps_its_snapshot_and_loses_to_an_earlier_writer() {
    let (one, other, _server, _data) = start().await;
    run(&other, "BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT s; SELECT * FROM t; ROLLBACK TO s").await;
    run(&one, "UPDATE t SET n = 1 WHERE k = 1").await;
    run(&one, "VACUUM").await;
    run(&other, "UPDATE t SET n = 2 WHERE k = 2").await;
    assert_eq!(rows(&other, "SELECT n FROM t ORDER BY k").await, ["0", "2"]);
    assert_eq!(ask(&other, "UPDATE t SET n = 2 WHERE k = 1", None).await.lines, ["error 40001"]);
    run(&other, "ROLLBACK").await;
    assert_eq!(ask(&other, "BEGIN ISOLATION LEVEL SERIALIZABLE", None).await.lines, ["error 0A000"]);
}

#[tokio::test]
async fn a_deadlock_fails_one_side_and_frees_the_other() {
    let (one, other, _server, _data) = start().await;
    run(&one, "BEGIN; UPDATE t SET n = 1 WHERE k = 1").await;
    run(&other, "BEGIN; UPDATE t SET n = 1 WHERE k = 2").await;
    let cross = ["UPDATE t SET n = 2 WHERE k = 2", "UPDATE t SET n = 2 WHERE k = 1"];
    let (first, second) = futures::join!(ask(&one, cross[0], None), ask(&other, cross[1], None));
    let mut answers = [first.lines.concat(), second.lines.concat()];
    answers.sort();
    assert_eq!(answers, ["error 40P01", "ok 1"]);
    run(&one, "COMMIT").await;
    run(&other, "COMMIT").await;
    assert_eq!(rows(&one, "SELECT n FROM t").await, ["1", "2"]);
}

#[tokio::test]
async fn a_wait_ends_with_a_timeout_or_with_the_holders_connection() {
    let (one, other, _server, _data) = start().await;
    run(&one, "BEGIN; DELETE FROM t WHERE k = 1").await;
    assert_eq!(rows(&other, "SELECT k FROM t FOR UPDATE SKIP LOCKED").await, ["2"]);
    for (sql, state) in [
        ("SELECT * FROM t FOR UPDATE NOWAIT", "55P03"),
        ("SET LOCAL lock_timeout = 20; DELETE FROM t", "55P03"),
        ("SET LOCAL statement_timeout = 200; DELETE FROM t", "57014"),
        ("SELECT 1; LOCK TABLE t NOWAIT", "55P03"),
    ] {
        assert_eq!(ask(&other, sql, None).await.lines, [format!("error {state}")], "{sql}");
    }
    drop(one);
    assert_eq!(ask(&other, "DELETE FROM t", None).await.lines, ["ok 2"]);
}

#[tokio::test]
async fn a_writer_sees_the_work_of_a_table_lock_that_it_did_not_wait_for() {
    let (one, other, server, _data) = start().await;
    let insert = "INSERT INTO t SELECT max(k) + 1, 0 FROM t RETURNING k";
    // The wait for the batch id holds the statement between taking its view and locking its table.
    run(&one, "BEGIN; SET LOCAL fulmar.batch_id = 'b'; CREATE TABLE elsewhere (k int)").await;
    run(&other, "SET fulmar.batch_id = 'b'").await;
    let mut answer = pin!(ask(&other, insert, None));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut answer).await.is_err());
    run(&server.connect().await, &format!("BEGIN; LOCK t IN EXCLUSIVE MODE; {insert}; COMMIT")).await;
    run(&one, "ROLLBACK").await;
    assert_eq!(answer.await.lines.pop().unwrap(), "4");
}

#[tokio::test]
async fn a_statement_sent_as_text_returns_the_columns_that_it_waited_for() {
    let (one, other, _server, _data) = start().await;
    run(&one, "BEGIN; ALTER TABLE t ADD m int DEFAULT 8").await;
    let mut answer = pin!(other.simple_query("UPDATE t SET n = 1 WHERE k = 1 RETURNING *"));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut answer).await.is_err());
    run(&one, "COMMIT").await;
    let has_new_column = |message: &_| matches!(message, SimpleQueryMessage::Row(row) if row.get("m") == Some("8"));
    assert!(answer.await.unwrap().iter().any(has_new_column));
}

#[tokio::test]
async fn a_copy_that_waited_for_a_row_leaves_it_free() {
    let (one, other, _server, _data) = start().await;
    run(&one, "BEGIN; UPDATE t SET k = 3 WHERE k = 1").await;
    run(&other, "BEGIN").await;
    let mut answer = pin!(ask(&other, "COPY t FROM STDIN", Some("1\t5\n")));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut answer).await.is_err());
    run(&one, "COMMIT").await;
    assert_eq!(answer.await.lines, ["ok 1"]);
    run(&one, "SET lock_timeout = 1000; DELETE FROM t WHERE k = 3").await;
}

#[tokio::test]
async fn a_rewrite_keeps_the_last_value_that_was_committed_while_it_ran() {
    let (one, other, _server, _data) = start().await;
    run(&one, "CREATE TABLE s (k int, x text, n int) WITH (aggregate = 'last(x), sum(n)')").await;
    run(&one, "INSERT INTO s VALUES (1, 'old', 1)").await;
    run(&one, "BEGIN; INSERT INTO s VALUES (1, NULL, 1)").await;
    run(&other, "BEGIN; INSERT INTO s VALUES (1, 'new', 1)").await;
    after_waiting(&one, "ALTER TABLE s ALTER k TYPE text", &other, "COMMIT").await;
    run(&one, "COMMIT").await;
    assert_eq!(rows(&one, "SELECT * FROM s").await, ["1 | new | 3"]);
}
