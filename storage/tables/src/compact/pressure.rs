//! Slows writers down when upkeep falls behind, by having them do its work.
//!
//! A writer that flushes or merges waits exactly as long as is needed, and does so at its own priority however busy
//! the machine is. If the table's worker is another node, the writer has it done there.

use std::sync::Arc;

use fulmar_state::{DataFile, Duty, Fresh, Table, TableId, TableState};
use fulmar_types::Result;

use super::errand::{Errand, Progress};
use super::flush::flush;
use super::job::{Goal, MergeJob};
use super::policy::{Extent, Policy};
use crate::Options;
use crate::database::Shared;

/// A table may have this many times the fresh rows that start a flush before its writers wait.
const BACKLOG: usize = 3;
/// When all tables together have this many times as much, all are flushed.
pub(super) const TOTAL_FLUSH: usize = 8;
/// At this many, the writers of every table wait.
const TOTAL_BACKLOG: usize = 16;
/// Writers count the deltas among this many of the newest files, which is where those pile up that upkeep is behind on.
const RECENT_FILES: usize = 1024;

pub(super) fn exceeds(fresh: &Fresh, options: &Options, times: usize) -> bool {
    fresh.len() >= options.flush_rows * times || fresh.bytes() >= options.flush_bytes * times
}

fn is_short(shared: &Shared, state: &TableState) -> bool {
    exceeds(&state.fresh, &shared.options, BACKLOG)
        || (shared.upkeep.fresh_bytes() >= shared.options.flush_bytes * TOTAL_BACKLOG && !state.fresh.is_empty())
}

/// Called before a commit adds rows. It fails only if memory is short and the flush that would free it fails.
pub(crate) async fn make_room(shared: &Arc<Shared>, table: TableId, brings_files: bool) -> Result<()> {
    let options = &shared.options;
    let (merge, flush) = {
        let catalog = shared.node.catalog();
        let Some(state) = catalog.state(table) else { return Ok(()) };
        let is_full = exceeds(&state.fresh, options, 1);
        if is_full && (shared.node.is_alone() || shared.has_duty(Duty::Table(table))) {
            shared.upkeep.flush_wanted.notify_one();
        }
        ((is_full || brings_files) && state.files.len() > options.max_deltas, is_short(shared, state))
    };
    if !merge && !flush {
        return Ok(());
    }
    let relieved = Box::pin(Errand::Relieve { merge, flush }.run(shared, table)).await;
    if flush {
        shared.upkeep.weigh_fresh_rows(&shared.node.catalog());
        return relieved;
    }
    relieved.unwrap_or_else(|error| tracing::error!("could not have files merged before a commit: {error}"));
    Ok(())
}

/// A writer's share of the work, on the table's worker.
pub(super) async fn relieve(shared: &Arc<Shared>, table: TableId, merge: bool, must_flush: bool) -> Result<Progress> {
    if merge {
        help_merge(shared, table).await;
    }
    if !must_flush {
        return Ok(Progress::Done);
    }
    shared.upkeep.weigh_fresh_rows(&shared.node.catalog());
    flush(shared, table, |state| is_short(shared, state)).await
}

/// Merges while the table has too many deltas and the policy finds some that are free.
async fn help_merge(shared: &Arc<Shared>, table: TableId) {
    let ledger = shared.upkeep.ledger(table);
    let _turn = ledger.helping.lock().await;
    loop {
        let Some((definition, files)) = shared.node.catalog().state(table).map(|s| (s.table.clone(), s.files.clone()))
        else {
            return;
        };
        let list = Arc::downgrade(&files);
        if ledger.plans.lock().excused.as_ref().is_some_and(|excused| excused.ptr_eq(&list)) {
            return;
        }
        let deltas = count_deltas(&definition, files.newest(RECENT_FILES), &shared.options);
        let is_behind = deltas > shared.options.max_deltas;
        if is_behind && let Err(error) = merge_once(shared, table).await {
            tracing::error!("could not merge files of table \"{}\": {error}", definition.name);
        }
        // If that changed nothing, it is not tried again until something else has.
        ledger.plans.lock().excused = Some(list);
    }
}

/// How many of these a query pays for separately.
pub fn count_deltas<'a>(table: &Table, files: impl Iterator<Item = &'a Arc<DataFile>>, options: &Options) -> usize {
    let extents: Vec<_> = files.map(|file| Extent::of(table, file, 0)).collect();
    Policy { files: &extents, options }.deltas()
}

async fn merge_once(shared: &Arc<Shared>, table: TableId) -> Result<()> {
    for goal in [Goal::Small, Goal::Overlapping] {
        if let Some(job) = MergeJob::choose(shared, table, goal).await? {
            return job.run().await;
        }
    }
    Ok(())
}
