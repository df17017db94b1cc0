//! UPDATE and DELETE, and the SET list that MERGE and ON CONFLICT have too.

use fulmar_functions::Expr;
use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{self, Ident};

use super::insert::{generated_always, position_of};
use super::write::{Draft, OldRows, Target, duplicate_alias, refuse_aggregate};
use crate::binder::Binder;
use crate::expr::{Clause, Operand};
use crate::parse::modify_syntax::{Assignment, Selection};
use crate::parse::syntax::{Positioned, is_default, unnested};
use crate::scope::Column;
use crate::{Change, JoinKind, Plan, limits, walk};

impl<'a> Binder<'a> {
    pub(super) fn update(&mut self, target: &Target, set: &'a [Assignment], rows: &'a Selection) -> Result<Draft> {
        refuse_aggregate(&target.table, "UPDATE")?;
        let old = self.selected_rows(target, rows)?;
        let row = self.assignments(&target.table, &old.columns, set)?;
        let plan = walk::attach(old.plan, self.take_steps())?;
        let (plan, columns) = self.new_row(plan, &target.table, row, vec![("row id", old.row_id)]);
        Ok(Draft { change: Change::Update, plan, columns, target_item: 0 })
    }

    pub(super) fn delete(&mut self, target: &Target, rows: &'a Selection) -> Result<Draft> {
        let OldRows { plan, columns, row_id } = self.selected_rows(target, rows)?;
        let (change, columns) = if target.table.is_aggregate() {
            (Change::DeleteKeys, target.table.sort_by.iter().map(|&position| columns[position].clone()).collect())
        } else {
            let column = row_id.as_slot().map(|slot| Column { name: "row id".into(), slot, ty: row_id.ty });
            (Change::Delete, column.into_iter().collect())
        };
        Ok(Draft { change, plan, columns, target_item: 0 })
    }

    /// The other tables are bound first, since they may not refer to the target.
    fn selected_rows(&mut self, target: &Target, rows: &'a Selection) -> Result<OldRows> {
        let others = self.from(&rows.from)?;
        if self.level.scope.items.iter().any(|item| item.name.as_ref() == Some(&target.name)) {
            return Err(duplicate_alias(&target.name));
        }
        let mut old = self.old_rows(target);
        self.level.scope.items.insert(0, target.item(old.columns.clone()));
        if !rows.from.is_empty() {
            old.plan = old.plan.join(JoinKind::Inner, others, Expr::boolean(true));
        }
        old.plan = self.filtered(old.plan, rows.condition.as_deref())?;
        Ok(old)
    }

    pub(super) fn filtered(&mut self, plan: Plan, condition: Option<&'a ast::Expr>) -> Result<Plan> {
        let Some(condition) = condition else { return Ok(plan) };
        let predicate = self.in_clause(Clause::Where, |binder| binder.condition(condition, "WHERE"))?;
        Ok(walk::attach(plan, self.take_steps())?.filter(predicate))
    }

    /// The row that takes the place of `old`. Its generated columns are yet to be computed.
    pub(super) fn assignments(&mut self, table: &Table, old: &[Column], set: &'a [Assignment]) -> Result<Vec<Expr>> {
        let (mut row, mut parts_set) = (vec![None; table.columns.len()], vec![0; table.columns.len()]);
        for assignment in set {
            let values = self.in_clause(Clause::Write("UPDATE"), |binder| binder.assigned_values(assignment))?;
            for ((name, subscripts), value) in assignment.columns.iter().zip(&assignment.subscripts).zip(values) {
                let position = assigned_position(table, name)?;
                let column = &table.columns[position];
                self.need_to_store(fulmar_state::Privilege::Update, table, [position]);
                let value = match value {
                    None if !subscripts.is_empty() => {
                        let error = Error::new(SqlState::FeatureNotSupported, "cannot set an array element to DEFAULT");
                        return Err(error.at(name.position()));
                    }
                    Some(value) => {
                        let value = if subscripts.is_empty() {
                            self.assign(value, column, "expression")?
                        } else {
                            // Each part is set in what the one before it left.
                            let so_far = row[position]
                                .take_if(|_| parts_set[position] > 0)
                                .unwrap_or_else(|| old[position].expr());
                            parts_set[position] += 1;
                            if parts_set[position] > limits::EXPRESSION_DEPTH {
                                return Err(limits::too_complex("It sets too many parts of one column."));
                            }
                            self.note_read(old[position].slot);
                            self.in_clause(Clause::Write("UPDATE"), |binder| {
                                binder.with_part(so_far, &column.name, subscripts, value)
                            })
                            .map_err(|error| error.at(name.position()))?
                        };
                        let message = |name: &str| format!("column \"{name}\" can only be updated to DEFAULT");
                        generated_always(column, message).map_or(Ok(value), Err)?
                    }
                    None => self.default_of(column)?,
                };
                if row[position].replace(value).is_some() {
                    let message = format!("multiple assignments to same column \"{}\"", column.name);
                    return Err(Error::new(SqlState::SyntaxError, message));
                }
            }
        }
        let or_old = |((value, old), column): ((Option<Expr>, &Column), &fulmar_state::Column)| match value {
            Some(value) => Ok(value),
            None if column.generated.is_some() => self.default_of(column),
            None => Ok(old.expr()),
        };
        row.into_iter().zip(old).zip(&table.columns).map(or_old).collect()
    }

    /// `None` stands for DEFAULT.
    fn assigned_values(&mut self, assignment: &'a Assignment) -> Result<Vec<Option<Operand>>> {
        let mut value = |syntax| if is_default(syntax) { Ok(None) } else { self.operand(syntax).map(Some) };
        let values: Vec<_> = match unnested(&assignment.value) {
            only if !assignment.is_row => vec![value(only)?],
            ast::Expr::Tuple(items) => items.iter().map(value).collect::<Result<_>>()?,
            ast::Expr::Subquery(query) => self.single_row(query)?.into_iter().map(Some).collect(),
            other => {
                let message = "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression";
                return Err(Error::new(SqlState::FeatureNotSupported, message).at(other.position()));
            }
        };
        if values.len() != assignment.columns.len() {
            let error = Error::new(SqlState::SyntaxError, "number of columns does not match number of values");
            return Err(error.at(assignment.value.position()));
        }
        Ok(values)
    }
}

fn assigned_position(table: &Table, name: &[Ident]) -> Result<usize> {
    match name {
        [column] => position_of(table, column),
        [column, field, ..] => {
            let hint = "SET target columns cannot be qualified with the relation name.";
            let ty = table.columns[position_of(table, column).map_err(|error| error.hint(hint))?].ty.base();
            let message = format!(
                "cannot assign to field \"{}\" of column \"{}\" because its type {ty} is not a composite type",
                field.value, column.value
            );
            Err(Error::new(SqlState::DatatypeMismatch, message).at(column.position()))
        }
        [] => Err(Error::internal("an assignment names no column")),
    }
}
