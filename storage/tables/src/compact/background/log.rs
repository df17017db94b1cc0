//! Expires history, and snapshots an idle log, so that start-up time and disk use follow the data.
//!
//! A busy log is snapshotted by its own rule. Here a snapshot is paid for either by the log that it deletes or by the
//! history that the last one holds and it does not, so an idle server soon writes nothing.

use std::sync::{Arc, Weak};

use fulmar_state::{Catalog, Duty, TableState};
use tokio::time::sleep;

use super::{Backoff, Steady};
use crate::compact::history::expire;
use crate::database::Shared;

/// A snapshot is not taken to spare a start less reading than this.
const MIN_GAIN_BYTES: u64 = 32 << 10;
/// About what each takes in a snapshot.
const FILE_BYTES: usize = 512;
const VERSION_BYTES: usize = 8;
const BATCH_BYTES: usize = 48;

/// A catalog, by identity.
struct Seen(Weak<Catalog>);

impl PartialEq for Seen {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

pub(super) async fn keep_short(shared: Arc<Shared>) {
    let options = &shared.options;
    let mut expiry = Backoff::new("expire old versions", options.tick);
    let mut snapshots = Backoff::new("take a snapshot of the catalog", options.tick);
    let mut steady = Steady { last: None };
    // The stored snapshot weighs no more than this.
    let mut heaviest = weigh(&shared.node.catalog());
    loop {
        sleep(options.tick).await;
        if expiry.allows(()) && shared.can_work_on(Duty::Housekeeping) {
            expiry.record((), expire(&shared).await);
        }
        let catalog = shared.node.catalog();
        let (seen, weight) = (Seen(Arc::downgrade(&catalog)), weigh(&catalog));
        drop(catalog);
        heaviest = heaviest.max(weight);
        let is_idle = steady.observe(seen, shared.clock.now()) >= options.idle_after;
        let size = shared.node.log_size();
        let is_long = size.backlog_bytes >= MIN_GAIN_BYTES.max(size.snapshot_bytes / 2);
        let is_stale = heaviest - weight >= MIN_GAIN_BYTES.max(weight);
        if is_idle && (is_long || is_stale) && snapshots.allows(()) {
            snapshots.record((), shared.node.snapshot().await.inspect(|()| heaviest = weight));
        }
    }
}

/// About the size of a snapshot, without a pass over its rows.
fn weigh(catalog: &Catalog) -> u64 {
    let states = catalog.states().chain(catalog.eras().map(|(_, era)| &*era.state));
    let files = |state: &TableState| state.files.len() + state.retired_files().chain(state.archives()).count();
    let stored: usize = states.map(|state| state.fresh.bytes() + FILE_BYTES * files(state)).sum();
    (stored + VERSION_BYTES * catalog.versions().size_hint().0 + BATCH_BYTES * catalog.batches().size_hint().0) as u64
}
