//! What an expression may know of the statement that runs it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fulmar_state::{Catalog, Sequence, TableId};
use fulmar_types::{Error, Result, SqlState, Style};

/// Gives a setting's text as `SHOW` would, or `None` if there is no such setting. The name is in lower case.
pub type SettingLookup = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// A session's access to the counters of sequences. In a cluster, `next` and `set` may hold up their thread for a commit.
pub trait Sequences: Send + Sync {
    fn next(&self, sequence: &Sequence) -> Result<i64>;

    /// Unless `called`, the next value is `value` itself.
    fn set(&self, sequence: &Sequence, value: i64, called: bool) -> Result<()>;

    /// The session's latest value of one sequence, or of the one that it last drew from.
    fn current(&self, sequence: Option<TableId>) -> Option<i64>;
}

#[derive(Clone, Default)]
pub struct Context {
    pub style: Style,
    /// In microseconds from 2000-01-01 UTC, as is `statement_time`.
    pub transaction_time: i64,
    pub statement_time: i64,
    pub cancelled: Arc<AtomicBool>,
    /// The catalog version that the statement reads.
    pub version: u64,
    /// The version of the connection's last commit.
    pub last_commit: Option<u64>,
    /// As the statement sees it. Like `style.relations`, it is set only for a statement that needs it.
    pub catalog: Option<Arc<Catalog>>,
    pub sequences: Option<Arc<dyn Sequences>>,
    pub user: Arc<str>,
    pub database: Arc<str>,
    /// The first schema of the search path.
    pub schema: Arc<str>,
    pub backend_pid: i32,
    pub settings: Option<SettingLookup>,
    /// `fulmar.fast_path`: whether the query may take shortcuts.
    pub fast_path: bool,
    /// `fulmar.prefetch`: whether scans load columns from a remote store before they need them.
    pub prefetch: bool,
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
