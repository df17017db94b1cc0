//! A join whose build side does not fit in memory.
//!
//! Both sides are split into files by the hash of their keys, and each pair of files is then joined as a whole, one
//! pair at a time. A part that is still too large is split again, with another hash.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::UInt32Array;
use arrow_select::take::take_arrays;
use fulmar_types::{Result, canonical};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::keys::{Coding, Keys};
use super::{Join, Side, Spec, build};
use crate::chunk::Chunk;
use crate::pipeline::Chunks;
use crate::spill::SpillFile;

const PARTS: usize = 16;

pub struct Spilled {
    pub build: Parts,
    pub probe: Parts,
}

pub struct Parts {
    coding: Arc<Coding>,
    /// Each with the number of its rows, until it is read.
    files: Vec<Mutex<Option<(SpillFile, usize)>>>,
    /// Where the rows go that can have no match, and so are taken in turns.
    turn: AtomicUsize,
}

impl Spilled {
    pub fn new(spec: &Spec) -> Self {
        let coding = Arc::new(Coding::hashed());
        let parts = || Parts {
            coding: coding.clone(),
            files: (0..PARTS).map(|_| Mutex::new(Some((SpillFile::new(&spec.run, &spec.counters), 0)))).collect(),
            turn: AtomicUsize::new(0),
        };
        Self { build: parts(), probe: parts() }
    }

    pub fn join_in_turn(&self, spec: Arc<Spec>) -> Chunks {
        let (builds, probes) = (self.build.take(), self.probe.take());
        let all_rows: usize = builds.iter().map(|(_, rows)| rows).sum();
        let joins = builds.into_iter().zip(probes).map(move |((build, rows), (probe, _))| {
            // Rows that no hash has parted have one key.
            let built = build::build(spec.clone(), vec![build.read()], Vec::new(), rows < all_rows);
            Join::new(spec.clone(), built.boxed(), 1).probe(probe.read())
        });
        stream::iter(joins).flatten().boxed()
    }
}

impl Parts {
    pub async fn write_all(&self, side: &Side, mut input: Chunks) -> Result<()> {
        while let Some(chunk) = input.try_next().await? {
            self.write(side, &chunk)?;
        }
        Ok(())
    }

    pub fn write(&self, side: &Side, chunk: &Chunk) -> Result<()> {
        let columns = chunk.columns.iter().zip(&side.types).map(|(column, &ty)| canonical(column, ty));
        let chunk = Chunk { columns: columns.collect::<Result<_>>()?, rows: chunk.rows };
        let keys = Keys::of(&chunk, &side.keys)?;
        let (joinable, turn) = (self.coding.joinable(&keys), self.turn.fetch_add(1, Ordering::Relaxed));
        let mut parts = vec![Vec::new(); PARTS];
        for (row, &word) in self.coding.words(&keys).iter().enumerate() {
            let may_match = joinable.as_ref().is_none_or(|joinable| joinable.is_valid(row));
            parts[if may_match { word as usize } else { turn + row } % PARTS].push(row as u32);
        }
        for (rows, file) in parts.into_iter().zip(&self.files).filter(|(rows, _)| !rows.is_empty()) {
            let part =
                Chunk { rows: rows.len(), columns: take_arrays(&chunk.columns, &UInt32Array::from(rows), None)? };
            if let Some((file, rows)) = &mut *file.lock() {
                file.write(&part)?;
                *rows += part.rows;
            }
        }
        Ok(())
    }

    fn take(&self) -> Vec<(SpillFile, usize)> {
        self.files.iter().filter_map(|file| file.lock().take()).collect()
    }
}
