//! ORDER BY with LIMIT: the threshold, the scans that read it, and late fetch.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Pair, analyze, condition, number_after, pick};
use crate::answer::rows;

const COLUMNS: [&str; 11] =
    ["site", "day", "visitor", "token", "country", "flag", "level", "url", "price", "ratio", "seen"];
const ALL: [&str; 3] = ["top_filter", "sorted_limit", "late_fetch"];

fn direction(random: &mut StdRng) -> &'static str {
    pick(random, &["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
}

/// Up to two of `choices`, and then `id`.
fn order(random: &mut StdRng, choices: &[&str]) -> String {
    let mut keys: Vec<_> = (0..random.random_range(1..3)).map(|_| pick(random, choices)).collect();
    keys.push("id");
    keys.iter().map(|key| format!("{key}{}", direction(random))).collect::<Vec<_>>().join(", ")
}

fn limit(random: &mut StdRng) -> String {
    format!("LIMIT {} OFFSET {}", pick(random, &["1", "3", "10", "10", "200"]), pick(random, &["0", "0", "7", "1100"]))
}

#[tokio::test]
async fn a_top_k_is_the_start_of_the_whole_order() {
    let pair = Pair::without(&ALL).await.with_visits().await;
    let computed = ["price * level", "price / 7", "country::bpchar", "seen - day", "ARRAY[level, site]", "-ratio"];
    let random = &mut StdRng::seed_from_u64(3);
    for first in COLUMNS.into_iter().chain(computed) {
        let keys = format!("{first}{}, {}", direction(random), order(random, &COLUMNS));
        let (skip, take) = (random.random_range(0..3) * 300, random.random_range(1..40));
        let from = "FROM visits WHERE id % 3 = 0";
        let numbered = format!("SELECT id, row_number() OVER (ORDER BY {keys}) - {skip} AS n {from}");
        let expected = format!("SELECT id FROM ({numbered}) WHERE n BETWEEN 1 AND {take} ORDER BY n");
        let top = format!("SELECT id {from} ORDER BY {keys} LIMIT {take} OFFSET {skip}");
        assert_eq!(pair.agree(&top).await[1..], rows(&pair.off, &expected).await, "{top}");
    }
}

#[tokio::test]
async fn a_threshold_filters_the_scans_under_it() {
    let pair = Pair::without(&["top_filter"]).await.with_visits().await;
    pair.run("CREATE TABLE levels AS SELECT g % 5 - 2 AS rank, g AS tag FROM generate_series(1, 6) g").await;
    pair.compare(70, "Top Filter", |random| {
        let (condition, order, limit) = (condition(random), order(random, &COLUMNS), limit(random));
        let join = pick(random, &["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
        match random.random_range(0..7) {
            0 => format!("SELECT id, tag FROM visits {join} levels ON level = rank ORDER BY {order}, tag {limit}"),
            1 => format!("SELECT id FROM visits WHERE level NOT IN (SELECT tag FROM levels) ORDER BY {order} {limit}"),
            2 => {
                let both = format!("SELECT * FROM visits WHERE {condition} UNION ALL SELECT * FROM visits WHERE flag");
                format!("SELECT id FROM ({both}) ORDER BY {order} {limit}")
            }
            // With one key, the rows that tie are dropped too.
            3 | 4 => {
                let key = pick(random, &COLUMNS).replace("ratio", "id");
                format!("SELECT {key} FROM visits WHERE {condition} ORDER BY 1{} {limit}", direction(random))
            }
            _ => format!("SELECT id, url FROM visits WHERE {condition} ORDER BY {order} {limit}"),
        }
    })
    .await;
}

#[tokio::test]
async fn a_volatile_call_under_a_top_k_sees_every_row() {
    let pair = Pair::without(&[]).await.with_visits().await;
    pair.run("CREATE SEQUENCE calls; SELECT id FROM visits WHERE nextval('calls') > 0 ORDER BY site LIMIT 1").await;
    assert_eq!(rows(&pair.on, "SELECT nextval('calls') - 1 = count(*) FROM visits").await, ["t"]);
}

#[tokio::test]
async fn a_top_k_in_the_sort_order_stops_early() {
    let pair = Pair::without(&["sorted_limit"]).await.with_visits().await;
    for filtered in ["off", "on"] {
        pair.run(&format!("SET fulmar.enable_top_filter = {filtered}")).await;
        pair.compare(45, "Sorted Limit", |random| {
            let (a, b, limit) = (direction(random), direction(random), limit(random));
            let site = pick(random, &["= 0", "= 5", "= 11", "= 40", "IS NULL", "IN (3)", "IN (3, 4)", "= 2.0"]);
            let rest = format!("FROM visits WHERE {}", condition(random));
            match random.random_range(0..6) {
                0 => format!("SELECT site, day {rest} ORDER BY site{a}, day{a} {limit}"),
                1 => format!("SELECT id {rest} ORDER BY site{a}, day{b}, id {limit}"),
                2 => format!("SELECT day {rest} AND site {site} ORDER BY day{a} {limit}"),
                3 => format!("SELECT id {rest} AND site {site} ORDER BY day{a}, id{b} {limit}"),
                4 => format!("SELECT id {rest} AND site {site} ORDER BY site{b}, day{a}, id {limit}"),
                _ => {
                    let one = |site| format!("SELECT id, site, day FROM visits WHERE site {site}");
                    format!("{} UNION ALL {} ORDER BY site{b}, day{a}, id {limit}", one(site), one("= 4"))
                }
            }
        })
        .await;
    }
}

#[tokio::test]
async fn other_columns_are_fetched_for_the_winners() {
    let pair = Pair::without(&["late_fetch"]).await.with_visits().await;
    pair.run("ALTER TABLE visits ADD note text DEFAULT 'a note of some length', DROP token").await;
    pair.compare(40, "Late Fetch", |random| {
        let columns = pick(random, &["*", "*", "url, price * 2, note", "id, ratio, length(url), flag"]);
        let order = order(random, &["id", "id", "site", "price", "url", "visitor % 100", "seen"]);
        format!("SELECT {columns} FROM visits WHERE {} ORDER BY {order} {}", condition(random), limit(random))
    })
    .await;
    pair.agree("SELECT id, url, day FROM visits ORDER BY price, id LIMIT 9000").await;
}

#[tokio::test]
async fn the_latest_rows_take_few_blocks_and_include_a_transactions_own() {
    let pair = Pair::without(&ALL).await;
    pair.run(
        "CREATE TABLE logs (tenant int, ts timestamp, id int UNIQUE, body jsonb)
            WITH (sort_by = 'tenant, ts', partition_by = 'day(ts)');
         INSERT INTO logs SELECT g % 2, timestamp '2025-01-01' + g * interval '8 s', g, jsonb_build_object('n', g)
            FROM generate_series(0, 53999) g",
    )
    .await;
    // Without `id` it would be a lookup.
    let latest = "SELECT id, body -> 'n' FROM logs WHERE tenant = 1 ORDER BY ts DESC, id LIMIT 2";
    assert_eq!(pair.agree(latest).await[1..], ["53999 | 53999", "53997 | 53997"]);
    let (plan, plain) = (analyze(&pair.on, latest).await, analyze(&pair.off, latest).await);
    assert!(
        number_after(&plan, "Blocks: read=") <= 5.0 && number_after(&plain, "Blocks: read=") > 25.0,
        "{plan}\n{plain}"
    );

    let any_order = "SELECT id FROM logs ORDER BY id DESC LIMIT 1";
    assert_eq!(rows(&pair.on, any_order).await, ["53999"]);
    pair.run(
        "BEGIN; DELETE FROM logs WHERE id > 53000; UPDATE logs SET ts = '2026-01-01', body = NULL WHERE id = 7;
         INSERT INTO logs SELECT 1, timestamp '2025-06-01' - g * interval '1 s', -g FROM generate_series(1, 9000) g",
    )
    .await;
    assert_eq!(rows(&pair.on, latest).await, ["7 | NULL", "-1 | NULL"]);
    assert_eq!(rows(&pair.on, any_order).await, ["53000"]);
}
