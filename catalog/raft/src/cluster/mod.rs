//! What a node does with its peers. `docs/replication.md` says why it is safe.
//!
//! | module | job |
//! | --- | --- |
//! | `message`, `peers`, `receive` | what nodes say, sending it, and answering it |
//! | `replication`, `snapshot_transfer` | openraft's own messages |
//! | `join` | being admitted, at every start |
//! | `membership` | the leader's work to make the Raft group match the catalog's list of nodes |
//! | `propose` | committing an entry from any node, once |
//! | `reads`, `leases` | knowing that the local catalog is current; the leader's side of that |
//! | `succession` | fencing a cluster whose second site has been promoted |
//! | `admin` | the state of the nodes, and changes that an operator asks for |
//! | `services`, `messenger` | calls between the layers above |
//! | `outpost`, `pulses` | a data server outside Raft; the leader's side of its heartbeat |

mod admin;
mod join;
mod leases;
mod membership;
mod message;
mod messenger;
mod outpost;
mod peers;
mod propose;
mod pulses;
mod reads;
mod receive;
mod replication;
mod services;
mod snapshot_transfer;
mod succession;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use fulmar_state::NodeId;
use fulmar_types::{Error, Result, SqlState};
use openraft::async_runtime::WatchReceiver;
use openraft::vote::RaftLeaderId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub use self::admin::NodeStatus;
use self::leases::Leases;
pub use self::message::{decode, encode};
pub use self::messenger::Messenger;
pub use self::outpost::Outpost;
pub use self::peers::Peers;
use self::pulses::Pulses;
use self::reads::Reads;
use self::services::Services;
pub use self::services::{Handler, Service, Typed};
use self::snapshot_transfer::Incoming;
pub use self::succession::{Fenced, Introduction};
use crate::group::Group;
use crate::tuning::Timing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leadership {
    pub node: NodeId,
    pub term: u64,
}

pub struct Replica {
    pub group: Group,
    pub peers: Peers,
    pub services: Services,
    timing: Timing,
    started: Instant,
    /// Where Raft's own work runs, so that it never waits behind a statement's.
    runtime: Handle,
    leader: watch::Sender<Option<Leadership>>,
    reads: Reads,
    leases: Leases,
    incoming: Incoming,
    pulses: Pulses,
    /// When another node last asked for a read index, which each does every second.
    called_at: Mutex<Instant>,
}

impl Replica {
    pub fn new(group: Group, peers: Peers, runtime: Handle) -> Self {
        let (timing, started) = (group.tuning.timing, Instant::now());
        let (reads, leases) = (Reads::new(), Leases::new(started, timing));
        let (services, incoming, leader) = (Services::default(), Incoming::default(), watch::Sender::new(None));
        Self {
            group,
            peers,
            services,
            timing,
            started,
            runtime,
            leader,
            reads,
            leases,
            incoming,
            pulses: Pulses::default(),
            called_at: Mutex::new(started),
        }
    }

    /// Starts answering peers, and the tasks that last as long as the node.
    pub fn start(self: &Arc<Self>) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(self).snapshot_when_due());
        if let Some(peering) = self.peers.peering() {
            self.learn_addresses();
            peering.transport.listen(self.receiver());
            tasks.spawn_on(Arc::clone(self).follow_raft(), &self.runtime);
            tasks.spawn_on(Arc::clone(self).keep_current(), &self.runtime);
            tasks.spawn_on(Arc::clone(self).keep_membership(), &self.runtime);
            tasks.spawn_on(Arc::clone(self).watch_for_successor(), &self.runtime);
            tasks.spawn_on(Arc::clone(self).fence_predecessors(), &self.runtime);
        }
        tasks
    }

    pub fn leader(&self) -> Option<Leadership> {
        *self.leader.borrow()
    }

    pub fn watch_leader(&self) -> watch::Receiver<Option<Leadership>> {
        self.leader.subscribe()
    }

    pub fn is_leader(&self) -> bool {
        self.leader().is_some_and(|leader| leader.node == self.group.id)
    }

    pub fn term(&self) -> u64 {
        self.group.raft.server_metrics().borrow_watched().vote.leader_id.term()
    }

    pub fn note_leader(&self, leader: Option<Leadership>) {
        if self.leader.send_if_modified(|known| std::mem::replace(known, leader) != leader)
            && let Some(Leadership { node, term }) = leader.filter(|_| !self.group.machine.is_alone())
        {
            tracing::info!("node {node} leads in term {term}");
        }
    }

    async fn follow_raft(self: Arc<Self>) {
        let mut metrics = self.group.raft.server_metrics();
        loop {
            self.learn_addresses();
            let (leader, term) = {
                let metrics = metrics.borrow_and_update();
                (metrics.current_leader, metrics.vote.leader_id.term())
            };
            self.note_leader(leader.map(|node| Leadership { node: NodeId(node), term }));
            if let Err(error) = metrics.changed().await {
                self.note_leader(None);
                self.group.stopped(error);
                return;
            }
        }
    }

    fn learn_addresses(&self) {
        let members = self.group.raft.server_metrics().borrow_watched().membership_config.clone();
        members.nodes().for_each(|(&id, node)| self.peers.learn(NodeId(id), &node.addr));
    }

    pub async fn snapshot(&self) -> Result<()> {
        // A follower that is a few entries behind would otherwise be sent the whole snapshot.
        let followers = |position| async move {
            let deadline = Instant::now() + self.timing.alive();
            let is_behind = |node: &NodeStatus| {
                node.alive && node.id != self.group.id && self.stored_by(node.id).is_some_and(|has| has < position)
            };
            while self.replica_status().iter().any(is_behind) && Instant::now() < deadline {
                sleep(self.timing.retry()).await;
            }
        };
        self.group.snapshot(followers).await
    }

    async fn snapshot_when_due(self: Arc<Self>) {
        loop {
            self.group.machine.snapshot_due().await;
            if let Err(error) = self.snapshot().await {
                tracing::warn!("could not take a snapshot of the catalog: {error}");
            }
        }
    }
}

pub fn no_majority() -> Error {
    Error::new(SqlState::CannotConnectNow, "this node cannot reach a majority of the cluster's metadata servers")
        .hint("Try again, or connect to another node. fulmar.nodes shows what this one knows.")
}
