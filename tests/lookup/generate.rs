//! Tables of every kind, and the queries that applications send them.

use rand::RngExt;
use rand::rngs::StdRng;

/// The same rows under each kind of key, and merged in two ways. `n` is unique.
pub const TABLES: [(&str, &str); 9] = [
    ("by_n", ", PRIMARY KEY (n))"),
    ("by_other", ", PRIMARY KEY (n)) WITH (sort_by = 'small, at')"),
    ("by_three", ", PRIMARY KEY (small, price, n))"),
    ("by_code", ", PRIMARY KEY (code, n))"),
    ("by_second", ", PRIMARY KEY (small, n), UNIQUE (day, n))"),
    ("by_name", ") WITH (sort_by = 'name, at', partition_by = 'month(at)')"),
    ("by_ratio", ") WITH (sort_by = 'ratio, day')"),
    ("sums", ") WITH (aggregate = 'sum(n), sum(price), min(name), max(ratio), max(at), sum(views)')"),
    ("parts", ") WITH (aggregate = 'sum(n), max(price), max(ratio), min(at), last(views)', partition_by = 'code')"),
];
pub const COLUMNS: &str =
    "n int, small int2, price numeric(6,2), code char(3), name varchar(8), ratio float8, day date,
    at timestamptz, views int8";

pub fn fill(table: &str, remainder: u32) -> String {
    format!(
        "INSERT INTO {table} SELECT g, g % 7 - 2, g % 5 * 0.5, 'c' || g % 4, nullif('n' || g % 6, 'n5'),
            CASE g % 9 WHEN 0 THEN 'NaN'::float8 WHEN 1 THEN '-0' WHEN 2 THEN 0 ELSE g % 3 * 0.25 END,
            date '2024-01-01' + nullif(g % 11, 3), timestamptz '2024-01-01 00:00+00' + nullif(g % 90, 7) * interval '1 day',
            nullif(g % 13, 5) * 700000000000000000
        FROM generate_series(1, 400) AS g WHERE g % 4 = {remainder}"
    )
}

/// With the same `shape`, two queries mostly differ in their values alone.
pub struct Queries {
    pub shape: StdRng,
    pub values: StdRng,
}

impl Queries {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.shape.random_range(0..choices.len())]
    }

    fn vary<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.values.random_range(0..choices.len())]
    }

    /// Often one that the column holds, and often of another type or beyond the column's range.
    fn value(&mut self, column: &str) -> String {
        let n = self.values.random_range(0..410);
        let template = match column {
            _ if self.shape.random_bool(0.03) => "NULL",
            "n" => {
                self.pick(&["#", "#", "#", "#::int8", "#.0", "#.5", "'#'", "(# + 1)", "5000000000", "'NaN'::numeric"])
            }
            "small" => self.vary(&["-2", "0", "1", "4", "3::int8", "2.00", "1.5", "70000"]),
            "price" => self.vary(&["0", "1", "0.5", "1.500", "2::int8", "0.501", "1e20"]),
            "code" => self.vary(&["'c0'", "'c1'", "'c1 '", "'c1 '::text", "'c2'::text", "'c3'::varchar", "'c'"]),
            "name" => self.vary(&["'n0'", "'n1'", "'n2'::text", "lower('N3')", "'n4 '", "''"]),
            "ratio" => self.vary(&["0", "'-0'", "0.25", "0.5::float4", "'NaN'", "1"]),
            "day" => {
                self.vary(&["'2024-01-02'", "'2024-01-06'", "date '2024-01-01' + 8", "'infinity'", "'2024-13-01'"])
            }
            _ => self.vary(&["'2024-01-13 00:00+00'", "'2024-02-10 12:00+00'", "date '2024-03-01'", "'-infinity'"]),
        };
        template.replace('#', &n.to_string())
    }

    fn equality(&mut self, column: &str) -> String {
        let [a, b, c] = [(); 3].map(|()| self.value(column));
        match self.shape.random_range(0..5) {
            0 => format!("{a} = {column}"),
            // A list takes one type, and `char` against text may choose `bpchar`, which no seek serves.
            1 if column != "code" => format!("{column} IN ({a}, {b}, {c}, {a})"),
            2 if ["n", "small"].contains(&column) => format!("{column} = ANY (ARRAY[{a}, {b}, 1])"),
            _ => format!("{column} = {a}"),
        }
    }

    fn comparison(&mut self, column: &str) -> String {
        let (a, b) = (self.value(column), self.value(column));
        match self.shape.random_range(0..3) {
            0 => format!("{column} BETWEEN {a} AND {b}"),
            1 => format!("{a} {} {column}", self.pick(&["<", "<=", ">", ">="])),
            _ => format!("{column} {} {a}", self.pick(&["<", "<=", ">", ">=", "<>"])),
        }
    }

    pub fn next(&mut self) -> String {
        let keys: [(&str, &[&str]); 11] = [
            ("by_n", &["n"]),
            ("by_other", &["n"]),
            ("by_other", &["small", "at"]),
            ("by_three", &["small", "price", "n"]),
            ("by_code", &["code", "n"]),
            ("by_second", &["day", "n"]),
            ("by_name", &["name", "at"]),
            ("by_ratio", &["ratio", "day"]),
            ("sums", &["small", "code", "day"]),
            ("sums", &["small", "code"]),
            ("parts", &["small", "code", "name"]),
        ];
        let (table, key) = keys[self.shape.random_range(0..keys.len())];
        let fixed = if self.shape.random_bool(0.5) { 1 } else { self.shape.random_range(1..=key.len()) };
        // A key that is not the sort order serves only a whole value.
        let fixed = if table == "by_second" { key.len() } else { fixed };
        let mut conditions: Vec<String> = key[..fixed].iter().map(|column| self.equality(column)).collect();
        if self.shape.random_bool(0.25) {
            // Whole keys as alternatives, of which one comes twice and some have a further test.
            let mut arm = || {
                let terms = key[..fixed].iter().map(|column| format!("{column} = {}", self.value(column)));
                terms.collect::<Vec<_>>().join(" AND ")
            };
            let [a, b, c] = [(); 3].map(|()| arm());
            conditions = vec![format!("({a} OR {b} {} OR {c} OR {a})", self.pick(&["", "", "AND n % 2 = 0"]))];
        }
        let next = key.get(fixed).copied().unwrap_or("at");
        for _ in 0..self.shape.random_range(0..3_u8).saturating_sub(u8::from(fixed == key.len())) {
            conditions.push(self.comparison(next));
        }
        if self.shape.random_bool(0.3) {
            let filters =
                ["views > 0", "n % 2 = 0", "name LIKE 'n%'", "(day IS NULL OR ratio > 0)", "at > '2024-02-01'"];
            conditions.insert(0, self.pick(&filters).to_owned());
        }

        let from = format!("FROM {table} WHERE {}", conditions.join(" AND "));
        let direction = self.pick(&["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]);
        let limit = self.pick(&["LIMIT 1", "LIMIT 3", "LIMIT 2 OFFSET 3", "LIMIT 0", "OFFSET 2", "LIMIT NULL"]);
        match self.shape.random_range(0..14) {
            0 => format!("SELECT * {from}"),
            1 => format!("SELECT n, n, price * 2 AS twice, code || '!', coalesce(name, 'none'), 7 {from}"),
            2 => format!("SELECT count(*), count(views), sum(views), avg(price), sum(small), avg(ratio) {from}"),
            3 => format!(
                "SELECT min(name), max(at), max(code), sum(n) FILTER (WHERE small > 0) + 1 {from} HAVING count(*) <> 1"
            ),
            4 => format!("SELECT n, views {from} ORDER BY views {direction}, -n {limit}"),
            5 => format!("SELECT {next} {from} ORDER BY {next} {direction} {limit}"),
            6 => format!("SELECT 1 {from} {limit}"),
            7 => format!("SELECT day, count(*), sum(views), min(name) {from} GROUP BY day"),
            8 => format!(
                "SELECT code, small % 2, sum(n) {from} GROUP BY 1, 2 HAVING sum(n) > 9 ORDER BY 3, 1, 2 {limit}"
            ),
            9 => format!("SELECT DISTINCT code, price {from}"),
            10 => format!("SELECT coalesce(sum({}), 0), max(day) {from}", self.pick(&["n", "price", "views"])),
            11 => format!("SELECT count(*), count(day), sum(n), avg(small), min(price), max(at), sum(price) {from}"),
            12 => format!("SELECT code, sum(n), max(price) FILTER (WHERE small < 3) {from} GROUP BY code"),
            _ => format!("SELECT {} {from}", self.pick(&["views * 2", "10 / small", "1 / 0", "name::int"])),
        }
    }
}
