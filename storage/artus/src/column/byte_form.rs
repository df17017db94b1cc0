//! How the values of a type that has no integer form become byte strings, and back.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, IntervalMonthDayNanoType};
use arrow_array::{ArrayRef, BinaryViewArray, Decimal128Array, IntervalMonthDayNanoArray};
use arrow_buffer::{IntervalMonthDayNano, NullBuffer};
use arrow_schema::DataType;
use fulmar_types::{Interval, Numeric, Type, Value, decode_nested, key};

use crate::strings::Views;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteForm {
    Text,
    Bytea,
    Uuid,
    /// Months, days and microseconds, little-endian.
    Interval,
    /// Sixteen bytes, little-endian.
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// As in its array.
    Numeric,
    /// An array, a record or jsonb, as in its array.
    Nested(Type),
}

impl ByteForm {
    pub fn of(ty: Type) -> Option<Self> {
        Some(match (ty, ty.arrow()) {
            _ if ty.holds_bytes() => Self::Bytea,
            _ if ty.is_nested() => Self::Nested(ty),
            (Type::Uuid, _) => Self::Uuid,
            (Type::Interval(_), _) => Self::Interval,
            (Type::Numeric(_), DataType::BinaryView) => Self::Numeric,
            (_, DataType::Decimal128(precision, scale)) => Self::Decimal { precision, scale: scale as u8 },
            (_, DataType::Utf8View) => Self::Text,
            _ => return None,
        })
    }

    /// Whether the bytes order as the values do.
    pub fn is_bytewise(self) -> bool {
        matches!(self, Self::Text | Self::Bytea | Self::Uuid)
    }

    /// A canonical array as byte strings.
    pub fn split(self, values: &ArrayRef) -> BinaryViewArray {
        let of_interval = |interval: IntervalMonthDayNano| {
            let (months, days) = (i128::from(interval.months as u32), i128::from(interval.days as u32));
            (months | days << 32 | i128::from(interval.nanoseconds) << 64).to_le_bytes()
        };
        match self {
            Self::Text => values.as_string_view().clone().to_binary_view(),
            Self::Bytea | Self::Uuid | Self::Numeric | Self::Nested(_) => values.as_binary_view().clone(),
            Self::Interval => {
                values.as_primitive::<IntervalMonthDayNanoType>().iter().map(|value| value.map(of_interval)).collect()
            }
            Self::Decimal { .. } => {
                values.as_primitive::<Decimal128Type>().iter().map(|value| value.map(i128::to_le_bytes)).collect()
            }
        }
    }

    /// Null if the bytes are malformed.
    pub fn value(self, bytes: &[u8]) -> Value {
        match (self, <[u8; 16]>::try_from(bytes).map(i128::from_le_bytes)) {
            (Self::Text, _) => str::from_utf8(bytes).map_or(Value::Null, |text| Value::Text(text.into())),
            (Self::Bytea, _) => Value::Bytes(bytes.into()),
            (Self::Numeric, _) => Numeric::from_bytes(bytes).map_or(Value::Null, Value::Numeric),
            (Self::Nested(ty), _) => decode_nested(bytes, ty).unwrap_or_default(),
            (_, Err(_)) => Value::Null,
            (Self::Uuid, Ok(bits)) => Value::Uuid(bits.to_le_bytes()),
            (Self::Interval, Ok(bits)) => {
                let IntervalMonthDayNano { months, days, nanoseconds } = interval_of(bits);
                Value::Interval(Interval { months, days, micros: nanoseconds })
            }
            (Self::Decimal { .. }, Ok(i128::MAX)) => Value::Numeric(Numeric::NAN),
            (Self::Decimal { scale, .. }, Ok(bits)) => Value::Numeric(Numeric::from_fixed(bits, scale.into())),
        }
    }

    pub fn array(self, views: Views, nulls: Option<NullBuffer>) -> ArrayRef {
        let words = (0..views.len()).map(|row| views.get(row).try_into().map_or(0, i128::from_le_bytes));
        match self {
            Self::Interval => Arc::new(IntervalMonthDayNanoArray::new(words.map(interval_of).collect(), nulls)),
            Self::Decimal { precision, scale } => {
                let decimals = Decimal128Array::new(words.collect(), nulls);
                Arc::new(decimals.with_data_type(DataType::Decimal128(precision, scale as i8)))
            }
            Self::Text | Self::Bytea | Self::Uuid | Self::Numeric | Self::Nested(_) => views.into_array(nulls),
        }
    }

    /// A value's stored bytes, if they order as it does.
    #[inline]
    pub fn comparable(self, value: &Value) -> Option<&[u8]> {
        match (self, value) {
            (Self::Text, Value::Text(text)) => Some(text.as_bytes()),
            (Self::Bytea, Value::Bytes(bytes)) => Some(bytes),
            (Self::Uuid, Value::Uuid(bytes)) => Some(bytes),
            _ => None,
        }
    }

    /// How stored bytes compare with a value.
    #[inline]
    pub fn compare_with(self, stored: &[u8], value: &Value) -> Ordering {
        self.comparable(value).map_or_else(|| self.value(stored).cmp(value), |bytes| stored.cmp(bytes))
    }
}

fn interval_of(bits: i128) -> IntervalMonthDayNano {
    IntervalMonthDayNano::new(bits as i32, (bits >> 32) as i32, (bits >> 64) as i64)
}

/// Bytes that order as the values of one family do.
pub fn sort_key(value: &Value) -> Cow<'_, [u8]> {
    let mut bytes = Vec::new();
    match value {
        Value::Text(text) => return text.as_bytes().into(),
        Value::Bytes(bytes) => return bytes.into(),
        Value::Uuid(bytes) => return bytes.into(),
        Value::Int(int) => key::encode(&Value::Numeric(Numeric::from(*int)), Type::Numeric(None), &mut bytes),
        Value::Numeric(_) => key::encode(value, Type::Numeric(None), &mut bytes),
        Value::Interval(_) => key::encode(value, Type::Interval(None), &mut bytes),
        Value::Array(_) | Value::Record(_) | Value::Jsonb(_) => key::encode(value, Type::Record, &mut bytes),
        _ => {}
    }
    bytes.into()
}

/// What a zone map holds of a sort key: the eight bytes after the stem, extended with `filler`. It never orders two
/// keys the wrong way, but may not tell them apart.
pub fn abbreviate(sort_key: &[u8], stem: &[u8], filler: u8) -> i64 {
    let mut bytes = sort_key.iter().copied().chain(std::iter::repeat(filler));
    match bytes.by_ref().take(stem.len()).cmp(stem.iter().copied()) {
        Ordering::Less => i64::MIN,
        Ordering::Greater => i64::MAX,
        Ordering::Equal => bytes.take(8).fold(0, |word, byte| word << 8 | i64::from(byte)) ^ i64::MIN,
    }
}
