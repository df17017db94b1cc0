//! INSERT, and the defaults and assignment casts that fill a table's columns.

use fulmar_functions::{CastContext, Expr, Slot};
use fulmar_state::{Column, Table};
use fulmar_types::{Error, Result, SqlState, Value};
use sqlparser::ast::{self, Ident};

use crate::binder::{Binder, Settings};
use crate::coerce::can_cast;
use crate::expr::{Clause, Operand};
use crate::parse::parse_expressions;
use crate::parse::syntax::{Positioned, is_default};
use crate::query::{as_plain_values, width_of};
use crate::{Plan, Query, Statement, limits, scope};

/// The positions of the named columns, or with no names of all.
pub(super) fn positions(table: &Table, names: &[Ident]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..table.columns.len()).collect());
    }
    let mut positions = Vec::new();
    for name in names {
        let position = table.position(&name.value).ok_or_else(|| {
            let message = format!("column \"{}\" of relation \"{}\" does not exist", name.value, table.name);
            Error::new(SqlState::UndefinedColumn, message).at(name.position())
        })?;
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
    pub(super) fn insert(
        &mut self,
        name: &[Ident],
        names: &[Ident],
        source: Option<&'a ast::Query>,
    ) -> Result<Statement> {
        let table = self.table(name)?;
        let source = match source.map(|query| (query, as_plain_values(query))) {
            None => self.inserted_rows(&table, &vec![None; table.columns.len()], &[&[]])?,
            Some((query, Some(values))) => {
                let sources = sources(&table, names, width_of(values)?, query.position())?;
                let rows: Vec<_> = values.rows.iter().map(|row| &row.content[..]).collect();
                self.inserted_rows(&table, &sources, &rows)?
            }
            Some((query, None)) => self.inserted_query(&table, names, query)?,
        };
        Ok(Statement::Insert { table, source })
    }

    /// Each value is cast straight to its column's type, so the rows need no common one.
    fn inserted_rows(&mut self, table: &Table, sources: &[Option<usize>], syntax: &[&'a [ast::Expr]]) -> Result<Query> {
        self.level.clause = if syntax.len() == 1 { Clause::InsertedRow } else { Clause::Values };
        let inlines =
            sources.iter().filter(|source| source.is_none()).count() * syntax.len() <= limits::INLINE_DEFAULTS;
        let listed: Vec<_> =
            table.columns.iter().zip(sources).filter(|(_, source)| inlines || source.is_some()).collect();
        let mut defaults = vec![None; listed.len()];
        let mut rows = Vec::with_capacity(syntax.len());
        for given in syntax {
            let mut row = Vec::with_capacity(listed.len());
            for (&(column, source), default) in listed.iter().zip(&mut defaults) {
                row.push(match (source.map(|source| &given[source]).filter(|value| !is_default(value)), &default) {
                    (Some(value), _) => {
                        let value = self.operand(value)?;
                        self.assign(value, column, "expression")?
                    }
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
        let exprs = exprs.collect::<Result<_>>()?;
        Ok(self.table_rows(plan, &table.columns, exprs))
    }

    fn inserted_query(&mut self, table: &Table, names: &[Ident], query: &'a ast::Query) -> Result<Query> {
        let relation = self.query(query)?;
        let sources = sources(table, names, relation.values.len(), query.position())?;
        let exprs = table.columns.iter().zip(sources).map(|(column, source)| match source {
            Some(source) => self.assign(relation.values[source].clone(), column, "expression"),
            None => self.default_of(column),
        });
        let exprs = exprs.collect::<Result<_>>()?;
        Ok(self.table_rows(relation.plan, &table.columns, exprs))
    }

    /// A query that yields `exprs`, one for each of a table's columns.
    pub(super) fn table_rows(&mut self, plan: Plan, columns: &[Column], exprs: Vec<Expr>) -> Query {
        let (plan, slots) = self.project(plan, columns.iter().map(|column| column.name.as_str()).zip(exprs));
        self.finish(plan, columns.iter().zip(slots).map(|(column, slot)| as_output(column, slot)).collect())
    }

    fn assign(&mut self, value: Operand, column: &Column, what: &str) -> Result<Expr> {
        if !can_cast(value.expr.ty, column.ty, CastContext::Assignment) {
            let (name, ty, given) = (&column.name, column.ty.base(), value.expr.ty.base());
            let message = format!("column \"{name}\" is of type {ty} but {what} is of type {given}");
            let hint = "You will need to rewrite or cast the expression.";
            return Err(Error::new(SqlState::DatatypeMismatch, message).hint(hint).at(value.at));
        }
        self.coerce(value, column.ty)
    }

    pub(super) fn default_of(&mut self, column: &Column) -> Result<Expr> {
        let Some(text) = &column.default else { return Ok(Expr::literal(Value::Null, column.ty)) };
        let bound = parse_expressions(text).and_then(|syntax| self.default_expr(&syntax[0], column));
        // A position would be one within the stored text.
        bound.map_err(|mut error| {
            error.fields_mut().position = None;
            error
        })
    }

    /// Bound apart from the statement, whose columns and parameters it may not see.
    pub(super) fn default_expr(&mut self, syntax: &ast::Expr, column: &Column) -> Result<Expr> {
        let mut binder = Binder::new(self.catalog, Settings { parameters: false, ..self.settings }, self.source);
        binder.level.clause = Clause::Default;
        let value = binder.operand(syntax)?;
        let expr = binder.assign(value, column, "default expression")?;
        self.reads_style |= binder.reads_style;
        self.reads_clock |= binder.reads_clock;
        Ok(expr)
    }
}

fn as_output(column: &Column, slot: Slot) -> scope::Column {
    scope::Column { name: column.name.clone(), slot, ty: column.ty }
}
