//! Statements about the connection. They are not bound: the session resolves any names as it runs them.

use std::fmt;

use fulmar_state::{NodeId, Roles, TableLock};

#[derive(Clone, Debug, PartialEq)]
pub enum SessionCommand {
    /// `start` tells `START TRANSACTION`, whose tag differs, from `BEGIN`.
    Begin {
        modes: TransactionModes,
        start: bool,
    },
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    Lock(LockTables),
    CreateSnapshot {
        name: String,
        if_not_exists: bool,
    },
    DropSnapshot {
        name: String,
        if_exists: bool,
    },
    /// `name` is in lower case. `values` has the items of the list, unquoted, and is empty for `DEFAULT`.
    /// `SET TIME ZONE`, `SET NAMES` and `SET SCHEMA` arrive under their settings' names; a zone given as an
    /// interval arrives as `INTERVAL '-08:00'`.
    Set {
        name: String,
        values: Vec<String>,
        local: bool,
    },
    SetTransaction(TransactionModes),
    /// `SET SESSION CHARACTERISTICS AS TRANSACTION`.
    SetTransactionDefaults(TransactionModes),
    /// No name means `ALL`, here and in the next two.
    Reset(Option<String>),
    Show(Option<String>),
    Deallocate(Option<String>),
    Discard(Discard),
    CloseAll,
    UnlistenAll,
    Cluster(ClusterCommand),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClusterCommand {
    SetRoles { node: NodeName, roles: Roles },
    DropNode { node: NodeName, if_exists: bool },
    SetLeader(NodeName),
    SetFeatureLevel(u32),
}

impl ClusterCommand {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::SetRoles { .. } => "ALTER NODE",
            Self::DropNode { .. } => "DROP NODE",
            Self::SetLeader(_) | Self::SetFeatureLevel(_) => "ALTER CLUSTER",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum NodeName {
    Id(NodeId),
    Address(String),
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "{}", id.0),
            Self::Address(address) => write!(f, "\"{address}\""),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LockTables {
    /// Each with its schema, if one is given.
    pub tables: Vec<(Option<String>, String)>,
    pub mode: TableLock,
    pub nowait: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionModes {
    pub isolation: Option<Isolation>,
    pub read_only: Option<bool>,
    pub deferrable: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temp,
}
