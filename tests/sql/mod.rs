//! Runs the golden files in `cases/`. Every answer was recorded from PostgreSQL, and has to hold wherever the rows
//! are stored and whichever path reads them.
//!
//! `FULMAR_CASES=joins` picks files by name. To record, use a PostgreSQL 18 with the built-in `C.UTF-8` locale:
//! `FULMAR_RECORD=postgresql://… cargo test --test e2e sql::on_fresh_rows`.

mod script;

use std::fs;
use std::path::{Path, PathBuf};

use crate::answer::ask;
use crate::cluster::{ALL_ROLES, Cluster};
use crate::distributed;
use crate::server::{Server, recorder};

fn files() -> Vec<PathBuf> {
    let wanted = std::env::var("FULMAR_CASES").unwrap_or_default();
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/sql/cases")).unwrap();
    let mut files: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.file_name().unwrap().to_string_lossy().contains(&wanted));
    files.sort();
    assert!(!files.is_empty(), "no file matches {wanted:?}");
    files
}

/// Runs each file on a new server, with a VACUUM after each write for which `flush_after(its number)` holds.
async fn check(prelude: &str, flush_after: fn(usize) -> bool) {
    let mut failures = Vec::new();
    for file in files() {
        let data = tempfile::tempdir().unwrap();
        let server = Server::start(data.path());
        failures.extend(differences(&server, &file, prelude, flush_after).await);
    }
    assert_none(&failures);
}

fn assert_none(failures: &[String]) {
    assert!(failures.is_empty(), "{}\n{} answers differ from PostgreSQL's", failures.join("\n"), failures.len());
}

async fn differences(server: &Server, file: &Path, prelude: &str, flush_after: fn(usize) -> bool) -> Vec<String> {
    let mut failures = Vec::new();
    let mut client = server.connect().await;
    client.batch_execute(prelude).await.unwrap();
    let (mut writes, mut in_transaction) = (0, false);
    for step in script::parse(&fs::read_to_string(file).unwrap()) {
        let answer = ask(&client, &step.fulmar_sql(), step.copy_data.as_deref()).await;
        if let Some(difference) = answer.differs_from(&step.answer) {
            failures.push(format!("{}:{}\n{}{difference}", file.file_name().unwrap().display(), step.line, step.sql));
        }
        if client.is_closed() {
            client = server.connect().await;
            client.batch_execute(prelude).await.unwrap();
        }
        let has_written = match step.verb() {
            "ROLLBACK" if step.sql.contains(" TO ") => false,
            "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" => {
                in_transaction = matches!(step.verb(), "BEGIN" | "START");
                true
            }
            "CREATE" => step.sql.contains("SELECT"),
            "INSERT" | "UPDATE" | "DELETE" | "MERGE" => true,
            "WITH" => step.sql.contains("RETURNING"),
            _ => step.copy_data.is_some(),
        };
        if has_written && !in_transaction {
            if flush_after(writes) {
                client.batch_execute("VACUUM").await.unwrap();
            }
            writes += 1;
        }
    }
    failures
}

async fn record() {
    for file in files() {
        let Some(client) = recorder("fulmar_golden").await else { return };
        let mut steps = script::parse(&fs::read_to_string(&file).unwrap());
        for step in &mut steps {
            step.answer = ask(&client, &step.sql, step.copy_data.as_deref()).await.lines;
        }
        fs::write(file, script::print(&steps)).unwrap();
    }
}

#[tokio::test]
async fn on_fresh_rows() {
    record().await;
    check("", |_| false).await;
}

#[tokio::test]
async fn after_vacuum() {
    check("", |_| true).await;
}

#[tokio::test]
async fn on_files_and_fresh_rows_together() {
    check("", |write| write % 2 == 0).await;
}

#[tokio::test]
async fn without_the_fast_path() {
    check("SET fulmar.fast_path = off", |write| write % 2 == 0).await;
}

/// A cluster takes long to start, so these are all that it is given unless `FULMAR_CASES` picks the files.
fn files_or(usual: &[&str]) -> Vec<PathBuf> {
    let is_picked = std::env::var_os("FULMAR_CASES").is_some();
    files().into_iter().filter(|file| is_picked || usual.iter().any(|name| file.ends_with(name))).collect()
}

/// Every scan is spread. For every other file every join is shuffled, and a server dies a moment after it begins.
#[tokio::test]
async fn on_three_data_servers() {
    let mut failures = Vec::new();
    let usual =
        ["grouping.sql", "joins.sql", "query_clauses.sql", "sets_and_ctes.sql", "subqueries.sql", "updates.sql"];
    for (number, file) in files_or(&usual).into_iter().enumerate() {
        let mut cluster = distributed::start(&[]);
        let limit = ["16MB", "0"][number % 2];
        let prelude = format!("{}; SET fulmar.broadcast_limit = '{limit}'", distributed::SPREAD_ALL);
        let doomed = (number % 2 == 1).then(|| cluster.take(distributed::SERVERS[number % 3]));
        let death = async {
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
            drop(doomed);
        };
        failures.extend(tokio::join!(differences(cluster.server(0), &file, &prelude, |write| write % 2 == 0), death).0);
    }
    assert_none(&failures);
}

/// There locks, OIDs, blocks of values and upkeep all come from another node.
#[tokio::test]
async fn on_a_root_that_does_not_lead() {
    let mut failures = Vec::new();
    for file in files_or(&["sequences.sql", "savepoints.sql", "upserts.sql"]) {
        let cluster = Cluster::with_roles(&[ALL_ROLES, "root"]);
        failures.extend(differences(cluster.server(1), &file, "", |write| write % 8 == 0).await);
    }
    assert_none(&failures);
}

/// PostgreSQL runs these. Once Fulmar does, their place is a golden file.
#[tokio::test]
async fn what_is_not_built_is_refused() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    server.connect().await.batch_execute("CREATE TABLE t (n int)").await.unwrap();
    for sql in [
        "SELECT (SELECT 1 FROM t WHERE n = u.n FOR UPDATE) FROM t u",
        "CREATE TABLE u AS WITH gone AS (DELETE FROM t RETURNING n) SELECT * FROM gone",
        "LISTEN news",
    ] {
        assert_eq!(ask(&server.connect().await, sql, None).await.lines, ["error 0A000"], "{sql}");
    }
}
