//! Answers pings and requests for figures.

use std::future::ready;
use std::sync::atomic::Ordering::Relaxed;

use fulmar_raft::Service;
use serde::{Deserialize, Serialize};

use super::Depot;
use crate::{CacheStatus, WorkDone};

/// What one node has done since it started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figures {
    /// One for each tier.
    pub caches: Vec<CacheStatus>,
    /// For tasks.
    pub scanned_rows: u64,
    pub work: WorkDone,
}

impl Depot {
    pub fn figures(&self) -> Figures {
        Figures {
            caches: self.files().cache.status(),
            scanned_rows: self.0.scanned_rows.load(Relaxed),
            work: self.output().so_far(),
        }
    }

    /// Answers on the cluster's own threads, so that a node whose other threads are all busy is not taken for lost.
    pub(super) fn listen(&self) {
        let Some(transport) = self.0.messenger.transport() else { return };
        let (runtime, depot) = (transport.runtime(), self.clone());
        let _entered = runtime.as_ref().map(|runtime| runtime.enter());
        self.answer(Service::Ping, |_, ()| ready(Ok(())));
        self.answer(Service::Figures, move |_, ()| ready(Ok(depot.figures())));
    }
}
