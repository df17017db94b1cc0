//! Finds rows by key: a search of the fresh rows' index, then a binary search of each run of tablets, and one
//! within each tablet found.
//!
//! With its columns cached, a seek takes no lock, never suspends, and allocates only its encoded key. It tests the id
//! of each row that it finds against the dead ones, so it needs nothing that a delete would make stale.

use std::ops::{Bound, ControlFlow, Range, RangeBounds};
use std::sync::Arc;

use fulmar_artus::{Column, KeyFilter};
use fulmar_state::{RowIds, Table, TableId};
use fulmar_types::{Error, Result, Test, Type, Value, key};
use futures::FutureExt;
use futures::future::{try_join, try_join_all};
use smallvec::SmallVec;

use super::hit::Ids;
use super::{Hit, LiveRows, Part, Reach, TabletScan, View};
use crate::aggregate::{needs_merging, seek_merged};
use crate::files::{Hidden, OpenFile, Stretch, key_order_position};

/// Once a search is down to this many rows, they take only a few cache lines of a column.
const PREFETCH_ROWS: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Seek<'a> {
    pub table: TableId,
    pub key: SeekKey<'a>,
    /// Further conditions, by position. They only prune tablets: the caller filters rows.
    pub tests: &'a [(usize, Test)],
    /// The positions of the columns that [`Hit::Stored`] is to bring, which may include that of the row id.
    pub columns: &'a [usize],
}

/// Values are of their column's family, as in a [`Test`].
#[derive(Clone, Copy, Debug)]
pub enum SeekKey<'a> {
    /// The first columns of `sort_by` equal `prefix`, where a null finds nulls, and the next lies in `range`. A range
    /// with no bounds is no condition, and passes nulls.
    Sorted { prefix: &'a [Value], range: Bounds<'a> },
    /// All the columns of the unique key with this index, whatever the sort order. A null finds nothing unless the
    /// key's nulls are not distinct.
    Unique(usize, &'a [Value]),
}

type Bounds<'a> = (Bound<&'a Value>, Bound<&'a Value>);
pub(crate) type Visit<'a> = dyn FnMut(Hit<'_>) -> Result<ControlFlow<()>> + Send + 'a;
/// As many as a thread can borrow from the cache without touching a shared count.
type Few<T> = SmallVec<[T; 8]>;

impl View {
    /// Calls `visit` with the matching rows, in no overall order, until it breaks.
    pub fn seek<'a>(&'a self, seek: &'a Seek<'_>, visit: &'a mut Visit<'_>) -> impl Future<Output = Result<()>> + Send {
        self.seek_from(seek, false, visit)
    }

    /// How many runs of tablets a seek must search: for a value of this unique key, or else in the sort order.
    pub fn seek_depth(&self, table: TableId, unique: Option<usize>) -> Result<usize> {
        Ok(self.parts(table)?.iter().flatten().map(|part| part.layout.depth(unique)).sum())
    }

    /// Whether a seek of the table merges facts. It then visits its rows one by one and in order.
    pub fn merges(&self, table: TableId) -> Result<bool> {
        let parts = self.parts(table)?;
        Ok(parts.iter().flatten().any(|part| part.layout.table.is_aggregate()) && needs_merging(&parts))
    }

    /// As [`Self::seek`]. One that merges starts from the last key if `backwards`.
    pub async fn seek_from(&self, seek: &Seek<'_>, backwards: bool, visit: &mut Visit<'_>) -> Result<()> {
        let parts = self.parts(seek.table)?;
        let Some(table) = parts.iter().flatten().map(|part| &*part.layout.table).next() else { return Ok(()) };
        let Some(search) = Search::new(table, seek)? else { return Ok(()) };
        if table.is_aggregate() && needs_merging(&parts) {
            return Box::pin(seek_merged(&parts, table, &search, seek, backwards, None, visit)).await.map(drop);
        }
        for part in parts.iter().flatten() {
            if search.run(part, search.asks_filters(part), visit).await?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Part<'_> {
    /// Seeks in this part alone, for a key that it may well lack: each file's filter is asked before its columns.
    pub(crate) async fn probe(&self, seek: &Seek<'_>, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        match Search::new(&self.layout.table, seek)? {
            Some(search) => search.run(self, true, visit).await,
            None => Ok(ControlFlow::Continue(())),
        }
    }
}

pub(crate) struct Search<'a> {
    pub(super) table: &'a Table,
    pub(super) seek: &'a Seek<'a>,
    /// The positions of the columns that `equal` and then `range` constrain.
    pub searched: &'a [usize],
    pub equal: &'a [Value],
    pub(super) range: Option<Bounds<'a>>,
    /// The unique key that `equal` is a value of, so that at most one live row matches.
    pub unique: Option<usize>,
    /// That key again, if the rows are not sorted by it.
    pub(super) indirect: Option<usize>,
    /// The encoded lower bound, and after it the upper bound if that differs. They may admit rows that `range` does not.
    encoded: Vec<u8>,
    low_bytes: usize,
}

/// Where a search is to look.
#[derive(Clone, Copy)]
struct Place<'a> {
    part: &'a Part<'a>,
    tablet: &'a TabletScan,
    /// Whether the tablet stands for all those of its file.
    whole_file: bool,
    may_hold_dead: bool,
}

impl Place<'_> {
    fn needs_stored_ids(&self) -> bool {
        self.may_hold_dead && self.tablet.file.meta.row_ids == RowIds::Stored
    }
}

impl<'a> Search<'a> {
    /// None if no row can match.
    pub fn new(table: &'a Table, seek: &'a Seek<'a>) -> Result<Option<Self>> {
        let misfit = || Error::internal(format!("a seek does not fit table \"{}\"", table.name));
        let binds =
            |key: usize, values: &[Value]| !table.keys[key].nulls_distinct || !values.iter().any(Value::is_null);
        let (order, equal, range, unique) = match seek.key {
            SeekKey::Unique(key, values) => {
                let unique = table.keys.get(key).filter(|key| key.columns.len() == values.len()).ok_or_else(misfit)?;
                if !binds(key, values) {
                    return Ok(None);
                }
                (&*unique.columns, values, None, Some(key))
            }
            SeekKey::Sorted { prefix, range } => {
                let whole = prefix.len() == table.sort_by.len();
                let unique = (0..table.keys.len()).find(|&key| whole && table.is_sorted_by(key) && binds(key, prefix));
                let bounded = !matches!(range, (Bound::Unbounded, Bound::Unbounded));
                (&*table.sort_by, prefix, bounded.then_some(range), unique)
            }
        };
        let searched = order.get(..equal.len() + usize::from(range.is_some())).ok_or_else(misfit)?;
        if (order.is_empty() && !table.is_aggregate())
            || seek.columns.iter().any(|&position| position > Hidden::Version.position(table))
        {
            return Err(misfit());
        }

        let mut encoded = Vec::with_capacity(64);
        for (value, &position) in equal.iter().zip(searched) {
            if !encode_floor(value, table.columns[position].ty, &mut encoded) {
                return Ok(None);
            }
        }
        let mut low_bytes = encoded.len();
        if let Some((low, high)) = range {
            let (ty, prefix_bytes) = (table.columns[searched[equal.len()]].ty, encoded.len());
            let (low, high) = (value_of(low), value_of(high));
            if low.into_iter().chain(high).any(Value::is_null) {
                return Ok(None);
            }
            low.map(|low| encode_floor(low, ty, &mut encoded));
            low_bytes = encoded.len();
            encoded.extend_from_within(..prefix_bytes);
            high.map(|high| encode_floor(high, ty, &mut encoded));
        }
        let indirect = unique.filter(|&key| !table.is_sorted_by(key));
        Ok(Some(Self { table, seek, searched, equal, range, unique, indirect, encoded, low_bytes }))
    }

    pub fn low(&self) -> &[u8] {
        &self.encoded[..self.low_bytes]
    }

    /// Whether `key` sorts after the upper bound and after every key that starts with it.
    pub fn is_past(&self, key: &[u8]) -> bool {
        let high = if self.range.is_some() { &self.encoded[self.low_bytes..] } else { self.low() };
        key[..key.len().min(high.len())] > *high
    }

    /// Whether a whole row, whose key lies between the encoded bounds, matches.
    pub fn is_in_range(&self, row: &[Value]) -> bool {
        self.range.is_none_or(|range| {
            let position = self.searched[self.equal.len()];
            lies_in(range, &row[position], self.table.columns[position].ty)
        })
    }

    pub async fn run(&self, part: &Part<'_>, ask_filters: bool, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        if !part.fresh.is_empty() && self.in_fresh(part, visit)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        let (mut reach, mut has_looked_ahead) = (Reach::new(part.layout, self.unique), false);
        while let Some(tablet) = reach.next(self, self.seek.tests) {
            if let Some(key) = self.unique.filter(|_| ask_filters) {
                let file = &tablet.file.open;
                let cached = file.key_filters[key].peek().as_ref().map(|filter| filter.may_contain(self.low()));
                let may_contain = match cached {
                    Some(answer) => answer,
                    None => {
                        let filter = self.load_filter(part, file, key);
                        let ahead = self.load_ahead(part, &reach, Some(key), &mut has_looked_ahead);
                        Box::pin(try_join(filter, ahead)).await?.0.may_contain(self.low())
                    }
                };
                if !may_contain {
                    continue;
                }
            }
            let may_hold_dead = tablet.file.may_hold_any(part.dead);
            let place = Place { part, tablet, whole_file: reach.whole_files, may_hold_dead };
            let flow = match self.in_cached(place, visit) {
                Some(flow) => flow?,
                None => {
                    let filter = self.unique.filter(|_| ask_filters);
                    let ahead = self.load_ahead(part, &reach, filter, &mut has_looked_ahead);
                    Box::pin(try_join(self.in_uncached(place, visit), ahead)).await?.0
                }
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// At a search's first miss on a remote store, loads what it will first need in each of the runs that are left:
    /// the filter of a key if it asks those, and otherwise the columns.
    async fn load_ahead(
        &self,
        part: &Part<'_>,
        reach: &Reach<'_>,
        filter: Option<usize>,
        done: &mut bool,
    ) -> Result<()> {
        if std::mem::replace(done, true) {
            return Ok(());
        }
        let mut loads = Vec::new();
        for tablet in reach.ahead(self, self.seek.tests) {
            let file = &tablet.file.open;
            if file.is_remote() && tablet.may_match_all(self.seek.tests) {
                let may_hold_dead = tablet.file.may_hold_any(part.dead);
                let place = Place { part, tablet, whole_file: reach.whole_files, may_hold_dead };
                let needed: Vec<_> = self.needed(place).collect();
                loads.push(async move {
                    match filter {
                        Some(key) => self.load_filter(part, file, key).await.map(drop),
                        None if part.layout.is_sought_by_blocks() => self.load_blocks(place).await.map(drop),
                        None => file.stored_columns(&needed).await.map(drop),
                    }
                });
            }
        }
        try_join_all(loads).await.map(drop)
    }

    async fn load_filter(&self, part: &Part<'_>, file: &OpenFile, key: usize) -> Result<Arc<KeyFilter>> {
        if part.layout.is_sought_by_blocks() {
            file.key_filter_for(key, self.low()).boxed().await
        } else {
            file.load_key_filter(key).await
        }
    }

    /// The indexes have dropped the rows that commits deleted, but not those that the transaction hides.
    pub fn in_fresh(&self, part: &Part<'_>, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        if let Some(key) = self.unique {
            let row = part.fresh.get(self.table, key, self.low()).filter(|row| !part.is_dead(row.id));
            return row.map_or(Ok(ControlFlow::Continue(())), |row| self.found(Hit::Fresh(row), visit));
        }
        for (_, row) in part.fresh.starting_at(self.low()).take_while(|(key, _)| !self.is_past(key)) {
            if self.is_in_range(&row.values) && !part.is_dead(row.id) && visit(Hit::Fresh(row))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// The positions of the columns to search, of the row ids if they are needed, and of the columns to hand over.
    fn needed(&self, place: Place<'_>) -> impl Iterator<Item = usize> + Send + use<'a> {
        let key_order = self.indirect.map(|key| key_order_position(self.table, key));
        let ids = place.needs_stored_ids().then(|| Hidden::RowId.position(self.table));
        self.searched.iter().copied().chain(key_order).chain(ids).chain(self.seek.columns.iter().copied())
    }

    /// None, having visited nothing, if a column is not cached.
    fn in_cached(&self, place: Place<'_>, visit: &mut Visit<'_>) -> Option<Result<ControlFlow<()>>> {
        let slots = &place.tablet.file.open.columns;
        let borrowed: Few<_> = self.needed(place).map(|position| slots[position].peek()).collect();
        let columns: Few<&Column> = borrowed.iter().map(|column| column.as_deref()).collect::<Option<_>>()?;
        place.tablet.file.open.cache.count_hits(columns.len());
        Some(self.in_tablet(place, &columns, visit))
    }

    /// Holds the columns itself, so it succeeds however small the cache.
    async fn in_uncached(&self, place: Place<'_>, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        if place.part.layout.is_sought_by_blocks() {
            return self.in_blocks(place, visit).await;
        }
        let loaded = place.tablet.file.open.stored_columns(&self.needed(place).collect::<Few<_>>()).await?;
        self.in_tablet(place, &loaded.iter().map(Arc::as_ref).collect::<Few<_>>(), visit)
    }

    /// With the row ids if they are needed, and then the columns to hand over.
    async fn load_blocks(&self, place: Place<'_>) -> Result<Vec<Stretch>> {
        let positions: Few<_> =
            self.needed(place).skip(self.searched.len() + usize::from(self.indirect.is_some())).collect();
        self.stretches(place.tablet, place.whole_file, &positions).await
    }

    async fn in_blocks(&self, place: Place<'_>, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        for Stretch { first_row, rows, columns } in self.load_blocks(place).await? {
            let columns: Few<_> = columns.iter().map(Arc::as_ref).collect();
            if self.visit_rows(place, first_row, rows, &columns, visit)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn in_tablet(&self, place: Place<'_>, all: &[&Column], visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        let rows = self.rows_in(place.tablet, place.whole_file, all)?;
        self.visit_rows(place, 0, rows, &all[self.searched.len() + usize::from(self.indirect.is_some())..], visit)
    }

    /// The columns are those to search, the key order if there is one, and any that are then to be read.
    #[inline]
    pub(super) fn rows_in(&self, tablet: &TabletScan, whole_file: bool, all: &[&Column]) -> Result<Range<usize>> {
        let (file, searched) = (&tablet.file, &all[..self.searched.len() + usize::from(self.indirect.is_some())]);
        Ok(if self.indirect.is_some() {
            self.through_key_order(searched).ok_or_else(|| file.open.damaged("its key index is malformed"))?
        } else if whole_file {
            let candidates = file.meta.tablets.iter().filter(|tablet| tablet.sort_keys.contains(self.low()));
            let mut found = candidates.map(|tablet| self.narrow(searched, tablet.row_range()));
            found.find(|rows| !rows.is_empty()).unwrap_or_default()
        } else {
            self.narrow(all, tablet.rows())
        })
    }

    /// The columns are the row ids if they are needed, and those to hand over. They start at `first_row` of the file.
    #[inline]
    fn visit_rows(
        &self,
        place: Place<'_>,
        first_row: usize,
        rows: Range<usize>,
        columns: &[&Column],
        visit: &mut Visit<'_>,
    ) -> Result<ControlFlow<()>> {
        let (stored_ids, columns) = columns.split_at(usize::from(place.needs_stored_ids()));
        let ids = place.may_hold_dead.then(|| match place.tablet.file.meta.row_ids {
            RowIds::From(first) => Ids::From(first + first_row as u64),
            RowIds::Stored => Ids::Stored(stored_ids[0]),
        });
        match LiveRows::new(rows, ids.map(|ids| (ids, place.part.dead))) {
            Some(rows) => self.found(Hit::Stored { columns, rows }, visit),
            None => Ok(ControlFlow::Continue(())),
        }
    }

    /// Those of one tablet's rows that match. After the columns to search may come others that are then to be read.
    #[inline]
    pub fn narrow(&self, columns: &[&Column], mut rows: Range<usize>) -> Range<usize> {
        for (index, (column, value)) in columns.iter().zip(self.equal).enumerate() {
            let were_many = rows.len() > PREFETCH_ROWS;
            rows = column.equal_range(rows, value);
            if were_many && rows.len() <= PREFETCH_ROWS && index + 2 < columns.len() {
                columns[index + 1..].iter().for_each(|later| later.prefetch(rows.clone()));
            }
        }
        self.range.map_or(rows.clone(), |(low, high)| columns[self.equal.len()].range(rows, low, high))
    }

    /// A binary search of a file's rows in the order of a unique key, which the last column gives.
    fn through_key_order(&self, columns: &[&Column]) -> Option<Range<usize>> {
        let (order, key_columns) = columns.split_last()?;
        let (mut low, mut high) = (0, order.rows());
        let mut key = Vec::with_capacity(self.low_bytes);
        while low < high {
            let middle = low.midpoint(high);
            let row = usize::try_from(order.get(middle).physical_int()?).ok().filter(|&row| row < order.rows())?;
            key.clear();
            key_columns.iter().for_each(|column| key::encode(&column.get(row), column.ty(), &mut key));
            match key[..].cmp(self.low()) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(row..row + 1),
            }
        }
        Some(0..0)
    }

    fn found(&self, hit: Hit<'_>, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        let flow = visit(hit)?;
        Ok(if self.unique.is_some() { ControlFlow::Break(()) } else { flow })
    }
}

/// In the order of the sort key, which ignores the trailing spaces that a bare `bpchar` keeps.
fn lies_in(range: Bounds<'_>, value: &Value, ty: Type) -> bool {
    fn unpadded(value: &Value) -> &str {
        if let Value::Text(text) = value { text.trim_end_matches(' ') } else { "" }
    }
    match (value, ty) {
        (Value::Null, _) => false,
        (_, Type::Char(None)) => {
            RangeBounds::<str>::contains(&(range.0.map(unpadded), range.1.map(unpadded)), unpadded(value))
        }
        _ => range.contains(value),
    }
}

fn value_of(bound: Bound<&Value>) -> Option<&Value> {
    match bound {
        Bound::Included(value) | Bound::Excluded(value) => Some(value),
        Bound::Unbounded => None,
    }
}

/// Encodes the value for a column of type `ty`. A number that an integer column cannot hold is rounded down and
/// clamped, which loses no row as either bound, and then the result is false.
fn encode_floor(value: &Value, ty: Type, out: &mut Vec<u8>) -> bool {
    if let Value::Numeric(number) = value
        && ty.is_integer()
    {
        let floor = Value::Int(number.floor_fixed(0).clamp(i64::MIN.into(), i64::MAX.into()) as i64);
        key::encode(&floor, ty, out);
        return floor == *value;
    }
    key::encode(value, ty, out);
    true
}
