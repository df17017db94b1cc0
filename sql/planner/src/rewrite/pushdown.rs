//! Moves each predicate as close to the scans as its meaning allows, and simplifies the joins that it passes.
//!
//! A slot that belongs to an enclosing query counts as a constant, so this also works on correlated plans.

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::{Expr, ExprKind, Slot, as_test, can_fail};
use fulmar_types::Value;

use super::facts::{self, equal_means_identical};
use super::predicate::{as_join_key, conjuncts, is_late, is_true, stays_above_joins};
use crate::{SlotSet, tree};

/// Substituting a definition into a predicate evaluates it twice and, repeated, can grow it exponentially.
const MAX_SUBSTITUTED_NODES: usize = 24;

pub fn push_down(plan: Plan) -> Plan {
    push(plan, Vec::new())
}

fn push(mut plan: Plan, mut terms: Vec<Expr>) -> Plan {
    // Tools ask for a query's columns with `WHERE 1 = 0` or `LIMIT 0`, and nothing under those need run.
    let is_zero = |count: &Expr| count.as_literal() == Some(&Value::Int(0));
    if terms.iter().any(|term| matches!(term.as_literal(), Some(Value::Null | Value::Bool(false))))
        || matches!(&plan, Plan::Limit { count: Some(count), .. } if is_zero(count))
    {
        return Plan::Values { columns: plan.output(), rows: Vec::new() };
    }
    let below = match &mut plan {
        Plan::Filter { input, predicate } => {
            let own = conjuncts(std::mem::replace(predicate, Expr::boolean(true)));
            let (mut stay, mut own): (Vec<_>, Vec<_>) = own.into_iter().partition(Expr::is_volatile);
            if stay.is_empty() {
                own.append(&mut terms);
            }
            stay.append(&mut terms);
            return push(tree::take(input), own).filter(Expr::all(stay));
        }
        Plan::Join { kind, left, right, on } => {
            let on = std::mem::replace(on, Expr::boolean(true));
            return push_join(*kind, tree::take(left), tree::take(right), on, terms);
        }
        Plan::SetOp { inputs, columns, .. } => {
            for (input, sources) in inputs {
                let names = columns.iter().map(|&(slot, _)| slot).zip(sources.iter().copied()).collect();
                let mut terms = terms.clone();
                terms.iter_mut().for_each(|term| tree::rename(term, &names));
                *input = push(tree::take(input), terms);
            }
            return plan;
        }
        Plan::With { body, input, .. } => {
            **body = push_down(tree::take(body));
            **input = push(tree::take(input), terms);
            return plan;
        }
        Plan::Recursive { inputs, .. } => {
            inputs.iter_mut().for_each(|(input, _)| *input = push_down(tree::take(input)));
            return plan.filter(Expr::all(terms));
        }
        Plan::Sort { .. } => std::mem::take(&mut terms),
        Plan::Map { exprs, .. } => take_substituted(&mut terms, exprs, |_| true),
        Plan::Expand { calls, ordinality, .. } => {
            let own = calls.iter().flat_map(|call| &call.outputs).map(|&(slot, _)| slot).chain(*ordinality).collect();
            take_if(&mut terms, |term| !tree::reads_any(term, &own))
        }
        Plan::Aggregate { keys, calls, .. } if !keys.is_empty() => {
            let inexact = keys.iter().filter(|(_, key)| !equal_means_identical(key.ty)).map(|(slot, _)| *slot);
            let blocked: SlotSet = calls.iter().map(|(slot, _)| *slot).chain(inexact).collect();
            take_substituted(&mut terms, keys, |term| !tree::reads_any(term, &blocked) && !can_fail(term))
        }
        Plan::Window { partition, .. } => {
            let keys = partition.iter().filter(|key| equal_means_identical(key.ty)).filter_map(Expr::as_slot).collect();
            take_if(&mut terms, |term| tree::reads_only(term, &keys) && !can_fail(term))
        }
        _ => Vec::new(),
    };
    if let Some(input) = plan.inputs_mut().pop() {
        *input = push(tree::take(input), below);
    }
    plan.filter(Expr::all(terms))
}

fn take_if(terms: &mut Vec<Expr>, test: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    terms.extract_if(.., |term| test(term)).collect()
}

/// Takes the `movable` terms that can be put in terms of what `definitions` read.
fn take_substituted(terms: &mut Vec<Expr>, definitions: &[(Slot, Expr)], movable: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    let definition = |slot| definitions.iter().find(|(defined, _)| *defined == slot).map(|(_, expr)| expr);
    let size = |expr: &Expr| {
        let mut nodes = 0;
        expr.walk(&mut |_| nodes += 1);
        nodes
    };
    let mut taken = take_if(terms, |term| {
        let (mut added, mut volatile) = (0, false);
        term.walk(&mut |expr| {
            if let Some(defined) = expr.as_slot().and_then(definition) {
                added += size(defined) - 1;
                volatile |= defined.is_volatile();
            }
        });
        movable(term) && !volatile && added <= MAX_SUBSTITUTED_NODES
    });
    for term in &mut taken {
        term.replace(&mut |expr| definition(expr.as_slot()?).cloned());
    }
    taken.into_iter().flat_map(conjuncts).collect()
}

fn push_join(mut kind: JoinKind, mut left: Plan, mut right: Plan, mut on: Expr, mut terms: Vec<Expr>) -> Plan {
    let (mut left_slots, mut right_slots) = (tree::output_slots(&left), tree::output_slots(&right));
    let without = |slots: &SlotSet, term: &Expr| !tree::reads_any(term, slots) && !stays_above_joins(term);
    if let JoinKind::Mark(mark) = kind {
        let mut known = facts::non_null_slots(&left);
        known.extend(facts::non_null_slots(&right));
        let two_valued = facts::never_null(&on, &known);
        let Some(wanted) = take_mark_test(&mut terms, mark, two_valued) else {
            let to_left = take_if(&mut terms, |term| !term.slots().contains(&mark) && !can_fail(term));
            let mut to_right = Vec::new();
            // Only where no row's test is null may the rows that fail it go unseen.
            if two_valued {
                let mut rest = conjuncts(on);
                to_right = take_if(&mut rest, |term| without(&left_slots, term));
                on = Expr::all(rest.into_iter().map(is_true).collect());
            }
            return push(left, to_left).join(kind, push(right, to_right), on).filter(Expr::all(terms));
        };
        let above = take_if(&mut terms, |term| term.slots().contains(&mark));
        let joined = push_join(if wanted { JoinKind::Semi } else { JoinKind::Anti }, left, right, on, terms);
        return joined.map(vec![(mark, Expr::boolean(wanted))]).filter(Expr::all(above));
    }

    let mut on = conjuncts(on);
    let rejects = |slots: &SlotSet| terms.iter().any(|term| facts::rejects_nulls(term, slots));
    if kind == JoinKind::Single && facts::matches_at_most_once(&right, &Expr::all(on.clone())) {
        kind = JoinKind::Left;
    }
    if kind == JoinKind::Full && (rejects(&left_slots) || rejects(&right_slots)) {
        if !rejects(&left_slots) {
            std::mem::swap(&mut left, &mut right);
            std::mem::swap(&mut left_slots, &mut right_slots);
        }
        kind = JoinKind::Left;
    }
    if kind == JoinKind::Left && (rejects(&right_slots) || on.is_empty() && facts::has_exactly_one_row(&right)) {
        kind = JoinKind::Inner;
    }

    let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
    if kind == JoinKind::Inner {
        on.append(&mut terms);
        terms = take_if(&mut on, is_late);
    }
    if kind != JoinKind::Full {
        to_left = take_if(&mut terms, |term| without(&right_slots, term));
        if matches!(kind, JoinKind::Inner | JoinKind::Semi) {
            to_left.extend(take_if(&mut on, |term| without(&right_slots, term)));
        }
        to_right = take_if(&mut on, |term| without(&left_slots, term));
        make_inner(&mut right, &on);
    }
    match kind {
        JoinKind::Inner | JoinKind::Semi => make_inner(&mut left, &on),
        JoinKind::Left => to_right.extend(implied_by_keys(&to_left, &on, &left_slots)),
        _ => {}
    }
    let (left, right) = (push(left, to_left), push(right, to_right));
    let joined = match kind {
        JoinKind::Inner if left.is_unit() => right.filter(Expr::all(on)),
        JoinKind::Inner if right.is_unit() => left.filter(Expr::all(on)),
        _ => left.join(kind, right, Expr::all(on)),
    };
    joined.filter(Expr::all(terms))
}

/// Turns to inner joins the left joins at the top of `plan` whose unmatched rows `on` would drop.
fn make_inner(plan: &mut Plan, on: &[Expr]) {
    let Plan::Join { kind: kind @ (JoinKind::Inner | JoinKind::Left), left, right, .. } = plan else { return };
    if *kind == JoinKind::Left {
        let slots = tree::output_slots(right);
        if on.iter().any(|term| facts::rejects_nulls(term, &slots)) {
            *kind = JoinKind::Inner;
        }
    }
    make_inner(left, on);
    if *kind == JoinKind::Inner {
        make_inner(right, on);
    }
}

/// The tests of a left key, restated on the right key that must equal it.
fn implied_by_keys(tests: &[Expr], on: &[Expr], left_slots: &SlotSet) -> Vec<Expr> {
    let mut implied = Vec::new();
    for (left, right, _) in on.iter().filter_map(|term| as_join_key(term, left_slots)) {
        let Some((from, to)) = left.as_slot().zip(right.as_slot()) else { continue };
        if left.ty == right.ty && equal_means_identical(left.ty) {
            let is_on_key = |test: &&Expr| !can_fail(test) && as_test(test).is_some_and(|(slot, _)| slot == from);
            for mut test in tests.iter().filter(is_on_key).cloned() {
                tree::rename(&mut test, &[(from, to)].into());
                implied.push(test);
            }
        }
    }
    implied
}

/// Takes a term that is the mark or its negation, and says which. A negated null drops the row, which an
/// anti join would keep, so that form needs a mark that is never null.
fn take_mark_test(terms: &mut Vec<Expr>, mark: Slot, never_null: bool) -> Option<bool> {
    let (at, wanted) = terms.iter().enumerate().find_map(|(at, term)| match &term.kind {
        ExprKind::Slot(slot) if *slot == mark => Some((at, true)),
        ExprKind::Not(inner) if never_null && inner.as_slot() == Some(mark) => Some((at, false)),
        _ => None,
    })?;
    terms.remove(at);
    Some(wanted)
}
