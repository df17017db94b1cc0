//! A COPY that fails loads nothing, however far it had got.

use std::ops::RangeInclusive;

use bytes::Bytes;
use futures::SinkExt;

use crate::answer::rows;
use crate::server::{Server, copy_in};

const SCHEMA: &str = "CREATE TABLE sales (id int PRIMARY KEY, day date NOT NULL, price numeric(6, 2), note text)";
const COPY: &str = "COPY sales FROM STDIN (FORMAT csv)";
/// More rows than a commit carries in the log, and many messages of COPY data.
const MANY: u32 = 40_000;

fn good_lines(ids: RangeInclusive<u32>) -> String {
    ids.map(|id| format!("{id},2024-02-29,19.99,{id:050}\n")).collect()
}

#[tokio::test]
async fn a_bad_value_names_its_line_and_column() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    client.batch_execute(SCHEMA).await.unwrap();

    for (before, line, state, place) in [
        (0, "x,2024-01-01,1,", "22P02", "line 1, column id: \"x\""),
        (2, "3000000000,2024-01-01,1,", "22003", "line 3, column id: \"3000000000\""),
        (9, "0,2024-01-01,10000,", "22003", "line 10, column price: \"10000\""),
        (4, "0,2024-01-01", "22P04", "line 5"),
        (4, "0,,1,", "23502", "line 5"),
        (4, "2,2024-01-01,1,", "23505", "line 5"),
        (MANY, "7,2024-01-01,1,", "23505", "line 40001"),
        (MANY, "0,2023-02-29,1,", "22008", "line 40001, column day: \"2023-02-29\""),
    ] {
        let csv = format!("{}{line}\n{}", good_lines(1..=before), good_lines(before + 1..=before + 5));
        let error = copy_in(&client, COPY, csv).await.unwrap_err();
        let error = error.as_db_error().unwrap();
        assert_eq!(error.code().code(), state, "{error:?}");
        assert!(error.where_().unwrap_or_default().starts_with(&format!("COPY sales, {place}")), "{error:?}");
        assert_eq!(rows(&client, "SELECT count(*) FROM sales").await, ["0"]);
    }

    assert_eq!(copy_in(&client, COPY, good_lines(1..=3)).await.unwrap(), 3);
    drop(server);
    let server = Server::start(data.path());
    assert_eq!(rows(&server.connect().await, "SELECT id FROM sales").await, ["1", "2", "3"]);
}

#[tokio::test]
async fn a_late_duplicate_or_a_client_that_gives_up_loads_nothing() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    client.batch_execute(SCHEMA).await.unwrap();

    client.batch_execute("INSERT INTO sales VALUES (7, '2024-01-01')").await.unwrap();
    let csv = format!("header\n0,2024-01-01,1,\"two\nlines\"\n{}{}", good_lines(8..=MANY), good_lines(6..=7));
    let error = copy_in(&client, "COPY sales FROM STDIN (FORMAT csv, HEADER)", csv).await.unwrap_err();
    assert_eq!(error.code().unwrap().code(), "23505", "{error:?}");
    assert_eq!(error.as_db_error().unwrap().where_(), Some(&*format!("COPY sales, line {}", MANY - 2)));

    let mut abandoned = Box::pin(client.copy_in(COPY).await.unwrap());
    abandoned.send(Bytes::from(good_lines(1..=MANY))).await.unwrap();
    drop(abandoned);
    assert_eq!(rows(&server.connect().await, "SELECT id FROM sales").await, ["7"]);
    assert_eq!(copy_in(&server.connect().await, COPY, good_lines(1..=3)).await.unwrap(), 3);
}
