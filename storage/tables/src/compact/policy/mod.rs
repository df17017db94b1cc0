//! Chooses what to merge. Every choice is a pure function of the files' extents.
//!
//! A file is in order of partition and then of sort key, so it covers one span of that joint order, and partitions need
//! no handling of their own. In a table with neither, every span is empty and the files keep their order of arrival.
//!
//! A query pays for each *delta*: each small file, and each run of full files that overlaps another. With `S` the rows
//! of half a full file and `N` those of the table, and while a merge may read all that is chosen:
//!
//! | choice | leaves at most | rewrites at most |
//! | --- | --- | --- |
//! | [`Policy::small_files`] | `8 + log2(S)` small files | a row `8 + 2 log2(S)` times |
//! | [`Policy::overlapping_files`] | `4 + log2(N / S)` runs | a row once each time that its run doubles |
//! | [`Policy::dead_rows`] | a quarter of a file dead | three rows for each that it drops |
//! | [`Policy::tidy`] | one run with no dead row, if its budget allows | its budget |

#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use fulmar_state::{DataFile, KeySpan, Table, Tablet};

use crate::Options;
use crate::read::runs_of;

/// A busy table keeps fewer small files than this unmerged.
const MIN_SMALL_FILES: usize = 8;
/// And fewer runs of full files than this.
const MIN_RUNS: usize = 4;
/// A file is rewritten for its dead rows alone once they are one in this many.
pub(super) const DEAD_SHARE: u64 = 4;

/// The inputs of a merge, as places among the extents. Within a run, files are in order and do not overlap.
pub(super) type Runs = Vec<Vec<usize>>;

/// What the policy knows of a file.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    /// Two files overlap if each begins before the other ends.
    pub span: KeySpan,
    pub rows: u64,
    /// How many of the rows are known to be dead.
    pub dead: u64,
    pub bytes: u64,
    pub decoded_bytes: u64,
    /// Whether its table would now write it in another way.
    pub is_outdated: bool,
}

impl Extent {
    pub fn of(table: &Table, file: &DataFile, dead: u64) -> Self {
        let key = |tablet: &Tablet, sort_key: &[u8]| [&tablet.partition, sort_key].concat();
        let first = file.tablets.first().map(|tablet| key(tablet, &tablet.sort_keys.first)).unwrap_or_default();
        let mut last = file.tablets.last().map(|tablet| key(tablet, &tablet.sort_keys.last)).unwrap_or_default();
        // Facts of one key have to meet, so here files that merely touch overlap.
        if table.is_aggregate() {
            last.push(0);
        }
        let span = KeySpan { first: first.into(), last: last.into() };
        let is_outdated = file.objective != table.objective();
        Self { span, rows: file.rows.into(), dead, bytes: file.bytes, decoded_bytes: file.decoded_bytes, is_outdated }
    }
}

pub(super) struct Policy<'a> {
    /// Oldest first.
    pub files: &'a [Extent],
    pub options: &'a Options,
}

impl Policy<'_> {
    pub fn deltas(&self) -> usize {
        let (small, full) = self.by_size();
        small.len() + self.runs(full).len()
    }

    /// The newest small files, back to the oldest that the later ones outweigh.
    pub fn small_files(&self) -> Option<Runs> {
        let chosen = outweighed_tail(self.by_size().0, |&file| self.files[file].rows);
        (chosen.len() >= MIN_SMALL_FILES).then(|| self.within_limits(self.runs(chosen)))
    }

    /// Of full files that overlap, the shortest runs, up to the longest that the shorter ones outweigh.
    pub fn overlapping_files(&self) -> Option<Runs> {
        let groups = self.overlapping_groups(self.by_size().1);
        groups.into_iter().filter(|group| group.len() >= MIN_RUNS).find_map(|group| {
            let mut runs = self.runs(group);
            runs.sort_by_cached_key(|run| Reverse(self.rows(run)));
            let chosen = outweighed_tail(runs, |run| self.rows(run));
            (chosen.len() >= MIN_RUNS).then(|| self.within_limits(chosen))
        })
    }

    /// All the files that are wholly dead, or else the one that has the most dead rows, if it has enough.
    pub fn dead_rows(&self) -> Option<Runs> {
        let with_share = |share| self.all().filter(move |&file| self.files[file].dead * share >= self.files[file].rows);
        let mut chosen: Vec<_> = with_share(1).collect();
        if chosen.is_empty() {
            chosen.push(with_share(DEAD_SHARE).max_by_key(|&file| self.files[file].dead)?);
        }
        Some(self.runs(chosen))
    }

    /// The first stretch of neighbours that are small, overlap, are outdated or have dead rows, or as many of its
    /// shortest runs as `budget_rows` covers. Other full files that overlap nothing are left alone.
    pub fn tidy(&self, budget_rows: u64) -> Option<Runs> {
        let is_clean = |file: usize| self.files[file].dead == 0 && !self.files[file].is_outdated;
        let is_tidy = |group: &Vec<usize>| matches!(group[..], [file] if is_clean(file) && !self.is_small(file));
        let groups = self.overlapping_groups(self.all().collect());
        groups.split(is_tidy).find_map(|stretch| {
            let mut runs = self.within_limits(self.runs(stretch.concat()));
            let (is_whole, mut rows) = (runs.len() == 1, 0);
            runs.retain(|run| {
                rows += self.rows(run);
                rows <= budget_rows
            });
            let gains = runs.len() > 1 || runs.iter().flatten().any(|&file| !is_clean(file));
            (gains || (is_whole && runs.first().is_some_and(|run| run.len() > 1))).then_some(runs)
        })
    }

    fn all(&self) -> impl Iterator<Item = usize> + use<> {
        0..self.files.len()
    }

    fn rows(&self, files: &[usize]) -> u64 {
        files.iter().map(|&file| self.files[file].rows).sum()
    }

    fn is_small(&self, file: usize) -> bool {
        let Extent { rows, decoded_bytes, .. } = self.files[file];
        let (full_rows, full_bytes) = least_full(self.options);
        rows < full_rows && decoded_bytes < full_bytes
    }

    /// The small files and the full ones.
    fn by_size(&self) -> (Vec<usize>, Vec<usize>) {
        self.all().partition(|&file| self.is_small(file))
    }

    /// The files in order, in groups such that none overlaps a file of another group.
    fn overlapping_groups(&self, mut files: Vec<usize>) -> Vec<Vec<usize>> {
        files.sort_by_key(|&file| (&self.files[file].span.first, &self.files[file].span.last));
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut reach: &[u8] = &[];
        for file in files {
            let span = &self.files[file].span;
            match groups.last_mut() {
                Some(group) if *span.first < *reach => group.push(file),
                _ => groups.push(vec![file]),
            }
            reach = reach.max(&span.last);
        }
        groups
    }

    fn runs(&self, files: Vec<usize>) -> Runs {
        let runs = runs_of(files.into_iter().map(|file| (&self.files[file].span, file)).collect(), |(span, _)| span);
        runs.into_iter().map(|run| run.into_iter().map(|(_, file)| file).collect()).collect()
    }

    /// A merge holds one file of each run at a time. If that is too much, the shortest runs go first.
    fn within_limits(&self, mut runs: Runs) -> Runs {
        runs.sort_by_cached_key(|run| self.rows(run));
        let mut held_bytes = 0;
        let fitting = runs.iter().take(self.options.merge_files).take_while(|run| {
            held_bytes += run.iter().map(|&file| self.files[file].bytes).max().unwrap_or(0);
            held_bytes <= self.options.merge_bytes
        });
        runs.truncate(fitting.count().max(2));
        runs
    }
}

/// A file is small if it has fewer rows and fewer bytes before encoding than these.
pub(super) fn least_full(options: &Options) -> (u64, u64) {
    (options.file_rows as u64 / 2, options.file_bytes as u64 / 2)
}

/// The items from the first that weighs no more than all those after it. Merging only these rewrites a row about once
/// each time that its file or run doubles, and what it leaves shrinks geometrically, so there are few of them.
fn outweighed_tail<T>(mut items: Vec<T>, weight: impl Fn(&T) -> u64) -> Vec<T> {
    let mut later: u64 = items.iter().map(&weight).sum();
    let start = items.iter().position(|item| {
        later -= weight(item);
        weight(item) <= later
    });
    items.split_off(start.unwrap_or(items.len()))
}
