//! Rows that wait on disk because they do not fit in memory.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeListArray};
use arrow_buffer::OffsetBuffer;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, SchemaRef};
use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_tables::Scratch;
use fulmar_types::{Error, Result};
use futures::{StreamExt, stream};

use crate::chunk::{ARRAY_BYTES, COPIED_BYTES, Chunk};
use crate::pipeline::{Chunks, schema_of};
use crate::run::{Counters, Run};

/// Chunks in a nameless file of the data folder, which the first write makes. It holds no rows in memory.
pub struct SpillFile {
    file: Scratch,
    bytes: u64,
    /// The first chunk decides the types.
    encoder: Option<(StreamWriter<Vec<u8>>, SchemaRef)>,
    run: Arc<Run>,
    counters: Arc<Counters>,
}

impl SpillFile {
    /// `counters` are those of the node that spills.
    pub fn new(run: &Arc<Run>, counters: &Arc<Counters>) -> Self {
        Self { file: run.scratch.another(), bytes: 0, encoder: None, run: run.clone(), counters: counters.clone() }
    }

    /// Every chunk must have the Arrow types of the first. A dictionary is written whole, so decode those first.
    pub fn write(&mut self, chunk: &Chunk) -> Result<()> {
        let pieces = chunk.clone().split_to_fit(COPIED_BYTES);
        pieces.iter().filter(|piece| piece.rows > 0).try_for_each(|piece| self.write_piece(piece))
    }

    fn write_piece(&mut self, chunk: &Chunk) -> Result<()> {
        let (encoder, schema) = match &mut self.encoder {
            Some(begun) => begun,
            none => {
                let schema = schema_of(chunk.columns.iter().map(|column| column.data_type().clone()));
                none.insert((StreamWriter::try_new(Vec::new(), &schema)?, schema))
            }
        };
        let own = Chunk { columns: chunk.columns.iter().map(without_shared_bytes).collect(), rows: chunk.rows };
        encoder.get_mut().reserve(own.bytes() + own.bytes() / 8);
        encoder.write(&own.into_batch(schema.clone())?)?;
        let bytes = std::mem::take(encoder.get_mut());
        self.file.write_at(self.bytes, &bytes)?;
        self.bytes += bytes.len() as u64;
        self.counters.spilled_bytes.add(bytes.len());
        Ok(())
    }

    /// The chunks as they were written, each read when it is asked for. A chunk's columns share one buffer, so
    /// [`Chunk::bytes`] is what it takes.
    pub fn read(self) -> Chunks {
        if self.bytes == 0 {
            return stream::empty().boxed();
        }
        let Self { file, bytes, run, .. } = self;
        let batches = match StreamReader::try_new(Contents { file, at: 0, end: bytes }, None) {
            Ok(batches) => batches,
            Err(error) => return stream::iter([Err(unwrapped(error))]).boxed(),
        };
        let chunks = stream::iter(batches).then(move |batch| {
            let chunk = run.check_wanted().and(batch.map(Chunk::from).map_err(unwrapped));
            async move {
                tokio::task::coop::consume_budget().await;
                chunk
            }
        });
        chunks.boxed()
    }
}

/// Chunks that are kept to be read once, in their order: in memory while there is room, and then on disk.
pub struct Spool {
    held: Vec<Chunk>,
    memory: MemoryReservation,
    rest: SpillFile,
    has_failed: bool,
}

impl Spool {
    pub fn new(run: &Arc<Run>) -> Self {
        Self {
            held: Vec::new(),
            memory: run.spillable("held rows"),
            rest: SpillFile::new(run, &Arc::default()),
            has_failed: false,
        }
    }

    pub fn push(&mut self, chunk: Chunk) -> Result<()> {
        if self.rest.bytes > 0 || self.memory.try_grow(chunk.bytes() + ARRAY_BYTES * chunk.columns.len()).is_err() {
            return self.rest.write(&chunk).inspect_err(|_| self.has_failed = true);
        }
        self.held.push(chunk);
        Ok(())
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub fn read(self) -> Chunks {
        let Self { held, memory, rest, .. } = self;
        stream::iter(held).map(Ok).inspect(move |_| _ = &memory).chain(rest.read()).boxed()
    }
}

/// Chunks that can be read again in any order, each as a stream of its own.
pub struct Shelf(SpillFile);

impl Shelf {
    pub fn new(run: &Arc<Run>, counters: &Arc<Counters>) -> Self {
        Self(SpillFile::new(run, counters))
    }

    /// Gives its place.
    pub fn put(&mut self, chunk: &Chunk) -> Result<Range<u64>> {
        let start = self.0.bytes;
        self.0.encoder = None;
        self.0.write_piece(chunk).map(|()| start..self.0.bytes)
    }

    pub fn get(&mut self, place: Range<u64>) -> Result<Chunk> {
        let mut bytes = vec![0; (place.end - place.start) as usize];
        self.0.file.read_at(place.start, &mut bytes)?;
        let batch = StreamReader::try_new(&bytes[..], None)?.next();
        Ok(batch.ok_or_else(|| Error::internal("a spilled chunk is missing"))??.into())
    }
}

/// Arrow writes every buffer that a view array points into, however little of it the rows use.
pub fn without_shared_bytes(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        DataType::LargeList(_) => {
            let (field, offsets, items, nulls) = column.as_list::<i64>().clone().into_parts();
            let used = items.slice(offsets[0] as usize, (offsets[column.len()] - offsets[0]) as usize);
            let offsets = OffsetBuffer::from_lengths(offsets.lengths());
            Arc::new(LargeListArray::new(field, offsets, without_shared_bytes(&used), nulls))
        }
        _ => column.clone(),
    }
}

struct Contents {
    file: Scratch,
    at: u64,
    end: u64,
}

impl Read for Contents {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = (out.len() as u64).min(self.end - self.at) as usize;
        self.file.read_at(self.at, &mut out[..length]).map_err(io::Error::other)?;
        self.at += length as u64;
        Ok(length)
    }
}

fn unwrapped(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, cause) => cause.downcast().unwrap_or_else(Error::internal),
        other => other.into(),
    }
}
