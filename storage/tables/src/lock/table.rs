//! The locks of one epoch, in the leader's memory.
//!
//! One mutex guards them all, and a lock that nobody else wants costs one short visit.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use fulmar_state::{RowSet, TableId};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::holdings::Owner;
use super::queue::{Admission, Answer, Queue};
use super::request::{Attempt, Mode, Patience, Request, Verdict};
use super::turn::Replacement;

/// Tables that share a slot cost each other a restarted statement at worst.
const SLOTS: usize = u32::BITS as usize;

pub(super) struct LockTable {
    pub epoch: u64,
    pub queue: Mutex<Queue>,
    owners: AtomicU64,
    /// By slot, the latest version whose transaction had locked a table against writers. The queue's mutex orders it.
    closed_at: [AtomicU64; SLOTS],
    is_given_up: AtomicBool,
    given_up: Notify,
}

fn slot_of(table: TableId) -> usize {
    table.0 as usize % SLOTS
}

impl LockTable {
    /// `version` is the latest that an earlier epoch can have committed.
    pub fn new(epoch: u64, version: u64) -> Self {
        Self {
            epoch,
            queue: Mutex::default(),
            owners: AtomicU64::new(0),
            closed_at: std::array::from_fn(|_| AtomicU64::new(version)),
            is_given_up: AtomicBool::new(false),
            given_up: Notify::new(),
        }
    }

    /// Ends every wait, and grants nothing more.
    pub fn give_up(&self) {
        self.is_given_up.store(true, Relaxed);
        self.queue.lock().give_up();
        self.given_up.notify_one();
    }

    pub fn is_given_up(&self) -> bool {
        self.is_given_up.load(Relaxed)
    }

    /// For one caller only.
    pub async fn given_up(&self) {
        self.given_up.notified().await;
    }
}

/// One transaction in a table of locks. Dropping it releases what it holds.
pub(super) struct Holder {
    pub table: Arc<LockTable>,
    pub owner: Owner,
    /// Whether it may have a place to give up at the end of its statement.
    has_queued: AtomicBool,
    /// A bit for the slot of each table that it has locked against writers.
    closed: AtomicU32,
}

/// A request's place in the queue. Dropping it withdraws the request.
pub(super) struct Waiting {
    table: Arc<LockTable>,
    number: u64,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.table.queue.lock().withdraw(self.number);
    }
}

pub(super) enum Step {
    Decided(Verdict),
    Queued(Waiting, oneshot::Receiver<Answer>),
}

impl Holder {
    pub fn new(table: Arc<LockTable>) -> Self {
        let owner = Owner(table.owners.fetch_add(1, Relaxed));
        Self { table, owner, has_queued: AtomicBool::new(false), closed: AtomicU32::new(0) }
    }

    /// Takes the locks in order, up to the first that it cannot have at once, and waits for that one.
    pub async fn acquire(&self, requests: &[Request], patience: Patience) -> Attempt {
        let (at, step) = self.admit(requests, patience);
        let (verdict, waited) = match step {
            Step::Decided(verdict) => (verdict, false),
            Step::Queued(_waiting, answer) => {
                (patience.bound(answer).await.map_or_else(|verdict| verdict, Verdict::Answered), true)
            }
        };
        Attempt { at, verdict, waited, closed_at: self.closed_at(requests[at].table()) }
    }

    /// Grants requests, of which there is at least one, up to the one whose place it returns. That is the last, or the
    /// first that cannot be granted at once.
    pub fn admit(&self, requests: &[Request], patience: Patience) -> (usize, Step) {
        for (at, request) in requests.iter().enumerate() {
            if let Some(table) = request.table().filter(|_| request.mode.shuts_out_writers()) {
                self.closed.fetch_or(1 << slot_of(table), Relaxed);
            }
            let mut queue = self.table.queue.lock();
            let admission = match patience.may_wait() {
                true => queue.admit(self.owner, request, patience.restarts),
                false => queue.try_grant(self.owner, request),
            };
            let step = match admission {
                Admission::Granted => continue,
                Admission::Refused(verdict) => Step::Decided(verdict),
                Admission::Queued(number, answer) => {
                    self.has_queued.store(true, Relaxed);
                    Step::Queued(Waiting { table: self.table.clone(), number }, answer)
                }
            };
            return (at, step);
        }
        (requests.len().saturating_sub(1), Step::Decided(Verdict::Answered(Answer::Granted)))
    }

    /// No transaction that had locked the table against writers has committed a later version.
    pub fn closed_at(&self, table: Option<TableId>) -> u64 {
        table.map_or(0, |table| self.table.closed_at[slot_of(table)].load(Relaxed))
    }

    /// How many grants it has had.
    pub fn grants(&self) -> usize {
        self.table.queue.lock().holdings.mark(self.owner)
    }

    /// Keeps only the first so many grants.
    pub fn release_since(&self, grants: usize) {
        let mut queue = self.table.queue.lock();
        queue.holdings.release(self.owner, grants);
        queue.settle();
    }

    pub fn end_turn(&self) {
        if self.has_queued.swap(false, Relaxed) {
            let mut queue = self.table.queue.lock();
            if queue.end_turn(self.owner) {
                queue.settle();
            }
        }
    }

    pub fn note_miss(&self, table: TableId, next_row: u64) {
        self.has_queued.store(true, Relaxed);
        self.table.queue.lock().note_miss(self.owner, table, next_row);
    }

    pub fn rows_closed(&self, table: TableId, mode: Mode) -> RowSet {
        self.table.queue.lock().holdings.rows_closed_to(self.owner, table, mode)
    }

    pub fn reserve(&self, table: TableId, deleted: &RowSet, next_row: u64) {
        self.table.queue.lock().reserve(self.owner, table, deleted, next_row);
    }

    pub fn hand_over(&self, table: TableId, deleted: &RowSet, replacement: impl Fn() -> Replacement) {
        self.table.queue.lock().hand_over(table, deleted, replacement);
    }

    /// `committed` is a version no earlier than its transaction's, if that may have made one.
    pub fn release_all(&self, committed: Option<u64>) {
        let closed = self.closed.load(Relaxed);
        if let Some(version) = committed.filter(|_| closed != 0) {
            for slot in (0..SLOTS).filter(|slot| closed >> slot & 1 == 1) {
                self.table.closed_at[slot].fetch_max(version, Relaxed);
            }
        }
        let mut queue = self.table.queue.lock();
        queue.end_turn(self.owner);
        queue.holdings.release(self.owner, 0);
        queue.settle();
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.release_all(None);
    }
}
