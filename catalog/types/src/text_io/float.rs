//! Floats as text.
//!
//! PostgreSQL prints the fewest digits that lie strictly between a float's neighbours' midpoints. Ryu also accepts a
//! midpoint that would round back, so the rare answer that is one gets more digits.

use super::{integer, invalid_syntax, split_sign, trim_space};
use crate::{Error, Result, SqlState, Type};

/// A `real` comes back widened.
#[inline]
pub(crate) fn parse(text: &str, ty: Type) -> Result<f64> {
    match parse_decimal(text, ty) {
        Some(value) if value.is_normal() => Ok(value),
        _ => parse_any(text, ty),
    }
}

#[inline]
fn parse_decimal(text: &str, ty: Type) -> Option<f64> {
    if ty == Type::Float4 { text.parse::<f32>().ok().map(f64::from) } else { text.parse().ok() }
}

fn parse_any(text: &str, ty: Type) -> Result<f64> {
    let trimmed = trim_space(text);
    let (negative, unsigned) = split_sign(trimmed.as_bytes());
    let (value, exponent_mark) = match unsigned {
        [b'0', b'x' | b'X', hex @ ..] => {
            let narrow = |value: f64| if ty == Type::Float4 { f64::from(value as f32) } else { value };
            (parse_hex(hex).map(|magnitude| narrow(if negative { -magnitude } else { magnitude })), b'p')
        }
        _ => (parse_decimal(trimmed, ty), b'e'),
    };
    let value = value.ok_or_else(|| invalid_syntax(ty, text))?;
    let mut mantissa = unsigned.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&exponent_mark));
    let overflowed = value.is_infinite() && !unsigned.first().is_some_and(u8::is_ascii_alphabetic);
    let underflowed = value == 0.0 && mantissa.any(|&byte| byte.is_ascii_hexdigit() && byte != b'0');
    if overflowed || underflowed {
        return Err(Error::new(
            SqlState::NumericValueOutOfRange,
            format!("\"{trimmed}\" is out of range for type {ty}"),
        ));
    }
    Ok(value)
}

/// C's hexadecimal floats, after the `0x`.
fn parse_hex(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let (mantissa, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut bits = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        // A digit that does not fit still decides a tie.
        (bits, exponent) =
            if bits >> 60 == 0 { (bits << 4 | digit, exponent) } else { (bits | digit.min(1), exponent + 4) };
    }
    let exponent = exponent.clamp(-2000, 2000) as i32;
    Some(bits as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

/// `digits * 10^exponent`, where `digits` does not end in zero.
#[derive(Clone, Copy)]
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    /// Reads what Ryu or `format!` made of a positive float.
    fn read(text: &str) -> Self {
        let (mut digits, mut exponent, mut in_fraction) = (0, 0, false);
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                b'.' => in_fraction = true,
                b'e' => {
                    exponent += text[at + 1..].parse().unwrap_or(0);
                    break;
                }
                _ => (digits, exponent) = (digits * 10 + u64::from(byte & 15), exponent - i32::from(in_fraction)),
            }
        }
        while digits > 0 && digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        Self { digits, exponent }
    }

    /// Whether this is halfway between two floats with `precision` bits: a whole number that needs one bit more.
    fn is_midpoint(self, precision: u32) -> bool {
        let odd_part = u32::try_from(self.exponent)
            .ok()
            .and_then(|exponent| 5u64.checked_pow(exponent)?.checked_mul(self.digits >> self.digits.trailing_zeros()));
        odd_part.is_some_and(|odd| odd.ilog2() == precision)
    }

    fn shortest(value: f64, ty: Type) -> Self {
        let mut buffer = ryu::Buffer::new();
        let (text, precision) = match ty {
            Type::Float4 => (buffer.format_finite(value as f32), f32::MANTISSA_DIGITS),
            _ => (buffer.format_finite(value), f64::MANTISSA_DIGITS),
        };
        let shortest = Self::read(text);
        if !shortest.is_midpoint(precision) {
            return shortest;
        }
        (shortest.digits.ilog10() as usize + 1..17)
            .map(|decimals| format!("{value:.decimals$e}"))
            .filter(|longer| parse_decimal(longer, ty) == Some(value))
            .map(|longer| Self::read(&longer))
            .find(|longer| !longer.is_midpoint(precision))
            .unwrap_or(shortest)
    }

    /// As C's `%g` does with a precision of `plain_digits`.
    fn write(self, plain_digits: i32, out: &mut Vec<u8>) {
        let weight = self.digits.ilog10() as i32 + self.exponent;
        if (-4..plain_digits).contains(&weight) {
            crate::numeric::write_fixed(self.digits.into(), self.exponent.min(0).unsigned_abs() as u16, out);
            out.resize(out.len() + self.exponent.max(0) as usize, b'0');
        } else {
            crate::numeric::write_fixed(self.digits.into(), self.digits.ilog10() as u16, out);
            out.extend_from_slice(if weight < 0 { b"e-" } else { b"e+" });
            if weight.abs() < 10 {
                out.push(b'0');
            }
            integer::write(weight.abs().into(), out);
        }
    }
}

pub(crate) fn write(value: f64, ty: Type, extra_digits: i32, out: &mut Vec<u8>) {
    let value = if ty == Type::Float4 { f64::from(value as f32) } else { value };
    if value.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if value.is_sign_negative() {
        out.push(b'-');
    }
    let (magnitude, safe_digits) = (value.abs(), if ty == Type::Float4 { f32::DIGITS } else { f64::DIGITS } as i32);
    if magnitude.is_infinite() {
        out.extend_from_slice(b"Infinity");
    } else if magnitude == 0.0 {
        out.push(b'0');
    } else if extra_digits > 0 {
        Decimal::shortest(magnitude, ty).write(safe_digits, out);
    } else {
        let digits = safe_digits.saturating_add(extra_digits).max(1);
        Decimal::read(&format!("{magnitude:.*e}", digits as usize - 1)).write(digits, out);
    }
}
