//! Lowers an aggregation, in two levels if that spares it a set of distinct values for each group.

use std::sync::Arc;

use arrow_schema::DataType;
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
    /// With `yields_states`, the flow's columns are of [`state_types`].
    pub(super) fn aggregate(
        &mut self,
        node: &Node,
        input: &Node,
        keys: &[(Slot, Expr)],
        calls: &[(Slot, AggregateCall)],
        yields_states: bool,
    ) -> Result<Flow> {
        let read = calls.iter().flat_map(|(_, call)| call_inputs(call).chain(&call.filter));
        let needed = also(&SlotSet::new(), keys.iter().map(|(_, key)| key).chain(read));
        let counters = self.run.counters(node);
        let (mut flow, known) = match &input.op {
            Op::Scan(scan)
                if keys.is_empty()
                    && self.run.context.uses(Optimization::MetadataAggregates)
                    && self.scans_plainly(input) =>
            {
                let mut known = Vec::new();
                let flow = self.scan_some(input, scan, &needed, |parts| {
                    known = metadata::answer_tablets(scan, calls, &mut parts.tablets, &counters.groups)?;
                    Ok(())
                });
                (self.counted(input, flow?), known)
            }
            _ => (self.lower(input, &needed)?, Vec::new()),
        };

        let distinct = only_distinct_argument(calls).filter(|_| !yields_states);
        let grouped: Vec<_> = keys.iter().map(|(_, key)| key).chain(distinct).collect();
        let key_columns: Vec<Key> = grouped.iter().map(|key| flow.key(key)).collect::<Result<_>>()?;
        let (layout, calls) = (results(keys, calls), self.calls(&mut flow, keys, &key_columns, calls)?);
        let mut spec = Spec {
            keys: key_columns.iter().map(|key| key.data_type()).collect(),
            calls,
            yields_states,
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
        Ok(if yields_states { flow } else { self.finished(node, flow, layout) })
    }

    /// Ends an aggregation that other nodes have begun. `states` has the columns of [`state_types`].
    pub(super) fn merge_states(
        &self,
        node: &Node,
        mut states: Flow,
        keys: &[(Slot, Expr)],
        calls: &[(Slot, AggregateCall)],
    ) -> Result<Flow> {
        let (spec, _) = merging(keys, calls)?;
        let spec = Spec { uses_codes: self.run.context.uses(Optimization::CodedGroups), ..spec };
        states.then(step(spec, Vec::new(), states.partitions, self.run, &self.run.counters(node)));
        Ok(self.finished(node, states, results(keys, calls)))
    }

    fn finished(&self, node: &Node, mut flow: Flow, layout: Layout) -> Flow {
        flow.layout = layout;
        if flow.partitions == 1 || node.rows >= MANY_GROUPS {
            return flow;
        }
        let named = flow.layout.iter().map(|&(slot, _)| slot).filter(|&slot| slot != UNNAMED).collect();
        let carried = flow.positions_of(&named);
        let (groups, layout) = flow.into_gathered(carried);
        Flow::from_plans(vec![groups], layout, self.run)
    }

    /// The step's calls. `key_columns` will be put in front of the flow's columns.
    fn calls(
        &mut self,
        flow: &mut Flow,
        keys: &[(Slot, Expr)],
        key_columns: &[Key],
        calls: &[(Slot, AggregateCall)],
    ) -> Result<Vec<Call>> {
        let shifted = |position| key_columns.len() + position;
        let altered = key_columns[..keys.len()].iter().filter(|key| is_altered(key.ty));
        let mut specs: Vec<_> = altered.map(|key| any_value(shifted(key.position), key.ty)).collect();
        let mut computed = Vec::new();
        for (_, call) in calls {
            let mut column = |expr: &Expr| self.shared_column(flow, expr.clone(), &mut computed).map(shifted);
            let filter = call.filter.as_ref().map(&mut column).transpose()?;
            let columns = match key_columns.len() > keys.len() && call.distinct {
                true => vec![keys.len()],
                false => {
                    call_inputs(call).map(|arg| column(&guarded(arg, call.filter.as_ref()))).collect::<Result<_>>()?
                }
            };
            specs.push(step_call(call, Inputs::Rows { columns, filter }));
        }
        Ok(specs)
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
        let is_wanted = self.run.context.uses(Optimization::SortedGroups);
        let Some((_, scan)) = scan_under(input).filter(|(node, _)| is_wanted && self.scans_plainly(node)) else {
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

/// A key's comparable form may have lost its spelling, so the group keeps one original, as a call before the others.
fn is_altered(key: Type) -> bool {
    key::comparable_type(key).is_some()
}

/// The step's output.
fn results(keys: &[(Slot, Expr)], calls: &[(Slot, AggregateCall)]) -> Layout {
    let keys = || keys.iter().map(|(slot, key)| (*slot, key.ty));
    let compared = keys().map(|(slot, ty)| (if is_altered(ty) { UNNAMED } else { slot }, ty));
    let originals = keys().filter(|&(_, ty)| is_altered(ty));
    compared.chain(originals).chain(calls.iter().map(|(slot, call)| (*slot, call.ty))).collect()
}

fn step_call(call: &AggregateCall, inputs: Inputs) -> Call {
    Call {
        function: call.function,
        arg_types: call.args.iter().map(|arg| arg.ty).collect(),
        distinct: call.distinct,
        order: call.order.iter().map(|key| (key.expr.ty, key.descending, key.nulls_first)).collect(),
        inputs,
    }
}

/// The step that merges the states of an aggregation, and the types of its input.
fn merging(keys: &[(Slot, Expr)], calls: &[(Slot, AggregateCall)]) -> Result<(Spec, Vec<DataType>)> {
    let key_types: Vec<_> = keys.iter().map(|(_, key)| Key { position: 0, ty: key.ty }.data_type()).collect();
    let originals = keys.iter().filter(|(_, key)| is_altered(key.ty)).map(|(_, key)| any_value(0, key.ty));
    let calls = calls.iter().map(|(_, call)| step_call(call, Inputs::States(Vec::new())));
    let (mut calls, mut types): (Vec<_>, _) = (originals.chain(calls).collect(), key_types.clone());
    for call in &mut calls {
        let first = types.len();
        types.extend(call.accumulator()?.state_types());
        call.inputs = Inputs::States((first..types.len()).collect());
    }
    Ok((Spec { keys: key_types, calls, yields_states: false, uses_codes: false, sorted: None }, types))
}

/// Those of an unfinished aggregation's keys, and then of its calls' states.
pub fn state_types(keys: &[(Slot, Expr)], calls: &[(Slot, AggregateCall)]) -> Result<Vec<DataType>> {
    merging(keys, calls).map(|(_, types)| types)
}

/// Through the steps that keep each chunk together and in order.
pub fn scan_under(node: &Node) -> Option<(&Node, &Scan)> {
    match &node.op {
        Op::Scan(scan) => Some((node, scan)),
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
