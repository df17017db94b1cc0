//! What nodes say to each other. A reply is a `Result` of the type that its request names.
//!
//! Variants travel by position: add new ones last, and send them only from a feature level that every node has.

use std::fmt::Display;

use bytes::Bytes;
use fulmar_state::{ClusterId, Enrolment, NodeId, Site, Successor};
use fulmar_types::{Error, Result, SqlState};
use openraft::raft::{AppendEntriesRequest, TransferLeaderRequest, VoteRequest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Service;
use super::pulses::Beat;
use super::snapshot_transfer::Piece;
use crate::envelope;
use crate::proposal::Proposal;
use crate::type_config::TypeConfig;

/// Every release keeps this and the form of an error, so that it can say why it does not read the rest.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub cluster: ClusterId,
    /// None before it is admitted.
    pub from: Option<NodeId>,
    /// None if whoever has the address will do.
    pub to: Option<NodeId>,
    /// The lowest and highest feature level that the sender can run at.
    pub levels: (u32, u32),
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives an [`Admission`].
    Enrol(Enrolment),
    Append(AppendEntriesRequest<TypeConfig>),
    Vote(VoteRequest<TypeConfig>),
    PreVote(VoteRequest<TypeConfig>),
    Transfer(TransferLeaderRequest<TypeConfig>),
    /// Gives openraft's response after the last piece.
    Snapshot(Piece),
    /// Answered once the leader has applied it.
    Propose(Forwarded),
    /// Gives a [`ReadIndex`].
    ReadIndex {
        wants_lease: bool,
    },
    RevokeLease,
    /// Gives a list of [`super::NodeStatus`].
    Status,
    HandOver(NodeId),
    Service(Service, Bytes),
    /// From a data server outside Raft. Gives an [`Echo`](super::pulses::Echo).
    Beat(Beat),
    /// Gives the member's address, if there is such a member.
    Locate(NodeId),
    /// Gives an [`Introduction`](super::Introduction), whatever cluster the header names.
    Introduce(Site),
    /// Gives the [`Successor`] of the cluster that the header names, if this node is of it.
    Successor,
    /// Gives [`Fenced`](super::Fenced).
    Fence(Successor),
    /// Shows that a node is where it says.
    Hail,
}

#[derive(Serialize, Deserialize)]
pub enum Admission {
    Admitted(NodeId),
    /// The leader's address.
    AskAt(String),
}

/// A proposal, with what the leader would otherwise have to decode it for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Forwarded {
    pub proposal: Proposal,
    pub adds_data: bool,
    pub changes_answers: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ReadIndex {
    /// Covers every entry that was committed when the request was made.
    pub position: u64,
    pub is_leased: bool,
}

pub fn encode(value: &impl Serialize) -> Result<Bytes> {
    envelope::encode(value, Vec::new()).map(Bytes::from)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(unreadable)
}

pub fn unreadable(cause: impl Display) -> Error {
    Error::new(SqlState::ProtocolViolation, format!("could not read another node's message: {cause}"))
}
