//! A merged scan as plain batches, for the tests and the simulator, which have no executor.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_artus::BLOCK_ROWS;
use fulmar_state::{Table, TableId};
use fulmar_types::{Result, Test, Value, value_at};

use super::{MergedScan, Overlaps};
use crate::read::{ScanParts, TabletScan, View, table_gone};

const BATCH_ROWS: usize = 8 * BLOCK_ROWS;

/// One row for each key that passes the tests, in no order, and perhaps unfinished rows for some that do not.
pub struct MergedRows {
    table: Arc<Table>,
    overlaps: Overlaps,
    ready: ScanParts,
    tablet: Option<(TabletScan, Range<usize>)>,
}

impl View {
    /// Tests only prune: the caller filters rows.
    pub fn merged_rows(&self, table: TableId, tests: &[(usize, Test)]) -> Result<MergedRows> {
        let parts = self.parts(table)?;
        let definition = parts.iter().flatten().next().ok_or_else(|| table_gone(table))?.layout.table.clone();
        let columns: Vec<_> = (0..=definition.row_id_position()).collect();
        let MergedScan { plain, overlaps } = self.scan_merged(table, tests, &columns)?;
        Ok(MergedRows { table: definition, overlaps, ready: plain, tablet: None })
    }
}

impl MergedRows {
    /// The table's columns and then the row id. Fails with 22003 at a sum that does not fit.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.ready.fresh.pop() {
                return Ok(Some(batch));
            }
            if let Some((tablet, left)) = self.tablet.take().filter(|(_, left)| !left.is_empty()) {
                let end = left.end.min(left.start + BATCH_ROWS);
                let batch = self.read(&tablet, left.start..end).await?;
                self.tablet = Some((tablet, end..left.end));
                return Ok(Some(batch));
            }
            self.tablet = self.ready.tablets.pop().map(|tablet| (tablet.clone(), tablet.rows()));
            if self.tablet.is_none() {
                let Some(mut merged) = self.overlaps.next().await? else { return Ok(None) };
                if let Some(overflow) = merged.overflows.pop() {
                    return Err(overflow.error);
                }
                self.ready = merged.parts;
            }
        }
    }

    /// Every row that is left, without its id.
    pub async fn collect(mut self) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        while let Some(batch) = self.next().await? {
            let columns = || self.table.columns.iter().zip(batch.columns());
            let values = |row| columns().map(|(column, array)| value_at(array, column.ty, row)).collect();
            rows.extend((0..batch.num_rows()).map(values));
        }
        Ok(rows)
    }

    async fn read(&self, tablet: &TabletScan, rows: Range<usize>) -> Result<RecordBatch> {
        let live: Option<Vec<u32>> = tablet.dead_positions().await?.map(|dead| {
            (0..rows.len() as u32).filter(|&offset| !dead.contains(rows.start + offset as usize)).collect()
        });
        let mut columns = Vec::new();
        for position in 0..=self.table.row_id_position() {
            columns.push(("", tablet.column(position).await?.read(rows.clone(), live.as_deref()), true));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }
}
