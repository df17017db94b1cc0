//! Types by name, with their modifiers checked.

use fulmar_types::datetime::IntervalModifier;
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
    "bigserial", "bit", "box", "circle", "cstring", "datemultirange", "daterange", "event_trigger", "int4multirange",
    "int4range", "int8multirange", "int8range", "internal", "line", "lseg", "macaddr", "macaddr8", "money",
    "nummultirange", "numrange", "path", "pg_snapshot", "point", "polygon", "refcursor", "serial", "serial2", "serial4",
    "serial8", "smallserial", "trigger", "tsmultirange", "tsrange", "tstzmultirange", "tstzrange", "txid_snapshot",
    "varbit", "xml",
];

impl Binder<'_> {
    pub fn named_type(&self, ty: &TypeName) -> Result<Type> {
        let base = self.base_type(ty)?;
        let fitted = match base {
            Type::Array(element) => {
                with_modifiers(element.ty(), &ty.modifiers).map(|element| element.array().unwrap_or(base))
            }
            _ => with_modifiers(base, &ty.modifiers),
        };
        fitted.map_err(|error| error.at(ty.name.position()))
    }

    pub fn base_type(&self, TypeName { name: parts, is_array, .. }: &TypeName) -> Result<Type> {
        let (schema, name) = self.split_name(parts)?;
        let found = self.names().find_type(schema, name).map_err(|error| error.at(parts.position()))?;
        found.and_then(|ty| if *is_array { ty.array() } else { Some(ty) }).ok_or_else(|| {
            if matches!(schema, None | Some("pg_catalog")) && OTHER_TYPES.contains(&name) {
                Error::unsupported(format!("type {name}"))
            } else if matches!(self.names().find_relation(schema, name), Ok(Some(_))) {
                Error::unsupported(format!("naming the row type of \"{name}\""))
            } else {
                let brackets = if *is_array { "[]" } else { "" };
                Error::new(SqlState::UndefinedObject, format!("type \"{}{brackets}\" does not exist", dotted(parts)))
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
    let interval = |fields: Option<&String>, digits| match IntervalModifier::new(fields.map(String::as_str), digits) {
        None => Err(invalid("invalid INTERVAL type modifier".into())),
        modifier => Ok(Type::Interval(modifier)),
    };
    match (ty, modifiers) {
        (_, []) => Ok(ty),
        (Type::Numeric(_), [precision]) => numeric(number(precision)?, 0),
        (Type::Numeric(_), [precision, scale]) => numeric(number(precision)?, number(scale)?),
        (Type::Varchar(_), [text]) => length(text, "varchar").map(Type::Varchar),
        (Type::Char(_), [text]) => length(text, "char").map(Type::Char),
        (Type::Time(_), [text]) => digits(text).map(Type::Time),
        (Type::TimeTz(_), [text]) => digits(text).map(Type::TimeTz),
        (Type::Timestamp(_), [text]) => digits(text).map(Type::Timestamp),
        (Type::Timestamptz(_), [text]) => digits(text).map(Type::Timestamptz),
        (Type::Interval(_), [fields]) if fields.starts_with(char::is_alphabetic) => interval(Some(fields), None),
        (Type::Interval(_), [text]) => interval(None, digits(text)?),
        (Type::Interval(_), [fields, text]) => interval(Some(fields), digits(text)?),
        (Type::Numeric(_) | Type::Varchar(_) | Type::Char(_), _)
        | (Type::Time(_) | Type::TimeTz(_) | Type::Interval(_) | Type::Timestamp(_) | Type::Timestamptz(_), _) => {
            Err(invalid("invalid type modifier".into()))
        }
        _ => Err(Error::new(SqlState::SyntaxError, format!("type modifier is not allowed for type \"{ty}\""))),
    }
}
