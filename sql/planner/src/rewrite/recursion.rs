//! Computes once, before a recursive query, the summaries in its recursive term that no round changes.
//!
//! Scans and joins stay in the term, where each round's keys narrow them down.

use std::collections::HashSet;

use fulmar_binder::Plan;

use crate::{Slots, tree};

/// Nothing may be correlated by now.
pub fn share_invariants(plan: &mut Plan, slots: &mut Slots) {
    plan.inputs_mut().into_iter().for_each(|input| share_invariants(input, slots));
    let Plan::Recursive { id, inputs, .. } = plan else { return };
    let (step, mut varying, mut bodies) = (&mut inputs[1].0, HashSet::from([*id]), Vec::new());
    step.each_node(&mut |node| {
        if let Plan::With { id, .. } | Plan::Recursive { id, .. } = node {
            varying.insert(*id);
        }
    });
    take_invariants(step, &varying, &mut bodies, slots);
    for (id, body) in bodies {
        *plan = Plan::With { id, body: Box::new(body), input: Box::new(tree::take(plan)) };
    }
}

fn take_invariants(plan: &mut Plan, varying: &HashSet<u32>, bodies: &mut Vec<(u32, Plan)>, slots: &mut Slots) {
    let mut is_invariant = matches!(plan, Plan::Aggregate { .. } | Plan::Window { .. } | Plan::Limit { .. });
    if is_invariant {
        plan.each_node(&mut |node| is_invariant &= !matches!(node, Plan::CteScan { id, .. } if varying.contains(id)));
    }
    if !is_invariant || plan.is_volatile() {
        return plan.inputs_mut().into_iter().for_each(|input| take_invariants(input, varying, bodies, slots));
    }
    let (id, columns) = (slots.fresh_cte(), plan.output().into_iter().map(|(slot, ty)| (slot, slot, ty)).collect());
    bodies.push((id, std::mem::replace(plan, Plan::CteScan { id, columns })));
}
