//! What stands between operators: literals, names, calls, and SQL's special forms.
//!
//! A special form becomes a call of the function that PostgreSQL's own grammar gives it to.

use fulmar_types::Result;
use sqlparser::ast::{Array, Expr, Ident, ObjectName, Value};
use sqlparser::tokenizer::{Span, Token};

use super::cursor::Cursor;
use super::keywords;
use super::operators::Precedence;
use super::syntax::{GROUPING_SETS, TypeName, call, cast};

impl Cursor<'_, '_> {
    pub fn operand(&mut self) -> Result<Expr> {
        let span = self.span();
        let value = match self.token(0) {
            Token::Number(digits, _) => Value::Number(digits.clone(), false),
            Token::SingleQuotedString(text) => Value::SingleQuotedString(text.clone()),
            Token::Placeholder(name) if name.len() > 1 && name.bytes().skip(1).all(|byte| byte.is_ascii_digit()) => {
                Value::Placeholder(name.clone())
            }
            Token::NationalStringLiteral(text) => {
                let literal = string(text.clone(), span);
                self.advance();
                return Ok(cast(Box::new(literal), TypeName::built_in("bpchar", span)));
            }
            Token::HexStringLiteral(_) | Token::SingleQuotedByteStringLiteral(_) => {
                return Err(self.unsupported("type bit"));
            }
            Token::LParen => return self.in_parentheses(),
            _ => match self.spelling(0) {
                "null" => Value::Null,
                "true" => Value::Boolean(true),
                "false" => Value::Boolean(false),
                _ => return self.worded(),
            },
        };
        self.advance();
        Ok(Expr::Value(value.with_span(span)))
    }

    fn in_parentheses(&mut self) -> Result<Expr> {
        if self.at_subquery() {
            return self.subquery().map(Expr::Subquery);
        }
        // An empty grouping set.
        if self.eat("( )") {
            return Ok(Expr::Tuple(Vec::new()));
        }
        let mut items = self.parenthesized(Self::expr)?;
        Ok(if items.len() == 1 { Expr::Nested(Box::new(items.swap_remove(0))) } else { Expr::Tuple(items) })
    }

    fn worded(&mut self) -> Result<Expr> {
        match (self.spelling(0), self.spelling(1)) {
            ("case", _) => {
                self.advance();
                self.parser.parse_case_expr().map_err(|error| self.translate(error))
            }
            ("cast" | "exists" | "row" | "array", "(") | ("array", "[") | ("grouping", "sets") => self.constructor(),
            ("extract" | "position" | "substring" | "overlay" | "trim", "(") => self.special_call(),
            ("default", _) => self.label().map(Expr::Identifier),
            ("current_timestamp" | "current_time" | "localtimestamp" | "localtime" | "current_schema", "(") => {
                let name = self.label()?;
                self.function(vec![name])
            }
            (
                "current_timestamp" | "current_time" | "localtimestamp" | "localtime" | "current_schema"
                | "current_date" | "current_catalog" | "current_user" | "current_role" | "session_user" | "user"
                | "system_user",
                _,
            ) => self.label().map(|name| call(&name.value, name.span, Vec::new())),
            _ => self.named(),
        }
    }

    fn named(&mut self) -> Result<Expr> {
        if self.at_typed_literal() {
            return self.typed_literal();
        }
        let is_function = keywords::is_reserved_except_for_functions(self.spelling(0)) && self.spelling(1) == "(";
        let mut parts = vec![if is_function { self.label()? } else { self.name()? }];
        while self.eat(".") {
            if self.at("*") {
                return Err(self.unsupported("a whole-row reference"));
            }
            parts.push(self.label()?);
        }
        if self.at("(") { self.function(parts) } else { Ok(Expr::CompoundIdentifier(parts)) }
    }

    fn function(&mut self, name: Vec<Ident>) -> Result<Expr> {
        self.parser.parse_function(ObjectName::from(name)).map_err(|error| self.translate(error))
    }

    fn constructor(&mut self) -> Result<Expr> {
        let span = self.span();
        match self.eat_any(&["cast (", "exists", "row", "grouping sets", "array ["]) {
            Some("cast (") => {
                let input = Box::new(self.expr()?);
                self.expect("as")?;
                let ty = self.type_name()?;
                self.expect(")")?;
                Ok(cast(input, ty))
            }
            Some("exists") => Ok(Expr::Exists { subquery: self.subquery()?, negated: false }),
            Some("row") if self.at("( )") => Err(self.unsupported("an empty row")),
            Some("row") => self.parenthesized(Self::expr).map(Expr::Tuple),
            Some("grouping sets") => Ok(call(GROUPING_SETS, span, self.parenthesized(Self::expr)?)),
            Some(_) if !self.at("[") && !self.at("]") => {
                let elem = self.list(Self::expr)?;
                self.expect("]")?;
                Ok(Expr::Array(Array { elem, named: true }))
            }
            _ => Err(self.unsupported("an array")),
        }
    }

    fn special_call(&mut self) -> Result<Expr> {
        let Ident { value: name, span, .. } = self.label()?;
        self.expect("(")?;
        let (name, args) = match name.as_str() {
            "extract" => ("extract", self.extract_arguments()?),
            "position" => ("position", self.position_arguments()?),
            "substring" => ("substring", self.substring_arguments()?),
            "overlay" => ("overlay", self.overlay_arguments()?),
            _ => self.trim_arguments()?,
        };
        self.expect(")")?;
        Ok(call(name, span, args))
    }

    /// Appends the expression after `word`, if that comes next.
    fn argument_after(&mut self, word: &str, args: &mut Vec<Expr>) -> Result<bool> {
        let found = self.eat(word);
        if found {
            args.push(self.expr()?);
        }
        Ok(found)
    }

    fn extract_arguments(&mut self) -> Result<Vec<Expr>> {
        let span = self.span();
        let field = if self.at_string(0) { self.string()? } else { self.name()?.value };
        self.expect("from")?;
        Ok(vec![string(field, span), self.expr()?])
    }

    fn position_arguments(&mut self) -> Result<Vec<Expr>> {
        let sought = self.expr_above(Precedence::Like)?;
        self.expect("in")?;
        Ok(vec![self.expr_above(Precedence::Like)?, sought])
    }

    fn substring_arguments(&mut self) -> Result<Vec<Expr>> {
        let mut args = self.list(Self::expr)?;
        if args.len() > 1 {
            return Ok(args);
        }
        let span = self.span();
        if self.argument_after("from", &mut args)? {
            self.argument_after("for", &mut args)?;
        } else if self.argument_after("similar", &mut args)? {
            self.expect("escape")?;
            args.push(self.expr()?);
        } else if self.eat("for") {
            let mut length = self.expr()?;
            if !self.argument_after("from", &mut args)? {
                args.push(Expr::Value(Value::Number("1".into(), false).with_span(span)));
                length = cast(Box::new(length), TypeName::built_in("int4", span));
            }
            args.push(length);
        }
        Ok(args)
    }

    fn overlay_arguments(&mut self) -> Result<Vec<Expr>> {
        let mut args = self.list(Self::expr)?;
        if args.len() == 1 && self.argument_after("placing", &mut args)? {
            self.expect("from")?;
            args.push(self.expr()?);
            self.argument_after("for", &mut args)?;
        }
        Ok(args)
    }

    fn trim_arguments(&mut self) -> Result<(&'static str, Vec<Expr>)> {
        let name = match self.eat_any(&["leading", "trailing", "both"]) {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "btrim",
        };
        let first = if self.at("from") { Vec::new() } else { self.list(Self::expr)? };
        let mut args = if first.len() <= 1 && self.eat("from") { self.list(Self::expr)? } else { Vec::new() };
        args.extend(first);
        Ok((name, args))
    }
}

pub(super) fn string(text: String, span: Span) -> Expr {
    Expr::Value(Value::SingleQuotedString(text).with_span(span))
}
