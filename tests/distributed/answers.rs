//! Seeded queries give the root's own answers, whichever way their rows meet.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Sessions, run, with_small_files};
use crate::optimizations::{analyze, pick};

/// Each has files, deleted rows, fresh rows and null keys. `k` is of two widths, and `word` of two types.
const TABLES: &str = "
    CREATE TABLE ranged (k int, n bigint, word text, amount numeric(9,2), doc jsonb) WITH (sort_by = 'k');
    CREATE TABLE wider (k bigint, n bigint, word varchar(40), amount numeric, doc jsonb) WITH (sort_by = 'k');
    CREATE TABLE bucketed (k int, n bigint, word text, amount numeric(9,2), doc jsonb) WITH (partition_by = 'bucket(5, k)');
    CREATE TABLE alike (k bigint, n bigint, word text, amount numeric(12,3), doc jsonb) WITH (partition_by = 'bucket(5, k)');
    CREATE TABLE totals (k int, word text, n bigint, amount numeric(12,2)) WITH (aggregate = 'sum(n), max(amount)');
    CREATE VIEW made AS SELECT nullif(g * 7 % 9001, 13) k, g n, 'a word long enough to lie apart ' || g % 997 word,
        nullif(g % 401, 7) * 0.25 amount, jsonb_build_object('a', g % 5, 'b', ARRAY[g % 3]) doc FROM generate_series(1, 14000) g;
    INSERT INTO ranged SELECT * FROM made WHERE n <= 13000;
    INSERT INTO wider SELECT * FROM made WHERE n % 7 > 1;
    INSERT INTO bucketed SELECT * FROM made WHERE n % 5 > 0;
    INSERT INTO alike SELECT * FROM made WHERE n <= 9000;
    INSERT INTO totals SELECT k, word, n, amount FROM made WHERE n <= 13000;
    VACUUM;
    INSERT INTO totals SELECT k, word, n, amount + 1 FROM made WHERE n > 5000;
    DELETE FROM ranged WHERE n % 17 = 0;
    DELETE FROM alike WHERE n % 19 = 0";
const FRESH_ROWS: &str = "
    INSERT INTO ranged SELECT * FROM made WHERE n % 500 = 0;
    INSERT INTO wider VALUES (5000000000, 1, 'far', 1.0, '{}'), (NULL, 2, NULL, 1.00, NULL);
    INSERT INTO bucketed SELECT * FROM made WHERE n % 500 = 0;
    INSERT INTO totals SELECT k, word, -n, amount FROM made WHERE n % 500 = 0";

fn table(random: &mut StdRng) -> &'static str {
    pick(random, &["ranged", "ranged", "wider", "wider", "bucketed", "alike", "totals"])
}

fn condition(random: &mut StdRng, of: &str) -> String {
    let n = random.random_range(0..9);
    match random.random_range(0..8) {
        0 => format!("{of}.k BETWEEN {n}000 AND {n}900"),
        1 => format!("{of}.word LIKE '%{n}1'"),
        2 => format!("{of}.n % 9 = {n}"),
        3 => format!("{of}.k IS NULL OR {of}.amount > 9{n}"),
        _ => "true".into(),
    }
}

fn join(random: &mut StdRng) -> String {
    let on =
        pick(random, &["a.k = b.k", "a.k = b.k", "a.k IS NOT DISTINCT FROM b.k", "a.n = b.n AND a.amount = b.amount"]);
    let on = format!("{on} AND {}", pick(random, &["true", "a.word = b.word", "a.n <> b.n"]));
    let (a, filter) = (table(random), condition(random, "a"));
    let b = match random.random_range(0..6) {
        0 => format!("(SELECT k, min(n) n, max(word) word, max(amount) amount FROM {} GROUP BY k) b", table(random)),
        1 => format!("(SELECT * FROM {} ORDER BY n, k, word LIMIT 900) b", table(random)),
        _ => format!("(SELECT * FROM {} b WHERE {}) b", table(random), condition(random, "b")),
    };
    let figures = "count(*), count(a.k), sum(a.n), min(a.word)";
    match random.random_range(0..8) {
        0 => format!("SELECT {figures} FROM {a} a WHERE ({filter}) AND EXISTS (SELECT FROM {b} WHERE {on})"),
        1 => format!("SELECT {figures} FROM {a} a WHERE ({filter}) AND NOT EXISTS (SELECT FROM {b} WHERE {on})"),
        2 => format!("SELECT a.k IN (SELECT k FROM {b}), {figures} FROM {a} a WHERE {filter} GROUP BY 1"),
        3 => format!(
            "SELECT count(*), sum(c * c), sum(total) FROM (SELECT b.k, count(*) c, sum(a.n) total FROM {a} a {} JOIN {b} ON {on} GROUP BY 1) g",
            pick(random, &["", "LEFT"])
        ),
        4 => {
            format!("SELECT {figures}, sum(c.n) FROM {a} a JOIN {b} ON {on} LEFT JOIN {} c ON c.k = b.k", table(random))
        }
        _ => format!(
            "SELECT {figures}, count(b.k), sum(b.n) FROM (SELECT * FROM {a} a WHERE {filter}) a {} JOIN {b} ON {}",
            pick(random, &["", "LEFT", "RIGHT", "FULL"]),
            on.replace("IS NOT DISTINCT FROM", "=")
        ),
    }
}

fn single(random: &mut StdRng) -> String {
    let (a, filter) = (table(random), condition(random, "a"));
    let key = pick(random, &["k", "word", "n % 7", "amount::float8", "ARRAY[n % 3, k % 2]", "k, word"]);
    let call = pick(
        random,
        &[
            "count(*), sum(n), avg(n), min(word), max(k)",
            "count(DISTINCT word), sum(DISTINCT k), count(*) FILTER (WHERE n % 2 = 0)",
            "md5(string_agg(word, ',' ORDER BY n, word)), bool_or(k > 8000), bit_xor(n)",
            "percentile_disc(0.3) WITHIN GROUP (ORDER BY n), var_pop(n), hll_count(sketch_union(to_hll(n % 50)))",
        ],
    );
    match random.random_range(0..8) {
        0 => format!("SELECT {call} FROM {a} a WHERE {filter}"),
        1 => format!("SELECT k, n, word FROM {a} a WHERE {filter} ORDER BY k DESC, n, word LIMIT 7 OFFSET 3"),
        2 => format!("SELECT n, upper(word) FROM {a} a WHERE ({filter}) AND n % 41 = 0"),
        3 => format!("SELECT count(*) FROM (SELECT FROM {a} a WHERE {filter} LIMIT 5000 OFFSET 9) few"),
        4 => format!(
            "SELECT doc->>'a', sum(e::int) FROM ranged a, jsonb_array_elements(doc->'b') e WHERE {filter} GROUP BY 1"
        ),
        5 => format!(
            "SELECT {call} FROM (SELECT k, n, word FROM {a} a WHERE {filter} UNION ALL SELECT k, n, word FROM wider) u"
        ),
        _ => format!(
            "SELECT count(*), md5(string_agg(g::text, '' ORDER BY g::text)) FROM (SELECT {key}, {call} FROM {a} a WHERE {filter} GROUP BY {key}) g"
        ),
    }
}

#[tokio::test]
async fn seeded_queries_give_the_answers_of_one_node() {
    let cluster = with_small_files();
    let sessions = Sessions::of(&cluster, "").await;
    run(&sessions.local, TABLES).await;
    let rounds = std::env::var("FULMAR_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    let (random, mut plans) = (&mut StdRng::seed_from_u64(8), String::new());
    for round in 0..rounds {
        if round % 30 == 0 {
            run(&sessions.local, FRESH_ROWS).await;
        }
        let (rows, limit) = (pick(random, &["0", "0", "8000", "500000"]), pick(random, &["0", "40kB", "16MB"]));
        run(&sessions.spread, &format!("SET fulmar.distribute_rows = {rows}; SET fulmar.broadcast_limit = '{limit}'"))
            .await;
        let sql = if round % 3 == 0 { single(random) } else { join(random) };
        let answer = sessions.agree(&sql).await;
        assert!(!answer[0].starts_with("error"), "{sql}: {answer:?}");
        if round < 40 {
            plans += &analyze(&sessions.spread, &sql).await;
        }
    }
    for mark in ["broadcast", "Exchange: shuffle", "by key range", "partial aggregates", "one data server"] {
        assert!(plans.contains(mark), "no plan has {mark}");
    }
}

#[tokio::test]
async fn servers_see_the_statement_s_version_settings_and_errors() {
    let cluster = with_small_files();
    let sessions = Sessions::of(&cluster, super::SPREAD_ALL).await;
    let both = async |statements: &str| {
        run(&sessions.local, statements).await;
        run(&sessions.spread, statements).await;
    };
    let setup = "CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE t (n int, at timestamptz, m mood, word text);
        INSERT INTO t SELECT g, timestamptz '2025-03-29' + g * interval '1 minute', (ARRAY['sad', 'glad'])[1 + g % 2]::mood,
            'word' || g % 100 FROM generate_series(1, 13000) g;
        CREATE SNAPSHOT whole;
        DELETE FROM t WHERE n % 3 = 0;
        ALTER TABLE t ADD COLUMN added int DEFAULT 7";
    run(&sessions.local, setup).await;

    for zone in ["'Europe/Paris'", "INTERVAL '05:45' HOUR TO MINUTE", "'EST5EDT'"] {
        both(&format!("SET TIME ZONE {zone}; SET DateStyle = 'German'")).await;
        assert!(sessions.agree("SELECT at::date::text, max(at::text), sum(added) FROM t GROUP BY 1").await.len() > 9);
    }
    both("SET pg_trgm.similarity_threshold = 0.9; CREATE EXTENSION IF NOT EXISTS pg_trgm").await;
    assert_eq!(sessions.agree("SELECT count(*) FROM t WHERE word % 'word11'").await[1], "87");
    assert_eq!(sessions.agree("SELECT m, min(m::text), count(*) FROM t GROUP BY m").await.len(), 3);
    let old = "SELECT count(*), count(new.n) FROM t FOR VERSION AS OF 'whole' old LEFT JOIN t new USING (n)";
    assert_eq!(sessions.agree(old).await[1], "13000 | 8667");
    assert_eq!(sessions.agree("SELECT sum(1 / (n - 12001)) FROM t").await, ["error 22012"]);
    assert_eq!(
        sessions.agree("SELECT max(c) FROM (SELECT count(1 / (n - 2)) c FROM t GROUP BY word) g").await,
        ["error 22012"]
    );
    assert_eq!(sessions.agree("SELECT sum(repeat(word, n * 100)::int) FROM t WHERE n = 12001").await, ["error 22P02"]);

    let client = &sessions.spread;
    let stored_order = "SELECT n FROM t";
    let numbers = async |client: &tokio_postgres::Client| {
        client.query(stored_order, &[]).await.unwrap().iter().map(|row| row.get(0)).collect::<Vec<i32>>()
    };
    run(client, "INSERT INTO t (n) VALUES (0); BEGIN").await;
    assert_eq!(numbers(client).await, numbers(&sessions.local).await);
    run(client, "DELETE FROM t WHERE n > 100").await;
    assert!(analyze(client, "SELECT count(*) FROM t").await.contains("Rows Scanned"));
    assert_eq!(crate::answer::rows(client, "SELECT count(*) FROM t").await, ["68"]);
    run(client, "INSERT INTO t (n) VALUES (-1)").await;
    assert_eq!(crate::answer::rows(client, "SELECT count(*), min(n) FROM t").await, ["69 | -1"]);
}
