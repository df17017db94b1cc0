//! The tablets whose spans reach into a search: by a binary search of each run, or by a descent of a large table's tree.

use std::slice;

use fulmar_state::{Cursor, KeySpan};
use fulmar_types::Test;

use super::forest::{Entry, Summary};
use super::layout::Run;
use super::{LaidFiles, Layout, Search, TabletScan};
use crate::files::FILES_AT_ONCE;

#[derive(Clone)]
pub(crate) struct Reach<'a> {
    /// Whether each tablet stands for all those of its file.
    pub whole_files: bool,
    /// What is left of the run that it is in.
    rest: slice::Iter<'a, (KeySpan, TabletScan)>,
    runs: slice::Iter<'a, Run>,
    tree: Option<Box<Cursor<'a, Entry>>>,
}

impl<'a> Reach<'a> {
    /// For a value of this unique key, or else in the sort order.
    #[inline]
    pub fn new(layout: &'a Layout, unique: Option<usize>) -> Self {
        if let LaidFiles::Many(forest) = &layout.files {
            let ranked = forest.for_seek(unique);
            let tree = Some(Box::new(ranked.entries.cursor()));
            return Self { whole_files: ranked.ranking.is_of_files(), rest: [].iter(), runs: [].iter(), tree };
        }
        let files = unique.and_then(|key| layout.by_key[key].as_ref());
        let runs = files.unwrap_or(&layout.by_order).iter();
        Self { whole_files: files.is_some(), rest: [].iter(), runs, tree: None }
    }

    /// The tests rule out tablets, but not whole files.
    #[inline]
    pub fn next(&mut self, search: &Search<'_>, tests: &[(usize, Test)]) -> Option<&'a TabletScan> {
        let tests = if self.whole_files { &[] } else { tests };
        loop {
            match self.rest.next().filter(|(span, _)| !search.is_past(&span.first)) {
                Some((_, tablet)) if tablet.may_match_all(tests) => return Some(tablet),
                Some(_) => {}
                None => {
                    let Some(run) = self.runs.next() else { return next_in_tree(self.tree.as_mut()?, search, tests) };
                    self.rest = run[run.partition_point(|(span, _)| *span.last < *search.low())..].iter();
                }
            }
        }
    }

    /// Those that the search will first need in each of the runs that are left.
    pub fn ahead(&self, search: &Search<'_>, tests: &[(usize, Test)]) -> Vec<&'a TabletScan> {
        let mut later = self.clone();
        let first_of_next_run = || {
            later.rest = [].iter();
            later.next(search, tests)
        };
        std::iter::from_fn(first_of_next_run).take(FILES_AT_ONCE).collect()
    }
}

fn next_in_tree<'a>(
    cursor: &mut Cursor<'a, Entry>,
    search: &Search<'_>,
    tests: &[(usize, Test)],
) -> Option<&'a TabletScan> {
    let reaches = |span: &KeySpan| *span.last >= *search.low();
    loop {
        let entry = cursor.next_within(|node: &Summary| reaches(&node.span) && !search.is_past(&node.span.first))?;
        if search.is_past(&entry.keys().first) {
            return None;
        }
        if reaches(entry.keys()) && entry.may_match_all(tests) {
            return Some(entry.scan());
        }
    }
}
