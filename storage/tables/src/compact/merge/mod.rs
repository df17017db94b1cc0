//! Merges sorted runs of files into one run, without their dead rows and with an aggregate table's facts combined.
//!
//! It reads and writes files and knows nothing of the catalog. What it returns has been checked: every live input row
//! was taken once, and the files as they are stored have the inputs' row count or totals.

mod cursor;
mod piece;
mod split;
mod verify;

use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{RowSet, Table};
use fulmar_types::{Error, Result};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;

pub(crate) use self::piece::PieceOrder;
use self::piece::{Output, Piece};
use self::split::{held_bytes, split};
use self::verify::verify_counts;
pub(super) use self::verify::{Tally, dead_ids};
use super::policy::{Extent, Policy};
use crate::database::Shared;
use crate::delegate::{Offer, Placed, Weight, Work};
use crate::files::{StoredFile, rows_in};
use crate::write::{Maker, Origin};

/// How often a merge on another node is asked whether it is still wanted.
const RECONSIDER_EVERY: Duration = Duration::from_millis(100);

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

        let (store, options) = (&self.shared.files.store, &self.shared.options);
        let each = options.merge_threads.min((options.merge_bytes / held_bytes(&live_runs).max(1)) as usize).max(1);
        let pieces = split(&self.table, live_runs, store, options, each * self.shared.crew_size(&self.table)).await?;
        let (mut running, room_here) = (JoinSet::new(), Arc::new(Semaphore::new(each)));
        for (place, piece) in pieces.into_iter().enumerate() {
            let work = self.clone().merge_piece(piece, purged.clone(), is_wanted.clone(), room_here.clone());
            running.spawn(async move { (place, work.await) });
        }
        let (mut outputs, mut taken) = (vec![Vec::new(); running.len()], 0);
        while let Some(finished) = running.join_next().await {
            let (place, output) = finished.map_err(Error::internal)?;
            let Some((files, rows)) = output? else { return Ok(None) };
            outputs[place] = files;
            taken += rows;
        }
        let files = outputs.concat();
        verify_counts(&self.table, taken, input_rows - purged.len(), &files)?;
        Ok(Some(Merged { files, purged }))
    }

    async fn merge_piece(
        self,
        piece: Piece,
        dead: RowSet,
        is_wanted: Wanted,
        room_here: Arc<Semaphore>,
    ) -> Result<Option<Output>> {
        let (Self { shared, table, origin }, (rows, bytes)) = (self, piece.size());
        let mut _shift = None;
        if shared.would_delegate(rows, bytes) {
            let bytes = held_bytes(piece.runs.iter().map(|run| run.iter().map(|slice| &slice.file)));
            // A merge of small files is brief, and queries are slower until it is done.
            let weight = Weight { bytes, is_background: rows > shared.options.file_rows };
            let offer = Offer { table: &table, work: Work::Merge(piece.order(&dead)), weight, rows: &[] };
            let placed = tokio::select! {
                biased;
                () = until_unwanted(&is_wanted) => return Ok(None),
                placed = shared.delegate(offer, None) => placed?,
            };
            match placed {
                Placed::Here(shift) => _shift = shift,
                Placed::Done(done) => {
                    let done = origin.accept(&shared, &table, done).await?;
                    let tablets = done.files.iter().map(|file| file.meta.tablets.len()).sum();
                    origin.check_tablets(&table, tablets, &shared.options)?;
                    return Ok(Some((done.files, done.rows_taken)));
                }
            }
        }
        let _turn = room_here.acquire().await.map_err(Error::internal)?;
        let output = piece.merge(Maker::Here(shared.clone()), &table, origin, &dead, is_wanted).await?;
        Ok(output.inspect(|&(_, rows)| shared.depot.output().note_merged(rows)))
    }
}

async fn until_unwanted(is_wanted: &Wanted) {
    while is_wanted() {
        sleep(RECONSIDER_EVERY).await;
    }
}
