//! An open data folder.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use fulmar_raft::{Node, RealDisk};
use fulmar_state::{Entry, LeaseId, Outcome, TableId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::sync::RwLock;
use tokio::task::JoinSet;

use crate::compact::{self, Upkeep};
use crate::files::{Files, Store, StoredFile};
use crate::{Options, Transaction, View};

const LOG_FOLDER: &str = "log";
const FILES_FOLDER: &str = "files";

/// Clones share one database. Background work ends with the last of them.
#[derive(Clone)]
pub struct Database {
    pub(crate) shared: Arc<Shared>,
    background: Arc<Mutex<JoinSet<()>>>,
}

/// What transactions, writers and background tasks have in common.
pub(crate) struct Shared {
    pub options: Options,
    pub node: Node,
    pub files: Files,
    pub upkeep: Upkeep,
    pub next_oid: AtomicU32,
    pub next_ddl_stamp: AtomicU32,
    /// Commits of keyed rows share it. One that apply keeps sending back takes it alone, so that it cannot starve.
    /// Safety does not rest on it.
    pub key_gate: RwLock<()>,
    lease: LeaseId,
}

impl Database {
    /// Opens a data folder, creating it if need be. Returns once every acknowledged commit is visible.
    pub async fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir.as_ref(), Options::default()).await
    }

    pub async fn open_with(dir: &Path, options: Options) -> Result<Self> {
        // The log's lock stands for the whole folder, so nothing else is touched before it is taken.
        let node = Node::open(dir.join(LOG_FOLDER), Arc::new(RealDisk)).await?;
        let (store, lease) = match take_over(&node, &dir.join(FILES_FOLDER), &options).await {
            Ok(taken) => taken,
            Err(error) => return node.shutdown().await.and(Err(error)),
        };
        let shared = Arc::new(Shared {
            files: Files::new(store, lease, options.cache_bytes, &node.catalog()),
            upkeep: Upkeep::default(),
            next_oid: AtomicU32::new(node.catalog().next_oid()),
            next_ddl_stamp: AtomicU32::new(0),
            key_gate: RwLock::new(()),
            options,
            node,
            lease,
        });
        Ok(Self { background: Arc::new(Mutex::new(compact::start(&shared))), shared })
    }

    /// The latest committed version.
    pub fn view(&self) -> View {
        self.shared.view()
    }

    /// Why nothing can commit any more, once the log has failed or been shut down. Reads go on.
    pub fn failure(&self) -> Option<Error> {
        self.shared.node.failure()
    }

    pub fn begin(&self) -> Transaction {
        Transaction::new(self.shared.clone())
    }

    /// Flushes the tables, verifies their files, merges the small and overlapping ones, and shortens the log.
    pub async fn vacuum(&self, tables: &[TableId]) -> Result<()> {
        for &table in tables {
            compact::vacuum(&self.shared, table).await?;
        }
        self.shared.node.snapshot().await?;
        self.shared.collect().await
    }

    /// Stops background work, seals the log and frees the folder for another server. Later commits fail.
    pub async fn shutdown(&self) -> Result<()> {
        let mut background = std::mem::take(&mut *self.background.lock());
        if background.is_empty() {
            return Ok(());
        }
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
        if new.is_empty() {
            return self.node.propose(entry).await;
        }
        let (shared, new) = (self.clone(), new.to_vec());
        // A task of its own learns the outcome even if the caller is cancelled.
        let settle = tokio::spawn(async move {
            let set_in_doubt = |doubt| new.iter().for_each(|file| file.open.in_doubt.store(doubt, SeqCst));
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
async fn take_over(node: &Node, folder: &Path, options: &Options) -> Result<(Store, LeaseId)> {
    let (catalog, store) = (node.catalog(), Store::open(folder, options.reserved_bytes)?);
    let mut orphans = store.list()?;
    // Without this, a lost or swapped log would make every file look like an orphan.
    if let Some(&stranger) = orphans.iter().find(|id| !catalog.has_granted(id.lease)) {
        let message = format!("file \"{}\" is newer than the log", store.path(stranger).display());
        return Err(Error::new(SqlState::DataCorrupted, message).detail("The log is missing or is another database's."));
    }
    for lease in catalog.leases() {
        node.propose(Entry::EndLease(lease)).await?;
    }
    for file in node.catalog().states().flat_map(|state| state.files.iter()) {
        orphans.remove(&file.id);
    }
    for orphan in orphans {
        store.delete(orphan).await?;
    }
    match node.propose(Entry::BeginLease).await? {
        Outcome::Lease(lease) => Ok((store, lease)),
        other => Err(Error::internal(format!("a request for a lease was answered with {other:?}"))),
    }
}
