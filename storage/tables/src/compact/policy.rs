//! Chooses what to merge, from the files' descriptions alone.
//!
//! A file is in order of partition and then of sort key, so it covers one span of that joint order, and partitions need
//! no handling of their own. In a table with neither, every span is empty and the files keep their order of arrival.

use fulmar_state::{DataFile, KeySpan, Tablet};

use crate::Options;
use crate::files::StoredFile;
use crate::read::runs_of;

/// The background leaves fewer small files than this alone.
const MIN_SMALL_FILES: usize = 8;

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

/// The first stretch of neighbours that are small or overlap. Full files that overlap nothing are left alone.
pub(super) fn for_vacuum<'a>(files: impl Iterator<Item = &'a StoredFile>, options: &Options) -> Option<Runs> {
    let mut files: Vec<_> = files.map(placed).collect();
    files.sort_by(|(a, _), (b, _)| (&a.first, &a.last).cmp(&(&b.first, &b.last)));
    let mut reach = None;
    let mut untidy = Vec::new();
    for (index, (span, file)) in files.iter().enumerate() {
        let overlaps_earlier = reach.is_some_and(|reach| span.first < reach);
        let overlaps_next = files.get(index + 1).is_some_and(|(next, _)| next.first < span.last);
        reach = reach.max(Some(&span.last));
        if overlaps_earlier || overlaps_next || is_small(&file.meta, options) {
            untidy.push((span.clone(), *file));
        } else if untidy.len() > 1 {
            break;
        } else {
            untidy.clear();
        }
    }
    (untidy.len() > 1).then(|| within_limits(untidy, options))
}

/// The newest small files, back to the oldest that the later ones outweigh. So a row is rewritten about once each
/// time that its file doubles, and the small files that remain shrink geometrically.
pub(super) fn for_background(files: &[StoredFile], options: &Options) -> Option<Runs> {
    let small: Vec<_> = files.iter().filter(|file| is_small(&file.meta, options)).collect();
    let mut later_bytes: u64 = small.iter().map(|file| file.meta.decoded_bytes).sum();
    let start = small.iter().position(|file| {
        later_bytes -= file.meta.decoded_bytes;
        file.meta.decoded_bytes <= later_bytes
    })?;
    let chosen = &small[start..];
    (chosen.len() >= MIN_SMALL_FILES).then(|| within_limits(chosen.iter().copied().map(placed).collect(), options))
}

/// A merge holds one file of each run at a time. If that is too much, the smallest runs go first.
fn within_limits(files: Vec<Placed<'_>>, options: &Options) -> Runs {
    let runs = runs_of(files, |(span, _)| span).into_iter();
    let mut runs: Runs = runs.map(|run| run.into_iter().map(|(_, file)| file.clone()).collect()).collect();
    runs.sort_by_cached_key(|run| run.iter().map(|file| file.meta.bytes).sum::<u64>());
    let mut held_bytes = 0;
    let fitting = runs.iter().take(options.merge_files).take_while(|run| {
        held_bytes += run.iter().map(|file| file.meta.bytes).max().unwrap_or(0);
        held_bytes <= options.merge_bytes
    });
    runs.truncate(fitting.count().max(2));
    runs
}
