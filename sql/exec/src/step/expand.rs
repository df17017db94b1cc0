//! Repeats each row for each result of some set-returning functions, which advance in step.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, UInt32Array};
use arrow_select::take::take_arrays;
use fulmar_binder::SetCall;
use fulmar_functions::Call;
use fulmar_functions::table::{Rows, TableCall};
use fulmar_types::{ColumnBuilder, Result, Type, value_at};
use futures::stream::{self, StreamExt, TryStreamExt};

use crate::chunk::{CHUNK_ROWS, Chunk};
use crate::pipeline::Step;
use crate::run::Run;

/// A chunk of large results ends early.
const CHUNK_BYTES: usize = 8 << 20;

/// The result has the `carried` columns of the input, then those of each call, and last the ordinality.
pub struct Spec {
    pub carried: Vec<usize>,
    /// Each with the positions of its arguments.
    pub calls: Vec<(SetCall, Vec<usize>)>,
    pub ordinality: bool,
    pub outer: bool,
}

pub fn step(spec: Spec, run: Arc<Run>) -> Step {
    let spec = Arc::new(spec);
    Arc::new(move |input| {
        let (spec, run) = (spec.clone(), run.clone());
        let results = input.map_ok(move |input| {
            let (spec, run) = (spec.clone(), run.clone());
            let mut expansion = Expansion { spec, run, input, row: 0, open: Vec::new(), yielded: 0 };
            stream::iter(std::iter::from_fn(move || expansion.next_chunk().transpose()))
        });
        let polite = results.try_flatten().then(|chunk| async move {
            tokio::task::coop::consume_budget().await;
            chunk
        });
        polite.boxed()
    })
}

/// The work on one chunk of input.
struct Expansion {
    spec: Arc<Spec>,
    run: Arc<Run>,
    input: Chunk,
    row: usize,
    /// The calls for `row`, once they have been started.
    open: Vec<Rows>,
    /// How many results `row` has had.
    yielded: i64,
}

impl Expansion {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let builders = |call: &SetCall| call.outputs.iter().map(|&(_, ty)| ColumnBuilder::new(ty)).collect();
        let mut results: Vec<Vec<_>> = self.spec.calls.iter().map(|(call, _)| builders(call)).collect();
        let (mut sources, mut ordinals) = (Vec::new(), Vec::new());
        while self.row < self.input.rows && sources.len() < CHUNK_ROWS {
            self.run.check_wanted()?;
            if self.open.is_empty() {
                self.open = self.spec.calls.iter().map(|(call, args)| self.start(call, args)).collect::<Result<_>>()?;
            }
            if sources.is_empty()
                && let Some(chunk) = self.whole_chunk()?
            {
                return Ok(Some(chunk));
            }
            let mut found = false;
            for ((rows, columns), (call, _)) in self.open.iter_mut().zip(&mut results).zip(&self.spec.calls) {
                found |= rows.push_next(columns, !call.fields.is_empty())?;
            }
            if found || (self.spec.outer && self.yielded == 0) {
                self.yielded += 1;
                sources.push(self.row as u32);
                ordinals.extend(self.spec.ordinality.then_some(found.then_some(self.yielded)));
                let short = results.iter_mut().flatten().filter(|column| column.len() < sources.len());
                short.for_each(ColumnBuilder::push_null);
            }
            if !found {
                self.open.clear();
                (self.row, self.yielded) = (self.row + 1, 0);
            } else if results.iter().flatten().map(ColumnBuilder::size).sum::<usize>() > CHUNK_BYTES {
                break;
            }
        }
        if sources.is_empty() {
            return Ok(None);
        }
        let results = results.iter_mut().flatten().map(ColumnBuilder::finish).collect();
        self.beside(&sources.into(), results, || ordinals.into()).map(Some)
    }

    fn start(&self, call: &SetCall, positions: &[usize]) -> Result<Rows> {
        let types: Vec<Type> = call.args.iter().map(|arg| arg.ty).collect();
        let value = |(&at, &ty): (&usize, &Type)| value_at(&self.input.columns[at], ty, self.row);
        let args: Vec<_> = positions.iter().zip(&types).map(value).collect();
        let scalar = Call { args: &args, types: &types, result: call.result, context: &self.run.context };
        call.function.rows(&TableCall { call: scalar, columns: &call.fields })
    }

    /// A full chunk at once, from a lone function that can give one.
    fn whole_chunk(&mut self) -> Result<Option<Chunk>> {
        let ([rows], [(call, _)]) = (&mut self.open[..], &self.spec.calls[..]) else { return Ok(None) };
        let Some(values) = rows.next_array(call.result, CHUNK_ROWS) else { return Ok(None) };
        let ordinals = self.yielded + 1..=self.yielded + CHUNK_ROWS as i64;
        self.yielded = *ordinals.end();
        let sources = UInt32Array::from_value(self.row as u32, CHUNK_ROWS);
        self.beside(&sources, vec![values], || Int64Array::from_iter_values(ordinals)).map(Some)
    }

    fn beside(
        &self,
        sources: &UInt32Array,
        results: Vec<ArrayRef>,
        ordinals: impl FnOnce() -> Int64Array,
    ) -> Result<Chunk> {
        let mut columns = take_arrays(&self.input.select(&self.spec.carried).columns, sources, None)?;
        columns.extend(results);
        columns.extend(self.spec.ordinality.then(|| Arc::new(ordinals()) as ArrayRef));
        Ok(Chunk { columns, rows: sources.len() })
    }
}
