//! Types by name, with their modifiers checked.

use fulmar_types::{Error, Result, SqlState, Type};

use crate::binder::Binder;
use crate::parse::syntax::{Positioned, TypeName};
use crate::scope::dotted;

const MAX_STRING_LENGTH: i64 = 10_485_760;
const MAX_NUMERIC_PRECISION: i64 = 1000;
pub(crate) const MAX_TIME_PRECISION: u8 = 6;

/// PostgreSQL's types that Fulmar lacks.
#[rustfmt::skip]
const OTHER_TYPES: &[&str] = &[
    "aclitem", "bigserial", "bit", "box", "cid", "cidr", "circle", "daterange", "inet", "int2vector",
    "int4range", "int8range", "json", "jsonb", "jsonpath", "line", "lseg", "macaddr", "macaddr8", "money",
    "numrange", "oidvector", "path", "pg_lsn", "point", "polygon", "record", "regconfig",
    "regnamespace", "regoper", "regoperator", "regproc", "regprocedure", "regrole", "regtype", "serial", "serial2",
    "serial4", "serial8", "smallserial", "tid", "timetz", "tsquery", "tsrange", "tstzrange", "tsvector", "unknown",
    "varbit", "void", "xid", "xid8", "xml",
];

/// By its name in `pg_type`.
pub(crate) fn type_named(name: &str) -> Option<Type> {
    Type::ALL.into_iter().find(|&ty| ty != Type::Unknown && ty.name() == name)
}

impl Binder<'_> {
    pub fn named_type(&self, ty: &TypeName) -> Result<Type> {
        let base = self.base_type(ty)?;
        with_modifiers(base, &ty.modifiers).map_err(|error| error.at(ty.name.position()))
    }

    pub fn base_type(&self, TypeName { name: parts, .. }: &TypeName) -> Result<Type> {
        let name = self.built_in_name(parts)?;
        name.and_then(type_named).ok_or_else(|| {
            match name {
                Some(name) if OTHER_TYPES.contains(&name) => Error::unsupported(format!("type {name}")),
                _ => Error::new(SqlState::UndefinedObject, format!("type \"{}\" does not exist", dotted(parts))),
            }
            .at(parts.position())
        })
    }
}

fn with_modifiers(ty: Type, modifiers: &[String]) -> Result<Type> {
    let invalid = |message: String| Error::new(SqlState::InvalidParameterValue, message);
    let number = |text: &String| {
        let message = || format!("invalid input syntax for type integer: \"{text}\"");
        text.parse::<i64>().map_err(|_| Error::new(SqlState::InvalidTextRepresentation, message()))
    };
    let length = |text, name: &str| match number(text)? {
        ..1 => Err(invalid(format!("length for type {name} must be at least 1"))),
        length @ ..=MAX_STRING_LENGTH => Ok(Some(length as u32)),
        _ => Err(invalid(format!("length for type {name} cannot exceed {MAX_STRING_LENGTH}"))),
    };
    let digits = |text| match number(text)? {
        ..0 => Err(invalid(format!("{}({text}) precision must not be negative", ty.name().to_uppercase()))),
        digits => Ok(Some(digits.min(MAX_TIME_PRECISION.into()) as u8)),
    };
    let numeric = |precision, scale: i64| {
        let limit = MAX_NUMERIC_PRECISION;
        if !(1..=limit).contains(&precision) {
            Err(invalid(format!("NUMERIC precision {precision} must be between 1 and {limit}")))
        } else if !(-limit..=limit).contains(&scale) {
            Err(invalid(format!("NUMERIC scale {scale} must be between -{limit} and {limit}")))
        } else {
            Ok(Type::Numeric(Some((precision as u16, scale as i16))))
        }
    };
    match (ty, modifiers) {
        (_, []) => Ok(ty),
        (Type::Numeric(_), [precision]) => numeric(number(precision)?, 0),
        (Type::Numeric(_), [precision, scale]) => numeric(number(precision)?, number(scale)?),
        (Type::Varchar(_), [text]) => length(text, "varchar").map(Type::Varchar),
        (Type::Char(_), [text]) => length(text, "char").map(Type::Char),
        (Type::Time(_), [text]) => digits(text).map(Type::Time),
        (Type::Timestamp(_), [text]) => digits(text).map(Type::Timestamp),
        (Type::Timestamptz(_), [text]) => digits(text).map(Type::Timestamptz),
        (Type::Interval, _) => Err(Error::unsupported("an interval column with fields or a precision")),
        (Type::Numeric(_) | Type::Varchar(_) | Type::Char(_), _)
        | (Type::Time(_) | Type::Timestamp(_) | Type::Timestamptz(_), _) => {
            Err(invalid("invalid type modifier".into()))
        }
        _ => Err(Error::new(SqlState::SyntaxError, format!("type modifier is not allowed for type \"{}\"", ty.name()))),
    }
}
