//! What a scan under a top-k makes of its threshold, which tightens while the scan runs.
//!
//! The threshold only ever stands for rows that have reached the top-k. So whatever lies between the two may drop
//! or repeat rows, and a row that fails it is still one that would have lost.

mod fetch;
mod filter;
mod sources;
mod walk;

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

pub use fetch::{Places, places};
use filter::TopFilter;
use fulmar_artus::BLOCK_ROWS;
use fulmar_functions::{Context, Optimization};
use fulmar_tables::TabletScan;
use fulmar_types::{Result, Value};
pub use sources::{KeySource, ScanKey, sources};
pub use walk::SortedPrefix;
use walk::Walk;

use super::{ArtusScan, MORSEL_ROWS, Tablet};
use crate::run::TopCounters;
use crate::step::sort::Threshold;

/// What a top-k asks of one scan.
#[derive(Default)]
pub struct Top {
    pub bound: Option<Bound>,
    /// Set if each row is to have its place as a last column.
    pub places: Option<Arc<Places>>,
    /// A place up to which no row is wanted.
    pub after: Option<i64>,
}

pub struct Bound {
    threshold: Arc<Threshold>,
    /// The top-k's first keys.
    keys: Vec<ScanKey>,
    /// How many it has in all. A row that ties on all of them is not needed.
    key_count: usize,
    filters: bool,
    sorted: Option<SortedPrefix>,
}

/// One reader's use of a bound in one tablet.
#[derive(Default)]
pub struct TabletTop {
    filter: Option<TopFilter>,
    walk: Option<Walk>,
    /// Values mostly grow along a table, and the threshold should tighten early.
    is_backward: bool,
}

impl Bound {
    /// None if the session's settings leave it nothing to do.
    pub fn new(source: KeySource<'_>, key_count: usize, threshold: &Arc<Threshold>, context: &Context) -> Option<Self> {
        let sorted = SortedPrefix::of(&source).filter(|_| context.uses(Optimization::SortedLimit));
        let (filters, threshold) = (context.uses(Optimization::TopFilter), threshold.clone());
        (filters || sorted.is_some()).then_some(Self { threshold, keys: source.keys, key_count, filters, sorted })
    }

    /// Puts first the tablets whose zone maps promise most.
    fn arrange(&self, tablets: &mut [Tablet]) {
        let key = self.keys[self.sorted.as_ref().map_or(0, SortedPrefix::first_varying)];
        fn best(key: ScanKey, tablet: &TabletScan) -> &Value {
            match tablet.zone(key.position).filter(|zone| zone.nulls == 0 || !key.nulls_first) {
                Some(zone) if key.descending => &zone.max,
                Some(zone) => &zone.min,
                None => &Value::Null,
            }
        }
        tablets.sort_by(|a, b| key.compare(best(key, &a.scan), best(key, &b.scan)));
    }

    /// Whether a row with these values of the first keys may beat the threshold.
    fn admits(&self, values: impl Iterator<Item = Value>) -> bool {
        let Some(bar) = self.threshold.bar() else { return true };
        let mut compared = 0;
        for ((value, key), bar) in values.zip(&self.keys).zip(&bar.values) {
            match key.compare(&value, bar) {
                Ordering::Equal => compared += 1,
                order => return order.is_lt(),
            }
        }
        compared < self.key_count
    }
}

impl ArtusScan {
    pub fn with_top(mut self, top: Top) -> Self {
        top.bound.iter().for_each(|bound| bound.arrange(&mut self.tablets));
        top.places.iter().for_each(|places| places.learn(&self));
        top.after.iter().for_each(|&place| self.skip_to(place));
        Self { top, ..self }
    }
}

impl Top {
    /// Whether to open the tablet. One that is walked in order needs no reader but its `first`.
    pub(super) fn claim(&self, tablet: &Tablet, first: bool, counters: &TopCounters) -> bool {
        let Some(bound) = &self.bound else { return true };
        let has_lost = bound.filters && !filter::may_match(bound, &tablet.scan);
        let is_walked = bound.sorted.as_ref().is_some_and(|sorted| sorted.keys_in_order(bound, &tablet.scan).is_some());
        if has_lost || is_walked {
            tablet.give_up();
        }
        counters.rows_dropped.add(if has_lost && first { tablet.scan.rows().len() } else { 0 });
        !has_lost && (first || !is_walked)
    }

    pub(super) async fn open(&self, tablet: &TabletScan, counters: &TopCounters) -> Result<TabletTop> {
        let Some(bound) = &self.bound else { return Ok(TabletTop::default()) };
        let walk = Box::pin(Walk::start(bound, tablet)).await?;
        counters.tablets_walked.add(usize::from(walk.is_some()));
        let filter = match bound.filters {
            true => Some(TopFilter::new(tablet.column(bound.keys[0].position).await?)),
            false => None,
        };
        Ok(TabletTop { is_backward: bound.filters && bound.keys[0].descending, filter, walk })
    }
}

impl TabletTop {
    pub(super) fn claim_morsel(&mut self, scan: &ArtusScan, tablet: &Tablet) -> Option<Range<usize>> {
        if let Some((walk, bound)) = self.walk.as_mut().zip(scan.top.bound.as_ref()) {
            return walk.next(bound, &scan.counters.top);
        }
        let (morsel, all) = (tablet.claim_morsel()?, tablet.scan.rows());
        if !self.is_backward {
            return Some(morsel);
        }
        let first = all.start / BLOCK_ROWS * BLOCK_ROWS;
        let last = first + (all.end - 1 - first) / MORSEL_ROWS * MORSEL_ROWS;
        let start = last - (morsel.start - first);
        Some(start..all.end.min(start + MORSEL_ROWS))
    }

    /// Clears the bits of those of `rows` that cannot beat the threshold.
    pub(super) fn filter(&mut self, scan: &ArtusScan, rows: Range<usize>, keep: &mut [u64]) {
        if let Some((filter, bound)) = self.filter.as_mut().zip(scan.top.bound.as_ref()) {
            scan.counters.top.rows_dropped.add(filter.apply(bound, rows, keep));
        }
    }
}
