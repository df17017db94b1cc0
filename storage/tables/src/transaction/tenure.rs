//! What becomes of a transaction whose locks were lost with a leader, or with its root's session.
//!
//! Where the lock was itself a promise (FOR UPDATE, LOCK TABLE, DDL), the transaction cannot commit. A lock that only
//! came with a write is taken again, since another transaction may have been promised the row or table meanwhile.

use std::time::Duration;

use fulmar_state::{TableLock, Tenure};
use fulmar_types::{Error, Result, SqlState};

use super::Transaction;
use super::locking::key_request;
use super::own_write::committed_among;
use crate::Wait;
use crate::lock::{Answer, Mode, Object, Patience, Request, Target};

/// How often one commit takes its locks again before it gives up.
const MAX_RELOCKS: u32 = 3;

/// A commit's account of its locks.
pub(super) struct Hold {
    /// The stay in which it has taken all of them.
    stay: u32,
    relocks: u32,
}

impl Hold {
    pub const UNBROKEN: Self = Self { stay: 1, relocks: 0 };

    /// A key that was taken while it was not locked would have made ON CONFLICT do something else.
    pub fn blame(&self, error: Error) -> Error {
        if self.relocks > 0 && error.state() == SqlState::UniqueViolation { locks_lost() } else { error }
    }
}

/// Stands for a proposal whose outcome is unknown. If it is dropped so, the commit may yet be applied, and its locks
/// must not simply be released.
pub(super) struct InDoubt<'a>(pub Option<(&'a Transaction, Tenure)>);

impl Drop for InDoubt<'_> {
    fn drop(&mut self) {
        if let Some((transaction, tenure)) = self.0.filter(|(transaction, _)| !transaction.shared.node.is_alone()) {
            transaction.locker.give_up(tenure);
        }
    }
}

impl Transaction {
    /// Whether a commit has anything to do, if only to confirm that the locks that were promised have been held.
    pub fn needs_commit(&self) -> bool {
        self.has_writes() || (self.shared.node.has_peering() && !self.shared.node.is_standby() && self.locker.relies())
    }

    /// For a transaction that has no entry for apply to refuse.
    pub(super) async fn confirm_locks(&self) -> Result<()> {
        self.shared.node.catch_up(Duration::ZERO).await?;
        let has_ended = self.locker.tenure().is_some_and(|tenure| self.shared.node.catalog().has_ended(tenure));
        if has_ended || self.locker.has_broken_a_promise() { Err(locks_lost()) } else { Ok(()) }
    }

    /// The tenure under which it holds all the locks that its writes need.
    pub(super) async fn secure_locks(&self, hold: &mut Hold) -> Result<Option<Tenure>> {
        if !self.shared.node.has_peering() {
            return Ok(None);
        }
        while !self.locker.has_stayed_since(hold.stay) {
            if self.locker.has_broken_a_promise() || hold.relocks == MAX_RELOCKS {
                return Err(locks_lost());
            }
            *hold = Hold { stay: self.locker.next_stay(&self.shared).await?, relocks: hold.relocks + 1 };
            Box::pin(self.lock_again()).await?;
        }
        Ok(self.locker.tenure())
    }

    async fn lock_again(&self) -> Result<()> {
        let (mut requests, mut bytes) = (Vec::new(), Vec::new());
        for own in self.own_writes() {
            let table = &own.layout.table;
            requests.push(Request::object(Object::Table(table.id), TableLock::RowExclusive));
            if own.deletes_committed_rows() {
                requests
                    .push(Request { target: Target::Rows(table.id, committed_among(&own.dead)), mode: Mode::DELETE });
            }
            for (row, key) in own.live_fresh().flat_map(|row| (0..table.keys.len()).map(move |key| (row, key))) {
                bytes.clear();
                if table.encode_key(key, &row.values, &mut bytes) {
                    requests.push(key_request(table, key, &bytes));
                }
            }
        }
        if requests.is_empty() {
            return Ok(());
        }
        // A COMMIT cannot be cancelled, so it must not wait for long.
        let patience = Patience { wait: Wait::Wait, timeout: Some(self.shared.locks.patience()), restarts: false };
        match self.locker.acquire(&self.shared, &requests, patience, |_| String::new()).await {
            Ok(grant) if grant.answer == Answer::Granted => Ok(()),
            Err(error) if !matches!(error.state(), SqlState::LockNotAvailable | SqlState::DeadlockDetected) => {
                Err(error)
            }
            _ => Err(locks_lost()),
        }
    }
}

fn locks_lost() -> Error {
    Error::new(SqlState::SerializationFailure, "could not serialize access because the transaction's locks were lost")
        .detail("The cluster's leader has changed, or this node was out of touch with it.")
        .hint("The transaction was rolled back, and may be run again.")
}
