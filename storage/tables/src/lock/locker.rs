//! One transaction's locks, wherever they are kept.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use fulmar_state::{RowSet, TableId, Tenure};
use fulmar_types::{Error, Result, SqlState};

use super::Place;
use super::guest::Guest;
use super::message::Order;
use super::queue::Answer;
use super::request::{Mode, Patience, Request, Verdict, Wait};
use super::table::Holder;
use super::turn::Replacement;
use crate::database::Shared;

/// Dropping it releases the locks.
#[derive(Default)]
pub(crate) struct Locker {
    /// Begun at its first request, so that a reader never touches what writers share.
    first: OnceLock<Stay>,
    /// The number of the stay in which it first took a lock that it relies on, or 0.
    relies_on: AtomicU32,
}

/// The time for which a transaction's locks are kept in one place. When that is lost, so are they, and the next
/// request begins another stay.
struct Stay {
    /// From 1.
    number: u32,
    home: Home,
    next: OnceLock<Box<Stay>>,
}

enum Home {
    Here(Holder),
    There(Box<Guest>),
}

/// Stands for the locks that were held at one time.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    stay: u32,
    grants: usize,
    relies_on: u32,
}

pub(crate) struct Grant {
    pub answer: Answer,
    pub waited: bool,
    /// For a table: nobody who had locked it against writers has committed a later version.
    pub closed_at: u64,
}

impl Home {
    fn is_lost(&self) -> bool {
        match self {
            Self::Here(holder) => holder.table.is_given_up(),
            Self::There(guest) => guest.link.is_given_up(),
        }
    }

    fn give_up(&self) {
        match self {
            Self::Here(holder) => holder.table.give_up(),
            Self::There(guest) => guest.link.give_up(),
        }
    }
}

impl Locker {
    /// One whose locks hold up nobody, in an epoch that never ends.
    #[cfg(test)]
    pub fn apart() -> Self {
        let home = Home::Here(Holder::new(super::LockTable::new(u64::MAX, 0).into()));
        Self { first: Stay { number: 1, home, next: OnceLock::new() }.into(), ..Self::default() }
    }

    /// Takes the locks in order, of which there is at least one. When it returns, this node has applied the commits of
    /// those who held them before. `what` names the target at a place in errors, as in `relation "t"`.
    pub async fn acquire(
        &self,
        shared: &Shared,
        requests: &[Request],
        patience: Patience,
        what: impl Fn(usize) -> String,
    ) -> Result<Grant> {
        let (node, mut first, mut waited) = (&shared.node, 0, false);
        loop {
            let home = &self.settle_in(shared).await?.home;
            let attempt = match home {
                Home::Here(holder) => holder.acquire(&requests[first..], patience).await,
                Home::There(guest) => Box::pin(guest.acquire(&requests[first..], patience)).await,
            };
            let at = first + attempt.at;
            waited |= attempt.waited;
            match attempt.verdict {
                Verdict::Answered(Answer::Granted) if at + 1 < requests.len() => first = at + 1,
                Verdict::Answered(answer) => {
                    match home {
                        Home::Here(_) if node.is_alone() || node.is_standby() => {}
                        Home::Here(_) => node.reach(node.position()).await?,
                        Home::There(guest) => node.reach(guest.position()).await?,
                    }
                    return Ok(Grant { answer, waited, closed_at: attempt.closed_at });
                }
                Verdict::Lost => {
                    home.give_up();
                    first = 0;
                }
                Verdict::Busy => return Err(not_available(patience.wait, &what(at))),
                Verdict::Deadlock(length) => return Err(deadlock(length, &what(at))),
            }
        }
    }

    pub async fn rows_closed(&self, shared: &Shared, table: TableId, mode: Mode) -> Result<RowSet> {
        loop {
            match &self.settle_in(shared).await?.home {
                Home::Here(holder) => return Ok(holder.rows_closed(table, mode)),
                Home::There(guest) => match guest.rows_closed(table, mode).await {
                    Some(rows) => return Ok(rows),
                    None => guest.link.give_up(),
                },
            }
        }
    }

    pub fn mark(&self) -> Mark {
        let (stay, grants) = self.stay().map_or((0, 0), |stay| match &stay.home {
            Home::Here(holder) => (stay.number, holder.grants()),
            Home::There(guest) => (stay.number, guest.grants()),
        });
        Mark { stay, grants, relies_on: self.relies_on.load(Relaxed) }
    }

    /// Releases the locks that were taken since the mark.
    pub fn release_since(&self, mark: Mark) {
        let Some(stay) = self.stay() else { return };
        self.relies_on.store(mark.relies_on, Relaxed);
        let grants = if stay.number == mark.stay { mark.grants } else { 0 };
        match &stay.home {
            Home::Here(holder) => holder.release_since(grants),
            Home::There(guest) => guest.release_since(grants),
        }
    }

    /// Gives up the place that a restarted statement has kept.
    pub fn end_turn(&self) {
        self.at_home(Holder::end_turn, Guest::end_turn);
    }

    /// The statement found rows dead that it had not waited for, and will start again.
    pub fn note_miss(&self, table: TableId, next_row: u64) {
        self.at_home(|holder| holder.note_miss(table, next_row), |guest| guest.note_miss(table, next_row));
    }

    /// To be called before a commit that deletes rows, and so before [`Locker::hand_over`].
    pub fn reserve(&self, table: TableId, deleted: &RowSet, next_row: u64) {
        self.at_home(
            |holder| holder.reserve(table, deleted, next_row),
            |guest| guest.tell(Order::Reserve { table, deleted: deleted.clone(), next_row }),
        );
    }

    /// Passes those who wait for rows that this transaction's commit has deleted on to the rows' replacements.
    pub fn hand_over(&self, table: TableId, deleted: &RowSet, replacement: impl Fn() -> Replacement) {
        self.at_home(
            |holder| holder.hand_over(table, deleted, &replacement),
            |guest| guest.tell(Order::HandOver { table, deleted: deleted.clone(), replacement: replacement() }),
        );
    }

    /// `committed` is the version that the transaction has made.
    pub fn release_all(&self, committed: Option<u64>) {
        self.at_home(|holder| holder.release_all(committed), |guest| guest.release_all(committed));
    }

    /// Says that the lock just taken is itself a promise to the client, which taking it again would not keep.
    pub fn rely(&self) {
        _ = self.relies_on.compare_exchange(0, self.stay().map_or(0, |stay| stay.number), Relaxed, Relaxed);
    }

    pub fn relies(&self) -> bool {
        self.relies_on.load(Relaxed) != 0
    }

    pub fn has_broken_a_promise(&self) -> bool {
        self.relies() && !self.has_stayed_since(self.relies_on.load(Relaxed))
    }

    /// Whether, as far as this node knows, it has lost no lock that it took in the stay of this number or later.
    pub fn has_stayed_since(&self, number: u32) -> bool {
        self.stay().is_none_or(|stay| stay.number == number && !stay.home.is_lost())
    }

    /// The number of the stay that the next request will belong to.
    pub async fn next_stay(&self, shared: &Shared) -> Result<u32> {
        Ok(self.settle_in(shared).await?.number)
    }

    /// None if it has asked for nothing.
    pub fn tenure(&self) -> Option<Tenure> {
        self.stay().map(|stay| match &stay.home {
            Home::Here(holder) => Tenure { epoch: holder.table.epoch, session: None },
            Home::There(guest) => guest.link.tenure,
        })
    }

    /// Ends this tenure, for all the transactions that share it. Their locks go to nobody else until the log has said
    /// so, after which no commit of theirs can be applied.
    pub fn give_up(&self, tenure: Tenure) {
        if let Some(stay) = self.stay().filter(|_| self.tenure() == Some(tenure)) {
            stay.home.give_up();
        }
    }

    fn at_home(&self, here: impl FnOnce(&Holder), there: impl FnOnce(&Guest)) {
        match self.stay().map(|stay| &stay.home) {
            Some(Home::Here(holder)) => here(holder),
            Some(Home::There(guest)) => there(guest),
            None => {}
        }
    }

    fn stay(&self) -> Option<&Stay> {
        std::iter::successors(self.first.get(), |stay| stay.next.get().map(Box::as_ref)).last()
    }

    /// The present stay, or a new one if that is lost.
    async fn settle_in(&self, shared: &Shared) -> Result<&Stay> {
        let last = self.stay();
        if let Some(stay) = last.filter(|stay| !stay.home.is_lost()) {
            return Ok(stay);
        }
        let of = |place: &Place| match place {
            Place::Here(keeper) => Home::Here(Holder::new(keeper.table.clone())),
            Place::There(link) => Home::There(Box::new(Guest::new(link.clone()))),
        };
        let home = match shared.locks.at_place(of) {
            Some(home) => home,
            None => Box::pin(shared.locks.wait_for_place(&shared.node, of)).await?,
        };
        let stay = Stay { number: last.map_or(1, |last| last.number + 1), home, next: OnceLock::new() };
        Ok(match last {
            Some(last) => last.next.get_or_init(|| Box::new(stay)),
            None => self.first.get_or_init(|| stay),
        })
    }
}

fn not_available(wait: Wait, what: &str) -> Error {
    match wait {
        Wait::NoWait => Error::new(SqlState::LockNotAvailable, format!("could not obtain lock on {what}")),
        Wait::Wait => Error::new(SqlState::LockNotAvailable, "canceling statement due to lock timeout")
            .context(format!("while waiting for a lock on {what}")),
    }
}

fn deadlock(length: usize, what: &str) -> Error {
    Error::new(SqlState::DeadlockDetected, "deadlock detected")
        .detail(format!("Waiting for a lock on {what} would close a cycle of {length} waiting transactions."))
}
