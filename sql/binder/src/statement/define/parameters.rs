//! Storage parameters: the `WITH (…)` of CREATE TABLE, and SET and RESET in ALTER TABLE.
//!
//! A statement edits their text. [`settle`] then derives from that all that they decide, whatever else has changed.

use std::time::Duration;

use fulmar_state::{Column, DEFAULT_HISTORY, PartitionBy, Table, TimeUnit, check_set_name};
use fulmar_types::datetime::MICROS_PER_DAY;
use fulmar_types::{Error, Objective, Result, SqlState, Style, Type, Value, parse_bool, parse_text};
use sqlparser::ast::Ident;

use super::measures;
use super::terms::Term;
use crate::parse::define::syntax::Parameter;
use crate::parse::syntax::Positioned;

/// In the order in which they are applied, since the others may name only the key of an aggregate table.
const LISTS: [&str; 3] = ["aggregate", "sort_by", "partition_by"];
const SCALARS: [&str; 5] = ["history", "fillfactor", "serving", "servers", "optimize_for"];
/// Reserved for kinds of table that do not exist yet.
const UNSUPPORTED: [&str; 5] = ["time_column", "ttl", "downsample", "retain", "tenant_column"];

/// These tune PostgreSQL's own housekeeping and bear on no answer. They are kept for dumps.
#[rustfmt::skip]
const TUNING: [&str; 22] = [
    "autovacuum_analyze_scale_factor", "autovacuum_analyze_threshold", "autovacuum_enabled",
    "autovacuum_freeze_max_age", "autovacuum_freeze_min_age", "autovacuum_freeze_table_age",
    "autovacuum_multixact_freeze_max_age", "autovacuum_multixact_freeze_min_age",
    "autovacuum_multixact_freeze_table_age", "autovacuum_vacuum_cost_delay", "autovacuum_vacuum_cost_limit",
    "autovacuum_vacuum_insert_scale_factor", "autovacuum_vacuum_insert_threshold", "autovacuum_vacuum_max_threshold",
    "autovacuum_vacuum_scale_factor", "autovacuum_vacuum_threshold", "log_autovacuum_min_duration",
    "parallel_workers", "toast_tuple_target", "vacuum_index_cleanup", "vacuum_max_eager_freeze_failure_rate",
    "vacuum_truncate",
];

fn check_known(name: &Ident) -> Result<()> {
    let error = match name.value.as_str() {
        name if LISTS.contains(&name) || SCALARS.contains(&name) => return Ok(()),
        name if TUNING.contains(&name.strip_prefix("toast.").unwrap_or(name)) => return Ok(()),
        name if UNSUPPORTED.contains(&name) => Error::unsupported(format!("storage parameter \"{name}\"")),
        name => invalid(format!("unrecognized parameter \"{name}\"")),
    };
    Err(error.at(name.position()))
}

pub(super) fn set(table: &mut Table, given: &[Parameter]) -> Result<()> {
    for (index, (name, value)) in given.iter().enumerate() {
        check_known(name)?;
        if given[..index].iter().any(|(earlier, _)| earlier.value == name.value) {
            return Err(invalid(format!("parameter \"{}\" specified more than once", name.value)).at(name.position()));
        }
        table.parameters.retain(|(other, _)| *other != name.value);
        table.parameters.push((name.value.clone(), value.clone()));
    }
    Ok(())
}

pub(super) fn reset(table: &mut Table, names: &[Ident]) -> Result<()> {
    for name in names {
        check_known(name)?;
        if name.value == "sort_by" {
            table.sort_by.clear();
        }
        table.parameters.retain(|(other, _)| *other != name.value);
    }
    Ok(())
}

/// Rewrites the lists that name a column, for its new name or with none to leave its terms out.
pub(super) fn follow_column(table: &mut Table, column: &str, renamed: Option<&str>) {
    for (_, text) in table.parameters.iter_mut().filter(|(name, _)| LISTS.contains(&name.as_str())) {
        let mut terms = Term::list(text).unwrap_or_default();
        if !terms.iter().any(|term| term.column == column || term.order_by.as_deref() == Some(column)) {
            continue;
        }
        match renamed {
            None => terms.retain(|term| term.column != column),
            Some(renamed) => {
                let names = terms.iter_mut().flat_map(|term| term.order_by.iter_mut().chain([&mut term.column]));
                names.filter(|name| *name == column).for_each(|name| *name = renamed.into());
            }
        }
        *text = terms.iter().map(Term::to_string).collect::<Vec<_>>().join(", ");
    }
    table.parameters.retain(|(_, text)| !text.is_empty());
}

/// Completes a definition and checks it as a whole. `given` has the parameters that errors can point at.
pub(super) fn settle(table: &mut Table, given: &[Parameter]) -> Result<()> {
    if table.columns.iter().all(|column| column.hidden) {
        return Err(Error::unsupported("a table with no columns"));
    }
    // With no parameter and no primary key the rows stay in the order that they have.
    let inherited = std::mem::take(&mut table.sort_by);
    table.columns.iter_mut().for_each(|column| column.measure = None);
    (table.partition_by, table.history) = (Vec::new(), DEFAULT_HISTORY);
    for name in LISTS.into_iter().chain(SCALARS) {
        if let Some((_, value)) = table.parameters.iter().find(|(other, _)| other == name).cloned() {
            let position = given.iter().find(|(other, _)| other.value == name).map_or(0, |(name, _)| name.position());
            apply(table, name, &value).map_err(|error| error.at(position))?;
        }
    }
    if table.sort_by.is_empty() && table.primary_key().is_none() && !table.is_aggregate() {
        table.sort_by = inherited.into_iter().filter(|&position| table.columns[position].ty.is_comparable()).collect();
    }
    let mut keyed = table.keys.iter().flat_map(|key| &key.columns).map(|&position| table.columns[position].ty);
    if let Some(ty) = keyed.find(|ty| !ty.is_comparable()) {
        let message = format!("data type {ty} has no default operator class for access method \"btree\"");
        return Err(
            Error::new(SqlState::UndefinedObject, message).detail("Its values cannot be compared, as a key's must.")
        );
    }
    table.settle();
    if table.is_aggregate() { measures::check_table(table) } else { Ok(()) }
}

fn apply(table: &mut Table, name: &str, value: &str) -> Result<()> {
    let bad = || invalid(format!("invalid value for parameter \"{name}\": \"{value}\""));
    match name {
        "aggregate" => {
            for term in terms(value, measures::FORMS, bad)? {
                measures::declare(table, &term, bad)?;
            }
        }
        "sort_by" => {
            const FORMS: &str = "List columns, with commas between.";
            for term in terms(value, FORMS, bad)? {
                if term.function.is_some() {
                    return Err(bad().hint(FORMS));
                }
                table.sort_by.push(ordered_column(table, &term.column, bad)?);
            }
        }
        "partition_by" => {
            const FORMS: &str =
                "List columns, hour(column), day(column), month(column), year(column) or bucket(count, column).";
            for term in terms(value, FORMS, bad)? {
                let position = ordered_column(table, &term.column, bad)?;
                let term = partition_term(&term, position).ok_or_else(|| bad().hint(FORMS))?;
                let Column { name, ty, .. } = &table.columns[position];
                let is_moment = matches!(ty, Type::Date | Type::Timestamp(_) | Type::Timestamptz(_));
                if matches!(term, PartitionBy::Time(..)) && !is_moment {
                    return Err(bad().detail(format!("Column \"{name}\" is of type {ty}, not a date or timestamp.")));
                }
                table.partition_by.push(term);
            }
        }
        "history" => {
            let hint = "Give a finite interval that is not negative, such as '1 hour'.";
            table.history = duration(value).ok_or_else(|| bad().hint(hint))?;
        }
        "fillfactor" => check_fillfactor(value)?,
        "serving" if parse_bool(value).is_some() => {}
        "servers" => check_set_name(value)?,
        "optimize_for" => {
            let detail = "Valid values are \"balanced\", \"size\", and \"speed\".";
            Objective::named(value).ok_or_else(|| bad().detail(detail))?;
        }
        _ => return Err(bad()),
    }
    Ok(())
}

/// It leaves room in PostgreSQL's pages and bears on no answer. pgbench sets it.
pub(super) fn check_fillfactor(value: &str) -> Result<()> {
    match value.parse::<i32>() {
        Ok(10..=100) => Ok(()),
        Ok(_) => {
            let error = invalid(format!("value {value} out of bounds for option \"fillfactor\""));
            Err(error.detail("Valid values are between \"10\" and \"100\"."))
        }
        Err(_) => Err(invalid(format!("invalid value for integer option \"fillfactor\": {value}"))),
    }
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::InvalidParameterValue, message)
}

fn terms(value: &str, forms: &str, bad: impl Fn() -> Error) -> Result<Vec<Term>> {
    let terms = Term::list(value).filter(|terms| terms.len() <= crate::limits::TABLE_COLUMNS);
    let terms = terms.ok_or_else(|| bad().hint(forms))?;
    match terms.iter().enumerate().find(|(index, term)| terms[..*index].contains(term)) {
        Some((_, again)) => Err(bad().detail(format!("It lists {again} twice."))),
        None => Ok(terms),
    }
}

/// `bad` makes the error that says which parameter named it.
pub(super) fn named_column(table: &Table, name: &str, bad: impl Fn() -> Error) -> Result<usize> {
    table.position(name).ok_or_else(|| bad().detail(format!("Column \"{name}\" does not exist.")))
}

/// A column that rows can be placed by: one that can be compared, and that no merge changes.
fn ordered_column(table: &Table, name: &str, bad: impl Fn() -> Error) -> Result<usize> {
    let position = named_column(table, name, &bad)?;
    let Column { ty, measure, .. } = &table.columns[position];
    if measure.is_some() {
        Err(bad().detail(format!("Column \"{name}\" is a measure, and only the columns of the key can be named here.")))
    } else if !ty.is_comparable() {
        Err(bad().detail(format!("Column \"{name}\" is of type {ty}, whose values cannot be compared.")))
    } else {
        Ok(position)
    }
}

fn partition_term(term: &Term, position: usize) -> Option<PartitionBy> {
    Some(match (term.function.as_deref(), term.count) {
        _ if term.order_by.is_some() => return None,
        (None, _) => PartitionBy::Column(position),
        (Some("hour"), None) => PartitionBy::Time(TimeUnit::Hour, position),
        (Some("day"), None) => PartitionBy::Time(TimeUnit::Day, position),
        (Some("month"), None) => PartitionBy::Time(TimeUnit::Month, position),
        (Some("year"), None) => PartitionBy::Time(TimeUnit::Year, position),
        (Some("bucket"), Some(count @ 1..)) => PartitionBy::Bucket(count, position),
        _ => return None,
    })
}

/// A month counts as 30 days, as it does when intervals are compared.
fn duration(text: &str) -> Option<Duration> {
    let Ok(Value::Interval(interval)) = parse_text(text, Type::Interval(None), &Style::default()) else { return None };
    let days = i64::from(interval.months) * 30 + i64::from(interval.days);
    let micros = days.checked_mul(MICROS_PER_DAY)?.checked_add(interval.micros).filter(|_| interval.is_finite())?;
    Some(Duration::from_micros(micros.try_into().ok()?))
}
