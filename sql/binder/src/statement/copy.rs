//! The table's side of COPY.

use fulmar_functions::{Expr, Slot};
use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::{self, Ident};

use super::insert::positions;
use crate::binder::Binder;
use crate::expr::Clause;
use crate::parse::syntax::TableColumns;
use crate::scope::{Column, Item};
use crate::{CopyOption, Query, Statement};

/// Generated columns are neither loaded nor dumped.
fn copied_positions(table: &Table, names: &[Ident]) -> Result<Vec<usize>> {
    let (generated, copied): (Vec<_>, _) =
        positions(table, names)?.into_iter().partition(|&position| table.columns[position].generated.is_some());
    match generated.first().filter(|_| !names.is_empty()) {
        Some(&position) => {
            let message = format!("column \"{}\" is a generated column", table.columns[position].name);
            Err(Error::new(SqlState::InvalidColumnReference, message)
                .detail("Generated columns cannot be used in COPY."))
        }
        None => Ok(copied),
    }
}

impl<'a> Binder<'a> {
    pub(super) fn copy_from(
        &mut self,
        target: &TableColumns,
        options: &[CopyOption],
        filter: Option<&'a ast::Expr>,
    ) -> Result<Statement> {
        let table = self.written_table(&target.table)?;
        self.reads_catalog |= table.columns.iter().any(|column| column.ty.needs_names());
        let columns = copied_positions(&table, &target.columns)?;
        self.need_to_store(fulmar_state::Privilege::Insert, &table, columns.iter().copied());
        // With this option a marker in the data asks for the default of a column that the data has.
        let needs_all = options.iter().any(|option| option.name == "default");
        let defaults =
            table.columns.iter().enumerate().filter(|(position, _)| needs_all || !columns.contains(position));
        let defaults = defaults.map(|(position, column)| Ok((position, self.default_of(column)?)));
        let defaults = defaults.collect::<Result<_>>()?;
        let rules = self.row_rules(&table)?;
        let filter = filter.map(|condition| self.copy_filter(&table, condition)).transpose()?;
        Ok(Statement::CopyFrom { table, columns, defaults, rules, options: options.to_vec(), filter })
    }

    fn copy_filter(&mut self, table: &Table, condition: &'a ast::Expr) -> Result<Expr> {
        const PLACE: &str = "COPY FROM WHERE conditions";
        let first = self.next_slot();
        let columns = table.columns.iter().map(|column| Column {
            name: column.name.clone(),
            slot: self.new_slot(&column.name),
            ty: column.ty,
        });
        let columns: Vec<_> = columns.collect();
        self.guard(table.id, &table.columns, &columns);
        let item = Item { name: Some(table.name.clone()), columns, open: true, table: None, position: 0 };
        self.level.scope.items.push(item);
        let operand = self.in_clause(Clause::Write(PLACE), |binder| binder.operand(condition))?;
        let mut filter = self.require(operand, Type::Bool, "WHERE")?;
        if !self.take_steps().is_empty() {
            return Err(Error::new(SqlState::FeatureNotSupported, format!("cannot use subquery in {PLACE}")));
        }
        filter.replace(&mut |node| node.as_slot().map(|slot| Expr::slot(Slot(slot.0 - first.0), node.ty)));
        if filter.slots().into_iter().any(|slot| table.columns[slot.0 as usize].generated.is_some()) {
            let message = format!("generated columns are not supported in {PLACE}");
            return Err(Error::new(SqlState::InvalidColumnReference, message));
        }
        Ok(filter)
    }

    pub(super) fn copied_table(&mut self, source: &TableColumns) -> Result<Query> {
        let table = self.readable_table(&source.table)?;
        let positions = copied_positions(&table, &source.columns)?;
        self.need_to_count(table.id);
        let (plan, columns) = self.scan(table, None);
        positions.iter().for_each(|&position| self.note_read(columns[position].slot));
        Ok(self.finish(plan, positions.into_iter().map(|position| columns[position].clone()).collect()))
    }
}
