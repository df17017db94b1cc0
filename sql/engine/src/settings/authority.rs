//! The settings that name roles, and those that roles and databases give their connections.

use fulmar_state::{Catalog, DatabaseId, Object, RoleId};
use fulmar_types::{Error, Result, SqlState};

use super::{Source, Values, spelling};

/// What decides which roles a session may take.
#[derive(Clone, Copy)]
pub struct Authority<'a> {
    pub catalog: &'a Catalog,
    /// The role that signed in.
    pub login: RoleId,
    pub database: DatabaseId,
}

/// Once a stored id had been committed, the writes of every connection that starts with it would be skipped.
fn check_storable(name: &str) -> Result<()> {
    if spelling(name) != "fulmar.batch_id" {
        return Ok(());
    }
    Err(Error::unsupported("fulmar.batch_id as a setting of a role or a database").hint("Set it in each transaction."))
}

impl Authority<'_> {
    /// What a connection starts with, and a warning for each stored setting that no longer holds.
    pub fn initial_values(self, startup: &[(String, String)]) -> Result<(Values, Vec<Error>)> {
        let (mut values, mut warnings) = (Values::new(self), Vec::new());
        let of_database = self.catalog.database(self.database).into_iter().flat_map(|database| &database.settings);
        let of_role = |database, source| {
            let settings = self.catalog.role(self.login).into_iter().flat_map(|role| &role.settings);
            settings.filter(move |own| own.database == database).map(move |own| (&own.name, &own.value, source))
        };
        let stored = of_database.map(|(name, text)| (name, text, Source::Database));
        let stored =
            stored.chain(of_role(None, Source::User)).chain(of_role(Some(self.database), Source::DatabaseUser));
        for (name, text, source) in stored {
            warnings.extend(check_storable(name).and_then(|()| values.assign(name, text, source, self)).err());
        }
        for (name, text) in startup {
            values.assign(name, text, Source::Client, self)?;
        }
        Ok((values, warnings))
    }

    /// Checks the settings that a statement adds to a role or database, and spells their names as SHOW does.
    pub fn check_stored(self, object: &mut Object) -> Result<()> {
        let check = |name: &mut String, text: &str| {
            check_storable(name)?;
            // Whether the role may be taken is asked of each connection.
            let first_superuser = Self { login: RoleId::BOOTSTRAP, ..self };
            Values::new(first_superuser).assign(name, text, Source::Session, first_superuser)?;
            *name = spelling(name).to_owned();
            Ok(())
        };
        match object {
            Object::Role(role) => {
                let old = self.catalog.role(role.id).map_or(&[][..], |old| &old.settings);
                let settings = std::sync::Arc::make_mut(role).settings.iter_mut();
                settings.filter(|new| !old.contains(new)).try_for_each(|new| check(&mut new.name, &new.value))
            }
            Object::Database(database) => {
                let old = self.catalog.database(database.id).map_or(&[][..], |old| &old.settings);
                let settings = std::sync::Arc::make_mut(database).settings.iter_mut();
                settings.filter(|new| !old.contains(new)).try_for_each(|(name, text)| check(name, text))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn start_as_login(self, values: &mut Values) {
        values.record("session_authorization", self.name_of(self.login));
        self.act_as(self.login, values);
    }

    pub(super) fn set_role(self, name: &str, values: &mut Values) -> Result<()> {
        let role = if name == "none" { values.session_user } else { self.role_named(name)? };
        if !self.catalog.may_become(values.session_user, role, self.database) {
            return Err(Error::new(
                SqlState::InsufficientPrivilege,
                format!("permission denied to set role \"{name}\""),
            ));
        }
        self.act_as(role, values);
        Ok(())
    }

    pub(super) fn set_session_user(self, name: &str, values: &mut Values) -> Result<()> {
        let role = self.role_named(name)?;
        if role != self.login && !self.catalog.is_superuser(self.login) {
            let message = format!("permission denied to set session authorization \"{name}\"");
            return Err(Error::new(SqlState::InsufficientPrivilege, message));
        }
        values.session_user = role;
        values.record("role", "none");
        self.act_as(role, values);
        Ok(())
    }

    fn act_as(self, role: RoleId, values: &mut Values) {
        values.user = role;
        values.record("is_superuser", if self.catalog.is_superuser(role) { "on" } else { "off" });
    }

    fn role_named(self, name: &str) -> Result<RoleId> {
        let missing = || Error::new(SqlState::InvalidParameterValue, format!("role \"{name}\" does not exist"));
        self.catalog.role_named(name).map(|role| role.id).ok_or_else(missing)
    }

    fn name_of(self, role: RoleId) -> String {
        self.catalog.role(role).map(|role| role.name.clone()).unwrap_or_default()
    }
}
