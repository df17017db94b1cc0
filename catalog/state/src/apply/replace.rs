//! Flushes and merges. They change no answer and so take no version.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::as_delta;
use crate::table_state::{rows_in, versions_of};
use crate::{Catalog, DataFile, DeltaKind, Fresh, Inputs, Refusal, Replace, TableState};

/// A table's rows, split into what an entry replaces and what it leaves.
struct Split {
    replaced: Vec<Arc<DataFile>>,
    kept: Vec<Arc<DataFile>>,
    /// Where among `kept` the new files go: in the oldest input's place, which keeps an unsorted table in order.
    place: usize,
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
                    kept: state.files.to_vec(),
                    place: state.files.len(),
                    fresh_rows: *rows,
                    versions: first.version..=last.version,
                    kind: if first.version == last.version { DeltaKind::Singleton } else { DeltaKind::Cumulative },
                })
            }
            Inputs::Files(ids) => {
                let ids: BTreeSet<_> = ids.iter().collect();
                let (replaced, kept): (Vec<_>, Vec<_>) =
                    state.files.iter().cloned().partition(|file| ids.contains(&file.id));
                let versions = versions_of(&replaced);
                let is_base = versions.start() == versions_of(&state.files).start()
                    || replaced.iter().any(|file| file.delta.kind == DeltaKind::Base);
                let place = state.files.iter().position(|file| ids.contains(&file.id))?;
                let kind = if is_base { DeltaKind::Base } else { DeltaKind::Cumulative };
                (replaced.len() == ids.len()).then_some(Self { replaced, kept, place, fresh_rows: 0, versions, kind })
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
        let Split { replaced, mut kept, place, fresh_rows, versions, kind } = split;
        let is_aggregate = state.table.is_aggregate();
        let outputs = as_delta(&entry.files, kind, entry.read_at).map(|file| {
            // A merged row keeps only the latest of its facts' versions.
            Arc::new(if is_aggregate { DataFile { versions: versions.clone(), ..file } } else { file })
        });
        kept.splice(place..place, outputs);
        state.set_files(kept);
        state.dead.remove(&entry.purged);
        if fresh_rows > 0 {
            state.fresh = Fresh::with_dead(&state.table, state.fresh.rows().skip(fresh_rows), &state.dead);
            state.trail.record_flush(*versions.start(), entry);
        } else {
            state.trail.record_merge(replaced, entry);
        }
        Ok(())
    }
}

fn check(state: &TableState, entry: &Replace, split: &Split) -> Result<(), Refusal> {
    let is_aggregate = state.table.is_aggregate();
    if state.table.epoch != entry.epoch
        || !entry.purged.is_subset(&state.dead)
        || (is_aggregate && state.erasures.forbid(&split.versions, entry.read_at))
    {
        return Err(Refusal::Superseded);
    }
    let (before, after) = (rows_in(&split.replaced) + split.fresh_rows as u64, rows_in(&entry.files));
    let adds_up = if is_aggregate { after <= before } else { after + entry.purged.len() == before };
    let is_archived = entry.archive.is_empty() || rows_in(&entry.archive) == split.fresh_rows as u64;
    if adds_up && is_archived { Ok(()) } else { Err(Refusal::Miscounted) }
}
