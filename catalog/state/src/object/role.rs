//! Roles: users, and the groups that they belong to.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::DatabaseId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RoleId(pub u32);

// PostgreSQL's own OIDs for the same roles.
impl RoleId {
    /// As a grantee: everyone.
    pub const PUBLIC: Self = Self(0);
    /// `postgres`, which owns what is built in.
    pub const BOOTSTRAP: Self = Self(10);
    pub const MONITOR: Self = Self(3373);
    pub const READ_ALL_SETTINGS: Self = Self(3374);
    pub const READ_ALL_STATS: Self = Self(3375);
    pub const SIGNAL_BACKEND: Self = Self(4200);
    pub const READ_SERVER_FILES: Self = Self(4569);
    pub const WRITE_SERVER_FILES: Self = Self(4570);
    /// Its one member is the owner of the database that is asked about.
    pub const DATABASE_OWNER: Self = Self(6171);
    pub const READ_ALL_DATA: Self = Self(6181);
    pub const WRITE_ALL_DATA: Self = Self(6182);
    pub const MAINTAIN: Self = Self(6337);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub id: RoleId,
    pub name: String,
    pub superuser: bool,
    /// What [`Membership::inherit`] is, unless the grant says.
    pub inherit: bool,
    pub create_role: bool,
    pub create_database: bool,
    pub login: bool,
    pub replication: bool,
    pub bypass_row_security: bool,
    /// -1 for none.
    pub connection_limit: i32,
    pub verifier: Option<Verifier>,
    /// The timestamp at which its password expires.
    pub valid_until: Option<i64>,
    pub member_of: Vec<Membership>,
    /// What each of its connections starts with.
    pub settings: Vec<RoleSetting>,
}

/// What checks a password, in PostgreSQL's form for SCRAM-SHA-256. It cannot be printed by accident.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Verifier(pub Arc<str>);

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("********")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub oid: u32,
    pub role: RoleId,
    pub grantor: RoleId,
    /// Whether the member may grant the role, and alter it.
    pub admin: bool,
    /// Whether it has the role's privileges.
    pub inherit: bool,
    /// Whether it may `SET ROLE` to it.
    pub set: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoleSetting {
    /// `None` for every database.
    pub database: Option<DatabaseId>,
    pub name: String,
    pub value: String,
}

impl Role {
    /// As `CREATE ROLE` makes it.
    pub fn new(id: RoleId, name: impl Into<String>) -> Self {
        Self {
            id,
            name: name.into(),
            superuser: false,
            inherit: true,
            create_role: false,
            create_database: false,
            login: false,
            replication: false,
            bypass_row_security: false,
            connection_limit: -1,
            verifier: None,
            valid_until: None,
            member_of: Vec::new(),
            settings: Vec::new(),
        }
    }

    /// Those of a new server.
    pub(crate) fn built_in() -> impl Iterator<Item = Self> {
        let superuser = Self {
            superuser: true,
            create_role: true,
            create_database: true,
            login: true,
            replication: true,
            bypass_row_security: true,
            ..Self::new(RoleId::BOOTSTRAP, "postgres")
        };
        let monitored = [(10224, RoleId::READ_ALL_SETTINGS), (10225, RoleId::READ_ALL_STATS)].map(|(oid, role)| {
            Membership { oid, role, grantor: RoleId::BOOTSTRAP, admin: false, inherit: true, set: true }
        });
        let monitor = Self { member_of: monitored.into(), ..Self::new(RoleId::MONITOR, "pg_monitor") };
        let groups = [
            (RoleId::READ_ALL_SETTINGS, "pg_read_all_settings"),
            (RoleId::READ_ALL_STATS, "pg_read_all_stats"),
            (RoleId::SIGNAL_BACKEND, "pg_signal_backend"),
            (RoleId::READ_SERVER_FILES, "pg_read_server_files"),
            (RoleId::WRITE_SERVER_FILES, "pg_write_server_files"),
            (RoleId::DATABASE_OWNER, "pg_database_owner"),
            (RoleId::READ_ALL_DATA, "pg_read_all_data"),
            (RoleId::WRITE_ALL_DATA, "pg_write_all_data"),
            (RoleId::MAINTAIN, "pg_maintain"),
        ];
        [superuser, monitor].into_iter().chain(groups.map(|(id, name)| Self::new(id, name)))
    }
}
