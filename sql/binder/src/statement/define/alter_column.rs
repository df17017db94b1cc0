//! The actions of ALTER TABLE on a column that is there.

use fulmar_functions::{CastContext, Expr, ExprKind, Slot};
use fulmar_state::{Column, Holder, Identity, Table, is_widening};
use fulmar_types::{Error, Result, SqlState, Type, quote_identifier};
use sqlparser::ast::{self, Ident};

use super::alter_table::Draft;
use super::cascade::Item;
use super::column::{check_identity_type, check_storable};
use super::resolve::kind_of;
use super::{Definer, parameters, sequence};
use crate::binder::Binder;
use crate::coerce::{can_cast, cast};
use crate::expr::{Clause, Operand};
use crate::parse::define::syntax::{ColumnAction, ObjectKind};
use crate::statement::insert::column_position;
use crate::statement::stored::names_and_types;

/// `column "a" of relation "t"` and then what is wrong with it.
fn fault(state: SqlState, table: &Table, position: usize, problem: &str) -> Error {
    Error::new(state, format!("column \"{}\" of relation \"{}\" {problem}", table.columns[position].name, table.name))
}

fn generated_from(table: &Table, id: u32) -> Option<usize> {
    let reads = |column: &Column| !column.hidden && column.generated.iter().any(|expr| expr.reads_column(table.id, id));
    table.columns.iter().position(reads)
}

pub(super) fn drop_not_null(table: &mut Table, position: usize) -> Result<()> {
    if table.columns[position].identity.is_some() {
        return Err(fault(SqlState::SyntaxError, table, position, "is an identity column"));
    }
    if table.primary_key().is_some_and(|key| key.columns.contains(&position)) {
        let message = format!("column \"{}\" is in a primary key", table.columns[position].name);
        return Err(Error::new(SqlState::InvalidTableDefinition, message));
    }
    // The constraint's comment goes with its OID.
    let column = &mut table.columns[position];
    (column.not_null, column.not_null_name, column.oid) = (false, None, 0);
    Ok(())
}

pub(super) fn column_taken(table: &Table, name: &str) -> Error {
    Error::new(SqlState::DuplicateColumn, format!("column \"{name}\" of relation \"{}\" already exists", table.name))
}

pub(super) fn rename_column(table: &mut Table, from: &str, to: &str) -> Result<()> {
    let missing = || Error::new(SqlState::UndefinedColumn, format!("column \"{from}\" does not exist"));
    let position = table.position(from).ok_or_else(missing)?;
    if table.position(to).is_some() {
        return Err(column_taken(table, to));
    }
    parameters::follow_column(table, from, Some(to));
    table.columns[position].name = to.into();
    Ok(())
}

impl Definer<'_, '_> {
    pub fn alter_column(&mut self, draft: &mut Draft, name: &Ident, action: &ColumnAction) -> Result<()> {
        let table = &mut draft.new;
        let position = column_position(table, name)?;
        let Column { id, not_null, identity, .. } = table.columns[position];
        let (has_default, is_generated) =
            (table.columns[position].default.is_some(), table.columns[position].generated.is_some());
        let (syntax, state) = (SqlState::SyntaxError, SqlState::ObjectNotInPrerequisiteState);
        let fail = |state, problem| Err(fault(state, table, position, problem));
        match (action, identity) {
            (ColumnAction::SetDefault(_) | ColumnAction::DropDefault, Some(_)) => {
                return fail(syntax, "is an identity column");
            }
            (ColumnAction::SetDefault(_) | ColumnAction::DropDefault, _) if is_generated => {
                return fail(syntax, "is a generated column");
            }
            (ColumnAction::SetDefault(expr), _) => self.set_default(table, position, expr)?,
            (ColumnAction::DropDefault, _) => table.columns[position].default = None,
            (ColumnAction::SetNotNull, _) => table.columns[position].not_null = true,
            (ColumnAction::DropNotNull, _) => drop_not_null(table, position)?,
            (ColumnAction::Moot, _) => {}
            (ColumnAction::SetType { ty, collation, using }, _) => {
                let ty = self.column_type(ty)?;
                check_storable(&name.value, ty)?;
                self.check_collation(collation.as_deref(), ty)?;
                self.set_type(draft, position, ty, using.as_ref())?;
            }
            (ColumnAction::SetExpression(expr), _) if is_generated => {
                self.set_generated(table, position, expr)?;
                draft.regenerated.push(id);
            }
            (ColumnAction::SetExpression(_), _) => return fail(state, "is not a generated column"),
            (ColumnAction::DropExpression { .. }, _) if is_generated => table.columns[position].generated = None,
            (ColumnAction::DropExpression { if_exists }, _) => {
                self.skip_if(*if_exists, fault(state, table, position, "is not a generated column"))?;
            }
            (ColumnAction::AddIdentity { .. }, Some(_)) => return fail(state, "is already an identity column"),
            (ColumnAction::AddIdentity { .. }, _) if !not_null => {
                return fail(state, "must be declared NOT NULL before identity can be added");
            }
            (ColumnAction::AddIdentity { .. }, _) if has_default || is_generated => {
                return fail(state, "already has a default value");
            }
            (ColumnAction::AddIdentity { always, options }, _) => {
                self.add_identity(table, position, *always, options)?
            }
            (ColumnAction::SetIdentity { always, options }, Some(identity)) => {
                let mut sequence = self.sequence(identity.sequence)?;
                self.set_identity_options(&mut sequence, options, false)?;
                self.changes.put_sequence(sequence);
                table.columns[position].identity =
                    Some(Identity { always: always.unwrap_or(identity.always), ..identity });
            }
            (ColumnAction::SetIdentity { .. }, None) => return fail(state, "is not an identity column"),
            (ColumnAction::DropIdentity { .. }, Some(identity)) => {
                table.columns[position].identity = None;
                self.remove(&[Item::Whole(identity.sequence.0)], Some(table), false)?;
            }
            (ColumnAction::DropIdentity { if_exists }, None) => {
                self.skip_if(*if_exists, fault(state, table, position, "is not an identity column"))?;
            }
        }
        Ok(())
    }

    fn set_type(&mut self, draft: &mut Draft, position: usize, ty: Type, using: Option<&ast::Expr>) -> Result<()> {
        let column = draft.new.columns[position].clone();
        let name = &column.name;
        let refuse = |message: String| Error::new(SqlState::FeatureNotSupported, message);
        if draft.retyped.contains(&column.id) {
            return Err(refuse(format!("cannot alter type of column \"{name}\" twice")));
        }
        if let Some(user) = generated_from(&draft.new, column.id) {
            let detail = format!("Column \"{name}\" is used by generated column \"{}\".", draft.new.columns[user].name);
            return Err(refuse("cannot alter type of a column used by a generated column".into()).detail(detail));
        }
        self.check_no_query_reads(&draft.new, &column)?;
        if column.generated.is_some() && using.is_some() {
            let message = "cannot specify USING when altering type of generated column";
            return Err(Error::new(SqlState::InvalidColumnDefinition, message));
        }
        // Types change before any column is added.
        let source = draft.old.position_of_id(column.id).ok_or_else(|| Error::internal("a new column changed type"))?;
        let old_value = Expr::slot(Slot(source as u32), column.ty);
        let value = self.converted(&draft.old, name, &old_value, ty, using)?;
        if column.default.is_some() || column.generated.is_some() {
            self.check_filler_converts(&column, ty)?;
        }
        if let Some(identity) = column.identity {
            check_identity_type(ty)?;
            let mut sequence = self.sequence(identity.sequence)?;
            sequence::set_type(&mut sequence, ty);
            sequence::check(&sequence)?;
            self.changes.put_sequence(sequence);
        }
        draft.new.columns[position].ty = ty;
        draft.retyped.push(column.id);
        let is_plain =
            value == old_value || matches!(&value.kind, ExprKind::Cast { input, .. } if **input == old_value);
        let widens = is_plain && is_widening(column.ty, ty);
        match column.generated {
            _ if widens => {}
            Some(_) => draft.regenerated.push(column.id),
            None => draft.values.push((column.id, value)),
        }
        Ok(())
    }

    fn check_no_query_reads(&self, table: &Table, column: &Column) -> Result<()> {
        let mut needs = self.catalog.dependents(table.id.0).filter(|need| need.on.column == Some(column.id));
        let is_query = |holder| matches!(holder, Holder::Query | Holder::Whole);
        let Some(need) = needs.find(|need| is_query(need.holder) && !self.changes.drops(need.oid)) else {
            return Ok(());
        };
        let kind = kind_of(self.catalog, need.oid);
        let (users, rule) = match kind {
            ObjectKind::Function => ("a function or procedure", ""),
            _ => ("a view or rule", "rule _RETURN on "),
        };
        let detail = format!("{rule}{} depends on column \"{}\"", self.describe(kind, need.oid), column.name);
        let message = format!("cannot alter type of a column used by {users}");
        Err(Error::new(SqlState::FeatureNotSupported, message).detail(detail))
    }

    /// A column's new value, from the table's old columns.
    fn converted(
        &mut self,
        old: &Table,
        name: &str,
        value: &Expr,
        ty: Type,
        using: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let mismatch = |what: String, hint: String| {
            Error::new(SqlState::DatatypeMismatch, format!("{what} cannot be cast automatically to type {}", ty.base()))
                .hint(hint)
        };
        let Some(using) = using else {
            if !can_cast(value.ty, ty, CastContext::Assignment) {
                let hint = format!("You might need to specify \"USING {}::{ty}\".", quote_identifier(name));
                return Err(mismatch(format!("column \"{name}\""), hint));
            }
            return Ok(cast(value.clone(), ty, false));
        };
        let finish = |binder: &mut Binder<'_>, operand: Operand| {
            if !can_cast(operand.expr.ty, ty, CastContext::Assignment) {
                let what = format!("result of USING clause for column \"{name}\"");
                return Err(mismatch(what, "You might need to add an explicit cast.".into()));
            }
            binder.coerce(operand, ty)
        };
        let (table, columns) = (Some(old.name.as_str()), names_and_types(old));
        self.binder.apart(self.binder.settings.viewpoint, Clause::Transform, table, columns, using, finish)
    }

    /// The text of a default or generation expression is read afresh for the new type, which is sound only if its
    /// old value could be assigned.
    fn check_filler_converts(&mut self, column: &Column, ty: Type) -> Result<()> {
        let converted = Column { ty, ..column.clone() };
        if can_cast(column.ty, ty, CastContext::Assignment) && self.binder.default_of(&converted).is_ok() {
            return Ok(());
        }
        let what = if column.generated.is_some() { "generation expression" } else { "default" };
        let message =
            format!("{what} for column \"{}\" cannot be cast automatically to type {}", column.name, ty.base());
        Err(Error::new(SqlState::DatatypeMismatch, message))
    }

    pub fn drop_column(&mut self, table: &mut Table, name: &Ident, if_exists: bool, cascade: bool) -> Result<()> {
        match column_position(table, name) {
            Err(error) => self.skip_if(if_exists, error),
            Ok(position) => self.remove(&[Item::Column(table.id.0, table.columns[position].id)], Some(table), cascade),
        }
    }
}
