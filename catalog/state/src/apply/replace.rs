//! Flushes and merges. They change no answer and so take no version.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::as_delta;
use crate::table_state::{rows_in, versions_of};
use crate::{Catalog, DataFile, DeltaKind, Fresh, Inputs, PlacedFile, Refusal, Replace, TableState};

/// What an entry replaces.
struct Split {
    /// In order. The new files go where the oldest was, which keeps an unsorted table in order.
    replaced: Vec<PlacedFile>,
    fresh_rows: usize,
    versions: RangeInclusive<u64>,
    kind: DeltaKind,
}

impl Split {
    /// None if the inputs are not all there.
    fn new(state: &TableState, inputs: &Inputs) -> Option<Self> {
        match inputs {
            Inputs::Fresh { first_row, rows } => {
                let first = state.fresh.rows().front().filter(|row| row.id == *first_row)?;
                let last = state.fresh.rows().get(rows.checked_sub(1)?)?;
                Some(Self {
                    replaced: Vec::new(),
                    fresh_rows: *rows,
                    versions: first.version..=last.version,
                    kind: if first.version == last.version { DeltaKind::Singleton } else { DeltaKind::Cumulative },
                })
            }
            Inputs::Files(ids) => {
                let ids: BTreeSet<_> = ids.iter().copied().collect();
                let mut replaced =
                    ids.into_iter().map(|id| state.files.get(id).cloned()).collect::<Option<Vec<_>>>()?;
                replaced.sort_unstable_by_key(|placed| placed.place);
                let versions = versions_of(&files_of(&replaced));
                let is_base = *versions.start() == state.files.totals().first_version
                    || replaced.iter().any(|placed| placed.file.delta.kind == DeltaKind::Base);
                let kind = if is_base { DeltaKind::Base } else { DeltaKind::Cumulative };
                (!replaced.is_empty()).then_some(Self { replaced, fresh_rows: 0, versions, kind })
            }
        }
    }
}

impl Catalog {
    pub(super) fn replace(&mut self, entry: &Replace) -> Result<(), Refusal> {
        self.check_leases(&entry.files).and(self.check_leases(&entry.archive))?;
        self.check_worker(entry.table, entry.worker)?;
        let state = self.state(entry.table).ok_or(Refusal::TableGone(entry.table))?;
        let split = Split::new(state, &entry.inputs).ok_or(Refusal::Superseded)?;
        check(state, entry, &split)?;

        self.files_epoch += 1;
        let state = self.state_mut(entry.table)?;
        let Split { replaced, fresh_rows, versions, kind } = split;
        let is_aggregate = state.table.is_aggregate();
        let outputs = as_delta(&entry.files, kind, entry.read_at).map(|file| {
            // A merged row keeps only the latest of its facts' versions.
            Arc::new(if is_aggregate { DataFile { versions: versions.clone(), ..file } } else { file })
        });
        state.files = Arc::new(state.files.replacing(&replaced, outputs.collect()));
        state.dead.remove(&entry.purged);
        if fresh_rows > 0 {
            state.fresh = Fresh::with_dead(&state.table, state.fresh.rows().skip(fresh_rows), &state.dead);
            state.trail.record_flush(*versions.start(), entry);
        } else {
            state.trail.record_merge(files_of(&replaced), entry);
        }
        Ok(())
    }
}

fn files_of(placed: &[PlacedFile]) -> Vec<Arc<DataFile>> {
    placed.iter().map(|placed| placed.file.clone()).collect()
}

fn check(state: &TableState, entry: &Replace, split: &Split) -> Result<(), Refusal> {
    let is_aggregate = state.table.is_aggregate();
    if state.table.epoch != entry.epoch
        || !entry.purged.is_subset(&state.dead)
        || (is_aggregate && state.erasures.forbid(&split.versions, entry.read_at))
    {
        return Err(Refusal::Superseded);
    }
    let (before, after) = (rows_in(&files_of(&split.replaced)) + split.fresh_rows as u64, rows_in(&entry.files));
    let adds_up = if is_aggregate { after <= before } else { after + entry.purged.len() == before };
    let is_archived = entry.archive.is_empty() || rows_in(&entry.archive) == split.fresh_rows as u64;
    if adds_up && is_archived { Ok(()) } else { Err(Refusal::Miscounted) }
}
