//! Holds each optimisation of scans to the answers of the plan without it, on seeded queries.

mod admission;
mod aggregates;
mod encodings;
mod indexes;
mod joins;
mod memory;
mod reuse;
mod shredding;
mod top;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;
use tokio_postgres::Client;

use crate::answer::{ask, rows};
use crate::server::Server;

/// Rows of `visits` before any is deleted.
pub const VISITS: i64 = 50_000;

/// `visits` has these columns, which between them take every encoding. All but `id` have nulls.
///
/// | column | values |
/// | --- | --- |
/// | `id` | unique |
/// | `site`, `day` | 12 and 40 values; the sort order, so they come in runs |
/// | `visitor`, `token` | 5,000 dense integers, and as many scattered ones |
/// | `country`, `flag`, `level` | a few values each |
/// | `url` | long, similar and mostly distinct |
/// | `price`, `ratio`, `seen` | a decimal; a float with both zeros and NaN, whose sums are exact; a timestamp |
const COLUMNS: &str = "id bigint, site int, day date, visitor int, token bigint, country text, flag bool,
    level smallint, url text, price numeric(9,2), ratio float8, seen timestamp";

const ROW: &str = "g, nullif(g * 7 % 13, 12), date '2025-03-01' + nullif(g * 11 % 41, 40)::int,
    nullif(g * 7919 % 5003, 17), nullif(g * 31 % 5003, 9) * 922337203685477 - 2305843009213693952,
    (ARRAY['DE', 'FR', 'US', 'US', 'US', '', 'Côte d''Ivoire, République de', NULL, 'JP'])[1 + g * g % 23 % 9],
    nullif(g % 3, 2) = 0, nullif(g * 13 % 7, 3) - 2,
    CASE WHEN g % 53 <> 0 THEN 'https://' || (ARRAY['shop', 'news', 'búsqueda'])[1 + g % 3] || '.example.org/item/'
        || g * 4409 % 30011 || CASE WHEN g % 5 = 0 THEN '?ref=mail' ELSE '' END END,
    nullif(g * 613 % 20011, 5) * 0.01 - 20,
    CASE g % 1009 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0' WHEN 2 THEN NULL ELSE (g % 64)::float8 / 4 END,
    timestamp '2025-03-01' + nullif(g * 97 % 100003, 1) * interval '31 seconds'";

/// A server, one session with every optimisation, and one with some turned off.
pub struct Pair {
    pub on: Client,
    pub off: Client,
    pub server: Server,
    pub data: TempDir,
}

impl Pair {
    /// A switch is named without `fulmar.enable_`.
    pub async fn without(switches: &[&str]) -> Self {
        let data = tempfile::tempdir().unwrap();
        let server = Server::start(data.path());
        let (on, off) = (server.connect().await, server.connect().await);
        for switch in switches {
            // SET would take a misspelt name for an application's own.
            assert_eq!(rows(&off, &format!("SHOW fulmar.enable_{switch}")).await, ["on"]);
            off.batch_execute(&format!("SET fulmar.enable_{switch} = off")).await.unwrap();
        }
        Self { on, off, server, data }
    }

    pub async fn run(&self, statements: &str) {
        for statement in statements.split(';') {
            self.on.batch_execute(statement).await.unwrap_or_else(|error| panic!("{statement}: {error:?}"));
        }
    }

    /// Makes `visits` of two deltas in files, of which only some blocks have deleted rows, and of fresh rows.
    pub async fn with_visits(self) -> Self {
        let insert = |first: i64, last: i64| {
            format!("INSERT INTO visits SELECT {ROW} FROM generate_series({first}::bigint, {last}) g")
        };
        let (base, later, fresh) = (insert(1, 42_000), insert(42_001, VISITS - 200), insert(VISITS - 199, VISITS));
        self.run(&format!(
            "CREATE TABLE visits ({COLUMNS}) WITH (sort_by = 'site, day'); {base}; VACUUM visits; {later}; {fresh};
             DELETE FROM visits WHERE id % 11 = 0 AND site IN (0, 3, 11) OR site = 5 AND day < '2025-03-20'"
        ))
        .await;
        self
    }

    /// Both sessions must give the same names, types and rows, or the same error. Gives the answer.
    pub async fn agree(&self, sql: &str) -> Vec<String> {
        let (on, off) = tokio::join!(ask(&self.on, sql, None), ask(&self.off, sql, None));
        if let Some(difference) = on.differs_from(&off.lines) {
            panic!("{sql}\n{difference}");
        }
        on.lines
    }

    /// Compares the answers to seeded queries. `mark` is text that EXPLAIN ANALYZE shows where the optimisation has
    /// worked: a quarter of the queries must show it, and none when it is off.
    pub async fn compare(&self, rounds: usize, mark: &str, mut query: impl FnMut(&mut StdRng) -> String) {
        let random = &mut StdRng::seed_from_u64(7);
        let (mut marked, mut answered) = (0, 0);
        for _ in 0..rounds {
            let sql = query(random);
            if self.agree(&sql).await[0].starts_with("error") {
                continue;
            }
            answered += 1;
            if marked <= rounds / 4 && analyze(&self.on, &sql).await.contains(mark) {
                marked += 1;
                assert!(marked > 3 || !analyze(&self.off, &sql).await.contains(mark), "the switch is ignored: {sql}");
            }
        }
        assert!(marked > rounds / 4 && answered > rounds * 3 / 4, "{answered} answered and {marked} show {mark}");
    }
}

pub async fn analyze(client: &Client, sql: &str) -> String {
    let messages = client.query(&format!("EXPLAIN ANALYZE {sql}"), &[]).await;
    let lines = messages.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    lines.iter().map(|line| line.get(0)).collect::<Vec<&str>>().join("\n")
}

pub fn number_after(text: &str, label: &str) -> f64 {
    let rest = text.split_once(label).unwrap_or_else(|| panic!("no {label} in {text}")).1;
    rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse().unwrap()
}

pub fn pick<'a>(random: &mut StdRng, choices: &[&'a str]) -> &'a str {
    choices[random.random_range(0..choices.len())]
}

/// A predicate on `visits`, which may leave anything from no row to all.
pub fn condition(random: &mut StdRng) -> String {
    let n = random.random_range(0..13);
    match random.random_range(0..10) {
        0 => format!("site = {n}"),
        1 => format!("site = {n} AND day BETWEEN '2025-03-05' AND date '2025-03-10' + {n}"),
        2 => format!("visitor % 13 < {n}"),
        3 => format!("country = '{}'", pick(random, &["US", "JP", "", "none"])),
        4 => format!("url LIKE '%/{n}1%'"),
        5 => format!("price > {n}9.5 AND flag"),
        6 => format!("site >= {n}"),
        _ => "true".into(),
    }
}
