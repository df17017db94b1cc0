//! Builds DataFusion's operators and our pipelines from the planner's nodes.
//!
//! Each node is told which slots are `needed` above it, so no column is carried further than it is read.

mod aggregate;
mod flow;
mod join;
mod leaf;
mod metadata;
mod order;
mod recursive;
mod top;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_physical_plan::limit::GlobalLimitExec;
use flow::{Flow, gather};
use fulmar_functions::{Expr, Slot};
use fulmar_planner::{JoinFilterId, Node, Op, SlotSet};
use fulmar_tables::View;
use fulmar_types::{Result, Type};
use leaf::Subplan;

use crate::pipeline::PlanRef;
use crate::run::Run;
use crate::scan::JoinFilter;
use crate::step;

/// A plan of one partition whose columns are `output`. Slots from `first_free_slot` up are unused.
pub fn lower_query(
    root: &Node,
    output: &[Slot],
    first_free_slot: usize,
    view: &View,
    run: &Arc<Run>,
) -> Result<PlanRef> {
    let mut lowering = Lowering {
        view,
        run,
        threads: if only_copies_rows(root) { 1 } else { run.threads },
        next_slot: first_free_slot as u32,
        join_filters: HashMap::new(),
        top_requests: HashMap::new(),
        shared: HashMap::new(),
    };
    lowering.in_order(root, output).map(gather)
}

/// Such a query is as fast as its reader, and on one thread its rows come in the order that they are stored in.
fn only_copies_rows(node: &Node) -> bool {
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
}

impl Lowering<'_> {
    fn lower(&mut self, node: &Node, needed: &SlotSet) -> Result<Flow> {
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
            Op::Aggregate { input, keys, calls } => self.aggregate(node, input, keys, calls),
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
fn also<'a>(needed: &SlotSet, exprs: impl IntoIterator<Item = &'a Expr>) -> SlotSet {
    needed.iter().copied().chain(exprs.into_iter().flat_map(Expr::slots)).collect()
}
