//! Merges sorted runs of files into one run, without their dead rows and with an aggregate table's facts combined.
//!
//! It reads and writes files and knows nothing of the catalog. What it returns has been checked: every live input row
//! was taken once, and the files as they are stored have the inputs' row count or totals.

mod cursor;
mod split;
mod verify;

use std::sync::Arc;

use fulmar_raft::blocking;
use fulmar_state::{RowSet, Table};
use fulmar_types::{Error, Result};
use tokio::task::JoinSet;

use self::cursor::{Cursor, round};
use self::split::{Piece, split};
pub(super) use self::verify::{Tally, dead_ids};
use super::policy::{Extent, Policy};
use crate::Priority;
use crate::database::Shared;
use crate::files::{StoredFile, rows_in};
use crate::write::{FileSink, Origin};

/// Asked between rounds. A merge stops once it says no.
pub(super) type Wanted = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Merger {
    pub shared: Arc<Shared>,
    pub table: Arc<Table>,
    /// Of the files that it writes.
    pub origin: Origin,
}

pub(super) struct Merged {
    pub files: Vec<StoredFile>,
    /// The dead rows that the inputs held.
    pub purged: RowSet,
}

impl Merger {
    /// The files as one run, in as many passes as memory needs. Those that it need not merge keep their dead rows.
    pub async fn merge_all(&self, mut files: Vec<StoredFile>, dead: &RowSet) -> Result<Vec<StoredFile>> {
        loop {
            let extents: Vec<_> = files.iter().map(|file| Extent::of(&self.table, &file.meta, 0)).collect();
            let Some(runs) = Policy { files: &extents, options: &self.shared.options }.tidy(u64::MAX) else {
                return Ok(files);
            };
            let inputs = runs.iter().map(|run| run.iter().map(|&file| files[file].clone()).collect()).collect();
            let merged = self.merge(inputs, dead, Arc::new(|| true)).await?;
            let mut places = runs.concat();
            places.sort_unstable();
            places.iter().rev().for_each(|&place| drop(files.remove(place)));
            files.splice(places[0]..places[0], merged.into_iter().flat_map(|merged| merged.files));
        }
    }

    /// None if it stopped because it was no longer wanted.
    pub(super) async fn merge(
        &self,
        runs: Vec<Vec<StoredFile>>,
        dead: &RowSet,
        is_wanted: Wanted,
    ) -> Result<Option<Merged>> {
        let input_rows = rows_in(runs.iter().flatten()) as u64;
        let (mut purged, mut live_runs) = (RowSet::new(), Vec::new());
        for run in runs {
            let mut live = Vec::new();
            for file in run {
                let ids = dead_ids(&file, dead).await?;
                purged.add(&ids);
                live.extend((ids.len() < file.meta.rows.into()).then_some(file));
            }
            live_runs.extend((!live.is_empty()).then_some(live));
        }
        self.shared.files.store.require_space(live_runs.iter().flatten().map(|file| file.meta.bytes).sum())?;

        let mut running = JoinSet::new();
        for (place, piece) in
            split(&self.table, live_runs, &self.shared.files.store, &self.shared.options).await?.into_iter().enumerate()
        {
            let work = self.clone().merge_piece(piece, purged.clone(), is_wanted.clone());
            running.spawn(async move { (place, work.await) });
        }
        let (mut outputs, mut taken) = (vec![Vec::new(); running.len()], Tally::new(&self.table));
        while let Some(finished) = running.join_next().await {
            let (place, output) = finished.map_err(Error::internal)?;
            let Some((files, tally)) = output? else { return Ok(None) };
            outputs[place] = files;
            taken.absorb(tally);
        }
        let files = outputs.concat();
        taken.verify(input_rows - purged.len(), &files).await?;
        Ok(Some(Merged { files, purged }))
    }

    async fn merge_piece(
        self,
        piece: Piece,
        dead: RowSet,
        is_wanted: Wanted,
    ) -> Result<Option<(Vec<StoredFile>, Tally)>> {
        // A round may overfill the file that it ends, by at most a half.
        let batch_rows = self.shared.options.file_rows / 2 / piece.runs.len().max(1);
        let mut sink = FileSink::new(&self.shared, &self.table, self.origin);
        let mut tally = Tally::new(&self.table);
        let mut cursors: Vec<_> = piece.runs.into_iter().map(|run| Cursor::new(run, &piece.keys)).collect();
        while is_wanted() {
            let closed = cursors.iter_mut().filter(|cursor| !cursor.is_open());
            let opening = closed.map(|cursor| cursor.open_next_if_needed(&dead)).collect();
            self.shared.files.store.overlap(opening).await?;
            cursors.retain(Cursor::is_open);
            if cursors.is_empty() {
                return Ok(Some((sink.finish().await?, tally)));
            }
            let table = self.table.clone();
            let work = blocking(move || {
                for batch in round(&table, &mut cursors, batch_rows, &mut tally)? {
                    Priority::give_way();
                    sink.push(batch.columns, batch.rows);
                }
                Ok((cursors, sink, tally))
            });
            (cursors, sink, tally) = work.await?;
            sink.cut_if_full().await?;
        }
        Ok(None)
    }
}
