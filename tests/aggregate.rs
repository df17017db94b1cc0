//! Aggregate tables through SQL: a plain table of the same facts, grouped, is the oracle.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use crate::answer::{query, rows};
use crate::server::Server;

async fn start(set_up: &str) -> (tempfile::TempDir, Server, Client) {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    run(&client, set_up).await;
    (data, server, client)
}

async fn run(client: &Client, sql: &str) {
    client.batch_execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
}

/// The rows, which must be the same with and without shortcuts.
async fn both_ways(client: &Client, sql: &str) -> Result<Vec<String>, SqlState> {
    let mut answers = Vec::new();
    for fast_path in ["off", "on"] {
        run(client, &format!("SET fulmar.fast_path = {fast_path}")).await;
        answers.push(query(client, sql).await.map_err(|error| error.code().unwrap().clone()));
    }
    assert_eq!(answers[0], answers[1], "{sql}");
    answers.remove(0).map(|mut lines| lines.split_off(1))
}

/// The line of the plan that says how facts are merged.
async fn merge_of(client: &Client, explain: &str) -> String {
    let plan = rows(client, explain).await;
    let line = plan.iter().find_map(|line| line.split_once("Merge: "));
    line.unwrap_or_else(|| panic!("{plan:#?}")).1.trim_end_matches('\'').to_owned()
}

const STATS: &str = "
    CREATE TABLE stats (video int, country text, views bigint, cents numeric(12, 2), first_seen int, peak float8,
                        flags int, viewers hll)
      WITH (aggregate = 'sum(views), sum(cents), min(first_seen), max(peak), bit_or(flags), sketch_union(viewers)');
    CREATE TABLE facts (video int, country text, views bigint, cents numeric(12, 2), first_seen int, peak float8,
                        flags int, viewers hll);
    CREATE TABLE videos AS SELECT g AS id, g % 3 AS genre FROM generate_series(0, 40) g";

const GROUPED: &str = "
    WITH stats AS (SELECT video, country, sum(views)::bigint AS views, sum(cents) AS cents, min(first_seen) AS first_seen,
                          max(peak) AS peak, bit_or(flags) AS flags, sketch_union(viewers) AS viewers
                   FROM facts GROUP BY 1, 2)";

/// Each with whether its own aggregates absorb the merge.
const QUERIES: [(&str, bool); 16] = [
    (
        "SELECT video, country, views, cents, first_seen, peak, flags, hll_count(viewers) FROM stats WHERE video < 9 ORDER BY 1, 2",
        false,
    ),
    ("SELECT count(*), count(views) FROM stats", false),
    ("SELECT video, country FROM stats WHERE views > 150 ORDER BY 1, 2 LIMIT 50", false),
    ("SELECT count(*) FROM stats WHERE views = 0 OR first_seen > 90", false),
    ("SELECT max(views), min(peak), sum(first_seen), avg(cents) FROM stats", false),
    ("SELECT sum(views) FROM stats WHERE flags = 3", false),
    ("SELECT sum(DISTINCT views) FROM stats", false),
    ("SELECT sum(video), sum(views) FROM stats", false),
    ("SELECT sum(abs(views)) FROM stats", false),
    ("SELECT sum(views) FROM stats JOIN videos ON views = id", false),
    ("SELECT sum(views) FILTER (WHERE cents > 0) FROM stats", false),
    (
        "SELECT sum(views), sum(cents), min(first_seen), max(peak), bit_or(flags), hll_count(sketch_union(viewers)) FROM stats",
        true,
    ),
    (
        "SELECT country, sum(views) FILTER (WHERE video % 2 = 0), count(DISTINCT video) FROM stats GROUP BY 1 ORDER BY 1",
        true,
    ),
    ("SELECT DISTINCT country FROM stats WHERE video > 3 ORDER BY 1", true),
    ("SELECT genre, sum(views) FROM stats JOIN videos ON video = id GROUP BY 1 ORDER BY 1", true),
    ("SELECT sum(v) FROM (SELECT views AS v, upper(country) AS c FROM stats) s WHERE c <> 'C1'", true),
];

const LOOKUPS: [&str; 5] = [
    "SELECT views, cents, hll_count(viewers) FROM stats WHERE video = 3 AND country = 'c1'",
    "SELECT country, views FROM stats WHERE video IN (2, 3) AND views > 0 ORDER BY video, country",
    "SELECT count(*), sum(views) FROM stats WHERE video = 5",
    "SELECT country, peak FROM stats WHERE video = 4 ORDER BY country DESC LIMIT 2",
    "SELECT video, flags FROM stats WHERE video BETWEEN 6 AND 8 ORDER BY video, country LIMIT 7",
];

async fn add_facts(client: &Client, numbers: std::ops::Range<i32>, videos: i32) {
    for table in ["stats", "facts"] {
        let sql = format!(
            "INSERT INTO {table} SELECT g * 7 % {videos}, nullif('c' || g % 4, 'c3'), nullif(g % 201 - 90, 5),
                 (g % 301 - 150) / 4.0, g % 97, g % 89 / 8.0, 1 << g % 3, to_hll(g % 500)
             FROM generate_series({}, {}) g",
            numbers.start,
            numbers.end - 1
        );
        run(client, &sql).await;
    }
}

async fn compare_all(client: &Client) {
    for sql in QUERIES.iter().map(|(sql, _)| *sql).chain(LOOKUPS) {
        let wanted = rows(client, &format!("{GROUPED} {sql}")).await;
        assert_eq!(both_ways(client, sql).await.unwrap(), wanted, "{sql}");
    }
}

#[tokio::test]
async fn queries_see_merged_rows_whatever_is_compacted() {
    let (data, server, client) = start(STATS).await;
    compare_all(&client).await;
    add_facts(&client, 0..500, 41).await;
    compare_all(&client).await;
    add_facts(&client, 500..9000, 1501).await;
    run(&client, "BEGIN").await;
    add_facts(&client, 9000..9100, 11).await;
    run(&client, "DELETE FROM stats WHERE video = 5 AND country = 'c0' OR video = 7").await;
    run(&client, "DELETE FROM facts WHERE video = 5 AND country = 'c0' OR video = 7").await;
    add_facts(&client, 9100..9120, 11).await;
    compare_all(&client).await;
    run(&client, "COMMIT").await;
    server.stop().await;

    let server = Server::start(data.path());
    let client = server.connect().await;
    compare_all(&client).await;
    run(&client, "VACUUM stats").await;
    compare_all(&client).await;
    for (sql, is_absorbed) in QUERIES {
        let how = merge_of(&client, &format!("EXPLAIN {sql}")).await;
        assert_eq!(how, if is_absorbed { "absorbed by the aggregate" } else { "by key" }, "{sql}");
    }
    for sql in LOOKUPS {
        assert!(rows(&client, &format!("EXPLAIN {sql}")).await.concat().contains("KeyLookup"), "{sql}");
    }
}

#[tokio::test]
async fn large_overlaps_merge_in_slices_and_small_ones_touch_little() {
    let (_data, _server, client) = start(
        "CREATE TABLE t (k int, n bigint) WITH (aggregate = 'sum(n)');
         BEGIN;
         INSERT INTO t SELECT g, 1 FROM generate_series(1, 90000) g;
         INSERT INTO t SELECT 2 * g, 10 FROM generate_series(1, 60000) g",
    )
    .await;
    let sql = "SELECT n, count(*), sum(k) FROM t GROUP BY 1 ORDER BY 1";
    let wanted = ["1 | 45000 | 2025000000", "10 | 15000 | 1575015000", "11 | 45000 | 2025045000"];
    assert_eq!(rows(&client, sql).await, wanted);
    run(&client, "COMMIT").await;
    run(&client, "VACUUM t").await;
    assert_eq!(rows(&client, sql).await, wanted);
    assert_eq!(merge_of(&client, &format!("EXPLAIN ANALYZE {sql}")).await, "by key (facts merged=0)");

    run(&client, "INSERT INTO t VALUES (2, -11), (70001, 99), (90001, 100)").await;
    assert_eq!(
        rows(&client, "SELECT * FROM t WHERE n = 0 OR n > 11 ORDER BY k").await,
        ["2 | 0", "70001 | 100", "90001 | 100"]
    );
    assert_eq!(merge_of(&client, &format!("EXPLAIN ANALYZE {sql}")).await, "by key (facts merged=5)");
}

#[tokio::test]
async fn an_overflow_fails_only_the_queries_that_need_it() {
    let (_data, _server, client) = start(
        "CREATE TABLE t (k int, j int, n int, m int) WITH (aggregate = 'sum(n), sum(m)');
         INSERT INTO t VALUES (1, 1, 2147483647, 1), (1, 2, 4, 2), (2, 1, 5, 3), (1, 1, 1, 0)",
    )
    .await;
    for _ in 0..2 {
        for sql in [
            "SELECT * FROM t",
            "SELECT sum(n) FROM t",
            "SELECT n FROM t WHERE k = 1 AND j = 1",
            "SELECT k FROM t WHERE n < 0",
        ] {
            assert_eq!(both_ways(&client, sql).await, Err(SqlState::NUMERIC_VALUE_OUT_OF_RANGE), "{sql}");
        }
        for (sql, wanted) in [
            ("SELECT count(*), sum(m) FROM t", "3 | 6"),
            ("SELECT n FROM t WHERE k = 2", "5"),
            ("SELECT n FROM t WHERE k = 1 AND j % 2 = 0", "4"),
            ("SELECT sum(n) FROM t WHERE k + j > 2", "9"),
            ("SELECT sum(n) FROM t WHERE m > 1", "9"),
        ] {
            assert_eq!(both_ways(&client, sql).await.unwrap(), [wanted], "{sql}");
        }
        run(&client, "VACUUM t").await;
    }
    let error = query(&client, "SELECT n FROM t").await.unwrap_err();
    let error = error.as_db_error().unwrap();
    assert_eq!(error.message(), "sum in column \"n\" of table \"t\" is out of range for type integer");
    assert_eq!(error.detail(), Some("The sum is that of key (k, j)=(1, 1)."));

    for (mend, wanted) in [
        ("BEGIN; INSERT INTO t VALUES (1, 1, -2147483647, 0)", "10"),
        ("ROLLBACK; BEGIN; DELETE FROM t WHERE k = 1 AND j = 1", "9"),
        ("ROLLBACK; ALTER TABLE t ALTER n TYPE bigint", "2147483657"),
        ("ALTER TABLE t ALTER n TYPE numeric", "2147483657"),
    ] {
        run(&client, mend).await;
        assert_eq!(both_ways(&client, "SELECT sum(n) FROM t").await.unwrap(), [wanted], "{mend}");
    }
}

#[tokio::test]
async fn last_follows_commits_and_arrival_and_float_sums_are_exact() {
    let (_data, server, client) = start(
        "CREATE TABLE t (k int, state text, at int, price int, total float8)
           WITH (aggregate = 'last(state), max(at), last(price ORDER BY at), sum(total)')",
    )
    .await;
    let expect = async |wanted: &str| {
        assert_eq!(both_ways(&client, "SELECT state, at, price, total FROM t WHERE k = 1").await.unwrap(), [wanted]);
    };
    let slow = server.connect().await;
    run(&slow, "BEGIN; INSERT INTO t VALUES (1, 'began first', 5, 50, 1e100)").await;
    run(&client, "INSERT INTO t VALUES (1, 'a', 5, 51, 1), (1, 'b', 4, 40, 0.5), (1, NULL, NULL, 99, NULL)").await;
    expect("b | 5 | 51 | 1.5").await;
    run(&slow, "COMMIT").await;
    run(&client, "VACUUM t").await;
    expect("began first | 5 | 50 | 1e+100").await;

    run(
        &client,
        "BEGIN;
         INSERT INTO t VALUES (1, 'small', 9, NULL, -1e100);
         INSERT INTO t SELECT 1, 'large ' || g, 6, g, 0 FROM generate_series(1, 9000) g;
         COMMIT",
    )
    .await;
    expect("large 9000 | 9 | 9000 | 1.5").await;
    run(
        &client,
        "BEGIN;
         INSERT INTO t SELECT 1, 'large', 1, g, 0 FROM generate_series(1, 9000) g;
         INSERT INTO t VALUES (1, 'small', 7, 70, 0);
         COMMIT",
    )
    .await;
    for _ in 0..2 {
        expect("small | 9 | 70 | 1.5").await;
        run(&client, "VACUUM t").await;
    }
}
