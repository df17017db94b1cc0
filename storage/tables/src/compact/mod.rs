//! Upkeep that changes no answer: flushing fresh rows, and merging files.
//!
//! Each writes new files first and then proposes the swap. Apply refuses a swap whose inputs a TRUNCATE or DROP has
//! removed meanwhile, and the collector takes the unused files.

mod flush;
mod merge;
mod policy;

use std::sync::Arc;

use fulmar_state::{Entry, Outcome, Refusal, TableId};
use fulmar_types::{Error, Result};
use tokio::sync::{Mutex, Notify};

pub(crate) use self::flush::{keep_flushing, make_room};
use crate::database::Shared;
use crate::files::StoredFile;

/// After a failure, which will probably recur, background work waits this many ticks.
const RETRY_TICKS: u32 = 20;

/// Keeps upkeep from doing the same work twice at once.
#[derive(Default)]
pub(crate) struct Upkeep {
    flushing: Mutex<()>,
    merging: Mutex<()>,
    flush_wanted: Notify,
}

/// Leaves the rows that the table has now in files that are sorted, disjoint and, but for a few, full.
pub(crate) async fn vacuum(shared: &Arc<Shared>, table: TableId) -> Result<()> {
    // Files of later rows alone are left out, or a steady writer would keep this going for ever.
    let version = shared.node.catalog().version();
    flush::flush(shared, table, |_| true).await?;
    let _merging = shared.upkeep.merging.lock().await;
    let plan = |files: &[StoredFile]| {
        policy::for_vacuum(files.iter().filter(|file| *file.meta.versions.start() <= version), &shared.options)
    };
    while merge_once(shared, table, &plan).await? {
        shared.collect().await?;
    }
    Ok(())
}

/// Merges small files and deletes unreachable ones, for as long as the database is open.
pub(crate) async fn keep_merging(shared: Arc<Shared>) {
    let collect = async {
        loop {
            tokio::time::sleep(shared.options.tick).await;
            if let Err(error) = shared.collect().await {
                tracing::warn!("could not delete an unused file: {error}");
            }
        }
    };
    let merge = async {
        let plan = |files: &[StoredFile]| policy::for_background(files, &shared.options);
        let mut settled_at = None;
        loop {
            tokio::time::sleep(shared.options.tick).await;
            let epoch = Some(shared.node.catalog().files_epoch());
            if std::mem::replace(&mut settled_at, epoch) == epoch {
                continue;
            }
            let tables: Vec<_> = shared.node.catalog().tables().map(|table| table.id).collect();
            for table in tables {
                let merging = shared.upkeep.merging.lock().await;
                let merged = merge_once(&shared, table, &plan).await;
                drop(merging);
                if let Err(error) = merged {
                    tracing::warn!("could not merge files: {error}");
                    settled_at = None;
                    tokio::time::sleep(shared.options.tick * RETRY_TICKS).await;
                }
            }
        }
    };
    tokio::join!(collect, merge);
}

/// Does the merge that `plan` chooses among the table's files. False if it chooses none.
async fn merge_once(
    shared: &Arc<Shared>,
    table: TableId,
    plan: &(dyn Fn(&[StoredFile]) -> Option<policy::Runs> + Sync),
) -> Result<bool> {
    let Some(runs) = shared.view().committed(table).and_then(|part| plan(&part.layout.files)) else { return Ok(false) };
    let replaced = runs.iter().flatten().map(|file| file.meta.id).collect();
    let files = merge::merge(shared, runs).await?;
    swap(shared, Entry::Merge { table, replaced, files: crate::files::descriptions(&files) }, &files).await
}

/// False if what the entry replaces is no longer there.
async fn swap(shared: &Shared, entry: Entry, files: &[StoredFile]) -> Result<bool> {
    match shared.files.propose(&shared.node, entry, files).await? {
        Outcome::Applied(_) => Ok(true),
        Outcome::Refused(Refusal::Superseded | Refusal::TableGone(_)) => Ok(false),
        other => Err(Error::internal(format!("a flush or merge was answered with {other:?}"))),
    }
}
