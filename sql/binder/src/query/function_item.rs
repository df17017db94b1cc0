//! Functions in FROM: one, or several side by side in ROWS FROM. They see the items before them, as if LATERAL.

use fulmar_functions::{Expr, functions_named};
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, TableAlias};

use super::set_call::SetResult;
use crate::binder::Binder;
use crate::column_names::column_name;
use crate::expr::Clause;
use crate::parse::query_syntax::as_row_function;
use crate::parse::syntax::{Positioned, TypeName};
use crate::scope::{Column, Item};
use crate::{Plan, limits, walk};

/// One call.
struct Source {
    /// A step that yields its rows.
    rows: Plan,
    columns: Vec<Column>,
    /// Whether its result is one value, and not a record.
    is_scalar: bool,
}

impl<'a> Binder<'a> {
    pub(super) fn function_item(
        &mut self,
        calls: &'a [ast::Expr],
        with_ordinality: bool,
        alias: Option<&TableAlias>,
    ) -> Result<Plan> {
        let name_of = |entry| column_name(as_row_function(entry).0).map_or_else(String::new, String::from);
        let position = calls.first().map_or(0, |first| as_row_function(first).0.position());
        let (mut steps, mut sets, mut columns, mut is_scalar) = (Vec::new(), Vec::new(), Vec::new(), false);
        for entry in calls {
            let name = alias.filter(|_| calls.len() == 1).map_or_else(|| name_of(entry), |it| it.name.value.clone());
            let source = self.in_clause(Clause::FromFunction, |binder| binder.source(entry, name));
            let source = source.map_err(|error| error.at(as_row_function(entry).0.position()))?;
            steps.append(&mut self.level.steps);
            sets.push(source.rows);
            columns.extend(source.columns);
            is_scalar = source.is_scalar && calls.len() == 1 && !with_ordinality;
            if columns.len() > limits::OUTPUT_COLUMNS || sets.len() > limits::PLAN_DEPTH {
                return Err(limits::too_complex("One of its ROWS FROM has too many functions or columns."));
            }
        }
        let ordinality = with_ordinality.then(|| self.new_slot("ordinality"));
        columns.extend(ordinality.map(|slot| Column { name: "ordinality".into(), slot, ty: Type::Int8 }));
        steps.push(self.side_by_side(sets, ordinality));
        self.level.scope.scalars.extend(is_scalar.then(|| columns[0].slot));
        self.add_item(Item { name: calls.first().map(name_of), columns, open: true, table: None, position }, alias)?;
        walk::attach(Plan::unit(), steps)
    }

    /// `name` is for a column that the function does not name. The steps of the arguments stay with the level.
    fn source(&mut self, entry: &'a ast::Expr, name: String) -> Result<Source> {
        let (call, definitions) = as_row_function(entry);
        self.level.column_definitions = self.column_definitions(&definitions)?;
        let (is_defined, sets_before) = (!definitions.is_empty(), self.level.calls.series);
        let mut value = self.value(call)?;
        if is_defined && value.ty == Type::Record && self.level.calls.series == sets_before {
            // `unnest` checks a record against the list as it takes it apart.
            value = self.set_call(unnest(append(None, value)?)?)?;
        }
        let sets = std::mem::replace(&mut self.level.calls.series, sets_before) - sets_before;
        let defined = std::mem::take(&mut self.level.column_definitions);
        let source = match self.level.last_set.take() {
            _ if sets == 0 => self.one_row(value, name)?,
            Some(SetResult { value: whole, mut columns, named }) if sets == 1 && whole == value => {
                if !named {
                    columns[0].name = name;
                }
                let rows = self.level.steps.pop().ok_or_else(|| Error::internal("a set has no step"))?;
                Source { rows, columns, is_scalar: value.ty != Type::Record }
            }
            _ => {
                let message = "set-returning functions must appear at top level of FROM";
                return Err(Error::new(SqlState::FeatureNotSupported, message));
            }
        };
        let is_declared = matches!(&source.rows, Plan::Expand { calls, .. } if !calls[0].function.columns.is_empty());
        let follows_list = source.columns.iter().map(|it| (&it.name, it.ty)).eq(defined.iter().map(|it| (&it.0, it.1)));
        let problem = match &source.columns[..] {
            _ if is_defined && source.is_scalar => "is only allowed for functions returning \"record\"",
            _ if is_defined && (is_declared || !follows_list) => "is redundant for a function with OUT parameters",
            [only]
                if !is_defined && !is_declared && only.ty == Type::Record && self.shape_of(&only.expr()).is_none() =>
            {
                "is required for functions returning \"record\""
            }
            _ => return Ok(source),
        };
        Err(Error::new(SqlState::SyntaxError, format!("a column definition list {problem}")))
    }

    fn one_row(&mut self, mut value: Expr, name: String) -> Result<Source> {
        let (is_scalar, has_fields) = (value.ty != Type::Record, self.shape_of(&value).is_some());
        let mut rows = Plan::unit().map(vec![self.move_to_slot(&name, &mut value)]);
        let mut fields = if is_scalar || !has_fields { vec![(name, value)] } else { self.fields_of(value)? };
        let computed = fields.iter_mut().filter(|(_, field)| field.as_slot().is_none());
        let computed: Vec<_> = computed.map(|(name, field)| self.move_to_slot(name, field)).collect();
        if !computed.is_empty() {
            rows = Plan::unit().join(crate::JoinKind::Inner, rows.map(computed), Expr::boolean(true));
        }
        let columns = fields.into_iter().filter_map(|(name, it)| Some(Column { name, slot: it.as_slot()?, ty: it.ty }));
        Ok(Source { rows, columns: columns.collect(), is_scalar })
    }

    fn column_definitions(&mut self, list: &[(&ast::Ident, &ast::DataType)]) -> Result<Vec<(String, Type)>> {
        if list.len() > limits::TABLE_COLUMNS {
            let message = format!("column definition lists can have at most {} entries", limits::TABLE_COLUMNS);
            return Err(Error::new(SqlState::TooManyColumns, message));
        }
        let mut columns: Vec<(String, Type)> = Vec::new();
        for (name, ty) in list {
            if columns.iter().any(|(earlier, _)| *earlier == name.value) {
                let message = format!("column name \"{}\" specified more than once", name.value);
                return Err(Error::new(SqlState::DuplicateColumn, message).at(name.position()));
            }
            columns.push((name.value.clone(), self.named_type(&TypeName::of(ty)?)?));
        }
        Ok(columns)
    }
}

/// A call of a polymorphic function on an array, with arguments that fit it.
pub(super) fn array_call(name: &str, args: Vec<Expr>) -> Result<Expr> {
    let fits =
        |function: &&fulmar_functions::Function| function.args.len() == args.len() && function.args[0].is_pseudo();
    let function =
        functions_named(name).iter().find(fits).ok_or_else(|| Error::internal(format!("{name} is missing")))?;
    Ok(Expr::call(function, args))
}

/// An array of records, with one more at its end.
pub(super) fn append(records: Option<Expr>, record: Expr) -> Result<Expr> {
    let ty = Type::Record.array().ok_or_else(|| Error::internal("records have no array type"))?;
    array_call("array_append", vec![records.unwrap_or(Expr::literal(Value::Null, ty)), record])
}

fn unnest(array: Expr) -> Result<Expr> {
    array_call("unnest", vec![array])
}
