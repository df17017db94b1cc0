//! Deletes: of rows by id, and of an aggregate table's facts by key.

use std::sync::Arc;

use fulmar_state::{OWN_ROWS, RowSet, Table};
use fulmar_types::{Error, Result, Value};

use super::{Transaction, rows_changed};
use crate::compact::Barrier;
use crate::lock::Mode;
use crate::{View, Wait, aggregate};

impl Transaction {
    /// Locks and deletes rows that this statement has read, committed or the transaction's own. 40001 if another
    /// transaction has deleted one.
    pub async fn delete_rows(&mut self, table: &Table, rows: RowSet) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let rows = self.follow_moves(table, rows)?;
        self.lock_rows_as(table, &rows, Mode::DELETE, Wait::Wait).await?;
        let table = self.table(table.id)?;
        self.own_write_mut(&table).delete(&rows);
        Ok(())
    }

    /// Deletes the facts that `view` has for these keys, each in the order of `sort_by`. Facts that others commit
    /// later stay, and their writers do not wait.
    ///
    /// The first call keeps upkeep from merging the view's facts with later ones, so a statement that has yet to find
    /// its keys should begin with a call that has none.
    pub async fn delete_keys(&mut self, view: &View, table: &Table, keys: Vec<Vec<Value>>) -> Result<()> {
        let is_apart =
            self.starts_empty(table.id) || self.has_rewritten(table.id) || self.set_apart(view, table).await?;
        if !is_apart && self.snapshot.is_none() {
            return Err(rows_changed());
        }
        if keys.is_empty() {
            return Ok(());
        }
        let facts = aggregate::fact_ids(view, table, &keys).await?;
        if !is_apart && !facts.is_empty() {
            // A snapshot cannot be read anew. But a key that has had no fact since can be deleted as it is now.
            let (latest, barrier) = Barrier::at_latest(&self.shared, table, || self.latest()).await;
            if !aggregate::fact_ids(&latest, table, &keys).await?.is_subset(&facts) {
                return Err(rows_changed());
            }
            self.keep_barrier(table, latest.catalog().version(), barrier)?;
        }
        self.delete_rows(table, facts).await
    }

    /// False if upkeep has already merged some of the view's facts with later ones.
    async fn set_apart(&mut self, view: &View, table: &Table) -> Result<bool> {
        let changed_at = view.state(table.id).map_or(u64::MAX, |state| state.changed_at);
        let version = changed_at.min(view.catalog().version());
        if self.own_write(table.id).and_then(|own| own.erasures.back()).is_some_and(|(last, _)| *last == version) {
            return Ok(true);
        }
        let Some(barrier) = Barrier::at(&self.shared, table, version).await else { return Ok(false) };
        self.keep_barrier(table, version, barrier).map(|()| true)
    }

    fn keep_barrier(&mut self, table: &Table, version: u64, barrier: Barrier) -> Result<()> {
        let table = self.table(table.id)?;
        self.own_write_mut(&table).erasures.push_back((version, Arc::new(barrier)));
        Ok(())
    }

    /// A statement may delete own rows that it read before one of its writes moved them into files.
    fn follow_moves(&self, table: &Table, mut rows: RowSet) -> Result<RowSet> {
        if !rows.any_in(OWN_ROWS..u64::MAX) {
            return Ok(rows);
        }
        for moved in self.changes.moved.iter().filter(|moved| moved.table == table.id) {
            if !rows.any_in(moved.from.clone()) {
                continue;
            }
            let Some(ids) = &moved.ids else {
                return Err(Error::unsupported(
                    "deleting from an aggregate table after a large insert in one statement",
                ));
            };
            let found = rows.range(moved.from.clone()).filter_map(|id| ids.binary_search_by_key(&id, |ids| ids.0).ok());
            let new: RowSet = found.map(|place| ids[place].1).collect();
            rows.add(&new);
        }
        Ok(rows)
    }
}
