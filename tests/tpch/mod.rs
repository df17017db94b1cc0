//! The 22 TPC-H queries give PostgreSQL's names, types and digits at scale factor 0.01.
//!
//! To record `answers.txt`: `FULMAR_RECORD=postgresql://… cargo test --test e2e tpch`.

use std::fs;
use std::path::Path;

use fulmar_bench::{Generator, Query, Table};
use tokio_postgres::Client;

use crate::answer::ask;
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

#[tokio::test]
async fn all_queries_give_the_recorded_answers() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/tpch/answers.txt");
    if let Some(client) = recorder("fulmar_tpch").await {
        record(&client, &path).await;
    }
    let recorded = fs::read_to_string(path).unwrap();
    let answers: Vec<Vec<String>> =
        recorded.split("\n\n").map(|answer| answer.lines().skip(1).map(String::from).collect()).collect();
    assert_eq!(answers.len(), Query::all().count());

    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    load(&client).await;
    let mut failures = Vec::new();
    for (query, expected) in Query::all().zip(&answers) {
        let difference = ask(&client, &query.sql(SCALE), None).await.differs_from(expected);
        failures.extend(difference.map(|difference| format!("query {}\n{difference}", query.number())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
