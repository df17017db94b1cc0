//! Carries openraft's messages.

use std::time::Duration;

use fulmar_state::NodeId;
use fulmar_types::Error;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::{BasicNode, EntryPayload, LogIdOptionExt, RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;

use super::Peers;
use super::message::Request;
use crate::snapshot::{Snapshot, SnapshotData};
use crate::type_config::{LogEntry, TypeConfig, Vote};

type Answer<T> = Result<T, RPCError<TypeConfig>>;

pub struct Link {
    peers: Peers,
    to: NodeId,
}

impl RaftNetworkFactory<TypeConfig> for Peers {
    type Network = Link;

    async fn new_client(&mut self, target: u64, node: &BasicNode) -> Link {
        self.learn(NodeId(target), &node.addr);
        Link { peers: self.clone(), to: NodeId(target) }
    }
}

impl Link {
    async fn ask<T: DeserializeOwned>(&self, request: Request, limit: Duration) -> Answer<T> {
        self.peers.ask(self.to, &request, limit).await.map_err(|error| unreachable(error).into())
    }
}

fn unreachable(error: Error) -> Unreachable<TypeConfig> {
    Unreachable::from_string(error)
}

impl RaftNetworkV2<TypeConfig> for Link {
    type SnapshotData = SnapshotData;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<TypeConfig>,
        _: RPCOption,
    ) -> Answer<AppendEntriesResponse<TypeConfig>> {
        self.peers.announce(request.leader_commit.next_index());
        // openraft's own limit is the heartbeat's, which a large entry or a slow disk would never meet.
        let size = |entry: &LogEntry| if let EntryPayload::Normal(it) = &entry.payload { it.entry.len() } else { 0 };
        let limit = self.peers.tuning().timing.delivery(request.entries.iter().map(size).sum());
        self.ask(Request::Append(request), limit).await.inspect(|_| self.peers.note_heard(self.to))
    }

    async fn vote(&mut self, request: VoteRequest<TypeConfig>, option: RPCOption) -> Answer<VoteResponse<TypeConfig>> {
        self.ask(Request::Vote(request), option.hard_ttl()).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<TypeConfig>,
        option: RPCOption,
    ) -> Answer<VoteResponse<TypeConfig>> {
        self.ask(Request::PreVote(request), option.hard_ttl()).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<TypeConfig>,
        option: RPCOption,
    ) -> Answer<TransferLeaderResponse<TypeConfig>> {
        self.ask(Request::Transfer(request), option.hard_ttl()).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<TypeConfig>, StreamingError<TypeConfig>> {
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            sent = self.peers.send_snapshot(self.to, vote, snapshot) => sent.map_err(|error| unreachable(error).into()),
        }
    }
}
