//! CASE, COALESCE and NULLIF.

use fulmar_functions::{Expr, ExprKind};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast;

use super::Operand;
use super::compare::comparison_type;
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
            tests.push(match &subject {
                Some(subject) => self.equals(subject, &when.condition)?,
                None => self.condition(&when.condition, "CASE/WHEN")?,
            });
            results.push(self.operand(&when.result)?);
        }
        let otherwise = match otherwise {
            Some(syntax) => self.operand(syntax)?,
            None => Operand { expr: Expr::literal(Value::Null, Type::Unknown), at: 0 },
        };
        self.refuse_series_since(series_before, "CASE")?;
        self.case_of(tests, results, otherwise)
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
        let args = self.operands(args)?;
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
