//! Lets a commit that apply keeps sending back to check its keys go alone, so that it cannot starve.
//!
//! Every node has a gate that its own keyed commits pass together, which costs no message. The commit that starves
//! shuts them all. Safety does not rest on it, so a node that does not answer is left out.

use std::sync::{Arc, Weak};
use std::time::Duration;

use fulmar_raft::{Node, Service};
use fulmar_state::NodeId;
use fulmar_types::Result;
use futures::future::join_all;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock, RwLockReadGuard, RwLockWriteGuard, watch};
use tokio::time::timeout;

use super::message::{Body, Call, Response};
use crate::database::Shared;

pub(crate) struct KeyGate {
    gate: Arc<RwLock<()>>,
    /// Whether a commit of this node wants the other nodes' gates shut.
    is_pausing: watch::Sender<bool>,
    beat: Duration,
}

/// Dropping it opens the gates.
pub(crate) struct Shut<'a> {
    gate: &'a KeyGate,
    _own: RwLockWriteGuard<'a, ()>,
}

impl Drop for Shut<'_> {
    fn drop(&mut self) {
        self.gate.is_pausing.send_replace(false);
    }
}

impl KeyGate {
    pub(super) fn new(beat: Duration) -> Self {
        Self { gate: Arc::default(), is_pausing: watch::Sender::new(false), beat }
    }

    pub async fn pass(&self) -> RwLockReadGuard<'_, ()> {
        self.gate.read().await
    }

    /// Returns once the keyed commits that were under way on any node are applied here. The caller holds the lock on
    /// [`Object::KeyGate`](super::Object::KeyGate), or two would each shut the other out.
    pub async fn shut(&self, node: &Node) -> Result<Shut<'_>> {
        let shut = Shut { gate: self, _own: self.gate.write().await };
        if !node.is_alone() {
            self.is_pausing.send_replace(true);
            let catalog = node.catalog();
            let others = catalog.cluster().primary_replicas().map(|(id, _)| id).filter(|&id| id != node.id());
            let answers = join_all(others.map(|id| self.ask(node, id, &Call::Pause))).await;
            node.reach(answers.iter().flatten().map(|response| response.position).max().unwrap_or(0)).await?;
        }
        Ok(shut)
    }

    /// Shuts this node's gate for as long as `caller` answers that it is pausing.
    pub(super) async fn pause(shared: &Arc<Shared>, caller: NodeId) {
        let shut = shared.locks.key_gate.gate.clone().write_owned().await;
        tokio::spawn(Self::hold(Arc::downgrade(shared), caller, shut));
    }

    async fn hold(shared: Weak<Shared>, caller: NodeId, _shut: OwnedRwLockWriteGuard<()>) {
        while let Some(shared) = shared.upgrade() {
            let response = shared.locks.key_gate.ask(&shared.node, caller, &Call::IsPausing).await;
            if !matches!(response, Some(Response { body: Body::Pausing(true), .. })) {
                return;
            }
        }
    }

    /// Answers as soon as it is not, or else after a beat.
    pub(super) async fn is_pausing(&self) -> bool {
        timeout(self.beat, self.is_pausing.subscribe().wait_for(|is_pausing| !is_pausing)).await.is_err()
    }

    async fn ask(&self, node: &Node, to: NodeId, call: &Call) -> Option<Response> {
        timeout(self.beat * 2, node.ask::<Call, Response>(to, Service::Locks, call)).await.ok()?.ok()
    }
}
