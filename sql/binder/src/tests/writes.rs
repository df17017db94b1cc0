//! The stages of statements that write or lock.

use fulmar_types::Type;

use super::{bind_with, sqlstate, statement};
use crate::{Action, IfLocked, Plan, Stage, Statement, Strength};

fn stages(sql: &str) -> Vec<Stage> {
    let Statement::Staged(staged) = statement(sql) else { panic!("{sql} has no stages") };
    staged.stages
}

fn actions(sql: &str) -> Vec<&'static str> {
    let name = |stage: &Stage| match &stage.action {
        Action::Keep => "keep",
        Action::Lock(_) => "lock",
        Action::Write(write) => write.change.command(),
    };
    stages(sql).iter().map(name).collect()
}

#[test]
fn a_query_of_with_is_a_stage_only_if_several_read_it() {
    let with = "WITH a AS (SELECT i FROM t LIMIT 3), b AS (DELETE FROM u WHERE i IN (TABLE a))";
    assert_eq!(actions(&format!("{with} SELECT 1")), ["DELETE"]);
    assert_eq!(actions(&format!("{with} INSERT INTO k TABLE a")), ["keep", "DELETE", "INSERT"]);
    let chained = "WITH a AS (DELETE FROM u RETURNING i), b AS (SELECT i FROM a), c AS (INSERT INTO k TABLE b)";
    assert_eq!(actions(&format!("{chained} TABLE b")), ["DELETE", "keep", "INSERT"]);
    assert_eq!(actions(&format!("{chained} TABLE a")), ["DELETE", "keep", "INSERT"]);
}

#[test]
fn a_locking_query_runs_first_unless_nothing_reads_it() {
    assert_eq!(actions("UPDATE k SET name = 'x' WHERE id = (SELECT id FROM k FOR UPDATE LIMIT 1)"), ["lock", "UPDATE"]);
    assert!(matches!(statement("WITH a AS (SELECT * FROM k FOR UPDATE) SELECT 1"), Statement::Query(_)));
}

#[test]
fn each_table_takes_the_strictest_of_its_clauses() {
    let sql = "SELECT 1 FROM t, u, k FOR KEY SHARE OF t, u SKIP LOCKED FOR NO KEY UPDATE OF u NOWAIT LIMIT 1";
    let [Stage { action: Action::Lock(locks), .. }] = &stages(sql)[..] else { panic!() };
    let locks: Vec<_> = locks.iter().map(|lock| (lock.table.name.as_str(), lock.strength, lock.if_locked)).collect();
    assert_eq!(locks, [("t", Strength::Share, IfLocked::Skip), ("u", Strength::Update, IfLocked::Fail)]);
}

#[test]
fn a_write_keeps_only_what_returning_reads() {
    for (sql, expected) in [
        ("INSERT INTO k VALUES (1) RETURNING name, old.id", vec![1]),
        ("INSERT INTO k VALUES (1) ON CONFLICT (id) DO UPDATE SET id = 2 RETURNING old.name", vec![3]),
        ("UPDATE k SET id = 1 RETURNING old.id, old.name", vec![3, 1]),
        ("DELETE FROM k RETURNING new.id, 1", vec![]),
    ] {
        assert_eq!(stages(sql)[0].write().unwrap().returned, expected, "{sql}");
    }
}

#[test]
fn a_list_of_values_stays_bare() {
    let stages = stages("INSERT INTO k VALUES ($1, $2), ($3, DEFAULT) ON CONFLICT DO NOTHING RETURNING id");
    assert!(matches!(&stages[0].query.plan, Plan::Values { rows, .. } if rows.len() == 2));
}

#[test]
fn parameters_take_the_types_of_the_columns_that_they_fill() {
    for sql in [
        "UPDATE t SET (h, d) = ($1, $2) WHERE b = $3",
        "MERGE INTO t USING u ON true WHEN MATCHED THEN UPDATE SET h = $1 WHEN NOT MATCHED AND $3 THEN INSERT (d) VALUES ($2)",
    ] {
        assert_eq!(bind_with(sql, &[]).unwrap().params, [Type::Int2, Type::Date, Type::Bool], "{sql}");
    }
}

#[test]
fn locks_that_could_not_be_honoured_are_refused() {
    for sql in [
        "SELECT (SELECT id FROM k WHERE id = u.i FOR UPDATE) FROM u",
        "SELECT * FROM u, LATERAL (WITH a AS (SELECT u.i) SELECT * FROM (SELECT id FROM k, a FOR UPDATE) s) x",
        "SELECT * FROM (SELECT * FROM k) s FOR UPDATE OF s",
        "CREATE TABLE x AS SELECT * FROM k FOR UPDATE",
        "SELECT * FROM pg_class FOR SHARE",
        "UPDATE k SET id = 1 WHERE CURRENT OF c",
    ] {
        assert_eq!(sqlstate(sql), "0A000", "{sql}");
    }
}
