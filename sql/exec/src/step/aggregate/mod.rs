//! Hash aggregation: in one step, or in a partial one on each partition and a final one after an exchange.

mod groups;
mod integer_groups;

use std::sync::Arc;

use arrow_schema::DataType;
use datafusion_execution::memory_pool::MemoryReservation;
use fulmar_functions::{Accumulator, Aggregate, Groups};
use fulmar_types::{Result, Type};
use groups::Grouper;
pub use integer_groups::widen;

use super::Collector;
use super::expression::truths;
use crate::chunk::Chunk;
use crate::errors::from_datafusion;
use crate::pipeline::Step;
use crate::run::Run;

/// A partial aggregation passes its groups on at this size, so that its table stays in the cache.
const PARTIAL_GROUPS: usize = 1 << 18;

/// The input's first columns are the keys, in a form whose Arrow equality is SQL's.
pub struct Spec {
    pub keys: Vec<DataType>,
    pub calls: Vec<Call>,
}

pub struct Call {
    pub function: Aggregate,
    pub arg_types: Vec<Type>,
    pub distinct: bool,
    pub order: Vec<(Type, bool, bool)>,
    /// Positions of the arguments and then of the order keys.
    pub inputs: Vec<usize>,
    pub filter: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Rows to results.
    Whole,
    /// Rows to states.
    Partial,
    /// States to results.
    Final,
}

impl Spec {
    fn accumulators(&self) -> Result<Vec<Box<dyn Accumulator>>> {
        self.calls.iter().map(|call| call.function.accumulator(&call.arg_types, call.distinct, &call.order)).collect()
    }

    /// The columns between the partial and the final phase.
    pub fn partial_types(&self) -> Result<Vec<DataType>> {
        let states = self.accumulators()?.into_iter().flat_map(|accumulator| accumulator.state_types());
        Ok(self.keys.iter().cloned().chain(states).collect())
    }
}

pub fn step(spec: Arc<Spec>, phase: Phase, run: Arc<Run>) -> Step {
    super::collect(move || {
        let grouper = if spec.keys.is_empty() { None } else { Some(Grouper::new(&spec.keys)?) };
        let (accumulators, memory) = (spec.accumulators()?, run.reservation("aggregate"));
        Ok(Box::new(Aggregation { spec: spec.clone(), phase, grouper, accumulators, ids: Vec::new(), memory }))
    })
}

struct Aggregation {
    spec: Arc<Spec>,
    phase: Phase,
    grouper: Option<Grouper>,
    accumulators: Vec<Box<dyn Accumulator>>,
    ids: Vec<u32>,
    memory: MemoryReservation,
}

impl Collector for Aggregation {
    fn push(&mut self, chunk: Chunk) -> Result<Option<Chunk>> {
        let (keys, mut states) = chunk.columns.split_at(self.spec.keys.len());
        let (mut ids, mut total, mut bytes) = (None, 1, 0);
        if let Some(grouper) = &mut self.grouper {
            grouper.assign(keys, &mut self.ids)?;
            (ids, total, bytes) = (Some(self.ids.as_slice()), grouper.len(), grouper.bytes());
        }
        for (accumulator, call) in self.accumulators.iter_mut().zip(&self.spec.calls) {
            let groups = Groups { rows: chunk.rows, ids, total };
            if self.phase == Phase::Final {
                let own;
                (own, states) = states.split_at(accumulator.state_types().len());
                accumulator.merge(own, groups)?;
            } else {
                let filter = call.filter.map(|at| truths(&chunk.columns[at]));
                accumulator.update(&chunk.select(&call.inputs).columns, groups, filter.as_ref())?;
            }
            bytes += accumulator.size();
        }
        self.memory.try_resize(bytes).map_err(from_datafusion)?;
        if self.phase == Phase::Partial && total >= PARTIAL_GROUPS { self.finish() } else { Ok(None) }
    }

    fn finish(&mut self) -> Result<Option<Chunk>> {
        let rows = self.grouper.as_ref().map_or(1, Grouper::len);
        if rows == 0 {
            return Ok(None);
        }
        let mut columns = self.grouper.as_mut().map_or(Ok(Vec::new()), Grouper::take_keys)?;
        for accumulator in &mut self.accumulators {
            match self.phase {
                Phase::Partial => columns.extend(accumulator.take_state(rows)?),
                Phase::Whole | Phase::Final => columns.push(accumulator.finish(rows)?),
            }
        }
        Ok(Some(Chunk { columns, rows }))
    }
}
