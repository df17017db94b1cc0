//! A transaction's entry.

use std::sync::Arc;

use super::as_delta;
use crate::{
    Batch, Catalog, Commit, DataFile, DeltaKind, Fresh, FreshRow, Refusal, RowIds, RowSet, Sequence, SequenceMark,
    TableState, Write, conflict,
};

impl Catalog {
    pub(super) fn commit(&mut self, commit: &Commit) -> Result<(), Refusal> {
        if commit.tenure.is_some_and(|tenure| self.has_ended(tenure)) {
            return Err(Refusal::TenureEnded);
        }
        if commit.batch.as_ref().is_some_and(|id| self.batch(id).is_some()) {
            return Err(Refusal::BatchRepeated);
        }
        if commit.definitions.is_empty() && !commit.writes.iter().any(|write| write.truncate) {
            return self.write(commit);
        }
        // The writes must be checked against the definitions that the commit itself makes.
        let mut next = self.clone();
        next.files_epoch += 1;
        next.truncate(commit)?;
        next.define(&commit.definitions)?;
        next.write(commit)?;
        for write in &commit.writes {
            // The rewrite left most of these rows out, so no merge would ever find and purge them.
            let alteration = commit.definitions.altered.iter().find(|altered| altered.table.id == write.table);
            if let Some(rewritten) = alteration.and_then(|alteration| alteration.rewritten.as_ref()) {
                next.state_mut(write.table)?.dead.remove(&write.deletes.difference(&rewritten.dead));
            }
        }
        commit.definitions.snapshots.iter().try_for_each(|change| next.change_snapshot(change, commit.time))?;
        *self = next;
        Ok(())
    }

    /// A table that the commit creates has nothing to lose.
    fn truncate(&mut self, commit: &Commit) -> Result<(), Refusal> {
        for write in &commit.writes {
            if write.truncate && self.state(write.table).is_some() {
                self.end_era(write.table);
                let state = self.state_mut(write.table)?;
                state.set_files(Vec::new());
                (state.fresh, state.dead) = (Fresh::default(), RowSet::new());
                state.ids.delete_all();
            }
        }
        Ok(())
    }

    fn write(&mut self, commit: &Commit) -> Result<(), Refusal> {
        commit.writes.iter().try_for_each(|write| self.check_write(write))?;
        if !commit.writes.is_empty() || commit.definitions.changes_schema() {
            self.version += 1;
            self.history.times.push(commit.time);
        }
        let version = self.version;
        for write in &commit.writes {
            self.files_epoch += u64::from(!write.files.is_empty());
            let state = self.state_mut(write.table)?;
            state.changed_at = version;
            delete(state, write, version);
            append(state, write, version);
        }
        commit.marks.iter().for_each(|mark| self.mark(mark));
        if let Some(id) = &commit.batch {
            self.batches.add(Batch { id: id.clone(), version, time: commit.time });
        }
        Ok(())
    }

    fn check_write(&self, write: &Write) -> Result<(), Refusal> {
        self.check_leases(&write.files)?;
        let state = self.state(write.table).ok_or(Refusal::TableGone(write.table))?;
        if state.table.epoch != write.epoch || write.rows.iter().any(|row| row.len() != state.table.columns.len()) {
            return Err(Refusal::TableChanged(write.table));
        }
        conflict::check(state, write)
    }

    fn mark(&mut self, mark: &SequenceMark) {
        if let Some(sequence) = self.sequences.get_mut(&mark.sequence)
            && sequence.epoch == mark.epoch
            && sequence.turn < mark.turn
        {
            let sequence: &mut Sequence = Arc::make_mut(sequence);
            (sequence.last, sequence.called, sequence.turn) = (mark.last, mark.called, mark.turn);
        }
    }
}

fn delete(state: &mut TableState, write: &Write, version: u64) {
    if write.deletes.is_empty() || write.truncate {
        return;
    }
    if let Some(first) = state.fresh.rows().front().map(|row| row.id) {
        for id in write.deletes.range(first..state.ids.next) {
            state.fresh.remove(&state.table, id);
        }
    }
    state.dead.add(&write.deletes);
    state.ids.delete(&write.deletes);
    state.trail.record_deletes(version, &write.deletes);
    write.erased_at.iter().for_each(|&read| state.erasures.record(version, read));
}

/// Adds a write's rows, giving each its id and version.
fn append(state: &mut TableState, write: &Write, version: u64) {
    if !write.files.is_empty() {
        let first = state.ids.next;
        let mut files = Vec::new();
        for file in as_delta(&write.files, DeltaKind::Singleton, version) {
            let id_span = state.ids.next..state.ids.next + u64::from(file.rows);
            state.ids.next = id_span.end;
            let row_ids = RowIds::From(id_span.start);
            files.push(Arc::new(DataFile { row_ids, id_span, versions: version..=version, ..file }));
        }
        state.files = Arc::new(state.files.replacing(&[], files));
        // No version ever saw these, so the trail need not know when they went.
        let discarded: RowSet = write.discarded.range(0..state.ids.next - first).map(|row| first + row).collect();
        if !discarded.is_empty() {
            state.dead.add(&discarded);
            state.ids.delete(&discarded);
        }
    }
    let numbered = write.rows.iter().zip(state.ids.next..);
    state.fresh.extend(&state.table, numbered.map(|(values, id)| FreshRow { id, version, values: values.clone() }));
    state.ids.next += write.rows.len() as u64;
}
