//! Fits a value to the length or precision that its type declares.

use std::sync::Arc;

use crate::datetime::{TimeTz, timestamp_is_finite};
use crate::{Error, Interval, Numeric, Result, SqlState, Type, Value, clip_name};

/// Rounds, cuts or refuses `value` as a cast to `ty` does. Only an `explicit` cast cuts more than spaces from a string.
pub fn apply_modifier(value: Value, ty: Type, explicit: bool) -> Result<Value> {
    Ok(match (value, ty) {
        (Value::Numeric(number), Type::Numeric(Some((precision, scale)))) => {
            Value::Numeric(fit_numeric(&number, precision, scale)?)
        }
        (Value::Int(n), Type::Numeric(_)) => return apply_modifier(Value::Numeric(n.into()), ty, explicit),
        (Value::Text(mut text), _) => {
            text.truncate(fit_string(&text, ty, explicit)?.len());
            Value::Text(text)
        }
        (Value::Time(micros), _) => Value::Time(fit_micros(micros, ty)),
        (Value::Timestamp(micros), _) => Value::Timestamp(fit_micros(micros, ty)),
        (Value::Int(packed), Type::TimeTz(Some(_))) => Value::Int(fit_micros(packed, ty)),
        (Value::Interval(interval), _) => Value::Interval(fit_interval(interval, ty)?),
        (Value::Array(array), Type::Array(element)) if ty != ty.base() && array.element != element.ty() => {
            let fit = |value| apply_modifier(value, element.ty(), explicit);
            Arc::unwrap_or_clone(array).try_map(element.ty(), fit)?.into()
        }
        (value, _) => value,
    })
}

#[inline]
pub(crate) fn fit_interval(interval: Interval, ty: Type) -> Result<Interval> {
    if let Type::Interval(Some(modifier)) = ty { modifier.fit(interval) } else { Ok(interval) }
}

pub(crate) fn fit_numeric(number: &Numeric, precision: u16, scale: i16) -> Result<Numeric> {
    let whole_digits = i32::from(precision) - i32::from(scale);
    let rounded = number.round(scale.into())?;
    let limit = if rounded.is_infinite() {
        "cannot hold an infinite value".into()
    } else if rounded.weight() < Some(whole_digits) {
        return Ok(rounded);
    } else if whole_digits == 0 {
        "must round to an absolute value less than 1".into()
    } else {
        format!("must round to an absolute value less than 10^{whole_digits}")
    };
    Err(Error::new(SqlState::NumericValueOutOfRange, "numeric field overflow")
        .detail(format!("A field with precision {precision}, scale {scale} {limit}.")))
}

/// The prefix of `text` that a value of type `ty` holds.
#[inline]
pub(crate) fn fit_string(text: &str, ty: Type, explicit: bool) -> Result<&str> {
    let (text, length) = match ty {
        Type::Char(Some(length)) => (trim_padding(text), length as usize),
        Type::Varchar(Some(length)) => (text, length as usize),
        Type::Name => return Ok(clip_name(text)),
        _ => return Ok(text),
    };
    if text.len() <= length { Ok(text) } else { cut_string(text, length, ty, explicit) }
}

fn cut_string(text: &str, length: usize, ty: Type, explicit: bool) -> Result<&str> {
    let Some((end, _)) = text.char_indices().nth(length) else { return Ok(text) };
    let (kept, excess) = text.split_at(end);
    if !explicit && !trim_padding(excess).is_empty() {
        return Err(Error::new(SqlState::StringDataRightTruncation, format!("value too long for type {ty}")));
    }
    Ok(if matches!(ty, Type::Char(_)) { trim_padding(kept) } else { kept })
}

#[inline]
pub(crate) fn trim_padding(text: &str) -> &str {
    &text[..text.bytes().rposition(|byte| byte != b' ').map_or(0, |last| last + 1)]
}

/// Rounds a time or timestamp to its type's precision, half away from zero.
#[inline]
pub(crate) fn fit_micros(micros: i64, ty: Type) -> i64 {
    match ty {
        Type::Time(Some(digits @ ..6))
        | Type::Timestamp(Some(digits @ ..6))
        | Type::Timestamptz(Some(digits @ ..6))
            if timestamp_is_finite(micros) =>
        {
            let unit = 10i64.pow(6 - u32::from(digits));
            micros.saturating_add(micros.signum() * unit / 2) / unit * unit
        }
        Type::TimeTz(digits @ Some(..6)) => fit_time_tz(micros, digits),
        _ => micros,
    }
}

#[cold]
fn fit_time_tz(packed: i64, digits: Option<u8>) -> i64 {
    let TimeTz { micros, offset } = TimeTz::unpack(packed);
    TimeTz { micros: fit_micros(micros, Type::Time(digits)), offset }.pack()
}
