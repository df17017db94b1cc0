//! What all of a server's sessions share.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::SystemTime;

use fulmar_exec::Executor;
use fulmar_functions::Identity;
use fulmar_raft::Node;
use fulmar_state::Catalog;
use fulmar_system::RowCache;
use fulmar_tables::{Attached, Database, Options};
use fulmar_types::{Error, Result, SqlState, datetime};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::backend::{AdvisoryLocks, Backend};
use crate::plan_cache::PlanCache;
use crate::sequences::{Blocks, Counters};
use crate::settings::{Authority, Settings};
use crate::sweeper::Sweeper;
use crate::workers::Workers;
use crate::{Session, Severity};

pub const MAX_SESSIONS: usize = 10_000;
/// Nodes number their sessions and transactions apart, so that one node does not take another's for its own.
const NODE_SLOTS: u32 = 128;
const PIDS_OF_NODE: i32 = 10_000_000;

pub struct Engine {
    pub(crate) database: Database,
    pub(crate) executor: Executor,
    pub(crate) plans: PlanCache,
    pub(crate) system_rows: RowCache<Attached>,
    pub(crate) counters: Arc<Counters>,
    /// In place of `counters`, if there may be other roots.
    pub(crate) blocks: Option<Arc<Blocks>>,
    pub(crate) workers: Workers,
    pub(crate) sweeper: Sweeper,
    pub(crate) advisory_locks: AdvisoryLocks,
    pub(crate) folder: Arc<Path>,
    started_at: i64,
    node_slot: i32,
    last_transaction: AtomicI64,
    sessions: Mutex<Sessions>,
    session_ended: Notify,
}

#[derive(Default)]
struct Sessions {
    by_pid: HashMap<i32, Arc<Backend>>,
    last_pid: i32,
    closed: bool,
}

/// What a client asks for when it connects.
#[derive(Default)]
pub struct Login {
    pub user: String,
    pub database: String,
    /// Applied in order.
    pub settings: Vec<(String, String)>,
    /// The length of the key that a cancel request must present.
    pub secret_bytes: usize,
    pub client: Option<SocketAddr>,
    pub server: Option<SocketAddr>,
    /// Whether the server has a certificate.
    pub offers_tls: bool,
    /// The version of TLS and the cipher suite, if this connection has them.
    pub encryption: Option<(&'static str, String)>,
}

impl Engine {
    /// Recovers the folder. Slow work will run on the calling runtime, whose threads need [`crate::STACK_BYTES`].
    pub async fn open(folder: &Path, options: Options) -> Result<Arc<Self>> {
        let Options { query_memory_bytes, heavy_queries, .. } = options;
        let (database, workers) = (Database::open_with(folder, options).await?, Workers::on_current_runtime());
        let executor = Executor::new(query_memory_bytes, heavy_queries, database.depot(), Some(database.fleet()))?;
        let ordinal = database.node().catalog().cluster().member(database.node().id()).map(|member| member.ordinal);
        Ok(Arc::new(Self {
            blocks: database.node().has_peering().then(|| Blocks::new(database.clone(), workers.clone())),
            sweeper: Sweeper::start(database.clone(), &workers),
            database,
            executor,
            plans: PlanCache::default(),
            system_rows: RowCache::default(),
            counters: Arc::default(),
            workers,
            advisory_locks: AdvisoryLocks::default(),
            folder: folder.into(),
            started_at: now(),
            node_slot: (ordinal.unwrap_or(0) % NODE_SLOTS) as i32,
            last_transaction: AtomicI64::new(0),
            sessions: Mutex::default(),
            session_ended: Notify::new(),
        }))
    }

    pub fn connect(self: &Arc<Self>, login: &Login) -> Result<Session> {
        self.check_is_root()?;
        let catalog = self.database.view().shared_catalog();
        let (user, database) = self.admit(&catalog, login)?;
        let (mut values, warnings) =
            Authority { catalog: &catalog, login: user, database }.initial_values(&login.settings)?;
        values.record("port", login.server.map_or(0, |server| server.port()).to_string());
        values.record("ssl", if login.offers_tls { "on" } else { "off" });
        let (settings, secret) = (Settings::new(values), rand::random_iter().take(login.secret_bytes).collect());
        let backend = self.register(&catalog, |pid| {
            let identity =
                Identity { pid, client: login.client, server: login.server, server_started_at: self.started_at };
            let mut backend = Backend::new(self, identity, database, secret, user, settings.initial().clone());
            backend.encryption.clone_from(&login.encryption);
            backend
        })?;
        let mut session = Session::new(self.clone(), backend, settings);
        warnings.into_iter().for_each(|warning| session.notify(Severity::Warning, warning));
        Ok(session)
    }

    /// The SQLSTATE is the one that sends a client with several hosts on to the next.
    fn check_is_root(&self) -> Result<()> {
        let (id, roles) = (self.node().id(), self.node().roles());
        if roles.root {
            return Ok(());
        }
        Err(Error::new(SqlState::CannotConnectNow, format!("node {} takes no clients without the root role", id.0))
            .detail(format!("Its roles are \"{roles}\"."))
            .hint("Connect to a root, which fulmar.nodes lists."))
    }

    /// By the clock, so that the numbers go on rising after a restart.
    pub(crate) fn new_transaction_id(&self) -> i64 {
        let time = now();
        let next = |last: i64| time.max(last + 1);
        let last = self.last_transaction.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| Some(next(last)));
        next(last.unwrap_or_default()) * i64::from(NODE_SLOTS) + i64::from(self.node_slot)
    }

    fn register(&self, catalog: &Catalog, make: impl FnOnce(i32) -> Backend) -> Result<Arc<Backend>> {
        let mut sessions = self.sessions.lock();
        if sessions.closed {
            return Err(Error::new(SqlState::CannotConnectNow, "the database system is shutting down"));
        }
        if sessions.by_pid.len() >= MAX_SESSIONS {
            return Err(Error::new(SqlState::TooManyConnections, "sorry, too many clients already"));
        }
        let pid = loop {
            sessions.last_pid = sessions.last_pid % PIDS_OF_NODE + 1;
            let pid = self.node_slot * PIDS_OF_NODE + sessions.last_pid;
            if !sessions.by_pid.contains_key(&pid) {
                break pid;
            }
        };
        let backend = Arc::new(make(pid));
        crate::sign_in::check_connection_limits(catalog, &backend, sessions.by_pid.values())?;
        sessions.by_pid.insert(pid, backend.clone());
        Ok(backend)
    }

    pub(crate) fn backend(&self, pid: i32) -> Option<Arc<Backend>> {
        self.sessions.lock().by_pid.get(&pid).cloned()
    }

    /// Those of this node, in no order.
    pub(crate) fn backends(&self) -> Vec<Arc<Backend>> {
        self.sessions.lock().by_pid.values().cloned().collect()
    }

    pub(crate) fn unregister(&self, pid: i32) {
        self.sessions.lock().by_pid.remove(&pid);
        self.session_ended.notify_one();
    }

    /// Stops the statement that a session is running, if the key is that session's.
    pub fn cancel(&self, pid: i32, secret: &[u8]) {
        let Some(backend) = self.backend(pid) else { return };
        // Looks at every byte, so that timing tells nothing of the key.
        let difference = backend.secret.iter().zip(secret).fold(0, |difference, (a, b)| difference | (a ^ b));
        if difference == 0 && backend.secret.len() == secret.len() {
            backend.signal.cancel();
        }
    }

    /// Refuses new sessions, interrupts the others with 57P01 and waits until they have been dropped.
    pub async fn end_sessions(&self) {
        {
            let mut sessions = self.sessions.lock();
            sessions.closed = true;
            sessions.by_pid.values().for_each(|backend| backend.signal.terminate());
        }
        while !self.sessions.lock().by_pid.is_empty() {
            self.session_ended.notified().await;
        }
    }

    pub fn node(&self) -> &Node {
        self.database.node()
    }

    /// Whether the log is sound, and a majority has been in touch lately.
    pub fn can_serve(&self) -> bool {
        !self.log_has_failed() && self.database.can_serve()
    }

    /// If so, nothing can commit until a restart.
    pub fn log_has_failed(&self) -> bool {
        self.database.failure().is_some()
    }

    /// Records exactly where each sequence stands, and seals the log.
    pub async fn shutdown(&self) -> Result<()> {
        if let Some(blocks) = &self.blocks {
            blocks.give_back_all().await;
        }
        let mut storage = self.database.begin();
        storage.add_marks(self.counters.exact_marks(self.database.view().catalog()));
        let marked = if self.log_has_failed() { Ok(()) } else { storage.commit().await.map(drop) };
        self.database.shutdown().await.and(marked)
    }
}

pub(crate) fn now() -> i64 {
    datetime::from_system_time(SystemTime::now())
}
