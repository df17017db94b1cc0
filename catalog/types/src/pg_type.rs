//! The SQL types, with PostgreSQL's identifiers and the Arrow type that holds each.

use std::fmt;

use arrow_schema::{DataType, IntervalUnit};
use serde::{Deserialize, Serialize};

use crate::datetime::IntervalModifier;

/// PostgreSQL counts a length word into the modifiers of strings and numerics.
const MODIFIER_HEADER: i32 = 4;
/// `Display` has no catalog, so it writes this and an enum's oid. [`name_enums`](crate::name_enums) puts in the name.
pub(crate) const ENUM_MARK: &str = "enum#";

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

/// A type's row of `pg_type`, and its name in SQL.
#[derive(Clone, Copy)]
struct Description {
    oid: u32,
    /// 0 if there is no array of the type.
    array_oid: u32,
    name: &'static str,
    array_name: &'static str,
    length: i16,
    category: u8,
    sql_name: &'static str,
}

macro_rules! built_in_types {
    ($($variant:ident $(($($inner:tt)*))?: $oid:literal, $array:literal, $name:literal, $length:literal,
        $category:literal, $sql:literal;)*) => {
        impl Type {
            /// Every built-in type but the arrays, without modifiers.
            pub const ALL: [Self; [$($oid),*].len()] = [$(Self::$variant $(($($inner)*))?),*];

            const fn built_in(oid: u32) -> Option<Self> {
                match oid {
                    $($oid => Some(Self::$variant $(($($inner)*))?),)*
                    _ => None,
                }
            }

            #[inline]
            const fn description(self) -> Description {
                match self.without_own_modifier() {
                    $(Self::$variant $(($($inner)*))? => Description {
                        oid: $oid,
                        array_oid: $array,
                        name: $name,
                        array_name: concat!("_", $name),
                        length: $length,
                        category: $category,
                        sql_name: $sql,
                    },)*
                    other => other.derived_description(),
                }
            }
        }
    };
}

built_in_types! {
    Bool: 16, 1000, "bool", 1, b'B', "boolean";
    Int2: 21, 1005, "int2", 2, b'N', "smallint";
    Int4: 23, 1007, "int4", 4, b'N', "integer";
    Int8: 20, 1016, "int8", 8, b'N', "bigint";
    Float4: 700, 1021, "float4", 4, b'N', "real";
    Float8: 701, 1022, "float8", 8, b'N', "double precision";
    Numeric(None): 1700, 1231, "numeric", -1, b'N', "numeric";
    Text: 25, 1009, "text", -1, b'S', "text";
    Varchar(None): 1043, 1015, "varchar", -1, b'S', "character varying";
    Char(None): 1042, 1014, "bpchar", -1, b'S', "character";
    Bytea: 17, 1001, "bytea", -1, b'U', "bytea";
    Date: 1082, 1182, "date", 4, b'D', "date";
    Time(None): 1083, 1183, "time", 8, b'D', "time without time zone";
    Timestamp(None): 1114, 1115, "timestamp", 8, b'D', "timestamp without time zone";
    Timestamptz(None): 1184, 1185, "timestamptz", 8, b'D', "timestamp with time zone";
    Interval(None): 1186, 1187, "interval", 16, b'T', "interval";
    Uuid: 2950, 2951, "uuid", 16, b'U', "uuid";
    Unknown: 705, 0, "unknown", -2, b'X', "unknown";
    // PostgreSQL's releases give no object an oid from 8000 to 9999.
    Hll: 9001, 9003, "hll", -1, b'U', "hll";
    DdSketch: 9002, 9004, "ddsketch", -1, b'U', "ddsketch";
    Oid: 26, 1028, "oid", 4, b'N', "oid";
    Reg(RegKind::Class): 2205, 2210, "regclass", 4, b'N', "regclass";
    Name: 19, 1003, "name", 64, b'S', "name";
    InternalChar: 18, 1002, "char", 1, b'Z', "\"char\"";
    Record: 2249, 2287, "record", -1, b'P', "record";
    Json: 114, 199, "json", -1, b'U', "json";
    Jsonb: 3802, 3807, "jsonb", -1, b'U', "jsonb";
    JsonPath: 4072, 4073, "jsonpath", -1, b'U', "jsonpath";
    Inet: 869, 1041, "inet", -1, b'I', "inet";
    Cidr: 650, 651, "cidr", -1, b'I', "cidr";
    TsVector: 3614, 3643, "tsvector", -1, b'U', "tsvector";
    TsQuery: 3615, 3645, "tsquery", -1, b'U', "tsquery";
    TimeTz(None): 1266, 1270, "timetz", 12, b'D', "time with time zone";
    Void: 2278, 0, "void", 4, b'P', "void";
    Int2Vector: 22, 1006, "int2vector", -1, b'A', "int2vector";
    OidVector: 30, 1013, "oidvector", -1, b'A', "oidvector";
    AclItem: 1033, 1034, "aclitem", 16, b'U', "aclitem";
    PgNodeTree: 194, 0, "pg_node_tree", -1, b'Z', "pg_node_tree";
    Xid: 28, 1011, "xid", 4, b'U', "xid";
    Xid8: 5069, 271, "xid8", 8, b'U', "xid8";
    Cid: 29, 1012, "cid", 4, b'U', "cid";
    Tid: 27, 1010, "tid", 6, b'U', "tid";
    PgLsn: 3220, 3221, "pg_lsn", 8, b'U', "pg_lsn";
    Reg(RegKind::Type): 2206, 2211, "regtype", 4, b'N', "regtype";
    Reg(RegKind::Proc): 24, 1008, "regproc", 4, b'N', "regproc";
    Reg(RegKind::Procedure): 2202, 2207, "regprocedure", 4, b'N', "regprocedure";
    Reg(RegKind::Oper): 2203, 2208, "regoper", 4, b'N', "regoper";
    Reg(RegKind::Operator): 2204, 2209, "regoperator", 4, b'N', "regoperator";
    Reg(RegKind::Namespace): 4089, 4090, "regnamespace", 4, b'N', "regnamespace";
    Reg(RegKind::Role): 4096, 4097, "regrole", 4, b'N', "regrole";
    Reg(RegKind::Config): 3734, 3735, "regconfig", 4, b'N', "regconfig";
    Reg(RegKind::Dictionary): 3769, 3770, "regdictionary", 4, b'N', "regdictionary";
    Reg(RegKind::Collation): 4191, 4192, "regcollation", 4, b'N', "regcollation";
    Pseudo(Pseudo::Any): 2276, 0, "any", 4, b'P', "\"any\"";
    Pseudo(Pseudo::AnyElement): 2283, 0, "anyelement", 4, b'P', "anyelement";
    Pseudo(Pseudo::AnyArray): 2277, 0, "anyarray", -1, b'P', "anyarray";
    Pseudo(Pseudo::AnyNonArray): 2776, 0, "anynonarray", 4, b'P', "anynonarray";
    Pseudo(Pseudo::AnyEnum): 3500, 0, "anyenum", 4, b'P', "anyenum";
    Pseudo(Pseudo::AnyCompatible): 5077, 0, "anycompatible", 4, b'P', "anycompatible";
    Pseudo(Pseudo::AnyCompatibleArray): 5078, 0, "anycompatiblearray", -1, b'P', "anycompatiblearray";
    Pseudo(Pseudo::AnyCompatibleNonArray): 5079, 0, "anycompatiblenonarray", 4, b'P', "anycompatiblenonarray";
}

impl Type {
    #[expect(non_upper_case_globals)]
    pub const RegClass: Self = Self::Reg(RegKind::Class);

    /// Of an array or an enum, whose own name only the catalog knows.
    const fn derived_description(self) -> Description {
        if let Self::Array(element) = self {
            let of = element.ty().description();
            let category = if of.category == b'P' { b'P' } else { b'A' };
            return Description { oid: of.array_oid, array_oid: 0, name: of.array_name, length: -1, category, ..of };
        }
        let Self::Enum(oid) = self else { panic!("a built-in type is not described") };
        let (name, array_oid) = ("enum", oid.wrapping_add(1));
        Description { oid, array_oid, name, array_name: "_enum", length: 4, category: b'E', sql_name: name }
    }

    pub const fn oid(self) -> u32 {
        self.description().oid
    }

    /// A built-in type, or an array of one.
    pub fn from_oid(oid: u32) -> Option<Self> {
        Self::built_in(oid).or_else(|| Self::ALL.into_iter().find(|ty| ty.description().array_oid == oid)?.array())
    }

    /// A built-in type by its name in `pg_type` or in SQL: `int4`, `integer`, `_int4`, `int4[]`. `char` is `"char"`.
    pub fn named(name: &str) -> Option<Self> {
        let scalar = |name| Self::ALL.into_iter().find(|ty| ty.name() == name || ty.description().sql_name == name);
        match name.strip_suffix("[]").or_else(|| name.strip_prefix('_')) {
            Some(element) => scalar(element)?.array(),
            None => scalar(name),
        }
    }

    /// The name in `pg_type`, such as `int4`, unless it is an enum's. `Display` gives the name in SQL: `integer`.
    pub const fn name(self) -> &'static str {
        self.description().name
    }

    /// `typlen`: the size in bytes, or negative where it varies.
    #[inline]
    pub const fn length(self) -> i16 {
        self.description().length
    }

    /// `typcategory`, a letter.
    pub const fn category(self) -> u8 {
        self.description().category
    }

    /// The type of an array of this type, with its modifier. There is none for an array.
    pub const fn array(self) -> Option<Self> {
        let Description { oid, array_oid, .. } = self.description();
        if array_oid == 0 { None } else { Some(Self::Array(Element { oid, modifier: self.modifier() })) }
    }

    /// The type of the elements of an array or a vector.
    #[inline]
    pub const fn element(self) -> Option<Self> {
        match self {
            Self::Array(element) => Some(element.ty()),
            Self::Int2Vector => Some(Self::Int2),
            Self::OidVector => Some(Self::Oid),
            _ => None,
        }
    }

    /// `atttypmod`: -1 where there is none.
    pub const fn modifier(self) -> i32 {
        match self {
            Self::Numeric(Some((precision, scale))) => {
                (((precision as i32) << 16) | (scale as i32 & 0x7ff)) + MODIFIER_HEADER
            }
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => (length as i32).saturating_add(MODIFIER_HEADER),
            Self::Time(Some(digits))
            | Self::TimeTz(Some(digits))
            | Self::Timestamp(Some(digits))
            | Self::Timestamptz(Some(digits)) => digits as i32,
            Self::Interval(Some(modifier)) => modifier.typmod(),
            Self::Array(element) => element.modifier,
            _ => -1,
        }
    }

    /// The inverse of [`modifier`](Self::modifier). A type that takes none stays as it is.
    pub const fn with_modifier(self, modifier: i32) -> Self {
        let (counted, digits) = (modifier.saturating_sub(MODIFIER_HEADER), Some(modifier as u8));
        match self {
            _ if modifier < 0 => self.base(),
            Self::Numeric(_) | Self::Varchar(_) | Self::Char(_) if counted < 0 => self.base(),
            Self::Numeric(_) => Self::Numeric(Some(((counted >> 16) as u16, (counted as i16) << 5 >> 5))),
            Self::Varchar(_) => Self::Varchar(Some(counted as u32)),
            Self::Char(_) => Self::Char(Some(counted as u32)),
            Self::Time(_) => Self::Time(digits),
            Self::TimeTz(_) => Self::TimeTz(digits),
            Self::Timestamp(_) => Self::Timestamp(digits),
            Self::Timestamptz(_) => Self::Timestamptz(digits),
            Self::Interval(_) => Self::Interval(IntervalModifier::from_typmod(modifier)),
            Self::Array(element) => {
                Self::Array(Element { oid: element.oid, modifier: element.ty().with_modifier(modifier).modifier() })
            }
            other => other,
        }
    }

    /// The same type with no modifier.
    #[inline]
    pub const fn base(self) -> Self {
        match self {
            Self::Array(element) => Self::Array(Element { oid: element.oid, modifier: -1 }),
            other => other.without_own_modifier(),
        }
    }

    #[inline]
    const fn without_own_modifier(self) -> Self {
        match self {
            Self::Numeric(_) => Self::Numeric(None),
            Self::Varchar(_) => Self::Varchar(None),
            Self::Char(_) => Self::Char(None),
            Self::Time(_) => Self::Time(None),
            Self::TimeTz(_) => Self::TimeTz(None),
            Self::Timestamp(_) => Self::Timestamp(None),
            Self::Timestamptz(_) => Self::Timestamptz(None),
            Self::Interval(_) => Self::Interval(None),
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

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.description().sql_name;
        match *self {
            Self::Array(element) => write!(f, "{}[]", element.ty()),
            Self::Enum(oid) => write!(f, "{ENUM_MARK}{oid}"),
            Self::Numeric(Some((precision, scale))) => write!(f, "{name}({precision},{scale})"),
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => write!(f, "{name}({length})"),
            Self::Time(Some(digits))
            | Self::TimeTz(Some(digits))
            | Self::Timestamp(Some(digits))
            | Self::Timestamptz(Some(digits)) => f.write_str(&name.replacen(' ', &format!("({digits}) "), 1)),
            Self::Interval(Some(modifier)) => write!(f, "{name}{modifier}"),
            _ => f.write_str(name),
        }
    }
}
