//! One aggregate over one group, a row at a time. This form defines what each aggregate means.

use fulmar_types::sketch::Union;
use fulmar_types::{Error, Interval, Numeric, Result, SqlState, Type, Value};
use serde::{Deserialize, Serialize};

use super::Aggregate;
use super::exact_sum::exact_average;
use super::extreme::Pick;
use super::float_sum::FloatArithmetic;
use super::moments::{ExactMoments, FloatMoments};
use crate::errors::check_length;
use crate::scalar::array::{stacked, subscript_error};

/// PostgreSQL's limit on one value.
const MAX_STRING_BYTES: usize = (1 << 30) - 1;

/// Small, and free of allocations unless it holds strings, sketches or numerics beyond 128 bits: a window's segment tree
/// clones and merges many of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowAccumulator {
    aggregate: Aggregate,
    result: Type,
    /// The rows taken, which leaves out those with a null.
    count: i64,
    state: State,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum State {
    Count,
    IntegerSum(i128),
    NumericSum(Numeric),
    FloatSum(FloatArithmetic, f64),
    IntervalSum(Interval),
    Picked(Pick, Value),
    Bits(i64),
    /// Every value with the delimiter before it, and the length of the first delimiter, which the result omits.
    Joined(Vec<u8>, usize),
    /// It `stacks` values that are arrays themselves.
    Collected {
        values: Vec<Value>,
        bytes: usize,
        stacks: bool,
    },
    ExactMoments(ExactMoments),
    FloatMoments(FloatMoments),
    /// Never serialized: `sketch_union` has an accumulator of its own.
    #[serde(skip)]
    Sketch(Union),
}

impl RowAccumulator {
    pub(super) fn new(aggregate: Aggregate, args: &[Type]) -> Result<Self> {
        use Aggregate as A;
        let result = aggregate.result_type(args)?;
        let state = match (aggregate, args) {
            _ if aggregate.is_ordered_set() => {
                return Err(Error::unsupported(format!("OVER for ordered-set aggregate {}", aggregate.name())));
            }
            (A::Count | A::CountRows, _) => State::Count,
            (A::Sum | A::Avg, [Type::Numeric(_)]) => State::NumericSum(Numeric::ZERO),
            (A::Sum | A::Avg, [Type::Interval(_)]) => State::IntervalSum(Interval::ZERO),
            (A::Sum | A::Avg, [Type::Float4 | Type::Float8]) => {
                let arithmetic = FloatArithmetic::new(aggregate == A::Avg, result);
                State::FloatSum(arithmetic, arithmetic.zero())
            }
            (A::Sum | A::Avg, _) => State::IntegerSum(0),
            (A::Min | A::Max | A::BoolAnd | A::BoolOr | A::AnyValue, _) => {
                State::Picked(Pick::of(aggregate), Value::Null)
            }
            (A::BitAnd, _) => State::Bits(-1),
            (A::BitOr | A::BitXor, _) => State::Bits(0),
            (A::StringAgg, _) => State::Joined(Vec::new(), 0),
            (A::ArrayAgg, &[ty]) => State::Collected { values: Vec::new(), bytes: 0, stacks: ty.element().is_some() },
            (A::SketchUnion, _) => State::Sketch(Union::new(result)),
            _ if matches!(result, Type::Numeric(_)) => State::ExactMoments(ExactMoments::default()),
            _ => State::FloatMoments(FloatMoments::default()),
        };
        Ok(Self { aggregate, result, count: 0, state })
    }

    /// Takes one row's arguments.
    pub fn push(&mut self, args: &[Value]) -> Result<()> {
        match (&mut self.state, args) {
            (State::Collected { values, bytes, .. }, [value]) => {
                *bytes = check_length(*bytes + size_of::<Value>() + value.heap_size())?;
                values.push(value.clone());
            }
            (_, [Value::Null, ..]) | (State::FloatMoments(_), [_, Value::Null]) => return Ok(()),
            (State::Count, _) => {}
            (State::IntegerSum(sum), [Value::Int(term)]) => *sum += i128::from(*term),
            (State::NumericSum(sum), [Value::Numeric(term)]) => *sum = sum.add(term)?,
            (State::FloatSum(arithmetic, sum), [Value::Float(term)]) => *sum = arithmetic.add(*sum, *term)?,
            (State::IntervalSum(sum), [Value::Interval(term)]) => *sum = sum.add(*term)?,
            (State::Picked(pick, kept), [value]) => offer(*pick, kept, value, self.result),
            (State::Bits(bits), [Value::Int(term)]) => *bits = combine_bits(self.aggregate, *bits, *term),
            (State::Joined(joined, lead), [value, delimiter]) => {
                append(joined, string_bytes(delimiter))?;
                if self.count == 0 {
                    *lead = joined.len();
                }
                append(joined, string_bytes(value))?;
            }
            (State::ExactMoments(moments), [Value::Int(term)]) => moments.push((*term).into())?,
            (State::ExactMoments(moments), [Value::Numeric(term)]) => moments.push(term.clone())?,
            (State::FloatMoments(moments), [Value::Float(x)]) => moments.push(*x, 0.0, false)?,
            // A count must not overflow where the moments would.
            (State::FloatMoments(moments), _) if self.aggregate == Aggregate::RegrCount => {
                moments.push(0.0, 0.0, true)?
            }
            (State::FloatMoments(moments), [Value::Float(y), Value::Float(x)]) => moments.push(*x, *y, true)?,
            (State::Sketch(union), [Value::Bytes(sketch)]) => union.add(sketch),
            _ => return Err(Error::internal(format!("aggregate {} cannot take {args:?}", self.aggregate.name()))),
        }
        self.count += 1;
        Ok(())
    }

    /// Takes `rows` rows at once, none of them null, by their sum or by the one value that it would pick.
    pub fn push_total(&mut self, total: &[Value], rows: usize) -> Result<()> {
        if let Some(more) = rows.checked_sub(1) {
            self.push(total)?;
            self.count += more as i64;
        }
        Ok(())
    }

    /// Takes the rows that `later` took, as if they followed this one's.
    pub fn merge(&mut self, later: &Self) -> Result<()> {
        match (&mut self.state, &later.state) {
            _ if later.count == 0 => {}
            (state, later) if self.count == 0 => state.clone_from(later),
            (State::Count, State::Count) => {}
            (State::IntegerSum(sum), State::IntegerSum(term)) => *sum += term,
            (State::NumericSum(sum), State::NumericSum(term)) => *sum = sum.add(term)?,
            (State::FloatSum(arithmetic, sum), State::FloatSum(_, term)) => *sum = arithmetic.add(*sum, *term)?,
            (State::IntervalSum(sum), State::IntervalSum(term)) => *sum = sum.add(*term)?,
            (State::Picked(pick, kept), State::Picked(_, value)) => offer(*pick, kept, value, self.result),
            (State::Bits(bits), State::Bits(term)) => *bits = combine_bits(self.aggregate, *bits, *term),
            (State::Joined(joined, _), State::Joined(more, _)) => append(joined, more)?,
            (State::Collected { values, bytes, .. }, State::Collected { values: more, bytes: more_bytes, .. }) => {
                *bytes = check_length(*bytes + more_bytes)?;
                values.extend_from_slice(more);
            }
            (State::ExactMoments(moments), State::ExactMoments(more)) => moments.merge(more)?,
            (State::FloatMoments(moments), State::FloatMoments(more)) => moments.merge(more)?,
            (State::Sketch(union), State::Sketch(more)) => union.add(&more.to_bytes()),
            _ => return Err(Error::internal("cannot merge the states of different aggregates")),
        }
        self.count += later.count;
        Ok(())
    }

    /// The result for the rows so far.
    pub fn value(&self) -> Result<Value> {
        let average = self.aggregate == Aggregate::Avg;
        let exact = |sum: Numeric| if average { exact_average(&sum, self.count) } else { Ok(sum) }.map(Value::Numeric);
        Ok(match &self.state {
            State::Count => Value::Int(self.count),
            State::FloatMoments(moments) => moments.value(self.aggregate),
            _ if self.count == 0 => Value::Null,
            State::IntegerSum(sum) if self.result == Type::Int8 => {
                Value::Int((*sum).try_into().map_err(|_| Error::out_of_range(Type::Int8))?)
            }
            State::IntegerSum(sum) => exact((*sum).into())?,
            State::NumericSum(sum) => exact(sum.clone())?,
            State::FloatSum(arithmetic, sum) => Value::Float(arithmetic.result(*sum, self.count)),
            State::IntervalSum(sum) => Value::Interval(if average { sum.div(self.count as f64)? } else { *sum }),
            State::Picked(_, kept) => kept.clone(),
            State::Bits(bits) => Value::Int(*bits),
            State::Joined(joined, lead) if self.result == Type::Bytea => Value::Bytes(joined[*lead..].to_vec()),
            State::Joined(joined, lead) => Value::Text(String::from_utf8_lossy(&joined[*lead..]).into_owned()),
            State::Collected { values, stacks: true, .. } => stack(self.result, values)?,
            State::Collected { values, .. } => {
                Value::array(self.result.element().unwrap_or(self.result), values.clone())
            }
            State::ExactMoments(moments) => moments.value(self.aggregate)?,
            State::Sketch(union) => Value::Bytes(union.to_bytes()),
        })
    }

    /// A partial state, which lives no longer than its query.
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_stdvec(self).map_err(Error::internal)
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes).map_err(Error::internal)
    }
}

fn stack(result: Type, arrays: &[Value]) -> Result<Value> {
    if arrays.iter().any(Value::is_null) {
        return Err(Error::new(SqlState::NullValueNotAllowed, "cannot accumulate null arrays"));
    } else if matches!(arrays, [Value::Array(first), ..] if first.values.is_empty()) {
        return Err(subscript_error("cannot accumulate empty arrays"));
    }
    stacked(result.element().unwrap_or(result), arrays, "cannot accumulate arrays of different dimensionality")
}

fn offer(pick: Pick, kept: &mut Value, value: &Value, ty: Type) {
    if pick.prefers(value, kept, ty) {
        kept.clone_from(value);
    }
}

fn combine_bits(aggregate: Aggregate, left: i64, right: i64) -> i64 {
    match aggregate {
        Aggregate::BitAnd => left & right,
        Aggregate::BitOr => left | right,
        _ => left ^ right,
    }
}

/// A null delimiter is an empty one.
fn string_bytes(value: &Value) -> &[u8] {
    match value {
        Value::Text(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => &[],
    }
}

fn append(joined: &mut Vec<u8>, more: &[u8]) -> Result<()> {
    if joined.len() + more.len() > MAX_STRING_BYTES {
        return Err(Error::new(SqlState::ProgramLimitExceeded, "result of string_agg is longer than 1 GB"));
    }
    joined.extend_from_slice(more);
    Ok(())
}
