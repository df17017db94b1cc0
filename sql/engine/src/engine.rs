//! What all of a server's sessions share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use fulmar_exec::Executor;
use fulmar_raft::Node;
use fulmar_tables::{Database, Options};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Session;
use crate::interrupt::Signal;
use crate::plan_cache::PlanCache;
use crate::sequences::{Blocks, Counters};
use crate::settings::Settings;
use crate::workers::Workers;

pub const MAX_SESSIONS: usize = 10_000;
const SUPERUSER: &str = "postgres";

pub struct Engine {
    pub(crate) database: Database,
    pub(crate) executor: Executor,
    pub(crate) plans: PlanCache,
    pub(crate) counters: Arc<Counters>,
    /// In place of `counters`, if there may be other roots.
    pub(crate) blocks: Option<Arc<Blocks>>,
    pub(crate) workers: Workers,
    sessions: Mutex<Sessions>,
    session_ended: Notify,
}

#[derive(Default)]
struct Sessions {
    by_pid: HashMap<i32, Arc<Backend>>,
    last_pid: i32,
    closed: bool,
}

/// A session as others can reach it.
pub(crate) struct Backend {
    pub pid: i32,
    pub secret: Vec<u8>,
    pub signal: Arc<Signal>,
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
}

impl Login {
    pub fn superuser() -> Self {
        let (user, database) = (SUPERUSER.to_owned(), fulmar_state::DATABASE_NAME.to_owned());
        Self { user, database, settings: Vec::new(), secret_bytes: 32 }
    }
}

impl Engine {
    /// Recovers the folder. Slow work will run on the calling runtime, whose threads need [`crate::STACK_BYTES`].
    pub async fn open(folder: &Path, options: Options) -> Result<Arc<Self>> {
        let executor = Executor::new(options.query_memory_bytes)?;
        let (database, workers) = (Database::open_with(folder, options).await?, Workers::on_current_runtime());
        Ok(Arc::new(Self {
            blocks: database.node().has_peering().then(|| Blocks::new(database.clone(), workers.clone())),
            database,
            executor,
            plans: PlanCache::default(),
            counters: Arc::default(),
            workers,
            sessions: Mutex::default(),
            session_ended: Notify::new(),
        }))
    }

    /// If there is one, a client must prove the password before it is connected.
    pub fn password_verifier(&self) -> Option<Arc<str>> {
        self.node().catalog().password_verifier().cloned()
    }

    /// Does nothing if the superuser has a password.
    pub async fn set_first_password(&self, verifier: String) -> Result<()> {
        self.node().propose(fulmar_state::Entry::FirstPassword(verifier.into())).await.map(drop)
    }

    pub fn connect(self: &Arc<Self>, login: &Login) -> Result<Session> {
        self.check_is_root()?;
        if login.user != SUPERUSER {
            let error = Error::new(SqlState::InvalidAuthorizationSpecification, missing("role", &login.user));
            return Err(error.hint(format!("Connect as \"{SUPERUSER}\".")));
        }
        if self.database.view().catalog().database_named(&login.database).is_none() {
            return Err(Error::new(SqlState::InvalidCatalogName, missing("database", &login.database)));
        }
        let settings = Settings::new(&login.settings)?;
        Ok(Session::new(self.clone(), self.register(login.secret_bytes)?, login, settings))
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

    fn register(&self, secret_bytes: usize) -> Result<Arc<Backend>> {
        let secret = rand::random_iter().take(secret_bytes).collect();
        let mut sessions = self.sessions.lock();
        if sessions.closed {
            return Err(Error::new(SqlState::CannotConnectNow, "the database system is shutting down"));
        }
        if sessions.by_pid.len() >= MAX_SESSIONS {
            return Err(Error::new(SqlState::TooManyConnections, "sorry, too many clients already"));
        }
        let pid = loop {
            sessions.last_pid = sessions.last_pid % i32::MAX + 1;
            if !sessions.by_pid.contains_key(&sessions.last_pid) {
                break sessions.last_pid;
            }
        };
        let backend = Arc::new(Backend { pid, secret, signal: Arc::default() });
        sessions.by_pid.insert(pid, backend.clone());
        Ok(backend)
    }

    pub(crate) fn unregister(&self, pid: i32) {
        self.sessions.lock().by_pid.remove(&pid);
        self.session_ended.notify_one();
    }

    /// Stops the statement that a session is running, if the key is that session's.
    pub fn cancel(&self, pid: i32, secret: &[u8]) {
        let Some(backend) = self.sessions.lock().by_pid.get(&pid).cloned() else { return };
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

fn missing(kind: &str, name: &str) -> String {
    format!("{kind} \"{name}\" does not exist")
}
