//! `ANY` and `ALL`.

use fulmar_functions::{Construct, ElementTest, Expr, ExprKind, Quantifier};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::{self, BinaryOperator};

use super::compare::{comparison, comparison_type, symbol_of};
use super::{Operand, not_if};
use crate::binder::Binder;
use crate::coerce::{array_type, cast};
use crate::overload::Mismatch;
use crate::parse::syntax::unnested;
use crate::polymorphic::Deduction;

impl<'a> Binder<'a> {
    pub(super) fn quantified(
        &mut self,
        left: &'a ast::Expr,
        op: &BinaryOperator,
        right: &'a ast::Expr,
        all: bool,
    ) -> Result<Expr> {
        let symbol = symbol_of(op)?;
        if let ast::Expr::Subquery(query) = unnested(right) {
            return self.any_of_subquery(left, symbol, query, all);
        }
        let (value, array) = (self.operand(left)?, self.operand(right)?);
        let at = array.at;
        let misfit = |binder: &Self, need: &str| {
            let message = format!("op ANY/ALL (array) requires {need}");
            Error::new(SqlState::WrongObjectType, message).at(binder.source.find_before(symbol, at))
        };
        let element = array.expr.ty.element().or(Some(array.expr.ty).filter(|&ty| ty == Type::Unknown));
        let given = [value.expr.ty, element.ok_or_else(|| misfit(self, "array on right side"))?];
        let Some(op) = comparison(symbol) else {
            let (function, negated) = self.choose_operator(symbol, &given, at)?;
            let deduction = Deduction::of(&function.args, &given).filter(|_| function.result == Type::Bool);
            let deduction = deduction.ok_or_else(|| misfit(self, "operator to yield boolean"))?;
            self.reads_catalog |= function.reads_catalog;
            let value = self.coerce_loosely(value, deduction.concrete(function.args[0])?)?;
            let array = self.coerce_loosely(array, array_type(deduction.concrete(function.args[1])?)?)?;
            let quantifier = Quantifier { test: ElementTest::Call { function, negated }, all };
            return Ok(Expr::predicate(ExprKind::Quantified(quantifier, Box::new(value), Box::new(array))));
        };
        let ty = comparison_type(given[0], given[1])
            .ok_or_else(|| Mismatch::None.for_operator(symbol, &given).at(self.source.find_before(symbol, at)))?;
        let quantifier = Quantifier { test: ElementTest::Compare(op), all };
        self.compared_with_elements(quantifier, value, array, ty)
    }

    fn compared_with_elements(
        &mut self,
        quantifier: Quantifier,
        value: Operand,
        array: Operand,
        ty: Type,
    ) -> Result<Expr> {
        let value = Box::new(self.compared_as(value, ty)?);
        // Items that differ from row to row need not be made into an array for each.
        if let Some((Construct::Array, items @ [_, ..])) = array.expr.as_construct()
            && quantifier.is_membership()
        {
            let items = items.iter().map(|item| self.compared_as(Operand { expr: item.clone(), at: 0 }, ty));
            return Ok(not_if(quantifier.all, Expr::predicate(ExprKind::InList(value, items.collect::<Result<_>>()?))));
        }
        let mut array = self.coerce_loosely(array, array_type(ty)?)?;
        if matches!(ty, Type::Char(_)) {
            array = cast(array, array_type(Type::Text)?, false);
        }
        Ok(Expr::predicate(ExprKind::Quantified(quantifier, value, Box::new(array))))
    }
}
