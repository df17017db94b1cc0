//! What a scan must read, after pruning by the catalog.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_artus::{Column, InvertedIndex};
use fulmar_state::{DataFile, RowIds, RowSet, TableId, Tablet};
use fulmar_types::{Error, Result, Test, Zone};

use super::{Field, Laid, Part, View};
use crate::files::{DeadPositions, Hidden, ScanId, StoredFile};

#[derive(Clone, Debug, Default)]
pub struct ScanParts {
    pub tablets: Vec<TabletScan>,
    /// How many tablets the tests ruled out.
    pub pruned: usize,
    /// Live rows with every column and then the row id, canonical and unfiltered.
    pub fresh: Vec<RecordBatch>,
}

/// One tablet. Keeps its file from being deleted.
#[derive(Clone)]
pub struct TabletScan {
    pub(crate) file: StoredFile,
    index: usize,
    /// Its part's dead rows, if any may be in its file.
    dead: Option<Arc<[RowSet; 2]>>,
    /// Set if it stands for only some of the tablet's rows: their range, and the places to leave out.
    narrowed: Option<Arc<(Range<usize>, Option<DeadPositions>)>>,
    held: Option<HeldColumns>,
    /// None in a layout, whose tablets serve many readers.
    pub(super) scan: Option<ScanId>,
    pub(super) fields: Option<Arc<[Field]>>,
}

/// Columns as they are stored, by position, that were loaded ahead and need not be looked for in the cache.
pub(super) type HeldColumns = Arc<[(usize, Arc<Column>)]>;

impl View {
    /// Tests name columns by position. Only tablets are pruned by them: the caller filters rows.
    pub fn scan(&self, table: TableId, tests: &[(usize, Test)]) -> Result<ScanParts> {
        if self.parts_to_scan(table)?.iter().flatten().any(|part| part.layout.table.is_aggregate()) {
            return Err(Error::internal("an aggregate table was scanned without being merged"));
        }
        self.scan_stored(table, tests)
    }

    /// The rows as they are stored, which on an aggregate table are facts.
    pub(crate) fn scan_stored(&self, table: TableId, tests: &[(usize, Test)]) -> Result<ScanParts> {
        let mut parts = ScanParts::default();
        for part in self.parts_to_scan(table)?.into_iter().flatten() {
            let (tablets, pruned) = part.matching_tablets(tests);
            parts.tablets.extend(tablets);
            parts.pruned += pruned;
            parts.fresh.extend(part.live_fresh_batches()?);
        }
        Ok(parts)
    }
}

impl Part<'_> {
    /// Those that a scan must read, file by file, and how many the tests ruled out. Each knows its dead rows, which
    /// those of a layout's runs do not.
    pub(crate) fn matching_tablets(&self, tests: &[(usize, Test)]) -> (Vec<TabletScan>, usize) {
        let (shared, scan) = (Arc::new(self.dead.map(RowSet::clone)), Some(ScanId::next()));
        let (matching, pruned) = self.matching(tests);
        let mut tablets = Vec::with_capacity(matching.len());
        for of_file in matching.chunk_by(|(one, _), (next, _)| Arc::ptr_eq(one.meta(), next.meta())) {
            let file = of_file[0].0.open();
            let dead = file.may_hold_any(self.dead).then(|| shared.clone());
            let scan_of =
                |&(_, index): &(_, usize)| TabletScan { dead: dead.clone(), scan, ..TabletScan::of(file, index) };
            tablets.extend(of_file.iter().map(scan_of));
        }
        (tablets, pruned)
    }

    /// The same, each as its file and its place in that. It opens no file.
    pub(crate) fn matching(&self, tests: &[(usize, Test)]) -> (Vec<(Laid<'_>, usize)>, usize) {
        let (mut matching, mut all) = (self.layout.matching(tests), self.layout.tablets);
        if let Some(shipped) = self.shipped {
            matching.retain(|(file, index)| shipped.shows(&file.meta().tablets[*index]));
            let tablets = self.layout.files.unopened().flat_map(|file| &file.meta().tablets);
            all = tablets.filter(|tablet| shipped.shows(tablet)).count();
        }
        let pruned = all - matching.len();
        (matching, pruned)
    }

    pub(crate) fn tablets(&self) -> Vec<TabletScan> {
        Part { shipped: None, ..*self }.matching_tablets(&[]).0
    }
}

impl TabletScan {
    pub(crate) fn all_of(file: &StoredFile) -> impl Iterator<Item = Self> {
        (0..file.meta.tablets.len()).map(|index| Self::of(file, index))
    }

    fn of(file: &StoredFile, index: usize) -> Self {
        Self { file: file.clone(), index, dead: None, narrowed: None, held: None, scan: None, fields: None }
    }

    pub(crate) fn nth_of(file: &StoredFile, index: usize) -> Option<Self> {
        (index < file.meta.tablets.len())
            .then(|| Self::all_of(file).next())
            .flatten()
            .map(|first| Self { index, ..first })
    }

    pub(crate) fn tablet(&self) -> &Tablet {
        &self.file.meta.tablets[self.index]
    }

    pub fn file(&self) -> &DataFile {
        &self.file.meta
    }

    /// Among the tablets of its file.
    pub fn place(&self) -> usize {
        self.index
    }

    /// Whether a read costs a round trip.
    pub fn is_remote(&self) -> bool {
        self.file.open.is_remote()
    }

    /// Its rows within the columns of its file, dead ones included.
    pub fn rows(&self) -> Range<usize> {
        self.narrowed.as_ref().map_or_else(|| self.tablet().row_range(), |narrowed| narrowed.0.clone())
    }

    /// Some of its rows, without the `hidden` ones, which must include the dead.
    pub(crate) fn narrowed(&self, rows: Range<usize>, hidden: Option<DeadPositions>) -> Self {
        Self { narrowed: Some(Arc::new((rows, hidden))), ..self.clone() }
    }

    /// False only if every one of [`Self::rows`] is live. Reads nothing.
    pub fn may_have_dead_rows(&self) -> bool {
        self.narrowed.is_some() || self.dead.is_some()
    }

    /// Which rows of its file the reader must leave out.
    pub async fn dead_positions(&self) -> Result<Option<DeadPositions>> {
        match (&self.narrowed, &self.dead) {
            (Some(narrowed), _) => Ok(narrowed.1.clone()),
            (None, Some(dead)) => self.file.dead_positions(dead.each_ref()).await,
            (None, None) => Ok(None),
        }
    }

    /// The tightest that the catalog has: the tablet's own, or its file's.
    pub fn zone(&self, position: usize) -> Option<&Zone> {
        self.file.meta.zone(self.tablet(), position)
    }

    /// False only if no row can pass. Reads nothing.
    pub fn may_match(&self, position: usize, test: &Test) -> bool {
        self.file.meta.may_match(&self.file.open.table, self.tablet(), position, test)
    }

    pub(crate) fn may_match_all(&self, tests: &[(usize, Test)]) -> bool {
        tests.iter().all(|(position, test)| self.may_match(*position, test))
    }

    /// The whole file's index of a column, if it has one.
    pub async fn inverted_index(&self, position: usize) -> Result<Option<Arc<InvertedIndex>>> {
        let Some(index) = self.file.meta.index(&self.file.open.table, position) else { return Ok(None) };
        self.file.open.inverted_index(index.column).await.map(Some)
    }

    /// The whole file's column, its row ids or a field, from the cache if it is there.
    pub async fn column(&self, position: usize) -> Result<Arc<Column>> {
        self.file.open.require_declared(position, self.stored_column(position).await?)
    }

    /// As [`Self::column`], but a partial measure comes as it is stored.
    pub(crate) async fn stored_column(&self, position: usize) -> Result<Arc<Column>> {
        match self.field_at(position).filter(|_| self.held_column(position).is_none()) {
            Some(field) => Box::pin(self.field_column(field)).await,
            None => self.file_column(position).await,
        }
    }

    pub(super) async fn file_column(&self, position: usize) -> Result<Arc<Column>> {
        match self.held_column(position).cloned().or_else(|| self.revisit(position)) {
            Some(column) => Ok(column),
            None => self.file.open.stored_column(position).await,
        }
    }

    /// Itself, holding those of the columns that were not at hand. They are read together.
    pub async fn with_columns(&self, positions: &[usize]) -> Result<Self> {
        let cold = self.cold_among(positions);
        let columns = self.load(&cold).await?;
        Ok(self.holding(cold.into_iter().zip(columns).collect()))
    }

    pub(super) fn holding(&self, columns: HeldColumns) -> Self {
        let held = self.held.as_ref().map_or(columns.clone(), |held| [&held[..], &columns].concat().into());
        Self { held: Some(held), ..self.clone() }
    }

    /// Those of the columns that must be read, with the row ids if it takes them to tell which rows are dead.
    pub(super) fn cold_among(&self, positions: &[usize]) -> Vec<usize> {
        let (meta, open) = (&self.file.meta, &self.file.open);
        let mut cold: Vec<_> =
            positions.iter().copied().filter(|&at| self.held_column(at).is_none() && !open.is_cached(at)).collect();
        let ids = Hidden::RowId.position(&open.table);
        if !cold.is_empty() && self.dead.is_some() && meta.row_ids == RowIds::Stored && !open.is_cached(ids) {
            cold.push(ids);
        }
        cold.sort_unstable();
        cold.dedup();
        cold.retain(|&at| self.revisit(at).is_none());
        cold
    }

    /// Tells the cache that this scan uses a column, so that its other tablets and threads do not make it look hot.
    fn revisit(&self, position: usize) -> Option<Arc<Column>> {
        self.file.open.columns.get(position)?.revisit(self.scan?)
    }

    fn held_column(&self, position: usize) -> Option<&Arc<Column>> {
        self.held.as_deref()?.iter().find(|(at, _)| *at == position).map(|(_, column)| column)
    }
}

impl fmt::Debug for TabletScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TabletScan").field("file", &self.file.meta.id).field("rows", &self.rows()).finish()
    }
}
