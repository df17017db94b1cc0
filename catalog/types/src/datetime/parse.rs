//! Reads dates, times and timestamps: ISO 8601's usual spelling directly, and all others through the decoder.

use super::TimeTz;
use super::calendar::*;
use super::decode::{Moment, decode};
use crate::{Error, Result, SqlState, Style, Type};

#[inline]
pub(crate) fn date(text: &str, style: &Style) -> Result<i32> {
    if let Some((days, [])) = iso_date(text.as_bytes()) {
        return Ok(days as i32);
    }
    match moment(text, Type::Date, style)? {
        Moment::Special(timestamp) => Ok(timestamp_to_date(timestamp)),
        Moment::Local { days, .. } => check_date(days).map_err(|error| naming_input(&error, text)),
    }
}

#[inline]
pub(crate) fn time(text: &str, style: &Style) -> Result<i64> {
    if let Some((micros, [])) = iso_time(text.as_bytes()) {
        return Ok(micros);
    }
    let (Moment::Special(micros) | Moment::Local { micros, .. }) = moment(text, Type::Time(None), style)?;
    Ok(micros)
}

/// Without a zone, it takes the session's offset on the date given, or today.
pub(crate) fn time_tz(text: &str, style: &Style) -> Result<TimeTz> {
    let (days, micros, offset) = match moment(text, Type::TimeTz(None), style)? {
        Moment::Local { days, micros, offset } => (days, micros, offset),
        Moment::Special(micros) => (0, micros, Some(0)),
    };
    let local = days.saturating_mul(MICROS_PER_DAY).saturating_add(micros);
    TimeTz::new(micros, offset.unwrap_or_else(|| style.zone.offset_of_local(local)))
}

/// A timestamp without time zone ignores any zone in the text.
#[inline]
pub(crate) fn timestamp(text: &str, ty: Type, style: &Style) -> Result<i64> {
    match iso_timestamp(text.as_bytes()).map_or_else(|| moment(text, ty, style), Ok)? {
        Moment::Special(timestamp) => Ok(timestamp),
        Moment::Local { days, micros, offset } => {
            let local = days.saturating_mul(MICROS_PER_DAY).saturating_add(micros);
            let offset = match ty {
                Type::Timestamptz(_) => offset.unwrap_or_else(|| style.zone.offset_of_local(local)),
                _ => 0,
            };
            let utc = local.saturating_sub(i64::from(offset) * MICROS_PER_SECOND);
            check_timestamp(utc).map_err(|error| naming_input(&error, text))
        }
    }
}

fn moment(text: &str, ty: Type, style: &Style) -> Result<Moment> {
    decode(text, matches!(ty, Type::Time(_) | Type::TimeTz(_)), style).map_err(|fault| fault.into_error(ty, text))
}

fn naming_input(error: &Error, text: &str) -> Error {
    Error::new(SqlState::DatetimeFieldOverflow, format!("{error}: \"{text}\""))
}

#[inline]
fn pair(tens: u8, ones: u8, limit: u32) -> Option<u32> {
    let (tens, ones) = (u32::from(tens.wrapping_sub(b'0')), u32::from(ones.wrapping_sub(b'0')));
    (ones < 10 && tens * 10 + ones < limit).then_some(tens * 10 + ones)
}

/// A valid `yyyy-mm-dd`, and what follows it.
#[inline(always)]
fn iso_date(text: &[u8]) -> Option<(i64, &[u8])> {
    let &[c, d, y, z, b'-', m, n, b'-', e, f, ref rest @ ..] = text else { return None };
    let (year, month, day) = ((pair(c, d, 100)? * 100 + pair(y, z, 100)?) as i32, pair(m, n, 13)?, pair(e, f, 32)?);
    let is_valid = year > 0 && month > 0 && day > 0 && (day <= 28 || day <= days_in_month(year, month));
    is_valid.then(|| (days_from_civil(year, month, day), rest))
}

/// A valid `hh:mm:ss` with up to six digits of fraction, and what follows it.
#[inline]
fn iso_time(text: &[u8]) -> Option<(i64, &[u8])> {
    let &[h, i, b':', m, n, b':', s, t, ref rest @ ..] = text else { return None };
    let whole = i64::from(pair(h, i, 24)? * 3600 + pair(m, n, 60)? * 60 + pair(s, t, 60)?) * MICROS_PER_SECOND;
    let Some(fraction) = rest.strip_prefix(b".") else { return Some((whole, rest)) };
    let (digits, rest) = fraction.split_at(fraction.iter().take(6).take_while(|byte| byte.is_ascii_digit()).count());
    let places = [100_000, 10_000, 1000, 100, 10, 1];
    Some((whole + digits.iter().zip(places).map(|(digit, place)| i64::from(digit & 15) * place).sum::<i64>(), rest))
}

#[inline]
fn iso_timestamp(text: &[u8]) -> Option<Moment> {
    let (days, rest) = iso_date(text)?;
    let (micros, rest) = match rest {
        [] => (0, rest),
        [b' ' | b'T', time @ ..] => iso_time(time)?,
        _ => return None,
    };
    let signed = |sign, seconds: u32| Some(if sign == b'-' { -(seconds as i32) } else { seconds as i32 });
    let offset = match *rest {
        [] => None,
        [b'Z'] => Some(0),
        [sign @ (b'+' | b'-'), h, i] => signed(sign, pair(h, i, 16)? * 3600),
        [sign @ (b'+' | b'-'), h, i, b':', m, n] | [sign @ (b'+' | b'-'), h, i, m, n] => {
            signed(sign, pair(h, i, 16)? * 3600 + pair(m, n, 60)? * 60)
        }
        _ => return None,
    };
    Some(Moment::Local { days, micros, offset })
}
