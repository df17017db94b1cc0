//! ALTER TABLE: the new definition, and what it asks of the rows that are there.

use std::sync::Arc;

use fulmar_functions::{Context, Expr, Slot, fold};
use fulmar_state::{Column, Measure, Table, TableId, widen};
use fulmar_types::{Error, Result, SqlState, Value};

use super::alter_column::{column_taken, rename_column};
use super::constraint::{name_not_nulls, validate_constraint};
use super::index::{declared_index, set_parameters};
use super::resolve::{Found, wrong_kind};
use super::{Definer, Rewrite, TableChange, measures, parameters};
use crate::coerce::cast;
use crate::expr::not;
use crate::parse::define::syntax::{Action, ColumnAction, Constraint, NamedObject, ObjectKind, Parameter};
use crate::statement::stored::is_immutable;

/// A table while a statement alters it. Columns are named by id, since their positions move.
pub(super) struct Draft {
    pub old: Arc<Table>,
    pub new: Table,
    /// Columns that must be computed for each row, from the old columns.
    pub values: Vec<(u32, Expr)>,
    /// Columns that must be generated for each row.
    pub regenerated: Vec<u32>,
    pub retyped: Vec<u32>,
    /// Whether the files are to be written again even if they serve.
    pub rebuilds: bool,
    /// Added columns that have one value in all the old rows.
    constants: Vec<(u32, Expr)>,
}

impl Draft {
    pub fn of(old: Arc<Table>) -> Self {
        let new = Table::clone(&old);
        Self {
            old,
            new,
            values: Vec::new(),
            regenerated: Vec::new(),
            retyped: Vec::new(),
            rebuilds: false,
            constants: Vec::new(),
        }
    }

    fn original(&self, column: &Column) -> Option<(usize, &Column)> {
        self.old.position_of_id(column.id).map(|position| (position, &self.old.columns[position]))
    }

    /// The ids of those that get another type or other values.
    pub fn changed_columns(&self) -> impl Iterator<Item = u32> {
        let computed = self.values.iter().map(|(id, _)| id).chain(&self.regenerated);
        computed.chain(&self.retyped).copied().filter(|&id| self.old.position_of_id(id).is_some())
    }

    fn is_computed(&self, id: u32) -> bool {
        self.regenerated.contains(&id) || self.values.iter().any(|(of, _)| *of == id)
    }

    /// A column's value in the old rows, before any is generated.
    fn value_of(&self, column: &Column) -> Expr {
        let given = self.values.iter().chain(&self.constants).find(|(id, _)| *id == column.id);
        match (given, self.original(column).filter(|_| !self.regenerated.contains(&column.id))) {
            (Some((_, value)), _) => value.clone(),
            (None, Some((position, old))) => cast(Expr::slot(Slot(position as u32), old.ty), column.ty, false),
            (None, None) => Expr::literal(Value::Null, column.ty),
        }
    }
}

/// A row of the table, in which a slot's number is its column's position.
pub(super) fn slots_of(table: &Table) -> Vec<Expr> {
    (0..).zip(&table.columns).map(|(slot, column)| Expr::slot(Slot(slot), column.ty)).collect()
}

/// Whether a materialized view takes the action.
fn suits_materialized_view(action: &Action) -> bool {
    match action {
        Action::AlterColumn(_, action) => matches!(**action, ColumnAction::Moot),
        _ => matches!(action, Action::RenameColumn(..) | Action::Set(_) | Action::Reset(_) | Action::Moot(_)),
    }
}

/// PostgreSQL carries out the actions in this order, whatever order they come in.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Drop,
    Retype,
    AddColumn,
    Require,
    Constrain,
    Rest,
}

fn pass_of(action: &Action) -> Pass {
    match action {
        Action::DropColumn { .. } | Action::DropConstraint { .. } => Pass::Drop,
        Action::AddColumn { .. } => Pass::AddColumn,
        Action::AddConstraint(_) => Pass::Constrain,
        Action::AlterColumn(_, action) => match **action {
            ColumnAction::DropDefault | ColumnAction::DropNotNull => Pass::Drop,
            ColumnAction::DropExpression { .. } | ColumnAction::DropIdentity { .. } => Pass::Drop,
            ColumnAction::SetType { .. } => Pass::Retype,
            ColumnAction::SetExpression(_) | ColumnAction::SetNotNull => Pass::Require,
            _ => Pass::Rest,
        },
        _ => Pass::Rest,
    }
}

impl Definer<'_, '_> {
    pub fn alter_table(&mut self, object: &NamedObject, if_exists: bool, actions: &[Action]) -> Result<()> {
        let Some(Found { kind, oid, .. }) = self.resolve_altered(object, if_exists)? else { return Ok(()) };
        match kind {
            _ if object.kind == ObjectKind::Index && kind != object.kind => Err(wrong_kind(&object.name, object.kind)),
            ObjectKind::Table => self.alter_columns(oid, actions),
            ObjectKind::MaterializedView if actions.iter().all(suits_materialized_view) => {
                self.alter_columns(oid, actions)
            }
            ObjectKind::View => self.alter_view(TableId(oid), actions),
            ObjectKind::Index => actions.iter().try_for_each(|action| self.alter_index(oid, action)),
            _ => Err(self.unfit_action(kind, oid)),
        }
    }

    fn unfit_action(&self, kind: ObjectKind, oid: u32) -> Error {
        let message = format!("this ALTER action cannot be performed on {}", self.describe(kind, oid));
        let detail = format!("This operation is not supported for {}.", kind.plural());
        Error::new(SqlState::WrongObjectType, message).detail(detail)
    }

    fn alter_index(&mut self, oid: u32, action: &Action) -> Result<()> {
        let table = self.table_with(oid)?;
        match action {
            Action::Set(given) => set_parameters(declared_index(self.changes.table_mut(table), oid)?, given),
            Action::Reset(names) => declared_index(self.changes.table_mut(table), oid)
                .map(|index| index.parameters.retain(|(name, _)| names.iter().all(|reset| reset.value != *name))),
            Action::Moot(None) => Ok(()),
            _ => Err(self.unfit_action(ObjectKind::Index, oid)),
        }
    }

    fn alter_columns(&mut self, oid: u32, actions: &[Action]) -> Result<()> {
        let mut draft = Draft::of(self.table_with(oid)?.clone());
        let (mut constraints, mut given) = (Vec::new(), Vec::new());
        for pass in [Pass::Drop, Pass::Retype, Pass::AddColumn, Pass::Require, Pass::Constrain, Pass::Rest] {
            for action in actions.iter().filter(|action| pass_of(action) == pass) {
                self.act(&mut draft, action, &mut constraints, &mut given)?;
            }
            if pass == Pass::Constrain {
                self.add_constraints(&mut draft.new, std::mem::take(&mut constraints))?;
            }
        }
        self.finish(draft, &given)
    }

    /// Leaves constraints in `constraints`, and notes in `given` the parameters that it sets.
    fn act<'s>(
        &mut self,
        draft: &mut Draft,
        action: &'s Action,
        constraints: &mut Vec<&'s Constraint>,
        given: &mut Vec<Parameter>,
    ) -> Result<()> {
        let table = &mut draft.new;
        match action {
            Action::AddColumn { column, if_not_exists } if table.position(&column.name.value).is_some() => {
                self.skip_if(*if_not_exists, column_taken(table, &column.name.value))
            }
            Action::AddColumn { column, .. } => {
                self.add_column(table, column)?;
                self.add_filler(table, column)?;
                constraints.extend(&column.constraints);
                // Taken now, since a later SET DEFAULT is not for the old rows.
                let column = &table.columns[table.columns.len() - 1];
                match self.binder.default_of(column)? {
                    _ if column.generated.is_some() => draft.regenerated.push(column.id),
                    value if value.is_volatile() => draft.values.push((column.id, value)),
                    value => draft.constants.push((column.id, value)),
                }
                Ok(())
            }
            Action::DropColumn { name, if_exists, cascade } => self.drop_column(table, name, *if_exists, *cascade),
            Action::AlterColumn(name, action) => self.alter_column(draft, name, action),
            Action::RenameColumn(from, to) => rename_column(table, &from.value, &to.value),
            Action::AddConstraint(constraint) => {
                constraints.push(constraint);
                Ok(())
            }
            Action::DropConstraint { name, if_exists, cascade } => {
                self.drop_constraint(table, &name.value, *if_exists, *cascade)
            }
            Action::RenameConstraint(from, to) => self.rename_constraint(table, &from.value, &to.value),
            Action::ValidateConstraint(name) => validate_constraint(table, &name.value),
            Action::Set(list) => parameters::set(table, list).map(|()| given.extend(list.iter().cloned())),
            Action::Reset(names) => parameters::reset(table, names),
            Action::SetLogged(_) if self.binder.is_temporary(table.schema) => {
                let message =
                    format!("cannot change logged status of table \"{}\" because it is temporary", table.name);
                Err(Error::new(SqlState::InvalidTableDefinition, message))
            }
            Action::SetLogged(logged) => {
                table.unlogged = !logged;
                Ok(())
            }
            Action::Moot(Some(name)) if table.all_indexes().all(|index| index.name != name.value) => {
                let message = format!("index \"{}\" for table \"{}\" does not exist", name.value, table.name);
                Err(Error::new(SqlState::UndefinedObject, message))
            }
            Action::Moot(_) => Ok(()),
        }
    }

    /// The loss of a column may call for a rewrite.
    pub fn finish_reduced(&mut self) -> Result<()> {
        for id in std::mem::take(&mut self.reduced) {
            let change = self.changes.altered.extract_if(.., |change| change.old.id == id).next();
            if let Some(TableChange { old, new, .. }) = change.filter(|_| !self.changes.drops(id.0)) {
                self.finish(Draft { new, ..Draft::of(old) }, &[])?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, mut draft: Draft, given: &[Parameter]) -> Result<()> {
        self.follow_changed_columns(&mut draft)?;
        parameters::settle(&mut draft.new, given)?;
        name_not_nulls(&mut draft.new);
        if draft.old.is_aggregate() && draft.new.is_aggregate() {
            self.adapt_to_facts(&mut draft)?;
        }
        for position in 0..draft.new.columns.len() {
            let Column { id, ty, ref missing, .. } = draft.new.columns[position];
            draft.new.columns[position].missing = if draft.is_computed(id) { Value::Null } else { widen(missing, ty) };
        }
        let new = &draft.new;
        let changes_values = !draft.values.is_empty() || !draft.regenerated.is_empty();
        let was_indexed = draft.old.indexed_ids();
        let builds_index = draft.rebuilds || new.indexed_ids().iter().any(|id| !was_indexed.contains(id));
        let rewrites = changes_values || builds_index || new.needs_rewrite_from(&draft.old);
        let slots = slots_of(new);
        let mut generated = self.binder.generated_of(new, &slots)?;
        generated.retain(|(position, _)| draft.regenerated.contains(&new.columns[*position].id));
        for (position, value) in generated.iter_mut().filter(|(position, _)| new.columns[*position].hidden) {
            *value = self.binder.index_value(new, *position, &slots)?;
        }
        let row = || new.columns.iter().map(|column| draft.value_of(column)).collect();
        let rewrite = rewrites.then(|| Rewrite { row: row(), generated, changes_values });

        // A rewrite looks for nulls itself.
        let mut violations = if rewrites { Vec::new() } else { null_violations(&draft, &slots) };
        violations.extend(self.check_violations(&draft, &slots)?);
        let Draft { old, new, constants, .. } = draft;
        let missing = constants.into_iter().filter_map(|(id, value)| Some((new.position_of_id(id)?, value))).collect();
        if rewrites || new != *old {
            self.changes.altered.push(TableChange { old, new, missing, rewrite, violations });
        }
        Ok(())
    }

    /// For the checks that are not yet known to hold.
    fn check_violations(&mut self, draft: &Draft, slots: &[Expr]) -> Result<Vec<(Expr, Error)>> {
        let mut violations = Vec::new();
        for (name, condition) in self.binder.checks_of(&draft.new, slots)? {
            let Some(check) = draft.new.checks.iter().find(|check| check.name == name && check.validated) else {
                continue;
            };
            let held = draft.old.checks.iter().any(|old| old.validated && old.expr == check.expr);
            if !held || draft.changed_columns().any(|id| check.expr.reads_column(draft.new.id, id)) {
                let table = &draft.new.name;
                let message = format!("check constraint \"{name}\" of relation \"{table}\" is violated by some row");
                let error = Error::new(SqlState::CheckViolation, message).table(table).constraint(name);
                violations.push((not(condition), error));
            }
        }
        Ok(violations)
    }

    /// For an aggregate table that stays one.
    fn adapt_to_facts(&mut self, draft: &mut Draft) -> Result<()> {
        let (old, table) = (&draft.old, &draft.new.name);
        for column in draft.new.columns.iter().filter(|column| column.measure.is_none()) {
            let name = &column.name;
            if draft.original(column).is_none_or(|(_, old)| old.measure.is_some()) {
                let message = format!("column \"{name}\" joins the key of aggregate table \"{table}\"");
                let hint = "To make it a measure, name it in SET (aggregate = '...') in the same statement.";
                self.changes.notices.push(Error::new(SqlState::SuccessfulCompletion, message).hint(hint));
            } else if draft.value_of(column).slots().iter().any(|slot| old.columns[slot.0 as usize].measure.is_some()) {
                let what = format!("cannot compute column \"{name}\" of aggregate table \"{table}\" from a measure");
                return Err(measures::refusal(what, "It is in the key, which all the facts of a row must share."));
            }
        }
        // A key with a value may still have facts that are null, until they are merged.
        for column in draft.new.columns.iter().filter(|column| column.measure.is_some() && column.not_null) {
            if draft.original(column).is_some_and(|(_, old)| !old.not_null) && !draft.is_computed(column.id) {
                draft.values.push((column.id, draft.value_of(column)));
            }
        }
        // Were such a default left in `missing`, each fact that has yet to be merged would count it again.
        let accumulates = |id| {
            let measure = draft.new.position_of_id(id).and_then(|position| draft.new.columns[position].measure);
            matches!(measure, Some(Measure::Sum | Measure::SketchUnion))
        };
        draft.values.extend(draft.constants.extract_if(.., |(id, value)| accumulates(*id) && !adds_nothing(value)));
        Ok(())
    }
}

fn null_violations(draft: &Draft, slots: &[Expr]) -> Vec<(Expr, Error)> {
    let is_new_rule = |column: &Column| column.not_null && draft.original(column).is_none_or(|(_, old)| !old.not_null);
    let violation = |(column, slot): (&Column, &Expr)| {
        let (name, table) = (&column.name, &draft.new.name);
        let message = format!("column \"{name}\" of relation \"{table}\" contains null values");
        (Expr::null_test(slot.clone()), Error::new(SqlState::NotNullViolation, message).table(table).column(name))
    };
    draft.new.columns.iter().zip(slots).filter(|(column, _)| is_new_rule(column)).map(violation).collect()
}

fn adds_nothing(value: &Expr) -> bool {
    let folded = is_immutable(value).then(|| fold(value.clone(), &[], &Context::default()));
    matches!(folded, Some(Ok(constant)) if constant.as_literal().is_some_and(|n| n.is_null() || *n == Value::Int(0)))
}
