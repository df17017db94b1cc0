//! One statement's write to one table. A small one ends as rows for the log, and a large one as files.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_state::{Fresh, FreshRow, Row, Table, row_bytes};
use fulmar_types::{Error, Result, Style, Value, canonical};

use super::arrivals::Arrivals;
use super::violation::{check_not_null, check_row};
use super::{FileSink, KeyCheck, Origin, Reporter};
use crate::Transaction;
use crate::batch::{columns_of, row_of};
use crate::database::Shared;
use crate::files::{Scratch, StoredFile};
use crate::read::Layout;
use crate::transaction::{OwnWrite, dropped_meanwhile};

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

    /// Has `locate` add to the error for a duplicate key where its row, counted from 0, came from. Call it before
    /// the first write.
    pub fn locate_duplicates(&mut self, locate: impl Fn(u64, Error) -> Error + Send + Sync + 'static) {
        let arrivals = || Arc::new(Arrivals::new(Box::new(locate), Scratch::new(&self.shared.files.store)));
        self.reporter.arrivals = self.table.primary_key.is_some().then(arrivals);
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
        check_not_null(&self.table, &batch, &self.reporter.style).map_err(|(_, error)| error)?;
        let columns = batch.columns().iter().zip(&self.table.columns);
        let columns = columns.map(|(array, column)| canonical(array, column.ty)).collect::<Result<_>>()?;
        self.written += batch.num_rows();
        self.drain_rows().await?.write(columns, batch.num_rows()).await
    }

    /// Takes a value of each column's type, in order.
    pub async fn write_row(&mut self, row: Vec<Value>) -> Result<()> {
        self.check_width(row.len())?;
        self.push_row(row.into()).await
    }

    /// Checks the keys and adds the rows to the transaction. Returns how many there were.
    pub async fn finish(mut self, transaction: &mut Transaction) -> Result<u64> {
        if self.written == 0 {
            return Ok(0);
        }
        let files = if self.sink.is_some() { Box::pin(self.settle()).await? } else { Vec::new() };
        let Self { shared, table, reporter, rows, written, .. } = self;

        // Keys must be free in the latest version, even where reads are of an older one.
        let latest = shared.view();
        let own = transaction.own_write(table.id);
        let committed = match own {
            Some(own) if own.truncate => None,
            _ => Some(latest.committed(table.id).ok_or_else(|| dropped_meanwhile(&table))?),
        };
        if table.primary_key.is_some() {
            let check = KeyCheck { shared: &shared, table: &table, reporter: &reporter };
            let earlier = [own.map(OwnWrite::part), committed];
            check.rows(&rows, &earlier).await?;
            if !files.is_empty() {
                Box::pin(check.files(&files, &earlier)).await?;
            }
        }

        let new = || OwnWrite::new(&table, false, latest.catalog().version(), reporter.style);
        let own = transaction.writes_mut().entry(table.id).or_insert_with(new);
        let numbered = rows.into_iter().zip(own.fresh.len() as u64..);
        own.fresh.extend(&table, numbered.map(|(values, id)| FreshRow { id, version: 0, values }));
        add_files(own, files);
        if own.fresh.len() > shared.options.flush_rows || own.fresh.bytes() > shared.options.flush_bytes {
            Box::pin(spill(shared, own)).await?;
        }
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
        match sink.unwritten() {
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

fn add_files(own: &mut OwnWrite, files: Vec<StoredFile>) {
    if !files.is_empty() {
        own.layout = Arc::new(Layout::new(own.layout.table.clone(), [&own.layout.files[..], &files].concat()));
    }
}

/// Moves the rows of many small statements into files, which bounds the transaction's memory and its entry.
async fn spill(shared: Arc<Shared>, own: &mut OwnWrite) -> Result<()> {
    let table = &own.layout.table;
    let mut sink = FileSink::new(&shared, table, Origin::Statement(Reporter::new(own.style.clone())));
    let columns = columns_of(table, &own.fresh.rows().iter().map(|row| &row.values).collect::<Vec<_>>())?;
    sink.write(columns, own.fresh.len()).await?;
    add_files(own, sink.finish().await?);
    own.fresh = Fresh::default();
    Ok(())
}
