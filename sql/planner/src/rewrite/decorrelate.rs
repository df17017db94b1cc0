//! Turns each join whose right side reads its left into an ordinary one, innermost first.
//!
//! Where only predicates are correlated they move into the join's condition. Otherwise the right side is
//! computed once for each distinct value of the slots that it reads: see [`super::domain`].

use std::collections::HashMap;

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::{Expr, Slot, can_fail};
use fulmar_types::{Result, Type};

use super::build::{distinct, row_numbers, same, shared_scan};
use super::domain::Domain;
use super::facts::{equal_means_identical, never_null};
use super::predicate::{is_late, is_true, only_where};
use crate::{SlotSet, Slots, tree};

pub fn decorrelate(plan: &mut Plan, slots: &mut Slots) -> Result<()> {
    plan.inputs_mut().into_iter().try_for_each(|input| decorrelate(input, slots))?;
    let Plan::Join { kind, left, right, on } = plan else { return Ok(()) };
    let reads = right.all_reads();
    let mut outer = left.output();
    outer.retain(|(slot, _)| reads.contains(slot));
    if outer.is_empty() {
        return Ok(());
    }

    let outer_slots: SlotSet = outer.iter().map(|&(slot, _)| slot).collect();
    shield_from_other_rows(right, &outer_slots);
    let (mut attempt, mut lifted) = ((**right).clone(), Vec::new());
    lift_predicates(&mut attempt, &outer_slots, &mut lifted);
    // The terms on the left alone say which rows reach the subquery, and it must not fail for the others.
    let right_slots = tree::output_slots(right);
    let (mut guards, mut tests) = (Vec::new(), on.clone().into_conjuncts());
    guards
        .extend(tests.extract_if(.., |term| !tree::reads_any(term, &right_slots) && never_null(term, &SlotSet::new())));
    let is_lifted = attempt.all_reads().is_disjoint(&outer_slots) && !right.is_volatile();
    if is_lifted && (guards.is_empty() || !lifted.iter().any(can_fail)) {
        **right = attempt;
        *on = Expr::all([guards, lifted.into_iter().map(is_true).collect(), tests].concat());
    } else {
        *plan = join_by_domain(*kind, tree::take(left), tree::take(right), (guards, tests), outer, slots)?;
    }
    Ok(())
}

/// A term that can fail must meet only the rows that the correlated terms before it select, and those are about
/// to move up into a join. Tying it to them takes it along.
fn shield_from_other_rows(plan: &mut Plan, outer: &SlotSet) {
    plan.inputs_mut().into_iter().for_each(|input| shield_from_other_rows(input, outer));
    let Plan::Filter { predicate, .. } = plan else { return };
    let (mut terms, mut correlated) = (predicate.clone().into_conjuncts(), Vec::new());
    for term in &mut terms {
        if !tree::reads_any(term, outer) {
            *term = only_where(Expr::all(correlated.clone()), term);
        } else if !can_fail(term) {
            correlated.push(term.clone());
        }
    }
    *predicate = Expr::all(terms);
}

/// Moves out the predicates on `outer` that mean the same when applied to the plan's result.
fn lift_predicates(plan: &mut Plan, outer: &SlotSet, lifted: &mut Vec<Expr>) {
    let lift = |predicate: &mut Expr, lifted: &mut Vec<Expr>| {
        let mut terms = predicate.clone().into_conjuncts();
        lifted.extend(terms.extract_if(.., |term| tree::reads_any(term, outer)));
        *predicate = Expr::all(terms);
    };
    match plan {
        Plan::Filter { input, predicate } => {
            if !is_late(predicate) {
                lift_predicates(input, outer, lifted);
            }
            lift(predicate, lifted);
        }
        Plan::Join { kind: JoinKind::Inner, left, right, on } => {
            lift_predicates(left, outer, lifted);
            lift_predicates(right, outer, lifted);
            lift(on, lifted);
        }
        Plan::Join {
            kind: JoinKind::Left | JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), left: input, ..
        }
        | Plan::Sort { input, .. } => lift_predicates(input, outer, lifted),
        // The expressions would meet rows that no outer row selects.
        Plan::Map { input, exprs } if !exprs.iter().any(|(_, expr)| can_fail(expr)) => {
            lift_predicates(input, outer, lifted);
        }
        _ => {}
    }
}

fn join_by_domain(
    kind: JoinKind,
    mut left: Plan,
    mut right: Plan,
    (guards, tests): (Vec<Expr>, Vec<Expr>),
    mut outer: Vec<(Slot, Type)>,
    slots: &mut Slots,
) -> Result<Plan> {
    // Equal outer values share one evaluation, unless the subquery draws volatile values or could tell `1.0` from
    // `1.00`. Then a number makes each row a value of its own.
    // It also spares each element that a function draws from an array or a document a hash of the whole.
    let (mut expands, mut first_key) = (false, 0);
    right.each_node(&mut |node| expands |= matches!(node, Plan::Expand { .. }));
    if right.is_volatile() || outer.iter().any(|&(_, ty)| !equal_means_identical(ty) || expands && ty.length() < 0) {
        first_key = outer.len();
        let number = slots.fresh("row_number");
        left = row_numbers(left, Vec::new(), Vec::new(), number);
        outer.push((number, Type::Int8));
    }

    let (left_id, domain_id) = (slots.fresh_cte(), slots.fresh_cte());
    let left_columns = left.output();
    let (left_again, copies) = shared_scan(left_id, &left_columns, slots);
    let names: HashMap<_, _> = left_columns.iter().map(|&(slot, _)| slot).zip(copies).collect();
    let mut reached = Expr::all(guards.iter().filter(|guard| !guard.is_volatile()).cloned().collect());
    tree::rename(&mut reached, &names);
    let copies: Vec<_> = outer.iter().map(|(slot, _)| names[slot]).collect();
    let values: Vec<_> = outer.iter().map(|&(slot, ty)| (slots.copy(slot), ty)).collect();
    let domain = if first_key == 0 {
        distinct(left_again.filter(reached), &copies, &values)
    } else {
        let renamed = values.iter().zip(copies).map(|(&(slot, ty), copy)| (slot, Expr::slot(copy, ty)));
        left_again.filter(reached).map(renamed.collect())
    };

    let (right, bound) = Domain::new(domain_id, &outer, values, first_key, slots).bind(right)?;
    let keys = outer
        .iter()
        .zip(bound)
        .skip(first_key)
        .map(|(&(slot, ty), bound)| same(Expr::slot(slot, ty), Expr::slot(bound, ty)));
    // The scan keeps the left's own slots, which the plan above reads; the body is out of its sight.
    let columns = left_columns.into_iter().map(|(slot, ty)| (slot, slot, ty)).collect();
    let joined =
        Plan::CteScan { id: left_id, columns }.join(kind, right, Expr::all(keys.chain(guards).chain(tests).collect()));
    let with_domain = Plan::With { id: domain_id, body: Box::new(domain), input: Box::new(joined) };
    Ok(Plan::With { id: left_id, body: Box::new(left), input: Box::new(with_domain) })
}
