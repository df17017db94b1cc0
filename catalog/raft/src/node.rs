//! A running member of the group: opens the folder, takes the lead, commits proposals and keeps the log short.
//!
//! The methods return boxed futures so that openraft is compiled in this crate, and not again in each caller.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fulmar_state::{Catalog, Entry, Outcome};
use fulmar_types::{Error, Result, SqlState};
use futures::FutureExt;
use futures::future::BoxFuture;
use openraft::{BasicNode, Config, Raft, ServerState, SnapshotPolicy};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinHandle;

use crate::envelope;
use crate::folder::Folder;
use crate::log::Log;
use crate::network::NoPeers;
use crate::seam::disk::Disk;
use crate::seam::host::blocking;
use crate::state_machine::{LogSize, StateMachine};
use crate::type_config::{Proposal, TypeConfig};

const FOUNDER: u64 = 1;
const MAX_ENTRY_BYTES: usize = 1 << 30;
/// Proposals beyond this wait their turn. A larger one goes alone.
const MAX_BYTES_IN_FLIGHT: usize = 64 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// A segment that has reached this size takes no more writes.
    pub segment_bytes: u64,
    /// How far a segment is filled with zeros ahead of small writes.
    pub zero_ahead_bytes: u64,
    /// How much log causes a snapshot. The log since the last one is held in memory and replayed at a start.
    pub snapshot_after_bytes: u64,
    /// The free space below which new data is refused, so that what was accepted can be written. Other proposals
    /// may use half of it, since a restart and a DROP TABLE are how a full disk is emptied.
    pub headroom_bytes: u64,
    /// How long the log is idle before an empty write shows that the one before it was complete.
    pub witness_after: Duration,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            segment_bytes: 16 << 20,
            zero_ahead_bytes: 128 << 10,
            snapshot_after_bytes: 32 << 20,
            headroom_bytes: 2 << 20,
            witness_after: Duration::from_millis(100),
        }
    }
}

/// Dropping a node without [`Node::shutdown`] leaves its folder as a crash would.
pub struct Node {
    group: Arc<Group>,
    snapshot_task: JoinHandle<()>,
}

struct Group {
    raft: Raft<TypeConfig, StateMachine>,
    machine: StateMachine,
    log: Log,
    folder: Folder,
    headroom_bytes: u64,
    bytes_in_flight: Semaphore,
    /// Why openraft first failed a proposal that it had been given.
    failure: OnceLock<Error>,
    /// Held for a snapshot and for shutdown, so that no file is written once the folder is released.
    is_shut_down: Mutex<bool>,
}

impl Node {
    /// Locks `dir`, creating it if need be. Returns once the whole log is applied and this node leads.
    pub fn open(dir: impl AsRef<Path>, disk: Arc<dyn Disk>) -> BoxFuture<'static, Result<Self>> {
        Self::open_with(dir.as_ref(), disk, Tuning::default())
    }

    pub fn open_with(dir: &Path, disk: Arc<dyn Disk>, tuning: Tuning) -> BoxFuture<'static, Result<Self>> {
        let folder = Folder::new(dir, disk);
        async move {
            let recovering = folder.clone();
            let (log, machine) = blocking(move || StateMachine::recover(recovering, tuning)).await?;
            let raft = lead(&log, &machine).await.inspect_err(|_| log.abandon())?;
            let group = Arc::new(Group {
                raft,
                machine,
                log,
                folder,
                headroom_bytes: tuning.headroom_bytes,
                bytes_in_flight: Semaphore::new(MAX_BYTES_IN_FLIGHT),
                failure: OnceLock::new(),
                is_shut_down: Mutex::new(false),
            });
            Ok(Self { snapshot_task: tokio::spawn(Arc::clone(&group).snapshot_when_due()), group })
        }
        .boxed()
    }

    /// The latest catalog, without a lock. It holds every proposal that has been answered.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.group.machine.catalog()
    }

    /// Returns once the entry is durable and applied. If the future is dropped, the entry may still commit.
    pub fn propose(&self, entry: Entry) -> BoxFuture<'_, Result<Outcome>> {
        self.group.propose(entry).boxed()
    }

    /// Why no proposal can commit any more, after a failed write or a shutdown. While there is no such reason, a
    /// proposal that returned an error is not in the log.
    pub fn failure(&self) -> Option<Error> {
        self.group.failure()
    }

    pub fn log_size(&self) -> LogSize {
        self.group.machine.log_size()
    }

    /// Stores a snapshot and deletes the log that it covers.
    pub fn snapshot(&self) -> BoxFuture<'_, Result<()>> {
        // As a task of its own, because a caller that gave up half way would leave a file being written.
        let group = Arc::clone(&self.group);
        async move { tokio::spawn(async move { group.snapshot().await }).await.map_err(|e| stopped(&self.group.log, e))? }
            .boxed()
    }

    /// Seals the log and releases the folder. Later proposals are refused.
    pub fn shutdown(&self) -> BoxFuture<'_, Result<()>> {
        async move {
            let group = &self.group;
            let mut is_shut_down = group.is_shut_down.lock().await;
            if std::mem::replace(&mut *is_shut_down, true) {
                return Ok(());
            }
            self.snapshot_task.abort();
            // Lets the proposals in flight learn their outcome.
            let drained = group.bytes_in_flight.acquire_many(MAX_BYTES_IN_FLIGHT as u32).await;
            group.bytes_in_flight.close();
            drop(drained);
            group.raft.shutdown().await.map_err(|e| stopped(&group.log, e))?;
            group.log.seal().await
        }
        .boxed()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.snapshot_task.abort();
        self.group.log.abandon();
    }
}

impl Group {
    fn failure(&self) -> Option<Error> {
        self.log.failure().or_else(|| self.failure.get().cloned())
    }

    async fn propose(&self, entry: Entry) -> Result<Outcome> {
        let bytes = envelope::encode(&entry, Vec::new())?;
        let headroom_bytes = if entry.adds_data() { self.headroom_bytes } else { self.headroom_bytes / 2 };
        drop(entry);
        if bytes.len() > MAX_ENTRY_BYTES {
            return Err(Error::new(SqlState::ProgramLimitExceeded, "commit is too large for the log")
                .detail(format!("It has {} bytes, and the limit is {MAX_ENTRY_BYTES}.", bytes.len())));
        }
        let _turn = (self.bytes_in_flight.acquire_many(bytes.len().min(MAX_BYTES_IN_FLIGHT) as u32).await)
            .map_err(|_| Error::new(SqlState::AdminShutdown, "the database system is shutting down"))?;
        if let Some(failure) = self.failure() {
            return Err(failure);
        }
        // An append cannot be taken back, so one that fails stops the log. A refusal here harms nothing.
        let in_flight = (MAX_BYTES_IN_FLIGHT - self.bytes_in_flight.available_permits()).max(bytes.len());
        self.folder.require_space(in_flight as u64 + headroom_bytes)?;

        let proposal = Proposal(bytes.into_boxed_slice().into());
        let response = self.raft.client_write(proposal).await.map_err(|e| stopped(&self.log, e));
        let outcome = response.and_then(|response| {
            response.data.ok_or_else(|| Error::internal("a proposal was applied without an outcome"))
        });
        outcome.map_err(|error| self.failure.get_or_init(|| error).clone())
    }

    async fn snapshot(&self) -> Result<()> {
        let _exclusive = self.is_shut_down.lock().await;
        self.machine.clear_backlog();
        self.folder.require_space(self.headroom_bytes)?;
        // Covering all that the older segments hold lets the purge delete them whole.
        let covered = self.log.start_segment().await?;
        let wait = self.raft.wait(None);
        wait.applied_index_at_least(covered, "snapshot").await.map_err(|e| stopped(&self.log, e))?;
        let saved = self.machine.save_snapshot().await?.meta.last_log_id;
        if self.log.purged() < saved {
            self.raft.trigger().snapshot().await.map_err(|e| stopped(&self.log, e))?;
            wait.metrics(|metrics| metrics.purged >= saved, "purge").await.map_err(|e| stopped(&self.log, e))?;
        }
        Ok(())
    }

    async fn snapshot_when_due(self: Arc<Self>) {
        loop {
            self.machine.snapshot_due().await;
            if let Err(error) = self.snapshot().await {
                tracing::warn!("could not take a snapshot of the catalog: {error}");
            }
        }
    }
}

async fn lead(log: &Log, machine: &StateMachine) -> Result<Raft<TypeConfig, StateMachine>> {
    let config = Config {
        cluster_name: "fulmar".into(),
        // A lone voter has nobody to hear from or to reassure, so an idle server sets no timer.
        enable_tick: false,
        // The commit index is not stored. An election finds it again.
        enable_leader_restore: Some(false),
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        ..Config::default()
    };
    let config = Arc::new(config.validate().map_err(|e| stopped(log, e))?);
    let raft = Raft::new(FOUNDER, config, NoPeers, log.clone(), machine.clone()).await.map_err(|e| stopped(log, e))?;
    if !raft.is_initialized().await.map_err(|e| stopped(log, e))? {
        raft.initialize(BTreeMap::from([(FOUNDER, BasicNode::default())])).await.map_err(|e| stopped(log, e))?;
    } else {
        raft.trigger().elect(false).await.map_err(|e| stopped(log, e))?;
    }
    raft.wait(None).state(ServerState::Leader, "start").await.map_err(|e| stopped(log, e))?;
    // Entries apply in order, so the answer to this one means that the whole log has been.
    raft.write_blank().await.map_err(|e| stopped(log, e))?;
    Ok(raft)
}

/// openraft keeps only the text of a storage error, so prefer the log's own, which has its SQLSTATE.
fn stopped(log: &Log, cause: impl Display) -> Error {
    log.failure().unwrap_or_else(|| Error::internal(format!("the catalog's Raft group has stopped: {cause}")))
}
