//! What a role may do, by PostgreSQL's rules.

use std::borrow::Cow;

use crate::catalog::FIRST_USER_OID;
use crate::{
    Catalog, DatabaseId, Grant, Membership, Object, Privilege, Privileges, Properties, RoleId, SchemaId, Securable,
    TableId,
};

/// `pg_authid`, `pg_statistic`, `pg_user_mapping`, `pg_statistic_ext_data` and `pg_shadow`.
const PRIVATE_SYSTEM_TABLES: [u32; 5] = [1260, 2619, 1418, 3429, 12005];

/// A role in a database, with every role whose privileges it has.
pub struct Authority<'a> {
    catalog: &'a Catalog,
    roles: Vec<RoleId>,
    is_superuser: bool,
}

impl Authority<'_> {
    pub fn is_superuser(&self) -> bool {
        self.is_superuser
    }

    /// Itself first.
    pub fn roles(&self) -> &[RoleId] {
        &self.roles
    }

    pub fn has_privileges_of(&self, role: RoleId) -> bool {
        self.is_superuser || self.roles.contains(&role)
    }

    pub fn owns(&self, oid: u32) -> bool {
        self.has_privileges_of(self.catalog.owner(oid))
    }

    pub fn holds(&self, kind: Securable, oid: u32, privilege: Privilege) -> bool {
        self.privileges(kind, oid).contains(privilege)
    }

    pub fn privileges(&self, kind: Securable, oid: u32) -> Privileges {
        if self.is_superuser {
            return kind.privileges();
        }
        let granted = self.among(&self.catalog.grants(kind, oid), |grant| grant.privileges);
        let blanket = |role, privileges: &[Privilege]| match kind {
            _ if !self.roles.contains(&role) => Privileges::NONE,
            Securable::Table | Securable::Sequence if oid >= FIRST_USER_OID => Privileges::of(privileges),
            Securable::Schema if role != RoleId::MAINTAIN => Privilege::Usage.into(),
            _ => Privileges::NONE,
        };
        let blanket = blanket(RoleId::READ_ALL_DATA, &[Privilege::Select])
            | blanket(RoleId::WRITE_ALL_DATA, &[Privilege::Insert, Privilege::Update, Privilege::Delete])
            | blanket(RoleId::MAINTAIN, &[Privilege::Maintain]);
        (granted | blanket) & kind.privileges()
    }

    /// Those on the column, and those on the whole table.
    pub fn column_privileges(&self, table: u32, column: u32) -> Privileges {
        let own = self.among(self.catalog.column_grants(table, column), |grant| grant.privileges);
        own | self.privileges(Securable::Table, table)
    }

    /// Those on the whole table, and those on at least one column.
    pub fn any_column_privileges(&self, table: u32) -> Privileges {
        let columns = self.catalog.properties(table).columns.values();
        let own = columns.map(|column| self.among(&column.grants, |grant| grant.privileges));
        own.fold(self.privileges(Securable::Table, table), |all, own| all | own)
    }

    /// What it may pass on, of a whole object or of one column.
    pub fn grantable(&self, kind: Securable, oid: u32, column: Option<u32>) -> Privileges {
        if self.owns(oid) {
            return kind.privileges();
        }
        let of_column = column.map_or(&[][..], |column| self.catalog.column_grants(oid, column));
        self.among(&self.catalog.grants(kind, oid), |grant| grant.grantable)
            | self.among(of_column, |grant| grant.grantable)
    }

    fn among(&self, grants: &[Grant], part: impl Fn(&Grant) -> Privileges) -> Privileges {
        let own = grants.iter().filter(|grant| grant.grantee == RoleId::PUBLIC || self.roles.contains(&grant.grantee));
        own.fold(Privileges::NONE, |all, grant| all | part(grant))
    }
}

impl Catalog {
    /// A role that has been dropped has only what everyone has.
    pub fn authority(&self, role: RoleId, database: DatabaseId) -> Authority<'_> {
        let is_superuser = self.is_superuser(role);
        let roles = match is_superuser {
            true => vec![role],
            false => self.roles_of(role, Some(database), |membership| membership.inherit),
        };
        Authority { catalog: self, roles, is_superuser }
    }

    pub fn is_superuser(&self, role: RoleId) -> bool {
        self.role(role).is_some_and(|role| role.superuser)
    }

    /// A role, and those that it belongs to through memberships that `count`.
    pub fn roles_of(
        &self,
        role: RoleId,
        database: Option<DatabaseId>,
        counts: impl Fn(&Membership) -> bool,
    ) -> Vec<RoleId> {
        let database_owner = database.map(|database| self.owner(database.0));
        let (mut roles, mut next) = (vec![role], 0);
        while let Some(&member) = roles.get(next) {
            let memberships = self.role(member).into_iter().flat_map(|member| &member.member_of);
            let groups = memberships.filter(|membership| counts(membership)).map(|membership| membership.role);
            for group in groups.chain((database_owner == Some(member)).then_some(RoleId::DATABASE_OWNER)) {
                if !roles.contains(&group) {
                    roles.push(group);
                }
            }
            next += 1;
        }
        roles
    }

    pub fn may_become(&self, member: RoleId, role: RoleId, database: DatabaseId) -> bool {
        self.is_superuser(member) || self.roles_of(member, Some(database), |membership| membership.set).contains(&role)
    }

    /// The role, `member` or one that it belongs to, that holds `role` with the admin option.
    pub fn administrator(&self, member: RoleId, role: RoleId) -> Option<RoleId> {
        let is_admin = |membership: &Membership| membership.role == role && membership.admin;
        let mut holders = self.roles_of(member, None, |membership| membership.inherit).into_iter();
        holders.find(|&holder| self.role(holder).is_some_and(|holder| holder.member_of.iter().any(is_admin)))
    }

    /// What is built in, or has been dropped, is the first superuser's.
    pub fn properties(&self, oid: u32) -> &Properties {
        static BUILT_IN: Properties = Properties::owned_by(RoleId::BOOTSTRAP);
        self.properties.get(&oid).map_or(&BUILT_IN, |properties| properties)
    }

    /// `None` if it has only those of a built-in object.
    pub fn stored_properties(&self, oid: u32) -> Option<&std::sync::Arc<Properties>> {
        self.properties.get(&oid)
    }

    /// By OID.
    pub fn all_properties(&self) -> impl Iterator<Item = (u32, &Properties)> {
        self.properties.iter().map(|(oid, properties)| (*oid, &**properties))
    }

    /// That of an index, a constraint or a row type is its table's.
    pub fn owner(&self, oid: u32) -> RoleId {
        self.properties(self.whole_of(oid)).owner
    }

    /// The table, sequence or object that an OID belongs to, or else the OID itself.
    pub fn whole_of(&self, oid: u32) -> u32 {
        let first = if oid < FIRST_USER_OID { oid } else { oid - oid % crate::OIDS_PER_OBJECT };
        let own = if self.properties.contains_key(&oid) { oid } else { first };
        self.parent_of(oid).or_else(|| self.parent_of(first)).unwrap_or(own)
    }

    /// Those in force.
    pub fn grants(&self, kind: Securable, oid: u32) -> Cow<'_, [Grant]> {
        let properties = self.properties(oid);
        if let Some(grants) = &properties.grants {
            return grants.into();
        }
        let mut grants = kind.initial_grants(properties.owner);
        if kind == Securable::Table && oid < FIRST_USER_OID && !PRIVATE_SYSTEM_TABLES.contains(&oid) {
            grants.push(Grant::new(RoleId::PUBLIC, properties.owner, Privilege::Select.into()));
        }
        grants.into()
    }

    pub fn column_grants(&self, table: u32, column: u32) -> &[Grant] {
        self.properties(table).columns.get(&column).map_or(&[], |column| &column.grants)
    }

    /// `None` for what is built in, or can have no grants.
    pub fn securable(&self, oid: u32) -> Option<Securable> {
        match self.object(oid) {
            Some(object) => object.securable(),
            None if self.table(TableId(oid)).is_some() => Some(Securable::Table),
            None if self.sequence(TableId(oid)).is_some() => Some(Securable::Sequence),
            None => SchemaId(oid).is_system().then_some(Securable::Schema),
        }
    }

    /// For a new object, with what `ALTER DEFAULT PRIVILEGES` has set.
    pub fn first_properties(
        &self,
        kind: Securable,
        owner: RoleId,
        database: DatabaseId,
        schema: Option<SchemaId>,
    ) -> Properties {
        let defaults = |schema| self.default_grants(kind, owner, database, schema).map(|found| found.grants.clone());
        let (general, added) = (defaults(None), schema.and_then(|schema| defaults(Some(schema))));
        let grants = (general.is_some() || added.is_some()).then(|| {
            let mut grants = general.unwrap_or_else(|| kind.initial_grants(owner));
            added.into_iter().flatten().for_each(|grant| grant.add_to(&mut grants));
            grants
        });
        Properties { grants, ..Properties::owned_by(owner) }
    }

    pub fn default_grants(
        &self,
        kind: Securable,
        role: RoleId,
        database: DatabaseId,
        schema: Option<SchemaId>,
    ) -> Option<&crate::DefaultGrants> {
        self.directory.users_of(role.0).find_map(|user| match self.object(user)? {
            Object::DefaultGrants(found) => {
                let key = (found.kind, found.role, found.database, found.schema);
                (key == (kind, role, database, schema)).then_some(&**found)
            }
            _ => None,
        })
    }
}

impl Object {
    pub fn securable(&self) -> Option<Securable> {
        match self {
            Self::Database(_) => Some(Securable::Database),
            Self::Schema(_) => Some(Securable::Schema),
            Self::View(_) => Some(Securable::Table),
            Self::Enum(_) => Some(Securable::Type),
            Self::Routine(_) => Some(Securable::Routine),
            Self::Role(_) | Self::Extension(_) | Self::DefaultGrants(_) => None,
        }
    }
}

impl Properties {
    /// Those of a schema that everyone may look into.
    pub fn of_open_schema(owner: RoleId) -> Self {
        let mut grants = Securable::Schema.initial_grants(owner);
        grants.push(Grant::new(RoleId::PUBLIC, owner, Privilege::Usage.into()));
        Self { grants: Some(grants), ..Self::owned_by(owner) }
    }

    /// Those of `public` in a new database.
    pub fn of_public_schema() -> Self {
        Self { comment: Some("standard public schema".into()), ..Self::of_open_schema(RoleId::DATABASE_OWNER) }
    }
}
