//! Table locks, and the row locks of FOR UPDATE and FOR SHARE.
//!
//! A locking query runs to its end and then locks the rows that it found. If one has changed meanwhile the statement
//! starts again, so its answer is always that of one version.

use std::pin::pin;
use std::task::Poll;

use fulmar_binder::{IfLocked, Isolation, Lock, Strength};
use fulmar_state::{RowSet, Table};
use fulmar_tables::{Attached, RowLock, TableLock, View, Wait};
use fulmar_types::{Error, Result, SqlState, Value};

use super::{Flow, types_of};
use crate::Session;
use crate::block::Block;

fn mode(lock: &Lock) -> RowLock {
    match lock.strength {
        Strength::Share => RowLock::Share,
        Strength::Update => RowLock::Update,
    }
}

impl Session {
    /// Under READ COMMITTED a statement must see what the table's last holder wrote, but it has its view before it
    /// knows what to lock. So it starts again after a wait, or if the holder has committed between the two.
    pub(in crate::statement) async fn lock_table_for_rows(&mut self, table: &Table, mode: TableLock) -> Result<()> {
        let reads_latest = self.settings.values().isolation != Isolation::RepeatableRead;
        let (storage, interrupts, context, _) = self.storage_and_rest();
        let mut request = pin!(storage.lock_table_for_rows(table, mode, context.version));
        let is_stale = match futures::poll!(&mut request) {
            Poll::Ready(granted) => granted?,
            Poll::Pending => interrupts.guard(request).await?,
        };
        if reads_latest && is_stale {
            return Err(Error::new(SqlState::SerializationFailure, "could not serialize access due to a table lock"));
        }
        Ok(())
    }

    /// Runs a locking stage, whose query has `width` columns before its row ids.
    pub(super) async fn lock_stage(
        &mut self,
        flow: &mut Flow<'_>,
        index: usize,
        width: usize,
        locks: &[Lock],
    ) -> Result<Vec<Block>> {
        let mut skipped = vec![RowSet::default(); locks.len()];
        'attempts: loop {
            for (lock, skipped) in locks.iter().zip(&mut skipped).filter(|(lock, _)| lock.if_locked == IfLocked::Skip) {
                let (storage, interrupts, ..) = self.storage_and_rest();
                skipped.add(&interrupts.guard(pin!(storage.locked_by_others(lock.table.id, mode(lock)))).await?);
            }
            let view = locks.iter().zip(&skipped).try_fold(flow.view_with_kept()?.clone(), without)?;
            let rows = self.stage_rows(flow, index, Some(&view)).await?;
            let mut blocks = self.interrupts.guard(pin!(rows.into_blocks())).await?;
            for ((lock, skipped), column) in locks.iter().zip(&mut skipped).zip(width..) {
                let mut ids = RowSet::default();
                for block in &mut blocks {
                    // As in PostgreSQL, a row that this very statement has changed is left out.
                    let removed = flow.removed(lock.table.id);
                    let id = |row| block.id(row, column).filter(|&id| !removed.contains(id));
                    let found: Vec<_> = (0..block.len()).map(id).collect();
                    block.retain(&found.iter().map(Option::is_some).collect::<Vec<_>>())?;
                    ids.extend(found.into_iter().flatten());
                    if matches!(block, Block::Arrays { .. }) {
                        // There may be millions, and other connections share this thread.
                        tokio::task::yield_now().await;
                    }
                }
                if !self.lock_found_rows(lock, &ids, skipped).await? {
                    continue 'attempts;
                }
            }
            let columns: Vec<_> = (0..width).collect();
            return Ok(blocks.iter().map(|block| block.select(&columns)).collect());
        }
    }

    /// False if SKIP LOCKED met rows that others have taken since the query began. Those are then in `skipped`.
    async fn lock_found_rows(&mut self, lock: &Lock, ids: &RowSet, skipped: &mut RowSet) -> Result<bool> {
        let (storage, interrupts, ..) = self.storage_and_rest();
        let (storage, table) = (&*storage, &*lock.table);
        let wait = if lock.if_locked == IfLocked::Wait { Wait::Wait } else { Wait::NoWait };
        let is_taken = |error: &Error| lock.if_locked == IfLocked::Skip && error.state() == SqlState::LockNotAvailable;
        match interrupts.guard(pin!(storage.lock_rows(table, ids, mode(lock), wait))).await {
            Err(error) if is_taken(&error) => {
                skipped.add(&interrupts.guard(pin!(storage.locked_by_others(table.id, mode(lock)))).await?);
            }
            outcome => return outcome.map(|()| true),
        }
        if skipped.intersects(ids) {
            return Ok(false);
        }
        // Some row is not held, but promised to a transaction that was waiting for it.
        for id in ids.iter() {
            match interrupts.guard(pin!(storage.lock_rows(table, &RowSet::from_iter([id]), mode(lock), wait))).await {
                Err(error) if is_taken(&error) => _ = skipped.insert(id),
                outcome => outcome?,
            }
        }
        Ok(!skipped.intersects(ids))
    }
}

/// The view in which the scan that `lock` is about does not yield the `skipped` rows.
pub(super) fn without(view: View, (lock, skipped): (&Lock, &RowSet)) -> Result<View> {
    Ok(match &lock.skipped {
        Some(table) => {
            let ids = Block::Rows(skipped.iter().map(|id| vec![Value::Int(id as i64)]).collect());
            view.attach(table.id, Attached::rows(table.clone(), vec![ids.to_batch(types_of(table))?]))
        }
        None if skipped.is_empty() => view,
        None => view.hiding(lock.table.id, skipped.clone()),
    })
}
