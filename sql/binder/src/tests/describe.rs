//! Names, types and errors, against PostgreSQL's.

use fulmar_types::Type;

use super::bind_with;
use crate::Statement;

fn describe(sql: &str, declared: &[Option<Type>]) -> String {
    let bound = match bind_with(sql, declared) {
        Ok(bound) => bound,
        Err(error) => return error.state().code().into(),
    };
    let mut words: Vec<_> = bound.params.iter().zip(1..).map(|(ty, n)| format!("${n}:{}", ty.name())).collect();
    if let Statement::Query(query) = bound.statement {
        words.extend(query.columns.iter().map(|column| match column.modifier {
            -1 => format!("{}:{}", column.name, column.ty.name()),
            modifier => format!("{}:{}({modifier})", column.name, column.ty.name()),
        }));
    }
    words.join(" ")
}

#[test]
fn statements_are_described_as_postgresql_describes_them() {
    let lines: Vec<_> =
        include_str!("describe.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let differences = lines.chunks(2).filter_map(|case| {
        let (expected, actual) = (case[1].trim_start_matches(['>', ' ']), describe(case[0], &[]));
        (expected != actual).then(|| format!("{}\nexpected {expected}\n     got {actual}\n", case[0]))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "\n{differences}");
}

#[test]
fn a_declared_parameter_keeps_its_type() {
    let declared = [Some(Type::Int2), Some(Type::Unknown), Some(Type::Varchar(None))];
    assert_eq!(
        describe("SELECT 1 FROM t WHERE l = $1 AND d = $2 AND s = $3", &declared),
        "$1:int2 $2:date $3:varchar ?column?:int4"
    );
    assert_eq!(describe("INSERT INTO t (ts) VALUES ($1)", &[Some(Type::Timestamptz(None))]), "$1:timestamptz");
    assert_eq!(describe("SELECT 1 FROM t WHERE i = $1", &[Some(Type::Text)]), "42883");
}

#[test]
fn errors_point_at_their_cause() {
    for (before, from_cause, message) in [
        ("SELECT 'é';\nSELECT i, ", "nope FROM t", "column \"nope\" does not exist"),
        ("SELECT 1 FROM u, ", "nope", "relation \"nope\" does not exist"),
        ("SELECT i + 1 ", "+ (s) FROM t", "operator does not exist: integer + text"),
        ("SELECT 1 FROM t WHERE i = ", "'x'", "invalid input syntax for type integer: \"x\""),
        ("SELECT 1 + ", "round(f, 1) FROM t", "function round(double precision, integer) does not exist"),
        (
            "SELECT sum(l), 1 + ",
            "l FROM t",
            "column \"t.l\" must appear in the GROUP BY clause or be used in an aggregate function",
        ),
        ("SELECT * FROM (SELECT 1 + ", ") s", "syntax error at or near \")\""),
        ("SELECT * FROM (SELECT i FROM (SELECT i FROM t x ", "y) a) b", "syntax error at or near \"y\""),
        ("SELECT 1 x ", "Select", "syntax error at or near \"Select\""),
        ("SELECT (1", "", "syntax error at end of input"),
        ("SELECT ", "'open", "unterminated quoted string at or near \"'open\""),
    ] {
        let error = bind_with(&format!("{before}{from_cause}"), &[]).unwrap_err();
        assert_eq!((error.message(), error.position()), (message, Some(before.chars().count() + 1)));
    }
}
