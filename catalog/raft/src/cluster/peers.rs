//! Sends requests to other nodes, and remembers where they are and when each last answered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fulmar_state::{ClusterId, NodeId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::message::{Header, Request, decode, encode};
use crate::CallError;
use crate::identity::Peering;
use crate::tuning::Tuning;

/// Clones share one directory.
#[derive(Clone)]
pub struct Peers(Arc<Shared>);

struct Shared {
    cluster: ClusterId,
    id: Option<NodeId>,
    peering: Option<Peering>,
    tuning: Tuning,
    known: Mutex<BTreeMap<NodeId, Peer>>,
    announced: AtomicU64,
}

struct Peer {
    address: String,
    /// The one in the Raft group's list, which lags when a node moves.
    listed: String,
    /// The latest start that has told this node its address.
    start: u64,
    met: Instant,
    heard: Option<Instant>,
}

impl Peers {
    pub(super) fn new(cluster: ClusterId, id: Option<NodeId>, peering: Option<Peering>, tuning: Tuning) -> Self {
        Self(Arc::new(Shared { cluster, id, peering, tuning, known: Mutex::default(), announced: AtomicU64::new(0) }))
    }

    /// 0 until it is admitted.
    pub fn id(&self) -> NodeId {
        self.0.id.unwrap_or_default()
    }

    #[inline]
    pub fn peering(&self) -> Option<&Peering> {
        self.0.peering.as_ref()
    }

    pub(super) fn cluster(&self) -> ClusterId {
        self.0.cluster
    }

    pub(super) fn tuning(&self) -> &Tuning {
        &self.0.tuning
    }

    pub(super) fn learn(&self, node: NodeId, address: &str) {
        let new = || Peer { address: String::new(), listed: String::new(), start: 0, met: Instant::now(), heard: None };
        let mut known = self.0.known.lock();
        let peer = known.entry(node).or_insert_with(new);
        if peer.listed != address {
            (peer.address, peer.listed) = (address.into(), address.into());
        }
    }

    pub(super) fn redirect(&self, node: NodeId, address: &str, start: u64) {
        if let Some(peer) = self.0.known.lock().get_mut(&node).filter(|peer| peer.start < start) {
            (peer.address, peer.start) = (address.into(), start);
        }
    }

    pub(super) fn address_of(&self, node: NodeId) -> Option<String> {
        self.0.known.lock().get(&node).map(|peer| peer.address.clone())
    }

    pub(super) fn note_heard(&self, node: NodeId) {
        if let Some(peer) = self.0.known.lock().get_mut(&node) {
            peer.heard = Some(Instant::now());
        }
    }

    /// When it last took part in replication with this node.
    pub(super) fn heard(&self, node: NodeId) -> Option<Instant> {
        self.0.known.lock().get(&node)?.heard
    }

    /// Or else when this node first learnt of it.
    pub(super) fn heard_or_met(&self, node: NodeId) -> Option<Instant> {
        self.0.known.lock().get(&node).map(|peer| peer.heard.unwrap_or(peer.met))
    }

    /// To be called before another node is told that so many entries are committed. It may then show them to a
    /// client, so this node may not read until it has applied them too.
    pub(super) fn announce(&self, position: u64) {
        self.0.announced.fetch_max(position, SeqCst);
    }

    pub fn announced(&self) -> u64 {
        self.0.announced.load(SeqCst)
    }

    /// The inner result is the other node's.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        to: NodeId,
        request: &Request,
    ) -> Result<Result<T>, CallError> {
        let unknown = || CallError::NotSent(unreachable(format!("the address of node {to} is not known here")));
        self.call_at(&self.address_of(to).ok_or_else(unknown)?, Some(to), request).await
    }

    pub(super) async fn call_at<T: DeserializeOwned>(
        &self,
        address: &str,
        to: Option<NodeId>,
        request: &Request,
    ) -> Result<Result<T>, CallError> {
        let Shared { cluster, id, peering, tuning, .. } = &*self.0;
        let peering = peering.as_ref().ok_or_else(|| CallError::NotSent(unreachable("this server has no peers")))?;
        let header = Header { cluster: *cluster, from: *id, to, levels: tuning.levels };
        let message = encode(&(header, request)).map_err(CallError::NotSent)?;
        decode(&peering.transport.call(address, message).await?).map_err(CallError::Lost)
    }

    /// For a caller that need not know whether a request that failed was delivered.
    pub(super) async fn ask<T: DeserializeOwned>(&self, to: NodeId, request: &Request, limit: Duration) -> Result<T> {
        timeout(limit, self.call(to, request)).await.map_err(|_| unanswered(format!("node {to}")))?.map_err(cause)?
    }
}

pub(super) fn cause(error: CallError) -> Error {
    let (CallError::NotSent(cause) | CallError::Lost(cause) | CallError::Refused(cause)) = error;
    cause
}

pub(super) fn unanswered(who: impl std::fmt::Display) -> Error {
    unreachable(format!("{who} did not answer in time"))
}

pub(super) fn unreachable(message: impl Into<String>) -> Error {
    Error::new(SqlState::ConnectionFailure, message)
}
