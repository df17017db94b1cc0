//! Turns one partition's rows into sorted runs, which go to files when the memory pool refuses more.

use std::sync::Arc;

use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_types::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::Sort;
use super::merge::merge;
use super::order::{ENTRY_BYTES, sorted};
use crate::chunk::{ARRAY_BYTES, Chunk};
use crate::pipeline::Chunks;
use crate::spill::SpillFile;

/// A run is sorted at a stroke, during which a cancel waits and its rows are held twice.
const RUN_ROWS: usize = 1 << 19;
const RUN_BYTES: usize = 64 << 20;
/// The most files that are merged at once.
const FAN_IN: usize = 32;

pub struct Sorter {
    sort: Arc<Sort>,
    /// The rows of the next run.
    pending: Vec<Chunk>,
    pending_rows: usize,
    pending_bytes: usize,
    /// Whether the pending rows have set a threshold.
    is_cut: bool,
    runs: Runs,
    held_bytes: usize,
    memory: MemoryReservation,
}

/// Each has at most the rows that a top-k wants.
#[derive(Default)]
pub struct Runs {
    held: Vec<Vec<Chunk>>,
    /// With their rows.
    files: Vec<(usize, SpillFile)>,
    memory: Vec<MemoryReservation>,
}

impl Sorter {
    pub(super) fn new(sort: Arc<Sort>) -> Self {
        let (memory, runs) = (sort.spec.run.spillable("sort"), Runs::default());
        Self {
            sort,
            pending: Vec::new(),
            pending_rows: 0,
            pending_bytes: 0,
            is_cut: false,
            runs,
            held_bytes: 0,
            memory,
        }
    }

    pub async fn push(&mut self, chunk: Chunk) -> Result<()> {
        self.hold(chunk);
        let is_top = self.sort.spec.top.is_some();
        // Cutting only once the rows have doubled bounds the work for each.
        if is_top && self.pending_rows >= self.sort.limit() << usize::from(self.is_cut) {
            self.cut()?;
        }
        let bytes = self.held_bytes + 2 * self.pending_bytes + ENTRY_BYTES * self.pending_rows;
        if bytes <= self.sort.granted_bytes() {
            self.memory.resize(bytes);
        } else if self.memory.try_resize(bytes).is_err() {
            return self.spill().await;
        }
        if !is_top && (self.pending_rows >= RUN_ROWS || self.pending_bytes >= RUN_BYTES) {
            self.seal()?;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Runs> {
        // Memory is short, and the reader may take its time.
        if !self.runs.files.is_empty() {
            self.spill().await?;
        }
        self.seal()?;
        self.memory.resize(self.held_bytes);
        self.runs.memory.push(self.memory);
        Ok(self.runs)
    }

    fn hold(&mut self, chunk: Chunk) {
        self.pending_bytes += chunk.columns.iter().map(|it| it.get_buffer_memory_size() + ARRAY_BYTES).sum::<usize>();
        self.pending_rows += chunk.rows;
        self.pending.push(chunk);
    }

    fn take_sorted(&mut self) -> Result<Vec<Chunk>> {
        (self.pending_rows, self.pending_bytes) = (0, 0);
        sorted(&std::mem::take(&mut self.pending), self.sort.limit())
    }

    /// Keeps only the best of a top-k's rows, the last of which all others must beat.
    fn cut(&mut self) -> Result<()> {
        for chunk in self.take_sorted()? {
            self.hold(chunk.compact()?);
        }
        self.is_cut = true;
        match (&self.sort.spec.top, self.pending.last()) {
            (Some(top), Some(last)) => top.offer(&last.slice(last.rows - 1..last.rows), &self.sort.spec.keys),
            _ => Ok(()),
        }
    }

    fn seal(&mut self) -> Result<()> {
        if self.pending_rows > 0 {
            self.held_bytes += self.pending_bytes;
            let run = self.take_sorted()?;
            self.runs.held.push(run);
        }
        Ok(())
    }

    async fn spill(&mut self) -> Result<()> {
        self.seal()?;
        if !self.runs.held.is_empty() {
            let runs = self.runs.held.drain(..).map(held_run).collect();
            let file = self.sort.write(runs).await?;
            self.runs.files.push(file);
        }
        (self.held_bytes, self.is_cut) = (0, false);
        self.memory.free();
        if self.runs.files.len() > 2 * FAN_IN {
            self.runs.merge_shortest(FAN_IN, &self.sort).await?;
        }
        Ok(())
    }
}

impl Runs {
    pub fn add(&mut self, other: Self) {
        self.held.extend(other.held);
        self.files.extend(other.files);
        self.memory.extend(other.memory);
    }

    pub(super) async fn into_merged(mut self, sort: &Sort) -> Result<Chunks> {
        while self.files.len() > FAN_IN {
            self.merge_shortest(FAN_IN.min(self.files.len() - FAN_IN + 1), sort).await?;
        }
        let Self { held, files, mut memory } = self;
        memory.push(sort.reserve_for_merging(files.len()));
        let runs = files.into_iter().map(|(_, file)| file.read()).chain(held.into_iter().map(held_run)).collect();
        let release = stream::once(async move { drop(memory) }).filter_map(|()| async { None });
        Ok(merge(runs, sort.spec.width, sort.limit()).chain(release).boxed())
    }

    async fn merge_shortest(&mut self, count: usize, sort: &Sort) -> Result<()> {
        self.files.sort_by_key(|&(rows, _)| rows);
        let runs = self.files.drain(..count).map(|(_, file)| file.read()).collect();
        let _memory = sort.reserve_for_merging(count);
        let file = sort.write(runs).await?;
        self.files.push(file);
        Ok(())
    }
}

impl Sort {
    fn limit(&self) -> usize {
        self.spec.top.as_ref().map_or(usize::MAX, |top| top.rows)
    }

    /// A sorter may hold this much even if the pool has none to spare, or its runs would be too short to get anywhere.
    fn granted_bytes(&self) -> usize {
        (self.spec.run.memory_bytes / 16 / self.sorters).clamp(128 << 10, 16 << 20)
    }

    /// A merge holds two chunks of each file, so they are small.
    fn file_chunk_bytes(&self) -> usize {
        (self.granted_bytes() / FAN_IN).max(16 << 10)
    }

    fn reserve_for_merging(&self, files: usize) -> MemoryReservation {
        let memory = self.spec.run.spillable("sort");
        memory.grow(2 * files * self.file_chunk_bytes());
        memory
    }

    async fn write(&self, runs: Vec<Chunks>) -> Result<(usize, SpillFile)> {
        let mut run = merge(runs, self.held_columns() + 1, self.limit());
        let (mut rows, mut file) = (0, SpillFile::new(&self.spec.run, &self.spec.counters));
        while let Some(chunk) = run.try_next().await? {
            self.spec.run.check_wanted()?;
            tokio::task::coop::consume_budget().await;
            rows += chunk.rows;
            chunk.split_to_fit(self.file_chunk_bytes()).iter().try_for_each(|piece| file.write(piece))?;
        }
        Ok((rows, file))
    }
}

fn held_run(chunks: Vec<Chunk>) -> Chunks {
    stream::iter(chunks).map(Ok).boxed()
}
