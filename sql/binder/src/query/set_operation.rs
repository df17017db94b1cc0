//! UNION, INTERSECT and EXCEPT. A run of like unions is one node, however long.

use fulmar_functions::Expr;
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::{Relation, Tail};
use crate::binder::Binder;
use crate::coerce::{check_comparable, common_type};
use crate::expr::Operand;
use crate::parse::syntax::{Positioned, foreign_syntax};
use crate::{Plan, SetOp, walk};

impl<'a> Binder<'a> {
    pub(super) fn set_operation(&mut self, mut body: &'a SetExpr) -> Result<Relation> {
        let mut chain = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            let op = match op {
                SetOperator::Union => SetOp::Union,
                SetOperator::Intersect => SetOp::Intersect,
                SetOperator::Except => SetOp::Except,
                SetOperator::Minus => return Err(foreign_syntax("MINUS")),
            };
            let all = match set_quantifier {
                SetQuantifier::All => true,
                SetQuantifier::Distinct | SetQuantifier::None => false,
                _ => return Err(foreign_syntax("BY NAME")),
            };
            chain.push((op, all, &**right));
            body = left;
        }
        chain.reverse();
        let mut result = self.body(body, Tail::default())?;
        for run in chain.chunk_by(|a, b| a.0 == SetOp::Union && (a.0, a.1) == (b.0, b.1)) {
            let mut arms = vec![(result, 0)];
            for (.., arm) in run {
                arms.push((self.body(arm, Tail::default())?, arm.position()));
            }
            result = self.combine_arms(run[0].0, run[0].1, arms)?;
        }
        Ok(result)
    }

    /// Each arm comes with its position.
    pub(super) fn combine_arms(&mut self, op: SetOp, all: bool, arms: Vec<(Relation, usize)>) -> Result<Relation> {
        let construct = match op {
            SetOp::Union => "UNION",
            SetOp::Intersect => "INTERSECT",
            SetOp::Except => "EXCEPT",
        };
        let names = arms[0].0.names.clone();
        if let Some((_, at)) = arms.iter().find(|(arm, _)| arm.names.len() != names.len()) {
            let message = format!("each {construct} query must have the same number of columns");
            return Err(Error::new(SqlState::SyntaxError, message).at(*at));
        }
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for (index, name) in names.iter().enumerate() {
            let column = || arms.iter().map(|(arm, _)| &arm.values[index]);
            // PostgreSQL types the arms in pairs, so two untyped ones at the start make text.
            let text = Operand { expr: Expr::literal(Value::Null, Type::Text), at: 0 };
            let start = column().take(2).all(|value| value.expr.ty == Type::Unknown).then_some(&text);
            let ty = common_type(start.into_iter().chain(column()), construct)?;
            if !(all && op == SetOp::Union) {
                check_comparable(ty, "equality").map_err(|error| error.at(arms[0].0.values[index].at))?;
            }
            let slot = self.slot_carrying(name, ty, column().map(|value| &value.expr));
            if column().all(|value| value.expr.ty == ty) {
                self.info(slot).modifier = self.common_modifier(column().map(|value| &value.expr));
            }
            columns.push((slot, ty));
            values.push(Operand { expr: Expr::slot(slot, ty), at: arms[0].0.values[index].at });
        }
        let types: Vec<_> = columns.iter().map(|&(_, ty)| ty).collect();
        let inputs = arms.into_iter().map(|(arm, _)| self.settle(arm.plan, &names, arm.values, &types));
        let plan = Plan::SetOp { op, all, inputs: inputs.collect::<Result<_>>()?, columns };
        Ok(Relation { plan: walk::shallow(plan)?, names, values })
    }
}
