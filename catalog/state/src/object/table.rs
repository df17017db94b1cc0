//! A table's definition. Keys, sort orders and partitions name columns by position in `columns`.

use fulmar_types::{Type, Value, key};
use serde::{Deserialize, Serialize};

use crate::SchemaId;

/// The table's OID. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Names the column in files. Counts from 1, like `attnum`.
    pub id: u32,
    pub name: String,
    pub ty: Type,
    pub not_null: bool,
    /// The default expression, as SQL text.
    pub default: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrimaryKey {
    /// The constraint's name, such as `stats_pkey`.
    pub name: String,
    pub columns: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeUnit {
    Hour,
    Day,
    Month,
    Year,
}

/// One term of `partition_by`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartitionBy {
    Column(usize),
    /// A date or timestamp column, cut in UTC.
    Time(TimeUnit, usize),
    /// `bucket(n, column)`: the column's key hash modulo `n`, which is at least 1.
    Bucket(u32, usize),
}

impl PartitionBy {
    pub fn column(self) -> usize {
        match self {
            Self::Column(column) | Self::Time(_, column) | Self::Bucket(_, column) => column,
        }
    }
}

/// What CREATE TABLE asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct TableDefinition {
    pub schema: String,
    pub name: String,
    pub columns: Vec<Column>,
    pub primary_key: Option<PrimaryKey>,
    /// Empty for the default: the key, or with no key the order of arrival.
    pub sort_by: Vec<usize>,
    pub partition_by: Vec<PartitionBy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub id: TableId,
    pub schema: SchemaId,
    pub name: String,
    pub columns: Vec<Column>,
    pub primary_key: Option<PrimaryKey>,
    /// The order of rows within a tablet. Empty only if the table has no key.
    pub sort_by: Vec<usize>,
    pub partition_by: Vec<PartitionBy>,
    /// Counts changes to this definition. A write names the epoch that its rows were shaped for.
    pub epoch: u64,
}

impl Table {
    /// Numbers the columns, makes the key's columns NOT NULL and settles the default sort order.
    pub fn new(id: TableId, schema: SchemaId, definition: TableDefinition) -> Self {
        let TableDefinition { name, mut columns, primary_key, mut sort_by, partition_by, .. } = definition;
        let key = primary_key.as_ref().map_or(&[][..], |key| &key.columns);
        for (position, column) in columns.iter_mut().enumerate() {
            column.id = position as u32 + 1;
            column.not_null |= key.contains(&position);
        }
        if sort_by.is_empty() {
            sort_by = key.to_vec();
        }
        Self { id, schema, name, columns, primary_key, sort_by, partition_by, epoch: 0 }
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    /// The primary key's columns; none if the table has no key.
    pub fn key_columns(&self) -> &[usize] {
        self.primary_key.as_ref().map_or(&[], |key| &key.columns)
    }

    /// Whether the sort order is the primary key, so that one index serves both.
    pub fn is_sorted_by_key(&self) -> bool {
        self.primary_key.as_ref().is_some_and(|key| key.columns == self.sort_by)
    }

    /// Appends the key encoding of some columns of a whole row.
    pub fn encode(&self, columns: &[usize], row: &[Value], out: &mut Vec<u8>) {
        for &position in columns {
            key::encode(&row[position], self.columns[position].ty, out);
        }
    }
}
