//! Turns a chunk into a stored file: on this node, or on a data server.

use std::sync::Arc;

use fulmar_raft::blocking;
use fulmar_state::{FileId, Table};
use fulmar_types::{Error, Result};
use tokio_util::sync::CancellationToken;

use super::encode::{Encoded, encode};
use super::{Chunk, Form, Origin};
use crate::Options;
use crate::database::Shared;
use crate::delegate::{Done, Hand, Offer, Placed, Weight, Work};
use crate::files::{Store, StoredFile};

#[derive(Clone)]
pub(crate) enum Maker {
    /// Whichever node suits each chunk.
    Any(Arc<Shared>),
    /// This node, for work that has been placed already.
    Here(Arc<Shared>),
    /// This node, for another.
    Hired(Arc<Hand>),
}

impl Maker {
    pub fn options(&self) -> &Options {
        match self {
            Self::Any(shared) | Self::Here(shared) => &shared.options,
            Self::Hired(hand) => &hand.options,
        }
    }

    pub fn store(&self) -> &Store {
        match self {
            Self::Any(shared) | Self::Here(shared) => &shared.files.store,
            Self::Hired(hand) => hand.store(),
        }
    }

    /// How many nodes share the chunks.
    pub(super) fn nodes(&self, table: &Table) -> usize {
        if let Self::Any(shared) = self { shared.crew_size(table) } else { 1 }
    }

    pub(super) async fn new_id(&self) -> Result<FileId> {
        match self {
            Self::Any(shared) | Self::Here(shared) => Ok(shared.files.new_id()),
            Self::Hired(hand) => hand.new_id().await,
        }
    }

    /// The file gets another name than `id` if a server fails to write it.
    pub(super) async fn make(
        self,
        table: Arc<Table>,
        mut id: FileId,
        chunk: Chunk,
        origin: Origin,
        dropped: CancellationToken,
    ) -> Result<StoredFile> {
        let shared = match self {
            Self::Any(shared) => shared,
            Self::Here(shared) => return make_here(&shared, table, id, chunk, origin).await,
            Self::Hired(hand) => return Ok(hand.make(id, chunk, origin.form()).await?.0),
        };
        let mut shift = None;
        if shared.would_delegate(chunk.rows, chunk.bytes) {
            let Chunk { first_row, bytes, .. } = chunk;
            let work = Work::Encode { form: origin.form(), first_row, reports_order: origin.arrivals().is_some() };
            let weight = Weight { bytes: bytes as u64, is_background: false };
            let offer = Offer { table: &table, work, weight, rows: &chunk.batches };
            let placed = dropped.run_until_cancelled(shared.delegate(offer, Some(&mut id))).await;
            match placed.ok_or_else(|| Error::internal("nobody waits for the file"))?? {
                Placed::Here(taken) => shift = taken,
                Placed::Done(done) => {
                    drop(chunk);
                    return accept_chunk(&shared, &table, first_row, origin, done).await;
                }
            }
        }
        let rows = chunk.rows as u64;
        let file = make_here(&shared, table, id, chunk, origin).await?;
        shared.depot.output().note_encoded(rows);
        drop(shift);
        Ok(file)
    }
}

async fn make_here(shared: &Shared, table: Arc<Table>, id: FileId, chunk: Chunk, origin: Origin) -> Result<StoredFile> {
    let (encoding, is_served) = (table.clone(), origin.is_served(shared, &table));
    let work = blocking(move || {
        let first_row = chunk.first_row;
        let encoded = encode(&encoding, id, chunk, origin.form(), &|repeat| origin.refuse(&encoding, repeat))?;
        if let Some(arrivals) = origin.arrivals() {
            arrivals.record(id, first_row, encoded.order.as_deref())?;
        }
        Ok(encoded)
    });
    let Encoded { meta, bytes, .. } = work.await?;
    let file = shared.files.create(&table, meta, bytes.clone()).await?;
    if is_served {
        file.open.pin_written(&bytes).await?;
    }
    Ok(file)
}

async fn accept_chunk(
    shared: &Shared,
    table: &Table,
    first_row: u64,
    origin: Origin,
    done: Done,
) -> Result<StoredFile> {
    let Done { files, order, .. } = origin.accept(shared, table, done).await?;
    let [file] = <[_; 1]>::try_from(files).map_err(|_| Error::internal("a chunk did not become one file"))?;
    if origin.arrivals().is_some() {
        let id = file.meta.id;
        blocking(move || origin.arrivals().map_or(Ok(()), |them| them.record(id, first_row, order.as_deref()))).await?;
    }
    Ok(file)
}

impl Origin {
    fn is_served(&self, shared: &Shared, table: &Table) -> bool {
        shared.serves(table) && self.form() != Form::Archive
    }

    /// Treats what a data server did as this node's own: words its repeated key, or pins a serving table's files.
    pub async fn accept(&self, shared: &Shared, table: &Table, mut done: Done) -> Result<Done> {
        if let Some(repeat) = done.repeat.take() {
            return Err(self.refuse(table, repeat));
        }
        if self.is_served(shared, table) {
            shared.files.store.overlap(done.files.iter().map(|file| file.open.pin()).collect()).await?;
        }
        Ok(done)
    }
}
