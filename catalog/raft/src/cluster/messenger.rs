//! Calls between the layers above Raft, for code that runs both on replicas and on data servers outside it.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use fulmar_state::{ClusterId, NodeId};
use fulmar_types::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::message::{decode, encode};
use super::peers::unreachable;
use super::services::Services;
use super::{Handler, Peers, Replica, Service, Typed};
use crate::Transport;

/// A node of either kind.
pub(super) trait Exchange: Send + Sync {
    fn services(&self) -> &Services;

    fn call(&self, to: NodeId, service: Service, request: Bytes) -> BoxFuture<'_, Result<Bytes>>;
}

/// It does not keep its node alive, so a handler may hold one. Its methods are those of [`crate::Node`].
#[derive(Clone)]
pub struct Messenger {
    peers: Peers,
    node: Weak<dyn Exchange>,
}

impl Messenger {
    pub(super) fn new(peers: &Peers, node: &Arc<impl Exchange + 'static>) -> Self {
        let node = Arc::downgrade(node);
        Self { peers: peers.clone(), node }
    }

    pub fn id(&self) -> NodeId {
        self.peers.id()
    }

    pub fn cluster_id(&self) -> ClusterId {
        self.peers.cluster()
    }

    /// None on a single server.
    pub fn transport(&self) -> Option<&Arc<dyn Transport>> {
        self.peers.peering().map(|peering| &peering.transport)
    }

    pub fn serve(&self, service: Service, handler: Arc<dyn Handler>) {
        if let Some(node) = self.node.upgrade() {
            node.services().register(service, handler);
        }
    }

    pub fn call(&self, to: NodeId, service: Service, request: Bytes) -> BoxFuture<'static, Result<Bytes>> {
        let node = self.node.upgrade();
        async move { node.ok_or_else(|| unreachable("this node has stopped"))?.call(to, service, request).await }
            .boxed()
    }

    pub fn answer<Q, A, F>(&self, service: Service, handle: impl Fn(NodeId, Q) -> F + Send + Sync + 'static)
    where
        Q: DeserializeOwned + 'static,
        A: Serialize,
        F: Future<Output = Result<A>> + Send + 'static,
    {
        self.serve(service, Arc::new(Typed::new(handle)));
    }

    pub fn ask<'a, Q: Serialize, A: DeserializeOwned>(
        &'a self,
        to: NodeId,
        service: Service,
        request: &Q,
    ) -> BoxFuture<'a, Result<A>> {
        let request = encode(request);
        async move { decode(&self.call(to, service, request?).await?) }.boxed()
    }
}

impl Replica {
    pub fn messenger(self: &Arc<Self>) -> Messenger {
        Messenger::new(&self.peers, self)
    }
}

impl Exchange for Replica {
    fn services(&self) -> &Services {
        &self.services
    }

    fn call(&self, to: NodeId, service: Service, request: Bytes) -> BoxFuture<'_, Result<Bytes>> {
        self.call_service(to, service, request).boxed()
    }
}
