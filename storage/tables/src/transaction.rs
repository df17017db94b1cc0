//! Changes that only their transaction can see, until they become one entry in the log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fulmar_state::{Commit, Entry, Fresh, Outcome, Refusal, Table, TableDefinition, TableId, Write};
use fulmar_types::{Error, Result, SqlState, Style};

use crate::database::Shared;
use crate::files::{StoredFile, descriptions};
use crate::read::{Layout, Part, table_gone};
use crate::write::{KeyCheck, Reporter};
use crate::{TableWriter, View, compact};

/// How often a commit competes with others for unchecked keys before it makes them wait.
const SHARED_ATTEMPTS: usize = 2;

/// Dropping it rolls it back.
pub struct Transaction {
    shared: Arc<Shared>,
    snapshot: Option<View>,
    dropped: Vec<TableId>,
    created: Vec<Arc<Table>>,
    /// Tells this state of `dropped` and `created` from any other, of any transaction.
    ddl_stamp: u32,
    writes: Option<Arc<OwnWrites>>,
}

pub(crate) type OwnWrites = BTreeMap<TableId, OwnWrite>;

/// What a transaction has done to one table.
#[derive(Clone)]
pub(crate) struct OwnWrite {
    /// Whether the committed rows, if there are any, are gone.
    pub truncate: bool,
    pub fresh: Fresh,
    pub layout: Arc<Layout>,
    /// All these rows' keys are known to be free at this version.
    pub checked_at: u64,
    /// How to print a key that turns out to be taken.
    pub style: Style,
}

impl OwnWrite {
    pub fn new(table: &Arc<Table>, truncate: bool, checked_at: u64, style: Style) -> Self {
        let layout = Arc::new(Layout::new(table.clone(), Vec::new()));
        Self { truncate, fresh: Fresh::default(), layout, checked_at, style }
    }

    pub fn part(&self) -> Part<'_> {
        Part { fresh: &self.fresh, layout: &self.layout }
    }

    fn can_conflict(&self) -> bool {
        !self.truncate && self.layout.table.primary_key.is_some()
    }

    fn to_write(&self) -> Write {
        Write {
            table: self.layout.table.id,
            epoch: self.layout.table.epoch,
            truncate: self.truncate,
            checked_at: self.checked_at,
            files: descriptions(&self.layout.files),
            rows: self.fresh.rows().iter().map(|row| row.values.clone()).collect(),
        }
    }
}

impl Transaction {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, snapshot: None, dropped: Vec::new(), created: Vec::new(), ddl_stamp: 0, writes: None }
    }

    /// The latest version, or the one that is held, with this transaction's changes so far.
    pub fn view(&self) -> View {
        let view = self.snapshot.clone().unwrap_or_else(|| self.shared.view());
        let defines = !self.dropped.is_empty() || !self.created.is_empty();
        let staged = defines.then(|| view.catalog().staged(&self.dropped, &self.created, self.ddl_stamp));
        view.with_changes(staged, self.writes.clone())
    }

    /// Makes every later view read the version that is the latest at the first call: REPEATABLE READ.
    pub fn hold_snapshot(&mut self) {
        self.snapshot.get_or_insert_with(|| self.shared.view());
    }

    pub fn has_writes(&self) -> bool {
        !self.dropped.is_empty() || self.writes.as_ref().is_some_and(|writes| !writes.is_empty())
    }

    pub fn create_table(&mut self, definition: TableDefinition) -> Result<Arc<Table>> {
        let view = self.view();
        let Some(schema) = view.catalog().schema_named(&definition.schema) else {
            let message = format!("schema \"{}\" does not exist", definition.schema);
            return Err(Error::new(SqlState::InvalidSchemaName, message));
        };
        if view.catalog().table_named(&definition.schema, &definition.name).is_some() {
            return Err(duplicate_table(&definition.name));
        }
        let oid = self.shared.next_oid.try_update(Relaxed, Relaxed, |oid| oid.checked_add(1));
        let oid = oid.map_err(|_| Error::new(SqlState::ProgramLimitExceeded, "all OIDs have been used"))?;
        let table = Arc::new(Table::new(TableId(oid), schema.id, definition));
        self.created.push(table.clone());
        self.ddl_stamp = self.shared.next_ddl_stamp.fetch_add(1, Relaxed);
        self.empty(&table);
        Ok(table)
    }

    pub fn drop_table(&mut self, id: TableId) -> Result<()> {
        self.table(id)?;
        match self.created.iter().position(|table| table.id == id) {
            Some(index) => drop(self.created.remove(index)),
            None => self.dropped.push(id),
        }
        self.ddl_stamp = self.shared.next_ddl_stamp.fetch_add(1, Relaxed);
        self.writes_mut().remove(&id);
        Ok(())
    }

    /// Removes this transaction's rows, and all that are committed by the time that it commits.
    pub fn truncate(&mut self, id: TableId) -> Result<()> {
        self.empty(&self.table(id)?);
        Ok(())
    }

    /// Starts one statement's write. `style` is for the values that its errors quote.
    pub fn writer(&self, id: TableId, style: &Style) -> Result<TableWriter> {
        Ok(TableWriter::new(self.shared.clone(), self.table(id)?, style.clone()))
    }

    /// Returns once the changes are durable and visible, with their version; with none if there were no changes.
    pub async fn commit(mut self) -> Result<Option<u64>> {
        if !self.has_writes() {
            return Ok(None);
        }
        let mut writes = self.writes.take().map(Arc::unwrap_or_clone).unwrap_or_default();
        let shared = &self.shared;
        for (&table, _) in writes.iter().filter(|(_, own)| !own.truncate && !own.fresh.is_empty()) {
            compact::make_room(shared, table).await?;
        }
        let files: Vec<StoredFile> = writes.values().flat_map(|own| &own.layout.files).cloned().collect();
        let can_conflict = writes.values().any(OwnWrite::can_conflict);
        let mut attempts = 0;
        loop {
            let (mut among_others, mut alone) = (None, None);
            if attempts >= SHARED_ATTEMPTS {
                alone = Some(shared.key_gate.write().await);
                Box::pin(check_keys_again(shared, &mut writes)).await?;
            } else if can_conflict {
                among_others = Some(shared.key_gate.read().await);
            }
            let entry = Entry::Commit(Commit {
                dropped: self.dropped.clone(),
                created: self.created.clone(),
                writes: writes.values().map(OwnWrite::to_write).collect(),
            });
            let outcome = shared.propose(entry, &files).await?;
            drop((among_others, alone));
            match outcome {
                Outcome::Applied(version) => return Ok(Some(version)),
                Outcome::Refused(Refusal::KeysUnchecked(_)) => Box::pin(check_keys_again(shared, &mut writes)).await?,
                other => return Err(explain(&other, &writes)),
            }
            attempts += 1;
        }
    }

    pub(crate) fn own_write(&self, table: TableId) -> Option<&OwnWrite> {
        self.writes.as_ref()?.get(&table)
    }

    pub(crate) fn writes_mut(&mut self) -> &mut OwnWrites {
        Arc::make_mut(self.writes.get_or_insert_default())
    }

    fn table(&self, id: TableId) -> Result<Arc<Table>> {
        self.view().catalog().table(id).cloned().ok_or_else(|| table_gone(id))
    }

    fn empty(&mut self, table: &Arc<Table>) {
        self.writes_mut().insert(table.id, OwnWrite::new(table, true, 0, Style::default()));
    }
}

/// Checks the rows' keys against what has been committed since they were last checked.
async fn check_keys_again(shared: &Shared, writes: &mut OwnWrites) -> Result<()> {
    let latest = shared.view();
    for own in writes.values_mut() {
        if own.can_conflict() {
            let table = &own.layout.table;
            let committed = latest.committed(table.id).ok_or_else(|| dropped_meanwhile(table))?;
            let reporter = &Reporter::new(own.style.clone());
            KeyCheck { shared, table, reporter }.since(own.checked_at, own.part(), committed).await?;
            own.checked_at = latest.catalog().version();
        }
    }
    Ok(())
}

fn explain(outcome: &Outcome, writes: &OwnWrites) -> Error {
    let table = |id| writes.get(id).map(|own| &*own.layout.table);
    let error = match outcome {
        Outcome::Refused(Refusal::TableExists(id)) => table(id).map(|table| duplicate_table(&table.name)),
        Outcome::Refused(Refusal::TableGone(id)) => table(id).map(dropped_meanwhile),
        Outcome::Refused(Refusal::TableChanged(_)) => Some(Error::new(
            SqlState::SerializationFailure,
            "could not serialize access due to a concurrent change of a table's definition",
        )),
        Outcome::Refused(Refusal::LeaseEnded(_)) => {
            Some(Error::new(SqlState::AdminShutdown, "the database system is shutting down"))
        }
        _ => None,
    };
    error.unwrap_or_else(|| Error::internal(format!("a commit was answered with {outcome:?}")))
}

fn duplicate_table(name: &str) -> Error {
    Error::new(SqlState::DuplicateTable, format!("relation \"{name}\" already exists"))
}

pub(crate) fn dropped_meanwhile(table: &Table) -> Error {
    Error::new(SqlState::UndefinedTable, format!("relation \"{}\" does not exist", table.name))
        .detail("A concurrent transaction dropped it.")
}
