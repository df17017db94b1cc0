//! Shrinks the right side of a join that only asks whether a match exists.
//!
//! A hash join visits every match though the first would do, which is quadratic on repeated keys. So the right side
//! is grouped by its keys, and one inequality is asked of each group's least and greatest value.

use fulmar_binder::{AggregateCall, JoinKind, Plan};
use fulmar_functions::{Aggregate, Expr, ExprKind, can_fail};
use fulmar_types::CompareOp;

use super::build::{distinct, first_row, same};
use super::facts::{equal_means_identical, is_unique_on};
use super::predicate::{as_join_key, conjuncts};
use crate::{SlotSet, Slots, tree};

/// Marks must be two-valued by now.
pub fn drop_repeats(plan: &mut Plan, slots: &mut Slots) {
    plan.inputs_mut().into_iter().for_each(|input| drop_repeats(input, slots));
    let Plan::Join { kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), left, right, on } = plan else {
        return;
    };
    let (left_slots, right_slots) = (tree::output_slots(left), tree::output_slots(right));
    let mut terms = conjuncts(on.clone());
    let key_slots = terms.iter().filter_map(|term| as_join_key(term, &left_slots)?.1.as_slot()).collect();
    if on.is_volatile() || is_unique_on(right, &key_slots) {
        return;
    }
    if !tree::reads_any(on, &right_slots) {
        **right = first_row(tree::take(right));
        return;
    }

    let is_test = |term: &Expr| tree::reads_any(term, &right_slots) && as_join_key(term, &left_slots).is_none();
    let tests: Vec<_> = terms.iter().filter(|term| is_test(term)).collect();
    if tests.len() > 1 || tests.iter().any(|test| as_inequality(test, &right_slots).is_none()) {
        let (read, mut columns) = (on.slots(), right.output());
        columns.retain(|(slot, _)| read.contains(slot));
        if columns.iter().all(|&(_, ty)| equal_means_identical(ty)) {
            let sources: Vec<_> = columns.iter().map(|&(slot, _)| slot).collect();
            **right = distinct(tree::take(right), &sources, &columns);
        }
        return;
    }

    let (mut keys, mut calls) = (Vec::new(), Vec::new());
    for term in &mut terms {
        if let Some((outer, inner, nulls_equal)) = as_join_key(term, &left_slots) {
            let slot = if let Some(slot) = inner.as_slot() { slots.copy(slot) } else { slots.fresh("key") };
            keys.push((slot, inner.clone()));
            let (outer, key) = (outer.clone(), Expr::slot(slot, inner.ty));
            *term = if nulls_equal { same(outer, key) } else { Expr::compare(CompareOp::Eq, outer, key) };
        } else if let Some((op, inner, outer)) = as_inequality(term, &right_slots) {
            let extremes: &[_] = match op {
                CompareOp::Lt | CompareOp::LtEq => &[Aggregate::Min],
                CompareOp::Gt | CompareOp::GtEq => &[Aggregate::Max],
                _ => &[Aggregate::Min, Aggregate::Max],
            };
            let tests = extremes.iter().map(|&function| {
                let slot = slots.fresh(function.name());
                let (args, order, ty) = (vec![inner.clone()], Vec::new(), inner.ty);
                calls.push((slot, AggregateCall { function, args, distinct: false, filter: None, order, ty }));
                Expr::compare(op, Expr::slot(slot, ty), outer.clone())
            });
            *term = Expr::any(tests.collect());
        }
    }
    **right = Plan::Aggregate { input: Box::new(tree::take(right)), keys, calls };
    *on = Expr::all(terms);
}

/// `inner op outer`, where only the first reads `inner_slots`, and it is safe to compute for every inner row.
fn as_inequality<'a>(term: &'a Expr, inner_slots: &SlotSet) -> Option<(CompareOp, &'a Expr, &'a Expr)> {
    let ExprKind::Compare(op, a, b) = &term.kind else { return None };
    [(*op, &**a, &**b), (op.flip(), b, a)].into_iter().find(|&(op, inner, outer)| {
        let is_inner = tree::reads_any(inner, inner_slots) && tree::reads_only(inner, inner_slots);
        op != CompareOp::Eq && is_inner && !can_fail(inner) && !tree::reads_any(outer, inner_slots)
    })
}
