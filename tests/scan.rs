//! What a scan skips, and how joins are planned, as EXPLAIN ANALYZE counts it.

use tokio_postgres::Client;

use crate::answer::rows;
use crate::server::Server;

async fn loaded(set_up: &str) -> (tempfile::TempDir, Server, Client) {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    client.batch_execute(set_up).await.unwrap();
    client.batch_execute("VACUUM").await.unwrap();
    client.batch_execute("SET fulmar.fast_path = off").await.unwrap();
    (data, server, client)
}

/// The trimmed lines of the plan, without their arrows.
async fn analyzed(client: &Client, sql: &str) -> Vec<String> {
    let lines = client.query(&format!("EXPLAIN ANALYZE {sql}"), &[]).await.unwrap();
    lines.iter().map(|line| line.get::<_, &str>(0).trim_start_matches([' ', '-', '>']).to_owned()).collect()
}

/// The rows that each node whose title has `name` yielded.
fn yielded(plan: &[String], name: &str) -> Vec<u64> {
    let counts = plan.iter().filter(|line| line.contains(name)).filter_map(|line| line.split_once("(actual rows="));
    counts.map(|(_, count)| count.trim_end_matches(')').parse().unwrap()).collect()
}

#[tokio::test]
async fn the_catalog_prunes_tablets_and_zone_maps_skip_blocks() {
    let (_data, _server, client) = loaded(
        "CREATE TABLE t (region int, n int, word text) WITH (partition_by = 'region', sort_by = 'n');
         INSERT INTO t SELECT g % 5, g, 'w' || g % 3 FROM generate_series(0, 49999) g",
    )
    .await;
    let sql = "SELECT count(*), sum(n) FROM t WHERE region = 3 AND n BETWEEN 20000 AND 20099 AND word <> 'w0'";
    let wanted: Vec<_> = (20000..=20099).filter(|n| n % 5 == 3 && n % 3 != 0).collect();
    assert_eq!(rows(&client, sql).await, [format!("{} | {}", wanted.len(), wanted.iter().sum::<i32>())]);
    let plan = analyzed(&client, sql).await;
    assert!(plan.contains(&"Tablets: read=1 pruned=4".into()), "{plan:#?}");
    let blocks = plan.iter().find_map(|line| line.strip_prefix("Blocks: read=")?.split_once(" skipped=")).unwrap();
    let (read, skipped): (u32, u32) = (blocks.0.parse().unwrap(), blocks.1.parse().unwrap());
    assert!(read <= 3 && read + skipped >= 10, "{plan:#?}");

    // Partitions share a file, and so the blocks at their edges.
    for region in 0..5 {
        let sql = format!("SELECT count(*), min(n), max(n) FROM t WHERE region = {region}");
        assert_eq!(rows(&client, &sql).await, [format!("10000 | {region} | {}", 49995 + region)]);
    }
}

#[tokio::test]
async fn joins_are_ordered_by_cost_and_filter_the_largest_scan() {
    let (_data, _server, client) = loaded(
        "CREATE TABLE sales AS SELECT g % 2000 AS item, g % 1500 AS shop FROM generate_series(0, 59999) g;
         CREATE TABLE items AS SELECT g AS id, g % 100 AS kind FROM generate_series(0, 1999) g;
         CREATE TABLE shops AS SELECT g AS id FROM generate_series(0, 1499) g",
    )
    .await;
    for from in ["sales, items, shops", "items, shops, sales", "shops CROSS JOIN items CROSS JOIN sales"] {
        let sql = format!("SELECT count(*) FROM {from} WHERE item = items.id AND shop = shops.id AND kind = 7");
        assert_eq!(rows(&client, &sql).await, ["600"]);
        let plan = analyzed(&client, &sql).await;
        assert_eq!(yielded(&plan, "ArtusScan on sales"), [600], "{plan:#?}");
        assert_eq!(yielded(&plan, "Join"), [600, 600], "{plan:#?}");
    }
}

#[tokio::test]
async fn a_correlated_subquery_reads_only_the_rows_of_its_outer_values() {
    let (_data, _server, client) = loaded(
        "CREATE TABLE readings AS SELECT g % 500 AS probe, g AS level FROM generate_series(0, 39999) g;
         CREATE TABLE probes AS SELECT g AS id FROM generate_series(0, 499) g",
    )
    .await;
    let sql = "SELECT id, (SELECT level FROM readings WHERE probe = id ORDER BY level DESC LIMIT 1)
               FROM probes WHERE id < 2 ORDER BY id";
    assert_eq!(rows(&client, sql).await, ["0 | 39500", "1 | 39501"]);
    assert_eq!(yielded(&analyzed(&client, sql).await, "ArtusScan on readings"), [160]);
}

#[tokio::test]
async fn decimal_keys_group_alike_in_every_form() {
    let (_data, _server, client) = loaded(
        "CREATE TABLE t AS SELECT date '2020-01-01' + nullif(g % 1096, 0) AS day, (g % 3 * 0.5)::numeric(4, 2) AS price
         FROM generate_series(1, 43840) g",
    )
    .await;
    let by_year = rows(&client, "SELECT extract(year FROM day), count(*) FROM t GROUP BY 1 ORDER BY 1").await;
    assert_eq!(by_year, ["2020 | 14600", "2021 | 14600", "2022 | 14600", "NULL | 40"]);
    let by_price = rows(&client, "SELECT price, price * 2, count(*) FROM t GROUP BY 1, 2 ORDER BY 1").await;
    assert_eq!(by_price, ["0.00 | 0.00 | 14613", "0.50 | 1.00 | 14614", "1.00 | 2.00 | 14613"]);
}

#[tokio::test]
async fn not_in_tries_no_pair_of_rows_that_has_no_null() {
    let (_data, _server, client) =
        loaded("CREATE TABLE t AS SELECT nullif(g, 7) AS a, nullif(g % 1000, 8) AS b FROM generate_series(1, 30000) g")
            .await;
    for (test, count, with_null) in [
        ("a NOT IN (SELECT a FROM t WHERE a > 100)", "99", 0),
        ("(a, b) NOT IN (SELECT a + 1, b FROM t WHERE a > 10)", "29941", 29),
    ] {
        let sql = format!("SELECT count(*) FROM t WHERE {test}");
        assert_eq!(rows(&client, &sql).await, [count]);
        // The one nested loop is over the subquery's rows that have a null, of which there are few.
        let plan = analyzed(&client, &sql).await;
        assert_eq!(yielded(&plan, "Nested Loop").len(), 1, "{plan:#?}");
        assert!(yielded(&plan, "Filter").contains(&with_null), "{plan:#?}");
    }
}

#[tokio::test]
async fn a_test_for_existence_meets_each_key_once() {
    let (_data, _server, client) =
        loaded("CREATE TABLE t AS SELECT g AS id, (g % 3)::numeric AS kind FROM generate_series(1, 30000) g").await;
    let others = "EXISTS (SELECT FROM t o WHERE o.kind = t.kind AND o.id > t.id)";
    for (test, count) in [("kind IN (SELECT kind FROM t)", "30000"), (others, "29997")] {
        let sql = format!("SELECT count(*) FROM t WHERE {test}");
        assert_eq!(rows(&client, &sql).await, [count]);
        assert_eq!(yielded(&analyzed(&client, &sql).await, "Aggregate"), [1, 3]);
    }
}
