//! A pipeline under construction, which knows the slot in each of its columns.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, UInt32Type};
use arrow_array::{ArrayRef, Decimal64Array, DictionaryArray};
use arrow_schema::{DataType, SchemaRef};
use fulmar_functions::{Expr, Slot};
use fulmar_planner::SlotSet;
use fulmar_types::{Error, Result, Type, bounds, canonical, key};
use futures::{StreamExt, stream};

use crate::chunk::Chunk;
use crate::pipeline::{Chunks, Pipeline, PlanRef, Source, Step, fuse, gather, partition_count, schema_of};
use crate::run::Run;
use crate::step::expression::{Conjunction, Evaluator};
use crate::step::{self};

pub type Layout = Vec<(Slot, Type)>;

/// The slot of a column that no expression refers to.
pub const UNNAMED: Slot = Slot(u32::MAX);

pub struct Flow {
    source: Source,
    steps: Vec<Step>,
    pub partitions: usize,
    pub layout: Layout,
    run: Arc<Run>,
}

/// A column to hand on in the form whose Arrow equality and order are those of SQL's `ty`.
#[derive(Clone, Copy)]
pub struct Key {
    pub position: usize,
    pub ty: Type,
}

impl Key {
    pub fn data_type(self) -> DataType {
        key::comparable_type(self.ty).unwrap_or_else(|| self.ty.arrow())
    }

    pub fn array(self, chunk: &Chunk) -> Result<ArrayRef> {
        key::comparable(&chunk.columns[self.position], self.ty)
    }

    /// As [`Key::array`], but a dictionary where that comes cheap, since codes are cheap to group by.
    pub fn coded(self, chunk: &Chunk) -> Result<ArrayRef> {
        let column = &chunk.columns[self.position];
        if key::comparable_type(self.ty).is_none() {
            return if self.ty.is_string() { Ok(column.clone()) } else { self.array(chunk) };
        }
        // Such as the years from `extract`: only the few numbers in their range need a key.
        let Some(decimals) = column.as_primitive_opt::<Decimal64Type>() else { return self.array(chunk) };
        let (min, max) = bounds(decimals.values());
        if max.abs_diff(min) >= chunk.rows as u64 / 4 {
            return self.array(chunk);
        }
        let range: ArrayRef =
            Arc::new(Decimal64Array::from_iter_values(min..=max).with_data_type(column.data_type().clone()));
        let codes = decimals.unary::<_, UInt32Type>(|value| (value - min) as u32);
        Ok(Arc::new(DictionaryArray::try_new(codes, key::comparable(&range, self.ty)?)?))
    }
}

impl Flow {
    pub fn new(source: Source, partitions: usize, layout: Layout, run: &Arc<Run>) -> Self {
        Self { source, steps: Vec::new(), partitions, layout, run: run.clone() }
    }

    /// `layout` describes each plan's first columns. The others are dropped.
    pub fn from_plans(plans: Vec<PlanRef>, layout: Layout, run: &Arc<Run>) -> Self {
        let (partitions, width) = (plans.iter().map(partition_count).max().unwrap_or(1), layout.len());
        let mut flow = Self::new(Source::Plans(plans), partitions, layout, run);
        flow.then(step::each(move |mut chunk| {
            chunk.columns.truncate(width);
            Ok(chunk)
        }));
        flow
    }

    /// The rows of flows that have one layout, on up to `threads` partitions. Each must take any partition's number.
    pub fn one_after_another(flows: Vec<Self>, threads: usize) -> Option<Self> {
        let (layout, run) = flows.first().map(|first| (first.layout.clone(), first.run.clone()))?;
        let partitions = flows.iter().map(|flow| flow.partitions).max()?.min(threads);
        let flows: Vec<_> = flows.into_iter().map(Arc::new).collect();
        let open = move |partition| {
            let open = move |flow: Arc<Self>| fuse(&flow.source, &flow.steps, partition, &flow.run);
            stream::iter(flows.clone()).flat_map(open).boxed()
        };
        Some(Self::new(Source::Leaf(Arc::new(open)), partitions, layout, &run))
    }

    pub fn then(&mut self, step: Step) {
        self.steps.push(step);
    }

    pub fn slots(&self) -> Vec<Slot> {
        self.layout.iter().map(|&(slot, _)| slot).collect()
    }

    pub fn position(&self, slot: Slot) -> Result<usize> {
        let position = self.layout.iter().position(|&(own, _)| own == slot);
        position.ok_or_else(|| Error::internal(format!("the plan reads {slot}, which nothing yields")))
    }

    /// Adds a column for `expr`, and returns its position.
    pub fn define(&mut self, slot: Slot, expr: &Expr) -> Result<usize> {
        let (evaluator, run) = (Evaluator::new(expr, &self.slots())?, self.run.clone());
        self.then(step::each(move |mut chunk| {
            chunk.columns.push(evaluator.eval(&chunk, &run.context)?);
            Ok(chunk)
        }));
        self.layout.push((slot, expr.ty));
        Ok(self.layout.len() - 1)
    }

    /// The position of a column that holds `expr`.
    pub fn column(&mut self, expr: &Expr) -> Result<usize> {
        match expr.as_slot() {
            Some(slot) => self.position(slot),
            None => self.define(UNNAMED, expr),
        }
    }

    pub fn key(&mut self, expr: &Expr) -> Result<Key> {
        Ok(Key { position: self.column(expr)?, ty: expr.ty })
    }

    /// Leaves the columns at `positions`, in that order.
    pub fn select(&mut self, positions: Vec<usize>) {
        self.layout = positions.iter().map(|&at| self.layout[at]).collect();
        self.then(step::each(move |chunk| Ok(chunk.select(&positions))));
    }

    pub fn select_slots(&mut self, slots: &[Slot]) -> Result<()> {
        self.select(slots.iter().map(|&slot| self.position(slot)).collect::<Result<_>>()?);
        Ok(())
    }

    pub fn positions_of(&self, needed: &SlotSet) -> Vec<usize> {
        (0..self.layout.len()).filter(|&at| needed.contains(&self.layout[at].0)).collect()
    }

    /// Leaves the rows that pass `terms`, and of them the `needed` columns.
    pub fn filter(&mut self, terms: &[Expr], needed: &SlotSet) -> Result<()> {
        let (conjunction, run) = (Conjunction::new(terms, &self.slots())?, self.run.clone());
        let kept = self.positions_of(needed);
        self.layout = kept.iter().map(|&at| self.layout[at]).collect();
        self.then(step::each(move |chunk| chunk.select(&kept).filter(&conjunction.test(&chunk, &run.context)?)));
        Ok(())
    }

    /// Ends the pipeline with all its columns in canonical form.
    pub fn into_plan(mut self) -> PlanRef {
        let types: Vec<_> = self.layout.iter().map(|&(_, ty)| ty).collect();
        // Not every DataFusion operator keeps count of rows that have no columns.
        let padded = types.is_empty();
        let schema = schema_of(types.iter().map(|ty| ty.arrow()).chain(padded.then_some(DataType::Boolean)));
        self.then(step::each(move |chunk| {
            let columns = chunk.columns.iter().zip(&types).map(|(column, &ty)| canonical(column, ty));
            let padding = padded.then(|| Ok(arrow_array::new_null_array(&DataType::Boolean, chunk.rows)));
            Ok(Chunk { columns: columns.chain(padding).collect::<Result<_>>()?, rows: chunk.rows })
        }));
        Pipeline::plan(self.source, self.steps, self.partitions, schema, self.run)
    }

    /// Ends a pipeline whose columns are of exactly these types, whatever its layout says.
    pub fn into_raw_plan(self, schema: &SchemaRef) -> PlanRef {
        Pipeline::plan(self.source, self.steps, self.partitions, schema.clone(), self.run)
    }

    /// The columns at `positions`, as a plan of one partition.
    pub fn into_gathered(mut self, positions: Vec<usize>) -> (PlanRef, Layout) {
        self.select(positions);
        let layout = self.layout.clone();
        (gather(self.into_plan()), layout)
    }

    /// Ends the pipeline with its columns loose. No partition starts before it is read.
    pub fn into_partitions(self) -> Vec<Chunks> {
        let flow = Arc::new(self);
        let open = |partition| {
            let flow = flow.clone();
            stream::once(async move { fuse(&flow.source, &flow.steps, partition, &flow.run) }).flatten().boxed()
        };
        (0..flow.partitions).map(open).collect()
    }
}
