//! Where Artus files are kept: a folder or an object store, which the nodes of a cluster share.
//!
//! A file is written once, under a name that is never used again. One that a crash cuts short harms nothing: no entry
//! names a file before it is durable, so it is deleted with the other orphans.
//!
//! | module | job |
//! | --- | --- |
//! | `location`, `s3` | what `--store` and the `AWS_*` variables name |
//! | `folder`, `objects` | the two kinds of store |
//! | `retry` | how long a request to an object store is waited for, and how often it is repeated |
//! | `multipart` | uploads in parts |
//! | `ranges` | which reads become one request |
//! | `marker` | which cluster a store belongs to |
//! | `copies` | what is different in a second site's store |
//! | `relocate` | moving a stopped server's files to another store |
//! | `scratch` | temporary files, which are always local |

mod copies;
mod folder;
mod location;
mod marker;
mod multipart;
mod objects;
mod ranges;
mod relocate;
mod retry;
mod s3;
mod scratch;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use fulmar_raft::Disk;
use fulmar_state::{FileId, LeaseId};
use fulmar_types::{Error, Result, SqlState};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

pub(crate) use self::copies::Heir;
use self::folder::Folder;
pub use self::location::StoreLocation;
use self::objects::Objects;
#[cfg(test)]
pub(crate) use self::relocate::move_store_on;
pub use self::relocate::{MoveReport, move_store};
pub use self::scratch::Scratch;

/// The default store, within the data folder.
const FILES_FOLDER: &str = "files";
/// How many files a merge or lookup opens at once on a remote store.
pub(crate) const FILES_AT_ONCE: usize = 16;
const EXTENSION: &str = ".artus";

pub(crate) struct Store {
    kind: Kind,
    /// The data folder.
    local: Folder,
    explain_missing: OnceLock<ExplainMissing>,
    /// Whether the store can be moved while this node runs, from another node's folder.
    is_shared: AtomicBool,
    /// When the last write failed, unless the store has answered since.
    failed_at: Mutex<Option<Instant>>,
}

/// Turns the error for a file that is not there into one that says why.
type ExplainMissing = Box<dyn Fn(FileId, Error) -> BoxFuture<'static, Error> + Send + Sync>;

enum Kind {
    Folder(Folder),
    Objects(Objects),
}

impl Store {
    /// Touches nothing. `reserved_bytes` is the free space that files leave on a disk.
    pub fn open(disk: Arc<dyn Disk>, data_dir: &Path, location: &StoreLocation, reserved_bytes: u64) -> Self {
        let folder = |path: &Path| Folder::new(disk.clone(), path, reserved_bytes);
        let kind = match location {
            StoreLocation::Default => Kind::Folder(folder(&data_dir.join(FILES_FOLDER))),
            StoreLocation::Folder(path) => Kind::Folder(folder(path)),
            StoreLocation::Objects(objects) => Kind::Objects(objects.clone()),
        };
        Self {
            kind,
            local: folder(data_dir),
            explain_missing: OnceLock::new(),
            is_shared: AtomicBool::new(false),
            failed_at: Mutex::new(None),
        }
    }

    pub fn share(&self) {
        self.is_shared.store(true, Relaxed);
    }

    /// Only the first call counts.
    pub fn explain_missing_by(&self, explain: ExplainMissing) {
        self.explain_missing.get_or_init(|| explain);
    }

    async fn explained<T>(&self, id: FileId, read: Result<T>) -> Result<T> {
        match (read, self.explain_missing.get()) {
            (Err(error), Some(explain)) if error.state() == SqlState::UndefinedFile => Err(explain(id, error).await),
            (read, _) => read,
        }
    }

    /// Creates a folder if need be. A bucket must exist.
    pub fn prepare(&self) -> Result<()> {
        match &self.kind {
            Kind::Folder(folder) => folder.create(),
            Kind::Objects(_) => Ok(()),
        }
    }

    /// Whether a read costs a round trip, and so is worth making early or together with others.
    pub fn is_remote(&self) -> bool {
        matches!(self.kind, Kind::Objects(_))
    }

    /// Runs work that reads the store: several at once if reads wait for round trips, and otherwise one by one.
    pub async fn overlap<T>(&self, work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
        stream::iter(work).buffered(if self.is_remote() { FILES_AT_ONCE } else { 1 }).try_collect().await
    }

    /// Refuses with 53100 unless `bytes` fit beside the space that is reserved for the log.
    pub fn require_space(&self, bytes: u64) -> Result<()> {
        match &self.kind {
            Kind::Folder(folder) => folder.require_space(bytes),
            Kind::Objects(_) => Ok(()),
        }
    }

    /// Its path or URL.
    pub fn name(&self) -> String {
        match &self.kind {
            Kind::Folder(folder) => folder.path.display().to_string(),
            Kind::Objects(objects) => objects.url.to_string(),
        }
    }

    /// The file's path or URL.
    pub fn path(&self, id: FileId) -> PathBuf {
        self.path_of(&name_of(id))
    }

    fn path_of(&self, name: &str) -> PathBuf {
        Path::new(&self.name()).join(name)
    }

    pub async fn list(&self) -> Result<BTreeSet<FileId>> {
        let names = match &self.kind {
            Kind::Folder(folder) => folder.list().await?,
            Kind::Objects(objects) => objects.list().await?,
        };
        Ok(names.iter().filter_map(|name| id_of(name)).collect())
    }

    /// Returns once the file and its name would survive a power cut. After an error it may exist, or may yet.
    pub async fn put(&self, id: FileId, bytes: Bytes) -> Result<()> {
        let mut written = match &self.kind {
            Kind::Folder(folder) => folder.put(&name_of(id), bytes).await,
            Kind::Objects(objects) => objects.put(&name_of(id), bytes).await,
        };
        if written.is_ok() && self.is_shared.load(Relaxed) {
            // A move copies what it finds after it has marked the store, so a file that passes this is not left behind.
            written = self.owner().await.map(drop);
        }
        *self.failed_at.lock() = written.is_err().then(Instant::now);
        written
    }

    /// Whether a write has failed, and the store has not answered since. Asks it again at most once a `pause`.
    pub async fn is_failing(&self, pause: Duration) -> bool {
        let Some(failed_at) = *self.failed_at.lock() else { return false };
        if failed_at.elapsed() < pause {
            return true;
        }
        let is_failing = !matches!(timeout(pause / 2, self.owner()).await, Ok(Ok(_)));
        *self.failed_at.lock() = is_failing.then(Instant::now);
        is_failing
    }

    /// Gives fewer bytes where the file ends before the range does.
    pub async fn get(&self, id: FileId, range: Range<u64>) -> Result<Bytes> {
        let read = match &self.kind {
            Kind::Folder(folder) => folder.get(&name_of(id), range).await,
            Kind::Objects(objects) => objects.get(&name_of(id), Some(range)).await,
        };
        self.explained(id, read).await
    }

    pub async fn get_whole(&self, id: FileId) -> Result<Bytes> {
        self.explained(id, self.get_named(&name_of(id)).await).await
    }

    async fn get_named(&self, name: &str) -> Result<Bytes> {
        match &self.kind {
            Kind::Folder(folder) => folder.get(name, 0..u64::MAX).await,
            Kind::Objects(objects) => objects.get(name, None).await,
        }
    }

    /// As [`Self::get`] of each range, in as few round trips as pay. No result keeps another's memory alive.
    pub async fn get_ranges(&self, id: FileId, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let name = &name_of(id);
        let read = match &self.kind {
            Kind::Folder(folder) => folder.get_ranges(name, ranges.into()).await,
            Kind::Objects(objects) => {
                let get = |span, wanted: Vec<_>| async move { objects.get_within(name, Some(span), &wanted).await };
                ranges::read_merged(ranges, get).await
            }
        };
        self.explained(id, read).await
    }

    /// Need not be durable: a file that comes back is an orphan.
    pub async fn delete(&self, id: FileId) -> Result<()> {
        match &self.kind {
            Kind::Folder(folder) => folder.delete(&name_of(id)).await,
            Kind::Objects(objects) => objects.delete(&name_of(id)).await,
        }
    }

    /// The file's present size.
    pub async fn size(&self, id: FileId) -> Result<u64> {
        let size = match &self.kind {
            Kind::Folder(folder) => folder.size(&name_of(id)).await,
            Kind::Objects(objects) => objects.size(&name_of(id)).await,
        };
        self.explained(id, size).await
    }
}

fn name_of(id: FileId) -> String {
    format!("{id}{EXTENSION}")
}

fn id_of(name: &str) -> Option<FileId> {
    let (lease, number) = name.strip_suffix(EXTENSION)?.split_once('-')?;
    let id = FileId { lease: LeaseId(lease.parse().ok()?), number: number.parse().ok()? };
    (name_of(id) == name).then_some(id)
}
