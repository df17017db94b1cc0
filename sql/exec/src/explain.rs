//! Describes a plan for EXPLAIN.

use std::fmt::Display;

use fulmar_binder::{JoinKind, Query, SortKey};
use fulmar_functions::{Context, Expr, Optimization, Slot};
use fulmar_planner::{Join, Node, Op, Scan};
use fulmar_types::Type;

use crate::run::{Counters, GroupCounters, Run, TopCounters};
use crate::scan::index_names;
use crate::stages::{Place, Places};

/// PostgreSQL's figure for handling a row, so that costs are of the magnitude that tools expect.
const ROW_COST: f64 = 0.01;

pub type Details = Vec<(&'static str, String)>;

/// A node of a plan, as EXPLAIN shows it.
pub struct PlanStep {
    pub title: String,
    pub details: Details,
    /// The estimated work, that of its inputs included, before its first row and in all.
    pub startup_cost: f64,
    pub cost: f64,
    pub rows: f64,
    /// Of a row, in bytes.
    pub width: usize,
    pub actual_rows: Option<usize>,
    pub inputs: Vec<PlanStep>,
}

impl PlanStep {
    /// A step that the planner has no part in. It is taken to pass on the rows of its input, or else to yield one.
    pub fn unplanned(title: impl Into<String>, details: Details, input: Option<Self>) -> Self {
        let rows = input.as_ref().map_or(1.0, |input| input.rows);
        let (startup_cost, cost) = input.as_ref().map_or((0.0, 0.0), |input| (input.startup_cost, input.cost));
        let (width, cost) = (input.as_ref().map_or(0, |input| input.width), cost + rows * ROW_COST);
        let (title, inputs) = (title.into(), input.into_iter().collect());
        Self { title, details, startup_cost, cost, rows, width, actual_rows: None, inputs }
    }

    /// For the step that yields a query's result.
    pub fn yielding(self, query: &Query) -> Self {
        Self { width: width_of(query.columns.iter().map(|column| column.ty)), ..self }
    }
}

fn width_of(types: impl Iterator<Item = Type>) -> usize {
    /// PostgreSQL's guess too.
    const VARYING: usize = 32;
    types.map(|ty| usize::try_from(ty.length()).unwrap_or(VARYING)).sum()
}

/// Counts a column until a step that drops it, though the executor may drop it sooner.
fn row_width(op: &Op, inputs: &[PlanStep]) -> usize {
    let passed = inputs.last().map_or(0, |input| input.width);
    match op {
        Op::Scan(scan) => width_of(scan.columns.iter().map(|&(_, at)| scan.type_at(at))),
        Op::Values { columns, .. } | Op::UnionAll { columns, .. } => width_of(columns.iter().map(|column| column.1)),
        Op::Recursive(query) => width_of(query.columns.iter().map(|column| column.1)),
        Op::CteScan { columns, .. } => width_of(columns.iter().map(|column| column.2)),
        Op::Aggregate { keys, calls, .. } => {
            width_of(keys.iter().map(|(_, key)| key.ty).chain(calls.iter().map(|(_, call)| call.ty)))
        }
        Op::Map { exprs, .. } => passed + width_of(exprs.iter().map(|(_, expr)| expr.ty)),
        Op::Window { calls, .. } => passed + width_of(calls.iter().map(|(_, call)| call.ty)),
        Op::Expand { calls, .. } => passed + width_of(calls.iter().flat_map(|call| &call.outputs).map(|it| it.1)),
        Op::Join(_) => inputs.iter().map(|input| input.width).sum(),
        Op::Filter { .. } | Op::Sort { .. } | Op::Limit { .. } | Op::With { .. } => passed,
    }
}

pub fn explain(
    root: &Node,
    names: &[String],
    context: &Context,
    places: Option<&Places>,
    run: Option<&Run>,
) -> PlanStep {
    Printer { names, context, places, run }.input(root, Place::Root)
}

#[derive(Clone, Copy)]
struct Printer<'a> {
    names: &'a [String],
    context: &'a Context,
    places: Option<&'a Places>,
    run: Option<&'a Run>,
}

impl Printer<'_> {
    /// With a step for each time that its rows leave the servers on their way to a node that runs in `above`.
    fn input(&self, node: &Node, above: Place) -> PlanStep {
        let place = self.places.map_or(Place::Root, |places| places.of_node(node));
        let places = self.places.filter(|_| place != Place::OneServer);
        let step = Self { places, ..*self }.node(node, place);
        let stages = self.run.map(|run| run.counters(node).stages.lock().clone()).unwrap_or_default();
        let planned = match (place, above) {
            (Place::OneServer, _) => Some("one data server"),
            (Place::Servers, Place::Root | Place::Both) => Some("data servers"),
            _ => None,
        };
        let sent = |title, from: Option<&str>, details: Details, step| {
            let from = from.map(|from| ("From", from.to_owned()));
            PlanStep::unplanned(title, from.into_iter().chain(details).collect(), Some(step))
        };
        if stages.is_empty() && planned.is_some() {
            return sent("Gather", planned, Vec::new(), step);
        }
        stages.iter().fold(step, |step, stage| PlanStep {
            actual_rows: Some(stage.sent_rows()),
            ..sent(stage.title, planned, stage.describe(), step)
        })
    }

    fn node(&self, node: &Node, place: Place) -> PlanStep {
        let counters = self.run.map(|run| run.counters(node));
        let (title, mut details) = self.describe(node, counters.as_deref());
        let spilled_bytes = counters.as_ref().map_or(0, |counters| counters.spilled_bytes.get());
        details.extend((spilled_bytes > 0).then(|| ("Spilled", format!("{}kB", spilled_bytes.div_ceil(1024)))));
        details.extend(counters.iter().flat_map(|counters| spared_by_top(&counters.top)));
        if place == Place::Servers && matches!(node.op, Op::Join(_)) {
            let chosen = counters.as_ref().and_then(|counters| counters.exchange.get().cloned());
            details.push(("Exchange", chosen.unwrap_or_else(|| "chosen as it runs".to_owned())));
        }
        details.extend((place == Place::Both).then(|| ("Begun On", "data servers".to_owned())));
        details.retain(|(_, text)| !text.is_empty());
        let inputs: Vec<_> = node.inputs().into_iter().map(|input| self.input(input, place)).collect();
        let (before, read): (f64, f64) = (inputs.iter().map(|it| it.cost).sum(), inputs.iter().map(|it| it.rows).sum());
        let (startup_cost, handled) = match &node.op {
            Op::Aggregate { .. } | Op::Sort { .. } | Op::Window { .. } => (before + read * ROW_COST, read),
            Op::Join(join) => {
                let handled = if join.keys.is_empty() { join.left.rows * join.right.rows } else { read };
                (inputs[usize::from(!join.build_left)].cost, handled)
            }
            _ => (inputs.last().map_or(0.0, |input| input.startup_cost), 0.0),
        };
        let cost = before + (handled + node.rows) * ROW_COST;
        let actual_rows = counters.map(|counters| counters.rows.get());
        PlanStep {
            title,
            details,
            startup_cost,
            cost,
            rows: node.rows,
            width: row_width(&node.op, &inputs),
            actual_rows,
            inputs,
        }
    }

    fn describe(&self, node: &Node, counters: Option<&Counters>) -> (String, Details) {
        let (title, details) = match &node.op {
            Op::Scan(scan) => return (format!("ArtusScan on {}", scan.table.name), self.scan(scan, counters)),
            Op::Join(join) => return self.join(join, counters),
            Op::Expand { calls, .. } => {
                let names = joined(calls.iter().map(|call| call.function.name), ", ");
                return (format!("Function Scan on {names}"), Vec::new());
            }
            Op::Recursive(_) => ("Recursive Union", Vec::new()),
            Op::Values { .. } => ("Values", Vec::new()),
            Op::Filter { terms, .. } => ("Filter", vec![("Condition", self.list(terms, " AND "))]),
            Op::Map { exprs, .. } => ("Compute", vec![("Output", self.list(exprs.iter().map(|(_, expr)| expr), ", "))]),
            Op::Aggregate { keys, calls, .. } => {
                let calls =
                    calls.iter().map(|(_, call)| format!("{}({})", call.function.name(), self.list(&call.args, ", ")));
                let keys = self.list(keys.iter().map(|(_, key)| key), ", ");
                let spared = counters.map(|counters| &counters.groups).into_iter().flat_map(|groups| {
                    let GroupCounters { coded_rows: rows, sorted, tablets_from_metadata: tablets } = groups;
                    [("Rows Grouped by Code", rows), ("Groups Streamed", sorted), ("Tablets from Metadata", tablets)]
                });
                let spared =
                    spared.filter(|(_, count)| count.get() > 0).map(|(name, count)| (name, count.get().to_string()));
                (
                    "Aggregate",
                    [("Group Key", keys), ("Output", joined(calls, ", "))].into_iter().chain(spared).collect(),
                )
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
        let (fields, columns): (Vec<(Slot, usize)>, Vec<_>) =
            scan.columns.iter().partition(|(_, at)| scan.field_at(*at).is_some());
        let name = |position: usize| match fields.iter().find(|&&(_, at)| at == position) {
            Some((slot, _)) => self.names[slot.0 as usize].as_str(),
            None => scan.table.columns.get(position).map_or("row id", |column| &column.name),
        };
        let mut details = vec![
            ("Columns", joined(columns.iter().map(|&(_, at)| name(at)), ", ")),
            ("Fields", joined(fields.iter().map(|&(_, at)| name(at)), ", ")),
            ("Filter", self.list(&scan.filters, " AND ")),
            ("Join Filters", joined(scan.join_filters.iter().map(|&(_, at)| name(at)), ", ")),
        ];
        details.extend(self.context.uses(Optimization::Indexes).then(|| ("Indexes", joined(index_names(scan), ", "))));
        if scan.table.is_aggregate() {
            let how = if scan.absorbed { "absorbed by the aggregate" } else { "by key" };
            let merged = counters.map(|counters| format!(" (facts merged={})", counters.facts_merged.get()));
            details.push(("Merge", format!("{how}{}", merged.unwrap_or_default())));
        }
        if let Some(Counters { tablets, tablets_pruned, blocks, blocks_skipped, fresh_rows, .. }) = counters {
            details.push(("Tablets", format!("read={} pruned={}", tablets.get(), tablets_pruned.get())));
            details.push(("Blocks", format!("read={} skipped={}", blocks.get(), blocks_skipped.get())));
            details.push(("Encoded Tests", joined(scan.tests.iter().map(|&(at, _)| name(at)), ", ")));
            details.push(("Fresh Rows", fresh_rows.get().to_string()));
        }
        let keys_sought = counters.map(|counters| counters.keys_sought.get()).filter(|&keys| keys > 0);
        details.extend(keys_sought.map(|keys| ("Key Lookups", keys.to_string())));
        details.extend(counters.into_iter().flat_map(|counters| counters.indexes.describe()));
        if let Some(hops) = counters.map(|counters| &counters.hops).filter(|hops| hops.searches.get() > 0) {
            let (searches, skipped, given_up) = (hops.searches.get(), hops.rows_skipped.get(), hops.given_up.get());
            details.push(("Scan-to-Seek", format!("seeks={searches} rows skipped={skipped} gave up={given_up}")));
        }
        details
    }

    fn join(&self, join: &Join, counters: Option<&Counters>) -> (String, Details) {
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
            (
                "Table",
                joined(counters.and_then(|counters| counters.join_table.get()).filter(|_| !join.keys.is_empty()), ""),
            ),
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

fn spared_by_top(counters: &TopCounters) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let (dropped, fetched) = (counters.rows_dropped.get(), counters.rows_fetched.get());
    let (walked, unread) = (counters.tablets_walked.get(), counters.rows_unread.get());
    let details = [
        (dropped > 0).then(|| ("Top Filter", format!("rows dropped={dropped}"))),
        (walked > 0).then(|| ("Sorted Limit", format!("tablets={walked} rows unread={unread}"))),
        (fetched > 0).then(|| ("Late Fetch", format!("rows={fetched}"))),
    ];
    details.into_iter().flatten()
}

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
