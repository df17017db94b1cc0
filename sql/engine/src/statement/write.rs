//! Statements that change tables.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_state::{Table, TableDefinition};
use fulmar_tables::{TableWriter, Transaction};
use fulmar_types::{Error, Result, SqlState};
use tokio::sync::mpsc;

use crate::workers::Task;
use crate::{Chunk, Rows, Session, Severity};

/// Where a load's rows come from.
pub enum Feed {
    Rows(Rows),
    /// Batches that are being parsed, in order.
    Parsed(mpsc::Receiver<Task<RecordBatch>>),
}

/// A write on a worker. It ends by giving back the session's storage, with the number of rows.
pub type Load = Task<(Transaction, u64)>;

async fn write(mut writer: TableWriter, feed: Feed, storage: &mut Transaction) -> Result<u64> {
    match feed {
        Feed::Parsed(mut batches) => {
            while let Some(batch) = batches.recv().await {
                writer.write(batch.await?).await?;
            }
        }
        Feed::Rows(mut rows) => {
            while let Some(chunk) = rows.next(usize::MAX).await? {
                match chunk {
                    Chunk::Batch(batch) => writer.write(batch).await?,
                    Chunk::Values { cells, rows } => {
                        let width = cells.len() / rows;
                        for row in 0..rows {
                            writer.write_row(cells[row * width..][..width].to_vec()).await?;
                        }
                    }
                }
            }
        }
    }
    writer.finish(storage).await
}

impl Session {
    /// Returns how many rows there were.
    pub(super) async fn store(&mut self, table: &Table, rows: Rows) -> Result<u64> {
        let writer = self.writer(table)?;
        if rows.are_few() {
            self.count_small_write();
            return write(writer, Feed::Rows(rows), self.storage()).await;
        }
        let load = self.start_load(writer, Feed::Rows(rows));
        self.finish_load(load).await
    }

    pub(super) fn start_load(&mut self, writer: TableWriter, feed: Feed) -> Load {
        let mut storage = self.take_storage();
        self.engine.workers.spawn(async move {
            let rows = write(writer, feed, &mut storage).await?;
            Ok((storage, rows))
        })
    }

    pub(super) async fn finish_load(&mut self, load: Load) -> Result<u64> {
        let (storage, rows) = self.interrupts.guard(load).await?;
        self.restore_storage(storage);
        Ok(rows)
    }

    pub(super) fn writer(&mut self, table: &Table) -> Result<TableWriter> {
        let style = self.context.style.clone();
        self.storage().writer(table.id, &style)
    }

    /// `None` if the name is taken and `if_not_exists` allows that.
    pub(super) fn create_table(
        &mut self,
        definition: &TableDefinition,
        if_not_exists: bool,
    ) -> Result<Option<Arc<Table>>> {
        match self.storage().create_table(definition.clone()) {
            Err(error) if if_not_exists && error.state() == SqlState::DuplicateTable => {
                self.notify(Severity::Notice, Error::new(error.state(), format!("{error}, skipping")));
                Ok(None)
            }
            created => created.map(Some),
        }
    }

    pub(super) async fn vacuum(&self, tables: &[Arc<Table>]) -> Result<()> {
        self.check_alone("VACUUM")?;
        let (database, ids) = (self.engine.database.clone(), tables.iter().map(|table| table.id).collect::<Vec<_>>());
        self.interrupts.guard(self.engine.workers.spawn(async move { database.vacuum(&ids).await })).await
    }
}
