//! Lowers an aggregation, in two levels if that spares it a set of distinct values for each group.

use std::sync::Arc;

use fulmar_binder::AggregateCall;
use fulmar_functions::{Aggregate, Expr, Optimization, Slot};
use fulmar_planner::{Node, Op, Scan, SlotSet, only_where};
use fulmar_types::{Result, Type, key};

use super::flow::{Flow, Key, Layout, UNNAMED};
use super::{Lowering, also, metadata};
use crate::run::Counters;
use crate::step::aggregate::{Call, Inputs, SortedKey, Spec, step};

/// Fewer groups than this go on in one thread, and are not worth finishing early.
const MANY_GROUPS: f64 = 1024.0;

impl Lowering<'_> {
    pub(super) fn aggregate(
        &mut self,
        node: &Node,
        input: &Node,
        keys: &[(Slot, Expr)],
        calls: &[(Slot, AggregateCall)],
    ) -> Result<Flow> {
        let read = calls.iter().flat_map(|(_, call)| call_inputs(call).chain(&call.filter));
        let needed = also(&SlotSet::new(), keys.iter().map(|(_, key)| key).chain(read));
        let counters = self.run.counters(node);
        let (mut flow, known) = match &input.op {
            Op::Scan(scan) if keys.is_empty() && self.run.context.uses(Optimization::MetadataAggregates) => {
                let mut known = Vec::new();
                let flow = self.scan_some(input, scan, &needed, |parts| {
                    known = metadata::answer_tablets(scan, calls, &mut parts.tablets, &counters.groups)?;
                    Ok(())
                });
                (self.counted(input, flow?), known)
            }
            _ => (self.lower(input, &needed)?, Vec::new()),
        };

        let distinct = only_distinct_argument(calls);
        let grouped: Vec<_> = keys.iter().map(|(_, key)| key).chain(distinct).collect();
        let key_columns: Vec<Key> = grouped.iter().map(|key| flow.key(key)).collect::<Result<_>>()?;
        let (layout, calls) = self.calls(&mut flow, keys, &key_columns, calls)?;
        let mut spec = Spec {
            keys: key_columns.iter().map(|key| key.data_type()).collect(),
            calls,
            yields_states: false,
            uses_codes: self.run.context.uses(Optimization::CodedGroups),
            sorted: if node.rows < MANY_GROUPS { None } else { self.sorted_key(input, &grouped)? },
        };
        flow.then(crate::step::each(move |mut chunk| {
            let arrays: Vec<_> = key_columns.iter().map(|key| key.coded(&chunk)).collect::<Result<_>>()?;
            chunk.columns.splice(0..0, arrays);
            Ok(chunk)
        }));
        if distinct.is_some() {
            spec = self.group_by_distinct(&mut flow, spec, &counters)?;
        }
        flow.then(step(spec, known, flow.partitions, self.run, &counters));
        flow.layout = layout;
        if flow.partitions == 1 || node.rows >= MANY_GROUPS {
            return Ok(flow);
        }
        let named = flow.layout.iter().map(|&(slot, _)| slot).filter(|&slot| slot != UNNAMED).collect();
        let carried = flow.positions_of(&named);
        let (groups, layout) = flow.into_gathered(carried);
        Ok(Flow::from_plans(vec![groups], layout, self.run))
    }

    /// The step's output, and its calls. `key_columns` will be put in front of the flow's columns.
    fn calls(
        &mut self,
        flow: &mut Flow,
        keys: &[(Slot, Expr)],
        key_columns: &[Key],
        calls: &[(Slot, AggregateCall)],
    ) -> Result<(Layout, Vec<Call>)> {
        let (mut layout, mut specs, mut results) = (Layout::new(), Vec::new(), Layout::new());
        let shifted = |position| key_columns.len() + position;
        for (&(slot, _), key) in keys.iter().zip(key_columns) {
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
            let mut column = |expr: &Expr| self.shared_column(flow, expr.clone(), &mut computed).map(shifted);
            let filter = call.filter.as_ref().map(&mut column).transpose()?;
            let columns = match key_columns.len() > keys.len() && call.distinct {
                true => vec![keys.len()],
                false => {
                    call_inputs(call).map(|arg| column(&guarded(arg, call.filter.as_ref()))).collect::<Result<_>>()?
                }
            };
            specs.push(Call {
                function: call.function,
                arg_types: call.args.iter().map(|arg| arg.ty).collect(),
                distinct: call.distinct,
                order: call.order.iter().map(|key| (key.expr.ty, key.descending, key.nulls_first)).collect(),
                inputs: Inputs::Rows { columns, filter },
            });
            results.push((*slot, call.ty));
        }
        layout.extend(results);
        Ok((layout, specs))
    }

    /// Adds a first level, whose last key is the argument of the DISTINCT calls, and gives the second.
    fn group_by_distinct(&self, flow: &mut Flow, mut first: Spec, counters: &Arc<Counters>) -> Result<Spec> {
        let (mut calls, mut next) = (first.calls.clone(), first.keys.len());
        for call in &mut calls {
            if !std::mem::take(&mut call.distinct) {
                let states = next..next + call.accumulator()?.state_types().len();
                (next, call.inputs) = (states.end, Inputs::States(states.collect()));
            }
        }
        let keys = first.keys[..first.keys.len() - 1].to_vec();
        let second = Spec { keys, calls, yields_states: false, uses_codes: first.uses_codes, sorted: None };
        first.calls.retain(|call| !call.distinct);
        flow.then(step(Spec { yields_states: true, ..first }, Vec::new(), flow.partitions, self.run, counters));
        Ok(second)
    }

    /// If the rows come straight from a scan whose first sort column is among the keys.
    fn sorted_key(&self, input: &Node, keys: &[&Expr]) -> Result<Option<SortedKey>> {
        let Some(scan) = scan_under(input).filter(|_| self.run.context.uses(Optimization::SortedGroups)) else {
            return Ok(None);
        };
        let column = scan.columns.iter().find(|(_, position)| scan.table.sort_by.first() == Some(position));
        let key = column.and_then(|&(slot, at)| Some((keys.iter().position(|key| key.as_slot() == Some(slot))?, at)));
        let Some((key, position)) = key.filter(|_| !scan.table.is_aggregate()) else { return Ok(None) };
        Ok(SortedKey::new(key, position, &self.view.scan(scan.table.id, &scan.tests)?))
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

/// Through the steps that keep each chunk together and in order.
fn scan_under(node: &Node) -> Option<&Scan> {
    match &node.op {
        Op::Scan(scan) => Some(scan),
        Op::Filter { input, .. } | Op::Map { input, .. } => scan_under(input),
        _ => None,
    }
}

/// The one argument of all DISTINCT calls, if grouping by it first changes no call's result.
fn only_distinct_argument(calls: &[(Slot, AggregateCall)]) -> Option<&Expr> {
    let argument = calls.iter().find(|(_, call)| call.distinct)?.1.args.first()?;
    let suits = |call: &AggregateCall| match call.distinct {
        true => {
            matches!(call.function, Aggregate::Count | Aggregate::Sum | Aggregate::Avg)
                && (&call.args[..], &call.filter) == (std::slice::from_ref(argument), &None)
                && call.order.is_empty()
        }
        false => {
            matches!(call.function, Aggregate::Count | Aggregate::CountRows | Aggregate::Min | Aggregate::Max)
                || (matches!(call.function, Aggregate::Sum | Aggregate::Avg) && !call.ty.is_float())
        }
    };
    let is_plain = key::comparable_type(argument.ty).is_none() && !argument.is_volatile();
    (is_plain && calls.iter().all(|(_, call)| suits(call))).then_some(argument)
}

fn call_inputs(call: &AggregateCall) -> impl Iterator<Item = &Expr> {
    call.args.iter().chain(call.order.iter().map(|key| &key.expr))
}

fn any_value(position: usize, ty: Type) -> Call {
    let (arg_types, inputs) = (vec![ty], Inputs::Rows { columns: vec![position], filter: None });
    Call { function: Aggregate::AnyValue, arg_types, distinct: false, order: Vec::new(), inputs }
}

/// An argument must raise no error for a row that the call's FILTER leaves out.
pub fn guarded(arg: &Expr, filter: Option<&Expr>) -> Expr {
    only_where(filter.cloned().unwrap_or(Expr::boolean(true)), arg)
}
