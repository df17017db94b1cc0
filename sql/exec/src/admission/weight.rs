//! Tells heavy queries from light ones by the planner's estimates.

use fulmar_binder::Query;
use fulmar_functions::{Context, Expr, ExprKind, Optimization};
use fulmar_planner::{Node, Op, Scan};
use fulmar_tables::View;

use crate::scan::top::{SortedPrefix, sources};

/// The rows that all of a query's steps handle. This many keep a core busy for some tens of milliseconds.
const HEAVY_WORK: f64 = 4e6;
/// A query is also heavy if it would hold one part in this many of the queries' memory.
const HEAVY_MEMORY_PARTS: f64 = 16.0;
/// Handling a row costs about as much as testing this many on their encoding.
const TESTS_PER_ROW: f64 = 8.0;
const COLUMN_BYTES: f64 = 16.0;

#[derive(Clone, Copy, Default)]
struct Weight {
    /// The work before the first row, which a limit cannot save, and the work after it.
    startup: f64,
    streaming: f64,
    held_bytes: f64,
    columns: usize,
}

pub fn is_heavy(root: &Node, view: &View, context: &Context, memory_bytes: usize) -> bool {
    let Weight { startup, streaming, held_bytes, .. } = weigh(root, view, context);
    startup + streaming >= HEAVY_WORK || held_bytes * HEAVY_MEMORY_PARTS >= memory_bytes as f64
}

/// The lock's holder might be waiting for this query's turn.
pub fn may_wait_for_lock(query: &Query) -> bool {
    let locks =
        |expr: &Expr| matches!(expr.kind, ExprKind::Call(function, _) if function.name.starts_with("pg_advisory"));
    let mut found = false;
    query.plan.clone().each_node(&mut |step| found |= step.exprs_mut().iter().any(|expr| expr.contains(&locks)));
    found
}

fn weigh(node: &Node, view: &View, context: &Context) -> Weight {
    let inputs: Vec<_> = node.inputs().into_iter().map(|input| weigh(input, view, context)).collect();
    let mut all = inputs.iter().fold(Weight::default(), |all, input| Weight {
        startup: all.startup + input.startup,
        streaming: all.streaming + input.streaming,
        held_bytes: all.held_bytes + input.held_bytes,
        columns: all.columns + input.columns,
    });
    let bytes = |rows: f64, columns: usize| rows * columns.max(1) as f64 * COLUMN_BYTES;
    let mut rows = node.rows;
    match &node.op {
        Op::Scan(scan) => (all.columns, all.streaming) = (scan.columns.len(), tested_rows(scan, view) / TESTS_PER_ROW),
        Op::Limit { input, offset, .. } => all.streaming *= ((*offset as f64 + rows) / input.rows).min(1.0),
        Op::Aggregate { keys, calls, .. } => {
            all.columns = keys.len() + calls.len();
            all.held_bytes += bytes(rows, all.columns);
            all.startup += std::mem::take(&mut all.streaming);
        }
        Op::Sort { input, keys, top } => {
            rows = top.map_or(rows, |top| rows.min(top as f64));
            let may_stop = top.is_some() && context.uses(Optimization::SortedLimit);
            if may_stop && matches!(&sources(input, keys)[..], [only] if SortedPrefix::of(only).is_some()) {
                all.streaming *= rows / input.rows;
            }
            all.held_bytes += bytes(rows, all.columns);
            all.startup += std::mem::take(&mut all.streaming);
        }
        Op::Window { .. } => {
            all.held_bytes += bytes(rows, all.columns);
            all.startup += std::mem::take(&mut all.streaming);
        }
        Op::Join(join) => {
            let (build, weight) = if join.build_left { (&join.left, inputs[0]) } else { (&join.right, inputs[1]) };
            all.held_bytes += bytes(build.rows, weight.columns);
            all.startup += weight.streaming;
            all.streaming -= weight.streaming;
            all.streaming += if join.keys.is_empty() { join.left.rows * join.right.rows } else { 0.0 };
        }
        // Over a top-k, its estimate is still that of all the rows.
        Op::Map { .. } | Op::With { .. } => rows = 0.0,
        _ => {}
    }
    Weight { streaming: all.streaming + rows, ..all }
}

/// The rows that a scan looks at only to drop most of them. A test of the sort order's first column skips them.
fn tested_rows(scan: &Scan, view: &View) -> f64 {
    let is_searched = scan.tests.iter().any(|(position, _)| scan.table.sort_by.first() == Some(position));
    if is_searched || scan.filters.is_empty() { 0.0 } else { view.statistics(scan.table.id).rows as f64 }
}
