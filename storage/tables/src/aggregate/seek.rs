//! Seeks that merge: each tablet and the fresh facts give their matching rows in key order, and a heap joins them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::{Bound, Range};
use std::sync::Arc;

use fulmar_artus::Column;
use fulmar_state::{FreshRow, RowSet, Table};
use fulmar_types::{Result, Value, key};
use smallvec::SmallVec;

use super::collapse::overflow;
use super::facts::{inputs_of, order_value};
use super::fresh_index::{FreshFacts, FreshKey};
use super::partial::{Partial, Rule};
use super::scan::lone_tablets;
use super::stored::decode;
use crate::files::id_at;
use crate::read::{Hit, Part, Prefetch, Search, Seek, SeekKey, TabletScan, View, Visit};

/// Fresh keys are merged this many at a time, so that a seek which stops early has done little.
const PAGE_KEYS: usize = 128;

type Few<T> = SmallVec<[T; 4]>;

/// False if a plain seek gives the same rows.
pub(crate) fn needs_merging(parts: &[Option<Part<'_>>; 2]) -> bool {
    let mut filled = parts.iter().flatten().filter(|part| !part.fresh.is_empty() || !part.layout.files.is_empty());
    let is_compact = |part: &Part<'_>| {
        *part.layout.merged.is_compact.get_or_init(|| {
            let (_, overlapping) = lone_tablets(part.tablets().collect());
            let is_partial = part.layout.files.iter().any(|file| file.meta.partial);
            overlapping.is_empty() && !is_partial && !part.layout.table.sort_by.is_empty()
        })
    };
    filled.next().is_some_and(|part| !part.fresh.is_empty() || !is_compact(part)) || filled.next().is_some()
}

/// Visits one row for each key, in key order. It has the id of the newest fact, a version no older than that fact's,
/// and nulls in the columns that were not asked for.
pub(crate) async fn seek_merged(
    parts: &[Option<Part<'_>>; 2],
    table: &Table,
    search: &Search<'_>,
    seek: &Seek<'_>,
    visit: &mut Visit<'_>,
) -> Result<()> {
    let merger = Merger { table, search, columns: seek.columns };
    let mut inputs = inputs_of(table, seek.columns);
    inputs.extend(&table.sort_by);
    let mut cursors = Few::new();
    for part in parts.iter().flatten() {
        let mut tablets = candidates(part, search);
        tablets.retain(|tablet| {
            let may_match = |(at, test): &(usize, _)| Rule::of(table, *at).is_some() || tablet.may_match(*at, test);
            seek.tests.iter().all(may_match)
        });
        let is_cold = |tablet: &TabletScan| inputs.iter().any(|&at| !tablet.file.open.is_cached(at));
        let mut prefetch = None;
        if tablets.first().is_some_and(|tablet| tablet.file.open.is_remote()) && tablets.iter().any(is_cold) {
            prefetch =
                Prefetch::over(&tablets).map(|prefetch| (prefetch, [&inputs[..], &[table.row_id_position()]].concat()));
        }
        for mut tablet in tablets {
            if let Some((prefetch, positions)) = &prefetch {
                tablet = Box::pin(prefetch.take(&tablet, positions)).await?;
            }
            if let Some(found) = Found::new(*part, tablet, search, &inputs).await? {
                cursors.push(Cursor::Stored(found));
            }
        }
        if !part.fresh.is_empty() {
            let next = Some(Bound::Included(search.low().into()));
            cursors.push(Cursor::Fresh { part: *part, page: VecDeque::new(), next });
        }
    }

    let mut heads = BinaryHeap::with_capacity(cursors.len());
    let mut current: Few<(Vec<u8>, usize)> = (0..cursors.len()).map(|index| (Vec::new(), index)).collect();
    loop {
        for (mut key, index) in current.drain(..) {
            if merger.settle(&mut cursors[index], &mut key)? {
                heads.push(Reverse((key, index)));
            }
        }
        let Some(Reverse(least)) = heads.pop() else { return Ok(()) };
        current.push(least);
        while heads.peek().is_some_and(|Reverse((key, _))| *key == current[0].0) {
            current.extend(heads.pop().map(|Reverse(head)| head));
        }
        let row = merger.merge(&current.iter().map(|&(_, index)| &cursors[index]).collect::<Few<_>>())?;
        if visit(Hit::Fresh(&row))?.is_break() {
            return Ok(());
        }
        current.iter().for_each(|&(_, index)| cursors[index].advance());
    }
}

/// The live facts of some keys, the transaction's own included.
pub(crate) async fn fact_ids(view: &View, table: &Table, keys: &[Vec<Value>]) -> Result<RowSet> {
    let parts = view.parts(table.id)?;
    let mut ids = RowSet::new();
    for prefix in keys {
        let key = SeekKey::Sorted { prefix, range: (Bound::Unbounded, Bound::Unbounded) };
        let seek = Seek { table: table.id, key, tests: &[], columns: &[] };
        let Some(search) = Search::new(table, &seek)? else { continue };
        for part in parts.iter().flatten() {
            for tablet in candidates(part, &search) {
                let Some(found) = Found::new(*part, tablet, &search, &[]).await? else { continue };
                let live = found.rows.clone().map(|row| id_at(&found.ids, row)).filter(|&id| !part.is_dead(id));
                ids.extend(live);
            }
            if !part.fresh.is_empty() {
                ids.extend(FreshFacts::of(*part)?.each_of(search.low()).map(|fact| fact.id));
            }
        }
    }
    Ok(ids)
}

/// The tablets whose spans reach into the search.
fn candidates(part: &Part<'_>, search: &Search<'_>) -> Few<TabletScan> {
    if part.layout.table.sort_by.is_empty() {
        return part.tablets().collect();
    }
    let mut tablets = Few::new();
    for run in &part.layout.by_order {
        let start = run.partition_point(|(span, _)| *span.last < *search.low());
        let reached = run[start..].iter().take_while(|(span, _)| !search.is_past(&span.first));
        tablets.extend(reached.map(|(_, tablet)| tablet.clone()));
    }
    tablets
}

/// The matching rows of one tablet, dead ones included.
struct Found<'a> {
    part: Part<'a>,
    rows: Range<usize>,
    ids: Arc<Column>,
    version: u64,
    /// By position, as stored.
    columns: Vec<Option<Arc<Column>>>,
}

impl<'a> Found<'a> {
    async fn new(part: Part<'a>, tablet: TabletScan, search: &Search<'_>, inputs: &[usize]) -> Result<Option<Self>> {
        let (file, table) = (&tablet.file, &part.layout.table);
        let mut columns = vec![None; table.row_id_position() + 1];
        for &position in search.searched {
            columns[position] = Some(tablet.stored_column(position).await?);
        }
        let searched: Few<&Column> = search.searched.iter().filter_map(|&at| columns[at].as_deref()).collect();
        let rows = search.narrow(&searched, tablet.rows());
        drop(searched);
        if rows.is_empty() {
            return Ok(None);
        }
        for &position in inputs {
            if let Some(column @ None) = columns.get_mut(position) {
                *column = Some(tablet.stored_column(position).await?);
            }
        }
        let ids = tablet.column(table.row_id_position()).await?;
        Ok(Some(Self { part, rows, ids, version: *file.meta.versions.end(), columns }))
    }

    fn id(&self) -> u64 {
        id_at(&self.ids, self.rows.start)
    }

    /// The first row's cell, not yet placed.
    fn cell(&self, table: &Table, position: usize) -> Result<Partial> {
        let Some(column) = &self.columns[position] else { return Ok(Partial::default()) };
        let (value, declared) = (column.get(self.rows.start), &table.columns[position]);
        if column.ty() == declared.ty { Ok(Partial::Value(value)) } else { decode(declared, value) }
    }

    /// The first row's value in the declared type; null if it does not fit.
    fn value(&self, table: &Table, position: usize) -> Result<Value> {
        Ok(match (self.cell(table, position)?, Rule::of(table, position)) {
            (cell, Some(rule)) => rule.narrow(&cell).unwrap_or_default(),
            (Partial::Value(value), None) => value,
            (_, None) => Value::Null,
        })
    }
}

/// The merged fresh facts of one key.
struct FreshMerged {
    key: Vec<u8>,
    newest: FreshRow,
    /// One for each column that was asked for.
    cells: Few<Partial>,
}

enum Cursor<'a> {
    Stored(Found<'a>),
    /// `next` is where the page after this starts, if there may be one.
    Fresh {
        part: Part<'a>,
        page: VecDeque<FreshMerged>,
        next: Option<Bound<Vec<u8>>>,
    },
}

impl Cursor<'_> {
    fn advance(&mut self) {
        match self {
            Self::Stored(found) => found.rows.start += 1,
            Self::Fresh { page, .. } => drop(page.pop_front()),
        }
    }

    fn id_and_version(&self) -> (u64, u64) {
        match self {
            Self::Stored(found) => (found.id(), found.version),
            Self::Fresh { page, .. } => (page[0].newest.id, page[0].newest.version),
        }
    }

    fn key_value(&self, table: &Table, position: usize) -> Result<Value> {
        match self {
            Self::Stored(found) => found.value(table, position),
            Self::Fresh { page, .. } => Ok(page[0].newest.values[position].clone()),
        }
    }
}

struct Merger<'a> {
    table: &'a Table,
    search: &'a Search<'a>,
    columns: &'a [usize],
}

impl Merger<'_> {
    /// Whether at most one key matches, so that keys need not be compared.
    fn is_point(&self) -> bool {
        self.search.equal.len() == self.table.sort_by.len()
    }

    /// Moves to the cursor's first live row and puts its key in `key`. False at the end.
    fn settle(&self, cursor: &mut Cursor<'_>, key: &mut Vec<u8>) -> Result<bool> {
        key.clear();
        match cursor {
            Cursor::Stored(found) => {
                while !found.rows.is_empty() && found.part.is_dead(found.id()) {
                    found.rows.start += 1;
                }
                if !found.rows.is_empty() && !self.is_point() {
                    for &position in &self.table.sort_by {
                        key::encode(&found.value(self.table, position)?, self.table.type_at(position), key);
                    }
                }
                Ok(!found.rows.is_empty())
            }
            Cursor::Fresh { part, page, next } => {
                while page.is_empty()
                    && let Some(from) = next.take()
                {
                    *next = self.fill(*part, from, page)?;
                }
                Ok(page.front_mut().map(|first| std::mem::swap(key, &mut first.key)).is_some())
            }
        }
    }

    /// Gives where the next page starts.
    fn fill(
        &self,
        part: Part<'_>,
        from: Bound<Vec<u8>>,
        page: &mut VecDeque<FreshMerged>,
    ) -> Result<Option<Bound<Vec<u8>>>> {
        let facts = FreshFacts::of(part)?;
        let merged = |key: &[u8], of_key: FreshKey<'_>| {
            let cells = self.columns.iter().map(|&position| of_key.merged(position)).collect::<Result<_>>()?;
            Result::<_>::Ok(FreshMerged { key: key.into(), newest: of_key.newest().clone(), cells })
        };
        if self.is_point() {
            page.extend(facts.get(self.search.low()).map(|of_key| merged(&[], of_key)).transpose()?);
            return Ok(None);
        }
        let keys = facts.starting_at(from.as_ref().map(Vec::as_slice));
        for (key, of_key) in keys.take_while(|(key, _)| !self.search.is_past(key)) {
            if page.len() == PAGE_KEYS {
                return Ok(Some(Bound::Included(key.into())));
            }
            if let Some(of_key) = of_key.filter(|of_key| self.search.is_in_range(&of_key.newest().values)) {
                page.push_back(merged(key, of_key)?);
            }
        }
        Ok(None)
    }

    /// The cursors, of which there is at least one, are at the same key.
    fn merge(&self, cursors: &[&Cursor<'_>]) -> Result<FreshRow> {
        let table = self.table;
        let newest = cursors.iter().max_by_key(|cursor| cursor.id_and_version()).unwrap_or(&cursors[0]);
        let (id, version) = newest.id_and_version();
        let mut values = vec![Value::Null; table.columns.len()];
        for (index, &position) in self.columns.iter().enumerate().filter(|(_, at)| **at < table.columns.len()) {
            let Some(rule) = Rule::of(table, position) else {
                values[position] = newest.key_value(table, position)?;
                continue;
            };
            let cell = |cursor: &&Cursor<'_>| match cursor {
                Cursor::Fresh { page, .. } => Ok(page[0].cells[index].clone()),
                Cursor::Stored(found) if !rule.is_last() => found.cell(table, position),
                Cursor::Stored(found) => {
                    let order = rule.order_by.map(|by| found.value(table, by)).transpose()?.unwrap_or_default();
                    Ok(rule.place(found.cell(table, position)?, found.id(), |by| order_value(order, table.type_at(by))))
                }
            };
            let too_large = || overflow(table, position, |at| newest.key_value(table, at).unwrap_or_default());
            values[position] = rule.narrow(&rule.merge_all(cursors.iter().map(cell))?).ok_or_else(too_large)?;
        }
        Ok(FreshRow { id, version, values: values.into() })
    }
}
