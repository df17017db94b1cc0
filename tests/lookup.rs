//! Holds `KeyLookup` to the general path's answers, types and errors, over fresh rows, files and both at once.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::answer::{ask, rows};
use crate::server::Server;

/// The same rows under each kind of key. `n` is unique.
const TABLES: [(&str, &str); 7] = [
    ("by_n", ", PRIMARY KEY (n))"),
    ("by_other", ", PRIMARY KEY (n)) WITH (sort_by = 'small, at')"),
    ("by_three", ", PRIMARY KEY (small, price, n))"),
    ("by_code", ", PRIMARY KEY (code, n))"),
    ("by_second", ", PRIMARY KEY (small, n), UNIQUE (day, n))"),
    ("by_name", ") WITH (sort_by = 'name, at', partition_by = 'month(at)')"),
    ("by_ratio", ") WITH (sort_by = 'ratio, day')"),
];
const COLUMNS: &str = "n int, small int2, price numeric(6,2), code char(3), name varchar(8), ratio float8, day date,
    at timestamptz, views int8";

fn fill(table: &str, remainder: u32) -> String {
    format!(
        "INSERT INTO {table} SELECT g, g % 7 - 2, g % 5 * 0.5, 'c' || g % 4, nullif('n' || g % 6, 'n5'),
            CASE g % 9 WHEN 0 THEN 'NaN'::float8 WHEN 1 THEN '-0' WHEN 2 THEN 0 ELSE g % 3 * 0.25 END,
            date '2024-01-01' + nullif(g % 11, 3), timestamptz '2024-01-01 00:00+00' + nullif(g % 90, 7) * interval '1 day',
            nullif(g % 13, 5) * 700000000000000000
        FROM generate_series(1, 400) AS g WHERE g % 4 = {remainder}"
    )
}

struct Queries(StdRng);

impl Queries {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.random_range(0..choices.len())]
    }

    /// Often one that the column holds, and often of another type or beyond the column's range.
    fn value(&mut self, column: &str) -> String {
        let n = self.0.random_range(0..410);
        let template = match column {
            _ if self.0.random_bool(0.03) => "NULL",
            "n" => {
                self.pick(&["#", "#", "#", "#::int8", "#.0", "#.5", "'#'", "(# + 1)", "5000000000", "'NaN'::numeric"])
            }
            "small" => self.pick(&["-2", "0", "1", "4", "3::int8", "2.00", "1.5", "70000"]),
            "price" => self.pick(&["0", "1", "0.5", "1.500", "2::int8", "0.501", "1e20"]),
            "code" => self.pick(&["'c0'", "'c1'", "'c1 '", "'c1 '::text", "'c2'::text", "'c3'::varchar", "'c'"]),
            "name" => self.pick(&["'n0'", "'n1'", "'n2'::text", "lower('N3')", "'n4 '", "''"]),
            "ratio" => self.pick(&["0", "'-0'", "0.25", "0.5::float4", "'NaN'", "1"]),
            "day" => self.pick(&["'2024-01-02'", "'2024-01-06'", "date '2024-01-01' + 8", "'infinity'"]),
            _ => self.pick(&["'2024-01-13 00:00+00'", "'2024-02-10 12:00+00'", "date '2024-03-01'", "'-infinity'"]),
        };
        template.replace('#', &n.to_string())
    }

    fn equality(&mut self, column: &str) -> String {
        let [a, b, c] = [(); 3].map(|()| self.value(column));
        match self.0.random_range(0..5) {
            0 => format!("{a} = {column}"),
            // A list takes one type, and `char` against text may choose `bpchar`, which no seek serves.
            1 if column != "code" => format!("{column} IN ({a}, {b}, {c}, {a})"),
            _ => format!("{column} = {a}"),
        }
    }

    fn comparison(&mut self, column: &str) -> String {
        let (a, b) = (self.value(column), self.value(column));
        match self.0.random_range(0..3) {
            0 => format!("{column} BETWEEN {a} AND {b}"),
            1 => format!("{a} {} {column}", self.pick(&["<", "<=", ">", ">="])),
            _ => format!("{column} {} {a}", self.pick(&["<", "<=", ">", ">=", "<>"])),
        }
    }

    fn next(&mut self) -> String {
        let keys: [(&str, &[&str]); 8] = [
            ("by_n", &["n"]),
            ("by_other", &["n"]),
            ("by_other", &["small", "at"]),
            ("by_three", &["small", "price", "n"]),
            ("by_code", &["code", "n"]),
            ("by_second", &["day", "n"]),
            ("by_name", &["name", "at"]),
            ("by_ratio", &["ratio", "day"]),
        ];
        let (table, key) = keys[self.0.random_range(0..keys.len())];
        let fixed = if self.0.random_bool(0.5) { 1 } else { self.0.random_range(1..=key.len()) };
        // A key that is not the sort order serves only a whole value.
        let fixed = if table == "by_second" { key.len() } else { fixed };
        let mut conditions: Vec<String> = key[..fixed].iter().map(|column| self.equality(column)).collect();
        let next = key.get(fixed).copied().unwrap_or("at");
        for _ in 0..self.0.random_range(0..3_u8).saturating_sub(u8::from(fixed == key.len())) {
            conditions.push(self.comparison(next));
        }
        if self.0.random_bool(0.3) {
            let filters =
                ["views > 0", "n % 2 = 0", "name LIKE 'n%'", "(day IS NULL OR ratio > 0)", "at > '2024-02-01'"];
            conditions.insert(0, self.pick(&filters).to_owned());
        }

        let from = format!("FROM {table} WHERE {}", conditions.join(" AND "));
        let direction = self.pick(&["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]);
        let limit = self.pick(&["LIMIT 1", "LIMIT 3", "LIMIT 2 OFFSET 3", "LIMIT 0", "OFFSET 2", "LIMIT NULL"]);
        match self.0.random_range(0..8) {
            0 => format!("SELECT * {from}"),
            1 => format!("SELECT n, n, price * 2 AS twice, code || '!', coalesce(name, 'none'), 7 {from}"),
            2 => format!("SELECT count(*), count(views), sum(views), avg(price), sum(small), avg(ratio) {from}"),
            3 => format!(
                "SELECT min(name), max(at), max(code), sum(n) FILTER (WHERE small > 0) + 1 {from} HAVING count(*) <> 1"
            ),
            4 => format!("SELECT n, views {from} ORDER BY views {direction}, -n {limit}"),
            5 => format!("SELECT {next} {from} ORDER BY {next} {direction} {limit}"),
            6 => format!("SELECT 1 {from} {limit}"),
            _ => format!("SELECT {} {from}", self.pick(&["views * 2", "10 / small", "1 / 0", "name::int"])),
        }
    }
}

async fn is_lookup(client: &Client, explain: &str) -> bool {
    rows(client, explain).await.iter().any(|line| line.contains("KeyLookup"))
}

async fn compare(fast: &Client, general: &Client, queries: &mut Queries) {
    const ROUNDS: usize = 150;
    let mut with_rows = 0;
    for _ in 0..ROUNDS {
        let sql = queries.next();
        let (answer, expected) = (ask(fast, &sql, None).await, ask(general, &sql, None).await);
        if let Some(difference) = answer.differs_from(&expected.lines) {
            panic!("{sql}\n{difference}");
        }
        if !answer.lines[0].starts_with("error") {
            assert!(is_lookup(fast, &format!("EXPLAIN ANALYZE {sql}")).await, "not a lookup: {sql}");
        }
        with_rows += usize::from(answer.lines.len() > 1);
    }
    assert!(with_rows > ROUNDS / 3, "only {with_rows} queries found anything");
}

#[tokio::test]
async fn agrees_with_the_general_path() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (fast, general) = (server.connect().await, server.connect().await);
    general.batch_execute("SET fulmar.fast_path = off").await.unwrap();
    let mut queries = Queries(StdRng::seed_from_u64(11));

    for (table, key) in TABLES {
        fast.batch_execute(&format!("CREATE TABLE {table} ({COLUMNS}{key}")).await.unwrap();
        fast.batch_execute(&format!("{}; {}", fill(table, 0), fill(table, 1))).await.unwrap();
    }
    assert!(!is_lookup(&general, "EXPLAIN SELECT * FROM by_n WHERE n = 1").await);
    compare(&fast, &general, &mut queries).await;

    for (table, _) in TABLES {
        fast.batch_execute(&fill(table, 2)).await.unwrap();
    }
    fast.batch_execute("VACUUM").await.unwrap();
    compare(&fast, &general, &mut queries).await;

    for (table, _) in TABLES {
        fast.batch_execute(&fill(table, 3)).await.unwrap();
    }
    compare(&fast, &general, &mut queries).await;

    for (table, _) in TABLES {
        let changes = format!("DELETE FROM {table} WHERE n % 11 = 0; UPDATE {table} SET views = n WHERE n % 3 = 0");
        fast.batch_execute(&changes).await.unwrap();
    }
    compare(&fast, &general, &mut queries).await;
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
    assert_eq!(rows(&client, "SELECT n FROM t WHERE k = 2").await.len(), 9980);

    let latest = "SELECT n FROM t WHERE k = 2 AND n % 2 = 0 ORDER BY n DESC LIMIT 2";
    assert!(is_lookup(&client, &format!("EXPLAIN ANALYZE {latest}")).await);
    assert_eq!(rows(&client, latest).await, ["9998", "9996"]);
    assert_eq!(ask(&client, "SELECT n FROM t WHERE k = 1 LIMIT -1", None).await.lines, ["error 2201W"]);

    client.batch_execute("BEGIN; INSERT INTO t VALUES (1, -1)").await.unwrap();
    assert_eq!(rows(&client, "SELECT min(n), count(*) FROM t WHERE k = 1").await, ["-1 | 11"]);
}
