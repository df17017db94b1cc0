//! Generated columns, NOT NULL and CHECK, in PostgreSQL's order, for every way of writing a row.

use arrow_array::ArrayRef;
use fulmar_binder::RowRules;
use fulmar_state::Table;
use fulmar_tables::{check_row, failing_row};
use fulmar_types::{Error, Result, SqlState, Type, Value};

use crate::block::{Block, Inputs, has_false};

/// A violated constraint shows the row or its key, which a writer may have no right to read.
pub fn without_row_if(hides_rows: bool, error: Error) -> Error {
    if hides_rows && error.state().code().starts_with("23") { error.without_detail() } else { error }
}

#[derive(Clone, Copy)]
pub struct Enforcer<'a> {
    pub table: &'a Table,
    pub rules: &'a RowRules,
    pub inputs: Inputs<'a>,
}

impl Enforcer<'_> {
    /// Completes and checks the rows for which `is_stored` holds, and gives the first that fails with its error.
    /// Each starts with the table's columns, and `types` are those of all.
    pub fn enforce(
        self,
        block: &mut Block,
        types: impl Iterator<Item = Type> + Clone,
        is_stored: impl Fn(usize) -> bool,
    ) -> Result<(), (usize, Error)> {
        if let Block::Arrays { columns, rows } = block
            && self.all_pass(columns, *rows).unwrap_or(false)
        {
            return Ok(());
        }
        // Arrays tell only that something is wrong. One row at a time tells what and where.
        let mut rows = std::mem::replace(block, Block::Rows(Vec::new())).into_rows(types);
        for (index, row) in rows.iter_mut().enumerate().filter(|&(index, _)| is_stored(index)) {
            self.enforce_row(row).map_err(|error| (index, error))?;
        }
        *block = Block::Rows(rows);
        Ok(())
    }

    fn all_pass(self, columns: &mut [ArrayRef], rows: usize) -> Result<bool> {
        for (position, expr) in &self.rules.generated {
            columns[*position] = self.inputs.eval_arrays(expr, columns, rows)?;
        }
        let mut declared = columns.iter().zip(&self.table.columns);
        if declared.any(|(array, column)| column.not_null && array.logical_null_count() > 0) {
            return Ok(false);
        }
        for (_, condition) in &self.rules.checks {
            if has_false(&self.inputs.eval_arrays(condition, columns, rows)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn enforce_row(self, row: &mut [Value]) -> Result<()> {
        let (table, style) = (self.table, &self.inputs.context.style);
        self.inputs.context.check_cancelled()?;
        for (position, expr) in &self.rules.generated {
            row[*position] = self.inputs.eval_row(expr, row)?;
        }
        check_row(table, row, style)?;
        for (name, condition) in &self.rules.checks {
            if self.inputs.eval_row(condition, row)? == Value::Bool(false) {
                let message = format!("new row for relation \"{}\" violates check constraint \"{name}\"", table.name);
                let error = Error::new(SqlState::CheckViolation, message).detail(failing_row(table, row, style));
                return Err(error.schema(table.schema.0).table(&table.name).constraint(name));
            }
        }
        Ok(())
    }
}
