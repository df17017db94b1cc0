//! On a data server, lowers a task: a plan whose inputs are given, and whose result is made ready to send.

use std::ops::Bound;
use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use datafusion_physical_plan::limit::GlobalLimitExec;
use fulmar_functions::{Expr, ExprKind, Slot};
use fulmar_planner::{Node, Op, Scan, SlotSet};
use fulmar_tables::View;
use fulmar_types::{CompareOp, Result, Test, Type, key};
use futures::{StreamExt, TryStreamExt, stream};

use super::flow::Flow;
use super::{Lowering, also, scan_under, state_types};
use crate::pipeline::{self, Chunks, PlanRef, Tap, gather, schema_of};
use crate::run::Run;
use crate::scan::JoinFilter;
use crate::stages::{Given, Sends, Work, malformed, read_rows};
use crate::step;

/// The tests of one column whose rows are a task's share of a scan.
pub type Spans = (usize, Vec<Test>);

/// `spans` has an entry for each scan, and `shuffled` for each shuffled input, in the order of the plan.
pub fn lower_task(
    work: &Work,
    spans: Vec<Option<Spans>>,
    shuffled: &[Tap],
    after: Option<i64>,
    view: &View,
    run: &Arc<Run>,
) -> Result<Chunks> {
    let threads = if let Sends::Stream(_) = work.head.sends { 1 } else { run.threads };
    let mut lowering = Lowering { is_task: true, ..Lowering::new(view, run, threads, work.first_free_slot) };
    lowering.join_filters.extend(work.join_filters.iter().map(|(id, test)| (*id, JoinFilter::of(Some(test.clone())))));
    let (mut spans, mut shuffled) = (spans.into_iter(), shuffled.iter().cloned());
    for (node, given) in work.plan.subtree().into_iter().zip(&work.given) {
        let (rows, partitions) = match (given, &node.op) {
            (Given::Nothing(_), Op::Scan(_)) => {
                lowering.spans.extend(spans.next().flatten().map(|spans| (node.address(), spans)));
                continue;
            }
            (Given::Nothing(_), _) => continue,
            (Given::Rows(bytes), _) => (Some(Tap::new(stream::iter(read_rows(bytes.clone())?.1).boxed())), 1),
            (Given::Shuffled | Given::States, _) => (shuffled.next(), threads),
        };
        let rows = rows.ok_or_else(|| malformed("a shuffled input is missing"))?;
        let mut flow = Flow::new(rows.into_source(), partitions, node.columns(), run);
        if let Given::States = given {
            lowering.states.insert(node.address(), flow);
        } else {
            // Without the hash that a shuffle went by.
            flow.select((0..flow.layout.len()).collect());
            lowering.given.insert(node.address(), flow);
        }
    }
    let (plan, width) = lowering.head(&work.plan, &work.head.sends, after)?;
    let plan = Arc::new(GlobalLimitExec::new(gather(plan), 0, work.head.limit));
    let columns: Vec<_> = (0..width).collect();
    Ok(pipeline::open(plan, 0, run.task.clone()).map_ok(move |chunk| chunk.select(&columns)).boxed())
}

impl Lowering<'_> {
    /// A plan, and how many of its columns are to be sent.
    fn head(&mut self, top: &Node, sends: &Sends, after: Option<i64>) -> Result<(PlanRef, usize)> {
        let set = |slots: &[Slot]| slots.iter().copied().collect::<SlotSet>();
        let (mut flow, slots) = match (sends, &top.op) {
            (Sends::States, Op::Aggregate { input, keys, calls }) => {
                let schema = schema_of(state_types(keys, calls)?);
                return Ok((
                    self.aggregate(top, input, keys, calls, true)?.into_raw_plan(&schema),
                    schema.fields().len(),
                ));
            }
            (Sends::States, _) => return Err(malformed("only an aggregation has states")),
            (Sends::Rows(slots), _) => (self.lower(top, &set(slots))?, slots.clone()),
            // The root counts its rows.
            (Sends::Candidates(slots), _) => (self.operator(top, &set(slots))?, slots.clone()),
            (Sends::Hashed(slots, keys), _) => {
                let (mut flow, hash) = (self.lower(top, &also(&set(slots), keys))?, self.fresh_slot());
                add_hash(&mut flow, keys, hash)?;
                (flow, [&slots[..], &[hash]].concat())
            }
            (Sends::Stream(slots), _) => {
                let ((scan, _), place) =
                    (scan_under(top).ok_or_else(|| malformed("a stream has no scan"))?, self.fresh_slot());
                self.request_places(scan, place, after);
                let slots = [&slots[..], &[place]].concat();
                let mut flow = self.lower(top, &set(&slots))?;
                after.map_or(Ok(()), |after| keep_after(&mut flow, place, after))?;
                (flow, slots)
            }
        };
        flow.select_slots(&slots)?;
        Ok((flow.into_plan(), slots.len()))
    }

    /// A scan for each span, one after the other.
    pub(super) fn scan_spans(&mut self, node: &Node, scan: &Scan, spans: Spans, needed: &SlotSet) -> Result<Flow> {
        let ((position, tests), mut scan) = (spans, scan.clone());
        let slot = scan.columns.iter().find(|(_, at)| *at == position).map(|&(slot, _)| slot).unwrap_or_else(|| {
            scan.columns.push((self.fresh_slot(), position));
            scan.columns[scan.columns.len() - 1].0
        });
        let column = Expr::slot(slot, scan.type_at(position));
        let flows = tests.into_iter().map(|test| {
            let mut scan = scan.clone();
            scan.filters.splice(0..0, terms_of(&test, &column)?);
            scan.tests.push((position, test));
            self.scan_some(node, &scan, needed, |_| Ok(()))
        });
        let flows = flows.collect::<Result<_>>()?;
        Flow::one_after_another(flows, self.threads).ok_or_else(|| malformed("a share has no span"))
    }
}

fn terms_of(test: &Test, column: &Expr) -> Result<Vec<Expr>> {
    // The bounds are another table's, which may have wider integers.
    let column = match column.ty {
        Type::Int2 | Type::Int4 => {
            Expr { kind: ExprKind::Cast { input: Box::new(column.clone()), explicit: false }, ty: Type::Int8 }
        }
        _ => column.clone(),
    };
    let term = |op, bound: &Bound<_>| match bound.clone() {
        Bound::Included(value) | Bound::Excluded(value) => {
            Some(Expr::compare(op, column.clone(), Expr::literal(value, column.ty.base())))
        }
        Bound::Unbounded => None,
    };
    match test {
        Test::IsNull => Ok(vec![Expr::null_test(column)]),
        Test::Range(low @ (Bound::Included(_) | Bound::Unbounded), high @ (Bound::Excluded(_) | Bound::Unbounded)) => {
            Ok(term(CompareOp::GtEq, low).into_iter().chain(term(CompareOp::Lt, high)).collect())
        }
        _ => Err(malformed("a span is not a range")),
    }
}

/// Of the key encoding, which is the same for equal values of the two sides' types.
fn add_hash(flow: &mut Flow, keys: &[Expr], slot: Slot) -> Result<()> {
    let keys: Vec<_> = keys.iter().map(|key| flow.key(key)).collect::<Result<_>>()?;
    flow.then(step::each(move |mut chunk| {
        let columns: Vec<_> = keys.iter().map(|key| (&chunk.columns[key.position], key.ty)).collect();
        let hashes = Int64Array::from_iter_values(key::encode_rows(&columns).iter().map(|row| key::hash(row) as i64));
        chunk.columns.push(Arc::new(hashes));
        Ok(chunk)
    }));
    flow.layout.push((slot, Type::Int8));
    Ok(())
}

fn keep_after(flow: &mut Flow, place: Slot, after: i64) -> Result<()> {
    let position = flow.position(place)?;
    flow.then(step::each(move |chunk| {
        let keep = chunk.columns[position].as_primitive::<Int64Type>().values().iter().map(|&at| at > after).collect();
        chunk.filter(&keep)
    }));
    Ok(())
}
