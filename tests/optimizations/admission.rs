//! The queue of heavy queries, on a server that runs one at a time.

use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_postgres::Client;

use crate::answer::{ask, rows};
use crate::server::{PATIENCE, Server};

/// Heavy for the memory that it would hold.
const HEAVY: &str = "SELECT g FROM generate_series(1, 40000) g ORDER BY g DESC";
const QUEUED: &str = "wait_event_type = 'Lock' AND wait_event = 'heavy query'";

struct Queue {
    server: Server,
    client: Client,
    _data: TempDir,
}

impl Queue {
    async fn new() -> Self {
        let data = tempfile::tempdir().unwrap();
        let server = Server::start_with(data.path(), &["--memory", "16MB", "--heavy-queries", "1"]);
        Self { client: server.connect().await, server, _data: data }
    }

    /// Runs it in a session of its own, and returns once `count` sessions are `seen` so.
    async fn start(&self, sql: String, seen: &str, count: usize) -> JoinHandle<Vec<String>> {
        let client = self.server.connect().await;
        let running = tokio::spawn(async move { ask(&client, &sql, None).await.lines });
        self.wait_for(seen, count).await;
        running
    }

    async fn wait_for(&self, seen: &str, count: usize) {
        let (sql, started) = (format!("SELECT count(*) FROM pg_stat_activity WHERE {seen}"), Instant::now());
        while rows(&self.client, &sql).await != [count.to_string()] {
            assert!(started.elapsed() < PATIENCE, "never {count} sessions with {seen}");
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    async fn cancel(&self, seen: &str) {
        let sql =
            format!("SELECT pg_cancel_backend(pid) FROM (SELECT pid FROM pg_stat_activity WHERE {seen} OFFSET 0)");
        assert_eq!(rows(&self.client, &sql).await, ["t"]);
    }
}

#[tokio::test]
async fn heavy_queries_wait_their_turn_and_light_ones_do_not() {
    let (queue, sleeping) = (Queue::new().await, "wait_event = 'PgSleep'");
    let endless = "SELECT count(*) FROM generate_series(1, 10000000) g WHERE pg_sleep(g * 1000) IS NULL";
    let running = queue.start(endless.into(), sleeping, 1).await;
    for light in [
        "SELECT g FROM generate_series(1, 100) g ORDER BY g DESC LIMIT 1",
        "SELECT g FROM generate_series(100, 10000000) g LIMIT 1",
    ] {
        assert_eq!(rows(&queue.client, light).await, ["100"]);
    }

    let cancelled = queue.start(HEAVY.into(), QUEUED, 1).await;
    queue.cancel(QUEUED).await;
    assert_eq!(cancelled.await.unwrap(), ["error 57014"]);
    let impatient = queue.server.connect().await;
    impatient.batch_execute("SET statement_timeout = 50").await.unwrap();
    assert_eq!(ask(&impatient, HEAVY, None).await.lines, ["error 57014"]);
    queue.wait_for(QUEUED, 0).await;

    queue.client.batch_execute("CREATE SEQUENCE turns").await.unwrap();
    let mut waiting = Vec::new();
    for place in 1..=32 {
        waiting.push(queue.start(format!("SELECT nextval('turns') FROM ({HEAVY} OFFSET 39999)"), QUEUED, place).await);
    }
    assert_eq!(ask(&queue.client, HEAVY, None).await.lines, ["error 53000"]);
    queue.cancel(sleeping).await;
    assert_eq!(running.await.unwrap(), ["error 57014"]);
    for (query, place) in waiting.into_iter().zip(1..) {
        assert_eq!(query.await.unwrap()[1..], [format!("{place}")]);
    }
}

#[tokio::test]
async fn an_unread_cursor_gives_up_its_turn() {
    let Queue { client, server, _data } = Queue::new().await;
    client.batch_execute(&format!("BEGIN; DECLARE c NO SCROLL CURSOR FOR {HEAVY}; MOVE 1 IN c")).await.unwrap();
    for session in [&client, &server.connect().await] {
        assert_eq!(rows(session, &format!("{HEAVY} OFFSET 39999")).await, ["1"]);
    }
    assert_eq!(client.execute("MOVE ALL IN c", &[]).await.unwrap(), 39_999);
}

#[tokio::test]
async fn a_statement_of_several_heavy_queries_needs_one_turn() {
    let Queue { client, server: _server, _data } = Queue::new().await;
    client.batch_execute("CREATE TABLE a (g int PRIMARY KEY, n bigint); CREATE TABLE b (g int)").await.unwrap();
    let upsert =
        format!("INSERT INTO a {HEAVY} ON CONFLICT (g) DO UPDATE SET n = (SELECT min(g) FROM ({HEAVY} OFFSET 1))");
    let both = format!("WITH x AS ({upsert} RETURNING g) INSERT INTO b SELECT g FROM x ORDER BY g DESC");
    for _ in 0..2 {
        assert_eq!(ask(&client, &both, None).await.lines, ["ok 40000"]);
    }
}

#[tokio::test]
async fn a_query_that_waits_for_a_lock_has_no_turn() {
    let queue = Queue::new().await;
    rows(&queue.client, "SELECT pg_advisory_lock(1)").await;
    let locking = format!("SELECT pg_advisory_lock(g) FROM ({HEAVY} OFFSET 39999)");
    let waiting = queue.start(locking, "wait_event = 'advisory'", 1).await;
    assert_eq!(rows(&queue.client, &format!("{HEAVY} OFFSET 39999")).await, ["1"]);
    rows(&queue.client, "SELECT pg_advisory_unlock(1)").await;
    assert_eq!(waiting.await.unwrap()[1..], ["''"]);
}
