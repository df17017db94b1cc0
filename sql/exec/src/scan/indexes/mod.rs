//! Narrows a scan by its table's indexes: to tablets by the catalog's bitmaps, and to rows by each file's own.
//!
//! Both are worked out once for a file, whatever the number of its tablets and readers. An index counts a test's rows
//! before it collects them, and is passed over where they are so many that testing every row is quicker.

mod terms;
mod tree;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use fulmar_functions::Expr;
use fulmar_planner::Scan;
use fulmar_state::{FileId, Table};
use fulmar_tables::TabletScan;
use fulmar_types::{Error, Result, Test};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;
pub use terms::index_names;
use terms::{Source, Term};
use tokio::sync::OnceCell;
use tree::Tree;

use crate::run::{Counter, IndexCounters, Run};

/// An index beats a test on packed integers or codes if it leaves one row in this many.
const PACKED_SHARE: usize = 64;
/// And a test that decodes, if it leaves one in this many.
const DECODED_SHARE: usize = 8;
/// How many files of a remote store are searched at a time.
const FILES_AT_ONCE: usize = 32;

impl IndexCounters {
    /// For EXPLAIN ANALYZE. A level that had no part has no text.
    pub fn describe(&self) -> [(&'static str, String); 2] {
        let [unlisted, searched, passed_over, skipped] =
            [&self.unlisted, &self.searched, &self.passed_over, &self.rows_skipped].map(Counter::get);
        let line = |count: usize, text| if count > 0 { text } else { String::new() };
        let search = format!("tablets={searched} rows skipped={skipped} passed over={passed_over}");
        [
            ("Catalog Bitmaps", line(unlisted, format!("tablets pruned={unlisted}"))),
            ("Index Search", line(searched + passed_over, search)),
        ]
    }
}

pub struct Indexes {
    table: Arc<Table>,
    residual_terms: Vec<Term>,
    /// Made by the first reader, once the joins' tests are known.
    test_terms: OnceLock<Vec<Term>>,
    files: HashMap<FileId, File>,
    searched_ahead: OnceCell<()>,
}

struct File {
    first: TabletScan,
    /// How many of its rows the scan is to read.
    rows: usize,
    /// The places of its tablets that the catalog cannot rule out.
    tablets: OnceLock<RoaringBitmap>,
    /// None if its indexes were passed over.
    candidates: OnceCell<Option<Arc<Candidates>>>,
}

/// The rows of a file that its indexes leave.
pub struct Candidates {
    rows: RoaringBitmap,
    /// The places of the reader's tests that they all pass.
    passed: Vec<usize>,
    pass_residual: bool,
}

/// What indexes tell of a tablet.
pub enum Narrowed {
    Nothing,
    To(Arc<Candidates>),
    Not,
}

impl Indexes {
    /// None if no index bears on the scan.
    pub fn new(scan: &Scan, tablets: &[TabletScan]) -> Option<Self> {
        if index_names(scan).is_empty() {
            return None;
        }
        let mut files = HashMap::default();
        for tablet in tablets {
            let new = || File { first: tablet.clone(), rows: 0, tablets: OnceLock::new(), candidates: OnceCell::new() };
            files.entry(tablet.file().id).or_insert_with(new).rows += tablet.rows().len();
        }
        let (table, residual_terms) = (scan.table.clone(), terms::of_residual(scan));
        Some(Self { table, residual_terms, test_terms: OnceLock::new(), files, searched_ahead: OnceCell::new() })
    }

    /// The residual predicates that no index answers exactly.
    pub fn unanswered(&self, scan: &Scan) -> Vec<Expr> {
        let is_open = |&place: &usize| self.residual_terms.iter().all(|term| term.source != Source::Residual(place));
        (0..scan.residual.len()).filter(is_open).map(|place| scan.residual[place].clone()).collect()
    }

    /// `tests` are the scan's own and then its joins', and the same in every call.
    pub async fn narrow(&self, tablet: &TabletScan, tests: &[(usize, Test)], run: &Run) -> Result<Narrowed> {
        self.test_terms.get_or_init(|| terms::of_tests(&self.table, tests));
        if tablet.is_remote() && run.context.prefetch {
            self.searched_ahead.get_or_try_init(|| self.search_all(run)).await?;
        }
        if self.is_listed(tablet) {
            self.search(&self.files[&tablet.file().id]).await?;
        }
        Ok(self.known(tablet))
    }

    /// As [`Self::narrow`], from what has been searched so far.
    pub fn known(&self, tablet: &TabletScan) -> Narrowed {
        match self.candidates(tablet) {
            _ if !self.is_listed(tablet) => Narrowed::Nothing,
            Some(candidates) if !candidates.any_in(tablet.rows()) => Narrowed::Nothing,
            Some(candidates) => Narrowed::To(candidates.clone()),
            None => Narrowed::Not,
        }
    }

    /// Once for each tablet, after [`Self::narrow`].
    pub fn count(&self, tablet: &TabletScan, counters: &IndexCounters) {
        match self.candidates(tablet) {
            _ if !self.is_listed(tablet) => counters.unlisted.add(1),
            Some(candidates) => {
                counters.searched.add(1);
                let left = candidates.rows.range_cardinality(narrow(tablet.rows()));
                counters.rows_skipped.add(tablet.rows().len() - left as usize);
            }
            None => counters.passed_over.add(1),
        }
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.test_terms.get().into_iter().flatten().chain(&self.residual_terms)
    }

    fn candidates(&self, tablet: &TabletScan) -> Option<&Arc<Candidates>> {
        self.files[&tablet.file().id].candidates.get()?.as_ref()
    }

    fn is_listed(&self, tablet: &TabletScan) -> bool {
        self.tablets_of(&self.files[&tablet.file().id]).contains(tablet.place() as u32)
    }

    fn tablets_of<'a>(&self, file: &'a File) -> &'a RoaringBitmap {
        file.tablets.get_or_init(|| {
            let file = file.first.file();
            let leaf = |(position, test): &(usize, Test)| file.tablets_that_may_match(&self.table, *position, test);
            self.terms().fold((0..file.tablets.len() as u32).collect(), |left, term| left & term.tree.evaluate(&leaf))
        })
    }

    /// Overlaps the round trips, and lets the scan load ahead only what the indexes leave it to read.
    async fn search_all(&self, run: &Run) -> Result<()> {
        let files = self.files.values().filter(|file| !self.tablets_of(file).is_empty());
        let searches: Vec<_> = files.map(|file| self.search(file)).collect();
        let mut searches = stream::iter(searches).buffer_unordered(FILES_AT_ONCE);
        while searches.try_next().await?.is_some() {
            run.check_wanted()?;
        }
        Ok(())
    }

    async fn search(&self, file: &File) -> Result<()> {
        file.candidates.get_or_try_init(|| self.find_candidates(file)).await.map(drop)
    }

    async fn find_candidates(&self, file: &File) -> Result<Option<Arc<Candidates>>> {
        let terms: Vec<_> = self.terms().filter_map(|term| Some((term, self.limit(term, file)?))).collect();
        let mut positions: Vec<_> = terms.iter().flat_map(|(term, _)| term.tree.leaves()).map(|leaf| leaf.0).collect();
        positions.sort_unstable();
        positions.dedup();
        let load = async |position: usize| Ok::<_, Error>((position, file.first.inverted_index(position).await?));
        let loads: Vec<_> = positions.into_iter().map(load).collect();
        let indexes: BTreeMap<_, _> = try_join_all(loads).await?.into_iter().collect();

        let search = |(position, test): &(usize, Test)| {
            let matches = indexes[position].as_ref()?.search(test);
            let count = matches.count();
            Some((matches, count))
        };
        let (mut rows, mut answered) = (None, Vec::new());
        for (term, limit) in terms {
            let mut is_exact = true;
            let Some((tree, _)) = term.tree.within(limit, &mut is_exact, &search) else { continue };
            let passing = tree.evaluate(&|matches| matches.rows());
            rows = Some(if let Some(earlier) = rows { passing & earlier } else { passing });
            answered.extend(is_exact.then_some(term.source));
        }
        let is_answered = |term: &Term| term.source == Source::Implied || answered.contains(&term.source);
        let passed = answered.iter().filter_map(|source| if let Source::Test(at) = source { Some(*at) } else { None });
        let (passed, pass_residual) = (passed.collect(), self.residual_terms.iter().all(is_answered));
        Ok(rows.map(|rows| Arc::new(Candidates { rows, passed, pass_residual })))
    }

    /// The most rows that it pays to collect for a term. None where the zone maps of sorted rows do as well.
    fn limit(&self, term: &Term, file: &File) -> Option<usize> {
        let (&Tree::Leaf((position, _)), Source::Test(_)) = (&term.tree, term.source) else {
            return Some(file.rows / DECODED_SHARE);
        };
        // Strings have a dictionary only if they repeat.
        let is_mostly_distinct = file.first.file().zones.get(position).is_some_and(|it| it.distinct * 4 > it.rows);
        let is_decoded = is_mostly_distinct && self.table.columns[position].ty.length() < 0;
        let share = if is_decoded { DECODED_SHARE } else { PACKED_SHARE };
        (self.table.sort_by.first() != Some(&position)).then_some(file.rows / share)
    }
}

impl Narrowed {
    pub fn candidates(&self) -> Option<&Candidates> {
        if let Self::To(candidates) = self { Some(candidates) } else { None }
    }

    /// Whether every row that is left passes the reader's test at this place.
    pub fn answers(&self, test: usize) -> bool {
        self.candidates().is_some_and(|candidates| candidates.passed.contains(&test))
    }

    /// The same for the residual predicates that are not [`Indexes::unanswered`].
    pub fn answers_residual(&self) -> bool {
        self.candidates().is_some_and(|candidates| candidates.pass_residual)
    }
}

impl Candidates {
    pub fn any_in(&self, rows: Range<usize>) -> bool {
        self.rows.range(narrow(rows)).next().is_some()
    }

    /// Clears the bits of the others among `rows`. Bit 0 is the first of those.
    pub fn keep_only(&self, rows: Range<usize>, keep: &mut [u64]) {
        let mut held = vec![0u64; keep.len()];
        self.rows.range(narrow(rows.clone())).for_each(|row| {
            let bit = row as usize - rows.start;
            held[bit / 64] |= 1 << (bit % 64);
        });
        keep.iter_mut().zip(held).for_each(|(keep, held)| *keep &= held);
    }
}

fn narrow(rows: Range<usize>) -> Range<u32> {
    rows.start as u32..rows.end as u32
}
