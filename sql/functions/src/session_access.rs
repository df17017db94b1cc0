//! How a function reaches the session that runs it, from any thread.

use std::net::SocketAddr;
use std::time::Duration;

use fulmar_types::{Error, Result};

use crate::Context;

/// A method that takes a [`Context`] acts for its statement, and fails once that is cancelled. Some hold up their
/// thread, so functions that call them are volatile.
pub trait SessionAccess: Send + Sync {
    fn identity(&self) -> &Identity;

    /// As SHOW prints it. `None` if there is no such setting.
    fn setting(&self, name: &str) -> Option<String>;

    /// No `text` means RESET. Gives the new value.
    fn set(&self, name: &str, text: Option<&str>, local: bool, context: &Context) -> Result<String>;

    /// Sends the client a warning.
    fn warn(&self, warning: Error);

    /// The text of the running statement.
    fn query(&self) -> String;

    /// A transaction gets a number when it is first asked for one with `assign`.
    fn transaction_id(&self, assign: bool) -> Option<i64>;

    /// One of its queries has joined the queue of heavy ones, or has left it.
    fn show_queued(&self, is_queued: bool);

    fn sleep(&self, time: Duration, context: &Context) -> Result<()>;

    /// False if there is no such session, or it has not ended in time.
    fn signal(&self, pid: i32, signal: SessionSignal, context: &Context) -> Result<bool>;

    /// False if another session has it, and `wait` is not set.
    fn lock(&self, lock: AdvisoryLock, wait: bool, context: &Context) -> Result<bool>;

    /// Gives up one hold, or all that outlast transactions. False if the session does not have it.
    fn unlock(&self, lock: Option<AdvisoryLock>, context: &Context) -> Result<bool>;
}

/// What never changes about a session.
pub struct Identity {
    pub pid: i32,
    /// Both are absent for the server's own sessions.
    pub client: Option<SocketAddr>,
    pub server: Option<SocketAddr>,
    pub server_started_at: i64,
}

#[derive(Clone, Copy)]
pub enum SessionSignal {
    Cancel,
    /// With how long to wait for the session to end, if at all.
    Terminate(Option<Duration>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AdvisoryLock {
    pub key: AdvisoryKey,
    pub is_shared: bool,
    /// Whether it ends with the transaction.
    pub is_transactional: bool,
}

/// The two forms never name the same lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AdvisoryKey {
    One(i64),
    Two(i32, i32),
}
