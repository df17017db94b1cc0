//! What an expression may know of the statement that runs it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fulmar_state::{Catalog, Sequence, TableId, Viewpoint};
use fulmar_types::{Error, Result, SqlState, Style};

use crate::{Optimization, Optimizations, SessionAccess};

/// A session's access to the counters of sequences. In a cluster, `next` and `set` may hold up their thread for a commit.
pub trait Sequences: Send + Sync {
    fn next(&self, sequence: &Sequence) -> Result<i64>;

    /// Unless `called`, the next value is `value` itself.
    fn set(&self, sequence: &Sequence, value: i64, called: bool) -> Result<()>;

    /// The session's latest value of one sequence, or of the one that it last drew from.
    fn current(&self, sequence: Option<TableId>) -> Option<i64>;

    /// Its last value, and whether that has been given out. Roots that share it count every value that is reserved.
    fn standing(&self, sequence: &Sequence) -> (i64, bool);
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
    /// As the statement sees it. Like `style.names`, it is set only for a statement that needs it.
    pub catalog: Option<Arc<Catalog>>,
    pub sequences: Option<Arc<dyn Sequences>>,
    pub viewpoint: Arc<Viewpoint>,
    /// Whether the viewpoint's user is an object's owner, who has taken the place of the connection's.
    pub acts_for_owner: bool,
    /// Absent where no client's statement is running, as in compaction.
    pub session: Option<Arc<dyn SessionAccess>>,
    pub optimizations: Optimizations,
    /// `fulmar.prefetch`: whether scans load columns from a remote store before they need them.
    pub prefetch: bool,
    pub distribution: Distribution,
}

/// The sizes that decide how a query is spread over data servers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Distribution {
    /// `fulmar.distribute_rows`: a part of a query that reads fewer stays on one node.
    pub least_rows: u32,
    /// `fulmar.broadcast_limit`: a larger build side of a join is shuffled.
    pub broadcast_kb: u32,
}

impl Context {
    /// As SHOW prints it. `None` if there is no such setting.
    pub fn setting(&self, name: &str) -> Option<String> {
        self.session.as_ref()?.setting(name)
    }

    pub fn uses(&self, optimization: Optimization) -> bool {
        self.optimizations.has(optimization)
    }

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
        f.debug_struct("Context").field("version", &self.version).finish_non_exhaustive()
    }
}
