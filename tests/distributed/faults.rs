//! A server dies or stalls under a query.

use std::time::Duration;

use tokio_postgres::{Client, SimpleQueryMessage};

use super::{SPREAD_ALL, recovered, rows_scanned, run, start, with_small_files};
use crate::answer::rows;
use crate::optimizations::{analyze, number_after};

const RERUN: &str = "running part of a query again";

#[tokio::test]
async fn a_lost_stage_is_run_again_at_its_version() {
    let mut cluster = with_small_files();
    let (client, writer) = (cluster.connect(0).await, cluster.connect(0).await);
    run(&client, &format!("CREATE TABLE t AS SELECT generate_series(1, 24576) n; {SPREAD_ALL}")).await;
    let shuffled = "SELECT count(*), sum(c) FROM (SELECT count(*) c FROM t GROUP BY n % 5000) g";
    assert_eq!(rows_scanned(&analyze(&client, shuffled).await).len(), 3);

    cluster.pause(1);
    let plan = analyze(&client, "SELECT sum(n) FROM t").await;
    assert!(plan.contains("Reruns: "), "{plan}");
    let scanned = rows_scanned(&plan);
    assert!(!scanned.contains_key(&2) && scanned.values().sum::<f64>() == 24576.0, "{plan}");
    cluster.server(0).wait_for(RERUN).unwrap();
    cluster.resume(1);
    recovered(&client).await;

    run(&client, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t LIMIT 1").await;
    run(&writer, "DELETE FROM t WHERE n % 2 = 0").await;
    cluster.pause(2);
    let (answer, ()) = tokio::join!(rows(&client, shuffled), async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        cluster.kill(2);
    });
    assert_eq!(answer, ["5000 | 24576"]);
    cluster.server(0).wait_for(RERUN).unwrap();
}

#[tokio::test]
async fn servers_that_end_early_take_over_the_last_files_of_a_slow_one() {
    let cluster = start(&[("FULMAR_FILE_ROWS", "1024")]);
    let (client, other) = (cluster.connect(0).await, cluster.connect(0).await);
    run(&other, "SET fulmar.distribute_rows = 2000").await;
    let table = "CREATE TABLE t AS SELECT generate_series(1, 61440) n; INSERT INTO t VALUES (-1), (-2)";
    run(&client, &format!("{table}; SET fulmar.distribute_rows = 2000")).await;
    let sum = "SELECT count(*), sum(n) FROM t";
    assert_eq!(rows(&client, sum).await, ["61442 | 1887467517"]);

    cluster.pause(1);
    let (plan, answer) = tokio::join!(analyze(&client, sum), rows(&other, sum));
    assert_eq!(answer, ["61442 | 1887467517"]);
    // The tasks that it had not begun did not wait for it to be lost.
    assert!(number_after(&plan, "Tasks Taken Over: ") >= 3.0 && number_after(&plan, "Reruns: ") < 4.0, "{plan}");
}

async fn fetch(client: &Client, count: &str, numbers: &mut Vec<i32>) {
    for message in client.simple_query(&format!("FETCH {count} FROM c")).await.unwrap() {
        if let SimpleQueryMessage::Row(row) = message {
            numbers.push(row.get(0).unwrap().parse().unwrap());
        }
    }
}

#[tokio::test]
async fn a_streamed_scan_resumes_after_its_last_row() {
    const ROWS: i32 = 250_000;
    let mut cluster = start(&[]);
    let client = cluster.connect(0).await;
    run(&client, &format!("CREATE TABLE t AS SELECT generate_series(1, {ROWS}) n; {SPREAD_ALL}")).await;
    let first: usize = rows(&client, "SELECT first_server - 1 FROM fulmar.tablets").await[0].parse().unwrap();
    // The one file's rows are far more than all the buffers on their way can hold.
    run(&client, "BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT n, repeat('x', 100 + n % 2) FROM t").await;
    let mut numbers = Vec::new();
    fetch(&client, "50000", &mut numbers).await;
    cluster.kill(first);
    fetch(&client, "ALL", &mut numbers).await;
    assert!(numbers.into_iter().eq(1..=ROWS));

    cluster.server(0).wait_for(RERUN).unwrap();
    let scanned = rows(&client, "SELECT '=' || sum(scanned_rows) FROM fulmar.data_servers").await;
    assert!((1.0..205_000.0).contains(&number_after(&scanned[0], "=")), "{scanned:?}");
}
