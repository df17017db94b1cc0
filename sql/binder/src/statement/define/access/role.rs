//! CREATE, ALTER and DROP ROLE.

use fulmar_state::{DatabaseId, FIRST_USER_OID, Membership, Object, Role, RoleId, RoleSetting, Verifier};
use fulmar_types::{Error, Result, SqlState, Type, parse_text};
use sqlparser::ast::Ident;

use super::Definer;
use crate::access::{described, forbidden};
use crate::parse::define::access::{Attribute, MemberOptions, RoleOption};
use crate::parse::syntax::Positioned;
use crate::statement::SettingChange;

const MAX_PASSWORD_BYTES: usize = 1024;
const LISTED_DEPENDENTS: usize = 100;

fn attribute_of(role: &mut Role, attribute: Attribute) -> &mut bool {
    match attribute {
        Attribute::Superuser => &mut role.superuser,
        Attribute::CreateDatabase => &mut role.create_database,
        Attribute::CreateRole => &mut role.create_role,
        Attribute::Inherit => &mut role.inherit,
        Attribute::Login => &mut role.login,
        Attribute::Replication => &mut role.replication,
        Attribute::BypassRowSecurity => &mut role.bypass_row_security,
    }
}

fn reserved(name: &str) -> Error {
    Error::new(SqlState::ReservedName, format!("role name \"{name}\" is reserved"))
}

fn refuse_group(role: &Role) -> Result<()> {
    if role.id.0 < FIRST_USER_OID && role.id != RoleId::BOOTSTRAP { Err(reserved(&role.name)) } else { Ok(()) }
}

fn not_administrator(verb: &str, role: &Role) -> Error {
    forbidden(format!("permission denied to {verb} role")).detail(match role.superuser {
        true => "That takes a superuser, since the role is one.".into(),
        false => format!("That takes the CREATEROLE attribute and the ADMIN option on role \"{}\".", role.name),
    })
}

fn verifier_of(password: &str) -> Result<Verifier> {
    if password.len() > MAX_PASSWORD_BYTES {
        let message = format!("a password may have up to {MAX_PASSWORD_BYTES} bytes");
        return Err(Error::new(SqlState::ProgramLimitExceeded, message));
    }
    let is_md5 = |digits: &str| digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    if password.strip_prefix("md5").is_some_and(is_md5) {
        return Err(
            Error::unsupported("an MD5 password hash").hint("Give the password, or its SCRAM-SHA-256 verifier.")
        );
    }
    Ok(Verifier(fulmar_types::password::verifier_of(password.as_bytes()).into()))
}

impl Definer<'_, '_> {
    pub(super) fn create_role(&mut self, name: &Ident, can_login: bool, options: &[RoleOption]) -> Result<()> {
        let creator = self.edited_role(self.binder.acting_as)?;
        if !creator.superuser && !creator.create_role {
            return Err(forbidden("permission denied to create role").detail("That takes the CREATEROLE attribute."));
        }
        self.check_role_name(name)?;
        let mut role = Role { login: can_login, ..Role::new(RoleId((self.new_id)()?.0), &name.value) };
        options.iter().try_for_each(|option| self.apply_option(&mut role, option, true))?;
        let id = role.id;
        self.store(role);
        if !creator.superuser {
            let (mut creator, oid) = (creator, (self.new_id)()?.0);
            let grantor = RoleId::BOOTSTRAP;
            creator.member_of.push(Membership { oid, role: id, grantor, admin: true, inherit: false, set: false });
            self.store(creator);
        }
        for option in options {
            let (names, admin) = match option {
                RoleOption::InRoles(names) | RoleOption::Members(names) => (names, None),
                RoleOption::Administrators(names) => (names, Some(true)),
                _ => continue,
            };
            for other in self.roles_named(names)? {
                let (group, member, grantor) = match option {
                    RoleOption::InRoles(_) => (other, id, self.member_grantor(other, None, "grant")?),
                    _ if self.binder.authority().is_superuser() => (id, other, RoleId::BOOTSTRAP),
                    _ => (id, other, self.binder.acting_as),
                };
                self.add_member(group, member, grantor, MemberOptions { admin, ..MemberOptions::default() })?;
            }
        }
        Ok(())
    }

    fn check_role_name(&self, name: &Ident) -> Result<()> {
        let is_keyword = matches!(&*name.value, "current_user" | "current_role" | "session_user");
        let is_reserved = matches!(&*name.value, "public" | "none") || name.value.starts_with("pg_");
        if is_reserved || (is_keyword && name.quote_style.is_none()) {
            return Err(reserved(&name.value).at(name.position()));
        }
        match self.catalog.role_named(&name.value) {
            Some(_) => Err(Error::new(SqlState::DuplicateObject, format!("role \"{}\" already exists", name.value))),
            None => Ok(()),
        }
    }

    fn apply_option(&mut self, role: &mut Role, option: &RoleOption, is_new: bool) -> Result<()> {
        match option {
            &RoleOption::Attribute(attribute, value) => {
                let mut user = self.edited_role(self.binder.acting_as)?;
                let is_free = matches!(attribute, Attribute::Inherit | Attribute::Login) || (is_new && !value);
                if !is_free && !user.superuser && !*attribute_of(&mut user, attribute) {
                    let message = format!("permission denied to {} role", if is_new { "create" } else { "alter" });
                    return Err(
                        forbidden(message).detail(format!("Only a role with {attribute} may give or take that."))
                    );
                }
                *attribute_of(role, attribute) = value;
            }
            &RoleOption::ConnectionLimit(limit) if limit < -1 => {
                return Err(Error::new(SqlState::InvalidParameterValue, format!("invalid connection limit: {limit}")));
            }
            &RoleOption::ConnectionLimit(limit) => role.connection_limit = limit,
            RoleOption::Password(Some(password)) if password.is_empty() => {
                self.notice("empty string is not a valid password, clearing password".into());
                role.verifier = None;
            }
            RoleOption::Password(password) => role.verifier = password.as_deref().map(verifier_of).transpose()?,
            RoleOption::ValidUntil(text) => {
                role.valid_until =
                    parse_text(text, Type::Timestamptz(None), self.binder.settings.style)?.physical_int();
            }
            RoleOption::InRoles(_) | RoleOption::Members(_) | RoleOption::Administrators(_) => {}
        }
        Ok(())
    }

    /// `is_personal` is for a change that a role may make to itself.
    fn role_to_alter(&self, name: &Ident, is_personal: bool) -> Result<Role> {
        let role = self.edited_role(self.binder.role_named(name)?)?;
        refuse_group(&role)?;
        let may_alter = self.binder.administers(&role) || (is_personal && role.id == self.binder.acting_as);
        if may_alter { Ok(role) } else { Err(not_administrator("alter", &role)) }
    }

    pub(super) fn alter_role(&mut self, name: &Ident, options: &[RoleOption]) -> Result<()> {
        let mut role =
            self.role_to_alter(name, options.iter().all(|option| matches!(option, RoleOption::Password(_))))?;
        options.iter().try_for_each(|option| self.apply_option(&mut role, option, false))?;
        if role.id == RoleId::BOOTSTRAP && !role.superuser {
            return Err(Error::unsupported("taking SUPERUSER from the first superuser"));
        }
        self.store(role);
        Ok(())
    }

    fn is_in_use(&self, role: RoleId) -> bool {
        let viewpoint = self.binder.settings.viewpoint;
        [viewpoint.user, viewpoint.session_user].contains(&role)
    }

    pub(super) fn rename_role(&mut self, name: &Ident, to: &Ident) -> Result<()> {
        if self.is_in_use(self.binder.role_named(name)?) {
            return Err(Error::new(SqlState::FeatureNotSupported, "current user cannot be renamed"));
        }
        let role = self.role_to_alter(name, false)?;
        self.check_role_name(to)?;
        self.store(Role { name: to.value.clone(), ..role });
        Ok(())
    }

    pub(super) fn set_for_role(
        &mut self,
        name: &Ident,
        database: Option<&Ident>,
        change: &SettingChange,
    ) -> Result<()> {
        let mut role = self.role_to_alter(name, true)?;
        let database = database.map(|name| self.database_id(name)).transpose()?;
        let there = role.settings.extract_if(.., |setting| setting.database == database);
        let mut settings = there.map(|setting| (setting.name, setting.value)).collect();
        change.apply(&mut settings);
        role.settings.extend(settings.into_iter().map(|(name, value)| RoleSetting { database, name, value }));
        self.store(role);
        Ok(())
    }

    fn database_id(&self, name: &Ident) -> Result<DatabaseId> {
        let missing =
            || Error::new(SqlState::InvalidCatalogName, format!("database \"{}\" does not exist", name.value));
        self.catalog.database_named(&name.value).map(|database| database.id).ok_or_else(missing)
    }

    pub(super) fn drop_roles(&mut self, names: &[Ident], if_exists: bool) -> Result<()> {
        let mut dropped = Vec::new();
        for name in names {
            match self.binder.role_named(name) {
                Ok(id) => dropped.push(id),
                Err(error) => self.skip_if(if_exists, error)?,
            }
        }
        for &id in &dropped {
            let role = self.edited_role(id)?;
            if self.is_in_use(id) {
                return Err(Error::new(SqlState::ObjectInUse, "current user cannot be dropped"));
            }
            if !self.binder.administers(&role) {
                return Err(not_administrator("drop", &role));
            }
            self.check_unused(&role, &dropped)?;
        }
        for member in self.catalog.roles().filter(|member| !dropped.contains(&member.id)) {
            if member.member_of.iter().any(|membership| dropped.contains(&membership.role)) {
                let mut member = Role::clone(member);
                member.member_of.retain(|membership| !dropped.contains(&membership.role));
                self.store(member);
            }
        }
        self.changes.dropped_objects.extend(dropped.iter().map(|id| id.0));
        Ok(())
    }

    fn check_unused(&self, role: &Role, dropped: &[RoleId]) -> Result<()> {
        let refusal = |cause| {
            let message = format!("role \"{}\" cannot be dropped because {cause}", role.name);
            Error::new(SqlState::DependentObjectsStillExist, message)
        };
        if role.id.0 < FIRST_USER_OID {
            return Err(refusal("the database system requires it"));
        }
        let mut uses = Vec::new();
        for (oid, properties) in self.catalog.all_properties().filter(|(_, kept)| kept.roles().any(|id| id == role.id))
        {
            let (noun, name) = described(self.catalog, oid);
            uses.push(format!(
                "{} {noun} {name}",
                if properties.owner == role.id { "owner of" } else { "privileges for" }
            ));
        }
        for dependent in self.catalog.dependents(role.id.0) {
            uses.extend(
                matches!(self.catalog.object(dependent.oid), Some(Object::DefaultGrants(_)))
                    .then(|| "default privileges".into()),
            );
        }
        for member in self.catalog.roles().filter(|member| !dropped.contains(&member.id)) {
            let stays = |membership: &&Membership| membership.grantor == role.id && !dropped.contains(&membership.role);
            for group in
                member.member_of.iter().filter(stays).map(|membership| described(self.catalog, membership.role.0).1)
            {
                uses.push(format!("privileges for membership of role {} in role {group}", member.name));
            }
        }
        uses.truncate(LISTED_DEPENDENTS);
        if uses.is_empty() { Ok(()) } else { Err(refusal("some objects depend on it").detail(uses.join("\n"))) }
    }
}
