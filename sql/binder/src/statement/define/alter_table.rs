//! ALTER TABLE and CREATE UNIQUE INDEX: the new definition, and what it asks of the rows that are there.

use std::sync::Arc;

use fulmar_functions::{Context, Expr, Slot, fold};
use fulmar_state::{Column, Measure, Table, UniqueKey, widen};
use fulmar_types::{Error, Result, SqlState, Value};
use sqlparser::ast::Ident;

use super::alter_column::{column_taken, rename_column};
use super::constraint::{key_positions, validate_constraint};
use super::names::{Relation, name_taken, wrong_kind};
use super::{Definer, Rewrite, TableChange, measures, parameters};
use crate::coerce::cast;
use crate::expr::not;
use crate::parse::define::syntax::{Action, ColumnAction, Constraint, Kind, Parameter, Rule};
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
    /// Added columns that have one value in all the old rows.
    constants: Vec<(u32, Expr)>,
}

impl Draft {
    fn of(old: Arc<Table>) -> Self {
        let new = Table::clone(&old);
        Self { old, new, values: Vec::new(), regenerated: Vec::new(), retyped: Vec::new(), constants: Vec::new() }
    }

    fn original(&self, column: &Column) -> Option<(usize, &Column)> {
        self.old.position_of_id(column.id).map(|position| (position, &self.old.columns[position]))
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
    pub fn alter_table(&mut self, parts: &[Ident], if_exists: bool, actions: &[Action]) -> Result<()> {
        let mut draft = match self.existing(parts, if_exists)? {
            Some(Relation::Table(table)) => Draft::of(table),
            Some(_) => return Err(wrong_kind(parts, Kind::Table)),
            None => return Ok(()),
        };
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
        }
    }

    pub fn create_index(&mut self, parts: &[Ident], if_not_exists: bool, key: &Constraint) -> Result<()> {
        let Rule::Key { nulls_distinct, ref columns, .. } = key.rule else {
            return Err(Error::internal("an index is not a key"));
        };
        let mut draft = Draft::of(self.existing_table(parts)?);
        let columns = key_positions(&draft.new, columns, None)?;
        if let Some(name) = key.name.as_ref().filter(|name| self.is_taken(&draft.new, &name.value)) {
            return self.skip_if(if_not_exists, name_taken(&name.value));
        }
        let index = UniqueKey { nulls_distinct, is_constraint: false, ..UniqueKey::unique("", columns) };
        self.add_key(&mut draft.new, key.name.as_ref(), index)?;
        self.finish(draft, &[])
    }

    fn finish(&mut self, mut draft: Draft, given: &[Parameter]) -> Result<()> {
        parameters::settle(&mut draft.new, given)?;
        if draft.old.is_aggregate() && draft.new.is_aggregate() {
            self.adapt_to_facts(&mut draft)?;
        }
        for position in 0..draft.new.columns.len() {
            let Column { id, ty, ref missing, .. } = draft.new.columns[position];
            draft.new.columns[position].missing = if draft.is_computed(id) { Value::Null } else { widen(missing, ty) };
        }
        let new = &draft.new;
        let changes_values = !draft.values.is_empty() || !draft.regenerated.is_empty();
        let rewrites = changes_values || new.needs_rewrite_from(&draft.old);
        let slots: Vec<_> = (0..).zip(&new.columns).map(|(slot, column)| Expr::slot(Slot(slot), column.ty)).collect();
        let mut generated = self.binder.generated_of(new, &slots)?;
        generated.retain(|(position, _)| draft.regenerated.contains(&new.columns[*position].id));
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
        let is_changed = |(_, id): &(String, u32)| draft.retyped.contains(id) || draft.is_computed(*id);
        let mut violations = Vec::new();
        for (name, condition) in self.binder.checks_of(&draft.new, slots)? {
            let Some(check) = draft.new.checks.iter().find(|check| check.name == name && check.validated) else {
                continue;
            };
            let held = draft.old.checks.iter().any(|old| old.validated && old.expr == check.expr);
            if !held || check.expr.columns.iter().any(is_changed) {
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
