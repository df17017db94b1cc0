//! At every start a node enrols with the leader, which records its address, roles and release. A new one gets its id.

use std::collections::BTreeSet;
use std::sync::Arc;

use fulmar_state::{ClusterChange, Enrolment, Entry, NodeId};
use fulmar_types::{Error, Result, SqlState};
use tokio::time::{Instant, sleep, timeout};

use super::message::{Admission, Request};
use super::peers::{unanswered, unreachable};
use super::{Peers, Replica, no_majority};
use crate::CallError;
use crate::group::{accepted, enrolment};
use crate::identity::{Identity, Peering};
use crate::log::Log;
use crate::tuning::{Timing, Tuning};

/// Pauses between attempts, and now and then says why they fail.
pub(super) struct Waiting {
    timing: Timing,
    told: Instant,
}

impl Waiting {
    pub fn new(timing: Timing) -> Self {
        Self { timing, told: Instant::now() }
    }

    /// Gives the error back if another attempt would end the same way.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        if !matches!(error.state(), SqlState::ConnectionFailure | SqlState::CannotConnectNow) {
            return Err(error);
        }
        if self.told.elapsed() >= self.timing.patience {
            tracing::warn!("waiting for the cluster: {error}");
            self.told = Instant::now();
        }
        sleep(self.timing.retry()).await;
        Ok(())
    }
}

impl Peers {
    /// Joins first, if the folder is new and does not found a cluster.
    pub async fn admitted(identity: Identity, peering: Option<Peering>, log: &Log, tuning: Tuning) -> Result<Self> {
        let peers = Self::new(identity.cluster, identity.node, peering.clone(), tuning);
        let Some(address) = peering.as_ref().and_then(|it| it.join.as_ref()).filter(|_| identity.node.is_none()) else {
            return Ok(peers);
        };
        let (own, mut waiting) = (enrolment(identity, peering.as_ref(), &tuning), Waiting::new(tuning.timing));
        let node = loop {
            match peers.enrol_at(address.clone(), &own).await {
                Ok(node) => break Some(node),
                Err(error) => waiting.after(error).await?,
            }
        };
        log.save_identity(Identity { node, ..identity }).await?;
        Ok(Self::new(identity.cluster, node, peering, tuning))
    }

    /// Follows one referral to the leader.
    pub(super) async fn enrol_at(&self, mut address: String, own: &Enrolment) -> Result<NodeId> {
        let request = Request::Enrol(own.clone());
        for _ in 0..2 {
            let answer = timeout(self.tuning().timing.alive(), self.call_at(&address, None, &request)).await;
            match answer.map_err(|_| unanswered(&address))? {
                Ok(Ok(Admission::Admitted(node))) => return Ok(node),
                Ok(Ok(Admission::AskAt(leader))) => address = leader,
                Ok(Err(error)) | Err(CallError::Refused(error)) => return Err(error),
                Err(CallError::NotSent(error) | CallError::Lost(error)) => return Err(unreachable(error.to_string())),
            }
        }
        Err(no_majority())
    }
}

impl Replica {
    /// Returns once this start is enrolled, the node has caught up, and it votes if it should.
    pub async fn take_part(self: &Arc<Self>) -> Result<()> {
        let own = enrolment(self.group.machine.identity(), self.peers.peering(), &self.group.tuning);
        let mut waiting = Waiting::new(self.timing);
        let mut attempt = 0;
        while let Err(error) = self.enrol(&own, attempt).await {
            self.group.check_running()?;
            waiting.after(error).await?;
            attempt += 1;
        }
        loop {
            let caught_up = self.catch_up().await;
            self.group.check_running()?;
            // The leader has answered this node, so the other direction is the likely fault.
            let unheard = |_| unreachable(format!("the leader's entries do not arrive; can it reach {}?", own.address));
            let caught_up = if self.leader().is_none() { caught_up.map_err(unheard) } else { caught_up };
            match caught_up.and_then(|()| self.is_settled(self.group.id).then_some(()).ok_or_else(no_majority)) {
                Ok(()) => return Ok(()),
                Err(error) => waiting.after(error).await?,
            }
        }
    }

    /// The leader cannot reach a node whose address has changed, so without word of one this tries each peer in turn.
    async fn enrol(self: &Arc<Self>, own: &Enrolment, attempt: usize) -> Result<()> {
        if self.is_leader() {
            let admitted = timeout(self.timing.alive(), self.admit(own.clone())).await.map_err(|_| no_majority())??;
            return if matches!(admitted, Admission::Admitted(_)) { Ok(()) } else { Err(no_majority()) };
        }
        let join = self.peers.peering().and_then(|peering| peering.join.clone());
        let known = self.others().into_iter().filter_map(|node| self.peers.address_of(node));
        let mut addresses: BTreeSet<_> = known.chain(join).collect();
        addresses.remove(&own.address);
        let in_turn = addresses.iter().nth(attempt % addresses.len().max(1)).cloned();
        let leader = self.leader().filter(|_| attempt.is_multiple_of(addresses.len() + 1));
        let address = leader.and_then(|leader| self.peers.address_of(leader.node)).or(in_turn);
        let enrolled = self.peers.enrol_at(address.ok_or_else(no_majority)?, own).await;
        enrolled.map(drop).map_err(|error| unless_worth_another_round(error, attempt, addresses.len()))
    }

    /// The majority that records a new address may need the node that has moved.
    pub(super) fn note_address(&self, node: NodeId, new: &Enrolment) {
        let catalog = self.group.machine.catalog();
        if catalog.cluster().member(node).is_none_or(|member| member.start.number < new.start.number) {
            self.peers.redirect(node, &new.address, new.start.number);
        }
    }

    pub(super) fn leader_address(&self) -> Result<String> {
        self.leader().and_then(|leader| self.peers.address_of(leader.node)).ok_or_else(no_majority)
    }

    pub(super) async fn admit(self: &Arc<Self>, new: Enrolment) -> Result<Admission> {
        if !self.is_leader() {
            return self.leader_address().map(Admission::AskAt);
        }
        // A new leader's catalog may lag.
        self.reach(self.read_index(self.group.id, false).await?.position, self.timing.probe()).await?;
        let catalog = self.group.machine.catalog();
        let (cluster, token) = (catalog.cluster(), new.token);
        let known = cluster.with_token(token);
        if cluster.members().len() == 0 && token != self.group.machine.identity().token {
            return Err(unreachable("the cluster's founder is starting"));
        }
        let change = ClusterChange::Enrol(new.clone());
        cluster.changed(&change)?;
        let is_up = |node| self.silence(node).is_none_or(|silence| silence < self.timing.alive());
        if let Some(holder) = cluster.at_address(&new.address).filter(|&node| Some(node) != known && is_up(node)) {
            return Err(unreachable(format!("node {holder} has lately answered at {}", new.address)));
        }
        if known.and_then(|node| cluster.member(node)).is_none_or(|member| member.start != new.start) {
            accepted(self.append_as_leader(Entry::Cluster(change)).await?)?;
        }
        let node = self.group.machine.catalog().cluster().with_token(token).ok_or_else(no_majority)?;
        self.pulses.note(node, new.start);
        Ok(Admission::Admitted(node))
    }
}

/// One peer with the wrong key or cluster must not keep a member from the others.
pub(super) fn unless_worth_another_round(error: Error, attempt: usize, peers: usize) -> Error {
    let is_refusal = error.state().code().starts_with("28");
    if is_refusal && attempt < peers * ROUNDS_OF_REFUSALS { unreachable(error.to_string()) } else { error }
}

/// How often a member asks all its peers before it takes a refusal of its key or cluster for an answer.
const ROUNDS_OF_REFUSALS: usize = 50;
