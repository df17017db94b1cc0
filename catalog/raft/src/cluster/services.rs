//! Calls between the layers above Raft on different nodes.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_state::NodeId;
use fulmar_types::{Result, SqlState};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::message::{Request, decode, encode};
use super::peers::{cause, unreachable};
use super::{Peers, Replica};

/// These travel by position: add new ones last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Service {
    Locks,
    Upkeep,
    Files,
    Ids,
    Barriers,
    Serving,
    Sites,
    Ping,
    Figures,
    Jobs,
    Lookups,
    Holdings,
}

pub trait Handler: Send + Sync {
    fn handle(&self, from: NodeId, request: Bytes) -> BoxFuture<'static, Result<Bytes>>;
}

/// A handler made of a function of typed requests.
pub struct Typed<H, Q>(H, PhantomData<fn(Q)>);

impl<H, Q> Typed<H, Q> {
    pub fn new(handle: H) -> Self {
        Self(handle, PhantomData)
    }
}

impl<H, Q, A, F> Handler for Typed<H, Q>
where
    H: Fn(NodeId, Q) -> F + Send + Sync,
    Q: DeserializeOwned,
    A: Serialize,
    F: Future<Output = Result<A>> + Send + 'static,
{
    fn handle(&self, from: NodeId, request: Bytes) -> BoxFuture<'static, Result<Bytes>> {
        let answer = decode(&request).map(|request| (self.0)(from, request));
        async move { encode(&answer?.await?) }.boxed()
    }
}

#[derive(Default)]
pub struct Services(RwLock<BTreeMap<Service, Registered>>);

/// With the runtime that it runs on.
type Registered = (Arc<dyn Handler>, Handle);

impl Services {
    pub fn register(&self, service: Service, handler: Arc<dyn Handler>) {
        self.0.write().insert(service, (handler, Handle::current()));
    }

    pub(super) async fn handle(&self, from: NodeId, service: Service, request: Bytes) -> Result<Bytes> {
        let (handler, runtime) =
            self.0.read().get(&service).cloned().ok_or_else(|| unreachable("the node is starting"))?;
        let handled = runtime.spawn(async move { handler.handle(from, request).await });
        handled.await.map_err(|_| unreachable("the node has stopped"))?
    }
}

impl Replica {
    pub async fn call_service(&self, to: NodeId, service: Service, request: Bytes) -> Result<Bytes> {
        if to == self.group.id {
            return self.services.handle(to, service, request).await;
        }
        let address = {
            let catalog = self.group.machine.catalog();
            catalog.cluster().member(to).filter(|member| !member.is_replica()).map(|member| member.address.clone())
        };
        self.peers.call_service(to, address.as_deref(), service, request).await
    }
}

impl Peers {
    /// A member of the Raft group needs no `address`.
    pub(super) async fn call_service(
        &self,
        to: NodeId,
        address: Option<&str>,
        service: Service,
        request: Bytes,
    ) -> Result<Bytes> {
        let request = Request::Service(service, request);
        let answer = match address {
            Some(address) => self.call_at(address, Some(to), &request).await,
            None => self.call(to, &request).await,
        };
        let why = match answer {
            // A node of another cluster has its address.
            Ok(Err(error)) if error.state() == SqlState::InvalidAuthorizationSpecification => error,
            Ok(answer) => return answer,
            Err(error) => cause(error),
        };
        Err(unreachable(format!("could not reach node {to}: {why}")))
    }
}
