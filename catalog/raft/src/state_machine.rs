//! Applies committed entries to the catalog and publishes the result.
//!
//! A catalog is published before any proposal in it is answered, so a statement sees every commit that was
//! acknowledged before it began.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arc_swap::ArcSwap;
use fulmar_state::Catalog;
use fulmar_types::Result;
use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::folder::Folder;
use crate::identity::{Identity, Setup};
use crate::image::Image;
use crate::log::{Log, VerifiedLog};
use crate::mirror::{Mirror, Stages};
use crate::proposal::Awaited;
use crate::seam::host::blocking;
use crate::snapshot::{Snapshot, SnapshotData, SnapshotFile, Snapshots};
use crate::tuning::Tuning;
use crate::type_config::{LogEntry, LogId, Membership, SnapshotMeta, TypeConfig};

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
    identity: Identity,
    applied: Mutex<Image>,
    // Parts of `applied`, for readers that take no lock.
    catalog: ArcSwap<Catalog>,
    is_alone: AtomicBool,
    position: AtomicU64,
    /// Moves before `catalog` does, as `position` moves after it.
    covering: AtomicU64,
    moved: watch::Sender<u64>,
    awaited: Awaited,
    /// Only in a second site.
    mirror: Option<Arc<Mirror>>,
    snapshots: Snapshots,
    snapshot_after_bytes: u64,
    backlog_bytes: AtomicU64,
    snapshot_due: Notify,
}

impl StateMachine {
    /// Verifies every file, and that the folder suits `setup`, before it changes any. The machine starts at the
    /// snapshot, if there is one.
    pub fn recover(folder: Folder, tuning: Tuning, setup: &Setup) -> Result<(Log, Self)> {
        let verified = VerifiedLog::read(folder.clone())?;
        let stored = verified.snapshot().map(|number| SnapshotFile { folder: folder.clone(), number }.read());
        let (mut image, current) = match stored.transpose()? {
            Some((image, bytes)) => (image.clone(), Some((image.meta, bytes))),
            None => (Image::default(), None),
        };
        let identity = Identity::for_start(verified.identity(), setup)?;
        let (recovered, first) = (verified.recovered(), image.position());
        let stages = identity.is_standby.then(|| Stages::recover(recovered, &mut image)).transpose()?;
        let backlog_bytes = recovered.entries.range(first..image.position()).map(|(_, entry)| weight_of(entry)).sum();
        let log = verified.start(identity, tuning)?;
        let mirror = stages.map(|stages| Arc::new(Mirror::new(folder.clone(), log.clone(), stages, first)));
        let is_alone = image.catalog.cluster().members().len() <= 1;
        let shared = Shared {
            identity,
            catalog: ArcSwap::new(image.catalog.clone()),
            is_alone: AtomicBool::new(is_alone),
            position: AtomicU64::new(image.position()),
            covering: AtomicU64::new(image.position()),
            moved: watch::Sender::new(image.position()),
            applied: Mutex::new(image),
            awaited: Awaited::default(),
            snapshots: Snapshots::new(folder, log.clone(), mirror.clone(), tuning.headroom_bytes, current),
            mirror,
            snapshot_after_bytes: tuning.snapshot_after_bytes,
            backlog_bytes: AtomicU64::new(backlog_bytes),
            snapshot_due: Notify::new(),
        };
        Ok((log, Self(Arc::new(shared))))
    }

    /// As it was at the start.
    pub fn identity(&self) -> Identity {
        self.0.identity
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.catalog.load_full()
    }

    #[inline]
    pub fn mirror(&self) -> Option<&Mirror> {
        self.0.mirror.as_deref()
    }

    /// A node is enrolled before Raft knows of it, so this turns false before any other can read or write.
    #[inline]
    pub fn is_alone(&self) -> bool {
        self.0.is_alone.load(Ordering::SeqCst)
    }

    /// How many entries the published catalog holds, at least.
    pub fn position(&self) -> u64 {
        self.0.position.load(Ordering::SeqCst)
    }

    /// How many it holds at most.
    pub fn covering_position(&self) -> u64 {
        self.0.covering.load(Ordering::SeqCst)
    }

    pub fn watch_position(&self) -> watch::Receiver<u64> {
        self.0.moved.subscribe()
    }

    pub fn membership(&self) -> Membership {
        self.0.applied.lock().meta.last_membership.clone()
    }

    pub fn awaited(&self) -> &Awaited {
        &self.0.awaited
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

    pub fn image(&self) -> Image {
        self.0.applied.lock().clone()
    }

    fn publish(&self, image: Image) {
        let (shared, position) = (&*self.0, image.position());
        let is_alone = image.catalog.cluster().members().len() <= 1;
        // Readers load this for every statement, so it is written only when it changes.
        if is_alone != self.is_alone() {
            shared.is_alone.store(is_alone, Ordering::SeqCst);
        }
        shared.covering.store(position, Ordering::SeqCst);
        shared.catalog.store(image.catalog.clone());
        let before = std::mem::replace(&mut *shared.applied.lock(), image);
        drop(before);
        shared.position.store(position, Ordering::SeqCst);
        shared.moved.send_if_modified(|moved| {
            *moved = position;
            shared.moved.receiver_count() > 0
        });
    }
}

fn weight_of(entry: &LogEntry) -> u64 {
    ENTRY_WEIGHT_BYTES
        + if let EntryPayload::Normal(proposal) = &entry.payload { proposal.entry.len() as u64 } else { 0 }
}

impl RaftStateMachine<TypeConfig> for StateMachine {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        let applied = &self.0.applied.lock().meta;
        Ok((applied.last_log_id, applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<TypeConfig>>> + Unpin + Send,
    {
        let mut image = self.image();
        let (mut answers, mut receipts) = (Vec::new(), Vec::new());
        let mut weight_bytes = 0;
        while let Some((entry, responder)) = entries.try_next().await? {
            let before = self.mirror().map(|mirror| (mirror, image.clone()));
            let outcome = image.apply(&entry).map_err(io::Error::other)?;
            if let Some((mirror, before)) = before {
                mirror.pass(before, &image);
            }
            weight_bytes += weight_of(&entry);
            if let EntryPayload::Normal(proposal) = &entry.payload {
                let own = proposal.origin.filter(|origin| origin.start == self.0.identity.start);
                receipts.extend(own.and_then(|origin| Some((origin.number, outcome.clone()?))));
            }
            answers.extend(responder.map(|responder| (responder, outcome)));
        }
        self.publish(image);
        answers.into_iter().for_each(|(responder, outcome)| responder.send(outcome));
        receipts.into_iter().for_each(|(number, outcome)| self.0.awaited.answer(number, outcome));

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

    async fn install_snapshot(&mut self, _: &SnapshotMeta, data: SnapshotData) -> io::Result<()> {
        let image = match data {
            SnapshotData::Stored(file) => blocking(move || file.read()).await.map_err(io::Error::other)?.0,
            SnapshotData::Received(image) => *image,
        };
        self.0.snapshots.install(image.clone()).await.map_err(io::Error::other)?;
        self.clear_backlog();
        let receipts = image.receipts.clone();
        if let Some(mirror) = self.mirror() {
            mirror.pass(self.image(), &image);
        }
        self.publish(image);
        // The snapshot may have skipped entries that this node proposed and still waits for.
        receipts.of(self.0.identity.start).for_each(|(number, outcome)| self.0.awaited.answer(number, outcome.clone()));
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
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        match self {
            Self::Saved(snapshot) => Ok(snapshot.clone()),
            Self::Unsaved(machine) => machine.save_snapshot().await.map_err(io::Error::other),
        }
    }
}
