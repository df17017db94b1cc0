//! Merges the facts of a file to be, so that it holds each key once.

use arrow_array::{ArrayRef, UInt32Array};
use fulmar_state::{Column, Table};
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, array_of, to_text, value_at};

use super::facts::{Facts, Folded, order_value};
use super::groups::Groups;
use super::partial::{Cell, Partial, Rule};
use super::stored::{encode, join};
use crate::write::placement_keys;

/// One row for each key, in the order of a file, and their number.
///
/// Each batch has the table's columns in either stored form, and then perhaps row ids and versions. Without ids, the
/// facts must be in order of arrival.
pub(crate) fn collapse(
    table: &Table,
    batches: impl IntoIterator<Item = Vec<ArrayRef>>,
) -> Result<(Vec<ArrayRef>, usize)> {
    let mut pieces: Vec<Vec<ArrayRef>> = Vec::new();
    for columns in batches {
        pieces.resize(columns.len(), Vec::new());
        pieces.iter_mut().zip(columns).for_each(|(pieces, array)| pieces.push(array));
    }
    let columns = pieces.into_iter().enumerate().map(|(position, pieces)| join(table.columns.get(position), pieces));
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    let Some(rows) = columns.first().map(|array| array.len()) else { return Ok((columns, 0)) };
    let groups = Groups::of(placement_keys(table, &columns)?.as_ref(), rows);

    let columns: Vec<_> = columns.into_iter().map(Some).collect();
    let facts = Facts::new(table, &columns);
    let newest = facts.newest(&groups);
    let folded = (0..columns.len()).map(|position| facts.fold(position, &groups, &newest));
    let folded: Vec<_> = folded.collect::<Result<_>>()?;
    let order_of =
        |position| Rule::of(table, position)?.order_by.map(|by| Ok((folded[by].narrow()?.0, table.type_at(by))));
    let orders: Vec<_> = (0..columns.len()).map(|position| order_of(position).transpose()).collect::<Result<_>>()?;
    let stored = folded.into_iter().zip(orders).enumerate().map(|(position, (folded, order))| match folded {
        Folded::Plain(array) => Ok(array),
        Folded::Partial(rule, states) => store(&table.columns[position], rule, states, &facts, &newest, order.as_ref()),
    });
    Ok((stored.collect::<Result<_>>()?, groups.len()))
}

/// In the declared type if that loses nothing. `order` is the merged column that orders a `last`.
fn store(
    column: &Column,
    rule: Rule,
    states: Vec<Partial>,
    facts: &Facts,
    newest: &UInt32Array,
    order: Option<&(ArrayRef, Type)>,
) -> Result<ArrayRef> {
    let reduce = |(group, state)| {
        let order = |_| order.map_or(Value::Null, |(array, ty)| order_value(value_at(array, *ty, group), *ty));
        rule.reduce(state, facts.stored_id(newest.value(group)), order)
    };
    let cells: Vec<_> = states.into_iter().enumerate().map(reduce).collect();
    let plain = cells.iter().map(|cell| if let Cell::Plain(value) = cell { Some(value) } else { None });
    if let Some(values) = plain.collect::<Option<Vec<_>>>() {
        return array_of(rule.ty, values);
    }
    let partial = |cell| match cell {
        Cell::Plain(value) => Partial::Value(value),
        Cell::Partial(state) => state,
    };
    encode(column, cells.into_iter().map(partial))
}

/// Stored columns in their declared types, row for row. Hidden columns may follow, and stay as they are.
pub(crate) fn narrow(table: &Table, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    let groups = Groups::singletons(columns.first().map_or(0, |array| array.len()));
    let stored: Vec<_> = columns.iter().cloned().map(Some).collect();
    let facts = Facts::new(table, &stored);
    let rows = facts.newest(&groups);
    let narrow = |position| match facts.fold(position, &groups, &rows)?.narrow()? {
        (_, overflowed) if let Some(&row) = overflowed.first() => {
            Err(overflow(table, position, |at| value_at(&columns[at], table.type_at(at), row)))
        }
        (array, _) => Ok(array),
    };
    (0..columns.len()).map(narrow).collect()
}

/// The error for a sum that its column cannot hold. `key` gives the row's value in a key column.
pub(super) fn overflow(table: &Table, position: usize, key: impl Fn(usize) -> Value) -> Error {
    let column = &table.columns[position];
    let message =
        format!("sum in column \"{}\" of table \"{}\" is out of range for type {}", column.name, table.name, column.ty);
    // Any change of type but a widening would have to read the sum.
    let hint = match column.ty {
        Type::Int2 | Type::Int4 => "Insert a correcting fact, delete the key, or widen the column to bigint.",
        Type::Int8 | Type::Numeric(Some(_)) => {
            "Insert a correcting fact, delete the key, or widen the column to numeric."
        }
        _ => "Insert a correcting fact, or delete the key.",
    };
    let error =
        Error::new(SqlState::NumericValueOutOfRange, message).hint(hint).table(&table.name).column(&column.name);
    if table.sort_by.is_empty() {
        return error;
    }
    let text = |&at: &usize| match key(at) {
        Value::Null => "null".into(),
        value => to_text(&value, table.type_at(at), &Style::default()),
    };
    let names: Vec<_> = table.sort_by.iter().map(|&at| &*table.columns[at].name).collect();
    let values: Vec<_> = table.sort_by.iter().map(text).collect();
    error.detail(format!("The sum is that of key ({})=({}).", names.join(", "), values.join(", ")))
}
