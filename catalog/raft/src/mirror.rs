//! What a node of a second site serves: the catalog at an earlier place in the log, whose files its store has.
//!
//! The log is applied as on any learner, and on the way the last image before each change of files is set aside as a
//! *stage*. The layer above says when a stage is whole. Its position is stored before it is shown, so no restart goes
//! back. A start finds it again by replaying the log, or in a file of its own if the snapshot has overtaken it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use fulmar_state::{Catalog, NodeId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::folder::{Folder, damaged};
use crate::image::Image;
use crate::log::{Log, Recovered};
use crate::seam::host::blocking;
use crate::snapshot;
use crate::type_config::LogEntry;

pub const SERVED_NAME: &str = "served";
const DRAFT_NAME: &str = "served.draft";
/// Each may hold a flush's worth of rows. Beyond this, every other one is let go.
const MAX_STAGES: usize = 32;

/// Counts of entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub served: u64,
    /// Known to be committed, which a learner could otherwise learn only from a leader.
    pub committed: u64,
}

/// The catalog at one place in the log.
#[derive(Clone, Default)]
pub struct Stage(pub(crate) Image);

impl Stage {
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.0.catalog
    }

    pub fn position(&self) -> u64 {
        self.0.position()
    }

    pub fn encode(&self) -> Result<Bytes> {
        snapshot::encode(&self.0).map(Bytes::from)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        snapshot::decode(bytes, "another node's catalog".as_ref()).map(Self)
    }
}

#[derive(Default)]
pub struct Stages {
    pub served: Image,
    /// Oldest first.
    later: VecDeque<Image>,
}

impl Stages {
    /// Moves `image`, which is the snapshot's, on to the last entry that is known to be committed.
    pub fn recover(log: &Recovered, image: &mut Image) -> Result<Self> {
        let (Progress { served, committed }, path) = (log.control.progress, log.folder.path(SERVED_NAME));
        let mut stages = Self::default();
        if (1..image.position()).contains(&served) {
            stages.served = snapshot::decode(&log.folder.read(SERVED_NAME)?, &path)?;
        }
        loop {
            let position = image.position();
            if position == served {
                stages = Self { served: image.clone(), later: VecDeque::new() };
            }
            if position >= committed {
                return Ok(stages);
            }
            let broken = |how| damaged(&log.folder.path(""), how);
            let entry = log.entries.get(&position).ok_or_else(|| broken(format!("it lacks entry {position}")))?;
            let before = image.clone();
            image.apply(entry).map_err(broken)?;
            stages.pass(before, image);
        }
    }

    fn pass(&mut self, before: Image, after: &Image) {
        if before.catalog.files_epoch() == after.catalog.files_epoch() {
            return;
        }
        if self.later.len() == MAX_STAGES {
            self.later = std::mem::take(&mut self.later).into_iter().step_by(2).collect();
        }
        self.later.push_back(before);
    }
}

pub struct Mirror {
    folder: Folder,
    log: Log,
    stages: Mutex<Stages>,
    /// The served one's, for readers that take no lock.
    catalog: ArcSwap<Catalog>,
    position: watch::Sender<u64>,
    stored: tokio::sync::Mutex<Stored>,
    /// The latest time at which every commit was known to be served.
    current_at: Mutex<Option<Instant>>,
}

struct Stored {
    progress: Progress,
    /// The log cannot be replayed to an earlier position.
    snapshot: u64,
    /// Whether the served image is in its own file.
    is_apart: bool,
}

impl Mirror {
    pub fn new(folder: Folder, log: Log, stages: Stages, snapshot: u64) -> Self {
        let served = stages.served.position();
        let stored = Stored { progress: Progress::default(), snapshot, is_apart: served < snapshot };
        Self {
            folder,
            log,
            catalog: ArcSwap::new(stages.served.catalog.clone()),
            position: watch::Sender::new(served),
            stages: Mutex::new(stages),
            stored: tokio::sync::Mutex::new(stored),
            current_at: Mutex::new(None),
        }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    pub fn watch_position(&self) -> watch::Receiver<u64> {
        self.position.subscribe()
    }

    pub fn served(&self) -> Stage {
        Stage(self.stages.lock().served.clone())
    }

    /// To be called for each entry that is applied, and each snapshot that is installed.
    pub fn pass(&self, before: Image, after: &Image) {
        self.stages.lock().pass(before, after);
    }

    /// Those that could be served next, oldest first. The site keeps files only for its members, so one from before
    /// this node joined is not among them.
    pub fn stages(&self, latest: Image, node: NodeId) -> Vec<Stage> {
        let (stages, end) = (self.stages.lock(), latest.position());
        let earlier = stages.later.iter().filter(|image| image.position() < end).cloned();
        let is_open = |image: &Image| {
            image.position() > stages.served.position() && image.catalog.cluster().member(node).is_some()
        };
        earlier.chain([latest]).filter(is_open).map(Stage).collect()
    }

    /// Stores how far the log is committed, and serves `next` if there is one.
    pub async fn advance(&self, next: Option<Stage>, committed: u64) -> Result<()> {
        let mut stored = self.stored.lock().await;
        let next = next.map(|stage| stage.0).filter(|image| image.position() > *self.position.borrow());
        let served = next.as_ref().map_or_else(|| *self.position.borrow(), Image::position);
        let progress = Progress { served, committed: committed.max(stored.progress.committed) };
        if progress == stored.progress {
            return Ok(());
        }
        let is_apart = served < stored.snapshot;
        if let Some(image) = next.as_ref().filter(|_| is_apart) {
            self.set_apart(image.clone()).await?;
        }
        self.log.save_progress(progress).await?;
        stored.progress = progress;
        let Some(image) = next else { return Ok(()) };
        if std::mem::replace(&mut stored.is_apart, is_apart) && !is_apart {
            self.folder.discard(SERVED_NAME);
        }
        self.catalog.store(image.catalog.clone());
        let mut stages = self.stages.lock();
        stages.later.retain(|later| later.position() > served);
        stages.served = image;
        self.position.send_replace(served);
        Ok(())
    }

    /// To be called before recovery would start from a snapshot at this position.
    pub async fn make_way(&self, snapshot: u64) -> Result<()> {
        let (mut stored, served) = (self.stored.lock().await, self.served().0);
        if !stored.is_apart && (1..snapshot).contains(&served.position()) {
            self.set_apart(served).await?;
            stored.is_apart = true;
        }
        stored.snapshot = snapshot;
        Ok(())
    }

    async fn set_apart(&self, image: Image) -> Result<()> {
        let folder = self.folder.clone();
        blocking(move || {
            folder.create(DRAFT_NAME, &snapshot::encode(&image)?).inspect_err(|_| folder.discard(DRAFT_NAME))?;
            folder.rename(DRAFT_NAME, SERVED_NAME)?;
            folder.sync()
        })
        .await
    }

    /// Fails once the served position has not moved for `stall`.
    pub async fn reach(&self, position: u64, stall: Duration) -> Result<()> {
        let mut served = self.watch_position();
        while *served.borrow_and_update() < position {
            timeout(stall, served.changed()).await.map_err(|_| behind())?.map_err(Error::internal)?;
        }
        Ok(())
    }

    /// Zero asks for nothing here, since a second site could never meet it.
    pub fn is_current(&self, max_staleness: Duration) -> bool {
        max_staleness.is_zero() || self.current_at.lock().is_some_and(|at| at.elapsed() < max_staleness)
    }

    pub fn note_current(&self, at: Instant) {
        let mut current_at = self.current_at.lock();
        *current_at = current_at.max(Some(at));
    }
}

/// The version that `image` comes to with these entries, whether or not they are committed.
pub fn version_with(mut image: Image, entries: &[LogEntry]) -> u64 {
    for entry in entries {
        if entry.log_id.index == image.position() && image.apply(entry).is_err() {
            break;
        }
    }
    image.catalog.version()
}

fn behind() -> Error {
    Error::new(SqlState::CannotConnectNow, "this site has not yet copied the files of a version that is recent enough")
        .hint("fulmar.sites shows how far behind it is.")
}
