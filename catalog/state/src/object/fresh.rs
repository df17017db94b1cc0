//! Rows that are in the log but not yet in a file, indexed so that a seek is logarithmic.

use std::ops::Bound;
use std::sync::Arc;

use fulmar_types::Value;
use imbl::{OrdMap, Vector};
use serde::{Deserialize, Serialize};

use crate::Table;

/// A value for each column of the table.
pub type Row = Arc<[Value]>;

/// About how much memory a row takes.
pub fn row_bytes(row: &[Value]) -> usize {
    let heap = |value: &Value| match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        _ => 0,
    };
    size_of::<FreshRow>() + size_of_val(row) + row.iter().map(heap).sum::<usize>()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FreshRow {
    pub id: u64,
    pub version: u64,
    pub values: Row,
}

#[derive(Clone, Debug, Default)]
pub struct Fresh {
    /// In order of id, and so of version.
    rows: Vector<FreshRow>,
    /// By sort key, followed by the row's id unless the sort key is unique.
    by_order: OrdMap<Arc<[u8]>, Row>,
    /// By primary key, where that is not the sort key.
    by_key: OrdMap<Arc<[u8]>, Row>,
    bytes: usize,
}

impl Fresh {
    pub fn new(table: &Table, rows: impl IntoIterator<Item = FreshRow>) -> Self {
        let mut fresh = Self::default();
        fresh.extend(table, rows);
        fresh
    }

    /// The caller has checked that the rows' keys are new.
    pub fn extend(&mut self, table: &Table, rows: impl IntoIterator<Item = FreshRow>) {
        let unique_order = table.is_sorted_by_key();
        let mut key = Vec::new();
        for row in rows {
            if !table.sort_by.is_empty() {
                key.clear();
                table.encode(&table.sort_by, &row.values, &mut key);
                if !unique_order {
                    key.extend(row.id.to_be_bytes());
                }
                self.by_order.insert(key[..].into(), row.values.clone());
            }
            if table.primary_key.is_some() && !unique_order {
                key.clear();
                table.encode(table.key_columns(), &row.values, &mut key);
                self.by_key.insert(key[..].into(), row.values.clone());
            }
            self.bytes += row_bytes(&row.values);
            self.rows.push_back(row);
        }
    }

    /// Oldest first.
    pub fn rows(&self) -> &Vector<FreshRow> {
        &self.rows
    }

    /// The rows written after `version`, newest first.
    pub fn since(&self, version: u64) -> impl Iterator<Item = &FreshRow> {
        self.rows.iter().rev().take_while(move |row| row.version > version)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The row with this encoded primary key.
    pub fn get(&self, table: &Table, key: &[u8]) -> Option<&Row> {
        if table.is_sorted_by_key() { self.by_order.get(key) } else { self.by_key.get(key) }
    }

    /// In sort order, the rows whose encoded sort key is at least `from`, each with bytes that start with that key.
    pub fn starting_at<'a>(&'a self, from: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a Row)> {
        self.by_order.range::<_, [u8]>((Bound::Included(from), Bound::Unbounded)).map(|(key, row)| (&**key, row))
    }
}
