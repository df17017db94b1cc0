//! Scans an aggregate table. Storage merges one range of keys at a time, and a plain scan filters each.

use std::sync::Arc;

use fulmar_functions::{Expr, Slot, as_test, eval_row};
use fulmar_planner::Scan;
use fulmar_tables::{Overflow, Overlaps, ScanParts, View};
use fulmar_types::{Error, Result, Value};
use futures::{StreamExt, TryStreamExt, stream};

use super::{ArtusScan, JoinFilter};
use crate::pipeline::Chunks;
use crate::run::{Counters, Run};

pub struct AggregateScan {
    /// The rows that need no merging.
    plain: Arc<ArtusScan>,
    /// None if the query's own aggregates merge the facts.
    overlaps: Option<Overlaps>,
    plan: Plan,
}

/// All that a plain scan takes besides its rows.
struct Plan {
    scan: Scan,
    output: Vec<(Slot, usize)>,
    join_filters: Vec<(usize, Arc<JoinFilter>)>,
    run: Arc<Run>,
    counters: Arc<Counters>,
}

impl AggregateScan {
    pub fn new(
        scan: &Scan,
        output: &[(Slot, usize)],
        join_filters: Vec<(usize, Arc<JoinFilter>)>,
        view: &View,
        run: &Arc<Run>,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        let (table, columns): (_, Vec<_>) = (scan.table.id, scan.columns.iter().map(|&(_, at)| at).collect());
        let facts = if scan.absorbed { view.scan_facts(table, &scan.tests, &columns)? } else { None };
        let (plain, mut overlaps) = match facts {
            Some(facts) => (facts, None),
            None => view.scan_merged(table, &scan.tests, &columns).map(|all| (all.plain, Some(all.overlaps)))?,
        };
        overlaps.iter_mut().filter(|_| run.context.prefetch).for_each(Overlaps::prefetch);
        let mut scan = scan.clone();
        // A key that fails a test may be half merged, and must not reach a term that can fail.
        scan.filters.sort_by_cached_key(|term| as_test(term).is_none());
        let plan = Plan { scan, output: output.into(), join_filters, run: run.clone(), counters };
        Ok(Self { plain: plan.over(plain)?, overlaps, plan })
    }

    /// The stored rows that the catalog could not rule out.
    pub fn rows(&self) -> usize {
        self.plain.rows() + self.overlaps.as_ref().map_or(0, Overlaps::rows)
    }

    /// One partition's share. Merges come first, since the plain rows can be shared out more evenly.
    pub fn open(self: Arc<Self>) -> Chunks {
        let plain = self.plain.clone().open();
        let slices = stream::try_unfold(self, |scan| async move {
            Ok::<_, Error>(scan.next_slice().await?.map(|slice| (slice.open(), scan)))
        });
        slices.try_flatten().chain(plain).boxed()
    }

    async fn next_slice(&self) -> Result<Option<Arc<ArtusScan>>> {
        let Some(overlaps) = &self.overlaps else { return Ok(None) };
        self.plan.run.check_wanted()?;
        // A task that this thread has woken cannot be taken by another until it yields, and a merge is long.
        tokio::task::yield_now().await;
        let Some(merged) = overlaps.next().await? else { return Ok(None) };
        self.plan.counters.facts_merged.add(merged.folded);
        for overflow in merged.overflows {
            if self.plan.needs(&overflow).await? {
                return Err(overflow.error);
            }
        }
        self.plan.over(merged.parts).map(Some)
    }
}

impl Plan {
    fn over(&self, parts: ScanParts) -> Result<Arc<ArtusScan>> {
        let (filters, counters) = (self.join_filters.clone(), self.counters.clone());
        ArtusScan::new(&self.scan, &self.output, filters, parts, &self.run, counters).map(Arc::new)
    }

    /// Whether the row passes every condition that does not read a sum which has overflowed.
    async fn needs(&self, row: &Overflow) -> Result<bool> {
        let position = |slot| self.scan.columns.iter().find(|(own, _)| *own == slot).map(|&(_, at)| at);
        let is_known =
            |term: &&Expr| term.slots().into_iter().filter_map(position).all(|at| !row.columns.contains(&at));
        let value = |slot| position(slot).map_or(Value::Null, |at| row.values[at].clone());
        for term in self.scan.filters.iter().filter(is_known) {
            if eval_row(term, &value, &[], &self.run.context)? != Value::Bool(true) {
                return Ok(false);
            }
        }
        for (position, filter) in self.join_filters.iter().filter(|(at, _)| !row.columns.contains(at)) {
            if filter.test().await.is_some_and(|test| !test.matches(&row.values[*position])) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
