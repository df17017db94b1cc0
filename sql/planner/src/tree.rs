//! The slots that a plan yields and reads.

use std::collections::HashMap;

use fulmar_binder::Plan;
use fulmar_functions::{Expr, Slot};

use crate::SlotSet;

/// Moves the plan out, leaving a placeholder.
pub fn take(plan: &mut Plan) -> Plan {
    std::mem::replace(plan, Plan::unit())
}

pub fn output_slots(plan: &Plan) -> SlotSet {
    plan.output().into_iter().map(|(slot, _)| slot).collect()
}

pub fn reads_any(expr: &Expr, slots: &SlotSet) -> bool {
    expr.contains(&|expr| expr.as_slot().is_some_and(|slot| slots.contains(&slot)))
}

pub fn reads_only(expr: &Expr, slots: &SlotSet) -> bool {
    !expr.contains(&|expr| expr.as_slot().is_some_and(|slot| !slots.contains(&slot)))
}

pub fn rename(expr: &mut Expr, names: &HashMap<Slot, Slot>) {
    expr.replace(&mut |expr| Some(Expr::slot(*names.get(&expr.as_slot()?)?, expr.ty)));
}
