//! Chooses what to merge, from the files' descriptions alone.
//!
//! A file is in order of partition and then of sort key, so it covers one span of that joint order, and partitions need
//! no handling of their own. In a table with neither, every span is empty and the files keep their order of arrival.

use std::cmp::Reverse;

use bytes::Bytes;
use fulmar_state::{DataFile, KeySpan, Tablet};

use crate::Options;
use crate::files::{StoredFile, rows_in};
use crate::read::runs_of;

/// The background leaves fewer small files than this alone.
const MIN_SMALL_FILES: usize = 8;
/// Nor does it merge fewer runs of full files than this.
const MIN_RUNS: usize = 4;

/// The inputs of a merge. Within a run, files are in order and do not overlap.
pub(super) type Runs = Vec<Vec<StoredFile>>;

type Placed<'a> = (KeySpan, &'a StoredFile);

fn placed(file: &StoredFile) -> Placed<'_> {
    let tablets = &file.meta.tablets;
    let key = |tablet: &Tablet, sort_key: &[u8]| [&tablet.partition, sort_key].concat().into();
    let first = tablets.first().map(|tablet| key(tablet, &tablet.sort_keys.first)).unwrap_or_default();
    let last = tablets.last().map(|tablet| key(tablet, &tablet.sort_keys.last)).unwrap_or_default();
    (KeySpan { first, last }, file)
}

fn is_small(file: &DataFile, options: &Options) -> bool {
    (file.rows as usize) < options.file_rows / 2 && (file.decoded_bytes as usize) < options.file_bytes / 2
}

/// The files in order, in groups such that none overlaps a file of another group.
fn overlapping_groups<'a>(files: impl Iterator<Item = &'a StoredFile>) -> Vec<Vec<Placed<'a>>> {
    let mut files: Vec<_> = files.map(placed).collect();
    files.sort_by(|(a, _), (b, _)| (&a.first, &a.last).cmp(&(&b.first, &b.last)));
    let mut groups: Vec<Vec<Placed<'a>>> = Vec::new();
    let mut reach = Bytes::new();
    for (span, file) in files {
        let overlaps = span.first < reach;
        reach = reach.max(span.last.clone());
        match groups.last_mut() {
            Some(group) if overlaps => group.push((span, file)),
            _ => groups.push(vec![(span, file)]),
        }
    }
    groups
}

/// The first stretch of neighbours that are small or overlap. Full files that overlap nothing are left alone.
pub(super) fn for_vacuum<'a>(files: impl Iterator<Item = &'a StoredFile>, options: &Options) -> Option<Runs> {
    let groups = overlapping_groups(files);
    let is_tidy = |group: &Vec<Placed<'_>>| matches!(group[..], [(_, file)] if !is_small(&file.meta, options));
    let untidy = groups.split(is_tidy).map(<[_]>::concat).find(|stretch| stretch.len() > 1)?;
    Some(within_limits(into_runs(untidy), options))
}

/// The newest small files, back to the oldest that the later ones outweigh.
pub(super) fn small_files(files: &[StoredFile], options: &Options) -> Option<Runs> {
    let small: Vec<_> = files.iter().filter(|file| is_small(&file.meta, options)).collect();
    let chosen = outweighed_tail(small, |file| file.meta.decoded_bytes);
    (chosen.len() >= MIN_SMALL_FILES)
        .then(|| within_limits(into_runs(chosen.into_iter().map(placed).collect()), options))
}

/// Of full files that overlap, the shortest runs, up to the longest that the shorter ones outweigh.
pub(super) fn overlapping_files(files: &[StoredFile], options: &Options) -> Option<Runs> {
    let rows = |run: &Vec<StoredFile>| rows_in(run) as u64;
    let groups = overlapping_groups(files.iter().filter(|file| !is_small(&file.meta, options)));
    groups.into_iter().filter(|group| group.len() >= MIN_RUNS).find_map(|group| {
        let mut runs = into_runs(group);
        runs.sort_by_cached_key(|run| Reverse(rows(run)));
        let chosen = outweighed_tail(runs, rows);
        (chosen.len() >= MIN_RUNS).then(|| within_limits(chosen, options))
    })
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

fn into_runs(files: Vec<Placed<'_>>) -> Runs {
    let runs = runs_of(files, |(span, _)| span).into_iter();
    runs.map(|run| run.into_iter().map(|(_, file)| file.clone()).collect()).collect()
}

/// A merge holds one file of each run at a time. If that is too much, the smallest runs go first.
fn within_limits(mut runs: Runs, options: &Options) -> Runs {
    runs.sort_by_cached_key(|run| run.iter().map(|file| file.meta.bytes).sum::<u64>());
    let mut held_bytes = 0;
    let fitting = runs.iter().take(options.merge_files).take_while(|run| {
        held_bytes += run.iter().map(|file| file.meta.bytes).max().unwrap_or(0);
        held_bytes <= options.merge_bytes
    });
    runs.truncate(fitting.count().max(2));
    runs
}
