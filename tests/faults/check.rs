//! `fulmar check`, on the folders that a real server leaves.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::damage::{restore_but, stored_files};
use crate::server::Server;

/// Its exit status, and all that it printed.
fn check(data: &Path) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fulmar"));
    let output = command.env_clear().args(["check", "--data"]).arg(data).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

async fn filled(data: &Path) -> Server {
    let server = Server::start(data);
    let client = server.connect().await;
    for statement in [
        "CREATE TABLE t (id int PRIMARY KEY, name text UNIQUE, ratio float8) WITH (sort_by = 'ratio')",
        "CREATE TABLE totals (day int, clicks bigint) WITH (aggregate = 'sum(clicks)')",
        "INSERT INTO t SELECT n, 'name ' || n, n % 90 / 8.0 FROM generate_series(1, 9000) n",
        "INSERT INTO totals SELECT n % 7, n FROM generate_series(1, 100) n",
        "UPDATE t SET ratio = NULL WHERE id % 100 = 0",
        "VACUUM",
        "ALTER TABLE t ADD COLUMN flag bool DEFAULT true",
        "DELETE FROM t WHERE id < 10",
        "INSERT INTO t VALUES (1, 'name 1', 0)",
    ] {
        client.batch_execute(statement).await.unwrap();
    }
    server
}

#[tokio::test]
async fn a_killed_servers_folder_is_sound_and_stays_as_it_is() {
    let data = tempfile::tempdir().unwrap();
    let data = data.path();
    let server = filled(data).await;
    let (status, output) = check(data);
    assert!(status == 1 && output.contains("is in use"), "{output}");
    drop(server);

    let before = stored_files(data);
    let (status, output) = check(data);
    assert!(status == 0 && output.contains("is sound: version 8, 2 tables"), "{output}");
    assert!(stored_files(data) == before);
}

#[tokio::test]
async fn damage_to_any_file_is_reported_by_name() {
    let data = tempfile::tempdir().unwrap();
    let data = data.path();
    filled(data).await.stop().await;
    let files = stored_files(data);
    for (path, bytes) in &files {
        let mut flipped = bytes.clone();
        flipped[bytes.len() / 2] ^= 1;
        for contents in [Some(&flipped[..]), None] {
            restore_but(data, &files, path, contents);
            let (status, output) = check(data);
            assert!(status == 1 && output.contains(path.to_str().unwrap()), "{path:?}: {output}");
        }
    }
}

#[test]
fn a_folder_that_is_no_database_is_refused_and_not_made_one() {
    let root = tempfile::tempdir().unwrap();
    for data in [root.path(), &root.path().join("missing")] {
        let (status, output) = check(data);
        assert!(status == 1 && output.contains("is not a Fulmar data folder"), "{output}");
    }
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}
