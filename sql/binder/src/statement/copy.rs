//! The table's side of COPY.

use fulmar_types::Result;

use super::insert::positions;
use crate::binder::Binder;
use crate::parse::syntax::TableColumns;
use crate::{CopyOption, Query, Statement};

impl Binder<'_> {
    pub(super) fn copy_from(&mut self, target: &TableColumns, options: &[CopyOption]) -> Result<Statement> {
        let table = self.table(&target.table)?;
        let columns = positions(&table, &target.columns)?;
        // With this option a marker in the data asks for the default of a column that the data has.
        let needs_all = options.iter().any(|option| option.name == "default");
        let defaults =
            table.columns.iter().enumerate().filter(|(position, _)| needs_all || !columns.contains(position));
        let defaults = defaults.map(|(position, column)| Ok((position, self.default_of(column)?)));
        let defaults = defaults.collect::<Result<_>>()?;
        Ok(Statement::CopyFrom { table, columns, defaults, options: options.to_vec() })
    }

    pub(super) fn copied_table(&mut self, source: &TableColumns) -> Result<Query> {
        let table = self.table(&source.table)?;
        let positions = positions(&table, &source.columns)?;
        let (plan, columns) = self.scan(table, None);
        Ok(self.finish(plan, positions.into_iter().map(|position| columns[position].clone()).collect()))
    }
}
