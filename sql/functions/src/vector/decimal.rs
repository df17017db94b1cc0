//! Kernels for numerics that share a scale, as scaled integers.
//!
//! A loop computes with wrapping arithmetic and ORs together its operands' magnitudes as it goes. That bound then
//! says whether the results can be trusted; if not, the work is done again in 128 bits, and failing that declined.
//! NaN is the greatest integer of its width, so it fails every bound.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type};
use arrow_array::{ArrayRef, Decimal64Array, Decimal128Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use fulmar_types::{Value, fixed_decimals};

use super::arithmetic::Op;
use super::lanes::{Lanes, combine, map_each};
use super::{Datum, Kernel, any_null};
use crate::Expr;

const NARROW_DIGITS: u32 = 18;
const WIDE_DIGITS: u32 = 38;
/// The greatest powers of two with no more than those many digits.
const NARROW_BITS: u32 = 59;
const WIDE_BITS: u32 = 126;

#[derive(Clone)]
pub(super) enum Mantissas {
    Narrow(Lanes<i64>),
    Wide(Lanes<i128>),
}

#[derive(Clone)]
pub(super) struct Fixed {
    pub mantissas: Mantissas,
    pub scale: u32,
}

/// Two operands of one width.
pub(super) enum Pair {
    Narrow(Lanes<i64>, Lanes<i64>),
    Wide(Lanes<i128>, Lanes<i128>),
}

/// The magnitude, less one if negative: cheaper than `abs`, and it cannot overflow.
#[inline(always)]
fn size(n: i64) -> u64 {
    (n ^ (n >> 63)) as u64
}

#[inline(always)]
fn wide_size(n: i128) -> u128 {
    (n ^ (n >> 127)) as u128
}

/// For a union of sizes, a `b` such that no magnitude is above `2^b`.
fn bits(sizes: impl Into<u128>) -> u32 {
    u128::BITS - sizes.into().leading_zeros()
}

fn bound(lanes: &Lanes<i64>) -> u32 {
    match lanes {
        Lanes::Same(n) => bits(size(*n)),
        Lanes::Each(values) => bits(values.iter().fold(0, |sizes, &n| sizes | size(n))),
    }
}

impl Mantissas {
    pub fn wide(&self) -> Lanes<i128> {
        match self {
            Self::Narrow(lanes) => lanes.map(|n| if n == i64::MAX { i128::MAX } else { n.into() }),
            Self::Wide(lanes) => lanes.clone(),
        }
    }

    fn pair(&self, other: &Self) -> Pair {
        match (self, other) {
            (Self::Narrow(left), Self::Narrow(right)) => Pair::Narrow(left.clone(), right.clone()),
            _ => Pair::Wide(self.wide(), other.wide()),
        }
    }

    /// The mantissas, if they are narrow and none can be NaN.
    pub fn finite_narrow(&self) -> Option<&Lanes<i64>> {
        if let Self::Narrow(lanes) = self { (bound(lanes) < i64::BITS - 1).then_some(lanes) } else { None }
    }

    fn constant(n: i128) -> Option<Self> {
        match bits(wide_size(n)) {
            ..=NARROW_BITS => Some(Self::Narrow(Lanes::Same(n as i64))),
            bits => (bits <= WIDE_BITS).then_some(Self::Wide(Lanes::Same(n))),
        }
    }

    /// Adds, subtracts or multiplies. At least one operand is an array.
    fn compute(&self, op: Op, other: &Self) -> Option<Self> {
        macro_rules! attempt {
            ($left:expr, $right:expr, $sizes:ty, $size:ident) => {{
                let note = |a, b, sizes: &mut ($sizes, $sizes)| *sizes = (sizes.0 | $size(a), sizes.1 | $size(b));
                let (values, (left, right)) = match op {
                    Op::Add => combine($left, $right, |a, b, sizes| (note(a, b, sizes), a.wrapping_add(b)).1),
                    Op::Subtract => combine($left, $right, |a, b, sizes| (note(a, b, sizes), a.wrapping_sub(b)).1),
                    Op::Multiply => combine($left, $right, |a, b, sizes| (note(a, b, sizes), a.wrapping_mul(b)).1),
                    _ => None,
                }?;
                let (left, right) = (bits(left), bits(right));
                (Lanes::Each(values), if op == Op::Multiply { left + right } else { left.max(right) + 1 })
            }};
        }
        if let (Self::Narrow(left), Self::Narrow(right)) = (self, other) {
            let (values, bound) = attempt!(left, right, u64, size);
            if bound <= NARROW_BITS {
                return Some(Self::Narrow(values));
            }
        }
        let (values, bound) = attempt!(&self.wide(), &other.wide(), u128, wide_size);
        (bound <= WIDE_BITS).then_some(Self::Wide(values))
    }
}

impl Fixed {
    pub fn of(datum: &Datum) -> Option<Self> {
        let array = match datum {
            Datum::Scalar(Value::Numeric(number)) => {
                let (mantissa, scale) = number.as_fixed()?;
                return Some(Self { mantissas: Mantissas::constant(mantissa)?, scale: scale.into() });
            }
            Datum::Scalar(_) => return None,
            Datum::Array(array) => array,
        };
        let (mantissas, scale) = match *array.data_type() {
            DataType::Decimal64(_, scale) => {
                (Mantissas::Narrow(Lanes::Each(array.as_primitive::<Decimal64Type>().values().clone())), scale)
            }
            DataType::Decimal128(_, scale) => {
                (Mantissas::Wide(Lanes::Each(array.as_primitive::<Decimal128Type>().values().clone())), scale)
            }
            _ => return Self::of(&Datum::Array(fixed_decimals(array)?)),
        };
        Some(Self { mantissas, scale: scale.try_into().ok()? })
    }

    /// Integers as they are, except that one too long for a `Decimal64` widens them all.
    pub fn whole(values: Lanes<i64>) -> Self {
        let mantissas = if bound(&values) <= NARROW_BITS {
            Mantissas::Narrow(values)
        } else {
            Mantissas::Wide(values.map(i128::from))
        };
        Self { mantissas, scale: 0 }
    }

    /// The same values with `scale` digits after the point, rounded half away from zero.
    pub fn rescale(self, scale: u32) -> Option<Self> {
        if scale == self.scale {
            return Some(self);
        }
        let factor = 10_i128.checked_pow(scale.abs_diff(self.scale))?;
        let mantissas = match &self.mantissas {
            Mantissas::Narrow(Lanes::Each(values)) if scale < self.scale => {
                let divisor = i64::try_from(factor).ok()?;
                let (values, sizes) = map_each(values, |n: i64, sizes: &mut u64| {
                    *sizes |= size(n);
                    n.wrapping_add(n.signum() * (divisor / 2)) / divisor
                });
                (bits(sizes) < i64::BITS - 1).then_some(Mantissas::Narrow(Lanes::Each(values)))
            }
            _ if scale < self.scale => None,
            Mantissas::Narrow(Lanes::Same(n)) => Mantissas::constant(factor.checked_mul((*n).into())?),
            Mantissas::Wide(Lanes::Same(n)) => Mantissas::constant(factor.checked_mul(*n)?),
            array => array.compute(Op::Multiply, &Mantissas::constant(factor)?),
        }?;
        Some(Self { mantissas, scale })
    }

    pub fn into_array(self, nulls: Option<NullBuffer>) -> Option<ArrayRef> {
        let scale = i8::try_from(self.scale).ok().filter(|_| self.scale <= WIDE_DIGITS)?;
        match (&self.mantissas, self.scale) {
            (Mantissas::Narrow(Lanes::Each(values)), ..=NARROW_DIGITS) => {
                let data_type = DataType::Decimal64(NARROW_DIGITS as u8, scale);
                Some(Arc::new(Decimal64Array::new(values.clone(), nulls).with_data_type(data_type)))
            }
            (mantissas, _) => {
                let Lanes::Each(values) = mantissas.wide() else { return None };
                let data_type = DataType::Decimal128(WIDE_DIGITS as u8, scale);
                Some(Arc::new(Decimal128Array::new(values, nulls).with_data_type(data_type)))
            }
        }
    }
}

/// Both operands at one scale and width, so that they compare as integers.
pub(super) fn aligned(left: &Datum, right: &Datum) -> Option<Pair> {
    let (left, right) = (Fixed::of(left)?, Fixed::of(right)?);
    let scale = left.scale.max(right.scale);
    Some(left.rescale(scale)?.mantissas.pair(&right.rescale(scale)?.mantissas))
}

pub(crate) fn arithmetic(op: Op) -> Option<Kernel> {
    Some(Box::new(move |args, _| {
        let (mut left, mut right) = (Fixed::of(&args[0])?, Fixed::of(&args[1])?);
        let scale = if op == Op::Multiply { left.scale + right.scale } else { left.scale.max(right.scale) };
        if op != Op::Multiply {
            (left, right) = (left.rescale(scale)?, right.rescale(scale)?);
        }
        Fixed { mantissas: left.mantissas.compute(op, &right.mantissas)?, scale }.into_array(any_null(args))
    }))
}

pub(crate) fn negate(_: &[Expr]) -> Option<Kernel> {
    Some(Box::new(|args, _| {
        let Fixed { mantissas, scale } = Fixed::of(&args[0])?;
        Fixed { mantissas: Mantissas::constant(0)?.compute(Op::Subtract, &mantissas)?, scale }
            .into_array(any_null(args))
    }))
}

/// `round` to a constant number of places.
pub(crate) fn round(args: &[Expr]) -> Option<Kernel> {
    let places = args.get(1).map_or(Some(0), |places| places.as_literal()?.physical_int()?.try_into().ok())?;
    Some(Box::new(move |args, _| Fixed::of(&args[0])?.rescale(places)?.into_array(any_null(args))))
}
