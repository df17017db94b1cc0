//! CREATE, ALTER and DROP DATABASE.
//!
//! A database is a set of schemas in the one catalog. The engine sees to it that nobody is connected to one that is
//! dropped or renamed.

use fulmar_state::{Database, DatabaseId, Properties, RoleId, Schema, SchemaId};
use fulmar_types::{Error, Result, SqlState, parse_bool};
use sqlparser::ast::Ident;

use super::Definer;
use crate::parse::define::syntax::{DatabaseAction, DatabaseOption, NamedObject};
use crate::parse::syntax::Positioned;

/// Each with the values that ask for what every database has, in lower case and without `-` or `_`.
const FIXED_OPTIONS: [(&str, &[&str]); 9] = [
    ("encoding", &["utf8", "unicode", "6"]),
    ("locale", &["c", "posix", "c.utf8"]),
    ("lc_collate", &["c", "posix", "c.utf8"]),
    ("lc_ctype", &["c", "posix", "c.utf8"]),
    ("builtin_locale", &["c", "c.utf8"]),
    ("locale_provider", &["libc", "builtin"]),
    ("strategy", &["wallog", "filecopy"]),
    ("tablespace", &["pgdefault"]),
    ("template", &["template0", "template1"]),
];
const REFUSED_OPTIONS: [&str; 4] = ["collation_version", "icu_locale", "icu_rules", "oid"];

fn database_taken(name: &str) -> Error {
    Error::new(SqlState::DuplicateDatabase, format!("database \"{name}\" already exists"))
}

/// For the options that ALTER DATABASE has too.
fn set_option(database: &mut Database, (name, value): &DatabaseOption) -> Result<()> {
    let bad = |needs| Error::new(SqlState::SyntaxError, format!("{} requires {needs} value", name.value));
    let switch = |default| value.as_deref().map_or(Some(default), parse_bool).ok_or_else(|| bad("a Boolean"));
    match name.value.as_str() {
        "allow_connections" => database.allows_connections = switch(true)?,
        "is_template" if switch(false)? => return Err(Error::unsupported("a template database")),
        "is_template" => {}
        "connection_limit" => match value.as_deref().map_or(Ok(-1), str::parse).map_err(|_| bad("an integer"))? {
            limit @ -1.. => database.connection_limit = limit,
            limit => {
                return Err(Error::new(SqlState::InvalidParameterValue, format!("invalid connection limit: {limit}")));
            }
        },
        other => {
            let message = format!("option \"{other}\" not recognized");
            return Err(Error::new(SqlState::SyntaxError, message).at(name.position()));
        }
    }
    Ok(())
}

impl Definer<'_, '_> {
    /// The role that is named, which the user must be able to become, or else the user.
    pub fn new_owner(&self, name: Option<&Ident>) -> Result<RoleId> {
        let viewpoint = self.binder.settings.viewpoint;
        let Some(name) = name else { return Ok(viewpoint.user) };
        let owner = self.binder.role_named(name)?;
        if self.catalog.may_become(viewpoint.user, owner, viewpoint.database) {
            return Ok(owner);
        }
        Err(Error::new(SqlState::InsufficientPrivilege, format!("must be able to SET ROLE \"{}\"", name.value)))
    }

    pub fn require_createdb(&self, verb: &str) -> Result<()> {
        match self.catalog.role(self.binder.settings.viewpoint.user) {
            Some(role) if role.superuser || role.create_database => Ok(()),
            _ => Err(Error::new(SqlState::InsufficientPrivilege, format!("permission denied to {verb} database"))),
        }
    }

    pub fn create_database(&mut self, name: &str, options: &[DatabaseOption]) -> Result<()> {
        self.require_createdb("create")?;
        let mut database = Database::new(DatabaseId(self.new_oid()?), name);
        let mut owner = None;
        for option @ (key, value) in options {
            match FIXED_OPTIONS.iter().find(|fixed| fixed.0 == key.value) {
                Some((key, allowed)) => value.iter().try_for_each(|value| self.check_fixed(key, value, allowed))?,
                None if key.value == "owner" => owner = value.as_ref().map(|name| Ident::with_quote('"', name)),
                None if REFUSED_OPTIONS.contains(&key.value.as_str()) => {
                    return Err(Error::unsupported(format!("database option \"{}\"", key.value)).at(key.position()));
                }
                None => set_option(&mut database, option)?,
            }
        }
        let owner = self.new_owner(owner.as_ref())?;
        if self.catalog.database_named(name).is_some() || matches!(name, "template0" | "template1") {
            return Err(database_taken(name));
        }
        let id = SchemaId(self.new_oid()?);
        let public = Schema { id, database: database.id, name: "public".into(), temporary: None };
        let properties = [(database.id.0, Properties::owned_by(owner)), (id.0, Properties::of_public_schema())];
        self.changes.properties.extend(properties);
        self.changes.objects.extend([database.into(), public.into()]);
        Ok(())
    }

    fn check_fixed(&self, key: &str, value: &str, allowed: &[&str]) -> Result<()> {
        let (state, missing) = match key {
            _ if allowed.contains(&value.to_ascii_lowercase().replace(['-', '_'], "").as_str()) => return Ok(()),
            "tablespace" => (SqlState::UndefinedObject, "tablespace"),
            "template" if self.catalog.database_named(value).is_none() => {
                (SqlState::InvalidCatalogName, "template database")
            }
            _ => {
                let detail = "Every database starts empty, holds UTF8 and sorts text by code point.";
                return Err(Error::unsupported(format!("a database with {key} \"{value}\"")).detail(detail));
            }
        };
        Err(Error::new(state, format!("{missing} \"{value}\" does not exist")))
    }

    fn database(&self, oid: u32) -> Result<Database> {
        let found = self.catalog.database(DatabaseId(oid)).map(|database| Database::clone(database));
        found.ok_or_else(|| Error::internal("a database is not there"))
    }

    fn is_current(&self, database: u32) -> bool {
        self.binder.settings.viewpoint.database.0 == database
    }

    pub fn alter_database(&mut self, object: &NamedObject, action: &DatabaseAction) -> Result<()> {
        let Some(found) = self.resolve_altered(object, false)? else { return Ok(()) };
        let mut database = self.database(found.oid)?;
        match action {
            DatabaseAction::Setting(change) => change.apply(&mut database.settings),
            DatabaseAction::Options(list) => list.iter().try_for_each(|option| set_option(&mut database, option))?,
        }
        if !database.allows_connections && self.is_current(found.oid) {
            let message = "cannot disallow connections for current database";
            return Err(Error::new(SqlState::InvalidParameterValue, message));
        }
        self.changes.objects.push(database.into());
        Ok(())
    }

    pub fn rename_database(&mut self, oid: u32, name: &str) -> Result<()> {
        self.require_createdb("rename")?;
        if self.catalog.database_named(name).is_some() {
            return Err(database_taken(name));
        }
        if self.is_current(oid) {
            return Err(Error::new(SqlState::FeatureNotSupported, "current database cannot be renamed"));
        }
        let database = Database { name: name.into(), ..self.database(oid)? };
        self.changes.vacated = Some((database.id, false));
        self.changes.objects.push(database.into());
        Ok(())
    }

    pub fn drop_database(&mut self, object: &NamedObject, if_exists: bool, force: bool) -> Result<()> {
        let Some(found) = self.resolve_altered(object, if_exists)? else { return Ok(()) };
        if self.is_current(found.oid) {
            return Err(Error::new(SqlState::ObjectInUse, "cannot drop the currently open database"));
        }
        self.changes.vacated = Some((DatabaseId(found.oid), force));
        self.discard(&[found.oid])
    }
}
