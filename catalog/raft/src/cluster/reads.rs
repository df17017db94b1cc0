//! Knows when this node's catalog holds every commit.
//!
//! One task asks the leader for a read index and waits until that is applied. Such a *round* serves all the readers
//! that came before it began. Under a lease no round is needed. Rounds also run when nobody reads, so that the node
//! knows whether it can reach a majority.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use fulmar_state::{NodeId, removed};
use fulmar_types::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout};

use super::message::{ReadIndex, Request};
use super::{Leadership, Replica, no_majority};

/// Times are in microseconds from the node's start, so that a reader needs no lock. 0 is never.
pub struct Reads {
    lease_ends: AtomicU64,
    /// When the last round that succeeded began.
    current_at: AtomicU64,
    /// When the first of the rounds that have failed since then began.
    failing_since: AtomicU64,
    /// Counts the leases given up. Held while `lease_ends` is written.
    revocations: Mutex<u64>,
    wants_lease: AtomicBool,
    wanted: Notify,
    rounds_begun: AtomicU64,
    rounds_done: watch::Sender<u64>,
    /// The leader of the latest rounds, and since when they have followed each other without a gap.
    steady: Mutex<Option<(Leadership, Instant)>>,
}

impl Reads {
    pub fn new() -> Self {
        Self {
            lease_ends: AtomicU64::new(0),
            current_at: AtomicU64::new(0),
            failing_since: AtomicU64::new(0),
            revocations: Mutex::new(0),
            wants_lease: AtomicBool::new(false),
            wanted: Notify::new(),
            rounds_begun: AtomicU64::new(0),
            rounds_done: watch::Sender::new(0),
            steady: Mutex::new(None),
        }
    }

    /// Also voids a lease that is on its way here, since a revocation may overtake its grant.
    pub fn give_up_lease(&self) {
        let mut revocations = self.revocations.lock();
        *revocations += 1;
        self.lease_ends.store(0, SeqCst);
    }

    pub fn is_failing(&self) -> bool {
        self.failing_since.load(SeqCst) != 0
    }

    pub fn probe_now(&self) {
        self.wanted.notify_one();
    }

    fn ask_for_lease(&self) {
        if !self.wants_lease.load(SeqCst) && !self.wants_lease.swap(true, SeqCst) {
            self.wanted.notify_one();
        }
    }
}

fn micros(duration: Duration) -> u64 {
    u64::try_from(duration.as_micros()).unwrap_or(u64::MAX)
}

impl Replica {
    fn now(&self) -> u64 {
        1 + micros(self.started.elapsed())
    }

    /// How long ago the catalog was last known to be current.
    fn age(&self, now: u64) -> Option<u64> {
        Some(self.reads.current_at.load(SeqCst)).filter(|&at| at != 0).map(|at| now.saturating_sub(at))
    }

    /// Asks for the next lease in good time, so that steady readers never wait.
    fn holds_lease(&self, now: u64) -> bool {
        let left = self.reads.lease_ends.load(SeqCst).saturating_sub(now);
        if (1..micros(self.timing.read_lease()) / 2).contains(&left) {
            self.reads.ask_for_lease();
        }
        left > 0
    }

    pub fn is_current(&self, max_staleness: Duration) -> bool {
        let (now, bound) = (self.now(), micros(max_staleness));
        if self.holds_lease(now) && self.peers.announced() <= self.group.machine.position() {
            return true;
        }
        let Some(age) = self.age(now).filter(|&age| age < bound) else { return false };
        if age > bound / 2 {
            self.reads.ask_for_lease();
        }
        true
    }

    pub async fn catch_up(&self) -> Result<()> {
        if self.holds_lease(self.now()) {
            return self.reach(self.peers.announced(), self.timing.patience).await;
        }
        let mut done = self.reads.rounds_done.subscribe();
        let round = self.reads.rounds_begun.load(SeqCst) + 1;
        self.reads.wants_lease.store(true, SeqCst);
        self.reads.probe_now();
        tokio::select! {
            biased;
            Ok(_) = done.wait_for(|&done| done >= round) => Ok(()),
            error = self.out_of_patience() => Err(error),
        }
    }

    /// Fails once no entry has been applied for `stall`.
    pub async fn reach(&self, position: u64, stall: Duration) -> Result<()> {
        if self.group.machine.position() < position {
            let mut applied = self.group.machine.watch_position();
            while *applied.borrow_and_update() < position {
                timeout(stall, applied.changed()).await.map_err(|_| no_majority())?.map_err(Error::internal)?;
            }
        }
        Ok(())
    }

    /// Returns once rounds have failed for too long, or the node has stopped. If they had before the call, the
    /// majority still gets one heartbeat to come back.
    pub(super) async fn out_of_patience(&self) -> Error {
        let cut_off = async {
            let mut next = Instant::now() + self.timing.heartbeat;
            loop {
                sleep_until(next).await;
                let since = self.reads.failing_since.load(SeqCst);
                if since != 0 && self.now().saturating_sub(since) >= micros(self.timing.patience) {
                    return no_majority();
                }
                next = Instant::now() + self.timing.heartbeat;
            }
        };
        tokio::select! {
            biased;
            error = self.group.failed() => error,
            error = cut_off => error,
        }
    }

    pub fn is_in_touch(&self) -> bool {
        self.age(self.now()).is_some_and(|age| age < micros(self.timing.alive() + self.timing.probe()))
    }

    /// Since when this node has led with a majority behind it.
    pub(super) fn leading_since(&self) -> Option<Instant> {
        let (leader, since) = (*self.reads.steady.lock())?;
        let is_recent = self.age(self.now()).is_some_and(|age| age < micros(self.timing.alive()));
        (leader.node == self.group.id && self.leader() == Some(leader) && is_recent).then_some(since)
    }

    pub(super) fn leads_steadily(&self) -> bool {
        self.leading_since().is_some()
    }

    /// Time in which this node was paused, cut off or not the leader does not count against another.
    pub fn silence(&self, node: NodeId) -> Option<Duration> {
        if node == self.group.id && self.group.machine.is_alone() {
            return Some(Duration::ZERO);
        }
        let since = self.leading_since()?;
        if node == self.group.id {
            return Some(Duration::ZERO);
        }
        if let Some(member) = self.group.machine.catalog().cluster().member(node).filter(|it| !it.is_replica()) {
            return Some(self.pulses.silence(node, member.start, since));
        }
        Some(self.peers.heard_or_met(node).map_or(Duration::ZERO, |heard| heard.max(since).elapsed()))
    }

    pub(super) async fn keep_current(self: Arc<Self>) {
        let mut leaders = self.watch_leader();
        for round in 1.. {
            self.reads.rounds_begun.store(round, SeqCst);
            let (began, leader) = (self.now(), *leaders.borrow_and_update());
            let outcome = tokio::select! {
                biased;
                outcome = self.run_round(leader, round) => outcome,
                _ = leaders.changed() => continue,
            };
            match outcome {
                Ok(()) => {
                    self.reads.failing_since.store(0, SeqCst);
                    self.reads.rounds_done.send_replace(round);
                    tokio::select! {
                        biased;
                        _ = timeout(self.timing.probe(), self.reads.wanted.notified()) => {}
                        _ = leaders.changed() => {}
                    }
                }
                Err(error) if error == removed() => return drop(self.group.fail(error)),
                Err(_) => {
                    // Not from the round's beginning if that was before this process was paused.
                    let since = began.max(self.now().saturating_sub(micros(self.timing.probe())));
                    self.reads.failing_since.compare_exchange(0, since, SeqCst, SeqCst).ok();
                    timeout(self.timing.retry(), leaders.changed()).await.ok();
                }
            }
        }
    }

    async fn run_round(&self, leader: Option<Leadership>, round: u64) -> Result<()> {
        let wants_lease = self.reads.wants_lease.swap(false, SeqCst);
        let (began, revocations) = (self.now(), *self.reads.revocations.lock());
        // A node that was removed hears from no leader, and learns why only by asking the others.
        let is_lost = self.reads.is_failing() && round.is_multiple_of(4);
        let other = || {
            let others = self.others();
            others.get(round as usize / 4 % others.len().max(1)).copied()
        };
        let asked = is_lost.then(other).flatten().or(leader.map(|leader| leader.node)).ok_or_else(no_majority)?;
        let ReadIndex { position, is_leased } = if asked == self.group.id {
            self.read_index(asked, wants_lease).await?
        } else {
            let limit = if is_lost { self.timing.heartbeat } else { self.timing.probe() };
            self.peers.ask(asked, &Request::ReadIndex { wants_lease }, limit).await?
        };
        self.reach(position, self.timing.probe()).await?;

        let is_unbroken = self.age(self.now()).is_some_and(|age| age < micros(self.timing.alive()));
        let mut steady = self.reads.steady.lock();
        if !is_unbroken || steady.map(|(leader, _)| leader) != leader {
            *steady = leader.filter(|leader| leader.node == asked).map(|leader| (leader, Instant::now()));
        }
        self.reads.current_at.store(began, SeqCst);
        let now_revoked = self.reads.revocations.lock();
        if is_leased && *now_revoked == revocations {
            // From before the request, so it ends before its grantor thinks.
            self.reads.lease_ends.store(began + micros(self.timing.read_lease()), SeqCst);
        }
        Ok(())
    }
}
