//! Runs a recursive query round by round, and only as far as its rows are read.
//!
//! DataFusion's operators run once, so each round lowers the recursive term anew, over the rows of the round before.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_functions::Slot;
use fulmar_planner::{Node, Recursive};
use fulmar_tables::View;
use fulmar_types::{Result, Type, key};
use futures::{StreamExt, TryStreamExt, stream};
use hashbrown::HashSet;

use super::Lowering;
use super::flow::Flow;
use super::leaf::Subplan;
use crate::chunk::{CHUNK_ROWS, Chunk};
use crate::errors::from_datafusion;
use crate::pipeline::{self, Chunks, PlanRef, Source, gather};
use crate::run::Run;
use crate::shared::SharedRows;

/// What an entry of a hash set takes, and its allocation, beyond the key's bytes.
const ENTRY_BYTES: usize = 56;

/// What it takes to lower the recursive term once the query is running.
struct Term {
    id: u32,
    node: Arc<Node>,
    slots: Vec<Slot>,
    columns: Vec<(Slot, Type)>,
    view: View,
    run: Arc<Run>,
    next_slot: u32,
    shared: HashMap<u32, Subplan>,
}

struct Rounds {
    term: Arc<Term>,
    current: Chunks,
    /// What the current round has yielded so far.
    found: Vec<Chunk>,
    found_memory: MemoryReservation,
    /// For UNION: every row yet yielded.
    seen: Option<HashSet<Box<[u8]>>>,
    seen_memory: MemoryReservation,
}

impl Lowering<'_> {
    pub(super) fn recursive(&mut self, query: &Recursive) -> Result<Flow> {
        let first = self.in_order(&query.first.0, &query.first.1)?;
        let term = Arc::new(Term {
            id: query.id,
            node: query.step.0.clone(),
            slots: query.step.1.clone(),
            columns: query.columns.clone(),
            view: self.view.clone(),
            run: self.run.clone(),
            next_slot: self.next_slot,
            shared: self.shared.clone(),
        });
        let all = query.all;
        let open = move |_| {
            let rounds = Rounds {
                term: term.clone(),
                current: term.open(first.clone()),
                found: Vec::new(),
                found_memory: term.run.reservation("recursive query"),
                seen: (!all).then(HashSet::new),
                seen_memory: term.run.reservation("recursive query"),
            };
            let next = |mut rounds: Rounds| async move { Ok(rounds.next().await?.map(|chunk| (chunk, rounds))) };
            stream::try_unfold(rounds, next).boxed()
        };
        Ok(Flow::new(Source::Leaf(Arc::new(open)), 1, query.columns.clone(), self.run))
    }
}

impl Term {
    fn open(&self, plan: PlanRef) -> Chunks {
        let columns: Vec<_> = (0..self.columns.len()).collect();
        let chunks = pipeline::open(gather(plan), 0, self.run.task.clone());
        chunks.map_ok(move |chunk| chunk.select(&columns)).boxed()
    }

    fn over(&self, working: Vec<Chunk>) -> Result<Chunks> {
        // Starting tasks would take longer than a small round does.
        let is_small = working.iter().map(|chunk| chunk.rows).sum::<usize>() < CHUNK_ROWS;
        let threads = if is_small { 1 } else { self.run.threads };
        let rows =
            SharedRows::new(stream::iter(working).map(Ok).boxed(), self.run.reservation("recursive query"), None);
        let (slots, mut shared) = (self.columns.iter().map(|&(slot, _)| slot).collect(), self.shared.clone());
        shared.insert(self.id, Subplan { slots, partitions: 1, rows });
        let mut lowering = Lowering { shared, ..Lowering::new(&self.view, &self.run, threads, self.next_slot) };
        Ok(self.open(lowering.in_order(&self.node, &self.slots)?))
    }
}

impl Rounds {
    async fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            self.term.run.check_wanted()?;
            if let Some(chunk) = self.current.try_next().await? {
                let chunk = self.unseen(chunk)?;
                if chunk.rows > 0 {
                    self.found_memory.try_grow(chunk.bytes()).map_err(from_datafusion)?;
                    self.found.push(chunk.clone());
                    return Ok(Some(chunk));
                }
            } else if self.found.is_empty() {
                return Ok(None);
            } else {
                self.found_memory.free();
                self.current = self.term.over(std::mem::take(&mut self.found))?;
            }
        }
    }

    fn unseen(&mut self, chunk: Chunk) -> Result<Chunk> {
        let Some(seen) = &mut self.seen else { return Ok(chunk) };
        let columns: Vec<_> = chunk.columns.iter().zip(self.term.columns.iter().map(|&(_, ty)| ty)).collect();
        let (keys, mut added_bytes) = ((!columns.is_empty()).then(|| key::encode_rows(&columns)), 0);
        let is_new = BooleanBuffer::collect_bool(chunk.rows, |row| {
            let key = keys.as_ref().map_or(&[][..], |keys| keys.row(row));
            let is_new = !seen.contains(key) && seen.insert(key.into());
            added_bytes += if is_new { key.len() + ENTRY_BYTES } else { 0 };
            is_new
        });
        self.seen_memory.try_grow(added_bytes).map_err(from_datafusion)?;
        chunk.filter(&is_new)
    }
}
