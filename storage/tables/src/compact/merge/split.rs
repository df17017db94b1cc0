//! Splits a large merge into ranges of keys that have about as many rows each, and can be merged at once.
//!
//! As in Mesa, the bounds come from a sample of the keys. A file is sorted, so its samples also say which of its rows a
//! range may need.

use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray};
use fulmar_state::Table;
use fulmar_types::Result;
use serde::{Deserialize, Serialize};

use super::piece::{Piece, Slice};
use crate::Options;
use crate::files::{Store, StoredFile, rows_in};
use crate::write::placement_keys;

/// How many stretches of equal length a file's samples cut it into.
const STRETCHES: usize = 32;
/// Each piece ends in a file that is not full, so a shorter one is not worth having.
const MIN_FILES_PER_PIECE: usize = 2;
const MAX_PIECES: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct KeyRange {
    from: Vec<u8>,
    until: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn starts_after(&self, key: &[u8]) -> bool {
        *key < *self.from
    }

    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.until.as_ref().is_none_or(|until| *key < **until)
    }
}

struct Sampled {
    file: StoredFile,
    /// Rows with their keys, in order, the first and the last among them.
    samples: Vec<(usize, Vec<u8>)>,
}

/// The most that a merge of these runs holds of their files.
pub(super) fn held_bytes<'a, R: IntoIterator<Item = &'a StoredFile>>(runs: impl IntoIterator<Item = R>) -> u64 {
    runs.into_iter().filter_map(|run| run.into_iter().map(|file| file.meta.bytes).max()).sum()
}

/// At most `most` pieces, in order of their keys.
pub(super) async fn split(
    table: &Table,
    runs: Vec<Vec<StoredFile>>,
    store: &Store,
    options: &Options,
    most: usize,
) -> Result<Vec<Piece>> {
    let count = (rows_in(runs.iter().flatten()) / (MIN_FILES_PER_PIECE * options.file_rows)).min(most).min(MAX_PIECES);
    if count < 2 || (table.sort_by.is_empty() && table.partition_by.is_empty()) {
        let whole = |file: StoredFile| Slice { rows: 0..file.meta.rows as usize, file };
        let runs = runs.into_iter().map(|run| run.into_iter().map(whole).collect()).collect();
        return Ok(vec![Piece { keys: KeyRange::default(), runs }]);
    }

    let sampling = runs.iter().flatten().map(|file| Sampled::of(table, file.clone())).collect();
    let mut sampled = store.overlap(sampling).await?.into_iter();
    let sampled_runs: Vec<Vec<_>> = runs.iter().map(|run| sampled.by_ref().take(run.len()).collect()).collect();
    let bounds = bounds(sampled_runs.iter().flatten(), count);
    let starts = [Vec::new()].into_iter().chain(bounds.iter().cloned());
    let ends = bounds.iter().cloned().map(Some).chain([None]);
    let pieces = starts.zip(ends).map(|(from, until)| {
        let keys = KeyRange { from, until };
        let runs = sampled_runs.iter().map(|run| run.iter().filter_map(|file| file.slice(&keys)).collect()).collect();
        Piece { keys, runs }
    });
    Ok(pieces.collect())
}

/// Ascending keys that cut the files' rows into at most `count` even parts.
fn bounds<'a>(files: impl Iterator<Item = &'a Sampled>, count: usize) -> Vec<Vec<u8>> {
    let stretches = files.flat_map(|file| file.samples.windows(2));
    let mut stretches: Vec<_> = stretches.map(|ends| (&ends[1].1, ends[1].0 - ends[0].0)).collect();
    stretches.sort_unstable();
    let total: usize = stretches.iter().map(|&(_, rows)| rows).sum();
    let (mut bounds, mut passed) = (Vec::new(), 0);
    for (key, rows) in stretches {
        passed += rows;
        if bounds.len() + 1 < count && passed * count >= total * (bounds.len() + 1) {
            bounds.push(key.clone());
        }
    }
    bounds.dedup();
    bounds
}

impl Sampled {
    async fn of(table: &Table, file: StoredFile) -> Result<Self> {
        let rows = file.meta.rows as usize;
        let mut places: Vec<_> = (0..=STRETCHES).map(|step| ((rows - 1) * step / STRETCHES) as u32).collect();
        places.dedup();
        let mut columns = vec![Arc::new(NullArray::new(places.len())) as ArrayRef; table.columns.len()];
        for position in table.partition_by.iter().map(|term| term.column()).chain(table.sort_by.iter().copied()) {
            columns[position] = file.open.read_column(position).await?.read(0..rows, Some(&places));
        }
        let keys = placement_keys(table, &columns)?;
        let key = |sample| keys.as_ref().map_or(Vec::new(), |keys| keys.row(sample).to_vec());
        Ok(Self {
            file,
            samples: places.iter().enumerate().map(|(sample, &row)| (row as usize, key(sample))).collect(),
        })
    }

    fn slice(&self, keys: &KeyRange) -> Option<Slice> {
        let before = self.samples.iter().rfind(|(_, key)| keys.starts_after(key));
        let beyond = self.samples.iter().find(|(_, key)| !keys.ends_after(key));
        let rows = before.map_or(0, |&(row, _)| row + 1)..beyond.map_or(self.file.meta.rows as usize, |&(row, _)| row);
        (!rows.is_empty()).then(|| Slice { file: self.file.clone(), rows })
    }
}
