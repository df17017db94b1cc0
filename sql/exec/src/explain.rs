//! Prints a plan in the layout of PostgreSQL's EXPLAIN.

use std::fmt::Display;

use fulmar_binder::{JoinKind, SortKey};
use fulmar_functions::Expr;
use fulmar_planner::{Join, Node, Op, Scan};

use crate::run::{Counters, Run};

pub fn explain(root: &Node, names: &[String], run: Option<&Run>) -> Vec<String> {
    let mut printer = Printer { names, run, lines: Vec::new() };
    printer.node(root, 0);
    printer.lines
}

struct Printer<'a> {
    names: &'a [String],
    run: Option<&'a Run>,
    lines: Vec<String>,
}

type Details = Vec<(&'static str, String)>;

impl Printer<'_> {
    fn node(&mut self, node: &Node, depth: usize) {
        let counters = self.run.map(|run| run.counters(node));
        let (title, details) = self.describe(node, counters.as_deref());
        let arrow = if depth == 0 { String::new() } else { format!("{}->  ", " ".repeat(depth * 6 - 4)) };
        let actual = counters.map(|counters| format!(" (actual rows={})", counters.rows.get())).unwrap_or_default();
        self.lines.push(format!("{arrow}{title}  (rows={:.0}){actual}", node.rows));
        for (label, text) in details.into_iter().filter(|(_, text)| !text.is_empty()) {
            self.lines.push(format!("{}{label}: {text}", " ".repeat(depth * 6 + 2)));
        }
        node.inputs().into_iter().for_each(|input| self.node(input, depth + 1));
    }

    fn describe(&self, node: &Node, counters: Option<&Counters>) -> (String, Details) {
        let (title, details) = match &node.op {
            Op::Scan(scan) => return (format!("ArtusScan on {}", scan.table.name), self.scan(scan, counters)),
            Op::Join(join) => return self.join(join),
            Op::Expand { function, .. } => return (format!("Function Scan on {}", function.name), Vec::new()),
            Op::Values { .. } => ("Values", Vec::new()),
            Op::Filter { terms, .. } => ("Filter", vec![("Condition", self.list(terms, " AND "))]),
            Op::Map { exprs, .. } => ("Compute", vec![("Output", self.list(exprs.iter().map(|(_, expr)| expr), ", "))]),
            Op::Aggregate { keys, calls, .. } => {
                let calls =
                    calls.iter().map(|(_, call)| format!("{}({})", call.function.name(), self.list(&call.args, ", ")));
                let keys = self.list(keys.iter().map(|(_, key)| key), ", ");
                ("Aggregate", vec![("Group Key", keys), ("Output", joined(calls, ", "))])
            }
            Op::Window { partition, order, .. } => {
                ("Window", vec![("Partition Key", self.list(partition, ", ")), ("Sort Key", self.order(order))])
            }
            Op::Sort { keys, top, .. } => ("Sort", vec![("Sort Key", self.order(keys)), ("Top", joined(top, ""))]),
            Op::Limit { .. } => ("Limit", Vec::new()),
            Op::UnionAll { .. } => ("Append", Vec::new()),
            Op::With { .. } => ("Materialize Once", Vec::new()),
            Op::CteScan { .. } => ("Materialized Scan", Vec::new()),
        };
        (title.to_owned(), details)
    }

    fn scan(&self, scan: &Scan, counters: Option<&Counters>) -> Details {
        let name = |position: usize| scan.table.columns.get(position).map_or("row id", |column| &column.name);
        let mut details = vec![
            ("Columns", joined(scan.columns.iter().map(|&(_, at)| name(at)), ", ")),
            ("Filter", self.list(&scan.filters, " AND ")),
            ("Join Filters", joined(scan.join_filters.iter().map(|&(_, at)| name(at)), ", ")),
        ];
        if scan.table.is_aggregate() {
            let how = if scan.absorbed { "absorbed by the aggregate" } else { "by key" };
            let merged = counters.map(|counters| format!(" (facts merged={})", counters.facts_merged.get()));
            details.push(("Merge", format!("{how}{}", merged.unwrap_or_default())));
        }
        if let Some(Counters { tablets, tablets_pruned, blocks, blocks_skipped, fresh_rows, .. }) = counters {
            details.push(("Tablets", format!("read={} pruned={}", tablets.get(), tablets_pruned.get())));
            details.push(("Blocks", format!("read={} skipped={}", blocks.get(), blocks_skipped.get())));
            details.push(("Fresh Rows", fresh_rows.get().to_string()));
        }
        if let Some(hops) = counters.map(|counters| &counters.hops).filter(|hops| hops.searches.get() > 0) {
            let (searches, skipped, given_up) = (hops.searches.get(), hops.rows_skipped.get(), hops.given_up.get());
            details.push(("Scan-to-Seek", format!("seeks={searches} rows skipped={skipped} gave up={given_up}")));
        }
        details
    }

    fn join(&self, join: &Join) -> (String, Details) {
        let method = if join.keys.is_empty() { "Nested Loop" } else { "Hash" };
        let kind = match join.kind {
            JoinKind::Inner => "",
            JoinKind::Left => " Left",
            JoinKind::Full => " Full",
            JoinKind::Single => " Single",
            JoinKind::Mark(_) => " Mark",
            JoinKind::Semi => " Semi",
            JoinKind::Anti => " Anti",
        };
        let keys = join.keys.iter().map(|key| {
            let op = if key.nulls_equal { "IS NOT DISTINCT FROM" } else { "=" };
            format!("{} {op} {}", key.left.display(self.names), key.right.display(self.names))
        });
        let details = vec![
            ("Keys", joined(keys, " AND ")),
            ("Join Filter", self.list(&join.residual, " AND ")),
            ("Build", if join.build_left { "first input" } else { "second input" }.to_owned()),
        ];
        (format!("{method}{kind} Join"), details)
    }

    fn order(&self, keys: &[SortKey]) -> String {
        let direction = |key: &SortKey| if key.descending { " DESC" } else { "" };
        joined(keys.iter().map(|key| format!("{}{}", key.expr.display(self.names), direction(key))), ", ")
    }

    fn list<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, separator: &str) -> String {
        joined(exprs.into_iter().map(|expr| expr.display(self.names)), separator)
    }
}

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
