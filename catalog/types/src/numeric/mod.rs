//! Exact decimals: an integer mantissa and the number of digits after the point.
//!
//! A mantissa that fits 128 bits is always held as one, so the common case never allocates.

mod arithmetic;
mod bytes;
#[cfg(test)]
mod tests;
mod text;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use num_bigint::{BigInt, Sign};
use num_traits::ToPrimitive;

pub(crate) use bytes::Groups;
pub(crate) use text::write_fixed;

use crate::{Error, Result, Type};

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[inline]
pub(crate) fn power_of_ten(exponent: u32) -> Option<i128> {
    POWERS_OF_TEN.get(exponent as usize).copied()
}

fn big_power_of_ten(exponent: u32) -> BigInt {
    power_of_ten(exponent).map_or_else(|| BigInt::from(10).pow(exponent), BigInt::from)
}

/// `mantissa * 10^digits`, if it fits.
#[inline]
fn shifted(mantissa: i128, digits: u32) -> Option<i128> {
    match (i64::try_from(mantissa), digits) {
        (_, 0) => Some(mantissa),
        (Ok(narrow), ..=18) => Some(i128::from(narrow) * i128::from(POWERS_OF_TEN[digits as usize] as i64)),
        _ => mantissa.checked_mul(power_of_ten(digits)?),
    }
}

fn overflow() -> Error {
    Error::out_of_range(Type::Numeric(None))
}

/// `Eq`, `Ord` and `Hash` ignore the scale. NaN equals itself and is greatest.
#[derive(Clone)]
pub struct Numeric(Form);

#[derive(Clone)]
enum Form {
    NegInfinity,
    Fixed(i128, u16),
    Big(Arc<BigInt>, u16),
    Infinity,
    NaN,
}

impl Numeric {
    pub const ZERO: Self = Self(Form::Fixed(0, 0));
    pub const NAN: Self = Self(Form::NaN);
    pub const INFINITY: Self = Self(Form::Infinity);
    pub const NEG_INFINITY: Self = Self(Form::NegInfinity);
    /// The most digits after the point.
    pub const MAX_SCALE: u16 = 16_383;
    /// The most digits before the point.
    pub const MAX_WHOLE_DIGITS: i32 = 131_072;

    /// `mantissa / 10^scale`.
    #[inline]
    pub const fn from_fixed(mantissa: i128, scale: u16) -> Self {
        Self(Form::Fixed(mantissa, scale))
    }

    /// `mantissa / 10^scale`, unless that is beyond the format's limits.
    pub fn from_big(mantissa: BigInt, scale: u16) -> Result<Self> {
        let value = Self::from_big_unchecked(mantissa, scale);
        // Counting digits is slow, and three bits are less than one digit.
        let is_long = matches!(&value.0, Form::Big(big, _) if big.bits() > 3 * Self::MAX_WHOLE_DIGITS as u64);
        if scale > Self::MAX_SCALE || (is_long && value.weight() >= Some(Self::MAX_WHOLE_DIGITS)) {
            return Err(overflow());
        }
        Ok(value)
    }

    fn from_big_unchecked(mantissa: BigInt, scale: u16) -> Self {
        match mantissa.to_i128() {
            Some(fixed) => Self::from_fixed(fixed, scale),
            None => Self(Form::Big(Arc::new(mantissa), scale)),
        }
    }

    /// An element of a `Decimal64` array, where the maximum stands for NaN.
    #[inline]
    pub fn from_decimal64(mantissa: i64, scale: u16) -> Self {
        if mantissa == i64::MAX { Self::NAN } else { Self::from_fixed(mantissa.into(), scale) }
    }

    /// An element of a `Decimal128` array, where the maximum stands for NaN.
    #[inline]
    pub fn from_decimal128(mantissa: i128, scale: u16) -> Self {
        if mantissa == i128::MAX { Self::NAN } else { Self::from_fixed(mantissa, scale) }
    }

    /// The mantissa and scale, if the value is finite and the mantissa fits.
    #[inline]
    pub fn as_fixed(&self) -> Option<(i128, u16)> {
        if let Form::Fixed(mantissa, scale) = self.0 { Some((mantissa, scale)) } else { None }
    }

    /// The mantissa and scale, if the value is finite.
    pub fn to_big(&self) -> Option<(BigInt, u16)> {
        match &self.0 {
            Form::Fixed(mantissa, scale) => Some(((*mantissa).into(), *scale)),
            Form::Big(mantissa, scale) => Some((BigInt::clone(mantissa), *scale)),
            _ => None,
        }
    }

    /// The mantissa at `scale`, rounded half away from zero, if the value is finite and that fits.
    #[inline]
    pub fn to_fixed(&self, scale: u16) -> Option<i128> {
        match self.0 {
            Form::Fixed(mantissa, own) if own == scale => Some(mantissa),
            _ => Some(self.round(scale.into()).ok()?.as_fixed()?.0),
        }
    }

    /// The greatest mantissa at `scale` that is not above the value. It saturates, and NaN gives the maximum.
    pub fn floor_fixed(&self, scale: u16) -> i128 {
        self.bounding_mantissa(scale, Ordering::Greater, -1)
    }

    /// The least mantissa at `scale` that is not below the value. It saturates, and NaN gives the maximum.
    pub fn ceil_fixed(&self, scale: u16) -> i128 {
        self.bounding_mantissa(scale, Ordering::Less, 1)
    }

    fn bounding_mantissa(&self, scale: u16, wrong_side: Ordering, step: i128) -> i128 {
        match self.to_fixed(scale) {
            Some(nearest) if Self::from_fixed(nearest, scale).cmp(self) == wrong_side => nearest.saturating_add(step),
            Some(nearest) => nearest,
            None if self.is_negative() => i128::MIN,
            None => i128::MAX,
        }
    }

    /// Rounded half away from zero, if the value is finite and that fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.to_fixed(0)?.try_into().ok()
    }

    /// The digits after the point; 0 for NaN and the infinities.
    #[inline]
    pub fn scale(&self) -> u16 {
        if let Form::Fixed(_, scale) | Form::Big(_, scale) = self.0 { scale } else { 0 }
    }

    /// The power of ten of the leading digit, if the value is finite and not zero.
    pub fn weight(&self) -> Option<i32> {
        let leading = match &self.0 {
            Form::Fixed(mantissa, _) => mantissa.unsigned_abs().checked_ilog10()?,
            Form::Big(mantissa, _) => {
                let at_most = (mantissa.bits() as f64 * std::f64::consts::LOG10_2) as u32;
                at_most - u32::from(mantissa.magnitude() < big_power_of_ten(at_most).magnitude())
            }
            _ => return None,
        };
        Some(leading as i32 - i32::from(self.scale()))
    }

    /// -1, 0 or 1. NaN gives 1, being greater than zero.
    #[inline]
    pub fn signum(&self) -> i32 {
        match &self.0 {
            Form::Fixed(mantissa, _) => mantissa.signum() as i32,
            Form::Big(mantissa, _) if mantissa.sign() == Sign::Minus => -1,
            Form::NegInfinity => -1,
            Form::Big(..) | Form::Infinity | Form::NaN => 1,
        }
    }

    pub fn is_nan(&self) -> bool {
        matches!(self.0, Form::NaN)
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Form::Infinity | Form::NegInfinity)
    }

    pub fn is_finite(&self) -> bool {
        matches!(self.0, Form::Fixed(..) | Form::Big(..))
    }

    pub fn is_zero(&self) -> bool {
        self.signum() == 0
    }

    pub fn is_negative(&self) -> bool {
        self.signum() < 0
    }

    /// Whether the value is finite and has no fraction.
    pub fn is_integral(&self) -> bool {
        self.is_finite() && self.trim_scale().scale() == 0
    }

    /// The same value without trailing zeros after the point.
    pub fn trim_scale(&self) -> Self {
        match &self.0 {
            Form::Fixed(0, _) => Self::ZERO,
            &Form::Fixed(mut mantissa, mut scale) => {
                while scale > 0 && mantissa % 10 == 0 {
                    (mantissa, scale) = (mantissa / 10, scale - 1);
                }
                Self::from_fixed(mantissa, scale)
            }
            Form::Big(mantissa, scale) => {
                let digits = mantissa.magnitude().to_radix_le(10);
                let zeros = digits.iter().take((*scale).into()).take_while(|&&digit| digit == 0).count() as u16;
                Self::from_big_unchecked(&**mantissa / big_power_of_ten(zeros.into()), scale - zeros)
            }
            _ => self.clone(),
        }
    }

    /// Both mantissas at the greater of the two scales, and that scale, if they fit.
    #[inline]
    fn align_fixed(&self, other: &Self) -> Option<(i128, i128, u16)> {
        let ((left, left_scale), (right, right_scale)) = (self.as_fixed()?, other.as_fixed()?);
        let scale = left_scale.max(right_scale);
        Some((shifted(left, (scale - left_scale).into())?, shifted(right, (scale - right_scale).into())?, scale))
    }

    /// As `align_fixed`, for any two finite values.
    fn align_big(&self, other: &Self) -> Option<(BigInt, BigInt, u16)> {
        let scale = self.scale().max(other.scale());
        let align = |(mantissa, own): (BigInt, u16)| mantissa * big_power_of_ten((scale - own).into());
        Some((align(self.to_big()?), align(other.to_big()?), scale))
    }

    #[cold]
    fn compare_wide(&self, other: &Self) -> Ordering {
        let class = |value: &Self| match value.0 {
            Form::NegInfinity => -2,
            Form::Fixed(..) | Form::Big(..) => value.signum(),
            Form::Infinity => 2,
            Form::NaN => 3,
        };
        let by_digits = || self.align_big(other).map_or(Ordering::Equal, |(left, right, _)| left.cmp(&right));
        class(self).cmp(&class(other)).then_with(by_digits)
    }
}

impl Default for Numeric {
    fn default() -> Self {
        Self::ZERO
    }
}

impl From<i64> for Numeric {
    #[inline]
    fn from(value: i64) -> Self {
        Self::from_fixed(value.into(), 0)
    }
}

impl From<i32> for Numeric {
    fn from(value: i32) -> Self {
        Self::from_fixed(value.into(), 0)
    }
}

impl From<i128> for Numeric {
    fn from(value: i128) -> Self {
        Self::from_fixed(value, 0)
    }
}

impl Ord for Numeric {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match self.align_fixed(other) {
            Some((left, right, _)) => left.cmp(&right),
            None => self.compare_wide(other),
        }
    }
}

impl PartialOrd for Numeric {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}

/// A whole number hashes as the equal `i64` does.
impl Hash for Numeric {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.trim_scale().0 {
            Form::Fixed(mantissa, 0) => (mantissa as i64).hash(state),
            Form::Fixed(mantissa, scale) => (mantissa, scale).hash(state),
            Form::Big(mantissa, scale) => (mantissa, scale).hash(state),
            special => std::mem::discriminant(&special).hash(state),
        }
    }
}
