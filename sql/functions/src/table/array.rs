//! An array's elements and subscripts as rows.

use fulmar_types::{Array, Error, Value};

use super::Rows;
use super::series::Integers;
use crate::registry::Registry;
use crate::table;

pub(super) fn declare(r: &mut Registry) {
    table!(r, "unnest(anyarray) -> anyelement", |array: &Value| {
        let Value::Array(array) = array.clone() else { return Err(Error::internal("unnest needs an array")) };
        Ok((0..array.values.len()).map(move |index| array.values[index].clone()))
    });
    let subscripts = "generate_subscripts(anyarray, int4) -> int4; generate_subscripts(anyarray, int4, bool) -> int4";
    table!(r, subscripts, |array: &Array, dimension: i64, reverse: Option<bool>| {
        let Some(dim) = usize::try_from(dimension - 1).ok().and_then(|index| array.dims.get(index)) else {
            return Ok(Rows::none());
        };
        let (first, last) = (i64::from(dim.lower), i64::from(dim.upper()));
        let series = if reverse == Some(true) { Integers::new(last, first, -1) } else { Integers::new(first, last, 1) };
        series.map(Rows::integers)
    });
}
