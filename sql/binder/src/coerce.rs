//! Brings expressions to the types that their places need.
//!
//! An expression of type `Unknown` is a string literal, a null or a parameter. Its first coercion gives it a type:
//! a literal is parsed there and then, and a parameter keeps that type for the rest of the statement.

use std::sync::Arc;

use fulmar_functions::{CastContext, Expr, ExprKind, Literal, cast_context};
use fulmar_system::LentNames;
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, apply_modifier, parse_text};

use crate::binder::Binder;
use crate::expr::Operand;

/// Implicit casts stay within a category, but for time to interval.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Category {
    Boolean,
    Number,
    String,
    DateTime,
    Timespan,
    Array,
    /// By its letter in `pg_type`.
    Other(u8),
}

pub(crate) fn category(ty: Type) -> Category {
    match ty.category() {
        b'B' => Category::Boolean,
        b'N' => Category::Number,
        b'S' => Category::String,
        b'D' => Category::DateTime,
        b'T' => Category::Timespan,
        b'A' => Category::Array,
        letter => Category::Other(letter),
    }
}

/// Whether the type wins ties within its category.
pub(crate) fn is_preferred(ty: Type) -> bool {
    matches!(
        ty,
        Type::Bool | Type::Float8 | Type::Oid | Type::Text | Type::Timestamptz(_) | Type::Interval(_) | Type::Inet
    )
}

pub(crate) fn can_cast(from: Type, to: Type, context: CastContext) -> bool {
    from == Type::Unknown || from.base() == to.base() || cast_context(from, to).is_some_and(|needed| needed <= context)
}

pub(crate) fn is_implicit(from: Type, to: Type) -> bool {
    can_cast(from, to, CastContext::Implicit)
}

/// The one type for the arms of a CASE, a UNION or the like, which `construct` names for errors.
///
/// It keeps a modifier that all arms but nulls share, so that a column of decimals stays one.
pub(crate) fn common_type<'o>(arms: impl IntoIterator<Item = &'o Operand>, construct: &str) -> Result<Type> {
    let mut common = Type::Unknown;
    let mut keeps_modifier = true;
    for Operand { expr, at } in arms {
        if expr.ty == Type::Unknown {
            keeps_modifier &= expr.as_literal().is_some_and(Value::is_null);
        } else {
            common = wider_type(common, expr.ty, construct).map_err(|error| error.at(*at))?;
        }
    }
    Ok(if keeps_modifier { or_text(common) } else { or_text(common.base()) })
}

pub(crate) fn wider_type(chosen: Type, next: Type, construct: &str) -> Result<Type> {
    if chosen == Type::Unknown || chosen == next {
        return Ok(next);
    }
    let (chosen, next) = (chosen.base(), next.base());
    if category(chosen) != category(next) {
        let message = format!("{construct} types {chosen} and {next} cannot be matched");
        return Err(Error::new(SqlState::DatatypeMismatch, message));
    }
    let widens = !is_preferred(chosen) && is_implicit(chosen, next) && !is_implicit(next, chosen);
    let (wider, narrower) = if widens { (next, chosen) } else { (chosen, next) };
    if !is_implicit(narrower, wider) {
        let message = format!("{construct} could not convert type {narrower} to {wider}");
        return Err(Error::new(SqlState::CannotCoerce, message));
    }
    Ok(wider)
}

/// For a value that is sorted or grouped. `operator` is the one that this takes: "equality" or "ordering".
pub(crate) fn check_comparable(ty: Type, operator: &str) -> Result<()> {
    match ty {
        _ if ty.is_comparable() => Ok(()),
        _ => {
            let message = format!("could not identify an {operator} operator for type {ty}");
            Err(Error::new(SqlState::UndefinedFunction, message))
        }
    }
}

pub(crate) fn array_type(element: Type) -> Result<Type> {
    element.array().ok_or_else(|| {
        Error::new(SqlState::UndefinedObject, format!("could not find array type for data type {}", element.base()))
    })
}

pub(crate) fn or_text(ty: Type) -> Type {
    if ty == Type::Unknown { Type::Text } else { ty }
}

/// For an expression whose type is known.
pub(crate) fn cast(expr: Expr, ty: Type, explicit: bool) -> Expr {
    match (&expr.kind, expr.ty, ty) {
        _ if expr.ty == ty => expr,
        (ExprKind::Literal(_), Type::Int4, Type::Int8) => Expr { ty, ..expr },
        _ => Expr { kind: ExprKind::Cast { input: Box::new(expr), explicit }, ty },
    }
}

impl Binder<'_> {
    /// To exactly `ty`, by a cast that the caller knows to be allowed.
    pub fn coerce(&mut self, operand: Operand, ty: Type) -> Result<Expr> {
        self.convert(operand, ty, false)
    }

    /// To `ty` with whatever modifier the operand has already. A `char(n)` is not held as other `char` values are, so
    /// it is still cast.
    pub fn coerce_loosely(&mut self, operand: Operand, ty: Type) -> Result<Expr> {
        let own = operand.expr.ty;
        let is_alike = own.base() == ty || (matches!(ty, Type::Array(_)) && own.element() == ty.element());
        let fits = own == ty || (is_alike && ty.element().unwrap_or(ty) != Type::Char(None));
        if fits { Ok(operand.expr) } else { self.coerce(operand, ty) }
    }

    /// For a place that takes any type.
    pub fn resolve(&mut self, operand: Operand) -> Result<Expr> {
        let ty = or_text(operand.expr.ty);
        self.coerce(operand, ty)
    }

    pub fn cast_explicitly(&mut self, operand: Operand, ty: Type) -> Result<Expr> {
        if !can_cast(operand.expr.ty, ty, CastContext::Explicit) {
            let message = format!("cannot cast type {} to {}", operand.expr.ty.base(), ty.base());
            return Err(Error::new(SqlState::CannotCoerce, message).at(operand.at));
        }
        self.convert(operand, ty, true)
    }

    /// For the argument of WHERE, LIMIT or the like.
    pub fn require(&mut self, operand: Operand, ty: Type, construct: &str) -> Result<Expr> {
        if !can_cast(operand.expr.ty, ty, CastContext::Assignment) {
            let message = format!("argument of {construct} must be type {ty}, not type {}", operand.expr.ty.base());
            return Err(Error::new(SqlState::DatatypeMismatch, message).at(operand.at));
        }
        self.coerce(operand, ty)
    }

    /// All to their common type.
    pub fn unify(&mut self, arms: Vec<Operand>, construct: &str) -> Result<Vec<Expr>> {
        let ty = common_type(&arms, construct)?;
        arms.into_iter().map(|arm| self.coerce(arm, ty)).collect()
    }

    fn convert(&mut self, Operand { expr, at }: Operand, ty: Type, explicit: bool) -> Result<Expr> {
        self.note_coercion(at, expr.ty, ty);
        self.reads_catalog |= ty.needs_names() || expr.ty.needs_names();
        match (&expr.kind, expr.ty) {
            (ExprKind::Literal(Literal(Value::Text(text))), Type::Unknown) => {
                // An interval's fields give the unit of a bare number.
                let read = self.read_literal(text, if ty.is_interval() { ty } else { ty.base() });
                let value = read.map_err(|error| error.at(at))?;
                Ok(Expr::literal(apply_modifier(value, ty, explicit)?, ty))
            }
            (ExprKind::Literal(_), Type::Unknown) => Ok(Expr { ty, ..expr }),
            (&ExprKind::Param(index), Type::Unknown) => {
                let deduced = *self.params[index].get_or_insert(ty.base());
                if deduced != ty.base() {
                    let message = format!("inconsistent types deduced for parameter ${}", index + 1);
                    let detail = format!("{deduced} versus {}", ty.base());
                    return Err(Error::new(SqlState::AmbiguousParameter, message).detail(detail).at(at));
                }
                Ok(cast(Expr { ty: deduced, ..expr }, ty, explicit))
            }
            _ => Ok(cast(expr, ty, explicit)),
        }
    }

    pub fn read_literal(&mut self, text: &str, ty: Type) -> Result<Value> {
        if matches!(category(ty.element().unwrap_or(ty)), Category::DateTime | Category::Timespan) {
            let is_relative = |word: &str| {
                ["now", "today", "tomorrow", "yesterday"].iter().any(|relative| word.eq_ignore_ascii_case(relative))
            };
            self.reads_style = true;
            self.reads_clock |= text.split(|character: char| !character.is_ascii_alphabetic()).any(is_relative);
        }
        if ty.needs_names() {
            let names = LentNames::new(Arc::new(self.catalog.clone()), Arc::clone(self.settings.viewpoint));
            return parse_text(text, ty, &Style { names: Some(Arc::new(names)), ..self.settings.style.clone() });
        }
        parse_text(text, ty, self.settings.style)
    }
}
