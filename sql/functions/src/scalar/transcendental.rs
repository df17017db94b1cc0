//! Exponentials, logarithms and powers of numerics.
//!
//! PostgreSQL picks a result's scale from an estimate of its size, so those estimates are followed closely. The
//! value itself is worked out in binary fixed point with digits to spare, and rounded once.

use std::f64::consts::{LN_10, LOG2_10};
use std::sync::OnceLock;

use fulmar_types::{Error, Numeric, Result, Type};
use num_bigint::BigInt;
use num_traits::{One, Signed, Zero};

use super::float::{check_logarithm, check_power};

const SIGNIFICANT_DIGITS: i32 = 16;
const MAX_RESULT_SCALE: u16 = 1000;
/// PostgreSQL takes `exp` of anything larger to overflow, or to vanish.
const MAX_EXPONENT: f64 = 6000.0;
/// To PostgreSQL's fifteen digits, since a scale can turn on the last.
#[expect(clippy::approx_constant)]
const LOG10_E: f64 = 0.434_294_481_903_252;
const SPARE_BITS: u64 = 128;
/// A whole power is exact while it has no more bits than this.
const MAX_EXACT_BITS: u64 = 1 << 16;
/// Logarithms of multiples of `1 / STEPS`, up to 2, are kept once they have been worked out to `KEPT_POINT`.
const STEPS: usize = 256;
const KEPT_POINT: Point = Point(512);

pub(super) fn exp(x: &Numeric) -> Result<Numeric> {
    if !x.is_finite() {
        return Ok(if x.is_negative() { Numeric::ZERO } else { x.clone() });
    }
    let estimate = x.to_f64();
    let scale = result_scale((estimate * LOG10_E) as i32, &[x]);
    if estimate.abs() >= MAX_EXPONENT {
        return if estimate > 0.0 { Err(overflow()) } else { Ok(Numeric::from_fixed(0, scale)) };
    }
    let point = Point::for_digits(f64::from(scale) + estimate.max(0.0) * LOG10_E);
    point.to_numeric(point.exp(point.ratio(&fraction(x))), scale)
}

pub(super) fn ln(x: &Numeric) -> Result<Numeric> {
    check_logarithm(x.is_zero(), x.is_negative())?;
    if !x.is_finite() {
        return Ok(x.clone());
    }
    let scale = result_scale(ln_weight(x)?, &[x]);
    let point = Point::for_digits(scale.into());
    point.to_numeric(point.ln(x), scale)
}

pub(super) fn log(base: &Numeric, x: &Numeric) -> Result<Numeric> {
    if base.is_nan() || x.is_nan() {
        return Ok(Numeric::NAN);
    }
    check_logarithm(base.is_zero(), base.is_negative())?;
    check_logarithm(x.is_zero(), x.is_negative())?;
    match (base.is_infinite(), x.is_infinite()) {
        (true, true) => return Ok(Numeric::NAN),
        (true, false) => return Ok(Numeric::ZERO),
        (false, true) => return Ok(Numeric::INFINITY),
        (false, false) if *base == 1.into() => return Err(Error::division_by_zero()),
        (false, false) => {}
    }
    let (top, bottom) = (ln_weight(x)?, ln_weight(base)?);
    let scale = result_scale(top - bottom, &[base, x]);
    let point = Point::for_digits(f64::from(i32::from(scale) + (top - bottom).max(0) - bottom.min(0)));
    point.to_numeric(point.ratio(&(point.ln(x), point.ln(base))), scale)
}

pub(super) fn power(base: &Numeric, exponent: &Numeric) -> Result<Numeric> {
    let one = Numeric::from(1);
    if base.is_nan() || exponent.is_nan() {
        return Ok(if *base == one || exponent.is_zero() { one } else { Numeric::NAN });
    }
    let fractional = exponent.is_finite() && !exponent.is_integral();
    check_power(base.is_zero(), base.is_negative(), exponent.is_negative(), fractional)?;
    let negative = base.is_negative() && exponent.is_finite() && !exponent.rem(&2.into())?.is_zero();
    let size = base.abs();
    let result = if base.is_infinite() || exponent.is_infinite() {
        match (size > one) != exponent.is_negative() {
            _ if size == one || exponent.is_zero() => one,
            true => Numeric::INFINITY,
            false => Numeric::ZERO,
        }
    } else if let Some(whole) = exponent.to_i64().and_then(|n| i32::try_from(n).ok()).filter(|_| !fractional) {
        whole_power(&size, whole, exponent)?
    } else {
        real_power(&size, exponent)?
    };
    Ok(if negative { result.neg() } else { result })
}

fn whole_power(base: &Numeric, times: i32, exponent: &Numeric) -> Result<Numeric> {
    let digits = f64::from(times) * log10(base);
    if digits > f64::from(Numeric::MAX_WHOLE_DIGITS) {
        return Err(overflow());
    }
    if digits + 1.0 < -f64::from(MAX_RESULT_SCALE) {
        return Ok(Numeric::from_fixed(0, MAX_RESULT_SCALE));
    }
    let scale = result_scale(digits as i32, &[base, exponent]);
    let (top, bottom) = fraction(base);
    let ((top, bottom), times) = (if times < 0 { (bottom, top) } else { (top, bottom) }, times.unsigned_abs());
    if top.bits().max(bottom.bits()) * u64::from(times) <= MAX_EXACT_BITS {
        return rounded(top.pow(times), bottom.pow(times), scale);
    }
    let point = Point::for_digits(f64::from(scale) + digits.max(0.0));
    let base = point.ratio(&(top, bottom));
    let step = |result: BigInt, bit: u32| {
        let square = point.mul(&result, &result);
        if times >> bit & 1 == 1 { point.mul(&square, &base) } else { square }
    };
    point.to_numeric((0..u32::BITS - times.leading_zeros()).rev().fold(point.one(), step), scale)
}

fn real_power(base: &Numeric, exponent: &Numeric) -> Result<Numeric> {
    if base.is_zero() {
        return Ok(Numeric::from_fixed(0, SIGNIFICANT_DIGITS as u16));
    }
    let (top, bottom) = fraction(exponent);
    let weight = ln_weight(base)?;
    // Rounded as PostgreSQL's estimate is, which decides the scale when the result is near a power of ten.
    let rough_scale = (8 - weight).clamp(0, Numeric::MAX_SCALE.into()) as u16;
    let rough = Point::for_digits(rough_scale.into());
    let estimate = rough.to_numeric(rough.ln(base), rough_scale)?.mul(exponent)?.round(rough_scale.into())?.to_f64();
    if estimate.abs() >= MAX_EXPONENT {
        let grows = (*base > 1.into()) != exponent.is_negative();
        return if grows { Err(overflow()) } else { Ok(Numeric::from_fixed(0, MAX_RESULT_SCALE)) };
    }
    let scale = result_scale((estimate * LOG10_E) as i32, &[base, exponent]);
    let point = Point::for_digits(f64::from(i32::from(scale) - weight.min(0)) + estimate.max(0.0) * LOG10_E);
    point.to_numeric(point.exp(point.ln(base) * top / bottom), scale)
}

fn overflow() -> Error {
    Error::out_of_range(Type::Numeric(None))
}

/// For a result whose leading digit is near `10^weight`.
fn result_scale(weight: i32, inputs: &[&Numeric]) -> u16 {
    let scale =
        inputs.iter().map(|input| input.scale().into()).fold(SIGNIFICANT_DIGITS.saturating_sub(weight), i32::max);
    scale.min(MAX_RESULT_SCALE.into()) as u16
}

/// Of a magnitude that may be far beyond a float's range; 0 for zero.
fn log10(x: &Numeric) -> f64 {
    let Some(weight) = x.weight() else { return 0.0 };
    let (mantissa, _) = fraction(&x.abs());
    let leading: f64 = format!("{mantissa}e{}", -(weight + i32::from(x.scale()))).parse().unwrap_or(1.0);
    leading.log10() + f64::from(weight)
}

/// Roughly the power of ten of the leading digit of `ln(x)`.
fn ln_weight(x: &Numeric) -> Result<i32> {
    if (Numeric::from_fixed(9, 1)..=Numeric::from_fixed(11, 1)).contains(x) {
        return Ok(x.sub(&1.into())?.weight().unwrap_or(0));
    }
    Ok((log10(x) * LN_10).abs().log10() as i32)
}

/// A finite number's numerator and denominator.
fn fraction(x: &Numeric) -> (BigInt, BigInt) {
    let (mantissa, scale) = x.to_big().unwrap_or_default();
    (mantissa, BigInt::from(10).pow(scale.into()))
}

/// `top / bottom` for a positive `bottom`, rounded half away from zero.
fn rounded(top: BigInt, bottom: BigInt, scale: u16) -> Result<Numeric> {
    let half = &bottom * top.signum();
    Numeric::from_big((top * BigInt::from(10).pow(scale.into()) * 2 + half) / (bottom * 2), scale)
}

/// Arithmetic on integers that have this many bits after the point.
#[derive(Clone, Copy)]
struct Point(u64);

impl Point {
    fn for_digits(digits: f64) -> Self {
        Self((digits * LOG2_10) as u64 + SPARE_BITS)
    }

    fn one(self) -> BigInt {
        BigInt::one() << self.0
    }

    fn ratio(self, (top, bottom): &(BigInt, BigInt)) -> BigInt {
        (top << self.0) / bottom
    }

    /// Rounds toward zero, so that the terms of a series do vanish.
    fn mul(self, a: &BigInt, b: &BigInt) -> BigInt {
        BigInt::from_biguint(a.sign() * b.sign(), (a.magnitude() * b.magnitude()) >> self.0)
    }

    fn to_numeric(self, x: BigInt, scale: u16) -> Result<Numeric> {
        rounded(x, self.one(), scale)
    }

    /// Halves `x` until Taylor's series is quick, and squares the sum as often.
    fn exp(self, x: BigInt) -> BigInt {
        let halvings = (x.bits() + 8).saturating_sub(self.0);
        let small = x >> halvings;
        let (mut sum, mut term) = (self.one(), self.one());
        for n in 1_u32.. {
            term = self.mul(&term, &small) / n;
            if term.is_zero() {
                break;
            }
            sum += &term;
        }
        (0..halvings).fold(sum, |sum, _| self.mul(&sum, &sum))
    }

    /// Takes out the nearest power of two and then the nearest step, which leaves a short series.
    fn ln(self, x: &Numeric) -> BigInt {
        let (top, bottom) = fraction(x);
        let log2 = log10(x) * LOG2_10;
        let twos = log2.round() as i64;
        let step = ((log2 - log2.round()).exp2() * STEPS as f64).round() as usize;
        let rest = self.ln_near_one((top * STEPS) << (-twos).max(0), (bottom * step) << twos.max(0));
        let sum = rest + self.ln_step(step);
        if twos == 0 { sum } else { sum + self.ln_step(2 * STEPS) * twos }
    }

    /// `ln(step / STEPS)`.
    fn ln_step(self, step: usize) -> BigInt {
        static KEPT: [OnceLock<BigInt>; 2 * STEPS + 1] = [const { OnceLock::new() }; 2 * STEPS + 1];
        let ln = |point: Self| point.ln_near_one(step.into(), STEPS.into());
        match KEPT_POINT.0.checked_sub(self.0) {
            Some(spare) => KEPT[step].get_or_init(|| ln(KEPT_POINT)) >> spare,
            None => ln(self),
        }
    }

    /// `ln(a / b) = 2 atanh((a - b) / (a + b))`.
    fn ln_near_one(self, a: BigInt, b: BigInt) -> BigInt {
        let mut power = self.ratio(&(&a - &b, a + b));
        let square = self.mul(&power, &power);
        let mut sum = BigInt::zero();
        for n in (1_u32..).step_by(2) {
            if power.is_zero() {
                break;
            }
            sum += &power / n;
            power = self.mul(&power, &square);
        }
        sum * 2
    }
}
