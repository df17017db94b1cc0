//! One range of keys of a merge, which any node can do from its description.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use fulmar_raft::blocking;
use fulmar_state::{DataFile, RowSet, Table};
use fulmar_types::Result;
use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, round};
use super::split::KeyRange;
use super::{Tally, Wanted};
use crate::Priority;
use crate::delegate::Hand;
use crate::depot::check_described;
use crate::files::StoredFile;
use crate::write::{FileSink, Maker, Origin};

pub(super) struct Piece {
    pub keys: KeyRange,
    pub runs: Vec<Vec<Slice>>,
}

/// Some rows of a file, among which are all that it has in a piece's range.
pub(super) struct Slice {
    pub file: StoredFile,
    pub rows: Range<usize>,
}

/// A piece as it travels.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PieceOrder {
    keys: KeyRange,
    runs: Vec<Vec<SliceOrder>>,
    dead: RowSet,
}

type SliceOrder = (Arc<DataFile>, Range<usize>);

/// Files that have been checked against the live rows that went into them, and the number of those.
pub(crate) type Output = (Vec<StoredFile>, u64);

impl Piece {
    /// The rows of its slices, and about how many bytes they decode to.
    pub fn size(&self) -> (usize, usize) {
        let slices = || self.runs.iter().flatten();
        let bytes = |Slice { file, rows }: &Slice| {
            (file.meta.decoded_bytes / u64::from(file.meta.rows).max(1)) as usize * rows.len()
        };
        (slices().map(|slice| slice.rows.len()).sum(), slices().map(bytes).sum())
    }

    pub fn order(&self, dead: &RowSet) -> PieceOrder {
        let describe =
            |run: &Vec<Slice>| run.iter().map(|slice| (slice.file.meta.clone(), slice.rows.clone())).collect();
        PieceOrder { keys: self.keys.clone(), runs: self.runs.iter().map(describe).collect(), dead: dead.clone() }
    }

    /// None if it stopped because it was no longer wanted.
    pub async fn merge(
        self,
        maker: Maker,
        table: &Arc<Table>,
        origin: Origin,
        dead: &RowSet,
        is_wanted: Wanted,
    ) -> Result<Option<Output>> {
        // A round may overfill the file that it ends, by at most a half.
        let batch_rows = maker.options().file_rows / 2 / self.runs.len().max(1);
        let (mut sink, mut tally) = (FileSink::made_by(maker.clone(), table, origin), Tally::new(table));
        let mut cursors: Vec<_> = self.runs.into_iter().map(|run| Cursor::new(run, &self.keys)).collect();
        while is_wanted() {
            let closed = cursors.iter_mut().filter(|cursor| !cursor.is_open());
            let opening = closed.map(|cursor| cursor.open_next_if_needed(dead)).collect();
            maker.store().overlap(opening).await?;
            cursors.retain(Cursor::is_open);
            if cursors.is_empty() {
                let (files, rows) = (sink.finish().await?, tally.rows());
                tally.verify(rows, &files).await?;
                return Ok(Some((files, rows)));
            }
            let table = table.clone();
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

impl PieceOrder {
    /// On the data server. It is stopped by being dropped.
    pub async fn run(self, hand: &Arc<Hand>) -> Result<Output> {
        check_described(&hand.table, self.runs.iter().flatten().map(|(file, _)| file), slice::from_ref(&self.dead))?;
        let open = |(file, rows)| Slice { file: hand.open(file), rows };
        let runs = self.runs.into_iter().map(|run| run.into_iter().map(open).collect()).collect();
        let (piece, maker) = (Piece { keys: self.keys, runs }, Maker::Hired(hand.clone()));
        let output = piece.merge(maker, &hand.table, Origin::Rewrite, &self.dead, Arc::new(|| true)).await?;
        Ok(output.unwrap_or_default())
    }
}
