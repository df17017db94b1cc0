//! What an expression may know of the statement that runs it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fulmar_types::{Error, Result, SqlState, Style};

/// Gives a setting's text as `SHOW` would, or `None` if there is no such setting. The name is in lower case.
pub type SettingLookup = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Context {
    pub style: Style,
    /// In microseconds from 2000-01-01 UTC, as is `statement_time`.
    pub transaction_time: i64,
    pub statement_time: i64,
    pub cancelled: Arc<AtomicBool>,
    /// The catalog version that the statement reads.
    pub version: u64,
    pub user: Arc<str>,
    pub database: Arc<str>,
    /// The first schema of the search path.
    pub schema: Arc<str>,
    pub backend_pid: i32,
    pub settings: Option<SettingLookup>,
}

impl Context {
    /// Fails with 57014 once the statement has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(Error::new(SqlState::QueryCanceled, "canceling statement due to user request"));
        }
        Ok(())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("version", &self.version).field("user", &self.user).finish_non_exhaustive()
    }
}
