//! Statements other than queries.

use fulmar_types::Type;

use super::{sqlstate, statement};
use crate::{Isolation, OptionValue, SessionCommand, Statement, TransactionModes};

#[test]
fn a_table_from_a_query_has_only_the_modifiers_that_postgresql_keeps() {
    let sql = "CREATE TABLE x (a) AS SELECT n, max(n), 'a' FROM t GROUP BY n";
    let Statement::CreateTableAs { definition, source: Some(source), .. } = statement(sql) else { panic!() };
    let columns: Vec<_> = definition.table.columns.iter().map(|column| (column.name.as_str(), column.ty)).collect();
    assert_eq!(columns, [("a", Type::Numeric(Some((10, 2)))), ("max", Type::Numeric(None)), ("?column?", Type::Text)]);
    assert_eq!(source.columns[1].ty, Type::Numeric(None));
    assert!(matches!(
        statement("CREATE TABLE x AS TABLE u WITH NO DATA"),
        Statement::CreateTableAs { source: None, .. }
    ));
}

#[test]
fn faulty_statements_are_rejected() {
    for (sql, expected) in [
        ("CREATE TABLE x (a int, a int)", "42701"),
        ("CREATE TABLE x AS SELECT 1, 2", "42701"),
        ("CREATE TABLE x (a int PRIMARY KEY, PRIMARY KEY (a))", "42P16"),
        ("CREATE TABLE x (a int, PRIMARY KEY (b))", "42703"),
        ("CREATE TABLE x (a int NULL NOT NULL)", "42601"),
        ("CREATE TABLE x (a int DEFAULT true)", "42804"),
        ("CREATE TABLE x (a int DEFAULT 'x')", "22P02"),
        ("CREATE TABLE x (a int, b int DEFAULT a)", "0A000"),
        ("CREATE TABLE x (a int DEFAULT $1)", "42P02"),
        ("CREATE TABLE nope.x (a int)", "3F000"),
        ("CREATE TABLE x (a int) WITH (sort_by = 'b')", "22023"),
        ("CREATE TABLE x (a int) WITH (sort_by = 'a DESC')", "22023"),
        ("CREATE TABLE x (a int) WITH (partition_by = 'day(a)')", "22023"),
        ("CREATE TABLE x (a int) WITH (partition_by = 'bucket(0, a)')", "22023"),
        ("CREATE TABLE x (a int) WITH (nope = 1)", "22023"),
        ("DROP TABLE t, nope", "42P01"),
        ("COPY u (nope) FROM STDIN", "42703"),
        ("VACUUM (nope) t", "42601"),
        ("EXPLAIN DROP TABLE t", "42601"),
        ("SET TRANSACTION", "42601"),
    ] {
        assert_eq!(sqlstate(sql), expected, "{sql}");
    }
}

#[test]
fn both_syntaxes_of_copy_give_the_same_options() {
    let options = |tail: &str| {
        let Statement::CopyFrom { columns, defaults, options, .. } =
            statement(&format!("COPY k (name) FROM STDIN {tail}"))
        else {
            panic!()
        };
        assert_eq!((columns, defaults.iter().map(|(position, _)| *position).collect()), (vec![1], vec![0]));
        options.into_iter().map(|option| (option.name, option.value)).collect::<Vec<_>>()
    };
    let newer = options("(FORMAT CSV, HEADER, NULL 'NA', FORCE_NOT_NULL (name))");
    assert_eq!(newer, options("WITH CSV HEADER NULL AS 'NA' FORCE NOT NULL name"));
    assert_eq!(newer[2], ("null".into(), OptionValue::Text("NA".into())));
}

#[test]
fn session_commands_are_read() {
    let set = |name: &str, text: Option<&str>, local| SessionCommand::Set {
        name: name.into(),
        text: text.map(String::from),
        local,
    };
    let modes =
        TransactionModes { isolation: Some(Isolation::RepeatableRead), read_only: Some(true), deferrable: None };
    for (sql, expected) in [
        ("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", SessionCommand::Begin { modes, start: false }),
        (
            "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY ISOLATION LEVEL REPEATABLE READ",
            SessionCommand::SetTransactionDefaults(modes),
        ),
        ("END AND CHAIN", SessionCommand::Commit { chain: true }),
        ("SET DateStyle TO ISO, 'MDY'", set("datestyle", Some("iso, MDY"), false)),
        ("SET LOCAL fulmar.fast_path=off", set("fulmar.fast_path", Some("off"), true)),
        ("SET SESSION extra_float_digits=-1", set("extra_float_digits", Some("-1"), false)),
        ("SET TIME ZONE LOCAL", set("timezone", None, false)),
        ("SHOW TRANSACTION ISOLATION LEVEL", SessionCommand::Show(Some("transaction_isolation".into()))),
        ("DEALLOCATE PREPARE ALL", SessionCommand::Deallocate(None)),
    ] {
        assert_eq!(crate::parse(sql).unwrap()[0].session_command(), Some(&expected), "{sql}");
    }
}
