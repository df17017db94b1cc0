//! Turns each join whose right side reads its left into an ordinary one, innermost first.
//!
//! Where only predicates are correlated they move into the join's condition. Otherwise the right side is
//! computed once for each distinct value of the slots that it reads: see [`super::domain`].

use std::collections::HashMap;

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::{Expr, ExprKind, Slot, can_fail};
use fulmar_types::{Result, Type};

use super::build::{distinct, same, shared_scan};
use super::domain::Domain;
use super::facts::{equal_means_identical, never_null};
use super::predicate::is_true;
use crate::{SlotSet, Slots, tree};

pub fn decorrelate(plan: &mut Plan, slots: &mut Slots) -> Result<()> {
    tree::inputs_mut(plan).into_iter().try_for_each(|input| decorrelate(input, slots))?;
    let Plan::Join { kind, left, right, on } = plan else { return Ok(()) };
    let reads = tree::all_reads(right);
    let mut outer = tree::output(left);
    outer.retain(|(slot, _)| reads.contains(slot));
    if outer.is_empty() {
        return Ok(());
    }

    let outer_slots: SlotSet = outer.iter().map(|&(slot, _)| slot).collect();
    let (mut attempt, mut lifted) = ((**right).clone(), Vec::new());
    lift_predicates(&mut attempt, &outer_slots, &mut lifted);
    // The terms on the left alone say which rows reach the subquery, and it must not fail for the others.
    let right_slots = tree::output_slots(right);
    let (mut guards, mut tests) = (Vec::new(), on.clone().into_conjuncts());
    guards
        .extend(tests.extract_if(.., |term| !tree::reads_any(term, &right_slots) && never_null(term, &SlotSet::new())));
    if tree::all_reads(&mut attempt).is_disjoint(&outer_slots) && (guards.is_empty() || !lifted.iter().any(can_fail)) {
        **right = attempt;
        *on = Expr::all([guards, lifted.into_iter().map(is_true).collect(), tests].concat());
    } else {
        *plan = join_by_domain(*kind, tree::take(left), tree::take(right), (guards, tests), outer, slots)?;
    }
    Ok(())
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
            lift_predicates(input, outer, lifted);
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
    left: Plan,
    right: Plan,
    (guards, tests): (Vec<Expr>, Vec<Expr>),
    mut outer: Vec<(Slot, Type)>,
    slots: &mut Slots,
) -> Result<Plan> {
    // `1.0` and `1.00` are equal, yet the subquery may tell them apart: their spellings join the domain.
    let spellings: Vec<_> = (outer.iter().filter(|&&(_, ty)| !equal_means_identical(ty)))
        .map(|&(slot, ty)| {
            let kind = ExprKind::Cast { input: Box::new(Expr::slot(slot, ty)), explicit: true };
            (slots.copy(slot), Expr { kind, ty: Type::Text })
        })
        .collect();
    outer.extend(spellings.iter().map(|(slot, _)| (*slot, Type::Text)));
    let left = left.map(spellings);

    let (left_id, domain_id) = (slots.fresh_cte(), slots.fresh_cte());
    let left_columns = tree::output(&left);
    let (left_again, copies) = shared_scan(left_id, &left_columns, slots);
    let names: HashMap<_, _> = left_columns.iter().map(|&(slot, _)| slot).zip(copies).collect();
    let mut reached = Expr::all(guards.iter().filter(|guard| !guard.is_volatile()).cloned().collect());
    tree::rename(&mut reached, &names);
    let copies: Vec<_> = outer.iter().map(|(slot, _)| names[slot]).collect();
    let values: Vec<_> = outer.iter().map(|&(slot, ty)| (slots.copy(slot), ty)).collect();
    let domain = distinct(left_again.filter(reached), &copies, &values);

    let (right, bound) = Domain::new(domain_id, &outer, values, slots).bind(right)?;
    let keys = outer.iter().zip(bound).map(|(&(slot, ty), bound)| same(Expr::slot(slot, ty), Expr::slot(bound, ty)));
    // The scan keeps the left's own slots, which the plan above reads; the body is out of its sight.
    let columns = left_columns.into_iter().map(|(slot, ty)| (slot, slot, ty)).collect();
    let joined =
        Plan::CteScan { id: left_id, columns }.join(kind, right, Expr::all(keys.chain(guards).chain(tests).collect()));
    let with_domain = Plan::With { id: domain_id, body: Box::new(domain), input: Box::new(joined) };
    Ok(Plan::With { id: left_id, body: Box::new(left), input: Box::new(with_domain) })
}
