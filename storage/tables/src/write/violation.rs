//! NOT NULL, and the errors for broken constraints as PostgreSQL words them.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_state::{Column, Table, UniqueKey};
use fulmar_types::{Error, Result, SqlState, Style, Value, quote_identifier, to_text};

use super::arrivals::Arrivals;
use crate::batch::row_of;

/// PostgreSQL quotes this much of each value of a failing row.
const QUOTED_BYTES: usize = 64;

/// Refuses the first row with a null that the table forbids. The batch has every column of the table, in order.
pub(super) fn check_not_null(table: &Table, batch: &RecordBatch, style: &Style) -> Result<()> {
    let guarded = batch.columns().iter().zip(&table.columns).filter(|(_, column)| column.not_null);
    let nulls = guarded.filter_map(|(array, _)| array.logical_nulls()).filter(|nulls| nulls.null_count() > 0);
    match nulls.filter_map(|nulls| nulls.iter().position(|valid| !valid)).min() {
        Some(row) => check_row(table, &row_of(table, batch.columns(), row), style),
        None => Ok(()),
    }
}

/// The same for one row.
pub fn check_row(table: &Table, row: &[Value], style: &Style) -> Result<()> {
    let mut values = table.columns.iter().zip(row);
    let Some((column, _)) = values.find(|(column, value)| column.not_null && value.is_null()) else { return Ok(()) };
    let (name, relation) = (&column.name, &table.name);
    let message = format!("null value in column \"{name}\" of relation \"{relation}\" violates not-null constraint");
    let error = Error::new(SqlState::NotNullViolation, message);
    Err(error.detail(failing_row(table, row, style)).schema(table.schema.0).table(relation).column(name))
}

/// The detail of an error about a whole row.
pub fn failing_row(table: &Table, row: &[Value], style: &Style) -> String {
    let quoted = table.columns.iter().zip(row).filter(|(column, _)| !column.hidden).map(|(column, value)| {
        let text = if value.is_null() { "null".into() } else { to_text(value, column.ty, style) };
        if text.len() <= QUOTED_BYTES {
            text
        } else {
            format!("{}...", &text[..text.floor_char_boundary(QUOTED_BYTES)])
        }
    });
    format!("Failing row contains ({}).", quoted.collect::<Vec<_>>().join(", "))
}

/// What it takes to tell a client of a duplicate key.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub style: Style,
    pub arrivals: Option<Arc<Arrivals>>,
    /// Whether the rows were there before the key was.
    is_key_new: bool,
}

impl Reporter {
    pub fn new(style: Style) -> Self {
        Self { style, arrivals: None, is_key_new: false }
    }

    pub fn for_new_keys(style: Style) -> Self {
        Self { is_key_new: true, ..Self::new(style) }
    }

    /// `values` has one for each column of the table's `key`-th key. `row` counts the statement's rows from 0.
    pub(super) fn duplicate_key(&self, table: &Table, key: usize, values: &[Value], row: Option<u64>) -> Error {
        let UniqueKey { name, columns, .. } = &table.keys[key];
        // A hidden column has the text of an index's expression for its name, or none if it stands for a predicate.
        let shown = columns.iter().map(|&position| &table.columns[position]).zip(values);
        let shown = shown.filter(|(column, _)| !column.name.is_empty()).map(|(column, value)| {
            let name = if column.hidden { column.name.clone() } else { quote_identifier(&column.name) };
            (name, text_of(value, column, &self.style))
        });
        let (names, values): (Vec<_>, Vec<_>) = shown.unzip();
        let (message, verdict) = if self.is_key_new {
            (format!("could not create unique index \"{name}\""), "is duplicated")
        } else {
            (format!("duplicate key value violates unique constraint \"{name}\""), "already exists")
        };
        let error = Error::new(SqlState::UniqueViolation, message)
            .detail(format!("Key ({})=({}) {verdict}.", names.join(", "), values.join(", ")))
            .schema(table.schema.0)
            .table(&table.name)
            .constraint(name);
        match self.arrivals.as_ref().zip(row) {
            Some((arrivals, row)) => (arrivals.locate)(row, error),
            None => error,
        }
    }
}

fn text_of(value: &Value, column: &Column, style: &Style) -> String {
    if value.is_null() { "null".into() } else { to_text(value, column.ty, style) }
}
