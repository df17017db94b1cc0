//! Upkeep that changes no answer. `docs/compaction.md` describes it.
//!
//! Each chore writes new files first and then proposes the swap. Apply refuses a swap whose inputs have changed
//! meanwhile, and the collector takes the unused files.
//!
//! | module | job |
//! | --- | --- |
//! | `policy` | what to merge, as a pure function |
//! | `flush`, `merge`, `history` | the work: writing and checking files |
//! | `job`, `chore` | from a choice to an entry, and its proposal |
//! | `background`, `pressure`, `vacuum` | who does the work and when: tasks, writers, or a VACUUM |
//! | `ledger`, `barrier` | what is under way on a table, and what must be kept apart |
//! | `errand`, `announce` | asking a table's worker on another node for work, and for barriers |

mod announce;
mod background;
mod barrier;
mod chore;
mod errand;
mod flush;
mod history;
mod job;
mod ledger;
mod merge;
mod policy;
mod pressure;
mod vacuum;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use fulmar_state::{Catalog, LeaseId, TableId};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::announce::Announcer;
pub(crate) use self::background::{SpareThreads, start};
pub(crate) use self::barrier::Barrier;
pub use self::chore::{Chore, Planned};
use self::ledger::Ledger;
pub(crate) use self::merge::{Merger, PieceOrder};
pub use self::pressure::count_deltas;
pub(crate) use self::pressure::make_room;
use crate::database::Shared;

#[derive(Default)]
pub(crate) struct Upkeep {
    ledgers: Mutex<BTreeMap<TableId, Arc<Ledger>>>,
    flush_wanted: Notify,
    /// Of all tables, as of the last tick or flush.
    fresh_bytes: AtomicUsize,
    /// One VACUUM at a time, which bounds their memory.
    vacuuming: tokio::sync::Mutex<()>,
    announcer: Arc<Announcer>,
    next_stamp: AtomicU64,
}

/// Tells a node's messages apart and orders them, across its restarts too.
type Stamp = (LeaseId, u64);

impl Shared {
    fn stamp(&self) -> Stamp {
        (self.files.lease(), self.upkeep.next_stamp.fetch_add(1, Relaxed))
    }
}

impl Upkeep {
    fn ledger(&self, table: TableId) -> Arc<Ledger> {
        self.ledgers.lock().entry(table).or_default().clone()
    }

    fn forget_dropped(&self, catalog: &Catalog) {
        self.ledgers.lock().retain(|&table, ledger| catalog.state(table).is_some() || Arc::strong_count(ledger) > 1);
    }

    fn fresh_bytes(&self) -> usize {
        self.fresh_bytes.load(Relaxed)
    }

    fn weigh_fresh_rows(&self, catalog: &Catalog) {
        self.fresh_bytes.store(catalog.states().map(|state| state.fresh.bytes()).sum(), Relaxed);
    }
}
