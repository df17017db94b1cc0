//! Sorted rows that a merged scan draws on: a tablet, or the merged fresh facts.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take;
use fulmar_artus::Column;
use fulmar_state::FileId;
use fulmar_types::{Result, key};

use super::fresh_run::FreshRun;
use super::stored::may_be_partial;
use crate::read::TabletScan;
use crate::write::partition_end;

#[derive(Clone)]
pub(super) enum Source {
    Tablet(TabletScan),
    Fresh(Arc<FreshRun>),
}

/// Names rows whose keys never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SourceId {
    File(FileId),
    Fresh(u64),
}

/// Some adjacent rows of a source.
#[derive(Clone)]
pub(super) struct Piece {
    pub source: Source,
    pub rows: Range<usize>,
}

/// The *placement* of a tablet's first and last rows: the partition followed by the key. It orders every source.
pub(super) fn placements(tablet: &TabletScan) -> (Vec<u8>, Vec<u8>) {
    let tablet = tablet.tablet();
    let placed = |key: &[u8]| [&tablet.partition[..], key].concat();
    (placed(&tablet.sort_keys.first), placed(&tablet.sort_keys.last))
}

impl Source {
    pub fn id(&self) -> SourceId {
        match self {
            Self::Tablet(tablet) => SourceId::File(tablet.file.meta.id),
            Self::Fresh(run) => SourceId::Fresh(run.serial),
        }
    }

    /// The tablet, if a plain scan can read these columns from it.
    pub fn as_plain(&self, positions: &[usize]) -> Option<&TabletScan> {
        let Self::Tablet(tablet) = self else { return None };
        (!positions.iter().any(|&position| may_be_partial(&tablet.file.meta, position))).then_some(tablet)
    }

    /// What decoding a row may add to memory.
    pub fn row_bytes(&self) -> usize {
        let Self::Tablet(tablet) = self else { return 0 };
        (tablet.file.meta.decoded_bytes / u64::from(tablet.file.meta.rows.max(1))) as usize
    }

    /// Loads what it takes to read any row's placement.
    pub async fn placed(&self) -> Result<Placed> {
        let mut keys = Vec::new();
        if let Self::Tablet(tablet) = self {
            for &position in &tablet.file.open.table.sort_by {
                keys.push(tablet.column(position).await?);
            }
        }
        Ok(Placed { source: self.clone(), keys })
    }
}

impl Piece {
    /// A column as stored: all the piece's rows, or those at some ascending offsets in it.
    pub async fn read(&self, position: usize, selection: Option<&[u32]>) -> Result<ArrayRef> {
        Ok(match &self.source {
            Source::Tablet(tablet) => tablet.stored_column(position).await?.read(self.rows.clone(), selection),
            Source::Fresh(run) => {
                let all = run.columns[position].slice(self.rows.start, self.rows.len());
                selection.map_or(Ok(all.clone()), |rows| take(&all, &UInt32Array::from(rows.to_vec()), None))?
            }
        })
    }
}

pub(super) struct Placed {
    source: Source,
    /// A tablet's key columns.
    pub keys: Vec<Arc<Column>>,
}

impl Placed {
    pub fn placement(&self, row: usize) -> Vec<u8> {
        match &self.source {
            Source::Fresh(run) => run.key(row).into(),
            Source::Tablet(tablet) => {
                let mut placement = tablet.tablet().partition.to_vec();
                self.keys.iter().for_each(|column| key::encode(&column.get(row), column.ty(), &mut placement));
                placement
            }
        }
    }

    /// The first of `rows` that is placed after `bound`.
    pub fn end_at(&self, rows: Range<usize>, bound: &[u8]) -> usize {
        partition_end(rows, |row| *self.placement(row) <= *bound)
    }
}
