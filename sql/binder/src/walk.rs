//! Ways through a plan.

use std::collections::BTreeSet;
use std::ops::Range;

use fulmar_functions::{Expr, Slot};
use fulmar_types::{Result, Type};

use crate::{AggregateCall, FrameBound, JoinKind, Plan, WindowCall, limits};

impl Plan {
    /// The left comes before the right, and the body of a `With` before the input that reads it.
    pub fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        match self {
            Self::Scan { .. } | Self::Values { .. } | Self::CteScan { .. } => Vec::new(),
            Self::Expand { input, .. }
            | Self::Filter { input, .. }
            | Self::Map { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Window { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. } => vec![input],
            Self::Join { left, right, .. } => vec![left, right],
            Self::SetOp { inputs, .. } => inputs.iter_mut().map(|(input, _)| input).collect(),
            Self::Recursive { inputs, .. } => inputs.iter_mut().map(|(input, _)| input).collect(),
            Self::With { body, input, .. } => vec![body, input],
        }
    }

    /// The node's own expressions, without its inputs'.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Scan { .. } | Self::CteScan { .. } => Vec::new(),
            Self::SetOp { .. } | Self::Recursive { .. } | Self::With { .. } => Vec::new(),
            Self::Values { rows, .. } => rows.iter_mut().flatten().collect(),
            Self::Expand { calls, .. } => calls.iter_mut().flat_map(|call| &mut call.args).collect(),
            Self::Filter { predicate: expr, .. } | Self::Join { on: expr, .. } => vec![expr],
            Self::Map { exprs, .. } => exprs.iter_mut().map(|(_, expr)| expr).collect(),
            Self::Aggregate { keys, calls, .. } => {
                let calls = calls.iter_mut().flat_map(|(_, call)| call.exprs_mut());
                keys.iter_mut().map(|(_, key)| key).chain(calls).collect()
            }
            Self::Window { partition, order, calls, .. } => {
                let calls = calls.iter_mut().flat_map(|(_, call)| call.exprs_mut());
                partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)).chain(calls).collect()
            }
            Self::Sort { keys, .. } => keys.iter_mut().map(|key| &mut key.expr).collect(),
            Self::Limit { offset, count, .. } => offset.iter_mut().chain(count).collect(),
        }
    }

    /// The slots that the plan yields.
    pub fn output(&self) -> Vec<(Slot, Type)> {
        let mut columns = Vec::new();
        collect_output(self, &mut columns);
        columns
    }

    /// Visits every node, each after those below it.
    pub fn each_node(&mut self, visit: &mut dyn FnMut(&mut Plan)) {
        each_node(self, visit);
    }

    /// The slots that the node's own expressions read.
    pub fn own_reads(&mut self) -> BTreeSet<Slot> {
        self.exprs_mut().into_iter().flat_map(|expr| expr.slots()).collect()
    }

    /// The slots that any expression in the whole subtree reads.
    pub fn all_reads(&mut self) -> BTreeSet<Slot> {
        let mut reads = BTreeSet::new();
        each_node(self, &mut |node| reads.extend(node.own_reads()));
        reads
    }

    /// Whether any expression in the whole subtree is.
    pub fn is_volatile(&mut self) -> bool {
        self.exprs_mut().iter().any(|expr| expr.is_volatile()) || self.inputs_mut().into_iter().any(Self::is_volatile)
    }
}

fn collect_output(plan: &Plan, out: &mut Vec<(Slot, Type)>) {
    match plan {
        Plan::Scan { table, columns } => out.extend(columns.iter().map(|&(slot, at)| (slot, table.type_at(at)))),
        Plan::Values { columns, .. } | Plan::SetOp { columns, .. } | Plan::Recursive { columns, .. } => {
            out.extend(columns);
        }
        Plan::CteScan { columns, .. } => out.extend(columns.iter().map(|&(slot, _, ty)| (slot, ty))),
        Plan::Filter { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Limit { input, .. }
        | Plan::With { input, .. } => {
            collect_output(input, out);
        }
        Plan::Expand { input, calls, ordinality, .. } => {
            collect_output(input, out);
            out.extend(calls.iter().flat_map(|call| &call.outputs));
            out.extend(ordinality.map(|slot| (slot, Type::Int8)));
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

impl AggregateCall {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().chain(&mut self.filter).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }
}

impl WindowCall {
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut exprs: Vec<_> = self.args.iter_mut().chain(&mut self.filter).collect();
        for bound in [&mut self.frame.start, &mut self.frame.end] {
            if let FrameBound::Preceding { offset, limit } | FrameBound::Following { offset, limit } = bound {
                exprs.push(offset);
                exprs.extend(limit);
            }
        }
        exprs
    }
}

/// Visits every node, each after those below it.
pub(crate) fn each_node(plan: &mut Plan, visit: &mut dyn FnMut(&mut Plan)) {
    // PostgreSQL checks a query before its WITH clause, which decides the error when both have one.
    let inputs = if let Plan::With { body, input, .. } = plan { vec![&mut **input, body] } else { plan.inputs_mut() };
    inputs.into_iter().for_each(|input| each_node(input, visit));
    visit(plan);
}

/// Whether any expression in the plan reads one of `slots`.
pub(crate) fn reads_any(plan: &mut Plan, slots: &Range<Slot>) -> bool {
    plan.all_reads().iter().any(|slot| slots.contains(slot))
}

/// Whether the plan reads a slot that none of its nodes defines.
pub(crate) fn is_correlated(plan: &mut Plan) -> bool {
    let mut defined = BTreeSet::new();
    each_node(plan, &mut |node| defined.extend(node.output().into_iter().map(|(slot, _)| slot)));
    !plan.all_reads().is_subset(&defined)
}

/// Stacks `steps` on `plan`, each in place of the unit that it was built over.
pub(crate) fn attach(mut plan: Plan, steps: Vec<Plan>) -> Result<Plan> {
    for mut step in steps {
        if let Some(input) = step.inputs_mut().into_iter().next() {
            *input = plan;
        }
        plan = shallow(step)?;
    }
    Ok(plan)
}

/// Whatever deepens a plan in a loop calls this on each round.
pub(crate) fn shallow(mut plan: Plan) -> Result<Plan> {
    fn height(plan: &mut Plan) -> usize {
        1 + plan.inputs_mut().into_iter().map(height).max().unwrap_or(0)
    }
    if height(&mut plan) > limits::PLAN_DEPTH {
        return Err(limits::too_complex(format!("Its plan is more than {} steps deep.", limits::PLAN_DEPTH)));
    }
    Ok(plan)
}
