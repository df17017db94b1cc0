//! ON CONFLICT. A conflict is with the latest version, whatever the statement reads, so no update is lost.
//!
//! A block's conflicts are found and their updates computed together. Its rows then take effect in order, as in
//! PostgreSQL, so that each meets the keys that those before it wrote.

use foldhash::HashSet;
use fulmar_binder::{ConflictUpdate, OnConflict};
use fulmar_state::{OWN_ROWS, Row, RowSet};
use fulmar_tables::{Attached, Transaction};
use fulmar_types::{Error, Result, SqlState, Type, Value};

use super::apply::Writing;
use super::types_of;
use crate::Rows;
use crate::block::Block;
use crate::interrupt::StopOnDrop;

pub struct Upsert<'a> {
    pub writing: Writing<'a>,
    pub on_conflict: &'a OnConflict,
    /// Each arbiter's index and its encoded value, for all the rows that the statement has written.
    pub written_keys: &'a mut HashSet<(usize, Vec<u8>)>,
}

/// The id and values of the row that has a proposed row's key.
type Conflict = Option<(u64, Row)>;

impl Upsert<'_> {
    /// Deletes the rows that are updated. Gives the rows to store, each followed by its predecessor if RETURNING
    /// reads that.
    pub async fn resolve(self, storage: &mut Transaction, block: Block, removed: &mut RowSet) -> Result<Block> {
        let write = self.writing.write;
        let (table, width) = (&write.table, write.table.columns.len());
        let proposed = block.into_rows(types_of(table));
        if proposed.len() > 1 {
            Box::pin(storage.prepare_to_find(table, &self.on_conflict.arbiters, &proposed)).await?;
        }
        let mut conflicts = Vec::with_capacity(proposed.len());
        for row in &proposed {
            self.writing.inputs.context.check_cancelled()?;
            conflicts.push(self.conflict(storage, row, removed).await?);
        }
        let mut updates = vec![None; proposed.len()];
        if let Some(update) = self.on_conflict.update.as_ref().filter(|_| conflicts.iter().any(Option::is_some)) {
            // Even a row that WHERE spares is locked.
            let ids = conflicts.iter().flatten().map(|(id, _)| *id).collect();
            storage.lock_rows_to_replace(table, &ids).await?;
            self.compute_updates(update, &proposed, &conflicts, &mut updates).await?;
        }

        let returns_old = write.returned.iter().any(|&column| column >= width);
        let (mut written, mut replaced) = (Vec::with_capacity(proposed.len()), RowSet::default());
        for ((row, conflict), update) in proposed.into_iter().zip(conflicts).zip(updates) {
            if self.keys_of(&row).any(|key| self.written_keys.contains(&key)) {
                match self.on_conflict.update {
                    Some(_) => return Err(second_time()),
                    None => continue,
                }
            }
            // An earlier update may have given the conflicting row another key.
            let (mut row, old) = match (conflict.filter(|(id, _)| !replaced.contains(*id)), update) {
                (None, _) => (row, None),
                (Some(_), None) => continue,
                (Some((id, old)), Some(new)) => {
                    replaced.insert(id);
                    (new, Some(old))
                }
            };
            let keys: Vec<_> = self.keys_of(&row).collect();
            self.written_keys.extend(keys);
            if returns_old {
                row.extend(old.iter().flat_map(|old| old.iter().cloned()));
                row.resize(2 * width, Value::Null);
            }
            written.push(row);
        }
        removed.add(&replaced);
        storage.delete_rows(table, replaced).await?;
        Ok(Block::Rows(written))
    }

    /// Leaves out the keys from which a null exempts the row.
    fn keys_of(&self, row: &[Value]) -> impl Iterator<Item = (usize, Vec<u8>)> {
        self.on_conflict.arbiters.iter().filter_map(move |&key| {
            let mut bytes = Vec::new();
            self.writing.write.table.encode_key(key, row, &mut bytes).then_some((key, bytes))
        })
    }

    async fn conflict(&self, storage: &Transaction, row: &[Value], removed: &RowSet) -> Result<Conflict> {
        let table = &self.writing.write.table;
        for &key in &self.on_conflict.arbiters {
            let values: Vec<_> = table.keys[key].columns.iter().map(|&position| row[position].clone()).collect();
            if let Some(found) = storage.find_for_write(table, key, &values).await? {
                if self.on_conflict.update.is_some() && found.0 >= OWN_ROWS {
                    // Unless the statement began with this row, one of its WITH queries wrote it.
                    let before = self.writing.view.find(table.id, key, &values).await?;
                    if before.is_none_or(|(id, _)| id < OWN_ROWS || removed.contains(id)) {
                        return Err(second_time());
                    }
                }
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Sets the new row of each conflict that WHERE lets through.
    async fn compute_updates(
        &self,
        update: &ConflictUpdate,
        proposed: &[Vec<Value>],
        conflicts: &[Conflict],
        updates: &mut [Option<Vec<Value>>],
    ) -> Result<()> {
        let pairs = proposed.iter().zip(conflicts).zip(0..).filter_map(|((row, conflict), place)| {
            conflict.as_ref().map(|(_, existing)| [existing, &row[..], &[Value::Int(place)]].concat())
        });
        let types = types_of(&self.writing.write.table).chain([Type::Int8]);
        for mut block in self.run(update, Block::Rows(pairs.collect())).await? {
            self.writing.enforcer().enforce(&mut block, types.clone(), |_| true).map_err(|(_, error)| error)?;
            for mut row in block.into_rows(types.clone()) {
                let place = row.pop().and_then(|place| updates.get_mut(place.physical_int()? as usize));
                *place.ok_or_else(|| Error::internal("an update belongs to no conflict"))? = Some(row);
            }
        }
        Ok(())
    }

    async fn run(&self, ConflictUpdate { conflicts, query }: &ConflictUpdate, pairs: Block) -> Result<Vec<Block>> {
        let Writing { route, inputs, view, executor, .. } = self.writing;
        if let Some(projection) = &route.conflict_update {
            return Ok(vec![projection.apply(pairs, inputs)?]);
        }
        let pairs = Attached::rows(conflicts.clone(), vec![pairs.to_batch(types_of(conflicts))?]);
        let view = view.clone().attach(conflicts.id, pairs);
        let batches = executor.prepare(query, None, inputs.params, inputs.context.clone(), view)?.run();
        Rows::stream(batches, StopOnDrop::default()).into_blocks().await
    }
}

fn second_time() -> Error {
    Error::new(SqlState::CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time")
        .hint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
}
