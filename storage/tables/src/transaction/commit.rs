//! Makes a transaction one entry in the log.
//!
//! Apply checks the entry against everything that came before it, whatever locks were held. Two of its refusals are no
//! verdict: if a key may have been taken since it was checked, the keys are checked again, and if the locks were lost,
//! they are taken again.

use std::sync::Arc;

use fulmar_state::{Commit, Entry, Outcome, Refusal, Table, TableId, Tenure};
use fulmar_types::{Error, Result, SqlState};
use futures::FutureExt;

use super::define::{duplicate_name, duplicate_snapshot, undefined_snapshot};
use super::locking::sequence_changed;
use super::own_write::committed_among;
use super::tenure::{Hold, InDoubt};
use super::{OwnWrite, Transaction, definition_changed, dropped_meanwhile, rows_changed, same_table};
use crate::files::StoredFile;
use crate::lock::{Mode, Object, Patience, Replacement, Request};
use crate::read::table_gone;
use crate::write::{KeyCheck, Reporter};
use crate::{Wait, compact};

/// How often a commit competes with others for unchecked keys before it makes them wait.
const SHARED_ATTEMPTS: usize = 2;

impl Transaction {
    /// Returns once the changes are durable and visible, with their version; with none if they change no answer.
    /// Releases the locks, whatever the outcome and however many clones are left.
    pub async fn commit(mut self) -> Result<Option<u64>> {
        let committed = if self.has_writes() { self.publish().await } else { self.commit_nothing().await };
        self.locker.release_all(committed.as_ref().ok().copied().flatten());
        if let (Ok(_), Some(staged)) = (&committed, &self.changes.staged) {
            // After the locks, since a table that has become a serving one is read whole. The commit stands if that
            // fails, and the background tries again.
            self.shared.warm(|table| staged.table(table).is_some()).boxed().await.ok();
            self.shared.assign(|table| staged.table(table).is_some()).boxed().await;
        }
        committed
    }

    async fn commit_nothing(&self) -> Result<Option<u64>> {
        if self.needs_commit() {
            Box::pin(self.confirm_locks()).await?;
        }
        Ok(None)
    }

    async fn publish(&mut self) -> Result<Option<u64>> {
        for own in self.own_writes().filter(|own| !own.truncate && own.adds_rows()) {
            compact::make_room(&self.shared, own.layout.table.id, !own.layout.files.is_empty()).await?;
        }
        let mut deletes = Vec::new();
        for own in self.own_writes().filter(|own| own.deletes_committed_rows()) {
            let (table, rows) = (own.layout.table.id, committed_among(&own.dead));
            let first_new = self.shared.node.catalog().state(table).map_or(0, |state| state.next_row_id());
            self.locker.reserve(table, &rows, first_new);
            deletes.push((table, rows, first_new));
        }
        let version = self.propose().await?;
        for (table, rows, first_new) in deletes {
            self.locker.hand_over(table, &rows, || self.replacement(table, rows.len(), first_new, version));
        }
        let defines = self.changes.staged.as_ref().is_some_and(|staged| staged.definitions.changes_schema());
        Ok((defines || self.own_writes().next().is_some()).then_some(version))
    }

    async fn propose(&mut self) -> Result<u64> {
        let rewritten = self.changes.staged.iter().flat_map(|staged| staged.rewritten.values());
        let files: Vec<StoredFile> =
            self.own_writes().flat_map(|own| &own.layout.files).chain(rewritten.flatten()).cloned().collect();
        if !files.is_empty() {
            self.shared.herald(&files).boxed().await;
        }
        let (mut hold, mut returns) = (Hold::UNBROKEN, 0);
        loop {
            let tenure = self.secure_locks(&mut hold).await?;
            let outcome = if returns >= SHARED_ATTEMPTS {
                Box::pin(self.attempt_alone(tenure, &files)).await
            } else {
                let can_repeat_a_key = self.own_writes().any(can_repeat_a_key);
                let _among_others = if can_repeat_a_key { Some(self.shared.locks.key_gate.pass().await) } else { None };
                self.attempt(tenure, &files).await
            };
            match (outcome.map_err(|error| hold.blame(error))?, tenure) {
                (Outcome::Applied(version), _) => return Ok(version),
                (Outcome::Refused(Refusal::KeysUnchecked(_)), _) => {
                    Box::pin(self.check_keys_again()).await.map_err(|error| hold.blame(error))?;
                    returns += 1;
                }
                (Outcome::Refused(Refusal::TenureEnded), Some(tenure)) => self.locker.give_up(tenure),
                (other, _) => return Err(self.explain(&other)),
            }
        }
    }

    async fn attempt(&self, tenure: Option<Tenure>, files: &[StoredFile]) -> Result<Outcome> {
        let shared = &self.shared;
        let stamp = shared.stamps.issue(&*shared.clock);
        let mut doubt = InDoubt(tenure.map(|tenure| (self, tenure)));
        let outcome = shared.propose(self.entry(stamp.time, tenure), files).await;
        if !outcome.as_ref().is_err_and(|error| error.state() == SqlState::TransactionResolutionUnknown) {
            doubt.0 = None;
        }
        outcome
    }

    /// Checks the keys and proposes while no root commits other keyed rows.
    async fn attempt_alone(&mut self, tenure: Option<Tenure>, files: &[StoredFile]) -> Result<Outcome> {
        let (shared, before) = (self.shared.clone(), self.locker.mark());
        let patience = Patience { wait: Wait::Wait, timeout: None, restarts: false };
        self.locker
            .acquire(&shared, &[Request::object(Object::KeyGate, Mode::ALONE)], patience, |_| String::new())
            .await?;
        let _shut = shared.locks.key_gate.shut(&shared.node).await?;
        self.check_keys_again().await?;
        let outcome = self.attempt(tenure, files).await?;
        if matches!(outcome, Outcome::Refused(_)) {
            self.locker.release_since(before);
        }
        Ok(outcome)
    }

    fn entry(&self, time: i64, tenure: Option<Tenure>) -> Entry {
        let mut definitions = self.changes.staged.as_ref().map(|staged| staged.definitions.clone()).unwrap_or_default();
        for altered in &mut definitions.altered {
            if let Some((rewritten, own)) = altered.rewritten.as_mut().zip(self.own_write(altered.table.id)) {
                rewritten.dead.add(&own.deleted_since_rewrite());
            }
        }
        Entry::Commit(Commit {
            time,
            definitions,
            writes: self.own_writes().map(OwnWrite::to_write).collect(),
            marks: self.marks.clone(),
            batch: self.changes.batch.clone(),
            tenure,
        })
    }

    /// Those that change something.
    pub(super) fn own_writes(&self) -> impl Iterator<Item = &OwnWrite> {
        let all = self.changes.writes.iter().flat_map(|writes| writes.values()).map(Arc::as_ref);
        all.filter(|own| own.truncate || own.adds_rows() || own.deletes_committed_rows())
    }

    /// Checks the rows' keys against what has been committed since they were last checked.
    async fn check_keys_again(&mut self) -> Result<()> {
        let (shared, latest) = (&self.shared, self.latest());
        let mut checked = Vec::new();
        for own in self.own_writes().filter(|own| can_repeat_a_key(own)) {
            let table = same_table(&latest, &own.layout.table)?;
            // If another has updated the row that we did, its new version has our key, but that is not the cause.
            if latest.state(table.id).is_some_and(|state| !state.are_live(&committed_among(&own.dead))) {
                return Err(rows_changed());
            }
            let committed = latest.committed(table.id).ok_or_else(|| dropped_meanwhile(table))?;
            let reporter = &Reporter::new(own.style.clone());
            KeyCheck { shared, table, reporter }.since(own.checked_at.unwrap_or(0), own.part(), committed).await?;
            checked.push(table);
        }
        for table in checked {
            self.own_write_mut(table).checked_at = Some(latest.catalog().version());
        }
        Ok(())
    }

    /// Where the rows are that the commit of `version` added in place of `deleted` others.
    fn replacement(&self, table: TableId, deleted: u64, first_new: u64, version: u64) -> Replacement {
        let catalog = self.shared.node.catalog();
        let Some((own, state)) = self.own_write(table).filter(|own| own.adds_rows()).zip(catalog.state(table)) else {
            return Replacement::Among(first_new..first_new);
        };
        let is_one_for_one = deleted == 1 && own.layout.files.is_empty() && own.live_fresh().nth(1).is_none();
        match is_one_for_one.then(|| state.fresh.since(version - 1).find(|row| row.version == version)).flatten() {
            Some(row) => Replacement::Row(row.id),
            None => Replacement::Among(first_new..state.next_row_id()),
        }
    }

    fn explain(&self, outcome: &Outcome) -> Error {
        let staged = self.changes.staged.as_deref();
        let table = |id: TableId| -> Option<&Table> {
            let written = self.own_write(id).map(|own| &own.layout.table);
            written.or_else(|| staged?.table(id)).map(Arc::as_ref)
        };
        let sequence = |id| staged?.definitions.sequences.iter().find(|sequence| sequence.id == id);
        let error = match outcome {
            Outcome::Refused(Refusal::NameTaken(space, name)) => Some(duplicate_name(*space, name)),
            Outcome::Refused(Refusal::ObjectChanged(_)) => Some(
                Error::new(
                    SqlState::SerializationFailure,
                    "could not serialize access due to a concurrent change of a definition",
                )
                .detail(
                    "Another transaction has changed, dropped or come to depend on an object that this one relies on.",
                ),
            ),
            Outcome::Refused(Refusal::TableGone(id)) => {
                Some(table(*id).map_or_else(|| table_gone(*id), dropped_meanwhile))
            }
            Outcome::Refused(Refusal::TableChanged(id)) => {
                table(*id).map(definition_changed).or_else(|| sequence(*id).map(|sequence| sequence_changed(sequence)))
            }
            Outcome::Refused(Refusal::RowsChanged(_)) => Some(rows_changed()),
            Outcome::Refused(Refusal::BatchRepeated) => self.changes.batch.as_ref().map(|batch| {
                let message =
                    format!("could not serialize access due to a concurrent commit of batch \"{}\"", batch.id);
                Error::new(SqlState::SerializationFailure, message)
            }),
            Outcome::Refused(Refusal::SnapshotExists(name)) => Some(duplicate_snapshot(name)),
            Outcome::Refused(Refusal::SnapshotGone(name)) => Some(undefined_snapshot(name)),
            Outcome::Refused(Refusal::LeaseEnded(_)) if self.shared.node.has_peering() => Some(lease_ended()),
            Outcome::Refused(Refusal::LeaseEnded(_)) => {
                Some(Error::new(SqlState::AdminShutdown, "the database system is shutting down"))
            }
            _ => None,
        };
        error.unwrap_or_else(|| Error::internal(format!("a commit was answered with {outcome:?}")))
    }
}

fn can_repeat_a_key(own: &OwnWrite) -> bool {
    !own.truncate && !own.layout.table.keys.is_empty() && own.adds_rows()
}

fn lease_ended() -> Error {
    Error::new(SqlState::SerializationFailure, "could not commit files that were written under a lease that has ended")
        .detail("This node was out of touch with the cluster, which may have deleted them.")
        .hint("The transaction was rolled back, and may be run again.")
}
