//! Functions of exact decimals. The four operations themselves belong to [`Numeric`].

use fulmar_types::{Error, Numeric, Result, Type};
use num_bigint::{BigInt, Sign};

use super::float::check_buckets;
use super::{fit, transcendental};
use crate::errors::{invalid_parameter, out_of_range};
use crate::registry::Registry;
use crate::vector::arithmetic::Op;
use crate::vector::decimal;

/// The greatest number whose factorial a numeric can hold.
const MAX_FACTORIAL: i64 = 32_177;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "+(numeric, numeric) -> numeric", |a: &Numeric, b: &Numeric| a.add(b))
        .kernel(|_| decimal::arithmetic(Op::Add));
    scalar!(r, "-(numeric, numeric) -> numeric", |a: &Numeric, b: &Numeric| a.sub(b))
        .kernel(|_| decimal::arithmetic(Op::Subtract));
    scalar!(r, "*(numeric, numeric) -> numeric", |a: &Numeric, b: &Numeric| a.mul(b))
        .kernel(|_| decimal::arithmetic(Op::Multiply));
    scalar!(r, "/(numeric, numeric) -> numeric", |a: &Numeric, b: &Numeric| a.div(b));
    scalar!(r, "% mod(numeric, numeric) -> numeric", |a: &Numeric, b: &Numeric| a.rem(b));
    scalar!(r, "div(numeric, numeric) -> numeric", |a: &Numeric, b: &Numeric| a.div_trunc(b));
    scalar!(r, "-(numeric) -> numeric", |n: &Numeric| n.neg()).total().kernel(decimal::negate);
    scalar!(r, "@ abs(numeric) -> numeric", |n: &Numeric| n.abs()).total();
    scalar!(r, "sign(numeric) -> numeric", |n: &Numeric| if n.is_nan() { Numeric::NAN } else { n.signum().into() })
        .total();

    scalar!(r, "round(numeric) -> numeric; round(numeric, int4) -> numeric", |n: &Numeric, places: Option<i64>| {
        n.round(places.unwrap_or(0) as i32)
    })
    .kernel(decimal::round);
    scalar!(r, "trunc(numeric) -> numeric; trunc(numeric, int4) -> numeric", |n: &Numeric, places: Option<i64>| {
        n.trunc(places.unwrap_or(0) as i32)
    });
    scalar!(r, "ceil ceiling(numeric) -> numeric", |n: &Numeric| n.ceil());
    scalar!(r, "floor(numeric) -> numeric", |n: &Numeric| n.floor());
    scalar!(r, "scale(numeric) -> int4", |n: &Numeric| scale(n)).total();
    scalar!(r, "min_scale(numeric) -> int4", |n: &Numeric| scale(&n.trim_scale())).total();
    scalar!(r, "trim_scale(numeric) -> numeric", |n: &Numeric| n.trim_scale()).total();

    scalar!(r, "sqrt(numeric) -> numeric", |n: &Numeric| n.sqrt());
    scalar!(r, "exp(numeric) -> numeric", |n: &Numeric| transcendental::exp(n));
    scalar!(r, "ln(numeric) -> numeric", |n: &Numeric| transcendental::ln(n));
    scalar!(r, "log log10(numeric) -> numeric", |n: &Numeric| transcendental::log(&10.into(), n));
    scalar!(r, "log(numeric, numeric) -> numeric", |base: &Numeric, n: &Numeric| transcendental::log(base, n));
    scalar!(r, "^ pow power(numeric, numeric) -> numeric", |n: &Numeric, y: &Numeric| transcendental::power(n, y));

    scalar!(r, "gcd(numeric, numeric) -> numeric", |a: &Numeric, b: &Numeric| gcd(a, b));
    scalar!(r, "lcm(numeric, numeric) -> numeric", |a: &Numeric, b: &Numeric| {
        let divisor = gcd(a, b)?;
        if divisor.is_zero() { Ok(divisor) } else { a.div_trunc(&divisor)?.mul(b)?.abs().round(divisor.scale().into()) }
    });
    scalar!(r, "factorial(int8) -> numeric", |n: i64| match n {
        ..0 => Err(out_of_range("factorial of a negative number is undefined")),
        0..=MAX_FACTORIAL => Numeric::from_big((2..=n).product(), 0),
        _ => Err(Error::out_of_range(Type::Numeric(None))),
    });
    scalar!(r, "random(min numeric, max numeric) -> numeric", |low: &Numeric, high: &Numeric| random(low, high))
        .volatile();
    let bucket = "width_bucket(numeric, numeric, numeric, int4) -> int4";
    scalar!(r, bucket, |x: &Numeric, from: &Numeric, to: &Numeric, count: i64| width_bucket(x, from, to, count));
}

fn scale(number: &Numeric) -> Option<i64> {
    number.is_finite().then(|| number.scale().into())
}

fn gcd(a: &Numeric, b: &Numeric) -> Result<Numeric> {
    let scale = a.scale().max(b.scale());
    let (Some(a), Some(b)) = (a.round(scale.into())?.to_big(), b.round(scale.into())?.to_big()) else {
        return Ok(Numeric::NAN);
    };
    let (mut a, mut b) = (a.0, b.0);
    while b.bits() > 0 {
        a %= &b;
        std::mem::swap(&mut a, &mut b);
    }
    Ok(Numeric::from_big(a, scale)?.abs())
}

/// With as many decimals as the finer bound has.
fn random(low: &Numeric, high: &Numeric) -> Result<Numeric> {
    let scale = low.scale().max(high.scale());
    let (Some((low, _)), Some((high, _))) = (low.round(scale.into())?.to_big(), high.round(scale.into())?.to_big())
    else {
        return Err(invalid_parameter("a bound cannot be NaN or infinity"));
    };
    if low > high {
        return Err(invalid_parameter("lower bound must be less than or equal to upper bound"));
    }
    let count: BigInt = high - &low + 1;
    // 128 spare bits leave the remainder no bias that could be measured.
    let bytes: Vec<u8> = (0..count.bits() / 8 + 17).map(|_| rand::random()).collect();
    Numeric::from_big(low + BigInt::from_bytes_le(Sign::Plus, &bytes) % count, scale)
}

fn width_bucket(x: &Numeric, from: &Numeric, to: &Numeric, count: i64) -> Result<i64> {
    let any_nan = x.is_nan() || from.is_nan() || to.is_nan();
    check_buckets(count, any_nan, from.is_infinite() || to.is_infinite(), from == to)?;
    let bucket = match if from < to { (x < from, x >= to) } else { (x > from, x <= to) } {
        (true, _) => Some(0),
        (_, true) => Some(count + 1),
        _ => x.sub(from)?.mul(&count.into())?.div_trunc(&to.sub(from)?)?.to_i64().map(|below| below + 1),
    };
    fit(Type::Int4, bucket)
}
