//! The table's side of COPY.

use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use super::insert::positions;
use crate::binder::Binder;
use crate::parse::syntax::TableColumns;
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

impl Binder<'_> {
    pub(super) fn copy_from(&mut self, target: &TableColumns, options: &[CopyOption]) -> Result<Statement> {
        let table = self.table(&target.table)?;
        self.reads_catalog |= table.columns.iter().any(|column| column.ty == Type::RegClass);
        let columns = copied_positions(&table, &target.columns)?;
        // With this option a marker in the data asks for the default of a column that the data has.
        let needs_all = options.iter().any(|option| option.name == "default");
        let defaults =
            table.columns.iter().enumerate().filter(|(position, _)| needs_all || !columns.contains(position));
        let defaults = defaults.map(|(position, column)| Ok((position, self.default_of(column)?)));
        let defaults = defaults.collect::<Result<_>>()?;
        let rules = self.row_rules(&table)?;
        Ok(Statement::CopyFrom { table, columns, defaults, rules, options: options.to_vec() })
    }

    pub(super) fn copied_table(&mut self, source: &TableColumns) -> Result<Query> {
        let table = self.readable_table(&source.table)?;
        let positions = copied_positions(&table, &source.columns)?;
        let (plan, columns) = self.scan(table, None);
        Ok(self.finish(plan, positions.into_iter().map(|position| columns[position].clone()).collect()))
    }
}
