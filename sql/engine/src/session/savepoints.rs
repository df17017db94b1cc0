//! Points to go back to: SAVEPOINT, and the start of a statement. What they keep is shared, not copied.

use fulmar_binder::Isolation;
use fulmar_types::{Error, Result, SqlState};

use super::commands::only_in_blocks;
use super::{Session, Status};
use crate::settings;

/// Drivers that guard each statement with a savepoint may never release one.
const MAX_SAVEPOINTS: usize = 1_000_000;

pub struct Savepoint {
    name: String,
    storage: fulmar_tables::Savepoint,
    settings: settings::Saved,
    batch_is_new: Option<bool>,
    /// Those opened later close with a rollback.
    portals: Vec<String>,
    advisory_locks: usize,
}

pub struct RestartPoint {
    storage: fulmar_tables::Savepoint,
    batch_is_new: Option<bool>,
    notices: usize,
}

impl Session {
    /// None if the transaction holds one snapshot, so that a second run would only read the same rows.
    pub(crate) fn restart_point(&mut self) -> Option<RestartPoint> {
        let holds_snapshot = self.settings.values().isolation == Isolation::RepeatableRead && self.has_queried();
        let (batch_is_new, notices) = (self.transaction.batch_is_new, self.notices.len());
        (!holds_snapshot).then(|| RestartPoint { storage: self.storage().begin_statement(), batch_is_new, notices })
    }

    /// Undoes a statement, but keeps its locks and so its turn.
    pub(crate) fn restart_from(&mut self, point: &RestartPoint) {
        self.storage().retry_from(&point.storage);
        self.transaction.batch_is_new = point.batch_is_new;
        self.notices.truncate(point.notices);
    }

    pub(super) fn savepoint(&mut self, name: &str) -> Result<()> {
        self.check_in_block("SAVEPOINT")?;
        if self.transaction.savepoints.len() >= MAX_SAVEPOINTS {
            let error = Error::new(SqlState::ProgramLimitExceeded, "too many savepoints");
            return Err(error.detail(format!("A transaction may have up to {MAX_SAVEPOINTS} that are not released.")));
        }
        let savepoint = Savepoint {
            name: name.to_owned(),
            storage: self.storage().savepoint(),
            settings: self.settings.save(),
            batch_is_new: self.transaction.batch_is_new,
            portals: self.portals.keys().cloned().collect(),
            advisory_locks: self.advisory_mark(),
        };
        self.transaction.savepoints.push(savepoint);
        Ok(())
    }

    pub(super) fn release(&mut self, name: &str) -> Result<()> {
        let index = self.find_savepoint(name, "RELEASE SAVEPOINT")?;
        self.transaction.savepoints.truncate(index);
        Ok(())
    }

    pub(super) fn rollback_to(&mut self, name: &str) -> Result<()> {
        let index = self.find_savepoint(name, "ROLLBACK TO SAVEPOINT")?;
        self.transaction.savepoints.truncate(index + 1);
        self.return_to_last_savepoint();
        self.begin_block();
        Ok(())
    }

    /// False if there is none.
    pub(super) fn return_to_last_savepoint(&mut self) -> bool {
        let Some(savepoint) = self.transaction.savepoints.pop() else { return false };
        self.storage().rollback_to(&savepoint.storage);
        self.transaction.batch_is_new = savepoint.batch_is_new;
        self.settings.restore(&savepoint.settings);
        self.adopt_settings();
        self.unnamed_portal = None;
        self.portals.retain(|name, _| savepoint.portals.contains(name));
        self.release_advisory_locks_since(savepoint.advisory_locks);
        self.transaction.savepoints.push(savepoint);
        true
    }

    fn find_savepoint(&self, name: &str, command: &str) -> Result<usize> {
        self.check_in_block(command)?;
        self.transaction.savepoints.iter().rposition(|savepoint| savepoint.name == name).ok_or_else(|| {
            Error::new(SqlState::InvalidSavepointSpecification, format!("savepoint \"{name}\" does not exist"))
        })
    }

    fn check_in_block(&self, command: &str) -> Result<()> {
        if self.status() == Status::Idle { Err(only_in_blocks(command)) } else { Ok(()) }
    }
}
