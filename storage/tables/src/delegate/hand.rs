//! Does one task for another node, from nothing but its description and the store.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use fulmar_raft::blocking;
use fulmar_state::{DataFile, FileId, Table};
use fulmar_types::{Error, Result};
use parking_lot::Mutex;

use super::desk::{Turn, Workshop};
use super::job::Job;
use super::message::{Product, Task, Work};
use crate::Options;
use crate::aggregate::is_partial;
use crate::depot::check_described;
use crate::files::{Files, Store, StoredFile, descriptions};
use crate::write::{Chunk, Encoded, Form, Repeat, encode};

/// Whatever still encodes or uploads for a job that has been dropped holds this, and with it the job's room.
pub(crate) struct Hand {
    pub table: Arc<Table>,
    pub options: Options,
    workshop: Arc<Workshop>,
    job: Arc<Job>,
    /// The earliest that has been found.
    repeat: Mutex<Option<Repeat>>,
    _turn: Turn,
}

impl Hand {
    pub(super) async fn run(
        workshop: Arc<Workshop>,
        job: Arc<Job>,
        turn: Turn,
        task: Task,
        rows: Chunk,
    ) -> Result<Product> {
        let Task { table, file_rows, file_bytes, work } = task;
        if file_rows == 0 || file_bytes == 0 {
            return Err(malformed());
        }
        let options = Options { file_rows, file_bytes, ..workshop.options.clone() };
        let hand = Arc::new(Self { table, options, workshop, job, repeat: Mutex::default(), _turn: turn });
        let product = hand.work(work, rows).await;
        let repeat = hand.repeat.lock().take();
        if repeat.is_some() { Ok(Product { repeat, ..Product::default() }) } else { product }
    }

    async fn work(self: &Arc<Self>, work: Work, rows: Chunk) -> Result<Product> {
        let output = self.workshop.depot.output();
        match work {
            Work::Encode { form, first_row, reports_order } => {
                check_rows(&self.table, &rows, form)?;
                let (count, id, hand) = (rows.rows as u64, self.new_id().await?, self.clone());
                // As a task, since an upload that has begun must end before its file can be deleted.
                let making = tokio::spawn(hand.make(id, Chunk { first_row, ..rows }, form));
                let (file, order) = making.await.map_err(Error::internal)??;
                output.note_encoded(count);
                Ok(Product { files: vec![file.meta], order: order.filter(|_| reports_order), ..Product::default() })
            }
            Work::Merge(piece) => {
                let (files, rows_taken) = piece.run(self).await?;
                output.note_merged(rows_taken);
                Ok(Product { files: descriptions(&files), rows_taken, ..Product::default() })
            }
            Work::Verify(files) => {
                check_described(&self.table, &files, &[])?;
                for file in files {
                    let file = self.open(file);
                    file.open.verify().await?;
                    output.note_verified(file.meta.bytes);
                }
                Ok(Product::default())
            }
        }
    }

    pub fn store(&self) -> &Store {
        &self.files().store
    }

    fn files(&self) -> &Files {
        self.workshop.depot.files()
    }

    pub fn open(&self, file: Arc<DataFile>) -> StoredFile {
        self.files().open_for_another(&self.table, file)
    }

    /// Waits for the asker to give one.
    pub async fn new_id(&self) -> Result<FileId> {
        self.job.next_name().await
    }

    /// The stored file, and the row at each of its places if they came in another order.
    pub async fn make(self: Arc<Self>, id: FileId, chunk: Chunk, form: Form) -> Result<(StoredFile, Option<Vec<u32>>)> {
        let hand = self.clone();
        let work = blocking(move || encode(&hand.table, id, chunk, form, &|repeat| hand.note_repeat(repeat)));
        let Encoded { meta, bytes, order } = work.await?;
        self.job.note_writing(id)?;
        self.store().put(id, bytes.clone()).await?;
        self.files().cache.admit_written(&meta, &bytes);
        Ok((self.open(Arc::new(meta)), order))
    }

    /// The error only ends the work, and is not reported.
    fn note_repeat(&self, repeat: Repeat) -> Error {
        let mut earliest = self.repeat.lock();
        *earliest = earliest.take().filter(|earliest| earliest.row < repeat.row).or(Some(repeat));
        Error::internal("rows share a key")
    }
}

fn check_rows(table: &Table, chunk: &Chunk, form: Form) -> Result<()> {
    check_described(table, [], &[])?;
    let width = table.columns.len() + if form == Form::New { 0 } else { 2 };
    let fits = |(position, array): (usize, &ArrayRef)| match table.columns.get(position) {
        Some(column) => *array.data_type() == column.ty.arrow() || is_partial(column, array),
        None => *array.data_type() == DataType::Int64,
    };
    let all_fit =
        chunk.batches.iter().all(|(columns, _)| columns.len() == width && columns.iter().enumerate().all(fits));
    if chunk.rows > 0 && all_fit { Ok(()) } else { Err(malformed()) }
}

fn malformed() -> Error {
    Error::internal("a data server was given a malformed task")
}
