//! Walks the binder's plan: a node's inputs, expressions and slots.

use std::collections::HashMap;

use fulmar_binder::{AggregateCall, FrameBound, JoinKind, Plan, WindowCall};
use fulmar_functions::{Expr, Slot};
use fulmar_types::Type;

use crate::SlotSet;

pub fn inputs_mut(plan: &mut Plan) -> Vec<&mut Plan> {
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
        Plan::SetOp { inputs, .. } => inputs.iter_mut().map(|(input, _)| input).collect(),
        Plan::With { body, input, .. } => vec![body, input],
    }
}

/// The node's own expressions, without its inputs'.
pub fn exprs_mut(plan: &mut Plan) -> Vec<&mut Expr> {
    match plan {
        Plan::Scan { .. } | Plan::SetOp { .. } | Plan::With { .. } | Plan::CteScan { .. } => Vec::new(),
        Plan::Values { rows, .. } => rows.iter_mut().flatten().collect(),
        Plan::Expand { args, .. } => args.iter_mut().collect(),
        Plan::Filter { predicate: expr, .. } | Plan::Join { on: expr, .. } => vec![expr],
        Plan::Map { exprs, .. } => exprs.iter_mut().map(|(_, expr)| expr).collect(),
        Plan::Aggregate { keys, calls, .. } => {
            let calls = calls.iter_mut().flat_map(|(_, call)| aggregate_exprs(call));
            keys.iter_mut().map(|(_, key)| key).chain(calls).collect()
        }
        Plan::Window { partition, order, calls, .. } => {
            let calls = calls.iter_mut().flat_map(|(_, call)| window_exprs(call));
            partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)).chain(calls).collect()
        }
        Plan::Sort { keys, .. } => keys.iter_mut().map(|key| &mut key.expr).collect(),
        Plan::Limit { offset, count, .. } => offset.iter_mut().chain(count).collect(),
    }
}

fn aggregate_exprs(call: &mut AggregateCall) -> impl Iterator<Item = &mut Expr> {
    call.args.iter_mut().chain(&mut call.filter).chain(call.order.iter_mut().map(|key| &mut key.expr))
}

fn window_exprs(call: &mut WindowCall) -> Vec<&mut Expr> {
    let mut exprs: Vec<_> = call.args.iter_mut().chain(&mut call.filter).collect();
    for bound in [&mut call.frame.start, &mut call.frame.end] {
        if let FrameBound::Preceding { offset, limit } | FrameBound::Following { offset, limit } = bound {
            exprs.push(offset);
            exprs.extend(limit);
        }
    }
    exprs
}

/// Moves the plan out, leaving a placeholder.
pub fn take(plan: &mut Plan) -> Plan {
    std::mem::replace(plan, Plan::unit())
}

pub fn is_unit(plan: &Plan) -> bool {
    matches!(plan, Plan::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
}

pub fn output(plan: &Plan) -> Vec<(Slot, Type)> {
    let mut columns = Vec::new();
    collect_output(plan, &mut columns);
    columns
}

pub fn output_slots(plan: &Plan) -> SlotSet {
    output(plan).into_iter().map(|(slot, _)| slot).collect()
}

fn collect_output(plan: &Plan, out: &mut Vec<(Slot, Type)>) {
    match plan {
        Plan::Scan { table, columns } => out.extend(columns.iter().map(|&(slot, at)| (slot, table.columns[at].ty))),
        Plan::Values { columns, .. } | Plan::SetOp { columns, .. } => out.extend(columns),
        Plan::CteScan { columns, .. } => out.extend(columns.iter().map(|&(slot, _, ty)| (slot, ty))),
        Plan::Filter { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Limit { input, .. }
        | Plan::With { input, .. } => {
            collect_output(input, out);
        }
        Plan::Expand { input, output, .. } => {
            collect_output(input, out);
            out.push(*output);
        }
        Plan::Map { input, exprs } => {
            collect_output(input, out);
            out.extend(exprs.iter().map(|(slot, expr)| (*slot, expr.ty)));
        }
        Plan::Window { input, calls, .. } => {
            collect_output(input, out);
            out.extend(calls.iter().map(|(slot, call)| (*slot, call.ty)));
        }
        Plan::Aggregate { keys, calls, .. } => {
            out.extend(keys.iter().map(|(slot, key)| (*slot, key.ty)));
            out.extend(calls.iter().map(|(slot, call)| (*slot, call.ty)));
        }
        Plan::Join { kind, left, right, .. } => {
            collect_output(left, out);
            match kind {
                JoinKind::Inner | JoinKind::Left | JoinKind::Full | JoinKind::Single => collect_output(right, out),
                JoinKind::Mark(mark) => out.push((*mark, Type::Bool)),
                JoinKind::Semi | JoinKind::Anti => {}
            }
        }
    }
}

/// The slots that the node's own expressions read.
pub fn own_reads(plan: &mut Plan) -> SlotSet {
    exprs_mut(plan).into_iter().flat_map(|expr| expr.slots()).collect()
}

/// The slots that any expression in the whole subtree reads.
pub fn all_reads(plan: &mut Plan) -> SlotSet {
    let mut reads = own_reads(plan);
    for input in inputs_mut(plan) {
        reads.extend(all_reads(input));
    }
    reads
}

/// Whether any expression in the whole subtree is.
pub fn is_volatile(plan: &mut Plan) -> bool {
    exprs_mut(plan).iter().any(|expr| expr.is_volatile()) || inputs_mut(plan).into_iter().any(is_volatile)
}

pub fn reads_any(expr: &Expr, slots: &SlotSet) -> bool {
    expr.contains(&|expr| expr.as_slot().is_some_and(|slot| slots.contains(&slot)))
}

pub fn reads_only(expr: &Expr, slots: &SlotSet) -> bool {
    !expr.contains(&|expr| expr.as_slot().is_some_and(|slot| !slots.contains(&slot)))
}

pub fn rename(expr: &mut Expr, names: &HashMap<Slot, Slot>) {
    expr.replace(&mut |expr| Some(Expr::slot(*names.get(&expr.as_slot()?)?, expr.ty)));
}
