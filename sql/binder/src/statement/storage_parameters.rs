//! The `WITH (…)` of CREATE TABLE.

use fulmar_state::{Column, PartitionBy, TableDefinition, TimeUnit};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::{self, Ident};

use crate::parse::parse_expressions;
use crate::parse::syntax::{Positioned, as_bare_name, as_plain_call};

/// Reserved for kinds of table that do not exist yet.
const UNSUPPORTED: [&str; 9] =
    ["aggregate", "serving", "optimize_for", "history", "time_column", "ttl", "downsample", "retain", "tenant_column"];

pub(super) fn apply(parameters: &[(Ident, String)], table: &mut TableDefinition) -> Result<()> {
    for (index, (name, value)) in parameters.iter().enumerate() {
        let repeated = parameters[..index].iter().any(|(earlier, _)| earlier.value == name.value);
        let outcome = if repeated {
            Err(invalid(format!("parameter \"{}\" specified more than once", name.value)))
        } else {
            apply_one(&name.value, value, table)
        };
        outcome.map_err(|error| error.at(name.position()))?;
    }
    Ok(())
}

fn apply_one(name: &str, value: &str, table: &mut TableDefinition) -> Result<()> {
    match name {
        "sort_by" => {
            table.sort_by = terms(name, value, &table.columns, sort_term, "List columns, with commas between.")?
        }
        "partition_by" => {
            let forms =
                "List columns, hour(column), day(column), month(column), year(column) or bucket(count, column).";
            table.partition_by = terms(name, value, &table.columns, partition_term, forms)?;
        }
        // It leaves room in PostgreSQL's pages and bears on no answer. pgbench sets it.
        "fillfactor" if value.parse().is_ok_and(|percent: u8| (10..=100).contains(&percent)) => {}
        "fillfactor" => return Err(invalid(format!("value {value} out of bounds for option \"fillfactor\""))),
        _ if UNSUPPORTED.contains(&name) || name.starts_with("autovacuum_") => {
            return Err(Error::unsupported(format!("storage parameter \"{name}\"")));
        }
        _ => return Err(invalid(format!("unrecognized parameter \"{name}\""))),
    }
    Ok(())
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::InvalidParameterValue, message)
}

/// `term` gives None for an expression of the wrong form.
fn terms<T: PartialEq>(
    name: &str,
    value: &str,
    columns: &[Column],
    term: fn(&ast::Expr, &[Column]) -> Result<Option<T>>,
    hint: &str,
) -> Result<Vec<T>> {
    let malformed = || invalid(format!("invalid value for parameter \"{name}\": \"{value}\""));
    let mut terms = Vec::new();
    for syntax in parse_expressions(value).map_err(|_| malformed().hint(hint))? {
        let term = term(&syntax, columns)?.ok_or_else(|| malformed().hint(hint))?;
        if terms.contains(&term) {
            return Err(malformed().detail("It lists the same term twice."));
        }
        terms.push(term);
    }
    Ok(terms)
}

fn sort_term(syntax: &ast::Expr, columns: &[Column]) -> Result<Option<usize>> {
    let Some(Ident { value: name, .. }) = as_bare_name(syntax) else { return Ok(None) };
    let position = columns.iter().position(|column| column.name == *name);
    position.map(Some).ok_or_else(|| Error::new(SqlState::UndefinedColumn, format!("column \"{name}\" does not exist")))
}

fn partition_term(syntax: &ast::Expr, columns: &[Column]) -> Result<Option<PartitionBy>> {
    let Some((function, args)) = as_plain_call(syntax) else {
        return Ok(sort_term(syntax, columns)?.map(PartitionBy::Column));
    };
    let (unit, column) = match (function, &args[..]) {
        ("hour", [column]) => (TimeUnit::Hour, column),
        ("day", [column]) => (TimeUnit::Day, column),
        ("month", [column]) => (TimeUnit::Month, column),
        ("year", [column]) => (TimeUnit::Year, column),
        ("bucket", [ast::Expr::Value(count), column]) => {
            let ast::Value::Number(digits, _) = &count.value else { return Ok(None) };
            let count = digits.parse().ok().filter(|&count| count > 0);
            return Ok(count
                .zip(sort_term(column, columns)?)
                .map(|(count, column)| PartitionBy::Bucket(count, column)));
        }
        _ => return Ok(None),
    };
    let Some(position) = sort_term(column, columns)? else { return Ok(None) };
    let Column { name, ty, .. } = &columns[position];
    if !matches!(ty, Type::Date | Type::Timestamp(_) | Type::Timestamptz(_)) {
        return Err(invalid(format!("cannot partition by {function}({name})"))
            .detail(format!("The column is of type {ty}, not a date or timestamp.")));
    }
    Ok(Some(PartitionBy::Time(unit, position)))
}
