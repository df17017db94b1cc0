//! Conversions between types, and where PostgreSQL allows each.

use fulmar_types::datetime::{
    MICROS_PER_DAY, date_to_timestamp, split_timestamp, timestamp_is_finite, timestamp_to_date,
};
use fulmar_types::{
    Error, Interval, Numeric, Result, SqlState, Style, Type, Value, apply_modifier, parse_text, to_text,
};

use crate::errors::{field_overflow, out_of_range};
use crate::scalar::fit;
use crate::scalar::float::in_range;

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
const DURATIONS: [Type; 2] = [Type::Time(None), Type::Interval];

/// `None` if there is no such cast. Modifiers play no part.
pub fn cast_context(from: Type, to: Type) -> Option<CastContext> {
    let (from, to) = (from.base(), to.base());
    let widens = [&NUMBERS[..], &MOMENTS, &DURATIONS].into_iter().find_map(|family| {
        let rank = |ty| family.iter().position(|member| *member == ty);
        Some(rank(from)? <= rank(to)?)
    });
    match (from, to) {
        _ if from == to || from == Type::Unknown || widens == Some(true) => Some(CastContext::Implicit),
        _ if from.is_string() && to.is_string() => Some(CastContext::Implicit),
        _ if to.is_oid() && (from.is_integer() || from.is_oid()) => Some(CastContext::Implicit),
        (Type::Text | Type::Varchar(_), Type::RegClass) | (Type::InternalChar, Type::Text) => {
            Some(CastContext::Implicit)
        }
        (Type::Oid | Type::RegClass, Type::Int4 | Type::Int8) => Some(CastContext::Assignment),
        (Type::Text | Type::Varchar(_) | Type::Char(_), Type::InternalChar) => Some(CastContext::Assignment),
        (Type::InternalChar, Type::Int4) | (Type::Int4, Type::InternalChar) => Some(CastContext::Explicit),
        _ if widens == Some(false) || to.is_string() => Some(CastContext::Assignment),
        (Type::Timestamp(_) | Type::Timestamptz(_), Type::Time(_)) => Some(CastContext::Assignment),
        (Type::Bool, Type::Int4) | (Type::Int4, Type::Bool) => Some(CastContext::Explicit),
        (Type::Bytea, other) | (other, Type::Bytea) if other.is_integer() => Some(CastContext::Explicit),
        _ => (from.is_string() && to != Type::Unknown).then_some(CastContext::Explicit),
    }
}

/// Whether a cast leaves every value, and so every loose array, as it is.
pub(crate) fn keeps_values(from: Type, to: Type) -> bool {
    match (from, to) {
        _ if from == to => true,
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
        (Value::Text(text), _) if !matches!(from, Type::Char(_)) => parse_text(&text, to, style)?,
        (padded @ Value::Text(_), _) => parse_text(&to_text(&padded, from, style), to, style)?,
        (Value::Bool(truth), _) if to.is_string() => Value::Text(truth.to_string()),
        (value, _) if to.is_string() => Value::Text(to_text(&value, from, style)),
        (value, _) if from.base() == to.base() => value,

        (Value::Bool(truth), Type::Int4) => Value::Int(truth.into()),
        (Value::Int(n), Type::Oid | Type::RegClass) if from == Type::Int8 => {
            Value::Int(u32::try_from(n).map_err(|_| Error::out_of_range(to))?.into())
        }
        // The narrower integers, and "char", are reinterpreted.
        (Value::Int(n), Type::Oid | Type::RegClass) => Value::Int((n as u32).into()),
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
        (Value::Timestamp(micros), Type::Time(_)) if !timestamp_is_finite(micros) => Value::Null,
        (Value::Timestamp(micros), Type::Time(_)) => Value::Time(split_timestamp(local(micros)?).1),
        (Value::Time(micros), Type::Interval) => Value::Interval(Interval::new(0, 0, micros)),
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
