//! Floating-point arithmetic and mathematics. Unlike IEEE 754, a result that leaves the range is an error.

use std::f64::consts::{FRAC_PI_4, LN_2, PI, TAU};

use fulmar_types::{Error, Result, SqlState, Type, Value};

use super::{Call, fit};
use crate::errors::out_of_range;
use crate::registry::Registry;
use crate::vector::arithmetic::{Op, kernel};

const RADIANS_PER_DEGREE: f64 = PI / 180.0;

pub(super) fn declare(r: &mut Registry) {
    // Rounding a float8 result to float4 gives what float4 arithmetic would, for these four.
    scalar!(r, "+(float4, T) -> T; +(float8, T) -> float8 for T in float4 float8", c, |a: f64, b: f64| in_range(
        narrow(c, a + b),
        [a, b],
        true
    ))
    .kernel(|args| kernel(Op::Add, args));
    scalar!(r, "-(float4, T) -> T; -(float8, T) -> float8 for T in float4 float8", c, |a: f64, b: f64| in_range(
        narrow(c, a - b),
        [a, b],
        true
    ))
    .kernel(|args| kernel(Op::Subtract, args));
    scalar!(r, "*(float4, T) -> T; *(float8, T) -> float8 for T in float4 float8", c, |a: f64, b: f64| in_range(
        narrow(c, a * b),
        [a, b],
        a == 0.0 || b == 0.0
    ))
    .kernel(|args| kernel(Op::Multiply, args));
    scalar!(r, "/(float4, T) -> T; /(float8, T) -> float8 for T in float4 float8", c, |a: f64, b: f64| {
        if b == 0.0 && !a.is_nan() {
            return Err(Error::division_by_zero());
        }
        in_range(narrow(c, a / b), [a], a == 0.0 || b.is_infinite())
    })
    .kernel(|args| kernel(Op::Divide, args));
    scalar!(r, "-(T) -> T for T in float4 float8", |x: f64| -x).total();
    scalar!(r, "@ abs(T) -> T for T in float4 float8", |x: f64| x.abs()).total();

    scalar!(r, "round(float8) -> float8", |x: f64| x.round_ties_even()).total();
    scalar!(r, "trunc(float8) -> float8", |x: f64| x.trunc()).total();
    scalar!(r, "ceil ceiling(float8) -> float8", |x: f64| x.ceil()).total();
    scalar!(r, "floor(float8) -> float8", |x: f64| x.floor()).total();
    scalar!(r, "sign(float8) -> float8", |x: f64| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))).total();

    scalar!(r, "|/ sqrt(float8) -> float8", |x: f64| if x < 0.0 { Err(negative_root()) } else { Ok(x.sqrt()) });
    scalar!(r, "||/ cbrt(float8) -> float8", |x: f64| x.cbrt()).total();
    scalar!(r, "^ pow power(float8, float8) -> float8", |x: f64, y: f64| {
        check_power(x == 0.0, x < 0.0, y < 0.0, !y.is_nan() && y.floor() != y)?;
        in_range(x.powf(y), [x, y], x == 0.0 || x.is_infinite() || y.is_infinite())
    });
    scalar!(r, "exp(float8) -> float8", |x: f64| in_range(x.exp(), [x], x.is_infinite()));
    scalar!(r, "ln(float8) -> float8", |x: f64| check_logarithm(x == 0.0, x < 0.0).map(|()| x.ln()));
    scalar!(r, "log log10(float8) -> float8", |x: f64| check_logarithm(x == 0.0, x < 0.0).map(|()| x.log10()));

    r.add("pi() -> float8", |_| Ok(Value::Float(PI))).total();
    scalar!(r, "degrees(float8) -> float8", |x: f64| in_range(x / RADIANS_PER_DEGREE, [x], x == 0.0));
    scalar!(r, "radians(float8) -> float8", |x: f64| in_range(x * RADIANS_PER_DEGREE, [x], x == 0.0));
    scalar!(r, "sin(float8) -> float8", |x: f64| within(x, f64::MIN, f64::MAX)?.sin());
    scalar!(r, "cos(float8) -> float8", |x: f64| within(x, f64::MIN, f64::MAX)?.cos());
    scalar!(r, "tan(float8) -> float8", |x: f64| within(x, f64::MIN, f64::MAX)?.tan());
    scalar!(r, "cot(float8) -> float8", |x: f64| within(x, f64::MIN, f64::MAX)?.tan().recip());
    scalar!(r, "asin(float8) -> float8", |x: f64| within(x, -1.0, 1.0)?.asin());
    scalar!(r, "acos(float8) -> float8", |x: f64| within(x, -1.0, 1.0)?.acos());
    scalar!(r, "atan(float8) -> float8", |x: f64| x.atan()).total();
    scalar!(r, "atan2(float8, float8) -> float8", |y: f64, x: f64| y.atan2(x)).total();
    scalar!(r, "sind(float8) -> float8", |x: f64| sin_degrees(within(x, f64::MIN, f64::MAX)?));
    scalar!(r, "cosd(float8) -> float8", |x: f64| cos_degrees(within(x, f64::MIN, f64::MAX)?));
    scalar!(r, "tand(float8) -> float8", |x: f64| slope_degrees(within(x, f64::MIN, f64::MAX)?, false));
    scalar!(r, "cotd(float8) -> float8", |x: f64| slope_degrees(within(x, f64::MIN, f64::MAX)?, true));
    scalar!(r, "asind(float8) -> float8", |x: f64| asin_degrees(within(x, -1.0, 1.0)?.abs()).copysign(x));
    scalar!(r, "acosd(float8) -> float8", |x: f64| match within(x, -1.0, 1.0)? {
        x if x > 0.5 => x.acos() / 0.5f64.acos() * 60.0,
        x => 90.0 - asin_degrees(x.abs()).copysign(x),
    });
    scalar!(r, "atand(float8) -> float8", |x: f64| x.atan() / FRAC_PI_4 * 45.0).total();
    scalar!(r, "atan2d(float8, float8) -> float8", |y: f64, x: f64| y.atan2(x) / FRAC_PI_4 * 45.0).total();
    scalar!(r, "erf(float8) -> float8", |x: f64| libm::erf(x)).total();
    scalar!(r, "erfc(float8) -> float8", |x: f64| libm::erfc(x)).total();
    scalar!(r, "gamma(float8) -> float8", |x: f64| match libm::tgamma(x) {
        result if result.is_nan() && !x.is_nan() => Err(Error::out_of_range(Type::Float8)),
        result => in_range(result, [x], false),
    });
    scalar!(r, "lgamma(float8) -> float8", |x: f64| in_range(libm::lgamma(x), [x], true));
    scalar!(r, "sinh(float8) -> float8", |x: f64| x.sinh()).total();
    scalar!(r, "cosh(float8) -> float8", |x: f64| x.cosh()).total();
    scalar!(r, "tanh(float8) -> float8", |x: f64| x.tanh()).total();
    scalar!(r, "asinh(float8) -> float8", |x: f64| area(x, f64::asinh)).total();
    scalar!(r, "acosh(float8) -> float8", |x: f64| area(within(x, 1.0, f64::INFINITY)?, f64::acosh));
    scalar!(r, "atanh(float8) -> float8", |x: f64| within(x, -1.0, 1.0)?.atanh());

    scalar!(r, "width_bucket(float8, float8, float8, int4) -> int4", |x: f64, from: f64, to: f64, count: i64| {
        let any_nan = x.is_nan() || from.is_nan() || to.is_nan();
        check_buckets(count, any_nan, from.is_infinite() || to.is_infinite(), from == to)?;
        let (before, after) = if from < to { (x < from, x >= to) } else { (x > from, x <= to) };
        let halve = if (to - from).is_infinite() { 0.5 } else { 1.0 };
        let share = (x * halve - from * halve) / (to * halve - from * halve);
        let inside = || ((count as f64 * share) as i64).min(count - 1) + 1;
        fit(
            Type::Int4,
            Some(if before {
                0
            } else if after {
                count + 1
            } else {
                inside()
            }),
        )
    });

    r.add("random() -> float8", |_| Ok(Value::Float(rand::random()))).volatile().total();
    let normal = "random_normal(mean float8 = 0, stddev float8 = 1) -> float8";
    scalar!(r, normal, |mean: f64, deviation: f64| {
        let radius = (-2.0 * (1.0 - rand::random::<f64>()).ln()).sqrt();
        mean + deviation * radius * (TAU * rand::random::<f64>()).sin()
    })
    .volatile()
    .total();
}

fn narrow(call: &Call<'_>, result: f64) -> f64 {
    if call.types == [Type::Float4; 2] { (result as f32).into() } else { result }
}

/// Refuses an infinity that no input had, and a zero unless it `may_be_zero`.
pub(crate) fn in_range<const N: usize>(result: f64, inputs: [f64; N], may_be_zero: bool) -> Result<f64> {
    if result.is_infinite() && !inputs.iter().any(|input| input.is_infinite()) {
        return Err(Error::out_of_range(Type::Float8));
    }
    if result == 0.0 && !may_be_zero {
        return Err(out_of_range("value out of range: underflow"));
    }
    Ok(result)
}

fn within(x: f64, low: f64, high: f64) -> Result<f64> {
    if x < low || x > high { Err(out_of_range("input is out of range")) } else { Ok(x) }
}

/// `asinh` or `acosh`, which overflow inside the standard library where they are simply `ln(2x)`.
fn area(x: f64, function: fn(f64) -> f64) -> f64 {
    if x.abs() > 1e150 { (x.abs().ln() + LN_2).copysign(x) } else { function(x) }
}

/// Exact where the answer is 0, a half or 1, by scaling each end of the quadrant to its own landmark.
fn sin_degrees(angle: f64) -> f64 {
    let turn = angle.abs() % 360.0;
    let half_turn = turn % 180.0;
    let quadrant = half_turn.min(180.0 - half_turn);
    let sine = |degrees: f64| (degrees * RADIANS_PER_DEGREE).sin();
    let versine = |degrees: f64| 1.0 - (degrees * RADIANS_PER_DEGREE).cos();
    let size = if half_turn.is_nan() || quadrant <= 30.0 {
        sine(quadrant) / sine(30.0) / 2.0
    } else {
        1.0 - versine(90.0 - quadrant) / versine(60.0) / 2.0
    };
    if angle.is_sign_negative() != (turn > 180.0) { -size } else { size }
}

/// The tangent, or the cotangent if `inverted`. Exact at multiples of 45 degrees.
fn slope_degrees(angle: f64, inverted: bool) -> f64 {
    let turn = angle.abs() % 360.0;
    let (half_turn, mirrored) = if turn > 180.0 { (360.0 - turn, true) } else { (turn, false) };
    let quadrant = half_turn.min(180.0 - half_turn);
    let (sine, cosine) = (sin_degrees(quadrant), cos_quadrant(quadrant));
    let size = if inverted { cosine / sine } else { sine / cosine };
    (if angle.is_sign_negative() ^ mirrored ^ (half_turn > 90.0) { -size } else { size }) + 0.0
}

/// From 0 to 90 degrees, with the landmarks of [`sin_degrees`].
fn cos_quadrant(angle: f64) -> f64 {
    let versine = |degrees: f64| 1.0 - (degrees * RADIANS_PER_DEGREE).cos();
    if angle <= 60.0 { 1.0 - versine(angle) / versine(60.0) / 2.0 } else { sin_degrees(90.0 - angle) }
}

fn cos_degrees(angle: f64) -> f64 {
    let turn = angle.abs() % 360.0;
    let half_turn = if turn > 180.0 { 360.0 - turn } else { turn };
    if half_turn > 90.0 { -cos_quadrant(180.0 - half_turn) } else { cos_quadrant(half_turn) }
}

/// Of a number from 0 to 1. Exact at a half and at 1.
fn asin_degrees(x: f64) -> f64 {
    if x <= 0.5 { x.asin() / 0.5f64.asin() * 30.0 } else { 90.0 - x.acos() / 0.5f64.acos() * 60.0 }
}

pub(super) fn negative_root() -> Error {
    Error::new(SqlState::InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
}

pub(super) fn check_power(zero_base: bool, negative_base: bool, negative_power: bool, fractional: bool) -> Result<()> {
    let message = match () {
        () if zero_base && negative_power => "zero raised to a negative power is undefined",
        () if negative_base && fractional => "a negative number raised to a non-integer power yields a complex result",
        () => return Ok(()),
    };
    Err(Error::new(SqlState::InvalidArgumentForPowerFunction, message))
}

pub(super) fn check_logarithm(zero: bool, negative: bool) -> Result<()> {
    let message = match () {
        () if zero => "cannot take logarithm of zero",
        () if negative => "cannot take logarithm of a negative number",
        () => return Ok(()),
    };
    Err(Error::new(SqlState::InvalidArgumentForLogarithm, message))
}

pub(super) fn check_buckets(count: i64, any_nan: bool, infinite_bound: bool, equal_bounds: bool) -> Result<()> {
    let message = match () {
        () if count <= 0 => "count must be greater than zero",
        () if any_nan => "operand, lower bound, and upper bound cannot be NaN",
        () if infinite_bound => "lower and upper bounds must be finite",
        () if equal_bounds => "lower bound cannot equal upper bound",
        () => return Ok(()),
    };
    Err(Error::new(SqlState::InvalidArgumentForWidthBucketFunction, message))
}
