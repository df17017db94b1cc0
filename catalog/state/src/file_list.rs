//! A table's files in order, such that adding, replacing and finding one costs the logarithm of their number.
//!
//! Each file has a *place*, a number that gives the order. Places are spread out, so that a merge can put its outputs
//! where its first input was; where it finds no room, it renumbers the files that follow until it has (Dietz and
//! Sleator's list labelling). Only their order means anything, so they are not stored and may differ among replicas.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use crate::{DataFile, FileId, Tree, TreeItem};

/// Between the places of files that are appended.
const SPACING: u64 = 1 << 24;

#[derive(Clone, Default)]
pub struct FileList {
    by_place: Tree<PlacedFile>,
    by_id: Tree<Locator>,
}

#[derive(Clone)]
pub struct PlacedFile {
    pub place: u64,
    pub file: Arc<DataFile>,
}

/// Of some files.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileTotals {
    pub rows: u64,
    pub bytes: u64,
    pub tablets: usize,
    pub first_version: u64,
    pub last_version: u64,
    fewest_rows: u64,
    fewest_decoded_bytes: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Locator {
    id: FileId,
    place: u64,
}

impl FileList {
    pub fn len(&self) -> usize {
        self.by_place.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_place.is_empty()
    }

    pub fn totals(&self) -> FileTotals {
        self.by_place.summary().copied().unwrap_or_default()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<DataFile>> + Clone {
        self.newest(usize::MAX)
    }

    /// The last so many, in order.
    pub fn newest(&self, count: usize) -> impl ExactSizeIterator<Item = &Arc<DataFile>> + Clone {
        self.by_place.iter_from(self.len().saturating_sub(count)).map(|placed| &placed.file)
    }

    pub fn to_vec(&self) -> Vec<Arc<DataFile>> {
        self.iter().cloned().collect()
    }

    pub fn contains(&self, id: FileId) -> bool {
        self.by_id.find(|locator| locator.id.cmp(&id)).is_some()
    }

    pub fn get(&self, id: FileId) -> Option<&PlacedFile> {
        let place = self.by_id.find(|locator| locator.id.cmp(&id))?.place;
        self.by_place.find(|placed| placed.place.cmp(&place))
    }

    /// Those that hold a row of a later version.
    pub fn written_after(&self, version: u64) -> impl Iterator<Item = &Arc<DataFile>> {
        self.having(move |totals| totals.last_version > version)
    }

    /// Whether one file combines this version or an earlier one with a later one.
    pub fn straddles(&self, version: u64) -> bool {
        self.having(|totals| (totals.first_version..totals.last_version).contains(&version)).next().is_some()
    }

    /// Those that are under both sizes.
    pub fn smaller_than(&self, rows: u64, decoded_bytes: u64) -> impl Iterator<Item = &Arc<DataFile>> {
        self.having(move |totals| totals.fewest_rows < rows && totals.fewest_decoded_bytes < decoded_bytes)
    }

    /// If `holds` is true of a file, it must be of any files that include it.
    fn having(&self, holds: impl Fn(&FileTotals) -> bool + Copy) -> impl Iterator<Item = &Arc<DataFile>> {
        self.by_place.search(holds).map(|placed| &placed.file).filter(move |file| holds(&FileTotals::of(file)))
    }

    /// The files that `later` lacks and those that it has gained, in order. One that was renumbered is among both.
    pub fn difference<'a>(&'a self, later: &'a Self) -> [Vec<&'a PlacedFile>; 2] {
        self.by_place.difference(&later.by_place, |one, other| Arc::ptr_eq(&one.file, &other.file))
    }

    /// With `new` where the first of `gone` was, or else at the end. `gone` are of this list, and in order.
    pub(crate) fn replacing(&self, gone: &[PlacedFile], mut new: Vec<Arc<DataFile>>) -> Self {
        let end = || self.by_place.get(self.len().saturating_sub(1)).map_or(0, |last| last.place + SPACING);
        let start = gone.first().map_or_else(end, |first| first.place);
        let (mut removed, mut spacing) = (gone.to_vec(), SPACING);
        let following = self.by_place.iter_from(self.by_place.partition_point(|placed| placed.place < start));
        for next in following.filter(|next| gone.binary_search_by(|gone| gone.order(next)).is_err()) {
            let share = (next.place - start) / new.len().max(1) as u64;
            if share >= new.len() as u64 {
                spacing = share.min(SPACING);
                break;
            }
            removed.push(next.clone());
            new.push(next.file.clone());
        }
        let added = new.into_iter().zip(0..).map(|(file, index)| PlacedFile { place: start + index * spacing, file });
        let added: Vec<_> = added.collect();
        let [lost, gained] = [&removed, &added]
            .map(|files| files.iter().map(|placed| Locator { id: placed.file.id, place: placed.place }).collect());
        Self { by_id: self.by_id.edited(lost, gained), by_place: self.by_place.edited(removed, added) }
    }
}

impl From<Vec<Arc<DataFile>>> for FileList {
    fn from(files: Vec<Arc<DataFile>>) -> Self {
        Self::default().replacing(&[], files)
    }
}

impl Index<usize> for FileList {
    type Output = Arc<DataFile>;

    fn index(&self, rank: usize) -> &Arc<DataFile> {
        &self.by_place.get(rank).expect("the rank is less than the length").file
    }
}

impl fmt::Debug for FileList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl FileTotals {
    fn of(file: &DataFile) -> Self {
        Self {
            rows: file.rows.into(),
            bytes: file.bytes,
            tablets: file.tablets.len(),
            first_version: *file.versions.start(),
            last_version: *file.versions.end(),
            fewest_rows: file.rows.into(),
            fewest_decoded_bytes: file.decoded_bytes,
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            bytes: self.bytes + other.bytes,
            tablets: self.tablets + other.tablets,
            first_version: self.first_version.min(other.first_version),
            last_version: self.last_version.max(other.last_version),
            fewest_rows: self.fewest_rows.min(other.fewest_rows),
            fewest_decoded_bytes: self.fewest_decoded_bytes.min(other.fewest_decoded_bytes),
        }
    }
}

impl TreeItem for PlacedFile {
    type Summary = FileTotals;

    fn order(&self, other: &Self) -> Ordering {
        self.place.cmp(&other.place)
    }

    fn summarize(items: &[Self]) -> FileTotals {
        items.iter().map(|placed| FileTotals::of(&placed.file)).reduce(FileTotals::and).unwrap_or_default()
    }

    fn unite(parts: &[&FileTotals]) -> FileTotals {
        parts.iter().map(|totals| **totals).reduce(FileTotals::and).unwrap_or_default()
    }
}

impl TreeItem for Locator {
    type Summary = ();

    fn order(&self, other: &Self) -> Ordering {
        self.cmp(other)
    }

    fn summarize(_: &[Self]) {}

    fn unite(_: &[&()]) {}
}
