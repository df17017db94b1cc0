//! The ids under which clients commit, so that a batch which is sent twice counts once.

use std::sync::Arc;
use std::time::Duration;

use imbl::{OrdMap, Vector};
use serde::{Deserialize, Serialize};

/// An id is forgotten after this long, or once there are [`MAX_BATCHES`] newer ones.
pub const BATCH_RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
pub const MAX_BATCHES: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BatchId {
    pub role: Arc<str>,
    pub id: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub id: BatchId,
    pub version: u64,
    pub time: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vector<Arc<Batch>>", into = "Vector<Arc<Batch>>")]
pub(crate) struct Batches {
    oldest_first: Vector<Arc<Batch>>,
    by_id: OrdMap<BatchId, Arc<Batch>>,
}

impl From<Vector<Arc<Batch>>> for Batches {
    fn from(oldest_first: Vector<Arc<Batch>>) -> Self {
        Self { by_id: oldest_first.iter().map(|batch| (batch.id.clone(), batch.clone())).collect(), oldest_first }
    }
}

impl From<Batches> for Vector<Arc<Batch>> {
    fn from(batches: Batches) -> Self {
        batches.oldest_first
    }
}

impl Batches {
    pub fn get(&self, id: &BatchId) -> Option<&Batch> {
        self.by_id.get(id).map(Arc::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Batch> {
        self.oldest_first.iter().map(Arc::as_ref)
    }

    pub fn add(&mut self, batch: Batch) {
        let batch = Arc::new(batch);
        self.by_id.insert(batch.id.clone(), batch.clone());
        self.oldest_first.push_back(batch);
        if self.oldest_first.len() > MAX_BATCHES {
            self.forget_oldest();
        }
    }

    /// Whether there were any.
    pub fn forget_before(&mut self, time: i64) -> bool {
        let before = self.oldest_first.len();
        while self.oldest_first.front().is_some_and(|batch| batch.time < time) {
            self.forget_oldest();
        }
        self.oldest_first.len() < before
    }

    fn forget_oldest(&mut self) {
        if let Some(batch) = self.oldest_first.pop_front() {
            self.by_id.remove(&batch.id);
        }
    }
}
