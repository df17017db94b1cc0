//! Transfers between two tables from eight writers, with readers, VACUUM and `kill -9` going on. Every snapshot
//! balances, past ones too, and every acknowledged transfer is there once.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::Notify;
use tokio_postgres::{Client, Error};

use crate::server::{PATIENCE, Server};

const WRITERS: usize = 8;
const ROUNDS: usize = 6;
/// Few, so that writers meet.
const ACCOUNTS: i32 = 12;
const TOTAL: i64 = 2 * ACCOUNTS as i64 * 1000;

/// Money in all, and how far `saving` is from what the ledger and the aggregate table say went into it.
const AUDIT: &str = "SELECT ((SELECT sum(cents) FROM checking) + (SELECT sum(cents) FROM saving))::int8,
    (SELECT sum(cents - 1000) FROM saving)::int8,
    (SELECT coalesce(sum(cents), 0) FROM ledger)::int8,
    (SELECT coalesce(sum(cents), 0) FROM flows WHERE cents <> 0)::int8,
    fulmar_version()";

#[derive(Default)]
struct Record {
    started: i64,
    acknowledged: BTreeSet<i64>,
    /// Versions that a reader saw, with what had gone into `saving`.
    seen: Vec<(i64, i64)>,
}

async fn audit(client: &Client) -> Result<(i64, i64), Error> {
    let row = client.query_one(AUDIT, &[]).await?;
    let [total, saved, in_ledger, in_flows, version] = [0, 1, 2, 3, 4].map(|column| row.get::<_, i64>(column));
    assert_eq!([total, in_ledger, in_flows], [TOTAL, saved, saved], "at version {version}");
    Ok((version, saved))
}

async fn write(client: Client, mut random: StdRng, record: &RefCell<Record>, progress: &Notify) -> Result<(), Error> {
    loop {
        record.borrow_mut().started += 1;
        let number = record.borrow().started;
        let [from, to] = [(); 2].map(|()| random.random_range(0..ACCOUNTS));
        let (cents, commits) = (random.random_range(-50..50), random.random_ratio(9, 10));
        for sql in [
            "BEGIN".into(),
            format!("UPDATE checking SET cents = cents - ({cents}) WHERE id = {from}"),
            format!("UPDATE saving SET cents = cents + ({cents}) WHERE id = {to}"),
            format!("INSERT INTO ledger VALUES ({number}, {cents}); INSERT INTO flows VALUES ({to}, {cents})"),
            String::from(if commits { "COMMIT" } else { "ROLLBACK" }),
        ] {
            client.batch_execute(&sql).await?;
        }
        if commits {
            record.borrow_mut().acknowledged.insert(number);
            progress.notify_one();
        }
    }
}

async fn read(client: Client, record: &RefCell<Record>, progress: &Notify) -> Result<(), Error> {
    loop {
        let seen = audit(&client).await?;
        record.borrow_mut().seen.push(seen);
        client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ").await?;
        let mut total = 0;
        for table in ["checking", "saving"] {
            total += client.query_one(&format!("SELECT sum(cents)::int8 FROM {table}"), &[]).await?.get::<_, i64>(0);
        }
        assert_eq!(total, TOTAL, "over two statements of one snapshot");
        client.batch_execute("COMMIT").await?;
        progress.notify_one();
    }
}

async fn vacuum(client: Client, progress: &Notify) -> Result<(), Error> {
    loop {
        client.batch_execute("VACUUM").await?;
        progress.notify_one();
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn verify(client: &Client, record: &mut Record) {
    audit(client).await.unwrap();
    let numbers = client.query("SELECT number FROM ledger", &[]).await.unwrap();
    let found: BTreeSet<i64> = numbers.iter().map(|row| row.get(0)).collect();
    assert_eq!(found.len(), numbers.len(), "a transfer is there twice");
    assert!(record.acknowledged.is_subset(&found), "an acknowledged transfer is lost");
    assert!(found.len() <= record.acknowledged.len() + WRITERS, "a transfer that was rolled back is there");
    record.acknowledged = found;
    for &(version, saved) in record.seen.iter().step_by(record.seen.len().div_ceil(8)) {
        client.batch_execute(&format!("SET fulmar.as_of = '{version}'")).await.unwrap();
        assert_eq!(audit(client).await.unwrap(), (version, saved));
    }
}

#[tokio::test]
async fn every_snapshot_balances() {
    let mut random = StdRng::seed_from_u64(std::env::var("FULMAR_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let data = tempfile::tempdir().unwrap();
    let mut server = Server::start(data.path());
    let schema = format!(
        "CREATE TABLE checking (id int PRIMARY KEY, cents bigint);
         CREATE TABLE saving (id int, cents bigint);
         CREATE TABLE ledger (number bigint, cents bigint);
         CREATE TABLE flows (id int, cents bigint) WITH (aggregate = 'sum(cents)');
         INSERT INTO checking SELECT n - 1, 1000 FROM generate_series(1, {ACCOUNTS}) n;
         INSERT INTO saving SELECT * FROM checking"
    );
    server.connect().await.batch_execute(&schema).await.unwrap();

    let mut record = RefCell::new(Record::default());
    for _ in 0..ROUNDS {
        let [written, audited, vacuumed] = [(); 3].map(|()| Notify::new());
        let (mut writers, mut readers) = (Vec::new(), Vec::new());
        for _ in 0..WRITERS {
            writers.push(write(server.connect().await, StdRng::seed_from_u64(random.random()), &record, &written));
        }
        for _ in 0..2 {
            readers.push(read(server.connect().await, &record, &audited));
        }
        let vacuuming = vacuum(server.connect().await, &vacuumed);
        // Counted in acknowledgements, so that a slow machine tests the same things.
        let kill = async {
            for (progress, times) in [(&written, 40), (&vacuumed, 2), (&audited, 3), (&written, 10)] {
                for _ in 0..times {
                    tokio::time::timeout(PATIENCE, progress.notified()).await.unwrap();
                }
            }
            tokio::time::sleep(Duration::from_micros(random.random_range(0..50_000))).await;
            drop(server);
        };
        let (writers, readers, vacuuming, ()) = futures::join!(join_all(writers), join_all(readers), vacuuming, kill);
        for error in writers.into_iter().chain(readers).chain([vacuuming]).filter_map(Result::err) {
            assert!(error.as_db_error().is_none(), "a statement was refused: {error:?}");
        }

        server = Server::start(data.path());
        verify(&server.connect().await, record.get_mut()).await;
    }
}
