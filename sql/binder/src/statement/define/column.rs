//! A new column, of a new table or an old one.

use fulmar_state::{Column, Identity, StoredExpr, Table};
use fulmar_types::{Error, Result, SqlState, Type, quote_identifier};

use super::Definer;
use crate::limits;
use crate::parse::define::syntax::{ColumnSyntax, ExprSyntax, Filler, SequenceOptions};
use crate::parse::syntax::{Positioned, TypeName};
use crate::statement::insert::column_position;
use crate::statement::stored::Purpose;

/// Numbers the column and gives its position.
pub(super) fn push_column(table: &mut Table, column: Column) -> Result<usize> {
    if table.position(&column.name).is_some() {
        let message = format!("column \"{}\" specified more than once", column.name);
        return Err(Error::new(SqlState::DuplicateColumn, message));
    }
    // Dropped columns count, as their numbers are never reused.
    if table.next_column_id as usize > limits::TABLE_COLUMNS {
        let message = format!("tables can have at most {} columns", limits::TABLE_COLUMNS);
        return Err(Error::new(SqlState::TooManyColumns, message));
    }
    table.columns.push(Column { id: table.next_column_id, ..column });
    table.next_column_id += 1;
    Ok(table.columns.len() - 1)
}

fn serial_type(ty: &TypeName) -> Option<Type> {
    let ([name], []) = (&ty.name[..], &ty.modifiers[..]) else { return None };
    match name.value.as_str() {
        "smallserial" | "serial2" => Some(Type::Int2),
        "serial" | "serial4" => Some(Type::Int4),
        "bigserial" | "serial8" => Some(Type::Int8),
        _ => None,
    }
}

impl Definer<'_, '_> {
    /// Adds all but its filler and constraints, which may name columns that come later.
    pub fn add_column(&mut self, table: &mut Table, syntax: &ColumnSyntax) -> Result<()> {
        let serial = serial_type(&syntax.ty);
        let is_counted = serial.is_some() || matches!(syntax.filler, Some(Filler::Identity { .. }));
        let conflict = match &syntax.filler {
            Some(Filler::Default(_)) if serial.is_some() => Some("multiple default values specified"),
            Some(Filler::Identity { .. }) if serial.is_some() => Some("both default and identity specified"),
            Some(_) if serial.is_some() => Some("both default and generation expression specified"),
            _ if is_counted && syntax.not_null == Some(false) => Some("conflicting NULL/NOT NULL declarations"),
            _ => None,
        };
        if let Some(conflict) = conflict {
            let message = format!("{conflict} for column \"{}\" of table \"{}\"", syntax.name.value, table.name);
            return Err(Error::new(SqlState::SyntaxError, message).at(syntax.name.position()));
        }
        let column = Column {
            not_null: is_counted || syntax.not_null == Some(true),
            // Marked already, so that no other generated column may read it.
            generated: matches!(syntax.filler, Some(Filler::Generated(_))).then(StoredExpr::default),
            ..Column::new(&syntax.name.value, serial.map_or_else(|| self.binder.named_type(&syntax.ty), Ok)?)
        };
        push_column(table, column).map(drop)
    }

    pub fn add_filler(&mut self, table: &mut Table, syntax: &ColumnSyntax) -> Result<()> {
        let position = column_position(table, &syntax.name)?;
        match &syntax.filler {
            Some(Filler::Default(expr)) => self.set_default(table, position, expr),
            Some(Filler::Generated(expr)) => self.set_generated(table, position, expr),
            Some(Filler::Identity { always, options }) => self.add_identity(table, position, *always, options),
            None if serial_type(&syntax.ty).is_some() => {
                let sequence = self.owned_sequence(table, position, None)?;
                let name = quote_identifier(&sequence.name);
                let text = format!("nextval('{}'::regclass)", name.replace('\'', "''"));
                let sequences = vec![(name, sequence.id)];
                table.columns[position].default = Some(StoredExpr { text, columns: Vec::new(), sequences });
                self.changes.put_sequence(sequence);
                Ok(())
            }
            None => Ok(()),
        }
    }

    pub fn set_default(&mut self, table: &mut Table, position: usize, syntax: &ExprSyntax) -> Result<()> {
        let stored = self.binder.declared_expr(table, syntax, Purpose::Default(&table.columns[position]))?;
        table.columns[position].default = Some(stored).filter(|stored| !stored.text.eq_ignore_ascii_case("null"));
        Ok(())
    }

    pub fn set_generated(&mut self, table: &mut Table, position: usize, syntax: &ExprSyntax) -> Result<()> {
        let stored = self.binder.declared_expr(table, syntax, Purpose::Generated(&table.columns[position]))?;
        table.columns[position].generated = Some(stored);
        Ok(())
    }

    pub fn add_identity(
        &mut self,
        table: &mut Table,
        position: usize,
        always: bool,
        options: &SequenceOptions,
    ) -> Result<()> {
        check_identity_type(table.columns[position].ty)?;
        let mut sequence = self.owned_sequence(table, position, options.name.as_deref())?;
        self.set_identity_options(&mut sequence, options, true)?;
        table.columns[position].identity = Some(Identity { sequence: sequence.id, always });
        self.changes.put_sequence(sequence);
        Ok(())
    }
}

pub(super) fn check_identity_type(ty: Type) -> Result<()> {
    if ty.is_integer() {
        return Ok(());
    }
    Err(Error::new(SqlState::InvalidParameterValue, "identity column type must be smallint, integer, or bigint"))
}
