//! Numerics as text, and to and from floats, which PostgreSQL defines through text.

use std::fmt;
use std::str::FromStr;

use smallvec::SmallVec;

use super::{Form, Numeric, overflow, power_of_ten};
use crate::text_io::{invalid_syntax, split_radix, split_sign, take_digits, trim_space};
use crate::{Error, Result, Type};

/// Writes `mantissa / 10^scale`.
#[inline]
pub(crate) fn write_fixed(mantissa: i128, scale: u16, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(mantissa.unsigned_abs()) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(mantissa.unsigned_abs()),
    };
    write_digits(mantissa < 0, digits.as_bytes(), scale.into(), out);
}

#[inline]
fn write_digits(negative: bool, digits: &[u8], scale: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    if negative {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

impl Numeric {
    pub(crate) fn write_text(&self, out: &mut Vec<u8>) {
        match &self.0 {
            Form::Fixed(mantissa, scale) => write_fixed(*mantissa, *scale, out),
            Form::Big(mantissa, scale) => {
                write_digits(self.is_negative(), mantissa.magnitude().to_string().as_bytes(), (*scale).into(), out);
            }
            Form::NaN => out.extend_from_slice(b"NaN"),
            Form::Infinity => out.extend_from_slice(b"Infinity"),
            Form::NegInfinity => out.extend_from_slice(b"-Infinity"),
        }
    }

    /// The nearest float: an infinity or zero if the value is beyond their range.
    pub fn to_f64(&self) -> f64 {
        // Both operands are exact, so the division rounds once.
        if let Form::Fixed(mantissa, scale @ ..=18) = self.0
            && mantissa.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
            && let Some(divisor) = power_of_ten(scale.into())
        {
            return mantissa as i64 as f64 / divisor as i64 as f64;
        }
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// As `to_f64`.
    pub fn to_f32(&self) -> f32 {
        self.to_string().parse().unwrap_or(f32::NAN)
    }

    /// The cast from `double precision`, which keeps 15 digits.
    pub fn from_f64(value: f64) -> Self {
        Self::from_float(value, f64::DIGITS)
    }

    /// The cast from `real`, which keeps 6 digits.
    pub fn from_f32(value: f32) -> Self {
        Self::from_float(value.into(), f32::DIGITS)
    }

    fn from_float(value: f64, digits: u32) -> Self {
        format!("{value:.*e}", digits as usize - 1).parse().map_or(Self::NAN, |exact: Self| exact.trim_scale())
    }
}

impl FromStr for Numeric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || invalid_syntax(Type::Numeric(None), text);
        let trimmed = trim_space(text).as_bytes();
        let (negative, unsigned) = split_sign(trimmed);
        if trimmed.eq_ignore_ascii_case(b"nan") {
            return Ok(Self::NAN);
        }
        if unsigned.eq_ignore_ascii_case(b"inf") || unsigned.eq_ignore_ascii_case(b"infinity") {
            return Ok(if negative { Self::NEG_INFINITY } else { Self::INFINITY });
        }

        let (radix, mut rest) = split_radix(unsigned);
        let mut digits = SmallVec::<[u8; 48]>::new();
        let mut keep_significant = |digit| {
            if digit != 0 || !digits.is_empty() {
                digits.push(digit);
            }
        };
        let whole_digits = take_digits(&mut rest, radix, &mut keep_significant);
        let mut fraction_digits = 0;
        if let (10, [b'.', fraction @ ..]) = (radix, rest) {
            rest = fraction;
            fraction_digits = take_digits(&mut rest, radix, &mut keep_significant);
        }
        let mut exponent = 0i64;
        if let (10, [b'e' | b'E', signed @ ..]) = (radix, rest) {
            let is_fraction;
            (is_fraction, rest) = split_sign(signed);
            let extend = |digit| exponent = exponent.saturating_mul(10).saturating_add(i64::from(digit));
            if take_digits(&mut rest, radix, extend) == 0 {
                return Err(invalid());
            }
            if exponent > i64::from(i32::MAX / 2) {
                return Err(overflow());
            }
            exponent = if is_fraction { -exponent } else { exponent };
        }
        if whole_digits + fraction_digits == 0 || !rest.is_empty() {
            return Err(invalid());
        }

        let scale = fraction_digits as i64 - exponent;
        // Refused before any work on the digits. Four in another radix are worth at least one decimal digit.
        let length = if radix == 10 { digits.len() as i64 - scale } else { digits.len() as i64 / 4 };
        if scale > Self::MAX_SCALE.into() || (!digits.is_empty() && length > Self::MAX_WHOLE_DIGITS.into()) {
            return Err(overflow());
        }
        Self::from_digits(negative, &digits, radix, (-scale).max(0) as u32, scale.max(0) as u16)
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
