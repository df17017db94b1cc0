//! The slots that a plan yields and reads.

use std::collections::HashMap;

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::{Expr, Slot};
use fulmar_types::Type;

use crate::SlotSet;

/// Moves the plan out, leaving a placeholder.
pub fn take(plan: &mut Plan) -> Plan {
    std::mem::replace(plan, Plan::unit())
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
        Plan::Scan { table, columns } => out.extend(columns.iter().map(|&(slot, at)| (slot, table.type_at(at)))),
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

pub fn reads_any(expr: &Expr, slots: &SlotSet) -> bool {
    expr.contains(&|expr| expr.as_slot().is_some_and(|slot| slots.contains(&slot)))
}

pub fn reads_only(expr: &Expr, slots: &SlotSet) -> bool {
    !expr.contains(&|expr| expr.as_slot().is_some_and(|slot| !slots.contains(&slot)))
}

pub fn rename(expr: &mut Expr, names: &HashMap<Slot, Slot>) {
    expr.replace(&mut |expr| Some(Expr::slot(*names.get(&expr.as_slot()?)?, expr.ty)));
}
