//! Aggregation, on all threads and within the memory limit.
//!
//! | module | job |
//! | --- | --- |
//! | `partition`, `buckets` | one thread's share of the work; partial groups by hash, in memory or on disk |
//! | `table` | groups and their accumulators |
//! | `groups`, `codes` | from keys to group ids; the runs and codes that spare hashing |
//! | `dense`, `strings`, `packed`, `slots` | the three kinds of table, and the hash index of the last two |
//! | `sorted` | groups that the sort order lets go at once |

mod buckets;
mod codes;
mod dense;
mod groups;
mod packed;
mod partition;
mod slots;
mod sorted;
mod strings;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow_schema::DataType;
use fulmar_functions::{Accumulator, Aggregate};
use fulmar_types::{Error, Result, Type};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use partition::{Partition, Shared};
pub use sorted::SortedKey;

use crate::chunk::Chunk;
use crate::pipeline::Step;
use crate::run::{Counters, Run};

/// The input's first columns are the keys, in a form whose Arrow equality is SQL's. So are the output's.
pub struct Spec {
    pub keys: Vec<DataType>,
    pub calls: Vec<Call>,
    /// Whether the output has each call's state in place of its result.
    pub yields_states: bool,
    pub uses_codes: bool,
    pub sorted: Option<SortedKey>,
}

#[derive(Clone)]
pub struct Call {
    pub function: Aggregate,
    pub arg_types: Vec<Type>,
    pub distinct: bool,
    pub order: Vec<(Type, bool, bool)>,
    pub inputs: Inputs,
}

/// By position in the input.
#[derive(Clone)]
pub enum Inputs {
    /// The arguments and then the order keys.
    Rows { columns: Vec<usize>, filter: Option<usize> },
    /// What another aggregation has yielded for the same call.
    States(Vec<usize>),
}

impl Call {
    pub fn accumulator(&self) -> Result<Box<dyn Accumulator>> {
        self.function.accumulator(&self.arg_types, self.distinct, &self.order)
    }
}

/// `known` is the keys and states of rows that are not in the input. All `partitions` must be read side by side.
pub fn step(spec: Spec, known: Vec<Chunk>, partitions: usize, run: &Arc<Run>, counters: &Arc<Counters>) -> Step {
    let shared = Arc::new(Shared {
        spec: Arc::new(spec),
        run: run.clone(),
        counters: counters.clone(),
        buckets: Default::default(),
        reading: Mutex::new((partitions, known)),
        all_read: Default::default(),
    });
    Arc::new(move |input| {
        let outputs = stream::try_unfold(Partition::new(shared.clone(), input), |partition| async move {
            let mut partition = partition?;
            Ok::<_, Error>(partition.next().await?.map(|output| (output, Ok(partition))))
        });
        outputs.map_ok(|output| stream::iter(output.split().map(Ok))).try_flatten().boxed()
    })
}
