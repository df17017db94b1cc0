//! The state of the running servers, which no catalog holds.

use fulmar_state::{ClusterId, NodeId, Roles};

/// The caller need fill in only what the statement's tables read.
#[derive(Default)]
pub struct Live {
    pub nodes: Vec<NodeState>,
    pub cluster: Option<ClusterState>,
    pub caches: Vec<CacheState>,
}

pub struct NodeState {
    pub id: NodeId,
    /// None for a server that takes no peers.
    pub address: Option<String>,
    pub roles: Roles,
    pub is_leader: bool,
    pub is_voter: bool,
    /// Whether it is the node that runs the statement.
    pub is_local: bool,
    pub alive: bool,
    pub lag_entries: Option<u64>,
    pub release: String,
    pub max_feature_level: u32,
}

/// As the node that runs the statement knows it.
pub struct ClusterState {
    pub id: ClusterId,
    pub node: NodeId,
    pub leader: Option<NodeId>,
    pub term: Option<u64>,
    pub has_majority: bool,
    pub feature_level: u32,
    pub log_position: u64,
    pub version: u64,
}

/// One tier of the cache of the node that runs the statement.
pub struct CacheState {
    pub node: NodeId,
    pub tier: &'static str,
    pub capacity_bytes: u64,
    pub used_bytes: u64,
    pub hits: u64,
    pub misses: u64,
    pub missed_bytes: u64,
    pub evictions: u64,
}
