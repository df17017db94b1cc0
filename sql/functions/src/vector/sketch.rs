//! Kernels that make a sketch of each value. Such sketches fit in their views, so no row allocates.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BinaryViewArray};
use fulmar_types::sketch::{ddsketch_of, hll_of, hll_of_key};
use fulmar_types::{Type, key, value_at};

use super::Kernel;
use crate::Expr;

pub(crate) fn to_hll(args: &[Expr]) -> Option<Kernel> {
    let ty = args[0].ty;
    Some(Box::new(move |args, _| {
        let values = args[0].as_array()?;
        if matches!(ty, Type::Numeric(_)) {
            let mut scratch = Vec::new();
            let sketches = (0..values.len()).map(|row| Some(hll_of(&value_at(values, ty, row), ty, &mut scratch)));
            return array_like(values, sketches);
        }
        array_like(values, key::encode_rows(&[(values, ty)]).iter().map(|key| Some(hll_of_key(key))))
    }))
}

pub(crate) fn to_ddsketch(_: &[Expr]) -> Option<Kernel> {
    Some(Box::new(|args, _| {
        let array = args[0].as_array()?;
        let values = array.as_primitive_opt::<Float64Type>()?;
        array_like(array, values.iter().map(|value| ddsketch_of(value.unwrap_or(0.0)).ok()))
    }))
}

/// With the nulls of `input`, unless a row has no sketch.
fn array_like(input: &ArrayRef, sketches: impl Iterator<Item = Option<[u8; 9]>>) -> Option<ArrayRef> {
    let views: Vec<u128> = sketches.map(|sketch| Some(make_view(&sketch?, 0, 0))).collect::<Option<_>>()?;
    Some(Arc::new(BinaryViewArray::try_new(views.into(), Vec::new(), input.logical_nulls()).ok()?))
}
