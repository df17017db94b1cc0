//! A session as other threads reach it: its own functions, other sessions, and cancel requests.

mod access;
mod activity;
mod advisory;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Weak};

use fulmar_functions::Identity;
use fulmar_state::{Catalog, DatabaseId, RoleId};
use fulmar_types::Error;
use parking_lot::Mutex;

pub use self::activity::{Activity, State};
pub use self::advisory::AdvisoryLocks;
use crate::Engine;
use crate::interrupt::Signal;
use crate::settings::{Assignment, Authority, Values};

pub struct Backend {
    pub identity: Identity,
    /// The role that signed in.
    pub user: RoleId,
    pub database: DatabaseId,
    pub secret: Vec<u8>,
    pub encryption: Option<(&'static str, String)>,
    pub signal: Arc<Signal>,
    pub activity: Activity,
    /// A query that is slow to stop must not keep the engine open.
    engine: Weak<Engine>,
    initial: Arc<Values>,
    /// The session's settings, with `mail`'s assignments applied.
    values: Mutex<Arc<Values>>,
    mail: Mutex<Mail>,
    has_mail: AtomicBool,
    /// 0 until it is asked for.
    transaction_id: AtomicI64,
    has_taken_advisory_lock: AtomicBool,
}

/// What functions have left for the session, which alone can change its state.
#[derive(Default)]
pub struct Mail {
    pub assignments: Vec<Assignment>,
    pub warnings: Vec<Error>,
}

impl Backend {
    pub fn new(
        engine: &Arc<Engine>,
        identity: Identity,
        database: DatabaseId,
        secret: Vec<u8>,
        user: RoleId,
        initial: Arc<Values>,
    ) -> Self {
        Self {
            identity,
            user,
            database,
            secret,
            encryption: None,
            signal: Arc::default(),
            activity: Activity::new(),
            engine: Arc::downgrade(engine),
            values: Mutex::new(initial.clone()),
            initial,
            mail: Mutex::default(),
            has_mail: AtomicBool::new(false),
            transaction_id: AtomicI64::new(0),
            has_taken_advisory_lock: AtomicBool::new(false),
        }
    }

    pub fn authority<'a>(&self, catalog: &'a Catalog) -> Authority<'a> {
        Authority { catalog, login: self.user, database: self.database }
    }

    pub fn values(&self) -> Arc<Values> {
        self.values.lock().clone()
    }

    pub fn publish(&self, values: Arc<Values>) {
        *self.values.lock() = values;
    }

    pub fn take_mail(&self) -> Option<Mail> {
        self.has_mail.load(Ordering::Acquire).then(|| {
            let mut mail = self.mail.lock();
            self.has_mail.store(false, Ordering::Release);
            std::mem::take(&mut *mail)
        })
    }

    /// Leaves the rest of the mail.
    pub fn take_warnings(&self) -> Vec<Error> {
        if self.has_mail.load(Ordering::Acquire) { std::mem::take(&mut self.mail.lock().warnings) } else { Vec::new() }
    }

    /// If not, the session need not visit the table of them.
    pub fn has_taken_advisory_lock(&self) -> bool {
        self.has_taken_advisory_lock.load(Ordering::Acquire)
    }

    pub fn end_transaction(&self) {
        self.transaction_id.store(0, Ordering::Relaxed);
    }
}
