//! Decides when tables are merged.
//!
//! Small files are merged at the writers' priority: that is cheap, and it is what keeps queries fast during ingestion.
//! All other merges run on threads that give way to queries.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use fulmar_state::{Duty, TableId, TableState};
use fulmar_types::Result;
use tokio::time::sleep;

use super::threads::SpareThreads;
use super::{Backoff, Steady};
use crate::compact::job::{Goal, MergeJob};
use crate::database::Shared;

/// Each row that is written earns its table the rewriting of this many when it is idle.
const TIDY_ROWS_PER_ROW: u64 = 16;
/// After it has been tidied, a table keeps at most this many files' worth of what it has earned.
const KEPT_CREDIT_FILES: u64 = 2;
/// Looking for a merge of full files walks them all, so after finding none a table rests a tick for each so many.
const FILES_A_TICK: usize = 4096;

/// A list of files, by identity.
type FileList = Weak<fulmar_state::FileList>;

pub(super) async fn keep_small_files_few(shared: Arc<Shared>) {
    let mut backoff = Backoff::new("merge small files", shared.options.tick);
    let mut settled: BTreeMap<TableId, FileList> = BTreeMap::new();
    loop {
        sleep(shared.options.tick).await;
        let catalog = shared.node.catalog();
        settled.retain(|&table, files| catalog.state(table).is_some_and(|state| files.ptr_eq(&list_of(state))));
        let changed = catalog.states().filter(|state| !settled.contains_key(&state.table.id));
        let changed: Vec<_> = changed.map(|state| (state.table.id, list_of(state))).collect();
        drop(catalog);

        for (table, files) in changed.into_iter().filter(|&(table, _)| !is_vacuumed(&shared, table)) {
            if !backoff.allows(table) || !shared.can_work_on(Duty::Table(table)) {
                continue;
            }
            let was_hindered = is_hindered(&shared, table);
            match MergeJob::choose(&shared, table, Goal::Small).await {
                Ok(Some(job)) => backoff.record(table, job.yielding_to_vacuum().run().await),
                Ok(None) if was_hindered || is_hindered(&shared, table) => {}
                Ok(None) => drop(settled.insert(table, files)),
                Err(error) => backoff.record(table, Err(error)),
            }
        }
    }
}

#[derive(Default)]
struct Watch {
    changed_at: Steady<u64>,
    /// The files, the version and the idleness at which there was last nothing to do.
    settled: Option<(FileList, u64, bool)>,
    /// Rows with lower ids have earned their credit.
    counted_rows: u64,
    /// How many rows tidying may rewrite.
    credit_rows: u64,
    was_tidied: bool,
    resting_ticks: usize,
}

/// Merges overlapping runs, reclaims dead rows and tidies idle tables, a merge for each table in turn.
pub(super) async fn keep_runs_few(shared: Arc<Shared>) {
    let options = &shared.options;
    let mut backoff = Backoff::new("merge files", options.tick);
    let threads = SpareThreads::default();
    let earlier =
        |state: &TableState| (state.table.id, Watch { counted_rows: state.next_row_id(), ..Watch::default() });
    let mut watches: BTreeMap<TableId, Watch> = shared.node.catalog().states().map(earlier).collect();
    let kept_rows = KEPT_CREDIT_FILES * options.file_rows as u64;
    let mut is_busy = false;
    loop {
        if !std::mem::take(&mut is_busy) {
            sleep(options.tick).await;
        }
        let (catalog, now) = (shared.node.catalog(), shared.clock.now());
        watches.retain(|&table, _| catalog.state(table).is_some());
        let mut unsettled = Vec::new();
        for state in catalog.states() {
            let watch = watches.entry(state.table.id).or_default();
            let is_idle = watch.changed_at.observe(state.changed_at, now) >= options.idle_after;
            watch.earn(state.next_row_id());
            let (files, version) = (list_of(state), state.changed_at);
            let is_same =
                |last: &(FileList, u64, bool)| last.0.ptr_eq(&files) && (last.1, last.2) == (version, is_idle);
            if watch.resting_ticks > 0 {
                watch.resting_ticks -= 1;
            } else if !watch.settled.as_ref().is_some_and(is_same) {
                watch.resting_ticks = state.files.len() / FILES_A_TICK;
                unsettled.push((state.table.id, (files, version, is_idle)));
            }
        }
        drop(catalog);

        for (table, seen) in unsettled {
            let watch = watches.entry(table).or_default();
            if !shared.can_work_on(Duty::Table(table)) {
                // The table's worker is spending what these rows have earned.
                watch.credit_rows = watch.credit_rows.min(kept_rows);
                continue;
            }
            if !backoff.allows(table) || is_vacuumed(&shared, table) {
                continue;
            }
            let was_hindered = is_hindered(&shared, table);
            let merged = merge_once(&shared, table, seen.2, watch, &threads).await;
            match merged {
                Ok(true) => (is_busy, watch.resting_ticks) = (true, 0),
                Ok(false) if !was_hindered && !is_hindered(&shared, table) => watch.settle(seen, kept_rows),
                _ => {}
            }
            backoff.record(table, merged.map(drop));
        }
    }
}

impl Watch {
    fn earn(&mut self, next_row_id: u64) {
        let written = next_row_id.saturating_sub(std::mem::replace(&mut self.counted_rows, next_row_id));
        self.credit_rows = self.credit_rows.saturating_add(written * TIDY_ROWS_PER_ROW);
    }

    fn settle(&mut self, seen: (FileList, u64, bool), kept_rows: u64) {
        self.settled = Some(seen);
        // Or a large load would pay for rewriting the table again after each of the next small writes.
        if std::mem::take(&mut self.was_tidied) {
            self.credit_rows = self.credit_rows.min(kept_rows);
        }
    }
}

/// Whether there was anything to do.
async fn merge_once(
    shared: &Arc<Shared>,
    table: TableId,
    is_idle: bool,
    watch: &mut Watch,
    threads: &SpareThreads,
) -> Result<bool> {
    let tidy = is_idle.then_some(Goal::Tidy { budget_rows: watch.credit_rows });
    for goal in tidy.into_iter().chain([Goal::Reclaim, Goal::Overlapping]) {
        let Some(job) = MergeJob::choose(shared, table, goal).await? else { continue };
        if matches!(goal, Goal::Tidy { .. }) {
            (watch.credit_rows, watch.was_tidied) = (watch.credit_rows.saturating_sub(job.input_rows()), true);
        }
        // The proposal is made from here, since queries wait for the layouts that it builds.
        if let Some(planned) = threads.run(job.yielding_to_vacuum().write()).await? {
            planned.commit().await?;
        }
        return Ok(true);
    }
    Ok(false)
}

fn list_of(state: &TableState) -> FileList {
    Arc::downgrade(&state.files)
}

fn is_vacuumed(shared: &Shared, table: TableId) -> bool {
    shared.upkeep.ledger(table).plans.lock().is_vacuumed
}

fn is_hindered(shared: &Shared, table: TableId) -> bool {
    shared.upkeep.ledger(table).plans.lock().is_hindered()
}
