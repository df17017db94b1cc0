//! The SQL types, with PostgreSQL's identifiers and the Arrow type that holds each.

use std::fmt;

use arrow_schema::{DataType, IntervalUnit};
use serde::{Deserialize, Serialize};

use crate::Element;

/// PostgreSQL counts a length word into the modifiers of strings and numerics.
const MODIFIER_HEADER: i32 = 4;

// Stored by position: add variants at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    /// Precision and scale.
    Numeric(Option<(u16, i16)>),
    Text,
    Varchar(Option<u32>),
    /// With a length, values are held without trailing spaces and padded on output. Without, they are verbatim.
    Char(Option<u32>),
    Bytea,
    Date,
    /// Digits kept after the decimal point, as for the timestamps.
    Time(Option<u8>),
    Timestamp(Option<u8>),
    Timestamptz(Option<u8>),
    Interval,
    Uuid,
    /// A string literal or a null whose context has not given it a type.
    Unknown,
    /// The sketches are held as bytes, in the forms of [`sketch`](crate::sketch).
    Hll,
    DdSketch,
    /// Held as an integer from 0 to `u32::MAX`.
    Oid,
    /// An oid whose text form is its relation's name.
    RegClass,
    /// A string of up to 63 bytes.
    Name,
    /// `"char"`: one byte, held as an integer from 0 to 255.
    InternalChar,
    Array(Element),
}

impl Type {
    /// Every type but the arrays, without modifiers.
    pub const ALL: [Self; 24] = [
        Self::Bool,
        Self::Int2,
        Self::Int4,
        Self::Int8,
        Self::Float4,
        Self::Float8,
        Self::Numeric(None),
        Self::Text,
        Self::Varchar(None),
        Self::Char(None),
        Self::Bytea,
        Self::Date,
        Self::Time(None),
        Self::Timestamp(None),
        Self::Timestamptz(None),
        Self::Interval,
        Self::Uuid,
        Self::Unknown,
        Self::Hll,
        Self::DdSketch,
        Self::Oid,
        Self::RegClass,
        Self::Name,
        Self::InternalChar,
    ];

    /// `pg_type`'s oid, typname and typlen, and the name in SQL.
    fn description(self) -> (u32, &'static str, i16, &'static str) {
        match self {
            Self::Bool => (16, "bool", 1, "boolean"),
            Self::Int2 => (21, "int2", 2, "smallint"),
            Self::Int4 => (23, "int4", 4, "integer"),
            Self::Int8 => (20, "int8", 8, "bigint"),
            Self::Float4 => (700, "float4", 4, "real"),
            Self::Float8 => (701, "float8", 8, "double precision"),
            Self::Numeric(_) => (1700, "numeric", -1, "numeric"),
            Self::Text => (25, "text", -1, "text"),
            Self::Varchar(_) => (1043, "varchar", -1, "character varying"),
            Self::Char(_) => (1042, "bpchar", -1, "character"),
            Self::Bytea => (17, "bytea", -1, "bytea"),
            Self::Date => (1082, "date", 4, "date"),
            Self::Time(_) => (1083, "time", 8, "time without time zone"),
            Self::Timestamp(_) => (1114, "timestamp", 8, "timestamp without time zone"),
            Self::Timestamptz(_) => (1184, "timestamptz", 8, "timestamp with time zone"),
            Self::Interval => (1186, "interval", 16, "interval"),
            Self::Uuid => (2950, "uuid", 16, "uuid"),
            Self::Unknown => (705, "unknown", -2, "unknown"),
            // PostgreSQL's releases give no object an oid from 8000 to 9999.
            Self::Hll => (9001, "hll", -1, "hll"),
            Self::DdSketch => (9002, "ddsketch", -1, "ddsketch"),
            Self::Oid => (26, "oid", 4, "oid"),
            Self::RegClass => (2205, "regclass", 4, "regclass"),
            Self::Name => (19, "name", 64, "name"),
            Self::InternalChar => (18, "char", 1, "\"char\""),
            Self::Array(Element::Text) => (1009, "_text", -1, "text[]"),
            Self::Array(Element::Name) => (1003, "_name", -1, "name[]"),
        }
    }

    pub fn oid(self) -> u32 {
        self.description().0
    }

    pub fn from_oid(oid: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.oid() == oid)
    }

    /// The name in `pg_type`, such as `int4`. `Display` gives the name in SQL, such as `integer`.
    pub fn name(self) -> &'static str {
        self.description().1
    }

    /// `typlen`: the size in bytes, or negative where it varies.
    pub fn length(self) -> i16 {
        self.description().2
    }

    /// `atttypmod`: -1 where there is none.
    pub fn modifier(self) -> i32 {
        match self {
            Self::Numeric(Some((precision, scale))) => {
                ((i32::from(precision) << 16) | (i32::from(scale) & 0x7ff)) + MODIFIER_HEADER
            }
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => (length as i32).saturating_add(MODIFIER_HEADER),
            Self::Time(Some(digits)) | Self::Timestamp(Some(digits)) | Self::Timestamptz(Some(digits)) => digits.into(),
            _ => -1,
        }
    }

    /// The same type with no modifier.
    pub const fn base(self) -> Self {
        match self {
            Self::Numeric(_) => Self::Numeric(None),
            Self::Varchar(_) => Self::Varchar(None),
            Self::Char(_) => Self::Char(None),
            Self::Time(_) => Self::Time(None),
            Self::Timestamp(_) => Self::Timestamp(None),
            Self::Timestamptz(_) => Self::Timestamptz(None),
            other => other,
        }
    }

    /// The type of the canonical array.
    ///
    /// In a decimal the native maximum stands for NaN. An interval's nanoseconds field holds microseconds. A numeric
    /// that no decimal fits is held as [`Numeric::write_bytes`](crate::Numeric::write_bytes) gives it.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int2 | Self::InternalChar => DataType::Int16,
            Self::Int4 | Self::Date => DataType::Int32,
            Self::Int8 | Self::Time(_) | Self::Timestamp(_) | Self::Timestamptz(_) => DataType::Int64,
            Self::Oid | Self::RegClass => DataType::Int64,
            Self::Float4 => DataType::Float32,
            Self::Float8 => DataType::Float64,
            Self::Numeric(_) => match self.fixed_decimal() {
                Some((precision @ ..=18, scale)) => DataType::Decimal64(precision, scale as i8),
                Some((precision, scale)) => DataType::Decimal128(precision, scale as i8),
                None => DataType::BinaryView,
            },
            Self::Text | Self::Varchar(_) | Self::Char(_) | Self::Name | Self::Unknown => DataType::Utf8View,
            Self::Bytea | Self::Uuid | Self::Hll | Self::DdSketch | Self::Array(_) => DataType::BinaryView,
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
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

    /// Text, varchar, char or name.
    pub fn is_string(self) -> bool {
        matches!(self, Self::Text | Self::Varchar(_) | Self::Char(_) | Self::Name)
    }

    pub fn is_sketch(self) -> bool {
        matches!(self, Self::Hll | Self::DdSketch)
    }

    /// Oid or regclass.
    pub fn is_oid(self) -> bool {
        matches!(self, Self::Oid | Self::RegClass)
    }

    /// Whether its values are [`Value::Bytes`](crate::Value::Bytes).
    pub fn holds_bytes(self) -> bool {
        matches!(self, Self::Bytea | Self::Hll | Self::DdSketch | Self::Array(_))
    }

    /// Whether SQL can compare, sort and group its values, and so have them in a key.
    pub fn is_comparable(self) -> bool {
        !matches!(self, Self::Hll | Self::DdSketch | Self::Array(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.description().3;
        match *self {
            Self::Numeric(Some((precision, scale))) => write!(f, "{name}({precision},{scale})"),
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => write!(f, "{name}({length})"),
            Self::Time(Some(digits)) | Self::Timestamp(Some(digits)) | Self::Timestamptz(Some(digits)) => {
                f.write_str(&name.replacen(' ', &format!("({digits}) "), 1))
            }
            _ => f.write_str(name),
        }
    }
}
