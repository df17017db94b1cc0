//! Gives a table its new definition, and holds the rows that it has to it.

use std::sync::Arc;

use fulmar_binder::{OutputColumn, Plan, Query, TableChange};
use fulmar_functions::{Expr, Slot, eval_row};
use fulmar_state::Table;
use fulmar_tables::{Transform, View};
use fulmar_types::{Result, Type, Value};

use super::transform::RowTransform;
use crate::{Rows, Session};

impl Session {
    pub(super) async fn alter(&mut self, change: TableChange) -> Result<()> {
        let TableChange { old, mut new, missing, rewrite, violations } = change;
        // A default may draw from a sequence that this statement has just made.
        let view = self.storage().view();
        self.lend_catalog(&view);
        drop(view);
        for (position, value) in &missing {
            new.columns[*position].missing = eval_row(value, &|_| Value::Null, &[], &self.context)?;
        }
        let Some(rewrite) = rewrite else {
            let table = self.storage().alter_table(new)?;
            // Rows that a held snapshot cannot see count too.
            let view = self.storage().latest();
            for (condition, error) in violations {
                if self.finds_row(&table, condition, &view).await? {
                    return Err(error);
                }
            }
            return Ok(());
        };

        let (context, _stop) = self.detached_context();
        let transform = if rewrite.changes_values || !violations.is_empty() {
            let transform = RowTransform::new(&old, &new, rewrite, violations, context)?;
            Some(Arc::new(move |batch: &_| transform.apply(batch)) as Transform)
        } else {
            None
        };
        let (mut storage, style) = (self.take_storage(), self.context.style.clone());
        let rewriting = self.engine.workers.spawn(async move {
            storage.rewrite_table(new, transform, &style).await?;
            Ok(storage)
        });
        let storage = self.interrupts.guard(rewriting).await?;
        self.restore_storage(storage);
        Ok(())
    }

    async fn finds_row(&self, table: &Arc<Table>, condition: Expr, view: &View) -> Result<bool> {
        let (query, engine, view) = (first_row(table, condition), self.engine.clone(), view.clone());
        let (context, stop) = self.detached_context();
        let start =
            self.engine.workers.compute(move || Ok(engine.executor.prepare(&query, None, &[], context, view)?.run()));
        let mut rows = Rows::stream(self.interrupts.guard(start).await?, stop);
        Ok(self.fetch(&mut rows, 1).await?.is_some())
    }
}

/// `SELECT true FROM table WHERE condition LIMIT 1`, where a slot's number is its column's position.
fn first_row(table: &Arc<Table>, condition: Expr) -> Query {
    let found = Slot(table.columns.len() as u32);
    let columns = condition.slots().into_iter().map(|slot| (slot, slot.0 as usize)).collect();
    let rows = Plan::Scan { table: table.clone(), columns }.filter(condition).map(vec![(found, Expr::boolean(true))]);
    let count = Some(Expr::literal(Value::Int(1), Type::Int8));
    Query {
        plan: Plan::Limit { input: Box::new(rows), offset: None, count },
        columns: vec![OutputColumn {
            name: "found".into(),
            slot: found,
            ty: Type::Bool,
            modifier: -1,
            origin: None,
            row_type: None,
        }],
        slot_names: table.columns.iter().map(|column| column.name.clone()).chain(["found".into()]).collect(),
    }
}
