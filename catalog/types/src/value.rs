//! One value of any type, with SQL's equality, order and hash.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::modifier::trim_padding;
use crate::{Array, Interval, Jsonb, Numeric, Record, Type};

/// `Eq`, `Ord` and `Hash` are those of grouping and sorting: `1.0` equals `1.00` and the integer `1`, `-0` equals `0`,
/// NaN equals itself and follows every number, and null equals itself and comes last.
// Stored by position: add variants at the end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Of any width.
    Int(i64),
    /// Of either width.
    Float(f64),
    Numeric(Numeric),
    Text(String),
    Bytes(Vec<u8>),
    /// Days from 2000-01-01. `MIN` and `MAX` are the infinities.
    Date(i32),
    /// Microseconds from midnight.
    Time(i64),
    /// Microseconds from 2000-01-01, in UTC if the type has a zone. `MIN` and `MAX` are the infinities.
    Timestamp(i64),
    Interval(Interval),
    Uuid([u8; 16]),
    Array(Arc<Array>),
    Record(Arc<Record>),
    Jsonb(Jsonb),
}

/// SQL's order of floats: the zeros are equal, and NaN is greatest.
#[inline]
pub fn compare_floats(left: f64, right: f64) -> Ordering {
    left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
}

/// The one float that stands for all those equal to `value`.
#[inline]
pub(crate) fn normal_float(value: f64) -> f64 {
    const NAN: f64 = f64::from_bits(0x7ff8 << 48);
    if value.is_nan() { NAN } else { value + 0.0 }
}

/// The order of two values within an array or a record, where no cast has taken the padding from a `char`.
pub(crate) fn compare_as(left: &Value, right: &Value, ty: Type) -> Ordering {
    match (left, right, ty) {
        (Value::Text(a), Value::Text(b), Type::Char(_)) => trim_padding(a).cmp(trim_padding(b)),
        _ => left.cmp(right),
    }
}

/// The hash that goes with [`compare_as`].
pub(crate) fn hash_as(value: &Value, ty: Type, state: &mut impl Hasher) {
    match (value, ty) {
        (Value::Text(text), Type::Char(_)) => trim_padding(text).hash(state),
        _ => value.hash(state),
    }
}

impl Value {
    /// An array of one dimension that counts from 1.
    pub fn array(element: Type, values: impl IntoIterator<Item = Self>) -> Self {
        Array::new(element, values.into_iter().collect()).into()
    }

    /// An `int2vector` or an `oidvector`.
    pub fn vector(element: Type, values: impl IntoIterator<Item = Self>) -> Self {
        Array::counting_from(0, element, values.into_iter().collect()).into()
    }

    /// About how many bytes it holds beyond its own size.
    pub fn heap_size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Jsonb(json) => json.as_bytes().len(),
            Self::Array(array) => array.values.iter().map(|value| size_of_val(value) + value.heap_size()).sum(),
            Self::Record(record) => {
                record.fields.iter().map(|field| size_of_val(field) + field.value.heap_size()).sum()
            }
            _ => 0,
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether the two are equal and also print alike.
    pub fn identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Self::Numeric(a), Self::Numeric(b)) => a.scale() == b.scale() && a == b,
            (Self::Interval(a), Self::Interval(b)) => (a.months, a.days, a.micros) == (b.months, b.days, b.micros),
            (Self::Array(a), Self::Array(b)) => {
                a.dims == b.dims && a.values.iter().zip(&b.values).all(|(a, b)| a.identical(b))
            }
            (Self::Record(a), Self::Record(b)) => {
                let mut pairs = a.fields.iter().zip(&b.fields);
                a.fields.len() == b.fields.len()
                    && pairs.all(|(a, b)| a.name == b.name && a.ty == b.ty && a.value.identical(&b.value))
            }
            (Self::Jsonb(a), Self::Jsonb(b)) => a.as_bytes() == b.as_bytes(),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other) && self == other,
        }
    }

    /// The integer that an array holds for an integer, date, time or timestamp.
    #[inline]
    pub fn physical_int(&self) -> Option<i64> {
        match *self {
            Self::Int(n) | Self::Time(n) | Self::Timestamp(n) => Some(n),
            Self::Date(days) => Some(days.into()),
            _ => None,
        }
    }

    /// Values of one family compare with each other. Families are ordered only to keep `Ord` total.
    fn family(&self) -> u8 {
        match self {
            Self::Bool(_) => 0,
            Self::Int(_) | Self::Numeric(_) => 1,
            Self::Float(_) => 2,
            Self::Text(_) => 3,
            Self::Bytes(_) => 4,
            Self::Date(_) => 5,
            Self::Time(_) => 6,
            Self::Timestamp(_) => 7,
            Self::Interval(_) => 8,
            Self::Uuid(_) => 9,
            Self::Array(_) => 10,
            Self::Record(_) => 11,
            Self::Jsonb(_) => 12,
            Self::Null => u8::MAX,
        }
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b))
            | (Self::Time(a), Self::Time(b))
            | (Self::Timestamp(a), Self::Timestamp(b)) => a.cmp(b),
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => compare_floats(*a, *b),
            (Self::Numeric(a), Self::Numeric(b)) => a.cmp(b),
            (Self::Int(a), Self::Numeric(b)) => Numeric::from(*a).cmp(b),
            (Self::Numeric(a), Self::Int(b)) => a.cmp(&Numeric::from(*b)),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Date(a), Self::Date(b)) => a.cmp(b),
            (Self::Interval(a), Self::Interval(b)) => a.cmp(b),
            (Self::Uuid(a), Self::Uuid(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) => a.cmp(b),
            (Self::Record(a), Self::Record(b)) => a.cmp(b),
            (Self::Jsonb(a), Self::Jsonb(b)) => a.cmp(b),
            _ => self.family().cmp(&other.family()),
        }
    }
}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => state.write_u8(u8::MAX),
            Self::Bool(value) => value.hash(state),
            Self::Int(n) | Self::Time(n) | Self::Timestamp(n) => n.hash(state),
            Self::Float(value) => normal_float(*value).to_bits().hash(state),
            Self::Numeric(value) => value.hash(state),
            Self::Text(text) => text.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Date(days) => days.hash(state),
            Self::Interval(interval) => interval.hash(state),
            Self::Uuid(bytes) => bytes.hash(state),
            Self::Array(array) => array.hash(state),
            Self::Record(record) => record.hash(state),
            Self::Jsonb(json) => json.hash(state),
        }
    }
}
