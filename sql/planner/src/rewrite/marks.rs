//! Spells three-valued `IN` and `ANY` with joins that only say whether a match exists.
//!
//! The answer is true if some row matches, else null if some row's comparison is null, else false.

use fulmar_binder::{JoinKind, Plan};
use fulmar_functions::{Expr, ExprKind};
use fulmar_types::{Type, Value};

use super::build::shared_scan;
use super::facts::{never_null, non_null_slots};
use super::predicate::{as_equality, is_true};
use crate::{Slots, tree};

pub fn make_two_valued(plan: &mut Plan, slots: &mut Slots) {
    plan.inputs_mut().into_iter().for_each(|input| make_two_valued(input, slots));
    let Plan::Join { kind: JoinKind::Mark(mark), left, right, on } = plan else { return };
    let known = &non_null_slots(left) | &non_null_slots(right);
    let (certain, nullable): (Vec<_>, Vec<_>) =
        on.clone().into_conjuncts().into_iter().partition(|term| never_null(term, &known));
    if nullable.is_empty() {
        return;
    }

    let (id, body) = (slots.fresh_cte(), tree::take(right));
    let columns = body.output();
    let body_slots = tree::output_slots(&body);
    let mut joined = tree::take(left);
    let mut exists = |test: Expr| {
        let (scan, copies) = shared_scan(id, &columns, slots);
        let names = columns.iter().map(|&(slot, _)| slot).zip(copies).collect();
        let mut on = is_true(Expr::all(certain.iter().cloned().chain([test]).collect()));
        tree::rename(&mut on, &names);
        let found = slots.fresh("exists");
        joined = tree::take(&mut joined).join(JoinKind::Mark(found), scan, on);
        Expr::slot(found, Type::Bool)
    };

    let test = Expr::all(nullable.clone());
    let matched = exists(test.clone());
    let unknown = match nullable.iter().map(as_equality).collect::<Option<Vec<_>>>() {
        // Equalities are null only where an operand is, so the pairs without a null need not be tried.
        Some(equalities) => {
            let operands = equalities.iter().flat_map(|&(a, b, _)| [a, b]).filter(|side| !never_null(side, &known));
            let (inner, outer): (Vec<_>, Vec<_>) = operands.partition(|side| tree::reads_any(side, &body_slots));
            let either = [inner, outer].into_iter().filter(|side| !side.is_empty()).map(|side| {
                let has_null = Expr::any(side.into_iter().cloned().map(Expr::null_test).collect());
                // In a row, another field may differ, which settles it.
                exists(if equalities.len() == 1 {
                    has_null
                } else {
                    Expr::all(vec![has_null, Expr::null_test(test.clone())])
                })
            });
            Expr::any(either.collect())
        }
        None => exists(Expr::null_test(test)),
    };
    let answer = Expr::predicate(ExprKind::Case {
        branches: vec![(matched, Expr::boolean(true)), (unknown, Expr::literal(Value::Null, Type::Bool))],
        otherwise: Box::new(Expr::boolean(false)),
    });
    *plan = Plan::With { id, body: Box::new(body), input: Box::new(joined.map(vec![(*mark, answer)])) };
}
