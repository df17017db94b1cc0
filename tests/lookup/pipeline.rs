//! Lookups that arrive together get the very messages that the general path sends.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::server::Server;
use crate::wire::client::{Client, bind, bind_as, describe, execute, parse, query, sync};

const STATEMENTS: [(&str, &str); 5] = [
    ("row", "SELECT n, v FROM t WHERE k = $1 AND n < 3 ORDER BY n"),
    // Key 0 has too many rows for a lookup.
    ("total", "SELECT sum(v + 1) FROM t WHERE k = $1"),
    ("ratio", "SELECT 6 / (k - 3) FROM t WHERE k = $1 AND n = 1"),
    ("add", "UPDATE t SET v = v + 1 WHERE k = $1 AND n = 1"),
    ("alter", "COMMENT ON TABLE t IS 'changed'"),
];

/// The messages of one round trip.
fn round(random: &mut StdRng) -> Vec<Vec<u8>> {
    let mut messages = Vec::new();
    for _ in 0..[1, 2, 5, 90][random.random_range(0..4)] {
        let key = random.random_range(0..30).to_string();
        let name = ["row", "row", "row", "total", "add"][random.random_range(0..5)];
        messages.push(match random.random_range(0..100) {
            0 => bind("", name, &["x"]),
            1 => bind("", name, &[]),
            2 => bind("", "alter", &[]),
            3..6 => bind("", "ratio", &[&key]),
            6..20 => bind_as("", name, &[], &[key.as_bytes()], &[1]),
            _ => bind("", name, &[&key]),
        });
        messages.extend(random.random_bool(0.5).then(|| describe("P")));
        messages.push(execute("", u32::from(random.random_bool(0.05))));
        match random.random_range(0..60) {
            0 => messages.push(execute("", 0)),
            1 => messages.push(describe("P")),
            _ => {}
        }
    }
    messages.push(sync());
    messages
}

#[test]
fn a_pipeline_is_answered_as_without_the_fast_path() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let mut clients = ["on", "off"].map(|state| {
        let mut client = Client::connect(&server.address);
        client.query(&format!(
            "CREATE SCHEMA \"{state}\"; SET search_path = \"{state}\"; SET fulmar.fast_path = {state};
            CREATE TABLE t (k int, n int, v int, PRIMARY KEY (k, n));
            INSERT INTO t SELECT k, n, k * n FROM generate_series(0, 20) k, generate_series(1, 4200) n WHERE k = 0 OR n < 4"
        ));
        client.query("VACUUM t");
        for (name, sql) in STATEMENTS {
            assert_eq!(client.exchange(&[parse(name, sql), sync()]), "1, Z I");
        }
        client
    });
    let (random, mut rows) = (&mut StdRng::seed_from_u64(4), 0);
    for number in 0..60 {
        let messages = match number % 12 {
            6 => vec![query("BEGIN")],
            11 => vec![query("COMMIT")],
            _ => round(random),
        };
        let [fast, general] = clients.each_mut().map(|client| client.exchange(&messages));
        assert_eq!(fast, general, "round {number}");
        rows += fast.matches("D ").count();
    }
    assert!(rows > 200, "only {rows} rows came");
}
