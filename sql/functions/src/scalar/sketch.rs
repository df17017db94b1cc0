//! Functions that make and read sketches.

use fulmar_types::sketch::{ddsketch_of, hll_count, hll_of, quantile};
use fulmar_types::{Error, SqlState, Style, Type, Value, to_text};

use crate::registry::Registry;
use crate::vector::sketch;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "to_hll(any) -> hll", c, |value: &Value| hll_of(value, c.types[0], &mut Vec::new()).to_vec())
        .total()
        .compares()
        .kernel(sketch::to_hll);
    scalar!(r, "to_ddsketch(float8) -> ddsketch", |value: f64| ddsketch_of(value)?.to_vec())
        .kernel(sketch::to_ddsketch);
    scalar!(r, "hll_count(hll) -> int8", |sketch: &[u8]| hll_count(sketch)).total();
    scalar!(r, "quantile(ddsketch, float8) -> float8", |sketch: &[u8], fraction: f64| {
        if !(0.0..=1.0).contains(&fraction) {
            let shown = to_text(&Value::Float(fraction), Type::Float8, &Style::default());
            let message = format!("percentile value {shown} is not between 0 and 1");
            return Err(Error::new(SqlState::NumericValueOutOfRange, message));
        }
        quantile(sketch, fraction)
    });
}
