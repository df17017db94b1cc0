//! Cuts a stream of batches into files, which are encoded and stored while the caller makes the next.
//!
//! Memory is bounded however long the stream: one chunk is filling, and a few are being encoded.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use arrow_array::ArrayRef;
use fulmar_raft::{blocking, cores};
use fulmar_state::{FreshRow, Table};
use fulmar_types::{Error, Result};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Maker, Origin};
use crate::batch::{bytes_of, without_slack};
use crate::database::Shared;
use crate::files::StoredFile;
use crate::read::RowBatch;

/// The most chunks that one sink encodes at once.
const MAX_ENCODERS: usize = 4;
/// The same for a statement, whose client is waiting.
const MAX_STATEMENT_ENCODERS: usize = 8;
/// Each further node that shares the work adds this many, so that one chunk travels while another is encoded.
const CHUNKS_PER_NODE: usize = 2;
const MAX_SHARED_CHUNKS: usize = 16;

/// The rows of one file to be.
#[derive(Default)]
pub(crate) struct Chunk {
    /// Columns, and their length.
    pub batches: Vec<(Vec<ArrayRef>, usize)>,
    /// How many rows the sink took before these.
    pub first_row: u64,
    pub rows: usize,
    pub bytes: usize,
}

impl Chunk {
    pub fn push(&mut self, columns: Vec<ArrayRef>, rows: usize) {
        self.rows += rows;
        self.bytes += bytes_of(&columns);
        self.batches.push((columns, rows));
    }
}

pub(crate) struct FileSink {
    maker: Maker,
    table: Arc<Table>,
    origin: Origin,
    chunk: Chunk,
    /// Oldest first. If the sink is dropped, those on this node run to their end, and the collector takes their files.
    in_flight: VecDeque<JoinHandle<Result<StoredFile>>>,
    /// Stops those on other nodes.
    dropped: (CancellationToken, DropGuard),
    files: Vec<StoredFile>,
    tablets: usize,
}

impl FileSink {
    pub fn new(shared: &Arc<Shared>, table: &Arc<Table>, origin: Origin) -> Self {
        Self::made_by(Maker::Any(shared.clone()), table, origin)
    }

    pub fn made_by(maker: Maker, table: &Arc<Table>, origin: Origin) -> Self {
        let dropped = CancellationToken::new();
        Self {
            maker,
            table: table.clone(),
            origin,
            chunk: Chunk::default(),
            in_flight: VecDeque::new(),
            dropped: (dropped.clone(), dropped.drop_guard()),
            files: Vec::new(),
            tablets: 0,
        }
    }

    /// Adds canonical columns, cutting files wherever one is full.
    pub async fn write(&mut self, columns: Vec<ArrayRef>, rows: usize) -> Result<()> {
        let row_bytes = (bytes_of(&columns) / rows.max(1)).max(1);
        let mut done = 0;
        while done < rows {
            let options = self.maker.options();
            let fitting = (options.file_bytes - self.chunk.bytes).div_ceil(row_bytes);
            let taken = (rows - done).min(options.file_rows - self.chunk.rows).min(fitting);
            self.push(columns.iter().map(|array| array.slice(done, taken)).collect(), taken);
            done += taken;
            self.cut_if_full().await?;
        }
        Ok(())
    }

    /// Adds committed rows to a sink of any origin but [`Origin::Statement`].
    pub async fn write_fresh(&mut self, rows: Vec<FreshRow>) -> Result<()> {
        let table = self.table.clone();
        let RowBatch { columns, rows } = blocking(move || RowBatch::of_fresh(&table, &rows)).await?;
        self.write(columns, rows).await
    }

    /// Adds canonical columns to the current file, however full it is.
    pub fn push(&mut self, columns: Vec<ArrayRef>, rows: usize) {
        self.chunk.push(columns.into_iter().map(without_slack).collect(), rows);
    }

    pub async fn cut_if_full(&mut self) -> Result<()> {
        let options = self.maker.options();
        if self.chunk.rows >= options.file_rows || self.chunk.bytes >= options.file_bytes {
            self.cut().await?;
        }
        Ok(())
    }

    /// Everything written so far, if no file has been cut.
    pub(super) fn unwritten(&self) -> Option<&Chunk> {
        (self.chunk.first_row == 0).then_some(&self.chunk)
    }

    /// The files, durable and in the order of their rows.
    pub async fn finish(mut self) -> Result<Vec<StoredFile>> {
        if self.chunk.rows > 0 {
            self.cut().await?;
        }
        self.wait_until_in_flight(0).await?;
        Ok(self.files)
    }

    async fn cut(&mut self) -> Result<()> {
        let encoders = match self.origin {
            // Its feed stops while it waits here, so any core that does not encode would be idle.
            Origin::Statement(_) => cores().min(MAX_STATEMENT_ENCODERS),
            // One core is left for whoever feeds the sink.
            _ => cores().saturating_sub(1).clamp(1, MAX_ENCODERS),
        };
        let shared = self.maker.nodes(&self.table).saturating_sub(1) * CHUNKS_PER_NODE;
        self.wait_until_in_flight((encoders + shared).min(MAX_SHARED_CHUNKS) - 1).await?;
        let next = Chunk { first_row: self.chunk.first_row + self.chunk.rows as u64, ..Chunk::default() };
        let (id, chunk) = (self.maker.new_id().await?, mem::replace(&mut self.chunk, next));
        let making =
            self.maker.clone().make(self.table.clone(), id, chunk, self.origin.clone(), self.dropped.0.clone());
        self.in_flight.push_back(tokio::spawn(making));
        Ok(())
    }

    async fn wait_until_in_flight(&mut self, at_most: usize) -> Result<()> {
        while self.in_flight.len() > at_most
            && let Some(oldest) = self.in_flight.pop_front()
        {
            let file = oldest.await.map_err(Error::internal)??;
            self.tablets += file.meta.tablets.len();
            self.files.push(file);
        }
        self.origin.check_tablets(&self.table, self.tablets, self.maker.options())
    }
}
