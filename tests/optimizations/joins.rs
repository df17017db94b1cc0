//! Joins: dense tables, filters, key lookups, order and spilling.

use rand::RngExt;
use rand::rngs::StdRng;
use tokio_postgres::Client;

use super::{Pair, analyze, condition, number_after, pick};
use crate::answer::{ask, rows};
use crate::server::Server;

/// A join of any kind between two samples of `visits`, summed up.
fn any_join(random: &mut StdRng) -> String {
    // The first few have many matches for each row.
    const COARSE: usize = 5;
    let keys = [
        "a.country = b.country",
        "a.country IS NOT DISTINCT FROM b.country",
        "a.site = b.site AND a.day = b.day",
        "a.level IS NOT DISTINCT FROM b.level AND a.flag = b.flag AND a.day IS NOT DISTINCT FROM b.day",
        "a.ratio = b.ratio",
        "a.id = b.id",
        "a.id * 50 = b.id * 50",
        "a.visitor = b.id",
        "a.visitor = b.visitor",
        "a.visitor IS NOT DISTINCT FROM b.visitor AND a.site = b.site",
        "a.token = b.token",
        "a.token = b.token AND a.country = b.country",
        "a.url = b.url",
        "a.seen = b.seen",
        "a.price = b.price",
        "a.price = b.price * 2",
        "a.price::numeric(30, 2) = b.price::numeric(30, 2)",
    ];
    let key = random.random_range(0..keys.len());
    let residual = pick(random, &["", "", " AND a.price < b.price", " AND (a.id + b.id) % 3 = 0 AND b.country <> ''"]);
    let on = format!("{}{residual}", keys[key]);
    let mut sample = |most: i64| {
        let size = random.random_range(0..most);
        format!("(SELECT * FROM visits WHERE (id <= {size} OR id > 49980) AND {})", condition(random))
    };
    let (small, large) = if key < COARSE { (sample(60), sample(3000)) } else { (sample(2000), sample(20_000)) };
    let (a, b) = if random.random() { (small, large) } else { (large, small) };
    let summary = "count(*), sum(a.id), max(a.url), count(a.price)";
    match pick(random, &["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "EXISTS", "NOT EXISTS", "mark", "one"])
    {
        "mark" => format!("SELECT EXISTS (SELECT FROM {b} b WHERE {on}), {summary} FROM {a} a GROUP BY 1"),
        "one" => format!("SELECT sum(a.id * (SELECT b.id FROM {b} b WHERE {on})) FROM {a} a"),
        test if test.ends_with("EXISTS") => {
            format!("SELECT {summary} FROM {a} a WHERE {test} (SELECT FROM {b} b WHERE {on})")
        }
        kind => format!(
            "SELECT a.country, upper(b.country), {summary}, sum(a.id * b.id), sum(b.price), min(b.url)
             FROM {a} a {kind} {b} b ON {on} GROUP BY 1, 2"
        ),
    }
}

#[tokio::test]
async fn dense_tables_answer_as_hashing_does() {
    Pair::without(&["dense_join"]).await.with_visits().await.compare(60, "Table: dense", any_join).await;
}

#[tokio::test]
async fn join_filters_drop_no_match() {
    Pair::without(&["join_filters"]).await.with_visits().await.compare(40, "Join Filters:", any_join).await;
}

#[tokio::test]
async fn either_side_may_be_built() {
    let pair = Pair::without(&["join_order"]).await.with_visits().await;
    pair.compare(40, "Build: first input", any_join).await;
}

#[tokio::test]
async fn a_join_without_keys_answers_as_one_whose_key_has_one_value() {
    let pair = Pair::without(&["join_order"]).await;
    pair.run(
        "CREATE TABLE t AS SELECT g AS id, nullif(g * 37 % 9001, 74) AS v, 0 AS zero FROM generate_series(1, 9000) g",
    )
    .await;
    for (left, right) in [(20, 9000), (9000, 20), (300, 280)] {
        let (a, b) =
            (format!("(SELECT * FROM t WHERE id <= {left}) a"), format!("(SELECT * FROM t WHERE id <= {right}) b"));
        for shape in [
            format!("SELECT count(*), sum(a.id), sum(b.id), sum(a.id * b.id) FROM {a} FULL JOIN {b} ON @"),
            format!("SELECT count(*), sum(a.id) FROM {a} WHERE NOT EXISTS (SELECT FROM {b} WHERE @)"),
            format!("SELECT sum((SELECT b.id FROM {b} WHERE @ AND b.v % 30 = a.id % 30 + 0 * b.id)) FROM {a}"),
        ] {
            let near = "b.v BETWEEN a.id + 1 AND a.id + 3";
            let keyed = pair.agree(&shape.replace('@', &format!("a.zero = b.zero AND {near}"))).await;
            assert_eq!(pair.agree(&shape.replace('@', near)).await, keyed, "{shape}");
        }
    }
}

#[tokio::test]
async fn keys_of_every_testable_type_filter_the_scan() {
    let pair = Pair::without(&["join_filters", "lookup_join"]).await.with_visits().await;
    for column in ["token", "seen", "price", "url"] {
        let sql = format!("SELECT v.id FROM visits v JOIN visits w USING ({column}) WHERE w.id IN (101, 20001, 49999)");
        assert!(!pair.agree(&sql).await[1..].is_empty());
        let plan = analyze(&pair.on, &sql).await;
        // Fresh rows are not filtered.
        let scanned =
            plan.lines().filter(|line| line.contains("ArtusScan")).map(|line| number_after(line, "actual rows="));
        assert!(scanned.sum::<f64>() < 10_000.0, "{plan}");
    }
}

#[tokio::test]
async fn sought_keys_answer_as_the_scan_does() {
    let pair = Pair::without(&["lookup_join"]).await;
    let columns = "a int, b text, c bigint, amount numeric(9,2), n bigint";
    let tables = [
        ("sorted", ") WITH (sort_by = 'a, b')"),
        ("by_text", ") WITH (sort_by = 'b, amount')"),
        ("keyed", ", UNIQUE (c), UNIQUE (a, b, n)) WITH (sort_by = 'amount')"),
        ("parted", ", UNIQUE (c)) WITH (sort_by = 'a, b', partition_by = 'bucket(2, a)')"),
        ("summed", ") WITH (aggregate = 'max(c), sum(amount), sum(n)')"),
    ];
    let row = "nullif(g % 4001, 7), 'name ' || nullif(g % 4001 * 3 + g % 2, 9), nullif(g, 5), g % 3001 * 0.25, g % 11";
    for (name, rest) in tables {
        let insert = |rows| format!("INSERT INTO {name} SELECT {row} FROM generate_series({rows}) g");
        let (base, later, fresh) = (insert("1, 14000"), insert("14001, 24000"), insert("24001, 24100"));
        pair.run(&format!(
            "CREATE TABLE {name} ({columns}{rest}; {base}; VACUUM {name}; {later}; {fresh}; DELETE FROM {name} WHERE a % 10 = 3"
        ))
        .await;
    }
    let query = |random: &mut StdRng| {
        let (table, on) = [
            ("sorted", "t.a = k.a"),
            ("sorted", "t.a = k.a AND t.b = k.b"),
            ("sorted", "t.a IS NOT DISTINCT FROM k.a"),
            ("sorted", "t.a IN (1, 2, 12) AND t.b = k.b"),
            ("by_text", "t.b = k.b"),
            ("by_text", "t.b = k.b AND t.amount = k.amount"),
            ("keyed", "t.c = k.c"),
            ("keyed", "t.a = k.a AND t.b = k.b AND t.n = k.c % 11"),
            ("keyed", "t.amount = k.amount"),
            ("parted", "t.c = k.c"),
            ("parted", "t.a = k.a"),
            ("summed", "t.a = k.a"),
            ("summed", "t.a = k.a AND t.b = k.b"),
        ][random.random_range(0..13)];
        let mut key = || (random.random_range(0..7) * 4001 + random.random_range(0..15)).to_string();
        let keys =
            format!("(SELECT {row} FROM unnest(ARRAY[{}, {}, {}, 12, 12]) g) k (a, b, c, amount)", key(), key(), key());
        let on = format!("{on}{}", pick(random, &["", "", " AND t.n > 4", " AND t.b NOT LIKE '%6'"]));
        match random.random_range(0..4) {
            0 => format!("SELECT * FROM {keys} LEFT JOIN {table} t ON {on}"),
            1 => format!("SELECT * FROM {table} t WHERE EXISTS (SELECT FROM {keys} WHERE {on})"),
            2 => format!("SELECT t.b, sum(t.n) FROM {table} t JOIN {keys} ON {on} GROUP BY 1"),
            _ => format!("SELECT * FROM {table} t JOIN {keys} ON {on}"),
        }
    };
    pair.compare(100, "Key Lookups:", query).await;

    for (table, key) in [("sorted", "a"), ("keyed", "c"), ("parted", "c"), ("summed", "a")] {
        let sql = format!("SELECT t.* FROM {table} t JOIN (VALUES (11), (3000), (3), (12)) k (k) ON t.{key} = k");
        let plan = analyze(&pair.on, &sql).await;
        assert!(plan.contains("Key Lookups: 4") && plan.contains("Blocks: read=0 skipped=0"), "{plan}");
        // A transaction's own writes, and the ids of the rows that it finds.
        let writes = format!(
            "BEGIN; INSERT INTO {table} VALUES (3, 'own', 3000000, 1, 1);
             DELETE FROM {table} t USING (VALUES (11), (1)) k (k) WHERE t.{key} = k"
        );
        let mut answers = Vec::new();
        for client in [&pair.on, &pair.off] {
            client.batch_execute(&writes).await.unwrap();
            answers.push(rows(client, &sql).await);
            client.batch_execute("ROLLBACK").await.unwrap();
        }
        assert_eq!(answers[0], answers[1]);
    }
}

#[tokio::test]
async fn keys_with_many_rows_are_left_to_the_scan() {
    let pair = Pair::without(&["lookup_join"]).await.with_visits().await;
    let sql = "SELECT count(*), sum(id) FROM visits JOIN (VALUES (1), (4)) k (site) USING (site)";
    pair.agree(sql).await;
    assert!(!analyze(&pair.on, sql).await.contains("Key Lookups"));
}

/// The tree of a plan's joins, each as `(probe build)`.
async fn join_tree(client: &Client, sql: &str) -> String {
    fn next<'a>(lines: &mut impl Iterator<Item = &'a str>) -> String {
        let line = lines.find(|line| line.contains("ArtusScan on") || line.contains("Build:")).unwrap();
        if let Some((_, scan)) = line.split_once("ArtusScan on ") {
            return scan.split(' ').next().unwrap().to_owned();
        }
        let (first, second) = (next(lines), next(lines));
        if line.contains("first") { format!("({second} {first})") } else { format!("({first} {second})") }
    }
    next(&mut analyze(client, sql).await.lines())
}

#[tokio::test]
async fn the_order_of_from_changes_the_plan_only_when_asked_to() {
    let pair = Pair::without(&["join_order"]).await;
    pair.run(
        "CREATE TABLE sales AS SELECT g % 700 + 5000 AS day, g % 1999 AS buyer FROM generate_series(1, 8000) g;
         CREATE TABLE days AS SELECT g AS day, g / 100 AS season FROM generate_series(1, 20000) g;
         CREATE TABLE buyers AS SELECT g AS buyer, g % 40 AS town FROM generate_series(0, 1999) g;
         CREATE TABLE towns AS SELECT g AS town, g % 20 AS county FROM generate_series(0, 39) g",
    )
    .await;
    let query = |from: &[&str]| {
        format!(
            "SELECT count(*) FROM {} WHERE sales.day = days.day AND sales.buyer = buyers.buyer
             AND buyers.town = towns.town AND season = 52 AND county = 3",
            from.join(", ")
        )
    };
    for mut order in 0..24 {
        let (mut left, mut from) = (vec!["sales", "days", "buyers", "towns"], Vec::new());
        for choices in (1..=4).rev() {
            from.push(left.remove(order % choices));
            order /= choices;
        }
        assert_eq!(join_tree(&pair.on, &query(&from)).await, "((sales (buyers towns)) days)", "{from:?}");
    }
    let written = query(&["days", "sales", "towns", "buyers"]);
    assert_eq!(join_tree(&pair.off, &written).await, "(((days sales) towns) buyers)");
    pair.agree(&written).await;
}

#[tokio::test]
async fn estimates_are_near_the_truth() {
    let pair = Pair::without(&[]).await.with_visits().await;
    pair.run(
        "CREATE TABLE calendar AS SELECT date '2000-01-01' + g AS day, g / 7 AS week FROM generate_series(0, 20000) g",
    )
    .await;
    let distinct = ["id", "site", "day", "visitor", "token", "country", "url", "price", "seen"];
    let others = [
        "SELECT id FROM visits JOIN calendar USING (day) WHERE week = 1315",
        "SELECT v.id FROM visits v LEFT JOIN (SELECT id FROM visits WHERE id < 5000) w USING (id) WHERE w.id IS NULL",
        "SELECT 1 FROM (SELECT day FROM visits UNION ALL SELECT day FROM visits) v JOIN calendar USING (day)",
    ];
    for sql in
        distinct.map(|column| format!("SELECT DISTINCT {column} FROM visits")).iter().map(String::as_str).chain(others)
    {
        let plan = analyze(&pair.on, sql).await;
        let ratio = number_after(&plan, " rows=") / number_after(&plan, "actual rows=");
        assert!((0.5..2.0).contains(&ratio), "{sql}\n{plan}");
    }
}

#[tokio::test]
async fn outer_joins_are_narrowed_by_the_conditions_around_them() {
    let pair = Pair::without(&[]).await;
    pair.run("CREATE TABLE t AS SELECT nullif(g, 3) AS a, nullif(g * 2, 8) AS b FROM generate_series(1, 6) g").await;
    let strict = "SELECT x.a, z.a FROM t x LEFT JOIN t y ON x.b = y.a, t z WHERE y.b = z.a";
    assert_eq!(rows(&pair.on, strict).await, ["1 | 4"]);
    assert!(!analyze(&pair.on, strict).await.contains("Left"));
    let lenient = "SELECT count(*) FROM t x LEFT JOIN t y ON x.b = y.a, t z WHERE y.b IS NOT DISTINCT FROM z.a";
    assert_eq!(rows(&pair.on, lenient).await, ["5"]);
    let implied = "SELECT x.a, y.a FROM t x LEFT JOIN t y ON x.a = y.b WHERE x.a >= 4";
    assert_eq!(rows(&pair.on, implied).await, ["4 | 2", "5 | NULL", "6 | NULL"]);
    assert!(analyze(&pair.on, implied).await.contains("(y.b >= 4)"));
}

#[tokio::test]
async fn a_join_that_outgrows_memory_spills() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start_with(data.path(), &["--memory", "8MB"]);
    let (roomy, tight) = (Pair::without(&[]).await, server.connect().await);
    let table =
        "CREATE TABLE t AS SELECT g AS id, CASE WHEN g % 3 > 0 THEN g / 2 END AS k, lpad(g::text, 100, 'x') AS pad
        FROM generate_series(1, 45000) g";
    roomy.run(table).await;
    tight.batch_execute(table).await.unwrap();
    let pairs = "SELECT count(*), sum(a.id), sum(b.id), max(a.pad), min(b.pad) FROM t a";
    for sql in [
        format!("{pairs} JOIN t b ON a.pad = b.pad"),
        format!("{pairs} FULL JOIN t b ON a.k = b.k AND a.id < b.id"),
        format!("{pairs} RIGHT JOIN t b ON a.id = b.k AND b.id % 2 = a.k % 2 WHERE b.id > 100"),
        "SELECT count(*) FILTER (WHERE (SELECT b.pad FROM t b WHERE b.id = a.k) > a.pad) FROM t a".into(),
    ] {
        assert_eq!(rows(&tight, &sql).await, rows(&roomy.on, &sql).await, "{sql}");
        assert!(analyze(&tight, &sql).await.contains("Spilled"), "{sql}");
    }
    // No hash can part the rows of one key.
    let skewed = format!("{pairs} JOIN t b ON a.id / 50000 = b.id / 50000");
    assert_eq!(ask(&tight, &skewed, None).await.lines, ["error 53200"]);
    assert_eq!(rows(&tight, "SELECT count(*) FROM t a JOIN t b USING (id)").await, ["45000"]);
}
