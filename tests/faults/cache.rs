//! The cache from outside: its flags, `fulmar.caches`, and what is left of it after `kill -9` and damage.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::damage::stored_files;
use crate::server::{PATIENCE, Server};

const FILL: &str = "CREATE TABLE t (id bigint PRIMARY KEY, square bigint);
                    INSERT INTO t SELECT n, n * n FROM generate_series(1::bigint, 50000) n";

fn start(folder: &Path, flags: &[&str]) -> Result<Server, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    command.args(["serve", "--listen", "127.0.0.1:0", "--http", "off", "--data", "data"]).args(flags);
    Server::launch(command.current_dir(folder).env_clear())
}

async fn tier(client: &Client, tier: &str, measure: &str) -> i64 {
    let sql = format!("SELECT {measure} FROM fulmar.caches WHERE tier = $1");
    client.query_one(&sql, &[&tier]).await.unwrap().get(0)
}

/// Reads the table on a new server and kills that. Gives the disk tier's hits and misses.
async fn read_and_kill(folder: &Path) -> (i64, i64) {
    let server = start(folder, &["--store", "store", "--cache-disk", "32MB"]).unwrap();
    let client = server.connect().await;
    let right = client.query_one("SELECT count(*) FROM t WHERE square = id * id", &[]).await.unwrap();
    assert_eq!(right.get::<_, i64>(0), 50_000);
    assert_eq!(tier(&client, "disk", "capacity_bytes").await, 32 << 20);
    (tier(&client, "disk", "hits").await, tier(&client, "disk", "misses").await)
}

/// A kill may come before the last entries are written.
async fn until_all_hit(folder: &Path) {
    let started = Instant::now();
    while !matches!(read_and_kill(folder).await, (1.., 0)) {
        assert!(started.elapsed() < PATIENCE, "the disk cache does not outlive its server");
    }
}

#[tokio::test]
async fn the_disk_cache_outlives_kills_and_mends_its_own_damage() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let server = start(folder, &["--store", "store", "--cache-disk", "0"]).unwrap();
    let client = server.connect().await;
    client.batch_execute(FILL).await.unwrap();
    client.batch_execute("VACUUM").await.unwrap();
    server.stop().await;
    assert!(matches!(read_and_kill(folder).await, (0, 1..)));
    until_all_hit(folder).await;

    for (path, mut bytes) in stored_files(&folder.join("data/cache")) {
        if bytes[..8] != [0; 8] {
            bytes.iter_mut().skip(4200).step_by(4096).for_each(|byte| *byte ^= 1);
            fs::write(path, bytes).unwrap();
        }
    }
    assert!(matches!(read_and_kill(folder).await, (_, 1..)));
    until_all_hit(folder).await;
}

#[tokio::test]
async fn memory_is_shared_between_the_cache_and_queries() {
    let folder = tempfile::tempdir().unwrap();
    assert!(start(folder.path(), &["--memory", "1MB"]).err().unwrap().contains("too few"));
    let server = start(folder.path(), &["--memory", "4MB"]).unwrap();
    let client = server.connect().await;
    client.batch_execute(FILL).await.unwrap();
    client.batch_execute("VACUUM").await.unwrap();
    assert_eq!(client.query("SELECT * FROM fulmar.caches", &[]).await.unwrap().len(), 1);
    assert_eq!(tier(&client, "memory", "capacity_bytes").await, 2 << 20);

    let lookup = async || client.query_one("SELECT square FROM t WHERE id = 7", &[]).await.unwrap().get::<_, i64>(0);
    assert_eq!(lookup().await, 49);
    let (hits, misses) = (tier(&client, "memory", "hits").await, tier(&client, "memory", "misses").await);
    assert_eq!(lookup().await, 49);
    assert!(tier(&client, "memory", "hits").await > hits && tier(&client, "memory", "used_bytes").await > 0);
    assert_eq!(tier(&client, "memory", "misses").await, misses);

    let large_group = "SELECT string_agg(repeat(square::text, 40), '') FROM t";
    assert_eq!(client.simple_query(large_group).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
    assert_eq!(lookup().await, 49);
}
