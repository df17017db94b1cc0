//! Applies committed entries to the catalog and publishes the result.
//!
//! A catalog is published before any proposal in it is answered, so a statement sees every commit that was
//! acknowledged before it began.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use fulmar_state::Catalog;
use fulmar_types::Result;
use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::folder::Folder;
use crate::log::{Log, VerifiedLog};
use crate::node::Tuning;
use crate::seam::host::blocking;
use crate::snapshot::{Image, Snapshot, SnapshotFile, Snapshots};
use crate::type_config::{LogId, Membership, SnapshotMeta, TypeConfig};

/// What an entry costs in memory and at replay beyond its own bytes, so that many small ones also cause a snapshot.
const ENTRY_WEIGHT_BYTES: u64 = 256;

/// What a start would read.
#[derive(Clone, Copy, Debug)]
pub struct LogSize {
    /// The entries since the last attempt at a snapshot, each with an allowance for the work of applying it.
    pub backlog_bytes: u64,
    pub snapshot_bytes: u64,
}

/// Clones share one machine.
#[derive(Clone)]
pub struct StateMachine(Arc<Shared>);

struct Shared {
    catalog: ArcSwap<Catalog>,
    /// Held while `catalog` is replaced, so the two can be read as a pair.
    applied: Mutex<SnapshotMeta>,
    snapshots: Snapshots,
    snapshot_after_bytes: u64,
    backlog_bytes: AtomicU64,
    snapshot_due: Notify,
}

impl StateMachine {
    /// Verifies every file before it changes any. The machine starts at the snapshot, if there is one.
    pub fn recover(folder: Folder, tuning: Tuning) -> Result<(Log, Self)> {
        let verified = VerifiedLog::read(folder.clone())?;
        let stored = verified.snapshot().map(|number| SnapshotFile { folder: folder.clone(), number }.read());
        let (image, current) = match stored.transpose()? {
            Some((image, bytes)) => (image.clone(), Some((image.meta, bytes))),
            None => (Image { meta: SnapshotMeta::default(), catalog: Arc::new(Catalog::new()) }, None),
        };
        let log = verified.start(tuning)?;
        let shared = Shared {
            catalog: ArcSwap::new(image.catalog),
            applied: Mutex::new(image.meta),
            snapshots: Snapshots::new(folder, log.clone(), tuning.headroom_bytes, current),
            snapshot_after_bytes: tuning.snapshot_after_bytes,
            backlog_bytes: AtomicU64::new(0),
            snapshot_due: Notify::new(),
        };
        Ok((log, Self(Arc::new(shared))))
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.catalog.load_full()
    }

    /// Returns once enough has been applied since the last attempt to be worth a snapshot.
    pub async fn snapshot_due(&self) {
        while !self.is_snapshot_due() {
            self.0.snapshot_due.notified().await;
        }
    }

    /// Waiting for the log to outgrow the snapshot keeps the bytes written linear in the bytes committed.
    fn is_snapshot_due(&self) -> bool {
        let threshold = self.0.snapshot_after_bytes.max(self.0.snapshots.current_bytes());
        self.0.backlog_bytes.load(Ordering::Relaxed) >= threshold
    }

    pub fn log_size(&self) -> LogSize {
        let backlog_bytes = self.0.backlog_bytes.load(Ordering::Relaxed);
        LogSize { backlog_bytes, snapshot_bytes: self.0.snapshots.current_bytes() }
    }

    pub fn clear_backlog(&self) {
        self.0.backlog_bytes.store(0, Ordering::Relaxed);
    }

    pub async fn save_snapshot(&self) -> Result<Snapshot> {
        self.0.snapshots.save(self.image()).await
    }

    fn image(&self) -> Image {
        let applied = self.0.applied.lock();
        Image { meta: applied.clone(), catalog: self.catalog() }
    }

    fn publish(&self, image: Image) {
        let mut applied = self.0.applied.lock();
        *applied = image.meta;
        self.0.catalog.store(image.catalog);
    }
}

impl RaftStateMachine<TypeConfig> for StateMachine {
    type SnapshotData = SnapshotFile;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        let applied = self.0.applied.lock();
        Ok((applied.last_log_id, applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<TypeConfig>>> + Unpin + Send,
    {
        let mut image = self.image();
        let mut answers = Vec::new();
        let mut weight_bytes = 0;
        while let Some((entry, responder)) = entries.try_next().await? {
            image.meta.last_log_id = Some(entry.log_id);
            weight_bytes += ENTRY_WEIGHT_BYTES;
            let outcome = match entry.payload {
                EntryPayload::Blank => None,
                EntryPayload::Membership(members) => {
                    image.meta.last_membership = Membership::new(Some(entry.log_id), members);
                    None
                }
                EntryPayload::Normal(proposal) => {
                    weight_bytes += proposal.0.len() as u64;
                    let change = proposal.decode(entry.log_id.index).map_err(io::Error::other)?;
                    Some(Arc::make_mut(&mut image.catalog).apply(&change))
                }
            };
            answers.extend(responder.map(|responder| (responder, outcome)));
        }
        self.publish(image);
        answers.into_iter().for_each(|(responder, outcome)| responder.send(outcome));

        self.0.backlog_bytes.fetch_add(weight_bytes, Ordering::Relaxed);
        if self.is_snapshot_due() {
            self.0.snapshot_due.notify_one();
        }
        Ok(())
    }

    /// openraft stops for good when a builder fails, and a full disk should not do that. So the node saves a
    /// snapshot itself, and then triggers a build that only reports it.
    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<SnapshotBuilder> {
        if force {
            Some(self.get_snapshot_builder().await)
        } else {
            self.0.snapshots.current().map(SnapshotBuilder::Saved)
        }
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        SnapshotBuilder::Unsaved(self.clone())
    }

    async fn install_snapshot(&mut self, _: &SnapshotMeta, file: SnapshotFile) -> io::Result<()> {
        let (image, _) = blocking(move || file.read()).await.map_err(io::Error::other)?;
        self.0.snapshots.save(image.clone()).await.map_err(io::Error::other)?;
        self.publish(image);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.0.snapshots.current())
    }
}

pub enum SnapshotBuilder {
    Saved(Snapshot),
    Unsaved(StateMachine),
}

impl RaftSnapshotBuilder<TypeConfig> for SnapshotBuilder {
    type SnapshotData = SnapshotFile;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        match self {
            Self::Saved(snapshot) => Ok(snapshot.clone()),
            Self::Unsaved(machine) => machine.save_snapshot().await.map_err(io::Error::other),
        }
    }
}
