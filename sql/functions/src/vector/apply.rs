//! Runs one operation over a batch, in the cheapest way that its arguments allow.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef};
use fulmar_types::{ColumnBuilder, Error, Result, SqlState, Type, Value, value_at};
use smallvec::SmallVec;

use super::once::{Dictionaries, Repeats, spread};
use super::{Batch, Datum, Kernel, Node, gather};
use crate::scalar::Call;
use crate::{Context, Optimization};

/// How many rows a scalar definition may take between looks at the cancel flag.
const CANCEL_INTERVAL: usize = 64;
/// A batch's results are all held at once, so a limit on each is not enough.
const MAX_BATCH_BYTES: usize = 2 << 30;

pub(super) type Definition = Box<dyn Fn(&Call<'_>) -> Result<Value> + Send + Sync>;

type Args = SmallVec<[Datum; 3]>;

pub(super) struct Apply {
    pub args: Vec<Node>,
    pub types: Vec<Type>,
    pub result: Type,
    pub strict: bool,
    pub volatile: bool,
    pub kernel: Option<Kernel>,
    pub definition: Definition,
    pub dictionaries: Dictionaries,
}

impl Apply {
    pub fn eval(&self, batch: &Batch<'_>) -> Result<Datum> {
        let context = batch.context;
        let args = self.args.iter().map(|arg| arg.eval(batch)).collect::<Result<Args>>()?;
        if self.strict && args.iter().any(Datum::is_null_scalar) {
            return Ok(Datum::Scalar(Value::Null));
        }
        if !self.volatile {
            let mut arrays = args.iter().filter_map(Datum::as_array);
            match (arrays.next(), arrays.next()) {
                (None, _) => return self.call(&constants(&args), context).map(Datum::Scalar),
                (Some(only), None) if context.uses(Optimization::EncodedExpressions) => {
                    if let Some(result) = self.once_each(only, &args, context)? {
                        return Ok(Datum::Array(result));
                    }
                }
                _ => {}
            }
        }
        let args = args.into_iter().map(Datum::plain).collect::<Result<Args>>()?;
        self.over_plain(&args, batch.rows, context).map(Datum::Array)
    }

    fn call(&self, args: &[Value], context: &Context) -> Result<Value> {
        if self.strict && args.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        (self.definition)(&Call { args, types: &self.types, result: self.result, context })
    }

    fn over_plain(&self, args: &[Datum], rows: usize, context: &Context) -> Result<ArrayRef> {
        if let Some(result) = self.kernel.as_ref().and_then(|kernel| kernel(args, context)) {
            return Ok(result);
        }
        let mut values = constants(args);
        let (mut builder, mut result_bytes) = (ColumnBuilder::with_capacity(self.result, rows), 0);
        for row in 0..rows {
            if row % CANCEL_INTERVAL == 0 {
                context.check_cancelled()?;
            }
            for ((value, arg), ty) in values.iter_mut().zip(args).zip(&self.types) {
                if let Datum::Array(array) = arg {
                    load(value, array, *ty, row);
                }
            }
            let result = self.call(&values, context)?;
            result_bytes += result.heap_size();
            if result_bytes > MAX_BATCH_BYTES {
                return Err(Error::new(SqlState::OutOfMemory, "out of memory")
                    .detail("A function's results for one batch of rows are longer than 2 GB."));
            }
            builder.push(&result)?;
        }
        Ok(builder.finish())
    }

    /// Runs once for each entry, run or distinct value of the only array among `args`, unless that would not repay.
    fn once_each(&self, array: &ArrayRef, args: &[Datum], context: &Context) -> Result<Option<ArrayRef>> {
        let over = |values: &ArrayRef| {
            let arg =
                |arg: &Datum| arg.as_array().map_or_else(|| Ok(arg.clone()), |_| Datum::Array(values.clone()).plain());
            self.over_plain(&args.iter().map(arg).collect::<Result<Args>>()?, values.len(), context)
        };
        // Another node may give one scalar for this batch and another for the next.
        let is_fixed = |(node, arg): (&Node, &Datum)| matches!(node, Node::Constant(_)) || arg.as_array().is_some();
        if let Some(coded) = array.as_dictionary_opt::<UInt32Type>().filter(|coded| !coded.values().is_empty())
            && self.args.iter().zip(args).all(is_fixed)
            && (coded.null_count() == 0 || self.call(&constants(args), context).is_ok_and(|result| result.is_null()))
            && let Some(results) = self.dictionaries.results(coded.values(), coded.len(), over)
        {
            return spread(results, coded.keys()).map(Some);
        }
        // Of the kernels, only those that work out a calendar cost more than spreading their results.
        let is_moment = |ty: &Type| matches!(ty, Type::Date | Type::Timestamp(_) | Type::Timestamptz(_));
        if self.kernel.is_some() && (self.result == Type::Bool || !self.types.iter().any(is_moment)) {
            return Ok(None);
        }
        let Some(Repeats { firsts, codes }) = Repeats::of(array, self.kernel.is_some()) else { return Ok(None) };
        spread(over(&gather(array, &firsts)?)?, &codes).map(Some)
    }
}

/// The scalar arguments, with a null in place of each array.
fn constants(args: &[Datum]) -> SmallVec<[Value; 4]> {
    args.iter().map(|arg| if let Datum::Scalar(value) = arg { value.clone() } else { Value::Null }).collect()
}

/// Reads a row into `value`, reusing the memory of the string before it.
fn load(value: &mut Value, array: &ArrayRef, ty: Type, row: usize) {
    // A join repeats a subquery's array or document for each row, and decoding it again would cost its whole length.
    if let Some(nested) = array.as_binary_view_opt().filter(|_| ty.is_nested() && row > 0)
        && nested.views()[row] == nested.views()[row - 1]
        && nested.is_valid(row) == nested.is_valid(row - 1)
    {
        return;
    }
    match (&mut *value, array.as_string_view_opt()) {
        (Value::Text(text), Some(strings)) if strings.is_valid(row) => strings.value(row).clone_into(text),
        _ => *value = value_at(array, ty, row),
    }
}
