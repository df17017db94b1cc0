//! The two byte forms of a numeric: ours, for arrays and storage, and the protocol's.
//!
//! Ours is a little-endian `u16` scale, a kind, a zero, and then for a finite value the mantissa in little-endian
//! two's complement, at least eight bytes long. An `i64` mantissa thus makes twelve bytes, which an Arrow view holds
//! inline with the mantissa as its upper half. The bytes are stored: a new layout needs a new kind.

use std::fmt;

use num_bigint::{BigInt, Sign};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smallvec::SmallVec;

use super::{Form, Numeric, big_power_of_ten};
use crate::{Error, Result, SqlState};

const FINITE: u8 = 0;
const NAN: u8 = 1;
const INFINITY: u8 = 2;
const NEG_INFINITY: u8 = 3;
const INLINE_LENGTH: u32 = 12;

const WIRE_POSITIVE: u16 = 0;
const WIRE_NEGATIVE: u16 = 0x4000;
const WIRE_NAN: u16 = 0xc000;
const WIRE_INFINITY: u16 = 0xd000;
const WIRE_NEG_INFINITY: u16 = 0xf000;
/// What PostgreSQL happens to send as the scale of an infinity.
const WIRE_INFINITY_SCALE: u16 = 32;

/// A magnitude in base 10,000, with no zeros at either end.
pub(crate) struct Groups {
    /// The power of 10,000 of the first digit.
    pub weight: i16,
    pub digits: SmallVec<[u16; 12]>,
}

impl Numeric {
    /// The Arrow view of `mantissa / 10^scale`.
    #[inline]
    pub fn inline_view(mantissa: i64, scale: u16) -> u128 {
        u128::from(INLINE_LENGTH) | u128::from(scale) << 32 | u128::from(mantissa as u64) << 64
    }

    /// The mantissa and scale in an Arrow view, unless the value is wider or not finite.
    #[inline]
    pub fn from_inline_view(view: u128) -> Option<(i64, u16)> {
        (view as u32 == INLINE_LENGTH).then_some(((view >> 64) as i64, (view >> 32) as u16))
    }

    pub fn write_bytes(&self, out: &mut Vec<u8>) {
        let kind = match self.0 {
            Form::Fixed(..) | Form::Big(..) => FINITE,
            Form::NaN => NAN,
            Form::Infinity => INFINITY,
            Form::NegInfinity => NEG_INFINITY,
        };
        let [low, high] = self.scale().to_le_bytes();
        out.extend_from_slice(&[low, high, kind, 0]);
        match &self.0 {
            Form::Fixed(mantissa, _) => match i64::try_from(*mantissa) {
                Ok(narrow) => out.extend_from_slice(&narrow.to_le_bytes()),
                Err(_) => out.extend_from_slice(&mantissa.to_le_bytes()),
            },
            Form::Big(mantissa, _) => out.extend_from_slice(&mantissa.to_signed_bytes_le()),
            _ => {}
        }
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match *bytes {
            [low, high, FINITE, 0, ref mantissa @ ..] if mantissa.len() >= 8 => {
                let scale = u16::from_le_bytes([low, high]);
                if let Ok(narrow) = mantissa.try_into() {
                    Ok(Self::from_fixed(i64::from_le_bytes(narrow).into(), scale))
                } else if let Ok(wide) = mantissa.try_into() {
                    Ok(Self::from_fixed(i128::from_le_bytes(wide), scale))
                } else {
                    Self::from_big(BigInt::from_signed_bytes_le(mantissa), scale)
                }
            }
            [0, 0, NAN, 0] => Ok(Self::NAN),
            [0, 0, INFINITY, 0] => Ok(Self::INFINITY),
            [0, 0, NEG_INFINITY, 0] => Ok(Self::NEG_INFINITY),
            _ => Err(Error::new(SqlState::DataCorrupted, "invalid stored numeric value")),
        }
    }

    /// There are no digits for zero, NaN and the infinities.
    pub(crate) fn groups(&self) -> Groups {
        let fraction_groups = self.scale().div_ceil(4);
        let padding = u32::from(fraction_groups) * 4 - u32::from(self.scale());
        let mut digits = SmallVec::new();
        let padded = self.as_fixed().and_then(|(mantissa, _)| mantissa.unsigned_abs().checked_mul(10u128.pow(padding)));
        if let Some(mut wide) = padded {
            while wide > u64::MAX.into() {
                digits.push((wide % 10_000) as u16);
                wide /= 10_000;
            }
            let mut narrow = wide as u64;
            while narrow > 0 {
                digits.push((narrow % 10_000) as u16);
                narrow /= 10_000;
            }
        } else if let Some((mantissa, _)) = self.to_big() {
            let decimal = (mantissa * big_power_of_ten(padding)).magnitude().to_radix_le(10);
            digits
                .extend(decimal.chunks(4).map(|four| four.iter().rfold(0, |sum, &digit| sum * 10 + u16::from(digit))));
        }
        let weight = if digits.is_empty() { 0 } else { digits.len() as i32 - 1 - i32::from(fraction_groups) };
        digits.reverse();
        while digits.last() == Some(&0) {
            digits.pop();
        }
        Groups { weight: weight as i16, digits }
    }

    pub(crate) fn write_wire(&self, out: &mut Vec<u8>) {
        let (sign, scale) = match self.0 {
            Form::NaN => (WIRE_NAN, 0),
            Form::Infinity => (WIRE_INFINITY, WIRE_INFINITY_SCALE),
            Form::NegInfinity => (WIRE_NEG_INFINITY, WIRE_INFINITY_SCALE),
            _ => (if self.is_negative() { WIRE_NEGATIVE } else { WIRE_POSITIVE }, self.scale()),
        };
        let Groups { weight, digits } = self.groups();
        for word in [digits.len() as u16, weight as u16, sign, scale].iter().chain(&digits) {
            out.extend_from_slice(&word.to_be_bytes());
        }
    }

    /// From the protocol's fields after the count of digits: weight, sign and scale, then the digits.
    pub(crate) fn from_wire([weight, sign, scale]: [u16; 3], digits: &[[u8; 2]]) -> Result<Self> {
        let invalid = |what| {
            Error::new(SqlState::InvalidBinaryRepresentation, format!("invalid {what} in external \"numeric\" value"))
        };
        let special = match sign {
            WIRE_POSITIVE | WIRE_NEGATIVE => None,
            WIRE_NAN => Some(Self::NAN),
            WIRE_INFINITY => Some(Self::INFINITY),
            WIRE_NEG_INFINITY => Some(Self::NEG_INFINITY),
            _ => return Err(invalid("sign")),
        };
        if scale > Self::MAX_SCALE {
            return Err(invalid("scale"));
        }
        let mut decimal = SmallVec::<[u8; 48]>::new();
        for &digit in digits {
            let digit @ ..10_000 = u16::from_be_bytes(digit) else { return Err(invalid("digit")) };
            decimal.extend([1000, 100, 10, 1].map(|place| (digit / place % 10) as u8));
        }
        // Digits beyond the declared scale are cut off.
        let kept = (i32::from(weight as i16) + 1) * 4 + i32::from(scale);
        decimal.truncate(kept.max(0) as usize);
        let zeros = (kept - decimal.len() as i32).max(0).unsigned_abs();
        special.map_or_else(|| Self::from_digits(sign == WIRE_NEGATIVE, &decimal, 10, zeros, scale), Ok)
    }

    /// The value whose mantissa is `digits` in `radix`, times ten to the power `zeros`.
    pub(super) fn from_digits(negative: bool, digits: &[u8], radix: u8, zeros: u32, scale: u16) -> Result<Self> {
        let fixed =
            digits.iter().try_fold(0i128, |sum, &digit| sum.checked_mul(radix.into())?.checked_add(digit.into()));
        match fixed.and_then(|mantissa| if mantissa == 0 { Some(0) } else { super::shifted(mantissa, zeros) }) {
            Some(mantissa) => Ok(Self::from_fixed(if negative { -mantissa } else { mantissa }, scale)),
            None => {
                let sign = if negative { Sign::Minus } else { Sign::Plus };
                let mantissa = BigInt::from_radix_be(sign, digits, radix.into()).unwrap_or_default();
                Self::from_big(mantissa * big_power_of_ten(zeros), scale)
            }
        }
    }
}

impl Serialize for Numeric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::with_capacity(INLINE_LENGTH as usize);
        self.write_bytes(&mut bytes);
        serializer.serialize_bytes(&bytes)
    }
}

impl<'de> Deserialize<'de> for Numeric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl de::Visitor<'_> for Bytes {
            type Value = Numeric;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the bytes of a numeric")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Numeric, E> {
                Numeric::from_bytes(bytes).map_err(E::custom)
            }
        }

        deserializer.deserialize_bytes(Bytes)
    }
}
