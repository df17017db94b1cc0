//! Damage to any stored file gives an error that names the file: never a wrong answer, never fewer rows.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::answer::{query, rows};
use crate::server::Server;

/// Each must notice damage anywhere in an Artus file, the pieces that no query can name included.
const READS: [&str; 2] = ["SELECT * FROM t", "VACUUM"];

/// A server with rows in an Artus file and rows in the log alone.
async fn filled(data: &Path) -> Server {
    let server = Server::start(data);
    let client = server.connect().await;
    for statement in [
        "CREATE TABLE t (id int PRIMARY KEY, name text, ratio float8)",
        "INSERT INTO t SELECT n, 'name ' || n * n, n / 8.0 FROM generate_series(1, 300) n",
        "VACUUM",
        "INSERT INTO t VALUES (301, 'first in the log', 1)",
        "INSERT INTO t VALUES (302, 'second in the log', 2)",
    ] {
        client.batch_execute(statement).await.unwrap();
    }
    server
}

pub fn stored_files(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(stored_files(&path))
        } else {
            files.push((path.clone(), fs::read(path).unwrap()))
        }
    }
    files
}

/// Puts the folder back as it was, then changes or removes one file.
pub fn restore_but(data: &Path, files: &[(PathBuf, Vec<u8>)], victim: &Path, contents: Option<&[u8]>) {
    fs::remove_dir_all(data).unwrap();
    for (path, bytes) in files {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if let Some(bytes) = if path == victim { contents } else { Some(&bytes[..]) } {
            fs::write(path, bytes).unwrap();
        }
    }
}

async fn assert_reported(data: &Path, victim: &Path, damage: &str) {
    let name = victim.file_name().unwrap().to_str().unwrap();
    let mut complaints = Vec::new();
    match Server::try_start(data) {
        Err(refusal) => complaints.push(refusal),
        Ok(server) => {
            let client = server.connect().await;
            for sql in READS {
                let Err(error) = query(&client, sql).await else { panic!("{name}, {damage}: {sql} did not notice") };
                let error = error.as_db_error().unwrap_or_else(|| panic!("{name}, {damage}: {error:?}"));
                assert!(["XX001", "58P01"].contains(&error.code().code()), "{name}, {damage}: {error:?}");
                complaints.push(error.message().to_owned());
            }
        }
    }
    assert!(complaints.iter().all(|complaint| complaint.contains(name)), "{name}, {damage}: {complaints:?}");
}

#[tokio::test]
async fn after_a_clean_stop_every_file_is_guarded() {
    let data = tempfile::tempdir().unwrap();
    let data = data.path();
    filled(data).await.stop().await;
    let files = stored_files(data);

    let mut kinds = BTreeSet::new();
    for (path, bytes) in files.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        kinds.insert(path.extension().or(path.file_name()).unwrap().to_str().unwrap());
        for offset in (0..=8).map(|eighth| (bytes.len() - 1) * eighth / 8) {
            let mut flipped = bytes.clone();
            flipped[offset] ^= 0x20;
            restore_but(data, &files, path, Some(&flipped));
            assert_reported(data, path, &format!("byte {offset} of {} flipped", bytes.len())).await;
        }
        restore_but(data, &files, path, Some(&bytes[..bytes.len() / 2]));
        assert_reported(data, path, "cut in half").await;
        restore_but(data, &files, path, None);
        assert_reported(data, path, "removed").await;
    }
    assert_eq!(Vec::from_iter(kinds), ["artus", "control", "fulmar-store", "log", "snapshot"]);
}

#[tokio::test]
async fn after_a_crash_only_the_end_of_the_log_may_be_torn() {
    let data = tempfile::tempdir().unwrap();
    let data = data.path();
    drop(filled(data).await);
    let files = stored_files(data);
    let find = |bytes: &[u8], text: &[u8]| bytes.windows(text.len()).position(|window| window == text);
    let (log, bytes) = (files.iter())
        .find(|(path, bytes)| path.extension() == Some("log".as_ref()) && find(bytes, b"second in the log").is_some())
        .expect("a small commit carries its rows in the log");

    let mut flipped = bytes.clone();
    flipped[find(bytes, b"first in the log").unwrap()] ^= 0x20;
    restore_but(data, &files, log, Some(&flipped));
    assert_reported(data, log, "a commit before the last flipped").await;

    restore_but(data, &files, log, Some(&bytes[..find(bytes, b"second in the log").unwrap()]));
    let server = Server::start(data);
    assert_eq!(rows(&server.connect().await, "SELECT count(*), max(id) FROM t").await, ["301 | 301"]);
}
