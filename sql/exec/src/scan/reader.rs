//! One partition's walk over tablets: test a morsel on the encodings, then decode what is left a chunk at a time.

use std::ops::Range;
use std::sync::Arc;

use fulmar_artus::{BLOCK_ROWS, Column, Filter, Verdict};
use fulmar_tables::{DeadPositions, TabletScan};
use fulmar_types::{Result, Test};

use super::ArtusScan;
use super::ahead::Ahead;
use super::hops::{Hopper, Patience};
use super::indexes::Narrowed;
use super::test_order::TestOrder;
use super::top::{TabletTop, places};
use crate::chunk::{CHUNK_ROWS, Chunk};

const BLOCK_WORDS: usize = BLOCK_ROWS / 64;

pub struct Reader {
    scan: Arc<ArtusScan>,
    /// The scan's own tests and then its joins'.
    tests: Vec<(usize, Test)>,
    /// None until the joins' tests are known.
    order: Option<TestOrder>,
    tablet: Option<OpenTablet>,
    morsel: Morsel,
    patience: Patience,
}

struct OpenTablet {
    index: usize,
    /// The tablet with the columns that were loaded ahead, if the scan does that.
    prefetched: Option<TabletScan>,
    narrowed: Narrowed,
    /// One for each test, unless an index has answered it.
    filters: Vec<Option<(Arc<Column>, Filter)>>,
    hopper: Option<Hopper>,
    dead: Option<DeadPositions>,
    top: TabletTop,
    /// The columns to decode, by position in the table. Loaded once some row has passed.
    columns: Vec<Option<Arc<Column>>>,
}

#[derive(Default)]
struct Morsel {
    rows: Range<usize>,
    /// A bit for each row that is still a candidate.
    keep: Vec<u64>,
    /// The blocks before this have been yielded.
    next_block: usize,
}

impl Reader {
    pub fn new(scan: Arc<ArtusScan>) -> Self {
        Self {
            tests: scan.tests.clone(),
            scan,
            order: None,
            tablet: None,
            morsel: Morsel::default(),
            patience: Patience::default(),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Chunk>> {
        let scan = &*self.scan;
        if self.order.is_none() {
            for (position, filter) in &scan.join_filters {
                self.tests.extend(filter.test().await.map(|test| (*position, test.clone())));
            }
        }
        let order =
            self.order.get_or_insert_with(|| TestOrder::new(self.tests.iter().map(|(_, test)| test), scan.tests.len()));
        loop {
            scan.run.check_wanted()?;
            tokio::task::coop::consume_budget().await;
            let Some(open) = &mut self.tablet else {
                let Some((index, first)) = scan.claim_tablet() else { return Ok(None) };
                self.tablet = OpenTablet::new(scan, index, first, &self.tests).await?;
                let counter =
                    if self.tablet.is_some() { &scan.counters.tablets } else { &scan.counters.tablets_pruned };
                counter.add(usize::from(first));
                continue;
            };
            let tablet = &scan.tablets[open.index];
            if let Some((rows, selection)) = self.morsel.next_piece() {
                open.load(scan).await?;
                let chunk = open.decode(scan, rows, selection)?;
                if chunk.rows > 0 {
                    return Ok(Some(chunk));
                }
            } else if let Some(rows) = open.top.claim_morsel(scan, tablet) {
                let first_row = tablet.scan.rows().start.max(rows.start);
                let candidates = open.narrowed.candidates();
                if candidates.is_some_and(|candidates| !candidates.any_in(first_row..rows.end)) {
                    scan.counters.blocks_skipped.add(rows.len().div_ceil(BLOCK_ROWS));
                    continue;
                }
                self.morsel.start(rows.clone(), first_row);
                let hopped = open.hopper.as_ref().zip(scan.hops.as_ref()).and_then(|(hopper, plan)| {
                    let hop = || hopper.hop(plan, first_row..rows.end, &mut self.morsel.keep, &scan.counters.hops);
                    self.patience.attempt(hop).then_some(plan.answered())
                });
                candidates.iter().for_each(|candidates| candidates.keep_only(rows.clone(), &mut self.morsel.keep));
                open.dead.iter().for_each(|dead| dead.clear_in(rows.start, &mut self.morsel.keep));
                open.top.filter(scan, rows, &mut self.morsel.keep);
                self.morsel.test(&open.filters, hopped.unwrap_or_default(), order, scan);
            } else {
                if let Some(Some(ahead)) = scan.ahead.get() {
                    ahead.finished(!open.columns.is_empty());
                }
                self.tablet = None;
            }
        }
    }
}

impl OpenTablet {
    /// None if the tablet's zone maps or indexes rule it out, or it needs no reader but its `first`.
    async fn new(scan: &ArtusScan, index: usize, first: bool, tests: &[(usize, Test)]) -> Result<Option<Self>> {
        let tablet = &scan.tablets[index];
        if !tests.iter().all(|(position, test)| tablet.scan.may_match(*position, test)) {
            tablet.give_up();
            return Ok(None);
        }
        if !scan.top.claim(tablet, first, &scan.counters.top) {
            return Ok(None);
        }
        let mut narrowed = Narrowed::Not;
        if let Some(indexes) = &scan.indexes {
            narrowed = Box::pin(indexes.narrow(&tablet.scan, tests, &scan.run)).await?;
            if first {
                indexes.count(&tablet.scan, &scan.counters.indexes);
            }
        }
        if matches!(narrowed, Narrowed::Nothing) {
            tablet.give_up();
            return Ok(None);
        }
        let prefetched = match scan.ahead.get_or_init(|| Ahead::new(scan, tests)) {
            Some(ahead) => Some(Box::pin(ahead.take(&tablet.scan)).await?),
            None => None,
        };
        let tablet = prefetched.as_ref().unwrap_or(&tablet.scan);
        let mut filters = Vec::with_capacity(tests.len());
        for (place, (position, test)) in tests.iter().enumerate() {
            if narrowed.answers(place) {
                filters.push(None);
                continue;
            }
            let column = tablet.column(*position).await?;
            let filter = column.prepare(test);
            filters.push(Some((column, filter)));
        }
        let hopper = match &scan.hops {
            Some(plan) if filters.iter().all(Option::is_some) => plan.open(tablet).await?,
            _ => None,
        };
        let dead = tablet.dead_positions().await?;
        let top = scan.top.open(tablet, &scan.counters.top).await?;
        Ok(Some(Self { index, top, prefetched, narrowed, filters, hopper, dead, columns: Vec::new() }))
    }

    async fn load(&mut self, scan: &ArtusScan) -> Result<()> {
        if !self.columns.is_empty() {
            return Ok(());
        }
        let positions = scan.decoded(self.narrowed.answers_residual());
        if let Some(tablet) = &mut self.prefetched {
            *tablet = Box::pin(tablet.with_columns(&positions)).await?;
        }
        let tablet = self.prefetched.as_ref().unwrap_or(&scan.tablets[self.index].scan);
        for position in positions {
            self.columns.resize(self.columns.len().max(position + 1), None);
            self.columns[position] = Some(tablet.column(position).await?);
        }
        Ok(())
    }

    fn read(&self, positions: &[usize], rows: &Range<usize>, selection: Option<&[u32]>) -> Chunk {
        let columns = positions.iter().filter_map(|&position| self.columns[position].as_ref());
        let columns = columns.map(|column| column.read_loose(rows.clone(), selection)).collect();
        Chunk { columns, rows: selection.map_or(rows.len(), <[u32]>::len) }
    }

    fn decode(&self, scan: &ArtusScan, rows: Range<usize>, selection: Option<Vec<u32>>) -> Result<Chunk> {
        let Some((positions, residual)) = scan.residual(self.narrowed.answers_residual()) else {
            let chunk = self.read(&scan.output, &rows, selection.as_deref());
            return Ok(self.with_places(scan, chunk, rows, selection.as_deref()));
        };
        let tested = self.read(positions, &rows, selection.as_deref());
        let keep = residual.test(&tested, &scan.run.context)?;
        let passed: Vec<_> = match selection {
            Some(selection) => keep.set_indices().map(|at| selection[at]).collect(),
            None => keep.set_indices_u32().collect(),
        };
        // The columns that the predicate has decoded are filtered; the others are decoded for the survivors alone.
        let decoded = |position: &usize| positions.iter().position(|tested| tested == position);
        let reused: Vec<_> = scan.output.iter().filter_map(decoded).collect();
        let others: Vec<_> = scan.output.iter().copied().filter(|position| decoded(position).is_none()).collect();
        let mut reused = tested.select(&reused).filter(&keep)?.columns.into_iter();
        let mut others = self.read(&others, &rows, Some(&passed)).columns.into_iter();
        let columns =
            scan.output.iter().filter_map(|at| if decoded(at).is_some() { reused.next() } else { others.next() });
        Ok(self.with_places(scan, Chunk { columns: columns.collect(), rows: passed.len() }, rows, Some(&passed)))
    }

    fn with_places(&self, scan: &ArtusScan, mut chunk: Chunk, rows: Range<usize>, selection: Option<&[u32]>) -> Chunk {
        chunk.columns.extend(scan.top.places.as_ref().map(|_| match selection {
            Some(selection) => places(self.index, selection.iter().map(|&at| rows.start + at as usize)),
            None => places(self.index, rows),
        }));
        chunk
    }
}

impl Morsel {
    /// Rows before `first_row` belong to another tablet of the same file.
    fn start(&mut self, rows: Range<usize>, first_row: usize) {
        let below = |bits: usize, word: usize| match bits.saturating_sub(word * 64) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        };
        let foreign = first_row.saturating_sub(rows.start);
        self.keep.clear();
        self.keep.extend((0..rows.len().div_ceil(64)).map(|word| below(rows.len(), word) & !below(foreign, word)));
        (self.rows, self.next_block) = (rows, 0);
    }

    /// The candidates are known to pass the tests whose indexes are in `passed`.
    fn test(
        &mut self,
        filters: &[Option<(Arc<Column>, Filter)>],
        passed: &[usize],
        order: &mut TestOrder,
        scan: &ArtusScan,
    ) {
        let mut skipped = 0;
        for (words, start) in self.keep.chunks_mut(BLOCK_WORDS).zip(self.rows.clone().step_by(BLOCK_ROWS)) {
            let block = start..self.rows.end.min(start + BLOCK_ROWS);
            let fails = |(_, filter): &(_, Filter)| filter.verdict(block.clone()) == Verdict::None;
            if words.iter().all(|&word| word == 0) || filters.iter().flatten().any(fails) {
                words.fill(0);
                skipped += 1;
            }
        }
        scan.counters.blocks_skipped.add(skipped);
        scan.counters.blocks.add(self.rows.len().div_ceil(BLOCK_ROWS) - skipped);
        order.run(count(&self.keep), |index| {
            if let Some((column, filter)) = filters[index].as_ref().filter(|_| !passed.contains(&index)) {
                column.filter(filter, self.rows.clone(), &mut self.keep);
            }
            count(&self.keep)
        });
    }

    /// The next blocks that hold up to a chunk of candidates, and which of their rows those are, unless all.
    fn next_piece(&mut self) -> Option<(Range<usize>, Option<Vec<u32>>)> {
        let (mut first, mut candidates) = (self.next_block, 0);
        for in_block in self.keep.chunks(BLOCK_WORDS).skip(first).map(count) {
            if candidates + in_block > CHUNK_ROWS {
                break;
            }
            candidates += in_block;
            self.next_block += 1;
            if candidates == 0 {
                first = self.next_block;
            }
        }
        if candidates == 0 {
            return None;
        }
        let row_of = |block: usize| self.rows.end.min(self.rows.start + block * BLOCK_ROWS);
        let rows = row_of(first)..row_of(self.next_block);
        let words = self.keep[first * BLOCK_WORDS..].iter().take(rows.len().div_ceil(64));
        Some((rows.clone(), (candidates < rows.len()).then(|| set_bits(words, candidates))))
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
pub(super) fn count(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

fn set_bits<'a>(words: impl Iterator<Item = &'a u64>, count: usize) -> Vec<u32> {
    let mut bits = Vec::with_capacity(count);
    for (mut word, base) in words.copied().zip((0..).step_by(64)) {
        bits.extend((0..word.count_ones()).map(|_| {
            let bit = base + word.trailing_zeros();
            word &= word - 1;
            bit
        }));
    }
    bits
}
