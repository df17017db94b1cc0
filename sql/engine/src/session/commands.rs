//! Statements about the session itself: transaction control, settings and prepared statements.

use fulmar_binder::{Discard, SessionCommand, TransactionModes};
use fulmar_types::{Error, Result, SqlState};

use super::prepare::no_such_statement;
use super::{Session, Severity, Status};
use crate::Tag;
use crate::plan::Source;
use crate::statement::Outcome;

impl Session {
    pub(crate) async fn run_command(&mut self, source: &Source, command: &SessionCommand) -> Result<Outcome> {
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
            SessionCommand::Set { name, text, local } => {
                if *local {
                    self.warn_outside_block("SET LOCAL");
                }
                // These name what another node may just have committed.
                let names_commit = matches!(name.as_str(), "fulmar.as_of" | "role" | "session_authorization");
                if names_commit && text.as_ref().is_some_and(|text| !text.is_empty()) {
                    self.catch_up().await?;
                }
                self.set(name, text.as_deref(), *local)?;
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
                self.set(name, None, false)?;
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
                self.close_cursor(None)?;
                self.release_advisory_locks();
                self.set("session_authorization", None, false)?;
                self.reset_all()?;
                Box::pin(self.discard_temporary()).await?;
                // An error later in the pipeline must not bring the old settings back.
                self.commit().await?;
                "DISCARD ALL"
            }
            SessionCommand::Discard(Discard::Sequences) => {
                self.sequences.discard();
                "DISCARD SEQUENCES"
            }
            SessionCommand::Close(Some(name)) => self.close_cursor(Some(name)).map(|()| "CLOSE CURSOR")?,
            SessionCommand::Close(None) => self.close_cursor(None).map(|()| "CLOSE CURSOR ALL")?,
            SessionCommand::Prepare { name, statement } => {
                Box::pin(self.prepare_in_sql(source, name, statement)).await.map(|()| "PREPARE")?
            }
            SessionCommand::Declare { .. } | SessionCommand::Fetch { .. } | SessionCommand::Execute(_) => {
                return Err(Error::unsupported("EXECUTE of a prepared DECLARE, FETCH or EXECUTE"));
            }
            // No constraint can be deferred.
            SessionCommand::SetConstraints => {
                self.warn_outside_block("SET CONSTRAINTS");
                "SET CONSTRAINTS"
            }
            // A stale plan is never used, and a session has no channels.
            SessionCommand::Unlisten => "UNLISTEN",
            SessionCommand::Discard(Discard::Plans) => "DISCARD PLANS",
            SessionCommand::Discard(Discard::Temp) => {
                Box::pin(self.discard_temporary()).await.map(|()| "DISCARD TEMP")?
            }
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
