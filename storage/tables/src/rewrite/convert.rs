//! Turns rows of a table's old definition into rows of its new one.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema};
use fulmar_state::{Column, Measure, Table, widen};
use fulmar_types::{Error, Result, SqlState, array_of, canonical, value_at};

use crate::aggregate::narrow;
use crate::read::RowBatch;

/// Takes every column of the old definition and gives every column of the new one, for the same rows.
pub type Transform = Arc<dyn Fn(&RecordBatch) -> Result<Vec<ArrayRef>> + Send + Sync>;

pub(super) struct Conversion {
    pub old: Arc<Table>,
    pub new: Arc<Table>,
    transform: Option<Transform>,
    /// For each new column, its position among the old.
    sources: Vec<Option<usize>>,
    /// Whether the old table has measures, and some measure is known not to be carried over as it is.
    changes_measures: AtomicBool,
}

impl Conversion {
    pub fn new(old: Arc<Table>, new: Arc<Table>, transform: Option<Transform>) -> Self {
        let sources: Vec<_> = new.columns.iter().map(|column| old.position_of_id(column.id)).collect();
        let is_carried_over = |(column, source): (&Column, &Option<usize>)| {
            let was = source.map(|source| &old.columns[source]);
            column.measure == was.and_then(|was| was.measure)
                && (column.measure.is_none() || was.is_some_and(|was| was.ty == column.ty))
        };
        let keeps_measures = new.is_aggregate() && new.columns.iter().zip(&sources).all(is_carried_over);
        Self { changes_measures: AtomicBool::new(old.is_aggregate() && !keeps_measures), old, new, transform, sources }
    }

    /// Whether it has to be given each key of an aggregate table once, as a query would see it.
    pub fn needs_merged_rows(&self) -> bool {
        self.old.is_aggregate() && (self.transform.is_some() || !self.takes_late_facts())
    }

    /// Whether a key's later facts may be converted apart from its earlier ones. That a transform changes the values of
    /// a measure, so that they may not, is learnt only from the rows.
    pub fn takes_late_facts(&self) -> bool {
        !self.changes_measures.load(Relaxed)
    }

    /// Blocks.
    pub fn convert(&self, batch: RowBatch) -> Result<RowBatch> {
        let RowBatch { columns: stored, rows } = batch;
        let width = self.old.columns.len();
        let narrowed = self.needs_merged_rows().then(|| narrow(&self.old, &stored)).transpose()?;
        let given = &narrowed.as_ref().unwrap_or(&stored)[..width];
        let mut columns = match &self.transform {
            Some(transform) => self.transformed(transform, given, rows)?,
            None => self.matched(given, rows)?,
        };
        self.check_not_null(&columns)?;

        if narrowed.is_some() {
            // Narrowing rounds a sum of floats and forgets when a `last` was written, so what is untouched goes as stored.
            let untouched: Vec<_> = (0..columns.len()).map(|at| self.untouched(at, given, &columns)).collect();
            for (position, column) in self.new.columns.iter().enumerate() {
                let order = match column.measure {
                    None => continue,
                    Some(Measure::Last { order_by: Some(id) }) => self.new.position_of_id(id),
                    Some(_) => None,
                };
                match untouched[position].filter(|_| order.is_none_or(|order| untouched[order].is_some())) {
                    Some(source) => columns[position] = stored[source].clone(),
                    None => self.changes_measures.store(true, Relaxed),
                }
            }
        }
        columns.extend_from_slice(&stored[width..]);
        Ok(RowBatch { columns, rows })
    }

    /// The old column that a new one is a plain copy of.
    fn untouched(&self, position: usize, given: &[ArrayRef], converted: &[ArrayRef]) -> Option<usize> {
        let (source, column) = (self.sources[position]?, &self.new.columns[position]);
        let (was, before, after) = (&self.old.columns[source], &given[source], &converted[position]);
        let is_same_column = (was.ty, was.measure) == (column.ty, column.measure);
        (is_same_column && (Arc::ptr_eq(before, after) || before == after)).then_some(source)
    }

    fn transformed(&self, transform: &Transform, given: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let outputs = transform(&record_batch(&self.old, given, rows)?)?;
        if outputs.len() != self.new.columns.len() || outputs.iter().any(|array| array.len() != rows) {
            return Err(Error::internal(format!(
                "a rewrite of table \"{}\" gave rows of another shape",
                self.new.name
            )));
        }
        outputs.iter().zip(&self.new.columns).map(|(array, column)| canonical(array, column.ty)).collect()
    }

    fn matched(&self, given: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let array =
            |(column, source): (&Column, &Option<usize>)| match source.map(|at| (&given[at], self.old.type_at(at))) {
                Some((array, ty)) if ty == column.ty => Ok(array.clone()),
                Some((array, ty)) => {
                    let values: Vec<_> = (0..rows).map(|row| widen(&value_at(array, ty, row), column.ty)).collect();
                    array_of(column.ty, &values)
                }
                None => array_of(column.ty, std::iter::repeat_n(&column.missing, rows)),
            };
        self.new.columns.iter().zip(&self.sources).map(array).collect()
    }

    fn check_not_null(&self, columns: &[ArrayRef]) -> Result<()> {
        let mut columns = self.new.columns.iter().zip(columns);
        let Some((column, _)) = columns.find(|(column, array)| column.not_null && array.logical_null_count() > 0)
        else {
            return Ok(());
        };
        let message = format!("column \"{}\" of relation \"{}\" contains null values", column.name, self.new.name);
        Err(Error::new(SqlState::NotNullViolation, message).table(&self.new.name).column(&column.name))
    }
}

/// The table's own columns among `columns`, which have their declared types.
fn record_batch(table: &Table, columns: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
    let fields: Vec<_> = table.columns.iter().map(|column| Field::new(&column.name, column.ty.arrow(), true)).collect();
    let (columns, options) = (columns[..fields.len()].to_vec(), RecordBatchOptions::new().with_row_count(Some(rows)));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
}
