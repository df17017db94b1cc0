//! Moves fresh rows into files.
//!
//! A flush leaves out dead rows and merges facts. The versions that still see those read its *archive*, which has every
//! row as it was written.

use std::sync::Arc;

use fulmar_raft::blocking;
use fulmar_state::{Duty, Entry, FreshRow, Inputs, Replace, RowSet, Table, TableId, TableState};
use fulmar_types::Result;

use super::Planned;
use super::errand::Progress;
use super::merge::Tally;
use crate::database::Shared;
use crate::files::{StoredFile, descriptions, rows_in};
use crate::read::RowBatch;
use crate::write::{FileSink, Origin};

/// Flushes for as long as the table is `due`, once it is this caller's turn. A barrier makes it take two steps.
pub(super) async fn flush(shared: &Arc<Shared>, table: TableId, due: impl Fn(&TableState) -> bool) -> Result<Progress> {
    let ledger = shared.upkeep.ledger(table);
    let _turn = ledger.flushing.lock().await;
    // Later rows are another flush's, or a steady writer would keep this one going for ever.
    let version = shared.node.catalog().version();
    let is_due =
        |state: &TableState| state.fresh.rows().front().is_some_and(|row| row.version <= version) && due(state);
    while shared.has_duty(Duty::Table(table)) {
        let Some(planned) = plan(shared, table, is_due).await? else { return Ok(Progress::Done) };
        planned.commit().await?;
        shared.upkeep.weigh_fresh_rows(&shared.node.catalog());
    }
    Ok(Progress::Moved)
}

/// Writes the table's fresh rows up to the first barrier among them.
pub(super) async fn plan(
    shared: &Arc<Shared>,
    id: TableId,
    due: impl Fn(&TableState) -> bool,
) -> Result<Option<Planned>> {
    let Some((state, count)) = choose(shared, id, due) else { return Ok(None) };
    let TableState { table, fresh, dead, changed_at, .. } = state;
    let (first, last) = (&fresh.rows()[0], &fresh.rows()[count - 1]);
    // The ids of bulk files lie between those of fresh rows.
    let purged: RowSet = dead.range(first.id..last.id + 1).filter(|&id| fresh.index_of(id).is_some()).collect();

    let live = fresh.rows().iter().take(count).filter(|row| !purged.contains(row.id)).cloned().collect();
    let (batch, tally) = to_batch(&table, live).await?;
    let files = write(shared, &table, &batch, Origin::Rewrite).await?;
    tally.verify(count as u64 - purged.len(), &files).await?;

    let is_as_written = rows_in(&files) == count && !files.iter().any(|file| file.meta.partial);
    let archive = if table.history.is_zero() || first.version >= changed_at {
        Vec::new()
    } else if is_as_written {
        files.clone()
    } else if purged.is_empty() {
        write(shared, &table, &batch, Origin::Archive).await?
    } else {
        write_archive(shared, &table, fresh.rows().iter().take(count).cloned().collect()).await?
    };
    let entry = Entry::Replace(Replace {
        worker: shared.files.lease(),
        table: id,
        epoch: table.epoch,
        read_at: changed_at,
        inputs: Inputs::Fresh { first_row: first.id, rows: count },
        files: descriptions(&files),
        purged,
        archive: descriptions(&archive),
    });
    Ok(Some(Planned { shared: shared.clone(), entry, files: [files, archive].concat(), claim: None }))
}

pub(super) async fn write_archive(
    shared: &Arc<Shared>,
    table: &Arc<Table>,
    rows: Vec<FreshRow>,
) -> Result<Vec<StoredFile>> {
    let mut sink = FileSink::new(shared, table, Origin::Archive);
    sink.write_fresh(rows).await?;
    sink.finish().await
}

/// The state, and how many of its fresh rows to flush: at least one.
fn choose(shared: &Shared, id: TableId, due: impl Fn(&TableState) -> bool) -> Option<(TableState, usize)> {
    let ledger = shared.upkeep.ledger(id);
    let barriers = &mut ledger.plans.lock().barriers;
    let state = shared.node.catalog().state(id).filter(|state| due(state))?.clone();
    let first = state.fresh.rows().front()?.version;
    let count = state.fresh.len() - state.fresh.since(barriers.side_of(first)).count();
    if state.table.is_aggregate() {
        barriers.note_combined(first..=state.fresh.rows()[count - 1].version);
    }
    Some((state, count))
}

async fn to_batch(table: &Arc<Table>, rows: Vec<FreshRow>) -> Result<(RowBatch, Tally)> {
    let table = table.clone();
    blocking(move || {
        let (batch, mut tally) = (RowBatch::of_fresh(&table, &rows)?, Tally::new(&table));
        tally.add(&batch)?;
        Ok((batch, tally))
    })
    .await
}

async fn write(shared: &Arc<Shared>, table: &Arc<Table>, batch: &RowBatch, origin: Origin) -> Result<Vec<StoredFile>> {
    let mut sink = FileSink::new(shared, table, origin);
    sink.write(batch.columns.clone(), batch.rows).await?;
    sink.finish().await
}
