//! What golden files cannot show of writes: the words of errors, tags, order, paths, and several writers at once.

use futures::future::join_all;
use tempfile::TempDir;
use tokio_postgres::Client;
use tokio_postgres::error::DbError;

use crate::answer::{ask, rows};
use crate::server::{Server, copy_in};

async fn start(setup: &str) -> (Client, Server, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    run(&client, setup).await;
    (client, server, data)
}

async fn run(client: &Client, sql: &str) {
    client.batch_execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
}

async fn error(client: &Client, sql: &str) -> DbError {
    client.batch_execute(sql).await.expect_err(sql).as_db_error().unwrap().clone()
}

/// The first column as text, in the order in which the rows came.
async fn in_order(client: &Client, sql: &str) -> Vec<String> {
    client.query(sql, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
}

#[tokio::test]
async fn a_broken_check_names_its_constraint_row_and_line() {
    let (client, _server, _data) =
        start("CREATE TABLE t (n int CONSTRAINT z CHECK (n < 9000), s text, CONSTRAINT a CHECK (n <> 9000))").await;
    let updated = "INSERT INTO t VALUES (1, 'x'); UPDATE t SET n = 9000";
    for sql in ["INSERT INTO t SELECT g, 'x' FROM generate_series(8000, 9500) g", updated] {
        let error = error(&client, sql).await;
        assert_eq!(error.message(), "new row for relation \"t\" violates check constraint \"a\"");
        assert_eq!((error.detail(), error.constraint()), (Some("Failing row contains (9000, x)."), Some("a")));
    }
    let data: String = (1..=9500).map(|n| format!("{n}\tx\n")).collect();
    let error = copy_in(&client, "COPY t FROM STDIN", data).await.unwrap_err();
    assert_eq!(error.as_db_error().unwrap().where_(), Some("COPY t, line 9000: \"9000\tx\""));
}

#[tokio::test]
async fn serial_numbers_follow_the_lines_of_a_copy() {
    let (client, _server, _data) = start("CREATE TABLE t (id serial, line int, filler text)").await;
    let data: String = (1..=40_000).map(|line| format!("{line}\t{line:0100}\n")).collect();
    copy_in(&client, "COPY t (line, filler) FROM STDIN", data).await.unwrap();
    assert_eq!(rows(&client, "SELECT count(*) FROM t WHERE id = line").await, ["40000"]);
}

#[tokio::test]
async fn returning_keeps_the_order_of_values() {
    let (client, _server, _data) = start("CREATE TABLE t (k int PRIMARY KEY); INSERT INTO t VALUES (0), (7)").await;
    let keys: Vec<_> = (0..500).map(|n| (n * 7919 % 500).to_string()).collect();
    let insert = format!("INSERT INTO t VALUES ({}) ON CONFLICT (k) DO UPDATE SET k = excluded.k", keys.join("), ("));
    for list in ["k::text", "k::text, (SELECT count(*) FROM t earlier WHERE earlier.k = t.k)"] {
        assert_eq!(in_order(&client, &format!("{insert} RETURNING {list}")).await, keys);
    }
}

#[tokio::test]
async fn a_write_by_key_needs_no_executor_and_only_analyze_runs_it() {
    let (client, _server, _data) =
        start("CREATE TABLE t (k int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)").await;
    for (sql, heading) in [
        ("UPDATE t SET n = n + 1 WHERE k = 1 RETURNING n", "Update on t"),
        ("SELECT * FROM t WHERE k = 1 FOR UPDATE", "LockRows on t"),
        ("DELETE FROM t WHERE k = 2", "Delete on t"),
        ("UPDATE t SET n = n WHERE k = (SELECT k FROM t WHERE k = 1 FOR UPDATE SKIP LOCKED)", "LockRows on t"),
    ] {
        for explain in ["EXPLAIN (COSTS off)", "EXPLAIN (ANALYZE, COSTS off)"] {
            let lines = in_order(&client, &format!("{explain} {sql}")).await;
            assert_eq!(lines[0], heading);
            assert!(lines.concat().contains("KeyLookup") && !lines.concat().contains("ArtusScan"), "{lines:?}");
        }
    }
    assert_eq!(rows(&client, "SELECT n FROM t").await, ["1"]);
    let moved = "WITH gone AS (DELETE FROM t RETURNING *) INSERT INTO t SELECT k + 1, sum(n) FROM gone GROUP BY k";
    for explain in ["EXPLAIN (COSTS off)", "EXPLAIN (ANALYZE, COSTS off)"] {
        let mut lines = in_order(&client, &format!("{explain} {moved}")).await;
        lines.retain(|line| line.ends_with(" on t") && !line.starts_with(' '));
        assert_eq!(lines, ["Delete on t", "Insert on t"]);
    }
    assert_eq!(rows(&client, "SELECT * FROM t").await, ["2 | 1"]);
}

#[tokio::test]
async fn concurrent_upserts_neither_fail_nor_lose_an_increment() {
    let (client, server, _data) = start("CREATE TABLE t (k int PRIMARY KEY, n int)").await;
    let writer = async |_| {
        let client = server.connect().await;
        for round in 0..40 {
            let key = round / 4;
            run(&client, &format!("INSERT INTO t VALUES ({key}, 1) ON CONFLICT (k) DO UPDATE SET n = t.n + 1")).await;
            run(&client, &format!("UPDATE t SET n = n + 1 WHERE k = {key}")).await;
        }
    };
    join_all((0..6).map(writer)).await;
    assert_eq!(rows(&client, "SELECT count(*), min(n), max(n) FROM t").await, ["10 | 48 | 48"]);
}

#[tokio::test]
async fn workers_that_skip_locked_rows_take_each_job_once() {
    let setup = "CREATE TABLE jobs (id int PRIMARY KEY, runs int); INSERT INTO jobs SELECT generate_series(1, 60), 0";
    let (client, server, _data) = start(setup).await;
    let take = "UPDATE jobs SET runs = runs + 1
                WHERE id = (SELECT id FROM jobs WHERE runs = 0 ORDER BY id FOR UPDATE SKIP LOCKED LIMIT 1)";
    run(&client, "BEGIN; SELECT * FROM jobs WHERE id <= 2 FOR SHARE").await;
    let worker = async |_| {
        let client = server.connect().await;
        while client.execute(take, &[]).await.unwrap() == 1 {}
    };
    join_all((0..4).map(worker)).await;
    assert_eq!(rows(&client, "SELECT runs, count(*) FROM jobs GROUP BY 1").await, ["0 | 2", "1 | 58"]);

    // A skipped row is still there for the query's other scans.
    let other = server.connect().await;
    let firsts = "SELECT id FROM jobs j WHERE NOT EXISTS (SELECT FROM jobs WHERE id = j.id - 2) FOR UPDATE SKIP LOCKED";
    assert_eq!(rows(&other, firsts).await, [""; 0]);
    assert_eq!(rows(&other, "SELECT id FROM jobs WHERE id = 1 FOR SHARE NOWAIT").await, ["1"]);
    let refusal = error(&other, "SELECT id FROM jobs WHERE id = 1 FOR UPDATE NOWAIT").await;
    assert_eq!(refusal.message(), "could not obtain lock on row in relation \"jobs\"");
}

#[tokio::test]
async fn an_aggregate_table_takes_facts_and_deletes_by_merged_value() {
    let (client, _server, _data) = start(
        "CREATE TABLE a (k int CHECK (k <> 0), n bigint) WITH (aggregate = 'sum(n)');
         INSERT INTO a VALUES (1, 5), (2, 7), (NULL, 1)",
    )
    .await;
    assert_eq!(rows(&client, "INSERT INTO a VALUES (1, 2), (NULL, 1) RETURNING *").await, ["1 | 2", "NULL | 1"]);
    assert_eq!(ask(&client, "INSERT INTO a VALUES (0, 1)", None).await.lines, ["error 23514"]);
    assert_eq!(rows(&client, "DELETE FROM a WHERE n = 5 RETURNING k").await, [""; 0]);
    let delete = "DELETE FROM a USING generate_series(1, 2) WHERE n = 7 RETURNING a.*";
    assert_eq!(rows(&client, delete).await, ["1 | 7", "2 | 7"]);
    assert_eq!(rows(&client, "SELECT * FROM a").await, ["NULL | 2"]);
    for sql in [
        "UPDATE a SET n = 1",
        "INSERT INTO a VALUES (1, 1) ON CONFLICT DO NOTHING",
        "MERGE INTO a USING a b ON true WHEN MATCHED THEN DELETE",
        "SELECT * FROM a FOR UPDATE",
    ] {
        let error = error(&client, sql).await;
        assert!(error.code().code() == "0A000" && error.hint().is_some(), "{sql}: {error:?}");
    }
}
