//! One statement's write to one table. A small one ends as rows for the log, and a large one as files.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use fulmar_state::{Measure, Row, Table, row_bytes};
use fulmar_types::{Error, Result, Style, Value, canonical};

use super::arrivals::Arrivals;
use super::claim::claim_keys;
use super::spill::spill;
use super::violation::{check_not_null, check_row};
use super::{FileSink, KeyCheck, Origin, Reporter};
use crate::Transaction;
use crate::aggregate::is_partial;
use crate::batch::{columns_of, row_of};
use crate::database::Shared;
use crate::files::{Scratch, StoredFile};
use crate::transaction::{OwnWrite, same_table};

/// A shorter batch is taken apart, since its arrays would cost more than its values.
const MIN_BATCH_ROWS: usize = 64;

/// Nothing reaches the transaction until [`TableWriter::finish`] succeeds.
pub struct TableWriter {
    shared: Arc<Shared>,
    table: Arc<Table>,
    reporter: Reporter,
    /// The latest rows, which follow those in `sink`.
    rows: Vec<Row>,
    row_bytes: usize,
    sink: Option<Box<FileSink>>,
    written: usize,
}

impl TableWriter {
    pub(crate) fn new(shared: Arc<Shared>, table: Arc<Table>, style: Style) -> Self {
        Self { shared, table, reporter: Reporter::new(style), rows: Vec::new(), row_bytes: 0, sink: None, written: 0 }
    }

    pub(crate) fn reporting(self, reporter: Reporter) -> Self {
        Self { reporter, ..self }
    }

    /// Has `locate` add to the error for a duplicate key where its row, counted from 0, came from. Call it before
    /// the first write.
    pub fn locate_duplicates(&mut self, locate: impl Fn(u64, Error) -> Error + Send + Sync + 'static) {
        let arrivals = || Arc::new(Arrivals::new(Box::new(locate), Scratch::new(&self.shared.files.store)));
        self.reporter.arrivals = (!self.table.keys.is_empty()).then(arrivals);
    }

    /// Takes every column of the table, in order. Waits only while encoding is behind.
    pub async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.check_width(batch.num_columns())?;
        if batch.num_rows() < MIN_BATCH_ROWS {
            for row in 0..batch.num_rows() {
                self.push_row(row_of(&self.table, batch.columns(), row)).await?;
            }
            return Ok(());
        }
        check_not_null(&self.table, &batch, &self.reporter.style)?;
        let columns = batch.columns().iter().zip(&self.table.columns);
        let columns = columns.map(|(array, column)| canonical(array, column.ty)).collect::<Result<_>>()?;
        self.write_stored(columns, batch.num_rows()).await
    }

    /// Takes checked rows as a file stores them, so a measure may be partial.
    pub(crate) async fn write_stored(&mut self, columns: Vec<ArrayRef>, rows: usize) -> Result<()> {
        self.written += rows;
        self.drain_rows().await?.write(columns, rows).await
    }

    /// Takes a value of each column's type, in order.
    pub async fn write_row(&mut self, row: Vec<Value>) -> Result<()> {
        self.check_width(row.len())?;
        self.push_row(row.into()).await
    }

    /// Checks the keys and adds the rows to the transaction. Returns how many there were.
    ///
    /// A few rows lock their keys, and so may wait for a transaction that is inserting or deleting one of them.
    pub async fn finish(mut self, transaction: &mut Transaction) -> Result<u64> {
        if self.written == 0 {
            return Ok(0);
        }
        let files = if self.sink.is_some() { Box::pin(self.settle()).await? } else { Vec::new() };
        let Self { shared, table, reporter, rows, written, .. } = self;

        let checked_at = if table.keys.is_empty() {
            transaction.check_definition(&table).map(|()| 0)?
        } else if files.is_empty() {
            claim_keys(transaction, &table, &rows, &reporter).await?
        } else {
            // Keys must be free in the latest version, even where reads are of an older one.
            let latest = transaction.latest();
            let check = KeyCheck { shared: &shared, table: same_table(&latest, &table)?, reporter: &reporter };
            let [committed, own] = latest.parts(table.id)?;
            Box::pin(check.files(&files, &[own, committed])).await?;
            latest.catalog().version()
        };

        let own = transaction.own_write(table.id);
        if files.is_empty() && own.is_none_or(|own| own.has_room_for(&rows, &shared.options)) {
            let own = transaction.own_write_mut(&table);
            own.note_checked(checked_at, reporter.style);
            own.add_rows(rows);
            return Ok(written as u64);
        }
        let mut own = own.cloned().unwrap_or_else(|| OwnWrite::new(&table, false));
        own.note_checked(checked_at, reporter.style);
        own.add_rows(rows);
        // Apply numbers files before rows, and `last` goes by those numbers.
        let keeps_order = table.columns.iter().any(|column| matches!(column.measure, Some(Measure::Last { .. })));
        let moved = if files.is_empty() || keeps_order { Box::pin(spill(&shared, &mut own)).await? } else { None };
        own.add_files(&files, &shared.files);
        transaction.replace_own_write(own, moved);
        Ok(written as u64)
    }

    fn check_width(&self, columns: usize) -> Result<()> {
        if columns == self.table.columns.len() {
            return Ok(());
        }
        Err(Error::internal(format!("{columns} columns do not fit table \"{}\"", self.table.name)))
    }

    async fn push_row(&mut self, row: Row) -> Result<()> {
        check_row(&self.table, &row, &self.reporter.style)?;
        self.written += 1;
        self.row_bytes += row_bytes(&row);
        self.rows.push(row);
        if self.rows.len() > self.shared.options.inline_rows || self.row_bytes > self.shared.options.inline_bytes {
            Box::pin(self.drain_rows()).await?;
        }
        Ok(())
    }

    /// Moves `rows` into the sink.
    async fn drain_rows(&mut self) -> Result<&mut FileSink> {
        let origin = || Origin::Statement(self.reporter.clone());
        let sink = self.sink.get_or_insert_with(|| Box::new(FileSink::new(&self.shared, &self.table, origin())));
        if !self.rows.is_empty() {
            let columns = columns_of(&self.table, &self.rows.iter().collect::<Vec<_>>())?;
            sink.write(columns, self.rows.len()).await?;
            self.rows.clear();
            self.row_bytes = 0;
        }
        Ok(sink)
    }

    /// Leaves all the statement's rows in `rows` if they are few, and otherwise in the files returned.
    async fn settle(&mut self) -> Result<Vec<StoredFile>> {
        self.drain_rows().await?;
        let Some(sink) = self.sink.take() else { return Ok(Vec::new()) };
        let options = &self.shared.options;
        let value_bytes = self.written.saturating_mul(self.table.columns.len() * size_of::<Value>());
        // A row in the log has no room for a partial measure.
        let is_plain = |(columns, _): &(Vec<ArrayRef>, usize)| {
            !self.table.columns.iter().zip(columns).any(|(column, array)| is_partial(column, array))
        };
        match sink.unwritten().filter(|chunk| chunk.batches.iter().all(is_plain)) {
            Some(chunk) if chunk.rows <= options.inline_rows && chunk.bytes + value_bytes <= options.inline_bytes => {
                for (columns, rows) in &chunk.batches {
                    self.rows.extend((0..*rows).map(|row| row_of(&self.table, columns, row)));
                }
                Ok(Vec::new())
            }
            _ => sink.finish().await,
        }
    }
}
