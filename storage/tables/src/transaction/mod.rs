//! Changes that only their transaction can see, until they become one entry in the log.
//!
//! An error of SQLSTATE 40001 from any call means that what the statement read has changed. It may be run again on a
//! new view, after [`Transaction::retry_from`].

mod additions;
mod ahead;
mod commit;
mod define;
mod delete;
mod held;
mod locking;
mod oids;
mod own_write;
mod stamps;
mod tenure;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{BatchId, RowSet, SequenceMark, Table, TableId};
use fulmar_types::{Error, Result, SqlState, Style};

use self::define::Staged;
use self::held::Held;
pub(crate) use self::oids::Oids;
pub(crate) use self::own_write::{Moved, OwnWrite};
pub(crate) use self::stamps::Stamps;
use crate::database::Shared;
use crate::lock::{Locker, Mark};
use crate::read::table_gone;
use crate::{TableWriter, View};

/// A clone is cheap, and changes apart from the original. All hold the same locks, until one commits or the last is
/// dropped, which rolls the transaction back.
#[derive(Clone)]
pub struct Transaction {
    pub(crate) shared: Arc<Shared>,
    locker: Arc<Locker>,
    lock_timeout: Option<Duration>,
    snapshot: Option<Arc<Held>>,
    /// While a statement runs that can start again: the locks that were held before it.
    earlier_locks: Option<Mark>,
    /// Rows of a table whose deleters this statement has waited for, all at once.
    awaited: Option<Arc<(TableId, RowSet)>>,
    changes: Changes,
    /// At most one for each sequence. No rollback undoes them, just as none gives values back.
    marks: Vec<SequenceMark>,
}

/// All that a rollback undoes. Cloned in constant time.
#[derive(Clone, Default)]
struct Changes {
    staged: Option<Arc<Staged>>,
    writes: Option<Arc<OwnWrites>>,
    batch: Option<BatchId>,
    /// The own rows that got new ids during this statement.
    moved: imbl::Vector<Arc<Moved>>,
    /// How many keys inserts have locked.
    locked_keys: usize,
}

pub(crate) type OwnWrites = BTreeMap<TableId, Arc<OwnWrite>>;

/// Valid until the transaction rolls back to an earlier one.
#[derive(Clone)]
pub struct Savepoint {
    changes: Changes,
    locks: Mark,
}

impl Transaction {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let locker = Arc::default();
        let (changes, marks) = (Changes::default(), Vec::new());
        Self { shared, locker, lock_timeout: None, snapshot: None, earlier_locks: None, awaited: None, changes, marks }
    }

    /// A transaction whose locks hold up no other, so that only the checks at commit stand between them.
    #[cfg(test)]
    pub(crate) fn unguarded(shared: Arc<Shared>) -> Self {
        Self { locker: Arc::new(Locker::apart()), ..Self::new(shared) }
    }

    /// The latest version, or the one that is held, with the latest grants and this transaction's changes so far.
    pub fn view(&self) -> View {
        self.on_top_of(match &self.snapshot {
            Some(held) => held.reauthorized(&self.shared.node.catalog()),
            None => self.shared.view(),
        })
    }

    /// The same, but of the latest version even if another is held.
    pub fn latest(&self) -> View {
        self.on_top_of(self.shared.view())
    }

    fn on_top_of(&self, committed: View) -> View {
        let defined = match &self.changes.staged {
            Some(staged) => staged.on_top_of(committed, &self.shared.files),
            None => committed,
        };
        defined.with_changes(None, self.changes.writes.clone())
    }

    /// Makes every later view read the version that is the latest at the first call: REPEATABLE READ.
    pub fn hold_snapshot(&mut self) {
        self.snapshot.get_or_insert_with(|| Arc::new(Held::new(self.shared.view())));
    }

    pub fn holds_snapshot(&self) -> bool {
        self.snapshot.is_some()
    }

    /// Whether a commit would add to the log.
    pub fn has_writes(&self) -> bool {
        let Changes { staged, writes, batch, .. } = &self.changes;
        writes.as_ref().is_some_and(|writes| !writes.is_empty())
            || staged.as_ref().is_some_and(|staged| !staged.definitions.is_empty())
            || batch.is_some()
            || !self.marks.is_empty()
    }

    /// Whether making its entry is sure to take no longer than a few lookups.
    pub fn is_light(&self) -> bool {
        const LIGHT_BYTES: usize = 16 << 10;
        let mut writes = self.changes.writes.iter().flat_map(|writes| writes.values());
        let bytes: usize = writes.clone().map(|own| own.fresh.bytes() + 8 * own.dead.len() as usize).sum();
        self.changes.staged.is_none() && bytes <= LIGHT_BYTES && writes.all(|own| own.layout.files.is_empty())
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint { changes: self.changes.clone(), locks: self.locker.mark() }
    }

    /// The savepoint of a statement that will run again after a 40001, and so can give way in a deadlock.
    pub fn begin_statement(&mut self) -> Savepoint {
        let start = self.savepoint();
        self.earlier_locks = Some(start.locks);
        start
    }

    /// Undoes the changes made since the savepoint, and releases the locks taken since.
    pub fn rollback_to(&mut self, savepoint: &Savepoint) {
        self.retry_from(savepoint);
        self.locker.release_since(savepoint.locks);
        self.end_statement();
    }

    /// Undoes the changes but keeps the locks, and the statement's place among those who wait for its rows.
    pub fn retry_from(&mut self, savepoint: &Savepoint) {
        (self.changes, self.awaited) = (savepoint.changes.clone(), None);
    }

    /// Says that the statement will not run again, nor use the row ids that it has read.
    pub fn end_statement(&mut self) {
        (self.earlier_locks, self.awaited) = (None, None);
        self.changes.moved.clear();
        self.locker.end_turn();
    }

    /// Starts one statement's write. `style` is for the values that its errors quote.
    pub fn writer(&self, id: TableId, style: &Style) -> Result<TableWriter> {
        Ok(TableWriter::new(self.shared.clone(), self.table(id)?, style.clone()))
    }

    /// Has the commit record how far these sequences have gone.
    pub fn add_marks(&mut self, marks: Vec<SequenceMark>) {
        for mark in marks {
            match self.marks.iter_mut().find(|known| known.sequence == mark.sequence) {
                Some(known) if (known.epoch, known.turn) < (mark.epoch, mark.turn) => *known = mark,
                Some(_) => {}
                None => self.marks.push(mark),
            }
        }
    }

    pub(crate) fn own_write(&self, table: TableId) -> Option<&OwnWrite> {
        self.changes.writes.as_ref()?.get(&table).map(Arc::as_ref)
    }

    pub(crate) fn own_write_mut(&mut self, table: &Arc<Table>) -> &mut OwnWrite {
        Arc::make_mut(self.writes_mut().entry(table.id).or_insert_with(|| Arc::new(OwnWrite::new(table, false))))
    }

    pub(crate) fn replace_own_write(&mut self, own: OwnWrite, moved: impl IntoIterator<Item = Moved>) {
        self.changes.moved.extend(moved.into_iter().map(Arc::new));
        self.writes_mut().insert(own.layout.table.id, Arc::new(own));
    }

    fn writes_mut(&mut self) -> &mut OwnWrites {
        Arc::make_mut(self.changes.writes.get_or_insert_default())
    }

    /// Whether the transaction has created or truncated the table, so that no committed row counts.
    pub(crate) fn starts_empty(&self, table: TableId) -> bool {
        self.own_write(table).is_some_and(|own| own.truncate)
    }

    /// Fails unless this is the table's latest definition.
    pub(crate) fn check_definition(&self, table: &Table) -> Result<()> {
        let epoch = match self.staged_table(table.id) {
            Some(staged) => staged.map(|table| table.epoch),
            None => self.shared.node.catalog().table(table.id).map(|table| table.epoch),
        };
        let epoch = epoch.ok_or_else(|| dropped_meanwhile(table))?;
        if epoch == table.epoch { Ok(()) } else { Err(definition_changed(table)) }
    }

    pub(crate) fn table(&self, id: TableId) -> Result<Arc<Table>> {
        let table = match (self.staged_table(id), &self.snapshot) {
            (Some(staged), _) => staged.cloned(),
            (None, Some(snapshot)) => snapshot.catalog().table(id).cloned(),
            (None, None) => self.shared.node.catalog().table(id).cloned(),
        };
        table.ok_or_else(|| table_gone(id))
    }
}

/// The view's definition of the table, if that is still this one.
pub(crate) fn same_table<'a>(view: &'a View, table: &Table) -> Result<&'a Arc<Table>> {
    let now = view.catalog().table(table.id).ok_or_else(|| dropped_meanwhile(table))?;
    if now.epoch == table.epoch { Ok(now) } else { Err(definition_changed(table)) }
}

fn dropped_meanwhile(table: &Table) -> Error {
    Error::new(SqlState::UndefinedTable, format!("relation \"{}\" does not exist", table.name))
        .detail("A concurrent transaction dropped it.")
}

fn definition_changed(table: &Table) -> Error {
    let message = format!("could not serialize access due to a concurrent change of table \"{}\"", table.name);
    Error::new(SqlState::SerializationFailure, message)
}

fn rows_changed() -> Error {
    Error::new(SqlState::SerializationFailure, "could not serialize access due to concurrent update")
}

/// For an entry that no client has asked for, and so must not be told to be in doubt of.
fn nothing_at_stake(error: Error) -> Error {
    if error.state() != SqlState::TransactionResolutionUnknown {
        return error;
    }
    Error::new(SqlState::CannotConnectNow, "no majority of the metadata servers has answered")
}
