//! A merge of committed files, from the policy's choice to its entry.

use std::collections::BTreeMap;
use std::sync::Arc;

use fulmar_state::{DataFile, Duty, Entry, FileId, Inputs, Replace, RowSet, Table, TableId};
use fulmar_types::Result;

use super::Planned;
use super::ledger::{Claim, Ledger, Plans};
use super::merge::{Merged, Merger, Wanted, dead_ids};
use super::policy::{DEAD_SHARE, Extent, Policy, Runs, least_full};
use crate::database::Shared;
use crate::files::{StoredFile, descriptions, rows_in};
use crate::write::Origin;

/// Which of the policy's choices is asked for.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    Small,
    Overlapping,
    Reclaim,
    Tidy { budget_rows: u64 },
}

/// The files that a choice looks at. The small ones are found without a walk of the rest.
#[derive(Clone, Copy)]
pub(super) enum Among {
    All,
    Small,
}

/// How many dead rows some files hold. The others are taken to hold none.
pub(super) type DeadCounts = BTreeMap<FileId, u64>;

/// It pins its inputs and no other file.
pub(super) struct MergeJob {
    shared: Arc<Shared>,
    ledger: Arc<Ledger>,
    table: Arc<Table>,
    read_at: u64,
    dead: RowSet,
    runs: Vec<Vec<StoredFile>>,
    claim: Claim,
    yields_to_vacuum: bool,
}

impl MergeJob {
    /// Chooses among the files that no other merge has.
    pub async fn choose(shared: &Arc<Shared>, table: TableId, goal: Goal) -> Result<Option<Self>> {
        let dead_counts = match goal {
            Goal::Small | Goal::Overlapping => DeadCounts::new(),
            Goal::Reclaim => count_dead(shared, table, |file| u64::from(file.rows).div_ceil(DEAD_SHARE)).await?,
            Goal::Tidy { .. } => count_dead(shared, table, |_| 1).await?,
        };
        let pick = |policy: &Policy<'_>| match goal {
            Goal::Small => policy.small_files(),
            Goal::Overlapping => policy.overlapping_files(),
            Goal::Reclaim => policy.dead_rows(),
            Goal::Tidy { budget_rows } => policy.tidy(budget_rows),
        };
        let among = if matches!(goal, Goal::Small) { Among::Small } else { Among::All };
        Ok(Self::choose_among(shared, table, among, &dead_counts, |plans, file| !plans.is_claimed(file.id), pick))
    }

    /// Shows `pick` the eligible files of each side of the table's barriers in turn.
    pub fn choose_among(
        shared: &Arc<Shared>,
        id: TableId,
        among: Among,
        dead_counts: &DeadCounts,
        is_eligible: impl Fn(&Plans, &DataFile) -> bool,
        pick: impl Fn(&Policy<'_>) -> Option<Runs>,
    ) -> Option<Self> {
        let ledger = shared.upkeep.ledger(id);
        let mut plans = ledger.plans.lock();
        let view = shared.view();
        let (state, (full_rows, full_bytes)) = (view.catalog().state(id)?, least_full(&shared.options));
        let files: Vec<_> = match among {
            Among::All => state.files.iter().collect(),
            Among::Small => state.files.smaller_than(full_rows, full_bytes).collect(),
        };
        let mut sides: BTreeMap<u64, Vec<&Arc<DataFile>>> = BTreeMap::new();
        for file in files.into_iter().filter(|file| is_eligible(&plans, file)) {
            sides.entry(plans.barriers.side_of(*file.versions.end())).or_default().push(file);
        }
        let runs: Vec<Vec<StoredFile>> = sides.values().find_map(|files| {
            let dead = |file: &DataFile| dead_counts.get(&file.id).copied().unwrap_or(0);
            let extents: Vec<_> = files.iter().map(|file| Extent::of(&state.table, file, dead(file))).collect();
            let runs = pick(&Policy { files: &extents, options: &shared.options })?;
            let open = |&file: &usize| shared.files.reopen(&state.table, files[file].clone());
            Some(runs.iter().map(|run| run.iter().map(open).collect()).collect())
        })?;

        let inputs = || runs.iter().flatten().map(|file| &file.meta);
        if state.table.is_aggregate() {
            let first = inputs().map(|file| *file.versions.start()).min()?;
            plans.barriers.note_combined(first..=inputs().map(|file| *file.versions.end()).max()?);
        }
        Some(Self {
            claim: Claim::new(&ledger, &mut plans, inputs().map(|file| file.id).collect()),
            shared: shared.clone(),
            ledger: ledger.clone(),
            table: state.table.clone(),
            read_at: state.changed_at,
            dead: state.dead.clone(),
            runs,
            yields_to_vacuum: false,
        })
    }

    /// Makes it stop when a VACUUM of its table begins.
    pub fn yielding_to_vacuum(self) -> Self {
        Self { yields_to_vacuum: true, ..self }
    }

    pub fn input_rows(&self) -> u64 {
        rows_in(self.runs.iter().flatten()) as u64
    }

    pub async fn run(self) -> Result<()> {
        if let Some(planned) = self.write().await? {
            planned.commit().await?;
        }
        Ok(())
    }

    /// None if it gave up, as it does when the table is altered, loses its inputs or gets another worker.
    pub async fn write(self) -> Result<Option<Planned>> {
        let is_wanted = self.wanted();
        let Self { shared, table, read_at, dead, runs, claim, .. } = self;
        let merger = Merger { shared: shared.clone(), table: table.clone(), origin: Origin::Rewrite };
        let Some(Merged { files, mut purged }) = merger.merge(runs, &dead, is_wanted).await? else { return Ok(None) };
        if table.is_aggregate() && !purged.is_empty() {
            purged.add(&in_no_file(&shared, table.id, dead.difference(&purged)).await?);
        }
        let entry = Entry::Replace(Replace {
            worker: shared.files.lease(),
            table: table.id,
            epoch: table.epoch,
            read_at,
            inputs: Inputs::Files(claim.files.clone()),
            files: descriptions(&files),
            purged,
            archive: Vec::new(),
        });
        Ok(Some(Planned { shared, entry, files, claim: Some(claim) }))
    }

    fn wanted(&self) -> Wanted {
        let (shared, ledger, table) = (self.shared.clone(), self.ledger.clone(), self.table.clone());
        let (first, yields) = (self.claim.files.first().copied(), self.yields_to_vacuum);
        Arc::new(move || {
            let catalog = shared.node.catalog();
            let state = catalog.state(table.id).filter(|state| state.table.epoch == table.epoch);
            state.is_some_and(|state| first.is_some_and(|first| state.files.contains(first)))
                && shared.has_duty(Duty::Table(table.id))
                && !(yields && ledger.plans.lock().is_vacuumed)
        })
    }
}

/// Counts the dead rows of the files that, by their spans of ids, may have at least `enough`. It shares the bitmaps
/// that scans keep, so asking again costs only what has been deleted since.
async fn count_dead(shared: &Shared, table: TableId, enough: impl Fn(&DataFile) -> u64) -> Result<DeadCounts> {
    let (view, mut counts) = (shared.view(), DeadCounts::new());
    let Some(part) = view.committed(table).filter(|part| !part.dead[0].is_empty()) else { return Ok(counts) };
    for file in part.layout.files.unopened() {
        if part.dead[0].count_in(file.meta().id_span.clone()) >= enough(file.meta())
            && let Some(positions) = file.open().dead_positions(part.dead).await?
        {
            counts.insert(file.meta().id, positions.count());
        }
    }
    Ok(counts)
}

/// Those of `dead` that the table still lists and no longer stores: facts that were merged into another row between a
/// DELETE's reading them and its commit. No merge would ever come upon them.
async fn in_no_file(shared: &Shared, table: TableId, dead: RowSet) -> Result<RowSet> {
    let view = shared.view();
    let (Some(state), Some(part)) = (view.catalog().state(table), view.committed(table)) else {
        return Ok(RowSet::new());
    };
    let mut ids: RowSet = dead.iter().filter(|&id| state.dead.contains(id) && state.fresh.row(id).is_none()).collect();
    for file in part.layout.files.unopened() {
        if ids.any_in(file.meta().id_span.clone()) {
            ids.remove(&dead_ids(file.open(), &ids).await?);
        }
    }
    Ok(ids)
}
