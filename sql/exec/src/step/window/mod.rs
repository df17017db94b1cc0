//! Window functions, over rows sorted by partition and order. Rows are held until their partition ends.

mod frame;
mod function;
mod sliding;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use datafusion_execution::memory_pool::MemoryReservation;
pub use frame::{Distance, Edge, Frame};
use fulmar_functions::WindowFunction;
use fulmar_types::{ColumnBuilder, Result, Type, Value, key, value_at};

use super::Collector;
use crate::chunk::Chunk;
use crate::errors::from_datafusion;
use crate::pipeline::Step;
use crate::run::Run;

/// A column of the input, which must be canonical.
#[derive(Clone, Copy)]
pub struct Input {
    pub position: usize,
    pub ty: Type,
}

impl Input {
    fn value(self, chunk: &Chunk, row: usize) -> Value {
        value_at(&chunk.columns[self.position], self.ty, row)
    }
}

/// Each call adds a last column.
pub struct Spec {
    pub partition: Vec<Input>,
    pub order: Vec<Input>,
    pub calls: Vec<Call>,
}

pub struct Call {
    pub function: WindowFunction,
    pub args: Vec<Input>,
    pub filter: Option<Input>,
    pub frame: Frame,
    pub ty: Type,
}

/// One partition: rows `peers[0]..peers[last]`, in which each other entry starts a group that ties in the order.
struct Partition<'a> {
    chunk: &'a Chunk,
    peers: &'a [usize],
}

impl Partition<'_> {
    fn rows(&self) -> Range<usize> {
        self.peers[0]..self.peers[self.groups()]
    }

    fn groups(&self) -> usize {
        self.peers.len() - 1
    }
}

pub fn step(spec: Spec, run: Arc<Run>) -> Step {
    let spec = Arc::new(spec);
    super::collect(move || {
        let memory = run.reservation("window");
        Ok(Box::new(Window { spec: spec.clone(), run: run.clone(), held: Vec::new(), memory }))
    })
}

struct Window {
    spec: Arc<Spec>,
    run: Arc<Run>,
    held: Vec<Chunk>,
    memory: MemoryReservation,
}

impl Collector for Window {
    fn push(&mut self, chunk: Chunk) -> Result<Option<Chunk>> {
        let last_start = changes(&chunk, &self.spec.partition)?.pop();
        let mut output = None;
        if let Some(start) = last_start {
            self.held.push(chunk.slice(0..start));
            output = self.finish()?;
        }
        let open = chunk.slice(last_start.unwrap_or(0)..chunk.rows);
        self.memory.try_grow(2 * open.bytes()).map_err(from_datafusion)?;
        self.held.push(open);
        Ok(output)
    }

    fn finish(&mut self) -> Result<Option<Chunk>> {
        let held = std::mem::take(&mut self.held);
        if held.is_empty() {
            return Ok(None);
        }
        let mut chunk = Chunk::concat(&held)?;
        drop(held);
        chunk.columns.extend(self.evaluate(&chunk)?);
        self.memory.free();
        Ok(Some(chunk))
    }
}

impl Window {
    fn evaluate(&self, chunk: &Chunk) -> Result<Vec<ArrayRef>> {
        let mut builders: Vec<_> = self.spec.calls.iter().map(|call| ColumnBuilder::new(call.ty)).collect();
        let mut order_changes = changes(chunk, &self.spec.order)?.into_iter().peekable();
        let mut peers = vec![0];
        for end in changes(chunk, &self.spec.partition)?.into_iter().chain([chunk.rows]) {
            peers.extend(std::iter::from_fn(|| order_changes.next_if(|&row| row <= end)).filter(|&row| row < end));
            peers.push(end);
            for (call, builder) in self.spec.calls.iter().zip(&mut builders) {
                function::evaluate(call, &Partition { chunk, peers: &peers }, builder, &self.run)?;
            }
            peers.clear();
            peers.push(end);
        }
        Ok(builders.iter_mut().map(ColumnBuilder::finish).collect())
    }
}

/// The rows whose `keys` differ from those of the row before.
fn changes(chunk: &Chunk, keys: &[Input]) -> Result<Vec<usize>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let columns: Vec<_> = keys.iter().map(|input| (&chunk.columns[input.position], input.ty)).collect();
    let keys = key::encode_rows(&columns);
    Ok((1..chunk.rows).filter(|&row| keys.row(row) != keys.row(row - 1)).collect())
}
