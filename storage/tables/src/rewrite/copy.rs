//! A copy of a table in its new shape, which each round brings up to the latest version.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_select::filter::filter;
use fulmar_raft::blocking;
use fulmar_state::{Fresh, FreshRow, OWN_ROWS, RowSet};
use fulmar_types::{Result, Style};

use super::convert::Conversion;
use crate::compact::{Barrier, Merger};
use crate::database::Shared;
use crate::files::StoredFile;
use crate::read::{FileRows, Layout, NO_ROWS, Part, RowBatch, table_gone};
use crate::write::{FileSink, KeyCheck, Origin, Reporter};
use crate::{TableWriter, Transaction, View};

/// Fresh rows are converted this many at a time.
const BATCH_ROWS: usize = 8192;

pub(super) struct TableCopy {
    shared: Arc<Shared>,
    conversion: Arc<Conversion>,
    reporter: Reporter,
    files: Vec<StoredFile>,
    /// The rows of `files` that were deleted after they were copied.
    dead: RowSet,
    /// The transaction's own rows, which get their ids at its commit.
    own_rows: TableWriter,
    reached: Option<Reached>,
}

/// The version that a copy is up to.
struct Reached {
    version: u64,
    next_row_id: u64,
    deleted: RowSet,
    /// Keeps the rows that have been copied from being merged with those that have not.
    _barrier: Barrier,
}

pub(super) enum Round {
    Copied {
        rows: u64,
    },
    /// What has been committed since the last round cannot be added to what was copied. A first round never is.
    Spoilt,
}

/// The rows that one round reads. It pins no other file.
#[derive(Default)]
struct Source {
    files: Vec<StoredFile>,
    /// Rows of `files` that are dead, or have been copied.
    skipped: RowSet,
    fresh: Vec<FreshRow>,
}

impl TableCopy {
    pub fn new(shared: &Arc<Shared>, conversion: &Arc<Conversion>, style: &Style) -> Self {
        let reporter = Reporter::for_new_keys(style.clone());
        Self {
            own_rows: TableWriter::new(shared.clone(), conversion.new.clone(), style.clone())
                .reporting(reporter.clone()),
            shared: shared.clone(),
            conversion: conversion.clone(),
            reporter,
            files: Vec::new(),
            dead: RowSet::new(),
            reached: None,
        }
    }

    pub async fn catch_up(&mut self, transaction: &Transaction) -> Result<Round> {
        let (old, new) = (self.conversion.old.clone(), self.conversion.new.clone());
        let (view, barrier) = Barrier::at_latest(&self.shared, &old, || transaction.latest()).await;
        let source = self.source(&view)?;
        let state = view.state(old.id).ok_or_else(|| table_gone(old.id))?;
        // A new worker, or one that this node could not reach, may not have known of the barrier.
        if self.reached.as_ref().is_some_and(|earlier| Barrier::is_crossed(state, earlier.version)) {
            return Ok(Round::Spoilt);
        }
        let (version, next_row_id, deleted) = (view.catalog().version(), state.next_row_id(), state.deleted_ids());
        drop(view);

        let earlier =
            self.reached.replace(Reached { version, next_row_id, deleted: deleted.clone(), _barrier: barrier });
        if let Some(earlier) = &earlier {
            self.dead.extend(deleted.difference(&earlier.deleted).range(0..earlier.next_row_id));
        }
        // A copied row may stand for several, of which only some are deleted.
        if !self.dead.is_empty() && (old.is_aggregate() || new.is_aggregate()) {
            return Ok(Round::Spoilt);
        }
        let (files, rows) = self.copy(source).await?;
        if earlier.is_some() && rows > 0 && !self.conversion.takes_late_facts() {
            return Ok(Round::Spoilt);
        }

        let layout = Layout::new(new.clone(), self.files.clone());
        let copied = Part { fresh: &Fresh::default(), layout: &layout, dead: [&self.dead, &NO_ROWS], shipped: None };
        KeyCheck { shared: &self.shared, table: &new, reporter: &self.reporter }.files(&files, &[Some(copied)]).await?;
        self.files.extend(files);
        Ok(Round::Copied { rows })
    }

    /// The table must not have changed since the last round.
    pub async fn install(self, transaction: &mut Transaction) -> Result<()> {
        let version = self.reached.map_or(0, |reached| reached.version);
        transaction.install_rewrite((*self.conversion.new).clone(), self.files, version, self.dead)?;
        self.own_rows.finish(transaction).await.map(drop)
    }

    /// The live rows that no round has copied. The first takes the transaction's own, which do not change.
    fn source(&self, view: &View) -> Result<Source> {
        let [committed, own] = view.parts(self.conversion.old.id)?;
        let first_id = self.reached.as_ref().map_or(0, |reached| reached.next_row_id);
        let mut source = Source::default();
        source.skipped.insert_range(0..first_id);
        for part in committed.into_iter().chain(own.filter(|_| self.reached.is_none())) {
            part.dead.into_iter().for_each(|dead| source.skipped.add(dead));
            let later = part.layout.files.unopened().filter(|file| file.meta().id_span.end > first_id);
            source.files.extend(later.map(|file| file.open().clone()));
            source
                .fresh
                .extend(part.fresh.rows().iter().filter(|row| row.id >= first_id && !part.is_dead(row.id)).cloned());
        }
        Ok(source)
    }

    /// The committed ones among the rows as one run of new files, and how many rows there were.
    async fn copy(&mut self, mut source: Source) -> Result<(Vec<StoredFile>, u64)> {
        let (shared, old, new) = (self.shared.clone(), self.conversion.old.clone(), self.conversion.new.clone());
        if self.conversion.needs_merged_rows() {
            let mut sink = FileSink::new(&shared, &old, Origin::Rewrite);
            sink.write_fresh(std::mem::take(&mut source.fresh)).await?;
            source.files.extend(sink.finish().await?);
            let merger = Merger { shared: shared.clone(), table: old.clone(), origin: Origin::Rewrite };
            source.files = merger.merge_all(source.files, &source.skipped).await?;
        }

        let origin = Origin::Redefinition(self.reporter.clone());
        let (mut sink, mut rows) = (FileSink::new(&shared, &new, origin.clone()), 0);
        for file in source.files {
            let mut reader = FileRows::all(&file, [&source.skipped, &NO_ROWS]).await?;
            while !reader.is_finished() {
                let conversion = self.conversion.clone();
                let work = blocking(move || {
                    let batch = reader.next_batch(BATCH_ROWS)?.map(|batch| conversion.convert(batch)).transpose()?;
                    Ok((reader, batch))
                });
                let batch;
                (reader, batch) = work.await?;
                if let Some(batch) = batch {
                    rows += self.write(batch, &mut sink).await?;
                }
            }
        }
        for fresh in source.fresh.chunks(BATCH_ROWS) {
            let (conversion, fresh) = (self.conversion.clone(), fresh.to_vec());
            let batch = blocking(move || conversion.convert(RowBatch::of_fresh(&conversion.old, &fresh)?)).await?;
            rows += self.write(batch, &mut sink).await?;
        }
        let files = sink.finish().await?;
        Ok((Merger { shared, table: new, origin }.merge_all(files, &NO_ROWS).await?, rows))
    }

    /// A row that has one of the transaction's own facts merged into it has an own id, and so becomes an own row.
    async fn write(&mut self, batch: RowBatch, sink: &mut FileSink) -> Result<u64> {
        let table = &self.conversion.new;
        let ids = batch.columns[table.columns.len()].as_primitive::<Int64Type>();
        let rows_where = |is_own: bool| {
            let mask = BooleanArray::from_unary(ids, |id| (id as u64 >= OWN_ROWS) == is_own);
            let columns: Result<Vec<_>, _> = batch.columns.iter().map(|array| filter(array, &mask)).collect();
            columns.map(|columns| RowBatch { columns, rows: mask.true_count() })
        };
        let (committed, own) = (rows_where(false)?, rows_where(true)?);
        sink.write(committed.columns, committed.rows).await?;
        if own.rows > 0 {
            self.own_rows.write_stored(own.columns[..table.columns.len()].to_vec(), own.rows).await?;
        }
        Ok(batch.rows as u64)
    }
}
