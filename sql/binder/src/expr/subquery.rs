//! Subqueries in expressions. Each becomes a join, and the expression reads the slot that the join yields.

use fulmar_functions::Expr;
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast;

use super::{Operand, not_if};
use crate::binder::Binder;
use crate::parse::syntax::Positioned;
use crate::{JoinKind, Plan, walk};

impl<'a> Binder<'a> {
    pub(super) fn subquery(&mut self, query: &'a ast::Query) -> Result<(Plan, Vec<Operand>)> {
        if let Some(place) = self.level.clause.standalone() {
            return Err(Error::new(SqlState::FeatureNotSupported, format!("cannot use subquery in {place}")));
        }
        let reads_before = self.expansion.fresh_reads.len();
        let relation = self.query(query)?;
        let (mut plan, columns) = self.expose(relation)?;
        let reads = &mut self.expansion.fresh_reads[reads_before..];
        if !reads.is_empty() && !walk::is_correlated(&mut plan) {
            reads.iter_mut().for_each(|read| read.is_early = true);
        }
        let fields = columns.into_iter().map(|column| {
            let (expr, info) = (column.expr(), self.info(column.slot));
            (info.name, info.origin) = (column.name, None);
            Operand { expr, at: query.position() }
        });
        Ok((plan, fields.collect()))
    }

    fn subquery_of_width(&mut self, query: &'a ast::Query, width: usize) -> Result<(Plan, Vec<Operand>)> {
        let (plan, fields) = self.subquery(query)?;
        if fields.len() != width {
            let excess = if fields.len() > width { "many" } else { "few" };
            return Err(Error::new(SqlState::SyntaxError, format!("subquery has too {excess} columns")));
        }
        Ok((plan, fields))
    }

    pub(super) fn scalar_subquery(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let (plan, fields) = self.subquery(query)?;
        let Ok([only]) = <[Operand; 1]>::try_from(fields) else {
            return Err(Error::new(SqlState::SyntaxError, "subquery must return only one column"));
        };
        self.join_single(plan);
        Ok(only.expr)
    }

    pub(super) fn row_subquery(&mut self, query: &'a ast::Query, width: usize) -> Result<Vec<Operand>> {
        let (plan, fields) = self.subquery_of_width(query, width)?;
        self.join_single(plan);
        Ok(fields)
    }

    /// The fields of a subquery's only row, however many they are.
    pub fn single_row(&mut self, query: &'a ast::Query) -> Result<Vec<Operand>> {
        let (plan, fields) = self.subquery(query)?;
        self.join_single(plan);
        Ok(fields)
    }

    pub(super) fn exists(&mut self, query: &'a ast::Query, negated: bool) -> Result<Expr> {
        let (plan, _) = self.subquery(query)?;
        Ok(not_if(negated, self.join_mark("exists", plan, Expr::boolean(true))))
    }

    pub(super) fn in_subquery(&mut self, left: &'a ast::Expr, query: &'a ast::Query, negated: bool) -> Result<Expr> {
        Ok(not_if(negated, self.any_of_subquery(left, "=", query, false)?))
    }

    /// A test holds for all rows if its negation holds for none.
    pub(super) fn any_of_subquery(
        &mut self,
        left: &'a ast::Expr,
        symbol: &str,
        query: &'a ast::Query,
        all: bool,
    ) -> Result<Expr> {
        let left = self.row_evaluated_once(left)?;
        let (plan, right) = self.subquery_of_width(query, left.len())?;
        let test = Operand { expr: self.apply_to_rows(left, symbol, right)?, at: query.position() };
        let test = self.require(test, Type::Bool, "ANY or ALL")?;
        Ok(not_if(all, self.join_mark("any", plan, not_if(all, test))))
    }

    pub(super) fn join_single(&mut self, subquery: Plan) {
        self.level.steps.push(Plan::unit().join(JoinKind::Single, subquery, Expr::boolean(true)));
    }

    fn join_mark(&mut self, name: &str, subquery: Plan, on: Expr) -> Expr {
        let mark = self.new_slot(name);
        self.level.steps.push(Plan::unit().join(JoinKind::Mark(mark), subquery, on));
        Expr::slot(mark, Type::Bool)
    }
}
