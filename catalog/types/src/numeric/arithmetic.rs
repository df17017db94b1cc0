//! Arithmetic with PostgreSQL's result scales. Each operation tries 128 bits first.

use num_bigint::BigInt;
use num_traits::Signed;

use super::{Form, Numeric, big_power_of_ten, overflow, power_of_ten, shifted};
use crate::{Error, Result, SqlState};

/// An inexact result has at least this many significant digits,
const SIGNIFICANT_DIGITS: i32 = 16;
/// unless that would need more than this many after the point.
const MAX_INEXACT_SCALE: i32 = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    HalfAway,
    TowardZero,
}

#[inline]
fn divide_fixed(dividend: i128, divisor: i128, rounding: Rounding) -> Option<i128> {
    let (top, bottom) = (dividend.unsigned_abs(), divisor.unsigned_abs());
    let quotient = match (u64::try_from(top), u64::try_from(bottom)) {
        (Ok(top), Ok(bottom)) => top.checked_div(bottom)?.into(),
        _ => top.checked_div(bottom)?,
    };
    let remainder = top - quotient * bottom;
    let rounds_up = rounding == Rounding::HalfAway && remainder >= bottom - remainder;
    let magnitude = i128::try_from(quotient + u128::from(rounds_up)).ok()?;
    Some(if (dividend < 0) == (divisor < 0) { magnitude } else { -magnitude })
}

fn divide_big(dividend: BigInt, divisor: BigInt, rounding: Rounding) -> BigInt {
    match rounding {
        Rounding::TowardZero => dividend / divisor,
        Rounding::HalfAway => (&dividend * 2 + divisor.abs() * dividend.signum()) / (divisor * 2),
    }
}

/// `mantissa / 10^from` with `to` digits after the point. A negative `to` clears digits before it.
fn rescale_big(mantissa: BigInt, from: i32, to: i32, rounding: Rounding) -> Result<Numeric> {
    let factor = big_power_of_ten(to.abs_diff(from));
    let kept = if to >= from { mantissa * factor } else { divide_big(mantissa, factor, rounding) };
    Numeric::from_big(kept * big_power_of_ten(to.min(0).unsigned_abs()), to.max(0) as u16)
}

impl Numeric {
    fn infinity_with_sign(sign: i32) -> Self {
        match sign {
            ..0 => Self::NEG_INFINITY,
            0 => Self::NAN,
            1.. => Self::INFINITY,
        }
    }

    pub fn neg(&self) -> Self {
        match &self.0 {
            Form::Fixed(mantissa, scale) => match mantissa.checked_neg() {
                Some(negated) => Self::from_fixed(negated, *scale),
                None => Self::from_big_unchecked(-BigInt::from(*mantissa), *scale),
            },
            Form::Big(mantissa, scale) => Self::from_big_unchecked(-&**mantissa, *scale),
            Form::Infinity => Self::NEG_INFINITY,
            Form::NegInfinity => Self::INFINITY,
            Form::NaN => Self::NAN,
        }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { self.neg() } else { self.clone() }
    }

    #[inline]
    pub fn add(&self, other: &Self) -> Result<Self> {
        if let Some((left, right, scale)) = self.align_fixed(other)
            && let Some(sum) = left.checked_add(right)
        {
            return Ok(Self::from_fixed(sum, scale));
        }
        self.add_wide(other)
    }

    fn add_wide(&self, other: &Self) -> Result<Self> {
        match self.align_big(other) {
            Some((left, right, scale)) => Self::from_big(left + right, scale),
            None if self.is_finite() => Ok(other.clone()),
            None if other.is_finite() || self == other => Ok(self.clone()),
            None => Ok(Self::NAN),
        }
    }

    #[inline]
    pub fn sub(&self, other: &Self) -> Result<Self> {
        self.add(&other.neg())
    }

    pub fn mul(&self, other: &Self) -> Result<Self> {
        let scale = i32::from(self.scale()) + i32::from(other.scale());
        if let (Some((left, _)), Some((right, _))) = (self.as_fixed(), other.as_fixed())
            && let Some(product) = left.checked_mul(right)
            && scale <= Self::MAX_SCALE.into()
        {
            return Ok(Self::from_fixed(product, scale as u16));
        }
        match (self.to_big(), other.to_big()) {
            (Some((left, _)), Some((right, _))) => {
                rescale_big(left * right, scale, scale.min(Self::MAX_SCALE.into()), Rounding::HalfAway)
            }
            _ if self.is_nan() || other.is_nan() => Ok(Self::NAN),
            _ => Ok(Self::infinity_with_sign(self.signum() * other.signum())),
        }
    }

    /// The `/` operator. PostgreSQL estimates the quotient's size from the leading base-10,000 digits.
    pub fn div(&self, other: &Self) -> Result<Self> {
        let ((left_weight, left_digit), (right_weight, right_digit)) = (self.leading_group(), other.leading_group());
        let weight = left_weight - right_weight - i32::from(left_digit <= right_digit);
        let scale = (SIGNIFICANT_DIGITS - weight * 4).max(self.scale().max(other.scale()).into());
        self.div_to_scale(other, scale.min(MAX_INEXACT_SCALE) as u16)
    }

    /// The quotient, rounded half away from zero to `scale` digits.
    pub fn div_to_scale(&self, other: &Self, scale: u16) -> Result<Self> {
        self.divide(other, scale, Rounding::HalfAway)
    }

    /// The whole part of the quotient: SQL's `div`.
    pub fn div_trunc(&self, other: &Self) -> Result<Self> {
        self.divide(other, 0, Rounding::TowardZero)
    }

    fn divide(&self, other: &Self, scale: u16, rounding: Rounding) -> Result<Self> {
        if other.is_zero() && !self.is_nan() {
            return Err(Error::division_by_zero());
        }
        let shift = i32::from(scale) + i32::from(other.scale()) - i32::from(self.scale());
        let (up, down) = (shift.max(0).unsigned_abs(), shift.min(0).unsigned_abs());
        let fixed = || divide_fixed(shifted(self.as_fixed()?.0, up)?, shifted(other.as_fixed()?.0, down)?, rounding);
        if let Some(quotient) = fixed() {
            return Ok(Self::from_fixed(quotient, scale));
        }
        match (self.to_big(), other.to_big()) {
            (Some((left, _)), Some((right, _))) => {
                Self::from_big(divide_big(left * big_power_of_ten(up), right * big_power_of_ten(down), rounding), scale)
            }
            (Some(_), None) if other.is_infinite() => Ok(Self::ZERO),
            (None, Some(_)) if self.is_infinite() => Ok(Self::infinity_with_sign(self.signum() * other.signum())),
            _ => Ok(Self::NAN),
        }
    }

    /// The `%` operator: the result has the dividend's sign.
    pub fn rem(&self, other: &Self) -> Result<Self> {
        if other.is_zero() && !self.is_nan() {
            return Err(Error::division_by_zero());
        }
        if let Some((left, right, scale)) = self.align_fixed(other) {
            return Ok(Self::from_fixed(left.wrapping_rem(right), scale));
        }
        match self.align_big(other) {
            Some((left, right, scale)) => Self::from_big(left % right, scale),
            None if self.is_finite() && other.is_infinite() => Ok(self.clone()),
            None => Ok(Self::NAN),
        }
    }

    /// Rounds half away from zero to `scale` digits after the point, which may be negative.
    pub fn round(&self, scale: i32) -> Result<Self> {
        self.rescale(scale, Rounding::HalfAway)
    }

    pub fn trunc(&self, scale: i32) -> Result<Self> {
        self.rescale(scale, Rounding::TowardZero)
    }

    pub fn floor(&self) -> Result<Self> {
        let whole = self.trunc(0)?;
        if whole > *self { whole.sub(&1.into()) } else { Ok(whole) }
    }

    pub fn ceil(&self) -> Result<Self> {
        let whole = self.trunc(0)?;
        if whole < *self { whole.add(&1.into()) } else { Ok(whole) }
    }

    fn rescale(&self, scale: i32, rounding: Rounding) -> Result<Self> {
        let (from, to) = (i32::from(self.scale()), scale.clamp(-Self::MAX_WHOLE_DIGITS - 1, Self::MAX_SCALE.into()));
        let fixed = || {
            let (mantissa, distance) = (self.as_fixed()?.0, to.abs_diff(from));
            if to >= from {
                return shifted(mantissa, distance);
            }
            shifted(divide_fixed(mantissa, power_of_ten(distance)?, rounding)?, to.min(0).unsigned_abs())
        };
        if let Some(mantissa) = fixed() {
            return Ok(Self::from_fixed(mantissa, to.max(0) as u16));
        }
        match self.to_big() {
            Some((mantissa, _)) => rescale_big(mantissa, from, to, rounding),
            None => Ok(self.clone()),
        }
    }

    pub fn sqrt(&self) -> Result<Self> {
        let scale = (SIGNIFICANT_DIGITS - (self.leading_group().0 * 2 + 1)).max(self.scale().into());
        self.sqrt_to_scale(scale.min(MAX_INEXACT_SCALE) as u16)
    }

    /// The square root, rounded to `scale` digits.
    pub fn sqrt_to_scale(&self, scale: u16) -> Result<Self> {
        if self.is_negative() {
            let message = "cannot take square root of a negative number";
            return Err(Error::new(SqlState::InvalidArgumentForPowerFunction, message));
        }
        if scale > Self::MAX_SCALE {
            return Err(overflow());
        }
        let Some((mantissa, own)) = self.to_big() else { return Ok(self.clone()) };
        // A root cut off one digit further on rounds as the exact root does.
        let root_scale = (i32::from(scale) + 1).max(own.div_ceil(2).into());
        let root = (mantissa * big_power_of_ten((2 * root_scale).abs_diff(own.into()))).sqrt();
        rescale_big(root, root_scale, scale.into(), Rounding::HalfAway)
    }

    /// The weight and value of the first base-10,000 digit; zeros if there is none.
    fn leading_group(&self) -> (i32, u16) {
        let Some(weight) = self.weight() else { return (0, 0) };
        let weight = weight.div_euclid(4);
        let Some((mantissa, scale)) = self.as_fixed() else {
            return (weight, self.groups().digits.first().copied().unwrap_or(0));
        };
        let below = weight * 4 + i32::from(scale);
        let digit = power_of_ten(below.unsigned_abs()).and_then(|factor| {
            if below < 0 { Some(mantissa * factor) } else { divide_fixed(mantissa, factor, Rounding::TowardZero) }
        });
        (weight, digit.unwrap_or(0).unsigned_abs() as u16)
    }
}
