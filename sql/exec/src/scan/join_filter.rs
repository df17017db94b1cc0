//! Passes the keys of a join's build side to the scans under its probe side, which wait for them.

use std::sync::Arc;

use arrow_array::Array;
use fulmar_types::{IntSet, Result, Test};
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use crate::chunk::Chunk;
use crate::pipeline::Step;
use crate::step::aggregate::widen;
use crate::step::{self, Collector};

/// A set of more keys than this rarely repays building it.
const MAX_KEYS: usize = 1 << 22;

pub struct JoinFilter {
    nulls_equal: bool,
    /// The keys so far, unless they cannot make a filter, and how many partitions have ended.
    building: Mutex<(Option<Vec<i64>>, usize)>,
    test: SetOnce<Option<Test>>,
}

impl JoinFilter {
    pub fn new(nulls_equal: bool) -> Self {
        Self { nulls_equal, building: Mutex::new((Some(Vec::new()), 0)), test: SetOnce::new() }
    }

    /// A step for the build side, whose key is the column at `position`.
    pub fn collect(self: Arc<Self>, position: usize, partitions: usize) -> Step {
        step::collect(move || Ok(Box::new(KeyCollector { filter: self.clone(), position, partitions })))
    }

    /// A test that every row with a match passes.
    pub async fn test(&self) -> Option<&Test> {
        self.test.wait().await.as_ref()
    }
}

struct KeyCollector {
    filter: Arc<JoinFilter>,
    position: usize,
    partitions: usize,
}

impl Collector for KeyCollector {
    fn push(&mut self, chunk: Chunk) -> Result<Option<Chunk>> {
        let column = &chunk.columns[self.position];
        let values = widen(column).filter(|_| !self.filter.nulls_equal || column.null_count() == 0);
        match (&mut self.filter.building.lock().0, values) {
            (Some(keys), Some(values)) if keys.len() < MAX_KEYS => match column.nulls() {
                Some(nulls) => keys.extend(nulls.valid_indices().map(|row| values[row])),
                None => keys.extend_from_slice(&values),
            },
            (keys, _) => *keys = None,
        }
        Ok(Some(chunk))
    }

    fn finish(&mut self) -> Result<Option<Chunk>> {
        let (keys, ended) = &mut *self.filter.building.lock();
        *ended += 1;
        if *ended == self.partitions {
            self.filter.test.set(keys.take().map(|keys| Test::Ints(Arc::new(IntSet::new(&keys))))).ok();
        }
        Ok(None)
    }
}
