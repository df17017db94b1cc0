//! Sample tables for a first look, made by ordinary SQL.

use std::net::SocketAddr;
use std::sync::Arc;

use fulmar_engine::Engine;
use fulmar_types::{Result, SqlState};

/// Each script makes and fills one table as one transaction, so a table that exists is complete.
const TABLES: [&str; 3] = [
    "CREATE TABLE videos (video_id bigint PRIMARY KEY, title text NOT NULL, category text NOT NULL, published date);
     INSERT INTO videos
     SELECT n, 'Video ' || n, split_part('music,news,sport,science,games', ',', 1 + n * 7 % 11 % 5),
            date '2024-01-01' + n % 365
     FROM generate_series(1, 1000) n",
    "CREATE TABLE stats (video_id bigint, day date, country text, views bigint NOT NULL,
                         PRIMARY KEY (video_id, day, country));
     INSERT INTO stats
     SELECT v, date '2025-01-01' + d, split_part('BR,DE,US', ',', c), 100000 / (v + 9) * c + (v * 31 + d * 17) % 97
     FROM generate_series(1, 1000) v, generate_series(0, 9) d, generate_series(1, 3) c",
    "CREATE TABLE logs (tenant text, ts timestamptz, level text, latency_ms int, message text)
       WITH (partition_by = 'tenant', sort_by = 'ts');
     INSERT INTO logs
     SELECT split_part('acme,globex,initech', ',', 1 + n % 3),
            timestamptz '2025-01-10 00:00+00' + n * interval '5 seconds',
            CASE WHEN n % 53 = 0 THEN 'error' WHEN n % 11 = 0 THEN 'warn' ELSE 'info' END,
            5 + 4000 / (1 + n * 7919 % 401), 'GET /videos/' || 1 + n * 37 % 1000
     FROM generate_series(0, 17279) n",
];

const QUERIES: [&str; 4] = [
    "SELECT sum(views) FROM stats WHERE video_id = 42;",
    "SELECT category, sum(views) AS views FROM stats JOIN videos USING (video_id) GROUP BY 1 ORDER BY 2 DESC;",
    "SELECT date_trunc('hour', ts) AS hour, count(*) FILTER (WHERE level = 'error') AS errors,\n         \
     round(avg(latency_ms), 1) AS latency FROM logs WHERE tenant = 'acme' GROUP BY 1 ORDER BY 1 LIMIT 5;",
    "EXPLAIN SELECT day, views FROM stats WHERE video_id = 42 AND day >= '2025-01-09';",
];

/// Leaves alone any table that already has one of the names.
pub async fn fill(engine: Arc<Engine>) -> Result<()> {
    let mut session = engine.connect(&engine.own_login())?;
    for script in TABLES {
        match session.run_script(script).await {
            Err(error) if error.state() != SqlState::DuplicateTable => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

pub fn print_guide(address: SocketAddr) {
    eprintln!("\nThe tables videos, stats and logs hold sample data. Connect with\n");
    eprintln!("  psql -h {} -p {} -U postgres\n\nand try\n", address.ip(), address.port());
    QUERIES.iter().for_each(|query| eprintln!("  {query}"));
    eprintln!();
}
