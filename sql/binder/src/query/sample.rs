//! TABLESAMPLE. Both methods take each row by its own chance.

use fulmar_functions::Expr;
use fulmar_functions::clause::clause_call;
use fulmar_types::{CompareOp, Error, Result, SqlState, Type};
use sqlparser::ast;

use crate::binder::Binder;
use crate::expr::{Clause, operator};
use crate::parse::query_syntax::Sample;
use crate::{Plan, walk};

impl<'a> Binder<'a> {
    /// `plan` is that of the last item in scope.
    pub(super) fn sampled(&mut self, mut plan: Plan, sample: &Sample<'a>) -> Result<Plan> {
        let item = self.level.scope.items.pop().ok_or_else(|| Error::internal("a sample has no table"))?;
        let Some(table) = item.table.clone() else {
            let message = "TABLESAMPLE clause can only be applied to tables and materialized views";
            return Err(Error::new(SqlState::FeatureNotSupported, message));
        };
        let share = clause_call("sample_share", vec![self.sample_argument(sample.percent, Type::Float4)?]);
        let draw = match sample.seed {
            None => operator("random", Vec::new())?,
            Some(_) if table.is_aggregate() => return Err(Error::unsupported("REPEATABLE for an aggregate table")),
            Some(seed) => {
                let seed = clause_call("sample_seed", vec![self.sample_argument(seed, Type::Float8)?]);
                let row_id = self.new_slot("row id");
                plan.each_node(&mut |node| {
                    if let Plan::Scan { columns, .. } = node {
                        columns.push((row_id, table.row_id_position()));
                    }
                });
                clause_call("sample_draw", vec![seed, Expr::slot(row_id, Type::Int8)])
            }
        };
        self.level.scope.items.push(item);
        Ok(walk::attach(plan, self.take_steps())?.filter(Expr::compare(CompareOp::Lt, draw, share)))
    }

    fn sample_argument(&mut self, syntax: &'a ast::Expr, ty: Type) -> Result<Expr> {
        let operand = self.in_clause(Clause::Write("TABLESAMPLE"), |binder| binder.operand(syntax))?;
        let value = self.require(operand, ty, "TABLESAMPLE")?;
        Ok(self.drawn_once(value))
    }
}
