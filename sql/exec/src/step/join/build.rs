//! Reads the build side on all its partitions: into memory until the pool refuses, and from then on into files.

use std::sync::Arc;

use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_types::{Error, Result, SqlState};
use futures::TryStreamExt;
use parking_lot::Mutex;

use super::index::NO_ROW;
use super::spilled::Spilled;
use super::table::{ROW_BYTES, Table};
use super::{Spec, columns, filters};
use crate::chunk::Chunk;
use crate::errors::from_datafusion;
use crate::pipeline::Chunks;
use crate::scan::JoinFilter;
use crate::step::run_all;

/// A table may take this much even from an empty pool, or one whose memory others hold would be split without end.
const GRANTED_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub enum Built {
    Table(Arc<Table>),
    Spilled(Arc<Spilled>),
}

struct Intake {
    spec: Arc<Spec>,
    may_spill: bool,
    state: Mutex<State>,
}

struct State {
    chunks: Vec<Chunk>,
    rows: usize,
    memory: MemoryReservation,
    spilled: Option<Arc<Spilled>>,
}

/// Sets each of the `filters`, unless it fails.
pub async fn build(
    spec: Arc<Spec>,
    inputs: Vec<Chunks>,
    filters: Vec<Option<Arc<JoinFilter>>>,
    may_spill: bool,
) -> Result<Built> {
    let may_spill = may_spill && !spec.build.keys.is_empty();
    let memory = if may_spill { spec.run.spillable("join") } else { spec.run.reservation("join") };
    let state = Mutex::new(State { chunks: Vec::new(), rows: 0, memory, spilled: None });
    let intake = Arc::new(Intake { may_spill, spec: spec.clone(), state });
    let (in_parallel, mut jobs) = (inputs.len() > 1, Vec::new());
    for mut input in inputs {
        let intake = intake.clone();
        jobs.push(async move {
            while let Some(chunk) = input.try_next().await? {
                intake.push(chunk)?;
            }
            Ok(())
        });
    }
    run_all(jobs, in_parallel).await?;

    let (chunks, memory, spilled) = {
        let mut state = intake.state.lock();
        (std::mem::take(&mut state.chunks), state.memory.take(), state.spilled.take())
    };
    if let Some(spilled) = spilled {
        filters.iter().flatten().for_each(|filter| filter.set(None, None));
        return Ok(Built::Spilled(spilled));
    }
    let table = Table::new(&spec, chunks, memory).await?;
    spec.counters.join_table.get_or_init(|| table.index.kind().to_owned());
    filters::set(&spec, &table, &filters);
    Ok(Built::Table(table))
}

impl Intake {
    fn push(&self, mut chunk: Chunk) -> Result<()> {
        let mut bytes = ROW_BYTES * chunk.rows;
        for (column, &ty) in chunk.columns.iter_mut().zip(&self.spec.build.types) {
            let (held, column_bytes) = columns::hold(column, ty)?;
            (*column, bytes) = (held, bytes + column_bytes);
        }
        let mut state = self.state.lock();
        state.rows += chunk.rows;
        state.chunks.push(chunk);
        if state.spilled.is_none() {
            match state.reserve(bytes) {
                Err(_) if self.may_spill => {}
                outcome => return outcome,
            }
        }
        let spilled = state.spilled.get_or_insert_with(|| Arc::new(Spilled::new(&self.spec))).clone();
        let (chunks, _memory) = (std::mem::take(&mut state.chunks), state.memory.take());
        drop(state);
        chunks.into_iter().try_for_each(|chunk| {
            self.spec.run.check_wanted()?;
            spilled.build.write(&self.spec.build, &chunk)
        })
    }
}

impl State {
    fn reserve(&mut self, bytes: usize) -> Result<()> {
        if self.rows >= NO_ROW as usize {
            return Err(
                Error::new(SqlState::OutOfMemory, "out of memory").detail("A side of a join has too many rows.")
            );
        }
        if self.memory.size() + bytes <= GRANTED_BYTES {
            self.memory.grow(bytes);
            return Ok(());
        }
        self.memory.try_grow(bytes).map_err(from_datafusion)
    }
}
