//! What any object may have beside its definition: an owner, grants and a comment.
//!
//! These are kept apart from definitions, so that changing them waits for no table's writers and fails none.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

use crate::{DatabaseId, RoleId, SchemaId};

/// In the order of their letters in an `aclitem`. Stored by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Privilege {
    Insert,
    Select,
    Update,
    Delete,
    Truncate,
    References,
    Trigger,
    Execute,
    Usage,
    Create,
    Temporary,
    Connect,
    Maintain,
}

impl Privilege {
    /// Each with its letter and its name.
    pub const ALL: [(Self, char, &str); 13] = [
        (Self::Insert, 'a', "INSERT"),
        (Self::Select, 'r', "SELECT"),
        (Self::Update, 'w', "UPDATE"),
        (Self::Delete, 'd', "DELETE"),
        (Self::Truncate, 'D', "TRUNCATE"),
        (Self::References, 'x', "REFERENCES"),
        (Self::Trigger, 't', "TRIGGER"),
        (Self::Execute, 'X', "EXECUTE"),
        (Self::Usage, 'U', "USAGE"),
        (Self::Create, 'C', "CREATE"),
        (Self::Temporary, 'T', "TEMPORARY"),
        (Self::Connect, 'c', "CONNECT"),
        (Self::Maintain, 'm', "MAINTAIN"),
    ];

    pub fn letter(self) -> char {
        Self::ALL[self as usize].1
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let name = if name.eq_ignore_ascii_case("temp") { "temporary" } else { name };
        Self::ALL.iter().find(|known| known.2.eq_ignore_ascii_case(name)).map(|known| known.0)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Privileges(u16);

impl Privileges {
    pub const NONE: Self = Self(0);

    pub fn of(privileges: &[Privilege]) -> Self {
        privileges.iter().fold(Self::NONE, |all, &privilege| all | privilege.into())
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn contains(self, privilege: Privilege) -> bool {
        !(self & privilege.into()).is_empty()
    }

    pub fn iter(self) -> impl Iterator<Item = Privilege> {
        Privilege::ALL.into_iter().map(|known| known.0).filter(move |&privilege| self.contains(privilege))
    }
}

impl From<Privilege> for Privileges {
    fn from(privilege: Privilege) -> Self {
        Self(1 << privilege as u16)
    }
}

impl BitOr for Privileges {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Privileges {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Privileges {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for Privileges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// The kinds of thing that have grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Securable {
    /// Or a view of either kind.
    Table,
    Column,
    Sequence,
    Database,
    Schema,
    Routine,
    Type,
}

impl Securable {
    pub fn privileges(self) -> Privileges {
        use Privilege::*;
        Privileges::of(match self {
            Self::Table => &[Insert, Select, Update, Delete, Truncate, References, Trigger, Maintain],
            Self::Column => &[Insert, Select, Update, References],
            Self::Sequence => &[Select, Update, Usage],
            Self::Database => &[Create, Temporary, Connect],
            Self::Schema => &[Usage, Create],
            Self::Routine => &[Execute],
            Self::Type => &[Usage],
        })
    }

    /// Those of an object on which nothing has been granted or revoked.
    pub fn initial_grants(self, owner: RoleId) -> Vec<Grant> {
        let public = match self {
            Self::Column => return Vec::new(),
            Self::Table | Self::Sequence | Self::Schema => Privileges::NONE,
            Self::Database => self.privileges() - Privilege::Create.into(),
            Self::Routine | Self::Type => self.privileges(),
        };
        let grants = [Grant::new(RoleId::PUBLIC, owner, public), Grant::new(owner, owner, self.privileges())];
        grants.into_iter().filter(|grant| !grant.privileges.is_empty()).collect()
    }
}

/// An `aclitem`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub grantee: RoleId,
    pub grantor: RoleId,
    pub privileges: Privileges,
    /// Those of them that the grantee may pass on.
    pub grantable: Privileges,
}

impl Grant {
    pub fn new(grantee: RoleId, grantor: RoleId, privileges: Privileges) -> Self {
        Self { grantee, grantor, privileges, grantable: Privileges::NONE }
    }

    /// Adds it to a list that has one grant for each grantee and grantor.
    pub fn add_to(self, grants: &mut Vec<Self>) {
        match grants.iter_mut().find(|old| (old.grantee, old.grantor) == (self.grantee, self.grantor)) {
            Some(old) => {
                old.privileges = old.privileges | self.privileges;
                old.grantable = old.grantable | self.grantable;
            }
            None => grants.extend((!self.privileges.is_empty()).then_some(self)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Properties {
    /// Not used for a part of a table, whose owner is the table's: see [`Catalog::owner`](crate::Catalog::owner).
    pub owner: RoleId,
    /// `None` stands for [`Securable::initial_grants`].
    pub grants: Option<Vec<Grant>>,
    pub comment: Option<String>,
    /// By column id.
    pub columns: BTreeMap<u32, ColumnProperties>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnProperties {
    pub grants: Vec<Grant>,
    pub comment: Option<String>,
}

impl Properties {
    pub const fn owned_by(owner: RoleId) -> Self {
        Self { owner, grants: None, comment: None, columns: BTreeMap::new() }
    }

    /// Those on the object and on its columns.
    pub fn all_grants(&self) -> impl Iterator<Item = &Grant> {
        self.grants.iter().flatten().chain(self.columns.values().flat_map(|column| &column.grants))
    }

    /// Every role that it names, some more than once.
    pub fn roles(&self) -> impl Iterator<Item = RoleId> {
        self.all_grants().flat_map(|grant| [grant.grantee, grant.grantor]).chain([self.owner])
    }
}

/// What `ALTER DEFAULT PRIVILEGES` has set for one kind of a role's future objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefaultGrants {
    pub oid: u32,
    pub role: RoleId,
    pub database: DatabaseId,
    /// With one, the grants add to the database's. Without, they replace the initial ones.
    pub schema: Option<SchemaId>,
    pub kind: Securable,
    pub grants: Vec<Grant>,
}
