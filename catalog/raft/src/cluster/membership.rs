//! The leader makes the Raft group match the catalog's list of nodes, one step at a time.
//!
//! Each step is chosen from the state alone, so a new leader finishes what the last one began. A node is added as a
//! learner, and votes only once it has caught up. Voters are added before any is taken away, and no step is taken
//! that would leave the group without a majority that is up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fulmar_state::{Cluster, ClusterChange, Entry, NodeId};
use fulmar_types::{Error, Result, SqlState};
use openraft::async_runtime::WatchReceiver;
use openraft::{BasicNode, ChangeMembers, LogIdOptionExt};
use tokio::time::{sleep, timeout};

use super::{Replica, no_majority};
use crate::group::accepted;

/// A learner that is further behind than this would hold up commits if it voted.
const PROMOTION_LAG: u64 = 1024;

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    SetAddress(NodeId, String),
    SetVoters(BTreeSet<NodeId>),
    HandOver(NodeId),
    Remove(NodeId),
    Forget(NodeId),
}

/// The Raft group as its leader sees it.
pub(super) struct Seen {
    pub leader: NodeId,
    pub addresses: BTreeMap<NodeId, String>,
    /// Of both sets, while one is giving way to the other.
    pub voters: BTreeSet<NodeId>,
    pub is_joint: bool,
    /// Those that are up and have caught up.
    pub ready: BTreeSet<NodeId>,
}

pub(super) fn next_step(cluster: &Cluster, seen: &Seen) -> Option<Step> {
    let mut staying = cluster.replicas().filter(|(_, member)| !member.is_leaving);
    if let Some((node, member)) = staying.find(|(node, member)| seen.addresses.get(node) != Some(&member.address)) {
        return Some(Step::SetAddress(node, member.address.clone()));
    }
    let should_vote = cluster.replicas().filter(|(_, member)| member.should_vote()).map(|(node, _)| node);
    let wanted: BTreeSet<_> =
        should_vote.filter(|node| seen.voters.contains(node) || seen.ready.contains(node)).collect();
    let is_viable = |voters: &BTreeSet<NodeId>| voters.intersection(&seen.ready).count() * 2 > voters.len();
    let mut next = wanted.clone();
    if !wanted.contains(&seen.leader) {
        let mut successors = wanted.intersection(&seen.voters).filter(|node| seen.ready.contains(node));
        match successors.next().filter(|_| is_viable(&wanted) && !seen.is_joint) {
            Some(&successor) => return Some(Step::HandOver(successor)),
            None => next.insert(seen.leader),
        };
    }
    if (next != seen.voters || seen.is_joint) && is_viable(&next) {
        return Some(Step::SetVoters(next));
    }
    let (node, _) = cluster.replicas().find(|(node, member)| member.is_leaving && !seen.voters.contains(node))?;
    Some(if seen.addresses.contains_key(&node) { Step::Remove(node) } else { Step::Forget(node) })
}

impl Replica {
    pub(super) async fn keep_membership(self: Arc<Self>) {
        loop {
            let seen = self.seen();
            let step = seen.and_then(|seen| {
                self.yield_if_unreachable(&seen).or_else(|| next_step(self.group.machine.catalog().cluster(), &seen))
            });
            if let Some(step) = step {
                tracing::debug!("changing the Raft group: {step:?}");
                if let Ok(Ok(())) = timeout(self.timing.patience, self.take_step(step)).await {
                    continue;
                }
            }
            sleep(self.timing.retry()).await;
        }
    }

    /// Behind a firewall a leader's own calls are answered, so it would keep the lead and serve no other root.
    fn yield_if_unreachable(&self, seen: &Seen) -> Option<Step> {
        let silent_since = self.leading_since()?.max(*self.called_at.lock());
        let others: Vec<_> = seen.voters.intersection(&seen.ready).filter(|&&node| node != seen.leader).collect();
        let is_due = silent_since.elapsed() > self.timing.alive() + self.timing.probe();
        (is_due && others.len() * 2 > seen.voters.len()).then(|| {
            tracing::warn!("no other node can call this one, so it gives up the lead");
            Step::HandOver(*others[0])
        })
    }

    /// None unless this node leads, and has applied the group's latest change.
    fn seen(&self) -> Option<Seen> {
        let stored = self.leads_steadily().then(|| self.group.machine.membership())?;
        if stored.log_id() != self.group.raft.server_metrics().borrow_watched().membership_config.log_id() {
            return None;
        }
        let status = self.replica_status();
        let ready = status.iter().filter(|node| node.alive && node.lag.is_some_and(|lag| lag <= PROMOTION_LAG));
        Some(Seen {
            leader: self.group.id,
            addresses: stored.nodes().map(|(&id, node)| (NodeId(id), node.addr.clone())).collect(),
            voters: stored.voter_ids().map(NodeId).collect(),
            is_joint: stored.membership().get_joint_config().len() > 1,
            ready: ready.map(|node| node.id).collect(),
        })
    }

    async fn take_step(self: &Arc<Self>, step: Step) -> Result<()> {
        let change = match step {
            Step::SetAddress(node, address) => ChangeMembers::SetNodes([(node.0, BasicNode::new(address))].into()),
            Step::SetVoters(voters) => ChangeMembers::ReplaceAllVoters(voters.iter().map(|node| node.0).collect()),
            Step::Remove(node) => ChangeMembers::RemoveNodes([node.0].into()),
            Step::HandOver(node) => return self.hand_over(node).await,
            Step::Forget(node) => {
                return accepted(self.append_as_leader(Entry::Cluster(ClusterChange::Forget(node))).await?);
            }
        };
        self.group.raft.change_membership(change, true).await.map(drop).map_err(|_| no_majority())
    }

    /// Whether Raft treats the node as the catalog says, as far as this node has applied.
    pub(super) fn is_settled(&self, node: NodeId) -> bool {
        let (stored, catalog) = (self.group.machine.membership(), self.group.machine.catalog());
        let sets = stored.membership().get_joint_config();
        catalog.cluster().member(node).is_none_or(|member| {
            !member.is_leaving && sets.iter().all(|voters| voters.contains(&node.0) == member.should_vote())
        })
    }

    /// The other members of the Raft group.
    pub(super) fn others(&self) -> Vec<NodeId> {
        let members = self.group.raft.server_metrics().borrow_watched().membership_config.clone();
        members.nodes().map(|(&id, _)| NodeId(id)).filter(|&node| node != self.group.id).collect()
    }

    /// How many entries a follower is known to have. Only a leader can tell.
    pub(super) fn stored_by(&self, node: NodeId) -> Option<u64> {
        let metrics = self.group.raft.metrics();
        let matched = *metrics.borrow_watched().replication.as_ref()?.get(&node.0)?;
        Some(matched.next_index())
    }

    /// Makes another voter the leader, without the wait that an election has.
    pub(super) async fn hand_over(&self, to: NodeId) -> Result<()> {
        if to == self.group.id {
            return Ok(());
        }
        let status = self.leads_steadily().then(|| self.own_status()).ok_or_else(no_majority)?;
        let refusal = |why| Error::new(SqlState::ObjectNotInPrerequisiteState, format!("node {to} cannot lead: {why}"));
        match status.iter().find(|node| node.id == to).ok_or_else(|| fulmar_state::no_such_node(to))? {
            node if !node.is_voter || !node.roles.meta => return Err(refusal("it does not vote")),
            node if !node.alive => return Err(refusal("it is down")),
            node if node.lag.is_none_or(|lag| lag > PROMOTION_LAG) => return Err(refusal("it is far behind")),
            _ => {}
        }
        let (mut leader, before) = (self.watch_leader(), self.leader());
        let _handover = self.begin_handover().await;
        self.group.raft.trigger().transfer_leader(to.0).await.map_err(|e| self.group.stopped(e))?;
        let succeeded = leader.wait_for(|leader| leader.is_some() && *leader != before);
        timeout(self.timing.alive(), succeeded).await.map(drop).map_err(|_| no_majority())
    }

    /// Before a clean stop, so that writes pause for a round trip and not for an election.
    pub async fn retire(&self) {
        let status =
            if self.group.failure().is_none() && self.is_leader() { self.replica_status() } else { Vec::new() };
        let others = status.iter().filter(|node| node.id != self.group.id && node.is_voter && node.alive);
        if let Some(successor) = others.min_by_key(|node| self.peers.heard(node.id).map(|heard| heard.elapsed()))
            && let Err(error) = self.hand_over(successor.id).await
        {
            tracing::warn!("could not hand the lead to node {}: {error}", successor.id);
        }
    }
}
