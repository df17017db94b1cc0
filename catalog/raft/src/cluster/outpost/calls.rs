//! A data server's calls to other nodes, and its answers to theirs.

use std::sync::Arc;

use bytes::Bytes;
use fulmar_state::NodeId;
use fulmar_types::{Result, SqlState};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::Post;
use crate::Receiver;
use crate::cluster::message::{Admission, Header, Request, decode, unreadable};
use crate::cluster::messenger::Exchange;
use crate::cluster::peers::{cause, unreachable};
use crate::cluster::pulses::Echo;
use crate::cluster::receive::{receiver_for, reply};
use crate::cluster::services::Services;
use crate::cluster::{Service, no_majority};

impl Post {
    pub(super) fn receiver(self: &Arc<Self>) -> Receiver {
        receiver_for(self, |post, message| async move { post.receive(message).await })
    }

    async fn receive(&self, message: Bytes) -> Result<Bytes> {
        let (header, body) = postcard::take_from_bytes::<Header>(&message).map_err(unreadable)?;
        self.peers.check_addressee(&header)?;
        let request = decode(body)?;
        drop(message);
        match request {
            Request::Service(service, request) => {
                reply(self.services.handle(header.from.unwrap_or_default(), service, request).await?)
            }
            Request::Hail => reply(()),
            // Any member can be named by --join.
            Request::Enrol(_) => reply(Admission::AskAt(self.leader_address()?)),
            Request::Beat(_) => reply(Echo::AskAt(self.leader_address()?)),
            _ => Err(unreachable(format!("node {} does not follow the log", self.peers.id()))),
        }
    }

    fn leader_address(&self) -> Result<String> {
        self.leader.lock().clone().ok_or_else(no_majority)
    }

    async fn address_of(&self, node: NodeId) -> Result<String> {
        let replica = self.record.lock().replicas.get(&node).cloned();
        if let Some(address) = replica.or_else(|| self.located.lock().get(&node).cloned()) {
            return Ok(address);
        }
        let unknown = || unreachable("its address is not known here");
        let leader = self.leader_address().map_err(|_| unknown())?;
        let answer = self.peers.call_at::<Option<String>>(&leader, None, &Request::Locate(node)).await;
        let address = answer.map_err(cause)??.ok_or_else(unknown)?;
        self.located.lock().insert(node, address.clone());
        Ok(address)
    }

    async fn call_service(&self, to: NodeId, service: Service, request: Bytes) -> Result<Bytes> {
        if to == self.peers.id() {
            return self.services.handle(to, service, request).await;
        }
        let address =
            self.address_of(to).await.map_err(|why| unreachable(format!("could not reach node {to}: {why}")))?;
        let answer = self.peers.call_service(to, Some(&address), service, request).await;
        // It may have moved.
        if answer.as_ref().is_err_and(|error| error.state() == SqlState::ConnectionFailure) {
            self.located.lock().remove(&to);
        }
        answer
    }
}

impl Exchange for Post {
    fn services(&self) -> &Services {
        &self.services
    }

    fn call(&self, to: NodeId, service: Service, request: Bytes) -> BoxFuture<'_, Result<Bytes>> {
        self.call_service(to, service, request).boxed()
    }
}
