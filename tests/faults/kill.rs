//! `kill -9` under concurrent writers: every acknowledged row is there once, and nothing is half applied.
//!
//! Each write is a batch of rows numbered from 1. A batch that was in flight at a kill may be there or not, but
//! only whole, and whichever way the next start shows it, it stays. `FULMAR_SEED` picks other moments.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::Notify;
use tokio_postgres::{Client, Error};

use crate::server::{PATIENCE, Server, copy_in};

const TABLES: [&str; 2] = ["plain", "keyed"];
const ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    Insert,
    KeyedInsert,
    Transaction,
    RolledBack,
    SmallCopy,
    /// Too large for the log, so its rows go to files before its commit.
    LargeCopy,
    Vacuum,
}

const WRITERS: [Work; 7] = [
    Work::LargeCopy,
    Work::Insert,
    Work::Transaction,
    Work::Vacuum,
    Work::SmallCopy,
    Work::KeyedInsert,
    Work::RolledBack,
];

#[derive(Debug)]
struct Batch {
    work: Work,
    /// Its rows in each of `TABLES`.
    rows: [i64; 2],
    /// `None` while nobody knows.
    committed: Option<bool>,
}

impl Work {
    fn rows(self, random: &mut StdRng) -> [i64; 2] {
        let few = random.random_range(1..40);
        match self {
            Self::Insert | Self::SmallCopy => [few, 0],
            Self::KeyedInsert => [0, few],
            Self::Transaction | Self::RolledBack => [few, random.random_range(1..40)],
            Self::LargeCopy if random.random() => [20_000 + few, 0],
            Self::LargeCopy => [0, 20_000 + few],
            Self::Vacuum => [0, 0],
        }
    }

    async fn run(self, client: &Client, batch: usize, rows: [i64; 2]) -> Result<(), Error> {
        if matches!(self, Self::Transaction | Self::RolledBack) {
            client.batch_execute("BEGIN").await?;
        }
        for (table, rows) in TABLES.into_iter().zip(rows).filter(|&(_, rows)| rows > 0) {
            if matches!(self, Self::SmallCopy | Self::LargeCopy) {
                let lines: String = (1..=rows).map(|n| format!("{batch}\t{n}\t{:060}\n", n % 7)).collect();
                copy_in(client, &format!("COPY {table} FROM STDIN"), lines).await?;
            } else {
                let values: Vec<String> = (1..=rows).map(|n| format!("({batch}, {n}, 'row {n}')")).collect();
                client.batch_execute(&format!("INSERT INTO {table} VALUES {}", values.join(", "))).await?;
            }
        }
        match self {
            Self::Transaction => client.batch_execute("COMMIT").await,
            Self::RolledBack => client.batch_execute("ROLLBACK").await,
            Self::Vacuum => client.batch_execute("VACUUM").await,
            _ => Ok(()),
        }
    }
}

/// Writes until the server dies, and tells `progress` of each acknowledgement.
async fn write(work: Work, client: Client, mut random: StdRng, batches: &RefCell<Vec<Batch>>, progress: &Notify) {
    loop {
        let (number, rows) = (batches.borrow().len(), work.rows(&mut random));
        batches.borrow_mut().push(Batch { work, rows, committed: (work == Work::RolledBack).then_some(false) });
        if let Err(error) = work.run(&client, number, rows).await {
            assert!(error.as_db_error().is_none(), "{work:?} was refused: {error:?}");
            return;
        }
        batches.borrow_mut()[number].committed.get_or_insert(true);
        progress.notify_one();
        tokio::time::sleep(Duration::from_millis(random.random_range(0..4))).await;
    }
}

async fn verify(client: &Client, batches: &mut [Batch]) {
    let mut found: BTreeMap<usize, [i64; 2]> = BTreeMap::new();
    for (position, table) in TABLES.into_iter().enumerate() {
        let sql = format!("SELECT batch, count(*), count(DISTINCT n), max(n) FROM {table} GROUP BY batch");
        for row in client.query(&sql, &[]).await.unwrap() {
            let [batch, count, distinct, highest] = [0, 1, 2, 3].map(|column| row.get::<_, i64>(column));
            assert_eq!([distinct, highest], [count; 2], "batch {batch} of {table} has gaps or duplicates");
            found.entry(batch as usize).or_default()[position] = count;
        }
    }
    for (number, batch) in batches.iter_mut().enumerate() {
        let rows = found.remove(&number);
        let expected = if *batch.committed.get_or_insert(rows.is_some()) { batch.rows } else { [0, 0] };
        assert_eq!(rows.unwrap_or_default(), expected, "batch {number}: {batch:?}");
    }
    assert!(found.is_empty(), "rows that nobody wrote: {found:?}");

    // The key's index has to come back with the rows.
    if let Some(number) = batches.iter().rposition(|batch| batch.committed == Some(true) && batch.rows[1] > 0) {
        let error = client.batch_execute(&format!("INSERT INTO keyed VALUES ({number}, 1)")).await.unwrap_err();
        assert_eq!(error.code().unwrap().code(), "23505", "batch {number}: {:?}", batches[number].work);
    }
}

#[tokio::test]
async fn acknowledged_writes_survive_whole_and_once() {
    let seed = std::env::var("FULMAR_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    let data = tempfile::tempdir().unwrap();
    let mut server = Server::start(data.path());
    let schema = "CREATE TABLE plain (batch bigint, n bigint, note text);
                  CREATE TABLE keyed (batch bigint, n bigint, note text, PRIMARY KEY (batch, n))";
    server.connect().await.batch_execute(schema).await.unwrap();

    let mut batches = RefCell::new(Vec::new());
    for round in 0..ROUNDS {
        let progress = WRITERS.map(|_| Notify::new());
        let mut writers = Vec::new();
        for (work, progress) in WRITERS.into_iter().zip(&progress) {
            let random = StdRng::seed_from_u64(random.random());
            writers.push(write(work, server.connect().await, random, &batches, progress));
        }
        // Timed from each writer's acknowledgement in turn, so that a slow machine tests the same things.
        let kill = async {
            tokio::time::timeout(PATIENCE, progress[round % WRITERS.len()].notified()).await.unwrap();
            tokio::time::sleep(Duration::from_micros(random.random_range(0..200_000))).await;
            drop(server);
        };
        futures::join!(join_all(writers), kill);

        server = Server::start(data.path());
        verify(&server.connect().await, batches.get_mut()).await;
    }
}
