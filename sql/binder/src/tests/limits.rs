//! Long statements stay flat, and deep ones are refused before a stack of 8 MB runs out.

use fulmar_functions::ExprKind;

use super::{query, sqlstate};
use crate::{Plan, limits};

fn on_server_stack(test: fn()) {
    std::thread::Builder::new().stack_size(8 << 20).spawn(test).unwrap().join().unwrap();
}

fn series(count: usize, separator: &str, item: fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nested(depth: usize, open: &str, core: &str, close: &str) -> String {
    format!("SELECT {}{core}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn long_lists_are_flat() {
    on_server_stack(|| {
        let predicate = |condition: String| match query(&format!("SELECT i FROM u WHERE {condition}")).plan {
            Plan::Filter { predicate, .. } => predicate.kind,
            _ => panic!(),
        };
        let ors = predicate(series(10_000, " OR ", |n| format!("i = {n}")));
        assert!(matches!(ors, ExprKind::Or(terms) if terms.len() == 10_000));
        let members = predicate(format!("i IN ({})", series(100_000, ",", |n| n.to_string())));
        assert!(matches!(members, ExprKind::InList(_, list) if list.len() == 100_000));
        let rows = query(&format!("INSERT INTO k VALUES {}", series(5000, ",", |n| format!("({n})"))));
        assert!(matches!(rows.plan, Plan::Values { rows, .. } if rows.len() == 5000));
        let sparse = query(&format!("INSERT INTO t (i) VALUES {}", series(10_000, ",", |n| format!("({n})"))));
        assert!(matches!(sparse.plan, Plan::Map { exprs, .. } if exprs.len() == 13));
        let arms = query(&series(limits::SET_OPERATORS + 1, " UNION ALL ", |n| format!("SELECT {n}")));
        assert!(matches!(arms.plan, Plan::SetOp { inputs, .. } if inputs.len() == limits::SET_OPERATORS + 1));
    });
}

#[test]
fn nesting_is_bound_up_to_the_limit_and_refused_past_it() {
    on_server_stack(|| {
        let (expressions, queries, steps) =
            (limits::EXPRESSION_DEPTH - 5, limits::QUERY_DEPTH - 1, limits::PLAN_DEPTH - 5);
        for (limit, open, core, close) in [
            (expressions, "(", "1", ")"),
            (expressions, "NOT ", "true", ""),
            (expressions, "", "1", " + 1"),
            (expressions, "", "1", "::int"),
            (expressions, "abs(", "1", ")"),
            (expressions, "coalesce(", "1", ")"),
            (expressions, "CASE WHEN true THEN ", "1", " END"),
            (expressions, "true IN (", "true", ")"),
            (queries, "(SELECT ", "1", ")"),
            (queries, "* FROM (SELECT ", "1", ") s"),
            (steps, "", "1", ", (SELECT 1)"),
            (steps, "", "1", " EXCEPT SELECT 1"),
            (steps, "", "FROM u", " CROSS JOIN (SELECT 1)"),
        ] {
            assert_eq!(sqlstate(&nested(limit, open, core, close)), "00000", "{open}{close}");
            assert_eq!(sqlstate(&nested(limit + 10, open, core, close)), "54001", "{open}{close}");
        }
    });
}

#[test]
fn what_would_take_unbounded_stack_time_or_memory_is_refused() {
    on_server_stack(|| {
        let ctes = series(1000, ",", |n| format!("c{} AS (TABLE c{n})", n + 1));
        for sql in [
            nested(limits::SET_OPERATORS + 1, "", "1", " UNION SELECT 1"),
            nested(50_000, "", "1", " + 1"),
            nested(40, "nullif(", "1", ", 0)"),
            format!("SELECT 1 FROM u{}{}", " JOIN k".repeat(1000), " ON true".repeat(1000)),
            format!("SELECT 1 FROM {}u CROSS JOIN k{}", "(".repeat(1000), ")".repeat(1000)),
            format!("WITH c0 AS (SELECT 1), {ctes} TABLE c1000"),
        ] {
            assert_eq!(sqlstate(&sql), "54001", "{}", &sql[..60]);
        }
    });
}
