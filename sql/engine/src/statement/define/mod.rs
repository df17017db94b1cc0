//! Carries out CREATE, ALTER, DROP and TRUNCATE, and VACUUM.

mod alter;
mod transform;

use std::pin::pin;
use std::sync::Arc;

use fulmar_binder::{Changes, Settings, define};
use fulmar_state::{Sequence, Table, TableDefinition};
use fulmar_tables::{TableLock, Wait};
use fulmar_types::{Error, Result, SqlState};

use crate::plan::Source;
use crate::{Session, Severity};

impl Session {
    pub(super) async fn define(&mut self, source: &Source, tag: &str) -> Result<()> {
        if !self.begin_write(tag).await? {
            return Ok(());
        }
        let changes = self.lock_for(source).await?;
        changes.notices.into_iter().for_each(|notice| self.notify(Severity::Notice, notice));
        changes.warnings.into_iter().for_each(|warning| self.notify(Severity::Warning, warning));
        for sequence in &changes.sequences {
            let old = self.storage().view().catalog().sequence(sequence.id).cloned();
            let position = self.interrupts.guard(pin!(self.sequences.redefine(old.as_deref(), sequence))).await?;
            check_position(sequence, position)?;
        }

        let storage = self.storage();
        changes.dropped_sequences.into_iter().try_for_each(|id| storage.drop_sequence(id))?;
        changes.dropped.iter().try_for_each(|table| storage.drop_table(table.id))?;
        changes.truncated.iter().try_for_each(|table| storage.truncate(table.id))?;
        changes.created.map(|table| storage.add_table(table)).transpose()?;
        changes.sequences.into_iter().try_for_each(|sequence| storage.put_sequence(sequence))?;
        for change in changes.altered {
            self.alter(change).await?;
        }
        self.engine.counters.sweep(|| self.engine.database.view().shared_catalog());
        Ok(())
    }

    /// Works out the changes and takes their locks. What depends on a table can change during a wait, even though the
    /// table does not, so it goes round until no definition has changed meanwhile.
    async fn lock_for(&mut self, source: &Source) -> Result<Changes> {
        let storage = self.storage().clone();
        loop {
            self.interrupts.guard(pin!(storage.reserve_oids())).await?;
            let catalog = storage.view().shared_catalog();
            let (source, bound_in, oids) = (source.clone(), catalog.clone(), storage.clone());
            let (style, database) = (self.context.style.clone(), self.context.database.clone());
            let binding = self.engine.workers.compute(move || {
                let settings = Settings { style: &style, database: &database, parameters: false, versions: &[] };
                define(&source, &bound_in, &settings, &mut || oids.new_oid())
            });
            let changes = self.interrupts.guard(binding).await?;
            for (table, lock) in locks_of(&changes) {
                self.interrupts.guard(pin!(storage.lock_table(table, lock, Wait::Wait))).await?;
            }
            let sequences = changes.sequences.iter().map(|new| new.id).chain(changes.dropped_sequences.iter().copied());
            for old in sequences.filter_map(|id| catalog.sequence(id)).collect::<Vec<_>>() {
                self.interrupts.guard(pin!(storage.lock_sequence(old))).await?;
            }
            if storage.view().catalog().schema_epoch() == catalog.schema_epoch() {
                return Ok(changes);
            }
        }
    }

    /// For CREATE TABLE AS. `None` if the name is taken and `if_not_exists` allows that, or nothing is to be written.
    pub(super) async fn create_table(
        &mut self,
        definition: &TableDefinition,
        if_not_exists: bool,
    ) -> Result<Option<Arc<Table>>> {
        if !self.begin_write("CREATE TABLE AS").await? {
            return Ok(None);
        }
        let (storage, interrupts, ..) = self.storage_and_rest();
        interrupts.guard(pin!(storage.reserve_oids())).await?;
        match self.storage().create_table(definition.clone()) {
            Err(error) if if_not_exists && error.state() == SqlState::DuplicateTable => {
                self.notify(Severity::Notice, Error::new(error.state(), format!("{error}, skipping")));
                Ok(None)
            }
            created => created.map(Some),
        }
    }

    pub(super) async fn vacuum(&self, tables: &[Arc<Table>]) -> Result<()> {
        self.check_alone("VACUUM")?;
        let (database, ids) = (self.engine.database.clone(), tables.iter().map(|table| table.id).collect::<Vec<_>>());
        self.interrupts.guard(self.engine.workers.spawn(async move { database.vacuum(&ids).await })).await
    }
}

fn check_position(Sequence { min, max, .. }: &Sequence, position: i64) -> Result<()> {
    let problem = match position {
        _ if position < *min => format!("less than MINVALUE ({min})"),
        _ if position > *max => format!("greater than MAXVALUE ({max})"),
        _ => return Ok(()),
    };
    Err(Error::new(SqlState::InvalidParameterValue, format!("RESTART value ({position}) cannot be {problem}")))
}

/// In the order of the tables' OIDs, so that two such statements do not deadlock. A rewrite lets writers go on, and
/// takes the stronger lock itself when it is nearly done.
fn locks_of(changes: &Changes) -> Vec<(&Table, TableLock)> {
    let emptied = changes.dropped.iter().chain(&changes.truncated).map(|table| (&**table, TableLock::AccessExclusive));
    let referenced = changes.referenced.iter().map(|table| (&**table, TableLock::AccessShare));
    let altered = changes.altered.iter().map(|change| match change.rewrite {
        Some(_) => (&*change.old, TableLock::ShareUpdateExclusive),
        None => (&*change.old, TableLock::AccessExclusive),
    });
    let mut locks: Vec<_> = emptied.chain(referenced).chain(altered).collect();
    locks.sort_by_key(|(table, _)| table.id);
    locks
}
