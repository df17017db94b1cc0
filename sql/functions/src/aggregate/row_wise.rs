//! Serves any aggregate with a [`RowAccumulator`] for each group.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeBinaryArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use fulmar_types::{ColumnBuilder, Error, Result, Type, Value, value_at};

use super::selection::{Selection, bytes_of, grow, take};
use super::{Accumulator, Aggregate, Groups, RowAccumulator};

pub(super) struct RowWise {
    args: Vec<Type>,
    result: Type,
    empty: RowAccumulator,
    groups: Vec<RowAccumulator>,
    heap_bytes: usize,
}

impl RowWise {
    pub fn new(aggregate: Aggregate, args: &[Type]) -> Result<Self> {
        let (result, empty) = (aggregate.result_type(args)?, aggregate.row_accumulator(args)?);
        Ok(Self { args: args.to_vec(), result, empty, groups: Vec::new(), heap_bytes: 0 })
    }

    fn take_groups(&mut self, total: usize) -> Vec<RowAccumulator> {
        self.heap_bytes = 0;
        take(&mut self.groups, total, self.empty.clone())
    }
}

impl Accumulator for RowWise {
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()> {
        grow(&mut self.groups, groups.total, self.empty.clone());
        let mut values = Vec::with_capacity(self.args.len());
        Selection::new(groups, filter, args.first().map(AsRef::as_ref)).try_for_each(|row, group| {
            values.clear();
            values.extend(args.iter().zip(&self.args).map(|(array, ty)| value_at(array, *ty, row)));
            self.heap_bytes += values.iter().map(Value::heap_size).sum::<usize>();
            self.groups[group].push(&values)
        })
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![DataType::LargeBinary]
    }

    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        let states: Result<Vec<_>> = self.take_groups(total).iter().map(RowAccumulator::to_bytes).collect();
        Ok(vec![Arc::new(LargeBinaryArray::from_iter_values(states?))])
    }

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()> {
        grow(&mut self.groups, groups.total, self.empty.clone());
        let states = state[0].as_binary_opt::<i64>().ok_or_else(|| Error::internal("not an aggregate's state"))?;
        Selection::new(groups, None, Some(states)).try_for_each(|row, group| {
            self.heap_bytes += states.value(row).len();
            self.groups[group].merge(&RowAccumulator::from_bytes(states.value(row))?)
        })
    }

    fn finish(&mut self, total: usize) -> Result<ArrayRef> {
        let mut results = ColumnBuilder::new(self.result);
        for group in self.take_groups(total) {
            results.push(&group.value()?)?;
        }
        Ok(results.finish())
    }

    fn size(&self) -> usize {
        bytes_of(&self.groups) + self.heap_bytes
    }
}
