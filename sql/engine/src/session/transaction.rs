//! A session's transaction, from its first statement to its commit.

use fulmar_binder::Isolation;
use fulmar_functions::Context;
use fulmar_tables::{Transaction as Storage, View};
use fulmar_types::{Error, Result, SqlState};
use futures::FutureExt;

use super::Session;
use super::savepoints::Savepoint;
use crate::Engine;
use crate::interrupt::Interrupts;
use crate::settings::Settings;

/// What a client is told between statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Idle,
    InTransaction,
    Failed,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Block {
    #[default]
    None,
    /// Commits at the end of the message, or at Sync.
    Implicit,
    /// The same, for a message of several statements, in which SET LOCAL has a purpose.
    Script,
    /// Opened by BEGIN.
    Explicit,
    /// Refuses all but COMMIT, ROLLBACK and ROLLBACK TO.
    Failed,
}

#[derive(Default)]
pub struct Transaction {
    block: Block,
    /// Absent until there is a write, a lock or a snapshot to hold.
    pub(super) storage: Option<Storage>,
    pub(super) savepoints: Vec<Savepoint>,
    /// Known from the first write under a batch id.
    pub(super) batch_is_new: Option<bool>,
    has_queried: bool,
    has_run_statement: bool,
}

fn begin(engine: &Engine, settings: &Settings) -> Storage {
    let mut storage = engine.database.begin();
    storage.set_lock_timeout(settings.values().lock_timeout);
    storage
}

fn in_doubt(cause: &Error) -> Error {
    let is_unknown = cause.state() == SqlState::TransactionResolutionUnknown;
    let own_detail = cause.fields().detail.clone().filter(|_| is_unknown);
    let message = "terminating connection because the outcome of its commit is unknown";
    Error::new(SqlState::TransactionResolutionUnknown, message)
        .detail(own_detail.unwrap_or_else(|| format!("Cause: {cause}.")))
        .hint("A transaction that sets fulmar.batch_id can be sent again, and commits at most once.")
}

impl Session {
    pub fn status(&self) -> Status {
        match self.transaction.block {
            Block::None | Block::Implicit | Block::Script => Status::Idle,
            Block::Explicit => Status::InTransaction,
            Block::Failed => Status::Failed,
        }
    }

    /// Commits, unless BEGIN has taken the transaction over. Returns once the commit is durable.
    pub async fn sync(&mut self) -> Result<()> {
        self.read_mail()?;
        if self.status() == Status::Idle { self.commit().await } else { Ok(()) }
    }

    /// Must follow any error: undoes the work since the last savepoint, or all of it, and after BEGIN leaves the
    /// transaction failed.
    pub fn fail(&mut self) {
        self.discard_mail();
        if self.status() == Status::Idle {
            self.end_transaction(false);
        } else if self.return_to_last_savepoint() {
            self.transaction.block = Block::Failed;
        } else {
            self.end_portals(false);
            self.release_advisory_locks_since(0);
            self.transaction = Transaction { block: Block::Failed, ..Transaction::default() };
        }
    }

    pub(crate) fn ensure_transaction(&mut self) {
        if self.transaction.block == Block::None {
            self.transaction.block = Block::Implicit;
            self.context.transaction_time = self.context.statement_time;
            self.context.style.now = self.context.statement_time;
            self.interrupts.limit_transaction(self.settings.values().transaction_timeout);
        }
    }

    pub(super) fn begin_script(&mut self) {
        if self.transaction.block == Block::Implicit {
            self.transaction.block = Block::Script;
        }
    }

    pub(super) fn begin_block(&mut self) {
        self.transaction.block = Block::Explicit;
    }

    /// Cannot be cancelled: the client must learn the true outcome.
    pub(super) async fn commit(&mut self) -> Result<()> {
        if self.portals.values().any(|portal| portal.awaits_hold()) {
            Box::pin(self.fill_held_cursors()).await.inspect_err(|_| self.end_transaction(false))?;
        }
        if !self.temporary.on_commit.is_empty() {
            Box::pin(self.apply_on_commit()).await.inspect_err(|_| self.end_transaction(false))?;
        }
        if self.sequences.has_drawn() {
            let own = self.storage().view();
            let marks = self.sequences.marks(own.catalog(), self.engine.database.view().catalog());
            self.storage().add_marks(marks);
        }
        let outcome = match self.transaction.storage.take().filter(Storage::needs_commit) {
            Some(storage) => Box::pin(self.commit_writes(storage)).await,
            None => Ok(()),
        };
        self.end_transaction(outcome.is_ok());
        outcome
    }

    async fn commit_writes(&mut self, storage: Storage) -> Result<()> {
        if let Some(failure) = self.engine.database.failure() {
            return Err(failure.detail("The transaction was rolled back. None can commit until a restart."));
        }
        let is_light = storage.is_light();
        let (workers, mut commit) = (&self.engine.workers, storage.commit().boxed());
        if !is_light {
            commit = workers.spawn(commit).boxed();
        }
        // Even if the client hangs up, the locks must last until the entry is applied.
        let outcome = workers.see_through(commit).await;
        match outcome {
            // The entry may have reached the disk before the log failed, and recovery would then apply it.
            Err(error) if self.engine.log_has_failed() => Err(in_doubt(&error)),
            Err(error) if matches!(error.state(), SqlState::TransactionResolutionUnknown | SqlState::InternalError) => {
                Err(in_doubt(&error))
            }
            outcome => outcome.map(|version| self.context.last_commit = version.or(self.context.last_commit)),
        }
    }

    pub(super) fn end_transaction(&mut self, committed: bool) {
        self.end_portals(committed);
        self.return_catalog();
        self.sequences.end_transaction();
        self.transaction = Transaction::default();
        self.release_advisory_locks_since(0);
        self.backend.end_transaction();
        self.interrupts.limit_transaction(None);
        if self.settings.end_transaction(committed) {
            self.adopt_settings();
        }
    }

    /// What a statement that starts now reads.
    pub(super) async fn statement_view(&mut self) -> Result<View> {
        self.note_query();
        if let Some(as_of) = &self.settings.values().as_of {
            return Box::pin(self.past_view(as_of)).await;
        }
        if self.settings.values().isolation == Isolation::RepeatableRead {
            self.storage().hold_snapshot();
        }
        Ok(self.transaction.storage.as_ref().map_or_else(|| self.engine.database.view(), Storage::view))
    }

    pub(crate) fn storage(&mut self) -> &mut Storage {
        self.storage_and_rest().0
    }

    /// For a write on this thread, which needs more of the session while it has the storage.
    pub(crate) fn storage_and_rest(&mut self) -> (&mut Storage, &Interrupts, &Context, &Engine) {
        let storage = self.transaction.storage.get_or_insert_with(|| begin(&self.engine, &self.settings));
        (storage, &self.interrupts, &self.context, &self.engine)
    }

    /// A copy for a load on another thread, which takes the session's place only if the load succeeds.
    pub(crate) fn take_storage(&mut self) -> Storage {
        self.storage().clone()
    }

    pub(crate) fn restore_storage(&mut self, storage: Storage) {
        self.transaction.storage = Some(storage);
    }

    pub(crate) fn count_statement(&mut self) {
        self.transaction.has_run_statement |= self.has_transaction();
    }

    pub(super) fn has_transaction(&self) -> bool {
        self.transaction.block != Block::None
    }

    pub(super) fn note_query(&mut self) {
        self.transaction.has_queried = true;
    }

    pub(super) fn has_queried(&self) -> bool {
        self.transaction.has_queried
    }

    pub(super) fn has_begun_writing(&self) -> bool {
        self.transaction.batch_is_new.is_some() || self.transaction.storage.as_ref().is_some_and(Storage::has_writes)
    }

    pub(super) fn is_in_block(&self) -> bool {
        !matches!(self.transaction.block, Block::None | Block::Implicit)
    }

    pub(crate) fn check_not_failed(&self) -> Result<()> {
        if self.transaction.block == Block::Failed {
            let message = "current transaction is aborted, commands ignored until end of transaction block";
            return Err(Error::new(SqlState::InFailedSqlTransaction, message));
        }
        Ok(())
    }

    /// For a command that no rollback could undo.
    pub(crate) fn check_alone(&self, command: &str) -> Result<()> {
        if self.is_in_block() || self.transaction.has_run_statement {
            let message = format!("{command} cannot run inside a transaction block");
            return Err(Error::new(SqlState::ActiveSqlTransaction, message));
        }
        Ok(())
    }

    pub(crate) fn check_writable(&self, command: &str) -> Result<()> {
        self.engine.node().check_writable(command)?;
        if self.settings.values().as_of.is_some() {
            let message = format!("cannot execute {command} while fulmar.as_of is set");
            return Err(Error::new(SqlState::ReadOnlySqlTransaction, message).hint("RESET fulmar.as_of first."));
        }
        if self.settings.values().read_only {
            let message = format!("cannot execute {command} in a read-only transaction");
            return Err(Error::new(SqlState::ReadOnlySqlTransaction, message));
        }
        Ok(())
    }
}
