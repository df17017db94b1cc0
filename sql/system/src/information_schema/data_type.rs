//! A type as the standard describes it.

use fulmar_state::SchemaId;
use fulmar_types::Type;

use crate::Names;

const MAX_STRING_BYTES: u32 = 1 << 30;
const MAX_CHARACTER_BYTES: u32 = 4;
const MAX_FRACTION_DIGITS: u8 = 6;

#[derive(Clone, Copy)]
pub(crate) struct DataType(pub Type);

impl DataType {
    pub fn character_length(self) -> Option<u32> {
        if let Type::Varchar(length) | Type::Char(length) = self.0 { length } else { None }
    }

    pub fn octet_length(self) -> Option<u32> {
        let bytes =
            self.character_length().map_or(MAX_STRING_BYTES, |length| length.saturating_mul(MAX_CHARACTER_BYTES));
        matches!(self.0, Type::Text | Type::Varchar(_) | Type::Char(_)).then_some(bytes.min(MAX_STRING_BYTES))
    }

    pub fn precision(self) -> Option<u32> {
        match self.0 {
            Type::Int2 => Some(16),
            Type::Int4 => Some(32),
            Type::Int8 => Some(64),
            Type::Float4 => Some(f32::MANTISSA_DIGITS),
            Type::Float8 => Some(f64::MANTISSA_DIGITS),
            Type::Numeric(modifier) => modifier.map(|(precision, _)| precision.into()),
            _ => None,
        }
    }

    pub fn radix(self) -> Option<u32> {
        if let Type::Numeric(_) = self.0 { Some(10) } else { self.precision().map(|_| 2) }
    }

    pub fn scale(self) -> Option<i64> {
        match self.0 {
            Type::Numeric(modifier) => modifier.map(|(_, scale)| scale.into()),
            ty => ty.is_integer().then_some(0),
        }
    }

    pub fn datetime_precision(self) -> Option<u32> {
        let digits = match self.0 {
            Type::Date => Some(0),
            Type::Time(digits) | Type::TimeTz(digits) | Type::Timestamp(digits) | Type::Timestamptz(digits) => digits,
            // The low half of the modifier has them, or all ones.
            Type::Interval(_) => u8::try_from(self.0.modifier() & 0xffff).ok(),
            _ => return None,
        };
        Some(digits.unwrap_or(MAX_FRACTION_DIGITS).into())
    }

    /// Such as `DAY TO SECOND(3)`.
    pub fn interval_type(self) -> Option<String> {
        self.0.to_string().strip_prefix("interval ").map(str::to_ascii_uppercase)
    }
}

/// The name of a type in the standard's words, and the schema and name that it has in `pg_type`.
pub(super) struct TypeNames<'a> {
    pub standard: String,
    pub schema: &'a str,
    pub name: String,
}

impl<'a> TypeNames<'a> {
    pub fn of(names: Names<'a>, oid: u32) -> Self {
        let found = names.named_type(oid);
        let schema = found.map_or(SchemaId::PG_CATALOG, |ty| ty.schema());
        let standard = match found {
            Some(ty) if ty.is_array || [Type::Int2Vector.oid(), Type::OidVector.oid()].contains(&oid) => "ARRAY".into(),
            _ if schema == SchemaId::PG_CATALOG => names.format_type(oid, None).unwrap_or_default(),
            _ => "USER-DEFINED".into(),
        };
        Self { standard, schema: names.schema_name(schema), name: found.map(|ty| ty.name().into()).unwrap_or_default() }
    }
}
