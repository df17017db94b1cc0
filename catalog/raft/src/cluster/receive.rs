//! Answers other nodes' requests.

use std::sync::Arc;

use bytes::Bytes;
use fulmar_state::{NodeId, check_level, removed};
use fulmar_types::{Error, Result, SqlState};
use futures::FutureExt;
use openraft::raft::VoteRequest;
use serde::Serialize;
use tokio::time::Instant;

use super::message::{Header, Request, decode, encode, unreadable};
use super::peers::unreachable;
use super::{Peers, Replica, no_majority};
use crate::Receiver;
use crate::type_config::TypeConfig;

impl Replica {
    pub(super) fn receiver(self: &Arc<Self>) -> Receiver {
        receiver_for(self, |replica, message| async move { replica.receive(message).await })
    }

    async fn receive(self: &Arc<Self>, message: Bytes) -> Result<Bytes> {
        let (header, body) = postcard::take_from_bytes::<Header>(&message).map_err(unreadable)?;
        let request = decode(body);
        if !matches!(request, Ok(Request::Introduce(_) | Request::Successor)) {
            self.check_sender(&header)?;
        }
        if !matches!(request, Ok(Request::Enrol(_))) {
            // An enrolment is refused with its release's name.
            self.check_levels(&header)?;
        }
        drop(message);
        let (group, from) = (&self.group, header.from.unwrap_or_default());
        let raft = &group.raft;
        match request? {
            Request::Enrol(enrolment) => {
                self.note_address(from, &enrolment);
                reply(self.admit(enrolment).await?)
            }
            Request::Append(request) => {
                self.peers.note_heard(from);
                reply(raft.append_entries(request).await.map_err(|e| group.stopped(e))?)
            }
            Request::Vote(request) => reply(raft.vote(self.may_vote(request)?).await.map_err(|e| group.stopped(e))?),
            Request::PreVote(request) => {
                reply(raft.pre_vote(self.may_vote(request)?).await.map_err(|e| group.stopped(e))?)
            }
            Request::Transfer(request) => {
                reply(raft.handle_transfer_leader(request).await.map_err(|e| group.stopped(e))?)
            }
            Request::Snapshot(piece) => reply(self.receive_snapshot(piece).await?),
            Request::RevokeLease => {
                self.reads.give_up_lease();
                reply(())
            }
            Request::Introduce(site) => reply(self.introduce(&site)?),
            Request::Successor => reply(self.successor_of(header.cluster)),
            Request::Fence(successor) => reply(self.accept_fence(successor).await?),
            _ if group.machine.catalog().cluster().has_removed(from) => Err(removed()),
            Request::Propose(forwarded) => reply(self.receive_proposal(forwarded).await?),
            Request::ReadIndex { wants_lease } => {
                if group.machine.catalog().cluster().is_standby(from) {
                    // It may be too far away to answer a heartbeat in time.
                    self.peers.note_heard(from);
                } else {
                    *self.called_at.lock() = Instant::now();
                }
                reply(self.read_index(from, wants_lease).await?)
            }
            Request::Status if self.leads_steadily() => reply(self.own_status()),
            Request::Status => Err(no_majority()),
            Request::HandOver(to) => reply(self.hand_over(to).await?),
            Request::Beat(beat) => reply(self.hear(from, beat).await?),
            Request::Hail => reply(()),
            Request::Locate(node) => reply(group.machine.catalog().cluster().member(node).map(|it| &it.address)),
            Request::Service(service, request) => reply(self.services.handle(from, service, request).await?),
        }
    }

    fn check_sender(&self, header: &Header) -> Result<()> {
        self.peers.check_addressee(header)?;
        match self.group.failure() {
            Some(_) => Err(unreachable(format!("node {} has stopped", self.group.id))),
            None => Ok(()),
        }
    }

    /// A node whose catalog lags may still be at a lower level than the sender needs, so only the top is checked.
    fn check_levels(&self, header: &Header) -> Result<()> {
        let (level, from) = (self.group.machine.catalog().cluster().feature_level(), header.from.unwrap_or(NodeId(0)));
        if level <= header.levels.1 {
            return Ok(());
        }
        check_level(level, &(header.levels.0..=header.levels.1), &format!("on node {from}"))
    }

    /// openraft gives no vote soon after it has heard from a leader, which leases rely on. A restart forgets that.
    fn may_vote(&self, request: VoteRequest<TypeConfig>) -> Result<VoteRequest<TypeConfig>> {
        if request.leadership_transfer || self.started.elapsed() >= self.timing.election_min() {
            Ok(request)
        } else {
            Err(unreachable(format!("node {} has only just started", self.group.id)))
        }
    }
}

impl Peers {
    pub(super) fn check_addressee(&self, header: &Header) -> Result<()> {
        let (ours, theirs) = (self.cluster(), header.cluster);
        if ours != theirs {
            let address = self.peering().map_or("", |peering| &peering.advertise);
            let message = format!("the node at {address} belongs to another cluster: {ours}, and not {theirs}");
            return Err(Error::new(SqlState::InvalidAuthorizationSpecification, message)
                .hint("Check --join and --store. A node takes its cluster from the store that it first starts with."));
        }
        // A node that took over an address must not answer, or vote, for the one that had it.
        match header.to.filter(|&to| to != self.id()) {
            Some(to) => Err(unreachable(format!("node {} now has the address of node {to}", self.id()))),
            None => Ok(()),
        }
    }
}

/// It does not keep the node alive.
pub(super) fn receiver_for<N, F>(
    node: &Arc<N>,
    receive: impl Fn(Arc<N>, Bytes) -> F + Send + Sync + 'static,
) -> Receiver
where
    N: Send + Sync + 'static,
    F: Future<Output = Result<Bytes>> + Send + 'static,
{
    let node = Arc::downgrade(node);
    Arc::new(move |message| {
        let receiving = node.upgrade().map(|node| receive(node, message));
        async move {
            let reply = match receiving {
                Some(receiving) => receiving.await,
                None => Err(unreachable("the node has stopped")),
            };
            reply.or_else(|error| encode(&Err::<(), _>(error))).unwrap_or_default()
        }
        .boxed()
    })
}

pub(super) fn reply(value: impl Serialize) -> Result<Bytes> {
    encode(&Ok::<_, ()>(value))
}
