//! Seeks that merge: each tablet and the fresh facts give their matching rows in key order, and a heap joins them.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Bound, ControlFlow, Range};
use std::sync::Arc;

use fulmar_artus::Column;
use fulmar_state::{FreshRow, RowSet, Table};
use fulmar_types::{Result, Value, key};
use futures::future::try_join_all;
use smallvec::{SmallVec, smallvec};

use super::collapse::overflow;
use super::facts::{inputs_of, order_value};
use super::fresh_index::FreshFacts;
use super::key_run::{FreshKey, Matches};
use super::partial::{Partial, Rule};
use super::scan::lone_tablets;
use super::stored::decode;
use crate::courier::SentRows;
use crate::files::{FILES_AT_ONCE, Stretch, id_at};
use crate::read::{Hit, LaidFiles, Part, Prefetch, Reach, Search, Seek, SeekKey, TabletScan, View, Visit};

type Few<T> = SmallVec<[T; 8]>;

/// False if a plain seek gives the same rows.
pub(crate) fn needs_merging(parts: &[Option<Part<'_>>; 2]) -> bool {
    let mut filled = parts.iter().flatten().filter(|part| !part.fresh.is_empty() || !part.layout.files.is_empty());
    let is_compact = |part: &Part<'_>| {
        *part.layout.merged.is_compact.get_or_init(|| match &part.layout.files {
            LaidFiles::Few(files) => {
                let (_, overlapping) = lone_tablets(part.tablets());
                let is_partial = files.iter().any(|file| file.meta.partial);
                overlapping.is_empty() && !is_partial && !part.layout.table.sort_by.is_empty()
            }
            LaidFiles::Many(forest) => forest.is_compact() && !part.layout.table.sort_by.is_empty(),
        })
    };
    filled.next().is_some_and(|part| !part.fresh.is_empty() || !is_compact(part)) || filled.next().is_some()
}

/// Visits one row for each key, in key order or its reverse. It has the id of the newest fact, a version no older than that fact's,
/// and nulls in the columns that were not asked for.
///
/// With `sent`, those rows stand for the files'. It then gives false if it had to stop where some were cut.
pub(crate) async fn seek_merged(
    parts: &[Option<Part<'_>>; 2],
    table: &Table,
    search: &Search<'_>,
    seek: &Seek<'_>,
    backwards: bool,
    sent: Option<&[SentRows<'_>]>,
    visit: &mut Visit<'_>,
) -> Result<bool> {
    let mut inputs = inputs_of(table, seek.columns);
    inputs.extend(&table.sort_by);
    let (mut fresh, mut cursors) = (SmallVec::<[_; 2]>::new(), Few::new());
    for part in parts.iter().flatten() {
        let mut tablets = if sent.is_some() { Few::new() } else { candidates(part, search) };
        tablets.retain(|tablet| {
            let may_match = |(at, test): &(usize, _)| Rule::of(table, *at).is_some() || tablet.may_match(*at, test);
            seek.tests.iter().all(may_match)
        });
        if part.layout.is_sought_by_blocks() {
            let cold: Few<_>;
            (cold, tablets) = tablets.into_iter().partition(|tablet| !Found::is_cached(tablet, &inputs));
            if !cold.is_empty() {
                let found = Box::pin(Found::by_blocks(*part, &cold, search, &inputs)).await?;
                cursors.extend(found.into_iter().map(Cursor::Stored));
            }
        }
        let is_cold = |tablet: &Cow<'_, TabletScan>| inputs.iter().any(|&at| !tablet.file.open.is_cached(at));
        let mut prefetch = None;
        if tablets.first().is_some_and(|tablet| tablet.file.open.is_remote()) && tablets.iter().any(is_cold) {
            let owned: Vec<_> = tablets.iter().map(|tablet| TabletScan::clone(tablet)).collect();
            prefetch =
                Prefetch::over(&owned).map(|prefetch| (prefetch, [&inputs[..], &[table.row_id_position()]].concat()));
        }
        for mut tablet in tablets {
            if let Some((prefetch, positions)) = &prefetch {
                tablet = Cow::Owned(Box::pin(prefetch.take(&tablet, positions)).await?);
            }
            cursors.extend(Found::new(*part, &tablet, search, &inputs).await?.map(Cursor::Stored));
        }
        if !part.fresh.is_empty() {
            fresh.push((*part, FreshFacts::of(*part, search).await?));
        }
    }
    let mut cursors: Few<_> = cursors.into_iter().collect();
    cursors.extend(sent.into_iter().flatten().map(|&rows| Cursor::Stored(Found::sent(rows))));
    for (part, facts) in &fresh {
        for mut rest in facts.runs().map(|run| run.matching(*part, search)) {
            cursors.extend(rest.take_one(backwards).map(|first| Cursor::Fresh { current: Some(first), rest }));
        }
    }
    Merger { table, search, columns: seek.columns, backwards }.visit_all(&mut cursors, visit)
}

/// The live facts of some keys, the transaction's own included.
pub(crate) async fn fact_ids(view: &View, table: &Table, keys: &[Vec<Value>]) -> Result<RowSet> {
    let parts = view.parts(table.id)?;
    let mut ids = RowSet::new();
    for part in parts.iter().flatten() {
        FreshFacts::index(*part).await?;
    }
    for prefix in keys {
        let key = SeekKey::Sorted { prefix, range: (Bound::Unbounded, Bound::Unbounded) };
        let seek = Seek { table: table.id, key, tests: &[], columns: &[] };
        let Some(search) = Search::new(table, &seek)? else { continue };
        for part in parts.iter().flatten() {
            let (tablets, mut all) = (candidates(part, &search), Vec::new());
            if part.layout.is_sought_by_blocks() {
                all = Found::by_blocks(*part, &tablets, &search, &[]).await?;
            } else {
                for tablet in &tablets {
                    all.extend(Found::new(*part, tablet, &search, &[]).await?);
                }
            }
            for found in all {
                let live = found.rows.clone().map(|row| found.cells.id(row)).filter(|&id| !part.is_dead(id));
                ids.extend(live);
            }
            if !part.fresh.is_empty() {
                let fresh = FreshFacts::of(*part, &search).await?;
                let facts = fresh.runs().flat_map(|run| run.each_of(*part, search.low()));
                ids.extend(facts.map(|fact| fact.id).filter(|&id| !part.is_dead(id)));
            }
        }
    }
    Ok(ids)
}

/// The tablets whose spans reach into the search.
fn candidates<'a>(part: &Part<'a>, search: &Search<'_>) -> Few<Cow<'a, TabletScan>> {
    if part.layout.table.sort_by.is_empty() {
        return part.tablets().into_iter().map(Cow::Owned).collect();
    }
    let (mut tablets, mut reach) = (Few::new(), Reach::new(part.layout, None));
    while let Some(tablet) = reach.next(search, &[]) {
        tablets.push(Cow::Borrowed(tablet));
    }
    tablets
}

/// None if a column to search is not cached. Most deltas lack the key, and this learns so without counting references.
fn cached_rows(tablet: &TabletScan, search: &Search<'_>) -> Option<Range<usize>> {
    let file = &tablet.file.open;
    let borrowed: Few<_> = search.searched.iter().map(|&position| file.columns[position].peek()).collect();
    let searched: Few<&Column> = borrowed.iter().map(|column| column.as_deref()).collect::<Option<_>>()?;
    file.cache.count_hits(searched.len());
    Some(search.narrow(&searched, tablet.rows()))
}

/// The matching rows of one tablet or of one of its blocks, dead ones included.
struct Found<'a> {
    part: Part<'a>,
    /// Those that a merge has yet to reach.
    rows: Range<usize>,
    /// The one that it is at.
    row: Option<usize>,
    version: u64,
    cells: Cells<'a>,
}

/// As they are stored.
enum Cells<'a> {
    /// The columns are by position.
    Here {
        ids: Arc<Column>,
        columns: Few<Option<Arc<Column>>>,
    },
    Sent(SentRows<'a>),
}

impl Cells<'_> {
    #[inline]
    fn id(&self, row: usize) -> u64 {
        match self {
            Self::Here { ids, .. } => id_at(ids, row),
            Self::Sent(rows) => rows.id(row),
        }
    }
}

impl<'a> Found<'a> {
    async fn new(part: Part<'a>, tablet: &TabletScan, search: &Search<'_>, inputs: &[usize]) -> Result<Option<Self>> {
        let (file, table) = (&tablet.file, &part.layout.table);
        let mut columns: Few<_> = smallvec![None; table.row_id_position() + 1];
        let rows = match cached_rows(tablet, search) {
            Some(rows) => rows,
            None => {
                for &position in search.searched {
                    columns[position] = Some(tablet.stored_column(position).await?);
                }
                let searched: Few<&Column> = search.searched.iter().filter_map(|&at| columns[at].as_deref()).collect();
                search.narrow(&searched, tablet.rows())
            }
        };
        if rows.is_empty() {
            return Ok(None);
        }
        for &position in inputs {
            if let Some(column @ None) = columns.get_mut(position) {
                *column = Some(tablet.stored_column(position).await?);
            }
        }
        let ids = tablet.column(table.row_id_position()).await?;
        Ok(Some(Self {
            part,
            rows,
            row: None,
            version: *file.meta.versions.end(),
            cells: Cells::Here { ids, columns },
        }))
    }

    /// Only a lookup merges such rows, and it reads no version.
    fn sent(rows: SentRows<'a>) -> Self {
        Self { part: rows.part, rows: 0..rows.at_most(), row: None, version: 0, cells: Cells::Sent(rows) }
    }

    /// Whether [`Self::new`] would read nothing.
    fn is_cached(tablet: &TabletScan, inputs: &[usize]) -> bool {
        let file = &tablet.file.open;
        inputs.iter().all(|&position| file.is_cached(position)) && file.is_cached(file.table.row_id_position())
    }

    /// For a table that is larger than the cache.
    async fn by_blocks(
        part: Part<'a>,
        tablets: &[Cow<'_, TabletScan>],
        search: &Search<'_>,
        inputs: &[usize],
    ) -> Result<Vec<Self>> {
        let ids_at = part.layout.table.row_id_position();
        let positions: Few<_> = (0..ids_at).filter(|position| inputs.contains(position)).chain([ids_at]).collect();
        let mut all = Vec::new();
        for tablets in tablets.chunks(FILES_AT_ONCE) {
            let loads: Vec<_> = tablets.iter().map(|tablet| search.stretches(tablet, false, &positions)).collect();
            for (tablet, stretches) in tablets.iter().zip(try_join_all(loads).await?) {
                for Stretch { rows, columns: loaded, .. } in stretches {
                    let mut columns: Few<_> = smallvec![None; ids_at + 1];
                    positions.iter().zip(&loaded).for_each(|(&at, column)| columns[at] = Some(column.clone()));
                    let (ids, version) = (loaded[positions.len() - 1].clone(), *tablet.file.meta.versions.end());
                    all.push(Self { part, rows, row: None, version, cells: Cells::Here { ids, columns } });
                }
            }
        }
        Ok(all)
    }

    /// Not yet placed.
    fn cell(&self, table: &Table, row: usize, position: usize) -> Result<Partial> {
        let declared = &table.columns[position];
        let (value, is_partial) = match &self.cells {
            Cells::Here { columns, .. } => {
                let Some(column) = &columns[position] else { return Ok(Partial::default()) };
                (column.get(row), column.ty() != declared.ty)
            }
            Cells::Sent(rows) => {
                (rows.cell(row, position).cloned().unwrap_or_default(), rows.excerpt.partial.contains(&position))
            }
        };
        if is_partial { decode(declared, value) } else { Ok(Partial::Value(value)) }
    }

    /// In the declared type; null if it does not fit.
    fn value(&self, table: &Table, row: usize, position: usize) -> Result<Value> {
        Ok(match (self.cell(table, row, position)?, Rule::of(table, position)) {
            (cell, Some(rule)) => rule.narrow(&cell).unwrap_or_default(),
            (Partial::Value(value), None) => value,
            (_, None) => Value::Null,
        })
    }
}

enum Cursor<'a> {
    Stored(Found<'a>),
    Fresh { current: Option<(&'a [u8], FreshKey<'a>)>, rest: Matches<'a> },
}

/// What one cursor has of the key that it is at.
#[derive(Clone, Copy)]
enum Share<'a> {
    Stored(&'a Found<'a>, usize),
    Fresh(FreshKey<'a>),
}

impl Cursor<'_> {
    fn start(&mut self, backwards: bool) {
        if let Self::Stored(_) = self {
            self.advance(backwards);
        }
    }

    fn advance(&mut self, backwards: bool) {
        match self {
            Self::Stored(Found { part, rows, row, cells, .. }) => {
                let is_live = |&row: &usize| !part.is_dead(cells.id(row));
                *row = if backwards { rows.rfind(is_live) } else { rows.find(is_live) };
            }
            Self::Fresh { current, rest } => *current = rest.take_one(backwards),
        }
    }

    /// Whether it is at the end of its rows, and more would have matched.
    #[inline]
    fn has_run_short(&self) -> bool {
        matches!(self, Self::Stored(Found { row: None, cells: Cells::Sent(rows), .. }) if rows.is_cut())
    }

    /// None at the end.
    fn share(&self) -> Option<Share<'_>> {
        match self {
            Self::Stored(found) => found.row.map(|row| Share::Stored(found, row)),
            Self::Fresh { current, .. } => current.map(|(_, facts)| Share::Fresh(facts)),
        }
    }

    /// False at the end.
    fn encode_key(&self, table: &Table, key: &mut Vec<u8>) -> Result<bool> {
        key.clear();
        match self {
            &Self::Stored(ref found @ Found { row: Some(row), .. }) => {
                for &position in &table.sort_by {
                    key::encode(&found.value(table, row, position)?, table.type_at(position), key);
                }
            }
            Self::Fresh { current: Some((encoded, _)), .. } => key.extend_from_slice(encoded),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl Share<'_> {
    fn id_and_version(self) -> (u64, u64) {
        match self {
            Self::Stored(found, row) => (found.cells.id(row), found.version),
            Self::Fresh(facts) => (facts.newest().id, facts.newest().version),
        }
    }

    fn key_value(self, table: &Table, position: usize) -> Result<Value> {
        match self {
            Self::Stored(found, row) => found.value(table, row, position),
            Self::Fresh(facts) => Ok(facts.newest().values[position].clone()),
        }
    }

    fn measure(self, table: &Table, position: usize, rule: Rule) -> Result<Partial> {
        match self {
            Self::Fresh(facts) => facts.merged(position),
            Self::Stored(found, row) if !rule.is_last() => found.cell(table, row, position),
            Self::Stored(found, row) => {
                let order = rule.order_by.map(|by| found.value(table, row, by)).transpose()?.unwrap_or_default();
                let (cell, id) = (found.cell(table, row, position)?, found.cells.id(row));
                Ok(rule.place(cell, id, |by| order_value(order, table.type_at(by))))
            }
        }
    }
}

struct Merger<'a> {
    table: &'a Table,
    search: &'a Search<'a>,
    columns: &'a [usize],
    backwards: bool,
}

impl Merger<'_> {
    /// False if a cursor ran short.
    fn visit_all(&self, cursors: &mut [Cursor<'_>], visit: &mut Visit<'_>) -> Result<bool> {
        let nulls = std::iter::repeat_n(Value::Null, self.table.columns.len());
        let mut row = FreshRow { id: 0, version: 0, values: nulls.collect() };
        cursors.iter_mut().for_each(|cursor| cursor.start(self.backwards));
        if cursors.iter().any(Cursor::has_run_short) {
            return Ok(false);
        }
        if self.search.equal.len() == self.table.sort_by.len() {
            // At most one key matches, so keys need not be compared.
            return self.visit_one(cursors.iter().filter_map(Cursor::share), &mut row, visit).map(|_| true);
        }
        let mut heads = BinaryHeap::with_capacity(cursors.len());
        let mut current: Few<(Vec<u8>, usize)> = (0..cursors.len()).map(|index| (Vec::new(), index)).collect();
        loop {
            for (mut key, index) in current.drain(..) {
                if cursors[index].encode_key(self.table, &mut key)? {
                    if self.backwards {
                        // No key is a prefix of another, so this reverses their order.
                        key.iter_mut().for_each(|byte| *byte = !*byte);
                    }
                    heads.push(Reverse((key, index)));
                } else if cursors[index].has_run_short() {
                    return Ok(false);
                }
            }
            let Some(Reverse(least)) = heads.pop() else { return Ok(true) };
            current.push(least);
            while heads.peek().is_some_and(|Reverse((key, _))| *key == current[0].0) {
                current.extend(heads.pop().map(|Reverse(head)| head));
            }
            let shares = current.iter().filter_map(|&(_, index)| cursors[index].share());
            if self.visit_one(shares, &mut row, visit)?.is_break() {
                return Ok(true);
            }
            current.iter().for_each(|&(_, index)| cursors[index].advance(self.backwards));
        }
    }

    /// Merges the shares of one key into `row`.
    fn visit_one<'s>(
        &self,
        shares: impl Iterator<Item = Share<'s>> + Clone,
        row: &mut FreshRow,
        visit: &mut Visit<'_>,
    ) -> Result<ControlFlow<()>> {
        let table = self.table;
        let Some(newest) = shares.clone().max_by_key(|share| share.id_and_version()) else {
            return Ok(ControlFlow::Continue(()));
        };
        (row.id, row.version) = newest.id_and_version();
        let values = Arc::make_mut(&mut row.values);
        for &position in self.columns.iter().filter(|&&position| position < table.columns.len()) {
            values[position] = match Rule::of(table, position) {
                None => newest.key_value(table, position)?,
                Some(rule) => {
                    let merged = rule.merge_all(shares.clone().map(|share| share.measure(table, position, rule)))?;
                    let too_large = || overflow(table, position, |at| newest.key_value(table, at).unwrap_or_default());
                    rule.narrow(&merged).ok_or_else(too_large)?
                }
            };
        }
        visit(Hit::Fresh(row))
    }
}
