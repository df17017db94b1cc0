//! Joins. The build side is read into a [`table`], which each partition of the other side then streams past.
//!
//! No partition waits for another, since not all need be running: any may drive the [`build`] on, and the last to
//! end yields what only the whole probe could tell. None reads its input before the build has ended, so the scans
//! below never wait for their join filters.

mod build;
mod columns;
mod filters;
mod index;
mod keys;
mod probe;
mod spilled;
mod table;

use std::sync::Arc;

use build::Built;
pub use filters::key_test;
use fulmar_types::{Error, Result, Type};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
pub use keys::Key;
use parking_lot::Mutex;

use super::expression::Conjunction;
use crate::pipeline::{Chunks, Step};
use crate::run::{Counters, Run};
use crate::scan::JoinFilter;

/// The result has the probe side's output, then the build side's, and last any mark.
pub struct Spec {
    pub probe: Side,
    pub build: Side,
    /// Whether each match is a row of the result.
    pub yields_pairs: bool,
    /// Over the probe side's tested columns and then the build side's.
    pub residual: Option<Conjunction>,
    /// Whether integers and dictionary codes may stand in for hashing.
    pub dense: bool,
    pub run: Arc<Run>,
    pub counters: Arc<Counters>,
}

pub struct Side {
    /// Of its columns, to which the positions here refer.
    pub types: Vec<Type>,
    pub keys: Vec<Key>,
    pub output: Vec<usize>,
    pub tested: Vec<usize>,
    pub alone: Alone,
    /// Whether a second match for one of its rows is an error.
    pub matches_once: bool,
}

/// Which rows of a side the join yields without a partner.
#[derive(Clone, Copy, PartialEq)]
pub enum Alone {
    None,
    Unmatched,
    Matched,
    /// All, each with a mark that says whether it has a match.
    Marked,
}

/// For the probe side, which has `partitions`. `filters` has an entry for each key.
pub fn step(spec: Spec, build: Vec<Chunks>, filters: Vec<Option<Arc<JoinFilter>>>, partitions: usize) -> Step {
    let (spec, may_spill) = (Arc::new(spec), true);
    let join = Join::new(spec.clone(), build::build(spec, build, filters, may_spill).boxed(), partitions);
    Arc::new(move |input| join.clone().probe(input))
}

struct Join {
    spec: Arc<Spec>,
    /// Taken by the last partition to end, which frees the table.
    running: Mutex<Option<Running>>,
}

struct Running {
    built: Shared<BoxFuture<'static, Result<Built>>>,
    partitions: usize,
}

impl Join {
    fn new(spec: Arc<Spec>, built: BoxFuture<'static, Result<Built>>, partitions: usize) -> Arc<Self> {
        Arc::new(Self { spec, running: Mutex::new(Some(Running { built: built.shared(), partitions })) })
    }

    fn probe(self: Arc<Self>, input: Chunks) -> Chunks {
        let started = async move {
            let built = self.running.lock().as_ref().map(|running| running.built.clone());
            let built = built.ok_or_else(|| Error::internal("a join was run twice"))?.await?;
            let matches = match &built {
                Built::Table(table) => probe::matches(self.spec.clone(), table.clone(), input),
                Built::Spilled(spilled) => {
                    spilled.probe.write_all(&self.spec.probe, input).await?;
                    stream::empty().boxed()
                }
            };
            Ok::<_, Error>(matches.chain(stream::once(async move { self.end(built) }).flatten()))
        };
        stream::once(started).try_flatten().boxed()
    }

    fn end(&self, built: Built) -> Chunks {
        let is_last = |running: &mut Running| {
            running.partitions -= 1;
            running.partitions == 0
        };
        match (self.running.lock().take_if(is_last), built) {
            (None, _) => stream::empty().boxed(),
            (Some(_), Built::Table(table)) => probe::build_rows_alone(self.spec.clone(), table),
            (Some(_), Built::Spilled(spilled)) => spilled.join_in_turn(self.spec.clone()),
        }
    }
}
