//! Kernels for integer and float arithmetic.

use arrow_array::ArrayRef;
use fulmar_types::Type;

use super::lanes::{Native, try_combine};
use super::{Datum, Kernel, any_null};
use crate::Expr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    BitAnd,
}

pub(crate) fn kernel(op: Op, args: &[Expr]) -> Option<Kernel> {
    let run = match (args[0].ty, args[1].ty) {
        (Type::Int2, Type::Int2) => int2,
        (Type::Int4, Type::Int4) => int4,
        (Type::Int8, Type::Int8) => int8,
        (Type::Float4, Type::Float4) => float4,
        (Type::Float8, Type::Float8) => float8,
        _ => return None,
    };
    Some(Box::new(move |args, _| run(op, args)))
}

/// `f` gives a result and whether it is in doubt.
pub(super) fn checked<T: Native>(args: &[Datum], f: impl Fn(T, T) -> (T, bool) + Copy) -> Option<ArrayRef> {
    let nulls = any_null(args);
    let values = try_combine(&T::lanes(&args[0])?, &T::lanes(&args[1])?, nulls.as_ref(), f)?;
    Some(T::array(values, nulls))
}

// Overflow is read from sign bits, because the processor's overflow flag has no vector form.
macro_rules! integer {
    ($name:ident, $int:ty, $multiply:expr) => {
        fn $name(op: Op, args: &[Datum]) -> Option<ArrayRef> {
            match op {
                Op::Add => checked(args, |a: $int, b| {
                    let sum = a.wrapping_add(b);
                    (sum, (a ^ sum) & (b ^ sum) < 0)
                }),
                Op::Subtract => checked(args, |a: $int, b| {
                    let difference = a.wrapping_sub(b);
                    (difference, (a ^ b) & (a ^ difference) < 0)
                }),
                Op::Multiply => checked::<$int>(args, $multiply),
                Op::Divide => checked(args, |a: $int, b| a.checked_div(b).map_or((0, true), |n| (n, false))),
                Op::Remainder => checked(args, |a: $int, b| (a.checked_rem(b).unwrap_or(0), b == 0)),
                Op::BitAnd => checked(args, |a: $int, b| (a & b, false)),
            }
        }
    };
}

integer!(int2, i16, |a, b| (a.wrapping_mul(b), i32::from(a) * i32::from(b) != i32::from(a.wrapping_mul(b))));
integer!(int4, i32, |a, b| (a.wrapping_mul(b), i64::from(a) * i64::from(b) != i64::from(a.wrapping_mul(b))));
integer!(int8, i64, i64::overflowing_mul);

macro_rules! float {
    ($name:ident, $float:ty) => {
        fn $name(op: Op, args: &[Datum]) -> Option<ArrayRef> {
            match op {
                Op::Add => checked(args, |a: $float, b| (a + b, (a + b).is_infinite())),
                Op::Subtract => checked(args, |a: $float, b| (a - b, (a - b).is_infinite())),
                Op::Multiply => checked(args, |a: $float, b| {
                    (a * b, (a * b).is_infinite() | ((a * b == 0.0) & (a != 0.0) & (b != 0.0)))
                }),
                Op::Divide => checked(args, |a: $float, b| {
                    (a / b, (b == 0.0) | (a / b).is_infinite() | ((a / b == 0.0) & (a != 0.0)))
                }),
                Op::Remainder | Op::BitAnd => None,
            }
        }
    };
}

float!(float4, f32);
float!(float8, f64);
