//! Computes a derived table's expressions above the joins and filters that do not read them.
//!
//! PostgreSQL inlines such tables, so an expression raises no error for a row that a join drops. The joins inside
//! the table also become free to be ordered with those outside it.

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::can_fail;

use crate::tree;

/// Nothing may be correlated by now.
pub fn hoist_maps(plan: &mut Plan) {
    plan.inputs_mut().into_iter().for_each(hoist_maps);
    // The inputs whose rows pass through with their values intact.
    let intact = match plan {
        Plan::Join { kind: JoinKind::Inner, .. } => 2,
        Plan::Join { kind: JoinKind::Full, .. } => 0,
        Plan::Join { .. } | Plan::Filter { .. } => 1,
        _ => 0,
    };
    let (mut reads, mut hoisted) = (plan.own_reads(), Vec::new());
    for mut below in plan.inputs_mut().into_iter().take(intact) {
        while let Plan::Map { input, exprs } = below {
            let over_joins = matches!(**input, Plan::Join { .. });
            let moved = exprs.extract_if(.., |(slot, expr)| {
                !reads.contains(slot) && !expr.is_volatile() && (over_joins || can_fail(expr))
            });
            hoisted.push(moved.collect());
            reads.extend(exprs.iter().flat_map(|(_, expr)| expr.slots()));
            below = input;
        }
    }
    *plan = hoisted.into_iter().rfold(tree::take(plan), Plan::map);
}
