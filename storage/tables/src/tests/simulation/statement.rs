//! One statement of an open transaction: run as the SQL layer would run it, and held against the model.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_state::{BatchId, SnapshotChange, Table, TableDefinition};
use fulmar_types::{Result, SqlState, Style, Test, Value, array_of, value_at};

use super::dice::Dice;
use super::model::{Row, Values};
use super::turns::cancelling;
use super::world::{Client, World};
use super::{Verdict, Violation, read};
use crate::{Savepoint, TableLock, Transaction, Transform, Wait};

pub(super) enum Statement {
    /// INSERT, DELETE or UPDATE: deletes the rows that pass the filter, and then adds others.
    Write {
        table: Arc<Table>,
        filter: Option<(usize, Test)>,
        rows: Vec<Row>,
    },
    Create(Box<TableDefinition>),
    /// With `negated`, a rewrite that changes the sign of that column.
    Alter {
        old: Arc<Table>,
        new: Box<Table>,
        negated: Option<usize>,
        words: String,
    },
    Truncate(Arc<Table>),
    Drop(Arc<Table>),
    Snapshot(SnapshotChange),
    Batch(usize),
}

/// What only the database can say of a statement that it has run.
pub(super) enum Done {
    Nothing,
    Created(Arc<Table>),
    Deleted(Vec<Values>),
    Claimed(bool),
}

pub(super) fn batch_id(batch: usize) -> BatchId {
    BatchId { role: "postgres".into(), id: batch.to_string().into() }
}

impl World {
    /// Holds the outcome of [`Self::attempt`] against the model, as it is after any commits that raced the statement.
    pub(super) async fn judge(&mut self, client: &mut Client, statement: &Statement, ran: Ran) -> Verdict {
        let (mut changes, before) = (client.changes.clone(), ran.before);
        let outcome = match ran.outcome {
            Outcome::Ended(outcome) => outcome,
            Outcome::Hung => return Err(Violation(format!("`{statement}` hangs"))),
            Outcome::Cancelled | Outcome::Waited => {
                let has_waited = matches!(ran.outcome, Outcome::Waited);
                self.trace.note(if has_waited { "statement waited" } else { "statement cancelled" }, "");
                client.transaction.rollback_to(&before);
                return Ok(());
            }
        };
        let expected = statement.perform(&mut changes, &self.model, client.snapshot, outcome.as_ref().ok())?;
        match (outcome, expected) {
            (Ok(_), Ok(())) => client.changes = changes,
            (Ok(_), Err(state)) => return Err(Violation(format!("`{statement}` should have failed with {state:?}"))),
            (Err(error), expected) => {
                self.trace.note("statement failed", &error);
                if expected != Err(error.state()) && !self.may_refuse(client, statement, error.state()) {
                    self.excuse(error)?;
                }
                client.transaction.rollback_to(&before);
            }
        }
        client.transaction.end_statement();

        let committed = self.model.at(client.snapshot.unwrap_or(self.model.version()));
        let own = statement.table().and_then(|table| client.changes.table(table.id, committed));
        match own.filter(|_| self.dice.percent(30)) {
            Some(contents) => read::compare(&client.transaction.view(), &contents, &mut self.dice).await,
            None => Ok(()),
        }
    }

    /// The errors that a statement may or may not get.
    fn may_refuse(&self, client: &Client, statement: &Statement, state: SqlState) -> bool {
        let own = statement.table().and_then(|table| client.changes.table(table.id, self.model.latest()));
        match state {
            // Upkeep may have merged the facts that an old snapshot sees with later ones.
            SqlState::SerializationFailure => client.snapshot.is_some() && statement.deletes_facts(),
            // Another has committed a key that this transaction wrote earlier, which it may learn before it commits.
            SqlState::UniqueViolation => own.is_some_and(|contents| contents.repeats_a_key(0)),
            _ => false,
        }
    }

    pub(super) async fn attempt(&mut self, client: &mut Client, statement: &Statement) -> Ran {
        self.trace.note(statement.kind(), format_args!("client {}, {statement}", client.number));
        let (before, has_rivals) = (client.transaction.savepoint(), !self.clients.is_empty());
        let patience = (statement.table().is_some() && self.dice.percent(5)).then(|| self.dice.below(30));
        let work = cancelling(patience, statement.run(&mut client.transaction, &mut self.dice));
        let outcome = match self.scheduler.unless_stuck(work).await {
            Some(Some(result)) => Outcome::Ended(result),
            Some(None) => Outcome::Cancelled,
            None if self.takes_locks && has_rivals => Outcome::Waited,
            None => Outcome::Hung,
        };
        Ran { before, outcome }
    }
}

pub(super) struct Ran {
    before: Savepoint,
    outcome: Outcome,
}

enum Outcome {
    Ended(Result<Done>),
    Cancelled,
    /// For a lock of another open transaction, until it was cancelled.
    Waited,
    Hung,
}

impl Statement {
    pub fn table(&self) -> Option<&Arc<Table>> {
        match self {
            Self::Write { table, .. } | Self::Alter { old: table, .. } => Some(table),
            Self::Truncate(table) | Self::Drop(table) => Some(table),
            Self::Create(_) | Self::Snapshot(_) | Self::Batch(_) => None,
        }
    }

    fn deletes_facts(&self) -> bool {
        matches!(self, Self::Write { table, filter: Some(_), .. } if table.is_aggregate())
    }

    pub fn rewrites(&self) -> bool {
        matches!(self, Self::Alter { old, new, negated, .. } if negated.is_some() || new.needs_rewrite_from(old))
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Write { filter: None, .. } => "insert",
            Self::Write { rows, .. } if rows.is_empty() => "delete",
            Self::Write { .. } => "update",
            Self::Create(_) => "create",
            Self::Alter { .. } if self.rewrites() => "rewrite",
            Self::Alter { .. } => "alter",
            Self::Truncate(_) => "truncate",
            Self::Drop(_) => "drop",
            Self::Snapshot(_) => "snapshot",
            Self::Batch(_) => "batch",
        }
    }

    async fn run(&self, transaction: &mut Transaction, dice: &mut Dice) -> Result<Done> {
        if let Some(table) = self.table().filter(|_| !self.rewrites()) {
            let lock = if let Self::Write { .. } = self { TableLock::RowExclusive } else { TableLock::AccessExclusive };
            transaction.lock_table(table, lock, Wait::Wait).await?;
        }
        Ok(match self {
            Self::Write { table, filter, rows } => {
                let done = match filter {
                    Some(filter) => Done::Deleted(delete(transaction, table, filter).await?),
                    None => Done::Nothing,
                };
                let mut writer = transaction.writer(table.id, &Style::default())?;
                if dice.percent(30) {
                    writer.locate_duplicates(|row, error| error.context(format!("row {row}")));
                }
                for row in rows {
                    writer.write_row(row.values(table)).await?;
                }
                writer.finish(transaction).await?;
                done
            }
            Self::Create(definition) => Done::Created(transaction.create_table((**definition).clone())?),
            Self::Alter { old, new, negated, .. } if self.rewrites() => {
                let transform = negated.map(|position| negating(old.clone(), position));
                transaction.rewrite_table((**new).clone(), transform, &Style::default()).await?;
                Done::Nothing
            }
            Self::Alter { new, .. } => transaction.alter_table((**new).clone()).map(|_| Done::Nothing)?,
            Self::Truncate(table) => transaction.truncate(table.id).map(|()| Done::Nothing)?,
            Self::Drop(table) => transaction.drop_table(table.id).map(|()| Done::Nothing)?,
            Self::Snapshot(SnapshotChange::Create(name)) => {
                transaction.create_snapshot(name).map(|()| Done::Nothing)?
            }
            Self::Snapshot(SnapshotChange::Drop(name)) => transaction.drop_snapshot(name).map(|()| Done::Nothing)?,
            Self::Batch(batch) => Done::Claimed(transaction.claim_batch(batch_id(*batch)).await?),
        })
    }
}

/// Returns the rows, sorted.
async fn delete(transaction: &mut Transaction, table: &Table, filter: &(usize, Test)) -> Result<Vec<Values>> {
    let view = transaction.view();
    let mut rows = read::scan(&view, table, std::slice::from_ref(filter)).await?;
    let ids = rows.iter_mut().filter_map(|row| Some(row.pop()?.physical_int()? as u64)).collect();
    if table.is_aggregate() {
        let keys = rows.iter().map(|row| table.sort_by.iter().map(|&position| row[position].clone()).collect());
        transaction.delete_keys(&view, table, keys.collect()).await?;
    } else {
        transaction.delete_rows(table, ids).await?;
    }
    rows.sort();
    Ok(rows)
}

pub(super) fn negative(value: &Value) -> Value {
    value.physical_int().map_or(Value::Null, |number| Value::Int(-number))
}

fn negating(table: Arc<Table>, position: usize) -> Transform {
    Arc::new(move |batch: &RecordBatch| {
        let (mut columns, ty) = (batch.columns()[..table.columns.len()].to_vec(), table.columns[position].ty);
        let values: Values =
            (0..batch.num_rows()).map(|row| negative(&value_at(&columns[position], ty, row))).collect();
        columns[position] = array_of(ty, &values)?;
        Ok(columns)
    })
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write { table, filter, rows } => {
                write!(f, "{} {}", self.kind(), table.name)?;
                if let Some((position, test)) = filter {
                    write!(f, " where {} {test:?}", table.columns[*position].name)?;
                }
                write!(f, ", {} new rows", rows.len())
            }
            Self::Create(definition) => {
                let TableDefinition { name, columns, keys, sort_by, partition_by, history, .. } = &**definition;
                let columns: Vec<_> = columns.iter().map(|column| &column.name).collect();
                let keys: Vec<_> = keys.iter().map(|key| &key.columns).collect();
                write!(
                    f,
                    "{name} {columns:?}, keys {keys:?}, sort by {sort_by:?}, {partition_by:?}, history {history:?}"
                )
            }
            Self::Alter { old, words, negated, .. } => write!(f, "{}: {words}, negating {negated:?}", old.name),
            Self::Truncate(table) | Self::Drop(table) => write!(f, "{} {}", self.kind(), table.name),
            Self::Snapshot(change) => write!(f, "{change:?}"),
            Self::Batch(batch) => write!(f, "batch {batch}"),
        }
    }
}
