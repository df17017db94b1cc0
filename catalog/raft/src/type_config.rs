//! The types that openraft is instantiated with.

use fulmar_state::Outcome;
use openraft::type_config::alias;

use crate::proposal::Proposal;
use crate::seam::runtime::HostRuntime;

openraft::declare_raft_types!(pub TypeConfig: D = Proposal, R = Option<Outcome>, AsyncRuntime = HostRuntime);

pub type LogEntry = alias::EntryOf<TypeConfig>;
pub type LogId = alias::LogIdOf<TypeConfig>;
pub type Vote = alias::VoteOf<TypeConfig>;
pub type Membership = alias::StoredMembershipOf<TypeConfig>;
pub type SnapshotMeta = alias::SnapshotMetaOf<TypeConfig>;
