//! Tokens, precedence and special forms, judged by the values that they give.

use fulmar_functions::{Context, eval_row};
use fulmar_types::{Style, Value, to_text};

use super::{query, sqlstate};
use crate::{Plan, parse};

fn value(sql: &str) -> String {
    let Plan::Values { rows, .. } = query(&format!("VALUES ({sql})")).plan else { panic!("{sql}") };
    match eval_row(&rows[0][0], &|slot| panic!("{slot}"), &[], &Context::default()).unwrap() {
        Value::Null => "NULL".into(),
        value => to_text(&value, rows[0][0].ty, &Style::default()),
    }
}

#[test]
fn expressions_have_postgresqls_values() {
    for (sql, expected) in [
        ("-3 ^ 2", "9"),
        ("2 ^ 3 ^ 2", "64"),
        ("1 IS DISTINCT FROM 2 AND false", "f"),
        ("NOT 1 = 2 IS NULL", "t"),
        ("1 + 1 || 'a'", "2a"),
        ("'ab' ~ 'a' || 'b'", "trueb"),
        ("1 | 2 & 4", "0"),
        ("2 BETWEEN 1 AND 3 = true", "t"),
        ("1 NOT BETWEEN SYMMETRIC 2 AND 0", "f"),
        ("1<-1", "f"),
        ("2*-3", "-6"),
        ("1<>/* a /* nested */ comment */2", "t"),
        ("NULL ISNULL", "t"),
        ("1 OPERATOR(pg_catalog.+) 2", "3"),
        ("'a'\n'b' || E'\\x41' || $q$'$q$ || U&'\\00e9'", "abA'é"),
        ("0x1F + 0o17 + 0b11 + 1_000", "1049"),
        ("(1, NULL::int) < (2, 0)", "t"),
        ("(1, 2, 3) >= (1, 2, 4)", "f"),
        ("(1, NULL) IS NOT NULL", "f"),
        ("1 NOT IN (2, 3, NULL)", "NULL"),
        ("2 > ALL (ARRAY[0, 1])", "t"),
        ("'a '::char(3) = 'a  '::varchar", "t"),
        ("'a '::char(3) = 'a '::text", "f"),
        ("'abc'::char || char 'def' || 'ghi'::varchar(2)", "adefgh"),
        ("'a%' LIKE 'a!%' ESCAPE '!'", "t"),
        ("'abc' NOT SIMILAR TO 'a(b|c)'", "t"),
        ("substring('abcdef' FOR 2 FROM 3) || substring('abc' FOR 1)", "cda"),
        ("trim(BOTH FROM ' a ') || trim(TRAILING 'x' FROM 'xbx')", "axb"),
        ("position('c' IN 'abc')", "3"),
        ("overlay('abcd' PLACING 'X' FROM 2 FOR 2)", "aXd"),
        ("date '1998-12-01' - interval '90' day", "1998-09-02 00:00:00"),
        ("interval '1 2' day to hour", "1 day 02:00:00"),
        ("interval '1:30' minute to second", "00:01:30"),
        ("interval '1 year 2 months 3 days' year", "1 year"),
        ("interval '1.256' second(2)", "00:00:01.26"),
        ("timestamp with time zone '2020-01-01 00:00+02' AT TIME ZONE 'UTC' + '1 hour'", "2019-12-31 23:00:00"),
        ("make_interval(1, days => 2)", "1 year 2 days"),
        ("pg_typeof(1::real * 2) = 'float8'::regtype", "t"),
    ] {
        assert_eq!(value(sql), expected, "{sql}");
    }
}

#[test]
fn a_message_splits_at_semicolons_alone() {
    let statements = parse("; SELECT ';' /* ; */; COPY t FROM STDIN; UPDATE t SET i = 1;; -- ;").unwrap();
    let texts: Vec<_> = statements.iter().map(|statement| statement.text()).collect();
    assert_eq!(texts, ["SELECT ';' /* ; */;", "COPY t FROM STDIN;", "UPDATE t SET i = 1;"]);
    assert!(parse(" -- nothing\n;").unwrap().is_empty());
    assert!(parse("SELECT 1; SELEC 2").is_err());
}

#[test]
fn what_is_missing_is_refused() {
    for sql in [
        "CREATE DOMAIN d AS int",
        "CREATE TABLE x (a int) PARTITION BY RANGE (a)",
        "CREATE TABLE x (a int UNIQUE DEFERRABLE)",
        "CREATE TABLE x (a int REFERENCES k ENFORCED)",
        "CREATE UNIQUE INDEX ON u (i) NULLS NOT DISTINCT WHERE i > 0",
        "ALTER TABLE u ENABLE ROW LEVEL SECURITY",
        "CREATE TABLE x (a int) WITH (ttl = '1 day')",
        "EXPLAIN (FORMAT xml) SELECT 1",
        "SELECT B'1'",
        "INSERT INTO t (i[1]) VALUES (1)",
        "SELECT s COLLATE \"en_US\" FROM t",
    ] {
        assert_eq!(sqlstate(sql), "0A000", "{sql}");
    }
}

/// Dropping or swapping words gives near misses of every rule.
#[test]
fn mangled_statements_fail_cleanly() {
    let statements = include_str!("describe.txt").lines().filter(|line| line.starts_with(char::is_alphabetic));
    for (seed, sql) in statements.enumerate() {
        let words: Vec<_> = sql.split_inclusive([' ', '(', ')', ',']).collect();
        for round in 0..8 {
            let mut words = words.clone();
            let (one, other) = ((seed + round * 7) % words.len(), (seed * 3 + round * 11) % words.len());
            if round % 2 == 0 {
                words.swap(one, other)
            } else {
                words[one] = " "
            }
            let mangled = words.concat();
            assert_ne!(sqlstate(&mangled), "XX000", "{mangled}");
        }
    }
}
