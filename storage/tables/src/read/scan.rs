//! What a scan must read, after pruning by the catalog.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_artus::Column;
use fulmar_state::{TableId, Tablet};
use fulmar_types::{Result, Test};

use super::View;
use crate::files::StoredFile;

#[derive(Clone, Debug, Default)]
pub struct ScanParts {
    pub tablets: Vec<TabletScan>,
    /// How many tablets the tests ruled out.
    pub pruned: usize,
    /// Every column, canonical and unfiltered.
    pub fresh: Vec<RecordBatch>,
}

/// One tablet. Keeps its file from being deleted.
#[derive(Clone)]
pub struct TabletScan {
    pub(super) file: StoredFile,
    index: usize,
}

impl View {
    /// Tests name columns by position. Only tablets are pruned by them: the caller filters rows.
    pub fn scan(&self, table: TableId, tests: &[(usize, Test)]) -> Result<ScanParts> {
        let mut parts = ScanParts::default();
        for part in self.parts(table)?.into_iter().flatten() {
            for tablet in part.layout.files.iter().flat_map(TabletScan::all_of) {
                if tablet.may_match_all(tests) {
                    parts.tablets.push(tablet);
                } else {
                    parts.pruned += 1;
                }
            }
            parts.fresh.extend(part.fresh_batches()?.into_iter().map(|batch| batch.rows));
        }
        Ok(parts)
    }
}

impl TabletScan {
    pub(super) fn all_of(file: &StoredFile) -> impl Iterator<Item = Self> {
        (0..file.meta.tablets.len()).map(|index| Self { file: file.clone(), index })
    }

    pub(super) fn tablet(&self) -> &Tablet {
        &self.file.meta.tablets[self.index]
    }

    /// Its rows within the columns of its file.
    pub fn rows(&self) -> Range<usize> {
        self.tablet().row_range()
    }

    /// False only if no row can pass. Reads nothing.
    pub fn may_match(&self, position: usize, test: &Test) -> bool {
        self.file.meta.may_match(&self.file.open.table, self.tablet(), position, test)
    }

    pub(super) fn may_match_all(&self, tests: &[(usize, Test)]) -> bool {
        tests.iter().all(|(position, test)| self.may_match(*position, test))
    }

    /// The whole file's column, from the cache if it is there.
    pub async fn column(&self, position: usize) -> Result<Arc<Column>> {
        self.file.open.column(position).await
    }
}

impl fmt::Debug for TabletScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TabletScan").field("file", &self.file.meta.id).field("rows", &self.rows()).finish()
    }
}
