//! What can be proved about a plan from its shape and its tables' constraints.

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::{Aggregate, Expr, ExprKind};
use fulmar_state::UniqueKey;
use fulmar_types::{Type, Value};

use crate::{SlotSet, tree};

/// Whether equal values of `ty` are alike in every way. `1.0` and `1.00` are not, nor `1 day` and `24 hours`.
pub fn equal_means_identical(ty: Type) -> bool {
    !ty.has_unlike_equals()
}

pub fn non_null_slots(plan: &Plan) -> SlotSet {
    match plan {
        Plan::Scan { table, columns } => {
            // Past the columns is the row id.
            let never_null = |at: usize| table.columns.get(at).is_none_or(|column| column.not_null);
            columns.iter().filter(|&&(_, at)| never_null(at)).map(|&(slot, _)| slot).collect()
        }
        Plan::Filter { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Limit { input, .. }
        | Plan::With { input, .. }
        | Plan::Expand { input, .. }
        | Plan::Window { input, .. } => non_null_slots(input),
        Plan::Map { input, exprs } => {
            let mut known = non_null_slots(input);
            let added: Vec<_> = exprs.iter().filter(|(_, expr)| never_null(expr, &known)).collect();
            known.extend(added.into_iter().map(|(slot, _)| slot));
            known
        }
        Plan::Aggregate { input, keys, .. } => {
            let known = non_null_slots(input);
            keys.iter().filter(|(_, key)| never_null(key, &known)).map(|(slot, _)| *slot).collect()
        }
        Plan::Join { kind: JoinKind::Inner, left, right, .. } => &non_null_slots(left) | &non_null_slots(right),
        Plan::Join { kind: JoinKind::Full, .. } | Plan::Values { .. } | Plan::CteScan { .. } => SlotSet::new(),
        Plan::SetOp { .. } | Plan::Recursive { .. } => SlotSet::new(),
        Plan::Join { left, .. } => non_null_slots(left),
    }
}

pub fn never_null(expr: &Expr, known: &SlotSet) -> bool {
    match &expr.kind {
        ExprKind::Slot(slot) => known.contains(slot),
        ExprKind::Literal(literal) => !literal.0.is_null(),
        ExprKind::Same(..) | ExprKind::IsNull(_) => true,
        ExprKind::Coalesce(list) => list.iter().any(|expr| never_null(expr, known)),
        ExprKind::Case { branches, otherwise } => {
            branches.iter().map(|(_, then)| then).chain([&**otherwise]).all(|result| never_null(result, known))
        }
        ExprKind::Param(_) | ExprKind::Call(..) => false,
        _ => expr.children().into_iter().all(|child| never_null(child, known)),
    }
}

/// Whether `predicate` drops every row in which all of `slots` are null.
pub fn rejects_nulls(predicate: &Expr, slots: &SlotSet) -> bool {
    match &predicate.kind {
        ExprKind::And(terms) => terms.iter().any(|term| rejects_nulls(term, slots)),
        ExprKind::Or(terms) => terms.iter().all(|term| rejects_nulls(term, slots)),
        ExprKind::Not(inner) if let ExprKind::IsNull(input) = &inner.kind => null_with(input, slots),
        _ => null_with(predicate, slots),
    }
}

fn null_with(expr: &Expr, slots: &SlotSet) -> bool {
    match &expr.kind {
        ExprKind::Slot(slot) => slots.contains(slot),
        ExprKind::Cast { input, .. } | ExprKind::Not(input) | ExprKind::InList(input, _) => null_with(input, slots),
        ExprKind::Compare(_, left, right) => null_with(left, slots) || null_with(right, slots),
        ExprKind::Call(function, args) => function.strict && args.iter().any(|arg| null_with(arg, slots)),
        _ => false,
    }
}

pub fn has_exactly_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Values { rows, .. } => rows.len() == 1,
        Plan::Aggregate { keys, .. } => keys.is_empty(),
        Plan::Map { input, .. } | Plan::Sort { input, .. } | Plan::With { input, .. } => has_exactly_one_row(input),
        _ => false,
    }
}

/// Whether no two rows agree on all of `slots`. With no slots: whether there is at most one row.
pub fn is_unique_on(plan: &Plan, slots: &SlotSet) -> bool {
    match plan {
        Plan::Scan { table, columns } => {
            let is_among = |at: &usize| columns.iter().any(|(slot, column)| column == at && slots.contains(slot));
            // Callers take nulls to agree, as grouping does.
            let binds_every_row =
                |key: &&UniqueKey| !key.nulls_distinct || key.columns.iter().all(|&at| table.columns[at].not_null);
            is_among(&table.row_id_position())
                || table.keys.iter().filter(binds_every_row).any(|key| key.columns.iter().all(is_among))
        }
        Plan::Values { rows, .. } => rows.len() <= 1,
        Plan::Aggregate { keys, .. } => keys.iter().all(|(slot, _)| slots.contains(slot)),
        Plan::Limit { count: Some(count), .. } if matches!(count.as_literal(), Some(Value::Int(..=1))) => true,
        Plan::Filter { input, .. }
        | Plan::Map { input, .. }
        | Plan::Window { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Limit { input, .. }
        | Plan::With { input, .. }
        | Plan::Join {
            kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) | JoinKind::Single,
            left: input,
            ..
        } => is_unique_on(input, slots),
        Plan::Join { .. } | Plan::Expand { .. } | Plan::CteScan { .. } => false,
        Plan::SetOp { .. } | Plan::Recursive { .. } => false,
    }
}

/// Whether `on` lets at most one row of `right` match any row on the other side.
pub fn matches_at_most_once(right: &Plan, on: &Expr) -> bool {
    let own = tree::output_slots(right);
    let mut pinned = SlotSet::new();
    for term in on.clone().into_conjuncts() {
        if let Some((a, b, _)) = super::predicate::as_equality(&term) {
            for (side, other) in [(a, b), (b, a)] {
                pinned.extend(side.as_slot().filter(|_| !tree::reads_any(other, &own) && !other.is_volatile()));
            }
        }
    }
    is_unique_on(right, &pinned)
}

/// The value of an aggregate over no rows, where that is not null.
pub fn value_of_no_rows(function: Aggregate) -> Option<Value> {
    matches!(function, Aggregate::Count | Aggregate::CountRows).then_some(Value::Int(0))
}
