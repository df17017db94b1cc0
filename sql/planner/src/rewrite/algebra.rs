//! Moves work from an aggregation's rows to its groups, or to those groups that a limit keeps.

use std::collections::HashMap;

use fulmar_binder::{AggregateCall, Plan};
use fulmar_functions::{Aggregate, Expr, ExprKind, Slot, function_taking, is_small_whole_number};
use fulmar_types::{Type, Value};

use super::facts::equal_means_identical;
use crate::{SlotSet, Slots, tree};

const NUMERIC: Type = Type::Numeric(None);

type Calls = Vec<(Slot, AggregateCall)>;

/// Nothing may be correlated by now.
pub fn lighten_aggregates(plan: &mut Plan, slots: &mut Slots) {
    plan.inputs_mut().into_iter().for_each(|input| lighten_aggregates(input, slots));
    let above = match plan {
        Plan::Aggregate { keys, calls, .. } => {
            [dependent_keys(keys), whole_keys(keys, slots), shifted_sums(calls, slots)].concat()
        }
        Plan::Limit { input, count: Some(_), .. } => unread_averages(input, SlotSet::new(), slots),
        _ => return,
    };
    *plan = tree::take(plan).map(above);
}

/// Takes out the keys that are functions of other keys, as in `GROUP BY url, length(url)`.
fn dependent_keys(keys: &mut Vec<(Slot, Expr)>) -> Vec<(Slot, Expr)> {
    let plain = keys.iter().filter(|(_, key)| equal_means_identical(key.ty));
    let names = plain.filter_map(|(slot, key)| Some((key.as_slot()?, *slot))).collect::<HashMap<_, _>>();
    let columns = names.keys().copied().collect::<SlotSet>();
    // With no key left, an empty input would have a group.
    let depends = |key: &Expr| {
        !columns.is_empty() && key.as_slot().is_none() && !key.is_volatile() && tree::reads_only(key, &columns)
    };
    let mut taken: Vec<_> = keys.extract_if(.., |(_, key)| depends(key)).collect();
    taken.iter_mut().for_each(|(_, key)| tree::rename(key, &names));
    taken
}

/// Groups by an integer in place of a numeric that is always one.
fn whole_keys(keys: &mut [(Slot, Expr)], slots: &mut Slots) -> Vec<(Slot, Expr)> {
    let narrowed = |(slot, key): &mut (Slot, Expr)| {
        let (ty, name) = (key.ty, slots.names()[slot.0 as usize].clone());
        *key = cast(key.clone(), Type::Int4);
        (std::mem::replace(slot, slots.fresh(&name)), cast(Expr::slot(*slot, Type::Int4), ty))
    };
    keys.iter_mut().filter(|(_, key)| is_small_whole_number(key)).map(narrowed).collect()
}

/// Takes out each `sum(x + c)` whose additions cannot overflow, for `sum(x) + c * count(x)`.
fn shifted_sums(calls: &mut Calls, slots: &mut Slots) -> Vec<(Slot, Expr)> {
    let mut taken = Vec::new();
    for (slot, call) in std::mem::take(calls) {
        let shifted = shift_of(&call).and_then(|(term, shift)| {
            let mut part = |function| shared_call(calls, function, term, &call, slots);
            let (sum, count) = (part(Aggregate::Sum)?, part(Aggregate::Count)?);
            let shift = Expr::literal(Value::Numeric(shift.into()), NUMERIC);
            Some(cast(operate("+", sum, operate("*", shift, count)?)?, call.ty))
        });
        match shifted {
            Some(expr) => taken.push((slot, expr)),
            None => calls.push((slot, call)),
        }
    }
    taken
}

/// A narrow integer, and the constant that is added to it in a type with room to spare.
fn shift_of(call: &AggregateCall) -> Option<(&Expr, i64)> {
    let [Expr { kind: ExprKind::Call(function, operands), ty }] = &call.args[..] else { return None };
    let (term, shift) = match (function.name, &operands[..]) {
        ("+", [constant, term]) | ("+", [term, constant]) if constant.as_literal().is_some() => {
            (term, constant.as_literal()?.physical_int()?)
        }
        ("-", [term, constant]) => (term, constant.as_literal()?.physical_int()?.checked_neg()?),
        _ => return None,
    };
    let ExprKind::Cast { input, .. } = &term.kind else { return None };
    let has_room = match (input.ty, ty) {
        (Type::Int2, Type::Int4) => shift.unsigned_abs() < 1 << 30,
        (Type::Int2 | Type::Int4, Type::Int8) => shift.unsigned_abs() < 1 << 62,
        _ => false,
    };
    (has_room && call.function == Aggregate::Sum && is_plain(call)).then_some((input, shift))
}

/// Takes out the exact averages that nothing under a limit reads, so that only its rows are divided.
fn unread_averages(plan: &mut Plan, mut read: SlotSet, slots: &mut Slots) -> Vec<(Slot, Expr)> {
    read.extend(plan.own_reads());
    let calls = match plan {
        Plan::Sort { input, .. } | Plan::Map { input, .. } | Plan::Filter { input, .. } => {
            return unread_averages(input, read, slots);
        }
        Plan::Aggregate { keys, calls, .. } if !keys.is_empty() => calls,
        _ => return Vec::new(),
    };
    let is_unread = |(slot, call): &mut (Slot, AggregateCall)| {
        call.function == Aggregate::Avg && call.ty == NUMERIC && is_plain(call) && !read.contains(slot)
    };
    let mut taken = Vec::new();
    for (slot, call) in calls.extract_if(.., is_unread).collect::<Vec<_>>() {
        let mut part = |function| shared_call(calls, function, &call.args[0], &call, slots);
        // The sum of no rows is null, so nothing is divided by zero.
        match part(Aggregate::Sum).zip(part(Aggregate::Count)).and_then(|(sum, count)| operate("/", sum, count)) {
            Some(expr) => taken.push((slot, expr)),
            None => calls.push((slot, call)),
        }
    }
    taken
}

/// Whether two calls may stand for it.
fn is_plain(call: &AggregateCall) -> bool {
    !call.distinct && call.order.is_empty() && !call.args.iter().chain(&call.filter).any(Expr::is_volatile)
}

/// The result, as a numeric, of a call with the filter of `like`. It is added unless it is there.
fn shared_call(
    calls: &mut Calls,
    function: Aggregate,
    argument: &Expr,
    like: &AggregateCall,
    slots: &mut Slots,
) -> Option<Expr> {
    let ty = function.result_type(&[argument.ty]).ok()?;
    let call = AggregateCall { function, args: vec![argument.clone()], ty, ..like.clone() };
    let known = calls.iter().find(|(_, own)| *own == call).map(|&(slot, _)| slot);
    let slot = known.unwrap_or_else(|| calls.push_mut((slots.fresh(function.name()), call)).0);
    Some(cast(Expr::slot(slot, ty), NUMERIC))
}

fn cast(input: Expr, ty: Type) -> Expr {
    if input.ty == ty { input } else { Expr { kind: ExprKind::Cast { input: Box::new(input), explicit: false }, ty } }
}

fn operate(operator: &str, left: Expr, right: Expr) -> Option<Expr> {
    Some(Expr { kind: ExprKind::Call(function_taking(operator, &[NUMERIC, NUMERIC])?, vec![left, right]), ty: NUMERIC })
}
