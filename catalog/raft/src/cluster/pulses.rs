//! The leader's side of the heartbeats of data servers outside Raft.
//!
//! A beat costs a look at the catalog and a note of the time. It reaches the log only if the server's lease must change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{Entry, NodeId, Start, old_copy};
use fulmar_types::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};
use xxhash_rust::xxh3::xxh3_64;

use super::message::{Request, encode};
use super::peers::{cause, unanswered, unreachable};
use super::{Replica, no_majority};

/// The members that follow the log, with their addresses.
pub type Replicas = BTreeMap<NodeId, String>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Beat {
    pub start: Start,
    /// The [`digest`] of the replicas that the sender knows.
    pub known: u64,
    /// It is stopping.
    pub is_last: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Echo {
    /// With the replicas, if they are not those that the sender knows.
    Noted(Option<Replicas>),
    /// The leader's address.
    AskAt(String),
}

pub fn digest(replicas: &Replicas) -> Result<u64> {
    encode(replicas).map(|bytes| xxh3_64(&bytes))
}

#[derive(Default)]
pub struct Pulses(Mutex<BTreeMap<NodeId, Pulse>>);

#[derive(Clone, Copy)]
enum Pulse {
    HeardAt(Instant),
    Stopped(Start),
}

impl Pulses {
    /// False if that run has said that it stops, as when its last beat has overtaken this one.
    pub fn note(&self, node: NodeId, start: Start) -> bool {
        let mut pulses = self.0.lock();
        let has_stopped = matches!(pulses.get(&node), Some(Pulse::Stopped(stopped)) if *stopped == start);
        if !has_stopped {
            pulses.insert(node, Pulse::HeardAt(Instant::now()));
        }
        !has_stopped
    }

    /// Of that run, and no longer than this node has led.
    pub fn silence(&self, node: NodeId, start: Start, leading_since: Instant) -> Duration {
        match self.0.lock().get(&node) {
            Some(Pulse::Stopped(stopped)) if *stopped == start => Duration::MAX,
            Some(&Pulse::HeardAt(heard)) => heard.max(leading_since).elapsed(),
            _ => leading_since.elapsed(),
        }
    }
}

impl Replica {
    pub(super) async fn hear(self: &Arc<Self>, from: NodeId, beat: Beat) -> Result<Echo> {
        if !self.is_leader() {
            return self.leader_address().map(Echo::AskAt);
        }
        // Until then its catalog may lag.
        let catalog = self.leads_steadily().then(|| self.group.machine.catalog()).ok_or_else(no_majority)?;
        let address = match catalog.cluster().member(from).filter(|member| !member.is_replica()) {
            Some(member) if member.start == beat.start => &member.address,
            Some(member) if member.start.number >= beat.start.number => return Err(old_copy(from)),
            // Another has taken the lead, and enrolled it.
            _ => return Err(no_majority()),
        };
        if beat.is_last {
            self.pulses.0.lock().insert(from, Pulse::Stopped(beat.start));
            if let Some((lease, _)) = catalog.lease_of(from) {
                self.append_as_leader(Entry::EndLease(lease)).await?;
            }
        } else if self.pulses.note(from, beat.start) && !catalog.is_up(from) {
            self.hail(from, address).await?;
            self.append_as_leader(Entry::BeginLease(from)).await?;
        }
        let staying = catalog.cluster().replicas().filter(|(_, member)| !member.is_leaving);
        let replicas: Replicas = staying.map(|(id, member)| (id, member.address.clone())).collect();
        Ok(Echo::Noted((digest(&replicas)? != beat.known).then_some(replicas)))
    }

    /// A server that calls out but cannot be called must not be given work.
    async fn hail(&self, node: NodeId, address: &str) -> Result<()> {
        // Less than the server waits for its beat, so that it hears why.
        let answer =
            timeout(self.timing.probe() * 3 / 4, self.peers.call_at(address, Some(node), &Request::Hail)).await;
        let answer = answer.map_err(|_| unanswered(address)).and_then(|answer| answer.map_err(cause)?);
        answer.map_err(|why| unreachable(format!("the leader cannot call this node; check --advertise: {why}")))
    }
}
