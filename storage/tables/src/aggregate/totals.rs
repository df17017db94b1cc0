//! A digest of facts that no merge may change.

use std::mem;
use std::sync::Arc;

use arrow_array::ArrayRef;
use fulmar_state::{Measure, Table};
use fulmar_types::{Result, Value, value_at};

use super::facts::{Facts, Folded, order_value};
use super::groups::Groups;
use super::partial::{Partial, Rule};

/// Each measure over all the facts, whatever their keys. Of a sketch it keeps only whether there is one.
#[derive(Clone, Debug)]
pub(crate) struct Totals {
    table: Arc<Table>,
    measures: Vec<(usize, Rule, Partial)>,
}

impl Totals {
    pub fn new(table: &Arc<Table>) -> Self {
        let measure = |position| Some((position, Rule::of(table, position)?, Partial::default()));
        Self { table: table.clone(), measures: (0..table.columns.len()).filter_map(measure).collect() }
    }

    /// Takes the table's columns in either stored form, and then row ids.
    pub fn add(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let rows = columns.first().map_or(0, |array| array.len());
        if rows == 0 || self.measures.is_empty() {
            return Ok(());
        }
        let (table, all) = (&self.table, Groups::of(None, rows));
        let stored: Vec<_> = columns.iter().cloned().map(Some).collect();
        let facts = Facts::new(table, &stored);
        let newest = facts.newest(&all);
        for (position, rule, total) in &mut self.measures {
            if rule.measure == Measure::SketchUnion {
                let present = columns[*position].null_count() < rows;
                *total = if present { Partial::Value(Value::Bytes(Vec::new())) } else { mem::take(total) };
                continue;
            }
            let state = match facts.fold(*position, &all, &newest)? {
                Folded::Partial(_, mut states) => states.pop().unwrap_or_default(),
                Folded::Plain(array) => {
                    let order = match rule.order_by {
                        Some(by) => value_at(&facts.fold(by, &all, &newest)?.narrow()?.0, table.type_at(by), 0),
                        None => Value::Null,
                    };
                    let id = facts.stored_id(newest.value(0)).unwrap_or_default();
                    let cell = Partial::Value(value_at(&array, rule.ty, 0));
                    rule.place(cell, id, |by| order_value(order, table.type_at(by)))
                }
            };
            rule.merge(total, if rule.measure == Measure::Sum { state.widened() } else { state });
        }
        Ok(())
    }
}

impl PartialEq for Totals {
    fn eq(&self, other: &Self) -> bool {
        self.measures.iter().map(|(.., total)| total).eq(other.measures.iter().map(|(.., total)| total))
    }
}
