//! `ArtusScan`: reads a table's tablets and fresh rows on all cores, decoding only the rows that pass.
//!
//! Rows are dropped at the first level that can: the catalog's zone maps, indexes, searches of the sort order, each
//! block's zone map, tests on the encodings, and last the predicates that need decoded values. A partition takes a whole
//! tablet while any is untaken, and then helps with the others'.

mod ahead;
mod hops;
mod indexes;
mod join_filter;
mod lookup;
mod merged;
mod reader;
mod test_order;
pub mod top;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use ahead::Ahead;
use fulmar_artus::BLOCK_ROWS;
use fulmar_functions::{Expr, Optimization, Slot};
use fulmar_planner::Scan;
use fulmar_tables::{ScanParts, TabletScan};
use fulmar_types::{Result, Test};
use futures::{StreamExt, stream};
use hops::HopPlan;
use indexes::Indexes;
pub use indexes::index_names;
pub use join_filter::{FewKeys, JoinFilter};
pub use lookup::Lookup;
pub use merged::AggregateScan;
use reader::Reader;
use top::{Top, places};

use crate::chunk::Chunk;
use crate::pipeline::Chunks;
use crate::run::{Counters, Run};
use crate::step::expression::Conjunction;

/// The rows that are tested at once. A selective scan makes one chunk of them.
const MORSEL_ROWS: usize = 32 * BLOCK_ROWS;

pub struct ArtusScan {
    tablets: Vec<Tablet>,
    next_tablet: AtomicUsize,
    fresh: Vec<Chunk>,
    next_fresh: AtomicUsize,
    /// All the predicates, over `columns`, for fresh rows.
    fresh_filter: Conjunction,
    /// Positions in the table, as are all the others here.
    columns: Vec<usize>,
    output: Vec<usize>,
    tests: Vec<(usize, Test)>,
    hops: Option<HopPlan>,
    join_filters: Vec<(usize, Arc<JoinFilter>)>,
    indexes: Option<Indexes>,
    residual: Option<Residual>,
    /// What is left of it where indexes have answered all that they can.
    unanswered: Option<Residual>,
    top: Top,
    /// Made by the first reader, once the joins' tests are known.
    ahead: OnceLock<Option<Ahead>>,
    run: Arc<Run>,
    counters: Arc<Counters>,
}

/// Predicates that need decoded values, with the columns that they read.
type Residual = (Vec<usize>, Conjunction);

fn residual_of(scan: &Scan, terms: &[Expr]) -> Result<Option<Residual>> {
    let read: Vec<_> = terms.iter().flat_map(|term| term.slots()).collect();
    let (slots, columns): (Vec<_>, Vec<_>) =
        scan.columns.iter().filter(|(slot, _)| read.contains(slot)).copied().unzip();
    (!terms.is_empty()).then(|| Ok((columns, Conjunction::new(terms, &slots)?))).transpose()
}

struct Tablet {
    scan: TabletScan,
    /// The first row of the next morsel, at the start of a block.
    next_row: AtomicUsize,
}

impl Tablet {
    fn claim_morsel(&self) -> Option<Range<usize>> {
        let (start, end) = (self.next_row.fetch_add(MORSEL_ROWS, Ordering::Relaxed), self.scan.rows().end);
        (start < end).then(|| start..end.min(start + MORSEL_ROWS))
    }

    fn has_rows_left(&self) -> bool {
        self.next_row.load(Ordering::Relaxed) < self.scan.rows().end
    }

    fn give_up(&self) {
        self.next_row.store(self.scan.rows().end, Ordering::Relaxed);
    }
}

impl ArtusScan {
    pub fn new(
        scan: &Scan,
        output: &[(Slot, usize)],
        join_filters: Vec<(usize, Arc<JoinFilter>)>,
        parts: ScanParts,
        run: &Arc<Run>,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        counters.tablets_pruned.add(parts.pruned);
        let indexes = run.context.uses(Optimization::Indexes).then(|| Indexes::new(scan, &parts.tablets)).flatten();
        let unanswered = indexes.as_ref().map(|indexes| indexes.unanswered(scan)).unwrap_or_default();
        let tablets = parts.tablets.into_iter().map(|scan| {
            let next_row = AtomicUsize::new(scan.rows().start / BLOCK_ROWS * BLOCK_ROWS);
            Tablet { scan, next_row }
        });
        let (slots, columns): (Vec<_>, Vec<_>) = scan.columns.iter().copied().unzip();
        Ok(Self {
            tablets: tablets.collect(),
            next_tablet: AtomicUsize::new(0),
            fresh: parts.fresh.into_iter().flat_map(|batch| Chunk::from(batch).split()).collect(),
            next_fresh: AtomicUsize::new(0),
            fresh_filter: Conjunction::new(&scan.filters, &slots)?,
            columns,
            output: output.iter().map(|&(_, position)| position).collect(),
            tests: scan.tests.clone(),
            hops: HopPlan::new(&scan.table, &scan.tests).filter(|_| run.context.uses(Optimization::ScanToSeek)),
            join_filters,
            indexes,
            residual: residual_of(scan, &scan.residual)?,
            unanswered: residual_of(scan, &unanswered)?,
            top: Top::default(),
            ahead: OnceLock::new(),
            run: run.clone(),
            counters,
        })
    }

    /// The rows that the catalog could not rule out.
    pub fn rows(&self) -> usize {
        let stored = self.tablets.iter().map(|tablet| tablet.scan.rows().len());
        stored.chain(self.fresh.iter().map(|chunk| chunk.rows)).sum()
    }

    /// One partition's share.
    pub fn open(self: Arc<Self>) -> Chunks {
        let stored = stream::try_unfold(Reader::new(self.clone()), |mut reader| async move {
            Ok(reader.next().await?.map(|chunk| (chunk, reader)))
        });
        stored.chain(stream::iter(std::iter::from_fn(move || self.next_fresh()))).boxed()
    }

    /// `is_answered` says whether indexes have answered all of it that they can.
    fn residual(&self, is_answered: bool) -> Option<&Residual> {
        if is_answered { &self.unanswered } else { &self.residual }.as_ref()
    }

    /// The columns that are read only of a tablet in which some row passes the tests.
    fn decoded(&self, is_answered: bool) -> Vec<usize> {
        [&self.output[..], self.residual(is_answered).map_or(&[][..], |(positions, _)| positions)].concat()
    }

    /// The second value says whether the caller is the first to read the tablet.
    fn claim_tablet(&self) -> Option<(usize, bool)> {
        match self.next_tablet.fetch_add(1, Ordering::Relaxed) {
            untaken if untaken < self.tablets.len() => Some((untaken, true)),
            _ => self.tablets.iter().rposition(Tablet::has_rows_left).map(|busy| (busy, false)),
        }
    }

    fn next_fresh(&self) -> Option<Result<Chunk>> {
        let index = self.next_fresh.fetch_add(1, Ordering::Relaxed);
        let chunk = self.fresh.get(index)?;
        self.counters.fresh_rows.add(chunk.rows);
        let keep = self.fresh_filter.test(&chunk.select(&self.columns), &self.run.context);
        let mut output = chunk.select(&self.output);
        output.columns.extend(self.top.places.as_ref().map(|_| places(self.tablets.len() + index, 0..chunk.rows)));
        Some(keep.and_then(|keep| output.filter(&keep)))
    }
}
