//! Array constructors, and subscripts, whether read or assigned to.

use fulmar_functions::{Aggregate, CastContext, Construct, Expr, ExprKind};
use fulmar_types::{Array, Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, Subscript};

use super::{Operand, operator};
use crate::binder::Binder;
use crate::coerce::{array_type, can_cast, cast, is_implicit};
use crate::parse::syntax::{EMPTY_ARRAY, Positioned, as_plain_call, unnested};
use crate::{AggregateCall, Plan};

/// The items of `ARRAY[…]`.
pub(super) fn as_constructor(syntax: &ast::Expr) -> Option<&[ast::Expr]> {
    match unnested(syntax) {
        ast::Expr::Array(array) => Some(&array.elem),
        other => as_plain_call(other).filter(|(name, _)| *name == EMPTY_ARRAY).map(|_| &[][..]),
    }
}

fn mismatch(message: impl Into<String>) -> Error {
    Error::new(SqlState::DatatypeMismatch, message)
}

fn has_slice(subscripts: &[&Subscript]) -> bool {
    subscripts.iter().any(|subscript| matches!(subscript, Subscript::Slice { .. }))
}

fn not_subscriptable(ty: Type) -> Error {
    mismatch(format!("cannot subscript type {} because it does not support subscripting", ty.base()))
}

impl<'a> Binder<'a> {
    pub(super) fn array(&mut self, items: &'a [ast::Expr]) -> Result<Expr> {
        if items.is_empty() {
            return Err(Error::new(SqlState::IndeterminateDatatype, "cannot determine type of empty array")
                .hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
        }
        let items = self.operands(items)?;
        let items = self.unify(items, "ARRAY")?;
        Ok(match items[0].ty {
            ty @ Type::Array(_) => Construct::Stack.of(items, ty),
            element => Construct::Array.of(items, array_type(element)?),
        })
    }

    /// A cast of a constructor is one of each item, so the items need no common type.
    pub(super) fn array_as(&mut self, syntax: &'a ast::Expr, ty: Type) -> Result<Operand> {
        let (Some(items), Type::Array(element)) = (as_constructor(syntax), ty) else { return self.operand(syntax) };
        self.operand_by(syntax, |binder| {
            let items = items.iter().map(|item| binder.array_as(item, ty)).collect::<Result<Vec<_>>>()?;
            let (construct, item_type) = match items.iter().any(|item| matches!(item.expr.ty, Type::Array(_))) {
                true => (Construct::Stack, ty),
                false => (Construct::Array, element.ty()),
            };
            let items = items.into_iter().map(|item| binder.cast_explicitly(item, item_type));
            Ok(construct.of(items.collect::<Result<_>>()?, ty))
        })
    }

    /// The planner gives the aggregate the order of the query's rows.
    pub(super) fn array_of_subquery(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let (plan, fields) = self.subquery(query)?;
        let Ok([only]) = <[Operand; 1]>::try_from(fields) else {
            return Err(Error::new(SqlState::SyntaxError, "subquery must return only one column"));
        };
        let item = only.expr.ty.base();
        let (arg, ty) = (self.coerce_loosely(only, item)?, array_type(item.element().unwrap_or(item))?);
        let slot = self.slot_carrying("array", ty, [&arg]);
        let (function, args) = (Aggregate::ArrayAgg, vec![arg]);
        let call = AggregateCall { function, args, distinct: false, filter: None, order: Vec::new(), ty };
        self.join_single(Plan::Aggregate { input: Box::new(plan), keys: Vec::new(), calls: vec![(slot, call)] });
        let empty = Expr::literal(Value::array(item.element().unwrap_or(item), []), ty);
        Ok(Expr { kind: ExprKind::Coalesce(vec![Expr::slot(slot, ty), empty]), ty })
    }

    pub(super) fn subscripted(&mut self, container: Expr, subscripts: &[&'a Subscript]) -> Result<Expr> {
        let (construct, ty) = match (container.ty, container.ty.element(), has_slice(subscripts)) {
            (Type::Jsonb, ..) => {
                let path = self.json_path(subscripts)?.into_iter().map(|step| cast(step, Type::Text, true));
                return operator("#>", vec![container, Construct::Array.of(path.collect(), array_type(Type::Text)?)]);
            }
            (Type::Name, _, false) => (Construct::Element, Type::InternalChar),
            (_, Some(element), false) => (Construct::Element, element),
            (_, Some(element), true) => (Construct::Slice, array_type(element)?),
            (other, ..) => return Err(not_subscriptable(other)),
        };
        Ok(construct.of([vec![container], self.positions(subscripts)?].concat(), ty))
    }

    /// What `container`, the value of `column`, becomes when a part of it is set.
    pub fn with_part(
        &mut self,
        container: Expr,
        column: &str,
        subscripts: &'a [Subscript],
        new: Operand,
    ) -> Result<Expr> {
        let (ty, subscripts) = (container.ty, &subscripts.iter().collect::<Vec<_>>());
        let (construct, part, place) = match (ty, has_slice(subscripts)) {
            (Type::Jsonb, _) => (Construct::SetJson, ty, self.json_path(subscripts)?),
            (Type::Array(element), false) => (Construct::SetElement, element.ty(), self.positions(subscripts)?),
            (Type::Array(_), true) => (Construct::SetSlice, ty, self.positions(subscripts)?),
            _ => return Err(not_subscriptable(ty)),
        };
        if !can_cast(new.expr.ty, part, CastContext::Assignment) {
            let (part, given) = (part.base(), new.expr.ty.base());
            let message = format!(
                "subscripted assignment to \"{column}\" requires type {part} but expression is of type {given}"
            );
            return Err(mismatch(message).hint("You will need to rewrite or cast the expression.").at(new.at));
        }
        Ok(construct.of([vec![container, self.coerce(new, part)?], place].concat(), ty))
    }

    /// If any is a slice then all are, and a lone subscript is its upper bound.
    fn positions(&mut self, subscripts: &[&'a Subscript]) -> Result<Vec<Expr>> {
        Array::check_dimensions(subscripts.len())?;
        let mut positions = Vec::new();
        for subscript in subscripts {
            match subscript {
                Subscript::Index { index } => {
                    positions.extend(has_slice(subscripts).then(|| Expr::literal(Value::Int(1), Type::Int4)));
                    positions.push(self.position_in_array(index)?);
                }
                Subscript::Slice { lower_bound, upper_bound, .. } => {
                    for (bound, is_upper) in [(lower_bound, false), (upper_bound, true)] {
                        let given = bound.as_ref().map(|bound| self.position_in_array(bound)).transpose()?;
                        positions.push(given.unwrap_or_else(|| Expr::open_bound(is_upper)));
                    }
                }
            }
        }
        Ok(positions)
    }

    fn position_in_array(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        let index = self.operand(syntax)?;
        if !can_cast(index.expr.ty, Type::Int4, CastContext::Assignment) {
            return Err(mismatch("array subscript must have type integer").at(index.at));
        }
        self.coerce(index, Type::Int4)
    }

    /// Keys, as text, and positions.
    fn json_path(&mut self, subscripts: &[&'a Subscript]) -> Result<Vec<Expr>> {
        let step = |subscript: &&'a Subscript| {
            let Subscript::Index { index } = subscript else {
                return Err(mismatch("jsonb subscript does not support slices"));
            };
            let step = self.operand(index)?;
            match [Type::Text, Type::Int4].into_iter().find(|&ty| is_implicit(step.expr.ty, ty)) {
                Some(ty) => self.coerce(step, ty),
                None => Err(mismatch(format!("subscript type {} is not supported", step.expr.ty.base()))
                    .hint("jsonb subscript must be coercible to either integer or text.")
                    .at(index.position())),
            }
        };
        subscripts.iter().map(step).collect()
    }
}
