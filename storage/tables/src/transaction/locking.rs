//! A transaction's locks, and what it must check once it has waited for one.

use std::time::Duration;

use fulmar_state::{BatchId, OWN_ROWS, Row, RowSet, Sequence, Table, TableId};
use fulmar_types::{Error, Result, SqlState, Value, key};

use super::own_write::committed_among;
use super::{Transaction, definition_changed, rows_changed, same_table};
use crate::lock::{Answer, Grant, Mode, Object, Patience, Request, Target};
use crate::read::{NO_ROWS, Part};
use crate::{RowLock, TableLock, View, Wait};

/// Past this many, a transaction's inserts lock no more keys, and a clash is found when it commits.
const MAX_INSERT_LOCKS: usize = 1 << 17;

impl Transaction {
    /// Each later wait fails with 55P03 after this long.
    pub fn set_lock_timeout(&mut self, timeout: Option<Duration>) {
        self.lock_timeout = timeout;
    }

    /// For LOCK TABLE and DDL: the transaction commits only if it has held the lock ever since. 40001 if `table` is no
    /// longer the latest definition.
    pub async fn lock_table(&self, table: &Table, lock: TableLock, wait: Wait) -> Result<()> {
        self.request_table(table, lock, wait).await?;
        self.locker.rely();
        Ok(())
    }

    /// For a statement that writes or locks rows, and has read `version`. Returns whether it has waited, or a
    /// transaction that had locked the table against writers may have committed since. 40001 as for [`Self::lock_table`].
    pub async fn lock_table_for_rows(&self, table: &Table, lock: TableLock, version: u64) -> Result<bool> {
        self.request_table(table, lock, Wait::Wait).await.map(|grant| grant.waited || grant.closed_at > version)
    }

    async fn request_table(&self, table: &Table, lock: TableLock, wait: Wait) -> Result<Grant> {
        let request = Request::object(Object::Table(table.id), lock);
        let grant = self.request(request, wait, || format!("relation \"{}\"", table.name)).await?;
        self.check_definition(table).map(|()| grant).map_err(|_| definition_changed(table))
    }

    /// Keeps others from altering or dropping it. 40001 if `sequence` is no longer the latest definition.
    pub async fn lock_sequence(&self, sequence: &Sequence) -> Result<()> {
        let request = Request::object(Object::Table(sequence.id), TableLock::AccessExclusive);
        self.request(request, Wait::Wait, || format!("relation \"{}\"", sequence.name)).await?;
        self.locker.rely();
        match self.latest().catalog().sequence(sequence.id) {
            Some(now) if now.has_definition_of(sequence) => Ok(()),
            _ => Err(sequence_changed(sequence)),
        }
    }

    /// For FOR UPDATE and FOR SHARE: the transaction commits only if it has held the locks ever since. Locks all the
    /// rows or none. 40001 if another transaction has deleted one.
    pub async fn lock_rows(&self, table: &Table, rows: &RowSet, lock: RowLock, wait: Wait) -> Result<()> {
        self.lock_rows_as(table, rows, lock.into(), wait).await?;
        if rows.any_in(0..OWN_ROWS) {
            self.locker.rely();
            // The statement's lock on the table may have gone with an earlier leader, and the promise needs both.
            if !self.locker.has_stayed_since(1) {
                self.request_table(table, TableLock::RowShare, wait).await?;
            }
        }
        Ok(())
    }

    /// The same for rows that the statement may go on to replace, where no client has been promised the lock.
    pub async fn lock_rows_to_replace(&self, table: &Table, rows: &RowSet) -> Result<()> {
        self.lock_rows_as(table, rows, RowLock::Update.into(), Wait::Wait).await
    }

    /// The rows that [`Self::lock_rows`] would have to wait for.
    pub async fn locked_by_others(&self, table: TableId, lock: RowLock) -> Result<RowSet> {
        self.locker.rows_closed(&self.shared, table, lock.into()).await
    }

    /// Makes other inserters of these values of the table's `key`-th unique key wait.
    pub async fn lock_key(&self, table: &Table, key: usize, values: &[Value]) -> Result<()> {
        let mut bytes = Vec::new();
        for (value, &position) in values.iter().zip(&table.keys[key].columns) {
            key::encode(value, table.columns[position].ty, &mut bytes);
        }
        self.lock_encoded_key(table, key, &bytes).await
    }

    /// The row that an insert of this key would clash with, in the latest version and among the transaction's own,
    /// once whoever is inserting or deleting it has ended. If there is none, the key is locked and so stays free.
    ///
    /// 40001 if the row is newer than a held snapshot.
    pub async fn find_for_write(&self, table: &Table, key: usize, values: &[Value]) -> Result<Option<(u64, Row)>> {
        if table.keys[key].nulls_distinct && values.iter().any(Value::is_null) {
            return Ok(None);
        }
        let mut locked_after = None;
        loop {
            let latest = self.latest();
            same_table(&latest, table)?;
            match latest.find(table.id, key, values).await? {
                Some((id, row)) if id >= OWN_ROWS => return Ok(Some((id, row))),
                Some((id, row)) => {
                    // The row stands for its key now, and others who leave it alone need not wait for us.
                    if let Some(mark) = locked_after.take() {
                        self.locker.release_since(mark);
                    }
                    if self.outlives_its_writers(table, id).await? {
                        let seen = self.snapshot.as_ref().and_then(|snapshot| snapshot.state(table.id));
                        let is_unseen = seen.is_some_and(|state| id >= state.next_row_id());
                        return if is_unseen { Err(rows_changed()) } else { Ok(Some((id, row))) };
                    }
                }
                None if locked_after.is_some() || self.has_vacated(&latest, table.id, key, values).await? => {
                    return Ok(None);
                }
                None => {
                    locked_after = Some(self.locker.mark());
                    self.lock_key(table, key, values).await?;
                    if self.shared.node.catalog().version() == latest.catalog().version() {
                        return Ok(None);
                    }
                }
            }
        }
    }

    /// Has the commit record this id. False, and nothing is recorded, if a commit already has. Waits for any open
    /// transaction that has claimed it.
    pub async fn claim_batch(&mut self, batch: BatchId) -> Result<bool> {
        match &self.changes.batch {
            Some(claimed) if *claimed == batch => return Ok(true),
            Some(claimed) => {
                let message = format!("this transaction has already written as batch \"{}\"", claimed.id);
                return Err(Error::new(SqlState::ActiveSqlTransaction, message));
            }
            None => {}
        }
        let (mark, hash) = (self.locker.mark(), key::hash(format!("{}\0{}", batch.role, batch.id).as_bytes()));
        let request = Request::object(Object::Batch(hash), Mode::ALONE);
        self.request(request, Wait::Wait, || format!("batch \"{}\"", batch.id)).await?;
        if self.shared.node.catalog().batch(&batch).is_some() {
            self.locker.release_since(mark);
            return Ok(false);
        }
        self.changes.batch = Some(batch);
        Ok(true)
    }

    /// Counts an insert's keys against the limit, and says whether it should lock them.
    pub(crate) fn may_lock_keys(&mut self, keys: usize) -> bool {
        self.changes.locked_keys += keys;
        self.changes.locked_keys <= MAX_INSERT_LOCKS
    }

    pub(crate) async fn lock_encoded_key(&self, table: &Table, key: usize, bytes: &[u8]) -> Result<()> {
        self.request(key_request(table, key, bytes), Wait::Wait, || key_name(table, key)).await.map(drop)
    }

    /// Whether no other transaction can take the key, because this one has emptied the table or deleted the row that
    /// has it. To lock the key as well would deadlock with an inserter who holds it and waits for that row.
    pub(crate) async fn has_vacated(
        &self,
        latest: &View,
        table: TableId,
        key: usize,
        values: &[Value],
    ) -> Result<bool> {
        let Some(own) = self.own_write(table) else { return Ok(false) };
        let Some(committed) = latest.committed(table).filter(|_| !own.truncate && own.deletes_committed_rows()) else {
            return Ok(own.truncate);
        };
        let before = Part { dead: [committed.dead[0], &NO_ROWS], ..committed };
        Ok(before.find(key, values).await?.is_some_and(|id| own.dead.contains(id)))
    }

    /// Waits for any open transaction that has deleted the committed row, and says whether it is still live.
    pub(crate) async fn outlives_its_writers(&self, table: &Table, row: u64) -> Result<bool> {
        let is_awaited = self.awaited.as_deref().is_some_and(|(of, rows)| *of == table.id && rows.contains(row));
        let is_spared = is_awaited
            || self.request_rows(table, RowSet::from_iter([row]), Mode::OUTCOME, Wait::Wait).await? == Answer::Granted;
        Ok(is_spared && self.shared.node.catalog().state(table.id).is_some_and(|it| it.is_live(row)))
    }

    pub(super) async fn lock_rows_as(&self, table: &Table, rows: &RowSet, mode: Mode, wait: Wait) -> Result<()> {
        let rows = committed_among(rows);
        if rows.is_empty() {
            return Ok(());
        }
        let mark = self.locker.mark();
        match (self.request_rows(table, rows.clone(), mode, wait).await, self.earlier_locks) {
            (Ok(Answer::Granted), _) => {}
            (Ok(Answer::Changed), _) => return Err(rows_changed()),
            // A parallel scan finds rows in no fixed order, so even two like statements can each hold what the other
            // wants. This one lets go and starts again after the other, unless the cycle is there without its locks.
            (Err(error), Some(earlier)) if error.state() == SqlState::DeadlockDetected => {
                self.locker.release_since(earlier);
                self.request_rows(table, rows, mode, wait).await?;
                return Err(rows_changed());
            }
            (Err(error), _) => return Err(error),
        }
        let catalog = self.shared.node.catalog();
        let state = catalog.state(table.id).ok_or_else(|| definition_changed(table))?;
        if state.are_live(&rows) {
            return Ok(());
        }
        // A lock on a dead row would keep others waiting only to be told the same.
        self.locker.release_since(mark);
        if self.snapshot.is_none() {
            self.locker.note_miss(table.id, state.next_row_id());
        }
        Err(rows_changed())
    }

    pub(super) async fn request_rows(&self, table: &Table, rows: RowSet, mode: Mode, wait: Wait) -> Result<Answer> {
        let request = Request { target: Target::Rows(table.id, rows), mode };
        Ok(self.request(request, wait, || format!("row in relation \"{}\"", table.name)).await?.answer)
    }

    async fn request(&self, request: Request, wait: Wait, what: impl Fn() -> String) -> Result<Grant> {
        self.locker.acquire(&self.shared, &[request], self.patience(wait), |_| what()).await
    }

    pub(super) fn patience(&self, wait: Wait) -> Patience {
        Patience { wait, timeout: self.lock_timeout, restarts: self.snapshot.is_none() }
    }
}

pub(super) fn key_request(table: &Table, key: usize, bytes: &[u8]) -> Request {
    Request::object(Object::Key(table.id, key::hash(bytes).rotate_left(key as u32)), Mode::ALONE)
}

pub(super) fn key_name(table: &Table, key: usize) -> String {
    format!("key of unique constraint \"{}\"", table.keys[key].name)
}

pub(super) fn sequence_changed(sequence: &Sequence) -> Error {
    let message = "could not serialize access due to a concurrent change of sequence";
    Error::new(SqlState::SerializationFailure, format!("{message} \"{}\"", sequence.name))
}
