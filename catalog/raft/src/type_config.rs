//! The types that openraft is instantiated with.

use std::fmt;

use bytes::Bytes;
use fulmar_state::{Entry, Outcome};
use openraft::type_config::alias;
use serde::{Deserialize, Serialize};

openraft::declare_raft_types!(pub TypeConfig: D = Proposal, R = Option<Outcome>);

pub type LogEntry = alias::EntryOf<TypeConfig>;
pub type LogId = alias::LogIdOf<TypeConfig>;
pub type Vote = alias::VoteOf<TypeConfig>;
pub type Membership = alias::StoredMembershipOf<TypeConfig>;
pub type SnapshotMeta = alias::SnapshotMetaOf<TypeConfig>;

/// A catalog entry, encoded by its proposer. Apply always decodes these bytes, so a replay cannot differ from the
/// first time.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal(pub Bytes);

impl Proposal {
    pub fn decode(&self, index: u64) -> Result<Entry, String> {
        postcard::from_bytes(&self.0).map_err(|cause| format!("could not decode entry {index}: {cause}"))
    }
}

/// Never shows the bytes: they are users' rows.
impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
