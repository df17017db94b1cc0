//! The build side in memory: its columns end to end, and an index of its keys.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::ArrayRef;
use arrow_buffer::{NullBuffer, ScalarBuffer};
use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_types::{IntSet, Result};

use super::index::{Index, NO_ROW, zeroed};
use super::keys::{Coding, Keys, without_nulls};
use super::{Alone, Spec, columns};
use crate::chunk::{CHUNK_ROWS, Chunk};
use crate::step::run_all;

/// What a row takes besides its columns: its key's word, its share of the index, its link and its flag.
pub const ROW_BYTES: usize = 40;
/// Fewer rows than this are not worth another thread.
const PARALLEL_ROWS: usize = 32_768;

pub struct Table {
    pub rows: Chunk,
    pub index: Index,
    /// Whether each row has had a match. Empty unless the join yields build rows alone.
    pub matched: Box<[AtomicBool]>,
    coding: Coding,
    identities: Identities,
    joinable: Option<NullBuffer>,
    _memory: MemoryReservation,
}

/// What tells two rows' keys apart.
enum Identities {
    Words(ScalarBuffer<i64>),
    Keys(Keys),
}

impl Table {
    pub async fn new(spec: &Arc<Spec>, chunks: Vec<Chunk>, memory: MemoryReservation) -> Result<Arc<Self>> {
        let count: usize = chunks.iter().map(|chunk| chunk.rows).sum();
        let threads = (count / PARALLEL_ROWS).clamp(1, spec.run.threads);
        let mut pieces: Vec<Vec<ArrayRef>> = vec![Vec::new(); spec.build.types.len()];
        for chunk in chunks {
            pieces.iter_mut().zip(chunk.columns).for_each(|(pieces, piece)| pieces.push(piece));
        }
        let mut jobs = Vec::new();
        for (position, pieces) in pieces.into_iter().enumerate() {
            let (ty, may_code) = (spec.build.types[position], spec.dense && spec.build.output.contains(&position));
            jobs.push(async move { columns::combine(&pieces, ty, may_code) });
        }
        let rows = Chunk { columns: run_all(jobs, threads > 1).await?, rows: count };

        let table = Arc::new(Self::unindexed(spec, rows, memory)?);
        let mut jobs = Vec::new();
        for thread in 0..threads {
            let (table, run) = (table.clone(), spec.run.clone());
            let share = count * thread / threads..count * (thread + 1) / threads;
            jobs.push(async move {
                // Backwards, so that a small table's matches come in the order of its rows.
                for start in share.clone().step_by(CHUNK_ROWS).rev() {
                    run.check_wanted()?;
                    tokio::task::coop::consume_budget().await;
                    table.insert(start..share.end.min(start + CHUNK_ROWS));
                }
                Ok(())
            });
        }
        run_all(jobs, threads > 1).await?;
        Ok(table)
    }

    fn unindexed(spec: &Spec, rows: Chunk, memory: MemoryReservation) -> Result<Self> {
        let keys = Keys::of(&rows, &spec.build.keys)?;
        let coding = spec.dense.then(|| Coding::exact(&keys)).flatten().unwrap_or_else(Coding::hashed);
        let joinable = coding.joinable(&keys);
        let (dense, identities) = match coding {
            Coding::Hashed(_) => (None, Identities::Keys(keys)),
            Coding::Plain | Coding::Packed(_) => {
                let words = coding.words(&keys);
                (Index::dense(&without_nulls(&words, joinable.as_ref()), rows.rows), Identities::Words(words))
            }
        };
        let index = dense.unwrap_or_else(|| Index::hashed(rows.rows));
        let matched = zeroed(if spec.build.alone == Alone::None { 0 } else { rows.rows });
        Ok(Self { rows, index, matched, coding, identities, joinable, _memory: memory })
    }

    fn insert(&self, rows: Range<usize>) {
        let wanted = |row| self.joinable.as_ref().is_none_or(|joinable| joinable.is_valid(row));
        match &self.identities {
            Identities::Words(words) => {
                self.index.insert(rows.start, &words[rows], wanted, |a, b| words[a] == words[b])
            }
            Identities::Keys(keys) => {
                let words = self.coding.words(&keys.slice(rows.clone()));
                self.index.insert(rows.start, &words, wanted, |a, b| keys.equal(a, keys, b));
            }
        }
    }

    /// Whether no row can have a match.
    pub fn is_barren(&self) -> bool {
        self.rows.rows == self.joinable.as_ref().map_or(0, NullBuffer::null_count)
    }

    /// The values of its one integer key, if the index has them as a set.
    pub fn key_set(&self) -> Option<&Arc<IntSet>> {
        self.index.word_set().filter(|_| matches!(self.coding, Coding::Plain))
    }

    /// For each of the probe side's keys, the first row that has it.
    pub fn find(&self, keys: &Keys) -> Vec<u32> {
        let words = self.coding.words(keys);
        let mut heads = match &self.identities {
            Identities::Words(own) => self.index.find(&words, |at, row| words[at] == own[row]),
            Identities::Keys(own) => self.index.find(&words, |at, row| keys.equal(at, own, row)),
        };
        if let Some(joinable) = self.coding.joinable(keys) {
            (!joinable.inner()).set_indices().for_each(|at| heads[at] = NO_ROW);
        }
        heads
    }
}
