//! An open data folder.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use fulmar_raft::{Allegiance, Clock, Disk, Node, RealDisk, Salvaged, SystemClock};
use fulmar_state::{Entry, LeaseId, Outcome};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::compact::{self, Upkeep};
use crate::courier::Courier;
use crate::data_server::refuse_data_servers;
use crate::delegate::Agency;
use crate::files::{Cache, CacheStatus, Files, Proposed, Store, StoredFile};
use crate::lease::take_over;
use crate::lock::{self, Locks};
use crate::serving::Serving;
use crate::site::{self, Copies, Membership, setup_for};
use crate::transaction::{Oids, Stamps};
use crate::{Depot, Fleet, Options, Transaction, View};

pub(crate) const LOG_FOLDER: &str = "log";
/// How long a node of a cluster that stops tries to hand back its lease.
const LEAVE_WITHIN: Duration = Duration::from_secs(2);

/// Clones share one database. Background work ends with the last of them.
#[derive(Clone)]
pub struct Database {
    pub(crate) shared: Arc<Shared>,
    /// None on a single server.
    pub(crate) courier: Option<Courier>,
    /// Taken by the first shutdown.
    background: Arc<Mutex<Option<JoinSet<()>>>>,
}

/// What transactions, writers and background tasks have in common.
pub(crate) struct Shared {
    pub options: Options,
    pub clock: Arc<dyn Clock>,
    pub node: Node,
    pub files: Arc<Files>,
    pub depot: Depot,
    pub fleet: Fleet,
    pub agency: Agency,
    pub upkeep: Upkeep,
    pub serving: Serving,
    pub copies: Copies,
    pub oids: Oids,
    pub next_ddl_stamp: AtomicU32,
    pub locks: Locks,
    pub stamps: Stamps,
}

impl Database {
    /// Opens a data folder, creating it if need be. Returns once every acknowledged commit is visible, and serving
    /// tables are in memory.
    pub async fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir.as_ref(), Options::default()).await
    }

    pub async fn open_with(dir: &Path, options: Options) -> Result<Self> {
        Self::open_on(dir, Arc::new(RealDisk), Arc::new(SystemClock), options).await
    }

    /// Every file goes through `disk`, and every decision by time through `clock`.
    pub async fn open_on(dir: &Path, disk: Arc<dyn Disk>, clock: Arc<dyn Clock>, options: Options) -> Result<Self> {
        refuse_data_servers(dir, &disk)?;
        // The log's lock stands for the whole folder, so nothing is written before it is taken.
        let store = Store::open(disk.clone(), dir, &options.store, options.reserved_bytes);
        let log = Allegiance::read(&dir.join(LOG_FOLDER), disk.clone());
        let (known, may_end) = (log.map(|log| log.cluster), log.is_none_or(|log| log.can_be_promoted));
        let setup = setup_for(Membership { dir, state: LOG_FOLDER, known, may_end }, &disk, &store, &options).await?;
        let is_owned = setup.store_owner.is_some();
        let node = Node::open_in(&dir.join(LOG_FOLDER), disk, options.log, setup).await?;
        // A leader keeps the locks, which this one cannot until it has listed the store and opened its cache.
        node.retire().await;
        let started = async {
            let lease = if node.is_standby() { LeaseId::default() } else { take_over(&node, &store, is_owned).await? };
            Ok((lease, Oids::open(&node).await?, Cache::open(dir, node.cluster_id(), &options).await?))
        };
        let (lease, oids, cache) = match started.await {
            Ok(started) => started,
            Err(error) => return node.shutdown().await.and(Err(error)),
        };
        let files = Arc::new(Files::new(store, lease, cache, &node.catalog(), &options));
        let shared = Arc::new_cyclic(|weak| Shared {
            depot: Depot::open(node.messenger(), dir, files.clone()),
            fleet: Fleet::of(node.messenger(), weak),
            files,
            agency: Agency::default(),
            upkeep: Upkeep::default(),
            serving: Serving::default(),
            copies: Copies::default(),
            oids,
            next_ddl_stamp: AtomicU32::new(0),
            locks: Locks::new(&node, options.log.timing.patience),
            stamps: Stamps::default(),
            options,
            clock,
            node,
        });
        let mut background = compact::start(&shared);
        if shared.node.is_standby() {
            if let Err(error) = site::follow(&shared, &mut background).await {
                background.shutdown().await;
                return shared.node.shutdown().await.and(Err(error));
            }
        } else if shared.node.has_peering() {
            background.spawn(lock::follow_leader(shared.clone()));
        }
        if let Err(error) = shared.warm(|_| true).await {
            tracing::error!("could not load all the files of serving tables: {error}");
        }
        Ok(Self { background: Arc::new(Mutex::new(Some(background))), courier: Courier::of(&shared), shared })
    }

    /// The latest committed version.
    pub fn view(&self) -> View {
        self.shared.view()
    }

    /// Whether a view taken next has every commit that is older than `max_staleness`, with no need to ask.
    pub fn is_current(&self, max_staleness: Duration) -> bool {
        self.shared.node.is_current(max_staleness)
    }

    /// Makes that so. 57P03 without a majority.
    pub async fn catch_up(&self, max_staleness: Duration) -> Result<()> {
        self.shared.node.catch_up(max_staleness).await
    }

    /// Whether a majority has been in touch lately.
    pub fn can_serve(&self) -> bool {
        self.shared.node.can_serve()
    }

    pub fn node(&self) -> &Node {
        &self.shared.node
    }

    pub fn depot(&self) -> Depot {
        self.shared.depot.clone()
    }

    pub fn fleet(&self) -> Fleet {
        self.shared.fleet.clone()
    }

    /// The time that a commit would be given now, as a `timestamptz`.
    pub fn now(&self) -> i64 {
        self.shared.clock.now()
    }

    /// Waits for the commits that were given this time or an earlier one. It then names one version for good.
    pub async fn settled_until(&self, time: i64) -> Result<()> {
        self.shared.stamps.settle(&self.shared.node, time).await
    }

    /// Why nothing can commit any more, once the log has failed or been shut down. Reads go on.
    pub fn failure(&self) -> Option<Error> {
        self.shared.node.failure()
    }

    /// This node's, one for each tier.
    pub fn caches(&self) -> Vec<CacheStatus> {
        self.shared.files.cache.status()
    }

    pub fn begin(&self) -> Transaction {
        Transaction::new(self.shared.clone())
    }

    pub(crate) async fn stop_background(&self) {
        let Some(mut tasks) = self.background.lock().as_mut().map(std::mem::take) else { return };
        tasks.shutdown().await;
    }

    /// Stops background work, seals the log and frees the folder for another server. Later commits fail.
    pub async fn shutdown(&self) -> Result<()> {
        let Some(mut background) = self.background.lock().take() else { return Ok(()) };
        let shared = &self.shared;
        // First, since a leader whose tasks have stopped keeps no locks for the other roots.
        shared.node.retire().await;
        background.shutdown().await;
        let leave = async {
            let ended = shared.node.propose(Entry::EndLease(shared.files.lease())).await;
            ended.and(shared.collect().await)
        };
        let left = if shared.node.is_standby() {
            Ok(())
        } else if shared.node.is_alone() {
            leave.await
        } else {
            // The others may be stopping too. What is left undone here, the leader and the housekeeper do later.
            timeout(LEAVE_WITHIN, leave).await.ok();
            Ok(())
        };
        shared.files.cache.close().await;
        shared.node.shutdown().await.and(left)
    }
}

impl Shared {
    pub fn view(&self) -> View {
        let (catalog, layouts) = self.files.pin(|| self.node.catalog());
        View::new(catalog, layouts)
    }

    /// Proposes an entry that names `new` files. They stay for as long as its outcome is unknown.
    pub async fn propose(self: &Arc<Self>, entry: Entry, new: &[StoredFile]) -> Result<Outcome> {
        #[cfg(test)]
        let entry = crate::tests::simulation::plant::tamper(entry, &self.node.catalog());
        if new.is_empty() {
            return self.node.propose(entry).await;
        }
        let tables: BTreeSet<_> = new.iter().map(|file| file.open.table.id).collect();
        let (shared, new) = (self.clone(), Proposed::new(&self.files, new));
        // A task of its own learns the outcome even if the caller is cancelled.
        let settle = tokio::spawn(async move {
            let outcome = shared.node.propose(entry).await;
            // Builds the new layouts now, and not in the next query. What fails here, the background does again.
            shared.warm(|table| tables.contains(&table)).await.ok();
            let is_unknown = |error: &Error| {
                error.state() == SqlState::TransactionResolutionUnknown || shared.node.failure().is_some()
            };
            if !outcome.as_ref().is_err_and(is_unknown) {
                new.settle();
            }
            outcome
        });
        settle.await.map_err(Error::internal)?
    }
}

/// Makes a stopped member of a cluster its only node. Blocks.
pub fn salvage(dir: &Path) -> Result<Salvaged> {
    let disk: Arc<dyn Disk> = Arc::new(RealDisk);
    refuse_data_servers(dir, &disk).map_err(|error| error.hint("Salvage a node that has the meta role."))?;
    fulmar_raft::salvage(&dir.join(LOG_FOLDER), disk)
}

/// For another node that asks something of this one.
pub(crate) fn stopped() -> Error {
    Error::new(SqlState::ConnectionFailure, "the node is shutting down")
}
