//! Integer arithmetic. Every width computes in 64 bits and then checks its own range.

use fulmar_types::{Error, Numeric, Result, Type};

use super::Call;
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::vector::arithmetic::{Op, kernel};

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "+(T, T) -> T for T in int2 int4 int8", c, |a: i64, b: i64| fit(c.types[0], a.checked_add(b)))
        .kernel(|args| kernel(Op::Add, args));
    scalar!(r, "-(T, T) -> T for T in int2 int4 int8", c, |a: i64, b: i64| fit(c.types[0], a.checked_sub(b)))
        .kernel(|args| kernel(Op::Subtract, args));
    scalar!(r, "*(T, T) -> T for T in int2 int4 int8", c, |a: i64, b: i64| fit(c.types[0], a.checked_mul(b)))
        .kernel(|args| kernel(Op::Multiply, args));
    scalar!(r, "/(T, T) -> T for T in int2 int4 int8", c, |a: i64, b: i64| fit(c.types[0], a.checked_div(divisor(b)?)))
        .kernel(|args| kernel(Op::Divide, args));
    scalar!(r, "% mod(T, T) -> T for T in int2 int4 int8", |a: i64, b: i64| a.wrapping_rem(divisor(b)?))
        .kernel(|args| kernel(Op::Remainder, args));
    scalar!(r, "-(T) -> T for T in int2 int4 int8", c, |n: i64| fit(c.types[0], n.checked_neg()));
    scalar!(r, "@ abs(T) -> T for T in int2 int4 int8", c, |n: i64| fit(c.types[0], n.checked_abs()));
    r.add("+(T) -> T for T in int2 int4 int8 float4 float8 numeric", |c| Ok(c.args[0].clone())).total();

    scalar!(r, "&(T, T) -> T for T in int2 int4 int8", |a: i64, b: i64| a & b)
        .total()
        .kernel(|args| kernel(Op::BitAnd, args));
    scalar!(r, "|(T, T) -> T for T in int2 int4 int8", |a: i64, b: i64| a | b).total();
    scalar!(r, "#(T, T) -> T for T in int2 int4 int8", |a: i64, b: i64| a ^ b).total();
    scalar!(r, "~(T) -> T for T in int2 int4 int8", |n: i64| !n).total();
    scalar!(r, "<<(T, int4) -> T for T in int2 int4 int8", c, |n: i64, by: i64| wrap(c, n << shift(c, by))).total();
    scalar!(r, ">>(T, int4) -> T for T in int2 int4 int8", c, |n: i64, by: i64| n >> shift(c, by)).total();

    scalar!(r, "- pg_wal_lsn_diff(pg_lsn, pg_lsn) -> numeric", |a: i64, b: i64| Numeric::from(a - b)).total();
    scalar!(r, "gcd(T, T) -> T for T in int4 int8", c, |a: i64, b: i64| fit(c.types[0], gcd(a, b).try_into().ok()));
    scalar!(r, "lcm(T, T) -> T for T in int4 int8", c, |a: i64, b: i64| {
        let multiple = (a.unsigned_abs() / gcd(a, b).max(1)).checked_mul(b.unsigned_abs());
        fit(c.types[0], multiple.and_then(|multiple| multiple.try_into().ok()))
    });
    scalar!(r, "to_hex(T) -> text for T in int4 int8", c, |n: i64| format!("{:x}", unsigned(c, n))).total();
    scalar!(r, "to_oct(T) -> text for T in int4 int8", c, |n: i64| format!("{:o}", unsigned(c, n))).total();
    scalar!(r, "to_bin(T) -> text for T in int4 int8", c, |n: i64| format!("{:b}", unsigned(c, n))).total();
    scalar!(r, "random(min T, max T) -> T for T in int4 int8", |low: i64, high: i64| {
        if low > high {
            return Err(invalid_parameter("lower bound must be less than or equal to upper bound"));
        }
        rand::random_range(low..=high)
    })
    .volatile();
}

/// A result, or the error for one that overflowed 64 bits or does not fit `ty`.
pub(crate) fn fit(ty: Type, result: Option<i64>) -> Result<i64> {
    let fits = |n: &i64| match ty {
        Type::Int2 => i16::try_from(*n).is_ok(),
        Type::Int4 => i32::try_from(*n).is_ok(),
        _ => true,
    };
    result.filter(fits).ok_or_else(|| Error::out_of_range(ty))
}

fn divisor(n: i64) -> Result<i64> {
    if n == 0 { Err(Error::division_by_zero()) } else { Ok(n) }
}

/// PostgreSQL leaves long shifts to the processor, which takes the count modulo the register's width.
fn shift(call: &Call<'_>, by: i64) -> i64 {
    by & if call.types[0] == Type::Int8 { 63 } else { 31 }
}

fn wrap(call: &Call<'_>, n: i64) -> i64 {
    match call.types[0] {
        Type::Int2 => (n as i16).into(),
        Type::Int4 => (n as i32).into(),
        _ => n,
    }
}

fn unsigned(call: &Call<'_>, n: i64) -> u64 {
    if call.types[0] == Type::Int8 { n as u64 } else { (n as u32).into() }
}

fn gcd(a: i64, b: i64) -> u64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
