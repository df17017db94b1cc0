//! Sorts any number of rows, or keeps the first few.
//!
//! Each input partition gives its rows a key whose bytes are in the wanted order, as their last column, and sorts them
//! in runs that it holds or spills. The output merges the runs. For a top-k the partitions share a [`Threshold`], and
//! only the rows that beat it get as far as a key.

mod merge;
mod order;
mod sorter;
mod threshold;

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use arrow_row::{RowConverter, SortField};
use arrow_schema::SortOptions;
use fulmar_types::{Error, Result, SqlState, Type, canonical, key};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
pub use order::gather;
use parking_lot::Mutex;
use sorter::{Runs, Sorter};
pub use threshold::{Bar, Threshold};

use super::run_all;
use crate::chunk::{COPIED_BYTES, Chunk};
use crate::pipeline::{Chunks, Source};
use crate::run::{Counters, Run};

#[derive(Clone, Copy)]
pub struct SortColumn {
    pub position: usize,
    pub ty: Type,
    pub descending: bool,
    pub nulls_first: bool,
}

pub struct Spec {
    /// Those of the input's columns, which may be loose. The keys are among them.
    pub types: Vec<Type>,
    /// How many of the first columns are yielded.
    pub width: usize,
    /// At least one.
    pub keys: Vec<SortColumn>,
    pub top: Option<Arc<Threshold>>,
    /// The output's partitions, each of which is sorted.
    pub outputs: usize,
    /// Rows that agree on this many of the first keys go to the same output.
    pub grouping_keys: usize,
    pub run: Arc<Run>,
    pub counters: Arc<Counters>,
}

struct Sort {
    spec: Spec,
    converter: RowConverter,
    /// One for each input and output.
    sorters: usize,
}

/// Reads all the inputs side by side, once any output is read.
pub fn source(spec: Spec, inputs: Vec<Chunks>) -> Result<Source> {
    let field = |&SortColumn { ty, descending, nulls_first, .. }| {
        let comparable = key::comparable_type(ty).unwrap_or_else(|| ty.arrow());
        SortField::new_with_options(comparable, SortOptions { descending, nulls_first })
    };
    let converter = RowConverter::new(spec.keys.iter().map(field).collect())?;
    let sort = Arc::new(Sort { sorters: inputs.len() * spec.outputs, spec, converter });
    let sorted = sort.clone().read_all(inputs).boxed().shared();
    Ok(Source::Leaf(Arc::new(move |output| {
        let (sort, sorted) = (sort.clone(), sorted.clone());
        let merging = async move {
            let runs = std::mem::take(&mut sorted.await?.lock()[output]);
            runs.into_merged(&sort).await
        };
        stream::once(merging).try_flatten().boxed()
    })))
}

impl Sort {
    /// Gives the runs of each output.
    async fn read_all(self: Arc<Self>, inputs: Vec<Chunks>) -> Result<Arc<Mutex<Vec<Runs>>>> {
        let in_parallel = inputs.len() > 1;
        let jobs = inputs.into_iter().map(|input| self.clone().read(input).boxed()).collect();
        let finished = run_all(jobs, in_parallel).await?;
        let mut outputs: Vec<_> = (0..self.spec.outputs).map(|_| Runs::default()).collect();
        for runs in finished {
            outputs.iter_mut().zip(runs).for_each(|(all, runs)| all.add(runs));
        }
        Ok(Arc::new(Mutex::new(outputs)))
    }

    async fn read(self: Arc<Self>, mut input: Chunks) -> Result<Vec<Runs>> {
        let mut sorters: Vec<_> = (0..self.spec.outputs).map(|_| Sorter::new(self.clone())).collect();
        while let Some(mut chunk) = input.try_next().await? {
            if let Some(bar) = self.spec.top.as_ref().and_then(|top| top.bar()) {
                let keep = bar.reached_by(&chunk, &self.spec.keys)?;
                chunk = chunk.filter(&keep)?;
            }
            for (sorter, chunk) in sorters.iter_mut().zip(self.deal(chunk)?) {
                for piece in chunk.split_to_fit(COPIED_BYTES).into_iter().filter(|piece| piece.rows > 0) {
                    sorter.push(self.keyed(piece)?).await?;
                }
            }
        }
        // The operators below give back their memory.
        drop(input);
        let mut runs = Vec::new();
        for sorter in sorters {
            runs.push(sorter.finish().await?);
        }
        Ok(runs)
    }

    /// The rows of each output.
    fn deal(&self, chunk: Chunk) -> Result<Vec<Chunk>> {
        let Spec { outputs, keys, grouping_keys, .. } = &self.spec;
        if *outputs == 1 {
            return Ok(vec![chunk]);
        }
        let columns: Vec<_> = keys[..*grouping_keys].iter().map(|key| (&chunk.columns[key.position], key.ty)).collect();
        let chosen: Vec<_> = key::encode_rows(&columns).iter().map(|row| key::hash(row) as usize % outputs).collect();
        let rows_of = |output| BooleanBuffer::collect_bool(chunk.rows, |row| chosen[row] == output);
        (0..*outputs).map(|output| chunk.clone().filter(&rows_of(output))).collect()
    }

    /// Not counting the key. A threshold is made of the keys' own columns, so a top-k holds them all.
    fn held_columns(&self) -> usize {
        if self.spec.top.is_some() { self.spec.types.len() } else { self.spec.width }
    }

    /// The chunk as it is held: canonical, and with its key last.
    fn keyed(&self, chunk: Chunk) -> Result<Chunk> {
        let Spec { types, keys, .. } = &self.spec;
        let comparable = keys.iter().map(|key| key::comparable(&chunk.columns[key.position], key.ty));
        let encoded = self.converter.convert_columns(&comparable.collect::<Result<Vec<_>>>()?)?.try_into_binary();
        let encoded = encoded.map_err(|_| Error::new(SqlState::ProgramLimitExceeded, "the sort keys are too long"))?;
        let columns =
            chunk.columns.iter().zip(&types[..self.held_columns()]).map(|(column, &ty)| canonical(column, ty));
        let columns = columns.chain([Ok(Arc::new(encoded) as ArrayRef)]).collect::<Result<_>>()?;
        Chunk { columns, rows: chunk.rows }.compact()
    }
}
