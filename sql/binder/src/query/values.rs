//! VALUES lists.

use fulmar_functions::Expr;
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast;

use super::Relation;
use crate::binder::Binder;
use crate::coerce::common_type;
use crate::expr::{Clause, Operand};
use crate::parse::syntax::{Positioned, foreign_syntax};
use crate::scope::Column;
use crate::{Plan, SetOp, limits, walk};

/// The number of entries in each row.
pub(crate) fn width_of(values: &ast::Values) -> Result<usize> {
    let ast::Values { explicit_row: false, value_keyword: false, rows } = values else {
        return Err(foreign_syntax("ROW"));
    };
    let width = rows.first().map_or(0, |first| first.content.len());
    if let Some(odd) = rows.iter().find(|row| row.content.len() != width) {
        let error = Error::new(SqlState::SyntaxError, "VALUES lists must all be the same length");
        return Err(error.at(odd.opening_token.0.span.position()));
    }
    if width > limits::OUTPUT_COLUMNS {
        let message = format!("VALUES lists can have at most {} entries", limits::OUTPUT_COLUMNS);
        return Err(Error::new(SqlState::TooManyColumns, message));
    }
    Ok(width)
}

impl<'a> Binder<'a> {
    pub(super) fn values(&mut self, syntax: &'a ast::Values) -> Result<Relation> {
        let width = width_of(syntax)?;
        self.level.clause = Clause::Values;
        let rows = syntax.rows.iter().map(|row| Ok((self.operands(&row.content)?, self.take_steps())));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for index in 0..width {
            let column = || rows.iter().map(|(row, _)| &row[index]);
            let (name, ty) = (format!("column{}", index + 1), common_type(column(), "VALUES")?);
            let slot = self.slot_carrying(&name, ty, column().map(|value| &value.expr));
            if column().all(|value| value.expr.ty == ty) {
                self.info(slot).modifier = self.common_modifier(column().map(|value| &value.expr));
            }
            values.push(Operand { expr: Expr::slot(slot, ty), at: rows[0].0[index].at });
            columns.push(Column { name, slot, ty });
        }
        let rows = rows.into_iter().map(|(row, steps)| {
            let row = row.into_iter().zip(&columns).map(|(value, column)| self.coerce(value, column.ty));
            Ok((row.collect::<Result<_>>()?, steps))
        });
        let rows = rows.collect::<Result<_>>()?;
        let plan = self.rows_plan(&columns, rows)?;
        Ok(Relation { plan, names: columns.into_iter().map(|column| column.name).collect(), values })
    }

    /// Each row comes with its steps. Those that have any are computed apart, and united with the rest.
    pub fn rows_plan(&mut self, columns: &[Column], rows: Vec<(Vec<Expr>, Vec<Plan>)>) -> Result<Plan> {
        let typed: Vec<(_, Type)> = columns.iter().map(|column| (column.slot, column.ty)).collect();
        if rows.iter().all(|(_, steps)| steps.is_empty()) {
            return Ok(Plan::Values { columns: typed, rows: rows.into_iter().map(|(row, _)| row).collect() });
        }
        if rows.len() == 1 {
            let (row, steps) = rows.into_iter().next().unwrap_or_default();
            return Ok(walk::attach(Plan::unit(), steps)?.map(typed.iter().map(|&(slot, _)| slot).zip(row).collect()));
        }
        let mut inputs = Vec::new();
        let mut rows = rows.into_iter().peekable();
        while let Some(first) = rows.next() {
            let is_plain = first.1.is_empty();
            let mut run = vec![first];
            run.extend(std::iter::from_fn(|| rows.next_if(|(_, steps)| is_plain && steps.is_empty())));
            let own =
                columns.iter().map(|column| Column { slot: self.slot_like(column.slot, column.ty), ..column.clone() });
            let own: Vec<_> = own.collect();
            inputs.push((self.rows_plan(&own, run)?, own.iter().map(|column| column.slot).collect()));
        }
        Ok(Plan::SetOp { op: SetOp::Union, all: true, inputs, columns: typed })
    }
}
