//! Schema changes and sequences, in what PostgreSQL cannot show: files, storage parameters, writers and crashes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tokio_postgres::Client;

use crate::answer::{ask, rows};
use crate::server::Server;

const FILES: &str = "SELECT DISTINCT file FROM fulmar.tablets WHERE table_name = 't' ORDER BY 1";
const DEFINITION: &str = "SELECT kind, sort_by, partition_by, history FROM fulmar.tables WHERE table_name = 't'";

async fn run(client: &Client, sql: &str) {
    client.batch_execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
}

#[tokio::test]
async fn only_the_changes_that_must_rewrite_do() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    run(&client, "CREATE TABLE t (k int PRIMARY KEY, n int2, s varchar(9), gone text)").await;
    run(&client, "INSERT INTO t SELECT g, g % 10, g % 7, 'x' FROM generate_series(1, 5000) g").await;
    for (change, rewrites) in [
        ("ADD a int DEFAULT 5 NOT NULL, ADD at timestamptz DEFAULT now(), DROP gone", false),
        ("RENAME n TO m", false),
        ("ALTER k TYPE bigint, ALTER m TYPE numeric(9), ALTER s TYPE text, ALTER a TYPE bigint", false),
        ("ADD CHECK (m < 10), ALTER s SET NOT NULL, SET (history = '1 hour', sort_by = 'k')", false),
        ("ADD r float8 DEFAULT random()", true),
        ("SET (sort_by = 'm, k', partition_by = 'bucket(3, s)')", true),
        ("RENAME m TO \"order\"", false),
        ("ALTER s TYPE int USING s::int", true),
        ("ADD UNIQUE (r, k)", true),
        ("DROP CONSTRAINT t_pkey, DROP r", false),
    ] {
        run(&client, "VACUUM t").await;
        let before = rows(&client, FILES).await;
        run(&client, &format!("ALTER TABLE t {change}")).await;
        assert_eq!(rows(&client, FILES).await != before, rewrites, "{change}");
    }
    drop(server);

    let server = Server::start(data.path());
    let client = server.connect().await;
    let totals = "SELECT count(*), sum(k), sum(\"order\"), sum(s), sum(a), count(DISTINCT at) FROM t";
    assert_eq!(rows(&client, totals).await, ["5000 | 12502500 | 22500 | 14997 | 25000 | 1"]);
    let parameters = rows(&client, "SELECT reloptions::text FROM pg_class WHERE relname = 't'").await;
    assert_eq!(parameters, [r#"{"history=1 hour","sort_by=\"order\", k","partition_by=bucket(3, s)"}"#]);
    assert_eq!(ask(&client, "INSERT INTO t (k, \"order\", s) VALUES (0, 10, 0)", None).await.lines, ["error 23514"]);
    run(&client, "ALTER TABLE t DROP \"order\", RESET (partition_by, history)").await;
    assert_eq!(rows(&client, DEFINITION).await, ["plain | k | NULL | 00:15:00"]);
}

#[tokio::test]
async fn a_change_that_fails_changes_nothing() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    run(&client, "CREATE TABLE t (k int, s text, h hll) WITH (sort_by = 'k')").await;
    run(&client, "INSERT INTO t SELECT g, g % 2000 FROM generate_series(1, 3000) g").await;
    run(&client, "VACUUM").await;
    let state = async || {
        let content = rows(&client, "SELECT k, s, fulmar_version() FROM t WHERE k = 7").await;
        (content, rows(&client, DEFINITION).await, rows(&client, FILES).await)
    };
    let before = state().await;
    for (change, state_code, cause) in [
        ("SET (sort_by = 'nope')", "22023", "Column \"nope\" does not exist"),
        ("SET (sort_by = 'h')", "22023", "cannot be compared"),
        ("SET (partition_by = 'day(s)')", "22023", "not a date or timestamp"),
        ("SET (history = '-1 hour')", "22023", "history"),
        ("SET (aggregate = 'sum(s), sketch_union(h)')", "22023", "needs a number"),
        ("SET (fillfactor = 5)", "22023", "out of bounds"),
        ("SET (colour = 'red')", "22023", "unrecognized parameter"),
        ("SET (ttl = '1 day')", "0A000", "ttl"),
        ("SET (serving = 'often')", "22023", "serving"),
        ("ADD UNIQUE (h)", "42704", "hll"),
        ("ADD UNIQUE (s)", "23505", "could not create unique index \"t_s_key\""),
        ("ALTER k TYPE int2 USING k * 20", "22003", "smallint out of range"),
        ("SET (sort_by = 's'), ADD CHECK (k < 3000)", "23514", "t_k_check"),
    ] {
        let error = client.batch_execute(&format!("ALTER TABLE t ADD extra int, {change}")).await.unwrap_err();
        let error = error.as_db_error().unwrap();
        assert_eq!(error.code().code(), state_code, "{change}");
        assert!(format!("{error}").contains(cause), "{change}: {error}");
        assert_eq!(state().await, before, "{change}");
    }
}

#[tokio::test]
async fn an_aggregate_table_changes_as_its_merged_rows_would() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    run(
        &client,
        "CREATE TABLE t WITH (aggregate = 'sum(n)') AS SELECT g % 2 AS k, 1 AS n FROM generate_series(1, 6) g",
    )
    .await;
    run(&client, "VACUUM").await;
    for (change, fact, expected) in [
        ("ADD site text DEFAULT 'a'", "(1, 10, 'b'), (1, 1, 'a')", &["0 | 3 | a", "1 | 4 | a", "1 | 10 | b"][..]),
        (
            "ADD m int DEFAULT 5, SET (aggregate = 'sum(n), sum(m)')",
            "(0, 1, 'a', 1)",
            &["0 | 4 | a | 6", "1 | 4 | a | 5", "1 | 10 | b | 5"],
        ),
        ("RENAME m TO most", "(0, 1, 'a', 1)", &["0 | 5 | a | 7", "1 | 4 | a | 5", "1 | 10 | b | 5"]),
        ("DROP site", "(0, 1, 1)", &["0 | 6 | 8", "1 | 14 | 10"]),
        ("SET (aggregate = 'sum(n), max(most)')", "(0, 1, 2), (0, 0, 0)", &["0 | 7 | 8", "1 | 14 | 10"]),
        ("ALTER n TYPE int USING n / 2", "(1, 1, 11)", &["0 | 3 | 8", "1 | 8 | 11"]),
        ("ALTER most DROP DEFAULT", "(0, 0)", &["0 | 3 | 8", "1 | 8 | 11"]),
        ("ALTER most SET NOT NULL", "(0, 0, 0)", &["0 | 3 | 8", "1 | 8 | 11"]),
        ("SET (partition_by = 'k')", "(0, 0, 0)", &["0 | 3 | 8", "1 | 8 | 11"]),
        ("RESET (aggregate)", "(1, 1, 1)", &["0 | 3 | 8", "1 | 1 | 1", "1 | 8 | 11"]),
        ("SET (aggregate = 'min(n), bit_or(most)')", "(0, 2, 1)", &["0 | 2 | 9", "1 | 1 | 11"]),
    ] {
        run(&client, &format!("ALTER TABLE t {change}")).await;
        run(&client, &format!("INSERT INTO t VALUES {fact}")).await;
        assert_eq!(rows(&client, "SELECT * FROM t ORDER BY 1, 2").await, expected, "{change}");
    }
}

/// Each transaction moves one unit between two rows, and adds a row of nothing.
async fn transfer(client: Client, writer: i32, stop: Arc<AtomicBool>) -> usize {
    let mut commits = 0;
    while !stop.load(Relaxed) {
        let from = 1 + (commits as i32 * 2 + writer) % 1000;
        let debit = format!("UPDATE t SET n = n - 1 WHERE k = {from}");
        let credit = format!("UPDATE t SET n = n + 1 WHERE k = {}", from + 1000);
        run(&client, &format!("{debit}; {credit}; INSERT INTO t (n) VALUES (0)")).await;
        commits += 1;
    }
    commits
}

#[tokio::test]
async fn rewrites_keep_what_writers_commit_meanwhile() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    run(&client, "CREATE TABLE t (k serial, n int); INSERT INTO t (n) SELECT 100 FROM generate_series(1, 20000)").await;
    let stop = Arc::new(AtomicBool::new(false));
    let mut writers = Vec::new();
    for writer in 0..2 {
        writers.push(tokio::spawn(transfer(server.connect().await, writer, stop.clone())));
    }
    for change in [
        "ADD PRIMARY KEY (k)",
        "ALTER n TYPE float8",
        "ADD twice float8 GENERATED ALWAYS AS (n * 2) STORED",
        "ADD note text DEFAULT 'x', ADD CHECK (k > 0)",
        "SET (sort_by = 'n', partition_by = 'bucket(2, k)')",
    ] {
        run(&client, &format!("ALTER TABLE t {change}")).await;
        assert_eq!(rows(&client, "SELECT sum(n) FROM t").await, ["2000000"], "{change}");
    }
    stop.store(true, Relaxed);
    let mut commits = 0;
    for writer in writers {
        commits += writer.await.unwrap();
    }
    drop(server);

    let server = Server::start(data.path());
    let totals =
        "SELECT count(*), count(DISTINCT k), sum(twice), sum(n - 100) FILTER (WHERE k BETWEEN 1001 AND 2000) FROM t";
    let count = 20_000 + commits;
    assert_eq!(rows(&server.connect().await, totals).await, [format!("{count} | {count} | 4000000 | {commits}")]);
}

#[tokio::test]
async fn a_new_check_holds_for_rows_that_its_snapshot_cannot_see() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (client, other) = (server.connect().await, server.connect().await);
    run(&client, "CREATE TABLE t (n int)").await;
    run(&client, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM t").await;
    run(&other, "INSERT INTO t VALUES (-1)").await;
    assert_eq!(ask(&client, "ALTER TABLE t ADD CHECK (n > 0)", None).await.lines, ["error 23514"]);
}

#[tokio::test]
async fn a_sequence_never_repeats_a_committed_value() {
    let data = tempfile::tempdir().unwrap();
    let next = async |client: &Client| rows(client, "SELECT nextval('t_k_seq')").await[0].parse::<i64>().unwrap();
    let mut server = Server::start(data.path());
    run(&server.connect().await, "CREATE TABLE t (k serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES").await;
    for (draws, is_clean) in [(1, false), (40, true), (33, false), (0, false), (5000, false), (3, true)] {
        let (client, open) = (server.connect().await, server.connect().await);
        // The first mark of this start is made for a transaction that never commits.
        run(&open, "BEGIN; INSERT INTO t DEFAULT VALUES").await;
        run(&client, &format!("INSERT INTO t SELECT nextval('t_k_seq') FROM generate_series(1, {draws})")).await;
        let last = next(&client).await;
        if is_clean {
            server.stop().await
        } else {
            drop(server)
        }
        server = Server::start(data.path());
        let skipped = next(&server.connect().await).await - last - 1;
        assert!((0..=if is_clean { 0 } else { 32 }).contains(&skipped), "{skipped} skipped after {draws} draws");
    }
}

#[tokio::test]
async fn two_changes_of_one_sequence_take_turns() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (first, second) = (server.connect().await, server.connect().await);
    run(&first, "CREATE SEQUENCE s").await;
    run(&first, "BEGIN; ALTER SEQUENCE s RESTART 100").await;
    assert_eq!(rows(&second, "SELECT nextval('s')").await, ["1"]);
    run(&second, "SET lock_timeout = 20").await;
    assert_eq!(ask(&second, "DROP SEQUENCE s", None).await.lines, ["error 55P03"]);
    tokio::join!(run(&second, "RESET lock_timeout; ALTER SEQUENCE s INCREMENT 5"), run(&first, "COMMIT"));
    assert_eq!(rows(&second, "SELECT nextval('s'), nextval('s')").await, ["100 | 105"]);
}
