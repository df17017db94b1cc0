//! Binary operators, and the comparisons built on them: rows, BETWEEN, IN and the IS tests.

use fulmar_functions::{Construct, Expr, ExprKind};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, BinaryOperator};

use super::{Operand, not, not_if};
use crate::binder::{Binder, undetermined_parameter};
use crate::coerce::{Category, cast, category, common_type, is_implicit};
use crate::overload::Mismatch;
use crate::parse::syntax::{foreign_syntax, unnested};

pub(super) fn comparison(symbol: &str) -> Option<CompareOp> {
    Some(match symbol {
        "=" => CompareOp::Eq,
        "<>" => CompareOp::NotEq,
        "<" => CompareOp::Lt,
        "<=" => CompareOp::LtEq,
        ">" => CompareOp::Gt,
        ">=" => CompareOp::GtEq,
        _ => return None,
    })
}

pub(super) fn symbol_of(op: &BinaryOperator) -> Result<&str> {
    if let BinaryOperator::Custom(symbol) = op { Ok(symbol) } else { Err(foreign_syntax("this operator")) }
}

/// The type in which PostgreSQL's operators would compare two values.
pub(crate) fn comparison_type(left: Type, right: Type) -> Option<Type> {
    Some(match (left.base(), right.base()) {
        _ if !left.is_comparable() || !right.is_comparable() => return None,
        _ if left.is_oid() || right.is_oid() => {
            return (is_implicit(left, Type::Oid) && is_implicit(right, Type::Oid)).then_some(Type::Oid);
        }
        (Type::Char(_), Type::Char(_) | Type::Varchar(_) | Type::Unknown)
        | (Type::Varchar(_) | Type::Unknown, Type::Char(_)) => Type::Char(None),
        (Type::Text | Type::Varchar(_) | Type::Unknown, Type::Unknown) | (Type::Unknown, Type::Varchar(_)) => {
            Type::Text
        }
        (Type::Unknown, known) | (known, Type::Unknown) => known,
        (left, right) if left == right => left,
        // An array is never cast to be compared.
        (left, right) if left.element().is_some() || right.element().is_some() => {
            return left.element().filter(|_| left.element() == right.element())?.array();
        }
        (left, right) if left.is_string() && right.is_string() => Type::Text,
        (Type::InternalChar, other) | (other, Type::InternalChar) if other.is_string() => Type::Text,
        (Type::Float4, other) | (other, Type::Float4) if category(other) == Category::Number => Type::Float8,
        (left, right) if is_implicit(left, right) => right,
        (left, right) if is_implicit(right, left) => left,
        _ => return None,
    })
}

impl<'a> Binder<'a> {
    pub(super) fn binary(&mut self, left: &'a ast::Expr, op: &BinaryOperator, right: &'a ast::Expr) -> Result<Expr> {
        let symbol = symbol_of(op)?;
        let (left, right) = match comparison(symbol) {
            Some(_) => self.rows(left, right)?,
            None => (vec![self.operand(left)?], vec![self.operand(right)?]),
        };
        if left.len() == 1 {
            self.level.collations.agreed()?;
        }
        self.apply_to_rows(left, symbol, right)
    }

    /// The fields of a row constructor, or else one value.
    pub(super) fn row(&mut self, syntax: &'a ast::Expr) -> Result<Vec<Operand>> {
        match unnested(syntax) {
            ast::Expr::Tuple(fields) if !fields.is_empty() => self.spread(fields),
            value => Ok(vec![self.operand(value)?]),
        }
    }

    fn rows(&mut self, left: &'a ast::Expr, right: &'a ast::Expr) -> Result<(Vec<Operand>, Vec<Operand>)> {
        match (unnested(left), unnested(right)) {
            (ast::Expr::Tuple(_), ast::Expr::Tuple(_)) => Ok((self.row(left)?, self.row(right)?)),
            (ast::Expr::Tuple(_), ast::Expr::Subquery(query)) => {
                let left = self.row(left)?;
                let right = self.row_subquery(query, left.len())?;
                Ok((left, right))
            }
            _ => Ok((vec![self.operand(left)?], vec![self.operand(right)?])),
        }
    }

    pub(super) fn copy_row(&mut self, row: &[Operand]) -> Result<Vec<Operand>> {
        row.iter().map(|field| self.copy_operand(field)).collect()
    }

    pub(super) fn row_evaluated_once(&mut self, syntax: &'a ast::Expr) -> Result<Vec<Operand>> {
        let row = self.row(syntax)?;
        Ok(row.into_iter().map(|field| self.evaluated_once(field)).collect())
    }

    /// Rows are ordered by their first unequal field.
    pub(super) fn apply_to_rows(&mut self, left: Vec<Operand>, symbol: &str, right: Vec<Operand>) -> Result<Expr> {
        let Some(op) = comparison(symbol) else {
            if left.len() > 1 {
                return Err(Error::unsupported(format!("operator {symbol} on rows")));
            }
            return self.apply_operator(symbol, left.into_iter().chain(right).collect());
        };
        let pairs = self.comparable_fields(left, symbol, right)?;
        let width = pairs.len();
        let strict = match op {
            CompareOp::LtEq => CompareOp::Lt,
            CompareOp::GtEq => CompareOp::Gt,
            CompareOp::Lt | CompareOp::Gt => op,
            CompareOp::Eq | CompareOp::NotEq => {
                let terms = pairs.into_iter().map(|(left, right)| Expr::compare(op, left, right)).collect();
                return Ok(if op == CompareOp::Eq { Expr::all(terms) } else { Expr::any(terms) });
            }
        };
        let (mut ties, mut ways) = (Vec::new(), Vec::new());
        for (left, right) in pairs {
            let mut terms = ties.iter().map(|tie| self.copy(tie)).collect::<Result<Vec<_>>>()?;
            let is_last = ways.len() + 1 == width;
            if !is_last {
                ties.push(Expr::compare(CompareOp::Eq, self.copy(&left)?, self.copy(&right)?));
            }
            terms.push(Expr::compare(if is_last { op } else { strict }, left, right));
            ways.push(Expr::all(terms));
        }
        Ok(Expr::any(ways))
    }

    fn comparable_fields(
        &mut self,
        left: Vec<Operand>,
        symbol: &str,
        right: Vec<Operand>,
    ) -> Result<Vec<(Expr, Expr)>> {
        // A row constructor is compared with a record as a whole.
        let is_whole = |row: &[Operand]| matches!(row, [only] if matches!(only.expr.ty, Type::Record | Type::Unknown));
        if left.len() != right.len() && (is_whole(&left) || is_whole(&right)) {
            let mut whole = |mut row: Vec<Operand>| match row.len() {
                1 => Ok(row.swap_remove(0)),
                _ => self.packed(row).map(|expr| Operand { expr, at: 0 }),
            };
            let (left, right) = (whole(left)?, whole(right)?);
            return Ok(vec![self.comparable(left, symbol, right)?]);
        } else if left.len() != right.len() {
            return Err(Error::new(SqlState::SyntaxError, "unequal number of entries in row expressions"));
        }
        left.into_iter().zip(right).map(|(left, right)| self.comparable(left, symbol, right)).collect()
    }

    pub fn comparable(&mut self, left: Operand, symbol: &str, right: Operand) -> Result<(Expr, Expr)> {
        let given = [left.expr.ty, right.expr.ty];
        let ty = comparison_type(given[0], given[1])
            .ok_or_else(|| Mismatch::None.for_operator(symbol, &given).at(self.source.find_before(symbol, right.at)))?;
        self.check_alike(&left.expr, &right.expr)?;
        Ok((self.compared_as(left, ty)?, self.compared_as(right, ty)?))
    }

    /// The cast from `char` to text drops the trailing spaces that a comparison ignores.
    pub(super) fn compared_as(&mut self, operand: Operand, ty: Type) -> Result<Expr> {
        match (operand.expr.ty, ty) {
            (Type::Char(_), Type::Char(_)) => Ok(cast(operand.expr, Type::Text, false)),
            (_, Type::Char(_)) => Ok(cast(self.coerce(operand, ty)?, Type::Text, false)),
            _ => self.coerce_loosely(operand, ty),
        }
    }

    pub(super) fn between(&mut self, [value, low, high]: [&'a ast::Expr; 3], negated: bool) -> Result<Expr> {
        let (value, low, high) = (self.row(value)?, self.row(low)?, self.row(high)?);
        Ok(not_if(negated, self.within(&value, low, high)?))
    }

    pub(super) fn between_symmetric(&mut self, [value, low, high]: [&'a ast::Expr; 3]) -> Result<Expr> {
        let (value, low, high) = (self.row(value)?, self.row(low)?, self.row(high)?);
        let (low_again, high_again) = (self.copy_row(&low)?, self.copy_row(&high)?);
        Ok(Expr::any(vec![self.within(&value, low, high)?, self.within(&value, high_again, low_again)?]))
    }

    fn within(&mut self, value: &[Operand], low: Vec<Operand>, high: Vec<Operand>) -> Result<Expr> {
        let tests = [(">=", low), ("<=", high)].into_iter().map(|(symbol, bound)| {
            let value = self.copy_row(value)?;
            self.apply_to_rows(value, symbol, bound)
        });
        tests.collect::<Result<_>>().map(Expr::all)
    }

    pub(super) fn in_list(&mut self, left: &'a ast::Expr, list: &'a [ast::Expr], negated: bool) -> Result<Expr> {
        let left = self.row_evaluated_once(left)?;
        let mut items = list.iter().map(|item| self.row(item)).collect::<Result<Vec<_>>>()?;
        let mut terms = Vec::new();
        // As in PostgreSQL, constants that have a common type are compared in it, and the rest one by one.
        let is_constant = |item: &[Operand]| matches!(item, [only] if !only.expr.contains(&|e| e.as_slot().is_some()));
        let constants = || items.iter().filter(|item| is_constant(item)).flatten();
        if let [value] = &left[..]
            && constants().nth(1).is_some()
            && let Ok(ty) = common_type([value].into_iter().chain(constants()), "IN")
        {
            let constants = items.extract_if(.., |item| is_constant(item)).flatten().collect();
            let value = self.copy_operand(value)?;
            terms.push(self.member_of(value, constants, ty.base())?);
        }
        for item in items {
            let left = self.copy_row(&left)?;
            terms.push(self.apply_to_rows(left, "=", item)?);
        }
        Ok(not_if(negated, Expr::any(terms)))
    }

    fn member_of(&mut self, value: Operand, items: Vec<Operand>, item_type: Type) -> Result<Expr> {
        let given = [value.expr.ty, item_type];
        let ty = comparison_type(given[0], given[1]).ok_or_else(|| Mismatch::None.for_operator("=", &given))?;
        let value = self.compared_as(value, ty)?;
        let items = items.into_iter().map(|item| {
            let at = item.at;
            let expr = self.coerce_loosely(item, item_type)?;
            self.compared_as(Operand { expr, at }, ty)
        });
        Ok(Expr::predicate(ExprKind::InList(Box::new(value), items.collect::<Result<_>>()?)))
    }

    /// A row is null if all its fields are, and not null if none is.
    pub(super) fn null_test(&mut self, syntax: &'a ast::Expr, negated: bool) -> Result<Expr> {
        let is_constructor = matches!(unnested(syntax), ast::Expr::Tuple(_));
        let tests = self.row(syntax)?.into_iter().map(|field| match (&field.expr.kind, field.expr.ty) {
            (_, Type::Record) if !is_constructor => {
                Ok(if negated { Construct::NoneNull } else { Construct::AllNull }.of(vec![field.expr], Type::Bool))
            }
            (&ExprKind::Param(index), Type::Unknown) => Err(undetermined_parameter(index)),
            _ => Ok(not_if(negated, Expr::null_test(self.resolve(field)?))),
        });
        tests.collect::<Result<_>>().map(Expr::all)
    }

    pub(super) fn distinct_test(&mut self, left: &'a ast::Expr, right: &'a ast::Expr, distinct: bool) -> Result<Expr> {
        let (mut left, mut right) = self.rows(left, right)?;
        // Against a bare null it needs no equality.
        let is_null = |row: &[Operand]| matches!(row, [only] if only.expr == Expr::literal(Value::Null, Type::Unknown));
        if is_null(&left) {
            std::mem::swap(&mut left, &mut right);
        }
        if is_null(&right) {
            return Ok(not_if(distinct, Expr::null_test(self.resolve(left.swap_remove(0))?)));
        }
        let pairs = self.comparable_fields(left, "=", right)?.into_iter();
        let same = Expr::all(pairs.map(|(a, b)| Expr::predicate(ExprKind::Same(Box::new(a), Box::new(b)))).collect());
        Ok(if distinct { not(same) } else { same })
    }
}
