//! Plans a merged scan from the catalog: tablets that share no key with anything are read as they are.

use std::fmt;
use std::sync::Arc;

use fulmar_state::{Table, TableId};
use fulmar_types::{Result, Test, Type};

use super::facts::inputs_of;
use super::fresh_run::FreshRun;
use super::partial::Rule;
use super::slice::{Alignments, Merged, Slice};
use super::slicer::Slicer;
use super::source::{Source, placements};
use crate::read::{ScanParts, TabletScan, View, table_gone};
use crate::write::partition_end;

/// An aggregate table's merged rows, in two sets that share no key.
#[derive(Debug)]
pub struct MergedScan {
    /// Rows that are merged already.
    pub plain: ScanParts,
    pub overlaps: Overlaps,
}

/// Facts to merge. Any number of readers may share the work.
pub struct Overlaps {
    table: Arc<Table>,
    /// The positions that the reader wants, and those that it takes to merge them.
    wanted: Vec<usize>,
    inputs: Vec<usize>,
    rows: usize,
    slicer: tokio::sync::Mutex<Slicer>,
    alignments: Alignments,
}

impl View {
    /// As [`View::scan`], for an aggregate table. Only the `columns` at these positions may be read from the result.
    ///
    /// A key that fails a test may come with only some of its facts, so the caller must filter by every test.
    pub fn scan_merged(&self, table: TableId, tests: &[(usize, Test)], columns: &[usize]) -> Result<MergedScan> {
        let parts = self.parts_to_scan(table)?;
        let layout = parts.iter().flatten().next().ok_or_else(|| table_gone(table))?.layout;
        let table = &layout.table;
        let key_tests = key_tests(table, tests);

        let (mut tablets, mut fresh, mut all) = (Vec::new(), Vec::new(), 0);
        for part in parts.iter().flatten() {
            let (matching, pruned) = part.matching_tablets(&key_tests);
            all += matching.len() + pruned;
            tablets.extend(matching);
            fresh.extend(FreshRun::of(*part)?);
        }

        let (lone, mut overlapping) = lone_tablets(tablets);
        let mut plain = ScanParts::default();
        for tablet in lone {
            let (first, last) = placements(&tablet);
            let is_touched = fresh.iter().any(|run| {
                let next = partition_end(0..run.rows, |row| *run.key(row) < *first);
                next < run.rows && *run.key(next) <= *last
            });
            if is_touched || Source::Tablet(tablet.clone()).as_plain(columns).is_none() {
                overlapping.push(tablet);
            } else if tablet.may_match_all(tests) {
                plain.tablets.push(tablet);
            }
        }
        plain.pruned = all - plain.tablets.len() - overlapping.len();

        let rows = overlapping.iter().map(|tablet| tablet.rows().len()).chain(fresh.iter().map(|run| run.rows)).sum();
        let overlaps = Overlaps {
            table: table.clone(),
            wanted: columns.into(),
            inputs: inputs_of(table, columns),
            rows,
            slicer: Slicer::new(overlapping, fresh).into(),
            alignments: layout.merged.alignments.clone(),
        };
        Ok(MergedScan { plain, overlaps })
    }
}

/// The tests that all the facts of a key pass or fail alike.
pub(crate) fn key_tests(table: &Table, tests: &[(usize, Test)]) -> Vec<(usize, Test)> {
    // A fact's measures say nothing of its key's. LIKE sees padding that differs among the facts of one key.
    let is_of_key = |(position, test): &&(usize, Test)| {
        let sees_padding = matches!(test, Test::Text(_)) && table.type_at(*position) == Type::Char(None);
        *position < table.columns.len() && Rule::of(table, *position).is_none() && !sees_padding
    };
    tests.iter().filter(is_of_key).cloned().collect()
}

/// The tablets whose keys no other's span reaches, and the rest.
pub(super) fn lone_tablets(tablets: Vec<TabletScan>) -> (Vec<TabletScan>, Vec<TabletScan>) {
    let mut spanned: Vec<_> = tablets.into_iter().map(|tablet| (placements(&tablet), tablet)).collect();
    spanned.sort_by(|(a, _), (b, _)| a.cmp(b));
    let (mut lone, mut overlapping) = (Vec::new(), Vec::new());
    let mut reached: Option<Vec<u8>> = None;
    let mut spanned = spanned.into_iter().peekable();
    while let Some(((first, last), tablet)) = spanned.next() {
        let follows_one = reached.as_ref().is_some_and(|reached| *reached >= first);
        let precedes_one = spanned.peek().is_some_and(|((next, _), _)| *next <= last);
        if follows_one || precedes_one { &mut overlapping } else { &mut lone }.push(tablet);
        reached = reached.max(Some(last));
    }
    (lone, overlapping)
}

impl Overlaps {
    /// How many stored rows there are to merge.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Has the columns of a remote store's files loaded before they are reached.
    pub fn prefetch(&mut self) {
        self.slicer.get_mut().prefetch([&self.inputs[..], &self.table.sort_by].concat());
    }

    /// The merged rows of the next range of keys that nobody has taken. It decodes a bounded number.
    pub async fn next(&self) -> Result<Option<Merged>> {
        let Some((base, others)) = self.slicer.lock().await.next(&self.wanted).await? else { return Ok(None) };
        // Whoever waited for the slicer was woken on this thread, and would otherwise wait for the merge too.
        tokio::task::yield_now().await;
        let slice = Slice { table: &self.table, wanted: &self.wanted, inputs: &self.inputs, base, others };
        slice.merge(&self.alignments).await.map(Some)
    }
}

impl fmt::Debug for Overlaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overlaps").field("rows", &self.rows).finish_non_exhaustive()
    }
}
