//! Transactions as two connections see them, and the status that ReadyForQuery reports.

use super::Fixture;
use super::client::*;

const COUNT: &str = "SELECT count(*) FROM t";

#[test]
fn a_snapshot_lasts_as_long_as_the_isolation_says() {
    let fixture = Fixture::start();
    let (mut reader, mut writer) = (fixture.connect(), fixture.connect());
    for (level, after_own_insert) in [("READ COMMITTED", "D 3"), ("REPEATABLE READ", "D 2")] {
        writer.query("DROP TABLE IF EXISTS t; CREATE TABLE t (n int)");
        reader.query(&format!("BEGIN ISOLATION LEVEL {level}"));
        writer.query("INSERT INTO t VALUES (1)");
        assert!(reader.query(COUNT).contains("D 1"), "the first query takes the snapshot, not BEGIN");
        writer.query("INSERT INTO t VALUES (2)");
        reader.query("INSERT INTO t VALUES (3)");
        assert!(reader.query(COUNT).contains(after_own_insert), "{level}");
        assert!(writer.query(COUNT).contains("D 2"));
        assert_eq!(reader.query("COMMIT"), "C COMMIT, Z I");
        assert!(writer.query(COUNT).contains("D 3"));
    }
}

#[test]
fn a_commit_that_fails_is_never_reported_as_done() {
    let fixture = Fixture::start();
    let (mut late, mut early) = (fixture.connect(), fixture.connect());
    late.send(&[run("CREATE TABLE t AS VALUES (1), (2)"), flush()]);
    late.until("C");
    assert_eq!(early.query("CREATE TABLE t AS VALUES (2)"), "C SELECT 1, Z I");
    assert_eq!(late.exchange(&[sync()]), "E ERROR 42P07, Z I");
    assert!(late.query(COUNT).contains("D 1"));
}

#[test]
fn blocks_begin_fail_and_end_as_in_postgresql() {
    let fixture = Fixture::start();
    let mut client = fixture.connect();
    for (sql, expected) in [
        ("COMMIT", "N WARNING 25P01, C COMMIT, Z I"),
        ("SET LOCAL jit = on", "N WARNING 25P01, C SET, Z I"),
        ("DROP TABLE IF EXISTS t", "N NOTICE 00000, C DROP TABLE, Z I"),
        ("CREATE TABLE t (n int); VACUUM", "C CREATE TABLE, E ERROR 25001, Z I"),
        ("CREATE TABLE t (n int); BEGIN READ ONLY", "C CREATE TABLE, C BEGIN, Z T"),
        ("BEGIN", "N WARNING 25001, C BEGIN, Z T"),
        ("COMMIT AND CHAIN", "C COMMIT, Z T"),
        ("INSERT INTO t VALUES (1)", "E ERROR 25006, Z E"),
        ("SELECT 1", "E ERROR 25P02, Z E"),
        ("", "I, Z E"),
        ("COMMIT", "C ROLLBACK, Z I"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "E ERROR 0A000, Z I"),
        ("BEGIN; TRUNCATE t", "C BEGIN, C TRUNCATE TABLE, Z T"),
        ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "E ERROR 25001, Z E"),
        ("ROLLBACK; SET client_min_messages = error; ROLLBACK", "C ROLLBACK, C SET, C ROLLBACK, Z I"),
    ] {
        assert_eq!(client.query(sql), expected, "{sql}");
    }
}
