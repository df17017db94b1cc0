//! Loads: the rows of COPY and CREATE TABLE AS, which go into a table as they come.

use arrow_array::RecordBatch;
use fulmar_state::Table;
use fulmar_tables::{TableWriter, Transaction};
use fulmar_types::Result;
use tokio::sync::mpsc;

use crate::workers::Task;
use crate::{Rows, Session};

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
            while let Some(block) = rows.next_block().await? {
                block.write(&mut writer, usize::MAX).await?;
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
}
