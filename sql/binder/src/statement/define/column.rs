//! A new column, of a new table or an old one.

use fulmar_state::{Column, Identity, Table, Template};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use super::Definer;
use super::constraint::check_name_is_free;
use crate::limits;
use crate::parse::define::syntax::{ColumnSyntax, ExprSyntax, Filler, SequenceOptions};
use crate::parse::syntax::{Positioned, TypeName};
use crate::statement::insert::column_position;
use crate::statement::stored::Purpose;

/// Numbers the column and gives its position.
pub(super) fn push_column(table: &mut Table, column: Column) -> Result<usize> {
    check_storable(&column.name, column.ty)?;
    if !column.hidden && table.position(&column.name).is_some() {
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

pub(super) fn check_storable(column: &str, ty: Type) -> Result<()> {
    if ty.element().unwrap_or(ty).is_pseudo() {
        return Err(Error::new(SqlState::InvalidTableDefinition, format!("column \"{column}\" has pseudo-type {ty}")));
    }
    Ok(())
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
        let ty = serial.map_or_else(|| self.column_type(&syntax.ty), Ok)?;
        self.check_collation(syntax.collation.as_deref(), ty)?;
        let not_null_name = syntax.not_null_name.as_ref().map(|name| name.value.clone());
        not_null_name.iter().try_for_each(|name| check_name_is_free(table, name))?;
        let column = Column {
            not_null: is_counted || syntax.not_null == Some(true),
            not_null_name,
            // Marked already, so that no other generated column may read it.
            generated: matches!(syntax.filler, Some(Filler::Generated(_))).then(Template::default),
            ..Column::new(&syntax.name.value, ty)
        };
        push_column(table, column).map(drop)
    }

    pub fn column_type(&mut self, name: &TypeName) -> Result<Type> {
        let ty = self.binder.named_type(name)?;
        self.binder.require_type(ty).map(|()| ty)
    }

    /// All the collations that there are sort alike, so a column keeps none.
    pub fn check_collation(&self, parts: Option<&[Ident]>, ty: Type) -> Result<()> {
        parts.map_or(Ok(()), |parts| self.binder.check_collation(parts, ty))
    }

    pub fn add_filler(&mut self, table: &mut Table, syntax: &ColumnSyntax) -> Result<()> {
        let position = column_position(table, &syntax.name)?;
        match &syntax.filler {
            Some(Filler::Default(expr)) => self.set_default(table, position, expr),
            Some(Filler::Generated(expr)) => self.set_generated(table, position, expr),
            Some(Filler::Identity { always, options }) => self.add_identity(table, position, *always, options),
            None if serial_type(&syntax.ty).is_some() => {
                let sequence = self.owned_sequence(table, position, None)?;
                table.columns[position].default = Some(Template::next_value(sequence.id));
                self.changes.put_sequence(sequence);
                Ok(())
            }
            None => Ok(()),
        }
    }

    pub fn set_default(&mut self, table: &mut Table, position: usize, syntax: &ExprSyntax) -> Result<()> {
        let stored = self.binder.declared_expr(table, syntax, Purpose::Default(&table.columns[position]))?;
        table.columns[position].default = Some(stored).filter(|stored| !stored.is_null());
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
