//! SET, RESET and SHOW, and what follows from a session's settings.

use std::sync::Arc;

use fulmar_binder::TransactionModes;
use fulmar_state::{Catalog, SchemaId, Viewpoint};
use fulmar_tables::Transaction as Storage;
use fulmar_types::{Error, Result, SqlState, Style};

use super::{Session, Severity};
use crate::Rows;
use crate::settings::{Assignment, Saved, Values, isolation_name, unrecognized};

impl Session {
    pub(super) fn set(&mut self, name: &str, text: Option<&str>, local: bool) -> Result<()> {
        self.assign(&Assignment { name: name.to_owned(), text: text.map(str::to_owned), local })
    }

    fn assign(&mut self, assignment: &Assignment) -> Result<()> {
        let (before, catalog) = (self.settings.values().clone(), self.own_catalog());
        self.settings.set(assignment, self.backend.authority(&catalog))?;
        self.accept_settings(&before)
    }

    /// With the transaction's own definitions. It takes no snapshot.
    pub(crate) fn own_catalog(&self) -> Arc<Catalog> {
        self.transaction.storage.as_ref().map_or_else(|| self.engine.database.view(), Storage::view).shared_catalog()
    }

    /// Sets the transaction's modes, or with the prefix `default_` those of later transactions.
    pub(super) fn set_modes(&mut self, modes: &TransactionModes, prefix: &str) -> Result<()> {
        let flag = |on: bool| if on { "on" } else { "off" };
        let texts = [
            ("isolation", modes.isolation.map(isolation_name)),
            ("read_only", modes.read_only.map(flag)),
            ("deferrable", modes.deferrable.map(flag)),
        ];
        let mut given = texts.into_iter().filter(|(_, text)| text.is_some());
        given.try_for_each(|(mode, text)| self.set(&format!("{prefix}transaction_{mode}"), text, false))
    }

    pub(super) fn reset_all(&mut self) -> Result<()> {
        let before = self.settings.values().clone();
        self.settings.reset_all()?;
        self.accept_settings(&before)
    }

    pub(super) fn show(&self, name: Option<&str>) -> Result<Rows> {
        let values = self.settings.values();
        Ok(match name {
            Some(name) => Rows::texts([values.get(name).ok_or_else(|| unrecognized(name))?], 1),
            None => Rows::texts(values.all().flatten(), 3),
        })
    }

    /// Carries out the calls of `set_config` so far. They run on any thread, and as late as the last row of a result.
    pub fn read_mail(&mut self) -> Result<()> {
        let Some(mail) = self.backend.take_mail() else { return Ok(()) };
        mail.warnings.into_iter().for_each(|warning| self.notify(Severity::Warning, warning));
        mail.assignments.iter().try_for_each(|assignment| self.assign(assignment))
    }

    /// For a statement that has failed.
    pub(super) fn discard_mail(&mut self) {
        if self.backend.take_mail().is_some() {
            self.backend.publish(self.settings.values().clone());
        }
    }

    /// Undoes what `set_config` has done since `saved`, in code that its owner chose and another role runs.
    pub(crate) fn restore_settings(&mut self, saved: &Saved) {
        self.collect_warnings();
        self.discard_mail();
        self.settings.restore(saved);
        self.adopt_settings();
    }

    pub(super) fn collect_warnings(&mut self) {
        self.backend.take_warnings().into_iter().for_each(|warning| self.notify(Severity::Warning, warning));
    }

    /// An error undoes the transaction's latest work, and takes the new values with it.
    fn accept_settings(&mut self, before: &Values) -> Result<()> {
        self.adopt_settings();
        let after = self.settings.values();
        if let Some(as_of) = after.as_of.as_ref().filter(|_| after.as_of != before.as_of) {
            self.check_as_of(as_of)?;
        }
        if !after.read_only && self.settings.is_in_standby() {
            let message = "cannot set transaction read-write mode in a site that takes no commits";
            return Err(Error::new(SqlState::FeatureNotSupported, message));
        }
        if self.has_queried() || !self.transaction.savepoints.is_empty() {
            after.check_modes_since(before)?;
        }
        // Once claimed, an id holds until the transaction ends, so resetting the setting is harmless.
        if after.batch_id.is_some() && after.batch_id != before.batch_id && self.has_begun_writing() {
            let message = "fulmar.batch_id must be set before any write of its transaction";
            return Err(Error::new(SqlState::ActiveSqlTransaction, message));
        }
        Ok(())
    }

    /// Brings the context up to date after a change of settings.
    pub(super) fn adopt_settings(&mut self) {
        self.recent.forget();
        let values = self.settings.values().clone();
        if let Some(storage) = &mut self.transaction.storage {
            storage.set_lock_timeout(values.lock_timeout);
        }
        self.interrupts.limit_transaction(values.transaction_timeout.filter(|_| self.has_transaction()));
        self.sequences.set_read_only(values.read_only || values.as_of.is_some());
        let names = self.context.style.names.take();
        self.context.style = Style { now: self.context.transaction_time, names, ..values.style.clone() };
        self.context.optimizations = values.optimizations();
        self.backend.publish(values);
        self.set_temp_schema(self.context.viewpoint.temp);
    }

    /// Also brings the rest of the viewpoint up to date.
    pub(crate) fn set_temp_schema(&mut self, temp: Option<SchemaId>) {
        let (Values { user, session_user, path, .. }, old) = (&**self.settings.values(), &self.context.viewpoint);
        let (database, user, session_user) = (self.backend.database, *user, *session_user);
        if (database, user, session_user, &**path, temp)
            != (old.database, old.user, old.session_user, &old.path[..], old.temp)
        {
            let viewpoint = Viewpoint { database, user, session_user, path: path.to_vec(), temp };
            self.viewpoint = self.engine.plans.id_of(&viewpoint);
            self.context.viewpoint = Arc::new(viewpoint);
        }
    }
}
