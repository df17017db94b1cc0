//! Lets go of what no version within a table's `history` needs.

use std::sync::Arc;
use std::time::Duration;

use super::Era;
use crate::{BATCH_RETENTION, Catalog, TableState};

fn before(now: i64, span: Duration) -> i64 {
    now.saturating_sub(i64::try_from(span.as_micros()).unwrap_or(i64::MAX))
}

impl Catalog {
    /// Whether [`crate::Entry::Expire`] would free anything.
    pub fn has_expired(&self, now: i64) -> bool {
        self.clone().expire(now)
    }

    /// The oldest version of a table, in any of its eras, that is within its history. A change of that parameter
    /// holds for the eras before it too.
    pub(super) fn horizon(&self, state: &TableState, now: i64) -> u64 {
        let history = self.table(state.table.id).unwrap_or(&state.table).history;
        if history.is_zero() { self.version } else { self.history.times.version_at(before(now, history)).unwrap_or(0) }
    }

    /// Whether it freed anything.
    pub(crate) fn expire(&mut self, now: i64) -> bool {
        let mut oldest = self.version;
        let mut freed = false;
        let mut trimmed = |state: &TableState, horizon: u64| {
            oldest = oldest.min(horizon.max(state.created_at));
            // The table has been the same since, however long ago that was.
            let since = horizon.min(state.changed_at);
            (since > state.trail.since || state.trail.reaches_before(since)).then(|| {
                freed |= state.trail.reaches_before(since);
                let mut state = state.clone();
                state.trail.forget_before(since);
                Arc::new(state)
            })
        };
        for (id, state) in self.tables.clone() {
            if let Some(state) = trimmed(&state, self.horizon(&state, now)) {
                self.tables.insert(id, state);
            }
        }
        let eras = self.history.eras.clone();
        for (&id, era) in eras.iter().filter(|(_, era)| era.snapshot.is_none()) {
            let horizon = self.horizon(&era.state, now);
            if era.until <= horizon {
                self.history.eras.remove(&id);
            } else if let Some(state) = trimmed(&era.state, horizon) {
                self.history.eras.insert(id, Era { state, ..era.clone() });
            }
        }
        freed |= self.history.eras.len() < eras.len();
        self.files_epoch += u64::from(freed);
        freed | self.history.times.forget_before(oldest) | self.batches.forget_before(before(now, BATCH_RETENTION))
    }
}
