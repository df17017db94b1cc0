//! Statements about the connection. They are not bound: the session resolves any names as it runs them.

use fulmar_state::TableLock;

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
