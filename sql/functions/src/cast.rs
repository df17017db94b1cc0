//! Conversions between types, and where PostgreSQL allows each.

use std::sync::Arc;

use fulmar_types::datetime::{
    MICROS_PER_DAY, TimeTz, date_to_timestamp, split_timestamp, timestamp_is_finite, timestamp_to_date,
};
use fulmar_types::{
    Error, Inet, Interval, Numeric, RegKind, Result, SqlState, Style, Type, Value, apply_modifier, parse_text, to_text,
};

use crate::errors::{field_overflow, out_of_range};
use crate::scalar::fit;
use crate::scalar::float::in_range;
use crate::scalar::json::cast_jsonb;

/// The least explicit place in which a cast is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CastContext {
    Implicit,
    Assignment,
    Explicit,
}

/// Each converts implicitly to those after it.
const NUMBERS: [Type; 6] = [Type::Int2, Type::Int4, Type::Int8, Type::Numeric(None), Type::Float4, Type::Float8];
const MOMENTS: [Type; 3] = [Type::Date, Type::Timestamp(None), Type::Timestamptz(None)];
const DURATIONS: [Type; 2] = [Type::Time(None), Type::Interval(None)];

/// `None` if there is no such cast. Modifiers play no part.
pub fn cast_context(from: Type, to: Type) -> Option<CastContext> {
    let (from, to) = (from.base(), to.base());
    let widens = [&NUMBERS[..], &MOMENTS, &DURATIONS].into_iter().find_map(|family| {
        let rank = |ty| family.iter().position(|member| *member == ty);
        Some(rank(from)? <= rank(to)?)
    });
    match (from, to) {
        _ if from == to || from == Type::Unknown || widens == Some(true) => Some(CastContext::Implicit),
        (Type::Name, Type::Varchar(_) | Type::Char(_)) => Some(CastContext::Assignment),
        _ if from.is_string() && to.is_string() => Some(CastContext::Implicit),
        (Type::Reg(from), Type::Reg(to)) => are_akin(from, to).then_some(CastContext::Implicit),
        _ if to.is_oid() && (from.is_integer() || from.is_oid()) => Some(CastContext::Implicit),
        (_, Type::Array(to)) if let Some(from) = from.element() => cast_context(from, to.ty()),
        (Type::Time(_), Type::TimeTz(_)) | (Type::PgNodeTree, Type::Text) => Some(CastContext::Implicit),
        (Type::TimeTz(_), Type::Time(_)) | (Type::Timestamptz(_), Type::TimeTz(_)) => Some(CastContext::Assignment),
        (Type::Cidr, Type::Inet) => Some(CastContext::Implicit),
        (Type::Inet, Type::Cidr) | (Type::Json, Type::Jsonb) | (Type::Jsonb, Type::Json) => {
            Some(CastContext::Assignment)
        }
        (Type::Jsonb, _) if to == Type::Bool || NUMBERS.contains(&to) => Some(CastContext::Explicit),
        (Type::Xid8, Type::Xid) => Some(CastContext::Explicit),
        (Type::Text | Type::Varchar(_), Type::RegClass) | (Type::InternalChar, Type::Text) => {
            Some(CastContext::Implicit)
        }
        (Type::Oid | Type::Reg(_), Type::Int4 | Type::Int8) => Some(CastContext::Assignment),
        (Type::Text | Type::Varchar(_) | Type::Char(_), Type::InternalChar) => Some(CastContext::Assignment),
        (Type::InternalChar, Type::Int4) | (Type::Int4, Type::InternalChar) => Some(CastContext::Explicit),
        _ if widens == Some(false) || to.is_string() => Some(CastContext::Assignment),
        (Type::Timestamp(_) | Type::Timestamptz(_), Type::Time(_)) => Some(CastContext::Assignment),
        (Type::Bool, Type::Int4) | (Type::Int4, Type::Bool) => Some(CastContext::Explicit),
        (Type::Bytea, other) | (other, Type::Bytea) if other.is_integer() => Some(CastContext::Explicit),
        _ => (from.is_string() && to != Type::Unknown).then_some(CastContext::Explicit),
    }
}

/// Whether two kinds name the same objects, with and without their arguments.
fn are_akin(from: RegKind, to: RegKind) -> bool {
    let pairs = [[RegKind::Proc, RegKind::Procedure], [RegKind::Oper, RegKind::Operator]];
    pairs.iter().any(|pair| pair.contains(&from) && pair.contains(&to))
}

/// Whether a cast leaves every value, and so every loose array, as it is.
pub(crate) fn keeps_values(from: Type, to: Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Type::Cidr, Type::Inet) => true,
        (Type::Array(element), _) if matches!(element.ty(), Type::Char(_)) => false,
        (Type::Char(None), _) | (Type::Char(_), Type::Char(_)) | (_, Type::Name) => false,
        _ if from.is_oid() => to.is_oid(),
        (Type::Varchar(Some(short)), Type::Varchar(Some(long))) => short <= long,
        _ if from.is_string() || from == Type::Unknown => to.is_string() && to == to.base(),
        _ => from.base() == to,
    }
}

/// Only an `explicit` cast may cut a string to its type's length.
pub fn cast_value(value: Value, from: Type, to: Type, explicit: bool, style: &Style) -> Result<Value> {
    let local = |micros| if matches!(from, Type::Timestamptz(_)) { style.zone.to_local(micros) } else { Ok(micros) };
    let converted = match (value, to) {
        (Value::Null, _) => return Ok(Value::Null),
        (text @ Value::Text(_), Type::Char(None)) => Value::Text(to_text(&text, from, style)),
        (Value::Text(mut text), Type::Text | Type::Varchar(_) | Type::Name) if from == Type::Char(None) => {
            text.truncate(text.trim_end_matches(' ').len());
            Value::Text(text)
        }
        (text @ Value::Text(_), _) if to.is_string() => text,
        // Only a literal takes the unit of a bare number from an interval's fields.
        (Value::Text(text), Type::Interval(_)) if from == Type::Unknown => parse_text(&text, to, style)?,
        (Value::Text(text), _) if !matches!(from, Type::Char(_)) => parse_text(&text, to.base(), style)?,
        (padded @ Value::Text(_), _) => parse_text(&to_text(&padded, from, style), to.base(), style)?,
        (Value::Bool(truth), _) if to.is_string() => Value::Text(truth.to_string()),
        // Unlike the text form, the cast shows the prefix of a single host.
        (address, _) if from == Type::Inet && to.is_string() => Value::Text(to_text(&address, Type::Cidr, style)),
        (value, _) if to.is_string() => Value::Text(to_text(&value, from, style)),
        (value, _) if from.base() == to.base() && from.element().is_none_or(|ty| !matches!(ty, Type::Char(_))) => value,

        (Value::Array(array), Type::Array(element)) => {
            // The array knows the padding of its `char` values, which its type may have lost.
            let from = from.element().filter(|ty| *ty != Type::Char(None)).unwrap_or(array.element);
            let cast = |value| cast_value(value, from, element.ty(), explicit, style);
            Arc::unwrap_or_clone(array).try_map(element.ty(), cast)?.into()
        }
        (Value::Jsonb(json), Type::Json) => Value::Text(json.to_string()),
        (Value::Jsonb(json), _) => cast_jsonb(&json, to, style)?,
        (address @ Value::Bytes(_), Type::Inet) => address,
        (Value::Bytes(address), Type::Cidr) => Value::Bytes(Inet::from_bytes(&address)?.network().to_bytes()),
        (Value::Int(packed), Type::Time(_)) => Value::Time(TimeTz::unpack(packed).micros),
        (Value::Int(n), Type::Xid) => Value::Int((n as u32).into()),
        (Value::Bool(truth), Type::Int4) => Value::Int(truth.into()),
        (Value::Int(n), Type::Oid | Type::Reg(_)) if from == Type::Int8 => {
            Value::Int(u32::try_from(n).map_err(|_| Error::out_of_range(to))?.into())
        }
        // The narrower integers, and "char", are reinterpreted.
        (Value::Int(n), Type::Oid | Type::Reg(_)) => Value::Int((n as u32).into()),
        (Value::Int(n), Type::Int4) if from.is_oid() => Value::Int((n as i32).into()),
        (Value::Int(n), Type::Int4) if from == Type::InternalChar => Value::Int((n as i8).into()),
        (Value::Int(n), Type::InternalChar) => {
            Value::Int((i8::try_from(n).map_err(|_| Error::out_of_range(to))? as u8).into())
        }
        (Value::Int(n), Type::Bool) => Value::Bool(n != 0),
        (Value::Int(n), Type::Numeric(_)) => Value::Numeric(n.into()),
        (Value::Int(n), Type::Float4) => Value::Float((n as f32).into()),
        (Value::Int(n), Type::Float8) => Value::Float(n as f64),
        (Value::Int(n), _) if to.is_integer() => Value::Int(fit(to, Some(n))?),
        (Value::Int(n), Type::Bytea) => Value::Bytes(n.to_be_bytes()[8 - from.length() as usize..].to_vec()),
        (Value::Bytes(bytes), _) if to.is_integer() => Value::Int(bytes_to_integer(&bytes, to)?),
        (Value::Float(x), Type::Numeric(_)) if from == Type::Float4 => Value::Numeric(Numeric::from_f32(x as f32)),
        (Value::Float(x), Type::Numeric(_)) => Value::Numeric(Numeric::from_f64(x)),
        (Value::Float(x), Type::Float4) => Value::Float(in_range((x as f32).into(), [x], x == 0.0)?),
        (Value::Float(x), Type::Float8) => Value::Float(x),
        (Value::Float(x), _) if to.is_integer() => {
            let whole = (!x.is_nan()).then(|| x.round_ties_even() as i128);
            Value::Int(fit(to, whole.and_then(|whole| whole.try_into().ok()))?)
        }
        (Value::Numeric(number), _) if to.is_float() => Value::Float(numeric_to_float(&number, to)?),
        (Value::Numeric(number), _) if to.is_integer() => Value::Int(numeric_to_integer(&number, to)?),

        (Value::Date(days), Type::Timestamp(_)) => Value::Timestamp(date_to_timestamp(days)?),
        (Value::Date(days), Type::Timestamptz(_)) => Value::Timestamp(style.zone.to_utc(date_to_timestamp(days)?)?),
        (Value::Timestamp(micros), Type::Timestamptz(_)) => Value::Timestamp(style.zone.to_utc(micros)?),
        (Value::Timestamp(micros), Type::Timestamp(_)) => Value::Timestamp(local(micros)?),
        (Value::Timestamp(micros), Type::Date) => Value::Date(timestamp_to_date(local(micros)?)),
        (Value::Timestamp(micros), Type::Time(_) | Type::TimeTz(_)) if !timestamp_is_finite(micros) => Value::Null,
        (Value::Timestamp(micros), Type::Time(_)) => Value::Time(split_timestamp(local(micros)?).1),
        (Value::Timestamp(micros), Type::TimeTz(_)) => {
            Value::Int(TimeTz::new(split_timestamp(local(micros)?).1, style.zone.offset_at(micros))?.pack())
        }
        (Value::Time(micros), Type::TimeTz(_)) => {
            let today = date_to_timestamp(timestamp_to_date(style.zone.to_local(style.now)?))?;
            Value::Int(TimeTz::new(micros, style.zone.offset_of_local(today + micros))?.pack())
        }
        (Value::Time(micros), Type::Interval(_)) => Value::Interval(Interval::new(0, 0, micros)),
        (Value::Interval(interval), Type::Time(_)) if !interval.is_finite() => {
            return Err(field_overflow("cannot convert infinite interval to time"));
        }
        (Value::Interval(interval), Type::Time(_)) => Value::Time(interval.micros.rem_euclid(MICROS_PER_DAY)),
        _ => return Err(Error::new(SqlState::CannotCoerce, format!("cannot cast type {from} to {to}"))),
    };
    apply_modifier(converted, to, explicit)
}

/// Big-endian, and negative only if the bytes fill the type.
fn bytes_to_integer(bytes: &[u8], to: Type) -> Result<i64> {
    if bytes.len() > to.length() as usize {
        return Err(Error::out_of_range(to));
    }
    let unused_bits = 64 - 8 * to.length();
    Ok(bytes.iter().fold(0, |n, &byte| n << 8 | i64::from(byte)) << unused_bits >> unused_bits)
}

fn numeric_to_float(number: &Numeric, to: Type) -> Result<f64> {
    let float = if to == Type::Float4 { number.to_f32().into() } else { number.to_f64() };
    if float.is_infinite() != number.is_infinite() || (float == 0.0) != number.is_zero() {
        return Err(out_of_range(format!("\"{number}\" is out of range for type {to}")));
    }
    Ok(float)
}

fn numeric_to_integer(number: &Numeric, to: Type) -> Result<i64> {
    if !number.is_finite() {
        let what = if number.is_nan() { "NaN" } else { "infinity" };
        return Err(Error::new(SqlState::FeatureNotSupported, format!("cannot convert {what} to {to}")));
    }
    fit(to, number.to_i64())
}
