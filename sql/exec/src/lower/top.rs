//! Lowers a sort of which only the first rows are wanted, and tells the scans under it.

use std::sync::Arc;

use fulmar_binder::SortKey;
use fulmar_functions::{Optimization, Slot};
use fulmar_planner::{Node, Op, Scan, SlotSet};
use fulmar_types::{Result, Type};

use super::flow::Flow;
use super::{Lowering, also};
use crate::scan::top::{Bound, Places, Top, sources};
use crate::step::sort::Threshold;

/// What a scan that has yet to be lowered is to do for a top-k.
#[derive(Default)]
pub struct Request {
    pub top: Top,
    /// The column of the rows' places.
    pub place: Option<(Slot, Type)>,
}

impl Lowering<'_> {
    pub(super) fn top(
        &mut self,
        node: &Node,
        input: &Node,
        keys: &[SortKey],
        rows: usize,
        needed: &SlotSet,
    ) -> Result<Flow> {
        let threshold = Arc::new(Threshold::new(rows));
        for source in sources(input, keys) {
            let request = self.top_requests.entry(source.node.address()).or_default();
            request.top.bound = Bound::new(source, keys.len(), &threshold, &self.run.context);
        }
        let drops_most = input.rows > 2.0 * rows as f64 && self.run.context.uses(Optimization::LateFetch);
        let read = also(&SlotSet::new(), keys.iter().map(|key| &key.expr));
        let late = unread_columns(input, read, needed)
            .filter(|late| drops_most && !late.columns.is_empty() && self.scans_plainly(late.node));
        let Some(Late { node: scan_node, scan, columns }) = late else {
            return self.sort(node, input, keys, Some(threshold), needed);
        };

        let place = self.fresh_slot();
        let places = self.request_places(scan_node, place, None);
        let early = needed.iter().copied().filter(|slot| columns.iter().all(|(late, _)| late != slot));
        let mut flow = self.sort(node, input, keys, Some(threshold), &early.chain([place]).collect())?;
        let positions = columns.iter().map(|&(_, at)| at).collect();
        flow.then(places.fetch(flow.position(place)?, positions, self.run.clone(), self.run.counters(node)));
        flow.layout.extend(columns.iter().map(|&(slot, at)| (slot, scan.type_at(at))));
        Ok(flow)
    }

    /// Has a scan yield each row's place in `slot`. It may leave out the rows up to the place `after`.
    pub(super) fn request_places(&mut self, scan: &Node, slot: Slot, after: Option<i64>) -> Arc<Places> {
        let request = self.top_requests.entry(scan.address()).or_default();
        (request.place, request.top.after) = (Some((slot, Type::Int8)), after);
        request.top.places.insert(Arc::default()).clone()
    }
}

struct Late<'a> {
    node: &'a Node,
    scan: &'a Scan,
    columns: Vec<(Slot, usize)>,
}

/// The `needed` columns that nothing reads on their way up from a scan, if each row of `node` is one of that scan's.
fn unread_columns<'a>(node: &'a Node, read: SlotSet, needed: &SlotSet) -> Option<Late<'a>> {
    match &node.op {
        Op::Scan(scan) if !scan.table.is_aggregate() && scan.join_filters.is_empty() => {
            let columns = scan.columns.iter().filter(|(slot, _)| needed.contains(slot) && !read.contains(slot));
            Some(Late { node, scan, columns: columns.copied().collect() })
        }
        Op::With { input, .. } => unread_columns(input, read, needed),
        Op::Filter { input, terms } => unread_columns(input, also(&read, terms), needed),
        Op::Map { input, exprs } => unread_columns(input, also(&read, exprs.iter().map(|(_, expr)| expr)), needed),
        _ => None,
    }
}
