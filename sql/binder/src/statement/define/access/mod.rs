//! Roles, grants and owners.

mod grant;
mod membership;
mod owner;
mod role;

use fulmar_state::{Object, Role, RoleId};
use fulmar_types::{Error, Result};
use sqlparser::ast::Ident;

use super::Definer;
use crate::parse::define::access::AccessSyntax;

impl Definer<'_, '_> {
    pub(super) fn change_access(&mut self, syntax: &AccessSyntax) -> Result<()> {
        match syntax {
            AccessSyntax::CreateRole { name, can_login, options } => self.create_role(name, *can_login, options),
            AccessSyntax::AlterRole { role, options } => self.alter_role(role, options),
            AccessSyntax::RenameRole { role, to } => self.rename_role(role, to),
            AccessSyntax::SetForRole { role, database, change } => self.set_for_role(role, database.as_ref(), change),
            AccessSyntax::DropRoles { roles, if_exists } => self.drop_roles(roles, *if_exists),
            AccessSyntax::Membership(syntax) => self.change_memberships(syntax),
            AccessSyntax::Privileges { change, on } => self.change_privileges(change, on),
            AccessSyntax::DefaultPrivileges { change, kind, roles, schemas } => {
                self.change_default_privileges(change, *kind, roles, schemas)
            }
            AccessSyntax::ReassignOwned { roles, to } => self.reassign_owned(roles, to),
            AccessSyntax::DropOwned { roles, cascade } => self.drop_owned(roles, *cascade),
        }
    }

    fn roles_named(&self, names: &[Ident]) -> Result<Vec<RoleId>> {
        names.iter().map(|name| self.binder.role_named(name)).collect()
    }

    /// As it is after the changes so far.
    fn edited_role(&self, id: RoleId) -> Result<Role> {
        match self.changes.objects.iter().find(|object| object.oid() == id.0).or(self.catalog.object(id.0)) {
            Some(Object::Role(role)) => Ok(Role::clone(role)),
            _ => Err(Error::new(fulmar_types::SqlState::UndefinedObject, format!("role {} has been dropped", id.0))),
        }
    }

    fn store(&mut self, object: impl Into<Object>) {
        let object = object.into();
        self.changes.objects.retain(|other| other.oid() != object.oid());
        self.changes.objects.push(object);
    }

    fn warn(&mut self, state: fulmar_types::SqlState, message: String) {
        self.changes.warnings.push(Error::new(state, message));
    }
}
