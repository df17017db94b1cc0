//! LIMIT, OFFSET and FETCH.

use fulmar_functions::{Expr, ExprKind, WindowFunction};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast;

use super::{Count, Tail};
use crate::binder::Binder;
use crate::expr::{Clause, operator, ranking};
use crate::parse::syntax::foreign_syntax;
use crate::{Plan, SortKey, walk};

fn int8(number: i64) -> Expr {
    Expr::literal(Value::Int(number), Type::Int8)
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
            Some(Count::Fetch(ast::Fetch { percent: true, .. })) => return Err(foreign_syntax("PERCENT")),
            Some(Count::Fetch(ast::Fetch { quantity, with_ties, .. })) => {
                (Some(quantity.as_ref().map_or(Ok(int8(1)), |count| self.row_count(count, "LIMIT"))?), *with_ties)
            }
        };
        if with_ties && tail.order.is_empty() {
            return Err(Error::new(SqlState::SyntaxError, "WITH TIES cannot be specified without ORDER BY clause"));
        }
        let varies = |bound: &Option<Expr>| bound.as_ref().is_some_and(|bound| !bound.slots().is_empty());
        if varies(&offset) {
            return Err(Error::unsupported("a subquery or an outer column in OFFSET"));
        }
        match count {
            Some(count) if with_ties || !count.slots().is_empty() => {
                let plan = walk::attach(plan, self.take_steps())?;
                let plan = self.keep_leading(plan, keys.clone(), offset.clone(), count, with_ties)?;
                Ok(limited(sorted(plan, keys), offset, None))
            }
            count => Ok(limited(sorted(plan, keys), offset, count)),
        }
    }

    fn row_count(&mut self, syntax: &'a ast::Expr, construct: &'static str) -> Result<Expr> {
        let operand = self.in_clause(Clause::Count(construct), |binder| binder.operand(syntax))?;
        self.require(operand, Type::Int8, construct)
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
            let skipped = Expr { kind: ExprKind::Coalesce(vec![offset, int8(0)]), ty: Type::Int8 };
            rank = operator("-", vec![rank, skipped])?;
        }
        let some = Expr::compare(CompareOp::Gt, count.clone(), int8(0));
        let leads = Expr::all(vec![some, Expr::compare(CompareOp::LtEq, rank, count.clone())]);
        Ok(ranking(plan, function, slot, Vec::new(), keys).filter(Expr::any(vec![Expr::null_test(count), leads])))
    }
}
