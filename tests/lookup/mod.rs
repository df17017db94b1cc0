//! Holds `KeyLookup`, and the plans that texts share, to the general path's answers, types and errors.

pub mod generate;
mod pipeline;
mod text;

use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use self::generate::{COLUMNS, Queries, TABLES, fill};
use crate::answer::{ask, rows};
use crate::server::Server;
use crate::wire::client::{self as raw, bind, describe, execute, parse, sync};

async fn is_lookup(client: &Client, explain: &str) -> bool {
    rows(client, explain).await.iter().any(|line| line.contains("KeyLookup"))
}

/// What a client is told, in the simple protocol or through the unnamed statement. An error has its position.
fn told(client: &mut raw::Client, sql: &str, is_simple: bool) -> Vec<String> {
    let answer = match is_simple {
        true => client.query(sql),
        false => client.exchange(&[parse("", sql), describe("S"), bind("", "", &[]), execute("", 0), sync()]),
    };
    let mut messages: Vec<_> = answer.split(", ").map(str::to_owned).collect();
    if messages.iter().any(|message| message.starts_with("E ")) {
        // A scan may send rows before it fails.
        messages.retain(|message| message.starts_with("E "));
        messages.extend(client.error.iter().filter(|field| field.starts_with('P')).cloned());
    } else if !sql.contains("ORDER BY") {
        messages.sort();
    }
    messages
}

/// Both paths are asked in one session, so that they see the same uncommitted rows.
fn compare(client: &mut raw::Client, shapes: std::ops::Range<u64>, in_transaction: bool) {
    const TEXTS_PER_SHAPE: u64 = 3;
    let (mut with_rows, count) = (0, (shapes.end - shapes.start) * TEXTS_PER_SHAPE);
    let ask = |client: &mut raw::Client, sql: &str, is_simple| {
        let answer = told(client, sql, is_simple);
        if in_transaction && answer[0].starts_with("E ") {
            client.query("ROLLBACK TO asked");
        }
        answer
    };
    let set_path = |client: &mut raw::Client, state| {
        let savepoint = if in_transaction { "; SAVEPOINT asked" } else { "" };
        assert!(client.query(&format!("SET fulmar.fast_path = {state}{savepoint}")).starts_with("C SET"));
    };
    for shape in shapes {
        let text = |number| {
            let values = StdRng::seed_from_u64(shape * TEXTS_PER_SHAPE + number);
            (Queries { shape: StdRng::seed_from_u64(shape), values }.next(), (shape + number) % 2 == 0)
        };
        let texts: Vec<_> = (0..TEXTS_PER_SHAPE).map(text).collect();
        set_path(client, "off");
        let expected: Vec<_> = texts.iter().map(|(sql, is_simple)| ask(client, sql, *is_simple)).collect();
        set_path(client, "on");
        for ((sql, is_simple), expected) in texts.iter().zip(expected) {
            assert_eq!(ask(client, sql, *is_simple), expected, "{sql}");
            with_rows += u64::from(expected.iter().any(|message| message.starts_with("D ")));
            // An overflowed sum sends a lookup to the general path, even in a row that a filter drops.
            let how = if sql.contains("views") && sql.contains("FROM sums") { "" } else { "ANALYZE" };
            if !expected[0].starts_with("E ") {
                assert!(client.query(&format!("EXPLAIN {how} {sql}")).contains("KeyLookup"), "not a lookup: {sql}");
            }
        }
    }
    assert!(with_rows > count / 3, "only {with_rows} queries found anything");
}

#[test]
fn agrees_with_the_general_path() {
    const SHAPES: u64 = 70;
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let mut client = raw::Client::connect(&server.address);
    let erase = |table: &str, small| format!("DELETE FROM {table} WHERE small = {small} AND code = 'c1'");
    let change = |table: &str| match table.starts_with("by_") {
        true => format!("DELETE FROM {table} WHERE n % 11 = 0; UPDATE {table} SET views = n WHERE n % 3 = 0"),
        false => erase(table, 0),
    };
    type Stage<'a> = &'a dyn Fn(&str, &str) -> String;
    let stages: [Stage<'_>; 5] = [
        &|table, key| format!("CREATE TABLE {table} ({COLUMNS}{key}; {}", fill(table, 0)),
        &|table, _| fill(table, 1),
        &|table, _| fill(table, 2),
        &|table, _| change(table),
        &|table, _| format!("{}; {}", fill(table, 3), erase(table, 1)),
    ];
    for (number, stage) in (0..).zip(stages) {
        let in_transaction = number == 4;
        if in_transaction {
            client.query("BEGIN");
        }
        for (table, key) in TABLES {
            let answer = client.query(&stage(table, key));
            assert!(!answer.contains("E ERROR"), "{table}: {:?}", client.error);
        }
        if number == 1 {
            client.query("VACUUM");
        }
        compare(&mut client, number * SHAPES..(number + 1) * SHAPES, in_transaction);
    }
    client.query("SET fulmar.fast_path = off");
    assert!(!client.query("EXPLAIN SELECT * FROM by_n WHERE n = 1").contains("KeyLookup"));
}

#[tokio::test]
async fn absorbs_facts_only_while_no_sum_can_have_overflowed() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    let table = "CREATE TABLE t (k int, day int, n int2) WITH (aggregate = 'sum(n)')";
    for sql in [table, "INSERT INTO t VALUES (1, 1, 30000), (1, 2, 5)", "VACUUM t"] {
        client.batch_execute(sql).await.unwrap();
    }
    let total = "SELECT sum(n) FROM t WHERE k = 1";
    assert!(rows(&client, &format!("EXPLAIN {total}")).await.iter().any(|line| line.contains("absorbed")));
    for (fact, expected) in
        [("1, 2", "30007"), ("2, 30000", "60007"), ("1, 30000", "error 22003"), ("1, -30000", "60007")]
    {
        client.batch_execute(&format!("INSERT INTO t VALUES (1, {fact})")).await.unwrap();
        assert_eq!(ask(&client, total, None).await.lines.last().unwrap(), expected);
    }
}

#[tokio::test]
async fn merges_only_the_keys_that_a_limit_reaches() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    for sql in [
        "CREATE TABLE t (k int, day int, n int) WITH (aggregate = 'sum(n)')",
        "INSERT INTO t SELECT k, day, day FROM generate_series(1, 2) k, generate_series(1, 5000) day",
        "VACUUM t",
        "DELETE FROM t WHERE k = 1 AND day IN (2, 4999)",
        "INSERT INTO t VALUES (1, 5001, 7), (1, 5000, 1), (1, 1, 1), (2, 5002, 9), (1, 0, 3)",
    ] {
        client.batch_execute(sql).await.unwrap();
    }
    for (rest, expected) in [
        ("k = 1 ORDER BY day LIMIT 3", ["3", "2", "3"]),
        ("k = 1 ORDER BY day DESC LIMIT 3", ["7", "5001", "4998"]),
        ("k IN (1, 2) AND n <> 7 ORDER BY day DESC, k LIMIT 3", ["9", "5001", "5000"]),
    ] {
        let sql = format!("SELECT n FROM t WHERE {rest}");
        assert_eq!(rows(&client, &sql).await, expected, "{sql}");
        assert!(is_lookup(&client, &format!("EXPLAIN ANALYZE {sql}")).await, "{sql}");
    }
}

#[tokio::test]
async fn takes_parameters_and_leaves_large_results_to_a_scan() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    for statement in [
        "CREATE TABLE t (k int, n int, PRIMARY KEY (k, n))",
        "INSERT INTO t SELECT least(g / 10, 2), g FROM generate_series(0, 9999) AS g",
        "VACUUM t",
    ] {
        client.batch_execute(statement).await.unwrap();
    }

    let count = client.prepare_typed("SELECT count(*) FROM t WHERE k = $1", &[Type::INT8]).await.unwrap();
    for (key, expected) in [(Some(1_i64), 10_i64), (Some(2), 9980), (Some((1 << 32) + 1), 0), (None, 0)] {
        assert_eq!(client.query_one(&count, &[&key]).await.unwrap().get::<_, i64>(0), expected);
    }
    assert!(!is_lookup(&client, "EXPLAIN ANALYZE SELECT n FROM t WHERE k = 2").await);
    assert_eq!(rows(&client, "SELECT n FROM t WHERE k = 1").await.len(), 10);
    assert_eq!(rows(&client, "SELECT n FROM t WHERE k = 2").await.len(), 9980);
    assert!(is_lookup(&client, "EXPLAIN ANALYZE SELECT sum(n) FROM t WHERE k = 2").await);

    let latest = "SELECT n FROM t WHERE k = 2 AND n % 2 = 0 ORDER BY n DESC LIMIT 2";
    assert!(is_lookup(&client, &format!("EXPLAIN ANALYZE {latest}")).await);
    assert_eq!(rows(&client, latest).await, ["9998", "9996"]);
    assert_eq!(ask(&client, "SELECT n FROM t WHERE k = 1 LIMIT -1", None).await.lines, ["error 2201W"]);

    client.batch_execute("BEGIN; INSERT INTO t VALUES (1, -1)").await.unwrap();
    assert_eq!(rows(&client, "SELECT min(n), count(*) FROM t WHERE k = 1").await, ["-1 | 11"]);
}
