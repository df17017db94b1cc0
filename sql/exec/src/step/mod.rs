//! The operators that run fused inside a pipeline.

pub mod aggregate;
pub mod expand;
pub mod expression;
pub mod single;
pub mod window;

use std::sync::Arc;

use fulmar_types::{Error, Result};
use futures::future::ready;
use futures::stream::{self, StreamExt, TryStreamExt};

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
