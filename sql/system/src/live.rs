//! The state of the running servers, which no catalog holds.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{ClusterId, DatabaseId, Member, NodeId, RoleId, Roles, Site, Table, TableId};

/// The caller need fill in only what the statement's tables read.
#[derive(Default)]
pub struct Live {
    /// When the statement began.
    pub now: i64,
    pub nodes: Vec<NodeState>,
    pub cluster: Option<ClusterState>,
    pub caches: Vec<CacheState>,
    pub data_servers: Vec<DataServerState>,
    /// That of the node that runs the statement.
    pub own_site: Site,
    pub sites: Vec<SiteState>,
    pub checksums: Vec<ChecksumState>,
    pub pinned: BTreeMap<TableId, PinnedState>,
    pub pins: Vec<PinState>,
    pub lookups: Vec<LookupState>,
    pub sessions: Vec<SessionState>,
    pub locks: Vec<LockState>,
    /// These three are the reader's own.
    pub settings: Vec<SettingState>,
    pub statements: Vec<StatementState>,
    pub cursors: Vec<CursorState>,
}

pub struct SiteState {
    pub name: Site,
    pub state: &'static str,
    pub is_local: bool,
    pub in_touch: bool,
    pub version: Option<u64>,
    pub lag_versions: Option<u64>,
    pub lag_micros: Option<i64>,
    pub lag_bytes: Option<u64>,
    pub lost_from: Option<u64>,
}

pub struct ChecksumState {
    /// None for the definitions of all but tables.
    pub table: Option<Arc<Table>>,
    pub definition: Option<u128>,
    /// Their number and their checksum.
    pub rows: Option<(u64, u128)>,
    pub fault: Option<String>,
}

pub struct SessionState {
    pub pid: i32,
    pub user: RoleId,
    pub database: DatabaseId,
    pub application: String,
    /// Absent if the reader may not see it.
    pub activity: Option<ActivityState>,
}

pub struct ActivityState {
    pub client: Option<SocketAddr>,
    /// The version of TLS and the cipher suite.
    pub encryption: Option<(&'static str, String)>,
    pub started_at: i64,
    pub transaction_at: Option<i64>,
    pub query_at: Option<i64>,
    pub changed_at: i64,
    pub state: &'static str,
    /// The type and name of what it waits for.
    pub wait: Option<(&'static str, &'static str)>,
    pub query: String,
}

/// An advisory lock that a session holds or waits for.
pub struct LockState {
    pub pid: i32,
    pub database: DatabaseId,
    /// Its halves, and how many arguments gave them.
    pub key: (u32, u32, i16),
    pub is_shared: bool,
    pub is_granted: bool,
}

pub struct SettingState {
    pub name: &'static str,
    /// These three are in `unit`s, if it has one.
    pub value: String,
    pub default: String,
    pub initial: String,
    pub unit: Option<&'static str>,
    pub category: &'static str,
    pub description: &'static str,
    pub is_fixed: bool,
    pub source: &'static str,
    pub kind: &'static str,
    pub bounds: Option<(String, String)>,
    pub choices: Option<&'static [&'static str]>,
}

pub struct StatementState {
    pub name: String,
    pub text: String,
    pub prepared_at: i64,
    /// The OIDs of their types.
    pub parameters: Vec<u32>,
    pub results: Option<Vec<u32>>,
    pub is_from_sql: bool,
}

pub struct CursorState {
    pub name: String,
    pub text: String,
    pub created_at: i64,
    pub is_holdable: bool,
    pub is_binary: bool,
    pub is_scrollable: bool,
}

pub struct NodeState {
    pub id: NodeId,
    /// None for a server that takes no peers.
    pub address: Option<String>,
    pub roles: Roles,
    /// A data server's set, and its seat there.
    pub seat: Option<(String, u32)>,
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

pub struct DataServerState {
    pub id: NodeId,
    pub member: Member,
    pub is_up: bool,
    /// These two as the node that runs the statement sees it.
    pub is_avoided: bool,
    pub latency: Option<Duration>,
    /// The rest are none if it did not answer.
    pub scanned_rows: Option<u64>,
    pub jobs: Option<u64>,
    pub encoded_rows: Option<u64>,
    pub merged_rows: Option<u64>,
    pub verified_bytes: Option<u64>,
}

/// One tier of one node's cache.
pub struct CacheState {
    pub node: NodeId,
    pub tier: String,
    pub capacity_bytes: u64,
    pub used_bytes: u64,
    pub hits: u64,
    pub misses: u64,
    pub missed_bytes: u64,
    pub evictions: u64,
    pub pinned_bytes: u64,
}

/// How much of a serving table this node's cache has pinned.
pub struct PinnedState {
    pub files: u64,
    pub bytes: u64,
}

/// The files of a serving table that one data server has been told to pin.
pub struct PinState {
    pub node: NodeId,
    pub table: TableId,
    pub files: u64,
    pub pinned: PinnedState,
}

/// What this root has sent to one data server.
pub struct LookupState {
    pub node: NodeId,
    pub seeks: u64,
    pub requests: u64,
    pub calls: u64,
    pub descriptions: u64,
    pub hedges: u64,
    pub failures: u64,
    pub patience: Duration,
    pub is_silent: bool,
}
