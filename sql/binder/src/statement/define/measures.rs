//! The rules of aggregate tables.
//!
//! Facts merge whenever compaction pleases, so whatever is declared must hold for a key's facts just when it holds
//! for their merge. Anything else is refused.

use fulmar_state::{Column, Measure, Table, Template};
use fulmar_types::{Error, Result, SqlState, Type};

use super::parameters::named_column;
use super::terms::Term;

pub(super) const FORMS: &str = "List sum(column), min(column), max(column), bit_or(column), sketch_union(column), \
                                last(column) or last(column ORDER BY column).";

/// `bad` makes the error that says which parameter is at fault.
pub(super) fn declare(table: &mut Table, term: &Term, bad: impl Fn() -> Error) -> Result<()> {
    let position = named_column(table, &term.column, &bad)?;
    let order_by = term.order_by.as_deref().map(|name| named_column(table, name, &bad)).transpose()?;
    let order_by = order_by.map(|position| &table.columns[position]);
    let Column { name, ty, measure: earlier, .. } = &table.columns[position];
    let is_summable = ty.is_integer() || ty.is_float() || matches!(ty, Type::Numeric(_) | Type::Interval(_));
    let (measure, fits, wanted) = match (term.function.as_deref(), term.count, order_by) {
        (Some("sum"), None, None) => (Measure::Sum, is_summable, "a number or an interval"),
        (Some("min"), None, None) => (Measure::Min, ty.is_comparable(), "a type with an order"),
        (Some("max"), None, None) => (Measure::Max, ty.is_comparable(), "a type with an order"),
        (Some("bit_or"), None, None) => (Measure::BitOr, ty.is_integer(), "an integer"),
        (Some("sketch_union"), None, None) => (Measure::SketchUnion, ty.is_sketch(), "an hll or a ddsketch"),
        (Some("last"), None, _) => {
            (Measure::Last { order_by: order_by.map(|column| column.id) }, ty.is_comparable(), "a type with an order")
        }
        _ => return Err(bad().hint(FORMS)),
    };
    let problem = match order_by {
        _ if earlier.is_some() => format!("Column \"{name}\" has two measures."),
        _ if !fits => format!("Column \"{name}\" is of type {ty}, but {term} needs {wanted}."),
        Some(Column { name, ty, .. }) if !ty.is_comparable() => {
            format!("Column \"{name}\" is of type {ty}, whose values cannot be compared.")
        }
        _ => {
            table.columns[position].measure = Some(measure);
            return Ok(());
        }
    };
    Err(bad().detail(problem))
}

pub(super) fn refusal(what: String, reason: &str) -> Error {
    Error::new(SqlState::FeatureNotSupported, what).detail(reason)
}

pub(super) fn check_table(table: &Table) -> Result<()> {
    let cannot = |what: String| format!("aggregate table \"{}\" cannot have {what}", table.name);
    if let Some(key) = table.keys.first() {
        let what = cannot(if key.primary { "a primary key" } else { "a unique key" }.into());
        return Err(refusal(what, "Its key is the columns that are not measures, and facts with one key are merged."));
    }
    let measure_in = |expr: &Template| {
        let mut read = table.columns.iter().filter(|column| expr.reads_column(table.id, column.id));
        read.find(|column| column.measure.is_some()).map(|column| &column.name)
    };
    if let Some(name) = table.checks.iter().find_map(|check| measure_in(&check.expr)) {
        let reason = "Facts are written without reading the table, so their merged value could fail the check.";
        return Err(refusal(cannot(format!("a check constraint on measure \"{name}\"")), reason));
    }
    for Column { name, ty, generated, identity, measure, .. } in &table.columns {
        if measure.is_none() && !ty.is_comparable() {
            let message =
                format!("column \"{name}\" of type {ty} cannot be in the key of aggregate table \"{}\"", table.name);
            let hint = "Every column that is not a measure is in the key. Name a sketch in sketch_union(column).";
            return Err(Error::new(SqlState::InvalidParameterValue, message).hint(hint));
        }
        if measure.is_some() && identity.is_some() {
            let reason = "Merging would make values that its sequence never gave.";
            return Err(refusal(cannot(format!("identity column \"{name}\" as a measure")), reason));
        }
        if generated.as_ref().is_some_and(|expr| measure.is_some() || measure_in(expr).is_some()) {
            let what = cannot(format!("generated column \"{name}\", which is or reads a measure"));
            return Err(refusal(what, "After a merge it would no longer equal its expression."));
        }
    }
    Ok(())
}

/// Whether it is a measure that another column orders, the one with this id.
pub(super) fn is_ordered_by(column: &Column, id: u32) -> bool {
    column.id != id && column.measure == Some(Measure::Last { order_by: Some(id) })
}
