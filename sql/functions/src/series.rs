//! Functions that yield rows.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::{ArrayRef, Int32Array, Int64Array, StringViewArray};
use fulmar_types::datetime::{add_interval, add_interval_in_zone};
use fulmar_types::{ColumnBuilder, Error, Interval, Numeric, Result, Type, Value};

use crate::errors::invalid_parameter;
use crate::pattern::without_global;
use crate::{Context, split};

const BATCH_ROWS: usize = 8192;

type Batches = Box<dyn Iterator<Item = Result<ArrayRef>> + Send>;

/// One overload of a set-returning function.
#[derive(Debug, PartialEq)]
pub struct TableFunction {
    pub name: &'static str,
    pub args: Vec<Type>,
    pub result: Type,
}

static SERIES: LazyLock<Vec<TableFunction>> = LazyLock::new(|| {
    let numbers = [Type::Int4, Type::Int8, Type::Numeric(None)].into_iter().flat_map(|ty| [vec![ty; 2], vec![ty; 3]]);
    let moments = [Type::Timestamp(None), Type::Timestamptz(None)].map(|ty| vec![ty, ty, Type::Interval]);
    numbers.chain(moments).map(|args| TableFunction { name: "generate_series", result: args[0], args }).collect()
});

static SPLITS: LazyLock<[[TableFunction; 2]; 2]> = LazyLock::new(|| {
    let overload = |name, arity| TableFunction { name, args: vec![Type::Text; arity], result: Type::Text };
    ["string_to_table", "regexp_split_to_table"].map(|name| [overload(name, 2), overload(name, 3)])
});

/// Every overload of a set-returning function.
pub fn table_functions_named(name: &str) -> &'static [&'static TableFunction] {
    static OVERLOADS: LazyLock<Vec<&TableFunction>> =
        LazyLock::new(|| SERIES.iter().chain(SPLITS.as_flattened()).collect());
    OVERLOADS.chunk_by(|a, b| a.name == b.name).find(|overloads| overloads[0].name == name).unwrap_or_default()
}

impl TableFunction {
    /// The results in canonical arrays of at most 8,192 rows. A null argument gives none, but for the delimiter and
    /// null marker of `string_to_table`.
    pub fn rows(&self, args: &[Value], context: &Context) -> Result<Batches> {
        let text_at = |index: usize| match args.get(index) {
            Some(Value::Text(text)) => Some(text.as_str()),
            _ => None,
        };
        if let ("string_to_table", Some(text)) = (self.name, text_at(0)) {
            return Ok(pieces(text, split::at_delimiter(text, text_at(1)), text_at(2)));
        }
        if args.iter().any(Value::is_null) {
            return Ok(Box::new(std::iter::empty()));
        }
        let (ty, zone) = (self.result, context.style.zone.clone());
        match args {
            [Value::Int(start), Value::Int(stop)] => Ok(integers(ty, *start, *stop, 1)),
            [Value::Int(start), Value::Int(stop), Value::Int(step)] => {
                direction(step.cmp(&0)).map(|_| integers(ty, *start, *stop, *step))
            }
            [Value::Numeric(start), Value::Numeric(stop), rest @ ..] => {
                let step = if let [Value::Numeric(step)] = rest { step.clone() } else { Numeric::from(1) };
                for (role, number) in [("start value", start), ("stop value", stop), ("step size", &step)] {
                    if !number.is_finite() {
                        let what = if number.is_nan() { "NaN" } else { "infinity" };
                        return Err(invalid_parameter(format!("{role} cannot be {what}")));
                    }
                }
                let beyond = direction(step.signum().cmp(&0))?;
                Ok(stepped(ty, start.clone(), stop.clone(), beyond, move |n| n.add(&step), Value::Numeric))
            }
            &[Value::Timestamp(start), Value::Timestamp(stop), Value::Interval(step)] => {
                if !step.is_finite() {
                    return Err(invalid_parameter("step size cannot be infinite"));
                }
                let advance = move |moment: &i64| match ty {
                    Type::Timestamptz(_) => add_interval_in_zone(*moment, step, &zone),
                    _ => add_interval(*moment, step),
                };
                Ok(stepped(ty, start, stop, direction(step.cmp(&Interval::ZERO))?, advance, Value::Timestamp))
            }
            [Value::Text(text), Value::Text(pattern), ..] => {
                Ok(pieces(text, split::at_pattern(text, pattern, without_global(self.name, text_at(2))?)?, None))
            }
            _ => Err(Error::internal("an argument has the wrong type")),
        }
    }
}

fn pieces(text: &str, spans: Vec<Range<usize>>, null: Option<&str>) -> Batches {
    let (text, null) = (text.to_owned(), null.map(str::to_owned));
    Box::new((0..spans.len()).step_by(BATCH_ROWS).map(move |done| {
        let pieces = spans[done..].iter().take(BATCH_ROWS).map(|span| &text[span.clone()]);
        let pieces = pieces.map(|piece| (Some(piece) != null.as_deref()).then_some(piece));
        Ok(Arc::new(pieces.collect::<StringViewArray>()) as ArrayRef)
    }))
}

fn direction(step: Ordering) -> Result<Ordering> {
    if step.is_eq() { Err(invalid_parameter("step size cannot equal zero")) } else { Ok(step) }
}

fn integers(ty: Type, start: i64, stop: i64, step: i64) -> Batches {
    let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
    let total = if distance < 0 { 0 } else { distance / i128::from(step).abs() + 1 };
    Box::new((0..total).step_by(BATCH_ROWS).map(move |done| {
        // Every value lies between the ends, so wrapping on the way does no harm.
        let first = start.wrapping_add(step.wrapping_mul(done as i64));
        let count = (total - done).min(BATCH_ROWS as i128) as i64;
        let values = (0..count).map(|row| first.wrapping_add(step.wrapping_mul(row)));
        Ok(match ty {
            Type::Int4 => Arc::new(Int32Array::from_iter_values(values.map(|n| n as i32))) as ArrayRef,
            _ => Arc::new(Int64Array::from_iter_values(values)),
        })
    }))
}

/// Advances from `start` until a value compares with `stop` as `beyond`.
fn stepped<T: Ord + Send + 'static>(
    ty: Type,
    start: T,
    stop: T,
    beyond: Ordering,
    advance: impl Fn(&T) -> Result<T> + Send + 'static,
    into_value: fn(T) -> Value,
) -> Batches {
    let mut next = Some(start);
    let mut batch = move || {
        let mut builder = ColumnBuilder::new(ty);
        while builder.len() < BATCH_ROWS
            && let Some(current) = next.take().filter(|current| current.cmp(&stop) != beyond)
        {
            next = Some(advance(&current)?);
            builder.push(&into_value(current))?;
        }
        Ok((!builder.is_empty()).then(|| builder.finish()))
    };
    Box::new(std::iter::from_fn(move || batch().transpose()))
}
