//! Chooses a transaction's next statement from what the model says that it sees.

use std::collections::BTreeSet;

use fulmar_state::SnapshotChange;

use super::model::{Contents, Row};
use super::schema::{self, Kind};
use super::statement::Statement;
use super::world::{Client, World};

const MAX_TABLES: usize = 4;
/// A table with more rows than this is more often deleted from.
const AMPLE_ROWS: usize = 60;

impl World {
    /// With `defines`, DDL. None if there is no table for it.
    pub(super) fn choose_statement(&mut self, client: &Client, defines: bool) -> Option<Statement> {
        let committed = self.model.at(client.snapshot.unwrap_or(self.model.version()));
        let ids: BTreeSet<_> = committed.keys().chain(client.changes.tables.keys()).collect();
        let visible: Vec<_> = ids.into_iter().filter_map(|&id| client.changes.table(id, committed)).collect();
        let (count, roll) = (visible.len(), self.dice.below(100));
        if client.snapshot.is_none() && (count == 0 || (defines && count < MAX_TABLES && roll < 10)) {
            let kind = self.dice.pick(&[Kind::Plain, Kind::Keyed, Kind::Aggregate]);
            return Some(self.create(kind));
        }
        let contents = self.dice.any(visible)?;
        let name = self.dice.pick(&["open", "close"]).to_owned();
        Some(match roll {
            ..8 if !defines && client.changes.batch.is_none() => Statement::Batch(self.dice.below(4)),
            _ if !defines || client.snapshot.is_some() => self.choose_write(&contents),
            ..16 => Statement::Drop(contents.table),
            16..24 => Statement::Truncate(contents.table),
            24..38 => Statement::Snapshot(SnapshotChange::Create(name)),
            38..44 => Statement::Snapshot(SnapshotChange::Drop(name)),
            _ => {
                let (old, name) = (contents.table, format!("n{}", self.next_number()));
                let (new, words) = schema::altered(&mut self.dice, &old, name);
                // To negate a sum is to negate each of its facts.
                let negated = new.position("amount").or(new.position("total"));
                let negated = negated.filter(|_| new.columns == old.columns && self.dice.percent(25));
                let negated = negated.filter(|&position| old.columns[position].ty.is_integer());
                Statement::Alter { old, new: Box::new(new), negated, words }
            }
        })
    }

    pub(super) fn create(&mut self, kind: Kind) -> Statement {
        let name = format!("t{}", self.next_number());
        Statement::Create(Box::new(schema::definition(&mut self.dice, name, kind)))
    }

    fn choose_write(&mut self, contents: &Contents) -> Statement {
        let (table, dice) = (&contents.table, &mut self.dice);
        let deletes = dice.percent(if contents.rows.len() > AMPLE_ROWS { 70 } else { 35 });
        let filter = deletes.then(|| schema::filter(dice, contents));
        let (deleted, mut kept): (Vec<Row>, Vec<Row>) =
            contents.rows.iter().cloned().partition(|row| filter.as_ref().is_some_and(|it| row.passes(table, it)));
        let values = match (deletes, dice.below(100)) {
            (true, ..50) => Vec::new(),
            (true, _) => {
                let position = dice.below(table.columns.len());
                let mut rows: Vec<_> = deleted.iter().map(|row| row.values(table)).collect();
                rows.iter_mut().for_each(|row| row[position] = schema::value(dice, &table.columns[position]));
                rows
            }
            (false, roll) => {
                let count = 1 + dice.below(if roll < 30 { 30 } else { 4 });
                schema::rows(dice, table, count)
            }
        };
        // Most statements avoid the keys that they can see. Those of other open transactions they cannot.
        let (is_careful, first_new) = (dice.percent(90), kept.len());
        for values in values {
            let row = Row::new(self.next_number(), table, values);
            let is_taken = |key| {
                let own = row.key(table, key);
                own.is_some() && kept.iter().any(|other| other.key(table, key) == own)
            };
            if !is_careful || !table.keys.iter().any(is_taken) {
                kept.push(row);
            }
        }
        Statement::Write { table: table.clone(), filter, rows: kept.split_off(first_new) }
    }
}
