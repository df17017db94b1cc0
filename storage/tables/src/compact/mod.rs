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

mod background;
mod barrier;
mod chore;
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
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fulmar_state::{Catalog, TableId};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use self::background::start;
pub(crate) use self::barrier::Barrier;
pub use self::chore::{Chore, Planned};
use self::ledger::Ledger;
pub(crate) use self::merge::Merger;
pub(crate) use self::pressure::make_room;
use crate::View;

#[derive(Default)]
pub(crate) struct Upkeep {
    ledgers: Mutex<BTreeMap<TableId, Arc<Ledger>>>,
    flush_wanted: Notify,
    /// Of all tables, as of the last tick or flush.
    fresh_bytes: AtomicUsize,
    /// One VACUUM at a time, which bounds their memory.
    vacuuming: tokio::sync::Mutex<()>,
}

impl Upkeep {
    /// None if a flush or merge has combined facts of `version` or before with later ones, or is doing so.
    pub fn barrier(&self, table: TableId, version: u64) -> Option<Barrier> {
        let ledger = self.ledger(table);
        let barriers = &mut ledger.plans.lock().barriers;
        barriers.can_stand_at(version).then(|| Barrier::raise(&ledger, barriers, version))
    }

    /// A view of the latest version with a barrier at it, which no flush or merge can have passed.
    pub fn barrier_at_latest(&self, table: TableId, latest: impl FnOnce() -> View) -> (View, Barrier) {
        let ledger = self.ledger(table);
        let barriers = &mut ledger.plans.lock().barriers;
        let view = latest();
        let barrier = Barrier::raise(&ledger, barriers, view.catalog().version());
        (view, barrier)
    }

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
