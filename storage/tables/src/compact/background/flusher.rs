//! Decides when fresh rows leave memory: those of tables, and those of past eras.

use std::collections::BTreeMap;
use std::sync::Arc;

use fulmar_state::{Duty, EraId, TableId, TableState};
use tokio::time::{sleep, timeout};

use super::{Backoff, Steady};
use crate::compact::flush::flush;
use crate::compact::history::{eras_in_memory, plan_archive};
use crate::compact::pressure::{TOTAL_FLUSH, exceeds};
use crate::database::Shared;

/// An idle table is flushed if it has had this fraction of a flush's rows since it was last idle and flushed.
const IDLE_SHARE: usize = 32;
/// Writers on other nodes cannot wake the flusher, so in a cluster it looks this many times a tick.
const CLUSTER_LOOKS: u32 = 5;

#[derive(Clone, Copy, Default)]
struct Watch {
    oldest_row: Steady<u64>,
    changed_at: Steady<u64>,
    /// Its next row id when it was last idle with no fresh rows.
    rested_at: u64,
}

pub(super) async fn keep_flushing(shared: Arc<Shared>) {
    let options = &shared.options;
    let mut backoff = Backoff::new("flush rows to a file", options.tick);
    let mut watches: BTreeMap<TableId, Watch> = BTreeMap::new();
    loop {
        let pause = if shared.node.is_alone() { options.tick } else { options.tick / CLUSTER_LOOKS };
        timeout(pause, shared.upkeep.flush_wanted.notified()).await.ok();
        let (catalog, now) = (shared.node.catalog(), shared.clock.now());
        shared.upkeep.weigh_fresh_rows(&catalog);
        shared.upkeep.forget_dropped(&catalog);
        let is_crowded = shared.upkeep.fresh_bytes() >= options.flush_bytes * TOTAL_FLUSH;
        watches.retain(|&table, _| catalog.state(table).is_some());
        let mut due = Vec::new();
        for state in catalog.states() {
            let watch = watches.entry(state.table.id).or_default();
            let is_idle = watch.changed_at.observe(state.changed_at, now) >= options.idle_after;
            let Some(oldest) = state.fresh.rows().front() else {
                if is_idle {
                    watch.rested_at = state.next_row_id();
                }
                continue;
            };
            let is_old = watch.oldest_row.observe(oldest.id, now) >= options.flush_age;
            let written = state.next_row_id().saturating_sub(watch.rested_at);
            let is_worth_it = is_idle && written >= (options.flush_rows / IDLE_SHARE) as u64;
            if is_crowded || is_old || is_worth_it || exceeds(&state.fresh, options, 1) {
                due.push((state.table.id, oldest.id));
            }
        }
        drop(catalog);

        for (table, oldest) in due {
            let is_still_due = |state: &TableState| {
                state.fresh.rows().front().is_some_and(|row| row.id == oldest) || exceeds(&state.fresh, options, 1)
            };
            if backoff.allows(table) && shared.can_work_on(Duty::Table(table)) {
                backoff.record(table, flush(&shared, table, is_still_due).await.map(drop));
            }
        }
    }
}

/// Eras wait as long as a table's rows do, since many expire sooner, unless together they are as large as a flush.
pub(super) async fn keep_archiving(shared: Arc<Shared>) {
    let options = &shared.options;
    let mut backoff = Backoff::new("archive the rows of old versions", options.tick);
    let mut ages: BTreeMap<EraId, Steady<()>> = BTreeMap::new();
    loop {
        sleep(options.tick).await;
        let eras: BTreeMap<_, _> =
            eras_in_memory(&shared.node.catalog()).map(|(id, era)| (id, era.state.clone())).collect();
        ages.retain(|era, _| eras.contains_key(era));
        let now = shared.clock.now();
        let is_crowded = eras.values().map(|state| state.fresh.bytes()).sum::<usize>() >= options.flush_bytes;
        for (era, state) in eras {
            let is_old = ages.entry(era).or_default().observe((), now) >= options.flush_age;
            if (is_old || is_crowded) && backoff.allows(()) && shared.can_work_on(Duty::Table(state.table.id)) {
                let archive = async { plan_archive(&shared, era, &state).await?.commit().await.map(drop) };
                backoff.record((), archive.await);
            }
        }
    }
}
