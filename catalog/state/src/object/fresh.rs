//! Rows that are in the log but not yet in a file, indexed so that a seek is logarithmic.

use std::ops::Bound;
use std::sync::Arc;

use fulmar_types::Value;
use imbl::{OrdMap, Vector};
use serde::{Deserialize, Serialize};

use crate::{RowSet, Table};

/// A transaction numbers its uncommitted rows from here, far above every committed row.
pub const OWN_ROWS: u64 = 1 << 62;

/// A value for each column of the table.
pub type Row = Arc<[Value]>;

/// About how much memory a row takes.
pub fn row_bytes(row: &[Value]) -> usize {
    size_of::<FreshRow>() + size_of_val(row) + row.iter().map(Value::heap_size).sum::<usize>()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FreshRow {
    pub id: u64,
    pub version: u64,
    pub values: Row,
}

type Index = OrdMap<Arc<[u8]>, FreshRow>;

/// The indexes hold only live rows. An aggregate table's facts have none: they are merged when they are read.
#[derive(Clone, Debug, Default)]
pub struct Fresh {
    /// In order of id, and so of version. Deleted rows stay, for the versions that still see them.
    rows: Vector<FreshRow>,
    /// By sort key, followed by the row's id unless a unique key tells it apart.
    by_order: Index,
    /// One for each unique key. Empty for a key that is the sort order.
    by_key: Vec<Index>,
    bytes: usize,
}

impl Fresh {
    pub fn new(table: &Table, rows: impl IntoIterator<Item = FreshRow>) -> Self {
        Self::with_dead(table, rows, &RowSet::new())
    }

    pub fn with_dead(table: &Table, rows: impl IntoIterator<Item = FreshRow>, dead: &RowSet) -> Self {
        let mut fresh = Self::default();
        fresh.append(table, rows, dead);
        fresh
    }

    /// The caller has checked that no live row has any of these rows' keys.
    pub fn extend(&mut self, table: &Table, rows: impl IntoIterator<Item = FreshRow>) {
        self.append(table, rows, &RowSet::new());
    }

    fn append(&mut self, table: &Table, rows: impl IntoIterator<Item = FreshRow>, dead: &RowSet) {
        let (is_indexed, mut key) = (!table.is_aggregate(), Vec::new());
        for row in rows {
            if is_indexed && !dead.contains(row.id) {
                self.in_each_index(table, &row, &mut key, |index, key| drop(index.insert(key.into(), row.clone())));
            }
            self.bytes += row_bytes(&row.values);
            self.rows.push_back(row);
        }
    }

    /// Takes a deleted row out of the indexes. False if it is not among these rows.
    pub fn remove(&mut self, table: &Table, id: u64) -> bool {
        let Some(row) = self.row(id).cloned() else { return false };
        if !table.is_aggregate() {
            self.in_each_index(table, &row, &mut Vec::new(), |index, key| {
                if index.get(key).is_some_and(|indexed| indexed.id == id) {
                    index.remove(key);
                }
            });
        }
        true
    }

    fn in_each_index(&mut self, table: &Table, row: &FreshRow, key: &mut Vec<u8>, act: impl Fn(&mut Index, &[u8])) {
        let mut is_in_order = table.sort_by.is_empty();
        for number in 0..table.keys.len() {
            key.clear();
            if !table.encode_key(number, &row.values, key) {
                continue;
            }
            if !table.is_sorted_by(number) {
                self.by_key.resize_with(table.keys.len(), Index::new);
                act(&mut self.by_key[number], key);
            } else if !std::mem::replace(&mut is_in_order, true) {
                act(&mut self.by_order, key);
            }
        }
        if !is_in_order {
            key.clear();
            table.encode(&table.sort_by, &row.values, key);
            key.extend(row.id.to_be_bytes());
            act(&mut self.by_order, key);
        }
    }

    /// Oldest first, dead or live.
    pub fn rows(&self) -> &Vector<FreshRow> {
        &self.rows
    }

    /// Dead or live.
    pub fn row(&self, id: u64) -> Option<&FreshRow> {
        self.rows.get(self.index_of(id)?)
    }

    /// Where a row is in [`Self::rows`].
    pub fn index_of(&self, id: u64) -> Option<usize> {
        // Ids are consecutive, but for where a bulk file took some.
        let guess = usize::try_from(id.checked_sub(self.rows.front()?.id)?).ok()?;
        if self.rows.get(guess).is_some_and(|row| row.id == id) {
            return Some(guess);
        }
        self.rows.binary_search_by_key(&id, |row| row.id).ok()
    }

    /// The rows written after `version`, newest first, dead or live.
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

    /// The live row that has these bytes for one of the table's `keys`.
    pub fn get(&self, table: &Table, key: usize, bytes: &[u8]) -> Option<&FreshRow> {
        if table.is_sorted_by(key) { self.by_order.get(bytes) } else { self.by_key.get(key)?.get(bytes) }
    }

    /// In sort order, the live rows whose encoded sort key is at least `from`, each with bytes that start with its key.
    pub fn starting_at<'a>(&'a self, from: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a FreshRow)> {
        self.by_order.range::<_, [u8]>((Bound::Included(from), Bound::Unbounded)).map(|(key, row)| (&**key, row))
    }
}
