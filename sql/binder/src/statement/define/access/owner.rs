//! The first owner of a new object, OWNER TO, REASSIGN OWNED and DROP OWNED.

use fulmar_state::{
    DefaultGrants, FIRST_USER_OID, Grant, Object, Privilege, Properties, RoleId, SchemaId, Securable, TableId,
};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::super::cascade::Item;
use super::Definer;
use super::grant::revoke_dependents;
use crate::access::{described, forbidden};
use crate::parse::define::syntax::{NamedObject, ObjectKind};

/// The new owner takes the old one's place in every grant.
fn handed_over(mut properties: Properties, owner: RoleId) -> Properties {
    let former = std::mem::replace(&mut properties.owner, owner);
    let heir = |role| if role == former { owner } else { role };
    for grants in properties.grants.iter_mut().chain(properties.columns.values_mut().map(|column| &mut column.grants)) {
        for grant in std::mem::take(grants) {
            Grant { grantee: heir(grant.grantee), grantor: heir(grant.grantor), ..grant }.add_to(grants);
        }
    }
    properties
}

impl Definer<'_, '_> {
    /// Gives whatever the statement creates to the user, with the user's default grants. A column's sequence belongs to
    /// the owner of its table.
    pub(in super::super) fn own_new_objects(&mut self) {
        let (catalog, viewpoint) = (self.catalog, self.binder.settings.viewpoint);
        let tables = self.changes.created.iter().map(|table| (table.id.0, Securable::Table, Some(table.schema), None));
        let sequences = self.changes.sequences.iter().map(|sequence| {
            let table = sequence.owner.map(|(table, _)| table).filter(|&table| catalog.table(table).is_some());
            (sequence.id.0, Securable::Sequence, Some(sequence.schema), table.map(|table| catalog.owner(table.0)))
        });
        let objects = self.changes.objects.iter();
        let objects = objects.filter_map(|object| Some((object.oid(), object.securable()?, object.schema(), None)));
        let new: Vec<_> =
            tables.chain(sequences).chain(objects).filter(|new| catalog.securable(new.0).is_none()).collect();
        for (oid, kind, schema, owner) in new {
            let first = catalog.first_properties(kind, owner.unwrap_or(viewpoint.user), viewpoint.database, schema);
            match self.changes.properties.iter_mut().find(|(changed, _)| *changed == oid) {
                // It has been given comments, as by LIKE.
                Some((_, given)) if schema.is_some() => (given.owner, given.grants) = (first.owner, first.grants),
                Some(_) => {}
                None => self.changes.properties.push((oid, first)),
            }
        }
    }

    pub(in super::super) fn own(&mut self, object: &NamedObject, if_exists: bool, role: &Ident) -> Result<()> {
        let Some(found) = self.resolve_altered(object, if_exists)? else { return Ok(()) };
        let (oid, name) = (found.oid, described(self.catalog, found.oid).1);
        if self.binder.role_named(role)? == self.catalog.owner(oid) {
            return Ok(());
        }
        let owner = self.new_owner(Some(role))?;
        match found.kind {
            ObjectKind::Extension => return Err(Error::unsupported("changing the owner of an extension")),
            ObjectKind::Index => {
                let warning = Error::new(SqlState::WrongObjectType, "cannot change owner of an index");
                self.changes.warnings.push(warning.hint("Change the owner of its table."));
                return Ok(());
            }
            _ if self.catalog.sequence(TableId(oid)).is_some_and(|sequence| sequence.owner.is_some()) => {
                let error =
                    Error::new(SqlState::FeatureNotSupported, format!("cannot change owner of sequence \"{name}\""));
                return Err(error.hint("It belongs to a column. Change the owner of that table."));
            }
            _ => self.check_may_create(oid, owner)?,
        }
        for oid in self.sequences_of(TableId(oid)).map(|sequence| sequence.id.0).chain([oid]) {
            self.changes.properties.push((oid, handed_over(self.catalog.properties(oid).clone(), owner)));
        }
        Ok(())
    }

    /// To give an object away must achieve no more than to drop it and have its new owner create it.
    fn check_may_create(&self, oid: u32, owner: RoleId) -> Result<()> {
        let database = self.binder.settings.viewpoint.database;
        match self.catalog.securable(oid) {
            _ if self.binder.authority().is_superuser() => Ok(()),
            Some(Securable::Schema) => self.require(Privilege::Create, database.0),
            Some(Securable::Database) => self.require_createdb("change the owner of"),
            _ => {
                let schema = self.home_of(oid)?.0.0;
                let may_create =
                    self.catalog.authority(owner, database).holds(Securable::Schema, schema, Privilege::Create);
                if may_create { Ok(()) } else { Err(crate::access::denied(self.catalog, schema)) }
            }
        }
    }

    /// The user must have the privileges of each.
    fn own_roles(&self, names: &[Ident], verb: &str) -> Result<Vec<RoleId>> {
        let (roles, authority) = (self.roles_named(names)?, self.binder.authority());
        if !roles.iter().all(|&role| authority.has_privileges_of(role)) {
            return Err(forbidden(format!("permission denied to {verb} objects")));
        }
        Ok(roles)
    }

    /// The databases, and the objects in this one, that any of the roles owns or is named in a grant of.
    fn involving(&self, roles: &[RoleId]) -> Result<Vec<u32>> {
        if roles.iter().any(|role| role.0 < FIRST_USER_OID) {
            let message = "the objects of a built-in role are required by the database system";
            return Err(Error::new(SqlState::DependentObjectsStillExist, message));
        }
        let is_here = |&oid: &u32| {
            let schema = self.home_of(oid).map_or(SchemaId(oid), |home| home.0);
            self.catalog.schema(schema).is_none_or(|schema| schema.database == self.binder.settings.viewpoint.database)
        };
        let named = self.catalog.all_properties().filter(|(_, kept)| kept.roles().any(|role| roles.contains(&role)));
        Ok(named.map(|(oid, _)| oid).filter(is_here).collect())
    }

    pub(super) fn reassign_owned(&mut self, names: &[Ident], to: &Ident) -> Result<()> {
        let (roles, owner) =
            (self.own_roles(names, "reassign")?, self.own_roles(std::slice::from_ref(to), "reassign")?[0]);
        for oid in self.involving(&roles)?.into_iter().filter(|&oid| roles.contains(&self.catalog.owner(oid))) {
            self.check_may_create(oid, owner)?;
            self.changes.properties.push((oid, handed_over(self.catalog.properties(oid).clone(), owner)));
        }
        Ok(())
    }

    pub(super) fn drop_owned(&mut self, names: &[Ident], cascade: bool) -> Result<()> {
        let (roles, mut dropped) = (self.own_roles(names, "drop")?, Vec::new());
        for oid in self.involving(&roles)? {
            let (mut properties, kind) = (self.catalog.properties(oid).clone(), self.catalog.securable(oid));
            if roles.contains(&properties.owner) {
                dropped.extend((kind != Some(Securable::Database)).then_some(Item::Whole(oid)));
            } else if let Some(kind) = kind {
                let columns = properties.columns.values_mut().map(|column| &mut column.grants);
                properties
                    .grants
                    .iter_mut()
                    .chain(columns)
                    .for_each(|grants| grants.retain(|grant| !roles.contains(&grant.grantee)));
                revoke_dependents(&mut properties, kind);
                self.changes.properties.push((oid, properties));
            }
        }
        self.remove(&dropped, None, cascade)?;
        self.drop_default_grants(&roles);
        Ok(())
    }

    fn drop_default_grants(&mut self, roles: &[RoleId]) {
        for object in self.catalog.objects() {
            let Object::DefaultGrants(old) = object else { continue };
            if old.database != self.binder.settings.viewpoint.database || self.changes.drops(old.oid) {
                continue;
            }
            let mut new = DefaultGrants::clone(old);
            new.grants.retain(|grant| !roles.contains(&grant.grantee));
            if roles.contains(&old.role) || (new.schema.is_some() && new.grants.is_empty()) {
                self.changes.dropped_objects.push(old.oid);
            } else if new != **old {
                self.store(new);
            }
        }
    }
}
