//! VACUUM: all of a table's upkeep, at once and to the end.

use std::collections::btree_map::Entry;
use std::sync::Arc;

use fulmar_state::{DataFile, Duty, RowSet, TableId};
use fulmar_types::Result;
use futures::future::try_join_all;

use super::errand::{Errand, Progress};
use super::flush::flush;
use super::job::{Among, DeadCounts, MergeJob};
use super::ledger::Ledger;
use super::merge::dead_ids;
use super::policy::Policy;
use super::{announce, history};
use crate::Database;
use crate::database::Shared;
use crate::delegate::{Offer, Placed, Weight, Work};
use crate::files::{StoredFile, descriptions, rows_in};

/// If they all fail, this node verifies as many files at once.
const MAX_VERIFIERS: usize = 16;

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
    verify(shared, files_of(shared, table)).await?;
    let is_old = |file: &DataFile| *file.versions.start() <= version;
    let mut dead_counts = DeadCounts::new();
    while shared.has_duty(Duty::Table(table)) {
        count_dead(&files_of(shared, table), &dead, &mut dead_counts).await?;
        let pick = |policy: &Policy<'_>| policy.tidy(u64::MAX);
        if let Some(job) = MergeJob::choose_among(shared, table, Among::All, &dead_counts, |_, file| is_old(file), pick)
        {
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

/// The nodes that share the table's work take a part each.
async fn verify(shared: &Arc<Shared>, files: Vec<StoredFile>) -> Result<()> {
    let Some(table) = files.first().map(|file| &file.open.table) else { return Ok(()) };
    let verify_part = async |files: &[StoredFile]| {
        let mut _shift = None;
        if shared.would_delegate(rows_in(files), files.iter().map(|file| file.meta.decoded_bytes as usize).sum()) {
            let bytes = files.iter().map(|file| file.meta.bytes).max().unwrap_or(0);
            let (work, weight) = (Work::Verify(descriptions(files)), Weight { bytes, is_background: true });
            let Placed::Here(shift) = shared.delegate(Offer { table, work, weight, rows: &[] }, None).await? else {
                return Ok(());
            };
            _shift = shift;
        }
        for file in files {
            file.open.verify().await?;
            shared.depot.output().note_verified(file.meta.bytes);
        }
        Ok(())
    };
    let (nodes, mut parts) = (shared.crew_size(table).min(MAX_VERIFIERS), Vec::new());
    for part in files.chunks(files.len().div_ceil(nodes)) {
        parts.push(verify_part(part));
    }
    try_join_all(parts).await.map(drop)
}

/// No other table's files stay pinned.
fn files_of(shared: &Shared, table: TableId) -> Vec<StoredFile> {
    shared.view().committed(table).map(|part| part.layout.files.to_vec()).unwrap_or_default()
}

async fn count_dead(files: &[StoredFile], dead: &RowSet, counts: &mut DeadCounts) -> Result<()> {
    for file in files {
        if let Entry::Vacant(count) = counts.entry(file.meta.id) {
            count.insert(dead_ids(file, dead).await?.len());
        }
    }
    Ok(())
}
