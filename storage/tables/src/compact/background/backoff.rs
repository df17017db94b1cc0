//! Spaces out the retries of background work that fails, without holding up the work that does not.

use std::collections::BTreeMap;
use std::time::Duration;

use fulmar_types::Result;
use tokio::time::Instant;

/// The pause stops growing at two to this power, in ticks.
const MAX_DOUBLINGS: u32 = 8;

/// `K` tells the jobs apart.
pub(super) struct Backoff<K> {
    action: &'static str,
    tick: Duration,
    /// When each may run again, and how often its pause has doubled.
    failing: BTreeMap<K, (Instant, u32)>,
}

impl<K: Ord> Backoff<K> {
    pub fn new(action: &'static str, tick: Duration) -> Self {
        Self { action, tick, failing: BTreeMap::new() }
    }

    pub fn allows(&self, job: K) -> bool {
        self.failing.get(&job).is_none_or(|&(retry_at, _)| retry_at <= Instant::now())
    }

    pub fn record(&mut self, job: K, result: Result<()>) {
        let doublings = self.failing.remove(&job).map_or(1, |(_, doublings)| MAX_DOUBLINGS.min(doublings + 1));
        if let Err(error) = result {
            let pause = self.tick * (1 << doublings);
            tracing::error!("could not {}, and will try again in {pause:?}: {error}", self.action);
            self.failing.insert(job, (Instant::now() + pause, doublings));
        }
    }
}
