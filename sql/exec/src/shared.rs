//! Rows that are computed once for several readers, and only as far as some reader asks.

use std::sync::Arc;

use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_types::Result;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use crate::chunk::Chunk;
use crate::errors::from_datafusion;
use crate::pipeline::Chunks;

/// What an array takes however few its rows are. A recursive query may yield millions of single rows.
const ARRAY_BYTES: usize = 256;

/// Charged to the memory pool for as long as a reader has it.
pub struct SharedRows(Mutex<State>);

struct State {
    chunks: Vec<Chunk>,
    memory: MemoryReservation,
    rest: Rest,
}

enum Rest {
    Idle(Chunks),
    /// Any reader may drive this on, so one that stops holds nobody up.
    Fetching(Shared<BoxFuture<'static, ()>>),
    Ended(Result<()>),
}

impl SharedRows {
    pub fn new(input: Chunks, memory: MemoryReservation) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { chunks: Vec::new(), memory, rest: Rest::Idle(input) })))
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
                if let Some(chunk) = state.chunks.get(at) {
                    return Ok(Some(chunk.clone()));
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
        self.memory.try_grow(chunk.bytes() + ARRAY_BYTES * chunk.columns.len().max(1)).map_err(from_datafusion)?;
        self.chunks.push(chunk);
        Ok(())
    }
}
