//! Queries that only compute from the rows that a stage kept, as most RETURNING and DO UPDATE clauses do. They need no
//! executor, and keep the rows' order.

use std::collections::HashMap;

use fulmar_binder::{Plan, Query};
use fulmar_functions::{Expr, Slot};
use fulmar_state::TableId;
use fulmar_types::Result;

use crate::block::{Block, Inputs};
use crate::statement::cost;

pub struct Projection {
    pub source: TableId,
    steps: Vec<Step>,
    outputs: Vec<usize>,
    /// Whether a few rows are sure to take little time.
    pub is_cheap: bool,
}

enum Step {
    Compute(Expr),
    Filter(Expr),
}

impl Projection {
    /// `is_kept` tells the tables whose rows will be at hand.
    pub fn recognize(query: &Query, is_kept: impl Fn(TableId) -> bool) -> Option<Self> {
        let (mut plan, mut nodes) = (&query.plan, Vec::new());
        while let Plan::Map { input, .. } | Plan::Filter { input, .. } = plan {
            nodes.push(std::mem::replace(&mut plan, input));
        }
        let Plan::Scan { table, columns } = plan else { return None };
        if !is_kept(table.id) {
            return None;
        }
        let mut indexes: HashMap<Slot, usize> = columns.iter().copied().collect();
        let (mut width, mut steps, mut is_cheap) = (table.columns.len(), Vec::new(), true);
        let mut over_columns = |expr: &Expr, indexes: &HashMap<Slot, usize>| {
            let mut expr = expr.clone();
            expr.replace(&mut |part| Some(Expr::slot(Slot(*indexes.get(&part.as_slot()?)? as u32), part.ty)));
            is_cheap &= cost::is_cheap(&expr);
            expr
        };
        for node in nodes.into_iter().rev() {
            match node {
                Plan::Filter { predicate, .. } => steps.push(Step::Filter(over_columns(predicate, &indexes))),
                Plan::Map { exprs, .. } => {
                    for (slot, expr) in exprs {
                        let expr = over_columns(expr, &indexes);
                        indexes.insert(*slot, expr.as_slot().map_or(width, |copied| copied.0 as usize));
                        if expr.as_slot().is_none() {
                            steps.push(Step::Compute(expr));
                            width += 1;
                        }
                    }
                }
                _ => return None,
            }
        }
        let outputs = query.columns.iter().map(|column| indexes.get(&column.slot).copied()).collect::<Option<_>>()?;
        Some(Self { source: table.id, steps, outputs, is_cheap })
    }

    pub fn apply(&self, mut block: Block, inputs: Inputs<'_>) -> Result<Block> {
        for step in &self.steps {
            match step {
                Step::Compute(expr) => block.push_column(expr, inputs)?,
                Step::Filter(predicate) => block.filter(predicate, inputs)?,
            }
        }
        Ok(block.select(&self.outputs))
    }
}
