//! Moves the select list above the sort and the limit that do not read it, where PostgreSQL evaluates it.
//!
//! Its subqueries then run, and its errors arise, only for the rows that are returned, and the rows of a
//! set-returning function stay in their order.

use fulmar_binder::{AggregateCall, JoinKind, Plan, SortKey};

use crate::{SlotSet, tree};

pub fn postpone(plan: &mut Plan) {
    plan.inputs_mut().into_iter().for_each(postpone);
    match plan {
        Plan::Sort { input, keys } => {
            let (expansion, mut probe) = (|step: &Plan| matches!(step, Plan::Expand { .. }), &**input);
            while let Plan::Map { input, .. } = probe {
                probe = input;
            }
            // A volatile value is drawn anew for each expanded row.
            if expansion(probe) && !keys.iter().any(|key| key.expr.is_volatile()) && !input.is_volatile() {
                let steps = take_unread(input, keys, expansion);
                *plan = stack(tree::take(plan), steps);
            }
        }
        Plan::Limit { input, count: Some(_), .. } => {
            let (input, keys) = match &mut **input {
                Plan::Sort { input, keys } => (input, keys.clone()),
                _ => (input, Vec::new()),
            };
            let subquery = |step: &Plan| matches!(step, Plan::Join { kind: JoinKind::Single | JoinKind::Mark(_), .. });
            let repeatable = !keys.iter().any(|key| key.expr.is_volatile());
            let steps = take_unread(input, &keys, |step| repeatable && subquery(step));
            let loses_order = !keys.is_empty() && steps.iter().any(subquery);
            *plan = stack(tree::take(plan), steps);
            if loses_order {
                *plan = Plan::Sort { input: Box::new(tree::take(plan)), keys };
            }
        }
        // A subquery does not reorder the rows of an ordered table, though the join that stands for it might.
        Plan::Join { kind: JoinKind::Single | JoinKind::Mark(_), left, .. } => {
            let keys = take_order(left);
            if !keys.is_empty() {
                *plan = Plan::Sort { input: Box::new(tree::take(plan)), keys };
            }
        }
        // Rows are aggregated side by side, so a call that shows their order must be told it.
        Plan::Aggregate { input, calls, .. } => {
            let shows_order =
                |call: &&mut AggregateCall| call.function.shows_order() && !call.distinct && call.order.is_empty();
            let unordered: Vec<_> = calls.iter_mut().map(|(_, call)| call).filter(shows_order).collect();
            let keys = if unordered.is_empty() { Vec::new() } else { take_order(input) };
            unordered.into_iter().for_each(|call| call.order.clone_from(&keys));
        }
        _ => {}
    }
}

/// The keys of the sort that decides the plan's order. The sort is removed unless a limit needs it.
pub fn take_order(mut plan: &mut Plan) -> Vec<SortKey> {
    let mut limited = false;
    loop {
        limited |= matches!(plan, Plan::Limit { .. });
        if let Plan::Sort { input, keys } = plan {
            let keys = keys.clone();
            if !limited {
                *plan = tree::take(input);
            }
            return keys;
        }
        let (Plan::Map { input, .. }
        | Plan::Filter { input, .. }
        | Plan::With { input, .. }
        | Plan::Limit { input, .. }) = plan
        else {
            return Vec::new();
        };
        plan = input;
    }
}

/// Removes, from the maps and `movable` steps at the top of `plan`, those that `keys` do not need. The last is lowest.
fn take_unread(plan: &mut Plan, keys: &[SortKey], movable: impl Fn(&Plan) -> bool) -> Vec<Plan> {
    let mut needed: SlotSet = keys.iter().flat_map(|key| key.expr.slots()).collect();
    let (mut rest, mut kept, mut taken) = (tree::take(plan), Vec::new(), Vec::new());
    while matches!(rest, Plan::Map { .. }) || movable(&rest) {
        let input = tree::take(rest.inputs_mut().swap_remove(0));
        let mut step = std::mem::replace(&mut rest, input);
        if let Plan::Map { exprs, .. } = &mut step {
            let unread: Vec<_> = exprs.extract_if(.., |(slot, _)| !needed.contains(slot)).collect();
            taken.extend((!unread.is_empty()).then(|| Plan::unit().map(unread)));
            if exprs.is_empty() {
                continue;
            }
        }
        if tree::output_slots(&step).is_disjoint(&needed) {
            taken.push(step);
        } else {
            needed.extend(step.all_reads());
            kept.push(step);
        }
    }
    *plan = stack(rest, kept);
    taken
}

fn stack(base: Plan, steps: Vec<Plan>) -> Plan {
    steps.into_iter().rfold(base, |input, mut step| {
        *step.inputs_mut().swap_remove(0) = input;
        step
    })
}
