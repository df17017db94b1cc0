//! Rows that are computed once for several readers, and only as far as some reader asks.

use std::ops::Range;
use std::sync::Arc;

use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_types::Result;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use crate::chunk::{ARRAY_BYTES, Chunk};
use crate::errors::from_datafusion;
use crate::pipeline::Chunks;
use crate::spill::Shelf;

/// Charged to the memory pool for as long as a reader has it. What the pool refuses goes to a shelf, if there is one.
pub struct SharedRows(Mutex<State>);

struct State {
    chunks: Vec<Kept>,
    shelf: Option<Shelf>,
    memory: MemoryReservation,
    rest: Rest,
}

enum Kept {
    Held(Chunk),
    Shelved(Range<u64>),
}

enum Rest {
    Idle(Chunks),
    /// Any reader may drive this on, so one that stops holds nobody up.
    Fetching(Shared<BoxFuture<'static, ()>>),
    Ended(Result<()>),
}

impl SharedRows {
    pub fn new(input: Chunks, memory: MemoryReservation, shelf: Option<Shelf>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { chunks: Vec::new(), shelf, memory, rest: Rest::Idle(input) })))
    }

    /// Every `step`th chunk from `first` on.
    pub fn read(self: Arc<Self>, first: usize, step: usize) -> Chunks {
        let next = move |(rows, at): (Arc<Self>, usize)| async move {
            Ok(rows.chunk(at).await?.map(|chunk| (chunk, (rows, at + step))))
        };
        stream::try_unfold((self, first), next).boxed()
    }

    async fn chunk(self: &Arc<Self>, at: usize) -> Result<Option<Chunk>> {
        loop {
            let fetch = {
                let mut state = self.0.lock();
                let State { chunks, shelf, .. } = &mut *state;
                match chunks.get(at) {
                    Some(Kept::Held(chunk)) => return Ok(Some(chunk.clone())),
                    Some(Kept::Shelved(place)) => {
                        return shelf.as_mut().map(|shelf| shelf.get(place.clone())).transpose();
                    }
                    None => {}
                }
                let fetch = match std::mem::replace(&mut state.rest, Rest::Ended(Ok(()))) {
                    Rest::Idle(input) => self.fetch(input),
                    Rest::Fetching(fetch) => fetch,
                    Rest::Ended(outcome) => {
                        state.rest = Rest::Ended(outcome.clone());
                        return outcome.map(|()| None);
                    }
                };
                state.rest = Rest::Fetching(fetch.clone());
                fetch
            };
            fetch.await;
        }
    }

    fn fetch(self: &Arc<Self>, mut input: Chunks) -> Shared<BoxFuture<'static, ()>> {
        // The state holds this future, which must not hold the state in turn.
        let rows = Arc::downgrade(self);
        let fetch = async move {
            let next = input.try_next().await;
            let Some(rows) = rows.upgrade() else { return };
            let mut state = rows.0.lock();
            state.rest = match next.and_then(|chunk| chunk.map(|chunk| state.keep(chunk)).transpose()) {
                Ok(Some(())) => Rest::Idle(input),
                outcome => Rest::Ended(outcome.map(drop)),
            };
        };
        fetch.boxed().shared()
    }
}

impl State {
    fn keep(&mut self, chunk: Chunk) -> Result<()> {
        let granted = self.memory.try_grow(chunk.bytes() + ARRAY_BYTES * chunk.columns.len().max(1));
        self.chunks.push(match (granted, &mut self.shelf) {
            (Ok(()), _) => Kept::Held(chunk),
            (Err(_), Some(shelf)) => Kept::Shelved(shelf.put(&chunk)?),
            (Err(error), None) => return Err(from_datafusion(error)),
        });
        Ok(())
    }
}
