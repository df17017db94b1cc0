//! PostgreSQL's identifiers and names for each type.

use std::fmt;

use super::{Element, Pseudo, RegKind, Type};

/// `Display` has no catalog, so it writes this and an enum's oid. [`name_enums`](crate::name_enums) puts in the name.
pub(crate) const ENUM_MARK: &str = "enum#";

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

            pub(super) const fn built_in(oid: u32) -> Option<Self> {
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
