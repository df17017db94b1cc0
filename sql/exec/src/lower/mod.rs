//! Builds DataFusion's operators and our pipelines from the planner's nodes.
//!
//! Each node is told which slots are `needed` above it, so no column is carried further than it is read.

mod aggregate;
mod flow;
mod gather;
mod join;
mod leaf;
mod metadata;
mod order;
mod recursive;
mod task;
mod top;

use std::collections::HashMap;
use std::sync::Arc;

pub use aggregate::{scan_under, state_types};
use datafusion_physical_plan::limit::GlobalLimitExec;
use flow::Flow;
pub use flow::Layout;
use fulmar_functions::{Expr, Slot};
use fulmar_planner::{JoinFilterId, Node, Op, SlotSet};
use fulmar_tables::View;
use fulmar_types::{Result, Type};
pub use gather::Scope;
use leaf::Subplan;
pub use task::lower_task;

use crate::pipeline::{self, PlanRef};
use crate::run::Run;
use crate::scan::JoinFilter;
use crate::stages::{Distributed, Place};
use crate::step;

/// A plan of one partition whose columns are `output`. Slots from `first_free_slot` up are unused.
pub fn lower_query(
    root: &Node,
    output: &[Slot],
    first_free_slot: usize,
    view: &View,
    run: &Arc<Run>,
    stages: Option<&Arc<Distributed>>,
) -> Result<PlanRef> {
    let threads = if only_copies_rows(root) { 1 } else { run.threads };
    let mut lowering = Lowering { stages, ..Lowering::new(view, run, threads, first_free_slot as u32) };
    lowering.in_order(root, output).map(pipeline::gather)
}

/// Such a query is as fast as its reader, and on one thread its rows come in the order that they are stored in.
pub fn only_copies_rows(node: &Node) -> bool {
    match &node.op {
        Op::Scan(scan) => scan.filters.is_empty(),
        Op::Map { input, .. } | Op::Limit { input, .. } => only_copies_rows(input),
        _ => false,
    }
}

struct Lowering<'a> {
    view: &'a View,
    run: &'a Arc<Run>,
    threads: usize,
    next_slot: u32,
    join_filters: HashMap<JoinFilterId, Arc<JoinFilter>>,
    /// By the address of a scan's node.
    top_requests: HashMap<usize, top::Request>,
    shared: HashMap<u32, Subplan>,
    /// Set on a root, if some nodes run on data servers.
    stages: Option<&'a Arc<Distributed>>,
    is_task: bool,
    /// By the address of the node whose rows they are, which has run elsewhere.
    given: HashMap<usize, Flow>,
    /// The same for the input of an aggregation, which has been folded there.
    states: HashMap<usize, Flow>,
    /// By the address of a scan.
    spans: HashMap<usize, task::Spans>,
}

impl<'a> Lowering<'a> {
    fn new(view: &'a View, run: &'a Arc<Run>, threads: usize, next_slot: u32) -> Self {
        let (join_filters, top_requests, shared, stages, is_task, given, states, spans) = Default::default();
        Self {
            view,
            run,
            threads,
            next_slot,
            join_filters,
            top_requests,
            shared,
            stages,
            is_task,
            given,
            states,
            spans,
        }
    }

    fn lower(&mut self, node: &Node, needed: &SlotSet) -> Result<Flow> {
        if let Some(flow) = self.given.remove(&node.address()) {
            return Ok(flow);
        }
        if self.place(node) != Place::Root {
            return self.remote(node, needed);
        }
        let flow = self.operator(node, needed)?;
        Ok(self.counted(node, flow))
    }

    fn counted(&self, node: &Node, mut flow: Flow) -> Flow {
        let counters = self.run.counters(node);
        flow.then(step::each(move |chunk| {
            counters.rows.add(chunk.rows);
            Ok(chunk)
        }));
        flow
    }

    fn operator(&mut self, node: &Node, needed: &SlotSet) -> Result<Flow> {
        match &node.op {
            Op::Scan(scan) => self.scan(node, scan, needed),
            Op::Values { columns, rows } => self.values(columns, rows),
            Op::CteScan { id, columns } => self.shared_scan(node, *id, columns),
            Op::With { id, body, columns, input } => {
                self.share(*id, body, columns)?;
                self.lower(input, needed)
            }
            Op::Filter { input, terms } => {
                let mut flow = self.lower(input, &also(needed, terms))?;
                flow.filter(terms, needed)?;
                Ok(flow)
            }
            Op::Map { input, exprs } => {
                let mut flow = self.lower(input, &also(needed, exprs.iter().map(|(_, expr)| expr)))?;
                exprs.iter().try_for_each(|(slot, expr)| flow.define(*slot, expr).map(drop))?;
                Ok(flow)
            }
            Op::Expand { input, calls, ordinality, outer } => {
                let mut flow = self.lower(input, &also(needed, calls.iter().flat_map(|call| &call.args)))?;
                let carried = flow.positions_of(needed);
                let outputs = calls.iter().flat_map(|call| call.outputs.iter().copied());
                let outputs = outputs.chain(ordinality.map(|slot| (slot, Type::Int8)));
                let layout = carried.iter().map(|&at| flow.layout[at]).chain(outputs).collect();
                let calls = calls.iter().map(|call| {
                    Ok((call.clone(), call.args.iter().map(|arg| flow.column(arg)).collect::<Result<_>>()?))
                });
                let (calls, ordinality) = (calls.collect::<Result<_>>()?, ordinality.is_some());
                let spec = step::expand::Spec { carried, calls, ordinality, outer: *outer };
                flow.then(step::expand::step(spec, self.run.clone()));
                flow.layout = layout;
                Ok(flow)
            }
            Op::Recursive(query) => self.recursive(query),
            Op::Join(join) => self.join(node, join, needed),
            Op::Aggregate { input, keys, calls } => match self.states.remove(&input.address()) {
                Some(states) => self.merge_states(node, states, keys, calls),
                None => self.aggregate(node, input, keys, calls, false),
            },
            Op::Window { input, partition, order, calls } => self.window(node, input, partition, order, calls, needed),
            Op::Sort { input, keys, top: Some(rows) } => self.top(node, input, keys, *rows, needed),
            Op::Sort { input, keys, top: None } => self.sort(node, input, keys, None, needed),
            Op::Limit { input, offset, count } => {
                let flow = self.lower(input, needed)?;
                let carried = flow.positions_of(needed);
                let (input, layout) = flow.into_gathered(carried);
                let limit = GlobalLimitExec::new(input, *offset, *count);
                Ok(Flow::from_plans(vec![Arc::new(limit)], layout, self.run))
            }
            Op::UnionAll { inputs, columns } => {
                let plans = inputs.iter().map(|(input, slots)| self.in_order(input, slots));
                Ok(Flow::from_plans(plans.collect::<Result<_>>()?, columns.clone(), self.run))
            }
        }
    }

    /// A plan whose columns are `slots`.
    fn in_order(&mut self, node: &Node, slots: &[Slot]) -> Result<PlanRef> {
        let mut flow = self.lower(node, &slots.iter().copied().collect())?;
        flow.select_slots(slots)?;
        Ok(flow.into_plan())
    }

    fn fresh_slot(&mut self) -> Slot {
        self.next_slot += 1;
        Slot(self.next_slot - 1)
    }
}

/// `needed`, and what `exprs` read.
pub fn also<'a>(needed: &SlotSet, exprs: impl IntoIterator<Item = &'a Expr>) -> SlotSet {
    needed.iter().copied().chain(exprs.into_iter().flat_map(Expr::slots)).collect()
}
