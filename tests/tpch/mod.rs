//! The 22 TPC-H queries give PostgreSQL's names, types and digits at scale factor 0.01.
//!
//! To record `answers.txt`: `FULMAR_RECORD=postgresql://… cargo test --test e2e tpch`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fulmar_bench::{Generator, Query, Table};
use tokio_postgres::Client;

use crate::answer::{ask, rows};
use crate::distributed;
use crate::server::{Server, copy_in, recorder};

const SCALE: f64 = 0.01;

async fn load(client: &Client) {
    let generator = Generator::new(SCALE);
    for table in Table::ALL {
        let mut csv = Vec::new();
        generator.write_csv(table, &mut csv).unwrap();
        client.batch_execute(&table.ddl()).await.unwrap();
        copy_in(client, &format!("COPY {} FROM STDIN (FORMAT csv)", table.name()), csv).await.unwrap();
    }
}

async fn record(client: &Client, path: &Path) {
    load(client).await;
    let mut text = String::new();
    for query in Query::all() {
        let lines = ask(client, &query.sql(SCALE), None).await.lines;
        text += &format!("Query {}\n{}\n\n", query.number(), lines.join("\n"));
    }
    fs::write(path, text.trim_end().to_owned() + "\n").unwrap();
}

fn answers_path() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/tpch/answers.txt")
}

async fn check(client: &Client, is_asked: impl Fn(usize) -> bool) {
    let recorded = fs::read_to_string(answers_path()).unwrap();
    let answers: Vec<Vec<String>> =
        recorded.split("\n\n").map(|answer| answer.lines().skip(1).map(String::from).collect()).collect();
    assert_eq!(answers.len(), Query::all().count());
    let mut failures = Vec::new();
    for (query, expected) in Query::all().zip(&answers).filter(|(query, _)| is_asked(query.number() as usize)) {
        let difference = ask(client, &query.sql(SCALE), None).await.differs_from(expected);
        failures.extend(difference.map(|difference| format!("query {}\n{difference}", query.number())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn all_queries_give_the_recorded_answers() {
    if let Some(client) = recorder("fulmar_tpch").await {
        record(&client, &answers_path()).await;
    }
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    load(&client).await;
    check(&client, |_| true).await;
}

#[tokio::test]
async fn three_data_servers_give_them_too_while_one_stalls_and_one_dies() {
    let mut cluster = distributed::start(&[("FULMAR_FILE_ROWS", "2048")]);
    let client = cluster.connect(0).await;
    load(&client).await;
    distributed::run(&client, "VACUUM; SET fulmar.distribute_rows = 5000").await;
    check(&client, |_| true).await;
    let shares = "SELECT scanned_rows / sum(scanned_rows) OVER () FROM fulmar.data_servers";
    let shares: Vec<f64> = rows(&client, shares).await.iter().map(|share| share.parse().unwrap()).collect();
    assert!(shares.len() == 3 && shares.iter().all(|share| (0.22..0.45).contains(share)), "{shares:?}");
    let cached = "SELECT sum(used_bytes) FROM fulmar.caches WHERE node_id = 1 AND tier = 'memory'";
    let by_root = rows(&client, cached).await;

    distributed::run(&client, "SET fulmar.broadcast_limit = '4kB'").await;
    cluster.pause(1);
    check(&client, |number| number < 12).await;
    cluster.resume(1);
    distributed::recovered(&client).await;
    cluster.pause(2);
    tokio::join!(check(&client, |number| number >= 12), async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        cluster.kill(2);
    });
    assert_eq!(rows(&client, cached).await, by_root, "the root has read files");
}
