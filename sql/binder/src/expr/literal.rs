//! Literals, parameters and casts.

use fulmar_functions::{Expr, ExprKind};
use fulmar_types::{Error, Result, SqlState, Type, Value, parse_text};
use sqlparser::ast;

use super::{Operand, operator};
use crate::binder::Binder;
use crate::limits;
use crate::parse::syntax::{TypeName, foreign_syntax};
use crate::type_names::MAX_TIME_PRECISION;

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
        let input = self.operand(input)?;
        if !name.modifiers.is_empty() && self.base_type(name)? == Type::Interval {
            return self.restricted_interval(input, &name.modifiers);
        }
        let ty = self.named_type(name)?;
        self.cast_explicitly(input, ty)
    }

    /// `interval '90' day` and the like. The last field is the unit of a bare number, and all below it is dropped.
    fn restricted_interval(&mut self, mut input: Operand, modifiers: &[String]) -> Result<Expr> {
        let precision = modifiers.last().and_then(|last| last.parse::<u32>().ok());
        let fields = match modifiers {
            [_] if precision.is_some() => "second",
            [fields] => fields.as_str(),
            [fields, _] if precision.is_some() => fields.as_str(),
            _ => return Err(Error::new(SqlState::InvalidParameterValue, "invalid INTERVAL type modifier")),
        };
        let last_field = fields.rsplit(' ').next().unwrap_or(fields);
        if let (ExprKind::Literal(literal), Type::Unknown) = (&mut input.expr.kind, input.expr.ty)
            && let Value::Text(text) = &mut literal.0
        {
            *text = with_units(text, fields, last_field);
        }
        let mut interval = self.cast_explicitly(input, Type::Interval)?;
        if last_field != "second" {
            return operator("date_trunc", vec![Expr::literal(Value::Text(last_field.into()), Type::Text), interval]);
        }
        let Some(dropped) = precision.and_then(|kept| u32::from(MAX_TIME_PRECISION).checked_sub(kept)) else {
            return Ok(interval);
        };
        let ExprKind::Literal(literal) = &mut interval.kind else {
            return Err(Error::unsupported("a precision for an interval that is not a literal"));
        };
        if let Value::Interval(value) = &mut literal.0
            && value.is_finite()
        {
            let unit = 10_i64.pow(dropped);
            let nudged = value.micros.checked_add(value.micros.signum() * (unit / 2));
            value.micros = nudged.ok_or_else(|| Error::out_of_range(Type::Interval))? / unit * unit;
        }
        Ok(interval)
    }
}

/// Spells out what the fields say about the text's last word.
fn with_units(text: &str, fields: &str, last_field: &str) -> String {
    let text = text.trim();
    let last_word = text.rsplit(' ').next().unwrap_or(text);
    let (before, digits) = text.split_at(text.len() - last_word.trim_start_matches(['+', '-']).len());
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let is_clock = digits.split_once(':').is_some_and(|(left, right)| is_number(left) && is_number(right));
    if fields == "minute to second" && is_clock {
        format!("{before}0:{digits}")
    } else if !is_number(digits) {
        text.into()
    } else if last_field == "hour"
        && let Some((days, hours)) = text.split_once(' ')
        && is_number(days.trim_start_matches(['+', '-']))
        && hours.trim() == last_word
    {
        format!("{days} day {hours} hour")
    } else {
        format!("{text} {last_field}")
    }
}
