//! A table's files, arranged for seeks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, OnceLock};

use fulmar_state::{Fresh, KeySpan, Table};

use super::fresh::FreshBatches;
use super::{TableStatistics, TabletScan};
use crate::files::StoredFile;

/// Some rows of a table: the committed ones, or those of a transaction.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub fresh: &'a Fresh,
    pub layout: &'a Layout,
}

/// Built once for each list of files, and shared by the views of every version that has that list.
pub(crate) struct Layout {
    pub table: Arc<Table>,
    pub files: Vec<StoredFile>,
    /// Tablets by sort key.
    pub(super) by_order: Vec<Run>,
    /// Files, each by its first tablet, by primary key. Empty where `by_order` serves that key as well.
    pub(super) by_key: Vec<Run>,
    pub(super) statistics: OnceLock<TableStatistics>,
    pub(super) fresh_batches: FreshBatches,
}

/// In order, and overlapping at most in the key where one ends and the next begins.
pub(super) type Run = Vec<(KeySpan, TabletScan)>;

impl Layout {
    pub fn new(table: Arc<Table>, files: Vec<StoredFile>) -> Self {
        let arrange = |items: Run| runs_of(items, |(span, _)| span);
        let mut by_order = Vec::new();
        if !table.sort_by.is_empty() {
            let tablets = files.iter().flat_map(TabletScan::all_of);
            by_order = arrange(tablets.map(|scan| (scan.tablet().sort_keys.clone(), scan)).collect());
        }
        let mut by_key = Vec::new();
        if !table.is_sorted_by_key() || !table.partition_by.is_empty() {
            let keyed = files.iter().filter_map(|file| file.meta.keys.clone().zip(TabletScan::all_of(file).next()));
            by_key = arrange(keyed.collect());
        }
        // Partitions that share a range of keys make many runs of tablets, which one filter for each file can rule out.
        if table.is_sorted_by_key() && by_order.len() <= by_key.len() {
            by_key.clear();
        }
        Self { table, files, by_order, by_key, statistics: OnceLock::new(), fresh_batches: FreshBatches::default() }
    }

    /// How many files a search for one primary key may have to ask.
    pub fn key_depth(&self) -> usize {
        if self.by_key.is_empty() { self.by_order.len() } else { self.by_key.len() }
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
