//! A transaction's locks as its root knows them, when another node keeps them.

use std::sync::Arc;

use foldhash::HashSet;
use fulmar_state::{RowSet, TableId};
use parking_lot::Mutex;

use super::link::Link;
use super::message::{Decision, GuestId, Order, Reply, WaitId};
use super::queue::Answer;
use super::request::{Attempt, Mode, Object, Patience, Request, Target, Verdict};

/// Dropping it releases what it holds.
pub(super) struct Guest {
    pub link: Arc<Link>,
    id: GuestId,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// Whether the leader has anything to forget.
    is_enrolled: bool,
    has_queued: bool,
    /// It may have had more, for a request that was cancelled. A release takes those too.
    grants: usize,
    /// What it need not ask for again.
    held: HashSet<(Object, u8)>,
    /// The same, oldest first, each with a number of grants that includes it.
    order: Vec<((Object, u8), usize)>,
    position: u64,
}

impl Known {
    fn holds(&self, request: &Request) -> bool {
        matches!(request.target, Target::Object(object) if self.held.contains(&(object, request.mode.bit)))
    }

    fn add(&mut self, granted: &[Request], grants: usize, position: u64) {
        (self.grants, self.position) = (grants, self.position.max(position));
        for request in granted {
            if let Target::Object(object) = request.target
                && self.held.insert((object, request.mode.bit))
            {
                self.order.push(((object, request.mode.bit), grants));
            }
        }
    }
}

/// Withdraws a request that is dropped before it is decided.
struct Undecided<'a> {
    guest: &'a Guest,
    wait: WaitId,
    is_decided: bool,
}

impl Drop for Undecided<'_> {
    fn drop(&mut self) {
        self.guest.link.forget(self.wait);
        if !self.is_decided {
            self.guest.tell(Order::Withdraw(self.wait));
        }
    }
}

impl Guest {
    pub fn new(link: Arc<Link>) -> Self {
        Self { id: GuestId(link.next_number()), link, known: Mutex::default() }
    }

    /// As [`Holder::acquire`](super::table::Holder::acquire), in one call.
    pub async fn acquire(&self, requests: &[Request], patience: Patience) -> Attempt {
        let undecided = |at, verdict| Attempt { at, verdict, waited: false, closed_at: 0 };
        if self.holds_all(requests) {
            return undecided(requests.len() - 1, Verdict::Answered(Answer::Granted));
        }
        let wait = WaitId(self.link.next_number());
        let (mut guard, end_of_wait) = (Undecided { guest: self, wait, is_decided: false }, self.link.expect(wait));
        let (heard, waited) = match self.ask(Order::Acquire { wait, requests: requests.to_vec(), patience }).await {
            Some((Reply::Decided(decision), position)) => (Ok((decision, position)), None),
            Some((Reply::Queued { at, grants }, position)) if at < requests.len() => {
                self.known.lock().add(&requests[..at], grants, position);
                self.known.lock().has_queued = true;
                (patience.bound(end_of_wait).await, Some(at))
            }
            _ => (Err(Verdict::Lost), None),
        };
        match heard {
            Ok((Decision { at, verdict, grants, closed_at }, position)) if at < requests.len() => {
                guard.is_decided = true;
                let granted = at + usize::from(verdict == Verdict::Answered(Answer::Granted));
                self.known.lock().add(&requests[..granted], grants, position);
                Attempt { at, verdict, waited: waited.is_some(), closed_at }
            }
            Ok(_) => undecided(0, Verdict::Lost),
            Err(verdict) => undecided(waited.unwrap_or(0), verdict),
        }
    }

    fn holds_all(&self, requests: &[Request]) -> bool {
        let known = self.known.lock();
        requests.iter().all(|request| known.holds(request))
    }

    /// None if the link is lost.
    pub async fn rows_closed(&self, table: TableId, mode: Mode) -> Option<RowSet> {
        match self.ask(Order::RowsClosed(table, mode)).await? {
            (Reply::Rows(rows), _) => Some(rows),
            _ => None,
        }
    }

    /// Covers the commits of all who held its locks before it.
    pub fn position(&self) -> u64 {
        self.known.lock().position
    }

    pub fn grants(&self) -> usize {
        self.known.lock().grants
    }

    pub fn release_since(&self, grants: usize) {
        let mut known = self.known.lock();
        known.grants = known.grants.min(grants);
        while let Some((lock, _)) = known.order.pop_if(|(_, counted)| *counted > grants) {
            known.held.remove(&lock);
        }
        if known.is_enrolled {
            self.link.tell(self.id, Order::ReleaseSince(grants));
        }
    }

    pub fn end_turn(&self) {
        if std::mem::take(&mut self.known.lock().has_queued) {
            self.tell(Order::EndTurn);
        }
    }

    pub fn note_miss(&self, table: TableId, next_row: u64) {
        self.known.lock().has_queued = true;
        self.tell(Order::NoteMiss { table, next_row });
    }

    pub fn release_all(&self, committed: Option<u64>) {
        if std::mem::take(&mut *self.known.lock()).is_enrolled {
            self.link.tell(self.id, Order::ReleaseAll { committed });
        }
    }

    pub fn tell(&self, order: Order) {
        self.known.lock().is_enrolled = true;
        self.link.tell(self.id, order);
    }

    async fn ask(&self, order: Order) -> Option<(Reply, u64)> {
        self.known.lock().is_enrolled = true;
        self.link.ask(self.id, order).await.ok()
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.release_all(None);
    }
}
