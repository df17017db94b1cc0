//! GRANT and REVOKE of a role.

use fulmar_state::{Membership, RoleId};
use fulmar_types::{Error, Result, SqlState};

use super::Definer;
use crate::access::forbidden;
use crate::parse::define::access::{MemberOptions, MembershipSyntax};

impl MemberOptions {
    fn applied_to(self, old: Membership) -> Membership {
        let Self { admin, inherit, set } = self;
        Membership {
            admin: admin.unwrap_or(old.admin),
            inherit: inherit.unwrap_or(old.inherit),
            set: set.unwrap_or(old.set),
            ..old
        }
    }
}

impl Definer<'_, '_> {
    pub(super) fn change_memberships(&mut self, syntax: &MembershipSyntax) -> Result<()> {
        let members = self.roles_named(&syntax.members)?;
        let named_grantor = syntax.grantor.as_ref().map(|name| self.binder.role_named(name)).transpose()?;
        for group in self.roles_named(&syntax.roles)? {
            let grantor = self.member_grantor(group, named_grantor, if syntax.grants { "grant" } else { "revoke" })?;
            for &member in &members {
                match syntax.grants {
                    true => self.add_member(group, member, grantor, syntax.options)?,
                    false => self.remove_member(group, member, grantor, syntax.options)?,
                }
            }
            self.revoke_unfounded_memberships(group, syntax.cascade)?;
        }
        Ok(())
    }

    /// The role in whose name the user grants or revokes `group`.
    pub(super) fn member_grantor(&self, group: RoleId, named: Option<RoleId>, verb: &str) -> Result<RoleId> {
        let (authority, group) = (self.binder.authority(), self.edited_role(group)?);
        let refusal =
            |detail: &str| forbidden(format!("permission denied to {verb} role \"{}\"", group.name)).detail(detail);
        if group.superuser && !authority.is_superuser() {
            return Err(refusal("That takes a superuser, since the role is one."));
        }
        let grantor = match named {
            Some(named) if !authority.has_privileges_of(named) => {
                return Err(refusal("The grantor must be one of your roles."));
            }
            Some(RoleId::BOOTSTRAP) | None if authority.is_superuser() => Some(RoleId::BOOTSTRAP),
            Some(named) => self.catalog.administrator(named, group.id).filter(|&holder| holder == named),
            None => self.catalog.administrator(self.binder.acting_as, group.id),
        };
        grantor.ok_or_else(|| refusal("That takes the ADMIN option on the role."))
    }

    pub(super) fn add_member(
        &mut self,
        group: RoleId,
        member: RoleId,
        grantor: RoleId,
        options: MemberOptions,
    ) -> Result<()> {
        let (group, mut member) = (self.edited_role(group)?, self.edited_role(member)?);
        if [group.id, member.id].contains(&RoleId::DATABASE_OWNER) {
            return Err(Error::unsupported("an explicit membership in or of pg_database_owner"));
        }
        if self.belongs_to(group.id, member.id)? {
            let message = format!("role \"{}\" is a member of role \"{}\"", group.name, member.name);
            return Err(Error::new(SqlState::InvalidGrantOperation, message));
        }
        match member.member_of.iter_mut().find(|old| (old.role, old.grantor) == (group.id, grantor)) {
            Some(old) if options.applied_to(*old) == *old => {
                self.notice(format!(
                    "role \"{}\" has already been granted membership in role \"{}\"",
                    member.name, group.name
                ));
            }
            Some(old) => *old = options.applied_to(*old),
            None => {
                let (oid, inherit) = ((self.new_id)()?.0, member.inherit);
                let plain = Membership { oid, role: group.id, grantor, admin: false, inherit, set: true };
                member.member_of.push(options.applied_to(plain));
            }
        }
        self.store(member);
        Ok(())
    }

    /// After the changes so far.
    fn belongs_to(&self, member: RoleId, group: RoleId) -> Result<bool> {
        let (mut reached, mut next) = (vec![member], 0);
        while let Some(&role) = reached.get(next) {
            for Membership { role, .. } in self.edited_role(role)?.member_of {
                reached.extend((!reached.contains(&role)).then_some(role));
            }
            next += 1;
        }
        Ok(reached.contains(&group))
    }

    fn remove_member(&mut self, group: RoleId, member: RoleId, grantor: RoleId, options: MemberOptions) -> Result<()> {
        let mut member = self.edited_role(member)?;
        match member.member_of.iter().position(|old| (old.role, old.grantor) == (group, grantor)) {
            Some(found) if options == MemberOptions::default() => drop(member.member_of.remove(found)),
            Some(found) => member.member_of[found] = options.applied_to(member.member_of[found]),
            None => {
                let (group, grantor) = (self.edited_role(group)?.name, self.edited_role(grantor)?.name);
                let message = format!(
                    "role \"{}\" has not been granted membership in role \"{group}\" by role \"{grantor}\"",
                    member.name
                );
                self.warn(SqlState::Warning, message);
            }
        }
        self.store(member);
        Ok(())
    }

    /// Those of `group` that no chain of admin options from a superuser leads to.
    fn revoke_unfounded_memberships(&mut self, group: RoleId, cascade: bool) -> Result<()> {
        let members = self.catalog.dependents(group.0).map(|dependent| RoleId(dependent.oid));
        let mut members: Vec<_> =
            members.chain(self.changes.objects.iter().map(|object| RoleId(object.oid()))).collect();
        members.sort_unstable();
        members.dedup();
        let members: Vec<_> = members.into_iter().filter_map(|id| self.edited_role(id).ok()).collect();
        let mut admins = vec![RoleId::BOOTSTRAP];
        while let Some(admin) = members.iter().find(|member| {
            let makes_admin = |held: &Membership| held.role == group && held.admin && admins.contains(&held.grantor);
            !admins.contains(&member.id) && member.member_of.iter().any(makes_admin)
        }) {
            admins.push(admin.id);
        }
        let is_unfounded = |held: &Membership| held.role == group && !admins.contains(&held.grantor);
        for mut member in members.into_iter().filter(|member| member.member_of.iter().any(is_unfounded)) {
            if !cascade {
                return Err(super::grant::dependent_privileges());
            }
            member.member_of.retain(|held| !is_unfounded(held));
            self.store(member);
        }
        Ok(())
    }
}
