//! Loads the columns of the files that a reader is about to reach, so that it waits for one round trip and not for each.
//!
//! Columns are handed to the reader, and not left in the cache for it to find: a cache that resists scans would drop
//! them first, or else take the reader's use for a second one. The window starts narrow and widens as files are taken,
//! so a `LIMIT` wastes little.

use std::collections::BTreeMap;
use std::sync::Arc;

use fulmar_raft::cores;
use fulmar_state::FileId;
use fulmar_types::{Error, Result};
use futures::future::{BoxFuture, FutureExt, Shared};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::scan::{HeldColumns, TabletScan};

const FIRST_FILES: usize = 16;
/// How much each file that is taken widens the window.
const GROWTH: usize = 3;
const MOST_FILES: usize = 48;
/// The stored size of the columns that no reader has asked for yet.
pub(crate) const AHEAD_BYTES: u32 = 64 << 20;

/// Dropping it abandons the loads under way.
pub struct Prefetch {
    /// In the order that they will be read.
    files: Vec<TabletScan>,
    places: BTreeMap<FileId, usize>,
    budget: Arc<Semaphore>,
    window: Mutex<Window>,
}

#[derive(Default)]
struct Window {
    /// The files before this have been looked at.
    end: usize,
    /// By place, for those that were cold.
    loads: BTreeMap<usize, Arc<Load>>,
}

struct Load {
    columns: Shared<BoxFuture<'static, Result<HeldColumns>>>,
    /// Cancelled once a reader waits for it. It then needs none of the budget.
    ahead: CancellationToken,
    _task: AbortOnDropHandle<()>,
}

impl Prefetch {
    /// None if reading the tablets costs no round trips.
    pub fn over<'a>(tablets: impl IntoIterator<Item = &'a TabletScan>) -> Option<Self> {
        Self::within(AHEAD_BYTES, tablets)
    }

    pub(crate) fn within<'a>(bytes: u32, tablets: impl IntoIterator<Item = &'a TabletScan>) -> Option<Self> {
        let (mut files, mut places) = (Vec::new(), BTreeMap::new());
        for tablet in tablets.into_iter().take_while(|tablet| tablet.file.open.is_remote()) {
            places.entry(tablet.file.meta.id).or_insert_with(|| {
                files.push(tablet.clone());
                files.len() - 1
            });
        }
        let budget = || Arc::new(Semaphore::new(bytes as usize));
        (!files.is_empty()).then(|| Self { files, places, budget: budget(), window: Mutex::default() })
    }

    /// The tablet, holding what was loaded for its file. Begins to load these columns of the files that follow.
    pub async fn take(&self, tablet: &TabletScan, positions: &[usize]) -> Result<TabletScan> {
        let load = self.places.get(&tablet.file.meta.id).and_then(|&place| self.advance(place, positions));
        let Some(load) = load else { return Ok(tablet.clone()) };
        load.ahead.cancel();
        Ok(tablet.holding(load.columns.clone().await?))
    }

    fn advance(&self, place: usize, positions: &[usize]) -> Option<Arc<Load>> {
        let mut window = self.window.lock();
        let end = self.files.len().min(place + MOST_FILES.min(FIRST_FILES + GROWTH * place));
        for next in window.end.max(place.saturating_sub(cores()))..end {
            let cold = self.files[next].cold_among(positions);
            if !cold.is_empty() {
                window.loads.insert(next, Arc::new(self.start(self.files[next].clone(), cold)));
            }
        }
        window.end = window.end.max(end);
        // The last few stay for the readers that share their files.
        window.loads = window.loads.split_off(&place.saturating_sub(cores()));
        window.loads.get(&place).cloned()
    }

    fn start(&self, file: TabletScan, positions: Vec<usize>) -> Load {
        let (sender, receiver) = oneshot::channel();
        let (budget, ahead) = (self.budget.clone(), CancellationToken::new());
        let wanted = ahead.clone();
        let task = tokio::spawn(async move {
            let mut share = None;
            let load = async {
                let bytes = u32::try_from(file.stored_bytes(&positions).await?).unwrap_or(u32::MAX);
                share = wanted.run_until_cancelled(budget.acquire_many(bytes)).await;
                Ok(positions.iter().copied().zip(file.load(&positions).await?).collect())
            };
            drop(sender.send(load.await));
            wanted.cancelled().await;
            drop(share);
        });
        let columns = receiver.map(|loaded| loaded.unwrap_or_else(|gone| Err(Error::internal(gone))));
        Load { columns: columns.boxed().shared(), ahead, _task: AbortOnDropHandle::new(task) }
    }
}
