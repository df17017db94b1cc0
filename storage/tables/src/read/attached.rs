//! Rows that a view reads as a table although its catalog does not have them: a table at another version, a system
//! table, what a data-modifying WITH query returned, or a portion.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_state::{Fresh, FreshRow, RowSet, Table, TableState};

use super::fresh::FreshBatches;
use super::{Layout, Part};
use crate::batch::row_of;
use crate::depot::Shipped;

/// Keeps its files from being deleted.
#[derive(Clone)]
pub struct Attached {
    fresh: Fresh,
    layout: Arc<Layout>,
    dead: [RowSet; 2],
    /// In place of `fresh`.
    shipped: Option<Arc<Shipped>>,
}

impl Attached {
    /// Each batch has all the table's columns, in their canonical form.
    pub fn rows(table: Arc<Table>, batches: Vec<RecordBatch>) -> Self {
        let (mut fresh, mut layout) = (Fresh::default(), Layout::new(table.clone(), Vec::new()));
        if table.sort_by.is_empty() && table.keys.is_empty() {
            layout.fresh_batches = FreshBatches::given(batches);
        } else {
            // A table with an order can be sought, which takes an index.
            let table = &*table;
            let rows =
                batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|row| row_of(table, batch.columns(), row)));
            fresh.extend(table, rows.zip(0..).map(|(values, id)| FreshRow { id, version: 0, values }));
        }
        Self { fresh, layout: Arc::new(layout), dead: Default::default(), shipped: None }
    }

    pub(super) fn state(state: &TableState, layout: Arc<Layout>) -> Self {
        Self { fresh: state.fresh.clone(), layout, dead: [state.dead.clone(), RowSet::new()], shipped: None }
    }

    pub(crate) fn portion(layout: Arc<Layout>, dead: [RowSet; 2], shipped: Shipped) -> Self {
        Self { fresh: Fresh::default(), layout, dead, shipped: Some(Arc::new(shipped)) }
    }

    /// The definition that its rows have.
    pub fn table(&self) -> &Arc<Table> {
        &self.layout.table
    }

    pub(super) fn hiding(&self, rows: &RowSet) -> Self {
        let mut fewer = self.clone();
        fewer.dead[1].add(rows);
        fewer
    }

    pub(super) fn part(&self) -> Part<'_> {
        let part = self.part_to_scan();
        let Some(shipped) = part.shipped else { return part };
        Part { fresh: shipped.rows(&self.layout.table), layout: self.layout.for_seeks(), ..part }
    }

    pub(super) fn part_to_scan(&self) -> Part<'_> {
        Part { fresh: &self.fresh, layout: &self.layout, dead: self.dead.each_ref(), shipped: self.shipped.as_deref() }
    }
}

impl fmt::Debug for Attached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attached").field("table", &self.table().name).finish_non_exhaustive()
    }
}
