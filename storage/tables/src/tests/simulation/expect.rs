//! What a statement does in the model, and so what the database must have done.

use std::collections::BTreeSet;
use std::sync::Arc;

use fulmar_state::{SnapshotChange, Table};
use fulmar_types::SqlState;

use super::model::{Change, Changes, Contents, Model, Row};
use super::statement::{Done, Statement, negative};
use super::{Verdict, require};

impl Statement {
    /// The inner error is the one that the database must have given.
    pub fn perform(
        &self,
        changes: &mut Changes,
        model: &Model,
        snapshot: Option<u64>,
        done: Option<&Done>,
    ) -> Verdict<Result<(), SqlState>> {
        let Some(table) = self.table() else { return self.perform_without_table(changes, model, done) };
        let Some(latest) = changes.table(table.id, model.latest()).filter(|latest| latest.table == *table) else {
            return Ok(Err(SqlState::SerializationFailure));
        };
        let seen = snapshot.and_then(|version| changes.table(table.id, model.at(version))).unwrap_or(latest.clone());
        let change = changes.tables.entry(table.id).or_insert_with(|| Change::of(Some(table.clone()), table.clone()));
        let mut first_new = None;
        match self {
            Self::Write { filter, rows, .. } => {
                let passes = |row: &&Row| filter.as_ref().is_some_and(|filter| row.passes(table, filter));
                let deleted = Contents { rows: seen.rows.iter().filter(passes).cloned().collect(), ..seen };
                if let Some(Done::Deleted(found)) = done {
                    require(*found == deleted.answer(), || format!("`{self}` found {found:?}"))?;
                }
                for tag in deleted.rows.iter().map(|row| row.tag) {
                    if !latest.rows.iter().any(|row| row.tag == tag) {
                        return Ok(Err(SqlState::SerializationFailure));
                    }
                    match change.added.iter().position(|row| row.tag == tag) {
                        Some(place) => drop(change.added.remove(place)),
                        None => drop(change.deleted.insert(tag)),
                    }
                }
                change.added.extend(rows.iter().cloned());
                first_new = Some(latest.rows.len() - deleted.rows.len());
            }
            Self::Alter { new, negated, .. } => {
                change.table = Some(Arc::new(Table { epoch: table.epoch + 1, ..(**new).clone() }));
                if self.rewrites() {
                    let rewritten = |row: &Row| {
                        let mut values = row.values(table);
                        negated.iter().for_each(|&position| values[position] = negative(&values[position]));
                        Row::new(row.tag, table, values)
                    };
                    let committed = &latest.rows[..latest.rows.len() - change.added.len()];
                    change.replaced = Some(committed.iter().map(rewritten).collect());
                    change.added = change.added.iter().map(rewritten).collect();
                    change.rewritten_at = change.base.as_ref().map(|_| latest.changed_at);
                    first_new = Some(0);
                }
            }
            Self::Truncate(_) => {
                (change.replaced, change.deleted, change.added) = (Some(Arc::default()), BTreeSet::new(), Vec::new())
            }
            _ => change.table = None,
        }
        let after = changes.table(table.id, model.latest());
        let repeats = after.zip(first_new).is_some_and(|(after, first_new)| after.repeats_a_key(first_new));
        Ok(if repeats { Err(SqlState::UniqueViolation) } else { Ok(()) })
    }

    fn perform_without_table(
        &self,
        changes: &mut Changes,
        model: &Model,
        done: Option<&Done>,
    ) -> Verdict<Result<(), SqlState>> {
        match (self, done) {
            (Self::Create(_), Some(Done::Created(table))) => {
                changes.tables.insert(table.id, Change::of(None, table.clone()));
            }
            (Self::Batch(batch), Some(&Done::Claimed(is_new))) => {
                require(is_new != model.batches.contains(batch), || format!("`{self}` was told {is_new}"))?;
                changes.batch = is_new.then_some(*batch);
            }
            (Self::Snapshot(change @ (SnapshotChange::Create(name) | SnapshotChange::Drop(name))), _) => {
                let is_create = |change: &SnapshotChange| matches!(change, SnapshotChange::Create(_));
                let is_of_name = |&(SnapshotChange::Create(its) | SnapshotChange::Drop(its)): &&_| its == name;
                let own = changes.snapshots.iter().rfind(is_of_name).map(is_create);
                match (own.unwrap_or(model.snapshots.contains_key(name)), is_create(change)) {
                    (true, true) => return Ok(Err(SqlState::DuplicateObject)),
                    (false, false) => return Ok(Err(SqlState::UndefinedObject)),
                    _ => changes.snapshots.push(change.clone()),
                }
            }
            _ => {}
        }
        Ok(Ok(()))
    }
}
