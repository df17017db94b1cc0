//! GRANT and REVOKE of privileges, and ALTER DEFAULT PRIVILEGES.

use std::collections::BTreeMap;

use fulmar_state::{DefaultGrants, Grant, Namespace, Privileges, Properties, RoleId, SchemaId, Securable, TableId};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Definer;
use crate::access::{denied, described, forbidden};
use crate::parse::define::access::{Objects, PrivilegeChange};
use crate::parse::define::syntax::{NamedObject, ObjectKind};
use crate::parse::syntax::Positioned;

fn invalid_grant(message: impl Into<String>) -> Error {
    Error::new(SqlState::InvalidGrantOperation, message.into())
}

pub(super) fn dependent_privileges() -> Error {
    Error::new(SqlState::DependentObjectsStillExist, "dependent privileges exist")
        .hint("Use CASCADE to revoke them too.")
}

impl PrivilegeChange {
    /// Those that it lists for a whole object.
    fn of_whole(&self, kind: Securable) -> Result<Privileges> {
        let whole = self.privileges.iter().filter(|(_, columns)| columns.is_empty());
        whole.map(|(privilege, _)| listed(*privilege, kind)).try_fold(Privileges::NONE, |all, one| Ok(all | one?))
    }

    fn is_of_all(&self) -> bool {
        self.privileges.iter().any(|(privilege, _)| privilege.is_none())
    }

    fn apply(&self, grants: &mut Vec<Grant>, grantees: &[RoleId], grantor: RoleId, privileges: Privileges) {
        if self.grants {
            let grantable = if self.option { privileges } else { Privileges::NONE };
            grantees.iter().for_each(|&grantee| Grant { grantee, grantor, privileges, grantable }.add_to(grants));
            return;
        }
        for grant in grants.iter_mut().filter(|grant| grant.grantor == grantor && grantees.contains(&grant.grantee)) {
            grant.grantable = grant.grantable - privileges;
            if !self.option {
                grant.privileges = grant.privileges - privileges;
            }
        }
        grants.retain(|grant| !grant.privileges.is_empty());
    }
}

fn listed(privilege: Option<fulmar_state::Privilege>, kind: Securable) -> Result<Privileges> {
    match privilege {
        None => Ok(kind.privileges()),
        Some(privilege) if kind.privileges().contains(privilege) => Ok(privilege.into()),
        Some(privilege) => {
            Err(invalid_grant(format!("invalid privilege type {} for this kind of object", privilege.name())))
        }
    }
}

/// Takes out what no chain of grant options from the owner leads to. `options` are those known to be well founded, and
/// gains the rest. Says whether anything went.
fn revoke_unfounded(grants: &mut Vec<Grant>, options: &mut BTreeMap<RoleId, Privileges>) -> bool {
    let held = |options: &BTreeMap<_, _>, role| options.get(&role).copied().unwrap_or(Privileges::NONE);
    let gained = |options: &BTreeMap<_, _>, grant: &Grant| {
        (grant.grantable & held(options, grant.grantor)) - held(options, grant.grantee)
    };
    while let Some(grant) = grants.iter().find(|grant| !gained(options, grant).is_empty()) {
        options.insert(grant.grantee, held(options, grant.grantee) | gained(options, grant));
    }
    let before = grants.clone();
    for grant in grants.iter_mut() {
        let founded = held(options, grant.grantor);
        (grant.privileges, grant.grantable) = (grant.privileges & founded, grant.grantable & founded);
    }
    grants.retain(|grant| !grant.privileges.is_empty());
    *grants != before
}

/// The same for an object and its columns.
pub(super) fn revoke_dependents(properties: &mut Properties, kind: Securable) -> bool {
    let mut options = BTreeMap::from([(properties.owner, kind.privileges())]);
    let mut changed = properties.grants.as_mut().is_some_and(|grants| revoke_unfounded(grants, &mut options));
    for column in properties.columns.values_mut() {
        changed |= revoke_unfounded(&mut column.grants, &mut options.clone());
    }
    changed
}

impl Definer<'_, '_> {
    pub(super) fn change_privileges(&mut self, change: &PrivilegeChange, on: &Objects) -> Result<()> {
        let grantees = self.grantees(change)?;
        let mut oids = match on {
            Objects::Named(objects) => {
                objects.iter().map(|object| self.securable_named(object)).collect::<Result<_>>()?
            }
            Objects::AllIn(kind, schemas) => self.all_in(*kind, schemas)?,
        };
        oids.sort_unstable();
        oids.dedup();
        for (oid, kind) in oids {
            let properties = self.changed_privileges(change, &grantees, kind, oid)?;
            self.changes.properties.push((oid, properties));
        }
        Ok(())
    }

    fn grantees(&self, change: &PrivilegeChange) -> Result<Vec<RoleId>> {
        if change
            .grantor
            .as_ref()
            .map(|name| self.binder.role_named(name))
            .transpose()?
            .is_some_and(|id| id != self.binder.acting_as)
        {
            return Err(Error::new(SqlState::FeatureNotSupported, "grantor must be current user"));
        }
        let grantee = |name: &Ident| match &*name.value {
            "public" if change.grants && change.option => {
                Err(invalid_grant("grant options can only be granted to roles"))
            }
            "public" => Ok(RoleId::PUBLIC),
            _ => self.binder.role_named(name),
        };
        change.grantees.iter().map(grantee).collect()
    }

    /// `ON TABLE` may name any relation.
    fn securable_named(&mut self, object: &NamedObject) -> Result<(u32, Securable)> {
        let oid = match object.kind {
            ObjectKind::Table => {
                let (schema, name) = self.binder.split_name(&object.name)?;
                self.binder.names().relation(schema, name)?.oid()
            }
            _ => self.resolve(object)?.oid,
        };
        match self.catalog.securable(oid) {
            Some(kind) => Ok((oid, kind)),
            None if oid < fulmar_state::FIRST_USER_OID => Err(Error::unsupported("a grant on a built-in object")),
            None => Err(Error::new(SqlState::WrongObjectType, "an index or a row type has no privileges of its own")),
        }
        .map_err(|error| error.at(object.name.position()))
    }

    fn all_in(&self, kind: Securable, schemas: &[Ident]) -> Result<Vec<(u32, Securable)>> {
        let mut oids = Vec::new();
        for name in schemas {
            let schema = self.binder.names().schema(&name.value)?;
            self.require(fulmar_state::Privilege::Usage, schema.0)?;
            let space = match kind {
                Securable::Table | Securable::Sequence => Namespace::Relations(schema),
                Securable::Routine => Namespace::Routines(schema),
                _ => {
                    return Err(Error::new(
                        SqlState::SyntaxError,
                        "only tables, sequences and functions can follow ALL",
                    ));
                }
            };
            oids.extend(self.catalog.contents(space).filter(|&oid| self.catalog.securable(oid) == Some(kind)));
        }
        Ok(oids.into_iter().map(|oid| (oid, kind)).collect())
    }

    fn changed_privileges(
        &mut self,
        change: &PrivilegeChange,
        grantees: &[RoleId],
        kind: Securable,
        oid: u32,
    ) -> Result<Properties> {
        let (mut properties, whole) = (self.catalog.properties(oid).clone(), change.of_whole(kind)?);
        if !whole.is_empty() {
            let (grantor, allowed) = self.grantor(change, kind, oid, None, whole)?;
            let grants = properties.grants.get_or_insert_with(|| kind.initial_grants(properties.owner));
            change.apply(grants, grantees, grantor, allowed);
            for column in properties.columns.values_mut().filter(|_| !change.grants) {
                change.apply(&mut column.grants, grantees, grantor, allowed);
            }
        }
        for (privilege, names) in &change.privileges {
            for name in names {
                let id = self.granted_column(oid, name)?;
                let (grantor, allowed) =
                    self.grantor(change, kind, oid, Some(id), listed(*privilege, Securable::Column)?)?;
                change.apply(&mut properties.columns.entry(id).or_default().grants, grantees, grantor, allowed);
            }
        }
        if revoke_dependents(&mut properties, kind) && !change.cascade {
            return Err(dependent_privileges());
        }
        Ok(properties)
    }

    fn granted_column(&self, oid: u32, name: &Ident) -> Result<u32> {
        let columns = self.catalog.columns(TableId(oid));
        let columns = columns.ok_or_else(|| invalid_grant("column privileges are only valid for relations"))?;
        columns.iter().find(|column| column.name == name.value).map(|column| column.id).ok_or_else(|| {
            let message =
                format!("column \"{}\" of relation \"{}\" does not exist", name.value, described(self.catalog, oid).1);
            Error::new(SqlState::UndefinedColumn, message).at(name.position())
        })
    }

    /// The one of the user's roles that can pass on most of `wanted`, and how much that is.
    fn grantor(
        &mut self,
        change: &PrivilegeChange,
        kind: Securable,
        oid: u32,
        column: Option<u32>,
        wanted: Privileges,
    ) -> Result<(RoleId, Privileges)> {
        let (catalog, authority) = (self.catalog, self.binder.authority());
        if authority.owns(oid) {
            return Ok((catalog.owner(oid), wanted));
        }
        if (authority.privileges(kind, oid) | authority.any_column_privileges(oid)).is_empty() {
            return Err(denied(catalog, oid));
        }
        let grants =
            [&*catalog.grants(kind, oid), column.map_or(&[][..], |column| catalog.column_grants(oid, column))].concat();
        let options_of = |role| {
            grants
                .iter()
                .filter(|grant| grant.grantee == role)
                .fold(Privileges::NONE, |all, grant| all | grant.grantable)
        };
        let candidates = authority.roles().iter().rev().map(|&role| (role, options_of(role) & wanted));
        let (grantor, allowed) = candidates
            .max_by_key(|(_, allowed)| allowed.iter().count())
            .unwrap_or((self.binder.acting_as, Privileges::NONE));
        if allowed.is_empty() || (allowed != wanted && !change.is_of_all()) {
            let (extent, name) = (if allowed.is_empty() { "no" } else { "not all" }, described(catalog, oid).1);
            match change.grants {
                true => {
                    self.warn(SqlState::PrivilegeNotGranted, format!("{extent} privileges were granted for \"{name}\""))
                }
                false => self.warn(
                    SqlState::PrivilegeNotRevoked,
                    format!("{extent} privileges could be revoked for \"{name}\""),
                ),
            }
        }
        Ok((grantor, allowed))
    }

    pub(super) fn change_default_privileges(
        &mut self,
        change: &PrivilegeChange,
        kind: Securable,
        roles: &[Ident],
        schemas: &[Ident],
    ) -> Result<()> {
        if change.privileges.iter().any(|(_, columns)| !columns.is_empty()) {
            return Err(invalid_grant("default privileges cannot be set for columns"));
        }
        if kind == Securable::Schema && !schemas.is_empty() {
            return Err(invalid_grant("cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS"));
        }
        let grantees = self.grantees(change)?;
        let mut roles = if roles.is_empty() { vec![self.binder.acting_as] } else { self.roles_named(roles)? };
        let mut schemas: Vec<_> =
            schemas.iter().map(|name| self.binder.names().schema(&name.value).map(Some)).collect::<Result<_>>()?;
        schemas.extend(schemas.is_empty().then_some(None));
        roles.sort_unstable();
        roles.dedup();
        schemas.sort_unstable();
        schemas.dedup();
        for role in roles {
            if !self.binder.authority().has_privileges_of(role) {
                return Err(forbidden("permission denied to change default privileges"));
            }
            schemas.iter().try_for_each(|&schema| self.change_defaults(change, &grantees, kind, role, schema))?;
        }
        Ok(())
    }

    fn change_defaults(
        &mut self,
        change: &PrivilegeChange,
        grantees: &[RoleId],
        kind: Securable,
        role: RoleId,
        schema: Option<SchemaId>,
    ) -> Result<()> {
        let database = self.binder.settings.viewpoint.database;
        let initial = if schema.is_some() { Vec::new() } else { kind.initial_grants(role) };
        let old = self.catalog.default_grants(kind, role, database, schema);
        let mut grants = old.map_or(&initial, |old| &old.grants).clone();
        change.apply(&mut grants, grantees, role, change.of_whole(kind)?);
        grants.sort_by_key(|grant| grant.grantee);
        if grants == initial {
            self.changes.dropped_objects.extend(old.map(|old| old.oid));
            return Ok(());
        }
        let oid = old.map_or_else(|| (self.new_id)().map(|id| id.0), |old| Ok(old.oid))?;
        self.store(DefaultGrants { oid, role, database, schema, kind, grants });
        Ok(())
    }
}
