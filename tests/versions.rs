//! Old versions, named snapshots and batch ids.

use std::time::{Duration, Instant};

use tokio_postgres::Client;

use crate::answer::{ask, rows};
use crate::server::{PATIENCE, Server};

async fn one(client: &Client, sql: &str) -> String {
    rows(client, sql).await.concat()
}

/// Runs a write, and returns its version.
async fn commit(client: &Client, sql: &str) -> String {
    client.batch_execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    one(client, "SELECT fulmar_last_commit()").await
}

async fn assert_fails(client: &Client, sql: &str, state: &str) {
    let answer = ask(client, sql, None).await;
    assert_eq!(answer.lines, [format!("error {state}")], "{sql}: {}", answer.remark);
}

async fn eventually(client: &Client, sql: &str, last_line: &str) {
    let started = Instant::now();
    while ask(client, sql, None).await.lines.last().unwrap() != last_line {
        assert!(started.elapsed() < PATIENCE, "{sql} never gives {last_line}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test]
async fn every_version_reads_as_it_did_through_compaction_and_a_crash() {
    let data = tempfile::tempdir().unwrap();
    let mut server = Server::start(data.path());
    let client = server.connect().await;
    let mut seen = Vec::new();
    for sql in [
        "CREATE TABLE t (k int PRIMARY KEY, v text); CREATE TABLE a (k int, n int) WITH (aggregate = 'sum(n)')",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO a VALUES (1, 5), (1, 6)",
        "UPDATE t SET v = 'c' WHERE k = 1; INSERT INTO a VALUES (1, -2), (2, 1)",
        "DELETE FROM t WHERE k = 2; DELETE FROM a WHERE k = 1",
        "VACUUM",
        "INSERT INTO t VALUES (2, 'again'); INSERT INTO a VALUES (1, 100)",
        "ALTER TABLE t ADD COLUMN w int DEFAULT 7, DROP COLUMN v",
        "UPDATE t SET w = k",
        "VACUUM",
        "TRUNCATE a; ALTER TABLE t ALTER COLUMN w TYPE text",
        "DROP TABLE t; CREATE TABLE t (k int, other date); INSERT INTO t VALUES (1, '2026-01-01')",
    ] {
        let version = commit(&client, sql).await;
        assert_eq!(one(&client, "SELECT fulmar_version()").await, version);
        let time = one(&client, "SELECT clock_timestamp()").await;
        for table in ["t", "a"] {
            for filter in ["true", "k = 1"] {
                let answer = ask(&client, &format!("SELECT * FROM {table} WHERE {filter}"), None).await.lines;
                seen.push(([version.clone(), time.clone()], table, filter, answer));
            }
        }
    }
    for _ in 0..2 {
        let client = server.connect().await;
        for (names, table, filter, expected) in &seen {
            for name in names {
                let sql = format!("SELECT * FROM {table} FOR VERSION AS OF '{name}' x WHERE {filter}");
                assert_eq!(ask(&client, &sql, None).await.differs_from(expected), None, "{sql}");
                client.batch_execute(&format!("SET fulmar.as_of = '{name}'")).await.unwrap();
                let answer = ask(&client, &format!("SELECT * FROM {table} WHERE {filter}"), None).await;
                assert_eq!(answer.differs_from(expected), None, "{table} as of {name}");
                assert_eq!(one(&client, "SELECT fulmar_version()").await, names[0]);
                client.batch_execute("RESET fulmar.as_of").await.unwrap();
            }
        }
        client.batch_execute("VACUUM").await.unwrap();
        drop(server);
        server = Server::start(data.path());
    }
}

#[tokio::test]
async fn a_version_is_named_by_a_parameter_or_an_expression_and_feeds_a_write() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    let full = commit(&client, "CREATE TABLE t (n int); INSERT INTO t VALUES (1), (2)").await;
    commit(&client, "DELETE FROM t").await;
    let statement = client.prepare("SELECT n FROM t FOR VERSION AS OF $1").await.unwrap();
    assert_eq!(client.query(&statement, &[&full]).await.unwrap().len(), 2);
    assert_eq!(one(&client, "SELECT count(*) FROM t FOR VERSION AS OF (fulmar_version() - 1)").await, "2");
    commit(&client, &format!("INSERT INTO t SELECT n + 10 FROM t FOR VERSION AS OF {full}")).await;
    assert_eq!(rows(&client, "SELECT n FROM t").await, ["11", "12"]);

    commit(&client, "ALTER TABLE t ALTER COLUMN n TYPE text").await;
    let error = client.query("SELECT n FROM t FOR VERSION AS OF $1", &[&full]).await.unwrap_err();
    assert_eq!(error.code().unwrap().code(), "0A000");
    for (name, state) in [("99", "22023"), ("-1", "22023"), ("'1x'", "22023"), ("'3000-01-01'", "22023")] {
        assert_fails(&client, &format!("SELECT * FROM t FOR VERSION AS OF {name}"), state).await;
        assert_fails(&client, &format!("SET fulmar.as_of = {name}"), state).await;
    }
    assert_fails(&client, "SELECT * FROM t FOR VERSION AS OF 0", "42P01").await;
    assert_fails(&client, "CREATE TABLE own (n int); SELECT * FROM own FOR VERSION AS OF 1", "42P01").await;
    assert_fails(&client, "SELECT * FROM t FOR VERSION AS OF true", "42804").await;
    assert_fails(&client, "SELECT * FROM t FOR VERSION AS OF", "42601").await;
    assert_fails(&client, "SET fulmar.as_of = 'nowhere'", "42704").await;

    client.batch_execute(&format!("SET fulmar.as_of = {full}")).await.unwrap();
    for write in ["INSERT INTO t VALUES (1)", "DELETE FROM t", "DROP TABLE t", "CREATE SNAPSHOT s"] {
        assert_fails(&client, write, "25006").await;
    }
}

#[tokio::test]
async fn a_version_that_is_not_a_literal_reads_across_a_change_of_schema() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    let first = commit(&client, "CREATE TABLE t (k int, n int); INSERT INTO t VALUES (1, 5), (2, 6)").await;
    let statement = client.prepare("SELECT sum(n) FROM t FOR VERSION AS OF $1").await.unwrap();
    for change in [
        "ALTER TABLE t ADD note text DEFAULT 'x', SET (sort_by = 'n')",
        "DROP TABLE t; CREATE TABLE t (n int, other date)",
    ] {
        commit(&client, change).await;
        assert_eq!(client.query_one(&statement, &[&first]).await.unwrap().get::<_, i64>(0), 11);
        assert_eq!(rows(&client, &format!("SELECT * FROM t FOR VERSION AS OF abs({first})")).await, ["1 | 5", "2 | 6"]);
    }
}

#[tokio::test]
async fn a_snapshot_outlives_history_and_then_nothing_does() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    let first = commit(&client, "CREATE TABLE t (n int) WITH (history = '1 second'); INSERT INTO t VALUES (1)").await;
    let march = commit(&client, "BEGIN; INSERT INTO t VALUES (2); CREATE SNAPSHOT march; COMMIT").await;
    commit(&client, "UPDATE t SET n = n * 10").await;
    assert_fails(&client, "CREATE SNAPSHOT march", "42710").await;
    eventually(&client, &format!("SELECT * FROM t FOR VERSION AS OF {first}"), "error 72000").await;
    client.batch_execute("VACUUM").await.unwrap();
    commit(&client, "DROP TABLE t").await;
    drop(server);

    let server = Server::start(data.path());
    let client = server.connect().await;
    assert_eq!(rows(&client, "SELECT n FROM t FOR VERSION AS OF 'march'").await, ["1", "2"]);
    client.batch_execute("SET fulmar.as_of = march").await.unwrap();
    assert_eq!(one(&client, "SELECT sum(n), fulmar_version() FROM t").await, format!("3 | {march}"));
    client.batch_execute("RESET fulmar.as_of; DROP SNAPSHOT march; DROP SNAPSHOT IF EXISTS march").await.unwrap();
    assert_fails(&client, "SELECT n FROM t FOR VERSION AS OF 'march'", "42704").await;
    assert_fails(&client, "DROP SNAPSHOT march", "42704").await;
    let started = Instant::now();
    let files = || std::fs::read_dir(data.path().join("files")).unwrap();
    while files().any(|file| file.unwrap().file_name() != "fulmar-store") {
        assert!(started.elapsed() < PATIENCE, "files outlive their table, its history and its snapshot");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test]
async fn a_batch_counts_once_however_it_is_repeated() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (client, other) = (server.connect().await, server.connect().await);
    commit(&client, "CREATE TABLE t (k int PRIMARY KEY, n int); INSERT INTO t VALUES (0, 0)").await;
    let batch = |id: &str, key: i32| {
        format!("BEGIN; SET LOCAL fulmar.batch_id = '{id}'; INSERT INTO t VALUES ({key}, 0); UPDATE t SET n = n + 1")
    };
    client.batch_execute(&(batch("a", 1) + "; ROLLBACK")).await.unwrap();
    client.batch_execute(&batch("a", 1)).await.unwrap();
    let repeated = batch("a", 1) + "; COMMIT";
    let (second, first) = futures::join!(other.batch_execute(&repeated), client.batch_execute("COMMIT"));
    first.and(second).unwrap();
    drop(server);

    let server = Server::start(data.path());
    let client = server.connect().await;
    let version = one(&client, "SELECT fulmar_version()").await;
    client.batch_execute(&batch("a", 1)).await.unwrap();
    assert_eq!(ask(&client, "COPY t FROM STDIN", Some("5\t5\n")).await.lines, ["ok 0"]);
    client.batch_execute("COMMIT").await.unwrap();
    assert_eq!(one(&client, "SELECT fulmar_version()").await, version);
    commit(&client, &(batch("b", 2) + "; COMMIT")).await;
    assert_eq!(rows(&client, "SELECT * FROM t").await, ["0 | 2", "1 | 2", "2 | 1"]);
    assert_eq!(one(&client, "SELECT count(*) FROM fulmar.batches").await, "2");
    assert_fails(&client, "DELETE FROM t; SET LOCAL fulmar.batch_id = 'late'", "25001").await;
}

#[tokio::test]
async fn a_time_names_one_version_while_commits_are_under_way() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (writer, reader) = (server.connect().await, server.connect().await);
    commit(&writer, "CREATE TABLE t (k int)").await;
    let count = "SELECT count(*) FROM t FOR VERSION AS OF (now())";
    for _ in 0..40 {
        let write = async {
            for _ in 0..3 {
                writer.batch_execute("INSERT INTO t VALUES (1)").await.unwrap();
            }
        };
        let read = async {
            reader.batch_execute("BEGIN").await.unwrap();
            one(&reader, count).await
        };
        let ((), during) = futures::join!(write, read);
        assert_eq!(one(&reader, count).await, during);
        reader.batch_execute("COMMIT").await.unwrap();
    }
}
