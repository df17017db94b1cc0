//! Repeats each row for each result of a set-returning function.

use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take_arrays;
use fulmar_functions::TableFunction;
use fulmar_types::{Error, Result, Type, value_at};
use futures::stream::{self, StreamExt, TryStreamExt};

use crate::chunk::Chunk;
use crate::pipeline::Step;
use crate::run::Run;

/// `args` are positions in the input. The result is a new last column.
pub fn step(function: &'static TableFunction, args: Vec<(usize, Type)>, run: Arc<Run>) -> Step {
    let args: Arc<[_]> = args.into();
    Arc::new(move |input| {
        let (args, run) = (args.clone(), run.clone());
        let rows = input.map_ok(|chunk| {
            let chunk = Arc::new(chunk);
            stream::iter((0..chunk.rows).map(move |row| Ok::<_, Error>((chunk.clone(), row))))
        });
        let results = rows.try_flatten().map(move |at| {
            let ((chunk, row), run) = (at?, run.clone());
            let args: Vec<_> = args.iter().map(|&(at, ty)| value_at(&chunk.columns[at], ty, row)).collect();
            let results = function.rows(&args, &run.context)?;
            Ok::<_, Error>(stream::iter(
                results.map(move |values| run.check_wanted().and(beside(&chunk, row, values?))),
            ))
        });
        let polite = results.try_flatten().then(|chunk| async move {
            tokio::task::coop::consume_budget().await;
            chunk
        });
        polite.boxed()
    })
}

fn beside(chunk: &Chunk, row: usize, values: ArrayRef) -> Result<Chunk> {
    let rows = values.len();
    let mut columns = take_arrays(&chunk.columns, &UInt32Array::from_value(row as u32, rows), None)?;
    columns.push(values);
    Ok(Chunk { columns, rows })
}
