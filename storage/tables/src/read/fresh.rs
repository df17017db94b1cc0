//! Fresh rows as Arrow batches, converted once however many scans read them.
//!
//! While a table's files stay the same, its fresh rows only grow at the end, and the dead keep their places. So the
//! batches belong to the layout, and each view takes the prefix that it can see and drops its own dead from that.

use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow_schema::{Field, Schema};
use arrow_select::filter::filter_record_batch;
use fulmar_state::{FreshRow, Row, Table};
use fulmar_types::{Result, Zone};
use parking_lot::Mutex;

use super::Part;
use crate::batch::columns_of;
use crate::files::consecutive_ids;

const MAX_BATCH_ROWS: usize = 8192;
/// A last batch shorter than this is rebuilt with the rows that follow it, so tiny commits leave no tiny batches.
const MIN_BATCH_ROWS: usize = 512;

#[derive(Default)]
pub(super) struct FreshBatches {
    /// Rows that came as batches, and are in no index.
    pub given: Vec<(RecordBatch, Zones)>,
    converted: Mutex<Converted>,
}

#[derive(Default)]
struct Converted {
    batches: Vec<FreshBatch>,
    /// What they were made from. A transaction that rolls back to a savepoint may put other rows in the same places.
    rows: Vec<Row>,
}

#[derive(Clone)]
pub(crate) struct FreshBatch {
    /// The table's columns, and then the row ids, which ascend.
    pub rows: RecordBatch,
    pub zones: Zones,
}

/// Worked out when a planner first asks.
type Zones = Arc<OnceLock<Vec<Zone>>>;

impl FreshBatches {
    pub fn given(batches: Vec<RecordBatch>) -> Self {
        let given = batches.into_iter().filter(|batch| batch.num_rows() > 0).map(|batch| (batch, Zones::default()));
        Self { given: given.collect(), converted: Mutex::default() }
    }
}

impl Converted {
    fn pop(&mut self) {
        let rows = self.batches.pop().map_or(0, |batch| batch.rows.num_rows());
        self.rows.truncate(self.rows.len() - rows);
    }
}

impl Part<'_> {
    /// The live fresh rows: the table's columns, and then the row ids.
    pub(crate) fn live_fresh_batches(&self) -> Result<Vec<RecordBatch>> {
        let mut live = Vec::new();
        for batch in self.fresh_batches()? {
            live.push(self.without_dead(batch.rows)?);
        }
        live.retain(|batch| batch.num_rows() > 0);
        Ok(live)
    }

    fn without_dead(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let ids = batch.column(self.layout.table.row_id_position()).as_primitive::<Int64Type>().values();
        let span = ids[0] as u64..ids[ids.len() - 1] as u64 + 1;
        if !self.dead.iter().any(|dead| dead.any_in(span.clone())) {
            return Ok(batch);
        }
        let mut keep = vec![true; ids.len()];
        for dead in self.dead {
            // A transaction's set goes on naming the rows that it has dropped, so either side may be the shorter.
            if dead.count_in(span.clone()) > ids.len() as u64 / 4 {
                keep.iter_mut().zip(ids).for_each(|(keep, &id)| *keep &= !dead.contains(id as u64));
            } else {
                let places = dead.range(span.clone()).filter_map(|id| ids.binary_search(&(id as i64)).ok());
                places.for_each(|place| keep[place] = false);
            }
        }
        Ok(filter_record_batch(&batch, &BooleanArray::from(keep))?)
    }

    /// With the dead rows. None is empty.
    pub(crate) fn fresh_batches(&self) -> Result<Vec<FreshBatch>> {
        if let Some(shipped) = self.shipped {
            return Ok(shipped.batches.clone());
        }
        let (table, cache, fresh) = (&*self.layout.table, &self.layout.fresh_batches, self.fresh.rows());
        if fresh.is_empty() {
            let mut next_id = 0;
            let numbered = cache.given.iter().map(|(batch, zones)| {
                let ids = consecutive_ids(next_id, batch.num_rows());
                next_id += ids.len() as u64;
                Ok(FreshBatch { zones: zones.clone(), ..batch_of(table, batch.columns().to_vec(), ids)? })
            });
            return numbered.collect();
        }
        let mut converted = cache.converted.lock();
        while let Some(last) = converted.rows.len().min(fresh.len()).checked_sub(1)
            && !Arc::ptr_eq(&converted.rows[last], &fresh[last].values)
        {
            converted.pop();
        }
        if converted.rows.len() < fresh.len() {
            if converted.batches.last().is_some_and(|last| last.rows.num_rows() < MIN_BATCH_ROWS) {
                converted.pop();
            }
            let added = fresh.skip(converted.rows.len());
            for rows in added.iter().collect::<Vec<&FreshRow>>().chunks(MAX_BATCH_ROWS) {
                let values: Vec<&Row> = rows.iter().map(|row| &row.values).collect();
                let ids = Int64Array::from_iter_values(rows.iter().map(|row| row.id as i64));
                converted.batches.push(batch_of(table, columns_of(table, &values)?, Arc::new(ids))?);
                converted.rows.extend(values.into_iter().cloned());
            }
        }
        let mut left = fresh.len();
        let visible = converted.batches.iter().map_while(|batch| {
            let rows = batch.rows.num_rows().min(left);
            left -= rows;
            let whole = rows == batch.rows.num_rows();
            let part = || FreshBatch { rows: batch.rows.slice(0, rows), zones: Arc::default() };
            (rows > 0).then(|| if whole { batch.clone() } else { part() })
        });
        Ok(visible.collect())
    }
}

pub(crate) fn batch_of(table: &Table, mut columns: Vec<ArrayRef>, ids: ArrayRef) -> Result<FreshBatch> {
    let fields = table.columns.iter().map(|column| Field::new(&column.name, column.ty.arrow(), true));
    let fields: Vec<_> = fields.chain([Field::new("row id", ids.data_type().clone(), false)]).collect();
    columns.push(ids);
    Ok(FreshBatch { rows: RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?, zones: Arc::default() })
}
