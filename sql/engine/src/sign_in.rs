//! Who may connect, and what they must prove first.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fulmar_state::{Catalog, DatabaseId, Entry, Privilege, RoleId, Securable, Verifier};
use fulmar_types::{Error, Result, SqlState, datetime};

use crate::backend::Backend;
use crate::{Engine, Login};

/// A node in a minority must still let an operator in, by the roles that it last knew.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(1);

/// What a client has to show.
pub enum Proof {
    Nothing,
    /// The password of this verifier.
    Password(Arc<str>),
    /// No password will do, which the client must not be able to tell from a wrong one. The text is for deriving a
    /// salt that stays the same, and that nobody can predict.
    Impossible(Arc<str>),
}

impl Engine {
    /// Whether the first superuser has one. Until then the server trusts loopback.
    pub fn has_password(&self) -> bool {
        superuser_verifier(&self.node().catalog()).is_some()
    }

    /// Does nothing if the superuser has a password.
    pub async fn set_first_password(&self, verifier: String) -> Result<()> {
        self.node().propose(Entry::FirstPassword(Verifier(verifier.into()))).await.map(drop)
    }

    /// For the server's own work: the first superuser, in the first database, whatever they are called now.
    pub fn own_login(&self) -> Login {
        let catalog = self.node().catalog();
        let user = catalog.role(RoleId::BOOTSTRAP).map(|role| role.name.clone()).unwrap_or_default();
        let database = catalog.databases().next().map(|database| database.name.clone()).unwrap_or_default();
        Login { user, database, ..Login::default() }
    }

    pub async fn proof_for(&self, user: &str, is_loopback: bool) -> Proof {
        if !self.database.is_current(Duration::ZERO) {
            let _ = tokio::time::timeout(CATCH_UP_PATIENCE, self.database.catch_up(Duration::ZERO)).await;
        }
        let (catalog, now) = (self.node().catalog(), datetime::from_system_time(SystemTime::now()));
        let (role, secret) = (catalog.role_named(user), superuser_verifier(&catalog));
        match role.and_then(|role| Some((role.verifier.as_ref()?, role.valid_until))) {
            Some((verifier, end)) if end.is_none_or(|end| now < end) => Proof::Password(verifier.0.clone()),
            None if is_loopback && secret.is_none() => Proof::Nothing,
            _ => Proof::Impossible(secret.unwrap_or_else(|| self.node().cluster_id().to_string().into())),
        }
    }

    /// For a client that has shown its proof.
    pub(crate) fn admit(&self, catalog: &Catalog, login: &Login) -> Result<(RoleId, DatabaseId)> {
        let refuse =
            |state, kind: &str, name: &str, problem: &str| Error::new(state, format!("{kind} \"{name}\" {problem}"));
        let of_role = |problem| refuse(SqlState::InvalidAuthorizationSpecification, "role", &login.user, problem);
        let of_database = |state, problem| refuse(state, "database", &login.database, problem);

        let role = catalog.role_named(&login.user).ok_or_else(|| of_role("does not exist"))?;
        if !role.login {
            return Err(of_role("is not permitted to log in"));
        }
        let database = catalog.database_named(&login.database);
        let database = database.ok_or_else(|| of_database(SqlState::InvalidCatalogName, "does not exist"))?;
        if !database.allows_connections {
            return Err(of_database(SqlState::ObjectNotInPrerequisiteState, "is not currently accepting connections"));
        }
        if !catalog.authority(role.id, database.id).holds(Securable::Database, database.id.0, Privilege::Connect) {
            let message = format!("permission denied for database \"{}\"", database.name);
            return Err(Error::new(SqlState::InsufficientPrivilege, message).detail("The role lacks CONNECT."));
        }
        Ok((role.id, database.id))
    }
}

/// Each node counts its own connections. No limit holds a superuser.
pub(crate) fn check_connection_limits<'b>(
    catalog: &Catalog,
    new: &Backend,
    others: impl Iterator<Item = &'b Arc<Backend>> + Clone,
) -> Result<()> {
    let Some((role, database)) =
        catalog.role(new.user).filter(|role| !role.superuser).zip(catalog.database(new.database))
    else {
        return Ok(());
    };
    let check = |kind: &str, name: &str, limit: i32, counts: &dyn Fn(&Backend) -> bool| match usize::try_from(limit)
        .is_ok_and(|limit| others.clone().filter(|other| counts(other)).count() >= limit)
    {
        true => Err(Error::new(SqlState::TooManyConnections, format!("too many connections for {kind} \"{name}\""))),
        false => Ok(()),
    };
    check("role", &role.name, role.connection_limit, &|other| other.user == new.user)?;
    check("database", &database.name, database.connection_limit, &|other| other.database == new.database)
}

fn superuser_verifier(catalog: &Catalog) -> Option<Arc<str>> {
    Some(catalog.role(RoleId::BOOTSTRAP)?.verifier.as_ref()?.0.clone())
}
