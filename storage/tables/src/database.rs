//! An open data folder.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use fulmar_raft::{Clock, Disk, Node, RealDisk, SystemClock};
use fulmar_state::{Entry, LeaseId, Outcome};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::sync::RwLock;
use tokio::task::JoinSet;

use crate::compact::{self, Upkeep};
use crate::files::{Files, Store, StoredFile};
use crate::lock::Locks;
use crate::transaction::Stamps;
use crate::{Options, Transaction, View};

pub(crate) const LOG_FOLDER: &str = "log";
pub(crate) const FILES_FOLDER: &str = "files";

/// Clones share one database. Background work ends with the last of them.
#[derive(Clone)]
pub struct Database {
    pub(crate) shared: Arc<Shared>,
    /// Taken by the first shutdown.
    background: Arc<Mutex<Option<JoinSet<()>>>>,
}

/// What transactions, writers and background tasks have in common.
pub(crate) struct Shared {
    pub options: Options,
    pub clock: Arc<dyn Clock>,
    pub node: Node,
    pub files: Files,
    pub upkeep: Upkeep,
    pub next_oid: AtomicU32,
    pub next_ddl_stamp: AtomicU32,
    /// Commits of keyed rows share it. One that apply keeps sending back takes it alone, so that it cannot starve.
    /// Safety does not rest on it.
    pub key_gate: RwLock<()>,
    pub locks: Arc<Locks>,
    pub stamps: Stamps,
    lease: LeaseId,
}

impl Database {
    /// Opens a data folder, creating it if need be. Returns once every acknowledged commit is visible.
    pub async fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir.as_ref(), Options::default()).await
    }

    pub async fn open_with(dir: &Path, options: Options) -> Result<Self> {
        Self::open_on(dir, Arc::new(RealDisk), Arc::new(SystemClock), options).await
    }

    /// Every file goes through `disk`, and every decision by time through `clock`.
    pub async fn open_on(dir: &Path, disk: Arc<dyn Disk>, clock: Arc<dyn Clock>, options: Options) -> Result<Self> {
        // The log's lock stands for the whole folder, so nothing else is touched before it is taken.
        let node = Node::open_with(&dir.join(LOG_FOLDER), disk.clone(), options.log).await?;
        let store = Store::new(disk, &dir.join(FILES_FOLDER), options.reserved_bytes);
        let lease = match take_over(&node, &store).await {
            Ok(lease) => lease,
            Err(error) => return node.shutdown().await.and(Err(error)),
        };
        let shared = Arc::new(Shared {
            files: Files::new(store, lease, options.cache_bytes, &node.catalog()),
            upkeep: Upkeep::default(),
            next_oid: AtomicU32::new(node.catalog().next_oid()),
            next_ddl_stamp: AtomicU32::new(0),
            key_gate: RwLock::new(()),
            locks: Arc::default(),
            stamps: Stamps::default(),
            options,
            clock,
            node,
            lease,
        });
        Ok(Self { background: Arc::new(Mutex::new(Some(compact::start(&shared)))), shared })
    }

    /// The latest committed version.
    pub fn view(&self) -> View {
        self.shared.view()
    }

    /// The time that a commit would be given now, as a `timestamptz`.
    pub fn now(&self) -> i64 {
        self.shared.clock.now()
    }

    /// Waits for the commits that were given this time or an earlier one. It then names one version for good.
    pub async fn settled_until(&self, time: i64) {
        self.shared.stamps.settled_until(time).await;
    }

    /// Why nothing can commit any more, once the log has failed or been shut down. Reads go on.
    pub fn failure(&self) -> Option<Error> {
        self.shared.node.failure()
    }

    pub fn begin(&self) -> Transaction {
        Transaction::new(self.shared.clone(), self.shared.locks.clone())
    }

    /// Stops background work, seals the log and frees the folder for another server. Later commits fail.
    pub async fn shutdown(&self) -> Result<()> {
        let Some(mut background) = self.background.lock().take() else { return Ok(()) };
        background.shutdown().await;
        let shared = &self.shared;
        let ended = shared.node.propose(Entry::EndLease(shared.lease)).await;
        let collected = shared.collect().await;
        shared.node.shutdown().await?;
        ended.and(collected)
    }
}

impl Shared {
    pub fn view(&self) -> View {
        let (catalog, layouts) = self.files.pin(|| self.node.catalog());
        View::new(catalog, layouts)
    }

    /// Proposes an entry that names `new` files. If the log fails before its outcome is known, they stay until the
    /// next start has ended their lease.
    pub async fn propose(self: &Arc<Self>, entry: Entry, new: &[StoredFile]) -> Result<Outcome> {
        #[cfg(test)]
        let entry = crate::tests::simulation::plant::tamper(entry, &self.node.catalog());
        if new.is_empty() {
            return self.node.propose(entry).await;
        }
        let (shared, new) = (self.clone(), new.to_vec());
        // A task of its own learns the outcome even if the caller is cancelled.
        let settle = tokio::spawn(async move {
            let set_in_doubt = |doubt| new.iter().for_each(|file| file.open.set_in_doubt(doubt));
            set_in_doubt(true);
            let outcome = shared.node.propose(entry).await;
            // Builds the new layouts now, and not in the next query.
            shared.view();
            set_in_doubt(outcome.is_err() && shared.node.failure().is_some());
            outcome
        });
        settle.await.map_err(Error::internal)?
    }

    pub async fn collect(&self) -> Result<()> {
        self.files.collect(|| self.node.catalog()).await
    }
}

/// Ends the leases of earlier servers, deletes the files that they left unnamed, and begins our own lease.
async fn take_over(node: &Node, store: &Store) -> Result<LeaseId> {
    store.create_folder()?;
    let (catalog, mut orphans) = (node.catalog(), store.list()?);
    // Without this, a lost or swapped log would make every file look like an orphan.
    if let Some(&stranger) = orphans.iter().find(|id| !catalog.has_granted(id.lease)) {
        return Err(newer_than_log(&store.path(stranger)));
    }
    for lease in catalog.leases() {
        node.propose(Entry::EndLease(lease)).await?;
    }
    for file in node.catalog().named_files() {
        orphans.remove(&file.id);
    }
    for orphan in orphans {
        store.delete(orphan).await?;
    }
    match node.propose(Entry::BeginLease).await? {
        Outcome::Lease(lease) => Ok(lease),
        other => Err(Error::internal(format!("a request for a lease was answered with {other:?}"))),
    }
}

pub(crate) fn newer_than_log(file: &Path) -> Error {
    Error::new(SqlState::DataCorrupted, format!("file \"{}\" is newer than the log", file.display()))
        .detail("The log is missing or is another database's.")
}
