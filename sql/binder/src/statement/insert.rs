//! INSERT, and the assignment casts that fill a table's columns.

use fulmar_functions::{CastContext, Expr, Slot};
use fulmar_state::{Column, Privilege, Table};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{self, Ident};

use super::write::{Draft, Target};
use crate::binder::Binder;
use crate::coerce::can_cast;
use crate::expr::{Clause, Operand};
use crate::parse::modify_syntax::{Columns, ConflictSyntax, Overriding};
use crate::parse::syntax::{Positioned, is_default};
use crate::query::{as_plain_values, width_of};
use crate::{Change, Plan, Query, limits, scope};

/// DDL, as in PostgreSQL, does not say where in the statement the name is.
pub(super) fn column_position(table: &Table, name: &Ident) -> Result<usize> {
    table.position(&name.value).ok_or_else(|| {
        let message = format!("column \"{}\" of relation \"{}\" does not exist", name.value, table.name);
        Error::new(SqlState::UndefinedColumn, message)
    })
}

pub(super) fn position_of(table: &Table, name: &Ident) -> Result<usize> {
    column_position(table, name).map_err(|error| error.at(name.position()))
}

/// The positions of the named columns, or with no names of all that are not hidden.
pub(super) fn positions(table: &Table, names: &[Ident]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..table.columns.len()).filter(|&position| !table.columns[position].hidden).collect());
    }
    let mut positions = Vec::new();
    for name in names {
        let position = position_of(table, name)?;
        if positions.contains(&position) {
            return Err(duplicate_column(&name.value).at(name.position()));
        }
        positions.push(position);
    }
    Ok(positions)
}

pub(super) fn duplicate_column(name: &str) -> Error {
    Error::new(SqlState::DuplicateColumn, format!("column \"{name}\" specified more than once"))
}

/// The error for giving the column a value, if it takes none.
pub(super) fn generated_always(column: &Column, message: impl FnOnce(&str) -> String) -> Option<Error> {
    let kind = match &column.identity {
        Some(identity) if identity.always => "an identity column defined as GENERATED ALWAYS",
        _ if column.generated.is_some() => "a generated column",
        _ => return None,
    };
    let error = Error::new(SqlState::GeneratedAlways, message(&column.name));
    Some(error.detail(format!("Column \"{}\" is {kind}.", column.name)))
}

/// For each column of the table, which of a source's `width` values fills it.
fn sources(table: &Table, names: &[Ident], width: usize, at: usize) -> Result<Vec<Option<usize>>> {
    let positions = positions(table, names)?;
    if width > positions.len() {
        return Err(Error::new(SqlState::SyntaxError, "INSERT has more expressions than target columns").at(at));
    }
    if let Some(unfilled) = names.get(width) {
        let error = Error::new(SqlState::SyntaxError, "INSERT has more target columns than expressions");
        return Err(error.at(unfilled.position()));
    }
    let mut sources = vec![None; table.columns.len()];
    positions.iter().take(width).enumerate().for_each(|(source, &position)| sources[position] = Some(source));
    Ok(sources)
}

impl<'a> Binder<'a> {
    fn sources(&mut self, table: &Table, names: &[Ident], width: usize, at: usize) -> Result<Vec<Option<usize>>> {
        let sources = sources(table, names, width, at)?;
        self.need_to_store(
            Privilege::Insert,
            table,
            (0..sources.len()).filter(|&position| sources[position].is_some()),
        );
        Ok(sources)
    }

    pub(super) fn insert(
        &mut self,
        target: &Target,
        into: &Columns,
        source: Option<&'a ast::Query>,
        on_conflict: Option<&'a ConflictSyntax>,
    ) -> Result<Draft> {
        let table = &target.table;
        self.need_to_store(Privilege::Insert, table, []);
        let (plan, row) = match source.map(|query| (query, as_plain_values(query))) {
            None => self.inserted_rows(table, into, &vec![None; table.columns.len()], &[&[]])?,
            Some((query, Some(values))) => {
                let sources = self.sources(table, &into.names, width_of(values)?, query.position())?;
                let rows: Vec<_> = values.rows.iter().map(|row| &row.content[..]).collect();
                self.inserted_rows(table, into, &sources, &rows)?
            }
            Some((query, None)) => self.inserted_query(table, into, query)?,
        };
        let (plan, columns) = self.new_row(plan, table, row, Vec::new());
        let existing = self.row_columns(table, None);
        self.level.scope.items.push(target.item(existing));
        let change = match on_conflict {
            Some(syntax) => Change::Upsert(Box::new(self.on_conflict(target, syntax)?)),
            None => Change::Insert,
        };
        Ok(Draft { change, plan, columns, target_item: 0 })
    }

    /// Each value is cast straight to its column's type, so the rows need no common one.
    fn inserted_rows(
        &mut self,
        table: &Table,
        into: &Columns,
        sources: &[Option<usize>],
        syntax: &[&'a [ast::Expr]],
    ) -> Result<(Plan, Vec<Expr>)> {
        let plain: Vec<_> = self.source.plain_rows.iter().flat_map(|rows| rows.cells.chunks(rows.width)).collect();
        let count = syntax.len() + plain.len();
        self.level.clause = if count == 1 { Clause::InsertedRow } else { Clause::Values };
        let inlines = sources.iter().filter(|source| source.is_none()).count() * count <= limits::INLINE_DEFAULTS;
        let listed: Vec<_> =
            table.columns.iter().zip(sources).filter(|(_, source)| inlines || source.is_some()).collect();
        let mut defaults = vec![None; listed.len()];
        let mut rows = Vec::with_capacity(count);
        for number in 0..count {
            let mut row = Vec::with_capacity(listed.len());
            for (&(column, source), default) in listed.iter().zip(&mut defaults) {
                let value = match (*source, syntax.get(number)) {
                    (None, _) => None,
                    (Some(source), Some(given)) => self.listed_value(Some(&given[source]), column, into)?,
                    (Some(source), None) => self.plain_value(&plain[number - syntax.len()][source], column, into)?,
                };
                row.push(match (value, &default) {
                    (Some(value), _) => value,
                    (None, Some(default)) => Expr::clone(default),
                    (None, None) => default.insert(self.default_of(column)?).clone(),
                });
            }
            rows.push((row, self.take_steps()));
        }
        let outputs: Vec<_> = listed.iter().map(|(column, _)| as_output(column, self.new_slot(&column.name))).collect();
        let plan = self.rows_plan(&outputs, rows)?;
        let mut outputs = outputs.iter().peekable();
        let exprs = table.columns.iter().map(|column| match outputs.next_if(|output| output.name == column.name) {
            Some(output) => Ok(output.expr()),
            None => self.default_of(column),
        });
        Ok((plan, exprs.collect::<Result<_>>()?))
    }

    /// The row of a WHEN NOT MATCHED clause.
    pub(super) fn inserted_row(&mut self, table: &Table, into: &Columns, given: &'a [ast::Expr]) -> Result<Vec<Expr>> {
        let sources = self.sources(table, &into.names, given.len(), given.last().map_or(0, Positioned::position))?;
        self.in_clause(Clause::Values, |binder| {
            let row = table.columns.iter().zip(sources).map(|(column, source)| {
                let value = binder.listed_value(source.map(|source| &given[source]), column, into)?;
                value.map_or_else(|| binder.default_of(column), Ok)
            });
            row.collect()
        })
    }

    fn inserted_query(&mut self, table: &Table, into: &Columns, query: &'a ast::Query) -> Result<(Plan, Vec<Expr>)> {
        let relation = self.query(query)?;
        let sources = self.sources(table, &into.names, relation.values.len(), query.position())?;
        let exprs = table.columns.iter().zip(sources).map(|(column, source)| {
            let value = source.map(|source| self.inserted_value(relation.values[source].clone(), column, into));
            value.transpose()?.flatten().map_or_else(|| self.default_of(column), Ok)
        });
        let exprs = exprs.collect::<Result<_>>()?;
        Ok((relation.plan, exprs))
    }

    /// `None` if the column is to have its default, here and in the next.
    fn listed_value(&mut self, syntax: Option<&'a ast::Expr>, column: &Column, into: &Columns) -> Result<Option<Expr>> {
        let Some(syntax) = syntax.filter(|syntax| !is_default(syntax)) else { return Ok(None) };
        let value = self.operand(syntax)?;
        self.inserted_value(value, column, into)
    }

    pub(super) fn inserted_value(&mut self, value: Operand, column: &Column, into: &Columns) -> Result<Option<Expr>> {
        let value = self.assign(value, column, "expression")?;
        if let Some(overriding) = into.overriding.filter(|_| column.identity.is_some()) {
            return Ok((overriding == Overriding::SystemValue).then_some(value));
        }
        match generated_always(column, |name| format!("cannot insert a non-DEFAULT value into column \"{name}\"")) {
            Some(error) if column.identity.is_some() => Err(error.hint("Use OVERRIDING SYSTEM VALUE to override.")),
            Some(error) => Err(error),
            None => Ok(Some(value)),
        }
    }

    /// A query that yields `exprs`, one for each of a table's columns.
    pub(super) fn table_rows(&mut self, plan: Plan, columns: &[Column], exprs: Vec<Expr>) -> Query {
        let (plan, slots) = self.project(plan, columns.iter().map(|column| column.name.as_str()).zip(exprs));
        self.finish(plan, columns.iter().zip(slots).map(|(column, slot)| as_output(column, slot)).collect())
    }

    pub(super) fn assign(&mut self, value: Operand, column: &Column, what: &str) -> Result<Expr> {
        if !can_cast(value.expr.ty, column.ty, CastContext::Assignment) {
            let (name, ty, given) = (&column.name, column.ty.base(), value.expr.ty.base());
            let message = format!("column \"{name}\" is of type {ty} but {what} is of type {given}");
            let hint = "You will need to rewrite or cast the expression.";
            return Err(Error::new(SqlState::DatatypeMismatch, message).hint(hint).at(value.at));
        }
        self.coerce(value, column.ty)
    }
}

fn as_output(column: &Column, slot: Slot) -> scope::Column {
    scope::Column { name: column.name.clone(), slot, ty: column.ty }
}
