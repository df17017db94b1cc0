//! A table's files, arranged for pruning and seeks: a few in sorted runs, and many in a [`Forest`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, LazyLock, OnceLock};

use fulmar_state::{FileTotals, Fresh, KeySpan, RowSet, Table};
use fulmar_types::Test;

use super::fresh::FreshBatches;
use super::{Forest, Laid, LaidFiles, TableStatistics, TabletScan};
use crate::aggregate::MergeCaches;
use crate::depot::Shipped;
use crate::files::StoredFile;

pub(crate) static NO_ROWS: LazyLock<RowSet> = LazyLock::new(RowSet::default);

/// Some rows of a table: the committed ones, or those of a transaction.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub fresh: &'a Fresh,
    pub layout: &'a Layout,
    /// The ids of the rows to hide: those that commits have deleted, and those that the transaction has.
    pub dead: [&'a RowSet; 2],
    /// If it is a portion.
    pub shipped: Option<&'a Shipped>,
}

impl Part<'_> {
    #[inline]
    pub fn is_dead(&self, id: u64) -> bool {
        self.dead.iter().any(|ids| !ids.is_empty() && ids.contains(id))
    }
}

/// Built once for each list of files, and shared by the views of every version that has that list.
pub(crate) struct Layout {
    pub table: Arc<Table>,
    pub files: LaidFiles,
    pub tablets: usize,
    pub file_bytes: u64,
    /// Tablets by sort key. This and `by_key` are empty if the files are many.
    pub(super) by_order: Vec<Run>,
    /// For each unique key: files, each by its first tablet. None where `by_order` serves that key as well.
    pub(super) by_key: Vec<Option<Vec<Run>>>,
    pub(super) statistics: OnceLock<TableStatistics>,
    pub(super) fresh_batches: FreshBatches,
    pub merged: MergeCaches,
    /// Of one that was made for scans alone.
    with_runs: OnceLock<Box<Self>>,
}

/// In order, and overlapping at most in the key where one ends and the next begins.
pub(crate) type Run = Vec<(KeySpan, TabletScan)>;

impl Layout {
    pub fn new(table: Arc<Table>, files: Vec<StoredFile>) -> Self {
        let arrange = |items: Run| runs_of(items, |(span, _)| span);
        let mut by_order = Vec::new();
        if !table.sort_by.is_empty() {
            let tablets = files.iter().flat_map(TabletScan::all_of);
            by_order = arrange(tablets.map(|scan| (scan.tablet().sort_keys.clone(), scan)).collect());
        }
        let files_by = |key: usize| {
            if table.is_sorted_by(key) && table.partition_by.is_empty() {
                return None;
            }
            let spanned = |file: &StoredFile| file.meta.keys.get(key)?.clone().zip(TabletScan::all_of(file).next());
            let runs = arrange(files.iter().filter_map(spanned).collect());
            // Partitions that share a range of keys make many runs of tablets, which one filter a file can rule out.
            (!table.is_sorted_by(key) || runs.len() < by_order.len()).then_some(runs)
        };
        let by_key = (0..table.keys.len()).map(files_by).collect();
        Self { by_order, by_key, ..Self::for_scans(table, files) }
    }

    /// Seeks must go through [`Self::for_seeks`].
    pub fn for_scans(table: Arc<Table>, files: Vec<StoredFile>) -> Self {
        let tablets = files.iter().map(|file| file.meta.tablets.len()).sum();
        let file_bytes = files.iter().map(|file| file.meta.bytes).sum();
        Self::without_runs(table, LaidFiles::Few(files), tablets, file_bytes)
    }

    /// The same files, arranged by the first call.
    pub fn for_seeks(&self) -> &Self {
        self.with_runs.get_or_init(|| Box::new(Self::new(self.table.clone(), self.files.to_vec())))
    }

    pub fn of_forest(forest: Forest, totals: FileTotals) -> Self {
        Self::without_runs(forest.opener.table.clone(), LaidFiles::Many(forest), totals.tablets, totals.bytes)
    }

    fn without_runs(table: Arc<Table>, files: LaidFiles, tablets: usize, file_bytes: u64) -> Self {
        Self {
            table,
            files,
            tablets,
            file_bytes,
            by_order: Vec::new(),
            by_key: Vec::new(),
            statistics: OnceLock::new(),
            fresh_batches: FreshBatches::default(),
            merged: MergeCaches::default(),
            with_runs: OnceLock::new(),
        }
    }

    /// Whether its files are more than the cache can hold, so that a seek should load only the blocks that it needs.
    pub fn is_sought_by_blocks(&self) -> bool {
        self.files.cache().is_some_and(|cache| self.file_bytes > cache.unpinned_bytes() as u64)
    }

    /// Whether it has rows that were attached as batches.
    pub fn has_given_rows(&self) -> bool {
        !self.fresh_batches.given.is_empty()
    }

    /// How many files a search for one value of a unique key may have to ask.
    pub fn key_depth(&self, key: usize) -> usize {
        self.depth(Some(key))
    }

    /// The same, or with no key how many runs of tablets there are in the sort order.
    #[inline]
    pub fn depth(&self, unique: Option<usize>) -> usize {
        match &self.files {
            LaidFiles::Few(_) => unique.and_then(|key| self.by_key[key].as_ref()).unwrap_or(&self.by_order).len(),
            LaidFiles::Many(forest) => forest.for_seek(unique).depth(forest),
        }
    }

    /// The tablets that may pass every test, each as its file and its place in that, in the catalog's order.
    pub fn matching(&self, tests: &[(usize, Test)]) -> Vec<(Laid<'_>, usize)> {
        match &self.files {
            LaidFiles::Few(files) => {
                let all = files.iter().flat_map(|file| (0..file.meta.tablets.len()).map(move |tablet| (file, tablet)));
                let matching = all.filter(|(file, tablet)| file.meta.may_match_all(&self.table, *tablet, tests));
                matching.map(|(file, tablet)| (Laid::Open(file), tablet)).collect()
            }
            LaidFiles::Many(forest) => {
                forest.matching(tests).into_iter().map(|(file, tablet)| (Laid::Lazy(file), tablet)).collect()
            }
        }
    }

    /// The files whose spans of a unique key `meets` accepts. It must accept any span that includes one of those.
    pub fn files_meeting(&self, key: usize, meets: impl Fn(&KeySpan) -> bool + Copy) -> Vec<&StoredFile> {
        let near = match &self.files {
            LaidFiles::Few(_) => self.files.unopened().collect(),
            LaidFiles::Many(forest) => {
                let mut near: Vec<_> = forest.for_seek(Some(key)).meeting(meets).map(|entry| &*entry.file).collect();
                near.sort_unstable_by_key(|file| file.place);
                near.into_iter().map(Laid::Lazy).collect::<Vec<_>>()
            }
        };
        let is_met = |file: &Laid<'_>| file.meta().keys.get(key).and_then(Option::as_ref).is_some_and(meets);
        near.into_iter().filter(is_met).map(Laid::open).collect()
    }
}

/// Deals items into as few ordered runs as their overlaps allow. Items with equal spans keep their order.
pub(crate) fn runs_of<T>(mut items: Vec<T>, span: impl Fn(&T) -> &KeySpan) -> Vec<Vec<T>> {
    items.sort_by(|a, b| (&span(a).first, &span(a).last).cmp(&(&span(b).first, &span(b).last)));
    let mut runs: Vec<Vec<T>> = Vec::new();
    let mut ends = BinaryHeap::new();
    for item in items {
        let run = match ends.peek() {
            Some(&Reverse((ref end, run))) if *end <= span(&item).first => {
                ends.pop();
                run
            }
            _ => {
                runs.push(Vec::new());
                runs.len() - 1
            }
        };
        ends.push(Reverse((span(&item).last.clone(), run)));
        runs[run].push(item);
    }
    runs
}
