//! Statements about the session itself: transaction control, settings and prepared statements.

use fulmar_binder::{Discard, SessionCommand, TransactionModes};
use fulmar_types::{Error, Result, SqlState};

use super::prepare::no_such_statement;
use super::{Session, Severity, Status};
use crate::settings::{Values, isolation_name, unrecognized};
use crate::statement::Outcome;
use crate::{Rows, Tag};

impl Session {
    pub(crate) async fn run_command(&mut self, command: &SessionCommand) -> Result<Outcome> {
        let tag = match command {
            SessionCommand::Begin { modes, start } => {
                if self.status() == Status::InTransaction {
                    let report =
                        Error::new(SqlState::ActiveSqlTransaction, "there is already a transaction in progress");
                    self.notify(Severity::Warning, report);
                }
                self.set_modes(modes, "")?;
                self.begin_block();
                if *start { "START TRANSACTION" } else { "BEGIN" }
            }
            SessionCommand::Commit { chain } => self.end_block("COMMIT", *chain).await?,
            SessionCommand::Rollback { chain } => self.end_block("ROLLBACK", *chain).await?,
            SessionCommand::Savepoint(name) => self.savepoint(name).map(|()| "SAVEPOINT")?,
            SessionCommand::Release(name) => self.release(name).map(|()| "RELEASE")?,
            SessionCommand::RollbackTo(name) => self.rollback_to(name).map(|()| "ROLLBACK")?,
            SessionCommand::Lock(tables) => Box::pin(self.lock_tables(tables)).await.map(|()| "LOCK TABLE")?,
            SessionCommand::CreateSnapshot { name, if_not_exists } => {
                Box::pin(self.change_snapshot(name, true, *if_not_exists)).await?
            }
            SessionCommand::DropSnapshot { name, if_exists } => {
                Box::pin(self.change_snapshot(name, false, *if_exists)).await?
            }
            SessionCommand::Cluster(command) => Box::pin(self.change_cluster(command)).await?,
            SessionCommand::Set { name, values, local } => {
                if *local {
                    self.warn_outside_block("SET LOCAL");
                }
                if name == "fulmar.as_of" && values.iter().any(|value| !value.is_empty()) {
                    self.catch_up().await?;
                }
                self.set(name, values, *local)?;
                "SET"
            }
            SessionCommand::SetTransaction(modes) => {
                self.warn_outside_block("SET TRANSACTION");
                self.set_modes(modes, "")?;
                "SET"
            }
            SessionCommand::SetTransactionDefaults(modes) => {
                self.set_modes(modes, "default_")?;
                "SET"
            }
            SessionCommand::Reset(Some(name)) => {
                self.set(name, &[], false)?;
                "RESET"
            }
            SessionCommand::Reset(None) => {
                self.reset_all()?;
                "RESET"
            }
            SessionCommand::Show(name) => return self.show(name.as_deref()).map(Outcome::Rows),
            SessionCommand::Deallocate(Some(name)) => {
                self.statements.remove(name).ok_or_else(|| no_such_statement(name))?;
                "DEALLOCATE"
            }
            SessionCommand::Deallocate(None) => {
                self.deallocate_all();
                "DEALLOCATE ALL"
            }
            SessionCommand::Discard(Discard::All) => {
                self.check_alone("DISCARD ALL")?;
                self.sequences.discard();
                self.deallocate_all();
                self.reset_all()?;
                // An error later in the pipeline must not bring the old settings back.
                self.end_transaction(true);
                "DISCARD ALL"
            }
            SessionCommand::Discard(Discard::Sequences) => {
                self.sequences.discard();
                "DISCARD SEQUENCES"
            }
            SessionCommand::CloseAll => {
                self.close_portals();
                "CLOSE CURSOR ALL"
            }
            // A stale plan is never used, and a session has no channels or temporary tables.
            SessionCommand::UnlistenAll => "UNLISTEN",
            SessionCommand::Discard(Discard::Plans) => "DISCARD PLANS",
            SessionCommand::Discard(Discard::Temp) => "DISCARD TEMP",
        };
        Ok(Tag::plain(tag).into())
    }

    /// Returns the tag, which is ROLLBACK for the COMMIT of a failed transaction.
    async fn end_block(&mut self, command: &'static str, chain: bool) -> Result<&'static str> {
        let status = self.status();
        if status == Status::Idle {
            if chain {
                return Err(only_in_blocks(&format!("{command} AND CHAIN")));
            }
            let report = Error::new(SqlState::NoActiveSqlTransaction, "there is no transaction in progress");
            self.notify(Severity::Warning, report);
        }
        let values = self.settings.values();
        let modes = TransactionModes {
            isolation: Some(values.isolation),
            read_only: Some(values.read_only),
            deferrable: values.get("transaction_deferrable").map(|text| text == "on"),
        };
        let commits = command == "COMMIT" && status != Status::Failed;
        if commits {
            self.commit().await?
        } else {
            self.end_transaction(false)
        }
        if chain {
            self.ensure_transaction();
            self.set_modes(&modes, "")?;
            self.begin_block();
        }
        Ok(if commits { "COMMIT" } else { "ROLLBACK" })
    }

    /// Sets the transaction's modes, or with the prefix `default_` those of later transactions.
    fn set_modes(&mut self, modes: &TransactionModes, prefix: &str) -> Result<()> {
        let texts = [
            ("isolation", modes.isolation.map(|level| isolation_name(level).to_owned())),
            ("read_only", modes.read_only.map(|on| on.to_string())),
            ("deferrable", modes.deferrable.map(|on| on.to_string())),
        ];
        for (mode, text) in texts {
            if let Some(text) = text {
                self.set(&format!("{prefix}transaction_{mode}"), &[text], false)?;
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &str, items: &[String], local: bool) -> Result<()> {
        let before = self.settings.values().clone();
        self.settings.set(name, items, local)?;
        self.accept_settings(&before)
    }

    fn reset_all(&mut self) -> Result<()> {
        let before = self.settings.values().clone();
        self.settings.reset_all()?;
        self.accept_settings(&before)
    }

    /// An error undoes the transaction's latest work, and takes the new values with it.
    fn accept_settings(&mut self, before: &Values) -> Result<()> {
        self.adopt_settings();
        let after = self.settings.values();
        if let Some(as_of) = after.as_of.as_ref().filter(|_| after.as_of != before.as_of) {
            self.check_as_of(as_of)?;
        }
        let is_under_way = self.has_queried() || !self.transaction.savepoints.is_empty();
        // Once claimed, an id holds until the transaction ends, so resetting the setting is harmless.
        let names_another_batch = after.batch_id.is_some() && after.batch_id != before.batch_id;
        let too_late = if is_under_way && after.isolation != before.isolation {
            "SET TRANSACTION ISOLATION LEVEL must be called before any query"
        } else if is_under_way && before.read_only && !after.read_only {
            "transaction read-write mode must be set before any query"
        } else if names_another_batch && self.has_begun_writing() {
            "fulmar.batch_id must be set before any write of its transaction"
        } else {
            return Ok(());
        };
        Err(Error::new(SqlState::ActiveSqlTransaction, too_late))
    }

    fn show(&self, name: Option<&str>) -> Result<Rows> {
        let values = self.settings.values();
        Ok(match name {
            Some(name) => Rows::texts([values.get(name).ok_or_else(|| unrecognized(name))?], 1),
            None => Rows::texts(values.all().flatten(), 3),
        })
    }

    /// The unnamed statement is the protocol's alone, and stays.
    fn deallocate_all(&mut self) {
        self.statements.retain(|name, _| name.is_empty());
    }

    fn warn_outside_block(&mut self, command: &str) {
        if !self.is_in_block() {
            self.notify(Severity::Warning, only_in_blocks(command));
        }
    }
}

pub(super) fn only_in_blocks(command: &str) -> Error {
    Error::new(SqlState::NoActiveSqlTransaction, format!("{command} can only be used in transaction blocks"))
}
