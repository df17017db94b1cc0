//! Sorts under `--memory`.

use std::cmp::Reverse;

use futures::future::join_all;

use super::analyze;
use crate::answer::{ask, rows};
use crate::server::Server;

const ROWS: i64 = 60_000;

/// About 12 MB, in a server whose queries have 2 MB.
async fn tight_server(data: &std::path::Path) -> Server {
    let server = Server::start_with(data, &["--memory", "4MB"]);
    let table = format!(
        "CREATE TABLE t AS SELECT g AS id, nullif(g * 7919 % 1009, 5) AS k, lpad((g * 31 % 5003)::text, 150, '0') AS pad
         FROM generate_series(1, {ROWS}) g"
    );
    server.connect().await.batch_execute(&table).await.unwrap();
    server
}

fn k(id: i64) -> Option<i64> {
    Some(id * 7919 % 1009).filter(|&k| k != 5)
}

fn pad(id: i64) -> i64 {
    id * 31 % 5003
}

fn ids_by<K: Ord>(key: impl Fn(i64) -> K) -> Vec<i64> {
    let mut ids: Vec<_> = (1..=ROWS).collect();
    ids.sort_by_key(|&id| (key(id), id));
    ids
}

fn texts(ids: &[i64]) -> Vec<String> {
    ids.iter().map(i64::to_string).collect()
}

#[tokio::test]
async fn a_sort_that_outgrows_memory_spills() {
    let data = tempfile::tempdir().unwrap();
    let server = tight_server(data.path()).await;
    let client = server.connect().await;
    let by_pad = ids_by(|id| (Reverse(pad(id)), k(id)));
    let mut firsts = ids_by(|id| (pad(id), Reverse(id)));
    firsts.dedup_by_key(|id| pad(*id));
    let mut second_of_each: Vec<_> =
        ids_by(|id| (k(id), pad(id))).chunk_by(|a, b| k(*a) == k(*b)).map(|same| same[1]).collect();
    second_of_each.sort_unstable();
    let numbered = "SELECT id, row_number() OVER (PARTITION BY k ORDER BY pad, id) AS n FROM t";
    for (sql, expected) in [
        ("SELECT id FROM t ORDER BY pad DESC, k NULLS FIRST, id".to_owned(), &by_pad[..]),
        ("SELECT id FROM t ORDER BY pad DESC, k NULLS FIRST, id LIMIT 5 OFFSET 30000".into(), &by_pad[30_000..30_005]),
        ("SELECT DISTINCT ON (pad) id FROM t ORDER BY pad, id DESC".into(), &firsts),
        (format!("SELECT id FROM ({numbered}) WHERE n = 2 ORDER BY id"), &second_of_each),
    ] {
        assert!(rows(&client, &sql).await == texts(expected), "{sql}");
        assert!(analyze(&client, &sql).await.contains("Spilled"), "{sql}");
    }
}

#[tokio::test]
async fn a_sort_of_more_files_than_one_merge_takes_is_right() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start_with(data.path(), &["--memory", "2MB"]);
    // Each chunk of the 74 is too large to hold.
    let sql =
        "SELECT g FROM generate_series(0::bigint, 599999) g ORDER BY g * 7919 % 600000, g, g + 1, g + 2, g + 3, g + 4";
    let found = rows(&server.connect().await, &format!("{sql} OFFSET 450000")).await;
    let keys = found.iter().map(|g| g.parse::<i64>().unwrap() * 7919 % 600_000);
    assert!(keys.eq(450_000..600_000));
}

#[tokio::test]
async fn only_what_cannot_spill_runs_out_of_memory() {
    let data = tempfile::tempdir().unwrap();
    let server = tight_server(data.path()).await;
    let clients = join_all((0..5).map(|_| server.connect())).await;
    let sorts = clients[2..].iter().map(|client| rows(client, "SELECT id FROM t ORDER BY pad, id OFFSET 59999"));
    let one_partition = ask(&clients[0], "SELECT max(n) FROM (SELECT lag(pad) OVER (ORDER BY id) AS n FROM t)", None);
    let small = async {
        for _ in 0..10 {
            let sql = "SELECT max(n) FROM (SELECT sum(g) OVER (ORDER BY g) AS n FROM generate_series(1, 2000) g)";
            assert_eq!(rows(&clients[1], sql).await, ["2001000"]);
        }
    };
    let (sorts, one_partition, ()) = tokio::join!(join_all(sorts), one_partition, small);
    assert_eq!(sorts.concat(), texts(&[ids_by(pad)[59_999]; 3]));
    assert_eq!(one_partition.lines, ["error 53200"]);
    assert_eq!(rows(&clients[0], "SELECT count(*) FROM t").await, [ROWS.to_string()]);
}
