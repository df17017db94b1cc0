//! Decides which queue an entry goes to, and writes it there while its reader goes on.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use foyer::{CacheBuilder, FifoConfig};
use fulmar_raft::{RealDisk, require_space};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::key::Key;
use super::{Geometry, PAGE_BYTES, Queues};

/// What may wait to be written. More than that is not cached.
const BACKLOG_BYTES: usize = 128 << 20;

/// The cache stops growing when its disk has less free, so that it never takes the log's last space.
const SPARED_BYTES: u64 = 256 << 20;

/// How many bytes of old entries may be written again for each new byte that pushes them towards the end. Without a
/// limit, rewriting them would itself make others old, and a cache that holds everything would never stop writing.
const RENEWALS_PER_BYTE: usize = 4;

/// Why an entry is offered.
#[derive(Clone, Copy)]
pub(crate) enum Cause {
    /// This node wrote its file.
    Written,
    /// A query read it from the store.
    Missed,
    /// A query read it from the small queue.
    OnTrial,
    /// A query read it from near the end of the main queue.
    Old,
}

pub(super) struct Backlog {
    /// Bounded by `room`.
    sender: mpsc::UnboundedSender<Job>,
    room: Arc<Semaphore>,
}

enum Job {
    Offer { key: Key, bytes: Bytes, cause: Cause, room: OwnedSemaphorePermit },
    Settle(oneshot::Sender<()>),
}

struct Writer {
    queues: Arc<Queues>,
    folder: PathBuf,
    geometry: Geometry,
    /// The keys and sizes of what queries have read once lately.
    ghosts: foyer::Cache<Key, usize>,
    renewable_bytes: usize,
}

impl Backlog {
    /// Starts the writer on the caller's runtime.
    pub fn start(queues: Arc<Queues>, folder: PathBuf, geometry: Geometry) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let ghosts = CacheBuilder::new(geometry.main_bytes())
            .with_shards(1)
            .with_eviction_config(FifoConfig::default())
            .with_weighter(|_: &Key, bytes: &usize| *bytes)
            .build();
        tokio::spawn(Writer { queues, folder, geometry, ghosts, renewable_bytes: 0 }.run(receiver));
        Self { sender, room: Arc::new(Semaphore::new(BACKLOG_BYTES)) }
    }

    /// Never waits. `bytes` is at most a chunk.
    pub fn offer(&self, key: Key, bytes: Bytes, cause: Cause) {
        if let Ok(room) = self.room.clone().try_acquire_many_owned(stored_bytes(&bytes) as u32) {
            // Fails only after the cache was closed.
            let _ = self.sender.send(Job::Offer { key, bytes, cause, room });
        }
    }

    /// Waits until all that was offered has been dealt with.
    pub async fn settle(&self) {
        let (settled, wait) = oneshot::channel();
        let _ = self.sender.send(Job::Settle(settled));
        let _ = wait.await;
    }
}

impl Writer {
    async fn run(mut self, mut jobs: mpsc::UnboundedReceiver<Job>) {
        let mut had_space = true;
        while let Some(first) = jobs.recv().await {
            let space = require_space(&RealDisk, &self.folder, SPARED_BYTES);
            if let (Err(error), true) = (&space, had_space) {
                tracing::warn!("the disk cache takes nothing in for now: {error}");
            }
            had_space = space.is_ok();
            let (mut next, mut batch_bytes, mut rooms, mut waiting) = (Some(first), 0, Vec::new(), Vec::new());
            while let Some(job) = next {
                match job {
                    Job::Offer { key, bytes, cause, room } if had_space => {
                        batch_bytes += stored_bytes(&bytes);
                        rooms.push(room);
                        self.place(key, bytes, cause);
                    }
                    Job::Offer { .. } => {}
                    Job::Settle(settled) => waiting.push(settled),
                }
                next = if batch_bytes < self.geometry.batch_bytes() { jobs.try_recv().ok() } else { None };
            }
            tokio::join!(self.queues.small.settle(), self.queues.main.settle());
            for settled in waiting {
                let _ = settled.send(());
            }
        }
    }

    fn place(&mut self, key: Key, bytes: Bytes, cause: Cause) {
        let (Queues { small, main }, size) = (&*self.queues, stored_bytes(&bytes));
        match cause {
            Cause::Written => small.push(key, bytes),
            Cause::Missed | Cause::OnTrial if self.ghosts.remove(&key).is_some() => {
                let renewable_bytes = self.renewable_bytes + RENEWALS_PER_BYTE * size;
                self.renewable_bytes = renewable_bytes.min(self.geometry.main_bytes());
                main.push(key, bytes);
            }
            Cause::Missed | Cause::OnTrial if main.has_room() => main.push(key, bytes),
            Cause::Missed => {
                self.ghosts.insert(key, size);
                small.push(key, bytes);
            }
            Cause::OnTrial => drop(self.ghosts.insert(key, size)),
            Cause::Old if self.renewable_bytes >= size => {
                self.renewable_bytes -= size;
                main.push(key, bytes);
            }
            Cause::Old => {}
        }
    }
}

fn stored_bytes(bytes: &Bytes) -> usize {
    (bytes.len() + super::ENTRY_OVERHEAD_BYTES).next_multiple_of(PAGE_BYTES)
}
