//! What passes between nodes that are not of one cluster: a new site's first question, and fencing.
//!
//! A promoted site is a new cluster, so the old one's entries and votes mean nothing to it. The old one is fenced by an
//! entry in its own log, whichever side reaches the other first: the new leader keeps telling the old nodes, and those
//! ask their second sites as they start, and whenever one does not take the log.

use std::sync::Arc;

use fulmar_state::{Catalog, ClusterChange, ClusterId, Entry, Site, Successor};
use fulmar_types::Result;
use futures::FutureExt;
use futures::future::{join_all, select_ok};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::message::Request;
use super::peers::{cause, unanswered};
use super::{Peers, Replica, no_majority};
use crate::identity::Peering;
use crate::tuning::Tuning;

/// What the first node of a second site has to know before it marks its store.
#[derive(Serialize, Deserialize)]
pub struct Introduction {
    pub cluster: ClusterId,
    /// Those of the members that its site has already.
    pub addresses: Vec<String>,
}

impl Introduction {
    pub async fn ask(peering: &Peering, address: &str, tuning: Tuning) -> Result<Self> {
        let stranger = Peers::new(ClusterId(0), None, Some(peering.clone()), tuning);
        stranger.ask_whoever_is_at(address, &Request::Introduce(peering.site.clone())).await
    }
}

/// A cluster's last word.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fenced {
    pub successor: Successor,
    pub version: u64,
    /// Covers the fence.
    pub position: u64,
}

impl Peers {
    async fn ask_whoever_is_at<T: DeserializeOwned>(&self, address: &str, request: &Request) -> Result<T> {
        let answer = timeout(self.tuning().timing.probe(), self.call_at(address, None, request)).await;
        answer.map_err(|_| unanswered(address))?.map_err(cause)?
    }
}

impl Replica {
    pub(super) fn introduce(&self, site: &Site) -> Result<Introduction> {
        let catalog = self.group.machine.catalog();
        let members = catalog.cluster().members().filter(|(_, member)| member.site == *site && !member.is_leaving);
        let addresses = members.map(|(_, member)| member.address.clone()).collect();
        catalog.cluster().member(self.group.id).ok_or_else(no_majority)?;
        Ok(Introduction { cluster: self.peers.cluster(), addresses })
    }

    pub(super) fn successor_of(&self, cluster: ClusterId) -> Option<Successor> {
        let catalog = self.group.machine.catalog();
        catalog.cluster().predecessors().iter().find(|old| old.cluster == cluster).map(|old| old.successor.clone())
    }

    /// None unless this node has applied a fence.
    pub fn fenced(&self) -> Option<Fenced> {
        let (catalog, position) = (self.group.machine.catalog(), self.group.machine.covering_position());
        Some(Fenced { successor: catalog.cluster().successor()?.clone(), version: catalog.version(), position })
    }

    /// Only a leader can, which need not have finished its start.
    pub(super) async fn accept_fence(self: &Arc<Self>, successor: Successor) -> Result<Fenced> {
        if self.fenced().is_none() {
            self.append_as_leader(Entry::Cluster(ClusterChange::Fence(successor.clone()))).await?;
            tracing::warn!("{}", successor.refusal());
        }
        self.fenced().ok_or_else(no_majority)
    }

    /// One attempt at each of a cluster's addresses.
    pub async fn fence_at(&self, cluster: ClusterId, addresses: &[String], successor: &Successor) -> Result<Fenced> {
        if addresses.is_empty() {
            return Err(no_majority());
        }
        let stranger = Peers::new(cluster, None, self.peers.peering().cloned(), self.group.tuning);
        let request = Request::Fence(successor.clone());
        let calls = addresses.iter().map(|address| stranger.ask_whoever_is_at(address, &request).boxed());
        select_ok(calls).await.map(|(fenced, _)| fenced)
    }

    /// Asks the nodes of second sites that have not lately taken entries from this one.
    async fn find_successor(&self, catalog: &Catalog) -> Option<Successor> {
        let cluster = Some(catalog.cluster()).filter(|cluster| cluster.successor().is_none())?;
        let is_silent = |node| self.peers.heard(node).is_none_or(|heard| heard.elapsed() > self.timing.heartbeat * 2);
        let silent = cluster.replicas().filter(|&(node, member)| member.is_standby && is_silent(node));
        let request = Request::Successor;
        let answers = join_all(silent.map(|(_, member)| self.peers.ask_whoever_is_at(&member.address, &request))).await;
        answers.into_iter().find_map(|answer: Result<Option<Successor>>| answer.ok().flatten())
    }

    /// For a start, so that a site which comes back takes no commit first.
    pub async fn heed_successor(self: &Arc<Self>) -> Result<()> {
        if let Some(successor) = self.find_successor(&self.group.machine.catalog()).await {
            self.propose(Some(Entry::Cluster(ClusterChange::Fence(successor)))).await?;
        }
        if let Some(Fenced { successor, .. }) = self.fenced() {
            tracing::warn!("{}", successor.refusal());
        }
        Ok(())
    }

    pub(super) async fn watch_for_successor(self: Arc<Self>) {
        loop {
            sleep(self.timing.heartbeat).await;
            if self.is_leader()
                && let Some(successor) = self.find_successor(&self.group.machine.catalog()).await
            {
                timeout(self.timing.patience, self.accept_fence(successor)).await.ok();
            }
        }
    }

    pub(super) async fn fence_predecessors(self: Arc<Self>) {
        loop {
            sleep(self.timing.probe()).await;
            let unfenced = self.group.machine.catalog().cluster().predecessors().to_vec();
            for old in unfenced.iter().filter(|old| old.fenced_at.is_none() && self.is_leader()) {
                let Ok(fenced) = self.fence_at(old.cluster, &old.addresses, &old.successor).await else { continue };
                let lost = match (old.shared_version + 1, fenced.version) {
                    (first, last) if first == last => format!("its version {first} is lost"),
                    (first, last) if first < last => format!("its versions {first} to {last} are lost"),
                    _ => "no version is lost".into(),
                };
                tracing::warn!("the former site \"{}\" is now fenced: {lost}", old.site);
                let note = Entry::Cluster(ClusterChange::NoteFenced(old.cluster, fenced.version));
                timeout(self.timing.patience, self.append_as_leader(note)).await.ok();
            }
        }
    }
}
