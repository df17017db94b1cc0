//! Literals, parameters and casts.

use fulmar_functions::{CastContext, Expr, ExprKind};
use fulmar_types::{Error, Result, SqlState, Type, Value, parse_text};
use sqlparser::ast;

use super::{Operand, Shape};
use crate::binder::Binder;
use crate::coerce::can_cast;
use crate::limits;
use crate::parse::syntax::{Positioned, TypeName, foreign_syntax};

impl<'a> Binder<'a> {
    pub(super) fn literal(&mut self, value: &ast::Value) -> Result<Expr> {
        match value {
            ast::Value::Null => Ok(Expr::literal(Value::Null, Type::Unknown)),
            ast::Value::Boolean(truth) => Ok(Expr::boolean(*truth)),
            ast::Value::SingleQuotedString(text) => Ok(Expr::literal(Value::Text(text.clone()), Type::Unknown)),
            ast::Value::Number(digits, _) => self.number(digits),
            ast::Value::Placeholder(name) => self.parameter(name),
            _ => Err(foreign_syntax("this kind of literal")),
        }
    }

    /// Of the narrowest of integer, bigint and numeric that holds it.
    pub fn number(&self, digits: &str) -> Result<Expr> {
        let read = |ty| parse_text(digits, ty, self.settings.style);
        let whole = if digits.contains('.') { None } else { read(Type::Int8).ok() };
        Ok(match whole {
            Some(Value::Int(number)) if i32::try_from(number).is_ok() => Expr::literal(Value::Int(number), Type::Int4),
            Some(number) => Expr::literal(number, Type::Int8),
            None => Expr::literal(read(Type::Numeric(None))?, Type::Numeric(None)),
        })
    }

    fn parameter(&mut self, name: &str) -> Result<Expr> {
        match name.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok()) {
            Some(number @ 1..=limits::PARAMETERS) if self.settings.parameters => {
                self.params.resize(number.max(self.params.len()), None);
                Ok(self.parameter_at(number - 1))
            }
            _ => Err(Error::new(SqlState::UndefinedParameter, format!("there is no parameter {name}"))),
        }
    }

    pub(super) fn parameter_at(&self, index: usize) -> Expr {
        Expr { kind: ExprKind::Param(index), ty: self.params[index].unwrap_or(Type::Unknown) }
    }

    pub(super) fn cast(&mut self, input: &'a ast::Expr, name: &TypeName) -> Result<Expr> {
        let (schema, bare) = self.split_name(&name.name)?;
        if let Some((oid, columns)) = self.names().row_type(schema, bare)?.filter(|_| !name.is_array) {
            let input = self.operand(input)?;
            return self.cast_to_row(input, &Shape::flat(columns, oid));
        }
        let ty = self.named_type(name)?;
        let input = self.array_as(input, ty)?;
        if !can_cast(input.expr.ty, ty, CastContext::Explicit) {
            let (colons, word) = (
                self.source.find_before("::", name.name.position()),
                self.source.find_before("as", name.name.position()),
            );
            let is_spelled_out = word < name.name.position() && (colons < word || colons == name.name.position());
            let at = if is_spelled_out { self.source.find_before("cast", input.at) } else { colons };
            return self.cast_explicitly(Operand { at, ..input }, ty);
        }
        self.cast_explicitly(input, ty)
    }
}
