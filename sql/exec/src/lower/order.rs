//! Lowers sorts and the windows that stand on them.

use std::sync::Arc;

use fulmar_binder::{FrameBound, FrameUnits, SortKey, WindowCall};
use fulmar_functions::clause::check_frame_offset;
use fulmar_functions::{Expr, Slot};
use fulmar_planner::{Node, SlotSet};
use fulmar_types::{Result, Value};

use super::aggregate::guarded;
use super::flow::Flow;
use super::{Lowering, also};
use crate::pipeline::gather;
use crate::step::sort::{self, SortColumn, Threshold};
use crate::step::window::{self, Distance, Edge, Frame, Input};

/// Each input partition has a sorter for each of these, so they cannot grow with the cores.
const MOST_WINDOW_PARTITIONS: usize = 8;

impl Lowering<'_> {
    pub(super) fn sort(
        &mut self,
        node: &Node,
        input: &Node,
        keys: &[SortKey],
        top: Option<Arc<Threshold>>,
        needed: &SlotSet,
    ) -> Result<Flow> {
        let mut flow = self.lower(input, &also(needed, keys.iter().map(|key| &key.expr)))?;
        let mut inputs = Inputs { carried: flow.positions_of(needed), flow: &mut flow };
        let width = inputs.carried.len();
        let keys = keys.iter().map(|key| Ok(sort_column(inputs.add(&key.expr)?, Some(key)))).collect::<Result<_>>()?;
        let carried = inputs.carried;
        flow.select(carried);
        self.sorted(node, flow, width, keys, 0, top)
    }

    /// The first `width` columns. With `grouping_keys`, the order holds only among rows that agree on that many keys.
    fn sorted(
        &self,
        node: &Node,
        flow: Flow,
        width: usize,
        keys: Vec<SortColumn>,
        grouping_keys: usize,
        top: Option<Arc<Threshold>>,
    ) -> Result<Flow> {
        let layout = flow.layout[..width].to_vec();
        if keys.is_empty() {
            return Ok(Flow::from_plans(vec![gather(flow.into_plan())], layout, self.run));
        }
        let outputs = if grouping_keys == 0 { 1 } else { flow.partitions.min(MOST_WINDOW_PARTITIONS) };
        let types = flow.layout.iter().map(|&(_, ty)| ty).collect();
        let (run, counters) = (self.run.clone(), self.run.counters(node));
        let spec = sort::Spec { types, width, keys, top, outputs, grouping_keys, run, counters };
        Ok(Flow::new(sort::source(spec, flow.into_partitions())?, outputs, layout, self.run))
    }

    pub(super) fn window(
        &mut self,
        node: &Node,
        input: &Node,
        partition: &[Expr],
        order: &[SortKey],
        calls: &[(Slot, WindowCall)],
        needed: &SlotSet,
    ) -> Result<Flow> {
        let keys = || partition.iter().chain(order.iter().map(|key| &key.expr));
        let mut flow =
            self.lower(input, &also(needed, keys().chain(calls.iter().flat_map(|(_, call)| reads(call)))))?;
        let mut inputs = Inputs { carried: flow.positions_of(needed), flow: &mut flow };
        let keys: Vec<_> = keys().map(|key| inputs.add(key)).collect::<Result<_>>()?;
        let (partition_keys, order_keys) = keys.split_at(partition.len());
        let range_key = order.first().zip(order_keys.first().copied());
        let specs = calls.iter().map(|(_, call)| inputs.call(call, range_key)).collect::<Result<_>>()?;

        let (width, carried) = (inputs.carried.len(), inputs.carried);
        flow.select(carried);
        let directions = partition.iter().map(|_| None).chain(order.iter().map(Some));
        let sort_keys = keys.iter().zip(directions).map(|(&key, direction)| sort_column(key, direction)).collect();
        let mut flow = self.sorted(node, flow, width, sort_keys, partition.len(), None)?;
        let spec = window::Spec { partition: partition_keys.to_vec(), order: order_keys.to_vec(), calls: specs };
        flow.then(window::step(spec, self.run.clone()));
        flow.layout.extend(calls.iter().map(|(slot, call)| (*slot, call.ty)));
        Ok(flow)
    }
}

fn sort_column(Input { position, ty }: Input, direction: Option<&SortKey>) -> SortColumn {
    let (descending, nulls_first) = direction.map_or((false, false), |key| (key.descending, key.nulls_first));
    SortColumn { position, ty, descending, nulls_first }
}

fn reads(call: &WindowCall) -> impl Iterator<Item = &Expr> {
    let limits = [&call.frame.start, &call.frame.end].into_iter().filter_map(|bound| match bound {
        FrameBound::Preceding { offset, limit } | FrameBound::Following { offset, limit } => {
            Some(limit.as_ref().unwrap_or(offset))
        }
        _ => None,
    });
    call.args.iter().chain(&call.filter).chain(limits)
}

/// Collects the columns that a sort and a window step read.
struct Inputs<'a> {
    flow: &'a mut Flow,
    carried: Vec<usize>,
}

impl Inputs<'_> {
    fn add(&mut self, expr: &Expr) -> Result<Input> {
        let column = self.flow.column(expr)?;
        let position = self.carried.iter().position(|&at| at == column).unwrap_or_else(|| {
            self.carried.push(column);
            self.carried.len() - 1
        });
        Ok(Input { position, ty: expr.ty })
    }

    fn call(&mut self, call: &WindowCall, key: Option<(&SortKey, Input)>) -> Result<window::Call> {
        let start = self.edge(call.frame.units, &call.frame.start, key, "starting")?;
        let end = self.edge(call.frame.units, &call.frame.end, key, "ending")?;
        Ok(window::Call {
            function: call.function,
            args: call.args.iter().map(|arg| self.add(&guarded(arg, call.filter.as_ref()))).collect::<Result<_>>()?,
            filter: call.filter.as_ref().map(|filter| self.add(filter)).transpose()?,
            frame: Frame { start, end, exclusion: call.frame.exclusion },
            ty: call.ty,
        })
    }

    fn edge(
        &mut self,
        units: FrameUnits,
        bound: &FrameBound,
        key: Option<(&SortKey, Input)>,
        which: &str,
    ) -> Result<Edge> {
        let counted = |by| if units == FrameUnits::Rows { Edge::Rows(by) } else { Edge::Groups(by) };
        let (offset, limit, sign) = match bound {
            FrameBound::Unbounded => return Ok(Edge::Unbounded),
            FrameBound::CurrentRow => return Ok(counted(Distance::Fixed(0))),
            FrameBound::Preceding { offset, limit } => (offset, limit, -1),
            FrameBound::Following { offset, limit } => (offset, limit, 1),
        };
        offset.as_literal().map_or(Ok(()), |offset| check_frame_offset(offset, which))?;
        Ok(match (offset.as_literal(), limit.as_ref().zip(key)) {
            (_, Some((limit, (&SortKey { descending, nulls_first, .. }, key)))) => {
                Edge::Value { key, limit: self.add(limit)?, descending, nulls_first }
            }
            (Some(Value::Int(count)), None) => counted(Distance::Fixed(sign * count)),
            _ => counted(Distance::Column { count: self.add(offset)?, sign }),
        })
    }
}
