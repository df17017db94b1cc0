//! How each type's values are held, and what can be done with them.

use arrow_schema::{DataType, IntervalUnit};

use super::Type;

impl Type {
    /// The type of the canonical array.
    ///
    /// In a decimal the native maximum stands for NaN. An interval's nanoseconds field holds microseconds. A numeric
    /// that no decimal fits is held as [`Numeric::write_bytes`](crate::Numeric::write_bytes) gives it.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int2 | Self::InternalChar => DataType::Int16,
            Self::Int4 | Self::Date => DataType::Int32,
            Self::Float4 => DataType::Float32,
            Self::Float8 => DataType::Float64,
            Self::Numeric(_) => match self.fixed_decimal() {
                Some((precision @ ..=18, scale)) => DataType::Decimal64(precision, scale as i8),
                Some((precision, scale)) => DataType::Decimal128(precision, scale as i8),
                None => DataType::BinaryView,
            },
            Self::Interval(_) => DataType::Interval(IntervalUnit::MonthDayNano),
            _ if self.holds_int64() => DataType::Int64,
            _ if self.holds_text() => DataType::Utf8View,
            _ => DataType::BinaryView,
        }
    }

    /// The precision and scale of a numeric whose canonical array is a decimal.
    pub fn fixed_decimal(self) -> Option<(u8, u8)> {
        match self {
            Self::Numeric(Some((precision @ 1..=38, scale @ 0..))) if scale as u16 <= precision => {
                Some((precision as u8, scale as u8))
            }
            _ => None,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float4 | Self::Float8)
    }

    pub fn is_interval(self) -> bool {
        matches!(self, Self::Interval(_))
    }

    /// Text, varchar, char or name.
    pub fn is_string(self) -> bool {
        matches!(self, Self::Text | Self::Varchar(_) | Self::Char(_) | Self::Name)
    }

    pub fn is_sketch(self) -> bool {
        matches!(self, Self::Hll | Self::DdSketch)
    }

    /// Oid or one of the `reg` types.
    pub fn is_oid(self) -> bool {
        matches!(self, Self::Oid | Self::Reg(_))
    }

    /// Whether it is no type for a column.
    pub fn is_pseudo(self) -> bool {
        self.category() == b'P' || self == Self::Unknown
    }

    /// Whether its canonical array is of 64-bit integers.
    #[inline]
    pub fn holds_int64(self) -> bool {
        matches!(self, Self::Int8 | Self::Time(_) | Self::TimeTz(_) | Self::Timestamp(_) | Self::Timestamptz(_))
            || matches!(self, Self::Oid | Self::Reg(_) | Self::Enum(_))
            || matches!(self, Self::Xid | Self::Xid8 | Self::Cid | Self::Tid | Self::PgLsn)
    }

    /// Whether its values are [`Value::Text`](crate::Value::Text).
    #[inline]
    pub fn holds_text(self) -> bool {
        self.is_string()
            || matches!(self, Self::Unknown | Self::Json | Self::JsonPath | Self::Void | Self::AclItem)
            || matches!(self, Self::PgNodeTree | Self::Pseudo(_))
    }

    /// Whether its values are [`Value::Bytes`](crate::Value::Bytes).
    pub fn holds_bytes(self) -> bool {
        self.is_sketch() || matches!(self, Self::Bytea | Self::Inet | Self::Cidr | Self::TsVector | Self::TsQuery)
    }

    /// An array, a record or jsonb, whose column holds bytes that are not in SQL's order.
    #[inline]
    pub fn is_nested(self) -> bool {
        matches!(self, Self::Array(_) | Self::Int2Vector | Self::OidVector | Self::Record | Self::Jsonb)
    }

    /// Whether SQL can compare, sort and group its values, and so have them in a key.
    pub fn is_comparable(self) -> bool {
        match self {
            Self::Array(element) => element.ty().is_comparable(),
            Self::Hll | Self::DdSketch | Self::Json | Self::JsonPath | Self::Void | Self::Pseudo(_) => false,
            _ => true,
        }
    }

    /// Whether two values may be equal and yet print differently, as `1.0` and `1.00` do.
    pub fn has_unlike_equals(self) -> bool {
        match self {
            Self::Array(element) => element.ty().has_unlike_equals(),
            Self::Float4 | Self::Float8 | Self::Numeric(None) | Self::Interval(_) | Self::Char(None) => true,
            other => matches!(other, Self::Record | Self::Jsonb),
        }
    }

    /// Whether reading or printing a value needs [`Style::names`](crate::Style::names). A record's depends on its
    /// fields, so whatever makes one must ask of them.
    pub fn needs_names(self) -> bool {
        matches!(self.element().unwrap_or(self), Self::Reg(_) | Self::Enum(_))
    }
}
