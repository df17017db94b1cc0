//! Moves fresh rows into files, and holds writers back when that falls behind.

use std::sync::Arc;

use foldhash::HashMap;
use fulmar_state::{Entry, Fresh, TableId};
use fulmar_types::Result;
use tokio::time::{Instant, timeout};

use super::{Backoff, swap};
use crate::Options;
use crate::database::Shared;
use crate::files::descriptions;
use crate::write::{FileSink, Origin};

/// A table may have this many times the fresh rows that start a flush before its writers wait.
const BACKLOG: usize = 3;
/// All tables together may have this many times as much before all are flushed.
const TOTAL_BACKLOG: usize = 8;

fn exceeds(fresh: &Fresh, options: &Options, times: usize) -> bool {
    fresh.len() >= options.flush_rows * times || fresh.bytes() >= options.flush_bytes * times
}

/// Called before a commit adds fresh rows. If flushing is far behind, the caller does it, and learns if it fails.
pub(crate) async fn make_room(shared: &Arc<Shared>, table: TableId) -> Result<()> {
    let over = |times| shared.node.catalog().state(table).is_some_and(|s| exceeds(&s.fresh, &shared.options, times));
    if over(1) {
        shared.upkeep.flush_wanted.notify_one();
        if over(BACKLOG) {
            Box::pin(flush(shared, table, |fresh| exceeds(fresh, &shared.options, BACKLOG))).await?;
        }
    }
    Ok(())
}

/// Flushes the table's fresh rows if they are still `due` when its turn comes.
pub(super) async fn flush(shared: &Arc<Shared>, id: TableId, due: impl Fn(&Fresh) -> bool) -> Result<()> {
    let _flushing = shared.upkeep.flushing.lock().await;
    let (table, rows) = match shared.node.catalog().state(id) {
        Some(state) if due(&state.fresh) => (state.table.clone(), Vec::from_iter(state.fresh.rows().iter().cloned())),
        _ => return Ok(()),
    };
    let Some(first_row) = rows.first().map(|row| row.id) else { return Ok(()) };
    let mut sink = FileSink::new(shared, &table, Origin::Rewrite);
    sink.write_fresh(rows).await?;
    let files = sink.finish().await?;
    swap(shared, Entry::Flush { table: id, first_row, files: descriptions(&files) }, &files).await
}

/// Flushes by size and by age, for as long as the database is open.
pub(super) async fn keep_flushing(shared: Arc<Shared>) {
    let options = &shared.options;
    let mut backoff = Backoff::new("flush rows to a file", options.tick);
    // When each table's oldest fresh row, known by its id, was first seen.
    let mut first_seen: HashMap<(TableId, u64), Instant> = HashMap::default();
    loop {
        timeout(options.tick, shared.upkeep.flush_wanted.notified()).await.ok();
        let (catalog, now) = (shared.node.catalog(), Instant::now());
        let oldest = catalog.states().filter_map(|state| Some((state.table.id, state.fresh.rows().front()?.id)));
        first_seen = oldest.map(|row| (row, first_seen.get(&row).copied().unwrap_or(now))).collect();
        let total_bytes: usize = catalog.states().map(|state| state.fresh.bytes()).sum();
        let crowded = total_bytes >= options.flush_bytes * TOTAL_BACKLOG;
        drop(catalog);

        for (&(table, row), &seen) in &first_seen {
            let is_old = crowded || now - seen >= options.flush_age;
            let still_there = |fresh: &Fresh| fresh.rows().front().is_some_and(|first| first.id == row);
            let due = |fresh: &Fresh| exceeds(fresh, options, 1) || (is_old && still_there(fresh));
            if backoff.allows(table) {
                backoff.record(table, flush(&shared, table, due).await);
            }
        }
    }
}
