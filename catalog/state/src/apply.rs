//! Applies entries. Each kind is checked in full before anything changes, so a refusal leaves no trace.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{
    Catalog, Commit, DataFile, Entry, FileId, Fresh, FreshRow, LeaseId, Outcome, Refusal, RowIds, TableId, TableState,
    Write, conflict,
};

impl Catalog {
    pub fn apply(&mut self, entry: &Entry) -> Outcome {
        let applied = match entry {
            Entry::Commit(commit) => self.check_commit(commit).and_then(|()| self.commit(commit)),
            Entry::Flush { table, first_row, files } => self.flush(*table, *first_row, files),
            Entry::Merge { table, replaced, files } => self.merge(*table, replaced, files),
            Entry::BeginLease => {
                let lease = LeaseId(self.next_lease);
                self.next_lease += 1;
                self.leases.insert(lease);
                return Outcome::Lease(lease);
            }
            Entry::EndLease(lease) => self.leases.remove(lease).map(drop).ok_or(Refusal::LeaseEnded(*lease)),
        };
        applied.map_or_else(Outcome::Refused, |()| Outcome::Applied(self.version))
    }

    fn check_commit(&self, commit: &Commit) -> Result<(), Refusal> {
        for table in &commit.created {
            self.schema(table.schema).ok_or(Refusal::TableGone(table.id))?;
            let namesake = self.resolve(table.schema, &table.name).filter(|id| !commit.dropped.contains(id));
            if namesake.is_some() || self.tables.contains_key(&table.id) {
                return Err(Refusal::TableExists(table.id));
            }
        }
        for write in &commit.writes {
            self.check_leases(&write.files)?;
            let state = self.state(write.table).filter(|_| !commit.dropped.contains(&write.table));
            let created = || commit.created.iter().find(|table| table.id == write.table);
            let table = state.map(|state| &state.table).or_else(created).ok_or(Refusal::TableGone(write.table))?;
            if table.epoch != write.epoch || write.rows.iter().any(|row| row.len() != table.columns.len()) {
                return Err(Refusal::TableChanged(write.table));
            }
            if state.is_some_and(|state| conflict::may_repeat_a_key(state, write)) {
                return Err(Refusal::KeysUnchecked(write.table));
            }
        }
        Ok(())
    }

    fn check_leases(&self, files: &[Arc<DataFile>]) -> Result<(), Refusal> {
        let ended = files.iter().map(|file| file.id.lease).find(|lease| !self.leases.contains(lease));
        ended.map_or(Ok(()), |lease| Err(Refusal::LeaseEnded(lease)))
    }

    fn commit(&mut self, commit: &Commit) -> Result<(), Refusal> {
        self.version += 1;
        let defines = !commit.dropped.is_empty() || !commit.created.is_empty();
        if defines {
            self.schema_epoch += 1;
        }
        if defines || commit.writes.iter().any(|write| write.truncate || !write.files.is_empty()) {
            self.files_epoch += 1;
        }
        // Dropping what another transaction has just dropped is no conflict: both get what they asked for.
        commit.dropped.iter().for_each(|&id| self.remove_table(id));
        for table in &commit.created {
            self.next_oid = self.next_oid.max(table.id.0.saturating_add(1));
            self.add_table(table.clone());
        }
        let version = self.version;
        for write in &commit.writes {
            append(self.state_mut(write.table)?, write, version);
        }
        Ok(())
    }

    fn flush(&mut self, table: TableId, first_row: u64, files: &[Arc<DataFile>]) -> Result<(), Refusal> {
        self.check_leases(files)?;
        let state = self.state_mut(table)?;
        let flushed = rows_in(files);
        if flushed > state.fresh.len() || state.fresh.rows().front().is_none_or(|row| row.id != first_row) {
            return Err(Refusal::Superseded);
        }
        state.fresh = Fresh::new(&state.table, state.fresh.rows().skip(flushed));
        state.set_files([&state.files, files].concat());
        self.files_epoch += 1;
        Ok(())
    }

    fn merge(&mut self, table: TableId, replaced: &[FileId], files: &[Arc<DataFile>]) -> Result<(), Refusal> {
        self.check_leases(files)?;
        let state = self.state_mut(table)?;
        let replaced: BTreeSet<_> = replaced.iter().collect();
        let (inputs, mut kept): (Vec<_>, Vec<_>) =
            state.files.iter().cloned().partition(|file| replaced.contains(&file.id));
        if inputs.len() != replaced.len() || rows_in(&inputs) != rows_in(files) {
            return Err(Refusal::Superseded);
        }
        // The output takes its oldest input's place, which keeps an unsorted table in order of arrival.
        let place = state.files.iter().take_while(|file| !replaced.contains(&file.id)).count();
        kept.splice(place..place, files.iter().cloned());
        state.set_files(kept);
        self.files_epoch += 1;
        Ok(())
    }

    fn state_mut(&mut self, table: TableId) -> Result<&mut TableState, Refusal> {
        self.tables.get_mut(&table).map(Arc::make_mut).ok_or(Refusal::TableGone(table))
    }
}

fn rows_in(files: &[Arc<DataFile>]) -> usize {
    files.iter().map(|file| file.rows as usize).sum()
}

/// Adds a write's rows, giving each its id and version.
fn append(state: &mut TableState, write: &Write, version: u64) {
    if write.truncate {
        state.set_files(Vec::new());
        state.fresh = Fresh::default();
    }
    if !write.files.is_empty() {
        let mut files = state.files.to_vec();
        for file in &write.files {
            let row_ids = RowIds::From(state.next_row_id);
            files.push(Arc::new(DataFile { row_ids, versions: version..=version, ..DataFile::clone(file) }));
            state.next_row_id += u64::from(file.rows);
        }
        state.set_files(files);
    }
    let numbered = write.rows.iter().zip(state.next_row_id..);
    state.fresh.extend(&state.table, numbered.map(|(values, id)| FreshRow { id, version, values: values.clone() }));
    state.next_row_id += write.rows.len() as u64;
}
