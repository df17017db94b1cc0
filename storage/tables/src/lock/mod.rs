//! Locks on tables, rows, keys and batch ids, which make writers wait in turn.
//!
//! Safety never rests on them: apply checks every commit by itself. One mutex guards them all, and a lock that nobody
//! else wants costs one short visit. `docs/transactions.md` has the rules.

mod holdings;
mod queue;
mod request;
#[cfg(test)]
mod tests;
mod turn;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fulmar_state::{RowSet, TableId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::{Mutex, MutexGuard};

use self::holdings::Owner;
pub(crate) use self::queue::Answer;
use self::queue::{Admission, Queue};
pub(crate) use self::request::{Mode, Object, Request, Target};
pub use fulmar_state::TableLock;

pub use self::request::{RowLock, Wait};
pub(crate) use self::turn::Replacement;

/// Tables that share a slot cost each other a restarted statement at worst.
const SLOTS: usize = u32::BITS as usize;

#[derive(Default)]
pub(crate) struct Locks {
    queue: Mutex<Queue>,
    owners: AtomicU64,
    /// By slot, the latest version whose transaction had locked a table against writers. The queue's mutex orders it.
    closed_at: [AtomicU64; SLOTS],
}

fn slot_of(table: TableId) -> usize {
    table.0 as usize % SLOTS
}

/// One transaction's hold on the locks. Dropping it releases them.
pub(crate) struct Locker {
    locks: Arc<Locks>,
    /// Numbered at its first request, so that a reader never touches what writers share.
    owner: OnceLock<Owner>,
    /// Whether it may have a place to give up at the end of its statement.
    has_queued: AtomicBool,
    /// A bit for the slot of each table that it has locked against writers.
    closed: AtomicU32,
}

/// How a request waits.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub wait: Wait,
    pub timeout: Option<Duration>,
    /// Whether the statement runs again if its rows change, and so keeps its place.
    pub restarts: bool,
}

/// Withdraws a request whose wait is cancelled or times out.
struct Waiting<'a>(&'a Locks, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.queue.lock().withdraw(self.1);
    }
}

impl Locker {
    pub fn new(locks: Arc<Locks>) -> Self {
        Self { locks, owner: OnceLock::new(), has_queued: AtomicBool::new(false), closed: AtomicU32::new(0) }
    }

    /// `what` names the target in errors, as in `relation "t"`.
    pub async fn acquire(&self, request: Request, patience: Patience, what: impl Fn() -> String) -> Result<Answer> {
        let owner = self.enrol();
        let admission = if patience.wait == Wait::NoWait || patience.timeout == Some(Duration::ZERO) {
            self.locks.queue.lock().try_grant(owner, &request)
        } else {
            self.locks.queue.lock().admit(owner, request, patience.restarts)
        };
        let timed_out = || {
            Error::new(SqlState::LockNotAvailable, "canceling statement due to lock timeout")
                .context(format!("while waiting for a lock on {}", what()))
        };
        match admission {
            Admission::Granted => Ok(Answer::Granted),
            Admission::Busy if patience.wait == Wait::Wait => Err(timed_out()),
            Admission::Busy => {
                Err(Error::new(SqlState::LockNotAvailable, format!("could not obtain lock on {}", what())))
            }
            Admission::Deadlock(length) => Err(Error::new(SqlState::DeadlockDetected, "deadlock detected").detail(
                format!("Waiting for a lock on {} would close a cycle of {length} waiting transactions.", what()),
            )),
            Admission::Queued(number, answer) => {
                self.has_queued.store(true, Relaxed);
                let _waiting = Waiting(&self.locks, number);
                let answer = match patience.timeout {
                    Some(timeout) => Box::pin(tokio::time::timeout(timeout, answer)).await.map_err(|_| timed_out())?,
                    None => answer.await,
                };
                answer.map_err(Error::internal)
            }
        }
    }

    /// Stands for the locks held now.
    pub fn mark(&self) -> usize {
        self.visit().map_or(0, |(queue, owner)| queue.holdings.mark(owner))
    }

    /// Releases the locks that were taken since the mark.
    pub fn release_since(&self, mark: usize) {
        if let Some((mut queue, owner)) = self.visit() {
            queue.holdings.release(owner, mark);
            queue.settle();
        }
    }

    /// Gives up the place that a restarted statement has kept.
    pub fn end_turn(&self) {
        if self.has_queued.swap(false, Relaxed)
            && let Some((mut queue, owner)) = self.visit()
            && queue.end_turn(owner)
        {
            queue.settle();
        }
    }

    /// The statement found rows dead that it had not waited for, and will start again.
    pub fn note_miss(&self, table: TableId, next_row: u64) {
        self.has_queued.store(true, Relaxed);
        self.locks.queue.lock().note_miss(self.enrol(), table, next_row);
    }

    pub fn rows_closed(&self, table: TableId, mode: Mode) -> RowSet {
        self.locks.queue.lock().holdings.rows_closed_to(self.enrol(), table, mode)
    }

    /// To be called before a commit that deletes rows, and so before [`Locker::hand_over`].
    pub fn reserve(&self, table: TableId, deleted: &RowSet, next_row: u64) {
        self.locks.queue.lock().reserve(self.enrol(), table, deleted, next_row);
    }

    /// Passes those who wait for rows that this transaction's commit has deleted on to the rows' replacements.
    pub fn hand_over(&self, table: TableId, deleted: &RowSet, replacement: impl Fn() -> Replacement) {
        self.locks.queue.lock().hand_over(table, deleted, replacement);
    }

    /// Records that it has locked the table against writers.
    pub fn note_closed(&self, table: TableId) {
        self.closed.fetch_or(1 << slot_of(table), Relaxed);
    }

    /// To be called before a commit's locks are released.
    pub fn note_committed(&self, version: u64) {
        let closed = self.closed.load(Relaxed);
        for slot in (0..SLOTS).filter(|slot| closed >> slot & 1 == 1) {
            self.locks.closed_at[slot].fetch_max(version, Relaxed);
        }
    }

    pub fn was_closed_after(&self, table: TableId, version: u64) -> bool {
        self.locks.closed_at[slot_of(table)].load(Relaxed) > version
    }

    pub fn release_all(&self) {
        if let Some((mut queue, owner)) = self.visit() {
            queue.end_turn(owner);
            queue.holdings.release(owner, 0);
            queue.settle();
        }
    }

    fn enrol(&self) -> Owner {
        *self.owner.get_or_init(|| Owner(self.locks.owners.fetch_add(1, Relaxed)))
    }

    /// None if it has asked for nothing.
    fn visit(&self) -> Option<(MutexGuard<'_, Queue>, Owner)> {
        self.owner.get().map(|&owner| (self.locks.queue.lock(), owner))
    }
}

impl Drop for Locker {
    fn drop(&mut self) {
        self.release_all();
    }
}
