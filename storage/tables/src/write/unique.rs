//! Checks that the unique keys in new files are free.
//!
//! A file's keys already differ from each other, and only files whose key spans overlap can share one, so ascending
//! keys cost nothing. Files that do overlap have their key hashes put through a [`Sieve`], in linear time and bounded
//! memory, and only keys with equal hashes are compared.

use std::sync::Arc;

use foldhash::HashSet;
use fulmar_raft::blocking;
use fulmar_state::{Fresh, KeySpan, RowSet, Table};
use fulmar_types::{Error, Result, Value, key};

use super::Reporter;
use super::claim::key_of;
use super::key_source::{Keys, Source};
use super::sieve::Sieve;
use super::spans::Spans;
use crate::database::Shared;
use crate::files::{Scratch, StoredFile, rows_in};
use crate::read::{Layout, NO_ROWS, Part};

/// What it costs to look for a key in one run of files, as a number of keys put through the sieve.
const SEEK_COST: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct KeyCheck<'a> {
    pub shared: &'a Shared,
    pub table: &'a Arc<Table>,
    pub reporter: &'a Reporter,
}

/// The check of some files for one of the table's keys.
struct OneKey<'a> {
    check: KeyCheck<'a>,
    key: usize,
    new: &'a [StoredFile],
    /// Those of the new rows that do not count.
    dead: [&'a RowSet; 2],
}

impl<'a> KeyCheck<'a> {
    /// Checks a statement's files against each other and against earlier rows.
    pub async fn files(self, files: &'a [StoredFile], earlier: &[Option<Part<'a>>]) -> Result<()> {
        for check in self.each_key(files, [&NO_ROWS; 2]) {
            let mut others = Vec::new();
            for part in earlier.iter().flatten() {
                others.extend(check.candidates(*part, None).await?);
            }
            check.compare(true, others).await?;
        }
        Ok(())
    }

    /// Checks a transaction's rows, whose keys were free at `version`, against what has been committed since.
    pub async fn since(self, version: u64, own: Part<'a>, committed: Part<'a>) -> Result<()> {
        let files = own.layout.files.to_vec();
        for check in self.each_key(&files, own.dead) {
            for row in own.fresh.rows().iter().filter(|row| !own.is_dead(row.id)) {
                let values = key_of(self.table, check.key, &row.values);
                let is_exempt = self.table.keys[check.key].nulls_distinct && values.iter().any(Value::is_null);
                if !is_exempt && committed.find(check.key, &values).await?.is_some() {
                    return Err(self.reporter.duplicate_key(self.table, check.key, &values, None));
                }
            }
            if !own.layout.files.is_empty() {
                check.compare(false, check.candidates(committed, Some(version)).await?).await?;
            }
        }
        Ok(())
    }

    fn each_key(self, new: &'a [StoredFile], dead: [&'a RowSet; 2]) -> Vec<OneKey<'a>> {
        (0..self.table.keys.len()).map(|key| OneKey { check: self, key, new, dead }).collect()
    }
}

impl<'a> OneKey<'a> {
    fn span(&self, file: &'a StoredFile) -> Option<&'a KeySpan> {
        file.meta.keys.get(self.key)?.as_ref()
    }

    fn encoded(&self, row: &[Value]) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.check.table.encode_key(self.key, row, &mut bytes).then_some(bytes)
    }

    fn new_spans(&self) -> Spans<'a> {
        Spans::of(self.new.iter().filter_map(|file| self.span(file)))
    }

    /// What `part` has within the new files' spans, leaving out what is no newer than `after`. Where its files are
    /// much the larger, the new keys are sought in them here and now.
    async fn candidates(&self, part: Part<'a>, after: Option<u64>) -> Result<Vec<Source<'a>>> {
        let (spans, is_new) = (self.new_spans(), |version| after.is_none_or(|after| version > after));
        let mut files = part.layout.files_meeting(self.key, |span| spans.meet(span));
        files.retain(|file| is_new(*file.meta.versions.end()));
        let old = Layout::new(self.check.table.clone(), files.iter().copied().cloned().collect());
        if rows_in(self.new) * SEEK_COST * (1 + old.key_depth(self.key)) < rows_in(&old.files) {
            files.clear();
            for file in self.new {
                self.seek_each(file, Part { fresh: &Fresh::default(), layout: &old, dead: part.dead, shipped: None })
                    .await?;
            }
        }
        let rows = part.fresh.rows().iter().filter(|row| is_new(row.version) && !part.is_dead(row.id));
        let rows = rows.map(|row| &row.values).filter(|row| self.encoded(row).is_some_and(|key| spans.contain(&key)));
        let rows = Some(Source::Rows(rows.collect())).filter(|rows| rows.len() > 0);
        Ok(files.into_iter().map(|file| Source::File(file, part.dead)).chain(rows).collect())
    }

    async fn seek_each(&self, file: &StoredFile, old: Part<'_>) -> Result<()> {
        let source = Source::File(file, self.dead);
        let keys = source.read(self.check.table, self.key).await?;
        let mut taken = Vec::new();
        for place in 0..source.len() {
            if let Some(values) = keys.get_counted(place)
                && old.find(self.key, &values).await?.is_some()
            {
                taken.push(place);
            }
            tokio::task::consume_budget().await;
        }
        if taken.is_empty() { Ok(()) } else { Err(self.duplicate_among(&source, &keys, &taken)) }
    }

    /// Looks for a key that a new file shares with one of `others`, or if asked with another new file.
    async fn compare(&self, with_each_other: bool, mut others: Vec<Source<'a>>) -> Result<()> {
        let old_spans = Spans::of(others.iter().filter_map(|source| self.span(source.file()?)));
        let new_spans = self.new_spans();
        let mut old_keys: Vec<_> = others.iter().flat_map(Source::rows).filter_map(|row| self.encoded(row)).collect();
        old_keys.sort_unstable();
        let is_suspect = |span: &KeySpan| {
            let next_old_key = old_keys.get(old_keys.partition_point(|key| key[..] < *span.first));
            (with_each_other && new_spans.shared_by_several(span))
                || old_spans.meet(span)
                || next_old_key.is_some_and(|key| span.contains(key))
        };
        let earlier = others.len();
        let suspects = self.new.iter().filter(|file| self.span(file).is_some_and(is_suspect));
        others.extend(suspects.map(|file| Source::File(file, self.dead)));
        if others.len() == earlier { Ok(()) } else { self.sift(&others).await }
    }

    /// Earlier rows come first in `sources`, so that the error is of a key's second row.
    async fn sift(&self, sources: &[Source<'_>]) -> Result<()> {
        let KeyCheck { shared, table, .. } = self.check;
        let total = sources.iter().map(Source::len).sum();
        let mut sieve = Sieve::new(total, shared.options.sieve_keys, Scratch::new(&shared.files.store));
        for source in sources {
            let keys = source.read(table, self.key).await?;
            let work = blocking(move || {
                keys.for_each_batch(|batch| sieve.add(batch.map(|(_, key)| key::hash(key))))?;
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
            let (keys, hashes) = (source.read(self.check.table, self.key).await?, hashes.clone());
            let work = blocking(move || {
                let mut taken = Vec::new();
                keys.for_each_batch(|batch| {
                    let suspects = batch.filter(|(_, key)| hashes.binary_search(&key::hash(key)).is_ok());
                    taken.extend(suspects.filter(|(_, key)| !seen.insert(key.to_vec())).map(|(place, _)| place));
                    Ok(())
                })?;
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

    /// The error for whichever came first of the source's rows at `places`, of which there is at least one.
    fn duplicate_among(&self, source: &Source<'_>, keys: &Keys, places: &[usize]) -> Error {
        let KeyCheck { table, reporter, .. } = self.check;
        let known = reporter.arrivals.as_ref().zip(source.file());
        let earliest = known.and_then(|(arrivals, file)| arrivals.earliest(file.meta.id, places));
        let (place, row) = earliest.map_or((places[0], None), |(place, row)| (place, Some(row)));
        reporter.duplicate_key(table, self.key, &keys.get(place), row)
    }
}
