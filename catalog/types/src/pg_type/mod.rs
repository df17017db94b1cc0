//! The SQL types.

mod description;
mod properties;
mod typmod;

use serde::{Deserialize, Serialize};

pub(crate) use self::description::ENUM_MARK;
use crate::datetime::IntervalModifier;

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
    Interval(Option<IntervalModifier>),
    Uuid,
    /// A string literal or a null whose context has not given it a type.
    Unknown,
    /// The sketches are held as bytes, in the forms of [`sketch`](crate::sketch).
    Hll,
    DdSketch,
    /// Held as an integer from 0 to `u32::MAX`.
    Oid,
    /// An oid whose text form is its object's name.
    Reg(RegKind),
    /// A string of up to 63 bytes.
    Name,
    /// `"char"`: one byte, held as an integer from 0 to 255.
    InternalChar,
    Array(Element),
    /// Its values name their own fields and types.
    Record,
    /// By its oid. Held as an integer, the label's rank.
    Enum(u32),
    /// Held as text.
    Json,
    Jsonb,
    /// Held as text.
    JsonPath,
    /// This and the next three are held as bytes that are in SQL's order.
    Inet,
    Cidr,
    TsVector,
    TsQuery,
    /// Held as an integer: see [`TimeTz`](crate::datetime::TimeTz).
    TimeTz(Option<u8>),
    /// Held as the empty text.
    Void,
    /// The vectors are arrays that count from 0, with a text form of their own.
    Int2Vector,
    OidVector,
    /// Held as text.
    AclItem,
    /// Held as text.
    PgNodeTree,
    /// This and the next four are held as integers that are never negative.
    Xid,
    Xid8,
    Cid,
    /// The block is above the offset's 16 bits.
    Tid,
    PgLsn,
    /// Only in signatures.
    Pseudo(Pseudo),
}

// Stored by position: add variants at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RegKind {
    Class,
    Type,
    Proc,
    Procedure,
    Oper,
    Operator,
    Namespace,
    Role,
    Config,
    Dictionary,
    Collation,
}

// Stored by position: add variants at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pseudo {
    Any,
    AnyElement,
    AnyArray,
    AnyNonArray,
    AnyEnum,
    AnyCompatible,
    AnyCompatibleArray,
    AnyCompatibleNonArray,
}

impl Pseudo {
    pub fn is_array(self) -> bool {
        matches!(self, Self::AnyArray | Self::AnyCompatibleArray)
    }

    /// Whether its arguments are cast to a common type. Those of the others must have one type already.
    pub fn is_compatible(self) -> bool {
        matches!(self, Self::AnyCompatible | Self::AnyCompatibleArray | Self::AnyCompatibleNonArray)
    }
}

/// The type of an array's elements, in a form that lets [`Type`] be `Copy`. [`Type::array`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Element {
    oid: u32,
    modifier: i32,
}

impl Element {
    pub const fn ty(self) -> Type {
        match Type::built_in(self.oid) {
            Some(ty) => ty.with_modifier(self.modifier),
            None => Type::Enum(self.oid),
        }
    }
}
