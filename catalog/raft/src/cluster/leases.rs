//! The leader's side of reads: read indexes, and the leases that spare a follower asking for one.
//!
//! A lease is a promise that no entry which changes an answer will be appended while it lasts. So it is granted only
//! while nobody writes, and the next writer first takes it back, or waits it out.

use std::collections::BTreeMap;

use fulmar_state::NodeId;
use fulmar_types::Result;
use futures::future::join_all;
use openraft::raft::linearizable_read::LinearizerOption;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::message::{ReadIndex, Request};
use super::{Replica, no_majority};
use crate::tuning::Timing;

pub struct Leases {
    state: Mutex<State>,
    /// The process before this one may have granted leases that last until then.
    inherited_until: Instant,
}

struct State {
    /// With the time at which each lease has surely ended.
    holders: BTreeMap<NodeId, Instant>,
    writes: Activity,
    handovers: Activity,
    last_write: Instant,
}

#[derive(Clone, Copy, Default)]
struct Activity {
    begun: u64,
    ended: u64,
}

impl Activity {
    /// Whether none has been under way at any time from `before` until now.
    fn is_idle_since(self, before: Self) -> bool {
        self.begun == before.ended
    }
}

/// No follower holds a lease while this is held. During a handover, nor does the leader.
pub(super) struct NoLeases<'a> {
    leases: &'a Leases,
    activity: fn(&mut State) -> &mut Activity,
}

impl Drop for NoLeases<'_> {
    fn drop(&mut self) {
        let mut state = self.leases.state.lock();
        (self.activity)(&mut state).ended += 1;
        state.last_write = Instant::now();
    }
}

impl Leases {
    pub fn new(started: Instant, timing: Timing) -> Self {
        let (writes, handovers) = Default::default();
        let state = State { holders: BTreeMap::new(), writes, handovers, last_write: started };
        Self { state: Mutex::new(state), inherited_until: started + timing.granted_lease() }
    }
}

impl Replica {
    pub(super) async fn read_index(&self, reader: NodeId, wants_lease: bool) -> Result<ReadIndex> {
        let (writes, handovers) = {
            let state = self.leases.state.lock();
            (state.writes, state.handovers)
        };
        let option = LinearizerOption::new(Some(self.timing.majority_age()), true);
        let confirmed = self.group.raft.get_read_linearizer(option.with_wait_timeout(self.timing.probe())).await;
        let position = confirmed.map_err(|_| no_majority())?.read_log_id().index() + 1;
        self.peers.announce(position);

        let (mut state, now) = (self.leases.state.lock(), Instant::now());
        let mut is_leased = wants_lease && state.handovers.is_idle_since(handovers);
        // The leader's own lease outlasts writes, since it knows what it has announced.
        if is_leased && reader != self.group.id {
            // Under steady writes every lease would only cost the next writer a round trip.
            is_leased = state.writes.is_idle_since(writes) && now >= state.last_write + self.timing.heartbeat;
            // No commit waits for a second site.
            is_leased &= !self.group.machine.catalog().cluster().is_standby(reader);
            if is_leased {
                state.holders.insert(reader, now + self.timing.granted_lease());
            }
        }
        Ok(ReadIndex { position, is_leased })
    }

    pub(super) async fn begin_write(&self) -> NoLeases<'_> {
        self.recall(|state| &mut state.writes).await
    }

    /// Voters elect the successor at once, so the leases cannot rest on their refusal any more.
    pub(super) async fn begin_handover(&self) -> NoLeases<'_> {
        let handover = self.recall(|state| &mut state.handovers).await;
        self.reads.give_up_lease();
        handover
    }

    async fn recall(&self, activity: fn(&mut State) -> &mut Activity) -> NoLeases<'_> {
        let now = Instant::now();
        let holders = {
            let mut state = self.leases.state.lock();
            activity(&mut state).begun += 1;
            state.holders.retain(|_, ends| *ends > now);
            state.holders.clone()
        };
        let guard = NoLeases { leases: &self.leases, activity };
        if !holders.is_empty() {
            Box::pin(join_all(holders.into_iter().map(|(holder, ends)| self.revoke(holder, ends)))).await;
        }
        if now < self.leases.inherited_until && !self.others().is_empty() {
            sleep_until(self.leases.inherited_until).await;
        }
        guard
    }

    async fn revoke(&self, holder: NodeId, ends: Instant) {
        let returned = async {
            while !matches!(self.peers.call(holder, &Request::RevokeLease).await, Ok(Ok(()))) {
                sleep(self.timing.retry()).await;
            }
        };
        timeout_at(ends, returned).await.ok();
        self.leases.state.lock().holders.remove(&holder);
    }
}
