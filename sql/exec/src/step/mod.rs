//! The operators that run fused inside a pipeline.

pub mod aggregate;
pub mod expand;
pub mod expression;
pub mod join;
pub mod sort;
pub mod window;

use std::sync::Arc;

use fulmar_types::{Error, Result};
use futures::future::{FutureExt, ready};
use futures::stream::{self, StreamExt, TryStreamExt};
use tokio::task::JoinSet;

use crate::chunk::Chunk;
use crate::pipeline::Step;

/// A step that turns each chunk into one. Empty results are dropped.
pub fn each(transform: impl Fn(Chunk) -> Result<Chunk> + Send + Sync + 'static) -> Step {
    each_dyn(Arc::new(transform))
}

fn each_dyn(transform: Arc<dyn Fn(Chunk) -> Result<Chunk> + Send + Sync>) -> Step {
    Arc::new(move |input| {
        let transform = transform.clone();
        input.map(move |chunk| transform(chunk?)).try_filter(|chunk| ready(chunk.rows > 0)).boxed()
    })
}

/// One partition's state in a step that holds rows back.
pub trait Collector: Send {
    fn push(&mut self, chunk: Chunk) -> Result<Option<Chunk>>;
    fn finish(&mut self) -> Result<Option<Chunk>>;
}

/// A step that runs a new collector on each partition.
pub fn collect(new: impl Fn() -> Result<Box<dyn Collector>> + Send + Sync + 'static) -> Step {
    Arc::new(move |input| {
        let state = new().map(|collector| Some((input, collector)));
        let outputs = stream::try_unfold(state, |state| async move {
            let Some((mut input, mut collector)) = state? else { return Ok::<_, Error>(None) };
            while let Some(chunk) = input.try_next().await? {
                if let Some(output) = collector.push(chunk)? {
                    return Ok(Some((output, Ok(Some((input, collector))))));
                }
            }
            Ok(collector.finish()?.map(|output| (output, Ok(None))))
        });
        outputs.map_ok(|output| stream::iter(output.split().map(Ok))).try_flatten().boxed()
    })
}

/// The results of `jobs`, in their order. The first error stops the others.
async fn run_all<T, F>(jobs: Vec<F>, in_parallel: bool) -> Result<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let (mut tasks, mut results) = (JoinSet::new(), Vec::with_capacity(jobs.len()));
    for (at, job) in jobs.into_iter().enumerate() {
        if in_parallel {
            tasks.spawn(job.map(move |result| (at, result)));
        } else {
            results.push((at, job.await?));
        }
    }
    while let Some(ended) = tasks.join_next().await {
        let (at, result) = ended.map_err(|_| Error::internal("the query stopped unexpectedly"))?;
        results.push((at, result?));
    }
    results.sort_unstable_by_key(|(at, _)| *at);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
