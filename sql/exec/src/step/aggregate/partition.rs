//! One thread's share of an aggregation.
//!
//! It groups its input in a table of its own. A table that outgrows the cache or the memory is emptied into
//! [`Buckets`], which all threads finish together once the last has read its input. If no table has, the last thread
//! merges the others' alone, and they do not wait for it.

use std::sync::{Arc, OnceLock};

use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_types::{Error, Result, SqlState};
use futures::TryStreamExt;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::Spec;
use super::buckets::{Bucket, Buckets};
use super::table::Table;
use crate::chunk::Chunk;
use crate::errors::from_datafusion;
use crate::pipeline::Chunks;
use crate::run::{Counters, Run};

/// A hashed table is emptied at this size, unless its groups have had [`REPAYING_ROWS`] each.
const CACHED_GROUPS: usize = 100_000;
const REPAYING_ROWS: usize = 3;
/// After a table in which hardly any key came twice, this many are filled without looking.
const BLIND_TABLES: usize = 7;
/// A thread that ends with fewer leaves them for the last to merge.
const FEW_GROUPS: usize = 1 << 15;
const FEW_GROUPS_BYTES: usize = 4 << 20;
/// So small a table is never refused memory: emptying it would gain nothing.
const SMALL_BYTES: usize = 1 << 20;
/// Splits by hash after which a bucket that is still too large must be so through one group.
const MAX_DEPTH: usize = 4;

pub struct Shared {
    pub spec: Arc<Spec>,
    pub run: Arc<Run>,
    pub counters: Arc<Counters>,
    /// Made when a table is first emptied.
    pub buckets: OnceLock<Buckets>,
    /// How many threads are still reading, and the states that the others have left.
    pub reading: Mutex<(usize, Vec<Chunk>)>,
    pub all_read: SetOnce<Result<()>>,
}

pub struct Partition {
    shared: Arc<Shared>,
    stage: Stage,
    table: Table,
    memory: MemoryReservation,
    blind_tables: usize,
    /// For the groups that lie within one chunk.
    whole_groups: Option<Table>,
}

enum Stage {
    Reading(Chunks),
    /// With the parts of buckets that were too large, innermost last.
    Finishing(Vec<Buckets>),
    Ended,
}

impl Shared {
    fn buckets(&self) -> &Buckets {
        self.buckets.get_or_init(|| Buckets::new(self.spec.keys.len(), 0, &self.run, &self.counters))
    }
}

impl Partition {
    pub fn new(shared: Arc<Shared>, input: Chunks) -> Result<Self> {
        let (table, memory) = (Table::new(&shared.spec)?, shared.run.spillable("aggregate"));
        let whole_groups = shared.spec.sorted.as_ref().map(|_| Table::new(&shared.spec)).transpose()?;
        Ok(Self { shared, stage: Stage::Reading(input), table, memory, blind_tables: 0, whole_groups })
    }

    /// It may have any number of rows.
    pub async fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            let output = match &mut self.stage {
                Stage::Ended => return Ok(None),
                Stage::Finishing(_) => self.finish_bucket().await,
                Stage::Reading(input) => match input.try_next().await {
                    Ok(Some(chunk)) => self.add(chunk),
                    Ok(None) => self.end_input().await,
                    Err(error) => Err(error),
                },
            };
            // The others must not report this thread's end before its cause.
            let output = output.inspect_err(|error| drop(self.shared.all_read.set(Err(error.clone()))))?;
            if output.is_some() {
                return Ok(output);
            }
        }
    }

    fn add(&mut self, mut chunk: Chunk) -> Result<Option<Chunk>> {
        let mut output = None;
        if let Some((sorted, table)) = self.shared.spec.sorted.as_ref().zip(self.whole_groups.as_mut()) {
            let whole;
            (whole, chunk) = sorted.split(chunk)?;
            if let Some(whole) = whole {
                table.add(&whole)?;
                self.shared.counters.groups.sorted.add(table.groups());
                output = Some(table.take_output()?);
            }
        }
        self.table.add(&chunk)?;
        let (groups, rows) = (self.table.groups(), self.table.rows);
        let is_refused = self.is_refused(0)?;
        if is_refused || (groups >= CACHED_GROUPS && rows < groups * REPAYING_ROWS && !self.table.is_dense()) {
            self.blind_tables = match self.blind_tables {
                0 if rows < groups + groups / 8 => BLIND_TABLES,
                left => left.saturating_sub(1),
            };
            self.table.skips_lookups = self.blind_tables > 0;
            let states = if is_refused { self.table.evict_states() } else { self.table.take_states() };
            self.shared.buckets().add(&states?, is_refused)?;
            self.memory.free();
        }
        Ok(output)
    }

    /// Charges the table, and says whether it must be emptied. Fails if that would not help.
    fn is_refused(&mut self, depth: usize) -> Result<bool> {
        let bytes = self.table.bytes();
        if bytes <= SMALL_BYTES {
            self.memory.resize(bytes);
            return Ok(false);
        }
        match self.memory.try_resize(bytes) {
            Ok(()) => Ok(false),
            Err(_) if self.table.groups() > 1 && depth < MAX_DEPTH => Ok(true),
            Err(error) => Err(from_datafusion(error)),
        }
    }

    async fn end_input(&mut self) -> Result<Option<Chunk>> {
        let shared = self.shared.clone();
        shared.counters.groups.coded_rows.add(self.table.take_coded_rows());
        self.table.skips_lookups = false;
        let is_alone = shared.reading.lock().0 == 1;
        let mut own = None;
        let groups = self.table.groups();
        let is_large = groups >= FEW_GROUPS || (groups > 1 && self.table.bytes() > FEW_GROUPS_BYTES);
        if shared.buckets.get().is_some() || (is_large && !is_alone) {
            shared.buckets().add(&self.table.take_states()?, false)?;
        } else if !is_alone {
            own = Some(self.table.take_states()?);
        }
        let left = {
            let (reading, left) = &mut *shared.reading.lock();
            left.extend(own.filter(|states| states.rows > 0));
            *reading -= 1;
            (*reading == 0).then(|| std::mem::take(left))
        };
        self.stage = Stage::Ended;
        match (left, shared.buckets.get()) {
            (None, None) => return Ok(None),
            (None, Some(_)) => shared.all_read.wait().await.clone()?,
            (Some(left), Some(buckets)) => {
                left.iter().try_for_each(|states| buckets.add(states, false))?;
                drop(shared.all_read.set(Ok(())));
            }
            (Some(left), None) => {
                left.iter().try_for_each(|states| self.table.merge(states))?;
                // Many groups are about to leave anyway.
                self.is_refused(0)?;
                return self.table.take_output().map(Some);
            }
        }
        self.stage = Stage::Finishing(Vec::new());
        Ok(None)
    }

    fn next_bucket(&mut self) -> Option<Bucket> {
        let Stage::Finishing(parts) = &mut self.stage else { return None };
        while let Some(innermost) = parts.last() {
            match innermost.take_one() {
                None => parts.pop(),
                bucket => return bucket,
            };
        }
        self.shared.buckets().take_one()
    }

    async fn finish_bucket(&mut self) -> Result<Option<Chunk>> {
        self.memory.free();
        let Some(bucket) = self.next_bucket() else {
            self.stage = Stage::Ended;
            return Ok(None);
        };
        let (shared, depth, mut chunks) = (self.shared.clone(), bucket.depth, bucket.read());
        let mut parts = None;
        while let Some(states) = chunks.try_next().await? {
            shared.run.check_wanted()?;
            tokio::task::coop::consume_budget().await;
            self.table.merge(&states)?;
            if self.is_refused(depth)? {
                let new = || Buckets::new(shared.spec.keys.len(), depth + 1, &shared.run, &shared.counters);
                parts.get_or_insert_with(new).add(&self.table.evict_states()?, true)?;
            }
        }
        let (Some(parts), Stage::Finishing(pending)) = (parts, &mut self.stage) else {
            return self.table.take_output().map(Some);
        };
        parts.add(&self.table.evict_states()?, true)?;
        pending.push(parts);
        Ok(None)
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        if matches!(self.stage, Stage::Reading(_)) {
            let stopped = Error::new(SqlState::QueryCanceled, "the query's result is no longer read");
            drop(self.shared.all_read.set(Err(stopped)));
        }
    }
}
