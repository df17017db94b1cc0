//! What a session shows of itself in `pg_stat_activity`. It writes without waiting, so a reader may see a mix of two
//! statements.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU8};

use fulmar_system::{ActivityState, SessionState};
use parking_lot::Mutex;

use super::Backend;
use crate::engine::now;

/// `track_activity_query_size`.
const QUERY_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub enum State {
    Idle,
    IdleInTransaction,
    IdleInFailedTransaction,
    Active,
    Sleeping,
    WaitingForAdvisoryLock,
}

/// Each state's name, and the type and name of what it waits for.
const STATES: [(&str, Option<(&str, &str)>); 6] = [
    ("idle", Some(("Client", "ClientRead"))),
    ("idle in transaction", Some(("Client", "ClientRead"))),
    ("idle in transaction (aborted)", Some(("Client", "ClientRead"))),
    ("active", None),
    ("active", Some(("Timeout", "PgSleep"))),
    ("active", Some(("Lock", "advisory"))),
];

const QUEUED: (&str, &str) = ("Lock", "heavy query");

pub struct Activity {
    started_at: i64,
    state: AtomicU8,
    /// Apart from the state, since a cursor's query may wait through several statements.
    queued_queries: AtomicI32,
    changed_at: AtomicI64,
    transaction_at: AtomicI64,
    /// 0 before the first.
    query_at: AtomicI64,
    query: Mutex<String>,
}

impl Activity {
    pub(super) fn new() -> Self {
        let started_at = now();
        Self {
            started_at,
            state: AtomicU8::new(State::Idle as u8),
            queued_queries: AtomicI32::default(),
            changed_at: AtomicI64::new(started_at),
            transaction_at: AtomicI64::default(),
            query_at: AtomicI64::default(),
            query: Mutex::default(),
        }
    }

    pub fn enter(&self, state: State, time: i64) {
        self.state.store(state as u8, Relaxed);
        self.changed_at.store(time, Relaxed);
    }

    pub fn start_statement(&self, time: i64, transaction_time: i64) {
        self.enter(State::Active, time);
        self.query_at.store(time, Relaxed);
        self.transaction_at.store(transaction_time, Relaxed);
    }

    pub fn show(&self, sql: &str) {
        let mut query = self.query.lock();
        query.clear();
        query.push_str(&sql[..sql.floor_char_boundary(QUERY_BYTES - 1)]);
    }

    pub(super) fn query(&self) -> String {
        fulmar_binder::without_password(&self.query.lock())
    }

    pub(super) fn count_queued(&self, has_joined: bool) {
        self.queued_queries.fetch_add(if has_joined { 1 } else { -1 }, Relaxed);
    }

    /// Shows the state during a wait, unless the statement ends first.
    pub(super) fn during<T>(&self, state: State, wait: impl FnOnce() -> T) -> T {
        let _ = self.state.compare_exchange(State::Active as u8, state as u8, Relaxed, Relaxed);
        let outcome = wait();
        let _ = self.state.compare_exchange(state as u8, State::Active as u8, Relaxed, Relaxed);
        outcome
    }
}

impl Backend {
    /// Anyone may know who is connected. What the session does is left out unless `is_visible`.
    pub fn state(&self, is_visible: bool) -> SessionState {
        let (activity, state) = (&self.activity, self.activity.state.load(Relaxed));
        let (name, wait) = STATES[usize::from(state)];
        let wait = wait.or((activity.queued_queries.load(Relaxed) > 0).then_some(QUEUED));
        SessionState {
            pid: self.identity.pid,
            user: self.user,
            database: self.database,
            application: self.values().get("application_name").unwrap_or_default().to_owned(),
            activity: is_visible.then(|| ActivityState {
                client: self.identity.client,
                encryption: self.encryption.clone(),
                started_at: activity.started_at,
                transaction_at: (state != State::Idle as u8).then(|| activity.transaction_at.load(Relaxed)),
                query_at: Some(activity.query_at.load(Relaxed)).filter(|&time| time != 0),
                changed_at: activity.changed_at.load(Relaxed),
                state: name,
                wait,
                query: activity.query(),
            }),
        }
    }
}
