//! Makes a transaction one entry in the log.
//!
//! Apply checks the entry against everything that came before it, whatever locks were held. Only one of its refusals
//! is no verdict: that a key may have been taken since it was checked. Then the keys are checked again.

use std::sync::Arc;

use fulmar_state::{Commit, Entry, Outcome, Refusal, Table, TableId};
use fulmar_types::{Error, Result, SqlState};

use super::define::{duplicate_relation, duplicate_snapshot, undefined_snapshot};
use super::own_write::committed_among;
use super::{OwnWrite, Transaction, definition_changed, dropped_meanwhile, rows_changed, same_table};
use crate::compact;
use crate::files::StoredFile;
use crate::lock::Replacement;
use crate::read::table_gone;
use crate::write::{KeyCheck, Reporter};

/// How often a commit competes with others for unchecked keys before it makes them wait.
const SHARED_ATTEMPTS: usize = 2;

impl Transaction {
    /// Returns once the changes are durable and visible, with their version; with none if they change no answer.
    /// Releases the locks, whatever the outcome and however many clones are left.
    pub async fn commit(mut self) -> Result<Option<u64>> {
        let committed = if self.has_writes() { self.publish().await } else { Ok(None) };
        if let Ok(Some(version)) = committed {
            self.locker.note_committed(version);
        }
        self.locker.release_all();
        committed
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
        let defines = self.changes.staged.as_ref().is_some_and(|staged| staged.definitions.changes_relations());
        Ok((defines || self.own_writes().next().is_some()).then_some(version))
    }

    async fn propose(&mut self) -> Result<u64> {
        let shared = self.shared.clone();
        let rewritten = self.changes.staged.iter().flat_map(|staged| staged.rewritten.values());
        let files: Vec<StoredFile> =
            self.own_writes().map(|own| &own.layout.files).chain(rewritten).flatten().cloned().collect();
        let can_repeat_a_key = self.own_writes().any(can_repeat_a_key);
        let mut attempts = 0;
        loop {
            let (mut among_others, mut alone) = (None, None);
            if attempts >= SHARED_ATTEMPTS {
                alone = Some(shared.key_gate.write().await);
                Box::pin(self.check_keys_again()).await?;
            } else if can_repeat_a_key {
                among_others = Some(shared.key_gate.read().await);
            }
            let stamp = shared.stamps.issue(&*shared.clock);
            let outcome = shared.propose(self.entry(stamp.time), &files).await?;
            drop((stamp, among_others, alone));
            match outcome {
                Outcome::Applied(version) => return Ok(version),
                Outcome::Refused(Refusal::KeysUnchecked(_)) => Box::pin(self.check_keys_again()).await?,
                other => return Err(self.explain(&other)),
            }
            attempts += 1;
        }
    }

    fn entry(&self, time: i64) -> Entry {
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
        })
    }

    /// Those that change something.
    fn own_writes(&self) -> impl Iterator<Item = &OwnWrite> {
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
            Outcome::Refused(Refusal::TableExists(id)) => {
                let name = table(*id).map(|table| &table.name).or_else(|| Some(&sequence(*id)?.name));
                name.map(|name| duplicate_relation(name))
            }
            Outcome::Refused(Refusal::TableGone(id)) => {
                Some(table(*id).map_or_else(|| table_gone(*id), dropped_meanwhile))
            }
            Outcome::Refused(Refusal::TableChanged(id)) => table(*id).map(definition_changed),
            Outcome::Refused(Refusal::RowsChanged(_)) => Some(rows_changed()),
            Outcome::Refused(Refusal::BatchRepeated) => self.changes.batch.as_ref().map(|batch| {
                let message =
                    format!("could not serialize access due to a concurrent commit of batch \"{}\"", batch.id);
                Error::new(SqlState::SerializationFailure, message)
            }),
            Outcome::Refused(Refusal::SnapshotExists(name)) => Some(duplicate_snapshot(name)),
            Outcome::Refused(Refusal::SnapshotGone(name)) => Some(undefined_snapshot(name)),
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
