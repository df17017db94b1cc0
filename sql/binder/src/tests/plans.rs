//! The shapes that later stages count on.

use fulmar_functions::ExprKind;
use fulmar_types::{CompareOp, Type};

use super::{bind_with, query};
use crate::{JoinKind, Plan, walk};

/// The nodes, each after its inputs.
fn shape(sql: &str) -> String {
    let mut names = Vec::new();
    walk::each_node(&mut query(sql).plan, &mut |node| {
        let text = match &*node {
            Plan::Scan { table, .. } => table.name.clone(),
            Plan::Join { kind, .. } => format!("{kind:?}"),
            other => format!("{other:?}"),
        };
        names.extend(text.split([' ', '(']).next().map(String::from));
    });
    names.join(" ")
}

#[test]
fn clauses_become_these_nodes() {
    for (sql, expected) in [
        ("INSERT INTO k (name) VALUES ('a'), (DEFAULT)", "Values"),
        ("SELECT name FROM k WHERE id = $1", "k Filter"),
        ("SELECT * FROM u RIGHT JOIN k ON true", "k u Left"),
        ("SELECT * FROM u, generate_series(1, i)", "u Expand"),
        ("SELECT DISTINCT i FROM t ORDER BY 1 LIMIT 1", "t Aggregate Sort Limit"),
        ("SELECT DISTINCT ON (i) l FROM t ORDER BY i, l", "t Window Filter Sort"),
        ("SELECT sum((SELECT id FROM k)), (SELECT i FROM u) FROM t", "t k Single Aggregate u Single"),
        ("SELECT rank() OVER (ORDER BY i), sum(i) OVER (ORDER BY i) FROM t", "t Window"),
        ("SELECT generate_series(1, 2), count(*) OVER () FROM t", "t Window Expand"),
        ("SELECT CASE random() WHEN 0 THEN 0 WHEN 1 THEN 1 END FROM t", "t Map Map"),
        ("WITH a AS (TABLE u), b AS (TABLE a) TABLE a", "u Map"),
        ("WITH a AS (TABLE u) SELECT 1 FROM a, a b", "CteScan CteScan Inner Map u With"),
        ("WITH a AS (SELECT random()) TABLE a", "CteScan Values Map With"),
        ("SELECT i FROM t GROUP BY ROLLUP (i)", "CteScan Aggregate CteScan Aggregate Map SetOp t With"),
    ] {
        assert_eq!(shape(sql), expected, "{sql}");
    }
}

#[test]
fn unequal_to_all_is_a_negated_equality_join() {
    let Plan::Filter { input, predicate } = query("SELECT i FROM u WHERE i <> ALL (SELECT id FROM k)").plan else {
        panic!()
    };
    let Plan::Join { kind: JoinKind::Mark(mark), on, .. } = *input else { panic!() };
    assert!(matches!(on.kind, ExprKind::Compare(CompareOp::Eq, ..)));
    assert!(matches!(predicate.kind, ExprKind::Not(inner) if inner.as_slot() == Some(mark)));
}

#[test]
fn a_type_tells_how_its_values_are_held() {
    let columns =
        query("SELECT n, max(n), sum(n), n + n, CASE WHEN true THEN n END, coalesce(n, 0) FROM t GROUP BY n").columns;
    let (fixed, free) = (Type::Numeric(Some((10, 2))), Type::Numeric(None));
    assert!(columns.iter().map(|column| column.ty).eq([fixed, fixed, free, free, fixed, free]));
    assert_eq!(columns[0].origin.map(|(_, number)| number), Some(7));
    assert_eq!(columns[1].origin, None);
}

#[test]
fn literals_that_depend_on_the_session_are_flagged() {
    let flags = |sql| bind_with(sql, &[]).map(|bound| (bound.reads_style, bound.reads_clock)).unwrap();
    assert_eq!(flags("SELECT now(), 'now' FROM t WHERE tz = $1"), (false, false));
    assert_eq!(flags("SELECT 1 FROM t WHERE tz = '2020-01-01'"), (true, false));
    assert_eq!(flags("SELECT 1 FROM t WHERE d = 'Today'"), (true, true));
}
