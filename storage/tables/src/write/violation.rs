//! NOT NULL, and the errors for broken constraints as PostgreSQL words them.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState, Style, Value, quote_identifier, to_text};

use super::arrivals::Arrivals;
use crate::batch::row_of;

/// PostgreSQL quotes this much of each value of a failing row.
const QUOTED_BYTES: usize = 64;

/// Finds the first row with a null that the table forbids. The batch has every column of the table, in order.
pub fn check_not_null(table: &Table, batch: &RecordBatch, style: &Style) -> Result<(), (usize, Error)> {
    let guarded = batch.columns().iter().zip(&table.columns).filter(|(_, column)| column.not_null);
    let nulls = guarded.filter_map(|(array, _)| array.logical_nulls()).filter(|nulls| nulls.null_count() > 0);
    match nulls.filter_map(|nulls| nulls.iter().position(|valid| !valid)).min() {
        Some(row) => check_row(table, &row_of(table, batch.columns(), row), style).map_err(|error| (row, error)),
        None => Ok(()),
    }
}

pub(super) fn check_row(table: &Table, row: &[Value], style: &Style) -> Result<()> {
    let values = || table.columns.iter().zip(row);
    let Some((column, _)) = values().find(|(column, value)| column.not_null && value.is_null()) else { return Ok(()) };
    let quoted = values().map(|(column, value)| {
        let text = if value.is_null() { "null".into() } else { to_text(value, column.ty, style) };
        if text.len() <= QUOTED_BYTES {
            text
        } else {
            format!("{}...", &text[..text.floor_char_boundary(QUOTED_BYTES)])
        }
    });
    let (name, relation) = (&column.name, &table.name);
    let message = format!("null value in column \"{name}\" of relation \"{relation}\" violates not-null constraint");
    Err(Error::new(SqlState::NotNullViolation, message)
        .detail(format!("Failing row contains ({}).", quoted.collect::<Vec<_>>().join(", ")))
        .table(relation)
        .column(name))
}

/// What it takes to tell a client of a duplicate key.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub style: Style,
    pub arrivals: Option<Arc<Arrivals>>,
}

impl Reporter {
    pub fn new(style: Style) -> Self {
        Self { style, arrivals: None }
    }

    /// `key` has a value for each column of the primary key. `row` counts the statement's rows from 0.
    pub(super) fn duplicate_key(&self, table: &Table, key: &[Value], row: Option<u64>) -> Error {
        let constraint = table.primary_key.as_ref().map_or("", |key| &key.name);
        let columns = || table.key_columns().iter().map(|&position| &table.columns[position]);
        let names: Vec<_> = columns().map(|column| quote_identifier(&column.name)).collect();
        let values: Vec<_> = columns().zip(key).map(|(column, value)| to_text(value, column.ty, &self.style)).collect();
        let message = format!("duplicate key value violates unique constraint \"{constraint}\"");
        let error = Error::new(SqlState::UniqueViolation, message)
            .detail(format!("Key ({})=({}) already exists.", names.join(", "), values.join(", ")))
            .table(&table.name)
            .constraint(constraint);
        match self.arrivals.as_ref().zip(row) {
            Some((arrivals, row)) => (arrivals.locate)(row, error),
            None => error,
        }
    }
}
