//! Ways through a plan.

use std::ops::Range;

use fulmar_functions::{Expr, Slot};
use fulmar_types::Result;

use crate::{AggregateCall, FrameBound, Plan, limits};

/// The input, or the left one, comes first.
pub(crate) fn children(plan: &mut Plan) -> Vec<&mut Plan> {
    match plan {
        Plan::Scan { .. } | Plan::Values { .. } | Plan::CteScan { .. } => Vec::new(),
        Plan::Expand { input, .. }
        | Plan::Filter { input, .. }
        | Plan::Map { input, .. }
        | Plan::Aggregate { input, .. }
        | Plan::Window { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Limit { input, .. } => vec![input],
        Plan::Join { left, right, .. } => vec![left, right],
        Plan::With { body, input, .. } => vec![input, body],
        Plan::SetOp { inputs, .. } => inputs.iter_mut().map(|(input, _)| input).collect(),
    }
}

/// The node's own expressions.
pub(crate) fn exprs(plan: &mut Plan) -> Vec<&mut Expr> {
    match plan {
        Plan::Scan { .. } | Plan::CteScan { .. } | Plan::With { .. } | Plan::SetOp { .. } => Vec::new(),
        Plan::Values { rows, .. } => rows.iter_mut().flatten().collect(),
        Plan::Expand { args, .. } => args.iter_mut().collect(),
        Plan::Filter { predicate: expr, .. } | Plan::Join { on: expr, .. } => vec![expr],
        Plan::Map { exprs, .. } => exprs.iter_mut().map(|(_, expr)| expr).collect(),
        Plan::Sort { keys, .. } => keys.iter_mut().map(|key| &mut key.expr).collect(),
        Plan::Limit { offset, count, .. } => offset.iter_mut().chain(count).collect(),
        Plan::Aggregate { keys, calls, .. } => {
            let arguments = calls.iter_mut().flat_map(|(_, call)| aggregate_exprs(call));
            keys.iter_mut().map(|(_, key)| key).chain(arguments).collect()
        }
        Plan::Window { partition, order, calls, .. } => {
            let mut exprs: Vec<_> = partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)).collect();
            for (_, call) in calls {
                exprs.extend(call.args.iter_mut().chain(&mut call.filter));
                for bound in [&mut call.frame.start, &mut call.frame.end] {
                    if let FrameBound::Preceding { offset, limit } | FrameBound::Following { offset, limit } = bound {
                        exprs.extend(limit.iter_mut().chain([offset]));
                    }
                }
            }
            exprs
        }
    }
}

pub(crate) fn aggregate_exprs(call: &mut AggregateCall) -> impl Iterator<Item = &mut Expr> {
    call.args.iter_mut().chain(&mut call.filter).chain(call.order.iter_mut().map(|key| &mut key.expr))
}

/// Visits every node, each after those below it.
pub(crate) fn each_node(plan: &mut Plan, visit: &mut dyn FnMut(&mut Plan)) {
    children(plan).into_iter().for_each(|child| each_node(child, visit));
    visit(plan);
}

/// Whether any expression in the plan reads one of `slots`.
pub(crate) fn reads_any(plan: &mut Plan, slots: &Range<Slot>) -> bool {
    let reads = |expr: &Expr| expr.as_slot().is_some_and(|slot| slots.contains(&slot));
    let mut found = false;
    each_node(plan, &mut |node| found = found || exprs(node).iter().any(|expr| expr.contains(&reads)));
    found
}

pub(crate) fn is_unit(plan: &Plan) -> bool {
    matches!(plan, Plan::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
}

/// Stacks `steps` on `plan`, each in place of the unit that it was built over.
pub(crate) fn attach(mut plan: Plan, steps: Vec<Plan>) -> Result<Plan> {
    for mut step in steps {
        if let Some(input) = children(&mut step).into_iter().next() {
            *input = plan;
        }
        plan = shallow(step)?;
    }
    Ok(plan)
}

/// Whatever deepens a plan in a loop calls this on each round.
pub(crate) fn shallow(mut plan: Plan) -> Result<Plan> {
    fn height(plan: &mut Plan) -> usize {
        1 + children(plan).into_iter().map(height).max().unwrap_or(0)
    }
    if height(&mut plan) > limits::PLAN_DEPTH {
        return Err(limits::too_complex(format!("Its plan is more than {} steps deep.", limits::PLAN_DEPTH)));
    }
    Ok(plan)
}
