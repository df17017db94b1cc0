//! The aggregates that need a group's rows in order: the ordered sets, `array_agg`, and calls whose ORDER BY or DISTINCT shows in
//! the result. Rows are logged as they come and sorted at the end. A percentile only selects, in linear time.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use fulmar_types::{ColumnBuilder, Error, Result, SqlState, Style, Type, Value, key, to_text, value_at};

use super::extreme::{Rank, has_ranks};
use super::log::{Batch, Grouped, Log};
use super::selection::Selection;
use super::{Accumulator, Aggregate, Groups};

pub(super) struct Buffered {
    aggregate: Aggregate,
    args: Vec<Type>,
    distinct: bool,
    order: Vec<Order>,
    log: Log,
}

#[derive(Clone, Copy)]
struct Order {
    /// A position in the log.
    column: usize,
    ty: Type,
    descending: bool,
    nulls_first: bool,
}

impl Buffered {
    pub fn new(aggregate: Aggregate, args: &[Type], distinct: bool, order: &[(Type, bool, bool)]) -> Result<Self> {
        let mut types = args.to_vec();
        let mut keys = Vec::new();
        if aggregate.is_ordered_set() {
            // The key is the last argument, so it need not be logged again.
            let (&[(_, descending, nulls_first)], &[.., ty]) = (order, args) else {
                return Err(Error::internal("an ordered-set aggregate takes one order key"));
            };
            keys.push(Order { column: args.len() - 1, ty, descending, nulls_first });
        } else {
            for &(ty, descending, nulls_first) in order {
                keys.push(Order { column: types.len(), ty, descending, nulls_first });
                types.push(ty);
            }
        }
        if distinct {
            let ascending = |(column, &ty)| Order { column, ty, descending: false, nulls_first: false };
            keys.extend(args.iter().enumerate().map(ascending));
        }
        Ok(Self { aggregate, args: args.to_vec(), distinct, order: keys, log: Log::new(types) })
    }

    fn argument(&self, columns: &[ArrayRef], index: usize, row: u64) -> Value {
        value_at(&columns[index], self.args[index], row as usize)
    }

    fn percentile(&self, rows: &mut [u64], columns: &[ArrayRef], keys: &SortKeys) -> Result<Value> {
        match rows.first().map(|row| self.argument(columns, 0, *row)) {
            Some(Value::Float(fraction)) => self.at_fraction(fraction, rows, false, columns, keys),
            Some(Value::Array(fractions)) => {
                rows.sort_unstable_by(|a, b| keys.compare(*a, *b));
                let at = |fraction| match fraction {
                    Value::Float(fraction) => self.at_fraction(fraction, rows, true, columns, keys),
                    _ => Ok(Value::Null),
                };
                Arc::unwrap_or_clone(fractions).try_map(self.args[1].base(), at).map(Value::from)
            }
            _ => Ok(Value::Null),
        }
    }

    fn at_fraction(
        &self,
        fraction: f64,
        rows: &mut [u64],
        is_sorted: bool,
        columns: &[ArrayRef],
        keys: &SortKeys,
    ) -> Result<Value> {
        if !(0.0..=1.0).contains(&fraction) {
            let shown = to_text(&Value::Float(fraction), Type::Float8, &Style::default());
            let message = format!("percentile value {shown} is not between 0 and 1");
            return Err(Error::new(SqlState::NumericValueOutOfRange, message));
        }
        let count = rows.len() as f64;
        let position = match self.aggregate {
            Aggregate::PercentileDisc => (fraction * count).ceil().max(1.0) - 1.0,
            _ => fraction * (count - 1.0),
        };
        if !is_sorted {
            rows.select_nth_unstable_by(position as usize, |a, b| keys.compare(*a, *b));
        }
        let (low, share) = (self.argument(columns, 1, rows[position as usize]), position.fract());
        let above = rows[position as usize + 1..].iter().take(if is_sorted { 1 } else { usize::MAX });
        let high = above.filter(|_| share > 0.0).min_by(|a, b| keys.compare(**a, **b));
        Ok(match (low, high.map(|high| self.argument(columns, 1, *high))) {
            (Value::Float(low), Some(Value::Float(high))) => Value::Float(low + share * (high - low)),
            (Value::Interval(low), Some(Value::Interval(high))) => {
                Value::Interval(high.sub(low)?.mul(share)?.add(low)?)
            }
            (low, _) => low,
        })
    }

    /// Of equally frequent values, the first in the order wins.
    fn mode(&self, sorted: &[u64], columns: &[ArrayRef], keys: &SortKeys) -> Value {
        let longest = sorted.chunk_by(|a, b| keys.compare(*a, *b).is_eq()).rev().max_by_key(|run| run.len());
        longest.map_or(Value::Null, |run| self.argument(columns, 0, run[0]))
    }

    fn fold(&self, sorted: &[u64], columns: &[ArrayRef], keys: &SortKeys) -> Result<Value> {
        let mut accumulator = self.aggregate.row_accumulator(&self.args)?;
        let mut args = Vec::with_capacity(self.args.len());
        for run in sorted.chunk_by(|a, b| self.distinct && keys.compare(*a, *b).is_eq()) {
            args.clear();
            args.extend((0..self.args.len()).map(|index| self.argument(columns, index, run[0])));
            accumulator.push(&args)?;
        }
        accumulator.value()
    }
}

impl Accumulator for Buffered {
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()> {
        let aggregated = if self.aggregate.is_ordered_set() { self.args.len() - 1 } else { 0 };
        let skipped_if_null = (self.aggregate != Aggregate::ArrayAgg).then(|| args[aggregated].as_ref());
        self.log.append(args, &Selection::new(groups, filter, skipped_if_null))
    }

    fn state_types(&self) -> Vec<DataType> {
        self.log.state_types()
    }

    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        self.log.take_state(total)
    }

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()> {
        let batch = Batch::from_state(state, groups);
        self.update(&batch.columns, batch.groups(groups.total), None)
    }

    fn finish(&mut self, total: usize) -> Result<ArrayRef> {
        let Grouped { columns, mut rows, lengths } = self.log.take_grouped(total)?;
        let keys = SortKeys(self.order.iter().map(|order| SortKey::new(*order, &columns[order.column])).collect());
        let mut results = ColumnBuilder::with_capacity(self.aggregate.result_type(&self.args)?, total);
        let mut rest = rows.as_mut_slice();
        for length in lengths {
            let rows;
            (rows, rest) = rest.split_at_mut(length);
            let result = if matches!(self.aggregate, Aggregate::PercentileCont | Aggregate::PercentileDisc) {
                self.percentile(rows, &columns, &keys)?
            } else {
                rows.sort_by(|a, b| keys.compare(*a, *b));
                match self.aggregate {
                    Aggregate::Mode => self.mode(rows, &columns, &keys),
                    _ => self.fold(rows, &columns, &keys)?,
                }
            };
            results.push(&result)?;
        }
        Ok(results.finish())
    }

    fn size(&self) -> usize {
        self.log.size()
    }
}

struct SortKeys<'a>(Vec<SortKey<'a>>);

struct SortKey<'a> {
    order: Order,
    nulls: Option<&'a NullBuffer>,
    values: KeyValues<'a>,
}

enum KeyValues<'a> {
    Ranks(Cow<'a, [i64]>),
    Encoded(key::Rows),
}

impl<'a> SortKey<'a> {
    fn new(order: Order, array: &'a ArrayRef) -> Self {
        let values = if has_ranks(array.data_type()) {
            let mut ranks = i64::read(array);
            if order.ty.is_float() {
                // The rank of -0 is just below that of 0, and here they must be equal.
                ranks.to_mut().iter_mut().filter(|rank| **rank == -1).for_each(|rank| *rank = 0);
            }
            KeyValues::Ranks(ranks)
        } else {
            KeyValues::Encoded(key::encode_rows(&[(array, order.ty)]))
        };
        Self { order, nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), values }
    }

    #[inline]
    fn compare(&self, a: usize, b: usize) -> Ordering {
        if let Some(nulls) = self.nulls.filter(|nulls| nulls.is_null(a) || nulls.is_null(b)) {
            let nulls_last = nulls.is_null(a).cmp(&nulls.is_null(b));
            return if self.order.nulls_first { nulls_last.reverse() } else { nulls_last };
        }
        let ascending = match &self.values {
            KeyValues::Ranks(ranks) => ranks[a].cmp(&ranks[b]),
            KeyValues::Encoded(keys) => keys.row(a).cmp(keys.row(b)),
        };
        if self.order.descending { ascending.reverse() } else { ascending }
    }
}

impl SortKeys<'_> {
    #[inline]
    fn compare(&self, a: u64, b: u64) -> Ordering {
        self.0
            .iter()
            .map(|key| key.compare(a as usize, b as usize))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    }
}
