//! Kernels for strings.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray, Int32Array, StringViewArray};
use arrow_buffer::BooleanBuffer;
use fulmar_types::Value;

use super::compare::INLINE_BYTES;
use super::{Datum, Kernel};
use crate::Expr;
use crate::scalar::{string, text_test};

fn strings(args: &[Datum]) -> Option<&StringViewArray> {
    args[0].as_array()?.as_string_view_opt()
}

/// An operator that matches a constant pattern.
pub(crate) fn matches(operator: &str, args: &[Expr]) -> Option<Kernel> {
    let test = text_test(operator, args[1].as_literal()?)?;
    Some(Box::new(move |args, _| {
        let strings = strings(args)?;
        let bits = BooleanBuffer::collect_bool(strings.len(), |row| (test.matches)(strings.value(row).as_bytes()));
        Some(Arc::new(BooleanArray::new(bits, strings.nulls().cloned())))
    }))
}

pub(crate) fn length(count: fn(&str) -> usize) -> Option<Kernel> {
    Some(Box::new(move |args, _| {
        let strings = strings(args)?;
        let lengths = (0..strings.len()).map(|row| count(strings.value(row)) as i32).collect();
        Some(Arc::new(Int32Array::new(lengths, strings.nulls().cloned())))
    }))
}

/// `substring` with constant bounds.
pub(crate) fn substring(args: &[Expr]) -> Option<Kernel> {
    let int = |arg: &Expr| arg.as_literal().and_then(Value::physical_int);
    let count = match args.get(2) {
        Some(count) => Some(int(count)?),
        None => None,
    };
    let (skip, take) = string::substring_bounds(int(&args[1])?, count).ok()?;
    Some(slices(move |text| string::char_slice(text, skip, take)))
}

/// `left` with a constant count.
pub(crate) fn left(args: &[Expr]) -> Option<Kernel> {
    let count = args[1].as_literal()?.physical_int()?;
    Some(slices(move |text| string::left(text, count)))
}

/// A function that gives a part of each string. Long parts stay where they are, under new views.
fn slices(slice: impl Fn(&str) -> &str + Send + Sync + 'static) -> Kernel {
    Box::new(move |args, _| {
        let strings = strings(args)?;
        let view_of_part = |(row, &view): (usize, &u128)| {
            let whole = strings.value(row);
            let part = slice(whole).as_bytes();
            let head = |count| part.iter().take(count).rfold(0, |head, &byte| head << 8 | u128::from(byte)) << 32;
            if part.len() <= INLINE_BYTES {
                return head(INLINE_BYTES) | part.len() as u128;
            }
            let skipped = (part.as_ptr().addr() - whole.as_ptr().addr()) as u128;
            ((view >> 64 << 64) + (skipped << 96)) | head(4) | part.len() as u128
        };
        let views = strings.views().iter().enumerate().map(view_of_part).collect();
        // SAFETY: each view is of a `str`. A short one is inline and padded with zeros. A long one is part of a longer
        // string, whose buffer index it keeps and whose offset it advances; those buffers are passed on unchanged.
        let parts =
            unsafe { StringViewArray::new_unchecked(views, strings.data_buffers().to_vec(), strings.nulls().cloned()) };
        Some(Arc::new(parts))
    })
}
