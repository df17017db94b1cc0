//! The statements about roles and privileges.

use std::fmt;

use fulmar_state::{Privilege, Securable};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::syntax::{NamedObject, ObjectKind};
use crate::parse::cursor::Cursor;
use crate::parse::syntax::Positioned;
use crate::statement::SettingChange;

pub(crate) enum AccessSyntax {
    CreateRole { name: Ident, can_login: bool, options: Vec<RoleOption> },
    AlterRole { role: Ident, options: Vec<RoleOption> },
    RenameRole { role: Ident, to: Ident },
    SetForRole { role: Ident, database: Option<Ident>, change: SettingChange },
    DropRoles { roles: Vec<Ident>, if_exists: bool },
    Membership(MembershipSyntax),
    Privileges { change: PrivilegeChange, on: Objects },
    DefaultPrivileges { change: PrivilegeChange, kind: Securable, roles: Vec<Ident>, schemas: Vec<Ident> },
    ReassignOwned { roles: Vec<Ident>, to: Ident },
    DropOwned { roles: Vec<Ident>, cascade: bool },
}

impl AccessSyntax {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::CreateRole { .. } => "CREATE ROLE",
            Self::AlterRole { .. } | Self::RenameRole { .. } | Self::SetForRole { .. } => "ALTER ROLE",
            Self::DropRoles { .. } => "DROP ROLE",
            Self::Membership(MembershipSyntax { grants: true, .. }) => "GRANT ROLE",
            Self::Membership(_) => "REVOKE ROLE",
            Self::Privileges { change: PrivilegeChange { grants: true, .. }, .. } => "GRANT",
            Self::Privileges { .. } => "REVOKE",
            Self::DefaultPrivileges { .. } => "ALTER DEFAULT PRIVILEGES",
            Self::ReassignOwned { .. } => "REASSIGN OWNED",
            Self::DropOwned { .. } => "DROP OWNED",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attribute {
    Superuser,
    CreateDatabase,
    CreateRole,
    Inherit,
    Login,
    Replication,
    BypassRowSecurity,
}

impl Attribute {
    const ALL: [(Self, &str); 7] = [
        (Self::Superuser, "superuser"),
        (Self::CreateDatabase, "createdb"),
        (Self::CreateRole, "createrole"),
        (Self::Inherit, "inherit"),
        (Self::Login, "login"),
        (Self::Replication, "replication"),
        (Self::BypassRowSecurity, "bypassrls"),
    ];
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Self::ALL[*self as usize].1.to_uppercase())
    }
}

pub(crate) enum RoleOption {
    Attribute(Attribute, bool),
    ConnectionLimit(i32),
    Password(Option<String>),
    ValidUntil(String),
    InRoles(Vec<Ident>),
    Members(Vec<Ident>),
    Administrators(Vec<Ident>),
}

impl RoleOption {
    fn repeats(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Attribute(own, _), Self::Attribute(other, _)) => own == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct MemberOptions {
    pub admin: Option<bool>,
    pub inherit: Option<bool>,
    pub set: Option<bool>,
}

#[derive(Default)]
pub(crate) struct MembershipSyntax {
    pub grants: bool,
    pub roles: Vec<Ident>,
    pub members: Vec<Ident>,
    /// A REVOKE that names an option takes that alone, and has it as false here.
    pub options: MemberOptions,
    pub grantor: Option<Ident>,
    pub cascade: bool,
}

pub(crate) struct PrivilegeChange {
    pub grants: bool,
    /// Each with its columns, if it has a list. `None` is ALL.
    pub privileges: Vec<(Option<Privilege>, Vec<Ident>)>,
    pub grantees: Vec<Ident>,
    /// `WITH GRANT OPTION`, or `GRANT OPTION FOR`.
    pub option: bool,
    pub grantor: Option<Ident>,
    pub cascade: bool,
}

pub(crate) enum Objects {
    Named(Vec<NamedObject>),
    AllIn(Securable, Vec<Ident>),
}

const ROLE_WORDS: [&str; 3] = ["role", "user", "group"];

impl Cursor {
    pub fn at_access_statement(&self) -> bool {
        let is_of_role = ROLE_WORDS.contains(&self.spelling(1)) && !self.is_user_mapping();
        match self.spelling(0) {
            "grant" | "revoke" | "reassign" => true,
            "create" => is_of_role,
            "alter" => is_of_role || self.at("alter default privileges"),
            "drop" => is_of_role || self.at("drop owned"),
            _ => false,
        }
    }

    fn is_user_mapping(&self) -> bool {
        self.spelling(1) == "user" && self.spelling(2) == "mapping" && matches!(self.spelling(3), "for" | "if")
    }

    pub fn access_statement(&mut self) -> Result<AccessSyntax> {
        if self.eat("alter default privileges") {
            return self.default_privileges();
        }
        if self.eat("reassign owned by") {
            let roles = self.list(Self::role)?;
            self.expect("to")?;
            return Ok(AccessSyntax::ReassignOwned { roles, to: self.role()? });
        }
        if self.eat("drop owned by") {
            return Ok(AccessSyntax::DropOwned { roles: self.list(Self::role)?, cascade: self.cascades() });
        }
        match self.eat_any(&["grant", "revoke", "create", "alter", "drop"]).ok_or_else(|| self.unexpected())? {
            verb @ ("grant" | "revoke") => self.grant_or_revoke(verb == "grant"),
            "create" => {
                let can_login = self.eat_any(&ROLE_WORDS) == Some("user");
                Ok(AccessSyntax::CreateRole { name: self.role()?, can_login, options: self.role_options(true)? })
            }
            "alter" => self.alter_role(),
            _ => {
                self.eat_any(&ROLE_WORDS);
                Ok(AccessSyntax::DropRoles { if_exists: self.eat("if exists"), roles: self.list(Self::role)? })
            }
        }
    }

    fn role(&mut self) -> Result<Ident> {
        let is_keyword = matches!(self.spelling(0), "current_user" | "current_role" | "session_user");
        if is_keyword { self.label() } else { self.name() }
    }

    fn alter_role(&mut self) -> Result<AccessSyntax> {
        let is_group = self.eat_any(&ROLE_WORDS) == Some("group");
        if self.at("all") {
            return Err(self.unsupported("ALTER ROLE ALL").hint("Use ALTER DATABASE … SET."));
        }
        let role = self.role()?;
        if is_group && let Some(verb) = self.eat_any(&["add user", "drop user"]) {
            let (grants, members) = (verb == "add user", self.list(Self::role)?);
            return Ok(AccessSyntax::Membership(MembershipSyntax {
                grants,
                roles: vec![role],
                members,
                ..Default::default()
            }));
        }
        if self.eat("rename to") {
            return Ok(AccessSyntax::RenameRole { role, to: self.role()? });
        }
        let database = if self.eat("in database") { Some(self.name()?) } else { None };
        match self.setting_change()? {
            Some(change) => Ok(AccessSyntax::SetForRole { role, database, change }),
            None if database.is_some() => Err(self.unexpected()),
            None => Ok(AccessSyntax::AlterRole { role, options: self.role_options(false)? }),
        }
    }

    fn role_options(&mut self, is_new: bool) -> Result<Vec<RoleOption>> {
        self.eat("with");
        let mut options: Vec<RoleOption> = Vec::new();
        while !self.at(";") {
            let position = self.position();
            let option = self.role_option(is_new)?;
            if options.iter().any(|earlier| earlier.repeats(&option)) {
                return Err(Error::new(SqlState::SyntaxError, "conflicting or redundant options").at(position));
            }
            options.push(option);
        }
        Ok(options)
    }

    /// Its errors do not quote the text that they are near, which may be a password.
    fn role_option(&mut self, is_new: bool) -> Result<RoleOption> {
        let misplaced = |cursor: &Self, what: &str| {
            Error::new(SqlState::SyntaxError, format!("syntax error: expected {what}")).at(cursor.position())
        };
        let word = self.spelling(0);
        let is_spelt = |(_, name): &&(Attribute, &str)| word.strip_prefix("no").unwrap_or(word) == *name;
        if let Some(&(attribute, name)) = Attribute::ALL.iter().find(is_spelt) {
            let option = RoleOption::Attribute(attribute, word == name);
            self.advance();
            return Ok(option);
        }
        Ok(if self.eat_any(&["password", "encrypted password"]).is_some() {
            match self.eat("null") {
                true => RoleOption::Password(None),
                false => RoleOption::Password(Some(
                    self.string().map_err(|_| misplaced(self, "a password in single quotes"))?,
                )),
            }
        } else if self.eat("connection limit") {
            let invalid = misplaced(self, "an integer");
            RoleOption::ConnectionLimit(self.plain_value()?.parse().map_err(|_| invalid)?)
        } else if self.eat("valid until") {
            RoleOption::ValidUntil(self.string()?)
        } else if is_new && self.eat_any(&["in role", "in group"]).is_some() {
            RoleOption::InRoles(self.list(Self::role)?)
        } else if is_new && self.eat_any(&["role", "user"]).is_some() {
            RoleOption::Members(self.list(Self::role)?)
        } else if is_new && self.eat("admin") {
            RoleOption::Administrators(self.list(Self::role)?)
        } else {
            self.refuse(&["unencrypted password"])?;
            return Err(misplaced(self, "a role option"));
        })
    }

    fn grant_or_revoke(&mut self, grants: bool) -> Result<AccessSyntax> {
        let mut ends = (0..).map(|ahead| self.spelling(ahead));
        if ends.find(|word| matches!(*word, "on" | "to" | "from" | ";")) != Some("on") {
            return self.role_membership(grants).map(AccessSyntax::Membership);
        }
        let (change, on) = self.privilege_change(grants, Self::granted_objects)?;
        Ok(AccessSyntax::Privileges { change, on })
    }

    fn privilege_change<T>(
        &mut self,
        grants: bool,
        objects: fn(&mut Self) -> Result<T>,
    ) -> Result<(PrivilegeChange, T)> {
        let option = !grants && self.eat("grant option for");
        let privileges = match self.eat_any(&["all privileges", "all"]) {
            Some(_) => vec![(None, self.column_list()?)],
            None => self.list(|cursor| Ok((Some(cursor.privilege()?), cursor.column_list()?)))?,
        };
        self.expect("on")?;
        let objects = objects(self)?;
        self.expect(if grants { "to" } else { "from" })?;
        let grantees = self.list(|cursor| {
            cursor.eat("group");
            cursor.role()
        })?;
        let option = option || (grants && self.eat("with grant option"));
        let (grantor, cascade) = (self.granted_by()?, !grants && self.cascades());
        Ok((PrivilegeChange { grants, privileges, grantees, option, grantor, cascade }, objects))
    }

    fn privilege(&mut self) -> Result<Privilege> {
        self.refuse(&["set", "alter system"])?;
        let name = self.label()?;
        Privilege::named(&name.value).ok_or_else(|| {
            Error::new(SqlState::SyntaxError, format!("unrecognized privilege type \"{}\"", name.value))
                .at(name.position())
        })
    }

    fn granted_by(&mut self) -> Result<Option<Ident>> {
        if self.eat("granted by") { self.role().map(Some) } else { Ok(None) }
    }

    fn granted_objects(&mut self) -> Result<Objects> {
        if self.eat("all") {
            let kind = self.plural_kind()?;
            self.expect("in schema")?;
            return Ok(Objects::AllIn(kind, self.list(Self::name)?));
        }
        // Any of the words for a kind may also be a table's name.
        if matches!(self.spelling(1), "to" | "from" | "," | ".") {
            return self.named_objects(ObjectKind::Table).map(Objects::Named);
        }
        self.refuse(&["domain", "foreign", "language", "large object", "parameter", "procedure", "tablespace"])?;
        use ObjectKind::{Database, Function, Routine, Schema, Sequence, Table, Type};
        let kind =
            [Table, Sequence, Database, Schema, Function, Routine, Type].into_iter().find(|kind| self.eat(kind.noun()));
        self.named_objects(kind.unwrap_or(Table)).map(Objects::Named)
    }

    fn plural_kind(&mut self) -> Result<Securable> {
        self.refuse(&["procedures", "large objects"])?;
        match self.eat_any(&["tables", "sequences", "functions", "routines", "types", "schemas"]) {
            Some("tables") => Ok(Securable::Table),
            Some("sequences") => Ok(Securable::Sequence),
            Some("types") => Ok(Securable::Type),
            Some("schemas") => Ok(Securable::Schema),
            Some(_) => Ok(Securable::Routine),
            None => Err(self.unexpected()),
        }
    }

    fn default_privileges(&mut self) -> Result<AccessSyntax> {
        let (mut roles, mut schemas) = (Vec::new(), Vec::new());
        let grants = loop {
            match self.eat_any(&["for role", "for user", "in schema", "grant", "revoke"]) {
                Some("for role" | "for user") if roles.is_empty() => roles = self.list(Self::role)?,
                Some("in schema") if schemas.is_empty() => schemas = self.list(Self::name)?,
                Some(verb @ ("grant" | "revoke")) => break verb == "grant",
                _ => return Err(self.unexpected()),
            }
        };
        let (change, kind) = self.privilege_change(grants, Self::plural_kind)?;
        Ok(AccessSyntax::DefaultPrivileges { change, kind, roles, schemas })
    }

    fn role_membership(&mut self, grants: bool) -> Result<MembershipSyntax> {
        let mut options = MemberOptions::default();
        if !grants && self.spelling(1) == "option" {
            *self.member_option(&mut options)? = Some(false);
            self.expect("option for")?;
        }
        let roles = self.list(Self::role)?;
        self.expect(if grants { "to" } else { "from" })?;
        let members = self.list(Self::role)?;
        let mut has_more = grants && self.eat("with");
        while has_more {
            let option = self.member_option(&mut options)?;
            *option = Some(self.eat_any(&["option", "true", "false"]).ok_or_else(|| self.unexpected())? != "false");
            has_more = self.eat(",");
        }
        let (grantor, cascade) = (self.granted_by()?, !grants && self.cascades());
        Ok(MembershipSyntax { grants, roles, members, options, grantor, cascade })
    }

    fn member_option<'o>(&mut self, options: &'o mut MemberOptions) -> Result<&'o mut Option<bool>> {
        match self.eat_any(&["admin", "inherit", "set"]) {
            Some("admin") => Ok(&mut options.admin),
            Some("inherit") => Ok(&mut options.inherit),
            Some(_) => Ok(&mut options.set),
            None => Err(self.unexpected()),
        }
    }
}
