//! An inverted index: a column's distinct values in order, and the rows that hold each.
//!
//! The values are a [`Column`] of their own, so a test means on them exactly what it means on the rows. A frequent
//! value has a Roaring bitmap. The rows of all the others are one packed list, since a bitmap's headers would outweigh them.

use std::ops::{Bound, Range};

use arrow_array::ArrayRef;
use bytes::Bytes;
use fulmar_types::{Error, Objective, Result, Test, Type, Value, value_at};
use roaring::{MultiOps, RoaringBitmap};

use crate::ints::{self, Ints};
use crate::kernel::mask;
use crate::layout::{PADDING, Reader, damaged, ensure, put_count};
use crate::{Column, ColumnEntry, IndexEntry, IndexKind, Piece, column};

/// From this many rows, a bitmap of 16 bits a row is smaller than a list.
const BITMAP_ROWS: usize = 256;
/// More listed rows than one in this many are put in order by setting bits, and not by sorting.
const SORTED_SHARE: usize = 512;
/// About what a bitmap takes in memory beyond its stored bytes.
const BITMAP_OVERHEAD_BYTES: usize = 256;

/// What an inverted index is to hold.
#[derive(Clone, Debug)]
pub struct Postings {
    /// The id of the indexed column.
    pub column: u32,
    pub ty: Type,
    /// Canonical, distinct and ascending. A null comes last.
    pub values: ArrayRef,
    /// Every row's number, by value and then ascending.
    pub rows: Vec<u32>,
    /// Where each value's rows start, and then where the last one's end.
    pub starts: Vec<u32>,
}

impl Postings {
    /// The rows of each value.
    pub fn groups(&self) -> impl Iterator<Item = &[u32]> {
        self.starts.windows(2).map(|ends| &self.rows[ends[0] as usize..ends[1] as usize])
    }
}

/// Parsed, verified and immutable.
#[derive(Debug)]
pub struct InvertedIndex {
    values: Column,
    /// Where each value's rows start in `listed`, and then where the last one's end.
    starts: Ints,
    listed: Option<Ints>,
    /// In the order of their values.
    frequent: Vec<Frequent>,
    file_rows: usize,
    stored_bytes: usize,
}

#[derive(Debug)]
struct Frequent {
    /// Its place among the values.
    place: usize,
    count: usize,
    rows: RoaringBitmap,
}

/// The values that pass a test. Counting their rows is much cheaper than collecting them.
#[derive(Debug)]
pub struct Matches<'a> {
    index: &'a InvertedIndex,
    places: Vec<Range<usize>>,
}

impl InvertedIndex {
    pub(crate) fn encode(postings: &Postings, objective: Objective) -> Result<(IndexEntry, Vec<u8>)> {
        let (mut out, zone) = column::encode(&postings.values, postings.ty, objective)?;
        let values = ColumnEntry { id: postings.column, ty: postings.ty, zone, piece: Piece::of(&out), shreds: None };
        let (mut starts, mut listed, mut frequent) = (vec![0], Vec::new(), Vec::new());
        for (place, rows) in postings.groups().enumerate() {
            if rows.len() < BITMAP_ROWS {
                listed.extend(rows.iter().map(|&row| i64::from(row)));
            } else {
                frequent.push((place, RoaringBitmap::from_sorted_iter(rows.iter().copied()).map_err(Error::internal)?));
            }
            starts.push(listed.len() as i64);
        }
        ints::write(&starts, Objective::Balanced, &mut out);
        if !listed.is_empty() {
            ints::write(&listed, Objective::Balanced, &mut out);
        }
        put_count(&mut out, frequent.len());
        for (place, mut rows) in frequent {
            rows.optimize();
            put_count(&mut out, place);
            put_count(&mut out, rows.serialized_size());
            rows.serialize_into(&mut out).map_err(Error::internal)?;
        }
        out.extend([0; PADDING]);
        Ok((IndexEntry { column: postings.column, kind: IndexKind::Inverted { values }, piece: Piece::of(&out) }, out))
    }

    /// Verifies and parses the bytes of `entry.piece`, in a file of `file_rows`.
    pub fn parse(entry: &IndexEntry, bytes: Bytes, file_rows: usize) -> Result<Self> {
        entry.piece.verify(&bytes)?;
        let IndexKind::Inverted { values } = &entry.kind;
        let split = values.piece.bytes();
        ensure(split <= bytes.len() && values.shreds.is_none(), "an index's values are malformed")?;
        let values = Column::parse(values, bytes.slice(..split))?;
        ensure(values.rows() <= file_rows, "an index has more values than rows")?;

        let mut input = Reader::new(bytes.slice(split..));
        let starts = Ints::parse(&mut input, values.rows() + 1)?;
        let offsets = starts.read::<i64>(0..values.rows() + 1, None);
        let count = offsets[values.rows()] as usize;
        ensure(offsets[0] == 0 && offsets.is_sorted() && count <= file_rows, "an index's lists are out of order")?;
        let listed = (count > 0).then(|| Ints::parse(&mut input, count)).transpose()?;
        listed.iter().try_for_each(|listed| listed.check_indexes(count, file_rows))?;

        let mut frequent = Vec::<Frequent>::new();
        for _ in 0..input.count()? {
            let (place, length) = (input.count()?, input.count()?);
            let rows = RoaringBitmap::deserialize_from(input.take(length)?);
            let rows = rows.map_err(|_| damaged("an index's bitmap is malformed"))?;
            let is_next = frequent.last().is_none_or(|last| last.place < place) && place < values.rows();
            ensure(is_next && rows.max().is_some_and(|last| (last as usize) < file_rows), "a bitmap is out of place")?;
            frequent.push(Frequent { place, count: rows.len() as usize, rows });
        }
        input.finish()?;
        let rows = count + frequent.iter().map(|value| value.count).sum::<usize>();
        ensure(rows == file_rows, "an index does not have its file's rows")?;
        Ok(Self { values, starts, listed, frequent, file_rows, stored_bytes: bytes.len() - split })
    }

    pub fn memory_bytes(&self) -> usize {
        let bitmaps = self.frequent.iter().map(|value| value.rows.serialized_size() + BITMAP_OVERHEAD_BYTES);
        let lists = self.starts.heap_bytes() + self.listed.as_ref().map_or(0, Ints::heap_bytes);
        size_of::<Self>() + self.values.memory_bytes() + self.stored_bytes + lists + bitmaps.sum::<usize>()
    }

    /// For people.
    pub fn describe(&self) -> String {
        let listed = self.listed_between(&(0..self.values.rows())).len();
        format!("{} values, {} bitmaps, {listed} listed rows", self.values.rows(), self.frequent.len())
    }

    pub fn search(&self, test: &Test) -> Matches<'_> {
        let all = || 0..self.values.rows();
        let between = |low, high| self.values.range(all(), low, high);
        let mut places = match test {
            Test::IsNull => vec![self.values.equal_range(all(), &Value::Null)],
            Test::NotNull => vec![between(Bound::Unbounded, Bound::Unbounded)],
            Test::Range(low, high) => vec![between(low.as_ref(), high.as_ref())],
            Test::NotEq(value) => {
                vec![
                    between(Bound::Unbounded, Bound::Excluded(value)),
                    between(Bound::Excluded(value), Bound::Unbounded),
                ]
            }
            Test::In(values) => values.iter().map(|value| self.values.equal_range(all(), value)).collect(),
            _ => self.try_each_value(test),
        };
        places.retain(|places| !places.is_empty());
        places.sort_unstable_by_key(|places| places.start);
        places.dedup();
        Matches { index: self, places }
    }

    /// The values are sorted, so their zone map leaves few blocks to a test with a prefix.
    fn try_each_value(&self, test: &Test) -> Vec<Range<usize>> {
        let count = self.values.rows();
        let mut keep: Vec<_> = (0..count).step_by(64).map(|first| mask::low_bits(count - first)).collect();
        self.values.filter(&self.values.prepare(test), 0..count, &mut keep);
        let mut runs = Vec::<Range<usize>>::new();
        for place in keep.iter().enumerate().flat_map(|(at, &word)| mask::ones(word).map(move |bit| at * 64 + bit)) {
            match runs.last_mut() {
                Some(run) if run.end == place => run.end += 1,
                _ => runs.push(place..place + 1),
            }
        }
        runs
    }

    /// Whether it has these values and gives each its rows.
    pub fn holds(&self, postings: &Postings) -> bool {
        let is_held = |(place, rows): (usize, &[u32])| {
            let found = Matches { index: self, places: std::iter::once(place..place + 1).collect() }.rows();
            self.values.get(place) == value_at(&postings.values, postings.ty, place)
                && found.iter().eq(rows.iter().copied())
        };
        self.values.rows() == postings.values.len() && postings.groups().enumerate().all(is_held)
    }

    fn listed_between(&self, places: &Range<usize>) -> Range<usize> {
        self.starts.get(places.start) as usize..self.starts.get(places.end) as usize
    }

    fn frequent_between(&self, places: &Range<usize>) -> &[Frequent] {
        let before = |place| self.frequent.partition_point(|value| value.place < place);
        &self.frequent[before(places.start)..before(places.end)]
    }
}

impl Matches<'_> {
    /// How many rows [`Matches::rows`] has.
    pub fn count(&self) -> usize {
        let listed = self.places.iter().map(|places| self.index.listed_between(places).len());
        listed.chain(self.frequent().map(|value| value.count)).sum()
    }

    pub fn rows(&self) -> RoaringBitmap {
        let bitmaps: Vec<&RoaringBitmap> = self.frequent().map(|value| &value.rows).collect();
        MultiOps::union(bitmaps) | self.listed()
    }

    fn frequent(&self) -> impl Iterator<Item = &Frequent> {
        self.places.iter().flat_map(|places| self.index.frequent_between(places))
    }

    fn listed(&self) -> RoaringBitmap {
        let Some(listed) = &self.index.listed else { return RoaringBitmap::new() };
        let lists = self.places.iter().map(|places| self.index.listed_between(places)).filter(|list| !list.is_empty());
        let mut rows: Vec<u32> = lists.flat_map(|list| listed.read::<i32>(list, None)).map(|row| row as u32).collect();
        if rows.len() * SORTED_SHARE < self.index.file_rows {
            rows.sort_unstable();
            return rows.into_iter().collect();
        }
        let mut bits = vec![0u8; self.index.file_rows.div_ceil(8)];
        rows.iter().for_each(|&row| bits[row as usize / 8] |= 1 << (row % 8));
        RoaringBitmap::from_lsb0_bytes(0, &bits)
    }
}
