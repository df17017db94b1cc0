//! A query in the form that runs as a lookup.
//!
//! A row is an array of cells, and its first cells are the query's output. Every expression here has been rewritten
//! so that a slot is the index of a cell, and a parameter is the index of one of the lookup's constants.

use std::ops::Range;
use std::sync::Arc;

use fulmar_functions::{Aggregate, Expr, RowAccumulator, Slot};
use fulmar_state::Table;

use crate::key::Key;

/// Valid for as long as the plan that it came from.
#[derive(Debug)]
pub struct Lookup {
    pub(crate) table: Arc<Table>,
    /// The largest subexpressions that read no row, over the statement's own parameters. Each run starts by
    /// evaluating them, which meets the errors that the general path meets while it plans.
    pub(crate) constants: Vec<Expr>,
    pub(crate) key: Key,
    /// The positions of the columns to read, and the cell for each.
    pub(crate) columns: Vec<usize>,
    pub(crate) column_cells: Vec<Slot>,
    /// Filters and maps, done to each row as it is found.
    pub(crate) per_row: Vec<Step>,
    pub(crate) fold: Option<Fold>,
    /// Whether the fold gives the same answer from an aggregate table's facts as from its merged rows.
    pub(crate) absorbs: bool,
    pub(crate) is_served: bool,
    /// Done to all the rows at the end.
    pub(crate) finally: Vec<Step>,
    pub(crate) cutoff: Option<Cutoff>,
    /// One for each cell.
    pub(crate) cell_names: Vec<String>,
    pub(crate) outputs: usize,
}

impl Lookup {
    /// The index in `columns`, if the expression is one of them as it is stored.
    pub(crate) fn column_of(&self, expr: &Expr) -> Option<usize> {
        let cell = expr.as_slot()?;
        self.column_cells.iter().position(|&held| held == cell)
    }
}

#[derive(Debug)]
pub(crate) enum Step {
    Filter(Expr),
    Map(Slot, Expr),
    Sort(Vec<Order>),
    Limit(Limit),
}

#[derive(Debug)]
pub(crate) struct Order {
    pub cell: Slot,
    pub descending: bool,
    pub nulls_first: bool,
}

/// Both are indexes of constants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub offset: Option<usize>,
    pub count: Option<usize>,
}

/// Folds the rows that agree on `keys` into one. With no keys it gives exactly one row.
#[derive(Debug)]
pub(crate) struct Fold {
    pub keys: Vec<Slot>,
    pub calls: Vec<Call>,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub cell: Slot,
    pub function: Aggregate,
    pub argument: Option<Expr>,
    pub filter: Option<Expr>,
    pub empty: RowAccumulator,
}

impl Fold {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.calls.iter().flat_map(|call| call.argument.iter().chain(&call.filter))
    }
}

/// Says that rows past those a LIMIT reaches need not be read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cutoff {
    pub limit: Limit,
    pub wanted: Wanted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    /// There is no ORDER BY.
    Any,
    /// The ORDER BY is the stored order, so each tablet's first rows will do.
    First,
    /// It is the reverse.
    Last,
}

/// The constants of a lookup that is being made.
#[derive(Default)]
pub(crate) struct Constants(pub Vec<Expr>);

impl Constants {
    /// Gives the new constant's index.
    pub fn add(&mut self, expr: Expr) -> usize {
        self.0.push(expr);
        self.0.len() - 1
    }

    pub fn add_all(&mut self, exprs: &[&Expr]) -> Range<usize> {
        self.0.extend(exprs.iter().copied().cloned());
        self.0.len() - exprs.len()..self.0.len()
    }
}

/// Whether the value is the same for every row, given that nothing in it is volatile.
pub(crate) fn is_constant(expr: &Expr) -> bool {
    !expr.contains(&|part| part.as_slot().is_some())
}
