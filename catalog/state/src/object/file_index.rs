//! What the catalog knows of a file's inverted index, and the bitmaps from its values to the file's tablets.
//!
//! They are made with the file and never change, so apply has nothing to keep up and every version has its own.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use fulmar_types::{Test, Value};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileIndex {
    /// By id.
    pub column: u32,
    pub bytes: u64,
    /// None if the column has too many values in the file.
    pub tablets: Option<Arc<ValueTablets>>,
}

/// Every value of one column of a file, and the tablets that hold it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueTablets {
    /// Ascending. A null comes last.
    values: Box<[Value]>,
    /// For each value, places among the file's tablets. Empty if the file has only one.
    tablets: Box<[RoaringBitmap]>,
}

impl ValueTablets {
    /// Takes the values in order.
    pub fn new(values: impl Iterator<Item = (Value, RoaringBitmap)>) -> Self {
        let (values, mut tablets): (Vec<_>, Vec<_>) = values.unzip();
        if tablets.iter().all(|tablets| tablets.max() == Some(0)) {
            tablets.clear();
        }
        Self { values: values.into(), tablets: tablets.into() }
    }

    /// The places of the tablets that hold a value which passes.
    pub fn passing(&self, test: &Test) -> RoaringBitmap {
        match test {
            Test::In(sought) => self.holding(sought.iter().filter_map(|value| self.values.binary_search(value).ok())),
            Test::Range(low, high) => {
                let start = self.values.partition_point(|value| !(low.as_ref(), Bound::Unbounded).contains(value));
                let is_within = |value: &Value| !value.is_null() && (Bound::Unbounded, high.as_ref()).contains(value);
                self.holding(start..self.values.partition_point(is_within))
            }
            _ => self.holding((0..self.values.len()).filter(|&place| test.matches(&self.values[place]))),
        }
    }

    fn holding(&self, mut places: impl Iterator<Item = usize>) -> RoaringBitmap {
        if self.tablets.is_empty() {
            return places.next().map(|_| 0).into_iter().collect();
        }
        places.filter_map(|place| self.tablets.get(place)).fold(RoaringBitmap::new(), |all, tablets| all | tablets)
    }
}
