//! Lowers an aggregation, in two phases if its input is parallel.

use std::sync::Arc;

use fulmar_binder::AggregateCall;
use fulmar_functions::{Aggregate, Expr, Slot};
use fulmar_planner::{Node, SlotSet, only_where};
use fulmar_types::{Result, Type, key};

use super::flow::{Flow, Key, Layout, UNNAMED, column, exchange};
use super::{Lowering, also};
use crate::pipeline::{Source, partition_count};
use crate::step::aggregate::{Call, Phase, Spec, step};

/// Fewer partial groups than this are merged by one thread.
const PARALLEL_GROUPS: f64 = 4096.0;

impl Lowering<'_> {
    pub(super) fn aggregate(
        &mut self,
        input: &Node,
        keys: &[(Slot, Expr)],
        calls: &[(Slot, AggregateCall)],
        groups: f64,
    ) -> Result<Flow> {
        let read = calls.iter().flat_map(|(_, call)| call_inputs(call).chain(&call.filter));
        let mut flow = self.lower(input, &also(&SlotSet::new(), keys.iter().map(|(_, key)| key).chain(read)))?;
        let key_columns: Vec<Key> = keys.iter().map(|(_, key)| flow.key(key)).collect::<Result<_>>()?;

        let (mut layout, mut specs, mut results) = (Layout::new(), Vec::new(), Layout::new());
        let shifted = |position| keys.len() + position;
        for (&(slot, _), key) in keys.iter().zip(&key_columns) {
            // A key's comparable form may have lost its spelling, so the group keeps one original.
            let altered = key::comparable_type(key.ty).is_some();
            layout.push((if altered { UNNAMED } else { slot }, key.ty));
            if altered {
                specs.push(any_value(shifted(key.position), key.ty));
                results.push((slot, key.ty));
            }
        }
        let mut computed = Vec::new();
        for (slot, call) in calls {
            let mut column = |expr: &Expr| self.shared_column(&mut flow, expr.clone(), &mut computed).map(shifted);
            specs.push(Call {
                function: call.function,
                arg_types: call.args.iter().map(|arg| arg.ty).collect(),
                distinct: call.distinct,
                order: call.order.iter().map(|key| (key.expr.ty, key.descending, key.nulls_first)).collect(),
                filter: call.filter.as_ref().map(&mut column).transpose()?,
                inputs: call_inputs(call)
                    .map(|arg| column(&guarded(arg, call.filter.as_ref())))
                    .collect::<Result<_>>()?,
            });
            results.push((*slot, call.ty));
        }
        layout.extend(results);

        let spec = Arc::new(Spec { keys: key_columns.iter().map(|key| key.data_type()).collect(), calls: specs });
        flow.then(crate::step::each(move |mut chunk| {
            let arrays: Vec<_> = key_columns.iter().map(|key| key.coded(&chunk)).collect::<Result<_>>()?;
            chunk.columns.splice(0..0, arrays);
            Ok(chunk)
        }));
        if flow.partitions == 1 {
            flow.then(step(spec, Phase::Whole, self.run.clone()));
            flow.layout = layout;
            return Ok(flow);
        }
        flow.then(step(spec.clone(), Phase::Partial, self.run.clone()));
        let spread_by = if groups < PARALLEL_GROUPS { 0 } else { keys.len() };
        let states = exchange(flow.into_raw_plan(spec.partial_types()?), (0..spread_by).map(column).collect())?;
        let partitions = partition_count(&states);
        let mut flow = Flow::new(Source::Plans(vec![states]), partitions, layout, self.run);
        flow.then(step(spec, Phase::Final, self.run.clone()));
        Ok(flow)
    }

    /// A column for `expr` that reuses the arguments `computed` before it.
    fn shared_column(&mut self, flow: &mut Flow, mut expr: Expr, computed: &mut Vec<(Expr, Slot)>) -> Result<usize> {
        let original = expr.clone();
        expr.replace(&mut |part| {
            computed.iter().find(|(known, _)| known == part).map(|(_, slot)| Expr::slot(*slot, part.ty))
        });
        if expr.as_slot().is_some() || expr.is_volatile() {
            return flow.column(&expr);
        }
        let slot = self.fresh_slot();
        computed.push((original, slot));
        flow.define(slot, &expr)
    }
}

fn call_inputs(call: &AggregateCall) -> impl Iterator<Item = &Expr> {
    call.args.iter().chain(call.order.iter().map(|key| &key.expr))
}

fn any_value(position: usize, ty: Type) -> Call {
    let (arg_types, inputs) = (vec![ty], vec![position]);
    Call { function: Aggregate::AnyValue, arg_types, distinct: false, order: Vec::new(), inputs, filter: None }
}

/// An argument must raise no error for a row that the call's FILTER leaves out.
pub fn guarded(arg: &Expr, filter: Option<&Expr>) -> Expr {
    only_where(filter.cloned().unwrap_or(Expr::boolean(true)), arg)
}
