//! Rows as values. Each carries the names and types of its fields, so that the type `record` needs no catalog.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::value::{compare_as, hash_as};
use crate::{Error, Result, SqlState, Type, Value};

/// Arrays and records within one another.
pub(crate) const MAX_DEPTH: u32 = 24;
const MAX_ESCAPE_BYTES: u64 = 1 << 30;

/// `Eq`, `Ord` and `Hash` are those of sorting: by the values in turn, with nulls equal and last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: Arc<str>,
    pub ty: Type,
    pub value: Value,
}

impl Value {
    /// Refuses a record that is nested too deeply to print.
    pub fn record(fields: Vec<Field>) -> Result<Self> {
        let is_nested = |field: &Field| matches!(field.value, Self::Array(_) | Self::Record(_));
        let has_nested = fields.iter().any(is_nested);
        let record = Self::Record(Arc::new(Record { fields }));
        if has_nested && escape_bytes(&record, 0) > MAX_ESCAPE_BYTES {
            return Err(Error::new(SqlState::ProgramLimitExceeded, "record is too large or too deeply nested"));
        }
        Ok(record)
    }
}

/// A bound on what quoting adds to the text form, in which each level doubles the quotes of those within it.
fn escape_bytes(value: &Value, depth: u32) -> u64 {
    let within = |sum: u64, value: &Value| sum.saturating_add(escape_bytes(value, depth + 1));
    let quotes = match value {
        _ if depth > MAX_DEPTH => return u64::MAX,
        Value::Array(array) => return array.values.iter().fold(1 << depth, within),
        Value::Record(record) => return record.fields.iter().map(|field| &field.value).fold(1 << depth, within),
        Value::Text(text) => memchr::memchr2_iter(b'"', b'\\', text.as_bytes()).count(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Jsonb(json) => json.as_bytes().len(),
        _ => 0,
    };
    (quotes as u64 + 1) << depth
}

impl Ord for Record {
    fn cmp(&self, other: &Self) -> Ordering {
        let mut pairs = self.fields.iter().zip(&other.fields).map(|(a, b)| compare_as(&a.value, &b.value, a.ty));
        pairs.find(|order| order.is_ne()).unwrap_or_else(|| self.fields.len().cmp(&other.fields.len()))
    }
}

impl PartialOrd for Record {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Record {}

impl Hash for Record {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fields.iter().for_each(|field| hash_as(&field.value, field.ty, state));
    }
}
