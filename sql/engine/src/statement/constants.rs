//! Queries that read no table, such as `SELECT now()` and the VALUES of an INSERT, evaluated a row at a time.

use fulmar_binder::{Plan, Query};
use fulmar_functions::{Context, Expr, Slot, eval_row};
use fulmar_types::{Result, Value};

use super::cost::{self, INLINE_NODES};
use crate::Rows;

/// The mark of a query that is VALUES under any number of maps and filters.
pub struct Constants {
    /// Whether evaluation is sure to be short.
    pub is_cheap: bool,
}

/// A query's VALUES, and the nodes above it from the lowest up.
struct Pipeline<'a> {
    slots: Vec<Slot>,
    rows: &'a [Vec<Expr>],
    stages: Vec<Stage<'a>>,
}

enum Stage<'a> {
    Map(&'a [(Slot, Expr)]),
    Filter(&'a Expr),
}

impl<'a> Pipeline<'a> {
    fn of(mut plan: &'a Plan) -> Option<Self> {
        let mut stages = Vec::new();
        loop {
            let (stage, input) = match plan {
                Plan::Map { input, exprs } => (Stage::Map(exprs), input),
                Plan::Filter { input, predicate } => (Stage::Filter(predicate), input),
                Plan::Values { columns, rows } => {
                    stages.reverse();
                    return Some(Self { slots: columns.iter().map(|&(slot, _)| slot).collect(), rows, stages });
                }
                _ => return None,
            };
            stages.push(stage);
            plan = input;
        }
    }

    /// Fills `slots` for one row, and says whether the filters keep it.
    fn evaluate(&self, row: &[Expr], slots: &mut [Value], params: &[Value], context: &Context) -> Result<bool> {
        let eval = |expr, slots: &[Value]| eval_row(expr, &|slot| slots[slot.0 as usize].clone(), params, context);
        for (slot, expr) in self.slots.iter().zip(row) {
            slots[slot.0 as usize] = eval(expr, slots)?;
        }
        for stage in &self.stages {
            match stage {
                Stage::Map(exprs) => {
                    for (slot, expr) in *exprs {
                        slots[slot.0 as usize] = eval(expr, slots)?;
                    }
                }
                Stage::Filter(predicate) if eval(predicate, slots)? != Value::Bool(true) => return Ok(false),
                Stage::Filter(_) => {}
            }
        }
        Ok(true)
    }
}

impl Constants {
    pub fn recognize(query: &Query) -> Option<Self> {
        let pipeline = Pipeline::of(&query.plan)?;
        let mut cost = pipeline.rows.iter().flatten().map(cost::of_constant).sum::<usize>();
        for stage in &pipeline.stages {
            let each = match stage {
                Stage::Map(exprs) => exprs.iter().map(|(_, expr)| cost::of_constant(expr)).sum(),
                Stage::Filter(predicate) => cost::of_constant(predicate),
            };
            cost = cost.saturating_add(each.saturating_mul(pipeline.rows.len()));
        }
        Some(Self { is_cheap: cost <= INLINE_NODES })
    }
}

/// `None` if [`Constants::recognize`] would not have recognised the query.
pub fn evaluate(query: &Query, params: &[Value], context: &Context) -> Result<Option<Rows>> {
    let Some(pipeline) = Pipeline::of(&query.plan) else { return Ok(None) };
    let (mut cells, mut rows) = (Vec::with_capacity(pipeline.rows.len() * query.columns.len()), 0);
    if pipeline.stages.is_empty() && query.columns.iter().map(|column| &column.slot).eq(&pipeline.slots) {
        // The rows of an INSERT, whose values need not pass through slots.
        for row in pipeline.rows {
            context.check_cancelled()?;
            for expr in row {
                cells.push(eval_row(expr, &|_| Value::Null, params, context)?);
            }
        }
        return Ok(Some(Rows::values(cells, pipeline.rows.len())));
    }
    let mut slots = vec![Value::Null; query.slot_names.len()];
    for row in pipeline.rows {
        context.check_cancelled()?;
        if pipeline.evaluate(row, &mut slots, params, context)? {
            cells.extend(query.columns.iter().map(|column| slots[column.slot.0 as usize].clone()));
            rows += 1;
        }
    }
    Ok(Some(Rows::values(cells, rows)))
}
