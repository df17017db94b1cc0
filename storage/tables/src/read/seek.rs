//! Finds rows by key: a search of the fresh rows' index, then a binary search of each run of tablets, and one
//! within each tablet found.
//!
//! With its columns cached, a seek takes no lock, never suspends, and allocates only its encoded key.

use std::ops::{Bound, ControlFlow, Range, RangeBounds};
use std::sync::Arc;

use fulmar_artus::Column;
use fulmar_state::{Table, TableId};
use fulmar_types::{Error, Result, Test, Type, Value, key};
use smallvec::SmallVec;

use super::{Part, TabletScan, View};
use crate::files::Hidden;

#[derive(Clone, Copy, Debug)]
pub struct Seek<'a> {
    pub table: TableId,
    pub key: SeekKey<'a>,
    /// Further conditions, by position. They only prune tablets: the caller filters rows.
    pub tests: &'a [(usize, Test)],
    /// The positions of the columns that [`Hit::Stored`] is to bring.
    pub columns: &'a [usize],
}

/// Values are of their column's family, as in a [`Test`]. A null matches nothing.
#[derive(Clone, Copy, Debug)]
pub enum SeekKey<'a> {
    /// The first columns of `sort_by` equal `prefix`, and the next lies in `range`. A range with no bounds is no
    /// condition, and passes nulls.
    Sorted { prefix: &'a [Value], range: Bounds<'a> },
    /// The whole primary key, whatever the sort order.
    Primary(&'a [Value]),
}

/// Rows that match a seek's key.
#[derive(Clone, Debug)]
pub enum Hit<'a> {
    /// One row, with all its columns.
    Fresh(&'a [Value]),
    /// At least one row, in sort order, with the columns that the seek asked for.
    Stored { columns: &'a [&'a Column], rows: Range<usize> },
}

type Bounds<'a> = (Bound<&'a Value>, Bound<&'a Value>);
type Visit<'a> = dyn FnMut(Hit<'_>) -> Result<ControlFlow<()>> + Send + 'a;
/// As many as a thread can borrow from the cache without touching a shared count.
type Few<T> = SmallVec<[T; 8]>;

impl View {
    /// Calls `visit` with the matching rows, in no overall order, until it breaks.
    pub async fn seek(&self, seek: &Seek<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let parts = self.parts(seek.table)?;
        let Some(table) = parts.iter().flatten().map(|part| &*part.layout.table).next() else { return Ok(()) };
        let Some(search) = Search::new(table, seek)? else { return Ok(()) };
        for part in parts.iter().flatten() {
            // With one run there is one tablet to ask, and a lookup usually finds its key there.
            let runs = if search.is_indirect() { &part.layout.by_key } else { &part.layout.by_order };
            if search.run(part, runs.len() > 1, visit).await?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Part<'_> {
    /// Whether a row has this primary key.
    pub(crate) async fn has_key(&self, key: &[Value]) -> Result<bool> {
        let table = &self.layout.table;
        let seek = Seek { table: table.id, key: SeekKey::Primary(key), tests: &[], columns: &[] };
        let Some(search) = Search::new(table, &seek)? else { return Ok(false) };
        Ok(search.run(self, true, &mut |_| Ok(ControlFlow::Break(()))).await?.is_break())
    }
}

struct Search<'a> {
    table: &'a Table,
    seek: &'a Seek<'a>,
    /// The positions of the columns that `equal` and then `range` constrain.
    searched: &'a [usize],
    equal: &'a [Value],
    range: Option<Bounds<'a>>,
    /// Whether `equal` is the primary key, so that at most one row matches.
    unique: bool,
    /// The encoded lower bound, and after it the upper bound if that differs. They may admit rows that `range` does not.
    encoded: Vec<u8>,
    low_bytes: usize,
}

impl<'a> Search<'a> {
    /// None if no row can match.
    fn new(table: &'a Table, seek: &'a Seek<'a>) -> Result<Option<Self>> {
        let (order, equal, range) = match seek.key {
            SeekKey::Primary(key) => (table.key_columns(), key, None),
            SeekKey::Sorted { prefix, range: (Bound::Unbounded, Bound::Unbounded) } => (&*table.sort_by, prefix, None),
            SeekKey::Sorted { prefix, range } => (&*table.sort_by, prefix, Some(range)),
        };
        let unique = equal.len() == order.len() && order == table.key_columns();
        let searched = order.get(..equal.len() + usize::from(range.is_some()));
        let searched = searched.filter(|_| !order.is_empty() && (unique || matches!(seek.key, SeekKey::Sorted { .. })));
        let (Some(searched), true) = (searched, seek.columns.iter().all(|&position| position < table.columns.len()))
        else {
            return Err(Error::internal(format!("a seek does not fit table \"{}\"", table.name)));
        };

        let mut encoded = Vec::with_capacity(64);
        for (value, &position) in equal.iter().zip(searched) {
            if value.is_null() || !encode_floor(value, table.columns[position].ty, &mut encoded) {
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
        Ok(Some(Self { table, seek, searched, equal, range, unique, encoded, low_bytes }))
    }

    fn low(&self) -> &[u8] {
        &self.encoded[..self.low_bytes]
    }

    /// Whether `key` sorts after the upper bound and after every key that starts with it.
    fn is_past(&self, key: &[u8]) -> bool {
        let high = if self.range.is_some() { &self.encoded[self.low_bytes..] } else { self.low() };
        key[..key.len().min(high.len())] > *high
    }

    /// Whether this is a search by a primary key that the rows are not sorted by.
    fn is_indirect(&self) -> bool {
        self.unique && !self.table.is_sorted_by_key()
    }

    async fn run(&self, part: &Part<'_>, ask_filters: bool, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        if !part.fresh.is_empty() && self.in_fresh(part, visit)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        let whole_files = self.unique && !part.layout.by_key.is_empty();
        for run in if whole_files { &part.layout.by_key } else { &part.layout.by_order } {
            let start = run.partition_point(|(span, _)| *span.last < *self.low());
            for (span, tablet) in &run[start..] {
                if self.is_past(&span.first) {
                    break;
                }
                if !whole_files && !tablet.may_match_all(self.seek.tests) {
                    continue;
                }
                if self.unique && ask_filters {
                    let file = &tablet.file.open;
                    let cached = file.key_filter.peek().as_ref().map(|filter| filter.may_contain(self.low()));
                    let may_contain = match cached {
                        Some(answer) => answer,
                        None => Box::pin(file.load_key_filter()).await?.may_contain(self.low()),
                    };
                    if !may_contain {
                        continue;
                    }
                }
                let flow = match self.in_cached(tablet, whole_files, visit) {
                    Some(flow) => flow?,
                    None => Box::pin(self.in_uncached(tablet, whole_files, visit)).await?,
                };
                if flow.is_break() {
                    return Ok(flow);
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn in_fresh(&self, part: &Part<'_>, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        if self.unique {
            let row = part.fresh.get(self.table, self.low());
            return row.map_or(Ok(ControlFlow::Continue(())), |row| self.found(Hit::Fresh(row), visit));
        }
        for (_, row) in part.fresh.starting_at(self.low()).take_while(|(key, _)| !self.is_past(key)) {
            let in_range = self.range.is_none_or(|range| {
                let position = self.searched[self.equal.len()];
                lies_in(range, &row[position], self.table.columns[position].ty)
            });
            if in_range && visit(Hit::Fresh(row))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// The positions of the columns to search, and then of those to hand over.
    fn needed(&self) -> impl Iterator<Item = usize> + Send + use<'a> {
        let key_order = self.is_indirect().then(|| Hidden::KeyOrder.position(self.table));
        self.searched.iter().copied().chain(key_order).chain(self.seek.columns.iter().copied())
    }

    /// None, having visited nothing, if a column is not cached.
    fn in_cached(
        &self,
        tablet: &TabletScan,
        whole_file: bool,
        visit: &mut Visit<'_>,
    ) -> Option<Result<ControlFlow<()>>> {
        let borrowed: Few<_> = self.needed().map(|position| tablet.file.open.columns[position].peek()).collect();
        let columns: Few<&Column> = borrowed.iter().map(|column| column.as_deref()).collect::<Option<_>>()?;
        Some(self.in_tablet(tablet, whole_file, &columns, visit))
    }

    /// Holds the columns itself, so it succeeds however small the cache.
    async fn in_uncached(
        &self,
        tablet: &TabletScan,
        whole_file: bool,
        visit: &mut Visit<'_>,
    ) -> Result<ControlFlow<()>> {
        let mut loaded = Vec::new();
        for position in self.needed() {
            loaded.push(tablet.column(position).await?);
        }
        self.in_tablet(tablet, whole_file, &loaded.iter().map(Arc::as_ref).collect::<Few<_>>(), visit)
    }

    fn in_tablet(
        &self,
        tablet: &TabletScan,
        whole_file: bool,
        columns: &[&Column],
        visit: &mut Visit<'_>,
    ) -> Result<ControlFlow<()>> {
        let (searched, columns) = columns.split_at(columns.len() - self.seek.columns.len());
        let rows = if self.is_indirect() {
            self.through_key_order(searched).ok_or_else(|| tablet.file.open.damaged("its key index is malformed"))?
        } else if whole_file {
            let candidates = tablet.file.meta.tablets.iter().filter(|tablet| tablet.sort_keys.contains(self.low()));
            let mut found = candidates.map(|tablet| self.narrow(searched, tablet.row_range()));
            found.find(|rows| !rows.is_empty()).unwrap_or_default()
        } else {
            self.narrow(searched, tablet.rows())
        };
        if rows.is_empty() { Ok(ControlFlow::Continue(())) } else { self.found(Hit::Stored { columns, rows }, visit) }
    }

    /// Those of one tablet's rows that match.
    #[inline]
    fn narrow(&self, searched: &[&Column], mut rows: Range<usize>) -> Range<usize> {
        for (column, value) in searched.iter().zip(self.equal) {
            rows = column.equal_range(rows, value);
        }
        self.range.map_or(rows.clone(), |(low, high)| searched[self.equal.len()].range(rows, low, high))
    }

    /// A binary search of a file's rows in the order of their primary keys, which the last column gives.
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
        Ok(if self.unique { ControlFlow::Break(()) } else { flow })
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
