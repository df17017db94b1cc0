//! Gives a system table its rows: each column's name beside its value.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_state::{Catalog, Column, DatabaseId, RoleId, SchemaId, Table, TableId, Viewpoint};
use fulmar_types::{Array, ColumnBuilder, Error, Interval, Result, Type, Value};

use crate::{Live, Names};

const BATCH_ROWS: usize = 8192;

/// Defines a [`Filler`] of the table's name, from its [`Basis`] and either loops as for [`fill!`] or a closure.
macro_rules! rows {
    ($name:ident, $basis:ident, |$source:pat_param, $rows:ident| $body:expr) => {
        #[allow(non_upper_case_globals, reason = "it is named as its table is")]
        pub(crate) const $name: $crate::declare::Filler = $crate::declare::Filler {
            table: stringify!($name),
            basis: $crate::declare::Basis::$basis,
            fill: |$source, $rows| $body,
        };
    };
    ($name:ident, $basis:ident, |$source:pat_param| $($loops:tt)+) => {
        rows!($name, $basis, |$source, rows| fill!(rows, $($loops)+));
    };
}

/// Adds a row for each turn of each loop. A value is any [`Cell`]. A column that is left out is null, or if it may
/// not be, zero, false or empty.
macro_rules! fill {
    ($rows:ident, $(for $item:pat in $items:expr => { $($column:ident = $value:expr),+ $(,)? })+) => {{
        $(
            $rows.choose(&[$(stringify!($column)),+])?;
            for $item in $items {
                $($rows.put($value)?;)+
                $rows.end_row()?;
            }
        )+
        Ok(())
    }};
}

/// What rows are made from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) viewpoint: &'a Viewpoint,
    pub(crate) names: Names<'a>,
    pub(crate) live: &'a Live,
}

impl<'a> Source<'a> {
    pub fn new(catalog: &'a Catalog, viewpoint: &'a Viewpoint, live: &'a Live) -> Self {
        Self { catalog, viewpoint, names: Names::new(catalog, viewpoint), live }
    }
}

/// All that a table's rows depend on, besides the reader's database. It decides how long they may be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Definitions,
    /// Definitions, and the reader's roles and search path.
    Reader,
    /// Definitions, and how much each table holds.
    Sizes,
    /// Anything in the catalog, and the reader.
    Data,
    /// The running servers or the clock.
    Live,
}

pub(crate) struct Filler {
    pub table: &'static str,
    pub basis: Basis,
    pub fill: fn(Source<'_>, &mut Rows) -> Result<()>,
}

pub(crate) struct Rows {
    table: Arc<Table>,
    open: Vec<ColumnBuilder>,
    batches: Vec<RecordBatch>,
    /// The positions that `put` goes through, and how far it is.
    chosen: Vec<usize>,
    next: usize,
    /// The other positions, with their values.
    rest: Vec<(usize, Value)>,
    counts_nothing: bool,
}

impl Rows {
    pub fn new(table: Arc<Table>) -> Self {
        let open = table.columns.iter().map(|column| ColumnBuilder::new(column.ty)).collect();
        Self { table, open, batches: Vec::new(), chosen: Vec::new(), next: 0, rest: Vec::new(), counts_nothing: false }
    }

    pub fn choose(&mut self, columns: &[&str]) -> Result<()> {
        let table = &self.table;
        let missing = |name| Error::internal(format!("{} has no column {name}", table.name));
        let positions = columns.iter().map(|name| table.position(name).ok_or_else(|| missing(name)));
        self.chosen = positions.collect::<Result<_>>()?;
        let rest = table.columns.iter().enumerate().filter(|(position, _)| !self.chosen.contains(position));
        self.rest = rest.map(|(position, column)| (position, unnamed(table, column, self.counts_nothing))).collect();
        Ok(())
    }

    /// For the views of statistics, whose counters stay at zero, as PostgreSQL's do with `track_counts` off.
    pub fn count_nothing(&mut self) {
        self.counts_nothing = true;
    }

    pub fn put(&mut self, cell: impl Cell) -> Result<()> {
        let value = cell.into_value(self.open[self.chosen[self.next]].ty());
        self.put_value(&value)
    }

    fn put_value(&mut self, value: &Value) -> Result<()> {
        let position = self.chosen[self.next];
        let column = &self.table.columns[position];
        if column.not_null && value.is_null() {
            return Err(Error::internal(format!("{}.{} is null", self.table.name, column.name)));
        }
        self.next += 1;
        self.open[position].push(value)
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.next = 0;
        self.rest.iter().try_for_each(|(position, value)| self.open[*position].push(value))?;
        if self.open[0].len() == BATCH_ROWS { self.close_batch() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Vec<RecordBatch>> {
        if !self.open[0].is_empty() {
            self.close_batch()?;
        }
        Ok(self.batches)
    }

    fn close_batch(&mut self) -> Result<()> {
        let columns = self.open.iter_mut().map(|builder| ("", builder.finish(), true));
        self.batches.push(RecordBatch::try_from_iter_with_nullable(columns)?);
        Ok(())
    }
}

/// The value of a column that a loop leaves out.
fn unnamed(table: &Table, column: &Column, counts_nothing: bool) -> Value {
    /// The transaction that PostgreSQL names for a row that every snapshot sees.
    const FROZEN: i64 = 2;
    match column.ty {
        Type::Oid if column.hidden => Value::Int(table.id.0.into()),
        Type::Xid if column.hidden => Value::Int(FROZEN),
        Type::Int8 if counts_nothing => Value::Int(0),
        Type::Float8 if counts_nothing => Value::Float(0.0),
        _ if !column.not_null => Value::Null,
        Type::Bool => Value::Bool(false),
        ty if ty.is_float() => Value::Float(0.0),
        ty if ty.holds_text() => Value::Text(String::new()),
        ty if ty.element().is_some() => Vec::<Value>::new().into_value(ty),
        _ => Value::Int(0),
    }
}

pub(crate) trait Cell {
    fn into_value(self, ty: Type) -> Value;
}

macro_rules! cells {
    ($($($cell:ty),+: |$value:pat_param, $ty:pat_param| $result:expr;)*) => {$($(
        impl Cell for $cell {
            fn into_value(self, $ty: Type) -> Value {
                let $value = self;
                $result
            }
        }
    )+)*};
}

cells! {
    Value: |value, _| value;
    // The standard's views spell their truths.
    bool: |truth, ty| match ty {
        Type::Bool => Value::Bool(truth),
        _ => Value::Text(if truth { "YES" } else { "NO" }.into()),
    };
    char, u8, u16, u32, u64, usize, i16, i32: |n, _| Value::Int(n as i64);
    i64: |n, ty| if let Type::Timestamptz(_) = ty { Value::Timestamp(n) } else { Value::Int(n) };
    TableId, SchemaId, DatabaseId, RoleId: |id, _| Value::Int(id.0.into());
    f64: |float, _| Value::Float(float);
    &str, &String: |text, _| Value::Text(text.into());
    &Arc<str>: |text, _| Value::Text(text.to_string());
    String: |text, _| Value::Text(text);
    Interval: |interval, _| Value::Interval(interval);
}

impl<T: Cell> Cell for Option<T> {
    fn into_value(self, ty: Type) -> Value {
        self.map_or(Value::Null, |cell| cell.into_value(ty))
    }
}

impl<T: Cell> Cell for Vec<T> {
    fn into_value(self, ty: Type) -> Value {
        let element = ty.element().unwrap_or(ty);
        let values = self.into_iter().map(|cell| cell.into_value(element)).collect();
        if let Type::Array(_) = ty { Array::new(element, values).into() } else { Value::vector(element, values) }
    }
}

/// For the arrays of the catalog that are null rather than empty.
pub(crate) fn unless_empty<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(items.into_iter().collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

/// As `reloptions` and `setconfig` list them.
pub(crate) fn assignments<'a>(pairs: impl IntoIterator<Item = &'a (String, String)>) -> Option<Vec<String>> {
    unless_empty(pairs.into_iter().map(|(name, value)| format!("{name}={value}")))
}
