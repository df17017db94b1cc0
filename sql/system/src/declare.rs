//! Declares a system table once: each column's name, type and value side by side.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_state::{Catalog, Column, SchemaId, Table, TableDefinition, TableId};
use fulmar_types::{ColumnBuilder, Element, Error, Interval, Result, Type, Value};

use crate::{Live, SCHEMAS, SystemTable};

const BATCH_ROWS: usize = 8192;

/// Defines a function of the table's name that gives its [`SystemTable`]. A column's type is a constant of [`types`],
/// and its value is any [`Cell`]. Only a column marked `| Null` may be given `None`. The rows come from the catalog, or
/// if the closure is marked `live` from a [`crate::Live`].
macro_rules! system_table {
    ($schema:ident.$name:ident, oid = $oid:literal, live $($rest:tt)+) => {
        system_table!(@Live $schema.$name, $oid, $($rest)+);
    };
    ($schema:ident.$name:ident, oid = $oid:literal, $($rest:tt)+) => {
        system_table!(@Catalog $schema.$name, $oid, $($rest)+);
    };
    (
        @$fill:ident $schema:ident.$name:ident, $oid:literal, |$from:pat_param| for $row:pat in $source:expr => {
            $($column:ident: $ty:ident $(| $null:ident)? = $value:expr,)+
        }
    ) => {
        pub(crate) fn $name() -> $crate::SystemTable {
            use $crate::declare::{Cell, types};
            let columns = [$((stringify!($column), types::$ty, stringify!($($null)?) == "Null"),)+];
            let fill = $crate::declare::Fill::$fill(|$from, rows| {
                for $row in $source {
                    rows.push([$(Cell::into_value($value, types::$ty),)+])?;
                }
                Ok(())
            });
            $crate::declare::table(stringify!($schema), stringify!($name), $oid, &columns, fill)
        }
    };
}

#[allow(non_upper_case_globals, reason = "they read as a column's type")]
pub(crate) mod types {
    use super::{Element, Type};

    pub const Bool: Type = Type::Bool;
    pub const Char: Type = Type::InternalChar;
    pub const Float4: Type = Type::Float4;
    pub const Int2: Type = Type::Int2;
    pub const Int4: Type = Type::Int4;
    pub const Int8: Type = Type::Int8;
    pub const Interval: Type = Type::Interval;
    pub const Name: Type = Type::Name;
    pub const Oid: Type = Type::Oid;
    pub const Text: Type = Type::Text;
    pub const Texts: Type = Type::Array(Element::Text);
    pub const Timestamptz: Type = Type::Timestamptz(None);
}

pub(crate) enum Fill {
    Catalog(fn(&Catalog, &mut Rows) -> Result<()>),
    Live(fn(&Live, &mut Rows) -> Result<()>),
}

/// Each column is a name, a type, and whether it may be null.
pub(crate) fn table(
    schema: &'static str,
    name: &str,
    oid: u32,
    columns: &[(&str, Type, bool)],
    fill: Fill,
) -> SystemTable {
    let (schema_id, _) = SCHEMAS.into_iter().find(|(_, known)| *known == schema).expect("the schema is the system's");
    let columns = columns.iter().map(|&(name, ty, nullable)| Column { not_null: !nullable, ..Column::new(name, ty) });
    let definition =
        TableDefinition { schema: schema.into(), name: name.into(), columns: columns.collect(), ..Default::default() };
    SystemTable { schema, table: Arc::new(Table::new(TableId(oid), schema_id, definition)), fill }
}

pub(crate) struct Rows {
    table: Arc<Table>,
    open: Vec<ColumnBuilder>,
    batches: Vec<RecordBatch>,
}

impl Rows {
    pub fn new(table: Arc<Table>) -> Self {
        let open = table.columns.iter().map(|column| ColumnBuilder::new(column.ty)).collect();
        Self { table, open, batches: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Value>) -> Result<()> {
        for ((builder, column), value) in self.open.iter_mut().zip(&self.table.columns).zip(row) {
            if column.not_null && value.is_null() {
                return Err(Error::internal(format!("{}.{} is null", self.table.name, column.name)));
            }
            builder.push(&value)?;
        }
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
    bool: |truth, _| Value::Bool(truth);
    char, u32, u64, usize, i16, i32: |n, _| Value::Int(n as i64);
    i64: |n, ty| if ty == types::Timestamptz { Value::Timestamp(n) } else { Value::Int(n) };
    TableId, SchemaId: |id, _| Value::Int(id.0.into());
    f64: |float, _| Value::Float(float);
    &str, &String: |text, _| Value::Text(text.into());
    String: |text, _| Value::Text(text);
    Vec<String>: |texts, _| Element::Text.array(texts.into_iter().map(Value::Text));
    Interval: |interval, _| Value::Interval(interval);
}

impl<T: Cell> Cell for Option<T> {
    fn into_value(self, ty: Type) -> Value {
        self.map_or(Value::Null, |cell| cell.into_value(ty))
    }
}
