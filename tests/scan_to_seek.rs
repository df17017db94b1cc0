//! Holds scan-to-seek to the plain scan's answers, and checks when it hops and when it gives up.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio_postgres::Client;

use crate::answer::rows;
use crate::server::Server;

/// Its seeks, the rows that it skipped and the times that it gave up. None if it did not start.
async fn hops(client: &Client, sql: &str) -> Option<[u64; 3]> {
    let plan = rows(client, &format!("EXPLAIN ANALYZE {sql}")).await;
    let line = plan.iter().find(|line| line.contains("Scan-to-Seek"))?;
    let counts: Vec<u64> = line.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse().ok()).collect();
    Some(counts.try_into().unwrap())
}

async fn connect_both(server: &Server) -> (Client, Client) {
    let (fast, plain) = (server.connect().await, server.connect().await);
    plain.batch_execute("SET fulmar.fast_path = off").await.unwrap();
    (fast, plain)
}

#[tokio::test]
async fn hops_over_few_prefixes_and_gives_up_on_many() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (fast, plain) = connect_both(&server).await;
    fast.batch_execute(
        "CREATE TABLE few (a int, b int) WITH (sort_by = 'a, b');
         INSERT INTO few SELECT g / 5000, g % 5000 FROM generate_series(0, 99999) g;
         CREATE TABLE many (a int, b int) WITH (sort_by = 'a, b');
         INSERT INTO many SELECT g / 10, g % 10 FROM generate_series(0, 99999) g",
    )
    .await
    .unwrap();

    let sql = "SELECT count(*), sum(a) FROM few WHERE b = 77";
    assert_eq!(rows(&fast, sql).await, ["20 | 190"]);
    let [seeks, skipped, given_up] = hops(&fast, sql).await.unwrap();
    assert!(seeks <= 50 && skipped == 99_980 && given_up == 0, "{seeks} {skipped} {given_up}");
    assert_eq!(hops(&plain, sql).await, None);

    let sql = "SELECT count(*) FROM many WHERE b = 7";
    assert_eq!(rows(&fast, sql).await, ["10000"]);
    let [seeks, _, given_up] = hops(&fast, sql).await.unwrap();
    assert!(seeks <= 800 && given_up > 0, "{seeks} {given_up}");
}

fn condition(column: &str, random: &mut StdRng) -> String {
    let mut value = || {
        let choices: &[&str] = match column {
            "small" => &["-1", "0", "1", "2", "1.5", "70000"],
            "name" => &["'n0'", "'n1'", "'n2'", "'n1 '", "''"],
            "code" => &["'c0'", "'c1'", "'c1 '", "'c1 '::text", "'c'"],
            "ratio" => &["0", "'-0'", "0.25", "'NaN'"],
            "price" => &["0", "0.5", "1.500", "0.501", "1e20"],
            _ => return format!("{}{}", random.random_range(-5..1010), ["", "", "", ".5"][random.random_range(0..4)]),
        };
        choices[random.random_range(0..choices.len())].to_owned()
    };
    let [a, b, c] = [value(), value(), value()];
    match random.random_range(0..8) {
        0 => format!("{column} IS NULL"),
        1 => format!("{column} IN ({a}, {b}, {c}, {a})"),
        2 => format!("{column} BETWEEN {a} AND {b}"),
        3 => format!("{column} > {a}"),
        4 => format!("{column} <= {a} AND {column} <> {b}"),
        _ => format!("{column} = {a}"),
    }
}

#[tokio::test]
async fn agrees_with_the_plain_scan() {
    const ROUNDS: usize = 160;
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (fast, plain) = connect_both(&server).await;
    let orders = ["small, name, n", "ratio, price, n", "code, n, small", "skewed, n"];
    for (index, order) in orders.iter().enumerate() {
        let partition = if index == 1 { ", partition_by = 'name'" } else { "" };
        let ratio = "CASE g % 7 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0' WHEN 2 THEN '0' WHEN 3 THEN NULL ELSE '0.25' END";
        let statements = format!(
            "CREATE TABLE t{index} (id int, small int2, name text, code char(3), ratio float8, price numeric(6,2),
                skewed int, n int) WITH (sort_by = '{order}'{partition});
             INSERT INTO t{index} SELECT g, nullif(g % 5, 4) - 1, nullif('n' || g % 4, 'n3'), 'c' || g % 3,
                ({ratio})::float8, nullif(g % 3, 2) * 0.5, greatest(g - 30000, 0) / 3 + g / 10000,
                nullif(g * 7 % 1001, 1000)
             FROM generate_series(1, 40000) g"
        );
        fast.batch_execute(&statements).await.unwrap();
        fast.batch_execute(&format!("DELETE FROM t{index} WHERE id % 97 = 0")).await.unwrap();
    }

    let random = &mut StdRng::seed_from_u64(3);
    let (mut finished, mut given_up) = (0, 0);
    for _ in 0..ROUNDS {
        let index = random.random_range(0..orders.len());
        let columns: Vec<_> = orders[index].split(", ").collect();
        let last = random.random_range(1..columns.len());
        let mut conditions = vec![condition(columns[last], random)];
        if random.random_bool(0.3) {
            conditions.push(condition(columns[random.random_range(0..=last)], random));
        }
        let sql = format!(
            "SELECT id % 3, count(*), sum(id) FROM t{index} WHERE {} GROUP BY 1 ORDER BY 1",
            conditions.join(" AND ")
        );
        assert_eq!(rows(&fast, &sql).await, rows(&plain, &sql).await, "{sql}");
        match hops(&fast, &sql).await {
            Some([_, _, 0]) => finished += 1,
            Some(_) => given_up += 1,
            None => {}
        }
    }
    assert!(finished > ROUNDS / 4 && given_up > ROUNDS / 20, "{finished} finished and {given_up} gave up");
}
