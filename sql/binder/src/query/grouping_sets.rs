//! The plan of a grouping: one aggregation, or for several sets a union of them over a shared input.

use std::collections::BTreeMap;

use fulmar_functions::{Expr, Slot};
use fulmar_types::{Error, Result, SqlState, Type, Value};

use super::group::Grouping;
use crate::binder::Binder;
use crate::{AggregateCall, Plan, SetOp};

/// A call of GROUPING: its slot, and the index of the key that each argument is.
type GroupingCall = (Slot, Vec<usize>);

/// A bit for each argument that the set leaves out, with the first the highest.
fn grouping_value(arguments: &[usize], set: &[usize]) -> Expr {
    let bits = arguments.iter().fold(0, |bits, key| bits << 1 | i64::from(!set.contains(key)));
    Expr::literal(Value::Int(bits), Type::Int4)
}

impl Binder<'_> {
    pub(super) fn aggregation(&mut self, input: Plan, grouping: Grouping) -> Result<Plan> {
        let mut calls = std::mem::take(&mut self.level.aggregates);
        let groupings = self.grouping_calls(&grouping)?;
        let Grouping { mut keys, sets } = grouping;
        if let [set] = &sets[..] {
            let values = groupings.iter().map(|(slot, arguments)| (*slot, grouping_value(arguments, set))).collect();
            return Ok(Plan::Aggregate { input: Box::new(input), keys, calls }.map(values));
        }

        // Keys are computed once, below the sets.
        let computed = keys.iter_mut().filter(|(_, key)| !key.as_slot().is_some_and(|slot| self.is_own(slot)));
        let computed: Vec<_> = computed.map(|(_, key)| key).collect();
        let computed = computed.into_iter().map(|key| self.move_to_slot("key", key)).collect();
        let body = input.map(computed);
        let mut shared = BTreeMap::new();
        let arguments = calls.iter_mut().flat_map(|(_, call)| call.exprs_mut());
        for expr in keys.iter_mut().map(|(_, key)| key).chain(arguments) {
            expr.walk(&mut |part| {
                shared.extend(part.as_slot().filter(|&slot| self.is_own(slot)).map(|slot| (slot, part.ty)))
            });
        }

        let id = self.new_cte_id();
        let inputs = sets.iter().map(|set| self.one_set(id, &shared, &keys, set, &calls, &groupings));
        let inputs = inputs.collect::<Result<_>>()?;
        keys.iter().for_each(|(slot, _)| self.info(*slot).origin = None);
        let columns = (keys.iter().map(|(slot, key)| (*slot, key.ty)))
            .chain(calls.iter().map(|(slot, call)| (*slot, call.ty)))
            .chain(groupings.iter().map(|(slot, _)| (*slot, Type::Int4)))
            .collect();
        let union = Plan::SetOp { op: SetOp::Union, all: true, inputs, columns };
        Ok(Plan::With { id, body: Box::new(body), input: Box::new(union) })
    }

    fn is_own(&self, slot: Slot) -> bool {
        self.depth_of(slot) == self.depth()
    }

    fn grouping_calls(&self, grouping: &Grouping) -> Result<Vec<GroupingCall>> {
        let message = "arguments to GROUPING must be grouping expressions of the associated query level";
        let calls = self.level.groupings.iter().map(|(slot, arguments)| {
            let keys = arguments.iter().map(|argument| {
                grouping
                    .index_of(&argument.expr)
                    .ok_or_else(|| Error::new(SqlState::GroupingError, message).at(argument.at))
            });
            Ok((*slot, keys.collect::<Result<_>>()?))
        });
        calls.collect()
    }

    /// One input of the union, in slots of its own.
    fn one_set(
        &mut self,
        id: u32,
        shared: &BTreeMap<Slot, Type>,
        keys: &[(Slot, Expr)],
        set: &[usize],
        calls: &[(Slot, AggregateCall)],
        groupings: &[GroupingCall],
    ) -> Result<(Plan, Vec<Slot>)> {
        let columns: Vec<_> = shared.iter().map(|(&slot, &ty)| (self.slot_like(slot, ty), slot, ty)).collect();
        let renamed = |binder: &mut Self, expr: &Expr| {
            let mut expr = binder.copy(expr)?;
            expr.replace(&mut |part| {
                let index = columns.binary_search_by_key(&part.as_slot()?, |&(_, original, _)| original).ok()?;
                Some(Expr::slot(columns[index].0, part.ty))
            });
            Ok::<_, Error>(expr)
        };
        let (mut outputs, mut own_keys, mut own_calls, mut constants) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (index, (slot, key)) in keys.iter().enumerate() {
            let slot = self.slot_like(*slot, key.ty);
            outputs.push(slot);
            if set.contains(&index) {
                own_keys.push((slot, renamed(self, key)?));
            } else {
                constants.push((slot, self.copy(&Expr::literal(Value::Null, key.ty))?));
            }
        }
        for (slot, call) in calls {
            let (slot, mut call) = (self.slot_like(*slot, call.ty), call.clone());
            for expr in call.exprs_mut() {
                *expr = renamed(self, expr)?;
            }
            outputs.push(slot);
            own_calls.push((slot, call));
        }
        for (slot, arguments) in groupings {
            let slot = self.slot_like(*slot, Type::Int4);
            outputs.push(slot);
            constants.push((slot, grouping_value(arguments, set)));
        }
        let input = Box::new(Plan::CteScan { id, columns });
        Ok((Plan::Aggregate { input, keys: own_keys, calls: own_calls }.map(constants), outputs))
    }
}
