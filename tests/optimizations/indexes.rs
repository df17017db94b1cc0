//! Inverted indexes and the catalog's bitmaps.

use std::fs;
use std::path::Path;
use std::process::Command;

use rand::RngExt;
use rand::rngs::StdRng;
use tokio_postgres::Client;

use super::{Pair, analyze, pick};
use crate::answer::{query, rows};
use crate::server::Server;

/// A test of one of the columns of `visits`, which mostly leaves few rows.
fn leaf(random: &mut StdRng) -> String {
    let (n, m): (i64, i64) = (random.random_range(0..5003), random.random_range(0..40));
    match random.random_range(0..20) {
        0 | 1 => format!("visitor = {n}"),
        2 => format!("visitor IN ({n}, {m}, 17, NULL, {n})"),
        3 => format!("visitor = ANY('{{{n}, {m}}}')"),
        4 => format!("visitor BETWEEN {n} AND {n} + {m}"),
        5 => format!("visitor {} {m}.5", pick(random, &["<", "<=", "=", ">", "<>"])),
        6 => format!("token = {}", n * 922337203685477 - 2305843009213693952),
        7 => format!("{} IS NULL", pick(random, &["visitor", "token", "url", "price", "ratio", "country", "seen"])),
        8 => format!("url = 'https://shop.example.org/item/{n}'"),
        9 => format!("url LIKE 'https://news.example.org/item/{m}1%'"),
        10 => format!("url >= 'https://shop.example.org/item/99{m}'"),
        11 => format!("price IN ({m}, {m}.50, {m}.123)"),
        12 => format!("price < {m} * 0.1 - 19"),
        13 => format!("ratio {}", pick(random, &["= 'NaN'", "= 0", "> 15.75", "<= '-0'", "= 2.5"])),
        14 => format!("seen < timestamp '2025-03-01' + interval '{n} s'"),
        15 => format!("country {}", pick(random, &["= 'JP'", "= 'GB'", "> 'US'", "= ''", "<> 'US'"])),
        16 => format!("site = {}", m % 13),
        17 => format!("id = {n}"),
        18 => format!("visitor % 1000 = {m}"),
        _ => pick(random, &["flag", "NOT flag", "level = 1", "NOT (visitor > 3)", "url IS NOT NULL"]).into(),
    }
}

fn tree(random: &mut StdRng, depth: usize, leaf: fn(&mut StdRng) -> String) -> String {
    if depth == 0 || random.random_ratio(1, 4) {
        return leaf(random);
    }
    let operator = pick(random, &["OR", "OR", "AND"]);
    format!("({} {operator} {})", tree(random, depth - 1, leaf), tree(random, depth - 1, leaf))
}

async fn assert_shows(client: &Client, sql: &str, words: &[&str]) {
    let plan = analyze(client, sql).await;
    assert!(words.iter().all(|words| plan.contains(words)), "{words:?} in\n{plan}");
}

#[tokio::test]
async fn trees_of_tests_give_the_same_rows() {
    let pair = Pair::without(&["indexes"]).await.with_visits().await;
    pair.run(
        "CREATE INDEX wide ON visits (visitor, token, price DESC, ratio, seen, country, site, flag);
         CREATE INDEX ON visits USING hash (url);
         INSERT INTO visits SELECT * FROM visits WHERE id % 5 = 0;
         DELETE FROM visits WHERE id % 7 = 0 AND site < 4;
         INSERT INTO visits SELECT * FROM visits WHERE id % 200 = 1",
    )
    .await;
    pair.compare(80, "Index Search", |random| {
        let output = pick(random, &["count(*)", "count(*), sum(id)", "sum(visitor), min(url)"]);
        format!("SELECT {output} FROM visits WHERE {}", tree(random, 2, leaf))
    })
    .await;

    let count = |condition| format!("SELECT count(*) FROM visits WHERE {condition}");
    for condition in ["visitor = 5", "visitor = ANY('{5, 6}')", "visitor BETWEEN 5 AND 9 OR price = 3 AND id > 9"] {
        assert_shows(&pair.on, &count(condition), &["Indexes: wide", "passed over=0"]).await;
    }
    assert_shows(&pair.on, &count("visitor > 5"), &["Index Search: tablets=0"]).await;
    assert_shows(&pair.on, &count("country = 'GB'"), &["Catalog Bitmaps", "Tablets: read=0"]).await;
    assert!(!analyze(&pair.on, &count("visitor = 5 OR id = 5")).await.contains("Index"));

    let joined = "SELECT count(*), sum(b.id) FROM visits a JOIN visits b USING (token) WHERE a.id < 9";
    pair.agree(joined).await;
    assert_shows(&pair.on, joined, &["Index Search", "passed over=0"]).await;
}

/// 20,000 rows in 8 tablets. `kind` has other values in each, within the same bounds.
const EVENTS: &str = "
    CREATE TABLE events (id int, part int, kind text, owner int, code bpchar) WITH (partition_by = 'part');
    CREATE INDEX by_kind ON events (kind); CREATE INDEX by_owner ON events (owner, code)";

fn insert_events(first: i32, last: i32) -> String {
    format!(
        "INSERT INTO events SELECT g, g % 8, (ARRAY['a', 'z', 'k' || g % 8, nullif(g % 8, 3) || 'n'])[1 + g / 8 % 4],
            g * 7919 % 2003, g % 300 || repeat(' ', g % 7 % 2) FROM generate_series({first}, {last}) g"
    )
}

fn event_leaf(random: &mut StdRng) -> String {
    let n = random.random_range(0..10);
    match random.random_range(0..8) {
        0 => format!("kind = 'k{n}'"),
        1 => format!("kind BETWEEN 'k{n}' AND 'k7'"),
        2 => format!("kind IN ('{n}n', 'k2')"),
        3 => "kind IS NULL".into(),
        4 => format!("code {}", pick(random, &["= '12'", "LIKE '12 '", "LIKE '12'", "LIKE '29_'"])),
        5 => format!("owner < {n}"),
        _ => format!("owner = {n}1"),
    }
}

async fn compare_events(pair: &Pair, source: &str) {
    let sql =
        |random: &mut StdRng| format!("SELECT count(*), sum(id) FROM {source} WHERE {}", tree(random, 2, event_leaf));
    pair.compare(20, "Index Search", sql).await;
}

#[tokio::test]
async fn indexes_follow_writes_merges_versions_and_alterations() {
    let pair = Pair::without(&["indexes"]).await;
    pair.run(&format!("{EVENTS}; {}; CREATE SNAPSHOT loaded", insert_events(1, 20_000))).await;
    let listed = "SELECT count(*) FROM events WHERE kind = 'k1' OR kind IS NULL";
    assert_shows(&pair.on, listed, &["Catalog Bitmaps: tablets pruned=6", "Tablets: read=2 pruned=6"]).await;

    let delete = "DELETE FROM events WHERE owner = 11 OR owner < 3 AND code LIKE '1%'";
    assert_shows(&pair.on, delete, &["Indexes: by_owner", "Index Search: tablets=8"]).await;
    assert_eq!(rows(&pair.off, &delete.replace("DELETE", "SELECT count(*)")).await, ["0"]);
    pair.run(&format!("UPDATE events SET kind = 'k9' WHERE owner = 21; {}", insert_events(20_001, 30_000))).await;
    compare_events(&pair, "events").await;

    pair.run("VACUUM events; ALTER TABLE events ALTER owner TYPE numeric, DROP id, ADD id int DEFAULT 1").await;
    compare_events(&pair, "events").await;
    compare_events(&pair, "events FOR VERSION AS OF 'loaded'").await;

    let found = "SELECT count(*) FROM events WHERE owner = 31 OR code LIKE '12 '";
    pair.run(&format!(
        "BEGIN; CREATE INDEX ON events (id); {}",
        insert_events(1, 9000).replace("events", "events (id, part, kind, owner, code)")
    ))
    .await;
    let own = rows(&pair.on, found).await;
    assert_shows(&pair.on, found, &["Index Search: tablets=16"]).await;
    pair.run("COMMIT").await;
    assert_eq!(rows(&pair.off, found).await, own);

    let sizes = "SELECT pg_relation_size('by_kind') > 0, pg_indexes_size('events') = sum(pg_relation_size(indexrelid)),
        pg_total_relation_size('events') = pg_table_size('events') + pg_indexes_size('events')
        FROM pg_index WHERE indrelid = 'events'::regclass";
    assert_eq!(rows(&pair.on, sizes).await, ["t | t | t"]);
    pair.run("DROP INDEX by_owner").await;
    assert_eq!(rows(&pair.on, sizes).await, ["t | t | t"]);
    assert!(!analyze(&pair.on, found).await.contains("Index"));
}

#[tokio::test]
async fn an_aggregate_table_is_searched_by_its_key_columns() {
    let pair = Pair::without(&["indexes"]).await;
    let facts = |first, last| {
        format!("INSERT INTO totals SELECT g / 1000, g * 7 % 1500, g % 11 FROM generate_series({first}, {last}) g")
    };
    pair.run(&format!(
        "CREATE TABLE totals (day int, item int, clicks bigint) WITH (aggregate = 'sum(clicks)'); {};
         CREATE INDEX ON totals (item, clicks); {}; {}",
        facts(0, 30_000),
        facts(25_000, 35_000),
        facts(900, 1100)
    ))
    .await;
    pair.compare(30, "Index Search", |random| {
        let (output, n) = (pick(random, &["count(*), max(clicks)", "sum(clicks)"]), random.random_range(0..1500));
        let other = pick(random, &["OR item < 9", "OR item = 7 AND clicks > 10", "AND clicks > 9", "OR clicks = 20"]);
        format!("SELECT {output} FROM totals WHERE item = {n} {other}")
    })
    .await;
}

/// Whether it succeeded, and what it printed.
fn fulmar(arguments: &[&str], path: &Path) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_fulmar")).env_clear().args(arguments).arg(path).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn an_index_outlasts_a_restart_and_reindex_mends_its_damage() {
    let pair = Pair::without(&[]).await;
    pair.run(&format!("{EVENTS}; {}", insert_events(1, 20_000))).await;
    let sql = "SELECT sum(id) FROM events WHERE kind = 'k1' AND code LIKE '9 '";
    let answer = rows(&pair.on, sql).await;
    let Pair { server, data, .. } = pair;
    drop(server);

    let server = Server::start(data.path());
    assert_shows(&server.connect().await, sql, &["tablets pruned=7", "Index Search: tablets=1"]).await;
    server.stop().await;
    assert!(fulmar(&["check", "--data"], data.path()).0);
    let path = fs::read_dir(data.path().join("files")).unwrap().map(|entry| entry.unwrap().path());
    let path = path.into_iter().find(|path| path.extension().is_some_and(|it| it == "artus")).unwrap();
    assert!(fulmar(&["inspect"], &path).1.contains("inverted index: column 5"));

    // The last index ends where the page checksums begin, which take a thousandth of the file.
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.len() - bytes.len() / 200;
    bytes[at] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert!(!fulmar(&["check", "--data"], data.path()).0);
    let server = Server::start(data.path());
    let client = server.connect().await;
    assert_eq!(query(&client, sql).await.unwrap_err().code().unwrap().code(), "XX001");
    client.batch_execute("REINDEX INDEX by_owner").await.unwrap();
    assert_eq!(rows(&client, sql).await, answer);
}
