//! Sums that never round and never overflow, so the order of their terms cannot show.

use fulmar_types::{Interval, Numeric};
use num_bigint::{BigInt, Sign};
use serde::{Deserialize, Serialize};

/// `mantissa * RADIX^exponent`: radix 10 for integers and numerics, and 2 for floats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Exact<const RADIX: u8> {
    mantissa: Mantissa,
    exponent: i16,
    seen: Seen,
}

/// Small whenever it fits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Mantissa {
    Small(i128),
    /// Little-endian two's complement.
    Big(Vec<u8>),
}

/// The kinds of term in a sum, a bit for each. Infinities and NaN cannot be taken back by adding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Seen(u8);

impl Seen {
    /// A float sum is negative zero only if every term is.
    const NEG_ZERO: Self = Self(0);
    const FINITE: Self = Self(1);
    const INFINITY: Self = Self(2);
    const NEG_INFINITY: Self = Self(4);
    const NAN: Self = Self(Self::INFINITY.0 | Self::NEG_INFINITY.0);

    fn of_unbounded(is_nan: bool, is_negative: bool) -> Self {
        match (is_nan, is_negative) {
            (true, _) => Self::NAN,
            (_, true) => Self::NEG_INFINITY,
            _ => Self::INFINITY,
        }
    }

    /// The sum, if it is not finite.
    fn unbounded<T>(self, [infinity, neg_infinity, nan]: [T; 3]) -> Option<T> {
        match Self(self.0 & Self::NAN.0) {
            Self::INFINITY => Some(infinity),
            Self::NEG_INFINITY => Some(neg_infinity),
            Self::NAN => Some(nan),
            _ => None,
        }
    }

    fn is_finite(self) -> bool {
        self.0 & Self::NAN.0 == 0
    }
}

impl Mantissa {
    const ZERO: Self = Self::Small(0);

    fn of_big(big: &BigInt) -> Self {
        big.try_into().map_or_else(|_| Self::Big(big.to_signed_bytes_le()), Self::Small)
    }

    fn to_big(&self) -> BigInt {
        match self {
            Self::Small(small) => (*small).into(),
            Self::Big(bytes) => BigInt::from_signed_bytes_le(bytes),
        }
    }

    /// `self * radix^digits`.
    #[inline]
    fn shifted(&self, radix: u8, digits: u16) -> Self {
        let small = match *self {
            Self::Small(small) if digits == 0 || small == 0 => Some(small),
            Self::Small(small) if radix == 2 => {
                (small.unsigned_abs().leading_zeros() > digits.into()).then(|| small << digits)
            }
            Self::Small(small) => i128::from(radix).checked_pow(digits.into()).and_then(|by| small.checked_mul(by)),
            Self::Big(_) => None,
        };
        small.map_or_else(|| Self::of_big(&(self.to_big() * BigInt::from(radix).pow(digits.into()))), Self::Small)
    }

    #[inline]
    fn plus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Small(a), Self::Small(b)) if let Some(sum) = a.checked_add(*b) => Self::Small(sum),
            _ => Self::of_big(&(self.to_big() + other.to_big())),
        }
    }
}

impl<const RADIX: u8> Exact<RADIX> {
    fn without_digits(seen: Seen) -> Self {
        Self { mantissa: Mantissa::ZERO, exponent: 0, seen }
    }

    /// Both mantissas at the lesser exponent, and that exponent.
    #[inline]
    fn aligned(&self, other: &Self) -> (Mantissa, Mantissa, i16) {
        let exponent = self.exponent.min(other.exponent);
        let align = |term: &Self| term.mantissa.shifted(RADIX, term.exponent.abs_diff(exponent));
        (align(self), align(other), exponent)
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        let (own, others, exponent) = self.aligned(other);
        let seen = Seen(self.seen.0 | other.seen.0);
        *self = if seen.is_finite() {
            Self { mantissa: own.plus(&others), exponent, seen }
        } else {
            Self::without_digits(seen)
        };
    }
}

impl<const RADIX: u8> PartialEq for Exact<RADIX> {
    fn eq(&self, other: &Self) -> bool {
        let (own, others, _) = self.aligned(other);
        own == others && self.seen.unbounded([1, 2, 3]) == other.seen.unbounded([1, 2, 3])
    }
}

impl Exact<10> {
    pub fn of_numeric(number: &Numeric) -> Self {
        let small = number.as_fixed().map(|(mantissa, _)| Mantissa::Small(mantissa));
        match small.or_else(|| number.to_big().map(|(mantissa, _)| Mantissa::of_big(&mantissa))) {
            Some(mantissa) => Self { mantissa, exponent: -(number.scale() as i16), seen: Seen::FINITE },
            None => Self::without_digits(Seen::of_unbounded(number.is_nan(), number.is_negative())),
        }
    }

    /// At the greatest scale of its terms. None if it has more digits than a numeric may.
    pub fn to_numeric(&self) -> Option<Numeric> {
        let scale = self.exponent.unsigned_abs();
        self.seen.unbounded([Numeric::INFINITY, Numeric::NEG_INFINITY, Numeric::NAN]).or_else(|| match self.mantissa {
            Mantissa::Small(mantissa) => Some(Numeric::from_fixed(mantissa, scale)),
            Mantissa::Big(_) => Numeric::from_big(self.mantissa.to_big(), scale).ok(),
        })
    }
}

impl Exact<2> {
    pub fn of_float(value: f64) -> Self {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        const LEAST_EXPONENT: i16 = -1074;
        if !value.is_finite() {
            return Self::without_digits(Seen::of_unbounded(value.is_nan(), value < 0.0));
        }
        if value == 0.0 {
            return Self::without_digits(if value.is_sign_negative() { Seen::NEG_ZERO } else { Seen::FINITE });
        }
        let bits = value.abs().to_bits();
        let biased = (bits >> FRACTION_BITS) as i16;
        let digits = bits & ((1 << FRACTION_BITS) - 1) | u64::from(biased > 0) << FRACTION_BITS;
        let zeros = digits.trailing_zeros();
        let mantissa = Mantissa::Small(i128::from(digits >> zeros) * if value < 0.0 { -1 } else { 1 });
        Self { mantissa, exponent: LEAST_EXPONENT + (biased - 1).max(0) + zeros as i16, seen: Seen::FINITE }
    }

    /// Rounded once, to a `float4` if `single`. None if a sum of finite terms is beyond the type's range.
    pub fn to_float(&self, single: bool) -> Option<f64> {
        /// More than any float has. The last stands for all those cut off, so that a tie stays a true one.
        const KEPT_BITS: u64 = 100;
        if let Some(unbounded) = self.seen.unbounded([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]) {
            return Some(unbounded);
        }
        let (mantissa, exponent) = match self.mantissa {
            Mantissa::Small(0) => return Some(if self.seen == Seen::NEG_ZERO { -0.0 } else { 0.0 }),
            Mantissa::Small(mantissa) => (mantissa, i32::from(self.exponent)),
            Mantissa::Big(_) => {
                let (sign, magnitude) = self.mantissa.to_big().into_parts();
                let cut = magnitude.bits().saturating_sub(KEPT_BITS);
                let kept = i128::try_from(&magnitude >> cut).ok()? | i128::from(magnitude.trailing_zeros()? < cut);
                (if sign == Sign::Minus { -kept } else { kept }, i32::from(self.exponent) + i32::try_from(cut).ok()?)
            }
        };
        // A subnormal sum is exact, as its terms are multiples of the least float. So only this cast rounds.
        let rounded = if single { f64::from(mantissa as f32) } else { mantissa as f64 };
        let power_of_two = |exponent: i32| f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52);
        let value = rounded * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
        Some(value).filter(|&value| if single { (value as f32).is_finite() } else { value.is_finite() })
    }
}

/// Months, days and microseconds. No table has enough facts to overflow these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct WideInterval([i128; 3], Seen);

impl WideInterval {
    pub fn of(interval: Interval) -> Self {
        if interval.is_finite() {
            Self([interval.months.into(), interval.days.into(), interval.micros.into()], Seen::FINITE)
        } else {
            Self([0; 3], Seen::of_unbounded(false, interval.months < 0))
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.0 = [0, 1, 2].map(|field| self.0[field].saturating_add(other.0[field]));
        self.1.0 |= other.1.0;
        if !self.1.is_finite() {
            *self = Self([0; 3], Seen(self.1.0 & Seen::NAN.0));
        }
    }

    /// None if a field does not fit, or if both infinities were added.
    pub fn to_interval(&self) -> Option<Interval> {
        let [months, days, micros] = self.0;
        let unbounded = self.1.unbounded([Some(Interval::INFINITY), Some(Interval::NEG_INFINITY), None]);
        unbounded.unwrap_or_else(|| Interval::from_wide(months, days, micros).ok())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn float_sum(terms: &[f64], single: bool) -> Option<f64> {
        let mut sum = Exact::of_float(terms[0]);
        terms[1..].iter().for_each(|&term| sum.add(&Exact::of_float(term)));
        sum.to_float(single)
    }

    /// The processor rounds a sum of two terms once, so it is an oracle for those.
    #[test]
    fn two_floats_add_as_the_processor_adds_them() {
        let mut rng = StdRng::seed_from_u64(1);
        for round in 0..20_000 {
            let a: u64 = rng.random::<u64>() >> if round % 7 == 0 { 11 } else { 0 };
            let b = if round % 2 == 0 { rng.random() } else { a ^ (rng.random::<u64>() & !(0x1f << 58)) };
            let singles = [a, b].map(|bits| f32::from_bits((bits >> 32) as u32));
            let doubles = [a, b].map(f64::from_bits);
            for (terms, wanted, single) in [
                (doubles, doubles[0] + doubles[1], false),
                (singles.map(f64::from), (singles[0] + singles[1]).into(), true),
            ] {
                if terms.iter().all(|term| term.is_finite()) {
                    let wanted = wanted.is_finite().then_some(wanted.to_bits());
                    assert_eq!(float_sum(&terms, single).map(f64::to_bits), wanted, "{terms:?}");
                }
            }
        }
    }

    #[test]
    fn float_sums_lose_nothing_on_the_way() {
        assert_eq!(float_sum(&[1e300, 1e-300, -1e300], false), Some(1e-300));
        assert_eq!(float_sum(&[f64::MAX, f64::MAX], false), None);
        assert_eq!(float_sum(&[f64::MAX, f64::MAX, -f64::MAX], false), Some(f64::MAX));
        // Half a unit in the last place is a tie, which the least excess breaks.
        assert_eq!(float_sum(&[1.0, f64::EPSILON / 2.0], false), Some(1.0));
        assert_eq!(float_sum(&[1.0, f64::EPSILON / 2.0, 5e-324], false), Some(1.0 + f64::EPSILON));
        assert!(float_sum(&[-0.0, -0.0], false).unwrap().is_sign_negative());
        assert!(float_sum(&[-0.0, 1.5, -1.5], false).unwrap().is_sign_positive());
        assert!(float_sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY], false).unwrap().is_nan());
    }

    #[test]
    fn a_numeric_sum_may_pass_the_formats_limit_and_come_back() {
        let huge: Numeric = "9e131071".parse().unwrap();
        let mut sum = Exact::of_numeric(&huge);
        sum.add(&Exact::of_numeric(&huge));
        assert_eq!(sum.to_numeric(), None);
        for term in [huge.neg(), huge.neg(), "1.50".parse().unwrap()] {
            sum.add(&Exact::of_numeric(&term));
        }
        assert_eq!(sum.to_numeric().unwrap().to_string(), "1.50");
    }
}
