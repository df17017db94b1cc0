//! One client's state.

mod activity;
mod burst;
mod catalog;
mod cluster;
mod commands;
mod cursors;
mod freshness;
mod indirect;
mod lock_table;
mod prepare;
mod recall;
mod savepoints;
mod settings;
mod sites;
mod temporary;
mod transaction;
mod versions;

use std::mem;
use std::pin::pin;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use fulmar_functions::Context;
use fulmar_types::{Error, Result, SqlState, Style};

use crate::backend::Backend;
use crate::engine::now;
use crate::interrupt::Interrupts;
use crate::plan_cache::ViewpointId;
use crate::sequences::Drawer;
use crate::settings::Settings;
use crate::{Chunk, Engine, Portal, Prepared, Rows};
pub use burst::Burst;
use freshness::Arrival;
pub use prepare::Script;
pub use transaction::Status;
use transaction::Transaction;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Notice,
    Warning,
}

pub struct Notice {
    pub severity: Severity,
    pub report: Error,
}

/// Dropping it rolls back its transaction and stops its queries.
pub struct Session {
    pub(crate) engine: Arc<Engine>,
    pub(crate) backend: Arc<Backend>,
    pub(crate) interrupts: Interrupts,
    pub(crate) settings: Settings,
    /// Kept current in place, so that a statement that stays on this thread builds none.
    pub(crate) context: Context,
    /// Stands for the context's.
    pub(crate) viewpoint: ViewpointId,
    transaction: Transaction,
    pub(crate) temporary: temporary::Temporary,
    arrival: Arrival,
    pub(crate) sequences: Arc<Drawer>,
    statements: HashMap<String, Arc<Prepared>>,
    recent: recall::Recent,
    /// Apart from the others because nearly every statement uses it.
    unnamed_portal: Option<Box<Portal>>,
    portals: HashMap<String, Box<Portal>>,
    notices: Vec<Notice>,
    /// The statement whose text `pg_stat_activity` has, so that running it again copies nothing.
    shown: Weak<Prepared>,
}

impl Session {
    pub(crate) fn new(engine: Arc<Engine>, backend: Arc<Backend>, settings: Settings) -> Self {
        let is_read_only = engine.node().is_standby() || engine.node().fenced().is_some();
        let settings = if is_read_only { settings.in_standby() } else { settings };
        let sequences = Arc::new(Drawer::new(engine.counters.clone(), engine.blocks.clone()));
        let context =
            Context { sequences: Some(sequences.clone()), session: Some(backend.clone()), ..Context::default() };
        let mut session = Self {
            viewpoint: engine.plans.id_of(&context.viewpoint),
            engine,
            interrupts: Interrupts::new(backend.signal.clone()),
            backend,
            settings,
            context,
            transaction: Transaction::default(),
            temporary: temporary::Temporary::default(),
            arrival: Arrival::default(),
            sequences,
            statements: HashMap::default(),
            recent: recall::Recent::default(),
            unnamed_portal: None,
            portals: HashMap::default(),
            notices: Vec::new(),
            shown: Weak::new(),
        };
        session.adopt_settings();
        session
    }

    pub fn pid(&self) -> i32 {
        self.backend.identity.pid
    }

    /// The key that a cancel request must present.
    pub fn secret(&self) -> &[u8] {
        &self.backend.secret
    }

    /// How this client's values are read and printed.
    pub fn style(&self) -> &Style {
        &self.context.style
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.collect_warnings();
        mem::take(&mut self.notices)
    }

    /// The settings that clients track: all of them at first, then those that have changed.
    pub fn take_changed_settings(&mut self) -> Vec<(&'static str, String)> {
        self.settings.take_changes()
    }

    /// Waits, while the client sends nothing, for a reason to end the session.
    pub async fn idle(&self) -> Error {
        let values = self.settings.values();
        let (limit, state, kind) = match self.status() {
            Status::Idle => (values.idle_timeout, SqlState::IdleSessionTimeout, "idle-session"),
            _ => (values.idle_in_transaction_timeout, SqlState::IdleInTransactionSessionTimeout, "idle-in-transaction"),
        };
        let Some(limit) = limit else { return self.interrupts.terminated().await };
        Box::pin(tokio::time::timeout(limit, self.interrupts.terminated()))
            .await
            .unwrap_or_else(|_| Error::new(state, format!("terminating connection due to {kind} timeout")))
    }

    /// Waits for a reason to end the session, whatever it is doing.
    pub async fn ended(&self) -> Error {
        self.interrupts.terminated().await
    }

    /// Tells the session that the client has sent something after a pause.
    pub fn wake(&self) {
        self.interrupts.forget_cancel();
    }

    /// Waits for a reason to stop the current statement.
    pub async fn interrupted(&self) -> Error {
        self.interrupts.raised().await
    }

    /// Up to `limit` more rows, which is at least one.
    pub async fn fetch<'a>(&self, rows: &'a mut Rows, limit: usize) -> Result<Option<Chunk<'a>>> {
        self.interrupts.guard(pin!(rows.next(limit))).await
    }

    /// Has a worker do what would hold up this thread's other connections. It cannot be interrupted.
    pub fn offload<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> Result<T> + Send + 'static,
    {
        self.engine.workers.compute(work)
    }

    /// Runs a script and discards its rows.
    pub async fn run_script(&mut self, sql: &str) -> Result<()> {
        self.arrival = Arrival::default();
        let run = async {
            if let Some(portal) = self.begin_query(sql).await? {
                self.drain(portal).await?;
                return self.sync().await;
            }
            let script = self.script(sql.to_owned()).await?;
            for index in 0..script.len() {
                let portal = self.open(&script, index).await?;
                self.drain(portal).await?;
            }
            self.sync().await
        };
        run.await.inspect_err(|_| self.fail())
    }

    async fn drain(&mut self, mut portal: Portal) -> Result<()> {
        self.execute(&mut portal).await?;
        while self.fetch(&mut portal.rows, usize::MAX).await?.is_some() {}
        Ok(())
    }

    pub(crate) fn notify(&mut self, severity: Severity, report: Error) {
        if self.settings.values().min_severity.is_some_and(|least| severity >= least) {
            self.notices.push(Notice { severity, report: self.with_enum_names(&report) });
        }
    }

    fn start_statement(&mut self) -> Result<()> {
        self.context.statement_time = now();
        self.read_mail()?;
        self.restart_timer();
        self.ensure_transaction();
        self.backend.activity.start_statement(self.context.statement_time, self.context.transaction_time);
        Ok(())
    }

    pub fn restart_timer(&mut self) {
        self.interrupts.restart_timer(self.settings.values().statement_timeout);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.unnamed_portal = None;
        self.portals.clear();
        self.release_advisory_locks();
        self.engine.unregister(self.pid());
    }
}
