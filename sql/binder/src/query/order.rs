//! The select list, ORDER BY and DISTINCT, which refer to one another by name, position and likeness.

use std::collections::HashSet;

use fulmar_functions::{Expr, Slot, WindowFunction};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast;

use super::select::{Target, TargetSource};
use super::{Relation, Tail};
use crate::binder::Binder;
use crate::coerce::check_comparable;
use crate::expr::{Operand, ranking};
use crate::parse::syntax::{Positioned, as_bare_name, unnested};
use crate::{Plan, SortKey, limits};

#[derive(Clone, Copy)]
pub(super) enum Distinct<'a> {
    No,
    Rows,
    On(&'a [ast::Expr]),
}

pub(super) struct Outputs<'a> {
    names: Vec<String>,
    /// The select list, and after it what is only sorted by.
    pub values: Vec<Operand>,
    sources: Vec<TargetSource<'a>>,
    /// Indexes into `values`, here and in `distinct_on`.
    order: Vec<(usize, &'a ast::OrderByExpr)>,
    distinct_on: Vec<usize>,
    distinct_rows: bool,
}

/// The index of the output column that a constant in ORDER BY or GROUP BY stands for.
pub(super) fn ordinal(syntax: &ast::Expr, width: usize, clause: &str) -> Result<Option<usize>> {
    let ast::Expr::Value(constant) = unnested(syntax) else { return Ok(None) };
    let number = match &constant.value {
        ast::Value::Placeholder(_) => return Ok(None),
        ast::Value::Number(digits, _) => digits.parse::<i32>().ok(),
        _ => None,
    };
    let error = match number {
        Some(number) if number >= 1 && number as usize <= width => return Ok(Some(number as usize - 1)),
        Some(number) => {
            Error::new(SqlState::InvalidColumnReference, format!("{clause} position {number} is not in select list"))
        }
        None => Error::new(SqlState::SyntaxError, format!("non-integer constant in {clause}")),
    };
    Err(error.at(syntax.position()))
}

pub(super) fn ambiguous(clause: &str, name: &ast::Ident) -> Error {
    Error::new(SqlState::AmbiguousColumn, format!("{clause} \"{}\" is ambiguous", name.value)).at(name.position())
}

impl<'a> Binder<'a> {
    pub(super) fn outputs(
        &mut self,
        targets: Vec<Target<'a>>,
        order: &'a [ast::OrderByExpr],
        distinct: Distinct<'a>,
    ) -> Result<Outputs<'a>> {
        let mut outputs = Outputs {
            names: Vec::new(),
            values: Vec::new(),
            sources: Vec::new(),
            order: Vec::new(),
            distinct_on: Vec::new(),
            distinct_rows: matches!(distinct, Distinct::Rows),
        };
        for Target { name, source } in targets {
            let value = self.target_value(&source)?;
            let subquery_name = || value.expr.slots().last().map(|&slot| self.info(slot).name.clone());
            outputs.names.push(name.or_else(subquery_name).unwrap_or_default());
            outputs.values.push(value);
            outputs.sources.push(source);
        }
        for key in order {
            let index = self.output_for(&key.expr, &mut outputs, "ORDER BY")?;
            if outputs.distinct_rows && index >= outputs.names.len() {
                let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
                return Err(Error::new(SqlState::InvalidColumnReference, message).at(key.expr.position()));
            }
            if outputs.order.iter().all(|(earlier, _)| *earlier != index) {
                outputs.order.push((index, key));
            }
        }
        match distinct {
            Distinct::No => {}
            Distinct::Rows => {
                (0..outputs.names.len()).try_for_each(|index| self.give_type(&mut outputs.values[index]))?
            }
            Distinct::On(keys) => self.distinct_on(keys, &mut outputs)?,
        }
        let whole_row = 0..if outputs.distinct_rows { outputs.names.len() } else { 0 };
        for Operand { expr, at } in whole_row.chain(outputs.distinct_on.clone()).map(|index| &outputs.values[index]) {
            check_comparable(expr.ty, "equality").map_err(|error| error.at(*at))?;
        }
        Ok(outputs)
    }

    fn give_type(&mut self, value: &mut Operand) -> Result<()> {
        if value.expr.ty == Type::Unknown {
            value.expr = self.resolve(value.clone())?;
        }
        Ok(())
    }

    /// The index of the value that a sort key means: an output column by name or position, or else an expression.
    fn output_for(&mut self, syntax: &'a ast::Expr, outputs: &mut Outputs<'a>, clause: &str) -> Result<usize> {
        let Outputs { names, values, sources, .. } = outputs;
        let mut index = ordinal(syntax, names.len(), clause)?;
        if let Some(name) = as_bare_name(syntax) {
            let mut named = (0..names.len()).filter(|&index| names[index] == name.value);
            index = named.next();
            if index.is_some_and(|first| named.any(|other| values[other].expr != values[first].expr)) {
                return Err(ambiguous(clause, name));
            }
        }
        let source = TargetSource::Syntax(syntax);
        let index = match index.or_else(|| sources.iter().position(|earlier| *earlier == source)) {
            Some(index) => index,
            None => {
                let value = self.operand(syntax)?;
                values.iter().position(|earlier| earlier.expr == value.expr).unwrap_or_else(|| {
                    values.push(value);
                    sources.push(source);
                    values.len() - 1
                })
            }
        };
        if values.len() > limits::OUTPUT_COLUMNS {
            let message = format!("target lists can have at most {} entries", limits::OUTPUT_COLUMNS);
            return Err(Error::new(SqlState::TooManyColumns, message));
        }
        self.give_type(&mut values[index]).map(|()| index)
    }

    fn distinct_on(&mut self, keys: &'a [ast::Expr], outputs: &mut Outputs<'a>) -> Result<()> {
        for key in keys {
            let index = self.output_for(key, outputs, "DISTINCT ON")?;
            if !outputs.distinct_on.contains(&index) {
                outputs.distinct_on.push(index);
            }
        }
        let mut leading = outputs.order.iter().take(outputs.distinct_on.len());
        if leading.all(|(index, _)| outputs.distinct_on.contains(index)) {
            return Ok(());
        }
        let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
        Err(Error::new(SqlState::InvalidColumnReference, message).at(keys.first().map_or(0, Positioned::position)))
    }

    /// Computes the outputs, and applies DISTINCT, ORDER BY and LIMIT.
    pub(super) fn arrange(&mut self, plan: Plan, outputs: Outputs<'a>, tail: Tail<'a>) -> Result<Relation> {
        let Outputs { names, mut values, order, distinct_on, distinct_rows, .. } = outputs;
        let (mut computed, mut taken) = (Vec::new(), HashSet::<Slot>::new());
        for (index, Operand { expr, .. }) in values.iter_mut().enumerate() {
            let is_own_slot =
                expr.as_slot().is_some_and(|slot| self.depth_of(slot) == self.depth() && taken.insert(slot));
            if !is_own_slot && expr.ty != Type::Unknown {
                computed.push(self.move_to_slot(names.get(index).map_or("sort key", String::as_str), expr));
            }
        }
        let mut plan = plan.map(computed);
        if distinct_rows {
            let keys = names.iter().zip(&mut values).map(|(name, value)| self.move_to_slot(name, &mut value.expr));
            plan = Plan::Aggregate { input: Box::new(plan), keys: keys.collect(), calls: Vec::new() };
        }
        let keys = order.iter().map(|&(index, syntax)| SortKey::new(values[index].expr.clone(), syntax));
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        if !distinct_on.is_empty() {
            let partition = distinct_on.iter().map(|&index| values[index].expr.clone()).collect();
            let within = keys.split_off(distinct_on.len().min(keys.len()));
            let number = self.new_slot("row_number");
            let is_first =
                Expr::compare(CompareOp::Eq, Expr::slot(number, Type::Int8), Expr::literal(Value::Int(1), Type::Int8));
            plan = ranking(plan, WindowFunction::RowNumber, number, partition, within).filter(is_first);
        }
        values.truncate(names.len());
        Ok(Relation { plan: self.sort_and_limit(plan, keys, tail)?, names, values })
    }

    /// Leaves a new slot in the expression's place.
    pub(super) fn move_to_slot(&mut self, name: &str, expr: &mut Expr) -> (Slot, Expr) {
        let slot = self.slot_for(name, expr);
        (slot, std::mem::replace(expr, Expr::slot(slot, expr.ty)))
    }
}
