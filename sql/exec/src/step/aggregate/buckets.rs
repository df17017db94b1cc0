//! Partial groups, split by the hash of their keys so that each part can be finished alone, in the cache.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{ArrayRef, UInt32Array};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use arrow_select::take::take_arrays;
use datafusion_execution::memory_pool::MemoryReservation;
use foldhash::fast::RandomState;
use fulmar_types::Result;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::groups::{held_as, relabel};
use super::slots::BATCH_ROWS;
use super::strings::{bytes_of, hash_strings};
use crate::chunk::{Chunk, widen};
use crate::pipeline::Chunks;
use crate::run::{Counters, Run};
use crate::spill::SpillFile;

const BITS: u32 = 6;
const BUCKETS: usize = 1 << BITS;

/// All the threads of an aggregation add to one.
pub struct Buckets {
    keys: usize,
    hasher: RandomState,
    held: Mutex<Held>,
}

struct Held {
    buckets: Vec<Bucket>,
    memory: MemoryReservation,
    /// From then on nothing stays in memory, which is left for finishing the buckets.
    has_spilled: bool,
}

/// Its groups in order of arrival: those in the file and then the others.
pub struct Bucket {
    file: SpillFile,
    chunks: Vec<Chunk>,
    /// How many splits have made it.
    pub depth: usize,
    memory: Option<MemoryReservation>,
}

impl Buckets {
    /// The first `keys` columns of a chunk are its keys.
    pub fn new(keys: usize, depth: usize, run: &Arc<Run>, counters: &Arc<Counters>) -> Self {
        let bucket = |_| Bucket { file: SpillFile::new(run, counters), chunks: Vec::new(), depth, memory: None };
        let (buckets, memory) = ((0..BUCKETS).map(bucket).collect(), run.spillable("partial groups"));
        Self { keys, hasher: RandomState::default(), held: Mutex::new(Held { buckets, memory, has_spilled: false }) }
    }

    /// They go to disk if `spill`, or if there is no memory for them.
    pub fn add(&self, states: &Chunk, spill: bool) -> Result<()> {
        let pieces = self.split(states)?;
        let bytes = states.columns.iter().map(|column| column.get_array_memory_size()).sum();
        let held = &mut *self.held.lock();
        held.buckets.iter_mut().zip(pieces).for_each(|(bucket, piece)| bucket.chunks.extend(piece));
        held.has_spilled = held.has_spilled || spill || held.memory.try_grow(bytes).is_err();
        if held.has_spilled {
            for Bucket { file, chunks, .. } in &mut held.buckets {
                chunks.drain(..).try_for_each(|chunk| file.write(&chunk))?;
            }
            held.memory.free();
        }
        Ok(())
    }

    /// One that is yet to be finished. Nothing may be added from now on.
    pub fn take_one(&self) -> Option<Bucket> {
        let Held { buckets, memory, .. } = &mut *self.held.lock();
        let share = memory.size().checked_div(buckets.len())?;
        buckets.pop().map(|bucket| Bucket { memory: Some(memory.split(share)), ..bucket })
    }

    fn split(&self, states: &Chunk) -> Result<Vec<Option<Chunk>>> {
        let mut hashes = vec![0; states.rows];
        states.columns[..self.keys].iter().try_for_each(|key| self.mix(key, &mut hashes))?;
        let mut rows: [_; BUCKETS] = std::array::from_fn(|_| Vec::with_capacity(states.rows / BUCKETS * 9 / 8));
        hashes.iter().zip(0..).for_each(|(hash, row)| rows[(hash >> (u64::BITS - BITS)) as usize].push(row));
        let piece = |rows: Vec<u32>| {
            let (rows, chosen) = (rows.len(), UInt32Array::from(rows));
            Ok(if rows == 0 {
                None
            } else {
                Some(Chunk { columns: take_arrays(&states.columns, &chosen, None)?, rows })
            })
        };
        rows.into_iter().map(piece).collect()
    }

    fn mix(&self, key: &ArrayRef, hashes: &mut [u64]) -> Result<()> {
        let key = relabel(key, held_as(key.data_type()))?;
        let values: ScalarBuffer<i64> = match widen(&key) {
            Some(numbers) => numbers,
            None if matches!(key.data_type(), DataType::Decimal128(..)) => {
                key.as_primitive::<Decimal128Type>().values().iter().map(|n| self.hasher.hash_one(n) as i64).collect()
            }
            None => {
                let (strings, mut own) = (bytes_of(&key), vec![0; key.len()]);
                for (own, start) in own.chunks_mut(BATCH_ROWS).zip((0..).step_by(BATCH_ROWS)) {
                    hash_strings(&self.hasher, &strings, start, own);
                }
                own.into_iter().map(i64::from).collect()
            }
        };
        let nulls = key.nulls();
        for (row, (hash, &value)) in hashes.iter_mut().zip(&values).enumerate() {
            let value = if nulls.is_some_and(|nulls| nulls.is_null(row)) { 0 } else { value };
            *hash = self.hasher.hash_one((*hash, value));
        }
        Ok(())
    }
}

impl Bucket {
    pub fn read(self) -> Chunks {
        let Self { file, chunks, memory, .. } = self;
        let held = chunks.into_iter().map(move |chunk| {
            let _charged_until_read = &memory;
            Ok(chunk)
        });
        file.read().chain(stream::iter(held)).boxed()
    }
}
