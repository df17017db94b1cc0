//! What the planner and the evaluators may assume of any plan.

use std::collections::{HashMap, HashSet};

use fulmar_functions::{Expr, ExprKind, Slot};
use fulmar_types::Type;

use crate::{Change, JoinKind, Plan, Query, Staged};

type Slots = HashMap<Slot, Type>;

#[derive(Default)]
struct Checker {
    defined: HashSet<Slot>,
    ctes: HashMap<u32, Slots>,
}

pub(super) fn check(query: &mut Query) {
    let mut checker = Checker::default();
    let yielded = checker.plan(&mut query.plan, &Slots::new());
    assert!(query.columns.iter().all(|column| yielded.get(&column.slot) == Some(&column.ty)));
    assert!(checker.defined.iter().all(|slot| (slot.0 as usize) < query.slot_names.len()));
}

pub(super) fn check_stages(staged: &mut Staged) {
    staged.result.iter_mut().for_each(check);
    for stage in &mut staged.stages {
        check(&mut stage.query);
        let Some(write) = stage.write() else { continue };
        let mut update = write.change.conflict_update().map(|update| update.query.clone());
        update.iter_mut().for_each(check);
        if !matches!(write.change, Change::Delete | Change::DeleteKeys) {
            for query in update.iter().chain([&stage.query]) {
                let new_row = query.columns.iter().take(write.table.columns.len()).map(|column| column.ty);
                assert!(new_row.eq(write.table.columns.iter().map(|column| column.ty)));
            }
        }
    }
}

fn with(outer: &Slots, more: &Slots) -> Slots {
    outer.iter().chain(more).map(|(&slot, &ty)| (slot, ty)).collect()
}

impl Checker {
    /// Gives the slots that the plan yields.
    fn plan(&mut self, plan: &mut Plan, outer: &Slots) -> Slots {
        let mut input = self.inputs(plan, outer);
        let visible = with(outer, &input);
        plan.exprs_mut().into_iter().for_each(|expr| expr.walk(&mut |part| check_expr(part, &visible)));
        let new: Vec<_> = match &*plan {
            Plan::Scan { table, columns } => columns.iter().map(|&(slot, at)| (slot, table.type_at(at))).collect(),
            Plan::Values { columns, rows } => {
                assert!(
                    rows.iter().all(|row| row.iter().map(|value| value.ty).eq(columns.iter().map(|column| column.1)))
                );
                columns.clone()
            }
            Plan::SetOp { columns, .. } | Plan::Recursive { columns, .. } => columns.clone(),
            Plan::Expand { calls, ordinality, .. } => {
                let outputs = calls.iter().flat_map(|call| call.outputs.clone());
                outputs.chain(ordinality.map(|slot| (slot, Type::Int8))).collect()
            }
            Plan::Map { exprs, .. } => exprs.iter().map(|(slot, expr)| (*slot, expr.ty)).collect(),
            Plan::Window { calls, .. } => calls.iter().map(|(slot, call)| (*slot, call.ty)).collect(),
            Plan::Aggregate { keys, calls, .. } => {
                input.clear();
                let keys = keys.iter().map(|(slot, key)| (*slot, key.ty));
                keys.chain(calls.iter().map(|(slot, call)| (*slot, call.ty))).collect()
            }
            Plan::Join { kind: JoinKind::Mark(slot), .. } => vec![(*slot, Type::Bool)],
            Plan::CteScan { id, columns } => {
                assert!(columns.iter().all(|(_, original, ty)| self.ctes[id].get(original) == Some(ty)));
                columns.iter().map(|&(slot, _, ty)| (slot, ty)).collect()
            }
            Plan::Limit { offset, count, .. } => {
                assert!(offset.iter().chain(count).all(|bound| bound.ty == Type::Int8 && bound.slots().is_empty()));
                Vec::new()
            }
            Plan::Join { .. } | Plan::Filter { .. } | Plan::Sort { .. } | Plan::With { .. } => Vec::new(),
        };
        assert!(new.iter().all(|(slot, _)| self.defined.insert(*slot)), "a slot is defined twice");
        input.extend(new);
        input
    }

    fn arms(&mut self, arms: &mut [(Plan, Vec<Slot>)], columns: &[(Slot, Type)], outer: &Slots) -> Slots {
        for (arm, slots) in arms {
            let yielded = self.plan(arm, outer);
            assert!(slots.iter().map(|slot| yielded[slot]).eq(columns.iter().map(|column| column.1)));
        }
        Slots::new()
    }

    fn inputs(&mut self, plan: &mut Plan, outer: &Slots) -> Slots {
        match plan {
            Plan::Join { left, right, kind, .. } => {
                let left = self.plan(left, outer);
                let lateral = with(outer, &left);
                with(&left, &self.plan(right, if *kind == JoinKind::Full { outer } else { &lateral }))
            }
            Plan::With { id, body, input } => {
                let body = self.plan(body, outer);
                self.ctes.insert(*id, body);
                self.plan(input, outer)
            }
            Plan::SetOp { inputs, columns, .. } => self.arms(inputs, columns, outer),
            Plan::Recursive { id, inputs, columns, .. } => {
                self.ctes.insert(*id, columns.iter().copied().collect());
                self.arms(&mut inputs[..], columns, outer)
            }
            _ => plan.inputs_mut().pop().map_or_else(Slots::new, |input| self.plan(input, outer)),
        }
    }
}

fn check_expr(expr: &Expr, visible: &Slots) {
    assert_ne!(expr.ty, Type::Unknown);
    let parts = expr.children();
    let sound = match &expr.kind {
        ExprKind::Slot(slot) => visible.get(slot) == Some(&expr.ty),
        ExprKind::Compare(..) | ExprKind::Same(..) | ExprKind::InList(..) => {
            parts.iter().all(|part| part.ty.base() == parts[0].ty.base() && !matches!(part.ty, Type::Char(_)))
        }
        ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Not(_) => parts.iter().all(|part| part.ty == Type::Bool),
        ExprKind::Coalesce(_) => parts.iter().all(|part| part.ty == expr.ty),
        ExprKind::Case { branches, otherwise } => {
            otherwise.ty == expr.ty && branches.iter().all(|(when, then)| when.ty == Type::Bool && then.ty == expr.ty)
        }
        ExprKind::Quantified(_, _, array) => array.ty.element().is_some(),
        ExprKind::Call(function, _) if expr.as_construct().is_some() || function.collects || function.spreads => true,
        ExprKind::Call(function, args) => function.arg_types(args.len()).is_some_and(|wanted| {
            args.iter()
                .zip(wanted)
                .all(|(arg, wanted)| matches!(wanted, Type::Unknown | Type::Pseudo(_)) || arg.ty.base() == wanted)
        }),
        ExprKind::Literal(_) | ExprKind::Param(_) | ExprKind::Cast { .. } | ExprKind::IsNull(_) => true,
    };
    assert!(sound, "{expr:?}");
}
