//! Leaves UNION ALL as the only set operation.

use fulmar_binder::{JoinKind, Plan, SetOp};
use fulmar_functions::{Expr, Slot};
use fulmar_types::Type;

use super::build::{distinct, row_numbers, same};
use crate::{Slots, tree};

pub fn expand(plan: &mut Plan, slots: &mut Slots) {
    plan.inputs_mut().into_iter().for_each(|input| expand(input, slots));
    let Plan::SetOp { op, all, inputs, columns } = plan else { return };
    let kind = match op {
        SetOp::Union if *all => return,
        SetOp::Union => {
            let copies: Vec<_> = columns.iter().map(|&(slot, _)| slots.copy(slot)).collect();
            let output = columns.clone();
            columns.iter_mut().zip(&copies).for_each(|((slot, _), copy)| *slot = *copy);
            *all = true;
            *plan = distinct_rows(tree::take(plan), &copies, &output);
            return;
        }
        SetOp::Intersect => JoinKind::Semi,
        SetOp::Except => JoinKind::Anti,
    };
    let [(left, left_slots), (right, right_slots)] = inputs.as_mut_slice() else { return };
    let read = |from: &[Slot]| from.iter().zip(&*columns).map(|(&slot, &(_, ty))| Expr::slot(slot, ty)).collect();
    let (mut left_key, mut right_key): (Vec<_>, Vec<_>) = (read(left_slots), read(right_slots));
    let (mut left, mut right) = (tree::take(left), tree::take(right));
    if *all {
        // Numbering the copies of a row makes them distinct, so the nth on one side meets the nth on the other.
        for (side, key) in [(&mut left, &mut left_key), (&mut right, &mut right_key)] {
            let copy = slots.fresh("copy");
            *side = row_numbers(tree::take(side), key.clone(), Vec::new(), copy);
            key.push(Expr::slot(copy, Type::Int8));
        }
    }
    let on = left_key.iter().cloned().zip(right_key).map(|(a, b)| same(a, b)).collect();
    let joined = left.join(kind, right, Expr::all(on));
    *plan = if *all {
        joined.map(columns.iter().map(|&(slot, _)| slot).zip(left_key).collect())
    } else {
        distinct_rows(joined, left_slots, columns)
    };
}

fn distinct_rows(input: Plan, from: &[Slot], columns: &[(Slot, Type)]) -> Plan {
    if columns.is_empty() { super::build::first_row(input) } else { distinct(input, from, columns) }
}
