//! DDL: as a commit applies it, and as its transaction sees it before that.

use std::sync::Arc;

use super::as_delta;
use crate::table_state::versions_of;
use crate::{
    Alteration, Catalog, DataFile, Definitions, DeltaKind, Fresh, Refusal, SchemaId, Sequence, TableId, TableState,
};

impl Catalog {
    /// This catalog as a transaction with uncommitted DDL sees it. Its tables hide committed ones of the same name.
    /// `stamp` must differ between any two sets of such changes, and keeps the schema epoch apart from all others.
    pub fn staged(&self, definitions: &Definitions, stamp: u32) -> Self {
        let mut staged = self.clone();
        staged.redefine(definitions);
        staged.schema_epoch = (1 << 63) | (u64::from(stamp) << 31) | (self.schema_epoch % (1 << 31));
        staged
    }

    /// Applies the DDL of the commit that is about to take the next version. A refusal leaves this catalog unusable.
    pub(super) fn define(&mut self, definitions: &Definitions) -> Result<(), Refusal> {
        if !definitions.changes_relations() {
            return Ok(());
        }
        definitions.altered.iter().try_for_each(|alteration| self.check_alteration(alteration))?;
        // A definition from before a restart would bring back a mark that values have passed since.
        let is_outdated = |new: &&Arc<Sequence>| self.sequence(new.id).is_some_and(|now| now.epoch > new.epoch);
        if let Some(sequence) = definitions.sequences.iter().find(is_outdated) {
            return Err(Refusal::TableChanged(sequence.id));
        }
        if let Some(table) = definitions.created.iter().find(|table| self.tables.contains_key(&table.id)) {
            return Err(Refusal::TableExists(table.id));
        }
        self.free_names(definitions);
        for (id, schema, name) in names(definitions) {
            self.schema(schema).ok_or(Refusal::TableGone(id))?;
            if self.resolve(schema, name).is_some() {
                return Err(Refusal::TableExists(id));
            }
            self.name(id, schema, name);
            self.next_oid = self.next_oid.max(id.0.saturating_add(1));
        }
        // Dropping what another transaction has just dropped is no conflict: both get what they asked for.
        let altered = definitions.altered.iter().map(|alteration| alteration.table.id);
        definitions.dropped.iter().copied().chain(altered).for_each(|id| self.end_era(id));
        self.redefine(definitions);
        self.schema_epoch += 1;
        self.defined_at = self.version + 1;

        let mut owners = definitions.sequences.iter().filter_map(|sequence| sequence.owner);
        owners.find(|(table, _)| self.table(*table).is_none()).map_or(Ok(()), |(id, _)| Err(Refusal::TableGone(id)))
    }

    fn check_alteration(&self, Alteration { table, from_epoch, rewritten }: &Alteration) -> Result<(), Refusal> {
        let state = self.state(table.id).ok_or(Refusal::TableGone(table.id))?;
        let fits = match rewritten {
            Some(rewritten) => {
                self.check_leases(&rewritten.files)?;
                rewritten.read_at == state.changed_at
            }
            None => state.stored_rows() == 0 || !table.needs_rewrite_from(&state.table),
        };
        if fits && state.table.epoch == *from_epoch { Ok(()) } else { Err(Refusal::TableChanged(table.id)) }
    }

    /// First of all, so that two relations can swap names.
    fn free_names(&mut self, definitions: &Definitions) {
        let named = names(definitions).map(|(id, ..)| id);
        definitions.dropped.iter().copied().chain(named).for_each(|id| self.forget_name(id));
    }

    fn redefine(&mut self, definitions: &Definitions) {
        let version = self.version + 1;
        self.free_names(definitions);
        definitions.dropped.iter().for_each(|&id| self.remove_relation(id));
        for table in &definitions.created {
            self.put_table(Arc::new(TableState::empty(table.clone(), version)));
        }
        for alteration in &definitions.altered {
            if let Some(mut state) = self.tables.remove(&alteration.table.id) {
                alter(Arc::make_mut(&mut state), alteration, version);
                self.put_table(state);
            }
        }
        for sequence in &definitions.sequences {
            self.name(sequence.id, sequence.schema, &sequence.name);
            let mut sequence = sequence.clone();
            // A change that leaves the counter alone must not undo the marks committed since it was made.
            if let Some(old) = self.sequence(sequence.id)
                && old.epoch == sequence.epoch
                && old.turn > sequence.turn
            {
                Arc::make_mut(&mut sequence).stand_at(old);
            }
            self.sequences.insert(sequence.id, sequence);
        }
    }
}

/// The relations that are there afterwards.
fn names(definitions: &Definitions) -> impl Iterator<Item = (TableId, SchemaId, &str)> {
    let tables = definitions.created.iter().chain(definitions.altered.iter().map(|alteration| &alteration.table));
    let sequences = definitions.sequences.iter().map(|sequence| (sequence.id, sequence.schema, &*sequence.name));
    tables.map(|table| (table.id, table.schema, &*table.name)).chain(sequences)
}

fn alter(state: &mut TableState, alteration: &Alteration, version: u64) {
    let table = alteration.table.clone();
    if let Some(rewritten) = &alteration.rewritten {
        let mut files: Vec<DataFile> = as_delta(&rewritten.files, DeltaKind::Base, version).collect();
        if table.is_aggregate() {
            let versions = state.created_at..=*versions_of(&rewritten.files).end();
            files.iter_mut().for_each(|file| file.versions = versions.clone());
        }
        state.set_files(files.into_iter().map(Arc::new).collect());
        state.dead = rewritten.dead.clone();
        (state.table, state.fresh) = (table, Fresh::default());
    } else {
        state.reshape(table);
    }
    state.changed_at = version;
}
