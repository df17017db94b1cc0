//! VACUUM: all of a table's upkeep, at once and to the end.

use std::collections::btree_map::Entry;
use std::sync::Arc;

use fulmar_state::{DataFile, Duty, RowSet, TableId};
use fulmar_types::Result;

use super::errand::{Errand, Progress};
use super::flush::flush;
use super::job::{DeadCounts, MergeJob};
use super::ledger::Ledger;
use super::merge::dead_ids;
use super::policy::Policy;
use super::{announce, history};
use crate::Database;
use crate::database::Shared;
use crate::files::StoredFile;

impl Database {
    /// Leaves the rows that the tables have now in files that are verified, sorted, disjoint, free of dead rows,
    /// encoded for their table's objective and, but for a few, full. Then lets go of expired history and shortens the log.
    pub async fn vacuum(&self, tables: &[TableId]) -> Result<()> {
        // A barrier that has just been lowered here must not hinder the worker.
        announce::tell_all(&self.shared).await;
        for &table in tables {
            Errand::Vacuum.run(&self.shared, table).await?;
        }
        history::expire(&self.shared).await?;
        self.shared.node.snapshot().await?;
        self.shared.collect().await
    }
}

struct Vacuuming(Arc<Ledger>);

impl Vacuuming {
    fn begin(ledger: Arc<Ledger>) -> Self {
        ledger.plans.lock().is_vacuumed = true;
        Self(ledger)
    }
}

impl Drop for Vacuuming {
    fn drop(&mut self) {
        self.0.plans.lock().is_vacuumed = false;
    }
}

pub(super) async fn vacuum(shared: &Arc<Shared>, table: TableId) -> Result<Progress> {
    let _turn = shared.upkeep.vacuuming.lock().await;
    let _vacuuming = Vacuuming::begin(shared.upkeep.ledger(table));

    // Later rows and later deletes are left out, or a steady writer would keep this going for ever.
    let Some((version, dead)) = shared.node.catalog().state(table).map(|state| (state.changed_at, state.dead.clone()))
    else {
        return Ok(Progress::Done);
    };
    if flush(shared, table, |_| true).await? == Progress::Moved {
        return Ok(Progress::Moved);
    }
    for file in files_of(shared, table) {
        file.open.verify().await?;
    }
    let is_old = |file: &DataFile| *file.versions.start() <= version;
    let mut dead_counts = DeadCounts::new();
    while shared.has_duty(Duty::Table(table)) {
        count_dead(&files_of(shared, table), &dead, &mut dead_counts).await?;
        let pick = |policy: &Policy<'_>| policy.tidy(u64::MAX);
        if let Some(job) = MergeJob::choose_among(shared, table, &dead_counts, |_, file| is_old(file), pick) {
            job.run().await?;
            shared.collect().await?;
            continue;
        }
        // A merge that was ending as this began may have left a file whose dead rows are not counted yet.
        if files_of(shared, table).iter().all(|file| !is_old(&file.meta) || dead_counts.contains_key(&file.meta.id)) {
            return Ok(Progress::Done);
        }
    }
    Ok(Progress::Moved)
}

/// No other table's files stay pinned.
fn files_of(shared: &Shared, table: TableId) -> Vec<StoredFile> {
    shared.view().committed(table).map(|part| part.layout.files.clone()).unwrap_or_default()
}

async fn count_dead(files: &[StoredFile], dead: &RowSet, counts: &mut DeadCounts) -> Result<()> {
    for file in files {
        if let Entry::Vacant(count) = counts.entry(file.meta.id) {
            count.insert(dead_ids(file, dead).await?.len());
        }
    }
    Ok(())
}
