//! Checks that new primary keys are free.
//!
//! A few rows are looked up one by one. A file's keys already differ from each other, and only files whose key spans
//! overlap can share one, so ascending keys cost nothing. Files that do overlap have their key hashes put through a
//! [`Sieve`], in linear time and bounded memory, and only keys with equal hashes are compared.

use std::sync::Arc;

use arrow_array::ArrayRef;
use foldhash::HashSet;
use fulmar_artus::Column;
use fulmar_raft::file_error;
use fulmar_state::{KeySpan, Row, Table};
use fulmar_types::{Result, Style, Value, key, value_at};

use super::sieve::Sieve;
use super::violation::duplicate_key;
use crate::batch::{columns_of, typed};
use crate::blocking;
use crate::database::Shared;
use crate::files::StoredFile;
use crate::read::{Layout, Part};

const BATCH_ROWS: usize = 8192;
/// What it costs to look for a key in one run of files, as a number of keys put through the sieve.
const SEEK_COST: usize = 4;

pub(crate) struct KeyCheck<'a> {
    pub shared: &'a Shared,
    pub table: &'a Arc<Table>,
    pub style: &'a Style,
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
        for row in rows {
            let key = self.key_of(row);
            if rows.len() > 1 && !seen.insert(self.encoded_key_of(row)) {
                return Err(duplicate_key(self.table, &key, self.style));
            }
            for part in earlier.iter().flatten() {
                self.absent(&key, part).await?;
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
            self.absent(&self.key_of(&row.values), &committed).await?;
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

    async fn absent(&self, key: &[Value], part: &Part<'_>) -> Result<()> {
        if part.has_key(key).await? { Err(duplicate_key(self.table, key, self.style)) } else { Ok(()) }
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
        let rows_in = |files: &[StoredFile]| files.iter().map(|file| file.meta.rows as usize).sum::<usize>();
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
        let old = Part { fresh: &Default::default(), layout: old };
        let columns = file.open.read_columns(self.table.key_columns()).await?;
        for row in 0..file.meta.rows as usize {
            self.absent(&columns.iter().map(|column| column.get(row)).collect::<Vec<_>>(), &old).await?;
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    async fn sift(&self, sources: &[Source<'_>]) -> Result<()> {
        let store = &self.shared.files.store;
        let failed = |error| file_error("use a temporary file in", store.folder(), &error);
        let total = sources.iter().map(Source::len).sum();
        let mut sieve = Sieve::new(total, self.shared.options.sieve_keys, store.folder().into());
        for source in sources {
            let (keys, table) = (self.read(source).await?, self.table.clone());
            let work = blocking(move || {
                let added = keys
                    .batches(&table)
                    .try_for_each(|(_, keys)| sieve.add((0..keys.len()).map(|row| key::hash(keys.row(row)))));
                Ok(added.map(|()| sieve))
            });
            sieve = work.await?.map_err(failed)?;
        }
        loop {
            let repeats;
            let work = blocking(move || Ok(sieve.next_repeats().map(|repeats| (sieve, repeats))));
            (sieve, repeats) = work.await?.map_err(failed)?;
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
            let keys = self.read(source).await?;
            let (table, style, hashes) = (self.table.clone(), self.style.clone(), hashes.clone());
            let work = blocking(move || {
                for (columns, keys) in keys.batches(&table) {
                    let suspects =
                        (0..keys.len()).filter(|&row| hashes.binary_search(&key::hash(keys.row(row))).is_ok());
                    if let Some(row) = suspects.into_iter().find(|&row| !seen.insert(keys.row(row).to_vec())) {
                        let key = columns.iter().zip(table.key_columns());
                        let key: Vec<_> = key.map(|(array, &at)| value_at(array, table.columns[at].ty, row)).collect();
                        return Err(duplicate_key(&table, &key, &style));
                    }
                }
                Ok(seen)
            });
            seen = work.await?;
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
    /// A batch at a time: the key's columns, and their encoding.
    fn batches(&self, table: &Table) -> impl Iterator<Item = (Vec<ArrayRef>, key::Rows)> {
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
            let keys = key::encode_rows(&columns.iter().zip(types).collect::<Vec<_>>());
            (columns, keys)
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
