//! CASE, COALESCE and NULLIF.

use fulmar_functions::{Expr, ExprKind};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast;

use super::compare::comparison_type;
use super::{Operand, not};
use crate::Plan;
use crate::binder::Binder;
use crate::coerce::{Category, category, common_type};

impl<'a> Binder<'a> {
    pub(super) fn case(
        &mut self,
        subject: Option<&'a ast::Expr>,
        whens: &'a [ast::CaseWhen],
        otherwise: Option<&'a ast::Expr>,
    ) -> Result<Expr> {
        let series_before = self.level.calls.series;
        let subject = match subject {
            Some(syntax) => {
                let expr = self.value(syntax)?;
                Some(self.evaluated_once(Operand { expr, at: 0 }))
            }
            None => None,
        };
        let (mut tests, mut results) = (Vec::new(), Vec::new());
        for when in whens {
            let test = self.only_past(&tests, None, |binder| match &subject {
                Some(subject) => binder.equals(subject, &when.condition),
                None => binder.condition(&when.condition, "CASE/WHEN"),
            })?;
            results.push(self.only_past(&tests, Some(&test), |binder| binder.operand(&when.result))?);
            tests.push(test);
        }
        let otherwise = match otherwise {
            Some(syntax) => self.only_past(&tests, None, |binder| binder.operand(syntax))?,
            None => Operand { expr: Expr::literal(Value::Null, Type::Unknown), at: 0 },
        };
        self.refuse_series_since(series_before, "CASE")?;
        self.case_of(tests, results, otherwise)
    }

    /// Binds a branch. Its subqueries are joins, so they are told to match only the rows that reach it: those for
    /// which none of `earlier` holds, and `own` does.
    pub fn only_past<T>(
        &mut self,
        earlier: &[Expr],
        own: Option<&Expr>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (first_step, windows_before) = (self.level.steps.len(), self.level.calls.windows);
        let bound = bind(self)?;
        let tests = || earlier.iter().map(|test| (test, false)).chain(own.map(|test| (test, true)));
        // A window takes its arguments from every row, whichever branch that row takes.
        let spans_rows = self.level.calls.windows != windows_before;
        // A volatile test might not choose the same branch twice.
        if self.level.steps.len() == first_step
            || spans_rows
            || tests().next().is_none()
            || tests().any(|(test, _)| test.is_volatile())
        {
            return Ok(bound);
        }
        for at in first_step..self.level.steps.len() {
            let branches = tests().map(|(test, reached)| Ok((self.copy(test)?, Expr::boolean(reached))));
            let (branches, otherwise) = (branches.collect::<Result<_>>()?, Box::new(Expr::boolean(own.is_none())));
            let reached = Expr::predicate(ExprKind::Case { branches, otherwise });
            match &mut self.level.steps[at] {
                Plan::Join { on, .. } => *on = Expr::all(vec![reached, on.clone()]),
                Plan::Map { exprs, .. } => {
                    for (_, expr) in exprs {
                        let null = Expr::literal(Value::Null, expr.ty);
                        let branches = vec![(reached.clone(), std::mem::replace(expr, null.clone()))];
                        expr.kind = ExprKind::Case { branches, otherwise: Box::new(null) };
                    }
                }
                _ => {}
            }
        }
        Ok(bound)
    }

    fn equals(&mut self, subject: &Operand, value: &'a ast::Expr) -> Result<Expr> {
        let (subject, value) = (self.copy_operand(subject)?, self.operand(value)?);
        self.apply_to_rows(vec![subject], "=", vec![value])
    }

    fn case_of(&mut self, tests: Vec<Expr>, results: Vec<Operand>, otherwise: Operand) -> Result<Expr> {
        // ELSE comes first where two types tie.
        let ty = common_type([&otherwise].into_iter().chain(&results), "CASE")?;
        let branches = tests.into_iter().zip(results).map(|(test, result)| Ok((test, self.coerce(result, ty)?)));
        let branches = branches.collect::<Result<_>>()?;
        Ok(Expr { kind: ExprKind::Case { branches, otherwise: Box::new(self.coerce(otherwise, ty)?) }, ty })
    }

    pub(super) fn coalesce(&mut self, args: Vec<&'a ast::Expr>) -> Result<Expr> {
        let series_before = self.level.calls.series;
        let (syntax, mut args, mut found) = (args, Vec::new(), Vec::new());
        for syntax in syntax {
            let arg = self.only_past(&found, None, |binder| binder.operand(syntax))?;
            // An untyped literal or parameter has no type to be tested in yet.
            if arg.expr.ty != Type::Unknown {
                found.push(not(Expr::null_test(arg.expr.clone())));
            }
            args.push(arg);
        }
        self.refuse_series_since(series_before, "COALESCE")?;
        let args = self.unify(args, "COALESCE")?;
        Ok(Expr { ty: args[0].ty, kind: ExprKind::Coalesce(args) })
    }

    /// The result has the type in which `=` takes its left operand.
    pub(super) fn nullif(&mut self, value: &'a ast::Expr, other: &'a ast::Expr) -> Result<Expr> {
        let value = self.operand(value)?;
        let (value, other) = (self.evaluated_once(value), self.operand(other)?);
        let (own, compared) = (value.expr.ty, comparison_type(value.expr.ty, other.expr.ty));
        let compared_again = self.copy_operand(&value)?;
        let (left, right) = self.comparable(compared_again, "=", other)?;
        let ty = match compared {
            Some(Type::Varchar(_)) => Type::Text,
            Some(Type::Cidr) => Type::Inet,
            Some(ty) if ty == own.base() => own,
            // PostgreSQL has operators across these types, which cast neither side.
            Some(ty) if (own.is_integer() && ty.is_integer()) || own.is_float() => own,
            Some(ty) if category(own) == Category::DateTime && category(ty) == Category::DateTime => own,
            other => other.unwrap_or(own),
        };
        let branches = vec![(Expr::compare(CompareOp::Eq, left, right), Expr::literal(Value::Null, ty))];
        Ok(Expr { kind: ExprKind::Case { branches, otherwise: Box::new(self.coerce(value, ty)?) }, ty })
    }

    fn refuse_series_since(&self, calls_before: usize, construct: &str) -> Result<()> {
        if self.level.calls.series == calls_before {
            return Ok(());
        }
        let message = format!("set-returning functions are not allowed in {construct}");
        Err(Error::new(SqlState::FeatureNotSupported, message))
    }
}
