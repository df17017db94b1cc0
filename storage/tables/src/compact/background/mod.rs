//! The tasks that decide when upkeep is due. Each kind of work has its own, so that none waits behind a longer one.

mod backoff;
mod flusher;
mod log;
mod mergers;
mod threads;

use std::sync::Arc;
use std::time::Duration;

use fulmar_state::Seating;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::backoff::Backoff;
pub(crate) use self::threads::SpareThreads;
use super::{announce, errand};
use crate::database::Shared;
use crate::delegate;
use crate::files::serve_cluster;
use crate::lease::keep_leased;
use crate::{serving, site};

pub(crate) fn start(shared: &Arc<Shared>) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    if shared.node.has_peering() {
        serve_cluster(shared);
        site::listen(shared);
        serving::serve_roots(&shared.depot);
        tasks.spawn(serving::keep_assigning(shared.clone()));
    }
    if shared.node.is_standby() {
        if shared.options.background {
            tasks.spawn(log::keep_short(shared.clone()));
            tasks.spawn(keep_collecting(shared.clone()));
            tasks.spawn(keep_warm(shared.clone()));
        }
        return tasks;
    }
    if shared.node.has_peering() {
        serving::listen(shared);
        tasks.spawn(keep_leased(shared.clone()));
        tasks.spawn(delegate::serve(&shared.depot, &shared.options));
        tasks.spawn(errand::serve(shared));
        tasks.spawn(announce::serve(shared));
    }
    if shared.options.background {
        tasks.spawn(flusher::keep_flushing(shared.clone()));
        tasks.spawn(flusher::keep_archiving(shared.clone()));
        tasks.spawn(mergers::keep_small_files_few(shared.clone()));
        tasks.spawn(mergers::keep_runs_few(shared.clone()));
        tasks.spawn(log::keep_short(shared.clone()));
        tasks.spawn(keep_collecting(shared.clone()));
    }
    if shared.options.background || shared.node.has_peering() {
        tasks.spawn(keep_warm(shared.clone()));
    }
    tasks
}

/// Follows what other nodes do to serving tables, and makes up for loads that failed or had no room.
async fn keep_warm(shared: Arc<Shared>) {
    let (node, tick) = (&shared.node, shared.options.tick);
    let (mut backoff, mut applied) = (Backoff::new("load the files of a serving table", tick), node.changed());
    let (mut tried, mut seating, mut has_failed) = (None, None::<Seating>, false);
    loop {
        // A lone server's commits see to their own tables, and need not wake this task.
        if node.is_alone() || timeout(tick, applied.changed()).await.is_ok_and(|changed| changed.is_err()) {
            sleep(tick).await;
        }
        shared.forget_unfulfilled();
        let catalog = node.catalog();
        let state = Some((catalog.files_epoch(), shared.files.cache.room_for_pins()));
        // Whether this node pins a table depends on its roles, and on which data servers are up.
        let is_seated_alike = seating.replace(Seating::of(&catalog)).is_some_and(|last| last.holds_in(&catalog));
        drop(catalog);
        if state != tried || !is_seated_alike || (has_failed && backoff.allows(())) {
            let warmed = shared.warm(|_| true).await;
            (tried, has_failed) = (state, warmed.is_err());
            backoff.record((), warmed);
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

/// How long something that is looked at now and then has been the same.
#[derive(Clone, Copy, Default)]
struct Steady<T> {
    /// With the time at which it was first seen.
    last: Option<(T, i64)>,
}

impl<T: PartialEq> Steady<T> {
    fn observe(&mut self, value: T, now: i64) -> Duration {
        // The clock may step backwards.
        let same = self.last.take().filter(|(last, since)| *last == value && *since <= now);
        let (_, since) = self.last.insert(same.unwrap_or((value, now)));
        Duration::from_micros(now.abs_diff(*since))
    }
}
