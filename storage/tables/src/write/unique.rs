//! Checks that new primary keys are free.
//!
//! A few rows are looked up one by one. A file's keys already differ from each other, and only files whose key spans
//! overlap can share one, so ascending keys cost nothing. Files that do overlap have their key hashes put through a
//! [`Sieve`], in linear time and bounded memory, and only keys with equal hashes are compared.

use std::sync::Arc;

use arrow_array::ArrayRef;
use foldhash::HashSet;
use fulmar_artus::Column;
use fulmar_raft::blocking;
use fulmar_state::{KeySpan, Row, Table};
use fulmar_types::{Error, Result, Value, key, value_at};

use super::Reporter;
use super::sieve::Sieve;
use crate::batch::{columns_of, typed};
use crate::database::Shared;
use crate::files::{Scratch, StoredFile, rows_in};
use crate::read::{Layout, Part};

const BATCH_ROWS: usize = 8192;
/// What it costs to look for a key in one run of files, as a number of keys put through the sieve.
const SEEK_COST: usize = 4;

pub(crate) struct KeyCheck<'a> {
    pub shared: &'a Shared,
    pub table: &'a Arc<Table>,
    pub reporter: &'a Reporter,
}

/// Keys that differ from each other, and can be read more than once.
enum Source<'a> {
    File(&'a StoredFile),
    Rows(Vec<&'a Row>),
}

/// The columns of a [`Source`]'s keys.
enum Keys {
    Encoded(Vec<Column>),
    Decoded(Vec<ArrayRef>),
}

impl KeyCheck<'_> {
    /// Checks a statement's rows against each other and against earlier rows.
    pub async fn rows(&self, rows: &[Row], earlier: &[Option<Part<'_>>]) -> Result<()> {
        let mut seen = HashSet::default();
        for (row, number) in rows.iter().zip(0..) {
            let key = self.key_of(row);
            let mut is_taken = rows.len() > 1 && !seen.insert(self.encoded_key_of(row));
            for part in earlier.iter().flatten() {
                is_taken = is_taken || part.has_key(&key).await?;
            }
            if is_taken {
                return Err(self.reporter.duplicate_key(self.table, &key, Some(number)));
            }
        }
        Ok(())
    }

    /// Checks a statement's files against each other and against earlier rows.
    pub async fn files(&self, files: &[StoredFile], earlier: &[Option<Part<'_>>]) -> Result<()> {
        let spans = Spans::of(files);
        let mut others = Vec::new();
        for part in earlier.iter().flatten() {
            others.extend(self.within(&spans, part, None));
        }
        self.compare(files, true, others).await
    }

    /// Checks a transaction's rows, whose keys were free at `version`, against what has been committed since.
    pub async fn since(&self, version: u64, own: Part<'_>, committed: Part<'_>) -> Result<()> {
        for row in own.fresh.rows() {
            let key = self.key_of(&row.values);
            if committed.has_key(&key).await? {
                return Err(self.reporter.duplicate_key(self.table, &key, None));
            }
        }
        let others = self.within(&Spans::of(&own.layout.files), &committed, Some(version));
        self.compare(&own.layout.files, false, others).await
    }

    fn key_of(&self, row: &[Value]) -> Vec<Value> {
        self.table.key_columns().iter().map(|&position| row[position].clone()).collect()
    }

    fn encoded_key_of(&self, row: &[Value]) -> Vec<u8> {
        let mut key = Vec::new();
        self.table.encode(self.table.key_columns(), row, &mut key);
        key
    }

    /// The error for whichever came first of the source's rows at `places`, of which there is at least one.
    fn duplicate_among(&self, source: &Source<'_>, keys: &Keys, places: &[usize]) -> Error {
        let known = self.reporter.arrivals.as_ref().zip(source.file());
        let earliest = known.and_then(|(arrivals, file)| arrivals.earliest(file.meta.id, places));
        let (place, row) = earliest.map_or((places[0], None), |(place, row)| (place, Some(row)));
        self.reporter.duplicate_key(self.table, &keys.get(self.table, place), row)
    }

    /// What `part` has within `spans`, leaving out what is no newer than `after`.
    fn within<'p>(&self, spans: &Spans<'_>, part: &Part<'p>, after: Option<u64>) -> Vec<Source<'p>> {
        let is_new = |version| after.is_none_or(|after| version > after);
        let files = part.layout.files.iter().filter(|file| is_new(*file.meta.versions.end()) && spans.meet(file));
        let rows = part.fresh.rows().iter().filter(|row| is_new(row.version)).map(|row| &row.values);
        let rows: Vec<_> = rows.filter(|row| spans.contain(&self.encoded_key_of(row))).collect();
        files.map(Source::File).chain((!rows.is_empty()).then_some(Source::Rows(rows))).collect()
    }

    /// Looks for a key that a file of `new` shares with one of `others`, or if asked with another file of `new`.
    async fn compare(&self, new: &[StoredFile], with_each_other: bool, mut others: Vec<Source<'_>>) -> Result<()> {
        let old_files: Vec<_> = others.iter().filter_map(Source::file).cloned().collect();
        let old = Layout::new(self.table.clone(), old_files);
        if rows_in(new) * SEEK_COST * (1 + old.key_depth()) < rows_in(&old.files) {
            others.retain(|source| source.file().is_none());
            for file in new {
                self.seek_each(file, &old).await?;
            }
        }

        let old_files: Vec<_> = others.iter().filter_map(Source::file).cloned().collect();
        let (old_spans, new_spans) = (Spans::of(&old_files), Spans::of(new));
        let mut old_keys: Vec<_> = others.iter().flat_map(Source::rows).map(|row| self.encoded_key_of(row)).collect();
        old_keys.sort_unstable();
        let suspect = |file: &&StoredFile| {
            let Some(span) = &file.meta.keys else { return false };
            let next_old_key = old_keys.get(old_keys.partition_point(|key| key[..] < *span.first));
            (with_each_other && new_spans.shared_by_several(span))
                || old_spans.meet(file)
                || next_old_key.is_some_and(|key| span.contains(key))
        };
        let suspects: Vec<_> = new.iter().filter(suspect).map(Source::File).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        self.sift(&others.into_iter().chain(suspects).collect::<Vec<_>>()).await
    }

    async fn seek_each(&self, file: &StoredFile, old: &Layout) -> Result<()> {
        let (source, old) = (Source::File(file), Part { fresh: &Default::default(), layout: old });
        let keys = self.read(&source).await?;
        let mut taken = Vec::new();
        for place in 0..source.len() {
            if old.has_key(&keys.get(self.table, place)).await? {
                taken.push(place);
            }
            tokio::task::consume_budget().await;
        }
        if taken.is_empty() { Ok(()) } else { Err(self.duplicate_among(&source, &keys, &taken)) }
    }

    /// Earlier rows come first in `sources`, so that the error is of a key's second row.
    async fn sift(&self, sources: &[Source<'_>]) -> Result<()> {
        let total = sources.iter().map(Source::len).sum();
        let mut sieve = Sieve::new(total, self.shared.options.sieve_keys, Scratch::new(&self.shared.files.store));
        for source in sources {
            let (keys, table) = (self.read(source).await?, self.table.clone());
            let work = blocking(move || {
                for (_, keys) in keys.batches(&table) {
                    sieve.add((0..keys.len()).map(|row| key::hash(keys.row(row))))?;
                }
                Ok(sieve)
            });
            sieve = work.await?;
        }
        loop {
            let repeats;
            (repeats, sieve) = blocking(move || Ok((sieve.next_repeats()?, sieve))).await?;
            if repeats.is_empty() {
                return Ok(());
            }
            self.confirm(sources, repeats.into()).await?;
        }
    }

    /// Compares the keys that have one of these sorted hashes.
    async fn confirm(&self, sources: &[Source<'_>], hashes: Arc<[u64]>) -> Result<()> {
        let mut seen = HashSet::default();
        for source in sources {
            let (keys, table, hashes) = (self.read(source).await?, self.table.clone(), hashes.clone());
            let work = blocking(move || {
                let mut taken = Vec::new();
                for (start, batch) in keys.batches(&table) {
                    let is_suspect = |key| hashes.binary_search(&key::hash(key)).is_ok();
                    let suspects = (0..batch.len()).filter(|&row| is_suspect(batch.row(row)));
                    taken.extend(suspects.filter(|&row| !seen.insert(batch.row(row).to_vec())).map(|row| start + row));
                }
                Ok((seen, keys, taken))
            });
            let (keys, taken);
            (seen, keys, taken) = work.await?;
            if !taken.is_empty() {
                return Err(self.duplicate_among(source, &keys, &taken));
            }
        }
        Ok(())
    }

    async fn read(&self, source: &Source<'_>) -> Result<Keys> {
        let positions = self.table.key_columns();
        Ok(match source {
            Source::File(file) => Keys::Encoded(file.open.read_columns(positions).await?),
            Source::Rows(rows) => {
                let columns = columns_of(self.table, rows)?;
                Keys::Decoded(
                    typed(self.table, &columns, positions).into_iter().map(|(array, _)| array.clone()).collect(),
                )
            }
        })
    }
}

impl<'a> Source<'a> {
    fn file(&self) -> Option<&'a StoredFile> {
        match self {
            Self::File(file) => Some(file),
            Self::Rows(_) => None,
        }
    }

    fn rows(&self) -> &[&'a Row] {
        match self {
            Self::File(_) => &[],
            Self::Rows(rows) => rows,
        }
    }

    fn len(&self) -> usize {
        self.file().map_or(self.rows().len(), |file| file.meta.rows as usize)
    }
}

impl Keys {
    fn get(&self, table: &Table, place: usize) -> Vec<Value> {
        match self {
            Self::Encoded(columns) => columns.iter().map(|column| column.get(place)).collect(),
            Self::Decoded(columns) => {
                let columns = columns.iter().zip(table.key_columns());
                columns.map(|(array, &position)| value_at(array, table.columns[position].ty, place)).collect()
            }
        }
    }

    /// The encoded keys, a batch at a time, each with the place of its first.
    fn batches(&self, table: &Table) -> impl Iterator<Item = (usize, key::Rows)> {
        let rows = match self {
            Self::Encoded(columns) => columns[0].rows(),
            Self::Decoded(columns) => columns[0].len(),
        };
        (0..rows).step_by(BATCH_ROWS).map(move |start| {
            let end = rows.min(start + BATCH_ROWS);
            let columns: Vec<_> = match self {
                Self::Encoded(columns) => columns.iter().map(|column| column.read(start..end, None)).collect(),
                Self::Decoded(columns) => columns.iter().map(|array| array.slice(start, end - start)).collect(),
            };
            let types = table.key_columns().iter().map(|&position| table.columns[position].ty);
            (start, key::encode_rows(&columns.iter().zip(types).collect::<Vec<_>>()))
        })
    }
}

/// The union of some files' key spans: disjoint intervals in order, each with the number of spans in it.
struct Spans<'a>(Vec<(&'a [u8], &'a [u8], usize)>);

impl<'a> Spans<'a> {
    fn of(files: &'a [StoredFile]) -> Self {
        let spans = files.iter().filter_map(|file| file.meta.keys.as_ref());
        let mut intervals: Vec<_> = spans.map(|span| (&*span.first, &*span.last, 1)).collect();
        intervals.sort_unstable();
        intervals.dedup_by(|(first, last, _), (_, end, count)| {
            let joins = first <= end;
            if joins {
                (*end, *count) = (*last.max(end), *count + 1);
            }
            joins
        });
        Self(intervals)
    }

    /// The number of spans in the first interval that meets this one.
    fn count_at(&self, first: &[u8], last: &[u8]) -> usize {
        let next = self.0.get(self.0.partition_point(|&(_, end, _)| end < first));
        next.filter(|&&(start, ..)| start <= last).map_or(0, |&(.., count)| count)
    }

    fn contain(&self, key: &[u8]) -> bool {
        self.count_at(key, key) > 0
    }

    fn meet(&self, file: &StoredFile) -> bool {
        file.meta.keys.as_ref().is_some_and(|span| self.count_at(&span.first, &span.last) > 0)
    }

    /// Whether one of the spans that this was made of overlaps another.
    fn shared_by_several(&self, span: &KeySpan) -> bool {
        self.count_at(&span.first, &span.last) > 1
    }
}
