//! Statements about the connection. They are not bound: the session resolves any names as it runs them.

use std::fmt;

use fulmar_state::{NodeId, Roles, TableLock};

use crate::Parsed;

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
    /// `name` is in lower case. `text` is absent for `DEFAULT`. `SET TIME ZONE`, `SET ROLE` and the like arrive under
    /// their settings' names; a zone given as an interval arrives as `INTERVAL '-08:00'`.
    Set {
        name: String,
        text: Option<String>,
        local: bool,
    },
    SetTransaction(TransactionModes),
    /// `SET SESSION CHARACTERISTICS AS TRANSACTION`.
    SetTransactionDefaults(TransactionModes),
    /// No name means `ALL`, here and in the next three.
    Reset(Option<String>),
    Show(Option<String>),
    Deallocate(Option<String>),
    Close(Option<String>),
    Discard(Discard),
    Unlisten,
    /// Of `ALL`.
    SetConstraints,
    Prepare {
        name: String,
        statement: Parsed,
    },
    Execute(Execute),
    Declare {
        name: String,
        options: CursorOptions,
        query: Parsed,
    },
    /// MOVE, unless it `returns_rows`.
    Fetch {
        cursor: String,
        motion: Motion,
        returns_rows: bool,
    },
    Cluster(ClusterCommand),
}

/// EXECUTE, alone or within EXPLAIN or CREATE TABLE AS.
#[derive(Clone, Debug, PartialEq)]
pub struct Execute {
    pub name: String,
    /// Bound with the prepared statement's parameter types declared, this is a query for one row of their values.
    pub arguments: Parsed,
    /// The text before and after it.
    pub(crate) surroundings: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CursorOptions {
    pub is_binary: bool,
    /// Absent if neither SCROLL nor NO SCROLL is given.
    pub scrolls: Option<bool>,
    pub is_holdable: bool,
}

/// A negative count goes backward, or from the end. `ALL` is `i64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Forward(i64),
    Absolute(i64),
    Relative(i64),
}

/// The SET or RESET of ALTER ROLE and ALTER DATABASE.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SettingChange {
    Set {
        name: String,
        text: String,
    },
    /// No name means `ALL`.
    Reset(Option<String>),
}

impl SettingChange {
    pub fn apply(&self, settings: &mut Vec<(String, String)>) {
        match self {
            Self::Set { name, text } => match settings.iter_mut().find(|(old, _)| old.eq_ignore_ascii_case(name)) {
                Some((_, old)) => old.clone_from(text),
                None => settings.push((name.clone(), text.clone())),
            },
            Self::Reset(Some(name)) => settings.retain(|(old, _)| !old.eq_ignore_ascii_case(name)),
            Self::Reset(None) => settings.clear(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClusterCommand {
    SetRoles { node: NodeName, roles: Roles },
    MoveToSet { node: NodeName, set: String },
    DropNode { node: NodeName, if_exists: bool },
    SetLeader(NodeName),
    SetFeatureLevel(u32),
}

impl ClusterCommand {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::SetRoles { .. } | Self::MoveToSet { .. } => "ALTER NODE",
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
