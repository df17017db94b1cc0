//! Some groups and their accumulators.

use std::sync::Arc;

use fulmar_functions::{Accumulator, Groups, Runs};
use fulmar_types::Result;

use super::groups::Grouper;
use super::{Inputs, Spec};
use crate::chunk::Chunk;
use crate::step::expression::truths;

pub struct Table {
    spec: Arc<Spec>,
    /// None if there are no keys, and so exactly one group.
    grouper: Option<Grouper>,
    accumulators: Vec<Box<dyn Accumulator>>,
    ids: Vec<u32>,
    /// Since it was last emptied.
    pub rows: usize,
    /// Whether a key may have several groups, which a later merge joins.
    pub skips_lookups: bool,
}

impl Table {
    pub fn new(spec: &Arc<Spec>) -> Result<Self> {
        let grouper = (!spec.keys.is_empty()).then(|| Grouper::new(&spec.keys, spec.uses_codes));
        let accumulators = spec.calls.iter().map(|call| call.accumulator()).collect::<Result<_>>()?;
        Ok(Self { spec: spec.clone(), grouper, accumulators, ids: Vec::new(), rows: 0, skips_lookups: false })
    }

    /// Rows of the step's input.
    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        let (starts, total) = (self.assign(chunk)?, self.groups());
        let runs = starts.as_deref().map(|starts| Runs { rows: chunk.rows, starts, ids: &self.ids, total });
        let mut spread = None;
        for (accumulator, call) in self.accumulators.iter_mut().zip(&self.spec.calls) {
            let (Inputs::Rows { columns, .. } | Inputs::States(columns)) = &call.inputs;
            let columns = chunk.select(columns).columns;
            if let (Some(runs), Inputs::Rows { filter: None, .. }) = (runs, &call.inputs)
                && accumulator.update_runs(&columns, runs)?
            {
                continue;
            }
            let ids = runs.map_or(&self.ids, |runs| spread.get_or_insert_with(|| runs.spread()));
            let groups = Groups { rows: chunk.rows, ids: self.grouper.is_some().then_some(ids), total };
            match call.inputs {
                Inputs::States(_) => accumulator.merge(&columns, groups)?,
                Inputs::Rows { filter, .. } => {
                    accumulator.update(&columns, groups, filter.map(|at| truths(&chunk.columns[at])).as_ref())?;
                }
            }
        }
        Ok(())
    }

    /// What [`Self::take_states`] gave.
    pub fn merge(&mut self, chunk: &Chunk) -> Result<()> {
        let (starts, total) = (self.assign(chunk)?, self.groups());
        if let Some(starts) = &starts {
            self.ids = Runs { rows: chunk.rows, starts, ids: &self.ids, total }.spread();
        }
        let groups = Groups { rows: chunk.rows, ids: self.grouper.is_some().then_some(&self.ids), total };
        let mut states = &chunk.columns[self.spec.keys.len()..];
        for accumulator in &mut self.accumulators {
            let own;
            (own, states) = states.split_at(accumulator.state_types().len());
            accumulator.merge(own, groups)?;
        }
        Ok(())
    }

    fn assign(&mut self, chunk: &Chunk) -> Result<Option<Vec<u32>>> {
        self.rows += chunk.rows;
        let keys = &chunk.columns[..self.spec.keys.len()];
        match &mut self.grouper {
            None => Ok(None),
            Some(grouper) if self.skips_lookups => grouper.append(keys, &mut self.ids).map(|()| None),
            Some(grouper) => grouper.assign(keys, &mut self.ids),
        }
    }

    pub fn groups(&self) -> usize {
        self.grouper.as_ref().map_or(1, Grouper::len)
    }

    pub fn is_dense(&self) -> bool {
        self.grouper.as_ref().is_some_and(Grouper::is_dense)
    }

    pub fn take_coded_rows(&mut self) -> usize {
        self.grouper.as_mut().map_or(0, |grouper| std::mem::take(&mut grouper.coded_rows))
    }

    pub fn bytes(&self) -> usize {
        self.grouper.as_ref().map_or(0, Grouper::bytes) + self.accumulators.iter().map(|it| it.size()).sum::<usize>()
    }

    /// The keys and then each call's state. Leaves no groups.
    pub fn take_states(&mut self) -> Result<Chunk> {
        self.take(true)
    }

    /// As [`Self::take_states`], where the next groups must take no more memory than they need.
    pub fn evict_states(&mut self) -> Result<Chunk> {
        let states = self.take_states();
        self.grouper.iter_mut().for_each(Grouper::expect_few);
        states
    }

    /// The step's output. Leaves no groups.
    pub fn take_output(&mut self) -> Result<Chunk> {
        self.take(self.spec.yields_states)
    }

    fn take(&mut self, states: bool) -> Result<Chunk> {
        let rows = self.groups();
        let mut columns = self.grouper.as_mut().map_or(Ok(Vec::new()), Grouper::take_keys)?;
        for accumulator in &mut self.accumulators {
            if states { columns.extend(accumulator.take_state(rows)?) } else { columns.push(accumulator.finish(rows)?) }
        }
        self.rows = 0;
        Ok(Chunk { columns, rows })
    }
}
