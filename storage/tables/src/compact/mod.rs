//! Upkeep that changes no answer: flushing fresh rows, and merging files.
//!
//! Each writes new files first and then proposes the swap. Apply refuses a swap whose inputs a TRUNCATE or DROP has
//! removed meanwhile, and the collector takes the unused files.

mod backoff;
mod flush;
mod merge;
mod policy;

use std::sync::Arc;

use fulmar_state::{Entry, Outcome, Refusal, TableId};
use fulmar_types::{Error, Result};
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinSet;
use tokio::time::sleep;

use self::backoff::Backoff;
pub(crate) use self::flush::make_room;
use self::policy::Runs;
use crate::Options;
use crate::database::Shared;
use crate::files::{StoredFile, descriptions, rows_in};

/// Keeps upkeep from doing the same work twice at once. Safety does not rest on it.
#[derive(Default)]
pub(crate) struct Upkeep {
    flushing: Mutex<()>,
    flush_wanted: Notify,
    /// One VACUUM at a time, which bounds their memory.
    vacuuming: Mutex<()>,
    /// Its table, whose merges the background leaves to it.
    vacuumed: parking_lot::Mutex<Option<TableId>>,
}

struct Vacuuming<'a>(&'a Upkeep);

impl Drop for Vacuuming<'_> {
    fn drop(&mut self) {
        self.0.vacuumed.lock().take();
    }
}

/// Starts the background work. Small files have a task of their own, so they do not pile up behind a long merge.
pub(crate) fn start(shared: &Arc<Shared>) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    tasks.spawn(flush::keep_flushing(shared.clone()));
    tasks.spawn(keep_merging(shared.clone(), policy::small_files));
    tasks.spawn(keep_merging(shared.clone(), policy::overlapping_files));
    tasks.spawn(keep_collecting(shared.clone()));
    tasks
}

/// Leaves the rows that the table has now in files that are verified, sorted, disjoint and, but for a few, full.
pub(crate) async fn vacuum(shared: &Arc<Shared>, table: TableId) -> Result<()> {
    let _turn = shared.upkeep.vacuuming.lock().await;
    *shared.upkeep.vacuumed.lock() = Some(table);
    let _vacuuming = Vacuuming(&shared.upkeep);

    // Files of later rows alone are left out, or a steady writer would keep this going for ever.
    let version = shared.node.catalog().version();
    flush::flush(shared, table, |_| true).await?;
    for file in choose(shared, table, |files| Some(files.to_vec())).unwrap_or_default() {
        file.open.verify().await?;
    }
    let plan = |files: &[StoredFile]| {
        policy::for_vacuum(files.iter().filter(|file| *file.meta.versions.start() <= version), &shared.options)
    };
    while let Some(runs) = choose(shared, table, plan) {
        replace(shared, table, runs, &|| true).await?;
        shared.collect().await?;
    }
    Ok(())
}

async fn keep_merging(shared: Arc<Shared>, plan: fn(&[StoredFile], &Options) -> Option<Runs>) {
    let mut backoff = Backoff::new("merge files", shared.options.tick);
    let mut settled_at = None;
    loop {
        sleep(shared.options.tick).await;
        let epoch = shared.node.catalog().files_epoch();
        if settled_at.replace(epoch) == Some(epoch) {
            continue;
        }
        let tables: Vec<_> = shared.node.catalog().tables().map(|table| table.id).collect();
        for table in tables {
            let Some(runs) = choose(&shared, table, |files| plan(files, &shared.options)) else { continue };
            settled_at = None;
            let is_wanted = || *shared.upkeep.vacuumed.lock() != Some(table);
            if backoff.allows(table) && is_wanted() {
                backoff.record(table, replace(&shared, table, runs, &is_wanted).await);
            }
        }
    }
}

async fn keep_collecting(shared: Arc<Shared>) {
    let mut backoff = Backoff::new("delete unused files", shared.options.tick);
    loop {
        sleep(shared.options.tick).await;
        if backoff.allows(()) {
            backoff.record((), shared.collect().await);
        }
    }
}

/// What `plan` picks among the table's latest files. No others stay pinned.
fn choose<T>(shared: &Shared, table: TableId, plan: impl FnOnce(&[StoredFile]) -> Option<T>) -> Option<T> {
    plan(&shared.view().committed(table)?.layout.files)
}

/// Replaces the runs by their merge. Gives up once that is no longer wanted, or the table no longer has them.
async fn replace(
    shared: &Arc<Shared>,
    table: TableId,
    runs: Runs,
    is_wanted: &(dyn Fn() -> bool + Sync),
) -> Result<()> {
    shared.files.store.require_space(runs.iter().flatten().map(|file| file.meta.bytes).sum())?;
    let input_rows = rows_in(runs.iter().flatten());
    let replaced: Vec<_> = runs.iter().flatten().map(|file| file.meta.id).collect();
    let has_input = || {
        let catalog = shared.node.catalog();
        catalog.state(table).is_some_and(|state| state.files.iter().any(|file| Some(&file.id) == replaced.first()))
    };
    let Some(files) = merge::merge(shared, runs, &|| is_wanted() && has_input()).await? else { return Ok(()) };
    // Apply would refuse this as superseded, and the same merge would be chosen for ever.
    if rows_in(&files) != input_rows {
        return Err(Error::internal(format!("a merge of {input_rows} rows gave {}", rows_in(&files))));
    }
    swap(shared, Entry::Merge { table, replaced, files: descriptions(&files) }, &files).await
}

/// Does nothing if what the entry replaces is no longer there.
async fn swap(shared: &Arc<Shared>, entry: Entry, files: &[StoredFile]) -> Result<()> {
    match shared.propose(entry, files).await? {
        Outcome::Applied(_) | Outcome::Refused(Refusal::Superseded | Refusal::TableGone(_)) => Ok(()),
        other => Err(Error::internal(format!("a flush or merge was answered with {other:?}"))),
    }
}
