//! Lowers sorts and the windows that stand on them.

use std::sync::Arc;

use arrow_schema::SortOptions;
use datafusion_physical_expr::{LexOrdering, PhysicalExpr, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use fulmar_binder::{FrameBound, FrameUnits, SortKey, WindowCall};
use fulmar_functions::clause::check_frame_offset;
use fulmar_functions::{Expr, Slot};
use fulmar_planner::{Node, SlotSet};
use fulmar_types::{Result, Value};

use super::aggregate::guarded;
use super::flow::{Flow, Key, exchange};
use super::{Lowering, also};
use crate::pipeline::{PlanRef, partition_count};
use crate::step::window::{self, Distance, Edge, Frame, Input};

impl Lowering<'_> {
    pub(super) fn sort(
        &mut self,
        input: &Node,
        keys: &[SortKey],
        top: Option<usize>,
        needed: &SlotSet,
    ) -> Result<Flow> {
        let mut flow = self.lower(input, &also(needed, keys.iter().map(|key| &key.expr)))?;
        let columns: Vec<_> = keys.iter().map(|key| flow.key(&key.expr)).collect::<Result<_>>()?;
        let carried = flow.positions_of(needed);
        let input = flow.for_holding().into_keyed_plan(&carried, &columns);
        let plan = sorted(input.plan, ordering(&input.keys, keys.iter().map(options)), top, true);
        Ok(Flow::from_plans(vec![plan], input.layout, self.run))
    }

    pub(super) fn window(
        &mut self,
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

        let carried = inputs.carried;
        let sort_keys: Vec<_> = keys.iter().map(|key| Key { position: carried[key.position], ty: key.ty }).collect();
        let input = flow.for_holding().into_keyed_plan(&carried, &sort_keys);
        let directions = partition.iter().map(|_| SortOptions { descending: false, nulls_first: false });
        let ordering = ordering(&input.keys, directions.chain(order.iter().map(options)));
        let plan = match partition.len() {
            0 => super::flow::gather(sorted(input.plan, ordering, None, true)),
            count => sorted(exchange(input.plan, input.keys[..count].to_vec())?, ordering, None, false),
        };
        let mut flow = Flow::from_plans(vec![plan], input.layout, self.run);
        let spec = window::Spec { partition: partition_keys.to_vec(), order: order_keys.to_vec(), calls: specs };
        flow.then(window::step(spec, self.run.clone()));
        flow.layout.extend(calls.iter().map(|(slot, call)| (*slot, call.ty)));
        Ok(flow)
    }
}

fn options(key: &SortKey) -> SortOptions {
    SortOptions { descending: key.descending, nulls_first: key.nulls_first }
}

fn ordering(columns: &[Arc<dyn PhysicalExpr>], options: impl Iterator<Item = SortOptions>) -> Option<LexOrdering> {
    LexOrdering::new(
        columns.iter().zip(options).map(|(column, options)| PhysicalSortExpr::new(column.clone(), options)),
    )
}

/// Sorts each partition and, with `merge`, makes them one.
fn sorted(plan: PlanRef, ordering: Option<LexOrdering>, top: Option<usize>, merge: bool) -> PlanRef {
    let Some(ordering) = ordering else { return plan };
    let plan: PlanRef =
        Arc::new(SortExec::new(ordering.clone(), plan).with_preserve_partitioning(true).with_fetch(top));
    if merge && partition_count(&plan) > 1 {
        return Arc::new(SortPreservingMergeExec::new(ordering, plan).with_fetch(top));
    }
    plan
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

/// Collects the columns that a window step reads, to carry them through the sort.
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
