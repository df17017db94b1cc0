//! `generate_series`.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array};
use fulmar_types::datetime::{add_interval, add_interval_in_zone};
use fulmar_types::{Interval, Numeric, Result, TimeZone, Type, Value};

use super::{IntoRows, Rows};
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::table;

pub(super) fn declare(r: &mut Registry) {
    let whole = "generate_series(T, T) -> T; generate_series(T, T, T) -> T for T in int4 int8";
    table!(r, whole, |start: i64, stop: i64, step: Option<i64>| {
        Integers::new(start, stop, step.unwrap_or(1)).map(Rows::integers)
    });
    let decimal = "generate_series(numeric, numeric) -> numeric; generate_series(numeric, numeric, numeric) -> numeric";
    table!(r, decimal, |start: &Numeric, stop: &Numeric, step: Option<&Numeric>| {
        decimals(start, stop, step.cloned().unwrap_or_else(|| Numeric::from(1)))
    });
    table!(
        r,
        "generate_series(timestamp, timestamp, interval) -> timestamp",
        |start: i64, stop: i64, step: Interval| { moments(start, stop, step, None) }
    );
    let zoned = "generate_series(timestamptz, timestamptz, interval) -> timestamptz";
    table!(r, zoned, c, |start: i64, stop: i64, step: Interval| moments(start, stop, step, Some(c.zone().clone())))
        .stable();
    let in_zone = "generate_series(timestamptz, timestamptz, interval, text) -> timestamptz";
    table!(r, in_zone, |start: i64, stop: i64, step: Interval, zone: &str| {
        moments(start, stop, step, Some(crate::scalar::datetime::zone_named(zone)?))
    });
}

pub(super) struct Integers {
    next: i64,
    step: i64,
    remaining: i128,
}

impl Integers {
    pub fn new(start: i64, stop: i64, step: i64) -> Result<Self> {
        direction(step.cmp(&0))?;
        let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
        Ok(Self { next: start, step, remaining: if distance < 0 { 0 } else { distance / i128::from(step).abs() + 1 } })
    }

    /// Every value that is used lies between the ends, so wrapping on the way does no harm.
    fn advance(&mut self, count: i64) -> Option<i64> {
        self.remaining = Some(self.remaining - i128::from(count)).filter(|&rest| rest >= 0)?;
        let first = self.next;
        self.next = first.wrapping_add(self.step.wrapping_mul(count));
        Some(first)
    }

    pub fn next(&mut self) -> Option<i64> {
        self.advance(1)
    }

    pub fn next_array(&mut self, ty: Type, count: usize) -> Option<ArrayRef> {
        let (first, step) = (self.advance(count as i64)?, self.step);
        let values = (0..count as i64).map(|row| first.wrapping_add(step.wrapping_mul(row)));
        Some(match ty {
            Type::Int4 => Arc::new(Int32Array::from_iter_values(values.map(|n| n as i32))),
            _ => Arc::new(Int64Array::from_iter_values(values)),
        })
    }
}

fn decimals(start: &Numeric, stop: &Numeric, step: Numeric) -> Result<Rows> {
    for (role, number) in [("start value", start), ("stop value", stop), ("step size", &step)] {
        if !number.is_finite() {
            let what = if number.is_nan() { "NaN" } else { "infinity" };
            return Err(invalid_parameter(format!("{role} cannot be {what}")));
        }
    }
    let beyond = direction(step.signum().cmp(&0))?;
    Ok(stepped(start.clone(), stop.clone(), beyond, move |n| n.add(&step), Value::Numeric))
}

fn moments(start: i64, stop: i64, step: Interval, zone: Option<TimeZone>) -> Result<Rows> {
    if !step.is_finite() {
        return Err(invalid_parameter("step size cannot be infinite"));
    }
    let advance = move |moment: &i64| match &zone {
        Some(zone) => add_interval_in_zone(*moment, step, zone),
        None => add_interval(*moment, step),
    };
    Ok(stepped(start, stop, direction(step.cmp(&Interval::ZERO))?, advance, Value::Timestamp))
}

fn direction(step: Ordering) -> Result<Ordering> {
    if step.is_eq() { Err(invalid_parameter("step size cannot equal zero")) } else { Ok(step) }
}

/// Advances from `start` until a value compares with `stop` as `beyond`.
fn stepped<T: Ord + Send + 'static>(
    start: T,
    stop: T,
    beyond: Ordering,
    advance: impl Fn(&T) -> Result<T> + Send + 'static,
    into_value: fn(T) -> Value,
) -> Rows {
    let mut next = Some(start);
    let values = std::iter::from_fn(move || {
        let current = next.take().filter(|current| current.cmp(&stop) != beyond)?;
        Some(advance(&current).map(|following| {
            next = Some(following);
            into_value(current)
        }))
    });
    values.into_rows()
}
