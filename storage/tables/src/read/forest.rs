//! The files of a large table, in one tree for each order that a query may search them in.
//!
//! Every tree holds every tablet, and its nodes carry the united zone maps of the columns that it is ordered by. So any
//! tree can answer any tests, and one that is ordered by a tested column passes over nearly all the rest. The next
//! version's trees share every node with these but those above the files that have changed.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use fulmar_state::{Cursor, KeySpan, PartitionBy, PlacedFile, Table, Tablet, Tree, TreeItem};
use fulmar_types::{Test, Value, Zone};

use super::statistics::union;
use super::{TableStatistics, TabletScan};
use crate::files::{LazyFile, Opener};

/// What it costs to test one tablet, as a number of nodes. Its description is several pointers away.
const TABLET_COST: usize = 4;
/// Overlaps are counted up to this many.
const DEEPEST: usize = 1024;

static NO_SPAN: KeySpan = KeySpan { first: Bytes::new(), last: Bytes::new() };
/// It rules nothing out.
static NO_ZONE: Zone = Zone { min: Value::Null, max: Value::Null, nulls: 1, rows: 2, distinct: 1 };

pub(crate) struct Forest {
    pub opener: Arc<Opener>,
    /// The first is by arrival.
    trees: Vec<Ranked>,
}

pub(super) struct Ranked {
    pub ranking: Ranking,
    pub entries: Tree<Entry>,
    depth: OnceLock<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ranking {
    /// Files, as the catalog lists them.
    Arrival,
    /// Tablets, by sort key.
    SortKey,
    /// Tablets, by partition and then by sort key.
    Partition,
    /// Files, by this unique key.
    Key(u16),
}

/// A tablet, or a file by its first tablet.
#[derive(Clone)]
pub(super) struct Entry {
    pub file: Arc<LazyFile>,
    tablet: u32,
    ranking: Ranking,
}

pub(super) struct Summary {
    /// From the least key of the ranking to the greatest.
    pub span: KeySpan,
    /// One for each of [`Ranking::columns`].
    zones: Box<[Zone]>,
    /// For each `bucket` term, where the ranking is by partition.
    buckets: Box<[RangeInclusive<u32>]>,
    tablets: usize,
    /// Whether no two entries' spans share a key.
    is_disjoint: bool,
    has_partial: bool,
}

impl Forest {
    pub fn empty(opener: Arc<Opener>) -> Self {
        let table = &opener.table;
        let (is_sorted, is_partitioned) = (!table.sort_by.is_empty(), !table.partition_by.is_empty());
        let keys = (0..table.keys.len()).filter(|&key| is_partitioned || !table.is_sorted_by(key));
        let rankings = [Ranking::Arrival]
            .into_iter()
            .chain(is_sorted.then_some(Ranking::SortKey))
            .chain(is_partitioned.then_some(Ranking::Partition))
            .chain(keys.map(|key| Ranking::Key(key as u16)));
        Self { trees: rankings.map(|ranking| Ranked::new(ranking, Tree::default())).collect(), opener }
    }

    pub fn edited(&self, lost: &[&PlacedFile], gained: &[Arc<LazyFile>]) -> Self {
        let found = lost.iter().filter_map(|lost| self.files().find(|entry| entry.file.place.cmp(&lost.place)));
        let lost: Vec<_> = found.map(|entry| entry.file.clone()).collect();
        let edit = |&Ranked { ranking, ref entries, .. }: &Ranked| {
            Ranked::new(ranking, entries.edited(ranking.entries_of(&lost), ranking.entries_of(gained)))
        };
        Self { opener: self.opener.clone(), trees: self.trees.iter().map(edit).collect() }
    }

    pub(super) fn files(&self) -> &Tree<Entry> {
        &self.trees[0].entries
    }

    pub(super) fn statistics(&self) -> TableStatistics {
        let columns = self.files().summary().map_or_else(Vec::new, |all| all.zones.to_vec());
        TableStatistics { rows: columns.first().map_or(0, |zone| zone.rows), columns }
    }

    /// The tree to search for a value of this unique key, or else in the sort order.
    pub(super) fn for_seek(&self, unique: Option<usize>) -> &Ranked {
        let by_key = unique.and_then(|key| self.ranked(Ranking::Key(key as u16)));
        by_key.or(self.ranked(Ranking::SortKey)).unwrap_or(&self.trees[0])
    }

    /// Whether the tablets share no key, and hold no partial measure.
    pub fn is_compact(&self) -> bool {
        let ranked = self.ranked(Ranking::Partition).or(self.ranked(Ranking::SortKey));
        ranked.and_then(|ranked| ranked.entries.summary()).is_some_and(|all| all.is_disjoint && !all.has_partial)
    }

    fn ranked(&self, ranking: Ranking) -> Option<&Ranked> {
        self.trees.iter().find(|ranked| ranked.ranking == ranking)
    }

    /// The tablets that may pass every test, each as its file and its place in that, in the catalog's order.
    pub(super) fn matching(&self, tests: &[(usize, Test)]) -> Vec<(&LazyFile, usize)> {
        let mut found = Vec::new();
        for entry in self.candidates(tests).into_iter().flatten() {
            let matching = entry.tablets().filter(|&tablet| entry.may_match(tablet, tests));
            found.extend(matching.map(|tablet| (&*entry.file, tablet)));
        }
        found.sort_unstable_by_key(|&(file, tablet)| (file.place, tablet));
        found
    }

    /// The leaves that one tree cannot rule out. Which is best depends on how the table was loaded, so all that know a
    /// tested column are walked at once, each while it has cost the least, and the first to finish is taken.
    fn candidates(&self, tests: &[(usize, Test)]) -> Vec<&[Entry]> {
        let table = &*self.opener.table;
        let walks = self.trees.iter().map(|ranked| Walk::new(table, ranked, tests)).enumerate();
        let useful = walks.filter(|(index, walk)| *index == 0 || !walk.tests.is_empty());
        let mut walks: Vec<_> = useful.map(|(_, walk)| walk).collect();
        while let Some(cheapest) = walks.iter_mut().min_by_key(|walk| walk.cost) {
            if !cheapest.step(table) {
                return std::mem::take(&mut cheapest.leaves);
            }
        }
        Vec::new()
    }

    /// How many tablets pruning would test one by one.
    #[cfg(test)]
    pub fn tablets_tested(&self, tests: &[(usize, Test)]) -> usize {
        self.candidates(tests).into_iter().flatten().map(|entry| entry.tablets().len()).sum()
    }
}

/// One tree's search for the leaves that may match.
struct Walk<'a, 't> {
    cursor: Cursor<'a, Entry>,
    /// Each after the place of its column's zone in a summary.
    tests: Vec<(usize, &'t (usize, Test))>,
    leaves: Vec<&'a [Entry]>,
    /// That of the nodes so far, and what their tablets will cost.
    cost: usize,
}

impl<'a, 't> Walk<'a, 't> {
    fn new(table: &Table, ranked: &'a Ranked, tests: &'t [(usize, Test)]) -> Self {
        let columns = ranked.ranking.columns(table);
        let tests = tests.iter().filter_map(|test| Some((columns.iter().position(|&at| at == test.0)?, test)));
        Self { cursor: ranked.entries.cursor(), tests: tests.collect(), leaves: Vec::new(), cost: 0 }
    }

    /// False at the end.
    fn step(&mut self, table: &Table) -> bool {
        let mut tablets = 0;
        let entered = self.cursor.step(|summary| {
            tablets = summary.tablets;
            self.tests.iter().all(|&(slot, (position, test))| {
                table.may_match(*position, test, &summary.zones[slot], summary.buckets.iter().cloned())
            })
        });
        self.cost += 1;
        if let Some(leaf) = entered.filter(|leaf| !leaf.is_empty()) {
            self.cost += tablets * TABLET_COST;
            self.leaves.push(leaf);
        }
        entered.is_some()
    }
}

impl Ranked {
    fn new(ranking: Ranking, entries: Tree<Entry>) -> Self {
        Self { ranking, entries, depth: OnceLock::new() }
    }

    /// The entries whose spans `meets` accepts. It must accept any span that includes one of those.
    pub fn meeting(&self, meets: impl Fn(&KeySpan) -> bool + Copy) -> impl Iterator<Item = &Entry> {
        self.entries.search(move |summary| meets(&summary.span)).filter(move |entry| meets(entry.keys()))
    }

    /// An estimate of how many entries share a key: the most that do where the oldest, middle or newest file begins.
    pub fn depth(&self, forest: &Forest) -> usize {
        *self.depth.get_or_init(|| {
            let files = forest.files();
            let samples = [0, files.len() / 2, files.len().saturating_sub(1)].into_iter();
            let depths = samples.filter_map(|rank| files.get(rank)).map(|sample| {
                let sample = Entry { ranking: self.ranking, ..sample.clone() };
                let key = &sample.keys().first;
                // One that ends where the next begins is of the same run.
                let overlaps = |span: &KeySpan| span.first <= *key && *key < span.last;
                self.meeting(overlaps).take(DEEPEST).count()
            });
            depths.fold(1, usize::max)
        })
    }
}

impl Ranking {
    pub fn is_of_files(self) -> bool {
        matches!(self, Self::Arrival | Self::Key(_))
    }

    fn entries_of(self, files: &[Arc<LazyFile>]) -> Vec<Entry> {
        let of_file = |file: &Arc<LazyFile>| if self.is_of_files() { 1 } else { file.meta.tablets.len() as u32 };
        let tablets = files.iter().flat_map(|file| (0..of_file(file)).map(move |tablet| (file.clone(), tablet)));
        tablets.map(|(file, tablet)| Entry { file, tablet, ranking: self }).collect()
    }

    /// The positions of those in which neighbours are likely to be alike.
    fn columns(self, table: &Table) -> Vec<usize> {
        let first_sorted = table.sort_by.first().copied();
        match self {
            Self::Arrival => (0..table.columns.len()).collect(),
            Self::SortKey => first_sorted.into_iter().collect(),
            Self::Partition => {
                table.partition_by.iter().copied().map(PartitionBy::column).chain(first_sorted).collect()
            }
            Self::Key(key) => table.keys[usize::from(key)].columns.first().copied().into_iter().collect(),
        }
    }
}

impl Entry {
    fn tablet(&self) -> &Tablet {
        &self.file.meta.tablets[self.tablet as usize]
    }

    fn tablets(&self) -> Range<usize> {
        let first = self.tablet as usize;
        first..if self.ranking.is_of_files() { self.file.meta.tablets.len() } else { first + 1 }
    }

    /// Opens its file.
    pub fn scan(&self) -> &TabletScan {
        &self.file.opened().tablets[self.tablet as usize]
    }

    pub fn may_match_all(&self, tests: &[(usize, Test)]) -> bool {
        self.may_match(self.tablet as usize, tests)
    }

    fn may_match(&self, tablet: usize, tests: &[(usize, Test)]) -> bool {
        self.file.meta.may_match_all(&self.file.opener.table, tablet, tests)
    }

    /// Empty for a file that has no value of the key.
    pub fn keys(&self) -> &KeySpan {
        match self.ranking {
            Ranking::Arrival => &NO_SPAN,
            Ranking::SortKey | Ranking::Partition => &self.tablet().sort_keys,
            Ranking::Key(key) => self.file.meta.keys.get(usize::from(key)).and_then(Option::as_ref).unwrap_or(&NO_SPAN),
        }
    }

    /// Empty unless the ranking is by it.
    fn partition(&self) -> &[u8] {
        if self.ranking == Ranking::Partition { &self.tablet().partition } else { &[] }
    }

    fn span(&self) -> Cow<'_, KeySpan> {
        let placed = |key: &[u8]| Bytes::from([self.partition(), key].concat());
        match self.partition() {
            [] => Cow::Borrowed(self.keys()),
            _ => Cow::Owned(KeySpan { first: placed(&self.keys().first), last: placed(&self.keys().last) }),
        }
    }

    fn zone(&self, position: usize) -> &Zone {
        let file = &self.file.meta;
        let zone =
            if self.ranking.is_of_files() { file.zones.get(position) } else { file.zone(self.tablet(), position) };
        zone.unwrap_or(&NO_ZONE)
    }
}

impl TreeItem for Entry {
    type Summary = Summary;

    fn order(&self, other: &Self) -> Ordering {
        let by_keys = (self.partition(), &self.keys().first).cmp(&(other.partition(), &other.keys().first));
        by_keys.then_with(|| (self.file.place, self.tablet).cmp(&(other.file.place, other.tablet)))
    }

    fn summarize(entries: &[Self]) -> Summary {
        let (ranking, table) = (entries[0].ranking, &entries[0].file.opener.table);
        let zone = |position| union(entries.iter().map(|entry| entry.zone(position)).collect());
        let terms = if ranking == Ranking::Partition { entries[0].tablet().buckets.len() } else { 0 };
        let buckets = |term: usize| {
            let of_entry = |entry: &Self| entry.tablet().buckets.get(term).map_or(0..=u32::MAX, |&only| only..=only);
            hull(entries.iter().map(of_entry))
        };
        let spans: Vec<_> = entries.iter().map(Self::span).collect();
        let (span, is_disjoint) = cover(&spans.iter().map(|span| &**span).collect::<Vec<_>>());
        Summary {
            span,
            zones: ranking.columns(table).into_iter().map(zone).collect(),
            buckets: (0..terms).map(buckets).collect(),
            tablets: entries.iter().map(|entry| entry.tablets().len()).sum(),
            is_disjoint,
            has_partial: entries.iter().any(|entry| entry.file.meta.partial),
        }
    }

    fn unite(parts: &[&Summary]) -> Summary {
        let zone = |slot: usize| union(parts.iter().map(|part| &part.zones[slot]).collect());
        let buckets =
            |term: usize| hull(parts.iter().map(|part| part.buckets.get(term).cloned().unwrap_or(0..=u32::MAX)));
        let (span, are_apart) = cover(&parts.iter().map(|part| &part.span).collect::<Vec<_>>());
        Summary {
            span,
            zones: (0..parts[0].zones.len()).map(zone).collect(),
            buckets: (0..parts[0].buckets.len()).map(buckets).collect(),
            tablets: parts.iter().map(|part| part.tablets).sum(),
            is_disjoint: are_apart && parts.iter().all(|part| part.is_disjoint),
            has_partial: parts.iter().any(|part| part.has_partial),
        }
    }
}

/// The span that covers these, which are in order of their first keys, and whether no two share a key.
fn cover(spans: &[&KeySpan]) -> (KeySpan, bool) {
    let last = spans.iter().map(|span| &span.last).max().cloned().unwrap_or_default();
    (KeySpan { first: spans[0].first.clone(), last }, spans.windows(2).all(|pair| pair[0].last < pair[1].first))
}

fn hull(ranges: impl Iterator<Item = RangeInclusive<u32>>) -> RangeInclusive<u32> {
    let both = |a: RangeInclusive<u32>, b: RangeInclusive<u32>| *a.start().min(b.start())..=*a.end().max(b.end());
    ranges.reduce(both).unwrap_or(0..=u32::MAX)
}
