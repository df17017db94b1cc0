//! Waits until this node has the commits that a statement must see.
//!
//! A lone server has them all, and so has a node under a read lease. Any other asks the leader, unless the statement
//! reads nothing that is committed: such statements work in a minority too.

use std::pin::pin;
use std::time::{Duration, Instant};

use fulmar_binder::{Isolation, Statement};
use fulmar_tables::Transaction as Storage;
use fulmar_types::Result;

use super::Session;
use crate::plan::Plan;

/// A later message of a pipeline asks again after this long, so that one behind a slow statement reads recent data.
const MAX_SHARING: Duration = Duration::from_millis(20);

/// The messages that had arrived before a wait began need none of their own: whatever their client could have known
/// to be committed when it sent them, the wait has brought in.
#[derive(Default)]
pub(super) struct Arrival {
    /// Absent if the caller does not say when its statements arrived.
    receipt: Option<u64>,
    caught_up_at: Option<Instant>,
}

impl Session {
    /// Precedes each of a client's messages. `receipt` must change whenever more has been read from the client.
    pub fn begin_message(&mut self, receipt: u64) {
        if self.arrival.receipt != Some(receipt) {
            self.arrival = Arrival { receipt: Some(receipt), caught_up_at: None };
        }
    }

    /// Has the next statement wait for itself.
    pub(crate) fn forget_catching_up(&mut self) {
        self.arrival.caught_up_at = None;
    }

    /// Whether a view taken now has every commit that the client may know of. A second site promises only what
    /// `fulmar.max_staleness` asks for.
    pub(super) fn is_current(&self) -> bool {
        if self.engine.node().is_standby() {
            return self.engine.database.is_current(self.settings.values().max_staleness);
        }
        self.engine.database.is_current(Duration::ZERO)
            || self.arrival.caught_up_at.is_some_and(|time| time.elapsed() < MAX_SHARING)
    }

    pub(super) async fn catch_up(&mut self) -> Result<()> {
        if !self.is_current() {
            self.interrupts.guard(Box::pin(self.engine.database.catch_up(Duration::ZERO))).await?;
            self.arrival.caught_up_at = self.arrival.receipt.map(|_| Instant::now());
        }
        Ok(())
    }

    /// `plan` is the statement's, of any schema epoch, if it has one.
    pub(super) async fn catch_up_for(&mut self, plan: Option<&Plan>) -> Result<()> {
        match self.staleness_for(plan) {
            None => Ok(()),
            Some(Duration::ZERO) => self.catch_up().await,
            Some(bound) => self.interrupts.guard(pin!(self.engine.database.catch_up(bound))).await,
        }
    }

    /// How old the commits may be that the statement misses. None if it may miss any.
    fn staleness_for(&self, plan: Option<&Plan>) -> Option<Duration> {
        let values = self.settings.values();
        let bound = plan.map(|plan| &plan.bound).filter(|bound| only_reads(&bound.statement) && !bound.moves_sequences);
        let Some(bound) = bound.filter(|bound| bound.past_reads.is_empty() && values.as_of.is_none()) else {
            return Some(Duration::ZERO);
        };
        if values.isolation != Isolation::RepeatableRead {
            return bound.reads_commits.then_some(values.max_staleness);
        }
        if self.transaction.storage.as_ref().is_some_and(Storage::holds_snapshot) {
            return None;
        }
        // The snapshot serves the whole transaction, and so its writes too.
        Some(if values.read_only { values.max_staleness } else { Duration::ZERO })
    }
}

fn only_reads(statement: &Statement) -> bool {
    match statement {
        Statement::Explain { statement, .. } => only_reads(statement),
        other => matches!(other, Statement::Query(_) | Statement::CopyTo { .. }),
    }
}
