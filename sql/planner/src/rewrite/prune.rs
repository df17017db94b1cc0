//! Drops the columns, expressions and subqueries that nothing reads, unless they are volatile.

use std::collections::HashMap;

use fulmar_binder::{JoinKind, Plan, SetOp};
use fulmar_functions::Expr;

use crate::{SlotSet, tree};

pub fn prune(plan: &mut Plan, output: &SlotSet) {
    Pruner::default().visit(plan, &mut output.clone());
}

#[derive(Default)]
struct Pruner {
    /// The body's slots that the scans of each shared subplan read.
    shared: HashMap<u32, SlotSet>,
}

impl Pruner {
    /// `needed` only grows: a slot's readers are all visited before the node that defines it.
    fn visit(&mut self, plan: &mut Plan, needed: &mut SlotSet) {
        while let Some(input) = self.trim(plan, needed) {
            *plan = input;
        }
        needed.extend(plan.own_reads());
        if let Plan::With { id, body, input } = plan {
            self.visit(input, needed);
            match self.shared.remove(id) {
                Some(read) => {
                    needed.extend(read);
                    self.visit(body, needed);
                }
                None => *plan = tree::take(input),
            }
            return;
        }
        // A join's right side may read its left.
        for input in plan.inputs_mut().into_iter().rev() {
            self.visit(input, needed);
        }
    }

    /// Removes the node's unread slots. Returns its input if that leaves it with nothing to do.
    fn trim(&mut self, plan: &mut Plan, needed: &mut SlotSet) -> Option<Plan> {
        match plan {
            Plan::Scan { columns, .. } => columns.retain(|(slot, _)| needed.contains(slot)),
            Plan::CteScan { id, columns } => {
                columns.retain(|(slot, ..)| needed.contains(slot));
                self.shared.entry(*id).or_default().extend(columns.iter().map(|&(_, source, _)| source));
            }
            Plan::Map { input, exprs } => {
                exprs.retain(|(slot, expr)| needed.contains(slot) || expr.is_volatile());
                return exprs.is_empty().then(|| tree::take(input));
            }
            Plan::Window { input, calls, .. } => {
                calls.retain(|(slot, _)| needed.contains(slot));
                return calls.is_empty().then(|| tree::take(input));
            }
            Plan::Aggregate { keys, calls, .. } => {
                calls.retain(|(slot, call)| needed.contains(slot) || call.args.iter().any(Expr::is_volatile));
                return (keys.is_empty() && calls.is_empty()).then(Plan::unit);
            }
            Plan::Join { kind: JoinKind::Mark(mark), left, .. } if !needed.contains(mark) => {
                return Some(tree::take(left));
            }
            Plan::Join { kind: JoinKind::Single, left, right, .. } if tree::output_slots(right).is_disjoint(needed) => {
                return (!right.is_volatile()).then(|| tree::take(left));
            }
            Plan::Expand { ordinality, .. } => *ordinality = ordinality.filter(|slot| needed.contains(slot)),
            Plan::Recursive { inputs, .. } => needed.extend(inputs.iter().flat_map(|(_, slots)| slots)),
            Plan::SetOp { op, all, inputs, columns } => {
                if *op == SetOp::Union && *all {
                    for (_, slots) in inputs.iter_mut() {
                        let mut kept = columns.iter().map(|(slot, _)| needed.contains(slot));
                        slots.retain(|_| kept.next() == Some(true));
                    }
                    columns.retain(|(slot, _)| needed.contains(slot));
                }
                needed.extend(inputs.iter().flat_map(|(_, slots)| slots));
            }
            _ => {}
        }
        None
    }
}
