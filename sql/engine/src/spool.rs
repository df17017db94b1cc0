//! Rows that are kept to be read later, in any order: the first in memory, and the rest in a file with no name.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_types::{Error, Result, SqlState, Type};

use crate::block::Block;
use crate::workers::Workers;

const MEMORY_BYTES: usize = 8 << 20;

/// What spools of one result have in common.
#[derive(Clone)]
pub struct Shape {
    pub types: Arc<[Type]>,
    pub folder: Arc<Path>,
    pub workers: Workers,
}

pub struct Spool {
    shape: Shape,
    pages: Vec<Page>,
    /// With those that it has forgotten.
    rows: u64,
    memory_bytes: usize,
    file: Option<Arc<File>>,
    file_bytes: u64,
    /// The page of the file that was last written or read, by its first row.
    at_hand: Option<(u64, RecordBatch)>,
}

struct Page {
    first_row: u64,
    place: Place,
}

enum Place {
    Memory(RecordBatch),
    File { offset: u64, length: usize },
}

fn failed(error: io::Error) -> Error {
    let state = if error.kind() == io::ErrorKind::StorageFull { SqlState::DiskFull } else { SqlState::IoError };
    Error::new(state, format!("could not keep the rows of a cursor in a temporary file: {error}"))
}

impl Spool {
    pub fn new(shape: Shape) -> Self {
        Self { shape, pages: Vec::new(), rows: 0, memory_bytes: 0, file: None, file_bytes: 0, at_hand: None }
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn fits_in_memory(&self, batch: &RecordBatch) -> bool {
        self.pages.is_empty() || self.memory_bytes + batch.get_array_memory_size() <= MEMORY_BYTES
    }

    /// Later rows keep their numbers.
    pub fn forget(&mut self) {
        *self = Self { rows: self.rows, ..Self::new(self.shape.clone()) };
    }

    /// The batch has at least one row.
    pub async fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let (first_row, rows) = (self.rows, batch.num_rows() as u64);
        let place = if self.fits_in_memory(&batch) {
            self.memory_bytes += batch.get_array_memory_size();
            Place::Memory(batch)
        } else {
            let place = self.write(batch.clone()).await?;
            self.at_hand = Some((first_row, batch));
            place
        };
        self.pages.push(Page { first_row, place });
        self.rows += rows;
        Ok(())
    }

    async fn write(&mut self, batch: RecordBatch) -> Result<Place> {
        let (Shape { types, folder, workers }, file, offset) = (self.shape.clone(), self.file.clone(), self.file_bytes);
        let writing = workers.compute(move || {
            let file = file.map_or_else(|| tempfile::tempfile_in(folder).map(Arc::new), Ok).map_err(failed)?;
            let bytes =
                postcard::to_stdvec(&Block::from(batch).into_rows(types.iter().copied())).map_err(Error::internal)?;
            file.write_all_at(&bytes, offset).map_err(failed)?;
            Ok((file, bytes.len()))
        });
        let (file, length) = writing.await?;
        (self.file, self.file_bytes) = (Some(file), offset + length as u64);
        Ok(Place::File { offset, length })
    }

    /// The batch that has a row, counted from 0, and the row's place in it.
    pub async fn batch_with(&mut self, row: u64) -> Result<(RecordBatch, usize)> {
        let page = self.pages[..self.pages.partition_point(|page| page.first_row <= row)].last();
        let Page { first_row, place } = page.ok_or_else(|| Error::internal("a cursor has forgotten a row"))?;
        let batch = match (place, &self.at_hand, self.file.clone()) {
            (Place::Memory(batch), ..) => batch.clone(),
            (_, Some((first, batch)), _) if first == first_row => batch.clone(),
            (&Place::File { offset, length }, _, Some(file)) => {
                let types = self.shape.types.clone();
                let reading = self.shape.workers.compute(move || {
                    let mut bytes = vec![0; length];
                    file.read_exact_at(&mut bytes, offset).map_err(failed)?;
                    Block::Rows(postcard::from_bytes(&bytes).map_err(Error::internal)?).to_batch(types.iter().copied())
                });
                let batch = reading.await?;
                self.at_hand = Some((*first_row, batch.clone()));
                batch
            }
            (Place::File { .. }, _, None) => return Err(Error::internal("a cursor has lost its file")),
        };
        Ok((batch, (row - first_row) as usize))
    }
}
