//! The sources of rows: tables, VALUES, and subplans that run once for several readers.

use std::sync::Arc;

use fulmar_functions::{Expr, Slot, eval_row};
use fulmar_planner::{Node, Scan, SlotSet};
use fulmar_tables::ScanParts;
use fulmar_types::{ColumnBuilder, Error, Result, Type, Value};
use futures::{StreamExt, TryStreamExt, stream};

use super::Lowering;
use super::flow::Flow;
use super::top::Request;
use crate::chunk::Chunk;
use crate::pipeline::{self, Source, gather, partition_count};
use crate::scan::{AggregateScan, ArtusScan, Lookup};
use crate::shared::SharedRows;
use crate::spill::Shelf;
use crate::stages::Place;

/// Fewer rows than this are not worth a second thread.
const PARALLEL_ROWS: usize = 32_768;

#[derive(Clone)]
pub struct Subplan {
    pub slots: Vec<Slot>,
    /// One partition may be in an order that its readers rely on.
    pub partitions: usize,
    pub rows: Arc<SharedRows>,
}

impl Lowering<'_> {
    pub(super) fn scan(&mut self, node: &Node, scan: &Scan, needed: &SlotSet) -> Result<Flow> {
        match self.spans.remove(&node.address()) {
            Some(spans) => self.scan_spans(node, scan, spans, needed),
            None => self.scan_some(node, scan, needed, |_| Ok(())),
        }
    }

    /// Whether the node will be lowered here as one scan, which the nodes above may then steer.
    pub(super) fn scans_plainly(&self, node: &Node) -> bool {
        self.place(node) == Place::Root && !self.spans.contains_key(&node.address())
    }

    pub(super) fn partitions_for(&self, rows: usize) -> usize {
        rows.div_ceil(PARALLEL_ROWS).clamp(1, self.threads)
    }

    /// `narrow` may take tablets out of the scan of a table that needs no merging.
    pub(super) fn scan_some(
        &mut self,
        node: &Node,
        scan: &Scan,
        needed: &SlotSet,
        narrow: impl FnOnce(&mut ScanParts) -> Result<()>,
    ) -> Result<Flow> {
        let output: Vec<_> = scan.columns.iter().filter(|(slot, _)| needed.contains(slot)).copied().collect();
        let filters = scan.join_filters.iter().filter_map(|(id, at)| Some((*at, self.join_filters.get(id)?.clone())));
        let (filters, counters): (Vec<_>, _) = (filters.collect(), self.run.counters(node));
        let lookup = Lookup::new(scan, &output, &filters, self.view, self.run, &counters);
        let Request { top, place } = self.top_requests.remove(&node.address()).unwrap_or_default();
        let (rows, source) = if scan.table.is_aggregate() {
            let source = Arc::new(AggregateScan::new(scan, &output, filters, self.view, self.run, counters)?);
            (source.rows(), Source::Leaf(Arc::new(move |_| source.clone().open())))
        } else {
            let mut parts = self.view.scan(scan.table.id, &scan.tests)?.with_fields(&scan.table, &scan.fields)?;
            if self.is_task {
                // The root has counted them.
                parts.pruned = 0;
            }
            narrow(&mut parts)?;
            let source = Arc::new(ArtusScan::new(scan, &output, filters, parts, self.run, counters)?.with_top(top));
            (source.rows(), Source::Leaf(Arc::new(move |_| source.clone().open())))
        };
        let source = if let Some(lookup) = lookup { lookup.before(source, rows) } else { source };
        let layout = output.iter().map(|&(slot, at)| (slot, scan.type_at(at))).chain(place).collect();
        Ok(Flow::new(source, self.partitions_for(rows), layout, self.run))
    }

    pub(super) fn values(&mut self, layout: &[(Slot, Type)], rows: &[Vec<Expr>]) -> Result<Flow> {
        let (types, rows, run) = (layout.to_vec(), Arc::new(rows.to_vec()), self.run.clone());
        // Evaluated on the scan threads, since a row may hold a volatile call.
        let evaluate = move || {
            let mut builders: Vec<_> = types.iter().map(|&(_, ty)| ColumnBuilder::new(ty)).collect();
            for (expr, at) in rows.iter().flat_map(|row| row.iter().zip(0..)) {
                builders[at].push(&eval_row(expr, &|_| Value::Null, &[], &run.context)?)?;
            }
            Ok::<_, Error>(Chunk {
                columns: builders.iter_mut().map(ColumnBuilder::finish).collect(),
                rows: rows.len(),
            })
        };
        let open = move |_| {
            let chunk = stream::once(std::future::ready(evaluate.clone())).map(|evaluate| evaluate());
            chunk.map_ok(|chunk| stream::iter(chunk.split().map(Ok::<_, Error>))).try_flatten().boxed()
        };
        Ok(Flow::new(Source::Leaf(Arc::new(open)), 1, layout.to_vec(), self.run))
    }

    pub(super) fn share(&mut self, id: u32, body: &Node, slots: &[Slot]) -> Result<()> {
        let plan = self.in_order(body, slots)?;
        let (partitions, memory) = (partition_count(&plan), self.run.spillable("shared subplan"));
        let shelf = Some(Shelf::new(self.run, &self.run.counters(body)));
        let rows = SharedRows::new(pipeline::open(gather(plan), 0, self.run.task.clone()), memory, shelf);
        self.shared.insert(id, Subplan { slots: slots.to_vec(), partitions, rows });
        Ok(())
    }

    pub(super) fn shared_scan(&mut self, node: &Node, id: u32, columns: &[(Slot, Slot, Type)]) -> Result<Flow> {
        let missing = || Error::internal("the plan reads a subplan that it does not define");
        let shared = self.shared.get(&id).ok_or_else(missing)?;
        let position = |source| shared.slots.iter().position(|&slot| slot == source).ok_or_else(missing);
        let positions: Vec<_> = columns.iter().map(|&(_, source, _)| position(source)).collect::<Result<_>>()?;
        let partitions = if node.rows < PARALLEL_ROWS as f64 { 1 } else { shared.partitions };
        let rows = shared.rows.clone();
        let open = move |partition: usize| {
            let positions = positions.clone();
            rows.clone().read(partition, partitions).map_ok(move |chunk| chunk.select(&positions)).boxed()
        };
        let layout = columns.iter().map(|&(slot, _, ty)| (slot, ty)).collect();
        Ok(Flow::new(Source::Leaf(Arc::new(open)), partitions, layout, self.run))
    }
}
