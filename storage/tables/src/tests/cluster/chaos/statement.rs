//! The statements of a transaction, each of which records the rows that it adds and removes.

use std::sync::Arc;

use fulmar_state::{BatchId, RowSet, Table};
use fulmar_types::{Result, Style, Value};

use super::ledger::{Effect, Tag};
use super::schema::{self, NO_BATCH, Row, Sheet};
use super::world::World;
use crate::tests::write;
use crate::{Database, RowLock, TableLock, Transaction, Wait};

const ACCOUNTS: i64 = 6;
const CLAIMABLE_KEYS: i64 = 60;
const TOTALS: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Statement {
    Transfer,
    Load,
    Purge,
    Claim,
    Release,
    TakeTicket,
    Count,
    Erase,
    Create,
    Drop,
    Rewrite,
}

impl Statement {
    pub const WEIGHTS: [(usize, Self); 11] = [
        (10, Self::Transfer),
        (5, Self::Load),
        (4, Self::Purge),
        (6, Self::Claim),
        (4, Self::Release),
        (8, Self::TakeTicket),
        (6, Self::Count),
        (2, Self::Erase),
        (2, Self::Create),
        (3, Self::Drop),
        (1, Self::Rewrite),
    ];
}

/// An open transaction.
pub(super) struct Work<'a> {
    world: &'a World,
    pub tag: Tag,
    pub transaction: Transaction,
    pub effect: Effect,
}

impl<'a> Work<'a> {
    pub fn begin(world: &'a World, database: &Database) -> Self {
        Self { world, tag: world.next_tag(), transaction: database.begin(), effect: Effect::default() }
    }

    pub async fn create_schema(&mut self) -> Result<()> {
        for sheet in Sheet::PERMANENT {
            self.transaction.create_table(sheet.definition(self.world.plan.history))?;
        }
        let accounts: Vec<_> = (0..ACCOUNTS).map(|key| [key, 100, self.tag]).collect();
        self.insert(Sheet::Accounts, &accounts).await?;
        self.insert(Sheet::Guard, &[[0, 0, self.tag]]).await
    }

    /// False if the batch has been committed before.
    pub async fn claim_batch(&mut self, batch: i64) -> Result<bool> {
        self.transaction.claim_batch(BatchId { role: "postgres".into(), id: batch.to_string().into() }).await
    }

    /// Every transaction ends with this.
    pub async fn sign(&mut self, batch: Option<i64>) -> Result<()> {
        self.insert(Sheet::Journal, &[[self.tag, batch.unwrap_or(NO_BATCH), self.tag]]).await
    }

    pub async fn run(&mut self, statement: Statement) -> Result<()> {
        self.transaction.begin_statement();
        match statement {
            Statement::Transfer => self.transfer().await?,
            Statement::Load => self.insert(Sheet::Events, &self.rows_from(0)).await?,
            Statement::Purge => self.purge(Sheet::Events).await?,
            Statement::Claim => self.insert(Sheet::Claims, &self.rows_from(self.int(CLAIMABLE_KEYS))).await?,
            Statement::Release => self.purge(Sheet::Claims).await?,
            Statement::TakeTicket => self.take_ticket().await?,
            Statement::Count => self.count().await?,
            Statement::Erase => self.erase().await?,
            Statement::Create => self.create().await?,
            Statement::Drop => self.drop_side_table().await?,
            Statement::Rewrite => self.rewrite().await?,
        }
        self.transaction.end_statement();
        Ok(())
    }

    fn int(&self, end: i64) -> i64 {
        self.world.dice().int(0..end)
    }

    /// A few rows, or just enough that they are written as a file.
    fn rows_from(&self, first_key: i64) -> Vec<Row> {
        let count = self.world.dice().pick(&[1, 2, self.world.plan.options.inline_rows as i64 + 1]);
        (first_key..first_key + count).map(|key| [key, self.int(1000), self.tag]).collect()
    }

    async fn lock(&self, sheet: Sheet, lock: TableLock) -> Result<Arc<Table>> {
        let view = self.transaction.view();
        let table = sheet.table(&view)?;
        if lock <= TableLock::RowExclusive {
            self.transaction.lock_table_for_rows(&table, lock, view.catalog().version()).await?;
        } else {
            self.transaction.lock_table(&table, lock, Wait::Wait).await?;
        }
        Ok(table)
    }

    async fn scan(&self, table: &Table) -> Result<Vec<(Row, u64)>> {
        schema::scan(&self.transaction.view(), table).await
    }

    async fn insert(&mut self, sheet: Sheet, rows: &[Row]) -> Result<()> {
        let table = self.lock(sheet, TableLock::RowExclusive).await?;
        self.insert_into(&table, rows).await
    }

    async fn insert_into(&mut self, table: &Table, rows: &[Row]) -> Result<()> {
        write(&mut self.transaction, table, &rows.iter().map(|row| row.map(Value::Int).into()).collect()).await?;
        self.effect.add(Sheet::of(table), rows);
        Ok(())
    }

    async fn delete(&mut self, table: &Table, rows: &[(Row, u64)]) -> Result<()> {
        self.transaction.delete_rows(table, rows.iter().map(|&(_, id)| id).collect()).await?;
        self.effect.remove(Sheet::of(table), &Vec::from_iter(rows.iter().map(|&(row, _)| row)));
        Ok(())
    }

    /// One account after the other, in any order, so that two transfers can deadlock.
    async fn transfer(&mut self) -> Result<()> {
        let table = self.lock(Sheet::Accounts, TableLock::RowExclusive).await?;
        let (from, amount) = (self.int(ACCOUNTS), self.int(10));
        for (key, change) in [(from, -amount), ((from + 1 + self.int(ACCOUNTS - 1)) % ACCOUNTS, amount)] {
            let Some((id, row)) = self.transaction.view().find(table.id, 0, &[Value::Int(key)]).await? else {
                continue;
            };
            let row = schema::row_of(&row);
            self.delete(&table, &[(row, id)]).await?;
            self.insert_into(&table, &[[key, row[1] + change, self.tag]]).await?;
        }
        Ok(())
    }

    /// Deletes what about half of the table's writers wrote.
    async fn purge(&mut self, sheet: Sheet) -> Result<()> {
        let table = self.lock(sheet, TableLock::RowExclusive).await?;
        let (mut rows, parity) = (self.scan(&table).await?, self.int(2));
        rows.retain(|([.., tag], _)| tag % 2 == parity);
        self.delete(&table, &rows).await
    }

    async fn take_ticket(&mut self) -> Result<()> {
        if self.int(2) == 0 {
            self.lock(Sheet::Guard, TableLock::Exclusive).await?;
        } else {
            let guard = self.lock(Sheet::Guard, TableLock::RowShare).await?;
            let rows: RowSet = self.scan(&guard).await?.into_iter().map(|(_, id)| id).collect();
            self.transaction.lock_rows(&guard, &rows, RowLock::Update, Wait::Wait).await?;
        }
        let tickets = self.lock(Sheet::Tickets, TableLock::RowExclusive).await?;
        let taken = schema::scan(&self.transaction.latest(), &tickets).await?.len();
        self.insert_into(&tickets, &[[taken as i64, 0, self.tag]]).await
    }

    async fn count(&mut self) -> Result<()> {
        let facts: Vec<_> = self.rows_from(0).into_iter().map(|[_, value, _]| [self.int(TOTALS), value, 1]).collect();
        self.insert(Sheet::Totals, &facts).await
    }

    /// Deletes the facts that it sees for one key, while others add more and upkeep merges them.
    async fn erase(&mut self) -> Result<()> {
        let table = self.lock(Sheet::Totals, TableLock::RowExclusive).await?;
        let (view, key) = (self.transaction.view(), self.int(TOTALS));
        self.transaction.delete_keys(&view, &table, Vec::new()).await?;
        let seen = schema::scan(&view, &table).await?.into_iter().map(|(row, _)| row).find(|row| row[0] == key);
        self.transaction.delete_keys(&view, &table, vec![vec![Value::Int(key)]]).await?;
        self.effect.remove(Sheet::Totals, seen.as_slice());
        Ok(())
    }

    async fn create(&mut self) -> Result<()> {
        let mut definition = Sheet::Side.definition(self.world.plan.history);
        definition.name = format!("side{}", self.tag);
        let table = self.transaction.create_table(definition)?;
        self.insert_into(&table, &self.rows_from(0)).await
    }

    async fn drop_side_table(&mut self) -> Result<()> {
        let view = self.transaction.view();
        let Some(table) = view.catalog().tables().find(|table| Sheet::of(table) == Sheet::Side) else { return Ok(()) };
        self.transaction.lock_table(table, TableLock::AccessExclusive, Wait::Wait).await?;
        let rows: Vec<_> = self.scan(table).await?.into_iter().map(|(row, _)| row).collect();
        self.effect.remove(Sheet::Side, &rows);
        self.transaction.drop_table(table.id)
    }

    /// Sorts the events by another column.
    async fn rewrite(&mut self) -> Result<()> {
        let mut new = Table::clone(&*Sheet::Events.table(&self.transaction.view())?);
        new.sort_by = vec![new.sort_by.first().map_or(0, |column| (column + 1) % 3)];
        new.settle();
        self.transaction.rewrite_table(new, None, &Style::default()).await
    }
}
