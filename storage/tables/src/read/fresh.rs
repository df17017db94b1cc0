//! Fresh rows as Arrow batches, converted once however many scans read them.
//!
//! While a table's files stay the same, its fresh rows only grow at the end. So the batches belong to the layout,
//! and each view takes the prefix that it can see.

use std::sync::{Arc, OnceLock};

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema};
use fulmar_state::{Row, Table};
use fulmar_types::{Result, Zone};
use parking_lot::Mutex;

use super::Part;
use crate::batch::columns_of;

const MAX_BATCH_ROWS: usize = 8192;
/// A last batch shorter than this is rebuilt with the rows that follow it, so tiny commits leave no tiny batches.
const MIN_BATCH_ROWS: usize = 512;

#[derive(Default)]
pub(super) struct FreshBatches(Mutex<Vec<FreshBatch>>);

#[derive(Clone)]
pub(super) struct FreshBatch {
    pub rows: RecordBatch,
    pub zones: Arc<OnceLock<Vec<Zone>>>,
}

impl Part<'_> {
    pub(super) fn fresh_batches(&self) -> Result<Vec<FreshBatch>> {
        let wanted = self.fresh.len();
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let mut batches = self.layout.fresh_batches.0.lock();
        let mut converted: usize = batches.iter().map(|batch| batch.rows.num_rows()).sum();
        if converted < wanted {
            if let Some(short) = batches.pop_if(|last| last.rows.num_rows() < MIN_BATCH_ROWS) {
                converted -= short.rows.num_rows();
            }
            let added = self.fresh.rows().skip(converted);
            let added: Vec<&Row> = added.iter().map(|row| &row.values).collect();
            for rows in added.chunks(MAX_BATCH_ROWS) {
                batches.push(FreshBatch { rows: batch_of(&self.layout.table, rows)?, zones: Arc::default() });
            }
        }
        let mut left = wanted;
        let visible = batches.iter().map_while(|batch| {
            let rows = batch.rows.num_rows().min(left);
            left -= rows;
            let whole = rows == batch.rows.num_rows();
            let part = || FreshBatch { rows: batch.rows.slice(0, rows), zones: Arc::default() };
            (rows > 0).then(|| if whole { batch.clone() } else { part() })
        });
        Ok(visible.collect())
    }
}

fn batch_of(table: &Table, rows: &[&Row]) -> Result<RecordBatch> {
    let fields = table.columns.iter().map(|column| Field::new(&column.name, column.ty.arrow(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(schema, columns_of(table, rows)?, &options)?)
}
