//! What a root has seen of one server's calls.

use std::time::Duration;

use tokio::time::Instant;

/// A bad call adds this much to the suspicion, and a good one takes one away.
const STRIKE: u32 = 3;
/// So it takes four bad calls in a row, or more than one in four for a while.
const MOST_SUSPICION: u32 = 4 * STRIKE;
/// Calls that fail within this time of each other have one cause.
const SAME_FAILURE: Duration = Duration::from_millis(20);
/// An outlier is avoided for the first of these, and twice as long each time that it is one again within the second.
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(32);
/// An older latency says nothing of what is usual now.
const RECENT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Health {
    /// A moving average, with the time of its last call.
    latency: Option<(Duration, Instant)>,
    suspicion: u32,
    struck_at: Option<Instant>,
    /// Its last, and when that ended.
    rest: Option<(Duration, Instant)>,
}

impl Health {
    pub fn latency(&self) -> Option<Duration> {
        self.latency.map(|(average, _)| average)
    }

    pub fn recent_latency(&self, now: Instant) -> Option<Duration> {
        self.latency.filter(|&(_, at)| now - at < RECENT).map(|(average, _)| average)
    }

    /// Whether a call says anything that the last bad one did not. Those that were under way together do not: they
    /// are all late after a pause, be it the root's own.
    pub fn is_news(&self, outcome: Result<Duration, ()>, now: Instant) -> bool {
        self.struck_at.is_none_or(|at| now - at >= outcome.unwrap_or(SAME_FAILURE))
    }

    pub fn note_latency(&mut self, latency: Duration, now: Instant) {
        let average = self.recent_latency(now).map_or(latency, |average| average - average / 8 + latency / 8);
        self.latency = Some((average, now));
    }

    pub fn note_good(&mut self) {
        self.suspicion = self.suspicion.saturating_sub(1);
    }

    /// Whether it is now an outlier.
    pub fn note_bad(&mut self, now: Instant) -> bool {
        (self.suspicion, self.struck_at) = (MOST_SUSPICION.min(self.suspicion + STRIKE), Some(now));
        self.suspicion == MOST_SUSPICION
    }

    /// For how long an outlier is to be avoided.
    pub fn begin_rest(&mut self, now: Instant) -> Duration {
        let last = self.rest.filter(|&(_, ended)| now - ended < LONGEST_REST);
        let length = last.map_or(FIRST_REST, |(length, _)| LONGEST_REST.min(2 * length));
        self.rest = Some((length, now + length));
        length
    }

    pub fn clear(&mut self) {
        *self = Self { rest: self.rest, ..Self::default() };
    }
}
