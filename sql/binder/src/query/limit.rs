//! LIMIT, OFFSET and FETCH.

use fulmar_functions::clause::clause_call;
use fulmar_functions::{Expr, ExprKind, WindowFunction};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast;

use super::{Count, Tail};
use crate::binder::Binder;
use crate::expr::{Clause, operator, ranking};
use crate::{JoinKind, Plan, SortKey, walk};

fn int8(number: i64) -> Expr {
    Expr::literal(Value::Int(number), Type::Int8)
}

fn or_zero(offset: Expr) -> Expr {
    Expr { kind: ExprKind::Coalesce(vec![offset, int8(0)]), ty: Type::Int8 }
}

fn sorted(plan: Plan, keys: Vec<SortKey>) -> Plan {
    if keys.is_empty() { plan } else { Plan::Sort { input: Box::new(plan), keys } }
}

fn limited(plan: Plan, offset: Option<Expr>, count: Option<Expr>) -> Plan {
    if offset.is_none() && count.is_none() { plan } else { Plan::Limit { input: Box::new(plan), offset, count } }
}

impl<'a> Binder<'a> {
    pub(super) fn sort_and_limit(&mut self, plan: Plan, keys: Vec<SortKey>, tail: Tail<'a>) -> Result<Plan> {
        let offset = tail.offset.map(|offset| self.row_count(offset, "OFFSET")).transpose()?;
        let (count, with_ties) = match tail.count {
            None => (None, false),
            Some(Count::Limit(count)) => (Some(self.row_count(count, "LIMIT")?), false),
            Some(Count::Fetch(ast::Fetch { quantity, with_ties, .. })) => {
                (Some(quantity.as_ref().map_or(Ok(int8(1)), |count| self.row_count(count, "LIMIT"))?), *with_ties)
            }
        };
        if with_ties && tail.order.is_empty() {
            return Err(Error::new(SqlState::SyntaxError, "WITH TIES cannot be specified without ORDER BY clause"));
        }
        let varies = |bound: &Expr| !bound.slots().is_empty();
        let (mut plan, mut offset, mut count) = (walk::attach(plan, self.take_steps())?, offset, count);
        if let Some(count) = count.take_if(|count| with_ties || varies(count)) {
            let count = if with_ties { clause_call("limit", vec![clause_call("ties", vec![count])]) } else { count };
            plan = self.keep_leading(plan, keys.clone(), offset.clone(), count, with_ties)?;
        }
        if let Some(offset) = offset.take_if(|offset| varies(offset)) {
            let slot = self.new_slot("row_number");
            let is_past = Expr::compare(CompareOp::Gt, Expr::slot(slot, Type::Int8), or_zero(offset));
            plan = ranking(plan, WindowFunction::RowNumber, slot, Vec::new(), keys.clone()).filter(is_past);
        }
        Ok(limited(sorted(plan, keys), offset, count))
    }

    fn row_count(&mut self, syntax: &'a ast::Expr, construct: &'static str) -> Result<Expr> {
        let operand = self.in_clause(Clause::Count(construct), |binder| binder.operand(syntax))?;
        let count = self.require(operand, Type::Int8, construct)?;
        let count = self.drawn_once(count);
        Ok(if count.slots().is_empty() { count } else { clause_call(&construct.to_lowercase(), vec![count]) })
    }

    /// For an argument of a clause, which has one value for all rows even if it is volatile.
    pub fn drawn_once(&mut self, mut value: Expr) -> Expr {
        if value.is_volatile() && value.slots().is_empty() {
            let drawn = Plan::unit().map(vec![self.move_to_slot("argument", &mut value)]);
            self.level.steps.push(Plan::unit().join(JoinKind::Single, drawn, Expr::boolean(true)));
        }
        value
    }

    /// Keeps the first `offset + count` rows by ranking them, for the counts that `Plan::Limit` cannot take.
    fn keep_leading(
        &mut self,
        plan: Plan,
        keys: Vec<SortKey>,
        offset: Option<Expr>,
        count: Expr,
        with_ties: bool,
    ) -> Result<Plan> {
        let function = if with_ties { WindowFunction::Rank } else { WindowFunction::RowNumber };
        let slot = self.new_slot(function.name());
        let mut rank = Expr::slot(slot, Type::Int8);
        if let Some(offset) = offset {
            rank = operator("-", vec![rank, or_zero(offset)])?;
        }
        let some = Expr::compare(CompareOp::Gt, count.clone(), int8(0));
        let leads = Expr::all(vec![some, Expr::compare(CompareOp::LtEq, rank, count.clone())]);
        Ok(ranking(plan, function, slot, Vec::new(), keys).filter(Expr::any(vec![Expr::null_test(count), leads])))
    }
}
