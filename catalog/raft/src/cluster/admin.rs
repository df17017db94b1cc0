//! The state of the nodes, and the changes that an operator asks for.

use std::sync::Arc;

use fulmar_state::{Catalog, ClusterChange, Entry, Member, NodeId, Roles, removed};
use fulmar_types::{Error, Result, SqlState};
use openraft::async_runtime::WatchReceiver;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::message::Request;
use super::{Replica, no_majority};
use crate::group::accepted;

/// How many times a statement's patience an operator waits for a change, which may need a snapshot sent.
const CHANGE_PATIENCE: u32 = 6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeStatus {
    pub id: NodeId,
    pub address: String,
    pub roles: Roles,
    /// A data server's set, and its seat there.
    pub seat: Option<(String, u32)>,
    pub release: String,
    pub max_level: u32,
    pub is_leader: bool,
    pub is_voter: bool,
    pub alive: bool,
    /// How many committed entries it lacks. Only a leader can tell.
    pub lag: Option<u64>,
}

impl Replica {
    pub async fn status(&self) -> Result<Vec<NodeStatus>> {
        let leader = self.leader().filter(|leader| leader.node != self.group.id && !self.reads.is_failing());
        let Some(leader) = leader else { return Ok(self.own_status()) };
        Ok(self
            .peers
            .ask(leader.node, &Request::Status, self.timing.probe())
            .await
            .unwrap_or_else(|_| self.own_status()))
    }

    pub(super) fn own_status(&self) -> Vec<NodeStatus> {
        let catalog = self.group.machine.catalog();
        self.status_of(&catalog, catalog.cluster().members())
    }

    /// Without the data servers outside Raft, of which there may be many.
    pub(super) fn replica_status(&self) -> Vec<NodeStatus> {
        let catalog = self.group.machine.catalog();
        self.status_of(&catalog, catalog.cluster().replicas())
    }

    fn status_of<'a>(&self, catalog: &Catalog, nodes: impl Iterator<Item = (NodeId, &'a Member)>) -> Vec<NodeStatus> {
        let applied = self.group.machine.position();
        let members = self.group.raft.server_metrics().borrow_watched().membership_config.clone();
        let leader = self.leader().filter(|_| !self.reads.is_failing()).map(|leader| leader.node);
        let status = nodes.map(|(id, member)| {
            let is_own = id == self.group.id;
            let stored = if is_own { self.is_leader().then_some(applied) } else { self.stored_by(id) };
            let alive = match member.is_replica() {
                true => is_own || self.peers.heard(id).is_some_and(|heard| heard.elapsed() < self.timing.alive()),
                false => leader.is_some() && catalog.is_up(id),
            };
            NodeStatus {
                id,
                address: member.address.clone(),
                roles: member.roles,
                seat: member.is_data_server().then(|| (member.set.clone(), member.seat)),
                release: member.release.clone(),
                max_level: member.max_level,
                is_leader: leader == Some(id),
                is_voter: members.voter_ids().any(|voter| voter == id.0),
                alive,
                lag: stored.map(|stored| applied.saturating_sub(stored)),
            }
        });
        status.collect()
    }

    pub async fn change(self: &Arc<Self>, change: ClusterChange) -> Result<()> {
        let node = match change {
            ClusterChange::SetRoles(node, _) | ClusterChange::Leave(node) => Some(node),
            _ => None,
        };
        if self.peers.peering().is_none() {
            if matches!(change, ClusterChange::SetRoles(node, roles) if node == self.group.id && roles != Roles::ALL) {
                let error = Error::new(SqlState::ObjectNotInPrerequisiteState, "a single server needs every role");
                return Err(error.hint("Start it with --cluster-listen, so that other nodes can join."));
            }
            return accepted(self.group.append_own(Entry::Cluster(change)).await?);
        }
        self.catch_up().await?;
        self.check_viable(&change).await?;
        accepted(self.propose(Some(Entry::Cluster(change))).await?)?;
        let Some(node) = node else { return Ok(()) };
        let deadline = Instant::now() + self.timing.patience * CHANGE_PATIENCE;
        while !self.is_settled(node) {
            match self.group.failure() {
                Some(error) if node == self.group.id && error == removed() => break,
                Some(error) => return Err(error),
                None if Instant::now() < deadline => sleep(self.timing.retry()).await,
                None => {
                    let message = format!("the change of node {node} is recorded, but has not taken effect yet");
                    return Err(Error::new(SqlState::StatementCompletionUnknown, message)
                        .hint("It will once the nodes concerned are up and have caught up. Watch fulmar.nodes."));
                }
            }
        }
        Ok(())
    }

    /// Refuses a change that could take effect only once some node comes back.
    async fn check_viable(&self, change: &ClusterChange) -> Result<()> {
        let next = self.group.machine.catalog().cluster().changed(change)?;
        let status = self.status().await?;
        let voters: Vec<_> =
            status.iter().filter(|node| next.member(node.id).is_some_and(|it| it.should_vote())).collect();
        let up = voters.iter().filter(|node| node.alive).count();
        let refusal = |message| Err(Error::new(SqlState::ObjectNotInPrerequisiteState, message));
        if let ClusterChange::SetRoles(id, _) = change
            && voters.iter().any(|node| node.id == *id && !node.is_voter && !node.alive)
        {
            return refusal(format!("node {id} is down, so it cannot begin to vote"));
        }
        if up * 2 <= voters.len() {
            return refusal(format!("that would leave {} metadata servers with only {up} up", voters.len()));
        }
        Ok(())
    }

    pub async fn make_leader(&self, node: NodeId) -> Result<()> {
        let deadline = Instant::now() + self.timing.patience * 2;
        loop {
            if !self.group.machine.is_alone() {
                self.catch_up().await?;
            }
            self.group.machine.catalog().cluster().member(node).ok_or_else(|| fulmar_state::no_such_node(node))?;
            let asked = match self.leader().map(|leader| leader.node) {
                Some(leader) if leader == node => return Ok(()),
                Some(leader) if leader == self.group.id => self.hand_over(node).await,
                Some(leader) => self.peers.ask(leader, &Request::HandOver(node), self.timing.patience).await,
                None => Err(no_majority()),
            };
            match asked {
                Err(error) if error.state() == SqlState::ObjectNotInPrerequisiteState => return Err(error),
                _ if Instant::now() >= deadline => return asked.and(Err(no_majority())),
                _ => sleep(self.timing.retry()).await,
            }
        }
    }
}
