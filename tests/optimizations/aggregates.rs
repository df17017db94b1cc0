//! Grouping by codes, runs and the sort order; aggregates from zone maps; functions once for each value; spilling.

use rand::RngExt;
use rand::rngs::StdRng;

use super::{Pair, analyze, condition, pick};
use crate::answer::{ask, rows};
use crate::server::Server;

const KEYS: &[&str] = &[
    "site",
    "day",
    "country",
    "flag",
    "level",
    "visitor",
    "token",
    "url",
    "ratio + 1",
    "price",
    "extract(dow FROM day)",
];
const CALLS: &[&str] = &[
    "count(*)",
    "count(level)",
    "sum(id)",
    "sum(price)",
    "avg(id)",
    "sum(id) FILTER (WHERE flag)",
    "min(url)",
    "max(seen)",
    "count(DISTINCT visitor)",
    "sum(DISTINCT level)",
];

/// The groups, as one row.
fn digest(keys: &str, calls: &str, rest: &str) -> String {
    format!("SELECT count(*), sum(hashtext(g::text)) FROM (SELECT {keys}, {calls} FROM {rest} GROUP BY {keys}) g")
}

fn several(random: &mut StdRng, choices: &[&str]) -> String {
    (0..random.random_range(1..=3)).map(|_| pick(random, choices)).collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn codes_and_runs_give_the_groups_that_hashing_does() {
    let pair = Pair::without(&["coded_groups"]).await.with_visits().await;
    pair.compare(40, "Rows Grouped by Code", |random| {
        let keys = if random.random_bool(0.7) { &KEYS[..5] } else { KEYS };
        digest(&several(random, keys), &several(random, CALLS), &format!("visits WHERE {}", condition(random)))
    })
    .await;
    // With a filter, a distinct count keeps a set for each group, and is not grouped in two levels.
    for (key, value) in [("site", "visitor"), ("url", "level"), ("flag", "url"), ("site + 0 IS NULL", "price")] {
        let counts = |filter| digest(key, &format!("count(DISTINCT {value}) {filter}, avg(id), min(day)"), "visits");
        assert_eq!(rows(&pair.on, &counts("")).await, rows(&pair.on, &counts("FILTER (WHERE id > 0)")).await);
    }
}

#[tokio::test]
async fn groups_stream_on_the_sort_order_except_where_tablets_and_fresh_rows_share_keys() {
    let pair = Pair::without(&["sorted_groups"]).await;
    let insert = |key: &str, rows: u32| {
        format!("INSERT INTO lines SELECT nullif({key}, 77), g % 5, nullif(g % 9, 0) FROM generate_series(1, {rows}) g")
    };
    let loads = [("g / 3", 40_000), ("13000 + g / 2", 40_000), ("g * 211 % 34000", 150)].map(|(key, n)| insert(key, n));
    pair.run("CREATE TABLE lines (k bigint, part int, n int) WITH (sort_by = 'k')").await;
    pair.run(&format!("{}; DELETE FROM lines WHERE k % 10 = 3 AND part < 4", loads.join(";"))).await;
    pair.compare(12, "Groups Streamed", |random| {
        let keys = pick(random, &["k", "k", "part, k", "k, n"]);
        let calls = several(random, &["count(*)", "sum(n)", "min(part)", "count(DISTINCT n)"]);
        digest(keys, &calls, &format!("lines WHERE {}", pick(random, &["true", "n > 3", "k > 9000", "k % 7 < n"])))
    })
    .await;
}

#[tokio::test]
async fn zone_maps_answer_for_the_tablets_that_they_describe_exactly() {
    let pair = Pair::without(&["metadata_aggregates"]).await.with_visits().await;
    pair.run(
        "CREATE TABLE mixed WITH (partition_by = 'flag', sort_by = 'id') AS SELECT * FROM visits WHERE id > 9000;
         CREATE TABLE kept WITH (sort_by = 'id') AS SELECT * FROM visits WHERE id > 25000; VACUUM kept;
         INSERT INTO kept SELECT * FROM visits WHERE id < 25000; DELETE FROM kept WHERE id < 30;
         INSERT INTO kept (id, price) VALUES (70000, 'NaN'), (70001, -99)",
    )
    .await;
    for table in ["visits", "mixed", "kept"] {
        pair.run(&format!(
            "ALTER TABLE {table} ADD later int DEFAULT 5, ADD empty date, ALTER level TYPE numeric(7,1)"
        ))
        .await;
    }
    pair.compare(60, "Tablets from Metadata", |random| {
        let call = |random: &mut StdRng| {
            let columns = ["id", "day", "price", "level", "seen", "later", "empty", "token", "country"];
            format!("{}({})", pick(random, &["count", "min", "max"]), pick(random, &columns))
        };
        let test = pick(
            random,
            &["true", "true", "id > 20000", "id BETWEEN 1 AND 40000", "empty IS NULL", "site >= 0", "flag"],
        );
        let table = pick(random, &["kept", "kept", "kept", "kept", "kept", "mixed", "visits"]);
        format!("SELECT count(*), {}, {} FROM {table} WHERE {test}", call(random), call(random))
    })
    .await;
}

#[tokio::test]
async fn work_moves_from_rows_to_groups_only_where_the_answer_stays() {
    let pair = Pair::without(&["aggregate_algebra"]).await.with_visits().await;
    let keys = [
        "level, level * 2",
        "country, length(country), site",
        "price, price > 0",
        "site, 6 / (site - 12)",
        "level + 1",
        "extract(hour FROM seen), extract(dow FROM day)",
    ];
    let calls = [
        "sum(level + 3), sum(7 + level), sum(level - 1), avg(site)",
        "sum(visitor + 5000000000) FILTER (WHERE flag), avg(visitor)",
        "sum(level + 2147483646)",
        "avg(price), avg(level), avg(token) FILTER (WHERE id < 9)",
        "avg(visitor), sum(DISTINCT level + 1)",
        "avg(id), sum(level + 1)",
    ];
    pair.compare(24, "::numeric / ", |random| {
        let (keys, calls, test) = (pick(random, &keys), pick(random, &calls), condition(random));
        let order = pick(random, &["min(id)", "min(id)", "min(id)", "avg(level), min(id)"]);
        format!(
            "SELECT {calls}, {keys} FROM visits WHERE {test} AND id % 4 = 0 GROUP BY {keys} ORDER BY {order} LIMIT 9"
        )
    })
    .await;
    let plan =
        analyze(&pair.on, "SELECT sum(level + 1), sum(level + 2), site, site + 1 FROM visits GROUP BY 3, 4").await;
    assert!(plan.contains("Group Key: site\n") && plan.contains("Output: sum(level), count(level)\n"), "{plan}");
}

#[tokio::test]
async fn a_function_of_codes_and_runs_gives_what_it_does_row_by_row() {
    let pair = Pair::without(&["encoded_expressions"]).await.with_visits().await;
    let functions = [
        "upper(country)",
        "length(reverse(country))",
        "nullif(country, 'US') || '!'",
        "concat(country, '?')",
        "country ~ '^.?$'",
        "CASE WHEN country <> '' THEN 10 / length(country) END",
        "10 / length(country)",
        "to_char(day, 'Dy')",
        "date_trunc('week', day::timestamp)",
        "to_hex(site)",
        "concat(site, '')",
        "split_part(url, '/', 3)",
        "strpos(country, CASE WHEN site < 6 THEN 'S' ELSE 'E' END)",
    ];
    let random = &mut rand::SeedableRng::seed_from_u64(7);
    for function in functions.iter().chain(&functions) {
        pair.agree(&digest(function, "sum(id)", &format!("visits WHERE {}", condition(random)))).await;
    }
}

#[tokio::test]
async fn groups_that_outgrow_the_memory_spill_and_one_that_does_so_alone_fails() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start_with(data.path(), &["--memory", "8MB"]);
    let client = server.connect().await;
    client.batch_execute("CREATE TABLE t AS SELECT g::bigint AS n FROM generate_series(0, 239999) g").await.unwrap();
    for key in ["n % 120000 * 7919, n % 2", "n % 120000 || ' is long enough not to be inline'"] {
        let sql =
            format!("SELECT count(*), min(c), max(c), sum(s) FROM (SELECT count(*) c, sum(n) s FROM t GROUP BY {key})");
        assert_eq!(rows(&client, &sql).await, ["120000 | 2 | 2 | 28799880000"]);
        assert!(analyze(&client, &sql).await.contains("Spilled"));
    }
    assert_eq!(rows(&client, "SELECT count(DISTINCT n * 7919) FROM t").await, ["240000"]);
    let lists = "SELECT count(*), sum(cardinality(a)) FROM (SELECT array_agg(md5(n::text)) a FROM t WHERE n < 80000 GROUP BY n % 30000)";
    let plan = analyze(&client, lists).await;
    let spilled_kb: u32 = plan.split("Spilled: ").nth(1).unwrap().split("kB").next().unwrap().parse().unwrap();
    assert!(spilled_kb < 20_000, "{plan}");
    assert_eq!(rows(&client, lists).await, ["30000 | 80000"]);
    let rollup =
        "SELECT n % 2, sum(n), max(n * 2) FROM (SELECT n, n + 1 AS m FROM t) GROUP BY ROLLUP (1) HAVING max(m) > 0";
    assert_eq!(
        rows(&client, rollup).await,
        ["0 | 14399880000 | 479996", "1 | 14400000000 | 479998", "NULL | 28799880000 | 479998"]
    );
    assert!(analyze(&client, rollup).await.contains("Spilled"));
    let one_group = ask(&client, "SELECT length(string_agg(repeat('x', 100), n::text)) FROM t", None).await;
    assert_eq!(one_group.lines, ["error 53200"]);
    assert_eq!(rows(&client, "SELECT sum(n) FROM t").await, ["28799880000"]);
}
