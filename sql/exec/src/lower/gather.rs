//! On a root, lowers the nodes that run on data servers to the reading of their results.

use std::collections::HashMap;
use std::sync::Arc;

use fulmar_functions::Slot;
use fulmar_planner::{JoinFilterId, Node, Op, SlotSet};
use fulmar_types::{Error, Result};

use super::flow::{Flow, Layout};
use super::leaf::Subplan;
use super::{Lowering, also};
use crate::pipeline::{self, Chunks, Tap, gather};
use crate::scan::JoinFilter;
use crate::stages::{Distributed, Head, Place, Sends, layout_of, slots_of};
use crate::step::sort::Threshold;

/// What the nodes above have set up, for lowering a subtree once the query is running.
#[derive(Clone)]
pub struct Scope {
    pub next_slot: u32,
    /// A stage starts only when those of them that its scans name are set.
    pub join_filters: HashMap<JoinFilterId, Arc<JoinFilter>>,
    shared: HashMap<u32, Subplan>,
}

impl Scope {
    /// The chunks' first columns are `slots`.
    pub fn rows_of(&self, query: &Arc<Distributed>, node: &Node, slots: &[Slot]) -> Result<Chunks> {
        let Self { next_slot, join_filters, shared } = self.clone();
        let lowering = Lowering::new(&query.view, &query.run, query.run.threads, next_slot);
        let plan = Lowering { join_filters, shared, stages: Some(query), ..lowering }.in_order(node, slots)?;
        Ok(pipeline::open(gather(plan), 0, query.run.task.clone()))
    }
}

impl Lowering<'_> {
    pub(super) fn place(&self, node: &Node) -> Place {
        self.stages.map_or(Place::Root, |query| query.places.of_node(node))
    }

    /// For a node that runs, or also runs, on servers.
    pub(super) fn remote(&mut self, node: &Node, needed: &SlotSet) -> Result<Flow> {
        let columns = |needed: &SlotSet| {
            let layout = layout_of(node, needed);
            (slots_of(&layout), layout)
        };
        let head = |sends, limit| Head { sends, limit };
        let flow = match (self.place(node), &node.op) {
            (Place::Both, Op::Aggregate { keys, calls, .. }) => {
                let states = self.gathered(node, head(Sends::States, None), Layout::new())?;
                self.merge_states(node, states, keys, calls)?
            }
            (Place::Both, Op::Sort { input, keys, top: Some(rows) }) => {
                let (slots, layout) = columns(&also(needed, node.exprs()));
                let candidates = self.gathered(node, head(Sends::Candidates(slots), None), layout)?;
                self.given.insert(input.address(), candidates);
                self.sort(node, input, keys, Some(Arc::new(Threshold::new(*rows))), needed)?
            }
            (Place::Both, Op::Limit { input, offset, count }) => {
                let (slots, layout) = columns(needed);
                let most = count.map(|count| count.saturating_add(*offset));
                let rows = self.gathered(input, head(Sends::Rows(slots), most), layout)?;
                self.given.insert(input.address(), rows);
                self.operator(node, needed)?
            }
            _ => {
                let (slots, layout) = columns(needed);
                return self.gathered(node, head(Sends::Rows(slots), None), layout);
            }
        };
        Ok(self.counted(node, flow))
    }

    fn gathered(&self, node: &Node, head: Head, layout: Layout) -> Result<Flow> {
        let query = self.stages.ok_or_else(|| Error::internal("a node is placed on servers that are not known"))?;
        // One server's rows may be sorted.
        let partitions = if self.place(node) == Place::OneServer { 1 } else { self.partitions_for(node.rows as usize) };
        let (join_filters, shared) = (self.join_filters.clone(), self.shared.clone());
        let rows = Tap::new(query.gather(node, head, Scope { next_slot: self.next_slot, join_filters, shared }));
        Ok(Flow::new(rows.into_source(), partitions, layout, self.run))
    }
}
